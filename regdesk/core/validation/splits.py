"""The partitions of the rows that each fit trains on and is validated on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regdesk.core.arrays import BoolArray, IndexArray


@dataclass(frozen=True, eq=False)
class ValidationSplits:
    """The folds, followed by the final split: the model itself, which has no validation rows."""

    training_mask: BoolArray  # (S, P)
    validation_partitions: IndexArray  # (S − 1,): the first partition that each is validated on
    is_leave_one_out: bool = False
    validation_lengths: IndexArray | int = 1  # (S − 1,): the number of such consecutive partitions

    @classmethod
    def create_single_split(cls, partition_count: int = 1) -> Self:
        return cls(np.ones((1, partition_count), dtype=bool), np.arange(0))

    @classmethod
    def create_k_fold(cls, partition_count: int) -> Self:
        training_mask = ~np.eye(partition_count + 1, partition_count, dtype=bool)
        return cls(training_mask, np.arange(partition_count))

    @classmethod
    def create_forward_chaining(
        cls, training_stops: IndexArray, validation_starts: IndexArray, partition_count: int
    ) -> Self:
        """Train each fold on the partitions below its stop, and validate it up to the next fold."""
        stops = np.append(training_stops, partition_count)
        lengths = np.diff(validation_starts, append=partition_count)
        return cls(np.arange(partition_count) < stops[:, None], validation_starts, False, lengths)

    @classmethod
    def create_leave_one_out(cls, partition_count: int) -> Self:
        """One split represents all folds: it trains on every row, and each is removed later."""
        return cls(np.ones((2, partition_count), dtype=bool), np.arange(0), is_leave_one_out=True)

    def __len__(self) -> int:
        return len(self.training_mask)

    @property
    def validation_mask(self) -> BoolArray:
        """The partitions (S − 1, P) that each fold is validated on."""
        partitions = np.arange(self.training_mask.shape[1])
        starts, stops = self.find_validation_ranges(np.append(partitions, len(partitions))).T
        return (starts[:, None] <= partitions) & (partitions < stops[:, None])

    def find_validation_ranges(self, partition_offsets: IndexArray) -> IndexArray:
        """Return the start and stop (S − 1, 2) of each fold's validation rows."""
        starts = self.validation_partitions
        return partition_offsets[np.column_stack([starts, starts + self.validation_lengths])]

    def select_splits(self, split_mask: BoolArray) -> Self:
        """Return the splits in `split_mask` (S,), which must include the final one."""
        lengths = np.broadcast_to(self.validation_lengths, self.validation_partitions.shape)
        return replace(
            self,
            training_mask=self.training_mask[split_mask],
            validation_partitions=self.validation_partitions[split_mask[:-1]],
            validation_lengths=lengths[split_mask[:-1]],
        )


def assign_shuffled_folds(
    row_count: int, fold_count: int, seed: int, class_indices: IndexArray | None = None
) -> IndexArray:
    """Return each row's fold, assigned round-robin and stratified by `class_indices`."""
    order = np.random.default_rng(seed).permutation(row_count)
    if class_indices is not None:
        order = order[np.argsort(class_indices[order].astype(np.int16), kind="stable")]
    folds = np.empty(row_count, dtype=np.intp)
    folds[order] = np.arange(row_count) % fold_count
    return folds


def assign_grouped_folds(group_ids: IndexArray, fold_count: int, seed: int) -> IndexArray:
    """Return each row's fold, keeping groups (numbered from 0) whole and folds balanced."""
    sizes = np.bincount(group_ids)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    # Largest first and in alternating direction, so that no fold always gets the larger group.
    positions = np.arange(len(sizes)) % (2 * fold_count)
    group_folds = np.empty(len(sizes), dtype=np.intp)
    group_folds[order] = np.minimum(positions, 2 * fold_count - 1 - positions)
    return group_folds[group_ids]


def assign_time_partitions(row_counts: IndexArray, partition_count: int) -> IndexArray:
    """Divide ascending times with `row_counts` into up to `partition_count` balanced spans."""
    midpoints = np.cumsum(row_counts) - row_counts / 2
    partitions = (midpoints * partition_count / row_counts.sum()).astype(np.intp)
    return np.unique(partitions, return_inverse=True)[1]
