"""Rendering in a process that may have no Qt application and no display."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable

from PySide6.QtGui import QGuiApplication

from regdesk.plotting.theme import load_font_family

_application_lock = threading.Lock()


def render_offscreen[T](render: Callable[[], T]) -> T:
    """Call `render` while a Qt application exists, which fonts require.

    An application created here is also shut down here, so the caller can create its own later.
    Qt permanently takes the thread of the first application as its main thread, and a later
    application on another thread hangs. Outside the main thread, `render` therefore runs in a
    subprocess and must be picklable.
    """
    with _application_lock:
        if QGuiApplication.instance():
            return render()
        if threading.current_thread() is threading.main_thread():
            return _render_in_temporary_application(render)
    return _render_in_subprocess(render)


def _render_in_temporary_application[T](render: Callable[[], T]) -> T:
    application = QGuiApplication(["regdesk", "-platform", "offscreen"])
    try:
        return render()
    finally:
        application.shutdown()
        load_font_family.cache_clear()  # shutting down unloads the font


def _render_in_subprocess[T](render: Callable[[], T]) -> T:
    # `multiprocessing` would run the caller's script again.
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output(command, input=pickle.dumps(render), env=environment)
    return pickle.loads(output)


if __name__ == "__main__":
    pickle.dump(_render_in_temporary_application(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
