"""Encodes each input column by its type and options."""

import math
from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.recipe_options import PER_COLUMN_FIELDS
from regdesk.config.stages import TermConfig
from regdesk.expressions.nodes import (
    Expression,
    ImputedColumn,
    LogNode,
    MissingIndicator,
    compute_logarithm,
)
from regdesk.features.bins import encode_bins
from regdesk.features.category_encoding import encode_category
from regdesk.features.date_terms import build_periodic_terms, select_default_date_parts
from regdesk.features.input_encoding import (
    INDICATOR_SCALE,
    MAX_INPUT_MAGNITUDE,
    ColumnSchema,
    EncodedInput,
    Term,
    create_indicator_term,
    validate_magnitude,
)
from regdesk.features.sample import ModelingSample
from regdesk.table.table_view import OPERATIONS_PER_CELL, FloatArray, TableView

SCREENING_ROW_COUNT = 32  # the first rows show that most columns have more than two values


class NumericColumnSummary(msgspec.Struct, frozen=True, gc=False):
    """Statistics of a column's non-missing values."""

    minimum: float
    maximum: float
    mean: float
    missing_count: int
    is_two_valued: bool


def encode_inputs(sample: ModelingSample, config: TermConfig) -> list[EncodedInput]:
    """Encode the inputs of `sample`, learning means, levels and bins from its rows."""
    table_view, column_names, weights = sample.table_view, sample.input_names, sample.weights
    _validate_column_options(sample, config)
    column_types = table_view.column_accessor.column_types
    batches = table_view.split_column_batches(
        table_view.list_columns(column_names, "number", "date")
    )
    batch_summaries = map_parallel(
        lambda batch: _summarize_columns(table_view.get_numeric_block(batch), weights),
        batches,
        OPERATIONS_PER_CELL * len(table_view),
    )
    summaries = dict(zip(chain(*batches), chain(*batch_summaries), strict=True))
    inputs = []
    for name in column_names:
        use_log = name in config.logs
        if use_log and column_types[name] != "number":
            raise UserError(
                f"“{name}” is not a number column, so it has no logarithm.",
                code="log_of_non_numeric",
                column_name=name,
            )
        if name not in summaries:
            item = encode_category(table_view, name, config, weights)
        elif name in config.bins:
            schema = _encode_numeric(table_view, name, summaries[name], False, weights).schema
            item = _add_curve_notice(encode_bins(sample, schema, config.bins[name]), config)
        else:
            item = _encode_numeric(table_view, name, summaries[name], use_log, weights)
        if column_types[name] == "date":
            item = _apply_date_parts(item, sample, config)
        inputs.append(item)
    return inputs


def build_input_notices(inputs: list[EncodedInput]) -> list[Notice]:
    notices = [notice for item in inputs for notice in item.notices]
    missing_counts = {item.schema.name: item.missing_count for item in inputs if item.missing_count}
    if missing_counts:
        missing_count = sum(missing_counts.values())
        notices.append(
            Notice(
                f"{format_count(missing_count, 'missing value')} in {format_list(missing_counts)}: "
                "each takes its column's mean, with a “was missing” term.",
                column_names=tuple(missing_counts),
                code="values_imputed",
                details={"missing_count": missing_count},
            )
        )
    return notices


def _summarize_columns(
    values: FloatArray, weights: FloatArray | None
) -> Iterator[NumericColumnSummary]:
    """Return a summary for each column of `values` (columns, rows)."""
    minima, maxima = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    missing_counts = np.zeros(len(values), int)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller rejects empty and huge columns
        means = values.mean(axis=1) if weights is None else np.average(values, 1, weights)
        if (has_missing := np.isnan(means)).any():
            is_missing = np.isnan(values[has_missing])
            cell_weights = ~is_missing * (1.0 if weights is None else weights)
            sums = np.nansum(values[has_missing] * cell_weights, axis=1)
            means[has_missing] = sums / cell_weights.sum(axis=1)
            missing_counts[has_missing] = is_missing.sum(axis=1)
    is_two_valued = np.full(len(values), True)
    for rows in (slice(SCREENING_ROW_COUNT), slice(None)):
        block = values[is_two_valued, rows]
        is_interior = (block > minima[is_two_valued, None]) & (block < maxima[is_two_valued, None])
        is_two_valued[is_two_valued.copy()] = ~is_interior.any(axis=1)
    statistics = minima, maxima, means, missing_counts, is_two_valued
    return map(NumericColumnSummary, *(array.tolist() for array in statistics), strict=True)


def _encode_numeric(
    table_view: TableView,
    name: str,
    summary: NumericColumnSummary,
    use_log: bool,
    weights: FloatArray | None,
) -> EncodedInput:
    accessor = table_view.column_accessor
    column_type = accessor.column_types[name]
    minimum, maximum, mean, missing_count, is_two_valued = msgspec.structs.astuple(summary)
    if not -MAX_INPUT_MAGNITUDE <= minimum <= maximum <= MAX_INPUT_MAGNITUDE:
        validate_magnitude(name, max(maximum, -minimum))
        raise UserError(
            f"“{name}” is empty in every row that is used. Remove it from the inputs.",
            code="empty_input",
            column_name=name,
        )
    if use_log:
        report_progress()
        logarithms = compute_logarithm(table_view.get_numeric_block([name]), name)
        geometric_mean = math.exp(next(_summarize_columns(logarithms, weights)).mean)
        expression: Expression = LogNode(ImputedColumn(name, geometric_mean))
        term_name, value_range = f"log({name})", math.log(maximum) - math.log(minimum)
    else:
        term_name = name if column_type == "number" else f"{name} (days)"
        expression, value_range = ImputedColumn(name, mean), maximum - minimum
    min_scale = INDICATOR_SCALE * value_range if is_two_valued else 0.0
    term = Term(term_name, term_name, (name,), expression, False, min_scale)
    auxiliary_terms: tuple[Term, ...] = ()
    if missing_count:
        indicator = MissingIndicator(name)
        auxiliary_terms = (create_indicator_term(f"{name} was missing", name, indicator),)
    missing_codes = accessor.missing_codes.get(name, ())
    schema = ColumnSchema(name, column_type, minimum, maximum, (), missing_codes)
    return EncodedInput(schema, term, (), auxiliary_terms, missing_count, is_two_valued)


def _apply_date_parts(
    item: EncodedInput, sample: ModelingSample, config: TermConfig
) -> EncodedInput:
    report_progress()
    name = item.schema.name
    days = sample.table_view.get_numeric_values(name)
    parts = config.date_parts.get(name) or select_default_date_parts(days)
    terms = (*item.auxiliary_terms, *build_periodic_terms(days, name, parts, sample.weights))
    item = msgspec.structs.replace(item, auxiliary_terms=terms, date_parts=parts)
    if "trend" in parts:
        return item
    return _add_curve_notice(msgspec.structs.replace(item, numeric_term=None), config)


def _add_curve_notice(item: EncodedInput, config: TermConfig) -> EncodedInput:
    """Report the options that need the straight line that `item` no longer has."""
    if (name := item.schema.name) not in (*config.logs, *config.splines, *config.degrees):
        return item
    cause = "has no trend" if item.cut_points is None else "is binned"
    text = f"{name} {cause}, so it has no logarithm, powers or spline."
    notice = Notice(text, column_names=(name,), code="curve_not_used")
    return msgspec.structs.replace(item, notices=(*item.notices, notice))


def _validate_column_options(sample: ModelingSample, config: TermConfig) -> None:
    for option_name, allowed_types in PER_COLUMN_FIELDS.items():
        for name in getattr(config, option_name):
            column_type = sample.table_view.get_column_type(name)
            if name == sample.target.name:
                problem = "is the target. Define a new target with a formula instead"
            elif column_type not in allowed_types:
                problem = f"is a {column_type} column"
            else:
                continue
            raise UserError(
                f"`{option_name}` applies to a {allowed_types[0]} input, and “{name}” {problem}.",
                code="unsuitable_column",
                option_names=[option_name],
                option_name=option_name,
                column_name=name,
            )
