"""Decoding of a byte stream into UTF-8 blocks of complete lines."""

import codecs
import io
import locale
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import numpy as np
lazy import chardet.registry

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.readers import limits

FIRST_BLOCK_BYTES = 1 << 18  # small, so that a preview is fast
READ_BLOCK_BYTES = 1 << 22

# The list is short, because each additional code page causes some misdetections.
_CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "mac-roman", "gb18030", "cp932", "cp949"),
)
# A lone £ or ñ is a letter of other code pages too, so those need several times the evidence.
_CP1252_PRIOR_ODDS = 5
_MIN_CP1252_SCORE = 0.005
_SAMPLE_BYTES = 1 << 18
_CELL_BOUNDARY_PATTERN = re.compile(rb"[\r\n,;\t]")
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x01-\x08\x0e-\x19]")


class TextSource:
    """A re-readable text stream. Blocks are UTF-8, and every line ends in a line feed."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        self._stream = stream
        self._requested_encoding = self._encoding = encoding
        self.size_bytes = stream.seek(0, io.SEEK_END)
        self.lacks_final_line_feed = False  # known once the last block has been read
        self.leading_text = next(self.iterate_blocks(), b"").decode()
        sample = self.leading_text[:4096]
        if len(_CONTROL_CHARACTER_PATTERN.findall(sample)) > len(sample) / 100:
            raise _build_binary_file_error()

    @property
    def encoding(self) -> str:
        """The encoding of the bytes read so far. It can change while they are all ASCII."""
        return codecs.lookup(self._encoding or "utf-8").name

    @property
    def notices(self) -> tuple[Notice, ...]:
        if self._requested_encoding or self.encoding == "utf-8":
            return ()
        text = (
            f"The text was read as {self.encoding.upper()}. "
            "If letters or symbols look wrong, set the encoding."
        )
        return (Notice(text, code="encoding_detected", details={"encoding": self.encoding}),)

    @property
    def fraction_read(self) -> float:
        return self._stream.tell() / max(1, self.size_bytes)

    def iterate_blocks(self) -> Iterator[bytes]:
        remainder = b""
        for chunk, is_last in self._iterate_utf8_chunks():
            if is_last:
                if block := _normalize_line_ends(remainder + chunk).removesuffix(b"\x1a"):
                    self.lacks_final_line_feed = not block.endswith(b"\n")
                    yield block + b"\n" * self.lacks_final_line_feed
                return
            # A final carriage return may be the first half of a CRLF.
            if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                yield _normalize_line_ends(remainder + chunk[:end])
                remainder = b""
            remainder += chunk[end:]
            if len(remainder) > limits.MAX_ROW_BYTES:
                raise UserError(
                    f"A line is longer than {limits.MAX_ROW_BYTES:,} characters, so this is "
                    "not a table with one row per line.",
                    code="line_too_long",
                    limit=limits.MAX_ROW_BYTES,
                )

    def _iterate_utf8_chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield (chunk, whether it is the last) from the start of the stream."""
        self._stream.seek(0)
        decoder = None
        is_first = True
        while True:
            chunk = self._read_lines(FIRST_BLOCK_BYTES if is_first else READ_BLOCK_BYTES)
            is_last = self._stream.tell() >= self.size_bytes or not chunk
            # NUL indicates UTF-16 or binary data, unless runs of it pad ASCII text.
            may_be_utf16 = (
                is_first and b"\0" in chunk and not (chunk.isascii() and b"\0\0\0" in chunk)
            )
            if self._encoding is None and (may_be_utf16 or not chunk.isascii()):
                # The first non-ASCII byte may be the last of the chunk.
                lookahead = self._stream.read(_SAMPLE_BYTES)
                self._stream.seek(-len(lookahead), io.SEEK_CUR)
                sample = chunk if may_be_utf16 else _extract_non_ascii_cells(chunk + lookahead)
                self._encoding = _detect_encoding(sample)
            if self._encoding:
                decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                try:
                    chunk = decoder.decode(chunk, final=is_last).encode(errors="replace")
                except UnicodeError:
                    raise self._build_decode_error() from None
            yield chunk.removeprefix(codecs.BOM_UTF8) if is_first else chunk, is_last
            is_first = False

    def _read_lines(self, min_size: int) -> bytes:
        """Read up to a line end if one is near, so that the chunk is a block without a copy."""
        start = self._stream.seek(min_size, io.SEEK_CUR) - min_size
        size = min_size + len(self._stream.readline(_SAMPLE_BYTES))
        self._stream.seek(start)
        return self._stream.read(size)

    def _build_decode_error(self) -> UserError:
        self._stream.seek(0)
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        line_number = 1
        with suppress(UnicodeError):
            while chunk := self._stream.read(READ_BLOCK_BYTES):
                report_progress()
                valid_text, replacement, _ = decoder.decode(chunk).partition("\ufffd")
                line_number += valid_text.count("\n")
                if replacement:
                    break
        return UserError(
            f"Line {line_number:,} is not valid {self.encoding} text. Set `encoding` to the one "
            "that the file was saved in, such as cp1252 or utf-16.",
            code="decode_failed",
            option_names=["encoding"],
            line_number=line_number,
            encoding=self.encoding,
        )


def _build_binary_file_error() -> UserError:
    return UserError(
        "This is a binary file, not delimited text or a workbook. Save it as CSV or .xlsx. "
        "If it is text, set `encoding`.",
        code="binary_file",
        option_names=["encoding"],
    )


def _detect_encoding(sample: bytes) -> str:
    candidates = list(_CANDIDATE_ENCODINGS)
    system_encoding = chardet.registry.lookup_encoding(locale.getencoding())
    if system_encoding and system_encoding != "ascii":
        candidates.append(system_encoding)
    results = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=candidates, compat_names=False
    )
    scores = {result["encoding"]: result["confidence"] for result in results}
    scores["cp1252"] = max(_CP1252_PRIOR_ODDS * scores.get("cp1252", 0), _MIN_CP1252_SCORE)
    if (encoding := max(scores, key=scores.__getitem__)) is None:
        raise _build_binary_file_error()
    return encoding.removesuffix("-sig")


def _extract_non_ascii_cells(data: bytes) -> bytes:
    """Return the first distinct non-ASCII cells. Digits and duplicates would bias the detector."""
    first_offset = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    sample = data[max(0, first_offset - 100) : first_offset + _SAMPLE_BYTES]
    cells = _CELL_BOUNDARY_PATTERN.split(sample)
    if len(sample) >= _SAMPLE_BYTES and len(cells) > 1:
        cells.pop()  # it may end inside a character
    return b"".join(cell + b" " for cell in dict.fromkeys(cells) if not cell.isascii())


def _normalize_line_ends(block: bytes) -> bytes:
    """Convert CRLF and CR to LF, and remove the NUL padding of fixed-width exports."""
    if b"\r" in block:
        data = np.frombuffer(block, np.uint8)
        next_bytes = data.take(np.flatnonzero(data == ord("\r")) + 1, mode="clip")
        if (next_bytes == ord("\n")).all():  # replacing a single byte is many times faster
            block = block.replace(b"\r", b"")
        else:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block.replace(b"\0", b"") if b"\0" in block else block
