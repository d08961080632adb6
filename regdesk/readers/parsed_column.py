"""A typed column, with messages about how it was parsed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regdesk.common.notices import Notice
from regdesk.config.read_options import DateOrder, DecimalMark
from regdesk.readers.column_naming import format_quoted_names
from regdesk.readers.raw_column import IntegerArray

_NO_INDICES = np.empty(0, np.intp)


@dataclass(frozen=True)
class ColumnMessage:
    """Columns with equal messages share one notice."""

    code: str
    text: str  # follows the column names and a colon
    details: Mapping[str, object] = field(default=frozendict(), compare=False)

    def to_notice(self, column_names: Sequence[str], row_indices: Sequence[int] = ()) -> Notice:
        text = f"{format_quoted_names(column_names)}: {self.text}."
        names = tuple(column_names)
        return Notice(text, False, names, row_indices, code=self.code, details=self.details)


@dataclass(frozen=True, slots=True)
class ParsedColumn:
    values: Any  # float64, datetime64, Categorical or a Series of str
    unparsed_indices: IntegerArray = field(default_factory=lambda: _NO_INDICES)
    messages: tuple[ColumnMessage, ...] = ()
    decimal_mark: DecimalMark | None = None  # None if no cell depends on it
    date_order: DateOrder | None = None  # likewise
    ambiguous_example: str = ""  # such as 1,234 or 01/02/2024, if the mark or order is a guess
    has_integer_cells: bool = False  # such as 850
    unit: str = ""
    qualified_count: int = 0  # of cells such as <2 or 42.0 p
    is_code_like: bool = False  # identifiers or range labels, rather than quantities
