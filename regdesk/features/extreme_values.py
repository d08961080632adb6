"""Detects missing-value codes and data-entry errors among a numeric column's extreme values."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.formatting import format_list, format_parsable
from regdesk.common.notices import Notice, OptionChange
from regdesk.table.table_view import OPERATIONS_PER_CELL, FloatArray, TableView

MIN_ROW_COUNT = 12  # of other values; fewer do not show what is plausible
MAX_CODE_COUNT = 3  # distinct values at one end of a column, such as 97, 98 and 99
MAX_ERROR_ROW_COUNT = 3
MAX_ERROR_ROW_FRACTION = 0.005  # the limit where it exceeds MAX_ERROR_ROW_COUNT
MIN_ERROR_GAP = 5.0  # in ranges of the other values
MIN_DISTINCT_VALUE_COUNT = 4
MAX_CODE_PROXIMITY = 0.75  # 99 is a year among 92 and 95, and a code among values under 74
TAIL_SAMPLE_SIZE = 20
MIN_TAIL_INDEX = 0.1
MAX_TAIL_PROBABILITY = 1e-4
SCREENING_ROW_COUNT = 64

# Such as 99, 999.9, 9998 and 997; and their negatives, -9, -88, -777, -200 and -1000.
_POSITIVE_CODE_PATTERN = re.compile(r"9+[789](\.9+)?")
_NEGATIVE_CODE_PATTERN = re.compile(r"-(9*[789](\.9+)?|77+|88+|[12]00+)")

type Cause = Literal["missing_code", "entry_error"]


class ExtremeValue(NamedTuple):
    column_name: str
    value: float
    cause: Cause


def mask_extreme_values(
    table_view: TableView, column_names: list[str]
) -> tuple[TableView, list[Notice]]:
    """Return a view in which the extreme values of `column_names` are missing, and the notices."""
    number_names = table_view.list_columns(column_names, "number")
    extremes_by_column = defaultdict[str, list[ExtremeValue]](list)
    for extreme in find_extreme_values(table_view, number_names):
        extremes_by_column[extreme.column_name].append(extreme)
    if not extremes_by_column:
        return table_view, []
    masked_view = table_view.mask_values(
        {name: tuple(e.value for e in extremes) for name, extremes in extremes_by_column.items()}
    )
    return masked_view, [
        _build_notice(table_view, masked_view, extremes) for extremes in extremes_by_column.values()
    ]


def find_extreme_values(table_view: TableView, column_names: list[str]) -> list[ExtremeValue]:
    """Return the values of the number columns `column_names` that cannot be measurements."""

    def inspect_batch(batch: list[str]) -> list[ExtremeValue]:
        block = table_view.get_numeric_block(batch)
        return [*_inspect_column(batch[index], block[index]) for index in _screen_columns(block)]

    batches = table_view.split_column_batches(column_names)
    cost = OPERATIONS_PER_CELL * len(table_view)
    return [*extremes for extremes in map_parallel(inspect_batch, batches, cost)]


def _build_notice(view: TableView, masked_view: TableView, extremes: list[ExtremeValue]) -> Notice:
    name, values = extremes[0].column_name, tuple(extreme.value for extreme in extremes)
    row_indices = view.find_table_row_indices(np.isin(view.get_numeric_values(name), values))
    rows = f"row{'s' if len(row_indices) > 1 else ''} {format_list(row_indices + 1, 4)}"
    others = masked_view.get_numeric_values(name)
    span = f"{format_parsable(np.nanmin(others), 6)} to {format_parsable(np.nanmax(others), 6)}"
    is_code = all(extreme.cause == "missing_code" for extreme in extremes)
    return Notice(
        f"{name} is {format_list(map(format_parsable, values))} in {rows}, and otherwise {span}. "
        f"Taken as {'a code for a missing value' if is_code else 'an error, and so as missing'}.",
        is_warning=not is_code,
        column_names=(name,),
        row_indices=row_indices,
        code="missing_code_detected" if is_code else "entry_error_detected",
        details={"values": values},
        undo=OptionChange("Use as typed", frozendict(keep_extremes=True)),
    )


def _screen_columns(block: FloatArray) -> list[int]:
    """Return the rows of `block` (columns, rows) whose minimum or maximum needs inspection."""
    minima, maxima = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
    sample = np.sort(block[:, :: max(1, block.shape[1] // SCREENING_ROW_COUNT)], axis=1)
    lower, upper = sample[:, sample.shape[1] // 4], sample[:, -1 - sample.shape[1] // 4]
    with np.errstate(over="ignore", invalid="ignore"):
        margin = MIN_ERROR_GAP * (upper - lower)
        is_ordinary = (maxima <= upper + margin) & (minima >= lower - margin)
    fractions = np.abs([minima, maxima]) % 1
    has_code_fraction = (fractions == 0) | (fractions > 0.89)
    may_hold_code = ([minima <= -7, maxima >= 97] & has_code_fraction).any(axis=0) & is_ordinary
    for index in np.flatnonzero(may_hold_code).tolist():
        is_ordinary[index] = not (_is_code_like(minima[index]) or _is_code_like(maxima[index]))
    return np.flatnonzero(~is_ordinary).tolist()


def _inspect_column(column_name: str, column: FloatArray) -> Iterator[ExtremeValue]:
    """Remove codes first, since a code widens the range that an error must exceed."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    causes: tuple[Cause, ...] = ("missing_code", "entry_error")
    for cause in causes:
        is_extreme = _is_missing_code if cause == "missing_code" else _is_entry_error
        for step in (-1, 1, -1, 1):  # each end twice, since a removal can isolate another value
            ordered, ordered_counts = values[::step], counts[::step]
            for size in range(min(MAX_CODE_COUNT, len(values) - 2), 0, -1):
                has_min_row_count = ordered_counts[:-size].sum() >= MIN_ROW_COUNT
                if has_min_row_count and is_extreme(ordered, ordered_counts, size):
                    yield from (
                        ExtremeValue(column_name, x, cause) for x in ordered[-size:].tolist()
                    )
                    values, counts = ordered[:-size][::step], ordered_counts[:-size][::step]
                    break


def _is_code_like(value: float) -> bool:
    pattern = _POSITIVE_CODE_PATTERN if value > 0 else _NEGATIVE_CODE_PATTERN
    return bool(pattern.fullmatch(format_parsable(value)))


def _compute_relative_gap(values: FloatArray, size: int) -> float:
    """Return the distance to the last `size` of monotonic `values`, in ranges of the others."""
    return float((values[-size] - values[-size - 1]) / (values[-size - 1] - values[0]))


def _is_missing_code(values: FloatArray, counts: np.ndarray, size: int) -> bool:
    """Test whether the last `size` of the distinct, monotonic `values` are missing-value codes.

    A code has a conventional spelling and lies beyond the range of the others again, or is the
    only negative value. One that occurs once must also be improbable as a tail value.
    """
    codes, others = values[-size:], values[:-size]
    if not all(map(_is_code_like, codes)) or (codes[0] > 0) != (codes[0] > others[-1]):
        return False
    is_repeated = counts[-size:].sum() > 1
    if codes.max() < 0 <= others.min() and (is_repeated or codes.max() in (-99, -999, -9999)):
        return True
    is_isolated = _compute_relative_gap(values, size) >= 1
    is_other_magnitude = abs(others[-1]) < MAX_CODE_PROXIMITY * abs(codes[0])
    return (
        is_isolated and is_other_magnitude and (is_repeated or _is_improbable(values, counts, size))
    )


def _is_entry_error(values: FloatArray, counts: np.ndarray, size: int) -> bool:
    """Test whether the last `size` of the distinct, monotonic `values` are rare and isolated."""
    is_rare = counts[-size:].sum() <= max(
        MAX_ERROR_ROW_COUNT, MAX_ERROR_ROW_FRACTION * counts.sum()
    )
    # Several values that agree, or a column with few distinct values, are weaker evidence.
    is_ambiguous = size > 1 or len(values) <= MIN_DISTINCT_VALUE_COUNT
    is_isolated = _compute_relative_gap(values, size) >= MIN_ERROR_GAP * (4 if is_ambiguous else 1)
    return is_rare and is_isolated and _is_improbable(values, counts, size)


def _is_improbable(values: FloatArray, counts: np.ndarray, size: int) -> bool:
    """Test the last `size` of `values` against a Pareto tail fitted to those before them.

    With distances d₁ ≥ d₂ ≥ … from the median, and Hill's estimate ξ from the k largest, a further
    distance d has the predictive probability (1 + size·log(d/d₁)/(k·ξ))^−k.
    """
    others = np.repeat(values[:-size], counts[:-size])
    median = others[len(others) // 2]
    tail = np.abs(others[len(others) // 2 :] - median)
    tail = tail[tail > 0][-TAIL_SAMPLE_SIZE - 1 :]
    if len(tail) < 2:
        return False
    tail_size = len(tail) - 1
    tail_index = max(float(np.log(tail[1:] / tail[0]).mean()), MIN_TAIL_INDEX)
    log_gap = size * math.log(abs(values[-size] - median) / tail[-1])
    return (1 + log_gap / (tail_size * tail_index)) ** -tail_size < MAX_TAIL_PROBABILITY
