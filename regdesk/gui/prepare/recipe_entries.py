"""The steps of a config's recipe, in the order in which they are applied, as text for a list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from regdesk.common.formatting import format_list, format_parsable
from regdesk.config.fit_config import FitConfig
from regdesk.gui.prepare.column_types import list_source_columns
from regdesk.gui.prepare.formula_columns import remove_formula_column, remove_step
from regdesk.gui.prepare.level_edits import relabel_levels, set_column_options
from regdesk.gui.session import Session

MAX_LISTED_COUNT = 12


class RecipeEntry(NamedTuple):
    column_name: str | None  # None for a step of all categories
    title: str
    description: str
    remove_step: Callable[[Session], None]


class _StepFormat(NamedTuple):
    title: str
    describe_value: Callable[[Any], str]


def _join_items(items: Sequence[object]) -> str:
    suffix = ", …" if len(items) > MAX_LISTED_COUNT else ""
    return ", ".join(map(str, items[:MAX_LISTED_COUNT])) + suffix


def _describe_merges(merges: Mapping[str, tuple[str, ...]]) -> str:
    return "; ".join(f"{format_list(levels)} → {label}" for label, levels in merges.items())


def _describe_pooling(min_count: int) -> str:
    return f"Levels under {min_count:,} rows"


def _describe_bins(rule: int | str | tuple[float, ...]) -> str:
    if isinstance(rule, tuple):
        return f"Cut at {_join_items(list(map(format_parsable, rule)))}"
    if isinstance(rule, int):
        return f"{rule} quantiles"
    return "From the target" + ", monotone" * (rule == "monotone")


def _describe_periods(period_counts: tuple[int, ...]) -> str:
    return f"{_join_items(period_counts)} period{'s' * (period_counts != (1,))}"


_STEP_FORMATS = frozendict(
    lags=_StepFormat("Lags", _describe_periods),
    rolling_means=_StepFormat("Rolling mean", _describe_periods),
    merge_levels=_StepFormat("Merge levels", _describe_merges),
    min_level_counts=_StepFormat("Pool levels", _describe_pooling),
    level_order=_StepFormat("Order levels", _join_items),
    reference_levels=_StepFormat("Reference", str),
    bins=_StepFormat("Bins", _describe_bins),
    date_parts=_StepFormat("Date parts", _join_items),
)


def list_recipe_entries(config: FitConfig) -> list[RecipeEntry]:
    entries = [
        RecipeEntry(
            name, "Formula", config.derive[name], partial(remove_formula_column, column_name=name)
        )
        for name in _sort_formula_names(config)
    ]
    if config.horizon > 1 or config.series_column:
        remove = partial(remove_step, changes={"horizon": 1, "series_column": None})
        series = f", for each {config.series_column}" if config.series_column else ""
        description = f"{_describe_periods((config.horizon,))} ahead{series}"
        entries.append(RecipeEntry(config.target, "Forecast", description, remove))
    if config.min_level_count is not None:
        remove = partial(remove_step, changes={"min_level_count": None})
        description = _describe_pooling(config.min_level_count)
        entries.append(RecipeEntry(None, "Pool levels", description, remove))
    return [*entries, *_iterate_column_entries(config)]


def _sort_formula_names(config: FitConfig) -> list[str]:
    """Return the formula columns in their order, except that each follows those that it reads."""
    sources = {name: list_source_columns(config, name, config.derive) for name in config.derive}
    ordered_names = dict[str, None]()
    for name in config.derive:
        # A column has more sources than any column that it reads.
        for required_name in sorted([*sources[name], name], key=lambda item: len(sources[item])):
            ordered_names[required_name] = None
    return list(ordered_names)


def _iterate_column_entries(config: FitConfig) -> Iterator[RecipeEntry]:
    for field_name, (title, describe_value) in _STEP_FORMATS.items():
        for column_name, value in getattr(config, field_name).items():
            changes = set_column_options(config, column_name, **{field_name: None})
            if field_name == "merge_levels":
                changes = relabel_levels(config, column_name, {}, new_labels=value)
            remove = partial(remove_step, changes=changes)
            yield RecipeEntry(column_name, title, describe_value(value), remove)
