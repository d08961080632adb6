"""Rendering of a figure as an image, PNG or SVG. Any thread may call these functions."""

from PySide6.QtCore import QBuffer, QRectF, QSize
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from regdesk.plotting.figure import Figure
from regdesk.plotting.theme import Theme, create_font

IMAGE_MARGIN_PIXELS = 10
DEVICE_PIXEL_RATIO = 2

type ImageSize = tuple[int, int]  # (width, height) in logical pixels


def render_image(figure: Figure, size: ImageSize, theme: Theme) -> QImage:
    image = QImage(QSize(*size) * DEVICE_PIXEL_RATIO, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(DEVICE_PIXEL_RATIO)
    _paint_figure(figure, QPainter(image), size, theme)
    return image


def render_png(figure: Figure, size: ImageSize, theme: Theme) -> bytes:
    buffer = QBuffer()
    render_image(figure, size, theme).save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def render_svg(figure: Figure, size: ImageSize, theme: Theme) -> bytes:
    buffer = QBuffer()
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # version 1.1 supports clipping
    generator.setOutputDevice(buffer)
    generator.setSize(QSize(*size))
    generator.setViewBox(QRectF(0, 0, *size))
    generator.setDescription("")
    _paint_figure(figure, QPainter(generator), size, theme)
    # The viewer may not have the font installed, so add a fallback.
    font_attribute = f'font-family="{create_font().family()}'.encode()
    return bytes(buffer.data().data()).replace(font_attribute, font_attribute + b", sans-serif")


def _paint_figure(figure: Figure, painter: QPainter, size: ImageSize, theme: Theme) -> None:
    image_rect, margin = QRectF(0, 0, *size), IMAGE_MARGIN_PIXELS
    with painter:
        painter.fillRect(image_rect, theme.get_color("card"))
        figure.paint(painter, image_rect.adjusted(margin, margin, -margin, -margin), theme)
