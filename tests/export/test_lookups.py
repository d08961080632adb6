"""Products of categories are lookups in scoring and in every export."""

import numpy as np
import pandas as pd
import pytest

from regdesk.expressions.nodes import ExpressionEvaluator
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.table.table_view import ColumnAccessor, TableView
from tests.support.export_cases import (
    Predictions,
    assert_predictions_agree,
    collect_calculator_predictions,
    export_result,
    predict_with_api,
    predict_with_python,
    predict_with_sql,
    recalculate_workbooks,
)
from tests.support.frames import fit_frame

pytestmark = pytest.mark.filterwarnings("ignore::regdesk.common.errors.PredictionWarning")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["x", "y"])
    frame["store"] = pd.Categorical([f"{code:03}" for code in rng.integers(150, size=1000)])
    frame["brand"] = [f"Brand {code}" for code in rng.integers(8, size=1000)]
    frame.loc[::20, ["store", "brand"]] = None
    return frame


@pytest.fixture(scope="module")
def result(frame):
    return fit_frame(frame, "y", interactions=True, lambdas=[1], folds=2)


@pytest.fixture(scope="module")
def new_rows(frame):
    """Rows 0 to 2 have unseen levels, and the others random pairs of known or missing ones."""
    rows = frame[:300].drop(columns="y").astype({"store": str})
    rows["brand"] = rows.brand.to_numpy()[::-1]
    rows.loc[[0, 1], "store"], rows.loc[[0, 2], "brand"] = "new", "new"
    return rows


@pytest.fixture(scope="module")
def expected(result, new_rows):
    view = TableView(ColumnAccessor(read_dataframe(new_rows)))
    evaluator = ExpressionEvaluator(view, result.design.known_levels)
    values = [evaluator(term.expression) for term in result.validated_path.terms]
    return (result.intercepts + result.slopes @ values)[0]


def test_each_group_of_products_is_one_summand(result):
    summands = build_fitted_model(result).prediction_graph.linear_predictors.summands
    names = ["x", "store", "brand", "store*x", "brand*x", "store*brand"]
    assert [summand.name for summand in summands] == names


def test_scoring_matches_terms(result, new_rows, expected):
    assert_predictions_agree(predict_with_api(result, new_rows), Predictions(expected))


@pytest.mark.parametrize("predict", [predict_with_python, predict_with_sql])
def test_code_matches_terms_and_accepts_numbers_as_levels(
    predict, result, new_rows, expected, tmp_path
):
    rows = new_rows.assign(store=new_rows.store.str.removeprefix("0"))
    assert_predictions_agree(predict(result, rows, tmp_path), Predictions(expected))


def test_workbook_matches_terms(result, new_rows, expected, tmp_path):
    row_indices = [1, 3, 20]
    case = export_result(result, tmp_path, ".xlsx"), new_rows.loc[row_indices]
    workbooks = recalculate_workbooks({"case": case}, tmp_path)["case"]
    actual = collect_calculator_predictions(workbooks, float)
    assert_predictions_agree(actual, Predictions(expected[row_indices]))
