"""Time `regdesk predict` from launch to exit, with its peak memory. Requires a POSIX system.

    python benchmarks/scoring.py
    python benchmarks/scoring.py --rows 1000000 5000000 --formats csv parquet
    python benchmarks/scoring.py --baseline ../baseline ../baseline/.venv/bin/python

The table has 10 numbers, a category and a target of two classes. Each checkout scores it with a
model that it fitted itself. A baseline is timed only from CSV to CSV.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from synthetic_data import generate_feature_frame

BLOCK_ROW_COUNT = 50_000
MAX_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Checkout(NamedTuple):
    root: Path
    python: Path


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_megabytes:.0f} MB"


def run_regdesk(checkout: Checkout, directory: Path, *arguments: str) -> Measurement:
    environment = {
        "PYTHONPATH": str(checkout.root),
        # Both checkouts start from cached bytecode, and neither is written to.
        "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    start_time = time.perf_counter()
    with subprocess.Popen(
        [checkout.python, "-m", "regdesk", *arguments],
        cwd=directory,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"regdesk {' '.join(arguments)} failed in {checkout.root}.")
    return Measurement(time.perf_counter() - start_time, usage.ru_maxrss * MAX_RSS_UNIT_BYTES / 1e6)


def write_repeated_rows(block: pd.DataFrame, row_count: int, path: Path) -> None:
    """Write one block at a time: a child process inherits this one's peak memory."""
    repeat_count = max(1, row_count // len(block))
    if path.suffix == ".parquet":
        table = pa.table(block)
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(repeat_count):
                writer.write_table(table)
        return
    header, _, body = block.to_csv(index=False).encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * repeat_count])


def measure_scoring(checkout: Checkout, directory: Path, extension: str) -> Measurement:
    (directory / f"scored.{extension}").unlink(missing_ok=True)
    for arguments in (
        "fit training.csv --target y --lambdas 1 --out model.json",
        f"predict model.json training.csv --out scored.{extension}",  # caches the bytecode
        f"predict model.json new.{extension} --out scored.{extension}",
    ):
        measurement = run_regdesk(checkout, directory, *arguments.split())
    return measurement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--formats", nargs="+", choices=["csv", "parquet"], default=["csv"])
    parser.add_argument("--baseline", type=Path, nargs=2, metavar=("ROOT", "PYTHON"))
    arguments = parser.parse_args()
    checkout = Checkout(Path(__file__).resolve().parents[1], Path(sys.executable))
    block = generate_feature_frame(BLOCK_ROW_COUNT, 10, class_count=2, level_count=20).round(4)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        block.head(5000).to_csv(directory / "training.csv", index=False)
        for extension, row_count in product(arguments.formats, arguments.rows):
            write_repeated_rows(block, row_count, directory / f"new.{extension}")
            measurement = measure_scoring(checkout, directory, extension)
            line = f"{row_count:,} rows, {extension} to {extension}: {measurement}"
            if arguments.baseline and extension == "csv":
                baseline_checkout = Checkout(*map(Path.absolute, arguments.baseline))
                baseline = measure_scoring(baseline_checkout, directory, extension)
                ratio = baseline.seconds / measurement.seconds
                line += f"; baseline {baseline}; {ratio:.1f} times as fast"
            print(line, flush=True)


if __name__ == "__main__":
    main()
