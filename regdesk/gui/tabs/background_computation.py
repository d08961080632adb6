"""A slow, optional computation that runs in the background while a tab needs its result."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from regdesk.gui.session import Session


class BackgroundComputation[T](QObject):
    finished = Signal()

    def __init__(self, session: Session, parent: QObject, display_name: str) -> None:
        super().__init__(parent)
        self.session = session
        self.display_name = display_name
        self._cache_key: object = None
        self._result: T | str | None = None
        session.background_runner.busy_changed.connect(self._detect_cancellation)
        session.displayed_result_changed.connect(self._cancel_during_drag)

    def request_result(self, cache_key: object, compute_result: Callable[[], T]) -> T | str:
        """Return the result or a status message. A new `cache_key` starts `compute_result`."""
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._result = None
            runner = self.session.background_runner
            runner.submit_task(compute_result, self._store_result, self._store_result)
        return f"{self.display_name} is being computed…" if self._result is None else self._result

    def discard_result(self) -> None:
        was_running = self._is_running
        self._cache_key = self._result = None
        if was_running:
            self.session.background_runner.cancel_tasks()

    @property
    def _is_running(self) -> bool:
        return self._cache_key is not None and self._result is None

    def _store_result(self, result: T | str) -> None:
        self._result = result
        self.finished.emit()

    def _cancel_during_drag(self) -> None:
        """Free the CPU for previews. The tab requests the result again when the drag ends."""
        displayed_result = self.session.displayed_result
        if self._is_running and displayed_result and not displayed_result.is_exact:
            self.discard_result()

    def _detect_cancellation(self) -> None:
        if self._is_running and not self.session.background_runner.is_busy:
            self._store_result(f"{self.display_name} was cancelled.")
