"""Displays a column profile: a summary, charts or a table, and the controls of its steps."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from regdesk.analysis.column_groups import format_column_value
from regdesk.analysis.column_profile import ColumnProfile, EffectValues
from regdesk.common.formatting import format_count, format_percent
from regdesk.expressions.nodes import CalendarPart
from regdesk.gui.prepare.bin_controls import BinControls
from regdesk.gui.prepare.cut_point_chart import CutPointChart
from regdesk.gui.prepare.date_controls import DateControls
from regdesk.gui.prepare.group_table_model import GroupTableModel
from regdesk.gui.prepare.group_table_view import GroupTableView
from regdesk.gui.prepare.lag_controls import LagControls
from regdesk.gui.prepare.level_controls import LevelControls
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CompactComboBox,
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
)
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.plots.column_profile import ColumnProfilePlot

PERIODS: tuple[CalendarPart | None, ...] = (None, "month", "weekday", "hour")


def format_profile_summary(profile: ColumnProfile) -> str:
    row_count, missing_count = int(profile.row_counts.sum()), profile.missing_count
    parts = [format_count(row_count, "row"), "none missing"]
    if missing_count:
        parts[-1] = f"{missing_count:,} missing ({format_percent(missing_count / row_count)})"
    if distinct_count := profile.groups.distinct_count:
        parts.append(
            format_count(distinct_count, "level" if profile.has_levels else "distinct value")
        )
        if 0 < (group_count := len(profile.groups.member_levels)) < distinct_count:
            parts[-1] += f" in {format_count(group_count, 'group')}"
    elif numeric := profile.numeric:
        is_date = profile.column_type == "date"
        minimum, median, maximum = (
            format_column_value(value, is_date)
            for value in (numeric.minimum, numeric.median, numeric.maximum)
        )
        parts += [f"{minimum} to {maximum}", *([] if is_date else [f"median {median}"])]
    return " · ".join(parts)


class ProfileView(QWidget):
    period_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.profile: ColumnProfile | None = None
        self.effect: EffectValues | None = None
        self._plot: ColumnProfilePlot | None = None
        self._is_table_preferred = False
        self._is_draft = False
        self._scaled_lambda: float | None = None  # the λ whose effect the axes span
        self.summary_label = ElidedLabel("small")
        self.summary_label.setFixedHeight(28)
        self.drag_hint_label = create_label("Drag to merge or order", "small")
        self.class_combo = CompactComboBox("Profiled class", "The class whose share is shown.", 8)
        self.period_combo = CompactComboBox("Group dates", "How the rows are grouped here.", 9)
        self.period_combo.addItems(
            [f"By {period}" if period else "Over time" for period in PERIODS]
        )
        self.table_button = create_button(
            "Show table", "Switch between the chart and its numbers.", self._toggle_table, "link"
        )
        self.mean_chart = CutPointChart(session, self._describe_group)
        self.count_chart = CutPointChart(session, self._describe_group)
        self.table_model = GroupTableModel()
        self.table_view = GroupTableView(self.table_model)
        self.bin_controls = BinControls(session)
        self.step_controls = [
            LevelControls(session, self.table_view),
            self.bin_controls,
            DateControls(session),
        ]
        self.lag_controls = LagControls(session)
        self._create_layout()

        self.class_combo.activated.connect(session.set_class_index)
        self.period_combo.activated.connect(self.period_changed)
        for chart in (self.mean_chart, self.count_chart):
            chart.cut_points_dragged.connect(self._display_charts)
            chart.cut_points_edited.connect(self.bin_controls.set_cut_points)
        session.state_changed.connect(self._update_step_controls)

    @property
    def period(self) -> CalendarPart | None:
        return PERIODS[self.period_combo.currentIndex()]

    def set_profile(
        self, profile: ColumnProfile | None, result: ModelFit | None, is_draft: bool = False
    ) -> None:
        """Display `profile`, computed for `result`. The preview of a formula is a draft."""
        self.profile, self._is_draft = profile, is_draft
        self._scaled_lambda = result.lam if result else None
        self.effect = None
        if profile and profile.effect and result:
            self.effect = profile.effect.compute_values(result)
        has_chart = profile is not None and bool(profile.numeric or profile.period)
        self._plot = ColumnProfilePlot(profile, self.effect) if profile and has_chart else None
        self.summary_label.setText(format_profile_summary(profile) if profile else "")
        self.table_button.setVisible(has_chart)
        self.period_combo.setVisible(profile is not None and profile.column_type == "date")
        has_classes = bool(profile and profile.target and result and len(result.coefficients) > 1)
        self.class_combo.setVisible(has_classes)
        if has_classes and result:
            classes = result.target.classes
            self.class_combo.set_items(list(classes))
            self.class_combo.setCurrentIndex(self.session.class_index)
        self.table_model.set_profile(profile, self.effect)
        self._update_step_controls()
        self._update_page()

    def display_effect(self, result: ModelFit) -> None:
        """Follow another λ on the profile's path. The axes are rescaled only after a drag."""
        if not (self.profile and self.profile.effect):
            return
        if result.is_exact and result.lam != self._scaled_lambda:
            self.set_profile(self.profile, result)
            return
        self.effect = self.table_model.effect = self.profile.effect.compute_values(result)
        self.table_view.viewport().update()
        self._display_charts()

    def _create_layout(self) -> None:
        charts = QWidget()
        charts.setLayout(chart_layout := create_vbox(self.mean_chart, self.count_chart, spacing=0))
        chart_layout.setStretch(0, 3)
        chart_layout.setStretch(1, 2)
        self.page_stack = QStackedWidget()
        self.page_stack.addWidget(charts)
        self.page_stack.addWidget(self.table_view)
        summary_layout = create_hbox(
            self.summary_label,
            self.drag_hint_label,
            self.class_combo,
            self.period_combo,
            self.table_button,
        )
        summary_layout.setStretch(0, 1)
        layout = create_vbox(
            summary_layout, self.page_stack, *self.step_controls, self.lag_controls
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _update_step_controls(self) -> None:
        profile, config = self.profile, self.session.editable_config
        if profile and (self._is_draft or profile.name not in self.session.column_types):
            profile = None
        for controls in self.step_controls:
            controls.set_profile(profile if profile and profile.name != config.target else None)
        if profile and config.target:
            self.lag_controls.set_column(profile.name)
        else:
            self.lag_controls.hide()
        for chart in (self.mean_chart, self.count_chart):
            chart.is_editable = self.bin_controls.profile is not None
            chart.min_step = float(bool(profile and profile.numeric and profile.numeric.is_integer))
        self.drag_hint_label.setVisible(
            self.table_model.is_editable and self.class_combo.isHidden()
        )
        self.table_view.viewport().update()
        self._display_charts()

    def _toggle_table(self) -> None:
        self._is_table_preferred = not self._is_table_preferred
        self._update_page()

    def _update_page(self) -> None:
        self.table_button.setText("Show chart" if self._is_table_preferred else "Show table")
        self.page_stack.setCurrentIndex(int(self._is_table_preferred or self._plot is None))

    def _display_charts(
        self, cut_points: tuple[float, ...] | None = None, dragged_value: float | None = None
    ) -> None:
        plot = self._plot
        cut_points = cut_points or (self.profile and self.profile.cut_points) or ()
        mean_figure = plot.build_mean_figure(self.effect) if plot else None
        self.mean_chart.setVisible(mean_figure is not None)
        self.mean_chart.display_figure(mean_figure, cut_points, dragged_value)
        self.count_chart.display_figure(
            plot.count_figure if plot else None, cut_points, dragged_value
        )

    def _describe_group(self, group_index: int) -> str:
        assert self.profile
        rows = format_count(int(self.profile.row_counts[group_index]), "row")
        return f"{self.profile.groups.labels[group_index]}: {rows}"
