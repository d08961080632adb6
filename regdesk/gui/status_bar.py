"""The status bar: the row count, notices, task progress and solver status."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QProgressBar, QScrollArea, QStatusBar, QWidget

from regdesk.common.formatting import format_count
from regdesk.common.notices import Notice
from regdesk.config.read_options import changes_reading
from regdesk.gui.session import Session
from regdesk.gui.task_runner import TaskRunner
from regdesk.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    escape_menu_text,
    repolish_widget,
    set_help_text,
)
lazy from regdesk.gui.table_reloader import TableReloader
lazy from regdesk.pipeline.fit_status import collect_notices, format_solver_status

PROGRESS_INTERVAL_MS = 120  # a task that finishes sooner shows no progress bar
MAX_LISTED_NOTICE_COUNT = 100
NOTICE_POPUP_WIDTH = 680


class SessionStatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self.session = session
        self.notices: list[Notice] = []
        self.row_count_label = create_label(style_class="muted")
        self.notice_label = ElidedLabel()
        self.solver_status_label = create_label(style_class="muted")
        self.show_notice_button = create_button(
            "Show",
            "Go to the rows or columns concerned.",
            lambda: self.navigate_to_notice(self.notices[0]),
            "link",
        )
        self.option_change_button = create_button(
            "", "", lambda: self._apply_option_change(self.notices[0]), "link"
        )
        self.all_notices_button = create_button(
            "", "List all warnings and automatic changes.", self._show_notice_popup, "link"
        )
        self.progress_label = create_label(style_class="muted")
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedWidth(120)
        self.cancel_button = create_button(
            "Cancel", "Stop this task. (Esc)", self.cancel_active_task, "link"
        )
        self.progress_widget = QWidget(visible=False)
        self.progress_widget.setLayout(
            create_hbox(self.progress_label, self.progress_bar, self.cancel_button)
        )
        layout = create_hbox(
            self.row_count_label,
            self.all_notices_button,
            self.show_notice_button,
            self.option_change_button,
            self.notice_label,
            self.progress_widget,
            self.solver_status_label,
            spacing=14,
        )
        layout.setStretchFactor(self.notice_label, 1)
        layout.setContentsMargins(10, 2, 10, 2)
        content = QWidget()
        content.setLayout(layout)
        self.addPermanentWidget(content, 1)

        self._progress_timer = QTimer(self, interval=PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self._update_progress)
        for runner in session.runners:
            runner.busy_changed.connect(self._update_progress_timer)
        session.result_changed.connect(self._update_labels)
        session.state_changed.connect(self._update_option_change_button)
        self._update_labels()

    def cancel_active_task(self) -> None:
        """Cancel the first busy runner. Skip a view task that is too short to show progress."""
        runner = self._find_busy_runner()
        if runner and (runner is not self.session.view_runner or self.progress_widget.isVisible()):
            self.session.cancel_runner(runner)

    def navigate_to_notice(self, notice: Notice) -> None:
        if len(notice.row_indices):
            self.session.rows_requested.emit(notice.row_indices, notice.text)
        else:
            self.session.columns_requested.emit(notice.column_names)

    def _find_busy_runner(self) -> TaskRunner | None:
        return next((runner for runner in self.session.runners if runner.is_busy), None)

    def _update_progress_timer(self) -> None:
        if not self._find_busy_runner():
            self._progress_timer.stop()
            self._update_progress()
        elif not self._progress_timer.isActive():
            self._progress_timer.start()

    def _update_progress(self) -> None:
        runner = self._find_busy_runner()
        progress = runner.progress if runner else None
        self.progress_widget.setVisible(progress is not None)
        self.solver_status_label.setVisible(progress is None)
        if progress:
            self.progress_label.setText(f"{progress.label[:40] or 'Working'}…")
            self.progress_bar.setMaximum(0 if progress.fraction is None else 100)
            self.progress_bar.setValue(round(100 * (progress.fraction or 0)))

    def _update_labels(self) -> None:
        loaded_table, result = self.session.state.loaded_table, self.session.result
        if result and not self.session.fit_error:
            self.notices = collect_notices(result)
            size = result.design.training_size
            total_text = format_count(len(result.table.frame), "row")
            text = f"{size.table_row_count:,} of {total_text} used"
            if size.is_expanded:
                text += f", as {size.observation_count:,} observations"
            self.row_count_label.setText(text)
            self.solver_status_label.setText(format_solver_status(result))
        else:
            self.notices = list(loaded_table.table.notices) if loaded_table else []
            self.row_count_label.clear()
            self.solver_status_label.clear()
        repolish_widget(
            self.solver_status_label, "warning" if result and not result.is_converged else "muted"
        )

        notice_count = len(self.notices)
        first_notice = self.notices[0] if self.notices else None
        is_warning = first_notice is not None and first_notice.is_warning
        has_location = first_notice is not None and _has_location(first_notice)
        self.notice_label.setText(first_notice.text if first_notice else "")
        repolish_widget(self.notice_label, "warning" if is_warning else "muted")
        self.show_notice_button.setVisible(has_location and notice_count == 1)
        has_undo = first_notice is not None and first_notice.undo is not None
        self.all_notices_button.setVisible(
            notice_count > 1 or has_undo or (is_warning and not has_location)
        )
        self.all_notices_button.setText(format_count(notice_count, "notice"))
        self._update_option_change_button()

    @property
    def _are_notices_current(self) -> bool:
        return self.session.is_result_current or self.session.is_subsample_result

    def _update_option_change_button(self) -> None:
        button = self.option_change_button
        change = self.notices[0].undo if self.notices else None
        button.setVisible(change is not None)
        button.setEnabled(self._are_notices_current or bool(change and changes_reading(change)))
        if change:
            button.setText(escape_menu_text(change.label))
            set_help_text(button, change.label, self.notices[0].text)

    def _apply_option_change(self, notice: Notice) -> None:
        if notice.undo and changes_reading(notice.undo):
            TableReloader(self.session).apply_option_change(notice.undo)
        elif notice.undo and self._are_notices_current:
            self.session.apply_option_change(notice.undo)

    def _show_notice_popup(self) -> None:
        # A QScrollArea as the popup would consume Esc and the outside click that should close it.
        popup = QFrame(self, Qt.WindowType.Popup)
        popup.setObjectName("popup")
        popup.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        notices = self.notices[:MAX_LISTED_NOTICE_COUNT]
        rows = [self._create_notice_row(notice, popup) for notice in notices]
        layout = create_vbox(*rows, spacing=10)
        layout.setContentsMargins(12, 12, 12, 12)
        content = QWidget()
        content.setObjectName("clear")
        content.setLayout(layout)
        scroll_area = QScrollArea(widgetResizable=True)
        popup.setLayout(create_vbox(scroll_area))
        scroll_area.setWidget(content)
        popup.resize(NOTICE_POPUP_WIDTH, min(content.heightForWidth(NOTICE_POPUP_WIDTH) + 2, 440))
        popup.move(self.all_notices_button.mapToGlobal(QPoint(0, -popup.height() - 6)))
        popup.show()
        scroll_area.setFocus()

    def _create_notice_row(self, notice: Notice, popup: QFrame) -> QHBoxLayout:
        style_class = "warning" if notice.is_warning else ""
        row = create_hbox(create_label(notice.text, style_class, word_wrap=True))
        row.setStretch(0, 1)
        if _has_location(notice):
            button = create_button("Show", notice.text, popup.close, "link")
            button.clicked.connect(lambda: self.navigate_to_notice(notice))
            row.addWidget(button)
        if notice.undo:
            button = create_button(notice.undo.label, notice.text, popup.close, "link")
            button.clicked.connect(lambda: self._apply_option_change(notice))
            button.setEnabled(self._are_notices_current)
            row.addWidget(button)
        return row


def _has_location(notice: Notice) -> bool:
    return bool(len(notice.row_indices) or notice.column_names)
