"""The Prepare tab: the profile of one column with its steps, or the list of all steps."""

from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from regdesk.analysis.column_profile import ColumnProfile, compute_column_profile
from regdesk.config.fit_config import FitConfig
from regdesk.expressions.nodes import CalendarPart
from regdesk.gui.panels.column_menu import create_column_menu
from regdesk.gui.prepare.formula_editor import (
    FormulaEditor,
    create_syntax_table,
    format_formula_preview,
)
from regdesk.gui.prepare.profile_view import ProfileView
from regdesk.gui.prepare.recipe_list import RecipeList
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import TAB_MARGINS_PIXELS
from regdesk.gui.widgets import (
    CompactComboBox,
    ElidedLabel,
    StaleOverlay,
    create_button,
    create_hbox,
    create_vbox,
    repolish_widget,
)
from regdesk.gui.worker_tasks import get_prepared_table
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table import Table

REFRESH_DELAY_MS = 200  # a profile waits this long for more typing, or for a running fit


class _ProfileData(NamedTuple):
    profile: ColumnProfile
    formula_preview: str


@dataclass(frozen=True)
class _ProfileRequest:
    """Two requests are equal if they differ only in λ."""

    table: Table
    column_name: str
    cache_key: tuple[object, ...]
    is_draft: bool
    is_result_current: bool
    class_index: int
    period: CalendarPart | None
    config: FitConfig = field(compare=False)
    result: ModelFit | None = field(compare=False)

    def compute_profile(self) -> _ProfileData:
        table, name = self.table, self.column_name
        if name not in table.frame.columns:
            table = get_prepared_table(table, self.config, self.result)
        profile = compute_column_profile(
            table,
            name,
            self.config,
            self.result,
            is_result_current=self.is_result_current,
            class_index=self.class_index,
            period=self.period,
        )
        preview = format_formula_preview(table, name) if name in self.config.derive else ""
        return _ProfileData(profile, preview)


class PrepareTab(QWidget):
    """Unlike a `LiveTab`, it works without a fit, since a target may be a formula column."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.column_name: str | None = None  # None while a new column is written
        self._request: _ProfileRequest | None = None  # the latest that was submitted
        self._displayed_request: _ProfileRequest | None = None
        self.column_combo = CompactComboBox("Profiled column", "The column that is shown.", 16)
        self.column_combo.setPlaceholderText("New column")
        repolish_widget(self.column_combo, "strong")
        self.role_label = ElidedLabel("muted")
        self.menu_button = create_button(
            "Options", "This column's curves, kind and name.", self._show_column_menu, "link"
        )
        self.new_button = create_button(
            "New column",
            "Compute a column with a formula. (Ctrl+N)",
            lambda: self.show_column(None),
        )
        self.recipe_button = create_button(
            "Recipe", "List the steps that prepare the columns.", self._toggle_recipe
        )
        for button in (self.new_button, self.recipe_button):
            button.setCheckable(True)
        self.formula_editor = FormulaEditor(session)
        self.profile_view = ProfileView(session)
        self.syntax_table = create_syntax_table()
        self._stale_overlay = StaleOverlay(self.profile_view)
        self.recipe_list = RecipeList(session)
        self._create_layout()
        self.refresh_timer = QTimer(self, singleShot=True, interval=REFRESH_DELAY_MS)
        self.refresh_timer.timeout.connect(self._submit_request)
        self._select_default_column()
        self._show_syntax(False)

        self.column_combo.textActivated.connect(self.show_column)
        self.formula_editor.draft_changed.connect(self.refresh_timer.start)
        self.formula_editor.editing_finished.connect(self._finish_formula)
        self.profile_view.period_changed.connect(self._refresh_view)
        session.column_selected.connect(self._select_column)
        session.state_changed.connect(self._refresh_view)
        session.result_changed.connect(self._refresh_view)
        session.class_index_changed.connect(self._refresh_view)
        session.displayed_result_changed.connect(self._display_effect)

    @property
    def is_view_stale(self) -> bool:
        """Whether the displayed profile is not the requested one."""
        return self._request != self._displayed_request and not self.recipe_button.isChecked()

    def show_column(self, column_name: str | None) -> None:
        """Show the profile of `column_name`, or the editor of a new column for None."""
        self.recipe_button.setChecked(False)
        if column_name is None:
            self._select_column(None)
            self.formula_editor.name_edit.setFocus()
        else:
            self.session.column_selected.emit(column_name)

    def showEvent(self, event: QShowEvent, /) -> None:
        self._refresh_view()

    def hideEvent(self, event: QHideEvent, /) -> None:
        """Release the result, which may be large and may soon be stale."""
        if not event.spontaneous():
            self.session.view_runner.cancel_tasks()
            self.refresh_timer.stop()
            self._request = None
            self._clear_profile()

    def _create_layout(self) -> None:
        header = create_hbox(
            self.column_combo,
            self.role_label,
            self.menu_button,
            create_hbox(self.new_button, self.recipe_button, spacing=6),
            spacing=12,
        )
        header.setStretch(1, 1)
        column_page = QWidget()
        page_layout = create_vbox(self.formula_editor, spacing=0)
        for widget in (self.profile_view, self.syntax_table):
            page_layout.addWidget(widget, 1)
        column_page.setLayout(page_layout)
        self.page_stack = QStackedWidget()
        self.page_stack.addWidget(column_page)
        self.page_stack.addWidget(self.recipe_list)
        separator = QFrame()  # between the steps and λ
        separator.setObjectName("separator")
        layout = create_vbox(header, self.page_stack, spacing=4)
        layout.addSpacing(4)
        layout.addWidget(separator)
        layout.setContentsMargins(*TAB_MARGINS_PIXELS)
        self.setLayout(layout)

    def _select_default_column(self) -> None:
        session = self.session
        names = [*session.list_input_names(session.config), *session.column_types]
        self.column_name = next((name for name in names if name in session.column_types), None)

    def _select_column(self, column_name: str | None) -> None:
        displayed = self._displayed_request
        if column_name != self.column_name and displayed and displayed.is_draft:
            self._clear_profile()
        self.column_name = column_name
        self._refresh_view()

    def _toggle_recipe(self) -> None:
        self._refresh_view()
        if self.recipe_button.isChecked():
            self.recipe_list.table_view.setFocus()

    def _finish_formula(self, column_name: str | None) -> None:
        if column_name is None:
            self._select_default_column()
        self.show_column(column_name or self.column_name)

    def _show_column_menu(self) -> None:
        if self.column_name is not None:
            menu = create_column_menu(self, self.session, self.column_name)
            menu.popup(self.menu_button.mapToGlobal(self.menu_button.rect().bottomLeft()))

    def _refresh_view(self) -> None:
        if not (self.isVisible() and self.session.state.loaded_table):
            return
        if self.column_name is not None and self.column_name not in self.session.column_types:
            self._select_default_column()
        self.formula_editor.set_column(self.column_name)
        self._update_header()
        displayed = self._displayed_request
        is_same_column = displayed is not None and displayed.column_name == self.column_name
        if is_same_column and self.session.fit_state.is_fitting:
            self.refresh_timer.start()
        else:
            self._submit_request()

    def _update_header(self) -> None:
        session, name = self.session, self.column_name
        is_recipe_shown = self.recipe_button.isChecked()
        self.page_stack.setCurrentIndex(int(is_recipe_shown))
        step_count = self.recipe_list.update_steps()
        self.recipe_button.setText(f"Recipe ({step_count})" if step_count else "Recipe")
        self.column_combo.set_items(list(session.column_types), name)
        if name is None:
            self.column_combo.setCurrentIndex(-1)
        has_column = name is not None and not is_recipe_shown
        self.new_button.setChecked(name is None and not is_recipe_shown)
        self.menu_button.setVisible(has_column)
        self.role_label.setText(self._describe_role(name) if name and has_column else "")

    def _describe_role(self, name: str) -> str:
        session, config = self.session, self.session.config
        if not config:
            return ""
        role = "an input" if name in session.list_input_names(config) else "not used"
        return config.column_roles.get(name, role)

    def _build_request(self) -> _ProfileRequest | None:
        """Return None if the shown column is a new one without a valid formula."""
        session, draft = self.session, self.formula_editor.valid_draft
        name, config = draft or (self.column_name, session.editable_config)
        if name is None or not (loaded_table := session.state.loaded_table):
            return None
        fit_state = session.fit_state
        result = fit_state.exact_result
        if result and result.table is not loaded_table.table:
            result = None
        return _ProfileRequest(
            loaded_table.table,
            name,
            (config.design_key, result and result.validated_path),
            draft is not None,
            draft is None and fit_state.exact_document.has_same_path(session.state),
            session.class_index if result and session.class_index < len(result.coefficients) else 0,
            self.profile_view.period,
            config,
            result,
        )

    def _submit_request(self) -> None:
        self.refresh_timer.stop()
        request, runner = self._build_request(), self.session.view_runner
        # The preview of a formula stays, dimmed, while further typing makes it invalid.
        displayed, has_error = self._displayed_request, self.formula_editor.has_error
        self._stale_overlay.setVisible(has_error)
        if has_error and displayed and displayed.is_draft:
            return
        is_abandoned = request != self._displayed_request and not runner.is_busy
        if not self.isVisible() or (request and request == self._request and not is_abandoned):
            return
        self._request = request
        if request:
            runner.submit_task(
                request.compute_profile,
                lambda data: self._display_profile(request, data),
                self._display_error,
            )
        else:
            runner.cancel_tasks()
            self._clear_profile()

    def _display_profile(self, request: _ProfileRequest, data: _ProfileData) -> None:
        self._displayed_request = request
        self.formula_editor.show_preview(data.formula_preview)
        self.profile_view.set_profile(data.profile, request.result, request.is_draft)
        self._show_syntax(False)
        self._display_effect()

    def _show_syntax(self, is_visible: bool) -> None:
        self.syntax_table.setVisible(is_visible)
        self.profile_view.setVisible(not is_visible)

    def _display_error(self, message: str) -> None:
        self._clear_profile()
        self._show_syntax(False)
        self.profile_view.summary_label.setText(message)

    def _clear_profile(self) -> None:
        self._displayed_request = None
        self.formula_editor.show_preview("")
        self.profile_view.set_profile(None, None)
        self._show_syntax(self.column_name is None)

    def _display_effect(self) -> None:
        request, result = self._displayed_request, self.session.displayed_result
        profiled_result = request.result if request else None
        if result and profiled_result and result.validated_path is profiled_result.validated_path:
            self.profile_view.display_effect(result)
