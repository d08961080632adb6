"""Cases in which a score or a verdict could be optimistic or misleading."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.cooks_distance import compute_cooks_distance
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import raises_user_error
from tests.support.frames import fit_frame, make_mixed_frame, make_numeric_frame


def make_noise_frame(row_count, input_count, seed=0):
    values = np.random.default_rng(seed).normal(size=(row_count, input_count + 1))
    return pd.DataFrame(values[:, 1:]).add_prefix("x").assign(y=values[:, 0])


def make_grouped_frame(seed, signal=np.zeros_like):
    """Return 600 rows whose inputs, and most of whose noise, are shared within 30 groups."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
    frame = pd.DataFrame(rng.normal(size=(30, 3))[groups]).add_prefix("x").assign(g=groups)
    return frame.assign(y=signal(frame.x0) + rng.normal(size=30)[groups] + rng.normal(0, 0.3, 600))


@pytest.mark.parametrize(
    ("input_count", "options"),
    [(29, {"lam": 0}), (40, {"lam": 0}), (40, {"l1_ratio": 1, "lam": 1e-3})],
)
def test_leave_one_out_scores_interpolating_fit_like_k_fold(input_count, options):
    frame = make_noise_frame(30, input_count)
    result = regdesk.fit(frame, "y", folds="loo", **options)
    assert result.scores.validation["R²"] < 0
    assert "fix their own prediction" in result.validation
    k_fold_rmse = regdesk.fit(frame, "y", **options).scores.validation["RMSE"]
    assert result.scores.validation["RMSE"] == pytest.approx(k_fold_rmse)


def test_singleton_level_does_not_leak_its_target():
    frame = make_noise_frame(40, 1).assign(kind=["a", "b"] * 19 + ["a", "c"])
    frame.loc[39, "y"] = 1000
    diagnosis = regdesk.fit(frame, "y", folds="loo", lam=0).diagnose()
    assert abs(diagnosis.rows.predicted[40]) < 5
    assert diagnosis.influence.index[0] == 40


@pytest.mark.parametrize(
    ("signal", "expected_finding", "min_count"),
    [
        (np.zeros_like, "no signal", 18),
        (lambda x: 3 * x, "balanced", 18),
        (lambda x: 5 * np.abs(x), "under-fitting", 14),
    ],
)
def test_verdict_uses_clustered_standard_errors(signal, expected_finding, min_count):
    frames = (make_grouped_frame(seed, signal) for seed in range(20))
    findings = [regdesk.fit(frame, "y", group_column="g").verdict.finding for frame in frames]
    assert findings.count(expected_finding) >= min_count


def test_comparison_uses_clustered_standard_errors():
    def compare_noise_models(seed):
        first, second = (
            regdesk.fit(make_grouped_frame(seed), "y", group_column="g", features=["x0", name])
            for name in ("x1", "x2")
        )
        return first.compare(second).finding

    assert [compare_noise_models(seed) for seed in range(20)].count("within noise") >= 18


def test_uncertainty_requires_ten_groups():
    result = regdesk.fit(make_mixed_frame(), "price", group_column="member", lam=0)
    for method in (result.standard_errors, result.bootstrap):
        with raises_user_error(
            "too_few_clusters", cluster_count=2, min_cluster_count=10, description="member groups"
        ):
            method()


def test_verdict_on_explicit_grid_uses_default_grid():
    verdict = regdesk.fit(make_numeric_frame(), "y", lambdas=[1e4, 1e5]).verdict
    assert verdict == regdesk.fit(make_numeric_frame(), "y", lam=1e4).verdict
    assert verdict.finding == "under-fitting"


def test_weights_determine_positive_class():
    frame = make_noise_frame(40, 1).assign(y=["a"] * 10 + ["b"] * 30, n=[50] * 10 + [2] * 30)
    result = fit_frame(frame, weights="n")
    assert result.target.classes == ("a", "b")


def test_ineffective_options_are_reported():
    result = fit_frame(make_numeric_frame(), features=["x0"], splines=["x1"], iterations=5)
    notices = collect_notices(result)
    assert notices[0].code == "descent_options_unused"
    assert notices[1].code == "transforms_unused"
    assert notices[1].details == {"column_names": ("x1",)}


@pytest.mark.parametrize(("values", "positive"), [([0, 1], 0), ([False, True], False)])
def test_positive_class_accepts_column_value_type(values, positive):
    frame = make_noise_frame(40, 1).assign(y=values * 20)
    assert regdesk.fit(frame, "y", positive=positive).classes[1] == positive


def test_influence_skips_refits_that_lack_a_class():
    """Only the first span of time has class c, and the many terms give each row high leverage."""
    frame = make_noise_frame(44, 40).assign(t=range(44), y=list("abcc") + list("ab") * 20)
    features = [f"x{index}" for index in range(40)]
    result = fit_frame(frame, features=features, time_column="t", l1_ratio=1, lam=1e-3)
    distances = compute_cooks_distance(result)
    assert result.fitter.influence.refitted_coefficients
    assert np.isfinite(distances).all()


def test_only_autocorrelated_dates_order_the_folds():
    steps = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200), "y": steps.cumsum()})

    def is_ordered(table, **options):
        return any(
            (notice.code, notice.column_names) == ("ordered_by_time", ("day",))
            for notice in collect_notices(fit_frame(table, **options))
        )

    assert is_ordered(frame.sample(frac=1, random_state=0))
    assert not is_ordered(frame, time_column="day")
    assert not is_ordered(frame.assign(y=steps))
    tied_days = frame.day[::50].repeat(50).to_numpy()
    assert not is_ordered(frame.assign(day=tied_days, y=np.sort(steps.reshape(4, 50)).ravel()))
