"""Linear ridge regression by the normal equation, θ = (XᵀX + λL)⁻¹Xᵀy."""

from regdesk.common.concurrency import map_parallel
from regdesk.core.arrays import Array
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.penalty import Penalty
from regdesk.core.problem import PathSolution, Problem


class NormalEquationSolver:
    def __init__(self, decomposition: RidgeDecomposition) -> None:
        self.decomposition = decomposition

    @staticmethod
    def supports_problem(problem: Problem, penalty: Penalty) -> bool:
        return problem.family.is_quadratic and penalty.is_smooth

    def solve_path(self, lambdas: Array, start: Array | None = None) -> PathSolution:
        problem = self.decomposition.problem
        solution = PathSolution.create_zeros(problem, len(lambdas))

        def solve_split(split: int) -> None:
            axes = self.decomposition.get_axes(split, lambdas.min())
            split_lambdas = lambdas[:, None, None] * problem.training_fractions[split]
            diagonal = axes.eigenvalues + split_lambdas * axes.penalty_indicator
            slopes = axes.compute_slopes(axes.target_projections / diagonal)
            solution.assign_split(
                problem, split, problem.split_statistics.target_mean[split], slopes
            )

        map_parallel(solve_split, range(len(problem.splits)), self.decomposition.operation_count)
        solution.converged[...] = True
        return solution
