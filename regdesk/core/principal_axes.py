"""Principal axes of one split's terms, along which a ridge problem decouples into scalars.

With θ = basis·φ, the centered columns X·basis are orthogonal, and the penalty is Σ φ² over the
penalized axes. The normal equation is then, for every λ at once,

    φ = target_projections / (eigenvalues + λ·penalty_indicator)
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, multiply_batched
from regdesk.core.linear_algebra import compute_eigh, compute_jacobi_svd, compute_qr, compute_svd
from regdesk.core.matrices.sufficient_statistics import GramSummary, QrFactor
from regdesk.core.penalty import Penalty
from regdesk.core.problem import RELATIVE_ROUNDING_ERROR, Problem

# Eigenvalues of a Gram matrix lose digits in proportion to its condition number. Unpenalized
# terms get the stricter bound, since no λ hides the error in their smallest eigenvalues.
MAX_PENALIZED_CONDITION_NUMBER = 1e8
MAX_UNPENALIZED_CONDITION_NUMBER = 1e3
MAX_STANDARD_SVD_SCALE_RATIO = 1e3  # of the terms' norms; beyond it, the Jacobi SVD is used


@dataclass(frozen=True, eq=False)
class PrincipalAxes(ABC):
    eigenvalues: Array  # (r,): the squared norm of each column of X·basis
    target_projections: Array  # (r,): its product with y − offset
    penalty_indicator: Array  # (r,): 1 or 0
    min_accurate_lambda: float  # at unit curvature, the axes are accurate for this λ and above

    @cached_property
    @abstractmethod
    def basis(self) -> Array:
        """(n, r)."""

    def compute_slopes(self, axis_coefficients: Array) -> Array:
        """Return θ (…, n) for φ (…, r)."""
        return multiply_batched(axis_coefficients, self.basis.T)

    def compute_component_scores(self, problem: Problem, split: int) -> Array:
        """Return the centered X·basis (r, rows) on the training rows of these axes' `split`."""
        data, term_means = problem.training_data, problem.split_statistics.term_means[split]
        scores = []
        for block in data.get_row_blocks(problem.splits.training_mask[split]):
            report_progress()
            scores.append(
                data.term_matrix.select_rows(block.row_slice).multiply_centered(
                    self.basis.T, term_means
                )
            )
        return np.hstack(scores)


@dataclass(frozen=True, eq=False)
class PrimalAxes(PrincipalAxes):
    basis_vectors: Array

    @cached_property
    def basis(self) -> Array:
        return self.basis_vectors


class Eigensystem(NamedTuple):
    eigenvectors: Array  # (terms, r)
    eigenvalues: Array  # (r,)
    target_projections: Array  # (r,)


class VaryingTerms(NamedTuple):
    """The terms that are neither constant in one split nor excluded."""

    unpenalized_indices: IndexArray
    penalized_indices: IndexArray
    penalty_scales: Array  # of the penalized terms: the penalty is Σ (θ·scale)²

    @classmethod
    def from_problem(cls, problem: Problem, penalty: Penalty, split: int) -> Self:
        term_std = problem.split_statistics.term_std[split]
        penalized_indices = np.flatnonzero(penalty.penalized_mask & (term_std > 0))
        scales = np.sqrt(penalty.factors[penalized_indices])
        scales *= problem.term_scales[split, penalized_indices]
        unpenalized_indices = np.flatnonzero(penalty.unpenalized_mask & (term_std > 0))
        return cls(unpenalized_indices, penalized_indices, scales)


def compute_min_accurate_lambda(
    problem: Problem, terms: VaryingTerms, split: int, eigenvalues: Array
) -> float:
    """Return the smallest λ for which the penalized terms' `eigenvalues` are accurate enough."""
    if not len(eigenvalues):
        return 0.0
    statistics = problem.split_statistics
    scaled_std = statistics.term_std[split, terms.penalized_indices] / terms.penalty_scales
    gram_diagonal = statistics.total_weight[split] * scaled_std**2
    gram_norm = max(eigenvalues.max(), gram_diagonal.max())
    return float(gram_norm / MAX_PENALIZED_CONDITION_NUMBER - eigenvalues.min())


def compute_primal_axes(
    problem: Problem, penalty: Penalty, split: int, is_precise: bool
) -> PrincipalAxes | None:
    """Compute the axes from the terms' Gram matrix or, if `is_precise`, from their QR factor.

    Return None if the unpenalized terms are too ill-conditioned for the Gram matrix.
    """
    summary = problem.compute_qr_factor(split) if is_precise else problem.grams[split]
    statistics = problem.split_statistics
    term_std, term_rms = statistics.term_std[split], statistics.term_rms[split]
    terms = VaryingTerms.from_problem(problem, penalty, split)
    unpenalized_indices, penalized_indices, penalty_scales = terms

    unpenalized = _decompose_terms(
        summary, unpenalized_indices, term_std[unpenalized_indices], term_rms
    )
    if len(unpenalized_indices):
        eigenvalues = unpenalized.eigenvalues
        if (
            not is_precise
            and eigenvalues.min() * MAX_UNPENALIZED_CONDITION_NUMBER < eigenvalues.max()
        ):
            return None
        summary, loadings = _project_out(summary, unpenalized_indices, unpenalized)
    penalized = _decompose_terms(summary, penalized_indices, penalty_scales, term_rms)

    rank = len(unpenalized.eigenvalues)
    eigenvalues = np.append(unpenalized.eigenvalues, penalized.eigenvalues)
    basis = np.zeros((len(term_std), len(eigenvalues)))
    basis[penalized_indices, rank:] = penalized.eigenvectors
    if len(unpenalized_indices):
        axis_loadings = loadings[:, penalized_indices] @ penalized.eigenvectors
        basis[unpenalized_indices, :rank] = unpenalized.eigenvectors
        basis[unpenalized_indices, rank:] = -unpenalized.eigenvectors @ axis_loadings
    min_accurate_lambda = 0.0
    if not is_precise:
        min_accurate_lambda = compute_min_accurate_lambda(
            problem, terms, split, penalized.eigenvalues
        )
    return PrimalAxes(
        eigenvalues,
        np.append(unpenalized.target_projections, penalized.target_projections),
        (np.arange(len(eigenvalues)) >= rank).astype(float),
        min_accurate_lambda,
        basis,
    )


def _decompose_terms(
    summary: GramSummary | QrFactor, term_indices: IndexArray, scales: Array, term_rms: Array
) -> Eigensystem:
    """Decompose the terms divided by `scales`. The eigenvectors apply to the unscaled terms."""
    if not len(term_indices):
        return Eigensystem(np.zeros((0, 0)), np.zeros(0), np.zeros(0))
    if isinstance(summary, QrFactor):
        noise = RELATIVE_ROUNDING_ERROR * np.sqrt(summary.total_weight) * term_rms[term_indices]
        factor = summary.transposed_factor
        system = _decompose_factor(
            factor[term_indices] / scales[:, None], factor[-1], noise / scales
        )
    else:
        scatter = summary.scatter[term_indices] / scales[:, None]
        eigenvalues, eigenvectors = compute_eigh(scatter[:, term_indices] / scales)
        system = Eigensystem(
            eigenvectors, np.maximum(eigenvalues, 0), scatter[:, -1] @ eigenvectors
        )
    return system._replace(eigenvectors=system.eigenvectors / scales[:, None])


def _decompose_factor(factor: Array, target: Array, noise: Array) -> Eigensystem:
    """Decompose `factor` (terms, r) by SVD, dropping directions within the rounding `noise`."""
    norms = np.linalg.norm(factor, axis=1) + noise
    is_evenly_scaled = norms.max() < MAX_STANDARD_SVD_SCALE_RATIO * norms.min()
    u, singular_values, vt = (compute_svd if is_evenly_scaled else compute_jacobi_svd)(factor)
    is_significant = singular_values > np.linalg.norm(u * noise[:, None], axis=0)
    projections = singular_values * (vt @ target)
    return Eigensystem(
        u[:, is_significant], singular_values[is_significant] ** 2, projections[is_significant]
    )


def _project_out(
    summary: GramSummary | QrFactor, term_indices: IndexArray, axes: Eigensystem
) -> tuple[GramSummary | QrFactor, Array]:
    """Regress every column on `axes`. Return the residuals' summary and the loadings (r, n + 1)."""
    if isinstance(summary, GramSummary):
        products = axes.eigenvectors.T @ summary.scatter[term_indices]
        loadings = products / axes.eigenvalues[:, None]
        return replace(summary, scatter=summary.scatter - products.T @ loadings), loadings
    # Ill-conditioned terms give scores that are only roughly orthogonal; QR restores that.
    factor = summary.transposed_factor
    q, r = compute_qr(factor[term_indices].T @ axes.eigenvectors)
    projections = factor @ q
    residual_summary = replace(summary, transposed_factor=factor - projections @ q.T)
    return residual_summary, np.linalg.solve(r, projections.T)
