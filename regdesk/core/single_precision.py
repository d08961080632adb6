"""Passes over dense rows in single precision, which take a third of the time.

Only a block's products and losses are rounded. Blocks are summed in double precision, so the
rounding errors of the rows average out.
"""

import numpy as np

from regdesk.core.matrices.dense import DenseMatrix
from regdesk.core.problem import Problem
from regdesk.core.training_data import RowBatch

MIN_PREDICTOR_COUNT = 100_000  # of z in one pass; a shorter pass is dominated by its overhead
# Raising a Gram matrix's diagonal by this fraction keeps it positive despite rounding.
SINGLE_PRECISION_GRAM_ERROR = 2e-6
MAX_MAGNITUDE = 1e8  # of terms and weights, and its reciprocal; their products stay in range


def supports_single_precision(problem: Problem) -> bool:
    """Return whether the rows are dense, within range, and numerous enough to gain from it."""
    data, family = problem.training_data, problem.family
    if (
        family.is_quadratic
        or not isinstance(data.design_matrix, DenseMatrix)
        or data.row_count * len(problem.splits) * family.output_count < MIN_PREDICTOR_COUNT
    ):
        return False
    statistics = problem.split_statistics
    scales = np.append(statistics.term_std, statistics.total_weight / data.row_count)
    is_below_max = np.append(scales, statistics.term_rms).max() < MAX_MAGNITUDE
    return bool(is_below_max and scales[scales > 0].min() > 1 / MAX_MAGNITUDE)


def convert_to_single_precision(rows: RowBatch) -> RowBatch:
    return RowBatch(
        DenseMatrix(rows.design_matrix.to_dense().astype(np.float32)),
        rows.target.astype(np.float32),
        rows.row_weights.astype(np.float32),
        None if rows.offset is None else rows.offset.astype(np.float32),
    )
