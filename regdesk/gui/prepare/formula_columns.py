"""Adds, changes, renames and removes formula columns."""

from collections.abc import Mapping
from typing import Any

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.config.column_remapping import remap_columns
from regdesk.config.fit_config import FitConfig
from regdesk.config.formula_tokens import FormulaError, match_column_names, tokenize_formula
from regdesk.expressions.formula_parser import parse_formula
from regdesk.gui.prepare.column_types import list_source_columns
from regdesk.gui.session import Session


def build_duplicate_name_error(name: str) -> UserError:
    return UserError(
        f"There is a column named “{name}” already. Choose another name.",
        code="duplicate_column_name",
        column_name=name,
    )


def set_formula_column(
    session: Session, old_name: str | None, name: str, formula: str
) -> FitConfig:
    """Return the session's config with `formula` as the column `name`, or raise `UserError`.

    `old_name` is None for a new column, which becomes an input unless it reads the target.
    """
    config, column_types = session.editable_config, session.column_types
    if name != old_name and name in column_types:
        raise build_duplicate_name_error(name)
    parse_formula(formula, column_types)
    if old_name is not None:
        _check_cycle(session, old_name, formula)
        config = config.replace_fields(derive=config.derive | {old_name: formula}, step=None)
        return _remap_config(session, config, {old_name: name})
    input_names = session.list_input_names(session.config)
    config = config.replace_fields(derive=config.derive | {name: formula}, step=None)
    if config.target in list_source_columns(config, name, column_types):
        return config.replace_fields(features=tuple(input_names))
    if config.features is not None:
        config = config.replace_fields(features=(*config.features, name))
    return config.validate_config()


def remove_formula_column(session: Session, column_name: str) -> None:
    """Remove the column and its other steps, unless another part of the config needs it."""
    config = session.editable_config
    uses = [
        f"the formula of {name}"
        for name in config.derive
        if name != column_name
        and column_name in list_source_columns(config, name, session.column_types)
    ]
    uses += [f"the filter {item}" for item in config.where if item.column == column_name]
    uses += [column.name for column in config.lag_columns if column.source_name == column_name]
    roles = {config.time_column: "the time column", config.series_column: "the series column"}
    role = config.column_roles.get(column_name) or roles.get(column_name)
    if role or uses:
        reason = f"it is {role}" if role else f"it is used by {format_list(uses)}"
        session.post_message(f"“{column_name}” was not removed, because {reason}.")
        return
    derive = {name: formula for name, formula in config.derive.items() if name != column_name}
    remove_step(session, {"derive": derive})


def remove_step(session: Session, changes: Mapping[str, Any]) -> None:
    """Apply `changes`, and drop the options of any column that they remove."""
    config = session.editable_config.replace_fields(step=None, **changes)
    session.edit_state("Remove step", config=_remap_config(session, config, {}))


def _remap_config(session: Session, config: FitConfig, new_names: dict[str, str]) -> FitConfig:
    """Apply `new_names`, and drop the options of columns that no longer exist."""
    assert session.state.loaded_table
    return remap_columns(config, new_names, session.state.loaded_table.column_types) or config


def _check_cycle(session: Session, column_name: str, formula: str) -> None:
    config, column_names = session.editable_config, session.column_types
    for token in tokenize_formula(formula):
        if token.token_type == "column":
            (name,) = match_column_names(token.value, column_names)
            if column_name in (name, *list_source_columns(config, name, column_names)):
                reason = f"“{column_name}” would be computed from itself."
                raise FormulaError.from_token(formula, token, "recipe_cycle", reason)
