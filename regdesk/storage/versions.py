"""The version header of model and project files, and migration to the current version."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

import msgspec

from regdesk.common.errors import UserError
from regdesk.storage.file_validation import FileType, check_integrity
from regdesk.storage.schema_v1 import ModelV1, ProjectSettingsV1
from regdesk.storage.schema_v2 import ModelV2, ProjectSettingsV2

FORMAT_VERSION: Final = 2

_SCHEMAS = frozendict(model=(ModelV1, ModelV2), project=(ProjectSettingsV1, ProjectSettingsV2))


class _FileHeader(msgspec.Struct):
    format: str
    version: int


def read_current_record(path: Path, file_type: FileType, decode_as: Callable[[type], Any]) -> Any:
    """Return the root record of a file of any version, in the current schema.

    `decode_as` decodes the file's JSON as the given type. `path` is only cited in errors.
    """
    header = decode_as(_FileHeader)
    check_integrity(header.format == f"regdesk-{file_type}", f"`format` is {header.format!r}")
    if header.version > FORMAT_VERSION:
        raise UserError(
            f"“{path.name}” was saved by a newer RegDesk, in format version {header.version}; this "
            f"one reads up to version {FORMAT_VERSION}. Update to open it.",
            code="newer_file_version",
            file_name=path.name,
            version=header.version,
        )
    version_1_schema, current_schema = _SCHEMAS[file_type]
    if header.version != 1:
        return decode_as(current_schema)
    content = msgspec.to_builtins(decode_as(version_1_schema))
    # Version 2 only adds fields that have defaults. But version 1 never treats a missing value as
    # an unseen level.
    for schema in content.get("sources", ()):
        schema["has_missing_level"] = schema["kind"] == "category"
    return msgspec.convert(content | {"version": FORMAT_VERSION}, current_schema)
