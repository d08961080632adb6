"""AUC is unbiased under every validation scheme."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.evaluation import compute_auc
from regdesk.plotting.plots.diagnostic_pages import create_classification_curve_page
from tests.support.frames import fit_frame


def make_noise_frame(seed, class_count=2):
    """Return 200 rows in 20 groups, whose classes depend on the group and not on the inputs."""
    rng, groups = np.random.default_rng(seed), np.arange(200) // 10
    scores = rng.normal(size=(20, class_count))[groups] + rng.gumbel(size=(200, class_count))
    frame = pd.DataFrame(rng.normal(size=(200, 2))).add_prefix("x")
    return frame.assign(g=groups, y=np.array([*"abc"])[scores.argmax(axis=1)])


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("options", [{"folds": "loo"}, {"group_column": "g"}, {"time_column": "g"}])
def test_auc_on_noise_is_one_half(options, class_count):
    aucs = []
    for seed in range(15):
        frame = make_noise_frame(seed, class_count)
        result = fit_frame(frame, features=["x0", "x1"], lam=1000, **options)
        fits = result, result.interpolate_preview(1000)
        aucs.append([compute_auc(fit.validation_predictions) for fit in fits])
    assert np.mean(aucs, axis=0) == pytest.approx(0.5, abs=0.04)


def test_model_without_terms_ties_all_rows():
    options = {"features": ["x0", "x1"], "folds": "loo", "l1_ratio": 1, "lam": 1e4}
    assert regdesk.fit(make_noise_frame(0), "y", **options).scores.validation["AUC"] == 0.5


@pytest.mark.parametrize("folds", [10, "loo"])
def test_equal_rows_tie_across_folds(folds):
    frame = pd.DataFrame(
        {"x": np.repeat([0, 1], 100), "y": np.repeat([0, 1, 0, 1], [70, 30, 30, 70])}
    )
    result = regdesk.fit(frame, "y", folds=folds)
    assert result.scores.validation["AUC"] == pytest.approx(0.7)


def test_roc_curves_agree_with_auc():
    result = regdesk.fit(make_noise_frame(0), "y", features=["x0", "x1"], folds="loo")
    auc, curves = result.scores.validation["AUC"], result.diagnose().curves()
    assert np.trapezoid(curves.recall, curves.false_alarm_rate) == pytest.approx(auc)
    assert curves.index.is_monotonic_decreasing
    figure = create_classification_curve_page(result._result, False, 0)(result._result)[0]
    line = figure.dynamic_marks[0]
    assert np.trapezoid(line.y, line.x) == pytest.approx(auc, abs=1e-3)
