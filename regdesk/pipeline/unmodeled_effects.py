"""Finds a nonlinear effect or an interaction that remains in the out-of-fold residuals."""

from typing import NamedTuple

import numpy as np

from regdesk.core.arrays import IndexArray, sample_sorted_indices
from regdesk.core.nonlinearity import detect_nonlinearity
from regdesk.core.validation.predictions import RowPredictions
from regdesk.expressions.nodes import ImputedColumn, LogNode
from regdesk.pipeline.design import ModelDesign

MAX_SAMPLE_ROW_COUNT = 3000
MAX_INPUT_COUNT = 60


class UnmodeledEffect(NamedTuple):
    column_names: tuple[str, ...]  # one for a curve, two for an interaction
    explained_fraction: float  # of the squared residuals


def find_unmodeled_effect(
    design: ModelDesign, predictions: RowPredictions, row_indices: IndexArray
) -> UnmodeledEffect | None:
    """Test `predictions`, which are out of fold for the problem rows `row_indices`."""
    problem = design.problem
    is_numeric = np.array([type(t.expression) in (ImputedColumn, LogNode) for t in design.terms])
    if problem.allowed_term_mask is not None:
        is_numeric &= problem.allowed_term_mask[-1]
    term_indices = np.flatnonzero(is_numeric)
    if not len(term_indices):
        return None
    subset = sample_sorted_indices(len(row_indices), MAX_SAMPLE_ROW_COUNT)
    values = problem.training_data.term_matrix.select_rows(row_indices[subset]).to_dense(
        term_indices
    )
    linear_predictor = predictions.linear_predictor[:, subset]
    losses = problem.family.compute_pointwise_loss(linear_predictor, predictions.target[subset])
    residuals = losses.residual * np.sqrt(predictions.row_weights[subset])
    # Only the first inputs are tested in pairs, so those most related to z come first.
    centered = values - values.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centered, axis=1) + 1e-300
    relevance = np.abs(centered @ linear_predictor.T).max(axis=1) / norms
    order = np.argsort(-relevance, kind="stable")[:MAX_INPUT_COUNT]
    cluster_ids = None if predictions.cluster_ids is None else predictions.cluster_ids[subset]
    candidate = detect_nonlinearity(values[order], residuals, cluster_ids)
    if candidate is None:
        return None
    effect_indices = np.sort(term_indices[order[list(candidate.input_indices)]]).tolist()
    column_names = tuple(design.terms[index].column_names[0] for index in effect_indices)
    return UnmodeledEffect(column_names, candidate.error_reduction_fraction)
