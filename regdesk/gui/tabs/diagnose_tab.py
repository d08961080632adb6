"""The Diagnose tab: scores and plots of out-of-fold or test predictions."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from PySide6.QtWidgets import QGridLayout, QWidget

from regdesk.analysis.actual_expected import has_expected_values
from regdesk.analysis.evaluation import (
    compare_scores_with_baseline,
    get_evaluation_data,
    get_validation_caveat,
)
from regdesk.analysis.gains import (
    GAINS_HEADERS,
    compute_gains_table,
    describe_gains,
    format_gains_rows,
)
from regdesk.analysis.headline_scores import format_baseline_label
from regdesk.analysis.scores import get_metric_description
from regdesk.features.forecast_setup import ForecastSetup
from regdesk.gui.chart_view import create_row_chart
from regdesk.gui.painted_table import PaintedTableView, TextTableModel
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.tabs.threshold_panel import ThresholdPanel, ThresholdViewData
from regdesk.gui.widgets import (
    CompactComboBox,
    ElidedLabel,
    SegmentedControl,
    create_hbox,
    create_vbox,
    format_tooltip,
)
from regdesk.model.scoring_metrics import format_score
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.diagnostic_pages import (
    create_actual_expected_page,
    create_classification_curve_page,
    create_confusion_page,
    create_forecast_page,
    create_influence_page,
    create_residual_page,
)
from regdesk.plotting.plots.forecast import LATEST_PERIOD_COUNT, ForecastRange

PAGE_FACTORIES = frozendict(
    Residuals=create_residual_page,
    Decisions=create_confusion_page,
    Curves=create_classification_curve_page,
    Influence=create_influence_page,
)
FORECAST_PAGE_NAME = "Forecast"
PAGE_DESCRIPTIONS = frozendict(
    Forecast="Actual values, forecasts and residuals over time.",
    Residuals="The errors, against the predictions and a normal distribution.",
    Decisions="Which rows are put in which class.",
    Curves="ROC, precision and recall, calibration and lift.",
    Gains="The rows in tenths, from the likeliest down.",
    Actual="Actual against expected: by tenth, by input, and the Lorenz curve.",
    Influence="Rows that move the model most, and collinear inputs.",
)
OUT_OF_FOLD_LABEL = "Out of fold"
TEST_ROWS_LABEL = "Test rows"
ALL_SERIES_LABEL = "All series"
PERIOD_COUNTS = frozendict({"Latest periods": LATEST_PERIOD_COUNT, "All periods": None})
MULTICLASS_NOTE = (
    "The likeliest class wins, with no threshold. AUC, precision and recall are class means."
)
PREVIEW_NOTE = "Out of fold while λ moves, so that it is not tuned to the test rows."
MAX_SCORE_COUNT = 6
MAX_CHART_COUNT = 4
FORECAST_COMBO_WIDTH_PIXELS = 150


class ScoreSummary(NamedTuple):
    name: str = ""
    value: str = ""
    baseline: str = ""
    description: str = ""


class DiagnoseViewOptions(NamedTuple):
    page_name: str
    use_test_rows: bool
    class_index: int
    forecast_range: ForecastRange | None
    input_name: str  # on the Actual page


class DiagnoseViewData(NamedTuple):
    scores: list[ScoreSummary]
    figures: list[Figure]
    threshold_data: ThresholdViewData | None
    note: str
    gains_rows: Sequence[Sequence[str]] = ()


class ScoreSummaryBar(QWidget):
    """One column per metric, with labels for its name, value and baseline."""

    def __init__(self) -> None:
        super().__init__()
        self.score_labels = [
            [ElidedLabel(style_class) for style_class in ("small", "heading", "small")]
            for _ in range(MAX_SCORE_COUNT)
        ]
        columns = (create_vbox(*labels, spacing=0) for labels in self.score_labels)
        self.setLayout(create_hbox(*columns, spacing=2))

    def set_scores(self, scores: list[ScoreSummary]) -> None:
        for index, labels in enumerate(self.score_labels):
            score = scores[index] if index < len(scores) else ScoreSummary()
            for label, text in zip(labels, (score.name, score.value, score.baseline), strict=True):
                label.setText(text)
                label.setVisible(index < len(scores))
            labels[0].setToolTip(format_tooltip(score.description))


class DiagnoseTab(LiveTab[DiagnoseViewOptions, DiagnoseViewData]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.page_selector = SegmentedControl(dict(PAGE_DESCRIPTIONS))
        self.source_combo = CompactComboBox(
            "Judged on", "Rows that each fold left out, or the test rows.", 9
        )
        self.series_combo = CompactComboBox("Plotted series", "One series, or the mean of all.", 9)
        self.span_combo = CompactComboBox(
            "Time span", f"The latest {LATEST_PERIOD_COUNT} periods, or all.", 11
        )
        self.span_combo.set_items(list(PERIOD_COUNTS))
        for combo in (self.series_combo, self.span_combo):
            combo.setFixedWidth(FORECAST_COMBO_WIDTH_PIXELS)
        self.input_combo = CompactComboBox("By input", "The input to group the rows by.", 12)
        self.gains_model = TextTableModel()
        self.gains_view = PaintedTableView(self.gains_model, "Gains", (64, 64, 60, 64, 64, 90, 48))
        self.score_bar = ScoreSummaryBar()
        self.note_label = ElidedLabel("small")
        self.threshold_panel = ThresholdPanel(session)
        self.charts = [create_row_chart(session) for _ in range(MAX_CHART_COUNT)]
        self.chart_layout = QGridLayout()
        for index, chart in enumerate(self.charts):
            self.chart_layout.addWidget(chart, index % 2, index // 2)
        self.chart_layout.addWidget(self.threshold_panel, 0, 0)
        self.chart_layout.addWidget(self.gains_view, 0, 0)
        self.set_contents(
            create_hbox(self.page_selector, None, self.source_combo),
            self.score_bar,
            self.chart_layout,
            create_hbox(self.note_label, self.series_combo, self.span_combo, self.input_combo),
            stretch_factors=(0, 0, 1),
        )
        for button in self.page_selector.buttons.values():
            button.hide()  # a result determines which pages apply
        self.page_selector.selection_changed.connect(self.refresh_view)
        for combo in (self.source_combo, self.series_combo, self.span_combo, self.input_combo):
            combo.activated.connect(self.refresh_view)
        for widget in (self.series_combo, self.span_combo, self.input_combo, self.gains_view):
            widget.hide()
        self._set_visible_chart_count(0)

    def sync_view_options(self, result: ModelFit) -> DiagnoseViewOptions:
        family = result.target.family
        task_pages = ["Decisions", "Curves"] if family.is_classifier else ["Residuals"]
        if family.task == "binary":
            task_pages.append("Gains")
        if has_expected_values(family):
            task_pages.append("Actual")
        if result.design.sample.forecast:
            task_pages.insert(0, FORECAST_PAGE_NAME)
        page_name = self.page_selector.restrict_choices([*task_pages, "Influence"])
        has_test_rows = bool(result.test_predictions)
        self.source_combo.set_items(
            [OUT_OF_FOLD_LABEL, TEST_ROWS_LABEL] if has_test_rows else [OUT_OF_FOLD_LABEL]
        )
        self.source_combo.setEnabled(has_test_rows)
        use_test_rows = self.source_combo.currentText() == TEST_ROWS_LABEL
        forecast = result.design.sample.forecast if page_name == FORECAST_PAGE_NAME else None
        forecast_range = self._sync_forecast_range(forecast)
        self.input_combo.setVisible(page_name == "Actual")
        self.input_combo.set_items(
            result.design.sample.input_names if page_name == "Actual" else []
        )
        input_name = self.input_combo.currentText()
        return DiagnoseViewOptions(
            page_name, use_test_rows, self.session.class_index, forecast_range, input_name
        )

    def create_view_builder(
        self, result: ModelFit, options: DiagnoseViewOptions
    ) -> ViewBuilder[DiagnoseViewData]:
        page_name, use_test_rows, class_index, forecast_range, input_name = options
        task = result.target.family.task
        if page_name == "Gains":
            return partial(_build_gains_view_data, use_test_rows=use_test_rows)
        if page_name == "Actual":
            build_figures = create_actual_expected_page(result, use_test_rows, input_name)
        elif forecast_range is None:
            build_figures = PAGE_FACTORIES[page_name](result, use_test_rows, class_index)
        else:
            build_figures = create_forecast_page(result, use_test_rows, class_index, forecast_range)
        has_threshold = page_name == "Decisions" and task == "binary"
        result_note = get_validation_caveat(result)
        if not result_note and task == "multiclass":
            result_note = MULTICLASS_NOTE

        def build_view_data(fit: ModelFit) -> DiagnoseViewData:
            scores = _summarize_scores(fit, use_test_rows)
            note = PREVIEW_NOTE if use_test_rows and not fit.is_exact else result_note
            if not has_threshold:
                return DiagnoseViewData(scores, build_figures(fit), None, note)
            evaluation = get_evaluation_data(fit, use_test_rows)
            threshold_data = ThresholdViewData.from_evaluation(result, evaluation)
            return DiagnoseViewData(scores, [], threshold_data, note)

        return build_view_data

    def display_view_data(self, view_data: DiagnoseViewData | None) -> None:
        view_data = view_data or DiagnoseViewData([], [], None, "")
        scores, figures, threshold_data, note, gains_rows = view_data
        self.gains_model.set_rows(GAINS_HEADERS, gains_rows)
        self.gains_view.setVisible(bool(gains_rows))
        self.score_bar.set_scores(scores)
        self.note_label.setText(note)
        self.threshold_panel.display_view_data(threshold_data)
        self._set_visible_chart_count(len(figures))
        for chart, figure in zip_longest(self.charts, figures):
            chart.set_figure(figure)

    def _sync_forecast_range(self, forecast: ForecastSetup | None) -> ForecastRange | None:
        self.span_combo.setVisible(forecast is not None)
        self.series_combo.setVisible(bool(forecast and forecast.series_column))
        if forecast is None:
            return None
        self.series_combo.set_items([ALL_SERIES_LABEL, *forecast.series_labels])
        series_index = self.series_combo.currentIndex()
        return ForecastRange(
            series_index - 1 if series_index else None, PERIOD_COUNTS[self.span_combo.currentText()]
        )

    def _set_visible_chart_count(self, count: int) -> None:
        visibilities = [index < count for index in range(MAX_CHART_COUNT)]
        if visibilities != [not chart.isHidden() for chart in self.charts]:
            self.chart_layout.addWidget(self.charts[2], 0, 1, 2 if count == 3 else 1, 1)
            for chart, is_visible in zip(self.charts, visibilities, strict=True):
                chart.setVisible(is_visible)


def _build_gains_view_data(fit: ModelFit, use_test_rows: bool) -> DiagnoseViewData:
    curve = get_evaluation_data(fit, use_test_rows).predictions.get_ranking_curve(0)
    rows, note = format_gains_rows(compute_gains_table(curve)), describe_gains(fit, curve)
    return DiagnoseViewData(_summarize_scores(fit, use_test_rows), [], None, note, rows)


def _summarize_scores(fit: ModelFit, use_test_rows: bool) -> list[ScoreSummary]:
    return [
        ScoreSummary(
            name,
            format_score(name, value),
            f"{format_baseline_label(fit, 'guess')}: {format_score(name, baseline)}",
            get_metric_description(fit.target.family, name),
        )
        for name, (value, baseline) in compare_scores_with_baseline(fit, use_test_rows).items()
    ]
