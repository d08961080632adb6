"""The Select tab: the steps of a stepwise selection, or the candidates of a search."""

import numpy as np
from PySide6.QtWidgets import QWidget

from regdesk.analysis.scores import convert_to_display_error
from regdesk.common.formatting import format_number
from regdesk.gui.chart_view import ChartView
from regdesk.gui.painted_table import PaintedTableView, TextTableModel
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import TAB_MARGINS_PIXELS
from regdesk.gui.widgets import MessageBanner, create_button, create_vbox
from regdesk.pipeline.selection_result import SelectionResult
from regdesk.plotting.plots.selection import build_selection_figure

SELECTION_BIAS_MESSAGE = (
    "The scores are no longer corrected for model selection, so they may be optimistic."
)


class SelectionTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.selection: SelectionResult | None = None
        self.edit_model_button = create_button(
            "Edit this model",
            "Make it an ordinary model, whose terms you can change.",
            self._convert_to_editable_model,
            "link",
        )
        self.note_banner = MessageBanner(self.edit_model_button)
        self.table_model = TextTableModel()
        self.chart = ChartView(session, self._get_step_label)
        self.table_view = PaintedTableView(self.table_model, "Steps", (54, 76, 44))
        layout = create_vbox(self.note_banner, self.chart, self.table_view)
        layout.setContentsMargins(*TAB_MARGINS_PIXELS)
        layout.setStretch(1, 5)
        layout.setStretch(2, 4)
        self.setLayout(layout)
        self.chart.mark_clicked.connect(self._select_step)
        for signal in (self.table_view.clicked, self.table_view.activated):
            signal.connect(lambda index: self._select_step(index.row()))
        session.result_changed.connect(self._display_selection)
        self._display_selection()

    def _get_step_label(self, step_index: int) -> str:
        return self.selection.steps[step_index].label if self.selection else ""

    def _display_selection(self) -> None:
        result = self.session.result
        self.selection = selection = result.validated_path.selection if result else None
        if not (result and selection):
            return
        figure = build_selection_figure(result.validated_path, selection)
        errors = convert_to_display_error(
            result.validated_path, np.array([step.error for step in selection.steps])
        )
        rows = [
            (
                f"{index}.  {step.label}",
                f"{step.term_count:,}",
                format_number(errors[index], 4),
                "best" if index == selection.best_step_index else "",
            )
            for index, step in enumerate(selection.steps)
        ]
        self.table_model.set_rows((figure.x_axis.label, "Terms", figure.y_axis.label, ""), rows)
        self.table_view.selectRow(selection.selected_step_index)
        self.chart.set_figure(figure)
        self.note_banner.show_message(selection.validation_note, "plain")

    def _select_step(self, step_index: int) -> None:
        if self.session.is_result_current:
            self.session.edit_config("Adopt", step=step_index, lam="min")

    def _convert_to_editable_model(self) -> None:
        config, result = self.session.config, self.session.result
        if not (self.selection and config and result and self.session.is_result_current):
            return
        if config.select != "auto":
            # Without stepwise selection, the λ rule would resolve to a different value.
            config = config.replace_fields(lam=result.lam)
        selected_config = self.selection.build_selected_config(config)
        self.session.edit_state("Edit this model", config=selected_config)
        self.session.post_message(SELECTION_BIAS_MESSAGE, False)
