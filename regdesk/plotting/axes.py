"""A plot axis: its limits, scale, ticks and value formatting."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from regdesk.common.formatting import format_compact, format_number
from regdesk.core.arrays import Array

type AxisScale = Literal["linear", "log", "count", "percent", "date"]  # dates are days since 1970


@dataclass(frozen=True)
class PlotAxis:
    label: str
    lower_limit: float
    upper_limit: float
    scale: AxisScale = "linear"
    category_names: tuple[str, ...] = ()  # the tick labels at 0, 1, 2, …
    is_hidden: bool = False  # for a figure that shares the axis of the figure below it
    max_tick_value: float = math.inf  # the range above is for annotations

    @classmethod
    def from_values(
        cls, label: str, values: ArrayLike, scale: AxisScale = "linear", margin: float = 0.05
    ) -> Self:
        """Span the finite `values`, extended at each end by the fraction `margin`."""
        axis = cls(label, 0, 1, scale)
        coordinates = axis.transform_values(values)
        coordinates = coordinates[np.isfinite(coordinates)]
        low, high = (coordinates.min(), coordinates.max()) if len(coordinates) else (0.0, 1.0)
        is_constant = high - low <= 1e-12 * abs(high)
        padding = max(abs(high) / 10, 0.5) if is_constant else margin * (high - low)
        return axis.replace_transformed_limits(float(low - padding), float(high + padding))

    @classmethod
    def from_categories(cls, label: str, category_names: tuple[str, ...]) -> Self:
        return cls(label, -0.5, len(category_names) - 0.5, category_names=category_names)

    @property
    def limits(self) -> Array:
        return np.array([self.lower_limit, self.upper_limit])

    @property
    def transformed_limits(self) -> tuple[float, float]:
        low, high = self.transform_values(self.limits).tolist()
        return low, high

    def transform_values(self, values: ArrayLike) -> Array:
        """Return `values` as coordinates that are linear in pixels."""
        values = np.asarray(values, dtype=float)
        return np.log10(np.maximum(values, 1e-300)) if self.scale == "log" else values

    def invert_transform(self, coordinate: float) -> float:
        return 10 ** min(coordinate, 300) if self.scale == "log" else coordinate

    def replace_transformed_limits(self, low: float, high: float) -> Self:
        return replace(
            self, lower_limit=self.invert_transform(low), upper_limit=self.invert_transform(high)
        )

    def normalize_values(self, values: ArrayLike) -> Array:
        """Map `values` so that the lower limit is 0 and the upper limit is 1."""
        low, high = self.transformed_limits
        return (self.transform_values(values) - low) / (high - low)

    def denormalize_value(self, fraction: float) -> float:
        """Invert `normalize_values`, clipping `fraction` to [0, 1]."""
        return self.invert_transform(float(np.interp(fraction, (0, 1), self.transformed_limits)))

    def format_value(self, value: float) -> str:
        if self.category_names:
            return self.category_names[min(max(round(value), 0), len(self.category_names) - 1)]
        match self.scale:
            case "date":
                return str(np.datetime64(math.floor(value), "D"))
            case "count":
                return f"{value:,.0f}"
            case "percent":
                return f"{100 * value:.1f}%"
        return format_number(value, self._digit_count)

    def compute_ticks(self, max_count: int) -> dict[float, str]:
        """Return about `max_count` tick labels at most, by value."""
        ticks = self._compute_all_ticks(max_count)
        return {value: ticks[value] for value in ticks if value <= self.max_tick_value + 1e-9}

    def _compute_all_ticks(self, max_count: int) -> dict[float, str]:
        low, high = self.transformed_limits
        if names := self.category_names:
            stride = math.ceil(len(names) / max_count)
            return {index: names[index] for index in range(0, len(names), stride)}
        if self.scale == "log" and high - low >= 2:
            exponents = _compute_round_values(low, high, max_count, min_step=1)
            return {10.0**exponent: format_compact(10.0**exponent) for exponent in exponents}
        if self.scale == "date":
            return _compute_date_ticks(low, high, max_count)
        min_step = 1 if self.scale == "count" else 0
        values = _compute_round_values(self.lower_limit, self.upper_limit, max_count, min_step)
        if len(values) < 2 and max_count < 6:  # a single tick does not show the scale
            return self._compute_all_ticks(max_count + 1)
        if self.scale == "percent":
            return {value: f"{100 * value:g}%" for value in values}
        if 1000 <= self.lower_limit < self.upper_limit < 10_000:  # possibly years: no "k" suffix
            return {value: f"{value:.12g}" for value in values}
        return {value: format_compact(value, self._digit_count) for value in values}

    @property
    def _digit_count(self) -> int:
        """The significant digits that distinguish ticks, even on a narrow range far from zero."""
        magnitude = max(abs(self.lower_limit), abs(self.upper_limit))
        relative_magnitude = magnitude / (self.upper_limit - self.lower_limit)
        return min(3 + max(0, math.ceil(math.log10(relative_magnitude))), 15)


def _compute_round_values(low: float, high: float, max_count: int, min_step: float) -> list[float]:
    """Return the multiples in [low, high] of a step that is 1, 2 or 5 times a power of ten."""
    raw_step = max((high - low) / max_count, min_step)
    unit = 10.0 ** math.floor(math.log10(raw_step))
    step = unit * next(factor for factor in (1, 2, 5, 10) if factor * unit >= raw_step)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [multiple * step for multiple in range(first, last + 1)]


def _compute_date_ticks(low: float, high: float, max_count: int) -> dict[float, str]:
    """Return ticks at the starts of years, months or days between `low` and `high`."""
    unit = "Y" if high - low > 1100 else "M" if high - low > 90 else "D"
    limit_dates = np.array([low, high]).astype(np.int64).astype("datetime64[D]")
    first, last = limit_dates.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
    max_date_count = max(1, max_count * 2 // 3)  # date labels are wider than numbers
    stride = max(1, math.ceil((last - first) / max_date_count))
    dates = np.arange(first + 1, last + 1, stride).astype(f"datetime64[{unit}]")
    return {float(date.astype("datetime64[D]").astype(np.int64)): str(date) for date in dates}
