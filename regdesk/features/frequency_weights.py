"""Recognizes weights that count observations, and spreads each count over several rows."""

import re
from dataclasses import replace

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice, OptionChange
from regdesk.config.stages import SampleConfig
from regdesk.features.default_inputs import find_exclusion_reason
from regdesk.features.duplicates import count_distinct, hash_column
from regdesk.features.entities import split_name_words
from regdesk.features.sample import ModelingSample
from regdesk.table.table_view import FloatArray

MAX_EXPANDED_ROW_COUNT = 200_000
MAX_EXPANDED_CELL_COUNT = 5_000_000
MIN_PIECE_COUNT = 10  # of a large count, so that it reaches most folds
MIN_SHARED_INPUT_FRACTION = 0.3  # of rows that repeat another's inputs with a different target

_FREQUENCY_NAME_PATTERN = re.compile(r"\b(freq|frequency|frequencies|fweight)\b")
_IMPORTANCE_NAME_PATTERN = re.compile(r"weight|wgt|\bwt\b|\bpw\b|exposure|\bpop")


def apply_weight_type(sample: ModelingSample, config: SampleConfig) -> ModelingSample:
    """Return `sample` with frequency weights expanded. Importance weights stay as they are."""
    weights, column_name = sample.weights, config.weights
    if weights is None or column_name is None or config.weight_type == "importance":
        return sample
    is_fractional = weights % 1 != 0
    if config.weight_type == "frequency" and is_fractional.any():
        row_number = int(sample.table_view.find_table_row_indices(is_fractional)[0]) + 1
        raise UserError(
            f"`weight_type` = “frequency” needs whole numbers, and “{column_name}” is "
            f"{weights[is_fractional][0]:g} in row {row_number:,}.",
            code="fractional_frequency",
            option_names=["weight_type"],
            column_name=column_name,
            row_number=row_number,
        )
    if is_fractional.any() or weights.max() == 1:
        return sample
    is_automatic = config.weight_type == "auto"
    if is_automatic and not _is_frequency_table(sample, column_name):
        text = (
            f"The weights in {column_name} set each row's importance, as survey weights and "
            "exposures do. A row is still one observation."
        )
        change = OptionChange("Treat as counts", frozendict(weight_type="frequency"))
        return sample.add_notice(
            Notice(text, column_names=(column_name,), code="importance_weights", undo=change)
        )
    notice = Notice(
        f"The weights in {column_name} are counts: {format_count(len(weights), 'row')} stand for "
        f"{format_count(int(weights.sum()), 'observation')}.",
        column_names=(column_name,),
        code="frequency_weights",
        details={"observation_count": int(weights.sum())},
        undo=OptionChange("Treat as importance", frozendict(weight_type="importance")),
    )
    return _expand_rows(sample, weights).add_notice(notice)


def _is_frequency_table(sample: ModelingSample, weight_name: str) -> bool:
    """Test for a contingency table: distinct rows, whose inputs recur with other target values.

    A mean or a rate has one target value per row of inputs. Spreading its weight over the folds
    would validate on training rows, so a name such as n or count is not enough.
    """
    view, words = sample.table_view, split_name_words(weight_name)
    if _FREQUENCY_NAME_PATTERN.search(words) and sample.target.family.is_classifier:
        return True
    if _IMPORTANCE_NAME_PATTERN.search(words):
        return False
    hashes = np.zeros(len(view), np.uint64)
    for name in view.column_accessor.column_types:
        if name not in (weight_name, sample.target.name) and not find_exclusion_reason(view, name):
            hashes += hash_column(view, name)
    is_aggregated = count_distinct(hashes + hash_column(view, sample.target.name)) == len(view)
    has_shared_inputs = count_distinct(hashes) <= (1 - MIN_SHARED_INPUT_FRACTION) * len(view)
    # A contingency table's target takes few values; replicated measurements all differ.
    has_discrete_target = 2 * len(np.unique(sample.target.values)) <= len(view)
    return is_aggregated and has_shared_inputs and has_discrete_target


def _expand_rows(sample: ModelingSample, counts: FloatArray) -> ModelingSample:
    """Repeat each row `counts` times, or split large counts into pieces of nearly equal weight."""
    row_limit = min(MAX_EXPANDED_ROW_COUNT, MAX_EXPANDED_CELL_COUNT // len(sample.input_names))
    piece_counts = counts
    if counts.sum() > row_limit:
        proportional_counts = np.ceil(counts * row_limit / counts.sum())
        piece_counts = np.minimum(counts, np.maximum(proportional_counts, MIN_PIECE_COUNT))
    row_indices = np.repeat(np.arange(len(counts)), piece_counts.astype(np.intp))
    piece_indices = np.arange(len(row_indices)) - np.searchsorted(row_indices, row_indices)
    quotients, remainders = np.divmod(counts, piece_counts)
    weights = quotients[row_indices] + (piece_indices < remainders[row_indices])
    is_weighted = bool(weights.max() > 1)
    return replace(
        sample.select_rows(row_indices),
        weights=weights if is_weighted else None,
        has_frequency_weights=is_weighted,
    )
