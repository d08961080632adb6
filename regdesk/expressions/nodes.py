"""Term expressions over table columns. Fitting and scoring evaluate the same nodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import EllipsisType
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.expressions.calendar_parts import compute_date_part
from regdesk.expressions.splines import evaluate_natural_spline
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, IndexArray, TableView

type CalendarPart = Literal["month", "weekday", "hour"]
# A normalized level, None for the missing value, or `...` for any value that training lacked.
type LevelKey = str | EllipsisType | None
type Expression = (
    ImputedColumn
    | MissingIndicator
    | CategoryIndicator
    | CalendarIndicator
    | SeasonalWave
    | BinNode
    | LogNode
    | ClipNode
    | PowerNode
    | ProductNode
    | SplineNode
)

CALENDAR_PERIODS: Mapping[CalendarPart, int] = frozendict({"month": 12, "weekday": 7, "hour": 24})
DAYS_PER_YEAR = 365.2425
CUT_POINT_TOLERANCE = 1e-13  # relative


class ExpressionNode(msgspec.Struct, frozen=True, gc=False):
    """The base of all nodes. They are immutable and hashable, and cannot form cycles."""


class ImputedColumn(ExpressionNode, frozen=True):
    """A number, or a date as days since 1970. A missing value becomes `fill_value`."""

    column_name: str
    fill_value: float


class MissingIndicator(ExpressionNode, frozen=True):
    """1 where the value is missing, `fill_value` for a category's unseen level, else 0."""

    column_name: str
    fill_value: float = 0.0


class CategoryIndicator(ExpressionNode, frozen=True):
    """1 where the value is one of `levels`, `fill_value` where it is unseen, else 0."""

    column_name: str
    levels: tuple[str, ...]
    fill_value: float = 0.0


class CalendarIndicator(ExpressionNode, frozen=True):
    """1 where a date's month, weekday or hour is `value`, else 0. January, Monday and 00:00 are 1.

    It is `fill_value` for each of `unseen_values`, in which 0 stands for a missing date.
    """

    column_name: str
    part: CalendarPart
    value: int
    fill_value: float = 0.0
    unseen_values: tuple[int, ...] = ()


class SeasonalWave(ExpressionNode, frozen=True):
    """The sine or cosine of a date, with `harmonic` periods in a year. It is 0 where missing."""

    column_name: str
    harmonic: int
    is_cosine: bool

    @property
    def radians_per_day(self) -> float:
        return 2 * np.pi * self.harmonic / DAYS_PER_YEAR


class BinNode(ExpressionNode, frozen=True):
    """A step function of a number: one of `values` for each bin, which includes its lower cut."""

    column_name: str
    cut_points: tuple[float, ...]
    values: tuple[float, ...]
    fill_value: float = 0.0  # for a missing number


class LogNode(ExpressionNode, frozen=True):
    operand: ImputedColumn


class ClipNode(ExpressionNode, frozen=True):
    """The operand, limited to [minimum, maximum]."""

    operand: ImputedColumn | LogNode
    minimum: float
    maximum: float


class PowerNode(ExpressionNode, frozen=True):
    """(operand − center)^exponent."""

    operand: Expression
    center: float
    exponent: int


class ProductNode(ExpressionNode, frozen=True):
    operands: tuple[Expression, ...]


class SplineNode(ExpressionNode, frozen=True):
    """The natural cubic spline through (knots, heights), which is linear beyond the outer knots."""

    operand: Expression
    knots: tuple[float, ...]
    heights: tuple[float, ...]


def iterate_nodes(node: Expression) -> Iterator[Expression]:
    """Yield `node` and its descendants, in pre-order."""
    yield node
    if isinstance(node, ProductNode):
        for operand in node.operands:
            yield from iterate_nodes(operand)
    elif isinstance(node, LogNode | ClipNode | PowerNode | SplineNode):
        yield from iterate_nodes(node.operand)


class KnownLevels(NamedTuple):
    """A category's values in the training rows. Any other value is unseen."""

    levels: tuple[str, ...]
    has_missing: bool


class _IndexedCategory(NamedTuple):
    row_codes: IndexArray  # −1 where missing
    level_count: int
    codes_by_key: dict[str, list[int]]  # free text may spell one level in several ways
    unseen_codes: IndexArray  # `level_count` stands for the missing value


class ExpressionEvaluator:
    """Evaluates term expressions on the rows of `table_view`, and caches their operands.

    Only a column in `known_levels` has unseen values, so training rows do not need that argument.
    """

    def __init__(
        self, table_view: TableView, known_levels: Mapping[str, KnownLevels] = frozendict()
    ) -> None:
        self.table_view = table_view
        self._known_levels = known_levels
        self._operand_values: dict[Expression, FloatArray] = {}
        self._categories: dict[str, _IndexedCategory] = {}

    def __call__(self, node: Expression) -> FloatArray:
        """Return the value of `node` (rows,)."""
        match node:
            case ImputedColumn():
                return self.evaluate_imputed_columns([node])[0]
            case MissingIndicator(column_name, fill_value) if column_name in self._known_levels:
                return self._evaluate_code_indicator(column_name, [-1], fill_value)
            case MissingIndicator(column_name):
                return self.table_view.get_missing_mask(column_name).astype(float)
            case CategoryIndicator(column_name, levels, fill_value):
                codes = _find_level_codes(self._index_category(column_name).codes_by_key, levels)
                return self._evaluate_code_indicator(column_name, codes, fill_value)
            case CalendarIndicator(column_name, part, value, fill_value, unseen_values):
                parts = extract_calendar_part(self.table_view.get_numeric_values(column_name), part)
                indicator_by_part = np.zeros(CALENDAR_PERIODS[part] + 1)
                indicator_by_part[list(unseen_values)] = fill_value
                indicator_by_part[value] = 1
                return indicator_by_part[parts.astype(np.intp)]
            case SeasonalWave(column_name, _, is_cosine):
                angles = node.radians_per_day * self.table_view.get_numeric_values(column_name)
                return np.nan_to_num(np.cos(angles) if is_cosine else np.sin(angles))
            case BinNode(column_name, cut_points, values, fill_value):
                numbers = self.table_view.get_numeric_values(column_name)
                bin_values = np.take(values, find_bin_indices(numbers, cut_points))
                return np.where(np.isnan(numbers), fill_value, bin_values)
            case LogNode(column):
                return compute_logarithm(self._evaluate_operand(column), column.column_name)
            case ClipNode(operand, minimum, maximum):
                return self._evaluate_operand(operand).clip(minimum, maximum)
            case PowerNode(operand, center, exponent):
                return (self._evaluate_operand(operand) - center) ** exponent
            case ProductNode(operands):
                return np.prod([self._evaluate_operand(operand) for operand in operands], axis=0)
            case SplineNode(operand, knots, heights):
                return evaluate_natural_spline(self._evaluate_operand(operand), knots, heights)
        raise TypeError(f"`node` must be a term expression; got {type(node).__name__}.")

    def evaluate_imputed_columns(self, nodes: list[ImputedColumn]) -> FloatArray:
        """Return the values of `nodes` (nodes, rows), which may be a view of the table."""
        values = self.table_view.get_numeric_block([node.column_name for node in nodes])
        if not np.isnan(values.sum()):
            return values
        return np.where(np.isnan(values), [[node.fill_value] for node in nodes], values)

    def find_unseen_rows(self, column_name: str) -> NDArray[np.bool_]:
        """Return the mask (rows,) of the unseen values of the category `column_name`."""
        category = self._index_category(column_name)
        if not len(category.unseen_codes):
            return np.zeros(len(category.row_codes), bool)
        return self._evaluate_code_indicator(column_name, [], fill_value=1.0) > 0

    def encode_level_keys(self, column_name: str) -> tuple[IndexArray, list[LevelKey]]:
        """Return the codes (rows,) of a category, and the key of each. Code −1 has the last."""
        category = self._index_category(column_name)
        keys: list[LevelKey] = [None] * (category.level_count + 1)
        for key, codes in category.codes_by_key.items():
            for code in codes:
                keys[code] = key
        for code in category.unseen_codes.tolist():
            keys[code] = ...
        return category.row_codes, keys

    def encode_indicators(
        self, nodes: list[CategoryIndicator | MissingIndicator]
    ) -> IndexArray | None:
        """Return the index (rows,) of the node that is 1, or −1, for `nodes` of one category.

        Return None if two of them match the same value. An unseen value gets −1.
        """
        column_name = nodes[0].column_name
        category = self._index_category(column_name)
        index_by_code = [-1] * (category.level_count + 1)  # code −1 selects the last entry
        for index, node in enumerate(nodes):
            if isinstance(node, MissingIndicator):
                codes = [-1]
            else:
                codes = _find_level_codes(category.codes_by_key, node.levels)
            for code in codes:
                if index_by_code[code] not in (-1, index):
                    return None
                index_by_code[code] = index
        return np.array(index_by_code)[category.row_codes]

    def _evaluate_operand(self, node: Expression) -> FloatArray:
        if node not in self._operand_values:
            self._operand_values[node] = self(node)
        return self._operand_values[node]

    def _evaluate_code_indicator(
        self, column_name: str, codes: list[int], fill_value: float
    ) -> FloatArray:
        category = self._index_category(column_name)
        value_by_code = np.zeros(category.level_count + 1)  # code −1 selects the last entry
        value_by_code[category.unseen_codes] = fill_value
        value_by_code[codes] = 1
        return value_by_code[category.row_codes]

    def _index_category(self, column_name: str) -> _IndexedCategory:
        if column_name not in self._categories:
            row_codes, levels = self.table_view.get_category_codes(column_name)
            codes_by_key = defaultdict(list)
            for code, level in enumerate(levels):
                codes_by_key[normalize_level(level)].append(code)
            is_unseen = np.full(len(levels) + 1, column_name in self._known_levels)
            if known := self._known_levels.get(column_name):
                is_unseen[_find_level_codes(codes_by_key, known.levels)] = False
                is_unseen[-1] = not known.has_missing
            self._categories[column_name] = _IndexedCategory(
                row_codes, len(levels), codes_by_key, np.flatnonzero(is_unseen)
            )
        return self._categories[column_name]


def _find_level_codes(codes_by_key: Mapping[str, list[int]], levels: tuple[str, ...]) -> list[int]:
    return [code for key in map(normalize_level, levels) for code in codes_by_key.get(key, ())]


def extract_calendar_part(days: FloatArray, part: CalendarPart) -> FloatArray:
    """Return the month, weekday or hour, from 1, of `days` since 1970; 0 where `days` is NaN."""
    return np.nan_to_num(compute_date_part(days, part) + (part == "hour"))


def compute_bin_thresholds(cut_points: tuple[float, ...]) -> list[float]:
    """Return the least value of each bin but the first: its cut point, less a rounding error.

    A computed 0.3 − 0.1 then falls in the bin from 0.2 in every backend, however it rounds.
    """
    return [point - CUT_POINT_TOLERANCE * abs(point) for point in cut_points]


def find_bin_indices(values: FloatArray, cut_points: tuple[float, ...]) -> IndexArray:
    return np.searchsorted(compute_bin_thresholds(cut_points), values, side="right")


def compute_logarithm(values: FloatArray, column_name: str) -> FloatArray:
    """Return log(`values`). Raise `UserError` if any value is zero or negative."""
    if row_count := int((values <= 0).sum()):
        raise UserError(
            f"“{column_name}” is zero or negative in {format_count(row_count, 'row')}, and only "
            "positive numbers have a logarithm. Exclude those rows, or use the column without "
            "the log.",
            code="non_positive_logarithm",
            column_name=column_name,
            row_count=row_count,
        )
    return np.log(values)
