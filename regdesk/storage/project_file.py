"""Reading and writing self-contained project files."""

from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from regdesk.common.atomic_write import write_atomically
from regdesk.common.errors import UserError
from regdesk.common.progress import track_stage
from regdesk.config.read_options import (
    DEFAULT_READ_OPTIONS,
    FileSource,
    ReadOptions,
    list_source_paths,
)
from regdesk.core.families.registry import AUTOMATIC_MODEL
from regdesk.pipeline.model_fit import ModelFit
from regdesk.readers import read_file
from regdesk.storage.conversion import decode_record, encode_record
from regdesk.storage.file_validation import (
    check_family_name,
    guard_file_read,
    treat_errors_as_corruption,
)
from regdesk.storage.project import Project
from regdesk.storage.schema_v2 import ProjectSettingsV2
from regdesk.storage.table_serialization import read_archived_table, write_archived_table
from regdesk.storage.versions import FORMAT_VERSION, read_current_record
from regdesk.storage.zip_archive import ProjectArchive
from regdesk.table.table import Table

PROJECT_SUFFIX = ".regdesk"
SETTINGS_ENTRY_NAME = "project.json"
MAX_PROJECT_FILE_BYTES = 8_000_000_000


def is_project_path(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == PROJECT_SUFFIX


def save_project(project: Project, path: Path) -> None:
    """Write `project`. It may overwrite the project it was read from, but not its data file."""
    protected_paths = filterfalse(is_project_path, project.table.source_paths)
    with track_stage(f"Saving {path.name}"), write_atomically(path, *protected_paths) as stream:
        _write_archive(project, stream)


def write_result_as_project(result: ModelFit, stream: BinaryIO) -> None:
    _write_archive(Project(result.table, result.config), stream)


def load_table(source: FileSource, options: ReadOptions) -> Table:
    """Return the table of a project, or of one or more data files."""
    path, *other_paths = list_source_paths(source)
    if other_paths or not is_project_path(path):
        return read_file(source, options)
    if options != DEFAULT_READ_OPTIONS:
        raise UserError(
            f"“{path.name}” is a project. Its table is already parsed, so it takes no reading "
            "options.",
            code="read_options_for_project",
            file_name=path.name,
        )
    return _read_archive(path).table


def read_project(path: Path) -> Project:
    """Return the project at `path`, which also becomes the `path` of its table."""
    project = _read_archive(path)
    for config in project.list_configs():
        check_family_name(path, config.model, AUTOMATIC_MODEL)
    return project


def _write_archive(project: Project, stream: BinaryIO) -> None:
    settings = ProjectSettingsV2(
        format="regdesk-project",
        version=FORMAT_VERSION,
        config=encode_record(project.config),
        pinned_models=encode_record(project.pinned_models),
    )
    with ZipFile(stream, "w") as zip_file:
        archive = ProjectArchive(zip_file)
        archive.write_json_value(SETTINGS_ENTRY_NAME, settings)
        write_archived_table(archive, project.table)


def _read_archive(path: Path) -> Project:
    with (
        track_stage(f"Opening {path.name}"),
        guard_file_read(path, "project", MAX_PROJECT_FILE_BYTES),
        ZipFile(path) as zip_file,
    ):
        archive = ProjectArchive(zip_file)
        settings: ProjectSettingsV2 = read_current_record(
            path, "project", partial(archive.read_json_value, SETTINGS_ENTRY_NAME)
        )
        project = Project(
            read_archived_table(archive, path),
            decode_record(settings.config),
            decode_record(settings.pinned_models),
        )
        with treat_errors_as_corruption():
            for config in project.list_configs():
                config.validate_config()
        return project
