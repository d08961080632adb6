"""Finds collinear terms without a rank-revealing factorization."""

import numpy as np

from regdesk.core.arrays import IndexArray, compute_safe_reciprocal
from regdesk.core.penalty import Penalty, PenaltyWeights
from regdesk.core.problem import Problem
from regdesk.core.sparse.quadratic_model import Accuracy, QuadraticModel
from regdesk.core.sparse.split_objective import MIN_DAMPING, SplitObjective

SOLVE_COUNT = 3  # each removes more of the directions whose curvature is near the damping
MIN_NULL_COMPONENT = 1e-6  # of a random vector with components of about 1


def find_collinear_terms(problem: Problem, penalty: Penalty) -> IndexArray:
    """Return the unpenalized terms that the final split cannot identify.

    Minimizing ‖X·x‖² from a random x leaves only its component in the null space of X.
    """
    if not penalty.unpenalized_mask.any():
        return np.arange(0)
    penalty = Penalty(np.where(penalty.unpenalized_mask, 0.0, np.inf))
    objective = SplitObjective(
        problem, penalty, problem.compute_penalty_weights(penalty), len(problem.splits) - 1
    )
    gram, size = objective.gram, problem.training_data.term_count + 1
    is_free = objective.is_free[:size]  # of the first output
    norms = np.sqrt(np.abs(gram.diagonal)) * is_free
    x = np.random.default_rng(0).normal(size=size) * compute_safe_reciprocal(norms)
    model = QuadraticModel(gram, PenaltyWeights(*np.zeros((2, size))), is_free, MIN_DAMPING)
    accuracy = Accuracy(norms, absolute=1e-8, relative=1e-4)
    for _ in range(SOLVE_COUNT):
        x = model.minimize_objective(x, gram.multiply_vector(x), accuracy).point
    columns = problem.training_data.sparse_layout.column_order[
        np.abs(x * norms) > MIN_NULL_COMPONENT
    ]
    return np.sort(columns[columns > 0]) - 1
