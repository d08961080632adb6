"""Plans the lag steps of a recipe, checks them against the horizon, and lists their inputs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from regdesk.common.errors import UserError, build_not_found_error
from regdesk.config.fit_config import FitConfig
from regdesk.config.forecast_options import LagColumn
from regdesk.config.stages import SampleConfig
from regdesk.features.forecast_setup import ForecastSetup, build_forecast_setup, find_time_column
from regdesk.features.lag_step import LagStep
from regdesk.features.recipe_steps import (
    RecipeStep,
    StepPlan,
    find_history_columns,
    find_row_sources,
)
from regdesk.table.table_view import TableView


class LagPlanner:
    """Shares one `ForecastSetup` among the steps. It is built once its columns are computed."""

    def __init__(self, config: FitConfig, column_types: Mapping[str, str]) -> None:
        """`column_types` are those of the table without the recipe's columns."""
        self._config = config
        self._setup: ForecastSetup | None = None
        self._column_names = [*column_types, *config.added_column_names]
        self._time_column = find_time_column(column_types, config) if config.is_forecast else ""

    def plan_steps(self) -> Iterator[StepPlan]:
        key_names = self._time_column, *filter(None, [self._config.series_column])
        for column in self._config.lag_columns:
            if column.source_name not in self._column_names:
                raise build_not_found_error("column", column.source_name, self._column_names)
            source_names = column.source_name, *key_names
            yield StepPlan(column.name, source_names, partial(self._fit_step, column))

    def validate_steps(
        self, steps: Sequence[RecipeStep], table_view: TableView
    ) -> ForecastSetup | None:
        """Return the forecast, if there is one, after checking the computed lags in the view."""
        if not self._config.is_forecast:
            return None
        for name in filter(None, [self._time_column, self._config.series_column]):
            if self._config.target in find_row_sources(steps, name):
                raise UserError(
                    f"“{name}” reveals the target, so it cannot be the time or series column.",
                    code="target_leak",
                    column_name=name,
                )
        setup, frame = self._get_setup(table_view), table_view.column_accessor.table.frame
        for column in self._config.lag_columns:
            self._validate_horizon(column, steps)
            _validate_coverage(column, frame[column.name], setup)
        return setup

    def _get_setup(self, table_view: TableView) -> ForecastSetup:
        if self._setup is None:
            self._setup = build_forecast_setup(table_view, self._config, self._time_column)
        return self._setup

    def _fit_step(self, column: LagColumn, table_view: TableView) -> LagStep:
        return LagStep.fit_step(
            table_view, column, self._get_setup(table_view), self._config.target
        )

    def _validate_horizon(self, column: LagColumn, steps: Sequence[RecipeStep]) -> None:
        """Refuse a short lag of a column that shares a source with the same row's target."""
        target, horizon = self._config.target, self._config.horizon
        shared_names = find_row_sources(steps, column.source_name) & find_row_sources(steps, target)
        if column.lag < horizon and shared_names - {step.name for step in steps}:
            relation = "" if column.source_name == target else f", which reveals {target},"
            raise UserError(
                f"{column.name}{relation} is not known yet when `horizon` is {horizon}. "
                f"Use `lags` of {horizon} or more.",
                code="lag_within_horizon",
                option_names=["horizon", "lags"],
                column_name=column.source_name,
                lag=column.lag,
                horizon=horizon,
            )


def add_lag_inputs(config: SampleConfig, steps: Sequence[RecipeStep]) -> SampleConfig:
    """Add the lags to a list of inputs that uses none, since they would have no effect."""
    history_names = find_history_columns(steps)
    if config.features is None or not set(history_names).isdisjoint(config.features):
        return config
    source_names = {name for step in steps for name in step.source_names}
    lag_names = [s.name for s in steps if not s.is_row_wise and s.name not in source_names]
    return config.replace_fields(features=(*config.features, *lag_names))


def _validate_coverage(column: LagColumn, values: pd.Series, setup: ForecastSetup) -> None:
    if values.isna().all():
        raise UserError(
            f"{column.name} is unknown in every row: no series has a value of "
            f"{column.source_name} that far back. One period of {setup.time_column} is "
            f"{setup.grid.format_period()}.",
            code="lag_never_known",
            column_name=column.name,
        )
