"""Every backend replays formulas, merged levels, bins and date parts as `predict` does."""

import numpy as np
import pandas as pd
import pytest

from tests.support.assertions import raises_user_error
from tests.support.export_cases import (
    assert_predictions_agree,
    collect_calculator_predictions,
    export_result,
    predict_with_api,
    predict_with_python,
    predict_with_sql,
    recalculate_workbooks,
)
from tests.support.formula_cases import FORMULA_CASES, FORMULA_FRAME
from tests.support.frames import fit_frame

pytestmark = pytest.mark.filterwarnings("ignore:.*level not seen in training")

# Another spelling of each level, an unseen level, and the missing code of `b`
NEW_ROWS = pd.DataFrame(
    {
        "a": [0.125, 3.0],
        "b": [-999.0, 3.0],
        "Lot Area": [2.675, -0.00001],
        "sold": pd.to_datetime(["2024-01-01 00:00", "2025-06-01 13:00"]),
        "town": ["NORTH  END", "Noël's End"],
        "member": ["true", "no"],
    }
)
ROWS = pd.concat([FORMULA_FRAME.astype({"town": "str", "member": "str"}), NEW_ROWS])


@pytest.fixture(scope="module")
def result():
    generator = np.random.default_rng(0)
    frame = FORMULA_FRAME.sample(300, replace=True, random_state=0).reset_index(drop=True)
    frame[["a", "b"]] += generator.integers(0, 3, (300, 2))
    frame["sold"] += pd.to_timedelta(generator.integers(0, 9000, 300), "h")
    frame.loc[:9, "b"] = -999
    frame["y"] = generator.normal(100, 1, 300)
    derive = {f"f{index}": formula for index, formula in enumerate(FORMULA_CASES)}
    derive |= {"coded": "b = -999", "chained": "concat(f29, f0 > 1)", "due": "sold + f0", "o": "1"}
    return fit_frame(
        frame,
        "y",
        derive=derive,
        offset="o",
        merge_levels={"town": {"rest": ["Évry", "NAmes"]}},
        bins={"a": "monotone", "f0": [0.5, 1], "b": "auto"},
        date_parts={"sold": ["hour", "season"], "due": ["weekday"]},
        interactions=["f0", "f29"],
        validation="random",
        folds=2,
        lambdas=[10],
    )


@pytest.mark.parametrize("predict", [predict_with_python, predict_with_sql])
def test_code_agrees_with_api(result, predict, tmp_path):
    assert len(result.validated_path.input_names) == len(FORMULA_CASES) + 3 + ROWS.shape[1]
    assert_predictions_agree(predict(result, ROWS, tmp_path), predict_with_api(result, ROWS))


def test_workbook_agrees_with_api(result, tmp_path):
    cases = {"recipe": (export_result(result, tmp_path, ".xlsx"), ROWS)}
    workbooks = recalculate_workbooks(cases, tmp_path)["recipe"]
    predictions = collect_calculator_predictions(workbooks, float)
    assert_predictions_agree(predictions, predict_with_api(result, ROWS))


def test_formula_beyond_a_limit_of_excel_is_refused_by_name(tmp_path):
    frame = pd.DataFrame({"x": np.linspace(1, 1.1, 20), "y": np.arange(20.0)})
    result = fit_frame(frame, "y", derive={"tower": "^".join("x" * 9)}, folds=2, lambdas=[1])
    with raises_user_error("unsupported_step", column_name="tower", language="Excel"):
        export_result(result, tmp_path, ".xlsx")
    assert not list(tmp_path.iterdir())
