"""Large categories become integer codes, with the same values as their terms' expressions."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.expressions.nodes import CategoryIndicator, ExpressionEvaluator
from regdesk.features.design_matrix import build_design_matrix
from regdesk.features.input_encoding import Term
from regdesk.readers import read_dataframe
from regdesk.table.table_view import ColumnAccessor, TableView
from tests.support.assertions import raises_user_error


def make_frame(row_count=2000, **level_counts):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(5, 1, row_count), "y": rng.normal(size=row_count)})
    for name, level_count in level_counts.items():
        levels = [f"level {index}" for index in range(level_count)]
        frame[name] = pd.Categorical.from_codes(rng.integers(level_count, size=row_count), levels)
    return frame


def build_design(frame, **options):
    return regdesk.fit(frame, "y", lambdas=[1], folds=2, **options)._result.design


def assert_matches_expressions(matrix, terms, table_view, term_shifts, known_levels=frozendict()):
    evaluator = ExpressionEvaluator(table_view, known_levels)
    expected = np.array([evaluator(term.expression) for term in terms]) - term_shifts[:, None]
    np.testing.assert_allclose(matrix.to_dense(), [np.ones(len(table_view)), *expected], rtol=1e-15)


@pytest.mark.parametrize(
    ("level_counts", "options", "expected_sizes"),
    [
        ({"a": 30}, {}, []),
        ({"a": 70}, {}, [71]),
        ({"a": 130, "b": 4}, {"degree": 15}, [131]),
        ({"a": 30, "b": 30}, {"degree": 8}, []),
        ({"a": 30, "b": 20, "c": 25}, {}, [31, 20, 25]),
        ({"a": 70, "b": 4}, {"interactions": True}, [71, 4, 71, 4, 284]),
    ],
)
def test_coded_terms_match_expressions(level_counts, options, expected_sizes):
    frame = make_frame(**level_counts)
    frame.loc[::17, "a"] = None
    design = build_design(frame, test_fraction=0.2, **options)
    data = design.problem.training_data
    test_view = design.sample.table_view.select_rows(design.test_row_indices)
    for rows, table_view in ((data.all_rows, design.training_view), (design.test_rows, test_view)):
        assert list(map(len, rows.design_matrix.category_columns)) == expected_sizes
        assert_matches_expressions(rows.design_matrix, design.terms, table_view, data.term_shifts)


def test_pooled_and_unseen_levels_match_expressions():
    design = build_design(make_frame(600, a=200), test_fraction=0.3)
    test_view = design.sample.table_view.select_rows(design.test_row_indices)
    matrix, shifts = design.test_rows.design_matrix, design.problem.training_data.term_shifts
    assert "a=(other)" in [term.name for term in design.terms]
    assert ExpressionEvaluator(test_view, design.known_levels).find_unseen_rows("a").any()
    assert_matches_expressions(matrix, design.terms, test_view, shifts, design.known_levels)


def test_products_of_large_categories_stay_coded_with_unseen_levels():
    frame = make_frame(900, a=60, b=40)
    design = build_design(frame, interactions=True)
    pair_count = len(frame.groupby(["a", "b"], observed=True))
    assert sum(term.column_names == ("a", "b") for term in design.terms) == pair_count
    rows = frame[:60].astype({"a": str, "b": str})
    rows.loc[::2, "a"], rows.loc[::3, "b"] = "new", "new"
    view = TableView(ColumnAccessor(read_dataframe(rows)))
    shifts = design.problem.training_data.term_shifts
    matrix, _ = build_design_matrix(design.terms, view, shifts, design.known_levels)
    assert matrix.entries_per_row == 7
    assert_matches_expressions(matrix, design.terms, view, shifts, design.known_levels)
    coefficients = np.random.default_rng(0).normal(size=(2, 3, matrix.column_count))
    expected = coefficients @ matrix.to_dense()
    np.testing.assert_allclose(matrix.multiply_coefficients(coefficients), expected, atol=1e-12)


def test_wide_table_is_screened_like_a_narrow_one():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 120))).add_prefix("x")
    frame = frame.assign(y=frame.x0, constant=0.5, empty=np.nan, row_id=range(60))
    frame["patient"] = np.arange(60) // 3
    sample = build_design(frame).sample
    assert sample.input_names == [f"x{index}" for index in range(120)]
    assert sample.groups.name == "patient"


def test_one_hot_number_columns_are_coded():
    frame = pd.get_dummies(make_frame(a=90, b=40, c=3), dtype=float)
    frame["a_level 7"] *= frame.x
    design = build_design(frame)
    data = design.problem.training_data
    matrix = data.all_rows.design_matrix
    assert list(map(len, matrix.category_columns)) == [90, 40]
    assert_matches_expressions(matrix, design.terms, design.training_view, data.term_shifts)


def test_overlapping_or_shifted_levels_stay_dense():
    design = build_design(make_frame(a=70))
    overlapping_term = Term("both", "both", ("a",), CategoryIndicator("a", ("level 0", "level 1")))
    for terms, shifts in (([*design.terms, overlapping_term], None), (design.terms, np.ones(71))):
        matrix, shifts = build_design_matrix(terms, design.training_view, shifts)
        assert not matrix.category_columns
        assert_matches_expressions(matrix, terms, design.training_view, shifts)


def test_overflow_in_coded_product_is_rejected():
    frame = make_frame(a=70).assign(z=lambda frame: frame.x[::-1].to_numpy())
    table_view = build_design(frame.assign(x=frame.x * 1e60, z=frame.z * 1e60)).training_view
    terms = build_design(frame, interactions=True, degrees={"x": 3}, raw_powers=True).terms
    with raises_user_error("term_overflow", term_name=(terms := terms[-70:])[0].name):
        build_design_matrix(terms, table_view)


@pytest.mark.parametrize("is_binary", [False, True])
def test_large_category_is_never_expanded(is_binary):
    frame = make_frame(200_000, a=300)
    frame["y"] = frame.y > 0 if is_binary else frame.y
    tracemalloc.start()
    try:
        regdesk.fit(frame, "y", folds=3)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.25 * 8 * 200_000 * 300
