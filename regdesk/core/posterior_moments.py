"""The variances that `RidgePosterior` combines, from a dense or a coded Hessian.

H is the loss's Hessian, P = λL the prior's precision, V = (H + P)⁻¹, and G = Σ ggᵀ over the
gradients g of the independent units. Variances are those of the slopes: (C, n).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.coded_hessian import (
    MAX_INFERENCE_OPERATION_COUNT,
    CodedHessian,
    needs_coded_hessian,
    project_variances,
)
from regdesk.core.linearization import LinearizedFit
from regdesk.core.path_fitter import PathFitter

MIN_NULL_SINGULAR_VALUE = 1e-6  # below it, unit null vectors repeat each other


class PosteriorMoments(NamedTuple):
    variance_reductions: Array  # of P⁻¹ − V
    model_variances: Array  # of VHV
    sampling_variances: Array  # of VGV
    parameter_count: int
    trace: float  # of VH
    squared_trace: float  # of (VH)²
    gradient_ratio: float  # tr G / tr H
    is_exact: bool = True


def compute_prior_precisions(fitter: PathFitter) -> Array:
    """Return each term's ridge penalty (n,) on θ² at λ = 1, or 0 if the term is fixed at zero."""
    problem = fitter.problem
    scaled_precisions = problem.compute_penalty_weights(fitter.penalty).l2[-1]
    return scaled_precisions * problem.split_statistics.term_std[-1] ** 2


def create_moment_source(fitter: PathFitter) -> DenseMomentSource | CodedMomentSource:
    """`fitter` must put a ridge penalty on every term that it uses."""
    is_coded = needs_coded_hessian(fitter.problem)
    return CodedMomentSource(fitter) if is_coded else DenseMomentSource(fitter)


@dataclass(frozen=True, eq=False)
class DenseMomentSource:
    fitter: PathFitter

    def project_onto_row_space(self, slopes: Array) -> Array:
        """Return the θ (…, n) of least ridge penalty that predicts as `slopes` does."""
        basis = self.fitter.decomposition.get_axes(-1, 0.0).basis
        return (slopes * compute_prior_precisions(self.fitter)) @ basis @ basis.T

    def compute_row_space_variances(self) -> Array:
        """Return the prior's variances (n,) at λ = 1, without those in the null space."""
        return (self.fitter.decomposition.get_axes(-1, 0.0).basis ** 2).sum(axis=1)

    def compute_moments(
        self, lam: float, coefficients: Array, has_counts: bool
    ) -> PosteriorMoments:
        """`has_counts` means that each unit of a row's weight is an independent observation."""
        fit = LinearizedFit.from_coefficients(self.fitter.decomposition, -1, lam, coefficients)
        hessian = fit.estimate_hessian(np.arange(fit.problem.training_data.row_count))
        inverse = fit.invert_penalized_hessian(hessian)
        smoother, covariance = inverse @ hessian, _compute_gradient_covariance(fit, has_counts)
        return PosteriorMoments(
            (fit.basis**2).sum(axis=1) / lam - _compute_slope_variances(fit, inverse),
            _compute_slope_variances(fit, smoother @ inverse),
            _compute_slope_variances(fit, inverse @ covariance @ inverse),
            len(hessian),
            float(np.trace(smoother)),
            float(np.vdot(smoother, smoother.T)),
            float(np.trace(covariance) / np.trace(hessian)),
        )


class CodedMomentSource:
    """Has the methods of `DenseMomentSource`."""

    def __init__(self, fitter: PathFitter) -> None:
        self._problem, self._precisions = fitter.problem, compute_prior_precisions(fitter)
        self._hessian = CodedHessian(fitter.problem, fitter.penalty, MAX_INFERENCE_OPERATION_COUNT)

    def project_onto_row_space(self, slopes: Array) -> Array:
        return slopes - (slopes * self._precisions) @ self._null_basis @ self._null_basis.T

    def compute_row_space_variances(self) -> Array:
        null_variances = np.square(self._null_basis).sum(axis=1)
        return (compute_safe_reciprocal(self._precisions) - null_variances).clip(0)

    def compute_moments(
        self, lam: float, coefficients: Array, has_counts: bool
    ) -> PosteriorMoments:
        hessian, precisions = self._hessian, lam * self._precisions
        gradients = hessian.compute_row_gradients(coefficients)
        if has_counts:
            gradients /= np.sqrt(self._problem.training_data.row_weights)
        reductions, model, sampling = np.zeros((3, *coefficients[:, 1:].shape))
        trace = total_curvature = 0.0
        for index, output in enumerate(hessian.iterate_outputs(lam, coefficients)):
            curvatures, inverse = output.curvatures, output.inverse
            reductions[index] = compute_safe_reciprocal(precisions) - inverse.diagonal[1:]
            model[index] = hessian.compute_sandwich_diagonal(inverse, np.sqrt(curvatures))[1:]
            sampling[index] = hessian.compute_sandwich_diagonal(
                inverse, gradients[index], self._problem.cluster_ids
            )[1:]
            trace += inverse.compute_trace(output.hessian)
            total_curvature += curvatures.sum()
        return PosteriorMoments(
            project_variances(reductions),
            project_variances(model),
            project_variances(sampling),
            1 + int(np.count_nonzero(precisions)),
            trace * hessian.free_fraction,
            (trace - (model @ precisions).sum()) * hessian.free_fraction,
            float(np.square(gradients).sum() / total_curvature),
            hessian.is_exact,
        )

    @cached_property
    def _null_basis(self) -> Array:
        """A basis (n, q) of the null space, orthonormal in the prior's precisions."""
        roots = np.sqrt(self._precisions)[:, None]
        vectors = self._hessian.compute_null_vectors()[1:] * roots
        vectors /= np.linalg.norm(vectors, axis=0)
        basis, singular_values, _ = np.linalg.svd(vectors, full_matrices=False)
        return basis[:, singular_values > MIN_NULL_SINGULAR_VALUE] * compute_safe_reciprocal(roots)


def _compute_slope_variances(fit: LinearizedFit, covariance: Array) -> Array:
    """Return the variances (C, n) of θ, given the `covariance` (C·k, C·k) of the features."""
    basis, output_count = fit.basis, len(fit.coefficients)
    feature_count = basis.shape[1] + 1
    blocks = covariance.reshape(output_count, feature_count, output_count, feature_count)
    return np.array(
        [np.vecdot(basis @ blocks[index, 1:, index, 1:], basis) for index in range(output_count)]
    )


def _compute_gradient_covariance(fit: LinearizedFit, has_counts: bool) -> Array:
    """Return G (C·k, C·k)."""
    problem, size = fit.problem, len(fit.ridge_diagonal)
    cluster_ids, covariance = problem.cluster_ids, np.zeros((size, size))
    cluster_count = 0 if cluster_ids is None else int(cluster_ids.max()) + 1
    check_allocation(cluster_count * size, f"The gradients of {cluster_count:,} groups")
    cluster_gradients = np.zeros((cluster_count, size))
    for _, row_slice, rows in problem.training_data.row_blocks:
        report_progress()
        linear_predictor = rows.compute_linear_predictor(fit.coefficients)
        residuals = problem.family.compute_pointwise_loss(linear_predictor, rows.target).residual
        residuals = residuals * (np.sqrt(rows.row_weights) if has_counts else rows.row_weights)
        features = fit.compute_features(rows.design_matrix)
        gradients = (residuals[:, None] * features).reshape(size, -1)
        if cluster_ids is None:
            covariance += np.dot(gradients, gradients.T)
        else:
            np.add.at(cluster_gradients, cluster_ids[row_slice], gradients.T)
    return covariance + np.dot(cluster_gradients.T, cluster_gradients)
