"""Seeded problems for the core, and scikit-learn's solutions to them."""

import numpy as np
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import StandardScaler

from regdesk.core.families.registry import create_family
from regdesk.core.matrices.dense import DenseMatrix, shift_columns_in_place
from regdesk.core.problem import Problem
from regdesk.core.training_data import TrainingData
from regdesk.core.validation.splits import ValidationSplits

SHAPES = frozendict(tall=(300, 8), wide=(40, 90), collinear=(120, 8))


def sample_arrays(shape="tall", class_count=0, seed=0):
    """Return correlated inputs (m, n) on mixed scales, and a numeric or class target (m,).

    `shape` is a key of `SHAPES`, or (m, n).
    """
    rng = np.random.default_rng(seed)
    m, n = SHAPES.get(shape, shape)
    latent = rng.normal(size=(m, n)) + 0.7 * rng.normal(size=(m, 1))
    if shape == "collinear":
        latent[:, 1] = latent[:, 0]
        latent[:, 4] = latent[:, 2] - latent[:, 3]
    signal = latent[:, :6] @ rng.normal(size=(min(n, 6), max(class_count, 1))) / 2
    x = latent * 10.0 ** rng.uniform(-2, 2, n) + rng.normal(size=n)
    if class_count:
        return x, np.argmax(signal + rng.gumbel(size=signal.shape), axis=1).astype(float)
    return x, 50 + 7 * (signal[:, 0] + rng.normal(size=m))


def sample_weights(row_count, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 3, row_count)


def build_problem(
    x,
    y,
    class_count=0,
    fold_count=5,
    weights=None,
    is_standardized=True,
    create_splits=ValidationSplits.create_k_fold,
    family=None,
    offset=None,
):
    """Return a dense problem whose folds are consecutive ranges of rows."""
    values = np.ascontiguousarray(np.vstack([np.ones(len(y)), x.T]))
    term_shifts = shift_columns_in_place(values[1:])
    partition_offsets = np.linspace(0, len(y), fold_count + 1).astype(np.intp)
    target = np.array(y, dtype=float)
    data = TrainingData(
        DenseMatrix(values), target, term_shifts, partition_offsets, weights, offset
    )
    family = family or create_family("auto", class_count)
    return Problem(data, create_splits(fold_count), family, is_standardized)


def solve_with_oracle(x, y, lam, class_count=0, l1_ratio=0.0, weights=None):
    """Return θ (C, n) per standard deviation, and a function from (x, y, weights) to the error."""
    weights = np.ones(len(y)) if weights is None else weights
    scaler = StandardScaler().fit(x, sample_weight=weights)
    standardized = scaler.transform(x)
    if class_count:
        solver = "saga" if l1_ratio else "newton-cholesky"
        model = LogisticRegression(
            alpha=lam,
            l1_ratio=l1_ratio,
            solver=solver,
            tol=1e-12,
            max_iter=200_000,
            random_state=0,
        ).fit(standardized, y, sample_weight=weights)
        if not model.coef_.any():  # saga stops before the intercept has converged
            log_prior = np.log(np.bincount(y.astype(int), weights))
            model.intercept_ = log_prior if class_count > 2 else np.diff(log_prior)

        def compute_log_loss(x, y, weights):
            probabilities = model.predict_proba(scaler.transform(x))
            return log_loss(y, probabilities, sample_weight=weights, labels=model.classes_)

        return model.coef_, compute_log_loss
    target_std = np.sqrt(np.cov(y, aweights=weights, bias=True))
    if l1_ratio:
        model = ElasticNet(lam / weights.sum(), l1_ratio=l1_ratio, tol=1e-14, max_iter=1_000_000)
    else:
        model = Ridge(lam, solver="svd")
    model.fit(standardized, y / target_std, sample_weight=weights)

    def compute_squared_error(x, y, weights):
        predictions = target_std * model.predict(scaler.transform(x))
        return mean_squared_error(y, predictions, sample_weight=weights)

    return model.coef_[None] * target_std, compute_squared_error


def compute_oracle_cv_error(x, y, fold_indices, lam, class_count=0, l1_ratio=0.0, weights=None):
    """Return the pooled validation error, with each fold's own scaling and λ."""
    weights = np.ones(len(y)) if weights is None else weights
    error_sum = 0.0
    for fold in np.unique(fold_indices):
        training, validation = fold_indices != fold, fold_indices == fold
        fold_lambda = lam * weights[training].sum() / weights.sum()
        _, compute_error = solve_with_oracle(
            x[training], y[training], fold_lambda, class_count, l1_ratio, weights[training]
        )
        error = compute_error(x[validation], y[validation], weights[validation])
        error_sum += error * weights[validation].sum()
    return error_sum / weights.sum()


def get_fold_indices(problem):
    data = problem.training_data
    return np.repeat(np.arange(data.partition_count), np.diff(data.partition_offsets))


def standardize_coefficients(problem, coefficients):
    return coefficients[..., 1:] * problem.split_statistics.term_std[-1]


def assert_close(actual, expected, tolerance=1e-6):
    """Assert that no entry differs by more than `tolerance` times the largest expected one."""
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
