"""The base class of the tabs that update while λ is dragged."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from regdesk.gui.session import Session
from regdesk.gui.widgets import LayoutChild, create_vbox
from regdesk.pipeline.model_fit import ModelFit

TAB_MARGINS_PIXELS = (12, 8, 12, 2)

type ViewBuilder[ViewDataT] = Callable[[ModelFit], ViewDataT]


@dataclass(frozen=True)
class _ViewRequest[ViewOptionsT]:
    result: ModelFit
    options: ViewOptionsT


@dataclass(frozen=True, eq=False)
class _PreparedView[ViewDataT]:
    result: ModelFit
    build_view_data: ViewBuilder[ViewDataT]
    view_data: ViewDataT  # of `result`


class LiveTab[ViewOptionsT: Hashable, ViewDataT](QWidget):
    """A tab that displays the output of a view builder: a function from a fit to view data.

    For each exact result, a worker thread creates the builder and applies it to that result. The
    UI thread applies it to each preview during a drag, so a call must take only a few
    milliseconds. A hidden tab computes nothing.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._request: _ViewRequest[ViewOptionsT] | None = None
        self._prepared_view: _PreparedView[ViewDataT] | None = None
        self._displayed_options: ViewOptionsT | None = None
        session.displayed_result_changed.connect(self.refresh_view)
        session.class_index_changed.connect(self.refresh_view)
        session.view_runner.busy_changed.connect(self._clear_abandoned_view)

    def sync_view_options(self, result: ModelFit) -> ViewOptionsT:
        """Update the tab's controls for the exact `result`, and return their values."""
        raise NotImplementedError

    def create_view_builder(
        self, result: ModelFit, options: ViewOptionsT
    ) -> ViewBuilder[ViewDataT]:
        """Return the builder for `result` and its previews. Runs on a worker: access no widget."""
        raise NotImplementedError

    def display_view_data(self, view_data: ViewDataT | None) -> None:
        raise NotImplementedError

    def release_resources(self) -> None:
        """Discard cached data and cancel computations for the result. Called when hidden."""

    def set_contents(self, *children: LayoutChild, stretch_factors: tuple[int, ...] = ()) -> None:
        layout = create_vbox(*children)
        layout.setContentsMargins(*TAB_MARGINS_PIXELS)
        for index, stretch_factor in enumerate(stretch_factors):
            layout.setStretch(index, stretch_factor)
        self.setLayout(layout)

    @property
    def is_path_stale(self) -> bool:
        """Whether the view is not yet that of the current result's path."""
        result, view = self.session.result, self._prepared_view
        if result is None:
            return False
        return view is None or view.result.validated_path is not result.validated_path

    @property
    def is_view_stale(self) -> bool:
        """Whether the view is of an earlier path, or of other options than the controls show."""
        request = self._request
        return self.is_path_stale or bool(request and request.options != self._displayed_options)

    def refresh_view(self) -> None:
        result, displayed_result = self.session.result, self.session.displayed_result
        self.setEnabled(result is not None)
        if not (result and displayed_result):
            self._request = self._prepared_view = None
            self.display_view_data(None)
            return
        if not self.isVisible():
            return
        if displayed_result.is_exact:
            request = _ViewRequest(result, self.sync_view_options(result))
            if request != self._request:
                self._submit_request(request)
                return
        if (view := self._prepared_view) and not self.is_path_stale:
            if not displayed_result.is_exact:
                self.display_view_data(view.build_view_data(displayed_result))
            elif displayed_result is view.result:
                self.display_view_data(view.view_data)

    def showEvent(self, event: QShowEvent, /) -> None:
        self.refresh_view()

    def hideEvent(self, event: QHideEvent, /) -> None:
        """Release the result, which may be large and may soon be stale."""
        if not event.spontaneous():
            self.session.view_runner.cancel_tasks()
            self._request = self._prepared_view = self._displayed_options = None
            self.release_resources()

    def _clear_abandoned_view(self) -> None:
        """Clear the view if its request was cancelled or failed, since it would stay stale."""
        request, view = self._request, self._prepared_view
        if request is None or self.session.view_runner.is_busy:
            return
        if view is None or view.result is not request.result or self.is_view_stale:
            self._prepared_view = None
            self.display_view_data(None)

    def _submit_request(self, request: _ViewRequest[ViewOptionsT]) -> None:
        result = request.result

        def prepare_view() -> _PreparedView[ViewDataT]:
            build_view_data = self.create_view_builder(result, request.options)
            # Build one preview here, so that the builder's caches are warm before a drag.
            build_view_data(result.interpolate_preview(result.lam or 1.0))
            return _PreparedView(result, build_view_data, build_view_data(result))

        def store_view(view: _PreparedView[ViewDataT]) -> None:
            self._prepared_view = view
            self._displayed_options = request.options
            self.refresh_view()

        self._request = request
        self.session.view_runner.submit_task(prepare_view, store_view, self.session.post_message)
