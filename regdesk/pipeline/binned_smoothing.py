"""Smooth curves through statistics of rows that are binned by their prediction.

A curve is the posterior mean of a Gaussian process through the bins' estimates. Its prior scale
maximizes the marginal likelihood, and it is exactly constant unless the evidence says otherwise.
K is the number of bins.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from regdesk.core.arrays import Array, IndexArray, sample_sorted_indices

MIN_BIN_ROW_COUNT = 20
MAX_EDGE_SAMPLE_SIZE = 20_000
MIN_RELATIVE_BIN_WIDTH = 1e-7  # of the positions' magnitude; smaller differences are rounding
END_KNOT_FRACTION = 0.1  # of the rows of an end bin lie beyond the end knot
MIN_LOG_BAYES_FACTOR = 2.5  # of a curve against a constant
KERNEL_LENGTH_SCALE = 0.5  # as a fraction of the bins
NONLINEAR_KERNEL_WEIGHTS = np.array([0.0, 0.1, 10.0])  # relative to the linear kernel
PRIOR_SCALES = np.logspace(-1, 7, 25)  # relative to the noise in the best-determined direction
WINSORIZED_ROW_COUNT = 2  # at each end


def winsorize_extremes(values: Array) -> Array:
    """Clip the few most extreme `values`, so that no single row can bend a curve."""
    ranks = [WINSORIZED_ROW_COUNT, len(values) - 1 - WINSORIZED_ROW_COUNT]
    return values.clip(*np.partition(values, ranks)[ranks])


class RowWeighting(NamedTuple):
    weights: Array
    has_frequency_weights: bool = False
    cluster_ids: IndexArray | None = None

    @property
    def variance_weights(self) -> Array:
        """Each row's multiplier in the variance of a weighted sum."""
        return self.weights if self.has_frequency_weights else self.weights**2

    def select_rows(self, rows: IndexArray | slice) -> RowWeighting:
        cluster_ids = None if self.cluster_ids is None else self.cluster_ids[rows]
        return RowWeighting(self.weights[rows], self.has_frequency_weights, cluster_ids)

    def compute_mean(self, values: Array) -> float:
        return float(values @ self.weights / self.weights.sum())


@dataclass(frozen=True, eq=False)
class QuantileBins:
    """At least two bins with similar row counts. A curve has a value at each of K + 2 knots."""

    positions: Array  # (rows,)
    weighting: RowWeighting
    bin_indices: IndexArray  # (rows,)
    end_knots: Array  # (2,)

    @classmethod
    def from_positions(
        cls, positions: Array, weighting: RowWeighting, max_bin_count: int
    ) -> Self | None:
        """Return None if the rows are too few or `positions` are all equal."""
        row_count = len(positions)
        bin_count = min(max_bin_count, row_count // MIN_BIN_ROW_COUNT, round(row_count**0.3))
        if bin_count < 2:
            return None
        sample = np.sort(positions[sample_sorted_indices(row_count, MAX_EDGE_SAMPLE_SIZE)])
        # An edge moves up to the next gap, so that tied positions share a bin.
        gap_ranks = np.flatnonzero(np.diff(sample) > MIN_RELATIVE_BIN_WIDTH * abs(sample).max()) + 1
        gap_indices = np.searchsorted(gap_ranks, np.arange(1, bin_count) * len(sample) // bin_count)
        ranks = [0]
        for rank in gap_ranks[gap_indices.clip(max=len(gap_ranks) - 1)] if len(gap_ranks) else ():
            if min(rank - ranks[-1], len(sample) - rank) >= MIN_BIN_ROW_COUNT / 2:
                ranks.append(rank)
        if len(ranks) < 2:
            return None
        edges = (sample[ranks[1:]] + sample[np.array(ranks[1:]) - 1]) / 2
        end_rank = int(END_KNOT_FRACTION * len(sample) / bin_count)
        end_knots = sample[
            [min(end_rank, ranks[1] - 1), max(len(sample) - 1 - end_rank, ranks[-1])]
        ]
        return cls(positions, weighting, np.searchsorted(edges, positions), end_knots)

    @cached_property
    def bin_weights(self) -> Array:
        return np.bincount(self.bin_indices, self.weighting.weights)

    @cached_property
    def knots(self) -> Array:
        """The bins' mean positions, between two end knots that are at most one step further."""
        centers = self.compute_means(self.positions.clip(*self.end_knots))
        steps = np.diff(centers)[[0, -1]]
        distances = np.abs(self.end_knots - centers[[0, -1]]).clip(0.01 * steps, steps)
        return np.r_[centers[0] - distances[0], centers, centers[-1] + distances[1]]

    @cached_property
    def row_indices_by_bin(self) -> list[IndexArray]:
        order = np.argsort(self.bin_indices.astype(np.uint8), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.bin_indices))[:-1])

    def compute_means(self, values: Array) -> Array:
        return np.bincount(self.bin_indices, values * self.weighting.weights) / self.bin_weights

    def compute_mean_variances(self, deviations: Array) -> Array:
        """Return the variance (K,) of each bin's mean of `deviations`, pooled over the bins."""
        weights, _, cluster_ids = self.weighting
        variance_weights = self.weighting.variance_weights
        sum_of_squares = deviations**2 @ variance_weights
        if cluster_ids is not None:
            cell_ids = cluster_ids * len(self.bin_weights) + self.bin_indices
            cell_sums = np.bincount(cell_ids, deviations * weights)
            sum_of_squares = max(sum_of_squares, cell_sums @ cell_sums)
        row_variance = sum_of_squares / variance_weights.sum()
        return row_variance * np.bincount(self.bin_indices, variance_weights) / self.bin_weights**2

    def evaluate_curve(self, curve: Array) -> Array:
        """Return the value (rows,) of `curve` (K + 2,) at each row."""
        return np.interp(self.positions, self.knots, curve)

    def extend_to_knots(self, values: Array) -> Array:
        """Extrapolate `values` (K,) linearly to the end knots."""
        knot_steps = np.diff(self.knots)
        changes = np.diff(values)[[0, -1]] * knot_steps[[0, -1]] / knot_steps[[1, -2]]
        return np.r_[values[0] - changes[0], values, values[-1] + changes[1]]

    def smooth_estimates(self, estimates: Array, variances: Array) -> Array | None:
        """Return a curve (K + 2,) through `estimates` (K,), or None if a constant fits them."""
        if not (variances > 0).all():
            return None
        errors = np.sqrt(variances)
        constant_direction = 1 / errors / np.linalg.norm(1 / errors)
        projection = np.eye(len(errors)) - np.outer(constant_direction, constant_direction)
        whitening = projection / errors
        eigenvalues, eigenvectors = np.linalg.eigh(whitening @ self._kernels @ whitening.T)
        components = whitening @ estimates @ eigenvectors  # (kernels, K)
        ratios = PRIOR_SCALES[:, None, None] * (eigenvalues / eigenvalues[:, -1:]).clip(0)
        log_factors = (components**2 * ratios / (1 + ratios) - np.log1p(ratios)).sum(axis=-1) / 2
        scale_index, kernel_index = np.unravel_index(log_factors.argmax(), log_factors.shape)
        if log_factors.max() < MIN_LOG_BAYES_FACTOR:
            return None
        noise_components = components[kernel_index] / (1 + ratios[scale_index, kernel_index])
        noise = errors * (eigenvectors[kernel_index] @ noise_components)
        return self.extend_to_knots(estimates - noise)

    def smooth_log_means(self, values: Array) -> Array | None:
        """Return a curve through the log of the mean of `values` ≥ 0, or None for a constant."""
        means = self.compute_means(values)
        if not 0 < means.max() < np.inf:
            return None
        means = np.maximum(means, 1e-6 * means.max())
        variances = self.compute_mean_variances(values / means[self.bin_indices] - 1)
        return self.smooth_estimates(np.log(means), variances)

    @cached_property
    def _kernels(self) -> Array:
        """(kernels, K, K): a line in the position, plus Matérn 3/2 deviations in the rank."""
        centers = self.knots[1:-1]
        standardized = (centers - centers.mean()) / centers.std()
        ranks = np.linspace(0, 1, len(centers))
        distances = np.sqrt(3) * np.abs(ranks[:, None] - ranks) / KERNEL_LENGTH_SCALE
        matern = (1 + distances) * np.exp(-distances)
        linear = np.outer(standardized, standardized)
        return linear + NONLINEAR_KERNEL_WEIGHTS[:, None, None] * matern
