"""The table structure that the report template renders."""

from collections.abc import Sequence
from typing import NamedTuple


class ReportTable(NamedTuple):
    """Without a header, each row is a label and a value. An unnamed column contains notes."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    width_percentages: Sequence[int]
    right_aligned_columns: Sequence[int] = ()
    note: str = ""
