"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

import io
from collections import Counter
from collections.abc import Buffer, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, override

import pandas as pd
lazy import pyreadstat

from regdesk.common.concurrency import run_cancellable
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.read_options import ReadOptions
from regdesk.readers import limits
from regdesk.readers.arrow_reader import build_corrupt_file_error
from regdesk.readers.raw_column import format_cell_value

type StatisticalFormat = Literal["sav", "dta", "sas7bdat", "xport"]
type ValueLabels = Mapping[float | str, str]

DEFAULT_CATALOG_NAME = "formats.sas7bcat"


class TypedFrame(NamedTuple):
    frame: pd.DataFrame
    notices: tuple[Notice, ...] = ()


class _InterruptibleStream(io.RawIOBase):
    """Runs Python code for each buffer, at which pyreadstat's thread can release the GIL."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream: Any = stream

    @override
    def readinto(self, buffer: Buffer, /) -> int:
        return self._stream.readinto(buffer)

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._stream.seek(offset, whence)

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True


def read_statistical_file(
    format_name: StatisticalFormat,
    stream: BinaryIO,
    path: Path,
    options: ReadOptions,
    max_row_count: int | None,
) -> TypedFrame:
    """Read `stream`. SAS value labels come from a catalog in the directory of `path`."""

    def call_reader(**keywords: object) -> tuple[pd.DataFrame, Any]:
        read_format = getattr(pyreadstat, f"read_{format_name}")
        stream.seek(0)
        source = io.BufferedReader(_InterruptibleStream(stream))
        return run_cancellable(lambda: read_format(source, encoding=options.encoding, **keywords))

    try:
        _, metadata = call_reader(
            metadataonly=True, **{"user_missing": True} if format_name == "sav" else {}
        )
        limits.validate_table_size(metadata.number_rows or 0, metadata.number_columns)
        # An XPORT header has no row count, so the limit is checked again below.
        row_limit = max_row_count or limits.MAX_ROW_COUNT + 1
        frame, _ = call_reader(row_limit=row_limit, dates_as_pandas_datetime=True)
        limits.validate_table_size(*frame.shape)
        labels_by_column = metadata.variable_value_labels
        if format_name in ("sas7bdat", "xport"):
            labels_by_column = _read_catalog_labels(path, metadata.variable_to_label)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise build_corrupt_file_error(path.name, error) from None
    notices = _apply_value_labels(frame, labels_by_column, options)
    if column_names := tuple(metadata.missing_ranges):
        text = f"{format_list(column_names)}: values that the file declares missing are missing."
        notices.append(Notice(text, column_names=column_names, code="declared_missing_values"))
    return TypedFrame(frame, tuple(notices))


def _read_catalog_labels(path: Path, format_names: Mapping[str, str]) -> dict[str, ValueLabels]:
    """Return the value labels by column, given the name of each column's SAS format."""
    for catalog_path in (path.with_suffix(".sas7bcat"), path.with_name(DEFAULT_CATALOG_NAME)):
        if catalog_path.is_file():
            catalog = pyreadstat.read_sas7bcat(catalog_path)[1].value_labels
            labels: dict[str, ValueLabels] = {
                _remove_width(name): dict(catalog[name].items()) for name in catalog
            }
            return {
                column: labels.get(_remove_width(name), {}) for column, name in format_names.items()
            }
    return {}


def _remove_width(format_name: str) -> str:
    """Return "SEX" for "sex6.". The name of a SAS format cannot end in a digit."""
    return format_name.upper().rstrip("0123456789.")


def _apply_value_labels(
    frame: pd.DataFrame, labels_by_column: Mapping[str, ValueLabels], options: ReadOptions
) -> list[Notice]:
    """Replace codes by labels in place, in each column whose every value has a label.

    A scale that labels only its ends stays a number, unless `options` make it a category.
    """
    notices, labeled_names = [], []
    for name, labels in labels_by_column.items():
        report_progress()
        column, column_type = frame[name], options.get_column_type(name)
        codes = [code for code in column.dropna().unique() if code != ""]
        labeled_codes = sorted(code for code in codes if code in labels)
        if not labeled_codes or column_type in ("number", "date"):
            continue
        if column_type or len(labeled_codes) == len(codes) or column.dtype.kind not in "fiu":
            frame[name] = column.map(_name_codes(codes, labels)).astype("category")
            labeled_names.append(name)
            continue
        examples = [f"{format_cell_value(code)} ({labels[code]})" for code in labeled_codes]
        text = (
            f"“{name}” stays a number, because only {format_list(examples)} have labels. "
            "If one of them means missing, add it to the missing codes."
        )
        notices.append(Notice(text, column_names=(name,), code="partial_value_labels"))
    if labeled_names:
        text = f"{format_list(labeled_names)}: the codes were read as their value labels."
        notices.append(Notice(text, column_names=tuple(labeled_names), code="value_labels_applied"))
    return notices


def _name_codes(codes: list[Any], labels: ValueLabels) -> dict[Any, str]:
    """Return a distinct name for each of `codes`: codes that share a label keep their value."""
    label_counts = Counter(labels.values())
    return {
        code: labels[code]
        if label_counts[labels.get(code, "")] == 1
        else f"{format_cell_value(code)} {labels.get(code, '')}".strip()
        for code in codes
    }
