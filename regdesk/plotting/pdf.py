"""Rendering of simple HTML as A4 pages with vector figures. Any thread may call `render_pdf`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QImage,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextOption,
)

from regdesk.common.progress import report_progress
from regdesk.plotting.figure import Figure
from regdesk.plotting.theme import LIGHT_THEME, create_font

DOTS_PER_INCH = 96  # one dot is then one CSS pixel
PAGE_BODY_RECT = QRectF(62, 56, 670, 990)  # on a page of 794 × 1123
MIN_SECTION_START_HEIGHT_PIXELS = 300  # before a page break: a heading and one row of figures


def render_pdf(html: str, figures: Mapping[str, Sequence[Figure]]) -> bytes:
    """Return `html` as PDF. Each row of `figures` replaces the image whose URL is its key."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    writer.setResolution(DOTS_PER_INCH)
    document = _build_document(html, figures, writer)
    title = document.metaInformation(QTextDocument.MetaInformation.DocumentTitle)
    writer.setTitle(title)
    writer.setCreator("RegDesk")
    page_count = document.pageCount()  # forces the layout that the image positions depend on
    image_rects = _find_image_rects(document)
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        for page_index in range(page_count):
            report_progress()
            if page_index:
                writer.newPage()
            page_top = page_index * PAGE_BODY_RECT.height()
            page_rect = QRectF(QPointF(0, page_top), PAGE_BODY_RECT.size())
            painter.save()
            painter.translate(PAGE_BODY_RECT.topLeft() - page_rect.topLeft())
            document.drawContents(painter, page_rect)
            for url, rect in image_rects.items():
                if page_rect.contains(rect.center()):
                    _paint_figure_row(painter, figures[url], rect)
            painter.restore()
            _paint_footer(painter, title, f"Page {page_index + 1} of {page_count}")
    return bytes(buffer.data().data())


def _build_document(html: str, image_urls: Iterable[str], writer: QPdfWriter) -> QTextDocument:
    document = QTextDocument()
    document.documentLayout().setPaintDevice(writer)
    document.setDefaultFont(create_font(12))
    document.setDocumentMargin(0)
    document.setIndentWidth(24)
    text_option = QTextOption()
    text_option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    text_option.setUseDesignMetrics(True)
    document.setDefaultTextOption(text_option)
    document.setHtml(html)
    placeholder = QImage(1, 1, QImage.Format.Format_RGB32)
    placeholder.fill(Qt.GlobalColor.white)
    for url in image_urls:
        document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(url), placeholder)
    document.setPageSize(PAGE_BODY_RECT.size())
    _insert_section_page_breaks(document)
    return document


def _iterate_blocks(document: QTextDocument) -> Iterator[QTextBlock]:
    return map(document.findBlockByNumber, range(document.blockCount()))


def _insert_section_page_breaks(document: QTextDocument) -> None:
    """Start a section on a new page if too little of it would fit below its heading."""
    blocks = _iterate_blocks(document)
    headings = [block for block in blocks if block.blockFormat().headingLevel() > 1]
    layout, page_height = document.documentLayout(), PAGE_BODY_RECT.height()
    for heading, next_heading in zip_longest(headings, headings[1:]):
        last_block = next_heading.previous() if next_heading else document.lastBlock()
        top = layout.blockBoundingRect(heading).top()
        section_height = layout.blockBoundingRect(last_block).bottom() - top
        if page_height - top % page_height < min(section_height, MIN_SECTION_START_HEIGHT_PIXELS):
            block_format = heading.blockFormat()
            block_format.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore)
            QTextCursor(heading).setBlockFormat(block_format)
            # Qt would otherwise lay out only part of the document again, and drop the rest.
            document.markContentsDirty(0, document.characterCount())


def _find_image_rects(document: QTextDocument) -> dict[str, QRectF]:
    """Return each image's rectangle by URL. An image must be alone in its paragraph."""
    rects = {}
    for block in _iterate_blocks(document):
        if block.text() and (char_format := block.begin().fragment().charFormat()).isImageFormat():
            image, layout = char_format.toImageFormat(), block.layout()
            top_left = layout.position() + layout.boundingRect().topLeft()
            rects[image.name()] = QRectF(top_left, QSizeF(image.width(), image.height()))
    return rects


def _paint_figure_row(painter: QPainter, figures: Sequence[Figure], rect: QRectF) -> None:
    width = rect.width() / len(figures)
    for index, figure in enumerate(figures):
        bounds = QRectF(rect.left() + index * width, rect.top(), width, rect.height())
        figure.paint(painter, bounds.adjusted(0, 6, 0, -6), LIGHT_THEME)


def _paint_footer(painter: QPainter, title: str, page_label: str) -> None:
    rect = QRectF(PAGE_BODY_RECT.left(), PAGE_BODY_RECT.bottom() + 24, PAGE_BODY_RECT.width(), 16)
    painter.setFont(create_font(10))
    painter.setPen(LIGHT_THEME.get_color("muted"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignLeft, title)
    painter.drawText(rect, Qt.AlignmentFlag.AlignRight, page_label)
