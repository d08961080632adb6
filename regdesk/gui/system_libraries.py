"""The Linux libraries that Qt needs.

start.py uses this module before any dependency is installed, so it imports only the standard
library.
"""

import ctypes
import sys

# The Debian or Ubuntu package that provides each library.
QT_LIBRARY_PACKAGES = frozendict(
    {
        "libEGL.so.1": "libegl1",
        "libGL.so.1": "libgl1",
        "libdbus-1.so.3": "libdbus-1-3",
        "libfontconfig.so.1": "libfontconfig1",
        "libglib-2.0.so.0": "libglib2.0-0",
        "libxkbcommon.so.0": "libxkbcommon0",
    }
)
X11_LIBRARY_PACKAGES = frozendict(
    {
        "libX11-xcb.so.1": "libx11-xcb1",
        "libxcb-cursor.so.0": "libxcb-cursor0",
        "libxcb-icccm.so.4": "libxcb-icccm4",
        "libxcb-image.so.0": "libxcb-image0",
        "libxcb-keysyms.so.1": "libxcb-keysyms1",
        "libxcb-randr.so.0": "libxcb-randr0",
        "libxcb-render-util.so.0": "libxcb-render-util0",
        "libxcb-shape.so.0": "libxcb-shape0",
        "libxcb-sync.so.1": "libxcb-sync1",
        "libxcb-xfixes.so.0": "libxcb-xfixes0",
        "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    }
)


def find_missing_libraries() -> dict[str, str]:
    """Return the package name of each library that cannot be loaded, by library name."""
    if sys.platform != "linux":
        return {}
    packages = QT_LIBRARY_PACKAGES | X11_LIBRARY_PACKAGES
    return {library: package for library, package in packages.items() if not _can_load(library)}


def format_startup_error(detail: str) -> str:
    """Return why Qt cannot start: the missing libraries if there are any, or else `detail`."""
    if missing_packages := find_missing_libraries():
        detail = (
            f"these libraries are missing: {', '.join(missing_packages)}.\n"
            f"On Debian or Ubuntu, run: sudo apt-get install {' '.join(missing_packages.values())}"
        )
    return f"regdesk: the window cannot open: {detail}\nWithout a window, use “regdesk fit”.\n"


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
