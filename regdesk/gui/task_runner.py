"""A long-lived worker thread that runs tasks and delivers their results on the UI thread."""

from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from regdesk.common.progress import CancelledError, ProgressState, observe_progress
from regdesk.gui.error_reporting import report_error

THREAD_STACK_BYTES = 16 << 20  # LAPACK overflows the 512 KB that macOS gives a thread


@dataclass(eq=False)
class QueuedTask:
    function: Callable[[], Any]
    on_success: Callable[[Any], object]
    on_failure: Callable[[str], None]
    is_cancelled: bool = False
    progress: ProgressState = field(default_factory=ProgressState)
    return_value: Any = None
    error_message: str | None = None

    def record_progress(self, progress: ProgressState) -> None:
        """Listen to `report_progress`. Raising here is the only way that a task is stopped."""
        self.progress = progress
        if self.is_cancelled:
            raise CancelledError


class TaskRunner(QThread):
    """Call its methods on the UI thread only. It calls `on_success` and `on_failure` there."""

    busy_changed = Signal()
    _task_finished = Signal()

    def __init__(self, parent: QObject, cancel_previous: bool = True) -> None:
        """With `cancel_previous`, a new task cancels the earlier ones; else all run in order."""
        super().__init__(parent)
        self._cancel_previous = cancel_previous
        self._input_queue: SimpleQueue[QueuedTask | None] = SimpleQueue()
        self._output_queue: SimpleQueue[QueuedTask] = SimpleQueue()
        self._active_tasks: list[QueuedTask] = []
        # A QObject's method runs on that object's thread. A lambda would run on the worker.
        self._task_finished.connect(self._deliver_result)
        self.setStackSize(THREAD_STACK_BYTES)
        self.start()

    @property
    def is_busy(self) -> bool:
        return bool(self._active_tasks)

    @property
    def progress(self) -> ProgressState | None:
        return self._active_tasks[0].progress if self._active_tasks else None

    def submit_task[T](
        self,
        function: Callable[[], T],
        on_success: Callable[[T], object],
        on_failure: Callable[[str], None],
    ) -> None:
        """Queue `function`. `on_failure` receives an error message for the user."""
        if self._cancel_previous:
            self._mark_tasks_cancelled()
        task = QueuedTask(function, on_success, on_failure)
        self._active_tasks.append(task)
        self._input_queue.put(task)
        self.busy_changed.emit()

    def cancel_tasks(self) -> None:
        """Suppress all callbacks at once. A running task stops at its next `report_progress`."""
        self._mark_tasks_cancelled()
        self.busy_changed.emit()

    def shut_down(self) -> None:
        """Stop the thread. Without `cancel_previous`, tasks finish first, as they write files."""
        if self._cancel_previous:
            self._mark_tasks_cancelled()
        self._input_queue.put(None)
        self.wait()  # Qt aborts the process if a running QThread is destroyed

    def run(self) -> None:
        while task := self._input_queue.get():
            try:
                with observe_progress(task.record_progress):
                    task.record_progress(task.progress)  # it may have been cancelled in the queue
                    task.return_value = task.function()
            except CancelledError:
                pass
            except Exception as error:
                task.error_message = report_error(error)
            self._output_queue.put(task)
            del task  # so that an idle thread holds no reference to a result
            self._task_finished.emit()

    def _mark_tasks_cancelled(self) -> None:
        while self._active_tasks:
            self._active_tasks.pop().is_cancelled = True

    def _deliver_result(self) -> None:
        task = self._output_queue.get()
        if task.is_cancelled:
            return
        self._active_tasks.remove(task)
        if task.error_message is None:
            task.on_success(task.return_value)
        else:
            task.on_failure(task.error_message)
        self.busy_changed.emit()
