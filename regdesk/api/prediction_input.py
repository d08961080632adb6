"""Scoring of the rows passed to `predict`, with warnings in place of a column of flags."""

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from regdesk.api.table_cells import restore_cells
from regdesk.common.errors import PredictionWarning, UserError
from regdesk.config.read_options import ReadOptions
from regdesk.model.cell_conventions import ConventionHints, infer_conventions
from regdesk.model.fitted_model import FittedModel
from regdesk.model.input_alignment import match_required_columns
from regdesk.model.row_flags import RowFlag
from regdesk.model.row_scoring import RowPredictions, RowScorer
from regdesk.model.scoring_notices import format_flag_counts
from regdesk.readers.arrow_reader import FrameLike, convert_to_dataframe
from regdesk.readers.column_naming import deduplicate_names
from regdesk.readers.dataframe_reader import format_column_names
from regdesk.table.table import Table

type PredictionInput = Table | FrameLike


def get_input_frame(rows: PredictionInput) -> pd.DataFrame:
    if isinstance(rows, Table):
        return rows.frame
    if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.Series):
        return convert_to_dataframe(rows)
    raise UserError(
        f"`rows` must be a DataFrame or a table from `read_table`; got {type(rows).__name__}.",
        code="invalid_rows_type",
        type_name=type(rows).__name__,
    )


def predict_rows(model: FittedModel, rows: PredictionInput) -> RowPredictions:
    """Score `rows` as a file would be scored. Issue a `PredictionWarning` for doubtful cells."""
    frame, inputs = get_input_frame(rows), model.prediction_graph.inputs
    frame_names = deduplicate_names(format_column_names(frame.columns))
    frame = frame.set_axis(frame_names, axis=1)
    source_names = match_required_columns(model, frame_names)
    inputs = tuple(column for column in inputs if column.name in source_names)
    column_types = {source_names[column.name]: column.column_type for column in inputs}
    cells = {name: frame[name] for name in column_types}
    units = {}
    if isinstance(rows, Table):
        units = rows.units
        cells = restore_cells(rows, {source_names[item.name]: item.schema for item in inputs})
    requested_options = ReadOptions(missing=model.read_options.missing)
    hints = ConventionHints(requested_options, model.read_options, requested_options)
    conventions = infer_conventions([cells], column_types, list(cells), hints)
    predictions = RowScorer(model, source_names, conventions).score_rows(cells, len(frame), units)
    for notice in conventions.notices:
        _issue_warning(PredictionWarning(notice.text, notice.code, **notice.details))
    _warn_about_flags([flag for flag in predictions.flags if flag.severity != "routine"])
    return predictions


def _warn_about_flags(flags: list[RowFlag]) -> None:
    if not flags:
        return
    flag_counts = Counter({str(flag): int(flag.row_mask.sum()) for flag in flags})
    row_indices = np.flatnonzero(np.any([flag.row_mask for flag in flags], axis=0))
    text = f"{format_flag_counts(flag_counts)}. The first is at position {row_indices[0]}."
    if any(flag.severity == "fatal" for flag in flags):
        text += " A row that cannot be scored has a missing prediction."
    details = {"flag_counts": dict(flag_counts), "row_indices": row_indices}
    _issue_warning(PredictionWarning(text, "rows_flagged", **details))


def _issue_warning(warning: PredictionWarning) -> None:
    warnings.warn(warning, skip_file_prefixes=(str(Path(__file__).parent),))
