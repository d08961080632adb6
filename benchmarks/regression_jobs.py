"""The jobs of regression.py, and its worker process: `regression_jobs.py JOB_NAME SCALE`.

Jobs use only the public API and the command line, so that they run against any checkout. A worker
sets its job up in the working directory and prints the path of the package that it imported. Then,
for each line on standard input, it runs the job and prints the best time in seconds.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from path_cases import PATH_MODELS, PATH_SHAPES, PathModel, build_path_case
from synthetic_data import (
    Shape,
    generate_feature_frame,
    generate_nonlinear_frame,
    scale_row_count,
    write_styled_csv,
)
from timing import FIRST_PAINT_SCRIPT, time_call

import regdesk

type Timer = Callable[[], float]  # runs a job once and returns its seconds

MIN_ROUND_SECONDS = 0.25  # a short job is repeated for this long in each round
EXPORT_EXTENSIONS = ("pdf", "html", "csv", "json", "xlsx", "py", "sql", "regdesk")


def create_timer(function: Callable[..., object], *arguments, **options) -> Timer:
    return lambda: time_call(partial(function, *arguments, **options)).seconds


def create_process_timer(*python_arguments: str) -> Timer:
    command = [sys.executable, *python_arguments]
    return create_timer(subprocess.run, command, check=True, capture_output=True, timeout=300)


def create_result_timer(frame, function: Callable[..., object], **fit_options) -> Timer:
    """Time `function` on a new result in each run, because a result caches what it computes."""
    return lambda: time_call(partial(function, regdesk.fit(frame, "y", **fit_options))).seconds


def prepare_path_fit(model: PathModel, input_count: int, row_count: int) -> Timer:
    return create_timer(build_path_case(model, Shape(row_count, input_count)).fit_path)


def prepare_categorical_fit(class_count: int, row_count: int) -> Timer:
    level_count = row_count // 50
    frame = generate_feature_frame(row_count, 10, class_count=class_count, level_count=level_count)
    return create_timer(regdesk.fit, frame, "y")


def prepare_reading(style: str, row_count: int) -> Timer:
    write_styled_csv(Path("table.csv"), style, row_count)
    return create_timer(regdesk.read_table, "table.csv")


def prepare_scoring(extension: str, row_count: int) -> Timer:
    frame = generate_feature_frame(row_count, 10, class_count=2, level_count=20)
    frame.round(4).to_csv("new.csv", index=False)
    regdesk.fit(frame.head(5000), "y").save("model.json")
    arguments = ["predict", "model.json", "new.csv", "--out", f"scored.{extension}"]
    return create_process_timer("-m", "regdesk", *arguments)


def prepare_stepwise(direction: str, class_count: int, input_count: int, row_count: int) -> Timer:
    frame = generate_feature_frame(row_count, input_count, class_count=class_count)
    return create_timer(regdesk.fit, frame, "y", select=direction)


def prepare_model_search(row_count: int) -> Timer:
    return create_timer(regdesk.fit, generate_nonlinear_frame(row_count, 20), "y", select="auto")


def prepare_bootstrap(class_count: int, row_count: int) -> Timer:
    frame = generate_feature_frame(row_count, 50, class_count=class_count)
    return create_result_timer(frame, lambda result: result.bootstrap())


def prepare_export(extension: str, row_count: int) -> Timer:
    frame = generate_feature_frame(row_count, 10, class_count=2, level_count=20)
    output_path = f"model.{extension}"
    return create_result_timer(frame, lambda result: result.save(output_path), lambdas=[1, 10, 100])


def prepare_fit_command(row_count: int) -> Timer:
    generate_feature_frame(row_count, 20).round(4).to_csv("table.csv", index=False)
    return create_process_timer("-m", "regdesk", "fit", "table.csv", "--target", "y")


# Each job's set-up function, and the row count that it receives at a scale of 1.
JOBS: frozendict[str, tuple[Callable[[int], Timer], int]] = frozendict(
    {
        **{
            f"path/{name}/{row_count}x{input_count}": (
                partial(prepare_path_fit, model, input_count),
                row_count,
            )
            for name, model in PATH_MODELS.items()
            for row_count, input_count, _ in PATH_SHAPES
        },
        "category/linear": (partial(prepare_categorical_fit, 0), 50_000),
        "category/logistic": (partial(prepare_categorical_fit, 2), 50_000),
        "read/clean": (partial(prepare_reading, "clean"), 500_000),
        "read/european": (partial(prepare_reading, "european"), 500_000),
        "score/csv": (partial(prepare_scoring, "csv"), 100_000),
        "score/xlsx": (partial(prepare_scoring, "xlsx"), 30_000),
        "stepwise/forward-linear": (partial(prepare_stepwise, "forward", 0, 50), 20_000),
        "stepwise/backward-logistic": (partial(prepare_stepwise, "backward", 2, 20), 5_000),
        "search/linear": (prepare_model_search, 2_000),
        "bootstrap/linear": (partial(prepare_bootstrap, 0), 20_000),
        "bootstrap/logistic": (partial(prepare_bootstrap, 2), 10_000),
        **{
            f"export/{extension}": (partial(prepare_export, extension), 50_000)
            for extension in EXPORT_EXTENSIONS
        },
        "startup/fit": (prepare_fit_command, 500),
        "startup/window": (lambda _: create_process_timer("-c", FIRST_PAINT_SCRIPT), 0),
    }
)


def main() -> None:
    job_name, scale = sys.argv[1:]
    prepare_job, row_count = JOBS[job_name]
    run_job = prepare_job(scale_row_count(row_count, float(scale)))
    print(Path(regdesk.__file__).parent, flush=True)
    for _ in sys.stdin:
        deadline = time.perf_counter() + MIN_ROUND_SECONDS
        best_seconds = run_job()
        while time.perf_counter() < deadline:
            best_seconds = min(best_seconds, run_job())
        print(best_seconds, flush=True)


if __name__ == "__main__":
    main()
