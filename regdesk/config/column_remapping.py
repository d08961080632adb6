"""Adapts a config to another target, or to a table whose columns have changed."""

import re
from collections.abc import Iterable, Mapping

import msgspec

from regdesk.config.fit_config import FitConfig
from regdesk.config.forecast_options import LAG_FIELDS
from regdesk.config.formula_tokens import list_formula_columns, rename_formula_columns
from regdesk.config.options import ColumnRole, list_annotations
from regdesk.config.recipe_options import PER_COLUMN_FIELDS
from regdesk.config.stages import ALL_TERMS_SUFFIX

_ROLE_FIELDS = tuple(name for name, _ in list_annotations(FitConfig, ColumnRole))
_ROW_ROLE_FIELDS = ("weights", "fold_column", "group_column", "time_column")
_TARGET_SPECIFIC_FIELDS = (
    *("target", "model", "positive", "log_target", "smearing", "offset", "exposure"),
    *("tweedie_power", "quantile", "increasing", "decreasing", "bounds"),
    *("metric", "false_alarm_cost", "miss_cost"),
    *("lam", "lambdas", "select", "step", "threshold"),
)
# The text that can follow a column name in a term's key.
_NAME_TERMINATORS: tuple[str, ...] = (
    "*",
    "^",
    "=",
    ")",
    ", ",
    " (days)",
    " was ",
    " month=",
    " weekday=",
)
_NAME_TERMINATORS += (" hour=", " season ", " (monotone bins)", "≥")
_NAME_END_PATTERN = "|".join(map(re.escape, [*_NAME_TERMINATORS, ALL_TERMS_SUFFIX]))


def replace_target(config: FitConfig | None, target: str) -> FitConfig:
    """Keep the row, term and fold options of `config`, and reset those specific to its target."""
    default_config = FitConfig(target=target)
    if config is None:
        return default_config
    reset_fields = [*_TARGET_SPECIFIC_FIELDS]
    reset_fields += [name for name in _ROLE_FIELDS if getattr(config, name) == target]
    if config.solver == "normal":
        reset_fields.append("solver")
    features = tuple(name for name in config.features or () if name != target)
    column_options = {
        field: {name: value for name, value in getattr(config, field).items() if name != target}
        for field in PER_COLUMN_FIELDS
    }
    return config.replace_fields(
        **column_options,
        features=features or None,
        **{name: getattr(default_config, name) for name in reset_fields},
    )


def copy_row_formulas(config: FitConfig, source: FitConfig) -> FitConfig:
    """Return `config` with the formulas that its filters and roles have in `source`."""
    names = [condition.column for condition in config.where]
    names += filter(None, (getattr(config, field) for field in _ROW_ROLE_FIELDS))
    formulas = {}
    while names:
        if (name := names.pop()) in source.derive and name not in formulas:
            formulas[name] = source.derive[name]
            names += list_formula_columns(formulas[name], source.derive)
    return config.replace_fields(derive=config.derive | formulas)


def remap_columns(
    config: FitConfig, name_mapping: Mapping[str, str], column_types: Mapping[str, str]
) -> FitConfig | None:
    """Return `config` for a table with `column_types`, or None if that lacks the target.

    `name_mapping` maps old column names to new ones. Options for inputs that are absent, or now of
    an unsuitable type, are dropped. Formulas, lags, filters and role columns are kept, so that a
    missing column fails the fit instead of changing it. `name_mapping` may rename a formula column.
    """

    def rename_column(name: str) -> str:
        return name_mapping.get(name, name)

    name_mapping = {**name_mapping} | {
        column.name: column._replace(source_name=name_mapping[column.source_name]).name
        for column in config.lag_columns
        if column.source_name in name_mapping
    }
    added_names = set(map(rename_column, config.added_column_names))
    old_names = {*column_types, *config.added_column_names} - set(name_mapping.values())
    old_names.update(name_mapping)

    def filter_columns(names: Iterable[str], *allowed_types: str) -> tuple[str, ...]:
        return tuple(
            name
            for name in map(rename_column, names)
            if name in added_names
            or (name in column_types and (not allowed_types or column_types[name] in allowed_types))
        )

    if config.target and not filter_columns([config.target]):
        return None
    interactions = config.interactions
    return config.replace_fields(
        **{
            field: rename_column(name) for field in _ROLE_FIELDS if (name := getattr(config, field))
        },
        **{
            field: {
                rename_column(name): value
                for name, value in getattr(config, field).items()
                if filter_columns([name], *column_types_of_field)
            }
            for field, column_types_of_field in PER_COLUMN_FIELDS.items()
        },
        **{
            field: {rename_column(name): value for name, value in getattr(config, field).items()}
            for field in LAG_FIELDS
        },
        derive={
            rename_column(name): rename_formula_columns(formula, name_mapping, old_names)
            for name, formula in config.derive.items()
        },
        where=tuple(
            msgspec.structs.replace(condition, column=rename_column(condition.column))
            for condition in config.where
        ),
        features=config.features and filter_columns(config.features),
        degrees={
            rename_column(name): degree
            for name, degree in config.degrees.items()
            if filter_columns([name], "number", "date")
        },
        interactions=interactions
        if isinstance(interactions, bool)
        else filter_columns(interactions),
        logs=filter_columns(config.logs, "number"),
        splines=filter_columns(config.splines, "number", "date"),
        increasing=filter_columns(config.increasing),
        decreasing=filter_columns(config.decreasing),
        bounds={_rename_term_key(key, name_mapping): value for key, value in config.bounds.items()},
        penalty_factors={
            _rename_term_key(key, name_mapping): factor
            for key, factor in config.penalty_factors.items()
        },
    )


def _rename_term_key(key: str, name_mapping: Mapping[str, str]) -> str:
    """Return a term's key, such as log(x)^2*colour=red, with its columns' new names."""
    for old_name, new_name in name_mapping.items():
        pattern = rf"(?:^|(?<=[*(])){re.escape(old_name)}(?=$|{_NAME_END_PATTERN})"
        key = re.sub(pattern, new_name.replace("\\", r"\\"), key)
    return key
