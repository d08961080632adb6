"""Stores number columns that a table holds one-hot encoded as category codes."""

from collections.abc import Iterator, Mapping

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import sample_sorted_indices
from regdesk.core.matrices.categorical import NO_LEVEL, EncodedCategory
from regdesk.expressions.nodes import ExpressionEvaluator, ImputedColumn
from regdesk.table.table_view import TableView

SCREENING_SIZE = 64  # in rows and in columns
MIN_RUN_LENGTH = 10  # shorter runs are faster as dense columns


def encode_one_hot_columns(
    nodes: Mapping[int, ImputedColumn], table_view: TableView
) -> list[EncodedCategory]:
    """Encode each long run of adjacent `nodes` of which at most one is non-zero in any row.

    The keys of `nodes` are their columns in the design matrix.
    """
    if len(nodes) < SCREENING_SIZE:
        return []
    sample_view = table_view.select_rows(sample_sorted_indices(len(table_view), SCREENING_SIZE))
    sample_nodes = list(nodes.values())[:: len(nodes) // SCREENING_SIZE]
    sample = ExpressionEvaluator(sample_view).evaluate_imputed_columns(sample_nodes)
    if np.count_nonzero(sample) * MIN_RUN_LENGTH >= sample.size:
        return []
    runs = _iterate_disjoint_runs(nodes, table_view)
    return [run for run in runs if len(run.level_columns) >= MIN_RUN_LENGTH]


def _iterate_disjoint_runs(
    nodes: Mapping[int, ImputedColumn], table_view: TableView
) -> Iterator[EncodedCategory]:
    evaluator, column_indices = ExpressionEvaluator(table_view), list[int]()
    codes, values = np.full(len(table_view), NO_LEVEL), np.zeros(len(table_view))
    for column_index, node in nodes.items():
        report_progress()
        column = evaluator(node)
        row_indices = np.flatnonzero(column)
        if values[row_indices].any():
            yield EncodedCategory(np.array(column_indices), codes, values)
            column_indices, codes, values = [], np.full_like(codes, NO_LEVEL), np.zeros_like(values)
        codes[row_indices], values[row_indices] = len(column_indices), column[row_indices]
        column_indices.append(column_index)
    yield EncodedCategory(np.array(column_indices), codes, values)
