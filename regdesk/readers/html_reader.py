"""The largest table of an HTML page. Many programs export one under the suffix .xls."""

from html.parser import HTMLParser
from typing import override

import msgspec

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.config.read_options import ReadOptions
from regdesk.readers.limits import validate_sheet_extent
from regdesk.readers.text_source import TextSource
from regdesk.readers.worksheet_reader import Sheet, SheetSource

type _Grid = dict[tuple[int, int], list[str]]  # text fragments by row index and column index

_MAX_SPAN = 1000


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.grids: list[_Grid] = []
        self._outer_states: list[tuple[_Grid, int, int]] = []  # tables may be nested
        self._grid: _Grid = {}
        self._row_index = self._column_index = 0
        self._fragments: list[str] = []

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._outer_states.append((self._grid, self._row_index, self._column_index))
            self._grid, self._row_index = {}, -1
            self.grids.append(self._grid)
        elif tag == "tr":
            self._row_index, self._column_index = self._row_index + 1, 0
        elif tag in ("td", "th"):
            while (self._row_index, self._column_index) in self._grid:
                self._column_index += 1
            spans = {
                name: min(int(text), _MAX_SPAN) for name, text in attrs if text and text.isdecimal()
            }
            self._fragments = []
            for row_index in range(self._row_index, self._row_index + spans.get("rowspan", 1)):
                for offset in range(spans.get("colspan", 1)):
                    self._grid[row_index, self._column_index + offset] = (
                        [] if offset else self._fragments
                    )
            validate_sheet_extent(len(self._grid), str(self._column_index + 1), self._row_index + 1)
        elif tag in ("br", "p"):
            self._fragments.append(" ")

    @override
    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._fragments = []
        if tag == "table" and self._outer_states:
            self._grid, self._row_index, self._column_index = self._outer_states.pop()

    @override
    def handle_data(self, data: str) -> None:
        self._fragments.append(data)


def open_html_table(text: TextSource, options: ReadOptions) -> SheetSource:
    parser = _TableParser()
    for block in text.iterate_blocks():
        report_progress()
        parser.feed(block.decode())
    if not (grid := max(parser.grids, key=len, default=None)):
        message = "This is HTML, XML or JSON without a table. Save it as CSV or .xlsx."
        raise UserError(message, code="markup_file")
    height, width = (max(indices) + 1 for indices in zip(*grid, strict=True))
    validate_sheet_extent(height * width, str(width), height)

    def format_row(row_index: int) -> list[str]:
        return [" ".join("".join(grid.get((row_index, i), ())).split()) for i in range(width)]

    sheet = Sheet(lambda: map(format_row, range(height)), height)
    source = SheetSource(
        sheet, msgspec.structs.replace(options, encoding=text.encoding), "HTML table"
    )
    source.notices += text.notices
    return source
