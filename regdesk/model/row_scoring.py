"""Predictions and flags for rows of cells, for files and for Python's `predict` alike.

C is the number of linear predictors.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array
from regdesk.model.cell_conventions import CellConventions
from regdesk.model.cell_conversion import ColumnConverter
from regdesk.model.fitted_model import FittedModel
from regdesk.model.history_inputs import create_missing_column
from regdesk.model.input_alignment import build_table_view
from regdesk.model.row_flags import RowFlag, generate_column_flags
from regdesk.readers import Cells
from regdesk.table.table_view import TableView

MAX_BLOCK_ROW_COUNT = 65_536
MAX_BLOCK_CELL_COUNT = 20_000_000  # of term values, which may all be cached at once


class RowPredictions(NamedTuple):
    """z and h (C, rows) are NaN where a row has no prediction."""

    linear_predictor: Array
    responses: Array
    flags: list[RowFlag]  # each marks at least one row
    level_by_alias: dict[tuple[str, str], str]  # by column name and text


class RowScorer:
    """Scores batches of one source. It is thread-safe.

    `source_names` maps each input of `model` to its column in the source.
    """

    def __init__(
        self, model: FittedModel, source_names: Mapping[str, str], conventions: CellConventions
    ) -> None:
        self._graph = model.prediction_graph
        term_count = max(1, len(model.nonzero_coefficients))
        self._block_row_count = min(MAX_BLOCK_ROW_COUNT, MAX_BLOCK_CELL_COUNT // term_count + 1)
        self._converters = [
            ColumnConverter(column, source_names[column.name], conventions)
            for column in self._graph.inputs
            if column.name in source_names
        ]

    def score_rows(
        self, cells: Mapping[str, Cells], row_count: int, units: Mapping[str, str] = frozendict()
    ) -> RowPredictions:
        """Score `cells`. `units` holds the unit of a column's bare numbers, if it is known."""
        columns = {}
        for converter in self._converters:
            report_progress()
            source_name = converter.source_name
            columns[converter.column.name] = converter.convert_column(
                cells[source_name], units.get(source_name, "")
            )
        values = {name: column.values for name, column in columns.items()}
        for column in self._graph.inputs:
            if column.name not in values:
                values[column.name] = create_missing_column(column, row_count)
        frame = pd.DataFrame(values, pd.RangeIndex(row_count), copy=False)
        table_view, flags = self._build_view(frame), []
        for column in self._graph.inputs:
            if (converted := columns.get(column.name)) is None:
                continue
            value_flags = generate_column_flags(column, table_view, converted.rejected_mask)
            flags += [flag for flag in (*converted.flags, *value_flags) if flag.row_mask.any()]
        if self._graph.steps:
            table_view = self._graph.prepare_rows(table_view)
            frame = table_view.column_accessor.table.frame
            for column in self._graph.added_inputs:
                value_flags = generate_column_flags(column, table_view)
                flags += [flag for flag in value_flags if flag.row_mask.any()]
        linear_predictor, responses = self._predict_rows(frame, flags)
        level_by_alias = {
            (name, text): level
            for name, column in columns.items()
            for text, level in column.level_by_alias.items()
        }
        return RowPredictions(linear_predictor, responses, flags, level_by_alias)

    def _build_view(self, frame: pd.DataFrame) -> TableView:
        return build_table_view(frame).mask_values(self._graph.missing_codes)

    def _predict_rows(self, frame: pd.DataFrame, flags: list[RowFlag]) -> tuple[Array, Array]:
        """Return z and h, which are NaN under a fatal flag. Add a flag to `flags` on overflow."""
        graph = self._graph
        # An unusable value is replaced, so that it neither raises an error nor counts as overflow.
        placeholders = {
            column.name: 1.0
            for column in graph.term_inputs
            if not column.allows_missing and column.column_type == "number"
        }
        failure_mask = np.zeros(len(frame), bool)
        for name, _, row_mask, severity in flags:
            if severity == "fatal":
                failure_mask |= row_mask
                frame[name] = frame[name].mask(row_mask, placeholders.get(name, np.nan))
        linear_predictor = np.empty((len(graph.linear_predictors.names), len(frame)))
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(frame), self._block_row_count):
                rows = slice(start, start + self._block_row_count)
                block_view = self._build_view(frame.iloc[rows])
                linear_predictor[:, rows] = graph.compute_linear_predictor(block_view)
            responses = graph.compute_responses(linear_predictor)
        is_finite = np.isfinite(linear_predictor) & np.isfinite(responses)
        if (overflow_mask := np.asarray(~is_finite.all(axis=0)) & ~failure_mask).any():
            flags.append(RowFlag("", "too large to compute", overflow_mask, "fatal"))
            failure_mask |= overflow_mask
        if failure_mask.any():
            linear_predictor[:, failure_mask] = responses[:, failure_mask] = np.nan
        return linear_predictor, responses
