"""The actual values of a formula target in scored rows, for comparison with the predictions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from regdesk.features.recipe_steps import RecipeStep, replay_steps, select_required_steps
from regdesk.model.cell_conversion import ColumnConverter
from regdesk.model.input_alignment import build_table_view, find_matching_columns
from regdesk.model.scoring_input import ScoringSource
from regdesk.readers import Cells
from regdesk.table.levels import normalize_level


class ComputedTarget(NamedTuple):
    steps: tuple[RecipeStep, ...]  # the last computes the target
    converters: list[ColumnConverter]
    classes: tuple[str, ...]

    @classmethod
    def from_source(cls, source: ScoringSource) -> ComputedTarget | None:
        """Return None unless the target is a formula of columns that `source` has."""
        model = source.model
        steps = select_required_steps(model.recipe, [model.target.name])
        columns = model.describe_sources(steps)
        names = find_matching_columns(model, [item.schema for item in columns], source.column_names)
        if not (columns and len(names) == len(columns) and all(s.is_row_wise for s in steps)):
            return None
        converters = [
            ColumnConverter(item, names[item.name], source.conventions) for item in columns
        ]
        return cls(steps, converters, model.classes)

    def compute_values(self, cells: Mapping[str, Cells]) -> Any:
        """Return numbers (rows,) or, for a classifier, a Categorical of the model's classes."""
        columns = {
            converter.column.name: converter.convert_column(cells[converter.source_name]).values
            for converter in self.converters
        }
        table_view = replay_steps(self.steps, build_table_view(pd.DataFrame(columns)))
        if not self.classes:
            return table_view.get_numeric_values(self.steps[-1].name)
        codes, levels = table_view.get_category_codes(self.steps[-1].name)
        indices_by_key = {normalize_level(label): index for index, label in enumerate(self.classes)}
        class_indices = pd.Index(
            [*(indices_by_key.get(normalize_level(x), -1) for x in levels), -1]
        )
        return pd.Categorical.from_codes(class_indices.take(codes), pd.Index(self.classes))
