"""The context menu of a chart: copy, save and reset the zoom."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from regdesk.common.atomic_write import write_atomically
from regdesk.gui import style
from regdesk.gui.file_dialogs import prompt_save_path, submit_save_task
from regdesk.gui.session import Session
from regdesk.plotting.figure import Figure
from regdesk.plotting.image_export import ImageSize, render_image, render_png, render_svg
from regdesk.plotting.theme import Theme

MIN_IMAGE_WIDTH = 640
MIN_IMAGE_HEIGHT = 380


def create_chart_menu(
    chart: QWidget, session: Session, figure: Figure, reset_zoom: Callable[[], None] | None
) -> QMenu:
    size = max(chart.width(), MIN_IMAGE_WIDTH), max(chart.height(), MIN_IMAGE_HEIGHT)
    theme = style.get_active_theme()

    def copy_image() -> None:
        QApplication.clipboard().setImage(render_image(figure, size, theme))

    def save_image(suffix: str, render_bytes: Callable[[Figure, ImageSize, Theme], bytes]) -> None:
        def write_image(path: Path) -> None:
            with write_atomically(path) as stream:
                stream.write(render_bytes(figure, size, theme))

        if path := prompt_save_path(chart, "plot", {suffix: "Image"}):
            submit_save_task(session, path, partial(write_image, path))

    menu = QMenu(chart)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.addAction("Copy image", copy_image)
    menu.addAction("Save as PNG…", partial(save_image, ".png", render_png))
    menu.addAction("Save as SVG…", partial(save_image, ".svg", render_svg))
    if reset_zoom:
        menu.addSeparator()
        menu.addAction("Reset zoom", reset_zoom)
    return menu
