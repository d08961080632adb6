"""The design stage: from a sample to terms, folds and the core's problem."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.config.stages import SplitConfig, TermConfig
from regdesk.core.arrays import BoolArray, IndexArray, sample_sorted_indices
from regdesk.core.problem import Problem
from regdesk.core.training_data import RowBatch, TrainingData
from regdesk.expressions.nodes import KnownLevels
from regdesk.features.column_encoding import build_input_notices, encode_inputs
from regdesk.features.design_matrix import build_design_matrix
from regdesk.features.input_encoding import (
    ColumnSchema,
    EncodedInput,
    Term,
    collect_known_levels,
    validate_magnitude,
)
from regdesk.features.row_selection import validate_row_count
from regdesk.features.sample import ModelingSample, SampleSize
from regdesk.features.target import EncodedTarget
from regdesk.features.terms import build_clipping_notices
from regdesk.pipeline.baseline import MAX_PREVIEW_ROW_COUNT, BaselineEvaluation
from regdesk.pipeline.family_calibration import calibrate_family
from regdesk.pipeline.fold_assignment import (
    FoldAssignment,
    assign_folds,
    compute_cluster_ids,
    find_training_rows,
    split_test_rows,
)
from regdesk.pipeline.indicator_scaling import collect_min_scales
from regdesk.pipeline.naive_forecast import list_naive_forecasts
from regdesk.pipeline.size_limits import check_memory_limit
from regdesk.pipeline.split_terms import build_split_terms
from regdesk.pipeline.term_checks import check_terms
from regdesk.table.table_view import TableView


@dataclass(frozen=True, eq=False)
class ModelDesign:
    sample: ModelingSample
    inputs: list[EncodedInput]
    terms: list[Term]
    problem: Problem
    training_row_indices: IndexArray  # the sample row of each problem row
    test_row_indices: IndexArray  # sample rows
    validation_label: str
    baseline: BaselineEvaluation
    fold_notices: tuple[Notice, ...]
    term_notices: list[Notice]

    @cached_property
    def notices(self) -> list[Notice]:
        mask = self.problem.allowed_term_mask
        terms = self.terms if mask is None else list(compress(self.terms, mask[-1]))
        input_notices = build_input_notices(self.inputs) + build_clipping_notices(terms)
        return [*self.sample.notices, *input_notices, *self.fold_notices, *self.term_notices]

    @cached_property
    def column_schemas(self) -> list[ColumnSchema]:
        return [encoded_input.schema for encoded_input in self.inputs]

    @cached_property
    def known_levels(self) -> dict[str, KnownLevels]:
        return collect_known_levels(self.column_schemas)

    @property
    def target(self) -> EncodedTarget:
        return self.sample.target

    @cached_property
    def training_view(self) -> TableView:
        """The training rows, in the problem's order."""
        return self.sample.table_view.select_rows(self.training_row_indices)

    @cached_property
    def training_size(self) -> SampleSize:
        return self.sample.measure_size(self.training_row_indices)

    @cached_property
    def test_size(self) -> SampleSize:
        return self.sample.measure_size(self.test_row_indices)

    @cached_property
    def subsample_view(self) -> TableView:
        indices = sample_sorted_indices(len(self.training_row_indices), MAX_PREVIEW_ROW_COUNT)
        return self.training_view.select_rows(indices)

    @cached_property
    def mean_offset(self) -> float:
        """The weighted mean of the offset over the training rows; 0 without an offset."""
        data = self.problem.training_data
        return (
            0.0 if data.offset is None else float(np.average(data.offset, weights=data.row_weights))
        )

    @cached_property
    def reference_term_mask(self) -> BoolArray:
        return np.array([term.is_reference for term in self.terms])

    @cached_property
    def test_rows(self) -> RowBatch:
        """The test rows, with the terms shifted as in the training rows."""
        sample = self.sample.select_rows(self.test_row_indices)
        term_shifts = self.problem.training_data.term_shifts
        matrix, _ = build_design_matrix(
            self.terms, sample.table_view, term_shifts, self.known_levels
        )
        weights = np.ones(matrix.row_count) if sample.weights is None else sample.weights
        return RowBatch(matrix, sample.target.values, weights, sample.offset)

    def restrict_terms(self, allowed_term_mask: BoolArray) -> Self:
        """Allow each split the terms in `allowed_term_mask` (S, n), and drop unused terms."""
        problem = self._mask_terms(allowed_term_mask)
        assert problem.allowed_term_mask is not None
        term_indices = np.flatnonzero(problem.allowed_term_mask.any(axis=0))
        problem = problem.select_terms(term_indices)
        terms = [self.terms[index] for index in term_indices.tolist()]
        baseline = replace(self.baseline, problem=problem)
        return replace(self, terms=terms, problem=problem, baseline=baseline)

    def restrict_inputs(self, sample: ModelingSample) -> Self:
        """Return the design of `sample`, which has these rows and fewer inputs, without a copy."""
        input_names = set(sample.input_names)
        is_allowed = np.array([input_names.issuperset(term.column_names) for term in self.terms])
        problem = self._mask_terms(np.tile(is_allowed, (len(self.problem.splits), 1)))
        return replace(
            self,
            sample=sample,
            inputs=[item for item in self.inputs if item.schema.name in input_names],
            problem=problem,
            term_notices=check_terms(problem, self.terms, sample.target.name),
        )

    def _mask_terms(self, mask: BoolArray) -> Problem:
        """Return the problem in which each split may use only its own terms in `mask` (S, n)."""
        own_mask = self.problem.allowed_term_mask
        return replace(
            self.problem, allowed_term_mask=mask if own_mask is None else mask & own_mask
        )


def build_design(
    sample: ModelingSample,
    term_config: TermConfig,
    split_config: SplitConfig,
    is_nested: bool = False,
) -> ModelDesign:
    """Build the design. `is_nested` means that a selection will be repeated inside each fold."""
    training_indices, test_indices = np.arange(len(sample.table_view)), np.arange(0)
    training_sample, notices = sample, list[Notice]()
    if split_config.test_fraction:
        is_test = split_test_rows(sample, split_config)
        training_indices = np.flatnonzero(find_training_rows(sample, is_test))
        test_indices = np.flatnonzero(is_test)
        text = f"{sample.measure_size(test_indices)} kept back as a test set."
        if gap_count := len(is_test) - len(training_indices) - len(test_indices):
            text += f" The {gap_count:,} within the horizon before it are not trained on."
        table_rows = np.unique(sample.table_view.find_table_row_indices(is_test))
        notices.append(Notice(text, row_indices=table_rows, code="test_rows_held_out"))
        validate_row_count(len(training_indices), [*sample.notices, *notices])
        training_sample = sample.select_rows(training_indices)

    inputs = encode_inputs(training_sample, term_config)
    folds = assign_folds(training_sample, split_config, is_nested)
    terms, allowed_term_mask = build_split_terms(inputs, training_sample, term_config, folds)

    row_order = folds.compute_row_order()
    cluster_ids = compute_cluster_ids(training_sample)
    problem = Problem(
        _build_training_data(training_sample.select_rows(row_order), terms, folds),
        folds.splits,
        sample.target.family,
        term_config.scale,
        allowed_term_mask,
        cluster_ids=None if cluster_ids is None else cluster_ids[row_order],
        min_term_scales=collect_min_scales(terms, term_config),
    )
    check_memory_limit(problem, terms)
    _validate_fold_targets(problem, sample.target, folds)
    problem = calibrate_family(problem, np.array([term.is_reference for term in terms]))
    training_indices = training_indices[row_order]
    return ModelDesign(
        replace(sample, target=replace(sample.target, family=problem.family)),
        inputs,
        terms,
        problem,
        training_indices,
        test_indices,
        folds.label,
        BaselineEvaluation(problem, list_naive_forecasts(sample, training_indices, test_indices)),
        (*notices, *folds.notices),
        check_terms(problem, terms, sample.target.name),
    )


def _build_training_data(
    sample: ModelingSample, terms: list[Term], folds: FoldAssignment
) -> TrainingData:
    """Evaluate `terms` on `sample`, whose rows are sorted by partition."""
    matrix, term_shifts = build_design_matrix(terms, sample.table_view)
    target = sample.target.values
    validate_magnitude(sample.target.name, np.abs(target).max())
    return TrainingData(
        matrix, target, term_shifts, folds.partition_offsets, sample.weights, sample.offset
    )


def _validate_fold_targets(problem: Problem, target: EncodedTarget, folds: FoldAssignment) -> None:
    if (class_index := problem.find_missing_class()) is not None:
        class_name = target.classes[class_index]
        raise UserError(
            f"With {folds.label}, some fold has no training row of class “{class_name}”. "
            "Validate another way, use a smaller test set, or filter that class out.",
            code="class_missing_in_fold",
            class_name=class_name,
        )
    if not problem.has_finite_intercept.all():
        raise UserError(
            f"With {folds.label}, some fold has no finite intercept: “{target.name}” is at the "
            f"limit of a {target.family.name} model's range, such as 0, in all its training rows. "
            "Validate another way, or use a smaller test set.",
            code="infinite_intercept_in_fold",
            column_name=target.name,
        )
