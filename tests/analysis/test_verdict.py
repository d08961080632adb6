"""The verdict must be correct for at least 45 of 50 generated tables in each case."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.analysis.verdict import classify_fit
from tests.support.datasets import load_dataset
from tests.support.frames import fit_frame


def sample_frame(seed, row_count, input_count, signal, is_logistic):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, input_count))
    if is_logistic:
        target = rng.logistic(size=row_count) < 1.5 * signal(x)
    else:
        target = signal(x) + rng.normal(size=row_count)
    return pd.DataFrame(x).add_prefix("x").assign(y=target.astype(float))


def evaluate_plane(x):
    return x[:, 0] - x[:, 1] + 0.5 * x[:, 2]


def evaluate_parabola(x):
    return 1.5 * (x[:, 0] ** 2 - 1)


def evaluate_shifted_parabola(x):
    return x[:, 0] + x[:, 0] ** 2 - 1


def evaluate_interaction(x):
    return x[:, 2] + 1.5 * x[:, 0] * x[:, 1]


def evaluate_zero(x):
    return np.zeros(len(x))


class Case(NamedTuple):
    expected_finding: str
    row_count: int
    input_count: int
    signal: Callable
    options: Mapping = frozendict()


CASES = {
    "excessive penalty": Case("under-fitting", 200, 5, evaluate_plane, {"lam": 3000}),
    "missing square": Case("under-fitting", 200, 1, evaluate_parabola),
    "missing square with trend": Case("under-fitting", 400, 3, evaluate_shifted_parabola),
    "missing interaction": Case("under-fitting", 300, 3, evaluate_interaction),
    "many inputs": Case("over-fitting", 80, 40, evaluate_plane, {"lam": 1e-3}),
    "high degree": Case("over-fitting", 50, 3, evaluate_plane, {"degree": 7, "lam": 1e-4}),
    "plane": Case("balanced", 300, 5, evaluate_plane),
    "plane with small penalty": Case("balanced", 300, 5, evaluate_plane, {"lam": 0.1}),
    "parabola": Case("balanced", 200, 1, evaluate_parabola, {"degree": 2}),
    "noise": Case("no signal", 150, 10, evaluate_zero),
    "wide noise": Case("no signal", 40, 60, evaluate_zero),
}


@pytest.mark.parametrize("is_logistic", [False, True], ids=["linear", "logistic"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_verdict_accuracy(case, is_logistic):
    frames = (
        sample_frame(seed, case.row_count, case.input_count, case.signal, is_logistic)
        for seed in range(50)
    )
    findings = [classify_fit(fit_frame(frame, **case.options)).finding for frame in frames]
    assert findings.count(case.expected_finding) >= 45, findings


def test_preview_verdict_matches_exact_verdict():
    frame = sample_frame(0, 100, 30, evaluate_plane, is_logistic=False)
    result = fit_frame(frame)
    for lam in (result.lam / 300, result.lam * 1.01, result.lam * 100):
        expected_finding = classify_fit(fit_frame(frame, lam=lam)).finding
        assert classify_fit(result.interpolate_preview(lam)).finding == expected_finding


def test_verdict_names_outlier_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=120)})
    assert "mistakes" not in str(regdesk.fit(frame, "y").verdict)
    frame.loc[[19, 64], "y"] = 60, -50
    assert "Rows 20 and 65 make" in str(regdesk.fit(frame, "y", excluded=[3]).verdict)


def test_weighted_rate_with_good_score_is_balanced():
    frame = load_dataset("MASS::Insurance")
    frame["rate"] = frame.pop("Claims") / frame.Holders
    result = regdesk.fit(frame, "rate", weights="Holders")
    assert result.scores.validation["R²"] > 0.5
    assert result.verdict.finding == "balanced"


@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize(
    ("row_count", "options"), [(14, {}), (60, {"weights": "w"}), (120, {"group_column": "g"})]
)
def test_verdict_agrees_with_score(row_count, options, slope):
    for seed in range(20):
        rng, groups = np.random.default_rng(seed), np.arange(row_count) // 15
        x, noise = rng.normal(size=(2, row_count))
        if "group_column" in options:
            x, noise = x[groups], noise[groups] + noise / 3
        frame = pd.DataFrame({"x": x, "y": slope * x + noise, "g": groups})
        frame["w"] = rng.lognormal(0, 1.5, row_count)
        result = regdesk.fit(frame, "y", features=["x"], **options)
        r_squared = result.scores.validation["R²"]
        assert result.verdict.finding != "no signal" or r_squared < 0.15
        assert result.verdict.finding != "balanced" or r_squared >= 0.02


def test_significant_but_tiny_score_is_weak_signal():
    frame = sample_frame(0, 20_000, 1, lambda x: 0.07 * x[:, 0], is_logistic=False)
    assert classify_fit(fit_frame(frame)).finding == "weak signal"


def make_category_frame(seed, signal, is_logistic):
    """Return 20 numbers and two categories, so that a pair without main effects must be found."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(400, 20))).add_prefix("x")
    frame["a"], frame["b"] = rng.choice([*"pq"], 400), rng.choice([*"stuv"], 400)
    signs = np.where(frame.a == "p", 1, -1), np.where(frame.b < "u", 1, -1)
    linear_predictor = frame.x1 + 2 * signal(frame.x0, *signs)
    if is_logistic:
        return frame.assign(y=linear_predictor > rng.logistic(size=400))
    return frame.assign(y=linear_predictor + rng.normal(size=400) * (1.25 + 0.75 * signs[1]))


@pytest.mark.parametrize("is_logistic", [False, True], ids=["linear", "logistic"])
@pytest.mark.parametrize(
    ("signal", "expected_names"),
    [
        (lambda x, a, b: x * b, ("x0", "b")),
        (lambda x, a, b: a * b, ("a", "b")),
        (lambda x, a, b: (x + a + b) / 2, None),
    ],
)
def test_category_interaction_is_named_and_advice_fixes_it(signal, expected_names, is_logistic):
    for seed in range(5):
        frame = make_category_frame(seed, signal, is_logistic)
        result = fit_frame(frame)
        if expected_names:
            assert classify_fit(result).finding == "under-fitting"
            assert result.validated_path.diagnostics.unmodeled_effect.column_names == expected_names
            result = fit_frame(frame, interactions=expected_names)
        assert classify_fit(result).finding == "balanced"
