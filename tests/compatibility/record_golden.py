"""Rewrite golden.json from the current code: `python -m tests.compatibility.record_golden`.

Run it only for a new case or an intended change in results. It does not modify the version 1
fixtures or their expected outputs.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import regdesk
from tests.compatibility.cases import CASES
from tests.compatibility.paths import GOLDEN_PATH
from tests.compatibility.snapshots import write_snapshots


def record_golden():
    outputs = {}
    for name, case in CASES.items():
        with TemporaryDirectory() as output_directory:
            outputs[name] = case.run(Path(output_directory))
    write_snapshots(GOLDEN_PATH, outputs)
    print(f"Recorded {len(outputs)} cases from {regdesk.__file__} in {GOLDEN_PATH}")


if __name__ == "__main__":
    record_golden()
