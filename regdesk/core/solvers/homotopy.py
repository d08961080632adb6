"""The lasso path of a small quadratic loss, followed from one change of active set to the next.

Between changes, b = offsets − λ·slopes. Each change updates the inverse of the active Hessian by
rank one. Every split advances by one change per iteration, whatever its λ, so a path takes about
as many iterations as it has terms.
"""

from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.solvers.active_set import KKT_TOLERANCE
from regdesk.core.solvers.continuation import PathIterates
from regdesk.core.solvers.hessians import invert_regularized
from regdesk.core.solvers.objectives import GramObjective

MAX_TERM_COUNT = 100  # beyond it, the updates cost more than a solve at each λ
MIN_LAMBDA_COUNT = 10
MAX_CHANGES_PER_TERM = 4
MAX_CONDITION_NUMBER = 1e5  # the updates accumulate rounding errors in proportion to it


class _Segments(NamedTuple):
    min_lambdas: Array  # (S, segments), decreasing
    lines: Array  # (S, segments, 2, q): the offsets and the slopes


def solve_by_homotopy(objective: GramObjective, l1: Array, lambdas: Array) -> PathIterates | None:
    """Return the path under the weights `l1` (S, q), or None if this method does not suit it."""
    hessians, products = objective.hessian_matrices, objective.target_products
    if l1.shape[1] > MAX_TERM_COUNT or len(lambdas) < MIN_LAMBDA_COUNT:
        return None
    diagonal = np.einsum("sii->si", hessians)
    is_usable, max_diagonal = diagonal > 0, diagonal.max(axis=1, keepdims=True)
    # The scaled inverse's trace bounds the condition number of every active set.
    inverses = invert_regularized(hessians, np.where(is_usable, 1e-12 * diagonal, np.inf))
    condition_number = np.abs(np.einsum("sii,si->s", inverses, diagonal))
    if condition_number.max() > MAX_CONDITION_NUMBER:
        return None
    min_lambdas, lines = _follow_segments(hessians, products, l1, is_usable, lambdas[-1])
    indices = np.minimum((min_lambdas > lambdas[:, None, None]).sum(axis=2), lines.shape[1] - 1)
    lines = lines[np.arange(len(l1)), indices]
    b = lines[:, :, 0] - lambdas[:, None, None] * lines[:, :, 1]
    correlations = products - (b.swapaxes(0, 1) @ hessians).swapaxes(0, 1)
    thresholds = lambdas[:, None, None] * l1
    violations = np.where(
        b, np.abs(correlations - thresholds * np.sign(b)), np.abs(correlations) - thresholds
    )
    gradient_scale = np.abs(products).max(axis=1, keepdims=True) + max_diagonal * np.abs(b)
    if not (violations <= KKT_TOLERANCE * gradient_scale).all():
        return None  # ties have misled it
    return PathIterates(
        b, np.ones(indices.shape, bool), np.broadcast_to(condition_number, indices.shape)
    )


def _follow_segments(
    hessians: Array, products: Array, l1: Array, is_usable: BoolArray, min_lambda: float
) -> _Segments:
    splits, is_penalized = np.arange(len(l1)), l1 > 0
    inverses = invert_regularized(hessians, np.where(is_usable & ~is_penalized, 0.0, np.inf))
    right_sides = np.stack([products, np.zeros(l1.shape)], axis=1)
    signed_l1 = right_sides[:, 1]  # a view; 0 for the inactive terms
    lam, min_lambdas, all_lines = np.full(len(l1), np.inf), [], []
    for _ in range(MAX_CHANGES_PER_TERM * l1.shape[1]):
        report_progress()
        lines = right_sides @ inverses
        fitted = lines @ hessians
        # An inactive term's correlation is residuals + λ·fitted[:, 1]. It enters at ±λ·l1.
        residuals, is_active = products - fitted[:, 0], signed_l1 != 0
        signs = np.sign(np.where(is_active, -signed_l1, residuals))
        numerators = signs * np.where(is_active, lines[:, 0], residuals)
        denominators = np.where(is_active, signs * lines[:, 1], l1 - signs * fitted[:, 1])
        is_possible = is_penalized & (denominators > 0)
        events = np.divide(numerators, denominators, out=np.zeros(l1.shape), where=is_possible)
        terms = events.argmax(axis=1)
        changed = splits, terms
        lam = np.minimum(lam, events[changed])
        min_lambdas.append(lam)
        all_lines.append(lines)
        is_running = lam > min_lambda
        if not is_running.any():
            break
        is_leaving, columns = is_active[changed], hessians[changed]
        vectors = np.where(is_leaving[:, None], inverses[changed], np.matvec(inverses, columns))
        pivots = np.where(
            is_leaving, -vectors[changed], columns[changed] - np.vecdot(columns, vectors)
        )
        vectors[changed] -= ~is_leaving
        scaled = vectors / np.where(is_running, pivots, np.inf)[:, None]
        inverses += np.einsum("si,sj->sij", scaled, vectors)
        signed_l1[changed] = np.where(is_leaving, 0.0, (signs * l1)[changed])
        if is_leaving.any():  # exact zeros, in place of the update's rounding errors
            leaving_splits, leaving_terms = splits[is_leaving], terms[is_leaving]
            inverses[leaving_splits, leaving_terms] = inverses[leaving_splits, :, leaving_terms] = 0
    return _Segments(np.stack(min_lambdas, axis=1), np.stack(all_lines, axis=1))
