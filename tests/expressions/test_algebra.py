"""Nodes built with the operators of `Symbol`."""

import operator

import pytest

from regdesk.expressions.algebra import Symbol, SymbolAlgebra
from regdesk.expressions.graph_evaluation import evaluate_scalar_node
from regdesk.expressions.graph_nodes import Reference

X = Symbol(Reference("x"))


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_operators_preserve_operand_order(operation):
    assert evaluate_scalar_node(operation(X, 2).node, {"x": 8.0}) == operation(8, 2)
    assert evaluate_scalar_node(operation(2, X).node, {"x": 8.0}) == operation(2, 8)


@pytest.mark.parametrize("name", ["bound", "not an identifier"])
def test_duplicate_or_invalid_name_is_refused(name):
    algebra = SymbolAlgebra()
    assert algebra.bind_name("bound", -X) == Symbol(Reference("bound"))
    with pytest.raises(ValueError, match=name):
        algebra.bind_name(name, X)
