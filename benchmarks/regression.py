"""Compare the speed of this checkout with that of a baseline checkout, on the same jobs.

    python benchmarks/regression.py ../baseline ../baseline/.venv/bin/python
    python benchmarks/regression.py ../baseline PYTHON --jobs path/lasso export --rounds 9

Each job runs in one new process per checkout. The two processes alternate, so that a change in
machine load affects both. The ratio is this checkout's best time divided by the baseline's. The
exit status is 1 if a job fails or a ratio exceeds --max-ratio. Both interpreters must be Python
3.15 or later.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from regression_jobs import JOBS

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent


class WorkerError(Exception):
    """A worker exited early, or imported the package from another checkout."""


class Checkout(NamedTuple):
    root: Path
    python: Path


class BestTimes(NamedTuple):
    baseline_seconds: float
    current_seconds: float


@contextmanager
def start_worker(
    checkout: Checkout, job_name: str, scale: float, bytecode_directory: str
) -> Iterator[subprocess.Popen]:
    with tempfile.TemporaryDirectory() as work_directory:
        environment = os.environ | {
            "PYTHONPATH": str(checkout.root),
            # Both checkouts start from cached bytecode, and neither is written to.
            "PYTHONPYCACHEPREFIX": bytecode_directory,
            "PYTHONDONTWRITEBYTECODE": "",
            "QT_QPA_PLATFORM": "offscreen",
            "XDG_CONFIG_HOME": work_directory,
            "XDG_DATA_HOME": work_directory,
        }
        with subprocess.Popen(
            [checkout.python, BENCHMARK_DIRECTORY / "regression_jobs.py", job_name, str(scale)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=work_directory,
            env=environment,
        ) as worker:
            yield worker


def read_response(worker: subprocess.Popen) -> str:
    if not (line := worker.stdout.readline().strip()):
        raise WorkerError(f"{worker.args[0]} exited with status {worker.wait()}")
    return line


def wait_until_ready(worker: subprocess.Popen, checkout: Checkout) -> None:
    package_path = Path(read_response(worker))
    if package_path != checkout.root / "regdesk":
        raise WorkerError(f"imported {package_path}; expected the package in {checkout.root}")


def run_round(worker: subprocess.Popen) -> float:
    print(file=worker.stdin, flush=True)
    return float(read_response(worker))


def measure_job(job_name: str, arguments: argparse.Namespace, bytecode_directory: str) -> BestTimes:
    # Resolving the interpreter's symbolic link would bypass its virtual environment.
    baseline = Checkout(arguments.baseline.resolve(), arguments.baseline_python.absolute())
    current = Checkout(BENCHMARK_DIRECTORY.parent, Path(sys.executable))
    with (
        start_worker(baseline, job_name, arguments.scale, bytecode_directory) as baseline_worker,
        start_worker(current, job_name, arguments.scale, bytecode_directory) as current_worker,
    ):
        wait_until_ready(baseline_worker, baseline)
        wait_until_ready(current_worker, current)
        rounds = [
            (run_round(baseline_worker), run_round(current_worker)) for _ in range(arguments.rounds)
        ]
    return BestTimes(*map(min, zip(*rounds, strict=True)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="jobs:\n  " + "\n  ".join(JOBS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("baseline", type=Path, help="the root directory of the other checkout")
    add_argument("baseline_python", type=Path, help="an interpreter with its dependencies")
    add_argument("--jobs", nargs="+", default=[""], help="run the jobs whose names contain these")
    add_argument("--rounds", type=int, default=3, help="timing rounds per job (default: 3)")
    add_argument("--scale", type=float, default=1.0, help="row count multiplier")
    add_argument("--max-ratio", type=float, default=1.1, help="max current ÷ baseline time")
    arguments = parser.parse_args()
    if not (arguments.baseline / "regdesk").is_dir():
        parser.error(f"baseline must contain the regdesk package; got {arguments.baseline}")
    if not arguments.baseline_python.is_file():
        parser.error(f"baseline_python must be a file; got {arguments.baseline_python}")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1; got {arguments.rounds}")
    for pattern in arguments.jobs:
        if not any(pattern in name for name in JOBS):
            parser.error(f"--jobs must match a job that --help lists; got {pattern!r}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    job_names = [name for name in JOBS if any(pattern in name for pattern in arguments.jobs)]
    failed_names = []
    print("| Job | Baseline (s) | This checkout (s) | Ratio |\n|---|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as bytecode_directory:
        for name in job_names:
            try:
                baseline_seconds, current_seconds = measure_job(name, arguments, bytecode_directory)
            except WorkerError as error:
                failed_names.append(name)
                print(f"| {name} | – | – | failed: {error} |", flush=True)
                continue
            ratio = current_seconds / baseline_seconds
            ratio_text = f"{ratio:.2f}"
            if ratio > arguments.max_ratio:
                failed_names.append(name)
                ratio_text = f"**{ratio_text}**"
            times = f"{baseline_seconds:.3g} | {current_seconds:.3g}"
            print(f"| {name} | {times} | {ratio_text} |", flush=True)
    if failed_names:
        print(f"\nFailed, or above a ratio of {arguments.max_ratio:g}: {' '.join(failed_names)}")
    return 1 if failed_names else 0


if __name__ == "__main__":
    sys.exit(main())
