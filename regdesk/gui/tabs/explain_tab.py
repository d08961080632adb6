"""The Explain tab: input importance, effect descriptions and coefficient uncertainty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter

from regdesk.analysis.coefficient_intervals import BootstrapSamples, compute_bootstrap_samples
from regdesk.analysis.effect_descriptions import EffectDescriber
from regdesk.analysis.importance import FeatureImportance
from regdesk.analysis.uncertainty import (
    DEFAULT_CONFIDENCE_LEVEL,
    compute_coefficient_standard_errors,
)
from regdesk.common.caching import memoize_weakly
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_number
from regdesk.gui import style
from regdesk.gui.chart_view import ChartView
from regdesk.gui.painted_table import ALIGN_LEFT, PaintedTableModel, PaintedTableView
from regdesk.gui.session import Session
from regdesk.gui.tabs.background_computation import BackgroundComputation
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.widgets import ElidedLabel, SegmentedControl, create_hbox
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.importance import CoefficientIntervalPlot, ImportancePlot
from regdesk.plotting.theme import create_font

PAGE_DESCRIPTIONS = frozendict(
    Importance="How much each input moves the predictions, with its levels and powers together.",
    Uncertainty="Where the true θ lies, free of the penalty that shrinks the fitted one.",
)
CAUSALITY_NOTE = "These are associations in the rows. Changing an input need not cause them."
PREVIEW_NOTE = "The ranges follow when λ is released."
MAX_EFFECT_DESCRIPTION_COUNT = 50


class ExplainViewOptions(NamedTuple):
    class_index: int
    bootstrap: BootstrapSamples | str | None  # samples or a status; None on the Importance page


class ExplainViewData(NamedTuple):
    figure: Figure
    headers: tuple[str, ...]
    row_count: int
    cell_formatter: Callable[[int, int], str]  # a function, so only visible cells are formatted
    note: str


class EffectTableModel(PaintedTableModel):
    view_data: ExplainViewData | None = None

    def set_view_data(self, view_data: ExplainViewData | None) -> None:
        headers = view_data.headers if view_data else ()
        row_count = view_data.row_count if view_data else 0
        needs_reset = headers != self.headers or row_count != self.row_count
        if needs_reset:
            self.beginResetModel()
        self.view_data = view_data
        self.headers = headers
        self.row_count = row_count
        if needs_reset:
            self.endResetModel()

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        return self.view_data.cell_formatter(row_index, column_index) if self.view_data else ""

    def paint_cell(self, painter: QPainter, box: QRect, row_index: int, column_index: int) -> None:
        """Wrap a description that is wider than `box` onto two lines, in a smaller font."""
        text = self.get_cell_text(row_index, column_index)
        text_box = box.adjusted(4, -2, -4, 2)
        is_description = len(self.headers) == 1
        if not is_description or painter.fontMetrics().horizontalAdvance(text) <= text_box.width():
            super().paint_cell(painter, box, row_index, column_index)
            return
        painter.save()
        painter.setFont(create_font(11))
        painter.setPen(style.get_active_theme().get_color("text"))
        painter.drawText(text_box, ALIGN_LEFT | Qt.TextFlag.TextWordWrap, text)
        painter.restore()


class ExplainTab(LiveTab[ExplainViewOptions, ExplainViewData]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._get_importance = memoize_weakly(FeatureImportance)
        self.page_selector = SegmentedControl(dict(PAGE_DESCRIPTIONS))
        self.chart = ChartView(session)
        self.note_label = ElidedLabel("small")
        self.table_model = EffectTableModel()
        self.bootstrap_computation = BackgroundComputation[BootstrapSamples](
            session, self, "The bootstrap"
        )
        self.table_view = PaintedTableView(self.table_model, "Effects", (78, 78, 78, 52, 78))
        self.set_contents(
            create_hbox(self.page_selector, None),
            self.chart,
            self.table_view,
            self.note_label,
            stretch_factors=(0, 3, 2),
        )
        self.page_selector.selection_changed.connect(self.refresh_view)
        self.bootstrap_computation.finished.connect(self.refresh_view)

    def sync_view_options(self, result: ModelFit) -> ExplainViewOptions:
        if self.page_selector.restrict_choices(list(PAGE_DESCRIPTIONS)) == "Importance":
            self.bootstrap_computation.discard_result()
            return ExplainViewOptions(self.session.class_index, None)
        bootstrap = self.bootstrap_computation.request_result(
            (result.validated_path, result.lam), lambda: compute_bootstrap_samples(result)
        )
        return ExplainViewOptions(self.session.class_index, bootstrap)

    def create_view_builder(
        self, result: ModelFit, options: ExplainViewOptions
    ) -> ViewBuilder[ExplainViewData]:
        if options.bootstrap is None:
            importance = self._get_importance(result.validated_path)
            return _create_importance_builder(importance, result, options.class_index)
        return _create_uncertainty_builder(options.bootstrap, result, options.class_index)

    def display_view_data(self, view_data: ExplainViewData | None) -> None:
        self.chart.set_figure(view_data.figure if view_data else None)
        self.note_label.setText(view_data.note if view_data else "")
        self.table_model.set_view_data(view_data)
        self.table_view.viewport().update()

    def release_resources(self) -> None:
        self.bootstrap_computation.discard_result()
        self.display_view_data(None)


def _create_importance_builder(
    importance: FeatureImportance, result: ModelFit, output_index: int
) -> ViewBuilder[ExplainViewData]:
    plot = ImportancePlot(importance, result, output_index)
    input_indices = importance.rank_inputs(result, output_index)[:MAX_EFFECT_DESCRIPTION_COUNT]
    describers = [
        EffectDescriber(result.validated_path, importance.column_schemas[input_index])
        for input_index in input_indices
    ]

    def build_view_data(fit: ModelFit) -> ExplainViewData:
        def format_cell(row_index: int, column_index: int) -> str:
            return describers[row_index](fit, output_index)

        headers = ("In words",)
        return ExplainViewData(plot(fit), headers, len(describers), format_cell, CAUSALITY_NOTE)

    return build_view_data


def _create_uncertainty_builder(
    bootstrap: BootstrapSamples | str, result: ModelFit, output_index: int
) -> ViewBuilder[ExplainViewData]:
    columns: dict[str, list[str]] = {}  # by header; valid only at the λ of `result`
    if isinstance(bootstrap, str):
        intervals = None
        notes = [bootstrap]
    else:
        intervals = bootstrap.compute_intervals(result)[:, output_index]
        notes = [f"{DEFAULT_CONFIDENCE_LEVEL:.0%} ranges of the true θ: {bootstrap.method}."]
        for header, bounds in zip(("Low", "High"), intervals, strict=True):
            columns[header] = list(map(format_number, bounds))
        if result.config.l1_ratio:
            nonzero_fractions = bootstrap.get_nonzero_fractions(result)[output_index]
            columns["Kept"] = [f"{fraction:.0%}" for fraction in nonzero_fractions]
    if result.lam == 0:
        try:
            standard_errors = compute_coefficient_standard_errors(result)
            columns["Std. error"] = list(map(format_number, standard_errors.slopes[output_index]))
            notes.append(f"Standard errors: {standard_errors.method}.")
        except UserError as error:
            notes.append(str(error))
    plot = CoefficientIntervalPlot(result, output_index, intervals)
    term_indices = np.setdiff1d(
        plot.ranked_term_indices, list(result.reference_term_indices), assume_unique=True
    )
    headers = ("Term", "θ", *columns)

    def build_view_data(fit: ModelFit) -> ExplainViewData:
        def format_cell(row_index: int, column_index: int) -> str:
            term_index = term_indices[row_index]
            if column_index == 0:
                return fit.validated_path.terms[term_index].name
            if column_index == 1:
                return format_number(fit.slopes[output_index, term_index])
            return columns[headers[column_index]][term_index] if fit.is_exact else "…"

        note = " ".join(notes) if fit.is_exact else PREVIEW_NOTE
        return ExplainViewData(plot(fit), headers, len(term_indices), format_cell, note)

    return build_view_data
