"""Scored rows as delimited UTF-8, with the separator and decimal mark of the scored file."""

import codecs
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.common.concurrency import iterate_parallel_results
from regdesk.common.progress import report_progress
from regdesk.export.csv_escaping import format_csv_fields
from regdesk.model.cell_arrays import format_cell_texts
from regdesk.model.scored_rows import ScoredRows
from regdesk.readers import Cells
from regdesk.readers.digit_patterns import get_string_buffers

LINE_TERMINATOR = "\r\n"
SHIFT_BLOCK_BYTES = 1 << 22


def write_scored_csv(rows: ScoredRows, stream: BinaryIO) -> None:
    separator = rows.separator
    if not separator or separator == " ":  # aligned columns have no notation for an empty cell
        separator = ";" if rows.decimal_mark == "," else ","
    header = [pa.array([cell]) for cell in rows.header_cells]
    tasks = (
        partial(_encode_lines, columns, separator, rows.decimal_mark)
        for columns in chain([header], rows.batches)
    )
    has_byte_order_mark = False
    for content in iterate_parallel_results(tasks):
        report_progress()
        if not has_byte_order_mark and content.max() > 127:
            # Without the mark, Excel decodes non-ASCII text incorrectly.
            _insert_prefix(stream, codecs.BOM_UTF8)
            has_byte_order_mark = True
        stream.write(content)


def _encode_lines(columns: Sequence[Cells], separator: str, decimal_mark: str) -> np.ndarray:
    # Arrow's CSV writer would quote every string, and so change every cell.
    *fields, last_field = (
        format_csv_fields(format_cell_texts(cells, decimal_mark), separator) for cells in columns
    )
    line_ends = pc.binary_join_element_wise(last_field, LINE_TERMINATOR, "")
    return get_string_buffers(pc.binary_join_element_wise(*fields, line_ends, separator))[1]


def _insert_prefix(stream: BinaryIO, prefix: bytes) -> None:
    """Insert `prefix` before the content of `stream`, and leave the position at the end."""
    size = stream.tell()
    for start in reversed(range(0, size, SHIFT_BLOCK_BYTES)):
        report_progress()
        stream.seek(start)
        block = stream.read(min(SHIFT_BLOCK_BYTES, size - start))
        stream.seek(start + len(prefix))
        stream.write(block)
    stream.seek(0)
    stream.write(prefix)
    stream.seek(size + len(prefix))
