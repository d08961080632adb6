"""The contract of a recipe step, which adds one column to a table, and the replay of steps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from regdesk.common.notices import Notice
from regdesk.features.forecast_setup import ForecastSetup
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView


class StepOutput(NamedTuple):
    values: Any  # (rows,), in one of the dtypes of a `Table`
    notices: tuple[Notice, ...] = ()


class RecipeStep(Protocol):
    """A frozen step, which a model stores and replays on new rows."""

    @property
    def name(self) -> str:
        """The name of the added column."""

    @property
    def source_names(self) -> tuple[str, ...]:
        """The columns that the step reads."""

    @property
    def is_row_wise(self) -> bool:
        """Whether a row's value depends on that row alone. If not, only on earlier rows."""

    @property
    def description(self) -> str:
        """The definition of the column, for reports."""

    def compute_column(self, table_view: TableView) -> StepOutput: ...


class StepPlan(NamedTuple):
    """A step before it has seen the table. `fit_step` receives a view with all of its sources."""

    name: str
    source_names: tuple[str, ...]
    fit_step: Callable[[TableView], RecipeStep]


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedTable(Table):
    """`source_table`, followed by the column of each of `steps`, in dependency order."""

    source_table: Table
    steps: tuple[RecipeStep, ...] = ()
    step_notices: tuple[Notice, ...] = ()
    forecast: ForecastSetup | None = None


def get_recipe_steps(table_view: TableView) -> tuple[RecipeStep, ...]:
    table = table_view.column_accessor.table
    return table.steps if isinstance(table, PreparedTable) else ()


def select_required_steps(
    steps: Sequence[RecipeStep], column_names: Iterable[str]
) -> tuple[RecipeStep, ...]:
    """Return those of `steps` that `column_names` are, or depend on, in the same order."""
    required_names = set(column_names)
    for step in reversed(steps):
        if step.name in required_names:
            required_names.update(step.source_names)
    return tuple(step for step in steps if step.name in required_names)


def find_row_sources(steps: Sequence[RecipeStep], column_name: str) -> set[str]:
    """Return `column_name`, and every column whose value in the same row it is computed from."""
    row_wise_steps = [step for step in steps if step.is_row_wise]
    required_steps = select_required_steps(row_wise_steps, [column_name])
    return {column_name, *(name for step in required_steps for name in step.source_names)}


def find_dependent_columns(steps: Sequence[RecipeStep], column_names: Collection[str]) -> list[str]:
    """Return the columns that `steps` compute from the same row's `column_names`."""
    names = dict.fromkeys(column_names)
    for step in steps:
        if step.is_row_wise and not names.keys().isdisjoint(step.source_names):
            names[step.name] = None
    return [name for name in names if name not in column_names]


def find_history_columns(steps: Sequence[RecipeStep]) -> list[str]:
    """Return the lags and the columns computed from them, which are never imputed."""
    lag_names = [step.name for step in steps if not step.is_row_wise]
    return lag_names + find_dependent_columns(steps, lag_names)


def replay_steps(steps: Iterable[RecipeStep], table_view: TableView) -> TableView:
    """Return `table_view` with the column of each of `steps` that it lacks.

    The steps read the table without the view's missing codes, since each holds its own.
    """
    accessor = table_view.column_accessor
    pending_steps = [step for step in steps if step.name not in accessor.column_types]
    if not pending_steps:
        return table_view
    frame = accessor.table.frame.copy(deep=False)
    for step in pending_steps:
        frame[step.name] = step.compute_column(TableView(ColumnAccessor(Table(frame)))).values
    return TableView(ColumnAccessor(Table(frame), accessor.missing_codes), table_view.row_indices)
