"""Opens tables and projects, and saves projects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from regdesk.common.resources import ExampleDataset
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import (
    DEFAULT_READ_OPTIONS,
    FileSource,
    ReadOptions,
    list_source_paths,
)
from regdesk.gui.autosave import AutosaveManager
from regdesk.gui.deferred_imports import import_deferred_modules
from regdesk.gui.document_state import DocumentState
from regdesk.gui.file_dialogs import (
    TABLE_FILE_PATTERNS,
    prompt_open_paths,
    prompt_save_path,
    store_last_directory,
)
from regdesk.gui.session import Session
lazy from regdesk.gui import worker_tasks

PROJECT_SUFFIX = ".regdesk"
MAX_RECENT_FILE_COUNT = 8


class RecentEntry(NamedTuple):
    title: str
    description: str
    open_callback: Callable[[], None]


class DocumentController(QObject):
    document_changed = Signal()  # `project_path` or `has_unsaved_changes` may have changed
    read_failed = Signal(list, str)  # files that other reading options might open, and the error

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self.window = window
        self.session = session
        self.project_path: Path | None = None
        self._saved_document = session.state
        self.autosave_manager = AutosaveManager(session, lambda: self.has_unsaved_changes)
        session.state_changed.connect(self.document_changed)

    @property
    def has_unsaved_changes(self) -> bool:
        return self.session.state != self._saved_document

    def list_recent_entries(self) -> list[RecentEntry]:
        """Return the autosaves left by a crash, followed by the recent files."""
        autosave_entries = [
            RecentEntry(
                f"Recover unsaved work on {orphan.table_name}, from {orphan.modified_time_text}",
                "RegDesk exited before this was saved.",
                partial(self._recover_autosave, orphan.path),
            )
            for orphan in self.autosave_manager.find_orphaned_autosaves()
        ]
        return autosave_entries + [
            RecentEntry(path.name, str(path), partial(self.open_file, path))
            for path in _read_recent_paths()
        ]

    def prompt_open_file(self) -> None:
        name_filter = f"Tables and projects ({TABLE_FILE_PATTERNS} *{PROJECT_SUFFIX})"
        if paths := prompt_open_paths(self.window, "Open", name_filter):
            self.open_file(paths)

    def open_file(self, source: FileSource, options: ReadOptions = DEFAULT_READ_OPTIONS) -> None:
        """Open a project, or one or more files as one table with `options`."""
        paths = [path.absolute() for path in list_source_paths(source)]
        path = paths[0]
        is_project = len(paths) == 1 and path.suffix.lower() == PROJECT_SUFFIX

        def read_document() -> DocumentState:
            if is_project:
                return worker_tasks.load_document(path)
            return DocumentState(worker_tasks.load_table(paths, options))

        def on_success(document: DocumentState) -> None:
            self._set_document(document, path if is_project else None)
            if len(paths) == 1:  # an entry for one of several files would open part of the table
                _add_recent_path(path)

        def on_failure(message: str) -> None:
            if is_project or not path.is_file():
                self.session.post_message(message)
            else:
                self.read_failed.emit(paths, message)

        self._load_document(read_document, on_success, on_failure)

    def open_example(self, example: ExampleDataset) -> None:
        def read_document() -> DocumentState:
            config = FitConfig.parse_options(**example.fit_options)
            return DocumentState(worker_tasks.load_table(example.path), config)

        self._load_document(read_document, self._set_document)

    def paste_table(self, text: str | None = None) -> None:
        """Open `text` (default: the clipboard's text) as a table."""
        pasted_text = QApplication.clipboard().text() if text is None else text
        if not pasted_text.strip():
            self.session.post_message(
                "The clipboard holds no cells. Copy them, with their headers, and paste again."
            )
            return
        self._load_document(
            lambda: DocumentState(worker_tasks.load_pasted_table(pasted_text)), self._set_document
        )

    def save_project(
        self, on_saved: Callable[[], object] = lambda: None, prompt_for_path: bool = False
    ) -> None:
        document = self.session.state
        assert document.loaded_table
        path = self.project_path
        if prompt_for_path or path is None:
            default_stem = document.loaded_table.table.name
            path = prompt_save_path(self.window, default_stem, {PROJECT_SUFFIX: "RegDesk project"})
        if path is None:
            return

        def on_success(_: None) -> None:
            if self.session.state.loaded_table is document.loaded_table:
                self.project_path = path
                self._saved_document = document
            _add_recent_path(path)
            self.autosave_manager.sync_autosave()
            self.document_changed.emit()
            self.session.post_message(f"Saved {path.name}.", is_warning=False)
            on_saved()

        self.session.write_runner.submit_task(
            lambda: worker_tasks.save_document(document, path),
            on_success,
            self.session.post_message,
        )

    def confirm_unsaved_changes(self, on_confirmed: Callable[[], object]) -> None:
        """Call `on_confirmed` once any changes are saved or discarded, unless the user cancels."""
        if not self.has_unsaved_changes:
            on_confirmed()
            return
        buttons = QMessageBox.StandardButton
        message_box = QMessageBox(
            self.window, text="Save this work as a project?", textFormat=Qt.TextFormat.PlainText
        )
        message_box.setWindowTitle("RegDesk")
        message_box.setInformativeText(
            "A project holds the table, the settings and the pinned models."
        )
        message_box.setStandardButtons(buttons.Save | buttons.Discard | buttons.Cancel)
        message_box.setDefaultButton(buttons.Save)
        clicked_button = message_box.exec()
        message_box.deleteLater()
        if clicked_button == buttons.Save:
            self.save_project(on_confirmed)
        elif clicked_button == buttons.Discard:
            on_confirmed()

    def close_document(self) -> None:
        self.confirm_unsaved_changes(lambda: self._set_document(DocumentState()))

    def _load_document(
        self,
        read_document: Callable[[], DocumentState],
        on_success: Callable[[DocumentState], None],
        on_failure: Callable[[str], None] | None = None,
    ) -> None:
        def import_and_read() -> DocumentState:
            import_deferred_modules()  # this task cancels the start-up import, if that is queued
            return read_document()

        self.confirm_unsaved_changes(
            lambda: self.session.read_runner.submit_task(
                import_and_read, on_success, on_failure or self.session.post_message
            )
        )

    def _set_document(self, document: DocumentState, project_path: Path | None = None) -> None:
        self.project_path = project_path
        self._saved_document = document
        self.session.reset_state(document)

    def _recover_autosave(self, path: Path) -> None:
        def on_success(document: DocumentState) -> None:
            self.project_path = None
            self._saved_document = DocumentState()  # a recovered document counts as unsaved
            self.session.reset_state(document)
            self.autosave_manager.acquire_autosave(path)

        self._load_document(lambda: worker_tasks.load_autosave(path), on_success)


def _read_recent_paths() -> list[Path]:
    names = QSettings().value("recent", [], type=list)
    assert isinstance(names, list)
    return [Path(name) for name in names]


def _add_recent_path(path: Path) -> None:
    store_last_directory(path)
    unique_names = list(dict.fromkeys(map(str, [path, *_read_recent_paths()])))
    QSettings().setValue("recent", unique_names[:MAX_RECENT_FILE_COUNT])
