import numpy as np
import pandas as pd
import pytest

import regdesk
from tests.support.assertions import get_notice


def build_power_law_frame(row_count=800):
    generator = np.random.default_rng(0)
    size = generator.lognormal(0, 0.9, row_count)
    return pd.DataFrame({"size": size, "y": 50 * size * generator.lognormal(0, 0.2, row_count)})


def test_long_tailed_input_does_not_inflate_log_target_predictions(tmp_path):
    frame = build_power_law_frame()
    unflattened = regdesk.fit(frame, "y", log_target=True, smearing="constant")
    assert unflattened.predict(frame).sum() > 2 * frame["y"].sum()
    result = regdesk.fit(frame, "y", log_target=True)
    predictions = result.predict(frame)
    assert predictions.sum() == pytest.approx(frame["y"].sum(), rel=0.1)
    assert result.scores.loc["RMSE", "validation"] < 0.5 * result.scores.loc["RMSE", "baseline"]
    assert get_notice(result.notices, "tail_flattened").details["start_value"] < frame["y"].max()
    result.save(tmp_path / "model.json")
    np.testing.assert_allclose(
        regdesk.load_model(tmp_path / "model.json").predict(frame), predictions, rtol=1e-12
    )


def test_flattened_prediction_is_monotone_and_inside_its_interval():
    result = regdesk.fit(build_power_law_frame(), "y", log_target=True)
    intervals = result.predict_interval(pd.DataFrame({"size": np.linspace(3, 40, 30)}))
    assert (np.diff(np.log(intervals["prediction"])) > -1e-9).all()
    assert intervals["prediction"].between(intervals["low"], intervals["high"]).all()


def test_correct_model_extrapolates_exponentially():
    generator = np.random.default_rng(0)
    x = generator.lognormal(0, 0.6, 1000)
    frame = pd.DataFrame({"x": x, "y": np.exp(x + generator.normal(0, 0.3, 1000))})
    prediction = regdesk.fit(frame, "y", log_target=True).predict(pd.DataFrame({"x": [12.0]}))
    assert np.log(prediction).item() == pytest.approx(12, abs=0.3)


def test_mistyped_inputs_do_not_scale_all_predictions():
    generator = np.random.default_rng(0)
    x = generator.uniform(6, 9, 20_000)
    frame = pd.DataFrame({"x": x, "y": np.exp(1.5 * x + generator.normal(0, 0.1, len(x)))})
    frame.loc[:5, "x"] = 2.0
    predictions = regdesk.fit(frame, "y", log_target=True).predict(frame)
    assert predictions.sum() == pytest.approx(frame["y"].sum(), rel=0.03)
