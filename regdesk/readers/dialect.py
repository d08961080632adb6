"""Detection of the separator and the quoting rules: each candidate's reading is scored."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace

from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.read_options import ReadOptions
from regdesk.readers import limits
from regdesk.readers.raw_row import classify_cell, count_preamble_lines, is_comment_or_blank
from regdesk.readers.whitespace_format import (
    WhitespaceFormat,
    detect_whitespace_format,
    is_number_list,
    split_words,
)

# On a tie, the first wins. Spaces recur inside labels, so their reading must be clearly better.
_WEIGHT_BY_SEPARATOR = frozendict({"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, " ": 0.75})
_SAMPLE_CHARACTER_COUNT = 65_536
_SAMPLE_LINE_COUNT = 200
_SCORED_CELL_COUNT = 12  # per line
_UNIT_SEPARATOR = "\x1f"  # parsers require a delimiter, and this one does not occur in text
_DECLARATION_PATTERN = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)
_QUOTED_LINE_PATTERN = re.compile(r'"(?=.*[,;\t])(?:[^"]|"")*+"')
_ESCAPED_QUOTE_PATTERN = re.compile(r'(?<!\\)\\"(?:[^,;\t|\n"]|"(?:[,;\t|]|$))', re.MULTILINE)
_UNSPLIT_CELL_PATTERN = re.compile(r'[\t;|]|,(?! )|^"|"$')


@dataclass(frozen=True)
class CsvDialect:
    separator: str  # a space means any run of spaces; empty for a single column
    quote_character: str = '"'
    whitespace_format: WhitespaceFormat | None = None  # set if the separator is a space
    has_escaped_quotes: bool = False  # a quote inside a cell is written \"
    has_quoted_lines: bool = False  # as when a spreadsheet held each line in one cell
    padding: str = ""  # another separator, which a spreadsheet has appended to the lines
    has_separator_declaration: bool = False  # the first line is "sep=;"
    notices: tuple[Notice, ...] = ()

    @property
    def delimiter(self) -> str:
        """The character between cells in the output of `normalize_block`."""
        return _UNIT_SEPARATOR if self.separator in ("", " ") else self.separator

    def normalize_block(self, block: bytes) -> bytes:
        """Return `block` as standard CSV, with exactly one `delimiter` between cells."""
        if padding := self.padding.encode():
            block = b"\n".join([line.rstrip(padding) for line in block.split(b"\n")])
        if self.has_quoted_lines:
            block = b"\n".join([line[1:-1].replace(b'""', b'"') for line in block.split(b"\n")])
        if self.has_escaped_quotes:
            block = block.replace(b"\\\\", b"\0").replace(b'\\"', b'""').replace(b"\0", b"\\")
        if self.whitespace_format:
            block = self.whitespace_format.insert_delimiters(block, self.delimiter.encode())
        return block


def detect_dialect(leading_text: str, options: ReadOptions) -> CsvDialect:
    """Detect the dialect. A separator in `options`, then in a "sep=" line, takes precedence."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_BYTES))
    declaration = _DECLARATION_PATTERN.match(leading_text)
    separator = options.separator_character
    if separator is None and declaration:
        separator = declaration[1]
    lines = _select_sample_lines(leading_text, options.header_row)
    has_quoted_lines = separator != "" and _are_lines_quoted(lines)
    if has_quoted_lines:
        lines = [line[1:-1].replace('""', '"') for line in lines]
    dialect = _detect_separator(lines, options) if separator is None else CsvDialect(separator)
    if dialect.separator == " ":
        whitespace_format = detect_whitespace_format(lines)
        dialect = CsvDialect(" ", '"', whitespace_format, notices=whitespace_format.notices)
    text = "\n".join(lines)
    return replace(
        dialect,
        quote_character=_detect_quote_character(text, dialect.delimiter),
        has_escaped_quotes=bool(_ESCAPED_QUOTE_PATTERN.search(text)),
        has_quoted_lines=has_quoted_lines,
        padding={";": ",", ",": ";"}.get(dialect.separator, "")
        if re.search(
            r"(?:;,+|,,+)$" if dialect.separator == ";" else r"(?:,;|;;)$", text, re.MULTILINE
        )
        else "",
        has_separator_declaration=bool(declaration),
    )


def _select_sample_lines(leading_text: str, header_row: int | None) -> list[str]:
    """Return complete lines, starting at `header_row` or else after the preamble."""
    skip_count = header_row - 1 if header_row else count_preamble_lines(leading_text.split("\n"))
    text = leading_text.split("\n", skip_count)[-1] or leading_text
    lines = text[:_SAMPLE_CHARACTER_COUNT].split("\n")
    return (lines[:-1] or lines)[:_SAMPLE_LINE_COUNT]


def _are_lines_quoted(lines: list[str]) -> bool:
    nonempty_lines = [line for line in lines if line]
    if len(nonempty_lines) < 2 or classify_cell(nonempty_lines[0][1:-1]) != "word":
        return False
    return all(map(_QUOTED_LINE_PATTERN.fullmatch, nonempty_lines))


def _detect_quote_character(text: str, delimiter: str) -> str:
    boundary = rf"[^{re.escape(delimiter)}\n]"
    for quote in "\"'":
        if re.search(rf"(?<!{boundary}) *{quote}[^{quote}\n]+{quote}(?!{boundary})", text):
            return quote
    return '"'


def _detect_separator(lines: list[str], options: ReadOptions) -> CsvDialect:
    table_lines = [line for line in lines if not is_comment_or_blank(line)]
    scores = {
        separator: weight * _score_reading(table_lines, separator)
        for separator, weight in _WEIGHT_BY_SEPARATOR.items()
    }
    separator = max(scores, key=scores.__getitem__)
    if not scores[separator] or (separator == " " and _are_multiword_labels(lines)):
        return CsvDialect("")
    return _detect_value_column(lines, separator, options) or CsvDialect(separator)


def _score_reading(lines: list[str], separator: str) -> float:
    """Return the fraction of rows that have the modal width, and no other separator in a cell."""
    report_progress()
    if separator == " ":
        rows = list(map(split_words, lines))
    elif any(separator in line for line in lines):
        quote = _detect_quote_character("\n".join(lines), separator)
        text = re.sub(rf"(?<!\w){quote}[^{quote}]*{quote}", "x", "\n".join(lines))
        rows = [line.split(separator) for line in text.split("\n")]
    else:
        return 0
    # The second half is past any titles, and the first line is usually the header.
    rows = rows[:1] + rows[len(rows) // 2 :: len(rows) // 40 + 1] if len(rows) > 12 else rows
    split_rows = [row for row in rows if len(row) > 1]
    if 3 * len(split_rows) <= len(rows):
        return 0
    modal_width = Counter(map(len, split_rows)).most_common(1)[0][0]
    score = 0.0
    for row in split_rows:
        cells = [cell.strip() for cell in row[:_SCORED_CELL_COUNT]]
        unsplit_count = sum(
            bool(_UNSPLIT_CELL_PATTERN.search(cell) or is_number_list(cell))
            and classify_cell(cell) == "word"
            and not (separator == " " and cell[0] == cell[-1] == '"')
            for cell in cells
        )
        weight = 1 if len(row) == modal_width else 0.6
        score += weight * (1 - unsplit_count / (len(cells) + 0.1))
    return score / len(rows)


def _detect_value_column(
    lines: list[str], separator: str, options: ReadOptions
) -> CsvDialect | None:
    """Return a single column if each line is one value, as "1,5" or "12 kg" is, under one name."""
    line_indices = [index for index, line in enumerate(lines) if line.strip()]
    texts = [lines[index].strip() for index in line_indices]
    types = [classify_cell(text) for text in texts]
    start = next((i for i, name in enumerate(types) if name in ("number", "date")), len(texts))
    header, data_texts = texts[start - 1] if start else "", texts[start:]
    if not data_texts or types[start:].count("word") > len(data_texts) / 10:
        return None
    if separator == " ":
        has_one_name = header and "number" not in map(classify_cell, header.split()[1:])
        is_single = has_one_name and len(header.split()) != len(data_texts[0].split())
        return CsvDialect("") if is_single else None
    # A title is further from the first data line than the data lines are from each other.
    indices = line_indices[start - 1 : start + 2] if header else []
    is_title = len(indices) == 3 and indices[1] - indices[0] > indices[2] - indices[1]
    has_one_name = bool(header) and not is_title
    if separator in "".join(texts[:start]) or not (has_one_name or options.decimal == ","):
        return None
    if options.decimal or not all(re.fullmatch(r"[^,]*\d,\d[^,]*", text) for text in data_texts):
        return CsvDialect("")
    notice = Notice(
        f"Lines such as “{data_texts[0]}” were read as one number each, since the header has one "
        "name. If they are two columns, set the separator to a comma.",
        is_warning=True,
        code="single_column_assumed",
        details={"example": data_texts[0]},
    )
    return CsvDialect("", notices=(notice,))


def _are_multiword_labels(sample_lines: list[str]) -> bool:
    """Return whether the lines below any title are labels with differing word counts."""
    first_half = sample_lines[: len(sample_lines) // 2]
    start = max((index for index, line in enumerate(first_half) if not line), default=0)
    lines = [line for line in sample_lines[start:] if not is_comment_or_blank(line)]
    data_lines = lines[len(lines) // 2 :]
    is_all_text = all(classify_cell(word) == "word" for line in data_lines for word in line.split())
    has_fixed_length = len(set(map(len, lines))) <= 1
    is_aligned = any("  " in line.strip() for line in (lines if has_fixed_length else data_lines))
    return is_all_text and not is_aligned and len({len(split_words(line)) for line in lines}) > 1
