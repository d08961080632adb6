"""Partitions one split's training rows into inner folds, for nested validation."""

from dataclasses import replace

import numpy as np

from regdesk.common.errors import UserError
from regdesk.config.stages import SplitConfig
from regdesk.core.arrays import IndexArray
from regdesk.core.problem import Problem
from regdesk.core.validation.splits import ValidationSplits
from regdesk.features.sample import RowGroups
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.fold_assignment import FoldAssignment, assign_folds, rank_values

INNER_FOLD_COUNT = 5


def build_inner_problem(design: ModelDesign, config: SplitConfig, split_index: int) -> Problem:
    """Return the problem of one split's training rows, with folds of their own.

    The folds are grouped or chronological like the outer ones, or random if the rows have only one
    group or time value. Folds that train on no rows or lack a class are dropped, possibly all.
    """
    problem, data = design.problem, design.problem.training_data
    row_indices = problem.get_training_row_indices(split_index)
    sample = design.sample.select_rows(design.training_row_indices[row_indices])
    classes = sample.class_indices
    if classes is None:  # as one class, so that a split without training rows is dropped too
        classes = np.zeros(len(row_indices), np.intp)
    if name := config.fold_column:
        sample = replace(
            sample, groups=RowGroups(rank_values(sample.table_view, name), name, "option")
        )
    config = SplitConfig(folds=INNER_FOLD_COUNT, stratify=config.stratify, seed=config.seed)
    try:
        folds = assign_folds(sample, config)
    except UserError:
        folds = assign_folds(replace(sample, groups=None, time_column=None), config)
    row_order = row_indices[folds.compute_row_order()]
    splits, mask = _drop_splits_with_missing_classes(folds, classes), problem.allowed_term_mask
    return replace(
        problem,
        allowed_term_mask=None if mask is None else np.tile(mask[split_index], (len(splits), 1)),
        cluster_ids=None if problem.cluster_ids is None else problem.cluster_ids[row_order],
        training_data=data.select_rows(row_order, folds.partition_offsets),
        splits=splits,
    )


def _drop_splits_with_missing_classes(
    folds: FoldAssignment, class_indices: IndexArray
) -> ValidationSplits:
    splits = folds.splits
    row_masks = splits.training_mask[:, folds.partition_indices]
    class_counts = np.array([len(np.unique(class_indices[mask])) for mask in row_masks])
    has_all_classes = class_counts == class_counts[-1]
    return splits.select_splits(has_all_classes)
