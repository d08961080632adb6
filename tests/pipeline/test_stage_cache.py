"""Cached and reused stages must give the same result as a fresh fit."""

from dataclasses import fields

import numpy as np
import pytest

from regdesk.analysis.collinearity import compute_collinearity
from regdesk.analysis.evaluation import compute_all_scores
from regdesk.analysis.headline_scores import compute_headline_scores
from regdesk.analysis.scorecard import ScorecardScale
from regdesk.analysis.verdict import classify_fit
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import FilterCondition
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.readers import read_dataframe
from regdesk.selection.selector import create_pipeline
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame


@pytest.mark.parametrize("removed_input", ["size", "age", "colour"])
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 1}, {"lam": 0}, {"folds": "loo"}, {"degree": 3, "test_fraction": 0.2}],
)
def test_fit_after_removing_input_equals_fresh_fit(removed_input, options):
    table = read_dataframe(make_mixed_frame())
    config = FitConfig.parse_options(target="price", features=MIXED_FRAME_INPUTS, **options)
    features = tuple(name for name in MIXED_FRAME_INPUTS if name != removed_input)
    pipeline = create_pipeline(table)
    full = pipeline.fit_model(config)
    reused = pipeline.fit_model(config.replace_fields(features=features))
    fresh = create_pipeline(table).fit_model(config.replace_fields(features=features))
    assert reused.design.problem.training_data is full.design.problem.training_data
    np.testing.assert_allclose(
        reused.validated_path.path_fits.cv_mean, fresh.validated_path.path_fits.cv_mean, 1e-8
    )
    np.testing.assert_allclose(reused.scaled_slopes, fresh.scaled_slopes, atol=1e-8)
    assert reused.effective_term_count == pytest.approx(fresh.effective_term_count)
    assert compute_all_scores(reused) == [
        pytest.approx(score) for score in compute_all_scores(fresh)
    ]
    assert compute_collinearity(reused.validated_path) == [
        pytest.approx(item) for item in compute_collinearity(fresh.validated_path)
    ]
    assert classify_fit(reused) == classify_fit(fresh)
    assert build_fitted_model(reused).notices == build_fitted_model(fresh).notices
    assert build_fitted_model(reused).column_schemas == build_fitted_model(fresh).column_schemas


# For each config field: the options that it needs to have an effect, and a non-default value.
BINARY = {"target": "sold"}
DESCENT = {"solver": "gd", "lam": 30.0}
FIELD_CHANGES = {
    "target": ({}, "sold"),
    "model": (BINARY, "linear"),
    "positive": (BINARY, "no"),
    "log_target": ({}, True),
    "weights": ({}, "weight"),
    "weight_type": ({"weights": "count"}, "frequency"),
    "keep_extremes": ({"features": ("size", "coded")}, True),
    "validation": ({"target": "drift"}, "random"),
    "offset": ({}, "weight"),
    "exposure": ({"model": "poisson", "target": "count"}, "weight"),
    "tweedie_power": ({"model": "tweedie", "target": "count"}, 1.8),
    "quantile": ({"model": "quantile", "lambdas": (1.0, 10.0)}, 0.8),
    "where": ({}, (FilterCondition("size", ">", "15"),)),
    "excluded": ({}, (1, 2, 3)),
    "drop_incomplete": ({}, True),
    "features": ({}, ("size", "age", "colour")),
    "derive": ({"features": ("age", "x"), "derive": {"x": "size"}}, {"x": "size ^ 2"}),
    "lags": ({"time_column": "period"}, {"price": (1,)}),
    "rolling_means": ({"time_column": "period"}, {"price": (3,)}),
    "series_column": ({"time_column": "period", "lags": {"price": (6,)}}, "colour"),
    "horizon": ({"time_column": "period"}, 5),
    "merge_levels": ({}, {"colour": {"cool": ("blue", "green")}}),
    "min_level_count": ({}, 100),
    "min_level_counts": ({}, {"colour": 100}),
    "level_order": ({}, {"colour": ("red", "green")}),
    "reference_levels": ({}, {"colour": "green"}),
    "bins": ({}, {"size": "auto"}),
    "date_parts": ({"features": ("size", "day")}, {"day": ("season",)}),
    "degree": ({}, 2),
    "degrees": ({}, {"size": 3}),
    "interactions": ({}, True),
    "logs": ({}, ("size",)),
    "splines": ({}, ("size",)),
    "raw_powers": ({"degree": 2}, True),
    "scale": ({}, False),
    "standardize_indicators": ({}, True),
    "folds": ({}, 4),
    "stratify": (BINARY, False),
    "fold_column": ({}, "batch"),
    "group_column": ({}, "batch"),
    "time_column": ({}, "day"),
    "test_fraction": ({}, 0.2),
    "seed": ({}, 1),
    "l1_ratio": ({}, 0.5),
    "penalty_factors": ({}, {"size": 50.0}),
    "spline_factor": ({"splines": ("size",)}, 20.0),
    "interaction_factor": ({"interactions": True}, 20.0),
    "lambdas": ({}, (1.0, 100.0)),
    "select": ({}, "forward"),
    "step": ({"select": "forward"}, 0),
    "lam": ({}, "1se"),
    "solver": ({"select": "auto", "features": ("size", "member")}, "normal"),
    "learning_rate": (DESCENT, 0.01),
    "iterations": (DESCENT, 3),
    "tolerance": (DESCENT, 0.01),
    "smearing": ({"target": "fanned", "log_target": True}, "constant"),
    "threshold": (BINARY, 0.2),
    "increasing": ({}, ("age",)),
    "decreasing": ({}, ("size",)),
    "bounds": ({}, {"size": (None, 0.1)}),
    "group_penalty": ({"l1_ratio": 1.0}, True),
    "metric": ({"target": "fanned"}, "mape"),
    "false_alarm_cost": (BINARY | {"metric": "cost"}, 9.0),
    "miss_cost": (BINARY | {"metric": "cost"}, 9.0),
    "base_score": (BINARY, 500.0),
    "base_odds": (BINARY, 20.0),
    "points_to_double": (BINARY, 40.0),
}


def summarize_fit(result):
    selection = result.validated_path.selection
    scores = [score.validation for score in compute_all_scores(result)]
    scores += [score.validation for score in compute_headline_scores(result)]
    scores += ScorecardScale.from_config(result.config)
    errors = result.validated_path.path_fits.cv_mean
    step_errors = [step.error for step in selection.steps] if selection else []
    return [*result.intercepts, *result.slopes.ravel(), *errors, *scores, *step_errors]


@pytest.mark.parametrize("field_name", [field.name for field in fields(FitConfig)])
def test_cached_fit_equals_fresh_fit_after_changing_field(field_name):
    frame = make_mixed_frame(120).assign(weight=np.linspace(0.5, 2, 120), batch=np.arange(120) % 6)
    frame = frame.assign(
        count=1 + frame.batch, coded=frame.age.fillna(-999), drift=np.sin(frame.day.rank() / 10)
    )
    ranks = frame["size"].rank(pct=True)
    frame["fanned"] = np.exp(5 * ranks + ranks**2 * np.random.default_rng(99).normal(size=120))
    table = read_dataframe(frame.assign(period=np.arange(120)))
    options, value = FIELD_CHANGES[field_name]
    config = FitConfig(target="price", features=("size", "age", "colour", "member"), folds=3)
    config = config.replace_fields(**options)
    changed_config = config.replace_fields(**{field_name: value})
    pipeline = create_pipeline(table)
    original = summarize_fit(pipeline.fit_model(config))
    cached = summarize_fit(pipeline.fit_model(changed_config))
    fresh = summarize_fit(create_pipeline(table).fit_model(changed_config))
    assert cached == pytest.approx(fresh, rel=1e-8)
    assert cached != pytest.approx(original, rel=1e-8)
    assert summarize_fit(pipeline.fit_model(config)) == pytest.approx(original, rel=1e-8)
