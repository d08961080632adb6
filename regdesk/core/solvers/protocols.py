"""The interfaces of the path solvers, and of the objectives and minimizers inside them."""

from typing import NamedTuple, Protocol

from regdesk.core.arrays import Array, BoolArray
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.likelihood import LossGradient
from regdesk.core.penalty import Penalty, PenaltyWeights
from regdesk.core.problem import PathSolution, Problem
from regdesk.core.solvers.hessians import HessianOperator


class PathSolver(Protocol):
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        """`decomposition` holds the problem and the penalty, and computes axes only on demand."""

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool: ...

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        """Solve every split at decreasing `lambdas`, from the warm start θ (S, C, n + 1)."""


class ObjectiveTraits(NamedTuple):
    row_count: int
    output_count: int
    dense_column_count: int  # the columns whose pairwise products the Hessians hold
    is_quadratic: bool  # whether one set of Hessians is exact everywhere
    can_share_hessians: bool  # whether one shared curvature costs less than one for each split
    has_exact_hessians: bool = True  # false if they are approximate even where they are computed


class SmoothObjective(Protocol):
    @property
    def traits(self) -> ObjectiveTraits: ...

    def compute_loss_gradient(self, b: Array) -> LossGradient:
        """Return the loss (S,) and its gradient (S, q)."""

    def compute_hessians(
        self, b: Array, is_shared: bool, penalty: PenaltyWeights
    ) -> HessianOperator:
        """If `is_shared`, every split may take its curvature from the last split's b."""

    def compute_predictor_drift(self, b: Array) -> Array:
        """Return the largest change (S,) in a row's z by one term since `compute_hessians`."""


class MinimizationResult(NamedTuple):
    scaled_coefficients: Array  # (S, q)
    gradient: Array  # (S, q), of the loss only
    converged: BoolArray  # (S,)


class WarmStart(NamedTuple):
    """A starting point and, optionally, an estimate of the loss's gradient at a nearby point."""

    scaled_coefficients: Array
    gradient_point: Array | None = None
    gradient: Array | None = None


class Minimizer(Protocol):
    @property
    def condition_number(self) -> Array:
        """An estimate (S,) for the Hessian at the last minimum."""

    def minimize_objective(self, lam: float, warm_start: WarmStart) -> MinimizationResult: ...
