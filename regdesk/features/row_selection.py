"""Selects the rows, target and inputs of a fit, with a notice for every excluded row."""

import numpy as np

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.config.stages import OffsetTerm, SampleConfig, SplitConfig
from regdesk.core.arrays import BoolArray
from regdesk.features.default_inputs import select_input_columns
from regdesk.features.extreme_values import mask_extreme_values
from regdesk.features.input_encoding import validate_magnitude
from regdesk.features.recipe_steps import PreparedTable, find_history_columns, get_recipe_steps
from regdesk.features.sample import ModelingSample
from regdesk.features.target import EncodedTarget, encode_target, validate_row_values
from regdesk.features.target_leaks import build_leak_notices, find_leaking_columns
from regdesk.table.filters import evaluate_condition
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, FloatArray, TableView

MIN_ROW_COUNT = 4


class _RowFilter:
    """A view from which rows are excluded step by step."""

    def __init__(self, table: Table) -> None:
        self.view = TableView(ColumnAccessor(table))
        self.notices = list(table.step_notices) if isinstance(table, PreparedTable) else []

    def exclude_rows(self, mask: BoolArray, cause: str, reason: str, *column_names: str) -> None:
        if mask.any():
            row_indices = self.view.find_table_row_indices(mask)
            text = f"{format_count(len(row_indices), 'row')} left out: {reason}."
            self.notices.append(
                Notice(text, False, column_names, row_indices, code=f"rows_excluded_{cause}")
            )
            self.view = self.view.select_rows(np.flatnonzero(~mask))

    def exclude_missing(self, column_name: str, cause: str, purpose: str = "") -> None:
        mask = self.view.get_missing_mask(column_name)
        self.exclude_rows(mask, cause, f"no {column_name}{purpose}", column_name)


def build_modeling_sample(
    table: Table, config: SampleConfig, split_config: SplitConfig
) -> ModelingSample:
    rows = _filter_rows(table, config, split_config)
    validate_row_count(len(rows.view), rows.notices)
    steps = get_recipe_steps(rows.view)
    leaking_names = find_leaking_columns(steps, config)
    role_columns = {*config.column_roles, *split_config.column_roles, *leaking_names}
    input_names, input_notices = select_input_columns(rows.view, config, role_columns)
    rows.notices += input_notices + build_leak_notices(leaking_names, input_names, config)
    if not config.keep_extremes:
        added_names = {step.name for step in steps}  # their sources have been screened
        names = [name for name in (config.target, *input_names) if name not in added_names]
        rows.view, extreme_notices = mask_extreme_values(rows.view, names)
        rows.notices += [notice for notice in extreme_notices if notice not in rows.notices]
        rows.exclude_missing(config.target, "extreme_target", " that is plausible")
    if lag_names := [name for name in find_history_columns(steps) if name in input_names]:
        masks = [rows.view.get_missing_mask(name) for name in lag_names]
        names = [name for name, mask in zip(lag_names, masks, strict=True) if mask.any()]
        reason = f"no history for {format_list(names, 3)}"
        rows.exclude_rows(np.logical_or.reduce(masks), "unknown_lag", reason, *names)
        validate_row_count(len(rows.view), rows.notices)
    if config.drop_incomplete:
        masks = [rows.view.get_missing_mask(name) for name in input_names]
        rows.exclude_rows(np.logical_or.reduce(masks), "incomplete", "an input is missing")
        validate_row_count(len(rows.view), rows.notices)
    weights = None if config.weights is None else rows.view.get_numeric_values(config.weights)
    target = encode_target(rows.view, config, weights)
    offset = None
    for term in config.offset_terms:
        offset = _read_offset(rows.view, term, target) + (0.0 if offset is None else offset)
    return ModelingSample(
        rows.view,
        target,
        weights,
        offset,
        input_names,
        rows.notices,
        offset_terms=config.offset_terms,
    )


def validate_row_count(row_count: int, notices: list[Notice]) -> None:
    """Raise for too few training rows, citing the `notices` about excluded rows."""
    if row_count < MIN_ROW_COUNT:
        causes = "".join(f" {notice}" for notice in notices if len(notice.row_indices))
        raise UserError(
            f"Too few rows: {row_count} to train on, and fitting and validating need at least "
            f"{MIN_ROW_COUNT}.{causes}",
            code="too_few_rows",
            row_count=row_count,
        )


def _filter_rows(table: Table, config: SampleConfig, split_config: SplitConfig) -> _RowFilter:
    rows = _RowFilter(table)
    if config.excluded:
        row_numbers, row_count = sorted(set(config.excluded)), len(rows.view)
        for number in (row_numbers[0], row_numbers[-1]):
            if not 1 <= number <= row_count:
                raise InvalidOptionError("excluded", f"rows from 1 to {row_count:,}", number)
        mask = np.isin(np.arange(1, row_count + 1), row_numbers)
        rows.exclude_rows(mask, "by_number", f"you excluded row {format_list(row_numbers, 12)}")
    for condition in config.where:
        mask = ~evaluate_condition(rows.view, condition)
        rows.exclude_rows(mask, "by_filter", f"not “{condition}”", condition.column)
    rows.exclude_missing(config.target, "missing_target")
    if config.weights is not None:
        mask = _read_weights(rows.view, config.weights) == 0
        rows.exclude_rows(mask, "zero_weight", "weight 0", config.weights)
    for offset_column, _ in config.offset_terms:
        rows.exclude_missing(offset_column, "missing_offset")
    for name in (split_config.fold_column, split_config.group_column, split_config.time_column):
        if name:
            rows.exclude_missing(name, "missing_fold", " to assign them to a fold")
    return rows


def _read_role_column(table_view: TableView, option_name: str, column_name: str) -> FloatArray:
    if table_view.get_column_type(column_name) != "number":
        raise InvalidOptionError(option_name, "a number column", column_name)
    return table_view.get_numeric_values(column_name)


def _read_weights(table_view: TableView, column_name: str) -> FloatArray:
    weights = _read_role_column(table_view, "weights", column_name)
    for defect, mask in (("missing", np.isnan(weights)), ("negative", weights < 0)):
        if mask.any():
            row_number = int(table_view.find_table_row_indices(mask)[0]) + 1
            raise UserError(
                f"The weight in “{column_name}” is {defect} in "
                f"{format_count(int(mask.sum()), 'row')}, first in row {row_number:,}. "
                "Correct those rows or filter them out.",
                code=f"{defect}_weight",
                column_name=column_name,
                row_number=row_number,
            )
    return weights


def _read_offset(table_view: TableView, term: OffsetTerm, target: EncodedTarget) -> FloatArray:
    column_name, option_name = term.column_name, "exposure" if term.is_logged else "offset"
    if column_name == target.name:
        raise InvalidOptionError(option_name, "a column other than the target", column_name)
    if term.is_logged and target.family.link.effect_scale != "multiplicative":
        raise UserError(
            f"`exposure` needs a model of a rate, and this one is {target.family.name}. "
            "Set `model` to poisson for counts, or to tweedie or gamma for amounts.",
            code="exposure_without_log_link",
            option_names=["exposure", "model"],
        )
    if target.family.output_count > 1:
        raise UserError(
            f"`offset` needs a numeric or two-class target, and “{target.name}” has "
            f"{len(target.classes)} classes.",
            code="offset_with_multiple_outputs",
            option_names=["offset"],
        )
    values = _read_role_column(table_view, option_name, column_name)
    validate_magnitude(column_name, np.abs(values).max())
    if not term.is_logged:
        return values
    requirement = "An exposure must be above 0"
    validate_row_values(table_view, column_name, values > 0, requirement, "non_positive_exposure")
    return np.log(values)
