"""Results go to standard output. Notices, errors and progress go to standard error."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.common.progress import ProgressState
lazy from regdesk.export.fit_command import format_option_change

CLEAR_LINE_SEQUENCE = "\r" + " " * 60 + "\r"
MAX_PROGRESS_LABEL_LENGTH = 50


class ProgressPrinter:
    """A progress listener that rewrites one line, if standard error is a terminal."""

    def __init__(self) -> None:
        self._previous_line = ""

    def __call__(self, progress: ProgressState) -> None:
        line = progress.label[:MAX_PROGRESS_LABEL_LENGTH]
        if progress.fraction is not None:
            line += f" {progress.fraction:.0%}"
        if line != self._previous_line and sys.stderr.isatty():
            sys.stderr.write(CLEAR_LINE_SEQUENCE + _replace_control_characters(line))
            sys.stderr.flush()
        self._previous_line = line


def align_columns(rows: Sequence[Sequence[str]], left_aligned_count: int = 1) -> list[str]:
    """Return one line per row. Columns after the first `left_aligned_count` are right-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            text.ljust(width) if index < left_aligned_count else text.rjust(width)
            for index, (text, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def print_lines(lines: Iterable[str]) -> None:
    with _guard_output():
        print("\n".join(map(_replace_control_characters, lines)))


def print_json(value: object) -> None:
    with _guard_output():
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_messages(lines: Iterable[str]) -> None:
    _clear_progress_line()
    sys.stderr.write("".join(f"{_replace_control_characters(line)}\n" for line in lines))


def print_notices(notices: Iterable[Notice]) -> None:
    lines = []
    for notice in notices:
        lines.append(f"{'Warning' if notice.is_warning else 'Note'}: {notice}")
        if notice.undo:
            lines.append(f"  {notice.undo.label}: {format_option_change(notice.undo)}")
    print_messages(lines)


@contextmanager
def _guard_output() -> Iterator[None]:
    """Ignore a closed pipe, as from `head`. Report other write errors, such as a full disk."""
    _clear_progress_line()
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Otherwise the flush at interpreter exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UserError(
                f"The output could not be written: {error.strerror}.",
                code="output_write_failed",
                reason=error.strerror,
            ) from None


def _clear_progress_line() -> None:
    if sys.stderr.isatty():
        sys.stderr.write(CLEAR_LINE_SEQUENCE)


def _replace_control_characters(text: str) -> str:
    """Prevent text from a data file from sending escape sequences to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
