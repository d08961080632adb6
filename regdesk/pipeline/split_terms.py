"""The terms of each validation split, which differ if bins are chosen from the target."""

from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.config.stages import TermConfig
from regdesk.core.arrays import BoolArray
from regdesk.features.bins import encode_bins
from regdesk.features.input_encoding import EncodedInput, Term
from regdesk.features.sample import ModelingSample
from regdesk.features.terms import build_terms
from regdesk.pipeline.fold_assignment import FoldAssignment


class SplitTerms(NamedTuple):
    terms: list[Term]  # those of the final model come first
    allowed_term_mask: BoolArray | None  # (S, n); None if every split has every term


def build_split_terms(
    inputs: list[EncodedInput], sample: ModelingSample, config: TermConfig, folds: FoldAssignment
) -> SplitTerms:
    """Return the union of all splits' terms. Each fold bins again, from its training rows only."""
    view, weights = sample.table_view, sample.weights
    final_terms = build_terms(inputs, view, config, weights)
    binned_names = set(config.target_binned_names).intersection(sample.input_names)
    if not binned_names:
        return SplitTerms(final_terms, None)
    indices_by_term = {term: index for index, term in enumerate(final_terms)}
    split_indices = []
    for partition_mask in folds.splits.training_mask[:-1]:
        report_progress()
        fold_sample = sample.select_rows(np.flatnonzero(partition_mask[folds.partition_indices]))
        fold_inputs = [
            encode_bins(fold_sample, item.schema, config.bins[item.schema.name])
            if item.schema.name in binned_names
            else item
            for item in inputs
        ]
        terms = build_terms(fold_inputs, view, config, weights)
        split_indices.append([indices_by_term.setdefault(t, len(indices_by_term)) for t in terms])
    mask = np.zeros((len(folds.splits), len(indices_by_term)), bool)
    for row, indices in zip(mask, [*split_indices, range(len(final_terms))], strict=True):
        row[indices] = True
    return SplitTerms(list(indices_by_term), mask)
