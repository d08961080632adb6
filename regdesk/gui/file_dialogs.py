"""File dialogs that open in the last used directory."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

from regdesk.config.read_options import TABLE_SUFFIXES
from regdesk.gui.session import Session
from regdesk.gui.widgets import resize_within_screen

TABLE_FILE_PATTERNS = " ".join(f"*{suffix}" for suffix in (*TABLE_SUFFIXES, ".zip", ".gz"))
LAST_DIRECTORY_SETTING = "folder"  # the key in existing settings files


def prompt_open_path(parent: QWidget, title: str, name_filter: str) -> Path | None:
    paths = prompt_open_paths(parent, title, name_filter, QFileDialog.FileMode.ExistingFile)
    return paths[0] if paths else None


def prompt_open_paths(
    parent: QWidget,
    title: str,
    name_filter: str,
    file_mode: QFileDialog.FileMode = QFileDialog.FileMode.ExistingFiles,
) -> list[Path]:
    dialog = QFileDialog(parent, title, _read_last_directory(), f"{name_filter};;All files (*)")
    dialog.setFileMode(file_mode)
    return _run_dialog(dialog)


def prompt_save_path(
    parent: QWidget, default_stem: str, titles_by_suffix: Mapping[str, str]
) -> Path | None:
    """Return the selected path, or None if cancelled. The first suffix is the default."""
    suffixes_by_filter = {
        f"{title} (*{suffix})": suffix for suffix, title in titles_by_suffix.items()
    }
    default_suffix = next(iter(titles_by_suffix))
    safe_stem = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", default_stem)[:100]
    dialog = QFileDialog(parent, "Save as", _read_last_directory(), ";;".join(suffixes_by_filter))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(default_suffix)
    dialog.filterSelected.connect(
        lambda name_filter: dialog.setDefaultSuffix(suffixes_by_filter[name_filter])
    )
    dialog.selectFile(safe_stem + default_suffix)
    return next(iter(_run_dialog(dialog)), None)


def submit_save_task(session: Session, path: Path, write_file: Callable[[], object]) -> None:
    """Run `write_file` on a worker, then post its error or a confirmation that names `path`."""
    session.write_runner.submit_task(
        write_file,
        lambda _: session.post_message(f"Saved {path.name}.", is_warning=False),
        session.post_message,
    )


def store_last_directory(path: Path) -> None:
    """Make the next dialog open in the directory that contains `path`."""
    QSettings().setValue(LAST_DIRECTORY_SETTING, str(path.absolute().parent))


def _read_last_directory() -> str:
    return str(QSettings().value(LAST_DIRECTORY_SETTING, str(Path.home())))


def _run_dialog(dialog: QFileDialog) -> list[Path]:
    resize_within_screen(dialog, 820, 480)  # at its default size, Qt's dialog truncates columns
    paths = sorted(map(Path, dialog.selectedFiles())) if dialog.exec() else []
    dialog.deleteLater()
    if paths:
        store_last_directory(paths[0])
    return paths
