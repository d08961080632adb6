"""Dictionary encoding of texts that differ only in their digits.

A million prices or dates have a few dozen patterns, such as "$9,999.99". The grammars run on the
patterns in Python, and Arrow converts the characters that they select.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdesk.common.progress import report_progress
from regdesk.readers.missing_markers import is_missing_marker
from regdesk.readers.raw_column import BooleanMask, Float64Array, IntegerArray

_BATCH_SIZE = 1 << 15


class DigitPatterns:
    """In a pattern, each digit is 9, except a leading 0 and one that follows a letter, as in m2."""

    def __init__(self, texts: pa.Array) -> None:
        self._texts = texts.fill_null("")
        batches = [_mask_digits(batch) for _, batch in self._iterate_batches()]
        encoded = pa.chunked_array(batches, texts.type).dictionary_encode().combine_chunks()
        self.patterns: list[str] = encoded.dictionary.to_pylist()
        self.codes: IntegerArray = encoded.indices.to_numpy()
        if len(batches) > 1:
            pa.default_memory_pool().release_unused()

    @cached_property
    def counts(self) -> IntegerArray:
        return np.bincount(self.codes)

    def get_example(self, code: int) -> str:
        return self._texts[int(np.argmax(self.codes == code))].as_py().strip()

    def expand_to_rows(self, values: Sequence[object], dtype: type) -> np.ndarray:
        """Map one value per pattern to one per text."""
        return np.array(values, dtype).take(self.codes)

    def find_missing_rows(self) -> BooleanMask:
        return self.expand_to_rows([*map(is_missing_marker, self.patterns)], bool)

    def parse_floats(self, templates: Sequence[str], suffixes: Sequence[str] = ()) -> Float64Array:
        """Convert the characters that each pattern's template selects. NaN if it selects none.

        A template has, for each character of the pattern, NUL to delete it, a digit to keep it, or
        an ASCII replacement. The pattern's entry in `suffixes` is appended before the conversion.
        """
        byte_templates = list(map(_encode_template, self.patterns, templates, strict=True))
        lengths = np.array([len(template) - template.count(0) for template in byte_templates])
        template_array = pa.array(byte_templates, pa.binary())
        values = np.empty(len(self.codes))
        for rows, batch in self._iterate_batches():
            codes = self.codes[rows]
            template = get_string_buffers(template_array.take(codes))[1]
            data = (template + (template == 1) * (get_string_buffers(batch)[1] - 1))[template > 0]
            offsets = np.append(0, np.cumsum(lengths.take(codes)))
            validity = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
            buffers = map(pa.py_buffer, (offsets, data, validity))
            numerals = pa.LargeStringArray.from_buffers(len(codes), *buffers)
            if any(suffixes):
                suffix_array = pa.array(suffixes, numerals.type).take(codes)
                separator = pa.scalar("", numerals.type)
                numerals = pc.binary_join_element_wise(numerals, suffix_array, separator)
            values[rows] = numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return values

    def parse_groups(self, matches: Sequence[re.Match[str] | None], *names: str) -> Float64Array:
        """Convert the concatenation of the groups `names` of each pattern's match. 0 if empty."""
        templates = [_build_group_template(match, names) if match else "" for match in matches]
        if not any(templates):
            return np.zeros(len(self.codes))
        return np.nan_to_num(self.parse_floats(templates), copy=False)

    def _iterate_batches(self) -> Iterator[tuple[slice, pa.Array]]:
        for start in range(0, len(self._texts), _BATCH_SIZE):
            report_progress()
            yield slice(start, start + _BATCH_SIZE), self._texts.slice(start, _BATCH_SIZE)


def get_string_buffers(texts: pa.Array) -> tuple[IntegerArray, NDArray[np.uint8]]:
    """Return the offsets of `texts`, from 0, and their bytes."""
    _, offset_buffer, data_buffer = texts.buffers()
    offset_type = np.int64 if texts.type == pa.large_string() else np.int32
    offsets = np.frombuffer(offset_buffer, offset_type)[texts.offset :][: len(texts) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0] if offsets[0] else offsets, data


def _mask_digits(texts: pa.Array) -> pa.Array:
    offsets, data = get_string_buffers(texts)
    previous = np.empty(len(data) + 1, np.uint8)
    previous[1:] = data
    previous[offsets] = 0
    previous = previous[:-1]
    # Subtraction wraps around, so one comparison tests a range.
    is_leading_zero = (data == ord("0")) & (previous - ord("0") > 9)
    is_masked = (data - ord("0") < 10) & (previous - ord("a") > 25) & ~is_leading_zero
    masked_data = data + is_masked * (ord("9") - data)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(masked_data)]
    return pa.Array.from_buffers(texts.type, len(texts), buffers)


@lru_cache(maxsize=4096)
def _encode_template(pattern: str, template: str) -> bytes:
    """Return one byte for each byte of `pattern`: 0 deletes it, and 1 keeps it."""
    return b"".join(
        b"\1" if source == target else target.encode().ljust(len(source.encode()), b"\0")
        for source, target in zip(pattern, template.ljust(len(pattern), "\0"), strict=True)
    )


def _build_group_template(match: re.Match[str], names: Sequence[str]) -> str:
    template = ""
    for start, end in sorted(match.span(name) for name in names if match.groupdict().get(name)):
        template = template.ljust(start, "\0") + match.string[start:end].replace(",", ".")
    return template
