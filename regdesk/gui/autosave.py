"""Autosave. The table is written once; the settings, which are small, after every change."""

import secrets
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile, QObject, QTimer

from regdesk.gui.document_state import DocumentState
from regdesk.gui.error_reporting import get_data_directory
from regdesk.gui.session import Session
from regdesk.gui.task_runner import TaskRunner
lazy from regdesk.gui.worker_tasks import write_autosave

AUTOSAVE_DEBOUNCE_MS = 2000


class OrphanedAutosave(NamedTuple):
    path: Path
    table_name: str
    modified_time_text: str


class AutosaveManager(QObject):
    """Each window has separate autosave files, and holds a lock on them until it closes."""

    def __init__(self, session: Session, has_unsaved_changes: Callable[[], bool]) -> None:
        super().__init__(session)
        self.session = session
        self.has_unsaved_changes = has_unsaved_changes
        self.write_runner = TaskRunner(self, cancel_previous=False)
        self._path: Path | None = None
        self._lock: QLockFile | None = None
        self._written_table_key: object = None  # (path, table) on disk; used by the worker only
        self._has_warned = False
        self._debounce_timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self.sync_autosave)
        session.state_changed.connect(self._debounce_timer.start)

    def find_orphaned_autosaves(self) -> list[OrphanedAutosave]:
        """Return the autosaves that no running process has locked."""
        return [
            OrphanedAutosave(
                path=settings_path.with_suffix(".regdesk"),
                table_name=settings_path.stem.split("-", 2)[-1],
                modified_time_text=(
                    f"{datetime.fromtimestamp(settings_path.stat().st_mtime):%Y-%m-%d %H:%M}"
                ),
            )
            for settings_path in sorted(get_data_directory().glob("unsaved-*.json"))
            if _try_lock(settings_path)  # the lock's destructor releases it at once
        ]

    def acquire_autosave(self, path: Path) -> None:
        """Write later autosaves to `path`, the file of a recovered document."""
        self._discard_autosave()
        self._path = path
        self._lock = _try_lock(path)

    def sync_autosave(self) -> None:
        """Write the autosave if there are unsaved changes; otherwise delete it."""
        document = self.session.state
        if not (document.loaded_table and self.has_unsaved_changes()):
            self._discard_autosave()
            return
        if not self._path:
            self._path = _create_autosave_path(document.loaded_table.table.name)
            self._lock = _try_lock(self._path)
        self._submit_task(partial(self._write_files, document, self._path))

    def shut_down(self) -> None:
        """Delete the autosave and stop the worker. A normal exit leaves nothing to recover."""
        self._debounce_timer.stop()
        self.write_runner.cancel_tasks()
        self._discard_autosave()
        self.write_runner.shut_down()

    def _discard_autosave(self) -> None:
        if self._path:
            self._submit_task(partial(self._delete_files, self._path, self._lock))
        self._path = self._lock = None

    def _submit_task(self, function: Callable[[], None]) -> None:
        self.write_runner.submit_task(function, lambda _: None, self._warn_once)

    def _write_files(self, document: DocumentState, path: Path) -> None:
        table_key = path, document.loaded_table
        write_autosave(document, path, include_table=table_key != self._written_table_key)
        self._written_table_key = table_key

    def _delete_files(self, path: Path, lock: QLockFile | None) -> None:
        self._written_table_key = None
        path.with_suffix(".json").unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        if lock:
            lock.unlock()

    def _warn_once(self, error_message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self.session.post_message(f"Autosave failed, so save manually. {error_message}")


def _create_autosave_path(table_name: str) -> Path:
    safe_name = "".join(character if character.isalnum() else "_" for character in table_name[:40])
    return get_data_directory() / f"unsaved-{secrets.token_hex(4)}-{safe_name}.regdesk"


def _try_lock(path: Path) -> QLockFile | None:
    """Return the lock for the autosave at `path`, or None if a running process holds it."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None
