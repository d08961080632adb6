"""Measure what the automatic rules do to held-out accuracy, and how often each one fires.

    python benchmarks/defaults.py ../baseline

The argument is a checkout to compare with; it runs on this interpreter. Each ratio is this
checkout's held-out RMSE or log loss divided by the baseline's.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from defaults_tables import TASKS, Task, load_frame

from regdesk.common.notices import Notice
from regdesk.config.fit_config import FitConfig
from regdesk.pipeline.fit_status import collect_fit_notices
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent


def measure_losses(checkout: Path) -> dict[str, float]:
    command = [sys.executable, BENCHMARK_DIRECTORY / "defaults_tables.py"]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return json.loads(subprocess.check_output(command, env=environment))


def list_automatic_decisions(task: Task) -> list[Notice]:
    pipeline = create_pipeline(read_dataframe(load_frame(task)))
    notices = collect_fit_notices(pipeline.fit_model(FitConfig(target=task.target)))
    return [notice for notice in notices if notice.undo or notice.is_warning]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="the root directory of the other checkout")
    baseline_losses = measure_losses(parser.parse_args().baseline)
    losses = measure_losses(BENCHMARK_DIRECTORY.parent)
    ratios = {name: loss / baseline_losses[name] for name, loss in losses.items()}
    print("| Table | Baseline | This checkout | Ratio |\n|---|--:|--:|--:|")
    for name, ratio in ratios.items():
        print(f"| {name} | {baseline_losses[name]:.4g} | {losses[name]:.4g} | {ratio:.3f} |")
    values = np.array(list(ratios.values()))
    print(f"\nRatios: mean {values.mean():.3f}, median {np.median(values):.3f}.")

    firings_by_code = defaultdict(list)
    for task in TASKS:
        for notice in list_automatic_decisions(task):
            firings_by_code[notice.code].append((task.name, notice.text))
    for code, firings in firings_by_code.items():
        print(f"\n{code}: {len({name for name, _ in firings})} of {len(TASKS)} tables")
        for name, text in firings:
            print(f"  {name}: {text}")


if __name__ == "__main__":
    main()
