"""Training and validation error against the number of training rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.progress import track_stage
from regdesk.core.arrays import Array, select_evenly_spaced_indices
from regdesk.core.validation.learning_curve import LearningCurve, compute_learning_curve
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath

INTERPOLATION_KNOT_COUNT = 10
STAGE_LABEL = "Drawing the learning curve"

# Fractions of the validation error at the largest training size.
MIN_GENERALIZATION_GAP_FRACTION = 0.02  # validation error minus training error
MIN_IMPROVEMENT_FRACTION = 0.002  # the decrease from the previous training size


class LearningCurveAtLambda(NamedTuple):
    """The columns of `FitResult.learning_curve`, by name. Each is (training sizes,)."""

    rows: Array
    train: Array
    validation: Array

    @property
    def advice(self) -> str:
        if len(self.rows) < 2:
            return "There are too few rows or folds for a learning curve."
        previous_error, error = self.validation[-2:]
        if error - self.train[-1] > MIN_GENERALIZATION_GAP_FRACTION * error:
            if previous_error - error < MIN_IMPROVEMENT_FRACTION * error:
                return "The two errors are apart, but more rows have stopped closing the gap."
            return "The two errors are still apart, so more rows would help."
        return "The two errors have met, so more rows would not help. Better terms might."


def compute_path_learning_curves(validated_path: ValidatedPath) -> LearningCurve:
    """Return curves at a few values of λ across the path, to interpolate while λ is dragged."""
    lambdas = validated_path.path_fits.lambdas
    lambdas = lambdas[lambdas > 0]
    knot_indices = select_evenly_spaced_indices(len(lambdas), INTERPOLATION_KNOT_COUNT)
    with track_stage(STAGE_LABEL):
        return compute_learning_curve(validated_path.fitter, lambdas[knot_indices])


def interpolate_learning_curve(curve: LearningCurve, lam: float) -> LearningCurveAtLambda:
    """Return the curve at `lam`, interpolating log error linearly in log λ."""

    def interpolate_errors(errors: Array) -> Array:
        knots = -np.log(curve.lambdas)
        log_errors = np.log(errors.T + 1e-300)
        return np.exp([np.interp(-np.log(lam), knots, values) for values in log_errors])

    return LearningCurveAtLambda(
        curve.row_counts,
        interpolate_errors(curve.training_error),
        interpolate_errors(curve.validation_error),
    )


def compute_result_learning_curve(result: ModelFit) -> LearningCurveAtLambda:
    with track_stage(STAGE_LABEL):
        curve = compute_learning_curve(result.fitter, np.array([result.lam]))
    return LearningCurveAtLambda(
        curve.row_counts, curve.training_error[0], curve.validation_error[0]
    )


def build_learning_curve_frame(result: ModelFit) -> pd.DataFrame:
    return pd.DataFrame(compute_result_learning_curve(result)._asdict())
