"""The dialogs of the Help menu: the user guide (the pages of docs/), About, and the licences."""

import platform
from pathlib import Path

from PySide6.QtCore import Qt, QUrl, qVersion
from PySide6.QtGui import QCursor, QFontDatabase, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QPlainTextEdit, QToolTip, QWidget

from regdesk.common.resources import MANUAL_DIRECTORY, RESOURCE_DIRECTORY, THIRD_PARTY_NOTICES_PATH
from regdesk.common.version import VERSION
from regdesk.gui.markdown_browser import MarkdownBrowser
from regdesk.gui.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    format_tooltip,
    resize_within_screen,
    set_help_text,
)

# In the order that a user needs them. Other pages follow alphabetically.
PAGE_ORDER = (
    *("guide", "reading-files", "file-formats", "preparing-data", "forecasting"),
    *("families", "constraints", "defaults", "validation", "diagnostics", "exports"),
    *("mathematics", "limits", "interfaces", "installing", "performance"),
)


def list_guide_pages() -> list[Path]:
    ranks = {stem: rank for rank, stem in enumerate(PAGE_ORDER)}
    return sorted(
        MANUAL_DIRECTORY.glob("*.md"), key=lambda path: (ranks.get(path.stem, len(ranks)), path)
    )


class UserGuideDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("RegDesk user guide")
        self.page_paths = list_guide_pages()
        self.page_browser = MarkdownBrowser(MANUAL_DIRECTORY)
        self.page_list = QListWidget()
        self.page_list.setObjectName("clear")
        self.page_list.setWordWrap(True)
        self.page_list.setAccessibleName("Pages")
        self.page_list.addItems([_read_page_title(path) for path in self.page_paths])
        self.search_edit = QLineEdit(placeholderText="Find in the guide")
        set_help_text(self.search_edit, "Find in the guide", "Press Enter for each next match.")
        sidebar = QWidget(minimumWidth=220, maximumWidth=220)
        sidebar.setLayout(create_vbox(self.search_edit, self.page_list))
        layout = create_hbox(sidebar, self.page_browser)
        layout.setContentsMargins(12, 12, 0, 0)
        self.setLayout(layout)
        resize_within_screen(self, self.minimumSizeHint().width(), 800)

        self.page_list.currentRowChanged.connect(
            lambda index: self.page_browser.load_page(self.page_paths[index])
        )
        self.page_browser.anchorClicked.connect(self.open_link)
        self.search_edit.returnPressed.connect(self._find_next_match)
        self.page_list.setCurrentRow(0)

    def open_link(self, link: QUrl) -> None:
        """Follow `link` if it points to a page or a heading of the guide."""
        current_path = self.page_paths[self.page_list.currentRow()]
        path = MANUAL_DIRECTORY / link.path() if link.path() else current_path
        if link.isRelative() and path in self.page_paths:
            self.page_list.setCurrentRow(self.page_paths.index(path))
            self.page_browser.scroll_to_heading(link.fragment())
        else:
            self._show_tooltip(f"{link.toString()} is outside the guide.")

    def _find_next_match(self) -> None:
        """Search from the cursor through the later pages, wrapping around to the current one."""
        query = self.search_edit.text()
        if not query or self.page_browser.find(query):
            return
        page_count = len(self.page_paths)
        for offset in range(1, page_count + 1):
            index = (self.page_list.currentRow() + offset) % page_count
            document = QTextDocument()
            document.setMarkdown(self.page_paths[index].read_text(encoding="utf-8"))
            if not document.find(query).isNull():
                self.page_list.setCurrentRow(index)
                self.page_browser.moveCursor(QTextCursor.MoveOperation.Start)
                self.page_browser.find(query)
                return
        self._show_tooltip(f"“{query}” is not in the guide.")

    def _show_tooltip(self, text: str) -> None:
        QToolTip.showText(QCursor.pos(), format_tooltip(text), self)


class AboutDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("About RegDesk")
        license_button = create_button(
            "Licence notices",
            "The software that comes with RegDesk.",
            lambda: show_singleton_dialog(LicenseDialog, parent),
        )
        close_button = create_button("Close", "Close this box.", self.reject)
        layout = create_vbox(
            create_label(f"RegDesk {VERSION}", "figure"),
            create_label(
                "Regularised linear and logistic regression. Nothing leaves this computer."
            ),
            create_label(f"Python {platform.python_version()}, Qt {qVersion()}", "muted"),
            create_hbox(license_button, None, close_button),
            spacing=10,
        )
        layout.setContentsMargins(20, 16, 20, 16)
        self.setLayout(layout)


class LicenseDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Licence notices")
        if THIRD_PARTY_NOTICES_PATH.exists():
            text = THIRD_PARTY_NOTICES_PATH.read_text(encoding="utf-8")
        else:
            text = "Each library was installed with its own licence. RegDesk adds a font:\n\n"
            text += (RESOURCE_DIRECTORY / "fonts" / "LICENSE.txt").read_text(encoding="utf-8")
        self.license_text_edit = QPlainTextEdit(text, readOnly=True)
        self.license_text_edit.setAccessibleName("Licence notices")
        self.license_text_edit.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLayout(create_vbox(self.license_text_edit))
        resize_within_screen(self, 760, 560)


def show_singleton_dialog(dialog_class: type[QDialog], parent: QWidget) -> None:
    """Show the only instance of `dialog_class` as a non-modal dialog, creating it if necessary."""
    dialog = parent.findChild(dialog_class) or dialog_class(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.show()
    dialog.activateWindow()


def _read_page_title(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
