"""Playback controls for a gradient descent, while it runs and after it has finished."""

import math

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from regdesk.common.formatting import format_parsable
from regdesk.core.solvers.gradient_descent import DescentHistory
from regdesk.gui.session import Session
from regdesk.gui.widgets import ElidedLabel, create_button, create_hbox

PLAYBACK_FRAME_COUNT = 90  # for a complete descent
FRAME_INTERVAL_MS = 33


class DescentPlayer(QWidget):
    """Pausing stops only the playback. The solver continues, so no model is left half-fitted."""

    step_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.descent: DescentHistory | None = None
        self.step_index = 0
        self.is_playing = True
        self.pause_button = create_button(
            "Pause", "Pause or resume the playback of the descent.", self._toggle_playback
        )
        self.pause_button.setFixedWidth(76)
        self.step_button = create_button("Step", "Take one step of the descent.", self._step_once)
        self.restart_button = create_button(
            "Restart", "Go back to θ = 0.", lambda: self._seek_to_step(0)
        )
        self.status_label = ElidedLabel("muted", align_right=True)
        layout = create_hbox(
            self.pause_button, self.step_button, self.restart_button, self.status_label
        )
        layout.setStretch(3, 1)
        self.setLayout(layout)
        self._frame_timer = QTimer(self, interval=FRAME_INTERVAL_MS)
        self._frame_timer.timeout.connect(self._advance_frame)

    @property
    def is_at_end(self) -> bool:
        descent = self.descent
        if descent is None or descent.status == "running":
            return False
        return self.step_index == descent.step_count

    def showEvent(self, event: QShowEvent, /) -> None:
        self._frame_timer.start()
        self._advance_frame()

    def hideEvent(self, event: QHideEvent, /) -> None:
        self._frame_timer.stop()

    def _get_latest_descent(self) -> DescentHistory | None:
        progress, result = self.session.fit_runner.progress, self.session.result
        if progress and isinstance(progress.partial_result, DescentHistory):
            return progress.partial_result
        return result.descent if result else None

    def _advance_frame(self) -> None:
        previous = self.descent
        self.descent = descent = self._get_latest_descent()
        if not descent:
            return
        # All progress reports of one descent have the same `optimal_coefficients` array.
        if not previous or previous.optimal_coefficients is not descent.optimal_coefficients:
            self._seek_to_step(0)
        elif self.is_playing and not self.is_at_end:
            growth_factor = (descent.step_count + 1) ** (1 / PLAYBACK_FRAME_COUNT)
            self._seek_to_step(math.ceil((self.step_index + 1e-9) * growth_factor))

    def _seek_to_step(self, step_index: int) -> None:
        if not (descent := self.descent):
            return
        self.step_index = min(step_index, descent.step_count)
        total = "" if descent.status == "running" else f" of {descent.step_count:,}"
        learning_rate = format_parsable(descent.learning_rate, 3)
        distance = format_parsable(descent.distance_history[self.step_index], 2)
        self.status_label.setText(
            f"Step {self.step_index:,}{total}, α = {learning_rate}, distance {distance}"
        )
        self.pause_button.setText("Pause" if self.is_playing and not self.is_at_end else "Play")
        self.step_button.setEnabled(not self.is_at_end)
        self.step_changed.emit()

    def _toggle_playback(self) -> None:
        self.is_playing = self.is_at_end or not self.is_playing
        self._seek_to_step(0 if self.is_at_end else self.step_index)

    def _step_once(self) -> None:
        self.is_playing = False
        self._seek_to_step(self.step_index + 1)
