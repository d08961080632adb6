"""The recipe step that computes a column from a formula."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property, partial

import msgspec
import numpy as np
import pandas as pd

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.config.formula_tokens import FormulaError, list_formula_columns
from regdesk.config.read_options import ColumnType
from regdesk.expressions.calendar_parts import convert_days_to_dates
from regdesk.expressions.formula_evaluation import evaluate_formula
from regdesk.expressions.formula_nodes import (
    ColumnValue,
    FormulaNode,
    FunctionCall,
    LiteralValue,
    iterate_formula_nodes,
)
from regdesk.expressions.formula_parser import parse_formula
from regdesk.features.recipe_steps import StepOutput, StepPlan
from regdesk.table.levels import clean_level, normalize_level
from regdesk.table.table_view import CategoryCodes, TableView


class FormulaSource(msgspec.Struct, frozen=True):
    name: str
    column_type: ColumnType
    missing_codes: tuple[float, ...] = ()  # numbers that the formula reads as missing


class FormulaStep(msgspec.Struct, frozen=True, dict=True):
    """A `RecipeStep`. A model stores the formula as text, and parses it again."""

    name: str
    formula: str
    sources: tuple[FormulaSource, ...]

    is_row_wise = True

    @property
    def source_names(self) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources)

    @property
    def description(self) -> str:
        return " ".join(self.formula.strip().removeprefix("=").split())

    @property
    def missing_codes(self) -> dict[str, tuple[float, ...]]:
        return {source.name: source.missing_codes for source in self.sources}

    @property
    def column_type(self) -> ColumnType:
        value_type = self.expression.value_type
        return "category" if value_type == "text" else value_type

    @cached_property
    def expression(self) -> FormulaNode:
        return parse_formula(self.formula, {item.name: item.column_type for item in self.sources})

    def compute_column(self, table_view: TableView) -> StepOutput:
        values, row_indices = evaluate_formula(
            self.expression, table_view.mask_values(self.missing_codes)
        )
        notices = (self._build_undefined_notice(row_indices),) if len(row_indices) else ()
        if isinstance(values, CategoryCodes):
            return StepOutput(_build_category(values), notices)
        column = convert_days_to_dates(values) if self.column_type == "date" else values
        return StepOutput(pd.Series(column, copy=False), notices)

    def _build_undefined_notice(self, row_indices: np.ndarray) -> Notice:
        return Notice(
            f"{self.name} is missing in {format_count(len(row_indices), 'row')} "
            f"({format_list(row_indices[:4] + 1)}{', …' * (len(row_indices) > 4)}), where its "
            "formula is undefined, as a division by zero or the log of a negative number is.",
            column_names=(self.name,),
            row_indices=row_indices,
            code="formula_undefined",
            details={"row_count": len(row_indices)},
        )


def plan_formula_step(name: str, formula: str, column_names: Collection[str]) -> StepPlan:
    """`column_names` are those of the table and of all steps."""
    try:
        source_names = list_formula_columns(formula, column_names)
    except FormulaError as error:
        raise error.add_column_name(name) from None
    return StepPlan(name, source_names, partial(_fit_formula_step, name, formula, column_names))


def _fit_formula_step(
    name: str, formula: str, column_names: Collection[str], table_view: TableView
) -> FormulaStep:
    accessor = table_view.column_accessor
    # Columns of later steps are not sources. They are listed to resolve and suggest names.
    column_types = {item: accessor.column_types.get(item, "number") for item in column_names}
    try:
        expression = parse_formula(formula, column_types)
    except FormulaError as error:
        raise error.add_column_name(name) from None
    tested_values = _collect_tested_values(expression)
    sources = tuple(
        FormulaSource(
            source_name,
            "category" if column_types[source_name] == "text" else column_types[source_name],
            tuple(
                code
                for code in accessor.missing_codes.get(source_name, ())
                if (source_name, code) not in tested_values
            ),
        )
        for source_name in list_formula_columns(formula, column_names)
    )
    return FormulaStep(name, formula, sources)


def _collect_tested_values(expression: FormulaNode) -> set[tuple[str, object]]:
    """Return each column with a literal that it is compared with, as in `days = 999`.

    Such a formula handles that code itself, so it must not read it as missing.
    """
    pairs = set[tuple[str, object]]()
    for node in iterate_formula_nodes(expression):
        match node:
            case FunctionCall(
                _,
                "=" | "!=" | "<" | "<=" | ">" | ">=",
                (ColumnValue(_, name), LiteralValue(_, value))
                | (LiteralValue(_, value), ColumnValue(_, name)),
            ):
                pairs.add((name, value))
    return pairs


def _build_category(texts: CategoryCodes) -> pd.Categorical:
    """Merge the spellings of each level into the most frequent. Blank text is missing."""
    row_counts = np.bincount(texts.codes + 1, minlength=len(texts.levels) + 1)[1:].tolist()
    labels, label_counts = list(map(clean_level, texts.levels)), Counter[str]()
    for label, row_count in zip(labels, row_counts, strict=True):
        if label and row_count:
            label_counts[label] += row_count
    levels_by_key = {normalize_level(label): label for label, _ in label_counts.most_common()[::-1]}
    levels = sorted(levels_by_key.values())
    codes_by_key = {normalize_level(level): code for code, level in enumerate(levels)}
    new_codes = [codes_by_key.get(normalize_level(label), -1) for label in labels]
    return pd.Categorical.from_codes(
        np.array([*new_codes, -1])[texts.codes], pd.Index(levels, dtype="str")
    )
