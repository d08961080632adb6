"""Reading a file of new rows for a model, in batches.

Detection on the file itself comes first, since it may have another origin. A few rows may not
reveal their header, decimal mark or date order, and then the training file's options decide.
"""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace as replace_fields

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice
from regdesk.config.read_options import ColumnType, ReadOptions
from regdesk.model.cell_conventions import CellConventions, ConventionHints, infer_conventions
from regdesk.model.fitted_model import FittedModel
from regdesk.model.input_alignment import find_matching_columns, match_required_columns
from regdesk.readers import CellBatch, CellBatchSource, Cells, open_cell_batches, read_preview
from regdesk.readers.column_naming import deduplicate_names
from regdesk.table.table import Table, classify_dtype

NON_DATA_SKIP_REASONS = ("rule", "repeated header")
LAYOUT_OPTION_GROUPS = (  # copied from the training file, one group per attempt
    ("header_row",),
    ("sheet",),
    ("header_row", "separator", "encoding", "sheet"),
)


class _FileLayout(NamedTuple):
    preview: Table
    options: ReadOptions  # the options that were passed to the reader


@dataclass(frozen=True, eq=False)
class ScoringSource:
    """An open file of new rows.

    Attributes:
        source_names: The file's name for each input, and for the target if it is present.
        batches: Can be iterated once.
    """

    model: FittedModel
    cell_source: CellBatchSource
    source_names: dict[str, str]
    conventions: CellConventions
    batches: Iterator[CellBatch]

    @property
    def column_names(self) -> list[str]:
        """The unique name of each column. Without a header, it is numbered as in training."""
        preview, training_names = self.cell_source.preview, self.model.unnamed_columns
        if not _is_positional(self.model, preview):
            return preview.frame.columns.tolist()
        default_names = deduplicate_names([""] * len(training_names))
        default_by_name = dict(zip(training_names, default_names, strict=True))
        names = _list_positional_names(self.model, len(preview.frame.columns))
        return [default_by_name[name] for name in names]

    @property
    def header_cells(self) -> list[str]:
        """The header as it is written, or `column_names` if the file has none."""
        preview = self.cell_source.preview
        if preview.options.header_row == 0:
            return self.column_names
        return [self.cell_source.header_cells[name] for name in preview.frame.columns]

    def generate_notices(self, last_line_number: int) -> Iterator[Notice]:
        """Yield the notices about reading, given the line of the last row in `batches`."""
        yield from self.conventions.notices
        preview = self.cell_source.preview
        line_numbers = [
            row.line_number
            for row in self.cell_source.skipped_rows
            if row.line_number > (preview.options.header_row or 0)
            and row.reason not in NON_DATA_SKIP_REASONS
            # A blank row among the data shifts the later rows against those of the input.
            and (row.reason != "blank" or row.line_number < last_line_number)
        ]
        if line_numbers:
            yield Notice(
                f"{format_count(len(line_numbers), 'line')} did not look like data and got no "
                f"prediction, the first being line {min(line_numbers):,}.",
                is_warning=True,
                code="lines_not_scored",
                details={"line_count": len(line_numbers), "first_line_number": min(line_numbers)},
            )
        if _is_positional(self.model, preview):
            yield Notice(
                "Neither file has a header, so columns were matched by position.",
                code="columns_matched_by_position",
            )
        yield from self.cell_source.notices


@contextmanager
def open_scoring_source(
    model: FittedModel, path: Path, user_options: ReadOptions
) -> Iterator[ScoringSource]:
    """Open `path` with the column types of `model`. Options set in `user_options` always apply."""
    layout = _find_layout(model, path, user_options)
    preview, options = layout.preview, _add_column_options(model, layout)
    with open_cell_batches(path, options, preview) as cell_source:
        batches = cell_source.batches
        source_names = map_table_columns(model, preview)
        first_batches = list(islice(batches, 2))

        def iterate_cells() -> Generator[dict[str, Cells]]:
            yield from (batch.columns for batch in first_batches)
            if len(first_batches) == 2:  # a second pass, so that no batch is held for later
                with open_cell_batches(path, options, preview) as second_source:
                    yield from (batch.columns for batch in islice(second_source.batches, 2, None))

        column_types = {
            name: options.get_column_type(preview.original_names.get(name, name))
            or classify_dtype(dtype)
            for name, dtype in zip(preview.frame.columns, preview.frame.dtypes, strict=True)
        }
        inputs = model.prediction_graph.inputs
        input_names = [source_names[item.name] for item in inputs if item.name in source_names]
        hints = _build_convention_hints(model.read_options, options, preview.options)
        with closing(iterate_cells()) as cells:
            conventions = infer_conventions(cells, column_types, input_names, hints)
        all_batches = chain(first_batches, batches)
        yield ScoringSource(model, cell_source, source_names, conventions, all_batches)


def map_table_columns(model: FittedModel, table: Table) -> dict[str, str]:
    """Map each column that `model` needs, and the target if present, to its name in `table`."""
    table_names = table.frame.columns.tolist()
    if _is_positional(model, table):
        used_names = {model.target.name, *(column.name for column in model.prediction_graph.inputs)}
        name_pairs = zip(_list_positional_names(model, len(table_names)), table_names, strict=True)
        return {name: table_name for name, table_name in name_pairs if name in used_names}
    input_names = match_required_columns(model, table_names)
    return input_names | find_matching_columns(model, [model.target], table_names)


def _is_positional(model: FittedModel, table: Table) -> bool:
    options = table.options
    return options.header_row == 0 and bool(model.unnamed_columns) and not options.rename


def _list_positional_names(model: FittedModel, column_count: int) -> tuple[str, ...]:
    """Return the training name of each of `column_count` columns, which may lack the target."""
    names = model.unnamed_columns
    if column_count != len(names):
        names = tuple(name for name in names if name != model.target.name)
    if column_count != len(names):
        raise UserError(
            "Without a header, columns are matched by position, so the new rows need the "
            f"{len(model.unnamed_columns)} columns of the training file, or all but the target. "
            f"They have {column_count}.",
            code="column_count_mismatch",
            expected_column_count=len(model.unnamed_columns),
            column_count=column_count,
        )
    return names


def _find_layout(model: FittedModel, path: Path, user_options: ReadOptions) -> _FileLayout:
    """Return the preview under the first options with which the model's columns are found."""
    errors = []
    for options in _iterate_layout_options(model.read_options, user_options):
        try:
            preview = read_preview(path, options)
            map_table_columns(model, preview)
        except UserError as error:
            errors.append(error)
        else:
            return _FileLayout(preview, options)
    raise errors[0]


def _iterate_layout_options(
    training_options: ReadOptions, user_options: ReadOptions
) -> Iterator[ReadOptions]:
    def apply_defaults(defaults: dict[str, Any]) -> ReadOptions:
        unset_names = [name for name in defaults if getattr(user_options, name) is None]
        return replace_fields(user_options, **{name: defaults[name] for name in unset_names})

    yield user_options
    for option_names in LAYOUT_OPTION_GROUPS:
        training_values = {name: getattr(training_options, name) for name in option_names}
        yield apply_defaults(training_values)
        if training_options.header_row != 1:
            yield apply_defaults(training_values | {"header_row": 1})


def _add_column_options(model: FittedModel, layout: _FileLayout) -> ReadOptions:
    """Return the options of `layout`, with the column types and missing codes of `model`."""
    table, options = layout
    inputs = model.prediction_graph.inputs
    column_types: dict[str, ColumnType] = {column.name: column.column_type for column in inputs}
    is_numeric_target = model.target.column_type == "number" and not model.family.is_classifier
    column_types[model.target.name] = "number" if is_numeric_target else "category"
    types_by_original_name = {
        table.original_names.get(table_name, table_name): column_types[name]
        for name, table_name in map_table_columns(model, table).items()
    }
    return replace_fields(
        options,
        kinds=options.kinds | types_by_original_name,
        missing=tuple(dict.fromkeys((*options.missing, *model.read_options.missing))),
    )


def _build_convention_hints(
    training_options: ReadOptions, requested_options: ReadOptions, detected_options: ReadOptions
) -> ConventionHints:
    # Another separator suggests another origin, and then the detected decimal mark is more likely.
    if detected_options.separator not in (training_options.separator, "", None):
        training_options = replace_fields(training_options, decimal=None)
    if detected_options.separator == ";" and detected_options.decimal is None:
        detected_options = replace_fields(detected_options, decimal=",")
    return ConventionHints(requested_options, training_options, detected_options)
