"""The named expressions from a model's inputs to its outputs.

    inputs -> recipe steps -> linear predictors z -> intermediates -> responses h -> decision

Scoring evaluates the graph with NumPy, and the Python, SQL and Excel backends print it.
C is the number of linear predictors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import Array, IndexArray
from regdesk.core.families.links import Link
from regdesk.expressions.algebra import Symbol, SymbolAlgebra
from regdesk.expressions.graph_evaluation import evaluate_scalar_node, evaluate_weighted_sum
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    ClassChoice,
    ClassLabels,
    InputValue,
    Lookup,
    Reference,
    ScalarNode,
    ThresholdChoice,
    WeightedSum,
    WeightedTerm,
)
from regdesk.expressions.level_products import split_level_factors
from regdesk.expressions.nodes import Expression, ExpressionEvaluator, ProductNode
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.features.input_encoding import collect_known_levels
from regdesk.features.recipe_steps import RecipeStep, replay_steps
from regdesk.model.input_cleaning import InputColumn
from regdesk.table.table_view import TableView


@dataclass(frozen=True, kw_only=True)
class PredictionGraph:
    """Each named expression refers only to names that are defined before it.

    Attributes:
        target_name: The column that the model predicts.
        inputs: The columns that new rows must have, each with its cleaning.
        steps: The recipe steps that compute `added_inputs`, in dependency order.
        added_inputs: The columns of `steps` that the terms read.
        reserved_names: The model's columns. If both x and X are among them, neither matches the
            other in new rows.
        linear_predictors: Defines z for each output.
        intermediates: Values that the responses share.
        responses: h for each output: a value in the target's units, or a probability.
        decision: Chooses the class from the responses. It is None for a regression.
    """

    target_name: str
    inputs: tuple[InputColumn, ...]
    steps: tuple[RecipeStep, ...] = ()
    added_inputs: tuple[InputColumn, ...] = ()
    reserved_names: tuple[str, ...] = ()
    linear_predictors: WeightedSum
    intermediates: Mapping[str, ScalarNode] = frozendict()
    responses: Mapping[str, ScalarNode]
    decision: ClassChoice | None = None

    @property
    def definitions(self) -> dict[str, ScalarNode]:
        """The named expressions after the linear predictors, in dependency order."""
        return {**self.intermediates, **self.responses}

    @property
    def term_inputs(self) -> tuple[InputColumn, ...]:
        """The columns that the terms read."""
        return *(column for column in self.inputs if column.is_term_input), *self.added_inputs

    @property
    def missing_codes(self) -> dict[str, tuple[float, ...]]:
        """The numbers that mean a missing value, by input."""
        return {column.name: column.missing_codes for column in self.inputs}

    @property
    def response_classes(self) -> tuple[str, ...]:
        """The class of which each response is the probability. Empty for a regression."""
        return self.decision.classes.labels[-len(self.responses) :] if self.decision else ()

    @property
    def outputs(self) -> dict[str, ScalarNode]:
        """The columns that scoring adds, by name. The prediction is the first."""
        references = [Reference(name) for name in self.responses]
        if self.decision is None:
            return {"prediction": references[0]}
        if len(references) == 1:
            return {"prediction": self.decision, "probability": references[0]}
        names = [f"probability_{label}" for label in self.response_classes]
        return {"prediction": self.decision, **dict(zip(names, references, strict=True))}

    def prepare_rows(self, table_view: TableView) -> TableView:
        """Return `table_view` with the columns of `steps`. One that it has already is kept."""
        return replay_steps(self.steps, table_view)

    def create_evaluator(self, table_view: TableView) -> ExpressionEvaluator:
        known_levels = collect_known_levels(column.schema for column in self.term_inputs)
        return ExpressionEvaluator(self.prepare_rows(table_view), known_levels)

    def compute_linear_predictor(self, table_view: TableView) -> Array:
        """Return z (C, rows) for the cleaned rows of `table_view`."""
        return evaluate_weighted_sum(self.linear_predictors, self.create_evaluator(table_view))

    def evaluate_definitions(self, linear_predictors: Sequence[Array]) -> dict[str, Array]:
        """Return the value of every name, given C arrays of one shape for z."""
        named_values = dict(zip(self.linear_predictors.names, linear_predictors, strict=True))
        for name, node in self.definitions.items():
            named_values[name] = evaluate_scalar_node(node, named_values)
        return named_values

    def compute_responses(self, linear_predictor: Array) -> Array:
        """Return h (C, rows) for z (C, rows). If C is 1, z may have any shape."""
        if len(self.linear_predictors.names) == len(self.responses) == 1:
            return self.evaluate_definitions([linear_predictor])[next(iter(self.responses))]
        named_values = self.evaluate_definitions(list(linear_predictor))
        return np.stack([named_values[name] for name in self.responses])

    def choose_class_indices(self, responses: Array) -> IndexArray:
        """Return each row's class index (rows,) for h (C, rows)."""
        assert self.decision is not None
        named_values = dict(zip(self.responses, responses, strict=True))
        return evaluate_scalar_node(self.decision, named_values)


class ResponseNodes(NamedTuple):
    intermediates: Mapping[str, ScalarNode]
    responses: Mapping[str, ScalarNode]


def build_linear_predictors(
    intercepts: tuple[float, ...], terms: Sequence[WeightedTerm], inputs: Sequence[InputColumn]
) -> WeightedSum:
    """Return z0, z1, …, with terms that differ only in their levels merged into a lookup."""
    category_names = {column.name for column in inputs if column.column_type == "category"}
    members: dict[tuple[tuple[str, ...], tuple[Expression, ...]], list[WeightedTerm]] = {}
    slots: list[WeightedTerm | tuple[tuple[str, ...], tuple[Expression, ...]]] = []
    for term in terms:
        if category_names and not isinstance(term.operand, InputValue):
            names, _, factors = split_level_factors(term.operand)
            if names and category_names.issuperset(names):
                if (names, factors) not in members:
                    slots.append((names, factors))  # the position of the lookup
                members.setdefault((names, factors), []).append(term)
                continue
        slots.append(term)
    lookups = {
        (names, factors): Lookup(names, tuple(group), ProductNode(factors) if factors else None)
        for (names, factors), group in members.items()
    }
    return WeightedSum(
        names=tuple(f"z{index}" for index in range(len(intercepts))),
        intercepts=intercepts,
        summands=tuple(lookups[slot] if isinstance(slot, tuple) else slot for slot in slots),
    )


def build_response_nodes(
    link: Link,
    linear_predictor_names: Sequence[str],
    smearing_factor: float | None,
    smearing_curve: PiecewiseLinear | None = None,
) -> ResponseNodes:
    """Return h0, h1, …: the inverse of `link`, multiplied by any `smearing_factor`."""
    algebra = SymbolAlgebra()
    linear_predictors = [Symbol(Reference(name)) for name in linear_predictor_names]
    if smearing_curve is not None:
        (z,) = linear_predictors
        shift = algebra.bind_name("smearing_shift", smearing_curve.build_symbol(z, algebra))
        linear_predictors = [z + shift]
    symbols = link.compute_inverse(linear_predictors, algebra)
    if smearing_factor is not None:
        symbols = [smearing_factor * symbol for symbol in symbols]
    responses = {f"h{index}": symbol.node for index, symbol in enumerate(symbols)}
    return ResponseNodes(frozendict(algebra.definitions), frozendict(responses))


def build_decision(
    response_names: Sequence[str], classes: ClassLabels, threshold: float
) -> ClassChoice:
    """Return the rule that compares one probability with `threshold`, or takes the largest."""
    probabilities = tuple(map(Reference, response_names))
    if len(probabilities) == 1:
        return ThresholdChoice(probabilities[0], threshold, classes)
    return ArgmaxChoice(probabilities, classes)
