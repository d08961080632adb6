"""Scoring of a file of new rows, batch by batch. C is the number of linear predictors."""

import math
import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import replace as replace_fields

from regdesk.common.concurrency import iterate_parallel_results
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress, track_stage
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from regdesk.core.arrays import Array
from regdesk.model.cell_arrays import concatenate_cells
from regdesk.model.cell_conversion import ColumnConverter
from regdesk.model.computed_target import ComputedTarget
from regdesk.model.fitted_model import FittedModel
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.row_flags import format_row_flags
from regdesk.model.row_scoring import RowScorer
from regdesk.model.scored_rows import ScoredRows
from regdesk.model.scoring_input import ScoringSource, open_scoring_source
from regdesk.model.scoring_metrics import (
    BatchScores,
    compute_classification_scores,
    compute_regression_scores,
    format_total_scores,
)
from regdesk.model.scoring_notices import generate_scoring_notices
from regdesk.readers import CellBatch, Cells
from regdesk.readers.column_naming import deduplicate_names

# Each column of a batch has a fixed cost, so short batches are joined.
MIN_BATCH_ROW_COUNT = 40_000
MAX_JOINED_CELL_COUNT = 4_000_000


class ScoringSummary(NamedTuple):
    row_count: int
    notices: tuple[Notice, ...]
    scores: list[tuple[str, str]]  # names and formatted values; empty without the target


@dataclass(frozen=True, eq=False)
class ScoringResult:
    """A scored file that is held in memory."""

    rows: ScoredRows
    notices: tuple[Notice, ...]
    scores: list[tuple[str, str]]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.rows.build_frame()


class _ScoredBatch(NamedTuple):
    columns: list[Cells]
    flag_counts: dict[str, int]
    level_by_alias: dict[tuple[str, str], str]
    scores: BatchScores
    fraction_read: float
    last_line_number: int


def score_file(
    model: FittedModel, path: str | os.PathLike[str], options: ReadOptions = DEFAULT_READ_OPTIONS
) -> ScoringResult:
    """Return the rows of the file at `path` with their predictions. No bad row raises an error."""
    with open_scoring_stream(model, Path(path), options) as stream:
        rows = replace(stream.rows, batches=list(stream.rows.batches))
        summary = stream.build_summary()
    return ScoringResult(rows, summary.notices, summary.scores)


@contextmanager
def open_scoring_stream(
    model: FittedModel, path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Iterator[ScoringStream]:
    with track_stage(f"Scoring {path.name}"), open_scoring_source(model, path, options) as source:
        stream = ScoringStream(source)
        with closing(stream.batches):
            yield stream


class ScoringStream:
    """Scores the file as `rows.batches` is iterated, and holds only a few batches at a time."""

    def __init__(self, source: ScoringSource) -> None:
        self._source, self._model = source, source.model
        self._scorer = RowScorer(source.model, source.source_names, source.conventions)
        self._target_converter = _create_target_converter(source)
        self._computed_target = ComputedTarget.from_source(source)
        self._row_count = self._unscored_row_count = self._last_line_number = 0
        self._flag_counts = Counter[str]()
        self._level_by_alias: dict[tuple[str, str], str] = {}
        self._batch_scores: list[BatchScores] = []
        self._default_names = [*source.model.output_column_names, "flags"]
        self.batches = self._generate_batches()
        self.rows = self._describe_rows()

    def build_summary(self) -> ScoringSummary:
        """Return the totals of the batches that have been iterated."""
        added_names = self.rows.column_names[self.rows.input_column_count :]
        output_names = dict(zip(self._default_names, added_names, strict=True))
        notices = [
            *generate_scoring_notices(
                self._model,
                self._flag_counts,
                self._unscored_row_count,
                self._level_by_alias,
                output_names,
            ),
            *self._source.generate_notices(self._last_line_number),
        ]
        notices.sort(key=lambda notice: not notice.is_warning)
        scores = format_total_scores(self._model, self._batch_scores)
        return ScoringSummary(self._row_count, tuple(notices), scores)

    def _describe_rows(self) -> ScoredRows:
        source = self._source
        preview, input_names = source.cell_source.preview, source.column_names
        column_names = deduplicate_names([*input_names, *self._default_names])
        label_column_indices, number_decimal_marks = set(), {}
        index_by_name = {name: index for index, name in enumerate(preview.frame.columns)}
        for column in self._model.prediction_graph.inputs:
            if (name := source.source_names.get(column.name)) is None:
                continue
            if column.column_type == "category":
                label_column_indices.add(index_by_name[name])
            elif column.column_type == "number":
                options = source.conventions.get_options(name)
                number_decimal_marks[index_by_name[name]] = options.decimal or "."
        separator = preview.options.separator_character
        decimal_mark = source.conventions.default_options.decimal
        return ScoredRows(
            batches=self.batches,
            header_cells=[*source.header_cells, *column_names[len(input_names) :]],
            column_names=column_names,
            input_column_count=len(input_names),
            label_column_indices=frozenset(label_column_indices),
            number_decimal_marks=number_decimal_marks,
            separator=separator,
            decimal_mark=decimal_mark if decimal_mark and separator is not None else ".",
        )

    def _generate_batches(self) -> Generator[list[Cells]]:
        column_count = self.rows.input_column_count
        min_row_count: float = min(MIN_BATCH_ROW_COUNT, MAX_JOINED_CELL_COUNT // column_count)
        if not all(step.is_row_wise for step in self._model.prediction_graph.steps):
            min_row_count = math.inf  # a lag may read any row of the file
        groups = _group_batches(self._source.batches, min_row_count)
        for batch in iterate_parallel_results(
            partial(self._score_batches, item) for item in groups
        ):
            report_progress(batch.fraction_read)
            self._row_count += len(batch.columns[-1])
            self._unscored_row_count += batch.columns[column_count].null_count
            self._last_line_number = batch.last_line_number
            self._flag_counts.update(batch.flag_counts)
            self._level_by_alias |= batch.level_by_alias
            self._batch_scores.append(batch.scores)
            yield batch.columns

    def _score_batches(self, batches: list[CellBatch]) -> _ScoredBatch:
        cells = {
            name: concatenate_cells([batch.columns[name] for batch in batches])
            for name in batches[0].columns
        }
        row_count = sum(len(batch.line_numbers) for batch in batches)
        units = self._source.cell_source.column_units
        _, responses, flags, level_by_alias = self._scorer.score_rows(cells, row_count, units)
        outputs = _build_output_columns(self._model, responses)
        return _ScoredBatch(
            [*cells.values(), *outputs, format_row_flags(flags, row_count)],
            {str(flag): int(np.count_nonzero(flag.row_mask)) for flag in flags},
            level_by_alias,
            self._compare_with_target(cells, responses),
            batches[-1].fraction_read,
            int(batches[-1].line_numbers[-1]),
        )

    def _compare_with_target(self, cells: dict[str, Cells], responses: Array) -> BatchScores:
        if self._computed_target:
            actual = self._computed_target.compute_values(cells)
        elif converter := self._target_converter:
            actual = converter.convert_column(cells[converter.source_name]).values
        else:
            return BatchScores()
        if not self._model.family.is_classifier:
            return compute_regression_scores(responses[0], actual)
        class_indices = np.append(pd.Index(self._model.classes).get_indexer(actual.categories), -1)
        return compute_classification_scores(self._model, responses, class_indices[actual.codes])


def _create_target_converter(source: ScoringSource) -> ColumnConverter | None:
    schema = source.model.target
    if source.model.family.is_classifier:
        schema = replace_fields(schema, column_type="category")
    if schema.name not in source.source_names or schema.column_type in ("date", "text"):
        return None
    column = InputColumn(schema=schema, aliases=())
    return ColumnConverter(column, source.source_names[schema.name], source.conventions)


def _group_batches(batches: Iterable[CellBatch], min_row_count: float) -> Iterator[list[CellBatch]]:
    """Yield groups of `min_row_count` rows or more. With infinity, all rows are scored together."""
    group, row_count = [], 0
    for batch in batches:
        report_progress()
        group.append(batch)
        row_count += len(batch.line_numbers)
        if row_count >= min_row_count:
            yield group
            group, row_count = [], 0
    if group:
        yield group


def _build_output_columns(model: FittedModel, responses: Array) -> list[pa.Array]:
    """Return the columns that `model.output_column_names` names, with null for no prediction."""
    failure_mask = np.isnan(responses[0])
    columns = [pa.array(values, mask=failure_mask) for values in responses]
    if model.family.is_classifier:
        class_indices = pa.array(model.predict_class_indices(responses), mask=failure_mask)
        columns.insert(0, pa.array(model.class_values).take(class_indices))
    return columns
