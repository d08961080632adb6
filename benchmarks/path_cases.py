"""The cross-validated regularisation paths that paths.py and regression.py time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from synthetic_data import Shape, generate_frame, generate_multiclass_frame

import regdesk

FOLD_COUNT = 10
LAMBDA_COUNT = 100
PATH_SHAPES = (Shape(500, 20), Shape(100_000, 50), Shape(10_000, 300), Shape(300, 5_000))
MULTICLASS_SHAPES = (Shape(20_000, 20, 20), Shape(5_000, 10, 50))


class PathModel(NamedTuple):
    is_logistic: bool
    l1_ratio: float
    is_leave_one_out: bool = False


PATH_MODELS = frozendict(
    {
        "ridge": PathModel(is_logistic=False, l1_ratio=0.0),
        "logistic-l2": PathModel(is_logistic=True, l1_ratio=0.0),
        "lasso": PathModel(is_logistic=False, l1_ratio=1.0),
        "logistic-l1": PathModel(is_logistic=True, l1_ratio=1.0),
        "ridge-loo": PathModel(is_logistic=False, l1_ratio=0.0, is_leave_one_out=True),
    }
)


class PathCell(NamedTuple):
    job_name: str  # a key of PATH_MODELS
    shape: Shape


# The required speedup over the fastest peer. Every other cell requires DEFAULT_TARGET_SPEEDUP.
DEFAULT_TARGET_SPEEDUP = 2.0
TARGET_SPEEDUPS = frozendict(
    {PathCell(name, shape): DEFAULT_TARGET_SPEEDUP for name in PATH_MODELS for shape in PATH_SHAPES}
    | {PathCell("lasso", Shape(80_000, 45)): 10.0}
    | {
        PathCell(name, shape): 3.0
        for name in ("logistic-l2", "logistic-l1")
        for shape in MULTICLASS_SHAPES
    }
)


class PathCase(NamedTuple):
    frame: pd.DataFrame
    fold_indices: np.ndarray  # (rows,)
    lambdas: np.ndarray  # (LAMBDA_COUNT,), descending
    fit_options: dict[str, object]

    def fit_path(self):
        return regdesk.fit(self.frame, lambdas=tuple(self.lambdas.tolist()), **self.fit_options)


def build_path_case(model: PathModel, shape: Shape) -> PathCase:
    """Return the case for `model`, on a grid that spans the λ range that RegDesk chooses."""
    if shape.class_count:
        frame = generate_multiclass_frame(*shape)
    else:
        frame = generate_frame(shape.row_count, shape.input_count, model.is_logistic)
    fit_options = {
        "target": "y",
        "model": "logistic" if model.is_logistic else "linear",
        "l1_ratio": model.l1_ratio,
    }
    fold_indices = np.arange(shape.row_count)
    if model.is_leave_one_out:
        fit_options["folds"] = "loo"
    else:
        fold_indices %= FOLD_COUNT
        frame = frame.assign(fold=fold_indices)
        fit_options["fold_column"] = "fold"
    default_lambdas = regdesk.fit(frame, **fit_options).path["lam"]
    lambdas = np.geomspace(default_lambdas.max(), default_lambdas.min(), LAMBDA_COUNT)
    return PathCase(frame, fold_indices, lambdas, fit_options)
