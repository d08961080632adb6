"""Options that control how a file is read."""

import io
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from regdesk.common.errors import InvalidOptionError
from regdesk.common.notices import OptionChange
from regdesk.config.options import CliFlag, list_flags

type ColumnType = Literal["number", "category", "date", "text"]
type DecimalMark = Literal[".", ","]
type DateOrder = Literal["dmy", "mdy", "ymd"]
type FilePath = str | os.PathLike[str]
type FileSource = FilePath | Sequence[FilePath]  # several files are read as one table

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".data", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".parquet", ".arrow", ".feather", ".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"),
)
COLUMN_TYPES: tuple[ColumnType, ...] = get_args(ColumnType.__value__)
SEPARATORS_BY_NAME = frozendict(comma=",", semicolon=";", tab="\t", bar="|", space=" ", none="")
DATE_ORDER_LABELS: frozendict[DateOrder, str] = frozendict(
    {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
)


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The field names are the keywords of `regdesk.read_table`. None means detect from the file."""

    encoding: Annotated[
        str | None, CliFlag("--encoding", "text", "NAME", "such as utf-8, utf-16 or cp1252")
    ] = None
    separator: Annotated[
        str | None,
        CliFlag("--separator", "text", "MARK", "comma, semicolon, tab, bar, space, none"),
    ] = None
    decimal: Annotated[
        DecimalMark | None, CliFlag("--decimal", "text", "MARK", "the decimal mark: . or ,")
    ] = None
    header_row: Annotated[
        int | None, CliFlag("--header-row", "number", "N", "the header's line; 0 for none")
    ] = None
    sheet: Annotated[
        str | None, CliFlag("--sheet", "text", "NAME", "a sheet or a file in a zip")
    ] = None
    missing: Annotated[
        tuple[str, ...],
        CliFlag("--missing", "repeated", "CODE", "a missing-value code, such as -200"),
    ] = ()
    date_order: Annotated[
        DateOrder | None, CliFlag("--date-order", "text", "dmy|mdy|ymd", "the order within a date")
    ] = None
    skip_hidden_rows: Annotated[
        bool, CliFlag("--skip-hidden-rows", "switch", "", "leave out a sheet's hidden rows")
    ] = False
    kinds: Annotated[
        frozendict[str, ColumnType],
        CliFlag("--kind", "pairs", "COLUMN=KIND", "number, category, date or text"),
    ] = frozendict()
    rename: Annotated[
        frozendict[str, str], CliFlag("--rename", "pairs", "OLD=NEW", "a new name for a column")
    ] = frozendict()

    def __post_init__(self) -> None:
        for name in ("kinds", "rename"):
            if not isinstance(mapping := getattr(self, name), Mapping):
                raise InvalidOptionError(name, "a mapping from column names", mapping)
            msgspec.structs.force_setattr(self, name, frozendict(mapping))
        if self.encoding is not None:
            _validate_encoding(self.encoding)
        mark = self.separator_character
        if mark and (len(mark) > 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            requirement = f"one punctuation mark, or one of {', '.join(SEPARATORS_BY_NAME)}"
            raise InvalidOptionError("separator", requirement, mark)
        if self.header_row is not None and not (
            isinstance(self.header_row, int) and self.header_row >= 0
        ):
            requirement = "a line number counted from 1, or 0 for no header"
            raise InvalidOptionError("header_row", requirement, self.header_row)
        if isinstance(self.missing, str):
            raise InvalidOptionError("missing", "a list of missing-value codes", self.missing)
        _validate_choice("decimal", self.decimal, get_args(DecimalMark.__value__))
        _validate_choice("date_order", self.date_order, DATE_ORDER_LABELS)
        for column_type in self.kinds.values():
            _validate_choice("kinds", column_type, COLUMN_TYPES)
        for old_name, new_name in self.rename.items():
            if not (isinstance(new_name, str) and new_name.strip()):
                raise InvalidOptionError("rename", f"a non-empty name for “{old_name}”", new_name)

    @property
    def separator_character(self) -> str | None:
        """The separator with any name resolved; empty for a single-column file."""
        if self.separator is None:
            return None
        return (SEPARATORS_BY_NAME | {"\\t": "\t"}).get(self.separator.lower(), self.separator)

    def get_column_type(self, original_name: str) -> ColumnType | None:
        """Return the type requested under the column's name in the file, or its new name."""
        new_name = self.rename.get(original_name, original_name)
        return self.kinds.get(original_name) or self.kinds.get(new_name)


def changes_reading(change: OptionChange) -> bool:
    """Return whether `change` sets read options, rather than fit options."""
    return change.options.keys() <= set(ReadOptions.__struct_fields__)


def list_source_paths(source: FileSource) -> list[Path]:
    items = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InvalidOptionError("path", "a path, or a list of one or more paths", items[:3])
    return list(map(Path, items))


def _validate_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError, ValueError:
        requirement = "a text encoding such as utf-8, utf-16 or cp1252"
        raise InvalidOptionError("encoding", requirement, encoding) from None


def _validate_choice(option_name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in tuple(choices):
        raise InvalidOptionError(option_name, f"one of {', '.join(map(repr, choices))}", value)


DEFAULT_READ_OPTIONS = ReadOptions()
READ_FLAGS = list_flags(ReadOptions)
