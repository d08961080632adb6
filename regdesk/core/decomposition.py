"""A cache of each split's principal axes: fast ones, and precise ones where λ requires them."""

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.core.kernel_axes import compute_kernel_axes
from regdesk.core.penalty import Penalty
from regdesk.core.principal_axes import (
    MAX_PENALIZED_CONDITION_NUMBER,
    PrincipalAxes,
    compute_primal_axes,
)
from regdesk.core.problem import Problem


class RidgeDecomposition:
    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, self.penalty = problem, penalty
        self._axes_cache: dict[tuple[int, bool], PrincipalAxes | None] = {}
        data = problem.training_data
        self.operation_count = data.term_count * min(data.term_count, data.row_count) ** 2

    def get_fast_axes(self, split: int) -> PrincipalAxes | None:
        return self._get_cached_axes(split, is_precise=False)

    def get_axes(self, split: int, lam: float) -> PrincipalAxes:
        """Return axes that are accurate for `lam` and above."""
        problem, fast_axes = self.problem, self.get_fast_axes(split)
        split_lambda = lam * problem.training_fractions[split]
        if fast_axes and fast_axes.min_accurate_lambda * problem.curvature_scale <= split_lambda:
            return fast_axes
        precise_axes = self._get_cached_axes(split, is_precise=True)
        assert precise_axes
        return precise_axes

    def compute_min_gram_lambda(self, lam: float) -> float:
        """Return the smallest λ at which all Gram matrices suffice, or `lam` if it is safe."""
        problem, final_axes = self.problem, self.get_fast_axes(-1)
        # With every term penalized, λ alone bounds the condition number, and folds differ little.
        if final_axes and final_axes.penalty_indicator.all():
            max_curvature = final_axes.eigenvalues.max(initial=0) * problem.curvature_scale
            if max_curvature < lam * MAX_PENALIZED_CONDITION_NUMBER:
                return lam
        split_axes = map_parallel(
            self.get_fast_axes, range(len(problem.splits)), self.operation_count
        )
        min_lambdas = [axes.min_accurate_lambda if axes else np.inf for axes in split_axes]
        return float((min_lambdas / problem.training_fractions).max()) * problem.curvature_scale

    def _get_cached_axes(self, split: int, is_precise: bool) -> PrincipalAxes | None:
        splits = self.problem.splits
        key = 0 if splits.is_leave_one_out else split % len(splits), is_precise
        if key not in self._axes_cache:
            self._axes_cache[key] = (
                compute_kernel_axes(self.problem, self.penalty, split)
                if self.problem.is_wide and not is_precise
                else compute_primal_axes(self.problem, self.penalty, split, is_precise)
            )
        return self._axes_cache[key]
