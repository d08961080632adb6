"""Fits with published reference values."""

import re

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.core.solvers.gradient_descent import DescentObjective
from regdesk.pipeline.fit_status import collect_notices
from tests.support.assertions import get_notice_codes
from tests.support.frames import fit_frame

DEGREES = {"Norris": 1, "Pontius": 2, "Filip": 10, "Longley": 1} | {
    f"Wampler{i}": 5 for i in range(1, 6)
}
DIGITS = {"Filip": 6, "Wampler5": 5}


def read_course_table(reference, name, columns):
    return pd.read_csv(reference / "course" / name, header=None, names=columns)


@pytest.mark.parametrize("order", ["as given", "reversed", "shuffled"])
@pytest.mark.parametrize("name", DEGREES)
def test_nist_certified_values(reference, name, order):
    path = reference / "nist" / f"{name}.dat"
    certified = [float(v) for v in re.findall(r"^\s*B\d+\s+(\S+)", path.read_text(), re.M)]
    frame = pd.DataFrame(np.loadtxt(path, skiprows=60)).add_prefix("c")
    frame = {
        "as given": frame,
        "reversed": frame[::-1],
        "shuffled": frame.sample(frac=1, random_state=1),
    }[order]
    result = regdesk.fit(frame, "c0", lam=0, degree=DEGREES[name], raw_powers=True)
    actual = [result.intercept, *result.coefficients]
    np.testing.assert_allclose(actual, certified, rtol=10.0 ** -DIGITS.get(name, 7))
    assert "collinear_terms" not in get_notice_codes(collect_notices(result._result))


def test_course_descent_takes_exactly_the_textbook_steps(reference):
    frame = read_course_table(reference, "ex1data1.txt", ["x", "y"])
    options = {"lam": 0, "scale": False}
    result = regdesk.fit(frame, "y", solver="gd", learning_rate=0.01, iterations=1500, **options)
    assert result.cost_history[0] == pytest.approx(32.07, abs=0.005)
    assert [result.intercept, *result.coefficients] == pytest.approx([-3.6303, 1.1664], abs=5e-5)
    assert not result.converged
    assert collect_notices(result._result)[0].code == "descent_unfinished"
    exact = regdesk.fit(frame, "y", **options)
    assert [exact.intercept, *exact.coefficients] == pytest.approx([-3.8958, 1.1930], abs=5e-5)


def test_course_admissions(reference):
    frame = read_course_table(reference, "ex2data1.txt", ["a", "b", "y"])
    result = regdesk.fit(frame, "y", lam=0)
    assert result.cost == pytest.approx(0.203, abs=5e-4)
    assert [result.intercept, *result.coefficients] == pytest.approx(
        [-25.161, 0.206, 0.201], abs=5e-4
    )
    assert (result.predict(frame) == frame.y).mean() == 0.89


def test_course_microchips(reference):
    frame = read_course_table(reference, "ex2data2.txt", ["a", "b", "y"])
    result = regdesk.fit(frame, "y", lam=1, scale=False, degree=6, interactions=True)
    assert len(result.coefficients) == 27
    assert result.cost == pytest.approx(0.529003, abs=5e-7)
    assert result.intercept == pytest.approx(1.27274, abs=5e-6)
    assert result.scores.training["Accuracy"] == pytest.approx(0.831, abs=5e-4)


def test_course_cost_and_gradient(reference):
    frame = pd.read_csv(reference / "course" / "ex5_train.csv")
    result = fit_frame(frame, frame.columns[1], lam=1, scale=False)
    cost, gradient = DescentObjective(
        result.design.problem, result.fitter.penalty, 1.0
    ).compute_cost_gradient(np.ones((1, 2)))
    assert cost == pytest.approx(303.993192, abs=5e-7)
    assert gradient[0] == pytest.approx([-15.303016, 598.250744], abs=5e-7)


def test_course_polynomial_test_error(reference):
    train, test = (pd.read_csv(reference / "course" / f"ex5_{n}.csv") for n in ("train", "test"))
    target = train.columns[1]
    result = regdesk.fit(train, target, degree=8, raw_powers=True, lam=36 / 11)
    assert ((result.predict(test) - test[target]) ** 2).mean() / 2 == pytest.approx(
        3.8599, abs=5e-5
    )


def test_prostate(reference):
    frame = regdesk.read_table(reference / "esl" / "prostate.data").frame
    inputs = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
    result = regdesk.fit(frame, "lpsa", features=inputs, lam=0, where="train = T")
    test = frame[frame.train != "T"]
    assert ((result.predict(test) - test.lpsa) ** 2).mean() == pytest.approx(0.521, abs=5e-4)


def test_south_african_heart_disease(reference):
    inputs = ["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]
    result = regdesk.fit(reference / "esl" / "SAheart.data", "chd", features=inputs, lam=0)
    expected = [-4.130, 0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert [result.intercept, *result.coefficients] == pytest.approx(expected, abs=5e-4)
