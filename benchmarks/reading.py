"""Measure the file reader's time, memory and responsiveness, relative to pandas in the same run.

Each measurement runs in a new process. The exit status is 1 if a target is missed.
Requires Linux or macOS, for the peak memory.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

# The reader imports this lazily. Import it now, because imports are not timed.
import chardet  # noqa: F401
import numpy as np
import pandas as pd
from synthetic_data import Shape, write_styled_csv

from regdesk.common.progress import observe_progress
from regdesk.readers import read_dataframe, read_file

type Reader = Callable[[Path], pd.DataFrame]

# By file style, relative to the time that pandas takes on the clean file.
MAX_TIME_RATIOS = frozendict(clean=0.7, european=2.5, mixed=2.0)
MAX_MEMORY_RATIO = 3.0  # relative to the larger of the file and the table
MAX_STALL_SECONDS = 0.1  # during which no other thread can run
MAX_CHECKPOINT_INTERVAL_SECONDS = 0.2
MAX_DATAFRAME_READ_MS = 1.0
SHAPES_BY_FILE_NAME = frozendict(
    {"small.csv": Shape(500, 20), "wide.csv": Shape(300, 5_000), "sheet.xlsx": Shape(100_000, 10)}
)


class ReadCost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all threads; less sensitive to machine load than `seconds`
    peak_bytes: int  # the increase over the peak before reading
    table_bytes: int


class Latencies(NamedTuple):
    stall_seconds: float
    checkpoint_interval_seconds: float


def get_peak_bytes() -> int:
    max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss if sys.platform == "darwin" else max_rss * 1024


def read_with_pandas(path: Path) -> pd.DataFrame:
    return pd.read_excel(path, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv(path)


def read_with_serial_pandas(path: Path) -> pd.DataFrame:
    with path.open("rb") as stream:  # pandas reads a path on several threads, and a stream on one
        return pd.read_csv(stream)


def read_with_regdesk(path: Path) -> pd.DataFrame:
    return read_file(path).frame  # `regdesk.read_table` would also compute a checksum


def measure_read(reader: Reader, path: Path) -> ReadCost:
    initial_peak_bytes = get_peak_bytes()
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    frame = reader(path)
    return ReadCost(
        seconds=time.perf_counter() - start_time,
        cpu_seconds=time.process_time() - start_cpu_time,
        peak_bytes=get_peak_bytes() - initial_peak_bytes,
        table_bytes=int(frame.memory_usage(deep=True).sum()),
    )


def measure_latencies(path: Path) -> Latencies:
    """Return the maximum delays of a polling thread, such as the UI thread, and of cancellation."""
    poll_times, checkpoint_times = [time.perf_counter()], [time.perf_counter()]
    tables = []  # holds a reference, so that deallocation is not timed

    def read_on_worker() -> None:
        with observe_progress(lambda _: checkpoint_times.append(time.perf_counter())):
            tables.append(read_file(path))
        checkpoint_times.append(time.perf_counter())

    worker = threading.Thread(target=read_on_worker)
    worker.start()
    while worker.is_alive():
        time.sleep(0.002)
        poll_times.append(time.perf_counter())
    return Latencies(np.diff(poll_times).max(), np.diff(checkpoint_times).max())


def run_in_subprocess[T](function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def measure_fastest_reads(cases: list[tuple[Reader, Path]], repeat_count: int) -> list[ReadCost]:
    """Return the fastest of `repeat_count` interleaved reads for each of `cases`."""
    rounds = [
        [run_in_subprocess(measure_read, *case) for case in cases] for _ in range(repeat_count)
    ]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]


def report_metric(name: str, value: float, limit: float | None, unit: str) -> bool:
    """Print `value`, and return whether it is within `limit`."""
    is_within_limit = limit is None or value <= limit
    note = "" if limit is None else f"  (at most {limit:g}{'' if is_within_limit else ': MISSED'})"
    print(f"  {name:<28}{value:8.3f} {unit}{note}")
    return is_within_limit


def benchmark_csv_style(style: str, path: Path, clean_path: Path, repeat_count: int) -> bool:
    cases = [
        (read_with_pandas, clean_path),
        (read_with_serial_pandas, clean_path),
        (read_with_regdesk, path),
    ]
    pandas_cost, serial_cost, cost = measure_fastest_reads(cases, repeat_count)
    stall_seconds, checkpoint_seconds = run_in_subprocess(measure_latencies, path)
    file_bytes = path.stat().st_size
    times = f"{cost.seconds:.2f} s; pandas {pandas_cost.seconds:.2f} s"
    print(f"{style}: {file_bytes / 1e6:.0f} MB in {times}")
    metrics = [
        ("time", cost.seconds / pandas_cost.seconds, MAX_TIME_RATIOS[style], "×"),
        ("CPU time", cost.cpu_seconds / pandas_cost.cpu_seconds, None, "×"),
        ("time ÷ single-threaded pandas", cost.seconds / serial_cost.seconds, None, "×"),
        ("peak memory", cost.peak_bytes / max(file_bytes, cost.table_bytes), MAX_MEMORY_RATIO, "×"),
        ("longest stall", stall_seconds, MAX_STALL_SECONDS, "s"),
        ("longest checkpoint interval", checkpoint_seconds, MAX_CHECKPOINT_INTERVAL_SECONDS, "s"),
    ]
    check_results = [report_metric(*metric) for metric in metrics]
    return all(check_results)


def write_numeric_file(path: Path, shape: Shape) -> None:
    values = np.random.default_rng(0).normal(size=(shape.row_count, shape.input_count))
    frame = pd.DataFrame(values.round(4)).add_prefix("x")
    write_frame = frame.to_excel if path.suffix == ".xlsx" else frame.to_csv
    write_frame(path, index=False)


def report_read_times(path: Path, shape: Shape, repeat_count: int) -> None:
    """Print the read times of `path`, which have no targets."""
    cases = [(read_with_regdesk, path), (read_with_pandas, path)]
    costs = measure_fastest_reads(cases, repeat_count)
    print(f"{path.suffix}: {shape}")
    for name, cost in zip(("RegDesk", "pandas"), costs, strict=True):
        report_metric(name, cost.seconds, None, f"s, {cost.cpu_seconds:.3f} s of CPU")


def check_dataframe_read() -> bool:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 20))).add_prefix("x")
    seconds = min(timeit.repeat(lambda: read_dataframe(frame), number=100, repeat=5)) / 100
    print("DataFrame: 500 × 20 floats")
    return report_metric("time", 1000 * seconds, MAX_DATAFRAME_READ_MS, "ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("styles", nargs="*", choices=MAX_TIME_RATIOS, help="by default, all")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the maximum row count")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--directory", type=Path, help="cache the generated files here")
    arguments = parser.parse_args()
    styles = arguments.styles or list(MAX_TIME_RATIOS)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.directory or Path(temporary_directory)
        paths = {style: directory / f"{style}-{arguments.rows}.csv" for style in ["clean", *styles]}
        # Files are written in subprocesses, because a child inherits its parent's peak memory.
        for style, path in paths.items():
            if not path.exists():
                run_in_subprocess(write_styled_csv, path, style, arguments.rows)
        check_results = [
            benchmark_csv_style(style, paths[style], paths["clean"], arguments.repeats)
            for style in styles
        ]
        for file_name, shape in SHAPES_BY_FILE_NAME.items():
            shape = shape._replace(row_count=min(shape.row_count, arguments.rows))
            path = directory / f"{shape.row_count}-{file_name}"
            if not path.exists():
                run_in_subprocess(write_numeric_file, path, shape)
            report_read_times(path, shape, arguments.repeats)
    check_results.append(check_dataframe_read())
    return 0 if all(check_results) else 1


if __name__ == "__main__":
    sys.exit(main())
