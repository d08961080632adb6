"""Keeps the columns that a recipe links to the same row's target out of the inputs."""

from collections.abc import Sequence

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.config.stages import SampleConfig
from regdesk.features.recipe_steps import RecipeStep, find_dependent_columns, find_row_sources


def find_leaking_columns(steps: Sequence[RecipeStep], config: SampleConfig) -> list[str]:
    """Return the columns that are not inputs by default, since they may reveal the target.

    Raise `UserError` if `config` asks for one that certainly does. A column that is computed from
    the target and has no other use was meant as an input.
    """
    if not steps:
        return []
    used_names = {*config.column_roles, *(condition.column for condition in config.where)}
    used_names.update(name for step in steps for name in step.source_names)
    requested_names = config.features
    if requested_names is None:
        requested_names = tuple(step.name for step in steps if step.name not in used_names)
    for name in find_dependent_columns(steps, [config.target]):
        if name in requested_names or name in (config.offset, config.exposure):
            raise _build_leak_error([name], f"is computed from the target, “{config.target}”")
    components = _find_target_components(steps, config.target)
    related_names = [*components, *find_dependent_columns(steps, components)]
    if config.features is not None and config.target not in components:
        for names in (components, _get_same_row_sources(steps, config.target)):
            if names and set(names) <= set(config.features):
                raise _build_leak_error(names, f"is all that “{config.target}” is computed from")
    return [name for name in related_names if name != config.target]


def build_leak_notices(
    leaking_names: Sequence[str], input_names: Sequence[str], config: SampleConfig
) -> list[Notice]:
    if config.features is None:
        names = tuple(name for name in leaking_names if name not in config.column_roles)
        text = f"Not used: {format_list(names)} (linked to {config.target} by a formula)."
        code = "target_sources_not_used"
    else:
        names = tuple(name for name in leaking_names if name in input_names)
        text = (
            f"The inputs {format_list(names)} share a source with the formula of {config.target}. "
            "The scores hold only if they are known when a prediction is made."
        )
        code = "target_source_is_input"
    return [Notice(text, config.features is not None, names, code=code)] if names else []


def _get_same_row_sources(steps: Sequence[RecipeStep], target: str) -> list[str]:
    """Return the columns that the target's own step reads, except values of earlier rows."""
    lag_names = {step.name for step in steps if not step.is_row_wise}
    source_names = next(step.source_names for step in steps if step.name == target)
    return [name for name in source_names if name not in lag_names]


def _find_target_components(steps: Sequence[RecipeStep], target: str) -> list[str]:
    """Return the file's columns that the same row's target is, or is computed from."""
    return sorted(find_row_sources(steps, target) - {step.name for step in steps})


def _build_leak_error(column_names: Sequence[str], cause: str) -> UserError:
    quoted_names = format_list(f"“{name}”" for name in column_names)
    return UserError(
        f"{quoted_names} {cause}, so as an input it would leak the answer. Remove it from the "
        "inputs, or use a lag of it.",
        code="target_leak",
        column_name=column_names[0],
        column_names=tuple(column_names),
    )
