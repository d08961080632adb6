"""Time the real window: the frame rate of a λ drag, stalls, Cancel, refits and start-up.

xvfb-run -a -s "-screen 0 1400x900x24" python benchmarks/window.py [SHAPE ...] [--logistic]
    [--levels COUNT]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from synthetic_data import Shape, generate_feature_frame, generate_frame, parse_shape
from timing import FIRST_PAINT_SCRIPT, time_call

from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import DEFAULT_READ_OPTIONS
from regdesk.gui.application import configure_application
from regdesk.gui.document_state import DocumentState
from regdesk.gui.main_window import MainWindow
from regdesk.gui.widgets import SegmentedControl
from regdesk.gui.worker_tasks import build_loaded_table
from regdesk.gui.workspace import TAB_FACTORIES
from regdesk.readers import read_dataframe

FRAME_COUNT = 120
LAUNCH_COUNT = 5
CANCEL_DELAYS_SECONDS = (0, 0.05, 0.2, 0.5, 1.1)
DEFAULT_SHAPES = (Shape(100_000, 50), Shape(1_000_000, 50), Shape(300, 5_000))


class ActionTiming(NamedTuple):
    seconds: float  # until the window is idle
    stall_ms: float  # the longest time for which the event loop was blocked


class DragTiming(NamedTuple):
    frame_seconds: np.ndarray  # (FRAME_COUNT,), each from a mouse move until it is painted
    release: ActionTiming


class WindowBenchmark:
    def __init__(self) -> None:
        self.window = MainWindow()
        self.session = self.window.session
        self.window.show()
        self.max_stall_seconds = 0.0
        self.last_tick_time = time.perf_counter()
        self.drag_count = 0
        self.tick_timer = QTimer(interval=2)
        self.tick_timer.timeout.connect(self.record_tick)
        self.tick_timer.start()
        self.wait_until(self.is_idle)

    def record_tick(self) -> None:
        now = time.perf_counter()
        self.max_stall_seconds = max(self.max_stall_seconds, now - self.last_tick_time)
        self.last_tick_time = now

    def is_idle(self) -> bool:
        # A bootstrap or a learning curve continues during a drag, as it would for a user.
        runners = set(self.session.runners) - {self.session.background_runner}
        return not any(runner.is_busy for runner in runners)

    def wait_until(self, predicate: Callable[[], bool]) -> float:
        """Run the event loop until `predicate` is true, paint, and return the elapsed seconds."""
        start_time = time.perf_counter()
        event_loop = QEventLoop()
        poll_timer = QTimer(interval=1)
        poll_timer.timeout.connect(lambda: predicate() and event_loop.quit())
        poll_timer.start()
        event_loop.exec()
        QApplication.processEvents()
        return time.perf_counter() - start_time

    def time_action(self, action: Callable[[], object]) -> ActionTiming:
        self.max_stall_seconds = 0.0
        start_time = self.last_tick_time = time.perf_counter()
        action()
        self.wait_until(self.is_idle)
        return ActionTiming(time.perf_counter() - start_time, 1000 * self.max_stall_seconds)

    def time_drag(self) -> DragTiming:
        slider = self.window.workspace.lambda_control.slider
        button = Qt.MouseButton.LeftButton
        QTest.mousePress(slider, button, pos=QPoint(20, 10))
        self.drag_count += 1  # each drag ends at a different λ, so that its release must solve
        frame_seconds = []
        for x in np.linspace(24, slider.width() - 20 - 4 * (self.drag_count % 5), FRAME_COUNT):
            start_time = time.perf_counter()
            previous_result = self.session.displayed_result
            QTest.mouseMove(slider, QPoint(int(x), 10))
            while self.session.displayed_result is previous_result:
                QApplication.processEvents()
            QApplication.processEvents()
            frame_seconds.append(time.perf_counter() - start_time)
        release = self.time_action(lambda: QTest.mouseRelease(slider, button, pos=QPoint(200, 10)))
        return DragTiming(np.array(frame_seconds), release)

    def report_first_fit(self, shape: Shape, is_logistic: bool, level_count: int) -> None:
        row_count, input_count, _ = shape
        if level_count:
            frame = generate_feature_frame(
                row_count, input_count, class_count=2 * is_logistic, level_count=level_count
            )
        else:
            frame = generate_frame(row_count, input_count, is_logistic)
        table = read_dataframe(frame)
        loaded_table = build_loaded_table(table, None, DEFAULT_READ_OPTIONS)
        document = DocumentState(loaded_table, FitConfig(target="y"))
        result_times = []

        def record_result_time() -> None:
            if self.session.result:
                result_times.append(time.perf_counter())

        self.session.result_changed.connect(record_result_time)
        start_time = time.perf_counter()
        timing = self.time_action(lambda: self.session.reset_state(document))
        self.session.result_changed.disconnect(record_result_time)
        print(
            f"\n{shape}, {'logistic' if is_logistic else 'linear'}: "
            f"first model {result_times[0] - start_time:.2f} s, "
            f"full fit {timing.seconds:.2f} s, stall {timing.stall_ms:.0f} ms\n"
        )

    def report_view(self, label: str, show_view: Callable[[], object]) -> None:
        opening = self.time_action(show_view)
        frame_seconds, release = self.time_drag()
        print(
            f"| {label} | {opening.seconds:.2f} | {1 / frame_seconds.mean():.0f} "
            f"| {1000 * np.quantile(frame_seconds, 0.95):.1f} | {release.seconds:.2f} "
            f"| {max(opening.stall_ms, release.stall_ms):.0f} |",
            flush=True,
        )

    def report_tabs(self) -> None:
        show_tab = self.window.workspace.show_tab
        self.time_action(self.window.window_actions.actions_by_name["Pin model"].trigger)
        print("| Tab | Opens in (s) | Frames/s | 95th pct frame (ms) | Release (s) | Stall (ms) |")
        print("|---|---|---|---|---|---|")
        for tab_name in TAB_FACTORIES:
            if tab_name == "Select":  # hidden unless a selection method is chosen
                continue
            self.report_view(tab_name, partial(show_tab, tab_name))
            if page_selector := show_tab(tab_name).findChild(SegmentedControl):
                buttons = [
                    button for button in page_selector.buttons.values() if button.isVisible()
                ]
                for button in buttons[1:]:
                    self.report_view(f"{tab_name}: {button.text()}", button.click)
                if buttons:
                    self.time_action(buttons[0].click)
        self.time_action(partial(show_tab, "Tune"))

    def report_refits(self, input_count: int) -> None:
        changes_by_label = {
            "Unticking a column": {
                "features": tuple(f"x{index}" for index in range(1, input_count))
            },
            "A penalty factor": {"penalty_factors": {"x1": 5.0}},
        }
        print()
        for label, changes in changes_by_label.items():
            timing = self.time_action(partial(self.session.edit_config, "Benchmark", **changes))
            print(f"{label}: {1000 * timing.seconds:.0f} ms, stall {timing.stall_ms:.0f} ms")

    def report_cancellation(self) -> None:
        """Print the maximum time from Cancel until the worker is free, over several delays."""
        runner = self.session.fit_runner
        latencies = []
        for seed, delay_seconds in enumerate(CANCEL_DELAYS_SECONDS, start=1):
            self.session.edit_config("Benchmark", l1_ratio=0.5, seed=seed)
            deadline = time.perf_counter() + delay_seconds
            self.wait_until(lambda deadline=deadline: time.perf_counter() > deadline)
            if runner.is_busy:
                self.session.cancel_runner(runner)
                # This empty task finishes only after the cancelled one has left the worker.
                runner.submit_task(lambda: None, lambda _: None, print)
                latencies.append(self.wait_until(lambda: not runner.is_busy))
            self.session.edit_config("Benchmark", l1_ratio=0.0, seed=0)
            self.wait_until(self.is_idle)
        print(f"Cancel: {1000 * max(latencies, default=np.nan):.0f} ms", flush=True)

    def shut_down(self) -> None:
        self.session.shut_down()
        self.window.document_controller.autosave_manager.shut_down()


def measure_launch_seconds() -> float:
    command = [sys.executable, "-c", FIRST_PAINT_SCRIPT]
    launch_program = partial(subprocess.run, command, check=True, timeout=60)
    return np.median([time_call(launch_program).seconds for _ in range(LAUNCH_COUNT)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="ROWSxINPUTS")
    parser.add_argument("--logistic", action="store_true")
    parser.add_argument("--levels", type=int, default=0, help="add a category with this many")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as settings_directory:
        os.environ |= {"XDG_CONFIG_HOME": settings_directory, "XDG_DATA_HOME": settings_directory}
        print(f"Launch to first paint: {measure_launch_seconds():.2f} s")
        application = QApplication([])
        configure_application(application)
        benchmark = WindowBenchmark()
        try:
            for shape in arguments.shapes or DEFAULT_SHAPES:
                benchmark.report_first_fit(shape, arguments.logistic, arguments.levels)
                benchmark.report_tabs()
                benchmark.report_refits(shape.input_count)
                benchmark.report_cancellation()
        finally:
            benchmark.shut_down()


if __name__ == "__main__":
    main()
