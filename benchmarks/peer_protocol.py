"""The protocol between paths.py and a peer library, which runs in a separate process.

A job is a directory of files of raw doubles, which both R and Python read directly. A peer receives
that directory and the number of its settings to skip. For each remaining setting it prints the
name, then HEARTBEAT after every run, then the other fields of `PathResult` as a line of JSON.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

HEARTBEAT = "heartbeat"
INDICATOR_VALUE = 2.0  # RegDesk divides indicators by 0.5
FILE_NAMES = ("inputs", "target", "fold_indices", "lambdas", "level_indices", "options")


class PeerJob(NamedTuple):
    inputs: np.ndarray  # (rows, terms), stored in row-major order
    target: np.ndarray  # (rows,)
    fold_indices: np.ndarray  # (rows,), from 0; one fold per row means leave-one-out
    lambdas: np.ndarray  # in RegDesk's scale, descending
    # (rows, categories): each row's indicator columns, numbered from 0 across all categories. They
    # follow `inputs` in a sparse matrix, with the value INDICATOR_VALUE.
    level_indices: np.ndarray
    # The remaining fields are stored in the file "options".
    is_logistic: bool
    l1_ratio: float
    best_lambda_index: int  # the index in `lambdas` at which coefficients are compared
    budget_seconds: float  # the time to spend on repeated runs
    include_serial: bool  # whether to time single-process settings too

    def write_files(self, directory: Path) -> None:
        for name, values in zip(FILE_NAMES, (*self[:5], self[5:]), strict=True):
            np.asarray(values, dtype=float).tofile(directory / name)

    @classmethod
    def read_files(cls, directory: Path) -> Self:
        arrays = {name: np.fromfile(directory / name) for name in FILE_NAMES}
        is_logistic, l1_ratio, best_index, budget_seconds, include_serial = arrays[
            "options"
        ].tolist()
        return cls(
            inputs=arrays["inputs"].reshape(len(arrays["target"]), -1),
            target=arrays["target"],
            fold_indices=arrays["fold_indices"].astype(int),
            lambdas=arrays["lambdas"],
            level_indices=arrays["level_indices"].reshape(len(arrays["target"]), -1).astype(int),
            is_logistic=bool(is_logistic),
            l1_ratio=l1_ratio,
            best_lambda_index=int(best_index),
            budget_seconds=budget_seconds,
            include_serial=bool(include_serial),
        )


class PathResult(NamedTuple):
    setting: str
    seconds: float
    cv_errors: list[float]  # the pooled validation MSE or log loss at each λ; empty on a timeout
    coefficients: list[float]  # of `inputs`, in original units, at the job's `best_lambda_index`
