"""The fitted equation as text."""

import numpy as np
import pandas as pd

from regdesk.export.equation import format_equation_lines
from regdesk.pipeline.model_builder import build_fitted_model
from tests.support.export_cases import fit_export_case, make_hostile_case
from tests.support.frames import fit_frame


def format_equation(result):
    return format_equation_lines(build_fitted_model(result))


def fit_noiseless_data(**options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2, 30)).T, columns=["a", "b"])
    return fit_frame(frame.assign(y=5 + 2 * frame.a - 0.25 * frame.b), **options)


def test_linear_equation_has_one_line_per_term():
    lines = format_equation(fit_noiseless_data(lam=0))
    assert lines == ["y = 5.00000", "    + 2.00000 × a", "    − 0.250000 × b"]


def test_offset_is_last_term():
    lines = format_equation(fit_noiseless_data(lam=0, offset="a"))
    assert lines[-1] == "    + a (offset)"
    assert [line.split()[-1] for line in lines[1:-1]] == ["b"]


def test_zero_coefficients_are_omitted():
    assert len(format_equation(fit_noiseless_data(lam=1e6, l1_ratio=1))) == 1


def test_divergence_is_reported():
    result = fit_noiseless_data(lam=1, solver="gd", learning_rate=50)
    assert "diverged" in format_equation(result)[-1]


def test_log_target_equation_includes_smearing_factor():
    result = fit_export_case("logged target")
    expected = f"price = {np.exp(result.smearing.log_factor):.5f} × exp(z)"
    assert format_equation(result)[0] == expected


def test_equation_defines_a_varying_smearing_factor():
    lines = format_equation(fit_export_case("varying smearing"))
    assert lines[0].endswith("exp(z + s(z))")
    assert any(line.startswith("s(z) is linear") for line in lines)


def test_binary_equation_states_link_threshold_and_imputation():
    lines = format_equation(fit_export_case("two classes"))
    assert lines[0] == "P(sold = yes) = 1 / (1 + exp(−z))"
    assert "Predict yes if P ≥ 0.3, else no." in lines
    assert any(line.startswith("A missing value in age counts as") for line in lines)


def test_multiclass_equation_has_one_sum_per_class():
    lines = format_equation(fit_export_case("three classes"))
    assert lines[0] == "P(grade = k) = exp(z[k]) / Σ exp(z[j]), summed over all classes j"
    assert [line[:4] for line in lines if line.startswith("z[")] == ["z[A]", "z[B]", "z[C]"]


def test_lines_contain_no_line_breaks():
    lines = format_equation(make_hostile_case("classes")[0])
    assert "\n".join(lines).splitlines() == lines
