"""The settings file beside an autosaved project. It is rewritten often, and the project rarely."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from regdesk.common.atomic_write import write_atomically
from regdesk.config.fit_config import FitConfig
from regdesk.storage.conversion import decode_record, encode_record
from regdesk.storage.file_validation import guard_file_read
from regdesk.storage.project import PinnedModel
from regdesk.storage.project_file import MAX_PROJECT_FILE_BYTES
from regdesk.storage.schema_v2 import RecoverySettingsV2

RECOVERY_SUFFIX = ".json"


class RecoverySettings(NamedTuple):
    config: FitConfig | None
    pinned_models: tuple[PinnedModel, ...]


def save_recovery_settings(
    project_path: Path, config: FitConfig | None, pinned_models: tuple[PinnedModel, ...]
) -> None:
    """Write settings that override those of the existing project at `project_path`."""
    with write_atomically(project_path.with_suffix(RECOVERY_SUFFIX)) as stream:
        record = RecoverySettingsV2(
            project_modified_time_ns=project_path.stat().st_mtime_ns,
            config=encode_record(config),
            pinned_models=encode_record(pinned_models),
        )
        stream.write(msgspec.json.encode(record))


def read_recovery_settings(project_path: Path) -> RecoverySettings | None:
    """Return the settings beside `project_path`, or None if it was rewritten after them."""
    settings_path = project_path.with_suffix(RECOVERY_SUFFIX)
    with guard_file_read(settings_path, "project", MAX_PROJECT_FILE_BYTES):
        # The file has no version header. A version 1 file is valid in version 2.
        record = msgspec.json.decode(settings_path.read_bytes(), type=RecoverySettingsV2)
        if record.project_modified_time_ns != project_path.stat().st_mtime_ns:
            return None
    return RecoverySettings(decode_record(record.config), decode_record(record.pinned_models))
