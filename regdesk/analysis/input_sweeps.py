"""The linear predictor as one or two inputs vary and the others are held fixed.

An input's encoded value is a number, days since 1970, or an index into its levels. NaN means
missing, and the index after the last level means a level that the training rows did not have.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regdesk.common.formatting import format_parsable
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.expressions.calendar_parts import convert_days_to_dates
from regdesk.expressions.nodes import DAYS_PER_YEAR, CalendarIndicator, Expression, SeasonalWave
from regdesk.features.design_matrix import build_design_matrix
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.input_alignment import UNSEEN_LEVEL
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView

MISSING_VALUE_LABEL = "(missing)"
UNSEEN_LEVEL_LABEL = "(unseen)"


@dataclass(frozen=True, eq=False)
class InputSweep:
    """The terms of the swept inputs. Every other term, and the offset, is held at its mean."""

    term_indices: IndexArray  # into the design's terms
    design_matrix: DesignMatrix  # (1 + terms, points): the intercept, then those terms unshifted
    term_means: Array  # (terms,)

    @classmethod
    def from_values(
        cls,
        validated_path: ValidatedPath,
        values: dict[str, Array],
        fixed_values: Mapping[str, float] | None = None,
        step_size: float = 0.0,
    ) -> Self:
        """Evaluate the terms at the encoded `values` (points,) of each swept input.

        An input that shares a term with a swept one is held at `fixed_values`, or else at its
        typical value. Weekday and month terms are held at their means if points `step_size` days
        apart would skip some of them.
        """
        design = validated_path.design
        schemas = {schema.name: schema for schema in design.column_schemas}
        terms = {
            index: term
            for index in validated_path.term_indices.tolist()
            if not values.keys().isdisjoint((term := design.terms[index]).column_names)
            and step_size <= _get_max_step_size(term.expression)
        }
        fixed_names = {name for term in terms.values() for name in term.column_names} - set(values)
        fixed_values = fixed_values or {
            name: compute_typical_value(design, schemas[name]) for name in fixed_names
        }
        point_count = len(next(iter(values.values())))
        columns = values | {name: np.full(point_count, fixed_values[name]) for name in fixed_names}
        view, shifts = build_encoded_view(schemas, columns), np.zeros(len(terms))
        matrix, _ = build_design_matrix(
            list(terms.values()), view, shifts, design.known_levels, math.inf
        )
        problem, term_indices = design.problem, np.array(list(terms), np.intp)
        term_means = problem.training_data.term_shifts + problem.split_statistics.term_means[-1]
        return cls(term_indices, matrix, term_means[term_indices])

    @classmethod
    def from_grid(
        cls,
        validated_path: ValidatedPath,
        schema: ColumnSchema,
        point_count: int,
        fixed_values: Mapping[str, float] | None = None,
    ) -> Self:
        """Evaluate the terms on `build_input_grid(schema, point_count)`."""
        grid = build_input_grid(schema, point_count)
        step_size = float(np.ptp(grid)) / point_count
        return cls.from_values(validated_path, {schema.name: grid}, fixed_values, step_size)

    def select_points(self, point_indices: IndexArray) -> Self:
        return replace(self, design_matrix=self.design_matrix.select_rows(point_indices))

    def compute_deviations(self, result: ModelFit) -> Array:
        """Return z minus its mean over the training rows (C, points)."""
        return self.multiply_coefficients(result.coefficients)

    def multiply_coefficients(self, coefficients: Array) -> Array:
        """Return Σ θⱼ(xⱼ − x̄ⱼ) (…, points) over the swept terms, for θ (…, n + 1)."""
        selected = coefficients[..., np.append(0, self.term_indices + 1)]
        selected[..., 0] = -(selected[..., 1:] @ self.term_means)
        return self.design_matrix.multiply_coefficients(selected)

    def compute_linear_predictor(self, result: ModelFit) -> Array:
        """Return z (C, points), including the mean offset."""
        return compute_mean_linear_predictor(result)[:, None] + self.compute_deviations(result)


def compute_mean_linear_predictor(result: ModelFit) -> Array:
    """Return z (C,) with every term and the offset at its mean."""
    return result.scaled_intercepts + result.design.mean_offset


def get_model_inputs(validated_path: ValidatedPath) -> list[ColumnSchema]:
    names = validated_path.input_names
    return [schema for schema in validated_path.design.column_schemas if schema.name in names]


def compute_term_magnitudes(validated_path: ValidatedPath) -> Array:
    """Return each term's largest |scaled θ| over the outputs, at the λ of minimum error."""
    min_error_index = validated_path.path_fits.min_error_index
    return np.abs(validated_path.scaled_coefficient_path[min_error_index]).max(axis=0)


def sort_inputs_by_magnitude(validated_path: ValidatedPath) -> list[ColumnSchema]:
    """Return the inputs by falling approximate importance, in an order independent of λ."""
    totals = defaultdict[str, float](float)
    magnitudes = compute_term_magnitudes(validated_path).tolist()
    for term, magnitude in zip(validated_path.terms, magnitudes, strict=True):
        totals[term.column_names[0]] += magnitude
    return sorted(get_model_inputs(validated_path), key=lambda schema: -totals[schema.name])


def build_encoded_view(
    schemas: Mapping[str, ColumnSchema], columns: Mapping[str, Array]
) -> TableView:
    """Return a table of the encoded `columns`."""
    decoded = {name: _decode_column(schemas[name], column) for name, column in columns.items()}
    return TableView(ColumnAccessor(Table(pd.DataFrame(decoded))))


def encode_input_column(table_view: TableView, schema: ColumnSchema) -> Array:
    if schema.column_type != "category":
        return table_view.get_numeric_values(schema.name)
    codes, levels = table_view.get_category_codes(schema.name)
    indices_by_level = {level: index for index, level in enumerate(schema.levels)}
    values_by_code = [indices_by_level.get(level, len(indices_by_level)) for level in levels]
    return np.array([*values_by_code, np.nan])[codes]


def get_observed_values(design: ModelDesign, schema: ColumnSchema) -> Array:
    """Return the non-missing encoded values of a sample of the training rows."""
    values = encode_input_column(design.subsample_view, schema)
    if np.isnan(values).all():
        values = encode_input_column(design.training_view, schema)
    return values[~np.isnan(values)]


def find_frequent_levels(design: ModelDesign, schema: ColumnSchema, count: int) -> IndexArray:
    """Return the indices of the `count` levels with most training rows, in falling order."""
    values = encode_input_column(design.training_view, schema)
    row_counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
    return np.argsort(-row_counts, kind="stable")[:count]


def compute_typical_value(design: ModelDesign, schema: ColumnSchema) -> float:
    """Return the median, rounded for display, or the index of the most frequent level."""
    values = get_observed_values(design, schema)
    if schema.column_type == "category":
        return float(np.bincount(values.astype(np.intp)).argmax()) if len(values) else np.nan
    median_index, std = len(values) // 2, values.std()
    median = float(np.partition(values, median_index)[median_index])
    rounded = round(median, 2 - math.floor(math.log10(std))) if std > 1e-290 else median
    return rounded if median % 1 and values.min() <= rounded <= values.max() else median


def format_encoded_value(schema: ColumnSchema, encoded_value: float) -> str:
    if np.isnan(encoded_value):
        return MISSING_VALUE_LABEL
    if schema.column_type == "category":
        index = int(encoded_value)
        return schema.levels[index] if index < len(schema.levels) else UNSEEN_LEVEL_LABEL
    if schema.column_type == "date":
        return str(np.datetime64(int(encoded_value // 1), "D"))
    return format_parsable(encoded_value, 10)


def build_input_grid(schema: ColumnSchema, point_count: int) -> Array:
    """Return `point_count` encoded values across the training range, or the index of each level."""
    if schema.minimum is None or schema.maximum is None:
        return np.arange(len(schema.levels), dtype=float)
    return np.linspace(schema.minimum, schema.maximum, point_count)


def _get_max_step_size(expression: Expression) -> float:
    """Return the largest step, in days, that cannot skip the period that `expression` indicates."""
    if isinstance(expression, CalendarIndicator):
        return {"hour": 1 / 24, "weekday": 1, "month": 28}[expression.part]
    if isinstance(expression, SeasonalWave):
        return DAYS_PER_YEAR / (3 * expression.harmonic)
    return math.inf


def _decode_column(schema: ColumnSchema, encoded_values: Array) -> ArrayLike | pd.Categorical:
    if schema.column_type == "category":
        codes = np.nan_to_num(encoded_values, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, pd.Index([*schema.levels, UNSEEN_LEVEL]))
    if schema.column_type == "date":
        return convert_days_to_dates(encoded_values)
    return encoded_values
