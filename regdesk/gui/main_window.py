"""The main window. It shows the start page while a worker imports the numerical libraries."""

import gc
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget
lazy from threadpoolctl import threadpool_limits

from regdesk.gui import style
from regdesk.gui.actions import WindowActions
from regdesk.gui.deferred_imports import import_deferred_modules
from regdesk.gui.document_controller import DocumentController
from regdesk.gui.message_bar import MessageBar
from regdesk.gui.session import Session
from regdesk.gui.start_page import StartPage
from regdesk.gui.status_bar import SessionStatusBar
from regdesk.gui.task_runner import TaskRunner
lazy from regdesk.gui.workspace import Workspace


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        style.apply_theme()
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.session = Session(self)
        self.document_controller = DocumentController(self, self.session)
        self.status_bar = SessionStatusBar(self.session)
        self.start_page = StartPage(self.document_controller)
        self.window_actions = WindowActions(
            self, self.session, self.document_controller, self.status_bar.cancel_active_task
        )
        self.workspace: Workspace | None = None
        self.page_stack = QStackedWidget()
        self.page_stack.addWidget(self.start_page)
        self.setCentralWidget(self.page_stack)
        self.setStatusBar(self.status_bar)
        self.message_bar = MessageBar(self, self.session, self.document_controller)
        self.resize(1380, 860)
        self.resize(self.size().boundedTo(self.screen().availableSize()))
        if geometry := QSettings().value("geometry"):
            self.restoreGeometry(geometry)
        self._is_close_confirmed = False

        self.session.table_changed.connect(self._update_current_page)
        self.document_controller.document_changed.connect(self._update_title)
        self._update_title()
        QTimer.singleShot(0, self, self._start_deferred_imports)

    def dragEnterEvent(self, event: QDragEnterEvent, /) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasText():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent, /) -> None:
        mime_data = event.mimeData()
        if paths := [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]:
            open_dropped_data = partial(self.document_controller.open_file, sorted(paths))
        else:
            open_dropped_data = partial(self.document_controller.paste_table, mime_data.text())
        event.acceptProposedAction()
        # Deferred, because a modal prompt during a drop would block the source application.
        QTimer.singleShot(0, self, open_dropped_data)

    def closeEvent(self, event: QCloseEvent, /) -> None:
        if self.document_controller.has_unsaved_changes and not self._is_close_confirmed:
            event.ignore()
            self.document_controller.confirm_unsaved_changes(self._confirm_close)
            return
        QSettings().setValue("geometry", self.saveGeometry())
        self.session.shut_down()
        self.document_controller.autosave_manager.shut_down()
        for runner in self.findChildren(TaskRunner):  # an open dialog may still have one running
            runner.shut_down()

    def _confirm_close(self) -> None:
        self._is_close_confirmed = True
        QTimer.singleShot(0, self, self.close)

    def _apply_theme(self) -> None:
        style.apply_theme()

    def _start_deferred_imports(self) -> None:
        # A task that opens a file does these imports itself, and a new task would cancel it.
        if not self.session.read_runner.is_busy:
            self.session.read_runner.submit_task(
                import_deferred_modules,
                lambda _: self._ensure_workspace(),
                self.session.post_message,
            )

    def _ensure_workspace(self) -> Workspace:
        """Return the workspace, creating it on the first call."""
        if not self.workspace:
            threadpool_limits(1, "blas")  # the core has a thread pool; BLAS threads drop frames
            self.workspace = Workspace(self.session)
            self.page_stack.addWidget(self.workspace)
            self.window_actions.add_export_actions()
            gc.freeze()  # the libraries' objects are permanent, so collections can skip them
        return self.workspace

    def _update_current_page(self) -> None:
        has_table = self.session.state.loaded_table is not None
        self.page_stack.setCurrentWidget(self._ensure_workspace() if has_table else self.start_page)
        self.message_bar.hide()

    def _update_title(self) -> None:
        name = ""
        if project_path := self.document_controller.project_path:
            name = project_path.name
        elif loaded_table := self.session.state.loaded_table:
            name = loaded_table.table.name
        # "[*]" is Qt's placeholder for the modified marker.
        self.setWindowTitle(f"{name.replace('[*]', '')}[*] – RegDesk" if name else "RegDesk[*]")
        self.setWindowModified(self.document_controller.has_unsaved_changes)
