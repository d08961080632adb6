"""The Tune tab: the verdict, and the error and coefficients as functions of λ."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from regdesk.analysis.verdict import FitVerdict, classify_fit
from regdesk.common.caching import memoize_weakly
from regdesk.common.notices import OptionChange
from regdesk.gui import style
from regdesk.gui.chart_view import ChartView
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.widgets import create_button, create_hbox, format_tooltip
from regdesk.pipeline.family_suggestion import suggest_family
from regdesk.pipeline.metric_path import get_metric_path
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.marks import LineMark
from regdesk.plotting.plots.regularization_path import (
    add_lambda_handle,
    build_coefficient_path_figure,
    build_validation_curve_figure,
)
from regdesk.plotting.theme import create_font

COMPACT_WIDTH_THRESHOLD_PIXELS = 540  # in a narrower banner, the advice is below the title
BANNER_HEIGHT_PIXELS = 44
COMPACT_BANNER_HEIGHT_PIXELS = 72


class TuneViewData(NamedTuple):
    verdict: FitVerdict
    error_figure: Figure
    path_figure: Figure
    model_change: OptionChange | None


class VerdictBanner(QWidget):
    """The height is independent of the text, so the plots do not move when the verdict changes."""

    def __init__(self) -> None:
        super().__init__()
        self.verdict: FitVerdict | None = None
        self.setFixedHeight(BANNER_HEIGHT_PIXELS)

    def set_verdict(self, verdict: FitVerdict | None) -> None:
        if verdict != self.verdict:
            self.verdict = verdict
            self.setAccessibleName(str(verdict or ""))
            self.setToolTip(format_tooltip(str(verdict or "")))
            self.update()

    def resizeEvent(self, event: QResizeEvent, /) -> None:
        height = COMPACT_BANNER_HEIGHT_PIXELS if self._is_compact else BANNER_HEIGHT_PIXELS
        self.setFixedHeight(height)

    def paintEvent(self, event: QPaintEvent, /) -> None:
        if not self.verdict:
            return
        theme = style.get_active_theme()
        is_balanced = self.verdict.finding == "balanced"
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.get_color("good_tint" if is_balanced else "warning_tint"))
            painter.drawRoundedRect(self.rect(), 6, 6)
            painter.setPen(theme.get_color("good" if is_balanced else "warning"))
            painter.setFont(create_font(bold=True))
            title = self.verdict.title
            title_box = self.rect().adjusted(12, 0, -8, 0)
            if self._is_compact:
                alignment = Qt.AlignmentFlag.AlignTop
                title_box.adjust(0, 5, 0, 0)
                advice_box = title_box.adjusted(0, 17, 0, 0)
            else:
                alignment = Qt.AlignmentFlag.AlignVCenter
                title = title.replace(" (", "\n(")
                title_width = painter.boundingRect(title_box, alignment, title).width()
                advice_box = title_box.adjusted(title_width + 12, 0, 0, 0)
            painter.drawText(title_box, alignment, title)
            painter.setFont(create_font(12))
            painter.drawText(advice_box, alignment | Qt.TextFlag.TextWordWrap, self.verdict.advice)

    @property
    def _is_compact(self) -> bool:
        return self.width() < COMPACT_WIDTH_THRESHOLD_PIXELS


class TuneTab(LiveTab[int, TuneViewData]):
    """The only view option is the class index."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._highlighted_term_index: int | None = None
        self._view_data: TuneViewData | None = None
        self._get_error_figure = memoize_weakly(build_validation_curve_figure)
        self._get_path_figure = memoize_weakly(build_coefficient_path_figure)
        self.verdict_banner = VerdictBanner()
        self.error_chart = ChartView(session)
        self.path_chart = ChartView(session)
        self.switch_model_button = create_button(
            "", "Fit the model that the verdict suggests.", self._switch_model, "primary"
        )
        self.switch_model_button.hide()
        verdict_layout = create_hbox(self.verdict_banner, self.switch_model_button)
        verdict_layout.setStretch(0, 1)
        self.set_contents(
            verdict_layout, self.error_chart, self.path_chart, stretch_factors=(0, 10, 11)
        )
        for chart in (self.error_chart, self.path_chart):
            chart.handle_dragged.connect(session.preview_lambda)
            chart.mouse_released.connect(session.commit_lambda)
        self.path_chart.mark_hovered.connect(session.term_highlighted)
        session.term_highlighted.connect(self._highlight_term)

    def sync_view_options(self, result: ModelFit) -> int:
        return self.session.class_index

    def create_view_builder(self, result: ModelFit, options: int) -> ViewBuilder[TuneViewData]:
        error_figure = self._get_error_figure(
            result.validated_path, get_metric_path(result.validated_path, result.config)
        )
        path_figure = self._get_path_figure(result.validated_path, options)
        suggestion = suggest_family(result.validated_path)
        model_change = suggestion.build_option_change(result.config) if suggestion else None
        return lambda fit: TuneViewData(
            classify_fit(fit),
            add_lambda_handle(error_figure, fit, is_upper_figure=True),
            add_lambda_handle(path_figure, fit),
            model_change,
        )

    def display_view_data(self, view_data: TuneViewData | None) -> None:
        self._view_data = view_data
        path_figure = view_data.path_figure if view_data else None
        if path_figure and self._highlighted_term_index is not None:
            path_figure = _add_highlight(path_figure, self._highlighted_term_index)
        self.verdict_banner.set_verdict(view_data.verdict if view_data else None)
        self.error_chart.set_figure(view_data.error_figure if view_data else None)
        self.path_chart.set_figure(path_figure)
        model_change = view_data.model_change if view_data else None
        self.switch_model_button.setVisible(model_change is not None)
        if model_change:
            self.switch_model_button.setText(model_change.label)
            self.switch_model_button.setAccessibleName(model_change.label)

    def _switch_model(self) -> None:
        if self._view_data and self._view_data.model_change:
            self.session.apply_option_change(self._view_data.model_change)

    def _highlight_term(self, term_index: int | None) -> None:
        if term_index != self._highlighted_term_index:
            self._highlighted_term_index = term_index
            self.display_view_data(self._view_data)


def _add_highlight(path_figure: Figure, term_index: int) -> Figure:
    highlight_marks = [
        replace(mark, color_role="text", line_width=3)
        for mark in path_figure.static_marks
        if isinstance(mark, LineMark) and mark.key == term_index
    ]
    return replace(path_figure, dynamic_marks=[*highlight_marks, *path_figure.dynamic_marks])
