"""The decimal mark and the date order under which the cells of new rows are read.

They decide only cells such as 1.250 and 01/02/2024, which are valid in two ways. Like the
separator, they are properties of the whole source, so its unambiguous cells take precedence.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace as replace_fields

from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.read_options import DATE_ORDER_LABELS, ColumnType, ReadOptions
from regdesk.model.cell_arrays import select_text_cells, stores_numbers
from regdesk.readers import Cells, convert_cells

MIN_VOTE_RATIO = 10  # with fewer votes for one value per vote for another, neither is proven
SAMPLE_ROW_COUNT = 200  # these rows usually decide, and are tried before the others


class _Convention(NamedTuple):
    """An option of `ReadOptions`, and the cells whose value may depend on it."""

    option_name: str
    option_label: str
    column_type: ColumnType
    cell_pattern: str
    descriptions: Mapping[str, str]  # by the option's value; the first is the default


_CONVENTIONS = (
    _Convention(
        "decimal",
        "decimal mark",
        "number",
        r"[.,]",
        frozendict({".": "with a decimal point", ",": "with a decimal comma"}),
    ),
    _Convention(
        "date_order",
        "date order",
        "date",
        r"^\D*\d{1,2}[-/. ]+\d{1,2}[-/. ]+\d",
        frozendict(DATE_ORDER_LABELS.items()),
    ),
)


class ConventionHints(NamedTuple):
    """The options that apply to ambiguous cells, apart from the cells' own evidence."""

    requested: ReadOptions  # always applies
    training: ReadOptions  # applies unless the cells contradict it
    detected: ReadOptions  # the reader's guess, which applies otherwise


class CellConventions(NamedTuple):
    default_options: ReadOptions
    options_by_column: Mapping[str, ReadOptions]  # for the columns that have their own evidence
    requested_options: ReadOptions
    notices: tuple[Notice, ...]

    def get_options(self, column_name: str) -> ReadOptions:
        return self.options_by_column.get(column_name, self.default_options)


class _Evidence(NamedTuple):
    vote_counts: dict[str, Counter[str]]  # by column, the cells that only one value can read
    examples: dict[str, str]  # by column, a cell that is valid in two ways


def infer_conventions(
    batches: Iterable[Mapping[str, Cells]],
    column_types: Mapping[str, ColumnType],
    input_names: Iterable[str],
    hints: ConventionHints,
) -> CellConventions:
    """Consume `batches` until the columns in `column_types` have decided both conventions.

    Only ambiguous cells in the columns `input_names` give notices.
    """
    evidence_by_convention = {
        convention: _Evidence(defaultdict(Counter), {})
        for convention in _CONVENTIONS
        if getattr(hints.requested, convention.option_name) is None
    }
    undecided = list(evidence_by_convention)
    for batch, is_sample in _prepend_sample(batches):
        for convention in undecided.copy():
            evidence = evidence_by_convention[convention]
            for name, column_type in column_types.items():
                if column_type == convention.column_type and name in batch:
                    _add_evidence(evidence, convention, name, batch[name], hints.requested)
            is_irrelevant = not (evidence.vote_counts or is_sample)
            if is_irrelevant or len(_list_best_values(evidence.vote_counts.values())) == 1:
                undecided.remove(convention)
        if not undecided:
            break

    default_values: dict[str, str] = {}
    values_by_column: dict[str, dict[str, str]] = defaultdict(dict)
    notices: list[Notice] = []
    for convention, (vote_counts, examples) in evidence_by_convention.items():
        option_name = convention.option_name
        preferred_values = [getattr(options, option_name) for options in hints[1:]]
        preferred_values += convention.descriptions
        best_values = _list_best_values(vote_counts.values()) or list(convention.descriptions)
        preferred_values = [value for value in preferred_values if value in best_values]
        default_values[option_name] = preferred_values[0]
        for name, counts in vote_counts.items():
            column_values = _list_best_values([counts])
            if column_values and preferred_values[0] not in column_values:
                values_by_column[name][option_name] = column_values[0]
        if name := next((name for name in input_names if name in examples), ""):
            value = values_by_column[name].get(option_name, preferred_values[0])
            is_proven = len(best_values) == 1
            notices += _generate_notices(convention, value, is_proven, examples[name], hints)
    default_options = replace_fields(hints.requested, **default_values)
    options_by_column = {
        name: replace_fields(default_options, **values) for name, values in values_by_column.items()
    }
    return CellConventions(default_options, options_by_column, hints.requested, tuple(notices))


def _prepend_sample(
    batches: Iterable[Mapping[str, Cells]],
) -> Iterator[tuple[Mapping[str, Cells], bool]]:
    """Yield the columns that may hold text, and whether they are the sample of the first batch."""
    for index, all_cells in enumerate(batches):
        batch = {name: cells for name, cells in all_cells.items() if not stores_numbers(cells)}
        if not index:
            yield {name: cells[:SAMPLE_ROW_COUNT] for name, cells in batch.items()}, True
        yield batch, False


def _add_evidence(
    evidence: _Evidence, convention: _Convention, name: str, cells: Cells, options: ReadOptions
) -> None:
    report_progress()
    texts = select_text_cells(cells)
    texts = texts.filter(pc.match_substring_regex(texts, convention.cell_pattern)).unique()
    if not len(texts):
        return
    readings = []
    for value in convention.descriptions:
        trial_options = replace_fields(options, **{convention.option_name: value})
        readings.append(convert_cells(texts, convention.column_type, trial_options).values)
    is_parsed = ~np.isnan(readings)
    counts = np.count_nonzero(is_parsed & (is_parsed.sum(axis=0) == 1), axis=1).tolist()
    evidence.vote_counts[name].update(dict(zip(convention.descriptions, counts, strict=True)))
    is_ambiguous = np.fmin.reduce(readings) < np.fmax.reduce(readings)
    if is_ambiguous.any():
        evidence.examples.setdefault(name, texts[int(is_ambiguous.argmax())].as_py().strip())


def _list_best_values(vote_counts: Iterable[Counter[str]]) -> list[str]:
    """Return the values of an option that the votes do not rule out, or none without votes."""
    totals = sum(vote_counts, Counter[str]())
    return [
        value for value, count in totals.items() if MIN_VOTE_RATIO * count > max(totals.values())
    ]


def _generate_notices(
    convention: _Convention, value: str, is_proven: bool, example: str, hints: ConventionHints
) -> Iterator[Notice]:
    option_name = convention.option_name
    training_value = getattr(hints.training, option_name)
    detected_value = getattr(hints.detected, option_name)
    if value == training_value:
        if is_proven or detected_value in (None, value):
            return
        code, reason = "training_convention_applied", ", as in the training file"
    elif is_proven:
        if training_value in (None, "ymd"):
            return
        code, reason = "file_convention_applied", ", as other rows require, unlike in training"
    elif value == ".":
        return
    else:
        code, reason = "convention_assumed", ""
    yield Notice(
        f"Cells such as “{example}” could be read in two ways, and were read "
        f"{convention.descriptions[value]}{reason}. If that is wrong, set the "
        f"{convention.option_label}.",
        is_warning=True,
        code=code,
        details={"option_name": option_name, "value": value},
    )
