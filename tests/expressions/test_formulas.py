"""Parsing and NumPy evaluation of formulas."""

import random

import numpy as np
import pandas as pd
import pytest

from regdesk.config.formula_tokens import (
    MAX_FORMULA_LENGTH,
    FormulaError,
    quote_column_name,
    rename_formula_columns,
)
from regdesk.expressions import formula_evaluation
from regdesk.expressions.formula_evaluation import evaluate_formula
from regdesk.expressions.formula_functions import FUNCTIONS
from regdesk.expressions.formula_parser import MAX_NESTING_DEPTH, parse_formula
from regdesk.model.input_alignment import build_table_view
from tests.support.assertions import raises_user_error
from tests.support.formula_cases import FORMULA_CASES, FORMULA_FRAME, compute_formula_column

TABLE_VIEW = build_table_view(FORMULA_FRAME)
COLUMN_TYPES = TABLE_VIEW.column_accessor.column_types


@pytest.mark.parametrize("formula", FORMULA_CASES)
def test_formula_value(formula):
    values = [None if pd.isna(value) else value for value in compute_formula_column(formula)]
    assert values == [
        pytest.approx(value, rel=1e-12) if isinstance(value, float) else value
        for value in FORMULA_CASES[formula]
    ]


def test_cases_cover_every_function():
    assert [name for name in FUNCTIONS if f"{name}(" not in " ".join(FORMULA_CASES)] == []


@pytest.mark.parametrize(
    ("formula", "code", "position"),
    [
        ("", "formula_syntax", 0),
        ("a +", "formula_syntax", 3),
        ("(a + b", "formula_syntax", 6),
        ("a + b)", "formula_syntax", 5),
        ("a b", "formula_syntax", 2),
        ("a + [Lot Area", "formula_syntax", 4),
        ('town = "x', "formula_syntax", 7),
        ("a % 2", "formula_syntax", 2),
        ("1 < a < 3", "formula_syntax", 6),
        ("a * 1e999", "formula_syntax", 4),
        ("a + Lot Area", "formula_unknown_column", 4),
        ("2 * lg(a)", "formula_unknown_function", 4),
        ("__import__('os')", "formula_unknown_function", 0),
        ("a + if(a, b)", "formula_argument_count", 4),
        ("a + town", "formula_type", 4),
        ("sold + sold", "formula_type", 0),
        ('sold > "soon"', "formula_type", 7),
        ('town < "x"', "formula_type", 0),
        ("if(a, town, 1)", "formula_type", 12),
        ("round(a, b)", "formula_type", 9),
        ('a = ""', "formula_type", 4),
        ("a" + " " * MAX_FORMULA_LENGTH, "formula_too_long", MAX_FORMULA_LENGTH),
        ("(" * 900 + "a" + ")" * 900, "formula_too_deep", MAX_NESTING_DEPTH + 1),
        ("a" + "+a" * 900, "formula_too_deep", 2 * MAX_NESTING_DEPTH + 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_points_at_its_character(formula, code, position):
    with raises_user_error(code, position=position):
        parse_formula(formula, COLUMN_TYPES)


def test_letter_case_is_ignored_unless_ambiguous():
    column_types = {"Area": "number", "AREA": "date"}
    assert parse_formula("AREA", column_types).value_type == "date"
    with raises_user_error("formula_ambiguous_column", position=4):
        parse_formula("1 + area", column_types)


@pytest.mark.parametrize(
    ("formula", "expected_row_indices"),
    [("a / b", [1]), ("if(b = 0, 0, a / b)", []), ("log(a) + 1 / b", [1, 3]), ("a + b", [])],
)
def test_undefined_rows_are_counted_across_blocks(formula, expected_row_indices, monkeypatch):
    monkeypatch.setattr(formula_evaluation, "BLOCK_ROW_COUNT", 3)
    result = evaluate_formula(parse_formula(formula, COLUMN_TYPES), TABLE_VIEW)
    assert result.undefined_row_indices.tolist() == expected_row_indices


@pytest.mark.parametrize("name", ["area", "Lot Area", "and", "a]b[", "2nd", "größe", 'say "x"'])
def test_quoted_name_refers_to_its_column(name):
    assert parse_formula(quote_column_name(name), {name: "number"}).column_name == name


def test_renaming_changes_only_column_references():
    formula = 'if(YEAR(sold) > year and town = "year", Year, yearly)'
    renamed = rename_formula_columns(formula, {"year": "Year built"}, ["year", "yearly"])
    assert renamed == 'if(YEAR(sold) > [Year built] and town = "year", [Year built], yearly)'


def test_arbitrary_text_is_evaluated_or_refused_with_a_position():
    generator, evaluated_count = random.Random(0), 0
    operands = ["a", "b", "sold", "town", "[Lot Area]", "0", "2", "1e308", '"x"', '""', "-1"]
    symbols = [*"+-*/^=<>(),", "!=", " and ", " or ", " not ", *(f"{n}(" for n in FUNCTIONS)]
    for _ in range(4000):
        parts = [
            generator.choice((operands, symbols)[i % 2]) for i in range(generator.randrange(8))
        ]
        if generator.random() < 0.3:
            parts.insert(0, generator.choice(symbols))
        if generator.random() < 0.3:
            character = chr(generator.randrange(generator.choice([128, 0x110000])))
            parts.insert(generator.randint(0, len(parts)), character)
        formula = "".join(parts)
        formula += ")" * (formula.count("(") - formula.count(")"))
        try:
            node = parse_formula(formula, COLUMN_TYPES)
        except FormulaError as error:
            assert 0 <= error.details["position"] <= len(formula), formula
            continue
        values = evaluate_formula(node, TABLE_VIEW).values
        values = values.codes if node.value_type == "text" else values
        assert values.shape == (len(FORMULA_FRAME),), formula
        assert not np.isinf(values).any(), formula
        evaluated_count += 1
    assert evaluated_count > 200
