"""The options that prepare columns: formulas, levels, bins and date parts."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from regdesk.common.errors import InvalidOptionError
from regdesk.config.options import CliFlag, Requirement

MAX_BIN_COUNT = 100
MAX_FORMULA_COUNT = 500

type DatePart = Literal["trend", "hour", "weekday", "month", "season"]
type BinRule = int | tuple[float, ...] | Literal["auto", "monotone"]

DATE_PARTS: tuple[DatePart, ...] = get_args(DatePart.__value__)
# The fields that map a column's name to its options, with the column types that they apply to
PER_COLUMN_FIELDS = frozendict(
    dict.fromkeys(
        ("merge_levels", "min_level_counts", "level_order", "reference_levels"),
        ("category", "text"),
    )
    | {"bins": ("number",), "date_parts": ("date",)}
)

_POSITIVE_COUNT = Requirement("at least 1", lambda count: count >= 1)


@dataclass(frozen=True, kw_only=True)
class EncodingOptions:
    """How single inputs become terms. These are fields of `TermConfig`."""

    merge_levels: Annotated[
        frozendict[str, frozendict[str, tuple[str, ...]]],
        CliFlag("--merge-levels", "level groups", "COLUMN=NEW:a,b", "merge or rename levels"),
    ] = frozendict()
    min_level_count: Annotated[
        int | None,
        CliFlag("--min-level-count", "number", "N", "pool the levels that have fewer rows"),
        _POSITIVE_COUNT,
    ] = None
    min_level_counts: Annotated[
        frozendict[str, int],
        CliFlag("--min-level-count-of", "number pairs", "COLUMN=N", "the same, for one input"),
        _POSITIVE_COUNT,
    ] = frozendict()
    level_order: Annotated[
        frozendict[str, tuple[str, ...]],
        CliFlag("--level-order", "list pairs", "COLUMN=a,b", "list these levels first, in order"),
    ] = frozendict()
    reference_levels: Annotated[
        frozendict[str, str],
        CliFlag("--reference-level", "text pairs", "COLUMN=LEVEL", "the level without a term"),
    ] = frozendict()
    bins: Annotated[
        frozendict[str, BinRule],
        CliFlag("--bin", "bins", "COLUMN=RULE", "a count, cut points a,b, auto or monotone"),
    ] = frozendict()
    date_parts: Annotated[
        frozendict[str, tuple[DatePart, ...]],
        CliFlag("--date-parts", "list pairs", "COLUMN=a,b", f"any of {', '.join(DATE_PARTS)}"),
    ] = frozendict()

    @property
    def target_binned_names(self) -> list[str]:
        """The columns whose bins are chosen from the target."""
        return [name for name, rule in self.bins.items() if isinstance(rule, str)]

    def validate_encoding_options(self) -> None:
        for rule in self.bins.values():
            if isinstance(rule, int) and not 2 <= rule <= MAX_BIN_COUNT:
                raise InvalidOptionError("bins", f"a count from 2 to {MAX_BIN_COUNT}", rule)
            if isinstance(rule, tuple) and not (
                0 < len(rule) < MAX_BIN_COUNT and all(abs(point) <= 1e100 for point in rule)
            ):
                requirement = f"1 to {MAX_BIN_COUNT - 1} finite cut points"
                raise InvalidOptionError("bins", requirement, list(rule))
        if not all(self.date_parts.values()):
            raise InvalidOptionError("date_parts", f"one or more of {', '.join(DATE_PARTS)}", [])
        for groups in self.merge_levels.values():
            for label, levels in groups.items():
                if not (label.strip() and levels):
                    requirement = "a name and at least one level for each group"
                    raise InvalidOptionError("merge_levels", requirement, {label: list(levels)})
