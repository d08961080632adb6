"""Offsets, checked by optimality and by equivalent problems that have none."""

import numpy as np
import pytest

from regdesk.core.families.classification import LogisticFamily
from regdesk.core.families.linear import LinearFamily, LogTargetFamily
from regdesk.core.families.log_link import PoissonFamily
from regdesk.core.path_fitter import PathFitter
from regdesk.core.penalty import Penalty
from regdesk.core.stepwise_search import StepwiseSearch
from regdesk.core.validation.bootstrap import bootstrap_coefficients
from regdesk.core.validation.learning_curve import compute_learning_curve
from regdesk.core.validation.predictions import predict_out_of_fold
from regdesk.core.validation.splits import ValidationSplits
from tests.core.optimality import assert_optimal
from tests.support.problems import assert_close, build_problem, sample_arrays, sample_weights

FAMILIES = [LinearFamily(), LogisticFamily(), PoissonFamily()]
SPLIT_FACTORIES = [ValidationSplits.create_k_fold, ValidationSplits.create_leave_one_out]
LAMBDAS = np.array([8.0, 2.0])


def sample_target(family, linear_predictor):
    rng = np.random.default_rng(3)
    if family.is_quadratic:
        return linear_predictor + rng.normal(size=len(linear_predictor))
    mean = family.link.apply_inverse(linear_predictor)
    return (rng.binomial(1, mean) if family.is_classifier else rng.poisson(mean)).astype(float)


def sample_inputs(shape):
    """Return x, a linear predictor that depends on it, and an independent offset."""
    x, y = sample_arrays(shape)
    return x, (y - 50) / 20, np.random.default_rng(2).normal(size=len(y))


def collect_outputs(problem, penalty):
    """Return every statistic that depends on the linear predictor, by name."""
    fitter, rows = PathFitter(problem, penalty), np.arange(problem.training_data.row_count)
    path, influence, lam = fitter.fit_path(LAMBDAS), fitter.influence, LAMBDAS[-1]
    coefficients, curve = path.coefficients[-1, -1], compute_learning_curve(fitter, LAMBDAS)
    return {
        "coefficients": path.coefficients,
        "predictions": predict_out_of_fold(influence, path, rows),
        "errors": np.array([path.training_error, path.cv_mean, path.cv_standard_error]),
        "learning_curve": np.array([curve.training_error, curve.validation_error]),
        "bootstrap": bootstrap_coefficients(fitter, lam, coefficients, rows, 3, seed=0),
        "effective_terms": np.array(influence.compute_effective_terms(lam, coefficients, rows)),
        "cook": influence.compute_cook_displacement(lam, coefficients, rows),
    }


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("shape", ["tall", "wide", "collinear", (9000, 5)], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_path_is_optimal(l1_ratio, shape, family):
    x, signal, offset = sample_inputs(shape)
    y, weights = sample_target(family, signal + offset), sample_weights(len(x))
    problem = build_problem(x, y, 0, 3, weights, family=family, offset=offset + 40)
    penalty = Penalty(np.append(np.ones(x.shape[1] - 1), 0), l1_ratio)
    assert_optimal(problem, penalty, PathFitter(problem, penalty).fit_default_path())


@pytest.mark.parametrize("family", [LinearFamily(), LogTargetFamily()], ids=repr)
@pytest.mark.parametrize("create_splits", SPLIT_FACTORIES)
@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_quadratic_family_fits_target_minus_offset(l1_ratio, shape, create_splits, family):
    x, y, offset = sample_inputs(shape)
    options = {"family": family, "create_splits": create_splits}
    penalty = Penalty(np.ones(x.shape[1]), l1_ratio)
    actual = collect_outputs(build_problem(x, y + offset, offset=offset, **options), penalty)
    expected = collect_outputs(build_problem(x, y, **options), penalty)
    expected["predictions"] += offset
    if family.has_log_target:  # its errors are in the units of exp(y)
        del expected["errors"], expected["learning_curve"]
    for name, values in expected.items():
        assert_close(actual[name], values, 1e-8)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("create_splits", SPLIT_FACTORIES)
@pytest.mark.parametrize("shape", ["tall", (120, 130)], ids=str)
def test_unpenalized_term_absorbs_proportional_offset(shape, create_splits, family):
    x, signal, _ = sample_inputs(shape)
    y, options = sample_target(family, signal), {"family": family, "create_splits": create_splits}
    penalty, slope = Penalty(np.append(np.ones(x.shape[1] - 1), 0)), 1 / x[:, -1].std()
    problem = build_problem(x, y, **options)
    offset = slope * problem.training_data.design_matrix.to_dense()[-1]
    actual = collect_outputs(build_problem(x, y, offset=offset, **options), penalty)
    actual["coefficients"][..., -1] += slope
    actual["bootstrap"][..., -1] += slope
    for name, values in collect_outputs(problem, penalty).items():
        assert_close(actual[name], values, 1e-5)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("cluster_ids", [None, np.arange(300) // 3])
def test_proportional_offset_does_not_change_variances(cluster_ids, family):
    x, signal, _ = sample_inputs("tall")
    y, variances = sample_target(family, signal), []
    for offset in (None, x[:, 0] / x[:, 0].std()):
        fitter = PathFitter(build_problem(x, y, family=family, offset=offset), Penalty(np.zeros(8)))
        coefficients = fitter.solve_path(np.ones(1)).coefficients[0, -1]
        variances.append(fitter.influence.compute_coefficient_variances(coefficients, cluster_ids))
    np.testing.assert_allclose(*variances, rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_stepwise_search_ignores_term_explained_by_offset(family):
    x = np.random.default_rng(0).normal(size=(3000, 4))
    y = sample_target(family, 1.5 * x[:, 0] + 0.4 * x[:, 2])
    for offset, expected_term in ((None, 0), (1.5 * x[:, 0], 2)):
        problem = build_problem(x, y, family=family, offset=offset)
        search = StepwiseSearch(problem, np.ones(4), np.eye(4, dtype=bool))
        assert next(search.iterate_forward_steps()).argmax() == expected_term


def test_multiple_outputs_reject_offset():
    with pytest.raises(ValueError, match="offset"):
        build_problem(*sample_arrays("tall", 3), 3, offset=np.zeros(300))
