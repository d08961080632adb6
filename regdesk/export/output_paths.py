"""Checks of an output path. Unless forced, a save replaces only an earlier export of its kind."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from regdesk.common.atomic_write import validate_destination
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list

type ExportDetector = Callable[[Path], bool]

MAX_INSPECTED_BYTES = 1 << 22


def get_by_extension[T](path: Path, values_by_extension: Mapping[str, T]) -> T:
    """Return the value for the extension of the output `path`, or raise `UserError`."""
    extension = path.suffix.lower()
    if extension not in values_by_extension:
        raise UserError(
            f"Cannot save “{path.name}”: the supported extensions are "
            f"{format_list(values_by_extension, 12)}.",
            code="unsupported_extension",
            file_name=path.name,
            extension=extension,
        )
    return values_by_extension[extension]


def validate_output_path(
    path: Path, is_earlier_export: ExportDetector, input_paths: Iterable[Path], force: bool
) -> None:
    """Raise `UserError` unless `path` can be written. No `force` permits replacing an input."""
    validate_destination(path, input_paths)
    if force or not path.exists() or not path.stat().st_size:
        return
    try:
        if is_earlier_export(path):
            return
    except OSError, ValueError, KeyError, RuntimeError, BadZipFile, zlib.error:
        pass  # a file that cannot be inspected is not replaced
    raise UserError(
        f"“{path}” exists, and is not an earlier export of this kind. Save under another name, "
        "or use `force` to replace it. Nothing was written.",
        code="output_exists",
        option_names=["force"],
        path=path,
    )


def create_content_detector(pattern: bytes, zip_entry_name: str = "") -> ExportDetector:
    """Return the test that `pattern` matches the start of a file, or of one of its ZIP entries."""

    def match_content(path: Path) -> bool:
        if zip_entry_name:
            with ZipFile(path) as archive, archive.open(zip_entry_name) as entry:
                content = entry.read(MAX_INSPECTED_BYTES)
        else:
            with path.open("rb") as file:
                content = file.read(MAX_INSPECTED_BYTES)
        return bool(re.match(pattern, content, re.DOTALL))

    return match_content
