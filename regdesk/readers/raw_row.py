"""Single rows as text, and predicates that distinguish data from titles, notes and totals."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from regdesk.readers.date_formats import match_date_format
from regdesk.readers.duration_parser import match_duration
from regdesk.readers.missing_markers import is_infinity_literal, is_missing_marker
from regdesk.readers.number_literal import parse_number_literal
from regdesk.table.table import SkippedRow

type CellType = Literal["missing", "number", "date", "word"]

HORIZONTAL_RULE_CHARACTERS = "-=_+|:*~ \t"
# These two patterns are valid in Python and in Arrow.
TOTAL_PATTERN = (
    r"(?i)^\s*(?:(?:grand |sub-? ?|overall )?totals?\b.{0,30}|.{0,30} totals?|(?:sum|summe|gesamt"
    r"|gesamtsumme|insgesamt|zwischensumme|totale|totaal|summa|suma|soma|razem|итого|всего|average"
    r"|mean|avg|mittelwert|moyenne|合计|总计|小计|合計|総計|小計|합계) ?:?)\s*$"
)
FOOTNOTE_PATTERN = (
    r"(?i)^\s*(?:[*©†`]|#(?:\D|$)|\(?\d+ rows?\b"
    r"|(?:sources?|notes?|quelle|generated|exported|completion)\b.*[: ])"
)
_HORIZONTAL_RULE_PATTERN = re.compile(
    rf"(?=.*(?:[-=_*~]{{3}}|:--))[{re.escape(HORIZONTAL_RULE_CHARACTERS)}]+|```\w*"
)
_SIMPLE_NUMBER_PATTERN = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")
_DIGIT_PATTERN = re.compile(r"\d")
_COMMENT_PATTERN = re.compile(r'"?#(?:[\s#]|$)|\s*$')
_RETAINED_COMMENT_COUNT = 3  # one of the last comment lines may be the header


@dataclass(frozen=True)
class RawRow:
    line_number: int
    cells: tuple[str, ...]  # stripped of surrounding whitespace
    written_cells: tuple[str, ...] = field(default=(), compare=False)  # not stripped, if known

    @cached_property
    def cell_types(self) -> list[CellType]:
        return [classify_cell(cell) for cell in self.cells]

    @cached_property
    def nonempty_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def trimmed_cell_count(self) -> int:
        """The number of cells up to the last non-empty one."""
        return max((number for number, cell in enumerate(self.cells, 1) if cell), default=0)

    @property
    def value_count(self) -> int:
        return self.cell_types.count("number") + self.cell_types.count("date")

    def find_skip_reason(self, header: RawRow | None = None) -> str | None:
        """Return the reason to skip a row that has no content or repeats `header`, or None."""
        if not self.nonempty_cells:
            return "blank"
        if header and len(self.nonempty_cells) > 1 and self.nonempty_cells == header.nonempty_cells:
            return "repeated header"
        return "rule" if _HORIZONTAL_RULE_PATTERN.fullmatch(" ".join(self.nonempty_cells)) else None

    def to_skipped_row(self, reason: str) -> SkippedRow:
        return SkippedRow(self.line_number, reason, " | ".join(self.nonempty_cells))


def classify_cell(text: str) -> CellType:
    if _SIMPLE_NUMBER_PATTERN.fullmatch(text) or is_infinity_literal(text):
        return "number"
    if is_missing_marker(text):
        return "missing"
    if not _DIGIT_PATTERN.search(text):
        return "word"
    if match_date_format(text):
        return "date"
    # A limit is left a word, because it may be a name, as in the header "<18,18-65,>65".
    literal = parse_number_literal(text)
    return "number" if (literal and not literal.is_limit) or match_duration(text) else "word"


def is_footnote(text: str) -> bool:
    return bool(re.match(FOOTNOTE_PATTERN, text))


def is_total_label(text: str) -> bool:
    return bool(re.match(TOTAL_PATTERN, text))


def is_comment_or_blank(text: str) -> bool:
    return bool(_COMMENT_PATTERN.match(text))


def count_preamble_lines(lines: Iterable[str]) -> int:
    """Return the number of leading comment lines to ignore, since they could outnumber the rows."""
    comment_count = next(
        (index for index, line in enumerate(lines) if not is_comment_or_blank(line)), 0
    )
    return max(0, comment_count - _RETAINED_COMMENT_COUNT)
