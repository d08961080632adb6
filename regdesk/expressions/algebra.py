"""Symbolic arithmetic, which turns a link's formula for arrays into graph nodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from regdesk.expressions.graph_nodes import (
    ArithmeticOperator,
    BinaryOperation,
    Constant,
    ExpNode,
    MaximumNode,
    MinimumNode,
    Negation,
    Reference,
    ScalarNode,
    SumNode,
)

type Operand = Symbol | float


@dataclass(frozen=True)
class Symbol:
    """A node with arithmetic operators, each of which builds a larger node."""

    node: ScalarNode

    def __neg__(self) -> Symbol:
        return Symbol(Negation(self.node))

    def __add__(self, other: Operand) -> Symbol:
        return _build_operation("+", self, other)

    def __radd__(self, other: Operand) -> Symbol:
        return _build_operation("+", other, self)

    def __sub__(self, other: Operand) -> Symbol:
        return _build_operation("-", self, other)

    def __rsub__(self, other: Operand) -> Symbol:
        return _build_operation("-", other, self)

    def __mul__(self, other: Operand) -> Symbol:
        return _build_operation("*", self, other)

    def __rmul__(self, other: Operand) -> Symbol:
        return _build_operation("*", other, self)

    def __truediv__(self, other: Operand) -> Symbol:
        return _build_operation("/", self, other)

    def __rtruediv__(self, other: Operand) -> Symbol:
        return _build_operation("/", other, self)


class SymbolAlgebra:
    """The `Algebra` of `regdesk.core.families.links`, over symbols.

    Attributes:
        definitions: The nodes given to `bind_name`. Each refers only to earlier ones.
    """

    def __init__(self) -> None:
        self.definitions: dict[str, ScalarNode] = {}

    def compute_exp(self, value: Symbol) -> Symbol:
        return Symbol(ExpNode(value.node))

    def clip_above(self, value: Symbol, limit: float) -> Symbol:
        return Symbol(MinimumNode(_convert_to_nodes([value, limit])))

    def compute_maximum(self, values: Sequence[Symbol]) -> Symbol:
        return Symbol(MaximumNode(_convert_to_nodes(values)))

    def compute_sum(self, values: Sequence[Symbol]) -> Symbol:
        return Symbol(SumNode(_convert_to_nodes(values)))

    def bind_name(self, name: str, value: Symbol) -> Symbol:
        if name in self.definitions or not name.isidentifier():
            raise ValueError(f"`name` must be an identifier that is not yet bound; got {name!r}.")
        self.definitions[name] = value.node
        return Symbol(Reference(name))


def _build_operation(operator: ArithmeticOperator, left: Operand, right: Operand) -> Symbol:
    return Symbol(BinaryOperation(operator, *_convert_to_nodes([left, right])))


def _convert_to_nodes(operands: Iterable[Operand]) -> tuple[ScalarNode, ...]:
    return tuple(
        operand.node if isinstance(operand, Symbol) else Constant(float(operand))
        for operand in operands
    )
