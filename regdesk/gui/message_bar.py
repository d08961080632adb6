"""A non-modal message that floats over the window."""

from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget

from regdesk.common.notices import OptionChange
from regdesk.gui.document_controller import DocumentController
from regdesk.gui.session import Session
from regdesk.gui.widgets import STYLE_CLASS_PROPERTY, MessageBanner, create_button, escape_menu_text
lazy from regdesk.gui.read_options_dialog import ReadOptionsDialog

INFO_MESSAGE_TIMEOUT_MS = 4000  # a warning has no timeout


class MessageBar(MessageBanner):
    def __init__(
        self, host_widget: QWidget, session: Session, document_controller: DocumentController
    ) -> None:
        self.read_options_button = create_button(
            "Reading options", "Choose how to read this file.", self._open_read_options, "link"
        )
        self.option_change_button = create_button("", "", self._apply_option_change, "link")
        super().__init__(
            self.read_options_button,
            self.option_change_button,
            create_button("Close", "Close this message.", lambda: self.hide(), "link"),
        )
        self.host_widget = host_widget
        self.session = session
        self._option_change: OptionChange | None = None
        self.document_controller = document_controller
        self._unreadable_paths: list[Path] = []
        self.setParent(host_widget)
        self.setProperty(STYLE_CLASS_PROPERTY, "floating")
        self.hide()
        self._hide_timer = QTimer(self, singleShot=True, interval=INFO_MESSAGE_TIMEOUT_MS)
        self._hide_timer.timeout.connect(self.hide)
        host_widget.installEventFilter(self)
        session.message_posted.connect(self._show_posted_message)
        session.option_change_offered.connect(self._offer_option_change)
        session.state_changed.connect(self.option_change_button.hide)  # its options are outdated
        document_controller.read_failed.connect(self._show_read_error)

    def eventFilter(self, watched: QObject, event: QEvent, /) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_geometry()
        return False

    def _show_posted_message(self, message: str, is_warning: bool) -> None:
        self.read_options_button.hide()
        self.option_change_button.hide()
        self.show_message(message, "warning" if is_warning else "good")
        self.setVisible(bool(message))
        if is_warning:
            self._hide_timer.stop()
        else:
            self._hide_timer.start()
        self._update_geometry()

    def _offer_option_change(self, change: OptionChange) -> None:
        self._option_change = change
        self.option_change_button.setText(escape_menu_text(change.label))
        self.option_change_button.setAccessibleName(change.label)
        self.option_change_button.show()
        self._update_geometry()

    def _apply_option_change(self) -> None:
        assert self._option_change
        self.hide()
        self.session.apply_option_change(self._option_change)

    def _show_read_error(self, paths: list[Path], message: str) -> None:
        self._unreadable_paths = paths
        if not any(path.name in message for path in paths):
            message = f"{paths[0].name}: {message}"
        self._show_posted_message(message, is_warning=True)
        self.read_options_button.show()
        self._update_geometry()

    def _update_geometry(self) -> None:
        """Center the bar on the empty part of the toolbar, where a short message hides nothing."""
        width = min(max(self.host_widget.width() - 680, 420), 720)
        left = (self.host_widget.width() - width) // 2 - 16
        self.setGeometry(left, 18, width, self.heightForWidth(width))
        self.raise_()

    def _open_read_options(self) -> None:
        paths = self._unreadable_paths
        dialog = ReadOptionsDialog(self.host_widget, paths)
        dialog.accepted.connect(lambda: self.document_controller.open_file(paths, dialog.options))
        dialog.open()
