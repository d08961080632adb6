"""The rows of a forecast's own table that have an empty target, and can be predicted."""

from typing import NamedTuple

import numpy as np

from regdesk.common.caching import memoize_weakly
from regdesk.core.arrays import IndexArray
from regdesk.core.training_data import RowBatch
from regdesk.expressions.nodes import LogNode, iterate_nodes
from regdesk.features.design_matrix import build_design_matrix
from regdesk.features.recipe_steps import find_history_columns, get_recipe_steps
from regdesk.pipeline.design import ModelDesign
from regdesk.table.table_view import TableView


class FutureRows(NamedTuple):
    table_row_indices: IndexArray
    rows: RowBatch | None  # with a target of NaN; None if there is no row


@memoize_weakly
def build_future_rows(design: ModelDesign) -> FutureRows:
    """Return the rows that pass the filters, lack the target, and have all their lags."""
    sample = design.sample
    candidates = [n.row_indices for n in sample.notices if n.code == "rows_excluded_missing_target"]
    if not (sample.forecast and candidates):
        return FutureRows(np.arange(0), None)
    view = TableView(sample.table_view.column_accessor, np.asarray(candidates[0]))
    offset = np.zeros(len(view))
    for name, is_logged in sample.offset_terms:
        values = view.get_numeric_values(name)
        offset += np.log(np.where(values > 0, values, np.nan)) if is_logged else values
    is_usable = ~np.isnan(offset + sample.forecast.get_periods(view))
    for name in set(find_history_columns(get_recipe_steps(view))) & set(sample.input_names):
        is_usable &= ~view.get_missing_mask(name)
    nodes = (node for term in design.terms for node in iterate_nodes(term.expression))
    for name in {node.operand.column_name for node in nodes if isinstance(node, LogNode)}:
        is_usable &= ~(view.get_numeric_values(name) <= 0)
    if not len(view := view.select_rows(np.flatnonzero(is_usable))):
        return FutureRows(np.arange(0), None)
    term_shifts = design.problem.training_data.term_shifts
    matrix, _ = build_design_matrix(design.terms, view, term_shifts, design.known_levels)
    rows = RowBatch(matrix, np.full(len(view), np.nan), np.ones(len(view)), offset[is_usable])
    return FutureRows(view.table_row_indices, rows)
