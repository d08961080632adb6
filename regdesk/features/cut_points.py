"""Chooses the cut points of bins: by quantiles, or to separate the target."""

import math
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import isotonic_regression

from regdesk.expressions.nodes import find_bin_indices
from regdesk.features.sample import ModelingSample
from regdesk.table.table_view import FloatArray

CANDIDATE_BIN_COUNT = 100
MAX_TARGET_BIN_COUNT = 8
MIN_BIN_FRACTION = 0.05
MIN_CHI_SQUARE = 6.0  # for each response: neighbours that differ less are merged
ROUNDING_TOLERANCE = 0.004  # the fraction of the rows that rounding a cut point may move


class BinningTarget(NamedTuple):
    """The target as responses whose weighted mean in a bin estimates the model's mean there."""

    responses: FloatArray  # (responses, rows): one for each class if there are three or more
    weights: FloatArray  # (rows,)

    @classmethod
    def from_sample(cls, sample: ModelingSample) -> Self:
        family, values, offset = sample.target.family, sample.target.values, sample.offset
        weights = np.ones(len(values)) if sample.weights is None else sample.weights
        if family.output_count > 1:
            return cls(np.eye(family.output_count)[:, values.astype(np.intp)], weights)
        if offset is None or family.is_classifier:
            return cls(values[None], weights)
        if family.is_quadratic or family.link.effect_scale == "additive":
            return cls((values - offset)[None], weights)
        exposure = np.exp(offset - offset.max())
        return cls((values / exposure)[None], weights * exposure)

    def select_rows(self, selector: np.ndarray) -> BinningTarget:
        return BinningTarget(self.responses[:, selector], self.weights[selector])

    def sum_by_bin(self, bin_indices: np.ndarray) -> FloatArray:
        """Return the weight, then each weighted response, of each bin: (1 + responses, bins)."""
        columns = (self.weights, *(self.weights * self.responses))
        return np.array([np.bincount(bin_indices, column) for column in columns])


def select_quantile_cut_points(
    values: FloatArray, weights: FloatArray, bin_count: int
) -> tuple[float, ...]:
    """Return round cut points for at most `bin_count` bins of the ascending `values`.

    Equal values share a bin, so each cut is at the change of value nearest to its quantile.
    """
    boundaries = np.flatnonzero(np.diff(values) > 1e-11 * np.abs(values[1:])) + 1
    if not len(boundaries):
        return ()
    cumulative_weights = np.cumsum(weights)
    fractions = cumulative_weights[boundaries - 1] / cumulative_weights[-1]
    positions = np.interp(np.arange(1, bin_count) / bin_count, fractions, np.arange(len(fractions)))
    indices = boundaries[np.unique(np.rint(positions).astype(np.intp))]
    margin = int(min(ROUNDING_TOLERANCE, 0.3 / bin_count) * len(values))
    lower_bounds = values[np.maximum(indices - 1 - margin, 0)].tolist()
    upper_bounds = values[np.minimum(indices + margin, len(values) - 1)].tolist()
    cut_points = tuple(map(_find_round_number, lower_bounds, upper_bounds, strict=True))
    return remove_empty_bins(values, cut_points)


def remove_empty_bins(values: FloatArray, cut_points: tuple[float, ...]) -> tuple[float, ...]:
    """Join each bin that holds none of `values` to the bin below it, or the lowest to the next."""
    cut_points = tuple(sorted(set(cut_points)))
    used_indices = np.flatnonzero(np.bincount(find_bin_indices(values, cut_points)))
    return tuple(cut_points[index - 1] for index in used_indices[1:].tolist())


def select_target_cut_points(
    values: FloatArray, target: BinningTarget, is_monotone: bool
) -> tuple[float, ...]:
    """Merge fine quantile bins of the ascending `values` until all are large and distinct.

    Merging two neighbours keeps a monotone sequence of means monotone. Two bins always remain, so
    that the penalty, not this test, decides whether the input has any effect.
    """
    if not (cut_points := select_quantile_cut_points(values, target.weights, CANDIDATE_BIN_COUNT)):
        return ()
    fine_sums = target.sum_by_bin(find_bin_indices(values, cut_points))
    total_weight = fine_sums[0].sum()
    means = fine_sums[1:].sum(axis=1, keepdims=True) / total_weight
    mean_variance = float(np.mean((target.responses - means) ** 2 @ target.weights)) / total_weight
    weight_per_row = float(target.weights @ target.weights) / total_weight
    min_loss = MIN_CHI_SQUARE * len(means) * mean_variance * weight_per_row
    starts = _find_monotone_blocks(fine_sums) if is_monotone else np.arange(fine_sums.shape[1])
    while len(starts) > 2:
        sums = np.add.reduceat(fine_sums, starts, axis=1)
        losses = _compute_merge_losses(sums[:, :-1], sums[:, 1:])
        if losses.min() > min_loss:
            if (is_small := sums[0] < MIN_BIN_FRACTION * total_weight).any():
                losses = np.where(is_small[:-1] | is_small[1:], losses, np.inf)
            elif len(starts) <= MAX_TARGET_BIN_COUNT:
                return tuple(cut_points[start - 1] for start in starts[1:].tolist())
        starts = np.delete(starts, losses.argmin() + 1)
    return (cut_points[_find_best_split(fine_sums)],)


def _compute_merge_losses(lower_sums: FloatArray, upper_sums: FloatArray) -> FloatArray:
    """Return the increase in the weighted squared error from merging each pair of bins."""
    lower, upper = lower_sums[0], upper_sums[0]
    differences = lower_sums[1:] / lower - upper_sums[1:] / upper
    return lower * upper / (lower + upper) * (differences**2).sum(axis=0)


def _find_best_split(sums: FloatArray) -> int:
    """Return the index of the best single cut, among those with two large bins if there are any."""
    lower_sums = sums.cumsum(axis=1)[:, :-1]
    upper_sums = sums[:, ::-1].cumsum(axis=1)[:, -2::-1]
    is_large = np.minimum(lower_sums[0], upper_sums[0]) >= MIN_BIN_FRACTION * sums[0].sum()
    return int(np.lexsort([_compute_merge_losses(lower_sums, upper_sums), is_large])[-1])


def _find_monotone_blocks(sums: FloatArray) -> np.ndarray:
    """Return the first bin of each block of the isotonic fit, in the direction that fits better."""
    weights, means = sums[0], sums[1] / sums[0]
    fits = [isotonic_regression(means, weights=weights, increasing=flag) for flag in (True, False)]
    return min(fits, key=lambda fit: weights @ (fit.x - means) ** 2).blocks[:-1]


def _find_round_number(lower: float, upper: float) -> float:
    """Return the number with the fewest digits in (`lower`, `upper`]."""
    if lower < 0 <= upper:
        return 0.0
    first_digit_count = -math.floor(math.log10(max(abs(lower), abs(upper))))
    for digit_count in range(first_digit_count, first_digit_count + 15):
        for candidate in (round((lower + upper) / 2, digit_count), round(upper, digit_count)):
            if lower + 1e-12 * abs(lower) < candidate <= upper:
                return candidate
    return upper
