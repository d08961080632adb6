"""The KKT conditions, checked on the dense rows without the solvers or the families' code."""

import numpy as np
from scipy.special import expit, softmax

INVERSE_LINKS = frozendict(
    linear=lambda z: z, logistic=expit, multinomial=lambda z: softmax(z, axis=1), poisson=np.exp
)


def assert_optimal(problem, penalty, path, tolerance=1e-6, splits=None):
    """Assert that the gradient balances the penalty, or is within the threshold where θ = 0."""
    data, family, l1_ratio = problem.training_data, problem.family, penalty.l1_ratio
    offset = np.zeros(data.row_count) if data.offset is None else data.offset
    for split in range(len(problem.splits)) if splits is None else splits:
        assert path.converged[:, split].all()
        rows = data.get_row_mask(problem.splits.training_mask[split])
        x, y = data.design_matrix.to_dense()[:, rows], data.target[rows]
        weights = data.row_weights[rows]
        centered = x[1:] - np.average(x[1:], axis=1, weights=weights)[:, None]
        term_std = np.sqrt(centered**2 @ weights / weights.sum())
        l1_scale = 1.0
        if family.is_quadratic:
            l1_scale = np.sqrt(np.cov(y - offset[rows], aweights=weights, bias=True))
        gradient_scale = np.average(y, weights=weights) if family.name == "poisson" else l1_scale
        max_violation = tolerance * weights.sum() * gradient_scale
        is_usable = np.isfinite(penalty.factors) & (term_std > 1e-12)
        if problem.allowed_term_mask is not None:
            is_usable &= problem.allowed_term_mask[split]
        min_scales = 0 if problem.min_term_scales is None else problem.min_term_scales
        units = np.maximum(term_std, min_scales)[is_usable] if problem.is_standardized else 1.0

        coefficients = path.coefficients[:, split]
        response = INVERSE_LINKS[family.name](coefficients @ x + offset[rows])
        if family.output_count > 1:
            y = y == np.arange(family.output_count)[:, None]
        residuals = (response - y) * weights
        b = coefficients[..., 1:][..., is_usable] * units
        lambdas = path.lambdas[:, None, None] * weights.sum() / data.row_weights.sum()
        strengths = lambdas * penalty.factors[is_usable]
        gradient = residuals @ centered[is_usable].T / units + strengths * (1 - l1_ratio) * b
        thresholds = strengths * l1_ratio * l1_scale
        violations = np.where(
            b, np.abs(gradient + thresholds * np.sign(b)), np.abs(gradient) - thresholds
        )
        assert (violations * units / term_std[is_usable]).max(initial=0) <= max_violation
        assert np.abs(residuals.sum(axis=-1)).max(initial=0) <= max_violation
        assert not coefficients[..., 1:][..., ~is_usable].any()
