"""Formula columns in fits, saved models, What if and the report's command."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.model_comparison import ComparisonModel, copy_validation_settings
from regdesk.cli.commands import run_command
from regdesk.config.column_remapping import remap_columns
from regdesk.config.fit_config import FitConfig
from regdesk.export.fit_command import format_fit_command
from regdesk.export.report.recipe import build_recipe_table
from regdesk.features.recipe import prepare_table
from regdesk.model.batch_scoring import score_file
from regdesk.pipeline.fit_status import collect_notices
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from regdesk.storage.project_file import read_project
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import fit_frame

FAST_OPTIONS = frozendict(folds=3, lambdas=[1.0])


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    built, area = generator.integers(1950, 2000, 200), generator.uniform(50, 200, 200)
    sold = generator.integers(2005, 2011, 200)
    town = generator.choice(["a,b", "c:d", "elm", "oak"], 200)
    price = 300 + area - 2 * (sold - built) + generator.normal(size=200)
    return pd.DataFrame({"built": built, "sold": sold, "area": area, "town": town, "price": price})


def test_formula_columns_in_every_role_equal_precomputed_columns(frame):
    derive = {"old": "age > 12", "age": "sold - built", "w": "1 / area", "rate": "price / 2"}
    columns = frame.assign(age=frame.sold - frame.built, w=1 / frame.area, rate=frame.price / 2)
    columns["old"] = (columns.age > 12).astype(float)
    options = dict(features=["age", "town"], weights="w", where="old = 1", **FAST_OPTIONS)
    result = regdesk.fit(frame, "rate", derive=derive, **options)
    expected = regdesk.fit(columns, "rate", **options)
    raw_rows = frame[["built", "sold", "town"]].assign(age=-1)  # a stale column is not read
    np.testing.assert_allclose(result.predict(raw_rows), expected.predict(columns), rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "code", "column_name"),
    [
        ({"derive": {"x": "price / area"}}, "target_leak", "x"),
        ({"derive": {"x": "price", "y": "x + 1"}, "features": ["y"]}, "target_leak", "y"),
        ({"derive": {"x": "price / 2"}, "offset": "x"}, "target_leak", "x"),
        (
            {"derive": {"y": "log(price)"}, "target": "y", "features": "price"},
            "target_leak",
            "price",
        ),
        ({"derive": {"x": "y + 1", "y": "x * 2"}}, "recipe_cycle", "x"),
        ({"derive": {"area": "built"}}, "duplicate_column_name", "area"),
        ({"derive": {"x": "aera"}}, "formula_unknown_column", "x"),
        ({"bins": {"town": 3}}, "unsuitable_column", "town"),
        ({"bins": {"price": 3}}, "unsuitable_column", "price"),
    ],
)
def test_invalid_recipe_is_refused(frame, options, code, column_name):
    with raises_user_error(code, column_name=column_name):
        regdesk.fit(frame, **{"target": "price"} | options)


def test_sources_of_the_target_are_not_default_inputs(frame):
    derive = {"rate": "price / area", "double": "2 * price", "cheap": "rate < 9"}
    result = fit_frame(
        frame,
        "rate",
        derive=derive,
        where=[{"column": "cheap", "operator": "=", "value": "1"}],
        **FAST_OPTIONS,
    )
    assert result.design.sample.input_names == ["built", "sold", "town"]
    notice = get_notice(collect_notices(result), "target_sources_not_used")
    assert set(notice.column_names) == {"price", "area", "double", "cheap"}


def test_division_by_zero_is_a_counted_missing_value(frame):
    result = fit_frame(frame, "price", derive={"x": "area / (sold - 2005)"}, **FAST_OPTIONS)
    notice = get_notice(collect_notices(result), "formula_undefined")
    assert list(notice.row_indices) == list(np.flatnonzero(frame.sold == 2005))
    assert "x was missing" in [term.name for term in result.design.terms]


def test_missing_code_is_missing_unless_the_formula_tests_it(frame):
    frame.loc[:9, "area"] = -999
    derive = {"double": "2 * area", "is_coded": "area = -999"}
    result = fit_frame(frame, "price", derive=derive, **FAST_OPTIONS)
    prepared = result.prepared_table.frame
    assert prepared.double.isna().sum() == prepared.is_coded.sum() == 10
    get_notice(collect_notices(result), "missing_code_detected")
    predictions = regdesk.api.FitResult(result).predict(frame)[result.design.training_row_indices]
    np.testing.assert_allclose(predictions, result.training_predictions.linear_predictor[0])


def test_what_if_recomputes_formula_columns(frame):
    derive = {"age": "sold - built", "x": 'if(town = "elm", area / age, 0)'}
    result = regdesk.fit(frame, "price", derive=derive, features=["age", "x"], **FAST_OPTIONS)
    changes = {"built": 1960, "town": "elm"}
    [expected] = result.predict(frame.iloc[[4]].assign(**changes))
    assert result.what_if(changes, row=5).prediction == pytest.approx(expected, rel=1e-12)
    older = result.what_if({"age": 50, "built": 1990, "town": "oak"}).prediction
    assert older == pytest.approx(result.intercept + 50 * result.coefficients["age"])


def test_command_and_project_repeat_the_recipe(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.assign(day=pd.date_range("2020", periods=200, freq="77h")).to_csv("a.csv", index=False)
    result = regdesk.fit(
        "a.csv",
        "price",
        derive={"age>=9": "sold - built >= 9", "x": 'town = "a,b"'},
        merge_levels={"town": {"x: y": ["a,b", "c:d"]}},
        level_order={"town": ["oak", "x: y"]},
        reference_levels={"town": "oak"},
        min_level_counts={"town": 2},
        bins={"area": "monotone", "built": [1970], "sold": 3},
        date_parts={"day": ["season", "hour"]},
        **FAST_OPTIONS,
    )
    _, *arguments = shlex.split(format_fit_command(result._result))
    assert run_command([*arguments, "--out", "b.json", "--out", "b.regdesk"]) == 0
    np.testing.assert_array_equal(
        regdesk.load_model("b.json").predict(table := regdesk.read_table("a.csv")),
        result.predict(table),
    )
    project = read_project(tmp_path / "b.regdesk")
    assert project.config.replace_fields(features=None) == result._result.config
    assert "x" not in project.table.frame
    steps = {row[1] for row in build_recipe_table(result._result).rows}
    assert steps == {"Formula", "Merge", "Order", "Reference", "Bins", "Date parts"}


@pytest.mark.parametrize("formula", ["__import__('os')", "sold - price", "concat(sold, built)"])
def test_model_with_an_edited_formula_is_corrupt(frame, tmp_path, formula):
    path = tmp_path / "model.json"
    regdesk.fit(frame, "price", derive={"age": "sold - built"}, **FAST_OPTIONS).save(path)
    content = json.loads(path.read_text())
    content["recipe"][0]["formula"] = formula
    path.write_text(json.dumps(content))
    with raises_user_error("corrupt_file"):
        regdesk.load_model(path)


def test_renaming_keeps_the_recipe():
    config = FitConfig.parse_options(
        target="rate",
        derive={"age": "sold - BUILT", "rate": "price / age"},
        bins={"age": 3, "built": 2},
        features=["age"],
    )
    column_types = dict.fromkeys(["sold", "year built", "price"], "number")
    renamed = remap_columns(config, {"built": "year built", "age": "years"}, column_types)
    assert renamed.derive == {"years": "sold - [year built]", "rate": "price / years"}
    assert (renamed.bins, renamed.features) == ({"years": 3, "year built": 2}, ("years",))


@pytest.mark.parametrize("formula", ["price / 2", "price > 350", 'if(price > 350, "high", "low")'])
def test_scored_file_is_compared_with_its_formula_target(frame, tmp_path, formula):
    model = build_fitted_model(fit_frame(frame, "y", derive={"y": formula}, **FAST_OPTIONS))
    y = prepare_table(read_dataframe(frame), model.config).frame.y
    files = {"raw": frame, "given": frame.assign(y=y).drop(columns="price")}
    for name, rows in files.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    scores, expected = (score_file(model, tmp_path / f"{name}.csv").scores for name in files)
    assert scores == expected != []


def test_pinned_model_takes_the_formulas_of_the_current_filter(frame):
    derive = {"age": "sold - built", "old": "age > 20", "unused": "area ^ 2"}
    where = [{"column": "old", "operator": "=", "value": "1"}]
    result = fit_frame(frame, "price", derive=derive, where=where, **FAST_OPTIONS)
    config = copy_validation_settings(FitConfig(target="price", features=("area",)), result)
    assert config.derive.keys() == {"age", "old"}
    pinned = create_pipeline(result.table).fit_model(config)
    assert ComparisonModel.from_result(pinned, result).compare_with(result).finding == "worse"


def test_chained_concatenation_is_limited(frame):
    derive = {"t0": "town"} | {f"t{n + 1}": f"concat(t{n}, t{n})" for n in range(60)}
    with raises_user_error("formula_text_too_long"):
        fit_frame(frame, "price", derive=derive)
