"""The options that restrict θ: directions, bounds and groups."""

import math
from dataclasses import dataclass
from typing import Annotated

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.config.options import CliFlag

type Bounds = tuple[float | None, float | None]


@dataclass(frozen=True, kw_only=True)
class MonotoneOptions:
    """These are fields of `TermConfig`."""

    increasing: Annotated[
        tuple[str, ...], CliFlag("--increasing", "list", "a,b", "these inputs' effects must rise")
    ] = ()
    decreasing: Annotated[
        tuple[str, ...], CliFlag("--decreasing", "list", "a,b", "these inputs' effects must fall")
    ] = ()

    def get_monotone_sign(self, column_name: str) -> int:
        return (column_name in self.increasing) - (column_name in self.decreasing)

    def validate_monotone_options(self) -> None:
        for name in sorted(set(self.increasing).intersection(self.decreasing)):
            raise UserError(
                f"“{name}” is in both `increasing` and `decreasing`.",
                code="contradictory_directions",
                option_names=["increasing", "decreasing"],
                column_name=name,
            )


@dataclass(frozen=True, kw_only=True)
class BoundOptions:
    """These are fields of `PenaltyConfig`."""

    bounds: Annotated[
        frozendict[str, Bounds],
        CliFlag("--bound", "ranges", "TERM=LOW:HIGH", "limits for θ; either may be empty"),
    ] = frozendict()
    group_penalty: Annotated[
        bool, CliFlag("--group-penalty", "switch", "", "the lasso keeps or drops whole inputs")
    ] = False

    def validate_bound_options(self) -> None:
        for name, (lower, upper) in self.bounds.items():
            if not all(limit is None or math.isfinite(limit) for limit in (lower, upper)):
                requirement = f"finite, or None for no limit, for “{name}”"
                raise InvalidOptionError("bounds", requirement, (lower, upper))
            if lower is not None and upper is not None and lower > upper:
                raise build_contradictory_bounds_error(name, lower, upper)


def format_bounds(bounds: Bounds) -> str:
    """Return "LOW:HIGH", with nothing for an absent limit."""
    return ":".join("" if limit is None else repr(limit).removesuffix(".0") for limit in bounds)


def build_contradictory_bounds_error(term_name: str, lower: float, upper: float) -> UserError:
    return UserError(
        f"θ of {term_name} cannot be both at least {lower:g} and at most {upper:g}. "
        "Change its bounds, or its direction.",
        code="contradictory_bounds",
        term_name=term_name,
    )
