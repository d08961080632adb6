"""The Fit tab: the model's predictions, plotted over the training rows."""

from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from regdesk.gui.chart_view import create_row_chart
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.widgets import CompactComboBox, create_hbox, create_label
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.fit_plots import create_fit_plots, list_selectable_inputs


class FitViewOptions(NamedTuple):
    input_name: str | None
    class_index: int


class FitTab(LiveTab[FitViewOptions, list[Figure]]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.charts = [create_row_chart(session), create_row_chart(session)]
        self.input_combo = CompactComboBox(
            "Input", "The input whose effect is shown, with partial residuals.", 20
        )
        self.input_selector_widget = QWidget()
        self.input_selector_widget.setLayout(
            create_hbox(create_label("Effect of", "muted"), self.input_combo, None)
        )
        self.set_contents(
            self.charts[0], self.input_selector_widget, self.charts[1], stretch_factors=(1, 0, 1)
        )
        self.input_combo.activated.connect(self.refresh_view)

    def sync_view_options(self, result: ModelFit) -> FitViewOptions:
        input_names = list_selectable_inputs(result)
        self.input_combo.set_items(input_names)
        input_name = self.input_combo.currentText() if input_names else None
        return FitViewOptions(input_name, self.session.class_index)

    def create_view_builder(
        self, result: ModelFit, options: FitViewOptions
    ) -> ViewBuilder[list[Figure]]:
        plots = create_fit_plots(result, options.input_name, options.class_index)
        return lambda fit: [plot(fit) for plot in plots]

    def display_view_data(self, view_data: list[Figure] | None) -> None:
        figures = view_data or []
        for widget in (self.input_selector_widget, self.charts[1]):
            widget.setVisible(len(figures) > 1)
        for index, chart in enumerate(self.charts):
            chart.set_figure(figures[index] if index < len(figures) else None)
