"""The Training tab: the cost function, gradient descent and the learning curve."""

from typing import NamedTuple

from PySide6.QtWidgets import QGridLayout

from regdesk.analysis.cost_formula import format_cost_formula, format_cost_values
from regdesk.analysis.learning_curves import (
    compute_path_learning_curves,
    compute_result_learning_curve,
    interpolate_learning_curve,
)
from regdesk.common.caching import memoize_weakly
from regdesk.core.validation.learning_curve import LearningCurve
from regdesk.gui.chart_view import ChartView
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.tabs.background_computation import BackgroundComputation
from regdesk.gui.tabs.descent_player import DescentPlayer
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.widgets import (
    ElidedLabel,
    MessageBanner,
    create_button,
    create_hbox,
    create_vbox,
    format_tooltip,
)
from regdesk.pipeline.fit_status import format_descent_advice, suggest_learning_rate
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.training import (
    build_descent_figures,
    build_learning_curve_axis,
    build_learning_curve_figure,
)

type TrainingViewOptions = LearningCurve | str  # the curves for every λ, or a status message


class TrainingViewData(NamedTuple):
    figure: Figure
    advice: str


class TrainingTab(LiveTab[TrainingViewOptions, TrainingViewData]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._get_exact_curve = memoize_weakly(compute_result_learning_curve)
        self._path_curve_computation = BackgroundComputation[LearningCurve](
            session, self, "The learning curve"
        )
        self.cost_formula_label = ElidedLabel("strong")
        self.cost_values_label = ElidedLabel("muted")
        self.advice_label = ElidedLabel("small", align_right=True)
        self.gradient_descent_button = create_button(
            "Watch gradient descent",
            "",
            lambda: session.edit_config(OPTION_LABELS["solver"], solver="gd"),
        )
        self.use_suggested_rate_button = create_button(
            "Use that rate",
            "Run the descent again at a rate that converges.",
            self._use_suggested_rate,
            "link",
        )
        self.descent_player = DescentPlayer(session)
        self.convergence_banner = MessageBanner(self.use_suggested_rate_button)
        self.descent_charts = [ChartView(session) for _ in range(3)]
        self.learning_curve_chart = ChartView(session)
        self.chart_layout = QGridLayout()
        for index, chart in enumerate([*self.descent_charts, self.learning_curve_chart]):
            self.chart_layout.addWidget(chart, index // 2, index % 2)
        heading_layout = create_hbox(self.cost_formula_label, self.gradient_descent_button)
        heading_layout.setStretch(0, 1)
        self.set_contents(
            create_vbox(heading_layout, self.cost_values_label, spacing=2),
            self.descent_player,
            self.convergence_banner,
            self.chart_layout,
            self.advice_label,
            stretch_factors=(0, 0, 0, 1),
        )
        self._path_curve_computation.finished.connect(self.refresh_view)
        self.descent_player.step_changed.connect(self._display_descent_step)
        session.state_changed.connect(self._update_descent_widgets)
        session.result_changed.connect(self._update_descent_widgets)
        session.displayed_result_changed.connect(self._display_cost)
        self._update_descent_widgets()
        self._display_cost()

    def sync_view_options(self, result: ModelFit) -> TrainingViewOptions:
        self._display_cost()
        path = result.validated_path
        return self._path_curve_computation.request_result(
            path, lambda: compute_path_learning_curves(path)
        )

    def create_view_builder(
        self, result: ModelFit, options: TrainingViewOptions
    ) -> ViewBuilder[TrainingViewData]:
        path = result.validated_path
        exact_curve = self._get_exact_curve(result)
        axis = build_learning_curve_axis(path, exact_curve)

        def build_view_data(fit: ModelFit) -> TrainingViewData:
            if fit.is_exact:
                curve, advice = exact_curve, exact_curve.advice
            elif isinstance(options, str):
                curve, advice = exact_curve, "The curve follows on release."
            else:
                curve = interpolate_learning_curve(options, fit.lam)
                advice = curve.advice
            return TrainingViewData(build_learning_curve_figure(path, curve, axis), advice)

        return build_view_data

    def display_view_data(self, view_data: TrainingViewData | None) -> None:
        self.learning_curve_chart.set_figure(view_data.figure if view_data else None)
        self.advice_label.setText(view_data.advice if view_data else "")

    def release_resources(self) -> None:
        self._path_curve_computation.discard_result()

    def _update_descent_widgets(self) -> None:
        config, result = self.session.config, self.session.result
        uses_descent = config is not None and config.solver == "gd"
        self.descent_player.setVisible(uses_descent)
        for chart in self.descent_charts:
            chart.setVisible(uses_descent)
        # Without the descent charts, the learning curve in cell (1, 1) fills the grid.
        for index, stretch_factor in enumerate((int(uses_descent), 1)):
            self.chart_layout.setRowStretch(index, stretch_factor)
            self.chart_layout.setColumnStretch(index, stretch_factor)

        button = self.gradient_descent_button
        button.setVisible(not uses_descent)
        button.setEnabled(config is not None and not config.l1_ratio)
        if button.isEnabled():
            button.setToolTip(format_tooltip("Find θ by the textbook's steps, from 0."))
        else:
            button.setToolTip(format_tooltip("Gradient descent is for ridge."))

        self.convergence_banner.hide()
        descent = result.descent if result and uses_descent else None
        if result and descent and descent.status != "converged":
            advice = format_descent_advice(descent, result.config.scale)
            self.convergence_banner.show_message(advice, "warning")
            min_rate, max_rate = suggest_learning_rate(descent), descent.safe_learning_rate
            is_rate_suitable = min_rate <= descent.learning_rate <= max_rate
            self.use_suggested_rate_button.setVisible(not is_rate_suitable)

    def _display_cost(self) -> None:
        fit, player = self.session.displayed_result, self.descent_player
        if not (fit and self.isVisible()):
            self.cost_formula_label.setText("")
            self.cost_values_label.setText("")
            return
        cost, penalty_cost = fit.cost, fit.penalty_cost
        if fit.descent and fit.descent is player.descent:
            cost = fit.descent.cost_history[player.step_index]
            penalty_cost = fit.descent.penalty_history[player.step_index]
        self.cost_formula_label.setText(format_cost_formula(fit))
        self.cost_values_label.setText(format_cost_values(fit, cost, penalty_cost))

    def _display_descent_step(self) -> None:
        if descent := self.descent_player.descent:
            figures = build_descent_figures(descent, self.descent_player.step_index)
            for chart, figure in zip(self.descent_charts, figures, strict=True):
                chart.set_figure(figure)
            self._display_cost()

    def _use_suggested_rate(self) -> None:
        if self.session.result and (descent := self.session.result.descent):
            learning_rate = suggest_learning_rate(descent)
            self.session.edit_config(OPTION_LABELS["learning_rate"], learning_rate=learning_rate)
