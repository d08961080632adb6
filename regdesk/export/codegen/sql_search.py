"""A table of constants as one SQL expression, which finds a row by binary search.

The leaves are VALUES lists, because SQLite compiles n branches of a CASE in time n².
"""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

MAX_SCANNED_ROW_COUNT = 128  # of one leaf


class SearchRow(NamedTuple):
    sort_key: tuple[float, str]  # orders the rows as SQLite orders their first keys
    key_literals: tuple[str, ...]
    value_literal: str


_get_sort_key = attrgetter("sort_key")


def format_search(keys: list[str], rows: list[SearchRow]) -> str:
    """Return the value of the row that matches the expressions `keys`, or else NULL."""
    return _format_sorted_search(keys, sorted(rows, key=_get_sort_key))


def _format_sorted_search(keys: list[str], rows: list[SearchRow]) -> str:
    if len(rows) > MAX_SCANNED_ROW_COUNT:
        pivot = rows[len(rows) // 2].sort_key
        splits = (bisect(rows, pivot, key=_get_sort_key) for bisect in (bisect_left, bisect_right))
        if split := next((index for index in splits if 0 < index < len(rows)), 0):
            test = f"{keys[0]} >= {rows[split].key_literals[0]}"
            upper = _format_sorted_search(keys, rows[split:])
            lower = _format_sorted_search(keys, rows[:split])
            return f"CASE WHEN {test}\nTHEN {upper}\nELSE {lower} END"
    values = ",\n".join(f"  ({', '.join(row.key_literals)}, {row.value_literal})" for row in rows)
    tests = " AND ".join(f"column{number} IS {key}" for number, key in enumerate(keys, 1))
    return f"(SELECT column{len(keys) + 1} FROM (VALUES\n{values}\n) WHERE {tests})"
