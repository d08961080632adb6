"""Arrays and JSON values in a ZIP file, transferred in blocks to allow cancellation.

Entries are not compressed, which is fast and bounds each entry's size by the file's.
"""

import json
from collections.abc import Sequence
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from regdesk.common.progress import report_progress
from regdesk.storage.file_validation import check_integrity

BLOCK_SIZE_BYTES = 1 << 21
ITEMS_PER_BLOCK = 10_000


class ProjectArchive:
    def __init__(self, zip_file: ZipFile) -> None:
        self._zip_file = zip_file
        self._entry_names = set(zip_file.namelist())

    def write_array(self, entry_name: str, values: NDArray[Any], dtype: str) -> None:
        buffer = np.ascontiguousarray(values, dtype).view(np.uint8)
        with self._create_entry(entry_name) as entry:
            for start in range(0, len(buffer), BLOCK_SIZE_BYTES):
                report_progress()
                entry.write(buffer[start : start + BLOCK_SIZE_BYTES].data)

    def read_array(self, entry_name: str, dtype: str) -> NDArray[Any]:
        with self._open_entry(entry_name) as entry:
            buffer = np.empty(self._zip_file.getinfo(entry_name).file_size, np.uint8)
            for start in range(0, len(buffer), BLOCK_SIZE_BYTES):
                report_progress()
                block = entry.read(BLOCK_SIZE_BYTES)
                buffer[start : start + BLOCK_SIZE_BYTES] = np.frombuffer(block, np.uint8)
        return buffer.view(dtype)

    def write_json_items(self, entry_name: str, items: Sequence[Any] | NDArray[Any]) -> None:
        """Write one JSON list per line. NaN, which marks missing text in pandas, becomes null."""
        with self._create_entry(entry_name) as entry:
            for start in range(0, len(items), ITEMS_PER_BLOCK):
                report_progress()
                block = items[start : start + ITEMS_PER_BLOCK]
                entry.write(_encode_json([item if item == item else None for item in block]))
                entry.write(b"\n")

    def read_json_items(self, entry_name: str, item_type: Any) -> list[Any]:
        items = []
        with self._open_entry(entry_name) as entry:
            line_fragments: list[bytes] = []
            while block := entry.read(BLOCK_SIZE_BYTES):
                *line_endings, remainder = block.split(b"\n")
                for line_ending in line_endings:
                    report_progress()
                    items += _decode_json(b"".join([*line_fragments, line_ending]), list[item_type])
                    line_fragments = []
                line_fragments.append(remainder)
        return items

    def write_json_value(self, entry_name: str, value: object) -> None:
        with self._create_entry(entry_name) as entry:
            entry.write(_encode_json(value))

    def read_json_value(self, entry_name: str, value_type: Any) -> Any:
        with self._open_entry(entry_name) as entry:
            return _decode_json(entry.read(), value_type)

    def _create_entry(self, name: str) -> IO[bytes]:
        return self._zip_file.open(ZipInfo(name), "w", force_zip64=True)

    def _open_entry(self, name: str) -> IO[bytes]:
        check_integrity(name in self._entry_names, f"the entry {name} is missing")
        info = self._zip_file.getinfo(name)
        is_stored = info.compress_type == ZIP_STORED and info.file_size == info.compress_size
        check_integrity(is_stored, f"the entry {name} is compressed")
        max_offset = self._zip_file.start_dir - info.file_size
        check_integrity(0 <= info.header_offset <= max_offset, f"the entry {name} is truncated")
        return self._zip_file.open(info)


# Unlike msgspec, the standard library can encode a file name that is not valid Unicode.
def _encode_json(value: object) -> bytes:
    return json.dumps(msgspec.to_builtins(value)).encode()


def _decode_json(content: bytes, value_type: Any) -> Any:
    return msgspec.convert(json.loads(content), value_type)
