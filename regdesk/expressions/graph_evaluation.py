"""NumPy evaluation of the nodes of a prediction graph. C is the number of linear predictors."""

import operator
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from regdesk.common.progress import report_progress
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    BinaryOperation,
    Constant,
    ExpNode,
    InputValue,
    Lookup,
    MaximumNode,
    MinimumNode,
    Negation,
    Reference,
    ScalarNode,
    SumNode,
    ThresholdChoice,
    WeightedSum,
    WeightedTerm,
)
from regdesk.expressions.nodes import ExpressionEvaluator, LevelKey, compute_logarithm
from regdesk.table.table_view import FloatArray

_FUNCTIONS_BY_OPERATOR = frozendict(
    {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
)


def evaluate_weighted_sum(weighted_sum: WeightedSum, evaluator: ExpressionEvaluator) -> FloatArray:
    """Return the sums (C, rows) for the rows of `evaluator`."""
    table_view = evaluator.table_view
    sums = np.outer(weighted_sum.intercepts, np.ones(len(table_view)))
    for summand in weighted_sum.summands:
        report_progress()
        if isinstance(summand, Lookup):
            weights = look_up_weights(summand, evaluator)
            sums += weights * evaluator(summand.factor) if summand.factor else weights
        else:
            sums += np.outer(summand.weights, evaluate_term(summand, evaluator))
    return sums


def evaluate_term(term: WeightedTerm, evaluator: ExpressionEvaluator) -> FloatArray:
    """Return the value (rows,) of `term` before it is weighted."""
    if isinstance(term.operand, InputValue):
        name = term.operand.column_name
        values = evaluator.table_view.get_numeric_values(name)
        return compute_logarithm(values, name) if term.operand.is_logged else values
    return evaluator(term.operand)


def evaluate_scalar_node(node: ScalarNode, named_values: Mapping[str, FloatArray]) -> Any:
    """Return the elementwise value of `node`. A choice gives class indices, a constant a float."""
    evaluate = partial(evaluate_scalar_node, named_values=named_values)
    match node:
        case Constant(value):
            return value
        case Reference(name):
            return named_values[name]
        case Negation(operand):
            return -evaluate(operand)
        case BinaryOperation(symbol, left, right):
            return _FUNCTIONS_BY_OPERATOR[symbol](evaluate(left), evaluate(right))
        case ExpNode(operand):
            return np.exp(evaluate(operand))
        case SumNode(operands):
            return reduce(np.add, map(evaluate, operands))
        case MinimumNode(operands):
            return reduce(np.minimum, map(evaluate, operands))
        case MaximumNode(operands):
            return reduce(np.maximum, map(evaluate, operands))
        case ThresholdChoice(operand, threshold):
            return (evaluate(operand) >= threshold).astype(np.intp)
        case ArgmaxChoice(references):
            return np.stack([evaluate(reference) for reference in references], axis=-1).argmax(-1)
    raise TypeError(f"`node` must be a scalar node; got {type(node).__name__}.")


def look_up_weights(lookup: Lookup, evaluator: ExpressionEvaluator) -> FloatArray:
    """Return the weights (C, rows) of each row's levels, before `lookup.factor`."""
    keys: list[tuple[LevelKey, ...]] = [()]
    key_indices = np.zeros(len(evaluator.table_view), np.intp)
    for name in lookup.column_names:
        codes, level_keys = evaluator.encode_level_keys(name)
        count = len(level_keys)
        key_indices, pairs = pd.factorize(key_indices * count + codes % count)
        keys = [(*keys[pair // count], level_keys[pair % count]) for pair in pairs.tolist()]
    zeros = (0.0,) * len(lookup.terms[0].weights)
    weights = [lookup.weights_by_key.get(key, zeros) for key in keys]
    return np.reshape(weights, (-1, len(zeros))).T.take(key_indices, axis=1)
