"""The page that the window shows while no table is open."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QScrollArea, QWidget

from regdesk.common.resources import EXAMPLE_DATASETS, ExampleDataset
from regdesk.gui.document_controller import DocumentController
from regdesk.gui.widgets import create_button, create_hbox, create_label, create_vbox

MAX_RECENT_ENTRY_COUNT = 5


class StartPage(QScrollArea):
    def __init__(self, document_controller: DocumentController) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.document_controller = document_controller
        self.open_button = create_button(
            "Open a file…",
            "Open a table or a project.",
            document_controller.prompt_open_file,
            "primary",
        )
        drop_area = self._create_drop_area()
        self.recent_layout = create_vbox(spacing=4)
        example_heading = create_hbox(
            create_label("Examples", "heading"), create_label("synthetic data", "small"), None
        )
        self.example_buttons = {
            name: self._create_example_button(example) for name, example in EXAMPLE_DATASETS.items()
        }
        example_grid = QGridLayout()
        example_grid.setSpacing(10)
        for index, button in enumerate(self.example_buttons.values()):
            example_grid.addWidget(button, index // 2, index % 2)

        content = QWidget()
        content.setFixedWidth(680)
        content.setLayout(
            create_vbox(drop_area, self.recent_layout, example_heading, example_grid, spacing=12)
        )
        page_layout = create_vbox(None, create_hbox(None, content, None), None)
        page_layout.setContentsMargins(8, 8, 8, 8)
        page = QWidget()
        page.setLayout(page_layout)
        self.setWidget(page)

    def showEvent(self, event: QShowEvent, /) -> None:
        while (item := self.recent_layout.takeAt(0)) and (widget := item.widget()):
            widget.deleteLater()
        if entries := self.document_controller.list_recent_entries()[:MAX_RECENT_ENTRY_COUNT]:
            self.recent_layout.addWidget(create_label("Recent", "heading"))
        for entry in entries:
            button = create_button(entry.title, entry.description, entry.open_callback, "link")
            self.recent_layout.addWidget(button)

    def _create_drop_area(self) -> QFrame:
        labels = (
            create_label("Drop a table here", "figure"),
            create_label(
                "CSV, Excel, Parquet, SPSS, Stata or SAS. It never leaves this computer.", "muted"
            ),
        )
        for label in labels:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        paste_button = create_button(
            "Paste cells", "Use the cells on the clipboard.", self.document_controller.paste_table
        )
        button_row = create_hbox(None, self.open_button, paste_button, None)
        layout = create_vbox(*labels, button_row, spacing=12)
        layout.setContentsMargins(20, 36, 20, 36)
        frame = QFrame()
        frame.setObjectName("drop")
        frame.setLayout(layout)
        return frame

    def _create_example_button(self, example: ExampleDataset) -> QPushButton:
        open_example = partial(self.document_controller.open_example, example)
        button = create_button("", example.description, open_example, "tile")
        button.setAccessibleName(example.title)
        title_label = create_label(example.title, "strong")
        description_label = create_label(example.description, "muted", word_wrap=True)
        layout = create_vbox(None, title_label, description_label, None, spacing=3)
        layout.setContentsMargins(14, 8, 14, 8)
        button.setLayout(layout)
        return button
