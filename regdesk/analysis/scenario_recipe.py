"""Recomputes a scenario's formula columns when one of their sources changes."""

from collections.abc import Collection, Mapping

import numpy as np

from regdesk.analysis.input_sweeps import build_encoded_view, encode_input_column
from regdesk.common.errors import UserError
from regdesk.core.arrays import Array
from regdesk.expressions.nodes import LogNode
from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.recipe_steps import (
    RecipeStep,
    find_dependent_columns,
    find_history_columns,
    find_row_sources,
    get_recipe_steps,
    replay_steps,
    select_required_steps,
)
from regdesk.features.source_schemas import describe_source_columns
from regdesk.pipeline.validated_path import ValidatedPath


class ScenarioRecipe:
    """The steps that one row can replay. A lag, or a formula of free text, is a plain input."""

    def __init__(self, validated_path: ValidatedPath) -> None:
        design, input_names = validated_path.design, validated_path.input_names
        view = design.training_view
        schemas = [schema for schema in design.column_schemas if schema.name in input_names]
        steps = [step for step in get_recipe_steps(view) if step.is_row_wise]
        steps = list(select_required_steps(steps, input_names))
        free_names = {
            schema.name
            for schema in describe_source_columns(steps, view, schemas)
            if (schema.column_type == "category" and not schema.levels)
            or view.get_missing_mask(schema.name).all()
        }
        steps = [step for step in steps if free_names.isdisjoint(step.source_names)]
        self._steps: tuple[RecipeStep, ...] = select_required_steps(steps, input_names)
        self._source_schemas = describe_source_columns(self._steps, view, schemas)
        self._schemas = {schema.name: schema for schema in (*schemas, *self._source_schemas)}
        self._input_names = input_names
        history_names = find_history_columns(get_recipe_steps(view))
        self._lag_input_names = [name for name in history_names if name in input_names]
        self._logged_names = {
            term.column_names[0]
            for term in (validated_path.terms if self._steps else ())
            if isinstance(term.expression, LogNode)
        }

    @property
    def computed_names(self) -> list[str]:
        """The model's inputs that are computed, in dependency order."""
        return [step.name for step in self._steps if step.name in self._input_names]

    def insert_sources(self, input_schemas: list[ColumnSchema]) -> list[ColumnSchema]:
        """Return `input_schemas`, each followed by those of its sources that no term reads."""
        if not self._source_schemas:
            return input_schemas
        schemas = []
        for schema in input_schemas:
            names = self.list_sources([schema.name])
            schemas += [schema, *(item for item in self._source_schemas if item.name in names)]
        return list({schema.name: schema for schema in schemas}.values())

    def list_dependent_inputs(self, name: str) -> list[str]:
        names = find_dependent_columns(self._steps, [name])
        return [dependent_name for dependent_name in names if dependent_name in self._input_names]

    def list_sources(self, names: Collection[str]) -> set[str]:
        """Return the scenario's inputs that `names` are, or are computed from."""
        return {*find_row_sources(self._steps, name) for name in names} & self._schemas.keys()

    def compute_inputs(
        self,
        changed_values: Mapping[str, Array],
        fixed_values: Mapping[str, float],
        is_strict: bool = False,
    ) -> dict[str, Array]:
        """Return the encoded values (points,) of the model's inputs that `changed_values` affect.

        Unless `is_strict`, a computed value without a logarithm becomes the training minimum.
        """
        values = dict(changed_values)
        for name in self._lag_input_names:
            if np.isnan(values.get(name, 0.0)).any():
                raise UserError(
                    f"{name} is not known for this row, so it has no forecast. Start from another.",
                    code="unknown_lag",
                    column_name=name,
                )
        names = [
            name for name in find_dependent_columns(self._steps, values) if name in self._schemas
        ]
        if names:
            point_count = len(next(iter(values.values())))
            fixed_names = self.list_sources(names) - {*names, *values}
            columns = values | {
                name: np.full(point_count, fixed_values[name]) for name in fixed_names
            }
            steps = select_required_steps(self._steps, names)
            view = replay_steps(steps, build_encoded_view(self._schemas, columns))
            for name in names:
                schema = self._schemas[name]
                values[name] = encode_input_column(view, schema)
                if name in self._logged_names and not is_strict:
                    values[name] = np.where(values[name] <= 0, schema.minimum or 1, values[name])
        return {name: column for name, column in values.items() if name in self._input_names}
