"""The panels and tabs of an open table. Importing this module loads NumPy, pandas and SciPy."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLayout, QScrollArea, QSplitter, QTabWidget, QWidget

from regdesk.gui.panels.coefficient_panel import CoefficientPanel
from regdesk.gui.panels.data_panel import DataPanel
from regdesk.gui.panels.lambda_control import LambdaControl
from regdesk.gui.panels.model_panel import ModelPanel
from regdesk.gui.panels.score_panel import ScorePanel
from regdesk.gui.prepare.prepare_tab import PrepareTab
from regdesk.gui.session import Session
from regdesk.gui.tabs.compare_tab import CompareTab
from regdesk.gui.tabs.diagnose_tab import DiagnoseTab
from regdesk.gui.tabs.explain_tab import ExplainTab
from regdesk.gui.tabs.fit_tab import FitTab
from regdesk.gui.tabs.selection_tab import SelectionTab
from regdesk.gui.tabs.table_tab import TableTab
from regdesk.gui.tabs.training_tab import TrainingTab
from regdesk.gui.tabs.tune_tab import TuneTab
from regdesk.gui.tabs.what_if_tab import WhatIfTab
from regdesk.gui.widgets import (
    CardFrame,
    MessageBanner,
    StaleOverlay,
    create_button,
    create_hbox,
    create_vbox,
)

TAB_FACTORIES: frozendict[str, Callable[[Session], QWidget]] = frozendict(
    {
        "Prepare": PrepareTab,
        "Tune": TuneTab,
        "Select": SelectionTab,
        "Fit": FitTab,
        "Training": TrainingTab,
        "Diagnose": DiagnoseTab,
        "Explain": ExplainTab,
        "What if": WhatIfTab,
        "Compare": CompareTab,
        "Table": TableTab,
    }
)
TAB_NAMES = tuple(TAB_FACTORIES)
SIDEBAR_STRETCH_FACTOR = 5
STALE_OVERLAY_DELAY_MS = 200  # a task that finishes sooner dims nothing


class Workspace(QSplitter):
    def __init__(self, session: Session) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=8)
        self.session = session
        self.data_panel = DataPanel(session)
        self.model_panel = ModelPanel(session)
        self.lambda_control = LambdaControl(session)
        self.score_panel = ScorePanel(session)
        self.coefficient_panel = CoefficientPanel(session)
        self.tab_widget = QTabWidget()
        self.tab_widget.setAccessibleName("Views")
        self._tabs_by_name: dict[str, QWidget] = {}
        self._page_layouts = {name: create_vbox() for name in TAB_NAMES}
        for name, layout in self._page_layouts.items():
            self.tab_widget.addTab(_create_scrollable_page(layout), name)
        self.undo_button = create_button(
            "Undo", "Undo the last change.", session.undo_stack.undo, "link"
        )
        self.status_banner = MessageBanner(self.undo_button)
        self._build_layout()
        self._tab_overlay = StaleOverlay(self.tab_widget)
        self._panel_overlays = [
            StaleOverlay(self.score_panel),
            StaleOverlay(self.coefficient_panel),
        ]
        self._overlay_timer = QTimer(self, singleShot=True, interval=STALE_OVERLAY_DELAY_MS)
        self._overlay_timer.timeout.connect(self._update_overlays)
        self._had_target = False
        self._selection_strategy: str | None = None

        self.tab_widget.currentChanged.connect(lambda index: self.show_tab(TAB_NAMES[index]))
        self.tab_widget.currentChanged.connect(self._schedule_overlay_update)
        session.state_changed.connect(self._sync_with_session)
        session.result_changed.connect(self._sync_with_session)
        session.rows_requested.connect(self._show_rows)
        session.profile_requested.connect(self._show_profile)
        session.document_reset.connect(lambda: self.show_tab("Tune"))
        for runner in (session.fit_runner, session.view_runner):
            runner.busy_changed.connect(self._schedule_overlay_update)
        self.show_tab("Tune")

    def show_tab(self, tab_name: str) -> QWidget:
        """Make the tab `tab_name` current and return it, creating it on first use."""
        if tab_name not in self._tabs_by_name:
            self._tabs_by_name[tab_name] = TAB_FACTORIES[tab_name](self.session)
            self._page_layouts[tab_name].addWidget(self._tabs_by_name[tab_name])
        self.tab_widget.setCurrentIndex(TAB_NAMES.index(tab_name))
        return self._tabs_by_name[tab_name]

    @property
    def _current_tab_name(self) -> str:
        return TAB_NAMES[self.tab_widget.currentIndex()]

    def _build_layout(self) -> None:
        banner_row = create_hbox(self.status_banner)
        banner_row.setContentsMargins(10, 0, 10, 0)
        lambda_row = create_hbox(self.lambda_control)
        lambda_row.setContentsMargins(12, 0, 12, 0)
        center = CardFrame()
        center_layout = center.set_contents(self.tab_widget, banner_row, lambda_row)
        center_layout.setContentsMargins(1, 2, 1, 10)
        center_layout.setStretch(0, 1)
        left = _create_sidebar(self.data_panel, self.model_panel, stretch_index=0)
        right = _create_sidebar(self.score_panel, self.coefficient_panel, stretch_index=1)
        for index, pane in enumerate((left, center, right)):
            self.addWidget(pane)
            self.setStretchFactor(index, 1 if pane is center else 0)
        self.setSizes([304, 630, 336])
        self.setContentsMargins(8, 8, 8, 8)

    def _sync_with_session(self) -> None:
        self._update_banner()
        self._update_current_tab()
        self._schedule_overlay_update()

    def _update_banner(self) -> None:
        fit_error = self.session.fit_error
        self.undo_button.setVisible(fit_error is not None and self.session.undo_stack.canUndo())
        if fit_error:
            self.status_banner.show_message(fit_error, "warning")
        elif not self.session.config:
            self.status_banner.show_message("Choose what to predict, at the top left.", "plain")
        else:
            self.status_banner.hide()

    def _update_current_tab(self) -> None:
        """Show Table until there is a target, then Tune, and Select after each new strategy."""
        has_target = self.session.config is not None
        if not has_target and self._current_tab_name != "Prepare":
            self.show_tab("Table")
            self.data_panel.target_combo.setFocus(Qt.FocusReason.OtherFocusReason)
        elif has_target and not self._had_target:
            self.show_tab("Tune")
        self._had_target = has_target

        result = self.session.result
        selection = result.validated_path.selection if result else None
        if has_target and not selection and self._current_tab_name == "Select":
            self.show_tab("Tune")
        self.tab_widget.setTabVisible(TAB_NAMES.index("Select"), selection is not None)
        if selection and selection.strategy != self._selection_strategy:
            self.show_tab("Select")
        self._selection_strategy = selection.strategy if selection else None

    def _show_rows(self, row_indices: Sequence[int], description: str) -> None:
        table_tab = self.show_tab("Table")
        assert isinstance(table_tab, TableTab)
        table_tab.show_rows(row_indices, description)

    def _show_profile(self, column_name: str | None) -> None:
        prepare_tab = self.show_tab("Prepare")
        assert isinstance(prepare_tab, PrepareTab)
        prepare_tab.show_column(column_name)

    def _schedule_overlay_update(self) -> None:
        if not (self.session.fit_runner.is_busy or self.session.view_runner.is_busy):
            self._overlay_timer.stop()
            self._update_overlays()
        elif not self._overlay_timer.isActive():
            self._overlay_timer.start()

    def _update_overlays(self) -> None:
        session, tab_name = self.session, self._current_tab_name
        is_result_stale = session.result is not None and not (
            session.is_result_current or session.is_subsample_result
        )
        is_view_stale = session.view_runner.is_busy and getattr(
            self._tabs_by_name.get(tab_name), "is_view_stale", False
        )
        is_first_fit = session.result is None and session.fit_state.is_fitting
        is_tab_empty = is_first_fit and tab_name not in ("Prepare", "Table")
        self._tab_overlay.caption = "Fitting the model…" if is_tab_empty else ""
        self._tab_overlay.update()
        is_fit_awaited = is_result_stale and tab_name != "Prepare"
        self._tab_overlay.setVisible(is_fit_awaited or is_view_stale or is_tab_empty)
        for overlay in self._panel_overlays:
            overlay.setVisible(is_result_stale)


def _create_sidebar(*panels: QWidget, stretch_index: int) -> QWidget:
    layout = create_vbox(*panels, spacing=8)
    layout.setStretch(stretch_index, SIDEBAR_STRETCH_FACTOR)
    sidebar = QWidget(minimumWidth=264)
    sidebar.setLayout(layout)
    return sidebar


def _create_scrollable_page(layout: QLayout) -> QScrollArea:
    """Wrap `layout` in a scroll area, so that a tab cannot make the window exceed the screen."""
    content = QWidget()
    content.setObjectName("clear")
    content.setLayout(layout)
    page = QScrollArea(widgetResizable=True)
    page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    page.setWidget(content)
    return page
