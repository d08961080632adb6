"""The sample stage: selects the rows, and finds the dependence that folds must respect."""

from dataclasses import replace

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice, OptionChange
from regdesk.config.stages import SampleConfig, SplitConfig
from regdesk.features.duplicates import find_duplicate_groups
from regdesk.features.entities import assign_entity_ids, find_entity_column
from regdesk.features.forecast_setup import ForecastSetup
from regdesk.features.frequency_weights import apply_weight_type
from regdesk.features.lag_plans import add_lag_inputs
from regdesk.features.recipe_steps import PreparedTable, find_history_columns
from regdesk.features.row_selection import build_modeling_sample
from regdesk.features.sample import ModelingSample, RowGroups
from regdesk.pipeline.fold_assignment import assign_folds, rank_values, split_test_rows
from regdesk.pipeline.time_detection import find_autocorrelation
from regdesk.table.table import Table

USE_RANDOM_FOLDS = OptionChange("Use random folds", frozendict(validation="random"))


def prepare_sample(table: Table, config: SampleConfig, split_config: SplitConfig) -> ModelingSample:
    """Return the sample with its groups or time column: the given one, or else a detected one."""
    if isinstance(table, PreparedTable) and table.forecast:
        return _prepare_forecast_sample(table, table.forecast, config)
    sample = build_modeling_sample(table, config, split_config)
    if name := split_config.group_column:
        groups = RowGroups(rank_values(sample.table_view, name), name, "option")
        sample = replace(sample, groups=groups)
    elif split_config.time_column:
        sample = replace(sample, time_column=split_config.time_column)
    expanded_sample = apply_weight_type(sample, config)
    if not split_config.has_automatic_validation:
        return expanded_sample
    # Frequency weights declare that equal rows are independent observations.
    is_expanded = len(expanded_sample.table_view) > len(sample.table_view)
    detected = (
        _group_by_entity(sample, config)
        or _order_by_time(sample)
        or (None if is_expanded else _group_duplicates(sample))
    )
    if detected is None:
        return expanded_sample
    if _has_every_class_in_each_fold(detected, split_config):
        return apply_weight_type(detected, config)
    column_name = detected.groups.name if detected.groups else detected.time_column
    text = (
        f"The rows are not independent ({column_name}), but a class is too rare for folds that "
        "respect that. The folds are random, so the scores may be too good for new cases."
    )
    return expanded_sample.add_notice(Notice(text, True, code="dependent_rows_ignored"))


def get_fixed_validation_options(sample: ModelingSample) -> dict[str, object]:
    """Return the options that give a model with other inputs the same kind of folds."""
    if sample.time_column:
        return {"time_column": sample.time_column}
    if sample.groups and sample.groups.source != "duplicates":
        return {"group_column": sample.groups.name} if sample.groups.source == "option" else {}
    return {} if sample.groups else {"validation": "random"}


def _prepare_forecast_sample(
    table: PreparedTable, forecast: ForecastSetup, config: SampleConfig
) -> ModelingSample:
    split_config = SplitConfig(time_column=forecast.time_column)
    sample = build_modeling_sample(table, add_lag_inputs(config, table.steps), split_config)
    history_names = find_history_columns(table.steps)
    unlagged_names = [name for name in sample.input_names if name not in history_names]
    sample = replace(sample, time_column=forecast.time_column, forecast=forecast)
    return apply_weight_type(sample.add_notice(forecast.build_notice(unlagged_names)), config)


def _group_by_entity(sample: ModelingSample, config: SampleConfig) -> ModelingSample | None:
    """An entity that `config.features` names is an input, and its future rows are of known ones."""
    view, reserved_names = sample.table_view, {*config.column_roles, *(config.features or ())}
    names = [name for name in view.column_accessor.column_types if name not in reserved_names]
    name = find_entity_column(view, names)
    input_names = [input_name for input_name in sample.input_names if input_name != name]
    if name is None or not input_names:
        return None
    groups = RowGroups(assign_entity_ids(view, name), name, "entity")
    entity_count = int(groups.ids.max()) + 1
    notice = Notice(
        f"{name} identifies {entity_count:,} cases with repeated rows. It is not an input, and "
        "each case's rows share a fold, so the scores are for new cases.",
        column_names=(name,),
        code="grouped_by_entity",
        details={"entity_count": entity_count},
        undo=USE_RANDOM_FOLDS,
    )
    return replace(sample, input_names=input_names, groups=groups).add_notice(notice)


def _order_by_time(sample: ModelingSample) -> ModelingSample | None:
    if (autocorrelation := find_autocorrelation(sample)) is None:
        return None
    name = autocorrelation.column_name
    notice = Notice(
        f"Errors persist along {name}, so the folds are in that order: each period is predicted "
        "from the earlier ones, as a forecast would be.",
        column_names=(name,),
        code="ordered_by_time",
        details={"lag": autocorrelation.lag, "correlation": autocorrelation.correlation},
        undo=USE_RANDOM_FOLDS,
    )
    return replace(sample, time_column=name).add_notice(notice)


def _group_duplicates(sample: ModelingSample) -> ModelingSample | None:
    group_ids = find_duplicate_groups(sample.table_view, sample.input_names, sample.target.name)
    if group_ids is None:
        return None
    is_duplicate = np.ones(len(group_ids), bool)
    is_duplicate[np.unique(group_ids, return_index=True)[1]] = False
    row_indices = sample.table_view.find_table_row_indices(is_duplicate)
    notice = Notice(
        f"{format_count(len(row_indices), 'row')} repeat the inputs of an earlier row. Equal rows "
        "share a fold, so that none is validated on its own copy.",
        row_indices=row_indices,
        code="grouped_duplicates",
        undo=USE_RANDOM_FOLDS,
    )
    groups = RowGroups(group_ids, "distinct row", "duplicates")
    return replace(sample, groups=groups).add_notice(notice)


def _has_every_class_in_each_fold(sample: ModelingSample, config: SplitConfig) -> bool:
    if config.test_fraction:
        sample = sample.select_rows(np.flatnonzero(~split_test_rows(sample, config)))
    if (class_indices := sample.class_indices) is None:
        return True
    try:
        folds = assign_folds(sample, config)
    except UserError:
        return False
    counts = np.zeros((folds.splits.training_mask.shape[1], len(sample.target.classes)))
    np.add.at(counts, (folds.partition_indices, class_indices), 1)
    return bool((folds.splits.training_mask @ counts).all())
