"""Cook's distance: the change in the fit when one training row is left out."""

import numpy as np

from regdesk.analysis.evaluation import compute_training_residuals
from regdesk.core.arrays import Array, IndexArray, select_evenly_spaced_indices
from regdesk.pipeline.model_fit import FitPreview, ModelFit, find_fractional_index, interpolate_path

INTERPOLATION_KNOT_COUNT = 8


def compute_cooks_distance(result: ModelFit) -> Array:
    """Return the distance of each of the design's training rows, at the exact solution."""
    return _compute_distances(result, np.arange(result.design.problem.training_data.row_count))


class CooksDistancePath:
    """Distances of the preview rows at a few values of λ, interpolated while λ is dragged."""

    def __init__(self, result: ModelFit) -> None:
        """Compute the distances along the path of `result`, whose own λ is not used."""
        path = result.validated_path.path_fits
        knot_indices = select_evenly_spaced_indices(len(path.lambdas), INTERPOLATION_KNOT_COUNT)
        previews = (
            FitPreview(
                result.config,
                result.validated_path,
                float(path.lambdas[index]),
                path.select_lambdas(np.array([index])),
                lambda_index=float(index),
            )
            for index in knot_indices
        )
        self.row_indices = result.design.baseline.preview_row_indices
        self._lambdas = path.lambdas[knot_indices]
        self._distances = np.array(
            [_compute_distances(preview, self.row_indices) for preview in previews]
        )

    def interpolate_distances(self, lam: float) -> Array:
        return interpolate_path(self._distances, find_fractional_index(self._lambdas, lam))[0]


def _compute_distances(result: ModelFit, row_indices: IndexArray) -> Array:
    """Return Δθᵀ(H + λL)Δθ / (p·σ²) for `row_indices`, the rows of `result.training_predictions`.

    p is the effective number of terms, with the intercept. The dispersion σ² is estimated where the
    family leaves it free. Otherwise it is 1, in units of the mean row weight.
    """
    influence, training_data = result.fitter.influence, result.design.problem.training_data
    coefficients = result.split_fits.coefficients[0, -1]
    intercept_count = max(1, len(coefficients) - 1)
    parameter_count = (
        influence.compute_effective_terms(result.lam, coefficients, row_indices) + intercept_count
    )
    if result.target.family.has_free_dispersion:
        squared_residuals = compute_training_residuals(result) ** 2
        mean_square = squared_residuals @ training_data.row_weights[row_indices] / len(row_indices)
        degrees_of_freedom = max(training_data.row_count - parameter_count, 1)
        dispersion = max(mean_square * training_data.row_count / degrees_of_freedom, 1e-300)
    else:
        dispersion = training_data.row_weights.mean()
    displacements = influence.compute_cook_displacement(result.lam, coefficients, row_indices)
    return displacements / (parameter_count * dispersion)
