"""The report with its figures, as one HTML file or as PDF. These functions are thread-safe."""

from base64 import b64encode
from functools import partial

from regdesk.common.progress import report_progress
from regdesk.export.report.template import ReportImage, render_report_template
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.image_export import render_png
from regdesk.plotting.offscreen import render_offscreen
from regdesk.plotting.pdf import PAGE_BODY_RECT, render_pdf
from regdesk.plotting.plots.report_figures import FigureRow, build_report_figures
from regdesk.plotting.theme import LIGHT_THEME

HTML_FIGURE_ROW_SIZE_PIXELS = 820, 340
PDF_FIGURE_ROW_SIZE_PIXELS = int(PAGE_BODY_RECT.width()), 246  # four rows fill a page


def render_html_report(result: ModelFit) -> bytes:
    images = render_offscreen(partial(_render_images, build_report_figures(result)))
    return render_report_template(result, images).encode(errors="replace")


def render_pdf_report(result: ModelFit) -> bytes:
    rows_by_url = {
        f"figures:{index}": row for index, row in enumerate(build_report_figures(result))
    }
    images = [ReportImage(url, "", *PDF_FIGURE_ROW_SIZE_PIXELS) for url in rows_by_url]
    html = render_report_template(result, images, is_paginated=True)
    return render_offscreen(partial(render_pdf, html, rows_by_url))


def _render_images(rows: list[FigureRow]) -> list[ReportImage]:
    row_width, height = HTML_FIGURE_ROW_SIZE_PIXELS
    return [_render_image(figure, row_width // len(row), height) for row in rows for figure in row]


def _render_image(figure: Figure, width: int, height: int) -> ReportImage:
    report_progress()
    # PNG, because an SVG image cannot load the font that determined its layout.
    content = b64encode(render_png(figure, (width, height), LIGHT_THEME)).decode()
    return ReportImage(f"data:image/png;base64,{content}", figure.title, width, height)
