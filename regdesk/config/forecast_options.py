"""The options of a forecast, and the columns that they add."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from regdesk.common.errors import InvalidOptionError
from regdesk.config.options import CliFlag, ColumnRole, Requirement

MAX_PERIOD_COUNT = 1_000_000
MAX_LAG_COLUMN_COUNT = 500
LAG_FIELDS = ("lags", "rolling_means")

_PERIOD_RANGE = Requirement(
    f"from 1 to {MAX_PERIOD_COUNT:,} periods", lambda count: 1 <= count <= MAX_PERIOD_COUNT
)


class LagColumn(NamedTuple):
    """The value `lag` periods earlier, or the mean of the `window_length` periods up to then."""

    source_name: str
    lag: int
    window_length: int | None = None

    @property
    def name(self) -> str:
        if self.window_length is None:
            return f"{self.source_name} lag {self.lag}"
        return f"{self.source_name} mean {self.window_length}"


@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """These are fields of `RecipeConfig`."""

    lags: Annotated[
        frozendict[str, tuple[int, ...]],
        CliFlag("--lag", "number list pairs", "COLUMN=1,7", "its value so many periods earlier"),
        _PERIOD_RANGE,
    ] = frozendict()
    rolling_means: Annotated[
        frozendict[str, tuple[int, ...]],
        CliFlag("--rolling-mean", "number list pairs", "COLUMN=7", "its mean over past periods"),
        _PERIOD_RANGE,
    ] = frozendict()
    series_column: Annotated[
        str | None,
        CliFlag("--series-column", "text", "COLUMN", "take lags within each of its values"),
        ColumnRole("the series column", is_exclusive=False),
    ] = None
    horizon: Annotated[
        int,
        CliFlag("--horizon", "number", "N", "periods ahead to forecast; default: 1"),
        _PERIOD_RANGE,
    ] = 1

    @property
    def is_forecast(self) -> bool:
        return bool(self.lag_columns or self.series_column or self.horizon > 1)

    @property
    def lag_columns(self) -> list[LagColumn]:
        """A rolling mean ends at the latest period that the horizon allows."""
        columns = [LagColumn(name, lag) for name, lags in self.lags.items() for lag in lags]
        columns += [
            LagColumn(name, self.horizon, length)
            for name, lengths in self.rolling_means.items()
            for length in lengths
        ]
        return list(dict.fromkeys(columns))

    def validate_forecast_options(self) -> None:
        if (count := len(self.lag_columns)) > MAX_LAG_COLUMN_COUNT:
            requirement = f"{MAX_LAG_COLUMN_COUNT} columns or fewer, with the rolling means"
            raise InvalidOptionError("lags", requirement, count)
