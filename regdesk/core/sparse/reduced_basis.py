"""The linear ridge path of one split, from a subspace that holds the solutions for all λ.

θ(λ) is smooth, so a few dozen vectors span the whole path. Each round solves in the present
subspace at a few values of λ, and adds their preconditioned residuals to it. The values change
from round to round, so small residuals also confirm the subspace between the earlier ones.
"""

import math

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, compute_safe_reciprocal
from regdesk.core.sparse.preconditioner import Preconditioner
from regdesk.core.sparse.split_objective import TOLERANCE, SplitObjective

MAX_BASIS_SIZE = 200
PROBE_SPACING, PRECONDITIONER_SPACING = 2.5, 1.5  # in ln λ
MAX_LOG_RANGE = 23  # of λ in one basis, whose rounding error grows with the range
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples modulo 1 are evenly spread
MIN_INDEPENDENCE = 1e-10  # of a new direction's squared norm, after orthogonalization
MAX_ROW_ERROR = 5 * TOLERANCE


def solve_in_reduced_basis(objective: SplitObjective, lambdas: Array) -> Array | None:
    """Return x (L, q) at decreasing `lambdas`, or None if that accuracy is out of reach."""
    log_range = math.log(lambdas[0] / lambdas[-1])
    if log_range > MAX_LOG_RANGE:
        parts = [solve_in_reduced_basis(objective, part) for part in np.array_split(lambdas, 2)]
        return None if parts[0] is None or parts[1] is None else np.vstack((parts[0], parts[1]))
    probe_count = max(1, math.ceil(log_range / PROBE_SPACING))
    basis = _ReducedBasis(objective, math.sqrt(lambdas[0] * lambdas[-1]))
    edges = lambdas[[0, -1]]
    for round_index in range(MAX_BASIS_SIZE):
        report_progress()
        fractions = (np.arange(probe_count) + round_index * GOLDEN_RATIO % 1) / probe_count
        probes = np.append(edges, lambdas[-1] * np.exp(log_range * fractions))
        corrections, is_inaccurate = basis.compute_corrections(probes)
        edges = edges[is_inaccurate[: len(edges)]]
        if not is_inaccurate.any():
            solutions = basis.solve_path(lambdas)
            return solutions if _agrees_with_rows(objective, lambdas[-1], solutions[-1]) else None
        if not basis.add_directions(corrections):
            break
    return None


def _agrees_with_rows(objective: SplitObjective, lam: float, x: Array) -> bool:
    """Check x without the Gram matrix, whose rounding error grows with the condition number."""
    ridge, gram = lam * objective.penalty.l2, objective.gram
    precondition = gram.build_preconditioner(
        ridge + objective.min_dampings * gram.diagonal, objective.is_free
    )
    correction = precondition(objective.evaluate_loss(x).gradient + ridge * x)
    return bool(np.abs(correction * objective.compute_error_weights(x)).max() <= MAX_ROW_ERROR)


class _ReducedBasis:
    """Vectors V, orthonormal under the diagonal of K = H + λ₀L, with K and L projected on them."""

    def __init__(self, objective: SplitObjective, central_lambda: float) -> None:
        self._objective, self._gram, self._l2 = objective, objective.gram, objective.penalty.l2
        self._central_lambda = central_lambda
        # The damping keeps K regular if unpenalized terms are collinear.
        self._damping = np.where(self._l2, 0.0, 1e-14 * self._gram.diagonal)
        self._damping[0] = 0  # the intercept
        self._ridge = central_lambda * self._l2 + self._damping
        self._metric = self._gram.diagonal + self._ridge
        self._vectors, self._products = np.empty((2, MAX_BASIS_SIZE, len(self._l2)))  # V and K·V
        self._projections = np.zeros((2, MAX_BASIS_SIZE, MAX_BASIS_SIZE))  # lower triangles
        self._size = 0
        self._preconditioners: dict[int, Preconditioner] = {}
        self._eigenvalues, self._eigenvectors = np.empty(0), np.empty((0, 0))

    def solve_path(self, lambdas: Array) -> Array:
        return np.dot(self._solve_coordinates(lambdas), self._vectors[: self._size])

    def compute_corrections(self, lambdas: Array) -> tuple[Array, BoolArray]:
        """Return corrections (inaccurate, q) to the solutions, and which (L,) are inaccurate."""
        objective, coordinates = self._objective, self._solve_coordinates(lambdas)
        solutions = np.dot(coordinates, self._vectors[: self._size])
        residuals = objective.target_products - np.dot(coordinates, self._products[: self._size])
        residuals -= (lambdas[:, None] - self._central_lambda) * self._l2 * solutions
        corrections = self._precondition_residuals(lambdas, residuals)
        weights = np.array([objective.compute_error_weights(x) for x in solutions])
        is_inaccurate = ~(np.abs(corrections * weights).max(axis=1) <= TOLERANCE)
        lambdas, corrections = lambdas[is_inaccurate], corrections[is_inaccurate]
        if len(lambdas):  # one refinement halves the size of the basis, whose cost is quadratic
            residuals = residuals[is_inaccurate] - self._gram.multiply_vector(corrections)
            residuals -= lambdas[:, None] * self._l2 * corrections
            corrections += self._precondition_residuals(lambdas, residuals)
        return corrections, is_inaccurate

    def _precondition_residuals(self, lambdas: Array, residuals: Array) -> Array:
        pairs = zip(lambdas.tolist(), residuals, strict=True)
        return np.array([self._get_preconditioner(lam)(residual) for lam, residual in pairs])

    def add_directions(self, directions: Array) -> bool:
        """Extend the basis, and return whether it has grown."""
        old_vectors = self._vectors[: self._size]
        for _ in range(2):  # one pass loses orthogonality to rounding
            norms = np.sqrt(directions**2 @ self._metric)
            directions = directions * compute_safe_reciprocal(norms)[:, None]
            directions -= np.dot(np.dot(directions * self._metric, old_vectors.T), old_vectors)
            squares, rotation = np.linalg.eigh(np.dot(directions * self._metric, directions.T))
            is_new = squares > MIN_INDEPENDENCE
            directions = np.dot((rotation[:, is_new] / np.sqrt(squares[is_new])).T, directions)
        size = self._size + len(directions)
        if not self._size < size <= MAX_BASIS_SIZE:
            return False
        new, self._size = slice(self._size, size), size
        self._vectors[new] = directions
        self._products[new] = self._gram.multiply_vector(directions) + self._ridge * directions
        system, penalty = self._projections[:, :size, :size]
        system[new] = np.dot(self._products[new], self._vectors[:size].T)
        penalty[new] = np.dot(directions * self._l2, self._vectors[:size].T)
        try:
            inverse_factor = np.linalg.inv(np.linalg.cholesky(system))
        except np.linalg.LinAlgError:
            return False
        # SciPy's generalized `eigh` would hold the GIL.
        penalty = np.tril(penalty) + np.tril(penalty, -1).T
        self._eigenvalues, rotation = np.linalg.eigh(inverse_factor @ penalty @ inverse_factor.T)
        self._eigenvectors = inverse_factor.T @ rotation
        return True

    def _get_preconditioner(self, lam: float) -> Preconditioner:
        """Return the preconditioner at the nearest of a few values of λ."""
        index = round(math.log(lam / self._central_lambda) / PRECONDITIONER_SPACING)
        if index not in self._preconditioners:
            nearest_lambda = self._central_lambda * math.exp(index * PRECONDITIONER_SPACING)
            self._preconditioners[index] = self._gram.build_preconditioner(
                nearest_lambda * self._l2 + self._damping, self._objective.is_free
            )
        return self._preconditioners[index]

    def _solve_coordinates(self, lambdas: Array) -> Array:
        right_side = self._vectors[: self._size] @ self._objective.target_products
        diagonal = 1 + (lambdas[:, None] - self._central_lambda) * self._eigenvalues
        return np.dot(right_side @ self._eigenvectors / diagonal, self._eigenvectors.T)
