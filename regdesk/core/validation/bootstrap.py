"""The bootstrap: refits of a model to rows drawn with replacement."""

from dataclasses import replace

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.progress import report_progress, track_stage
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.validation.splits import ValidationSplits

BATCH_RESAMPLE_COUNT = 8  # between progress reports


def bootstrap_coefficients(
    fitter: PathFitter,
    lam: float,
    coefficients: Array,
    cluster_ids: IndexArray | None,
    resample_count: int,
    seed: int,
) -> Array:
    """Return θ (B, C, n + 1) of each resample that converges, warm-started from `coefficients`.

    Rows of one cluster (numbered from 0) are drawn together. If `cluster_ids` is None, the row
    weights are counts, and each is redrawn from a Poisson distribution. Scaling is redone in each
    resample, and λ per row stays the same.
    """
    problem = fitter.problem.select_final_split()
    data = problem.training_data

    def draw_weights(rng: np.random.Generator) -> Array:
        if cluster_ids is None:
            return rng.poisson(data.row_weights).astype(float)
        cluster_count = int(cluster_ids.max()) + 1
        draws = rng.integers(cluster_count, size=cluster_count)
        return np.bincount(draws, minlength=cluster_count)[cluster_ids] * data.row_weights

    def fit_resample(index: int) -> Array | None:
        weights = draw_weights(np.random.default_rng([seed, index]))
        row_indices = np.flatnonzero(weights)
        rows = data.select_rows(row_indices, np.array([0, len(row_indices)]))
        resample = replace(
            problem,
            training_data=replace(rows, explicit_weights=weights[row_indices]),
            splits=ValidationSplits.create_single_split(),
            cluster_ids=None,
        )
        lambdas = np.array([lam * weights.sum() / data.row_weights.sum()])
        try:
            solution = PathFitter(resample, fitter.penalty).solve_path(lambdas, coefficients[None])
        except SeparationError:
            return None
        return solution.coefficients[0, 0] if solution.converged.all() else None

    fits: list[Array | None] = []
    for start in range(0, resample_count, BATCH_RESAMPLE_COUNT):
        report_progress(start / resample_count)
        indices = range(start, min(start + BATCH_RESAMPLE_COUNT, resample_count))
        with track_stage("Refitting"):
            fits += map_parallel(fit_resample, indices, 10 * data.element_count)
    return np.reshape([fit for fit in fits if fit is not None], (-1, *coefficients.shape))
