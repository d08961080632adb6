"""The rows, target and inputs that a fit uses, and how its rows depend on each other."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice
from regdesk.config.stages import OffsetTerm
from regdesk.features.forecast_setup import ForecastSetup
from regdesk.features.target import EncodedTarget
from regdesk.table.table_view import FloatArray, IndexArray, TableView


class RowGroups(NamedTuple):
    """Rows that must share a fold."""

    ids: IndexArray  # for each row, from 0 without gaps
    name: str  # a column, or a description
    source: Literal["option", "entity", "duplicates"]


class SampleSize(NamedTuple):
    """The two counts differ only under frequency weights."""

    table_row_count: int
    observation_count: int

    @property
    def is_expanded(self) -> bool:
        return self.observation_count != self.table_row_count

    def __str__(self) -> str:
        rows = format_count(self.table_row_count, "row")
        return f"{self.observation_count:,} observations in {rows}" if self.is_expanded else rows


@dataclass(frozen=True, eq=False)
class ModelingSample:
    """Includes the test rows. Each array has one entry per row.

    Attributes:
        has_frequency_weights: Whether `weights` count observations. Small counts are expanded to
            repeated rows instead, so that `table_view` may hold a table row more than once.
        groups: The given or detected groups, if folds are grouped.
        time_column: The given or detected time column, if folds are ordered in time.
        forecast: The periods and horizon, if the model is a forecast.
        offset_terms: The columns of `offset`, from which it is computed for future rows.
    """

    table_view: TableView
    target: EncodedTarget
    weights: FloatArray | None
    offset: FloatArray | None
    input_names: list[str]
    notices: list[Notice]
    has_frequency_weights: bool = False
    groups: RowGroups | None = None
    time_column: str | None = None
    forecast: ForecastSetup | None = None
    offset_terms: tuple[OffsetTerm, ...] = ()

    def select_rows(self, row_indices: IndexArray) -> Self:
        groups = self.groups
        return replace(
            self,
            table_view=self.table_view.select_rows(row_indices),
            target=replace(self.target, values=self.target.values[row_indices]),
            weights=None if self.weights is None else self.weights[row_indices],
            offset=None if self.offset is None else self.offset[row_indices],
            groups=groups and groups._replace(ids=pd.factorize(groups.ids[row_indices], True)[0]),
        )

    def measure_size(self, row_indices: IndexArray) -> SampleSize:
        """Count the distinct table rows and the observations among the sample's `row_indices`."""
        table_row_indices = self.table_view.table_row_indices[row_indices]
        observation_count = len(row_indices)
        if self.has_frequency_weights and self.weights is not None:
            observation_count = int(self.weights[row_indices].sum())
        return SampleSize(int(np.count_nonzero(np.bincount(table_row_indices))), observation_count)

    def add_notice(self, notice: Notice) -> Self:
        return replace(self, notices=[*self.notices, notice])

    def has_same_rows(self, other: Self) -> bool:
        """Test whether `other` has the same rows, groups and time order, and so the same folds."""
        return (
            self.time_column == other.time_column
            and self.forecast is other.forecast
            and np.array_equal(
                self.groups.ids if self.groups else [], other.groups.ids if other.groups else []
            )
            and np.array_equal(
                self.table_view.table_row_indices, other.table_view.table_row_indices
            )
        )

    @property
    def validation_roles(self) -> dict[str, str]:
        """The role of the given or detected column that defines the folds, by column name."""
        if self.groups and self.groups.source != "duplicates":
            return {self.groups.name: "the group column"}
        return {self.time_column: "the time column"} if self.time_column else {}

    @property
    def class_indices(self) -> IndexArray | None:
        return self.target.values.astype(np.intp) if self.target.family.is_classifier else None

    @property
    def table_row_count(self) -> int:
        """The number of distinct table rows."""
        return int(np.count_nonzero(np.bincount(self.table_view.table_row_indices)))
