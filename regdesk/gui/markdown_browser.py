"""A viewer for one Markdown page of the manual."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QImage,
    QTextBlock,
    QTextCursor,
    QTextFormat,
    QTextFrameFormat,
    QTextTable,
    QTextTableCellFormat,
)
from PySide6.QtWidgets import QTextBrowser

from regdesk.gui import style

MAX_IMAGE_WIDTH_PIXELS = 720


class MarkdownBrowser(QTextBrowser):
    """Emits `anchorClicked` instead of following links, so it never starts a web browser."""

    def __init__(self, image_directory: Path) -> None:
        super().__init__(openLinks=False)
        self.setObjectName("clear")
        self.setAccessibleName("Page")
        self.image_directory = image_directory
        screen_width = self.screen().availableSize().width()
        self.max_image_width = min(MAX_IMAGE_WIDTH_PIXELS, screen_width - 320)
        self.setMinimumWidth(self.max_image_width + 60)
        self.document().setDocumentMargin(20)

    def load_page(self, path: Path) -> None:
        document = self.document()
        document.setMarkdown(path.read_text(encoding="utf-8"))
        for block in self._iterate_blocks():
            _format_block(block)
        for frame in document.rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                _format_table(frame)
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def scroll_to_heading(self, anchor: str) -> None:
        """Scroll to the heading whose GitHub-style slug is `anchor`. Qt creates no anchors."""
        for block in self._iterate_blocks():
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == anchor:
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(round(top))
                return

    def loadResource(self, resource_type: int, name: QUrl | str, /) -> QImage:
        """Load an image and scale it smoothly to the page width. Qt's scaling is pixelated."""
        image = QImage(str(self.image_directory / QUrl(name).path()))
        if image.width() > self.max_image_width:
            pixel_ratio = self.devicePixelRatio()
            width = round(self.max_image_width * pixel_ratio)
            image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
            image.setDevicePixelRatio(pixel_ratio)
        return image

    def _iterate_blocks(self) -> Iterator[QTextBlock]:
        document = self.document()
        return map(document.findBlockByNumber, range(document.blockCount()))


def _format_block(block: QTextBlock) -> None:
    block_format = block.blockFormat()
    if block_format.headingLevel():
        block_format.setTopMargin(22)
        block_format.setBottomMargin(8)
    elif block_format.hasProperty(QTextFormat.Property.BlockCodeLanguage):
        block_format.setBackground(style.get_active_theme().get_color("window"))
        block_format.setNonBreakableLines(False)
    elif not QTextCursor(block).currentTable():
        margin = 3 if block.textList() else 8
        block_format.setTopMargin(margin)
        block_format.setBottomMargin(margin)
    QTextCursor(block).setBlockFormat(block_format)


def _format_table(table: QTextTable) -> None:
    """Replace the grid of `table` with a line below each row."""
    table_format = table.format()
    table_format.setBorder(0)
    table_format.setBorderCollapse(True)
    table_format.setCellPadding(5)
    table_format.setTopMargin(6)
    table_format.setBottomMargin(10)
    table.setFormat(table_format)
    cell_format = QTextTableCellFormat()
    cell_format.setBottomBorder(1)
    cell_format.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
    cell_format.setBottomBorderBrush(style.get_active_theme().get_color("border"))
    for row_index, column_index in product(range(table.rows()), range(table.columns())):
        table.cellAt(row_index, column_index).setFormat(cell_format)
