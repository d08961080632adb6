"""Looks up earlier rows of a series by period, whatever the order of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.core.arrays import BoolArray
from regdesk.table.table_view import FloatArray, IndexArray

NO_ROW = -1

# NumPy orders complex numbers lexicographically, so series + i·period is a composite key.
type KeyArray = NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Timeline:
    """The series and the period of each row. A row with NaN in either has no earlier rows.

    Each lookup takes `is_known`, the mask of the rows that have a value.
    """

    series_codes: FloatArray
    periods: FloatArray

    @cached_property
    def row_order(self) -> IndexArray:
        """The rows that have a series and a period, sorted by both and then by row index."""
        row_indices = np.flatnonzero(~np.isnan(self.series_codes + self.periods))
        ranks, periods = pd.factorize(self.periods[row_indices], sort=True)
        keys = self.series_codes[row_indices].astype(np.int64) * len(periods) + ranks
        return row_indices[np.argsort(keys, kind="stable")]

    @cached_property
    def sorted_keys(self) -> KeyArray:
        return self.series_codes[self.row_order] + 1j * self.periods[self.row_order]

    def find_repeated_rows(self, is_known: BoolArray) -> IndexArray:
        """Return pairs (count, 2) of known rows that share their series and period."""
        row_indices, keys = self._select_known_rows(is_known)
        indices = np.flatnonzero(keys[1:] == keys[:-1])
        return np.column_stack([row_indices[indices], row_indices[indices + 1]])

    def find_latest_rows(self, is_known: BoolArray, lag: int) -> IndexArray:
        """Return the latest known row at least `lag` periods before each row, or `NO_ROW`."""
        row_indices, keys = self._select_known_rows(is_known)
        indices = np.searchsorted(keys, self.sorted_keys - 1j * lag, "right") - 1
        is_same_series = np.append(keys.real, np.nan)[indices] == self.sorted_keys.real
        latest_rows = np.full(len(self.periods), NO_ROW)
        latest_rows[self.row_order[is_same_series]] = row_indices[indices[is_same_series]]
        return latest_rows

    def find_lagged_rows(self, is_known: BoolArray, lag: int) -> IndexArray:
        """Return the known row exactly `lag` periods before each row, or `NO_ROW`."""
        latest_rows = self.find_latest_rows(is_known, lag)
        return np.where(self.periods[latest_rows] == self.periods - lag, latest_rows, NO_ROW)

    def compute_rolling_means(self, values: FloatArray, lag: int, length: int) -> FloatArray:
        """Return the mean of the known `values` in the `length` periods that end `lag` earlier.

        It is NaN if that window is empty, or extends past either end of the series' known values.
        """
        row_indices, keys = self._select_known_rows(~np.isnan(values))
        end_keys = self.sorted_keys - 1j * lag
        start_keys = end_keys - 1j * (length - 1)
        starts, stops = np.searchsorted(keys, start_keys), np.searchsorted(keys, end_keys, "right")
        series_codes = np.append(keys.real, np.nan)
        is_valid = (
            (stops > starts)
            & (series_codes[np.searchsorted(keys, start_keys, "right") - 1] == end_keys.real)
            & (series_codes[np.searchsorted(keys, end_keys)] == end_keys.real)
        )
        # Each window is summed by itself: a difference of running sums would lose digits.
        bounds = np.column_stack([starts, stops])[is_valid]
        sums = np.add.reduceat(np.append(values[row_indices], 0.0), bounds.ravel())[::2]
        means = np.full(len(values), np.nan)
        means[self.row_order[is_valid]] = sums / (stops - starts)[is_valid]
        return means

    def compute_series_limits(self, is_known: BoolArray) -> FloatArray:
        """Return the first and last known period (2, rows) of each row's series, or NaN."""
        codes = np.nan_to_num(self.series_codes + 1).astype(np.intp)  # 0 for no series
        periods = np.where(is_known & (codes > 0), self.periods, np.nan)
        groups = pd.Series(periods).groupby(codes)
        return np.array([groups.transform("min"), groups.transform("max")])

    def fold_seasons(self, season_length: int) -> Timeline:
        """Return a timeline with one series for each position in the season of each series."""
        series_codes = self.series_codes * season_length + self.periods % season_length
        return Timeline(series_codes, self.periods)

    def _select_known_rows(self, is_known: BoolArray) -> tuple[IndexArray, KeyArray]:
        mask = is_known[self.row_order]
        return self.row_order[mask], self.sorted_keys[mask]
