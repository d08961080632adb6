"""Grouping of lines into blocks of complete records, whose line numbers Arrow does not report."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.readers import limits
from regdesk.readers.dialect import CsvDialect
from regdesk.readers.raw_column import IntegerArray
from regdesk.readers.raw_row import RawRow
from regdesk.readers.text_source import TextSource


class RecordBlock(NamedTuple):
    """Standard CSV. A record spans several lines if a quoted cell contains a line break."""

    content: bytes
    line_numbers: NDArray[np.int64]  # on which the records start
    fraction_read: float


def iterate_record_blocks(
    source: TextSource, dialect: CsvDialect, first_line: int = 1
) -> Iterator[RecordBlock]:
    """Yield the records from `first_line` on."""
    line_number, remainder = 1, b""
    for block in source.iterate_blocks():
        report_progress()
        if line_number < first_line:
            *skipped_lines, block = block.split(b"\n", first_line - line_number)
            line_number += len(skipped_lines)
        block, remainder = remainder + dialect.normalize_block(block), b""
        if dialect.quote_character.encode() in block:
            block, quote_offsets = _find_quotes(block, dialect)
            line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            _validate_quotes(block, quote_offsets, line_ends, line_number, dialect)
            # The number of lines up to the end of each record.
            line_counts = np.flatnonzero(np.searchsorted(quote_offsets, line_ends) % 2 == 0) + 1
            byte_count = line_ends[line_counts[-1] - 1] + 1 if len(line_counts) else 0
            block, remainder = block[:byte_count], block[byte_count:]
        else:
            line_count = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            line_counts = np.arange(1, line_count + 1)
        if block:
            line_numbers = line_number + np.append(0, line_counts[:-1])
            yield RecordBlock(block, line_numbers, source.fraction_read)
            line_number += int(line_counts[-1])
        if len(remainder) > limits.MAX_ROW_BYTES:
            break
    if remainder:
        raise _build_unclosed_quote_error(line_number)


def iterate_rows(source: TextSource, dialect: CsvDialect) -> Iterator[RawRow]:
    """Yield rows of any width. This is slow, and serves to detect the layout."""
    if dialect.has_separator_declaration:
        yield RawRow(1, (f"sep={dialect.separator}",))
    for block in iterate_record_blocks(source, dialect, 1 + dialect.has_separator_declaration):
        lines = io.StringIO(block.content.decode())
        rows = csv.reader(lines, delimiter=dialect.delimiter, quotechar=dialect.quote_character)
        for line_number, cells in zip(block.line_numbers.tolist(), rows, strict=True):
            yield RawRow(line_number, tuple(map(str.strip, cells or [""])), tuple(cells))


def _find_quotes(block: bytes, dialect: CsvDialect) -> tuple[bytes, IntegerArray]:
    """Return `block` without spaces before opening quotes, and the offsets of opening and closing
    quotes, alternating. `5" pipe` has neither.
    """
    data = np.frombuffer(block, np.uint8)
    quote, delimiter = dialect.quote_character, dialect.delimiter
    offsets = np.flatnonzero(data == ord(quote))
    if np.isin(data[offsets[::2] - 1], list(f"{delimiter}\n{quote}".encode())).all():
        return block, offsets
    cell_pattern = re.compile(
        rf"(?<![^{re.escape(delimiter)}\n]) *+"
        rf"({quote}(?:[^{quote}]++|{quote * 2})*+({quote})?)".encode()
    )
    block = cell_pattern.sub(lambda match: match[1], block)
    starts = [(match.start(1), match.start(2)) for match in cell_pattern.finditer(block)]
    offsets = np.array(starts, int).ravel()
    return block, offsets[offsets >= 0]


def _validate_quotes(
    block: bytes,
    offsets: IntegerArray,
    line_ends: IntegerArray,
    first_line: int,
    dialect: CsvDialect,
) -> None:
    """Reject an unclosed quote that pairs with an opening quote on a later line."""
    pairs = offsets[: len(offsets) // 2 * 2].reshape(-1, 2)
    valid_next_bytes = list(f"{dialect.delimiter}\n {dialect.quote_character}".encode())
    closes_inside_cell = ~np.isin(np.frombuffer(block, np.uint8)[pairs[:, 1] + 1], valid_next_bytes)
    opening_lines, closing_lines = np.searchsorted(line_ends, pairs[closes_inside_cell]).T
    if len(unclosed_lines := opening_lines[closing_lines > opening_lines]):
        raise _build_unclosed_quote_error(first_line + int(unclosed_lines[0]))


def _build_unclosed_quote_error(line_number: int) -> UserError:
    text = f"A quote opens on line {line_number:,} and is not closed. Close it or remove it."
    return UserError(text, code="unclosed_quote", line_number=line_number)
