"""Importance and effect sentences."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.importance import FeatureImportance
from tests.support.frames import MIXED_FRAME_INPUTS, fit_frame, make_mixed_frame


@pytest.mark.parametrize("row_count", [300, 20])
def test_importance_combines_terms_of_an_input(row_count):
    frame = make_mixed_frame(row_count)
    result = regdesk.fit(frame, "price", features=MIXED_FRAME_INPUTS, degree=4, lam=1)
    constants = {name: frame[name].dropna().iloc[0] for name in MIXED_FRAME_INPUTS}
    for name in MIXED_FRAME_INPUTS:
        predictions = result.predict(frame.assign(**constants | {name: frame[name]}))
        assert 0 <= result.importance.importance[name] <= predictions.std() * (1 + 1e-9)
    assert result.importance.importance.is_monotonic_decreasing


def test_importance_of_exact_effect_is_its_standard_deviation():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100), "kind": rng.choice([*"abc"], 100)})
    effects = {"x": frame.x + frame.x**2, "kind": frame.kind.map({"a": 0, "b": 1, "c": 5})}
    result = regdesk.fit(frame.assign(y=sum(effects.values())), "y", degree=2, lam=0)
    expected = {name: effect.std(ddof=0) for name, effect in effects.items()}
    assert result.importance.importance.to_dict() == pytest.approx(expected)


def test_additive_and_multiplicative_sentences():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "rooms": rng.integers(1, 8, 400),
            "plot": rng.uniform(0, 2000, 400),
            "age": np.arange(400) % 101,
            "town": rng.choice(["Ayr", "Ely", "Rye"], 400, p=[0.2, 0.6, 0.2]),
        }
    )
    frame["price"] = (
        1e5 + 12_400 * frame.rooms - 3 * frame["plot"] + frame.age**2 + 5000 * (frame.town == "Rye")
    )
    sentences = regdesk.fit(frame, "price", degrees={"age": 2}, lam=0).importance.sentence
    counts = frame.town.value_counts()
    assert sentences.to_dict() == {
        "rooms": "Each extra 1 in rooms adds about 12,400 to price, other things equal.",
        "plot": "Each extra 100 in plot takes about 300 off price, other things equal.",
        "age": "Going from 25 to 74 in age adds about 4,850 to price, other things equal.",
        "town": f"town = Rye ({counts.Rye} rows) instead of Ely ({counts.Ely} rows) "
        "adds about 5,000 to price, other things equal.",
    }
    frame["price"] = 1000 * 1.05**frame.rooms
    sentences = regdesk.fit(frame, "price", log_target=True, l1_ratio=1).importance.sentence
    assert sentences.rooms == "Each extra 1 in rooms raises price by about 5%, other things equal."
    assert sentences.town == "town plays no part."


def test_logistic_sentence_states_odds():
    result = regdesk.fit(make_mixed_frame(), "sold", features=MIXED_FRAME_INPUTS)
    percentage = 100 * np.expm1(result.coefficients["size"])
    expected = f"raises the odds of yes by about {percentage:.2g}%"
    assert expected in result.importance.sentence["size"]


def test_multinomial_sentence_follows_probability():
    """Class C is nearly absent in the east. That raises B's score, although B is rarer there."""
    class_counts = {"west": [30, 30, 40], "east": [79, 10, 1]}
    rows = [(side, y) for side, counts in class_counts.items() for y in np.repeat([*"ABC"], counts)]
    result = regdesk.fit(pd.DataFrame(rows, columns=["side", "y"]), "y", lam=1e-9)
    assert result.coefficients.loc["side=east", "B"] > 0
    percentage = 100 * (1 - (10 / 80) / (30 / 70))
    expected = (
        f"east (90 rows) instead of west (100 rows) lowers the odds of B by about {percentage:.0f}%"
    )
    assert expected in result.importance.sentence["B", "side"]


def test_date_sentence_separates_trend_from_weekdays():
    days = pd.date_range("2015-01-01", periods=3000)
    frame = pd.DataFrame({"day": days, "y": np.arange(3000) / 100 - 5 * (days.day_of_week == 6)})
    frame["y"] += days.day_of_week == 4
    assert regdesk.fit(frame, "y", lam=0).importance.sentence["day"] == (
        "Each extra 100 days in day adds about 1.00 to y; "
        "Fri (429 rows) instead of Sun (429 rows) adds about 6.00 to y, other things equal."
    )


def make_noisy_level_frame(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["strong", "weak"])
    frame["noise"] = [f"level {index}" for index in rng.integers(0, 100, 1000)]
    return frame.assign(y=frame.strong + 0.2 * frame.weak + rng.normal(size=1000))


@pytest.mark.parametrize("folds", [10, "loo"])
def test_many_level_noise_ranks_last(folds):
    for seed in range(5):
        result = regdesk.fit(make_noisy_level_frame(seed), "y", lam=1, folds=folds)
        importance = result.importance.importance
        assert importance.index.tolist() == ["strong", "weak", "noise"]
        assert importance.to_numpy() == pytest.approx([1, 0.2, 0], abs=0.1)


@pytest.mark.parametrize("folds", [10, "loo"])
def test_importance_follows_lambda_in_previews(folds):
    frame = make_noisy_level_frame(0)
    result = fit_frame(frame, folds=folds)
    importance = FeatureImportance(result.validated_path)
    for lam in (1, 3000):
        preview = importance.compute_importances(result.interpolate_preview(lam))
        expected = importance.compute_importances(fit_frame(frame, lam=lam, folds=folds))
        np.testing.assert_allclose(preview, expected, atol=0.02)


def test_sentence_skips_rare_levels():
    frame = pd.DataFrame({"town": np.repeat(["Ayr", "Ely", "Rye"], [300, 98, 2])})
    frame["y"] = frame.town.map({"Ayr": 0, "Ely": 5, "Rye": 50}) + frame.index % 7
    sentence = regdesk.fit(frame, "y", lam=0).importance.sentence["town"]
    assert "Ely (98 rows) instead of Ayr (300 rows)" in sentence
    sentence = regdesk.fit(frame[frame.town != "Ely"], "y", lam=1).importance.sentence["town"]
    assert "Rye" not in sentence
