"""The nodes that lead from terms to predictions. Model files do not store them.

A `WeightedSum` of terms defines the linear predictors. Scalar nodes then refer to those by name.
C is the number of linear predictors.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product, repeat
from typing import Literal, NamedTuple

from regdesk.common.progress import iterate_cancellable
from regdesk.expressions.level_products import Indicator, split_level_factors
from regdesk.expressions.nodes import (
    CategoryIndicator,
    Expression,
    ExpressionNode,
    ImputedColumn,
    LevelKey,
    iterate_nodes,
)
from regdesk.table.levels import normalize_level

type ArithmeticOperator = Literal["+", "-", "*", "/"]
type ClassChoice = ThresholdChoice | ArgmaxChoice
type ScalarNode = (
    Constant
    | Reference
    | Negation
    | BinaryOperation
    | ExpNode
    | SumNode
    | MinimumNode
    | MaximumNode
    | ThresholdChoice
    | ArgmaxChoice
)


class InputValue(ExpressionNode, frozen=True):
    """The value of a numeric column that must not be missing, or its logarithm: an offset."""

    column_name: str
    is_logged: bool = False


class WeightedTerm(ExpressionNode, frozen=True):
    name: str
    weights: tuple[float, ...]  # (C,)
    operand: Expression | InputValue


@dataclass(frozen=True)
class Lookup:
    """The contribution of some categories: the weights of the row's levels, times `factor`.

    Each of `terms` is the product of one indicator for each of `column_names`, and of `factor`.
    """

    column_names: tuple[str, ...]
    terms: tuple[WeightedTerm, ...]
    factor: Expression | None = None

    @property
    def name(self) -> str:
        nodes = iterate_nodes(self.factor) if self.factor else ()
        factor_names = (node.column_name for node in nodes if isinstance(node, ImputedColumn))
        return "*".join([*self.column_names, *factor_names])

    @cached_property
    def weights_by_key(self) -> dict[tuple[LevelKey, ...], tuple[float, ...]]:
        """The weights (C,) of each combination of levels. Those of any other are zeros.

        Free text may give one level a term for each of its spellings. Their weights are summed.
        """
        table: dict[tuple[LevelKey, ...], tuple[float, ...]] = {}
        for term in iterate_cancellable(self.terms):
            assert not isinstance(term.operand, InputValue)
            indicators = split_level_factors(term.operand).indicators
            for entries in product(*map(_list_indicator_values, indicators)):
                key, values = zip(*entries, strict=True)
                scale, previous = math.prod(values), table.get(key, repeat(0.0))
                table[key] = tuple(
                    [old + scale * new for old, new in zip(previous, term.weights, strict=False)]
                )
        return table


class WeightedSum(ExpressionNode, frozen=True):
    """C sums over the same terms: names[c] = intercepts[c] + Σ weights[c] · operand."""

    names: tuple[str, ...]
    intercepts: tuple[float, ...]
    summands: tuple[WeightedTerm | Lookup, ...]


class Constant(ExpressionNode, frozen=True):
    value: float


class Reference(ExpressionNode, frozen=True):
    """The value of a named expression of the graph."""

    name: str


class Negation(ExpressionNode, frozen=True):
    operand: ScalarNode


class BinaryOperation(ExpressionNode, frozen=True):
    operator: ArithmeticOperator
    left: ScalarNode
    right: ScalarNode


class ExpNode(ExpressionNode, frozen=True):
    operand: ScalarNode


class SumNode(ExpressionNode, frozen=True):
    operands: tuple[ScalarNode, ...]


class MinimumNode(ExpressionNode, frozen=True):
    operands: tuple[ScalarNode, ...]


class MaximumNode(ExpressionNode, frozen=True):
    operands: tuple[ScalarNode, ...]


class ClassLabels(NamedTuple):
    labels: tuple[str, ...]
    is_numeric: bool = False  # whether the target held the classes as numbers

    @property
    def values(self) -> list[float | str]:
        """The classes in the type that the target held."""
        return [float(label) if self.is_numeric else label for label in self.labels]


class ThresholdChoice(ExpressionNode, frozen=True):
    """The second class where `operand` ≥ `threshold`, else the first."""

    operand: ScalarNode
    threshold: float
    classes: ClassLabels


class ArgmaxChoice(ExpressionNode, frozen=True):
    """The class whose operand is largest. A tie goes to the first."""

    operands: tuple[Reference, ...]
    classes: ClassLabels


def iterate_terms(weighted_sum: WeightedSum) -> Iterator[WeightedTerm]:
    """Yield the terms of `weighted_sum`, with each lookup expanded into its indicators."""
    for summand in weighted_sum.summands:
        yield from summand.terms if isinstance(summand, Lookup) else [summand]


def collect_referenced_names(node: ScalarNode) -> set[str]:
    """Return the names that `node` refers to directly."""
    match node:
        case Constant():
            return set()
        case Reference(name):
            return {name}
        case Negation(operand) | ExpNode(operand) | ThresholdChoice(operand):
            return collect_referenced_names(operand)
        case BinaryOperation(_, left, right):
            return collect_referenced_names(left) | collect_referenced_names(right)
        case SumNode() | MinimumNode() | MaximumNode() | ArgmaxChoice():
            return set().union(*map(collect_referenced_names, node.operands))
    raise TypeError(f"`node` must be a scalar node; got {type(node).__name__}.")


def _list_indicator_values(indicator: Indicator) -> list[tuple[LevelKey, float]]:
    """Return the keys for which `indicator` is not zero, each with its value."""
    values: dict[LevelKey, float] = {None: 1.0}
    if isinstance(indicator, CategoryIndicator):
        values = dict.fromkeys(map(normalize_level, indicator.levels), 1.0)
    if indicator.fill_value:
        values[...] = indicator.fill_value
    return list(values.items())
