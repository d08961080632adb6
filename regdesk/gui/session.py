"""Adapts `FitState` to Qt signals, the undo stack and task runners. Use it on the UI thread only.

This module is imported before NumPy and pandas, so it calls the pipeline through `worker_tasks`.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from regdesk.common.errors import UserError
from regdesk.common.notices import OptionChange
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ColumnType
from regdesk.config.stages import RecipeConfig, SampleConfig, SplitConfig
from regdesk.gui.document_state import DocumentState
from regdesk.gui.fit_state import FitState, FitStatus
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.task_runner import TaskRunner
lazy from regdesk.gui.worker_tasks import run_fit, run_subsample_fit

if TYPE_CHECKING:
    from regdesk.features.sample import ModelingSample
    from regdesk.pipeline.model_fit import ModelFit

VIEW_CANCELLED_MESSAGE = "The view was cancelled. Open its tab again to draw it."
FIT_SUPERSEDED_MESSAGE = (
    "The model changed before its fit finished, so nothing was exported or scored."
)
UNDO_MERGE_INTERVAL_SECONDS = 1


class DocumentEditCommand(QUndoCommand):
    def __init__(
        self, session: Session, text: str, next_state: DocumentState, mergeable: bool
    ) -> None:
        super().__init__(text)
        self.session = session
        self.previous_state = session.state
        self.next_state = next_state
        self.is_mergeable = mergeable
        self.timestamp = time.monotonic()

    def id(self) -> int:
        return 1 if self.is_mergeable else -1

    def mergeWith(self, other: QUndoCommand, /) -> bool:
        """Merge the edits of a repeating key or a mouse wheel into one undo step."""
        if (
            not isinstance(other, DocumentEditCommand)
            or other.text() != self.text()
            or other.timestamp > self.timestamp + UNDO_MERGE_INTERVAL_SECONDS
        ):
            return False
        self.next_state = other.next_state
        self.timestamp = other.timestamp
        return True

    def redo(self) -> None:
        self.session.apply_state(self.next_state)

    def undo(self) -> None:
        self.session.apply_state(self.previous_state)


class Session(QObject):
    document_reset = Signal()  # another document is about to replace this one
    table_changed = Signal()
    state_changed = Signal()  # controls must reload their values from the document
    result_changed = Signal()  # `result` or `fit_error` has changed
    displayed_result_changed = Signal()  # a new result, or a preview during a drag
    message_posted = Signal(str, bool)  # the text (empty to clear it), and whether it is a warning
    option_change_offered = Signal(object)  # an `OptionChange` for the message just posted
    # Views communicate through these, and never call each other.
    class_index_changed = Signal()
    term_highlighted = Signal(object)  # an index into the path's terms, or None
    rows_requested = Signal(object, str)  # table row indices to show, and their description
    columns_requested = Signal(object)  # column names to show
    column_selected = Signal(str)  # in the column list or the Prepare tab
    profile_requested = Signal(object)  # a column name to profile, or None to write a new column

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.fit_state = FitState()
        self.displayed_result: ModelFit | None = None
        self.class_index = 0  # the displayed class of a multiclass model
        self.undo_stack = QUndoStack(self, undoLimit=500)
        self.fit_runner = TaskRunner(self)
        self.view_runner = TaskRunner(self)
        self.background_runner = TaskRunner(self)
        self.read_runner = TaskRunner(self)
        self.write_runner = TaskRunner(self, cancel_previous=False)
        self._result_callbacks: list[Callable[[ModelFit], None]] = []
        self._preview_timer = QTimer(self, singleShot=True, interval=0)
        self._preview_timer.timeout.connect(self._update_displayed_result)

    @property
    def runners(self) -> list[TaskRunner]:
        """All runners, in the order of their priority in the status bar."""
        return [
            self.read_runner,
            self.fit_runner,
            self.write_runner,
            self.background_runner,
            self.view_runner,
        ]

    @property
    def state(self) -> DocumentState:
        return self.fit_state.document

    @property
    def config(self) -> FitConfig | None:
        """The config of the model. None until a target is chosen."""
        return self.state.config if self.state.has_target else None

    @property
    def editable_config(self) -> FitConfig:
        """`config`, or one with an empty target, which holds a recipe until a target is chosen."""
        return self.state.config or FitConfig(target="")

    @property
    def column_types(self) -> Mapping[str, ColumnType]:
        """Of the table's columns, and then of those that the recipe adds."""
        loaded_table = self.state.loaded_table
        return loaded_table.get_column_types(self.editable_config) if loaded_table else {}

    @property
    def result(self) -> ModelFit | None:
        """The latest fit, which may be of a subsample or of an earlier document."""
        return self.fit_state.result

    @property
    def fit_error(self) -> str | None:
        return self.fit_state.error_message

    @property
    def is_result_current(self) -> bool:
        """Whether `result` is the fit of all rows for the current document."""
        return self.fit_state.status is FitStatus.FITTED

    @property
    def is_subsample_result(self) -> bool:
        return self.fit_state.status is FitStatus.SUBSAMPLE

    def get_fitted_sample(self, config: FitConfig) -> ModelingSample | None:
        """Return the sample of `result`, if `config` selects the same one from the open table."""
        result, loaded_table = self.result, self.state.loaded_table
        if not (result and loaded_table and result.table is loaded_table.table):
            return None
        is_same_sample = all(
            stage.from_config(result.config) == stage.from_config(config)
            for stage in (RecipeConfig, SampleConfig, SplitConfig)
        )
        return result.design.sample if is_same_sample else None

    def list_input_names(self, config: FitConfig | None) -> list[str]:
        """Return the configured inputs, else the fitted inputs, else the expected defaults."""
        if not self.state.loaded_table:
            return []
        if config and config.features is not None:
            return list(config.features)
        if config and (sample := self.get_fitted_sample(config)):
            return list(sample.input_names)
        return self.state.loaded_table.list_default_inputs(config or self.editable_config)

    def reset_state(self, document: DocumentState) -> None:
        """Replace the document, and discard the undo history and the results."""
        self.undo_stack.clear()
        self.document_reset.emit()
        self._switch_document(FitState.load_document(document), is_model_changed=True)
        self.displayed_result_changed.emit()

    def edit_config(self, undo_text: str, mergeable: bool = False, **changes: Any) -> None:
        """Change fields of the config as one undo step. Invalid `changes` post a warning."""
        try:
            config = self.editable_config.replace_fields(**changes).validate_config()
        except UserError as error:
            self.post_message(error.format_message(OPTION_LABELS))
            self.state_changed.emit()
        else:
            self.edit_state(undo_text, mergeable, config=config)

    def apply_option_change(self, change: OptionChange) -> None:
        self.edit_config(change.label, False, **change.options)

    def edit_state(self, undo_text: str, mergeable: bool = False, **changes: Any) -> None:
        """Change fields of the document as one undo step."""
        if (document := replace(self.state, **changes)) != self.state:
            self.undo_stack.push(DocumentEditCommand(self, undo_text, document, mergeable))

    def apply_state(self, document: DocumentState) -> None:
        """Make `document` current without recording an undo step."""
        self._switch_document(
            self.fit_state.change_document(document),
            is_model_changed=not document.has_same_model(self.state),
        )

    def preview_lambda(self, lam: float) -> None:
        """Display a preview at `lam`. Calls between two frames are coalesced."""
        self.fit_state = self.fit_state.drag_lambda(lam)
        self._preview_timer.start()

    def commit_lambda(self, mergeable: bool = False) -> None:
        """End a drag, and write its λ to the config. The preview stays until the fit finishes."""
        lam = self.fit_state.dragged_lambda
        self._preview_timer.stop()
        if lam is None or not self.config:
            self.fit_state = self.fit_state.end_drag()
            self._update_displayed_result()
            return
        self._update_displayed_result()
        self.fit_state = self.fit_state.end_drag()
        self.edit_config("λ", mergeable, lam=lam)
        if not self.fit_state.is_fitting:
            self._update_displayed_result()

    def set_class_index(self, class_index: int) -> None:
        self.class_index = class_index
        self.class_index_changed.emit()

    def request_current_result(self, callback: Callable[[ModelFit], None]) -> None:
        """Call `callback` with the exact result of the current document, once it exists."""
        self._result_callbacks.append(callback)
        self._run_result_callbacks()

    def post_message(self, message: str, is_warning: bool = True) -> None:
        self.message_posted.emit(message, is_warning)

    def cancel_runner(self, runner: TaskRunner) -> None:
        """Cancel the tasks of `runner`. Cancelling a fit restores the last fitted config."""
        runner.cancel_tasks()
        if runner is self.view_runner:
            self.post_message(VIEW_CANCELLED_MESSAGE, is_warning=False)
        elif runner is self.fit_runner:
            self._result_callbacks.clear()
            fallback = self.fit_state.fallback_document
            self.edit_state("Cancel", loaded_table=fallback.loaded_table, config=fallback.config)

    def shut_down(self) -> None:
        self.undo_stack.blockSignals(True)  # it would emit signals from its destructor
        for runner in self.runners:
            runner.shut_down()

    def _set_fit_state(self, fit_state: FitState) -> None:
        """Store `fit_state`, keeping `displayed_result` and `class_index` valid for its result."""
        result = fit_state.result
        if result is not self.result:
            self.displayed_result = result
        if result and self.class_index >= len(result.coefficients):
            self.class_index = 0
        self.fit_state = fit_state

    def _switch_document(self, fit_state: FitState, is_model_changed: bool) -> None:
        is_table_changed = fit_state.document.loaded_table is not self.state.loaded_table
        self._set_fit_state(fit_state)
        if is_table_changed:
            self.table_changed.emit()
        if is_model_changed:
            if self._result_callbacks:  # they were requested for the previous model
                self._result_callbacks.clear()
                self.post_message(FIT_SUPERSEDED_MESSAGE)
            self._handle_status()
        self.state_changed.emit()

    def _handle_status(self) -> None:
        """Start or cancel the fit, and notify the views, as the new status requires."""
        match self.fit_state.status:
            case FitStatus.FITTING:
                assert self.state.loaded_table and self.config
                task = partial(run_subsample_fit, self.state.loaded_table, self.config)
                self.fit_runner.submit_task(task, self._start_full_fit, self._fail_fit)
            case FitStatus.SUBSAMPLE:
                self._update_displayed_result()
            case FitStatus.EMPTY | FitStatus.FITTED | FitStatus.FAILED:
                if self.fit_runner.is_busy:
                    self.fit_runner.cancel_tasks()
                self._publish_result()

    def _start_full_fit(self, subsample_result: ModelFit | None) -> None:
        loaded_table, config = self.state.loaded_table, self.config
        assert loaded_table and config
        self.fit_runner.submit_task(
            partial(run_fit, loaded_table, config),
            partial(self._finish_fit, config),
            self._fail_fit,
        )
        if subsample_result:
            self._set_fit_state(self.fit_state.show_subsample(subsample_result))
            self._publish_result()

    def _finish_fit(self, requested_config: FitConfig, result: ModelFit) -> None:
        self._set_fit_state(self.fit_state.finish_fit(result, requested_config))
        self._handle_status()

    def _fail_fit(self, error_message: str) -> None:
        self._set_fit_state(self.fit_state.fail_fit(error_message))
        self._handle_status()

    def _publish_result(self) -> None:
        self.displayed_result = self.result
        self.result_changed.emit()
        self._update_displayed_result()
        self._run_result_callbacks()

    def _update_displayed_result(self) -> None:
        self.displayed_result = self.fit_state.compute_displayed_result()
        self.displayed_result_changed.emit()

    def _run_result_callbacks(self) -> None:
        if self.fit_state.is_fitting:
            return
        callbacks, self._result_callbacks = self._result_callbacks, []
        if self.is_result_current and (result := self.result):
            for callback in callbacks:
                callback(result)
        elif callbacks:
            reason = self.fit_error or "Choose what to predict."
            self.post_message(f"There is no model to use. {reason}")
