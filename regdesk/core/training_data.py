"""The training rows, sorted by partition, with each partition's summaries computed once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple, Self

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.memory import check_allocation
from regdesk.core.arrays import ALL, Array, BoolArray, IndexArray, Selector
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.matrices.sufficient_statistics import (
    ColumnMoments,
    GramSummary,
    QrFactor,
    center_columns,
)
from regdesk.core.sparse.hessians import WeightedGram
from regdesk.core.sparse.layout import SparseLayout

BLOCK_ROW_COUNT = 4096
TERM_COLUMNS = slice(1, None)  # of a design matrix: all but the intercept's


class RowBatch(NamedTuple):
    """Everything that is needed to predict and to score some rows."""

    design_matrix: DesignMatrix  # [1, X − shift]
    target: Array
    row_weights: Array
    offset: Array | None = None

    def select_rows(self, rows: Selector) -> RowBatch:
        offset = None if self.offset is None else self.offset[rows]
        matrix = self.design_matrix.select_rows(rows)
        return RowBatch(matrix, self.target[rows], self.row_weights[rows], offset)

    def compute_linear_predictor(self, coefficients: Array) -> Array:
        """Return z = θᵀx + offset (…, rows) for θ (…, n + 1)."""
        linear_predictor = self.design_matrix.multiply_coefficients(coefficients)
        if self.offset is not None:
            linear_predictor += self.offset
        return linear_predictor


class RowBlock(NamedTuple):
    partition_index: int
    row_slice: slice
    rows: RowBatch


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The summaries are those of [X − shift, y − offset], as a quadratic family needs them."""

    design_matrix: DesignMatrix  # [1, X − shift]
    target: Array  # (m,)
    term_shifts: Array  # (n,)
    partition_offsets: IndexArray  # (P + 1,): the first row of each partition, then m
    explicit_weights: Array | None = None  # (m,), all positive
    offset: Array | None = None  # (m,), added to the linear predictor

    @property
    def row_count(self) -> int:
        return len(self.target)

    @property
    def term_count(self) -> int:
        return len(self.term_shifts)

    @property
    def partition_count(self) -> int:
        return len(self.partition_offsets) - 1

    @property
    def element_count(self) -> int:
        """The size of [1, X, y] if it were dense."""
        return (self.term_count + 2) * self.row_count

    @property
    def block_element_count(self) -> float:
        return self.element_count / len(self.row_blocks)

    @cached_property
    def row_weights(self) -> Array:
        """`explicit_weights`, or ones."""
        return np.ones(self.row_count) if self.explicit_weights is None else self.explicit_weights

    @cached_property
    def partition_weights(self) -> Array:
        return np.add.reduceat(self.row_weights, self.partition_offsets[:-1])

    @cached_property
    def adjusted_target(self) -> Array:
        """y − offset."""
        return self.target if self.offset is None else self.target - self.offset

    @cached_property
    def term_matrix(self) -> DesignMatrix:
        """X − shift, without the intercept's column."""
        return self.design_matrix.select_columns(TERM_COLUMNS)

    @cached_property
    def sparse_layout(self) -> SparseLayout:
        return SparseLayout(self.design_matrix)

    @cached_property
    def sparse_gram(self) -> WeightedGram:
        return WeightedGram(self.sparse_layout, self.row_weights)

    @cached_property
    def all_rows(self) -> RowBatch:
        return RowBatch(self.design_matrix, self.target, self.row_weights, self.offset)

    @cached_property
    def row_blocks(self) -> list[RowBlock]:
        """Ranges of rows that fit in the CPU cache, each within one partition."""
        blocks = []
        for partition, (start, stop) in enumerate(pairwise(self.partition_offsets.tolist())):
            count = -((start - stop) // BLOCK_ROW_COUNT)
            bounds = [start + (stop - start) * index // count for index in range(count + 1)]
            for row_slice in starmap(slice, pairwise(bounds)):
                blocks.append(RowBlock(partition, row_slice, self.get_rows(row_slice)))
        return blocks

    def get_rows(self, rows: Selector) -> RowBatch:
        return self.all_rows if rows is ALL else self.all_rows.select_rows(rows)

    def get_row_blocks(self, partition_mask: BoolArray) -> list[RowBlock]:
        return [block for block in self.row_blocks if partition_mask[block.partition_index]]

    def get_row_mask(self, partition_mask: BoolArray) -> BoolArray:
        """Expand `partition_mask` (…, P) to (…, m)."""
        return np.repeat(partition_mask, np.diff(self.partition_offsets), axis=-1)

    @cached_property
    def partition_grams(self) -> list[GramSummary]:
        return self.compute_partition_grams(self.adjusted_target[None], self.explicit_weights)

    @cached_property
    def partition_qr_factors(self) -> list[QrFactor]:
        return self._summarize_partitions(self.compute_qr_factor, QrFactor.merge_summaries)

    @cached_property
    def partition_moments(self) -> list[ColumnMoments]:
        def summarize_block(rows: slice) -> ColumnMoments:
            return self.term_matrix.select_rows(rows).compute_column_moments(
                self.adjusted_target[None, rows], _select_optional(self.explicit_weights, rows)
            )

        return self._summarize_partitions(summarize_block, ColumnMoments.merge_summaries)

    def compute_partition_grams(self, responses: Array, weights: Array | None) -> list[GramSummary]:
        """Summarize the terms followed by `responses` (R, m) in each partition."""
        check_allocation(
            3 * (self.partition_count + 1) * (self.term_count + len(responses)) ** 2,
            f"The Gram matrices of {self.term_count:,} terms",
        )

        def summarize_block(rows: slice) -> GramSummary:
            return self.term_matrix.select_rows(rows).compute_gram_summary(
                responses[:, rows], _select_optional(weights, rows)
            )

        return self._summarize_partitions(summarize_block, GramSummary.merge_summaries)

    def compute_qr_factor(self, rows: Selector) -> QrFactor:
        columns = [self.term_matrix.select_rows(rows).to_dense(), self.adjusted_target[None, rows]]
        weights = _select_optional(self.explicit_weights, rows)
        return QrFactor.from_centered_rows(center_columns(columns, weights))

    def select_terms(self, term_indices: IndexArray) -> Self:
        matrix = self.design_matrix.select_columns(np.append(0, term_indices + 1))
        return replace(self, design_matrix=matrix, term_shifts=self.term_shifts[term_indices])

    def select_rows(self, row_indices: IndexArray, partition_offsets: IndexArray) -> Self:
        """Return the rows in the order of `row_indices`, divided at `partition_offsets`."""
        return type(self)(
            self.design_matrix.select_rows(row_indices),
            self.target[row_indices],
            self.term_shifts,
            partition_offsets,
            _select_optional(self.explicit_weights, row_indices),
            _select_optional(self.offset, row_indices),
        )

    def _summarize_partitions[T](
        self, summarize_block: Callable[[slice], T], merge_summaries: Callable[[list[T]], T]
    ) -> list[T]:
        cost = self.block_element_count * self.term_count

        def summarize_partition(index: int) -> T:
            slices = [
                block.row_slice for block in self.row_blocks if block.partition_index == index
            ]
            return merge_summaries(map_parallel(summarize_block, slices, cost))

        return map_parallel(summarize_partition, range(self.partition_count), cost)


def _select_optional(values: Array | None, rows: Selector) -> Array | None:
    return None if values is None else values[rows]
