"""Mergeable summaries of a set of rows of k columns, each centered on the set's own mean.

`GramSummary` holds the scatter matrix, and is fast. `QrFactor` holds an R whose RᵀR is the scatter
matrix: it does not square the condition number, and it is small when columns outnumber rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array
from regdesk.core.linear_algebra import compute_gram, compute_r_factor


class CenteredRows(NamedTuple):
    total_weight: float
    mean: Array  # (k,)
    values: Array  # √weight·(value − mean): (k, rows)


def center_columns(blocks: Sequence[Array], weights: Array | None) -> CenteredRows:
    """Concatenate `blocks`, each (columns, rows), and center them without an intermediate copy."""
    row_count = blocks[0].shape[1]
    total_weight = row_count if weights is None else float(weights.sum())
    values = np.empty((sum(map(len, blocks)), row_count))
    mean, start = np.empty(len(values)), 0
    for block in blocks:
        columns = slice(start, start := start + len(block))
        sums = np.add.reduce(block, axis=1) if weights is None else np.dot(block, weights)
        mean[columns] = sums / total_weight
        np.subtract(block, mean[columns, None], out=values[columns])
    if weights is not None:
        values *= np.sqrt(weights)
    return CenteredRows(total_weight, mean, values)


def center_summary_means(
    summaries: Sequence[GramSummary | QrFactor | ColumnMoments],
) -> CenteredRows:
    """Center the summaries' means on their pooled mean: the term that Chan's formula adds."""
    means = np.array([summary.mean for summary in summaries]).T
    weights = np.array([summary.total_weight for summary in summaries], dtype=float)
    total_weight = float(weights.sum())
    mean = np.dot(means, weights) / total_weight
    return CenteredRows(total_weight, mean, (means - mean[:, None]) * np.sqrt(weights))


@dataclass(frozen=True, eq=False)
class ColumnMoments:
    """The diagonal of the scatter matrix only."""

    total_weight: float
    mean: Array  # (k,)
    sum_of_squares: Array  # (k,)

    @classmethod
    def from_centered_rows(cls, rows: CenteredRows) -> Self:
        return cls(rows.total_weight, rows.mean, np.einsum("ij,ij->i", rows.values, rows.values))

    @classmethod
    def merge_summaries(cls, summaries: Sequence[Self]) -> Self:
        between = cls.from_centered_rows(center_summary_means(summaries))
        within = (summary.sum_of_squares for summary in summaries)
        return cls(between.total_weight, between.mean, sum(within, between.sum_of_squares))


@dataclass(frozen=True, eq=False)
class GramSummary:
    total_weight: float
    mean: Array  # (k,)
    scatter: Array  # (k, k)

    @classmethod
    def from_centered_rows(cls, rows: CenteredRows) -> Self:
        return cls(rows.total_weight, rows.mean, compute_gram(rows.values))

    @classmethod
    def merge_summaries(cls, summaries: Sequence[Self]) -> Self:
        """Merge by addition only: total minus fold would cancel if the fold holds a huge value."""
        if len(summaries) == 1:
            return summaries[0]
        merged = cls.from_centered_rows(center_summary_means(summaries))
        for summary in summaries:
            report_progress()
            merged.scatter[...] += summary.scatter
        return merged

    @property
    def sum_of_squares(self) -> Array:
        return self.scatter.diagonal()


@dataclass(frozen=True, eq=False)
class QrFactor:
    total_weight: float
    mean: Array  # (k,)
    transposed_factor: Array  # Rᵀ: (k, min(k, rows))

    @classmethod
    def from_centered_rows(cls, rows: CenteredRows) -> Self:
        values = rows.values
        if values.shape[1] > len(values):
            values = compute_r_factor(values.T).T
        return cls(rows.total_weight, rows.mean, values)

    @classmethod
    def merge_summaries(cls, summaries: Sequence[Self]) -> Self:
        if len(summaries) == 1:
            return summaries[0]
        means = center_summary_means(summaries)
        stacked = np.hstack([*(summary.transposed_factor for summary in summaries), means.values])
        return cls.from_centered_rows(means._replace(values=stacked))
