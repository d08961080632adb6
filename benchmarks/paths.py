"""Time a cross-validated path of 100 λ × 10 folds in RegDesk and in its peers, on the same job.

    python benchmarks/paths.py --rscript ENV/bin/Rscript --adelie VENV/bin/python
    python benchmarks/paths.py --jobs lasso --shapes 300x5000 --peers scikit-learn
    python benchmarks/paths.py --cells lasso:80000x45 logistic-l2:5000x10x50 --margin inf

Rscript requires glmnet, and uses doParallel if it is installed. Each peer runs with several
settings, and the fastest one that agrees with RegDesk is reported. A setting is terminated once it
is slower than the best time of any peer, or than the cell's target requires. RegDesk's time
includes reading the DataFrame and building the terms; a peer starts from an array. The table is
written to standard output, and each setting's time and difference from RegDesk to standard error.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Container, Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from path_cases import (
    DEFAULT_TARGET_SPEEDUP,
    PATH_MODELS,
    TARGET_SPEEDUPS,
    PathCell,
    PathModel,
    build_path_case,
)
from peer_protocol import HEARTBEAT, PathResult, PeerJob
from synthetic_data import Shape, parse_shape
from timing import measure_best_time

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_NAMES = ("glmnet", "adelie", "scikit-learn")
# Peers use looser tolerances, and some standardise once for all folds, so agreement is approximate.
MAX_RELATIVE_DIFFERENCE = 0.05
MIN_TIMEOUT_SECONDS = 1.0
WARM_UP_SECONDS = 1.0  # added to each timeout, because a first run is slower


class Baseline(NamedTuple):
    job: PeerJob
    result: PathResult


class Differences(NamedTuple):
    cv_errors: float
    coefficients: float


class Status(IntEnum):
    """The status of one setting. A peer is reported by its lowest status."""

    AGREES = 0
    TIMED_OUT = 1
    DIFFERS = 2
    FAILED = 3


class Outcome(NamedTuple):
    status: Status
    seconds: float

    def __str__(self) -> str:
        seconds = f"{self.seconds:.3g}"
        return (seconds, f"over {seconds}", f"differs ({seconds})", "failed")[self.status]


def run_regdesk(model: PathModel, shape: Shape, budget_seconds: float) -> Baseline:
    case = build_path_case(model, shape)
    seconds, result = measure_best_time(case.fit_path, 3 * budget_seconds)
    cv_errors = result.path.sort_values("lam", ascending=False)["cv_mean"].to_numpy()
    inputs = case.frame.iloc[:, : shape.input_count]
    job = PeerJob(
        inputs=inputs.to_numpy(),
        target=case.frame["y"].to_numpy(),
        fold_indices=case.fold_indices,
        lambdas=case.lambdas,
        level_indices=np.empty((shape.row_count, 0)),
        is_logistic=model.is_logistic,
        l1_ratio=model.l1_ratio,
        best_lambda_index=int(cv_errors.argmin()),
        budget_seconds=budget_seconds,
        # On a large logistic job, workers save far more time than they take to start.
        include_serial=not model.is_logistic or inputs.size < 2e6,
    )
    coefficients = result.coefficients.loc[inputs.columns].to_numpy().T.ravel().tolist()
    return Baseline(job, PathResult("", seconds, cv_errors.tolist(), coefficients))


def run_peer(
    command: list[str], job: PeerJob, get_timeout: Callable[[], float]
) -> Iterator[PathResult]:
    """Yield a result per setting. After a timeout or a crash, restart at the next setting."""
    with tempfile.TemporaryDirectory() as job_directory:
        job.write_files(Path(job_directory))
        skip_count = 0
        while True:
            with subprocess.Popen(
                [*command, job_directory, str(skip_count)],
                stdout=subprocess.PIPE,
                text=True,
                process_group=0,
            ) as process:
                while setting := process.stdout.readline().strip():
                    skip_count += 1
                    timeout = get_timeout()
                    while (line := read_line(process, timeout + WARM_UP_SECONDS)) == HEARTBEAT:
                        pass
                    if not line:
                        if process.wait() == -signal.SIGKILL:
                            yield PathResult(setting, timeout, [], [])
                        break
                    yield PathResult(setting, **json.loads(line))
                else:
                    return


def read_line(process: subprocess.Popen, timeout: float) -> str:
    """Return the next line of `process`, or kill it after `timeout` seconds and return ""."""
    # Kill the process group, because peers start workers.
    timer = threading.Timer(timeout, os.killpg, (process.pid, signal.SIGKILL))
    timer.start()
    try:
        return process.stdout.readline().strip()
    finally:
        timer.cancel()


def compute_differences(baseline: Baseline, result: PathResult) -> Differences:
    """Return the maximum relative differences in validation error and in scaled coefficients."""
    if len(result.cv_errors) != len(baseline.result.cv_errors):
        return Differences(np.inf, np.inf)
    input_std = baseline.job.inputs.std(axis=0)
    expected, actual = (
        input_std * np.reshape(coefficients, (-1, len(input_std)))
        for coefficients in (baseline.result.coefficients, result.coefficients)
    )
    if len(expected) > 1:  # only differences between classes are identifiable
        expected, actual = expected - expected.mean(axis=0), actual - actual.mean(axis=0)
    return Differences(
        np.abs(np.divide(result.cv_errors, baseline.result.cv_errors) - 1).max(),
        np.abs(actual - expected).max() / max(np.abs(expected).max(), 1e-12),
    )


def compare_peers(
    commands: dict[str, list[str]], baseline: Baseline, max_timeout: float
) -> dict[str, Outcome]:
    """Return the best outcome of each peer in `commands`."""
    outcomes = dict.fromkeys(commands, Outcome(Status.FAILED, np.inf))

    def get_timeout() -> float:
        return min(max_timeout, max(find_best_seconds(outcomes), MIN_TIMEOUT_SECONDS))

    for peer_name, command in commands.items():
        for result in run_peer(command, baseline.job, get_timeout):
            differences = compute_differences(baseline, result)
            agrees = all(difference <= MAX_RELATIVE_DIFFERENCE for difference in differences)
            if result.cv_errors:
                status = Status.AGREES if agrees else Status.DIFFERS
                note = "errors within {:.0e}, coefficients within {:.0e}".format(*differences)
            else:
                status, note = Status.TIMED_OUT, "timed out"
            outcomes[peer_name] = min(outcomes[peer_name], Outcome(status, result.seconds))
            print(
                f"  {peer_name} ({result.setting}): {result.seconds:.3g} s; {note}", file=sys.stderr
            )
    return outcomes


def find_best_seconds(outcomes: dict[str, Outcome]) -> float:
    times = (outcome.seconds for outcome in outcomes.values() if outcome.status == Status.AGREES)
    return min(times, default=np.inf)


def format_speedup(outcomes: dict[str, Outcome], regdesk_seconds: float, timeout: float) -> str:
    if np.isfinite(best_seconds := find_best_seconds(outcomes)):
        return f"{best_seconds / regdesk_seconds:.3g}"
    has_timeout = any(outcome.status == Status.TIMED_OUT for outcome in outcomes.values())
    return f"over {timeout / regdesk_seconds:.3g}" if has_timeout else "–"


def parse_cell(text: str) -> PathCell:
    """Parse JOB:SHAPE, such as "lasso:500x20"."""
    job_name, shape = text.split(":")
    if job_name not in PATH_MODELS:
        raise ValueError(job_name)
    return PathCell(job_name, parse_shape(shape))


def select_cells(arguments: argparse.Namespace) -> list[PathCell]:
    if arguments.cells:
        return arguments.cells
    if not arguments.shapes:
        return [cell for cell in TARGET_SPEEDUPS if cell.job_name in arguments.jobs]
    return [
        PathCell(name, shape)
        for name in arguments.jobs
        for shape in arguments.shapes
        if PATH_MODELS[name].is_logistic or not shape.class_count
    ]


def add_peer_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("--peers", nargs="*", choices=PEER_NAMES, default=PEER_NAMES)
    add_argument("--rscript", default=os.getenv("REGDESK_RSCRIPT"), help="an Rscript with glmnet")
    add_argument("--adelie", default=os.getenv("REGDESK_ADELIE"), help="a Python with adelie")
    add_argument("--budget", type=float, default=0.3, help="seconds of repeated runs per timing")
    add_argument("--timeout", type=float, default=40.0, help="maximum seconds per run of a peer")
    add_argument(
        "--margin", type=float, default=1.2, help="stop a peer at this multiple of the target ratio"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    add_argument("--jobs", nargs="+", choices=PATH_MODELS, default=list(PATH_MODELS))
    add_argument("--shapes", nargs="+", type=parse_shape, metavar="ROWSxTERMS[xCLASSES]")
    add_argument("--cells", nargs="+", type=parse_cell, metavar="JOB:SHAPE")
    add_peer_arguments(parser)
    return parser.parse_args()


def build_peer_commands(arguments: argparse.Namespace) -> dict[str, list[str]]:
    """Return the command of each peer that is requested and installed."""
    commands = {
        "scikit-learn": [sys.executable, str(BENCHMARK_DIRECTORY / "peers.py"), "scikit-learn"],
        "glmnet": [arguments.rscript, str(BENCHMARK_DIRECTORY / "glmnet.R")],
        "adelie": [arguments.adelie, str(BENCHMARK_DIRECTORY / "peers.py"), "adelie"],
    }
    return {name: commands[name] for name in arguments.peers if commands[name][0]}


class ComparisonTable:
    """Times the peers on one job after another, and prints a row of Markdown for each."""

    def __init__(self, arguments: argparse.Namespace, labels: list[str]) -> None:
        self._arguments, self._commands = arguments, build_peer_commands(arguments)
        numbers = ["RegDesk", *self._commands, "Times faster", "Target"]
        print("|", " | ".join(labels + numbers), "|")
        print("|" + "---|" * len(labels) + "--:|" * len(numbers))

    def add_row(
        self,
        labels: list[str],
        baseline: Baseline,
        target: float,
        skipped_peers: Container[str] = (),
    ) -> None:
        arguments, seconds = self._arguments, baseline.result.seconds
        print(*labels, f"RegDesk {seconds:.3g} s", sep="; ", file=sys.stderr)
        timeout = min(
            arguments.timeout, max(arguments.margin * target * seconds, MIN_TIMEOUT_SECONDS)
        )
        commands = {name: c for name, c in self._commands.items() if name not in skipped_peers}
        outcomes = compare_peers(commands, baseline, timeout)
        peer_cells = [str(outcomes.get(name, "–")) for name in self._commands]
        speedup = format_speedup(outcomes, seconds, timeout)
        row = [*labels, f"{seconds:.3g}", *peer_cells, speedup, f"{target:g}"]
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    arguments = parse_arguments()
    table = ComparisonTable(arguments, ["Job", "Rows × terms"])
    for cell in select_cells(arguments):
        model = PATH_MODELS[cell.job_name]
        skipped_peers = {"adelie"} if cell.shape.class_count else set()
        if model.is_leave_one_out:  # only scikit-learn has a closed form for it
            skipped_peers = {"adelie", "glmnet"}
        table.add_row(
            [cell.job_name, str(cell.shape)],
            run_regdesk(model, cell.shape, arguments.budget),
            TARGET_SPEEDUPS.get(cell, DEFAULT_TARGET_SPEEDUP),
            skipped_peers,
        )


if __name__ == "__main__":
    main()
