"""Lags and rolling means: their values, their validation, and forecasts of future rows."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.cli.commands import run_command
from regdesk.config.column_remapping import remap_columns
from regdesk.export.fit_command import format_fit_command
from regdesk.pipeline.fit_status import collect_notices
from regdesk.storage.project_file import read_project
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import make_store_frame

pytestmark = pytest.mark.filterwarnings("ignore::regdesk.common.errors.PredictionWarning")

OPTIONS = frozendict(
    time_column="date",
    series_column="store",
    horizon=3,
    lags={"sales": [3, 7], "price": [1]},
    rolling_means={"sales": [7]},
)
LAG_NAMES = ["sales lag 3", "sales lag 7", "price lag 1", "sales mean 7"]


@pytest.fixture(scope="module")
def frame():
    return make_store_frame()


@pytest.fixture(scope="module")
def past(frame):
    return frame[frame.date < "2024-05-01"].reset_index(drop=True)


@pytest.fixture(scope="module")
def result(past):
    return regdesk.fit(past, "sales", **OPTIONS)


def select_future(frame, day_count):
    days = (frame.date - pd.Timestamp("2024-05-01")).dt.days
    return frame[days.between(0, day_count - 1)].sort_values(["date", "store"])


def test_lags_go_by_time_within_each_series(frame):
    rows = frame.sample(frac=0.9, random_state=0).reset_index(drop=True)
    prepared = regdesk.fit(rows, "sales", **OPTIONS)._result.prepared_table.frame
    sales = rows.pivot(index="date", columns="store", values="sales").asfreq("D")
    keys = pd.MultiIndex.from_frame(rows[["date", "store"]])
    np.testing.assert_array_equal(prepared["sales lag 7"], sales.shift(7).stack().reindex(keys))
    means = sales.rolling(7, min_periods=1).mean().where(sales.ffill().shift(6).notna())
    np.testing.assert_allclose(prepared["sales mean 7"], means.shift(3).stack().reindex(keys))


def test_rows_with_an_unknown_lag_are_left_out(result):
    notices = result._result.design.notices
    notice = get_notice(notices, "rows_excluded_unknown_lag")
    assert len(notice.row_indices) == 3 * 9
    assert get_notice(notices, "forecast").details["unlagged_names"] == ("price",)
    assert not any("missing" in name for name in result.coefficients.index)


def test_prediction_ignores_targets_newer_than_the_horizon(result, frame):
    is_recent = frame.date > "2024-03-10"
    changed = frame.assign(sales=frame.sales + 100 * is_recent)
    differences = result.predict(changed) - result.predict(frame)
    assert np.nanmax(np.abs(differences[frame.date <= "2024-03-13"])) == 0
    assert np.abs(differences[frame.date == "2024-03-14"]).min() > 0


@pytest.mark.parametrize("horizon", [1, 3, 25])
def test_folds_and_test_rows_leave_the_horizon_as_a_gap(frame, horizon):
    options = {"series_column": "store", "lags": {"sales": [horizon]}, "test_fraction": 0.1}
    fit = regdesk.fit(frame, "sales", horizon=horizon, **options)._result
    design, data = fit.design, fit.design.problem.training_data
    days, splits = design.training_view.get_numeric_values("date"), design.problem.splits
    for masks in zip(splits.training_mask, splits.validation_mask, strict=False):
        training_days, validation_days = (days[data.get_row_mask(mask)] for mask in masks)
        assert validation_days.min() - training_days.max() == horizon
    test_days = design.sample.table_view.get_numeric_values("date")[design.test_row_indices]
    assert test_days.min() - days.max() == horizon
    validation_days = days[fit.validation_row_indices]
    assert len(validation_days) == np.count_nonzero(days >= validation_days.min())
    errors = fit.validation_predictions.row_errors
    assert fit.split_fits.cv_mean[0] == pytest.approx(errors.mean(), rel=1e-9)


def test_baseline_is_the_last_season_or_the_last_period(result, past):
    fit = result._result
    rows = fit.design.training_view.table_row_indices[fit.validation_row_indices]
    errors = (past.sales - fit.prepared_table.frame["sales lag 7"]).iloc[rows]
    assert result.scores.baseline["MAE"] == pytest.approx(errors.abs().mean())
    assert result.scores.baseline["RMSE"] == pytest.approx(np.sqrt((errors**2).mean()))

    walk = pd.DataFrame({"t": range(300), "y": np.random.default_rng(0).normal(size=300).cumsum()})
    walk_result = regdesk.fit(walk, "y", lags={"y": [2, 3]}, horizon=2)
    assert walk_result._result.design.baseline.naive_forecast.label == "2 periods ago"
    assert walk_result.scores.validation["R²"] > 0.8
    assert walk_result.verdict.finding == "no signal"


@pytest.mark.parametrize("seed", range(4))
def test_lags_of_noise_do_not_beat_guessing(seed):
    noise = pd.DataFrame(
        {"date": pd.date_range("2020", periods=500), "y": np.random.default_rng(seed).random(500)}
    )
    result = regdesk.fit(noise, "y", lags={"y": range(1, 15)}, rolling_means={"y": [3, 7, 28]})
    assert result._result.design.baseline.naive_forecast is None
    assert result.scores.validation["RMSE"] > 0.99 * result.scores.baseline["RMSE"]
    assert result.verdict.finding == "no signal"


def test_saved_model_forecasts_one_horizon_from_its_own_history(result, frame, tmp_path):
    result.save(tmp_path / "model.json")
    model, future = regdesk.load_model(tmp_path / "model.json"), select_future(frame, 5)
    expected = pd.Series(result.predict(frame), frame.index)[future.index].to_numpy()
    for rows in (future.assign(sales=np.nan), future.drop(columns="sales")):
        np.testing.assert_allclose(model.predict(rows), [*expected[:9], *[np.nan] * 6], rtol=1e-12)
    np.testing.assert_allclose(model.predict(future), expected, rtol=1e-12)
    steps = json.loads((tmp_path / "model.json").read_text())["recipe"]
    assert [len(step["history"][0]["values"]) for step in steps] == [3, 7, 1, 9]


def test_mean_over_periods_that_were_not_supplied_is_unknown(past, frame):
    result = regdesk.fit(past, "sales", series_column="store", rolling_means={"sales": [7]})
    rows = frame[(frame.date >= "2024-05-04") & (frame.store == "north")].sort_values("date")
    assert np.isnan(result.predict(rows)).tolist()[:9] == [True] * 7 + [False] * 2


def test_new_series_use_only_their_own_history(result, frame):
    rows = frame.assign(store=frame.store + " 2")
    np.testing.assert_array_equal(np.isnan(result.predict(rows)), frame.date < "2024-01-10")


def test_scored_file_flags_unknown_lags(result, frame, tmp_path):
    result.save(tmp_path / "model.json")
    future = select_future(frame, 4).assign(sales=np.nan)
    future.to_csv(tmp_path / "future.csv", index=False)
    paths = [str(tmp_path / name) for name in ("model.json", "future.csv", "scored.csv")]
    assert run_command(["predict", *paths[:2], "--out", paths[2]]) == 0
    scored = pd.read_csv(paths[2])
    np.testing.assert_allclose(scored.prediction, result.predict(future), rtol=1e-12)
    assert scored["flags"][:9].isna().all()
    assert scored["flags"][9:].str.contains("sales lag 3").all()


def test_command_of_the_report_repeats_the_fit(past, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past.to_csv("sales.csv", index=False)
    result = regdesk.fit("sales.csv", "sales", **OPTIONS)
    _, *arguments = shlex.split(format_fit_command(result._result))
    assert run_command([*arguments, "--out", "model.json", "--out", "report.html"]) == 0
    assert "“same as last season” (7 days ago)" in (tmp_path / "report.html").read_text("utf-8")
    pd.testing.assert_series_equal(
        regdesk.load_model("model.json").coefficients, result.coefficients
    )


def test_project_keeps_the_forecast(result, tmp_path):
    result.save(tmp_path / "sales.regdesk")
    assert read_project(tmp_path / "sales.regdesk").config == result._result.config


def test_formulas_and_lags_use_each_other(past, frame):
    result = regdesk.fit(
        past,
        "sales",
        series_column="store",
        derive={"revenue": "sales * price", "change": "[revenue lag 1] - [revenue lag 2]"},
        lags={"revenue": [1, 2]},
        features=["change"],
    )
    assert result.coefficients.index.tolist() == ["change"]
    future = select_future(frame, 2)
    predictions = result.predict(future[["date", "store"]])
    np.testing.assert_allclose(predictions, [*result.predict(future)[:3], *[np.nan] * 3])


def test_lags_are_added_to_features_that_name_none(past):
    result = regdesk.fit(past, "sales", features=["price"], **OPTIONS)
    assert result.coefficients.index.tolist() == ["price", *LAG_NAMES]


def test_missing_value_code_does_not_enter_a_mean(past):
    rows = past.copy()
    rows.loc[[40, 90, 200], "sales"] = -999
    prepared = regdesk.fit(rows, "sales", **OPTIONS)._result.prepared_table.frame
    assert prepared[["sales lag 3", "sales mean 7"]].min().min() > 0


def test_class_target_is_lagged_and_compared_with_persistence():
    changes = np.random.default_rng(0).random(400) < 0.1
    rows = pd.DataFrame({"day": range(400), "sky": np.where(changes.cumsum() % 2, "wet", "dry")})
    result = regdesk.fit(rows, "sky", lags={"sky": [1]})
    assert result.scores.baseline["Accuracy"] > 0.85
    future = pd.DataFrame({"day": [400, 401]})
    assert result.predict(future)[0] == rows.sky.iloc[-1]
    assert pd.isna(result.predict(future)[1])


def test_logarithms_of_lags_are_suggested_for_a_log_target(past):
    options = {"series_column": "store", "lags": {"sales": [7]}, "log_target": True}
    result = regdesk.fit(past, "sales", **options)
    change = get_notice(collect_notices(result._result), "lag_not_logged").undo
    logged = regdesk.fit(past, "sales", **options, **change.options)
    assert logged.scores.validation["MAE"] < result.scores.validation["MAE"]


def test_what_if_sets_a_lag_and_does_not_guess_one(result, past):
    row_index = past.date.idxmax()
    assert result.what_if(row=row_index + 1).prediction == pytest.approx(
        result.predict(past)[row_index]
    )
    with raises_user_error("unknown_lag", column_name="sales lag 3"):
        result.what_if(row=past.date.idxmin() + 1)
    low, high = (result.what_if({"sales lag 7": value}).prediction for value in (50, 60))
    assert high - low == pytest.approx(10 * result.coefficients["sales lag 7"])


def test_renaming_a_column_keeps_its_lags(result):
    config = result._result.config.replace_fields(features=("sales lag 7",), logs=("sales mean 7",))
    column_types = {"date": "date", "shop": "category", "price": "number", "units": "number"}
    config = remap_columns(config, {"sales": "units", "store": "shop"}, column_types)
    assert (config.lags, config.series_column) == ({"units": (3, 7), "price": (1,)}, "shop")
    assert (config.features, config.logs) == (("units lag 7",), ("units mean 7",))


@pytest.mark.parametrize(
    ("changes", "code", "details"),
    [
        ({"series_column": None}, "repeated_times", {"suggestion": "store"}),
        ({"lags": {"sales": [2]}}, "lag_within_horizon", {"column_name": "sales", "lag": 2}),
        (
            {"derive": {"revenue": "sales * price"}, "lags": {"revenue": [1]}},
            "lag_within_horizon",
            {"column_name": "revenue"},
        ),
        ({"lags": {"price": [0]}}, "invalid_option", {"option_name": "lags"}),
        ({"horizon": 0}, "invalid_option", {"option_name": "horizon"}),
        ({"lags": {"sale": [7]}}, "name_not_found", {"suggestion": "sales"}),
        ({"rolling_means": {"store": [7]}}, "invalid_lag_source", {"column_name": "store"}),
        ({"lags": {"sales": [500]}}, "lag_never_known", {"column_name": "sales lag 500"}),
        ({"time_column": None, "group_column": "store"}, "conflicting_options", {}),
    ],
)
def test_invalid_forecast_is_refused(past, changes, code, details):
    with raises_user_error(code, **details):
        regdesk.fit(past, "sales", **OPTIONS | changes)


def test_target_cannot_define_the_series():
    rows = pd.DataFrame({"t": range(60), "y": np.random.default_rng(0).integers(3, size=60)})
    with raises_user_error("target_leak", column_name="y"):
        regdesk.fit(rows, "y", series_column="y", rolling_means={"y": [10]})


def test_no_rows_give_no_predictions(result, frame):
    assert result.predict(frame.iloc[:0]).shape == (0,)


def test_ambiguous_time_column_is_refused(past):
    with raises_user_error("time_column_required", candidates=("date", "end")):
        regdesk.fit(past.assign(end=past.date), "sales", **OPTIONS | {"time_column": None})


def test_scored_rows_may_repeat_a_time_only_without_conflicting_values(result, frame):
    future = select_future(frame, 1)
    scenarios = pd.concat([future, future]).assign(sales=np.nan)
    assert not np.isnan(result.predict(scenarios)).any()
    with raises_user_error("repeated_times"):
        result.predict(scenarios.assign(sales=range(6)))


@pytest.mark.parametrize("suffix", [".py", ".sql", ".xlsx"])
def test_row_wise_exports_refuse_a_lag_by_name(result, tmp_path, suffix):
    with raises_user_error("unsupported_step", column_name="sales lag 3"):
        result.save(tmp_path / f"model{suffix}")
    assert not list(tmp_path.iterdir())


def test_model_file_with_inconsistent_history_is_refused(result, tmp_path):
    result.save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["recipe"][0]["history"][0]["values"].pop()
    path.write_text(json.dumps(content))
    with pytest.raises(regdesk.UserError, match="history of the step “sales lag 3”"):
        regdesk.load_model(path)
