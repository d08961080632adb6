"""Wall-clock timing. Uses only the standard library, so that peer environments can import it."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

# Runs the program and exits at its first paint event. It patches only Qt, so it works for any
# version of RegDesk.
FIRST_PAINT_SCRIPT = """
import os, runpy
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

class PaintFilter(QObject):
    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            os._exit(0)
        return False

def run_until_paint(application, run_event_loop=QApplication.exec):
    application.installEventFilter(PaintFilter(application))
    return run_event_loop()

QApplication.exec = run_until_paint
runpy.run_module("regdesk", run_name="__main__")
"""


class Timing(NamedTuple):
    seconds: float
    result: Any


def time_call(function: Callable[[], Any]) -> Timing:
    start_time = time.perf_counter()
    result = function()
    return Timing(time.perf_counter() - start_time, result)


def measure_best_time(
    function: Callable[[], Any], budget_seconds: float, after_run: Callable[[], None] = lambda: None
) -> Timing:
    """Return the minimum time of the runs that start within `budget_seconds`, and the last result.

    The first run may include starting workers, so it is repeated unless it took ten budgets.
    """
    durations = []
    while sum(durations) < budget_seconds * (10 if len(durations) < 2 else 1):
        timing = time_call(function)
        durations.append(timing.seconds)
        after_run()
    return Timing(min(durations), timing.result)
