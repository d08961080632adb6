"""The row that an exported calculator starts from, and the cached values of its formulas."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from regdesk.common.formatting import format_parsable
from regdesk.expressions.graph_evaluation import evaluate_term, look_up_weights
from regdesk.expressions.graph_nodes import InputValue, Lookup, WeightedTerm, iterate_terms
from regdesk.expressions.nodes import ExpressionEvaluator, ImputedColumn, iterate_nodes
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.input_alignment import build_table_view
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.table.table_view import TableView


class SummandValue(NamedTuple):
    value: float
    weights: tuple[float, ...]


class ExampleRow(NamedTuple):
    inputs: dict[str, float | str]  # also the formula columns; dates as days since 1970
    summand_values: list[SummandValue]
    named_values: dict[str, float]
    predicted_class: str  # empty for a regression


def evaluate_example_row(graph: PredictionGraph) -> ExampleRow:
    """Evaluate `graph` at each rounded mean and each first level, which reveals no training row."""
    terms = list(iterate_terms(graph.linear_predictors))
    means = {
        node.column_name: node.fill_value
        for term in terms
        if not isinstance(term.operand, InputValue)
        for node in iterate_nodes(term.operand)
        if isinstance(node, ImputedColumn)
    }
    inputs = {
        column.name: _select_example_value(column.schema, means.get(column.name))
        for column in graph.inputs
    }
    columns = {
        name: pd.Categorical([value or None]) if isinstance(value, str) else np.array([value])
        for name, value in inputs.items()
    }
    table_view = graph.prepare_rows(build_table_view(pd.DataFrame(columns, index=[0])))
    inputs |= {step.name: _get_computed_value(table_view, step.name) for step in graph.steps}
    frame = table_view.column_accessor.table.frame
    for column in graph.added_inputs:  # such a row has no prediction until its inputs are changed
        value = inputs[column.name]
        is_unusable = column.must_be_positive and isinstance(value, float) and value <= 0
        if is_unusable or not (column.allows_missing or isinstance(value, float)):
            frame[column.name] = column.schema.minimum
    table_view = build_table_view(frame)
    evaluator = graph.create_evaluator(table_view)
    named_arrays = graph.evaluate_definitions(list(graph.compute_linear_predictor(table_view)))
    predicted_class = ""
    if graph.decision is not None:
        responses = np.stack([named_arrays[name] for name in graph.responses])
        predicted_class = graph.decision.classes.labels[graph.choose_class_indices(responses)[0]]
    return ExampleRow(
        inputs,
        summand_values=[
            _evaluate_summand(summand, evaluator) for summand in graph.linear_predictors.summands
        ],
        named_values={name: np.asarray(values).item() for name, values in named_arrays.items()},
        predicted_class=predicted_class,
    )


def _evaluate_summand(
    summand: WeightedTerm | Lookup, evaluator: ExpressionEvaluator
) -> SummandValue:
    if isinstance(summand, WeightedTerm):
        return SummandValue(evaluate_term(summand, evaluator).item(), summand.weights)
    value = evaluator(summand.factor).item() if summand.factor else 1.0
    return SummandValue(value, tuple(look_up_weights(summand, evaluator)[:, 0].tolist()))


def _get_computed_value(table_view: TableView, name: str) -> float | str:
    if table_view.get_missing_mask(name)[0]:
        return ""
    if table_view.get_column_type(name) == "category":
        return table_view.get_category_codes(name).levels[0]
    return table_view.get_numeric_values(name).item()


def _select_example_value(schema: ColumnSchema, mean: float | None) -> float | str:
    if schema.minimum is None or schema.maximum is None:
        return schema.levels[0] if schema.levels else ""
    center = (schema.minimum + schema.maximum) / 2 if mean is None else mean
    rounded = (
        math.floor(center) if schema.column_type == "date" else float(format_parsable(center, 4))
    )
    return float(rounded if schema.minimum <= rounded <= schema.maximum else center)
