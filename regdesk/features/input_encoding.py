"""An input column's schema and first-order terms, from which powers and products are built."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.config.read_options import ColumnType
from regdesk.config.recipe_options import DatePart
from regdesk.expressions.nodes import (
    Expression,
    KnownLevels,
)
from regdesk.features.target import select_positive_level
from regdesk.table.table_view import FloatArray

MIN_LEVEL_ROW_COUNT = 3  # rarer levels are pooled
MAX_UNPOOLED_LEVEL_COUNT = 10  # a column with up to this many levels is never pooled
INDICATOR_SCALE = 0.5  # the largest standard deviation that a 0/1 term can have
MAX_INPUT_MAGNITUDE = 1e100  # squares and sums of larger values could overflow


# These structs hold no cycles, and tracking thousands of them would trigger garbage collections.
class Term(msgspec.Struct, frozen=True, gc=False):
    name: str
    key: str  # the name without centering, by which a penalty factor refers to the term
    column_names: tuple[str, ...]
    expression: Expression
    is_reference: bool = False  # fixed at zero when its category is not penalized
    min_scale: float = 0.0  # the penalty's unit is the larger of this and the standard deviation
    sign: int = 0  # 1 if θ must not be negative, −1 if it must not be positive


class ColumnSchema(msgspec.Struct, frozen=True, gc=False):
    """A column's type, and its range or levels in the training rows."""

    name: str
    column_type: ColumnType
    minimum: float | None = None  # dates as days since 1970
    maximum: float | None = None
    levels: tuple[str, ...] = ()
    missing_codes: tuple[float, ...] = ()  # detected in this column, and missing in scoring too
    has_missing_level: bool = False  # whether a category is missing in some training row
    unit: str | None = None  # of a model's number column: "" if it had none, None if unknown


class LevelGroup(msgspec.Struct, frozen=True, gc=False):
    """The levels of a category that share a term."""

    label: str
    levels: tuple[str, ...]
    row_count: int
    is_pooled: bool = False


class EncodedInput(msgspec.Struct, frozen=True, gc=False):
    schema: ColumnSchema
    numeric_term: Term | None  # None for a category, bins, or a date without a trend
    level_terms: tuple[Term, ...] = ()  # indicators that can be operands of products
    auxiliary_terms: tuple[Term, ...] = ()  # missing-value and calendar indicators, which cannot
    missing_count: int = 0
    is_two_valued: bool = False  # a number or date with no value between its extremes
    level_groups: tuple[LevelGroup, ...] = ()
    cut_points: tuple[float, ...] | None = None  # None unless the column is binned
    date_parts: tuple[DatePart, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def pooled_level_count(self) -> int:
        return sum(len(group.levels) for group in self.level_groups if group.is_pooled)


class Indicator(NamedTuple):
    row_count: int
    expression: Expression


def collect_known_levels(schemas: Iterable[ColumnSchema]) -> dict[str, KnownLevels]:
    return {
        schema.name: KnownLevels(schema.levels, schema.has_missing_level)
        for schema in schemas
        if schema.column_type == "category"
    }


def validate_magnitude(column_name: str, max_magnitude: float) -> None:
    if max_magnitude > MAX_INPUT_MAGNITUDE:
        raise UserError(
            f"“{column_name}” holds numbers beyond ±1e100. Use larger units for it.",
            code="value_too_large",
            column_name=column_name,
        )


def create_indicator_term(
    name: str, column_name: str, expression: Expression, is_reference: bool = False
) -> Term:
    return Term(name, name, (column_name,), expression, is_reference, INDICATOR_SCALE)


def compute_code_fractions(
    codes: np.ndarray, weights: FloatArray | None, code_count: int
) -> list[float]:
    """Return the weighted fraction of rows with each code from 0 to `code_count` − 1."""
    totals = np.bincount(codes, weights, code_count)
    return (totals / totals.sum()).tolist()


def build_indicator_terms(
    column_name: str,
    prefix: str,
    indicators: dict[str, Indicator],
    reference_label: str | None = None,
) -> list[Term]:
    """Return one term for two levels, else one per level, so that their order has no effect.

    `reference_label` is a level that gets no term.
    """
    if reference_label is not None and len(indicators) > 1:
        return [
            create_indicator_term(f"{prefix}={label}", column_name, indicator.expression)
            for label, indicator in indicators.items()
            if label != reference_label
        ]
    counts = {label: indicator.row_count for label, indicator in indicators.items()}
    if len(indicators) <= 2:
        label = select_positive_level(counts)
        return [
            create_indicator_term(f"{prefix}={label}", column_name, indicators[label].expression)
        ]
    modal_label = max(counts, key=counts.__getitem__)
    return [
        create_indicator_term(
            f"{prefix}={label}", column_name, indicator.expression, label == modal_label
        )
        for label, indicator in indicators.items()
    ]
