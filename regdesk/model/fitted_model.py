"""A standalone fitted model: everything that prediction needs, and no training rows.

C is the number of linear predictors.
"""

from functools import cached_property

import msgspec

from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.config.stages import OffsetTerm, list_offset_terms
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.families.base import Family
from regdesk.expressions.graph_nodes import ClassLabels, InputValue, WeightedTerm
from regdesk.expressions.nodes import Expression, LogNode, iterate_nodes
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.recipe_steps import RecipeStep, select_required_steps
from regdesk.model.history_inputs import mark_history_inputs, require_lag_values
from regdesk.model.input_cleaning import InputColumn, describe_input_columns
from regdesk.model.prediction_graph import (
    PredictionGraph,
    build_decision,
    build_linear_predictors,
    build_response_nodes,
)
from regdesk.table.table_view import TableView


class TermCoefficient(msgspec.Struct, frozen=True, gc=False):
    term_name: str
    values: tuple[float, ...]  # (C,), in the term's original units
    term_std: float
    column_names: tuple[str, ...]
    expression: Expression


class FittedModel(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """The content of a model file.

    Attributes:
        target: Its levels are the classes. Of two, the second is the positive class.
        smearing_factor: For a log target, the prediction is smearing_factor · exp(z).
        smearing_curve: A function s, if the factor varies: exp(z) becomes exp(z + s(z)).
        threshold: The lowest probability at which the positive class is predicted.
        column_schemas: The columns that the terms use, the offset column, and the raw columns
            that `recipe` reads.
        recipe: The steps that compute the added columns among those, and an added target.
        unnamed_columns: All columns of the training file in order, if it had no header.
        offset_column: The column that is added to the linear predictor.
        exposure_column: The column whose logarithm is added to it.
    """

    family: Family
    target: ColumnSchema
    lam: float
    is_converged: bool
    status: str
    notices: tuple[str, ...]
    intercept: tuple[float, ...]
    coefficients: tuple[TermCoefficient, ...]
    smearing_factor: float | None
    smearing_curve: PiecewiseLinear | None = None
    threshold: float
    column_schemas: tuple[ColumnSchema, ...]
    recipe: tuple[RecipeStep, ...] = ()
    read_options: ReadOptions
    unnamed_columns: tuple[str, ...] = ()
    offset_column: str | None = None
    exposure_column: str | None = None
    config: FitConfig

    @property
    def offset_terms(self) -> tuple[OffsetTerm, ...]:
        return list_offset_terms(self.offset_column, self.exposure_column)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.levels

    @property
    def class_values(self) -> list[float | str]:
        """The classes in the type that the target held."""
        return self._class_labels.values

    @property
    def nonzero_coefficients(self) -> list[TermCoefficient]:
        return [coefficient for coefficient in self.coefficients if any(coefficient.values)]

    @property
    def required_columns(self) -> list[ColumnSchema]:
        """The columns that the non-zero terms and the offset read."""
        names = {
            name for coefficient in self.nonzero_coefficients for name in coefficient.column_names
        }
        names.update(term.column_name for term in self.offset_terms)
        return [schema for schema in self.column_schemas if schema.name in names]

    @property
    def output_column_names(self) -> list[str]:
        """The names of the columns that scoring adds, except the flags."""
        return list(self.prediction_graph.outputs)

    @cached_property
    def prediction_graph(self) -> PredictionGraph:
        term_inputs = self._describe_term_inputs()
        steps = select_required_steps(self.recipe, (column.name for column in term_inputs))
        added_names = {step.name for step in steps}
        inputs = [column for column in term_inputs if column.name not in added_names]
        if steps:
            input_names = {column.name for column in inputs}
            inputs += (
                item for item in self.describe_sources(steps) if item.name not in input_names
            )
        linear_predictors = build_linear_predictors(self.intercept, self._list_terms(), term_inputs)
        intermediates, responses = build_response_nodes(
            self.family.link, linear_predictors.names, self.smearing_factor, self.smearing_curve
        )
        decision = None
        if self.family.is_classifier:
            decision = build_decision(list(responses), self._class_labels, self.threshold)
        return PredictionGraph(
            target_name=self.target.name,
            inputs=mark_history_inputs(inputs, steps, [column.name for column in term_inputs]),
            steps=steps,
            added_inputs=tuple(
                # A computed value is never a marker or code, even if it is spelled like one.
                msgspec.structs.replace(column, aliases=(), missing_markers=("",), missing_codes=())
                for column in require_lag_values(term_inputs, steps)
                if column.name in added_names
            ),
            reserved_names=tuple(schema.name for schema in (*self.column_schemas, self.target)),
            linear_predictors=linear_predictors,
            intermediates=intermediates,
            responses=responses,
            decision=decision,
        )

    def describe_sources(self, steps: tuple[RecipeStep, ...]) -> list[InputColumn]:
        """Return the raw columns that `steps` read."""
        names = {*step.source_names for step in steps} - {step.name for step in steps}
        schemas = [schema for schema in self.column_schemas if schema.name in names]
        return [
            msgspec.structs.replace(column, is_term_input=False)
            for column in describe_input_columns(schemas, self.read_options, (), ())
        ]

    def compute_linear_predictor(self, table_view: TableView) -> Array:
        """Return z = θ₀ + Σ θⱼxⱼ + offset (C, rows) for the cleaned rows of `table_view`."""
        return self.prediction_graph.compute_linear_predictor(table_view)

    def apply_inverse_link(self, linear_predictor: Array) -> Array:
        """Return values in the target's units, or probabilities, in the shape of z (C, rows)."""
        return self.prediction_graph.compute_responses(linear_predictor)

    def predict_class_indices(self, probabilities: Array) -> IndexArray:
        """Return each row's class index (rows,) for `probabilities` (C, rows)."""
        return self.prediction_graph.choose_class_indices(probabilities)

    @property
    def _class_labels(self) -> ClassLabels:
        return ClassLabels(self.classes, is_numeric=self.target.column_type == "number")

    def _describe_term_inputs(self) -> tuple[InputColumn, ...]:
        log_column_names = {
            node.operand.column_name
            for coefficient in self.nonzero_coefficients
            for node in iterate_nodes(coefficient.expression)
            if isinstance(node, LogNode)
        }
        return describe_input_columns(
            self.required_columns, self.read_options, log_column_names, self.offset_terms
        )

    def _list_terms(self) -> list[WeightedTerm]:
        """Return the non-zero terms, then the offset as a term with a weight of 1."""
        terms = [
            WeightedTerm(coefficient.term_name, coefficient.values, coefficient.expression)
            for coefficient in self.nonzero_coefficients
        ]
        weights = (1.0,) * len(self.intercept)
        for term in self.offset_terms:
            terms.append(WeightedTerm(f"{term} (offset)", weights, InputValue(*term)))
        return terms
