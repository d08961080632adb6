"""A hypothetical row: its input values, their contributions, and sweeps of one input."""

import math
from collections import defaultdict
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from regdesk.analysis.input_sweeps import (
    InputSweep,
    build_input_grid,
    compute_typical_value,
    encode_input_column,
    find_frequent_levels,
    format_encoded_value,
    get_observed_values,
    sort_inputs_by_magnitude,
)
from regdesk.analysis.scenario_recipe import ScenarioRecipe
from regdesk.common.errors import UserError, build_not_found_error
from regdesk.common.formatting import format_parsable
from regdesk.core.arrays import Array
from regdesk.features.input_encoding import MAX_INPUT_MAGNITUDE, ColumnSchema
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import TableView

SWEEP_POINT_COUNT = 48
MAX_SWEPT_LEVEL_COUNT = 200  # the most frequent levels


class ScenarioSweep(NamedTuple):
    grid: Array  # (points,), the encoded values of the swept input
    input_sweep: InputSweep
    scenario_values: Array  # (terms,): the scenario's centered values of the swept terms

    def compute_changes(self, coefficients: Array) -> Array:
        """Return z (…, points) minus the scenario's z, for θ (…, n + 1)."""
        current = coefficients[..., self.input_sweep.term_indices + 1] @ self.scenario_values
        return self.input_sweep.multiply_coefficients(coefficients) - current[..., None]


class _CachedSweep(NamedTuple):
    key: str  # the `repr` of the input values, because NaN is not equal to itself
    sweep: InputSweep


class Scenario:
    """One encoded value for each input. The `input_sweeps` module defines the encoding.

    The inputs include the sources of formula columns. Changing one recomputes those columns.
    """

    def __init__(self, validated_path: ValidatedPath, row_index: int | None = None) -> None:
        """Start from the table row `row_index`, counted from 0, or else from typical values."""
        design = validated_path.design
        self.validated_path = validated_path
        self.recipe = ScenarioRecipe(validated_path)
        schemas = self.recipe.insert_sources(sort_inputs_by_magnitude(validated_path))
        self.column_schemas = {schema.name: schema for schema in schemas}
        self._row_view = None if row_index is None else _select_table_row(design, row_index)
        if self._row_view is None:
            values = [compute_typical_value(design, schema) for schema in schemas]
        else:
            values = [encode_input_column(self._row_view, schema)[0] for schema in schemas]
        self.encoded_values = dict(zip(self.column_schemas, values, strict=True))
        self.centered_term_values = np.zeros(len(design.terms))  # minus each term's mean
        if self.encoded_values:
            columns = {name: np.array([value]) for name, value in self.encoded_values.items()}
            if self._row_view is None:
                for name in self.recipe.computed_names:
                    del columns[name]
            self._set_inputs(self.recipe.compute_inputs(columns, self.encoded_values))

        self._frequent_levels = {
            schema.name: np.sort(find_frequent_levels(design, schema, MAX_SWEPT_LEVEL_COUNT))
            for schema in schemas
            if len(schema.levels) > MAX_SWEPT_LEVEL_COUNT
        }
        self._sweep_cache: dict[tuple[str, bool], _CachedSweep] = {}
        self._interacting_inputs = defaultdict[str, set[str]](set)
        for names in {term.column_names for term in validated_path.terms}:
            for name in names:
                self._interacting_inputs[name] |= set(names) - {name}
        for name in self.column_schemas:
            if dependent_names := self.recipe.list_dependent_inputs(name):
                self._interacting_inputs[name] |= self.recipe.list_sources(dependent_names).union(
                    *(self._interacting_inputs[item] for item in dependent_names)
                ) - {name, *dependent_names}

        # A sparse (inputs, terms) matrix of the fraction of each term attributed to each input.
        input_indices = {name: index for index, name in enumerate(self.column_schemas)}
        entries = [
            (input_indices[name], term_index, 1 / len(design.terms[term_index].column_names))
            for term_index in validated_path.term_indices.tolist()
            for name in design.terms[term_index].column_names
        ]
        entry_matrix = np.reshape(entries, (-1, 3)).T
        self._entry_inputs, self._entry_terms = entry_matrix[:2].astype(np.intp)
        self._entry_fractions = entry_matrix[2]

    def replace_value(self, name: str, value: Any) -> Self:
        """Return a copy in which the input `name` is `value`: a number, date, level or None."""
        if name not in self.column_schemas:
            raise build_not_found_error("input", name, self.column_schemas)
        encoded_value = encode_input_value(self.column_schemas[name], value)
        scenario = copy(self)
        scenario.encoded_values = self.encoded_values | {name: encoded_value}
        if self.recipe.list_dependent_inputs(name):
            changed_values = {name: np.array([encoded_value], float)}
            scenario._set_inputs(
                self.recipe.compute_inputs(changed_values, self.encoded_values, is_strict=True)
            )
        else:
            scenario._update_terms(scenario._get_sweep(name, encoded_value))
        return scenario

    def find_nearest_value(self, name: str, encoded_value: float) -> float | str:
        """Return a round number, date or level near `encoded_value`, in the training range."""
        schema = self.column_schemas[name]
        if schema.minimum is None or schema.maximum is None:
            return schema.levels[min(max(round(encoded_value), 0), len(schema.levels) - 1)]
        step_size = self.compute_step_size(name)
        rounded = round(encoded_value / step_size) * step_size
        value = float(format_parsable(min(max(rounded, schema.minimum), schema.maximum)))
        return format_encoded_value(schema, value) if schema.column_type == "date" else value

    def compute_step_size(self, name: str) -> float:
        """Return a power of ten near 1% of the input's range, and at least 1 for integers."""
        schema = self.column_schemas[name]
        low, high = build_input_grid(schema, 2)[[0, -1]]
        step_size = 10.0 ** (math.floor(math.log10(high - low or 1)) - 2)
        has_fractions = (get_observed_values(self.validated_path.design, schema) % 1).any()
        return step_size if has_fractions else max(step_size, 1.0)

    def is_out_of_range(self, name: str) -> bool:
        """Return whether the input is outside its training range, or is an unseen level."""
        schema, value = self.column_schemas[name], self.encoded_values[name]
        if schema.minimum is None or schema.maximum is None:
            return value == len(schema.levels)
        return value < schema.minimum or value > schema.maximum

    @property
    def design_vector(self) -> Array:
        """The scenario as a design matrix of one row: (n + 1, 1)."""
        term_means = self.validated_path.design.problem.split_statistics.term_means[-1]
        return np.append(1, self.centered_term_values + term_means)[:, None]

    def get_offset(self, result: ModelFit) -> float:
        """Return the starting row's offset. Return the mean if there is no row or it has none."""
        if result.config.offset_terms and self._row_view is not None:
            offset = 0.0
            for name, is_logged in result.config.offset_terms:
                value = float(self._row_view.get_numeric_values(name)[0])
                offset += (math.log(value) if value > 0 else math.nan) if is_logged else value
            if math.isfinite(offset):
                return offset
        return result.design.mean_offset

    def compute_linear_predictor(self, result: ModelFit) -> Array:
        """Return z (C, 1), including the offset."""
        return result.coefficients @ self.design_vector + self.get_offset(result)

    def compute_contributions(self, result: ModelFit, output_index: int) -> Array:
        """Return what each input adds to the mean z. A product is split equally among inputs."""
        term_contributions = result.coefficients[output_index, 1:] * self.centered_term_values
        entries = term_contributions[self._entry_terms] * self._entry_fractions
        return np.bincount(self._entry_inputs, entries, len(self.column_schemas)).astype(float)

    def sweep_input(self, name: str) -> ScenarioSweep:
        """Vary the input `name` across its training range, holding the others fixed."""
        sweep = self._get_sweep(name, None)
        grid = build_input_grid(self.column_schemas[name], SWEEP_POINT_COUNT)
        if (level_indices := self._frequent_levels.get(name)) is not None:
            grid, sweep = grid[level_indices], sweep.select_points(level_indices)
        return ScenarioSweep(grid, sweep, self.centered_term_values[sweep.term_indices])

    def _get_sweep(self, name: str, encoded_value: float | None) -> InputSweep:
        """Return the input's terms at `encoded_value`, or across its range if that is None.

        The latest sweep of each kind is cached for each input, because every redraw needs it.
        """
        interacting_values = [self.encoded_values[key] for key in self._interacting_inputs[name]]
        slot, key = (name, encoded_value is None), repr([encoded_value, *interacting_values])
        if (cached := self._sweep_cache.get(slot)) and cached.key == key:
            return cached.sweep
        if encoded_value is None:
            grid = build_input_grid(self.column_schemas[name], SWEEP_POINT_COUNT)
            is_date = self.column_schemas[name].column_type == "date"
            sweep = InputSweep.from_values(
                self.validated_path,
                self.recipe.compute_inputs({name: grid}, self.encoded_values),
                self.encoded_values,
                step_size=float(np.ptp(grid)) / SWEEP_POINT_COUNT if is_date else 0.0,
            )
        elif (
            encoded_value < len(self.column_schemas[name].levels) and name in self._frequent_levels
        ):
            sweep = self._get_sweep(name, None).select_points(np.array([int(encoded_value)]))
        else:
            sweep = InputSweep.from_values(
                self.validated_path, {name: np.array([encoded_value])}, self.encoded_values
            )
        self._sweep_cache[slot] = _CachedSweep(key, sweep)
        return sweep

    def _set_inputs(self, values: dict[str, Array]) -> None:
        """Take the encoded `values` (1,) of some of the model's inputs."""
        self.encoded_values |= {name: float(value[0]) for name, value in values.items()}
        self._update_terms(InputSweep.from_values(self.validated_path, values, self.encoded_values))

    def _update_terms(self, sweep: InputSweep) -> None:
        """Take the term values from a `sweep` of one point."""
        term_values = sweep.design_matrix.to_dense()[1:, 0] - sweep.term_means
        is_valid = np.abs(term_values) < MAX_INPUT_MAGNITUDE
        if not is_valid.all():
            term = self.validated_path.design.terms[sweep.term_indices[is_valid.argmin()]]
            raise UserError(
                f"The value is too large: the term {term.name} would exceed 1e100 in magnitude.",
                code="term_overflow",
                term_name=term.name,
            )
        self.centered_term_values = self.centered_term_values.copy()  # copies of `self` share it
        self.centered_term_values[sweep.term_indices] = term_values


def encode_input_value(schema: ColumnSchema, value: Any) -> float:
    if pd.isna(value):
        return np.nan
    if schema.column_type == "category":
        label = format_parsable(value) if isinstance(value, float) else str(value)
        if label in schema.levels:
            return schema.levels.index(label)
        key = normalize_level(label)
        for index, level in enumerate(schema.levels):
            if normalize_level(level) == key:
                return index
        raise build_not_found_error(f"level of “{schema.name}”", label, schema.levels)
    try:
        if schema.column_type == "date":
            return (np.datetime64(value, "s") - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        return float(value)
    except TypeError, ValueError:
        expected = "a date like 2024-01-31" if schema.column_type == "date" else "a number"
        raise UserError(
            f"“{schema.name}” needs {expected}, not “{value}”.",
            code="invalid_input_value",
            column_name=schema.name,
            column_type=schema.column_type,
            value=value,
        ) from None


def _select_table_row(design: ModelDesign, row_index: int) -> TableView:
    column_accessor = design.training_view.column_accessor
    row_count = len(column_accessor.table.frame)
    if not (isinstance(row_index, Integral) and 0 <= row_index < row_count):
        raise UserError(
            f"There is no row {row_index + 1:,}: the table has {row_count:,}.",
            code="row_not_found",
            row_number=row_index + 1,
            row_count=row_count,
        )
    return TableView(column_accessor, np.array([row_index]))
