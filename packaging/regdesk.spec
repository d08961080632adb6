"""The PyInstaller spec for all platforms. build.py runs it."""

import os
import sys
from pathlib import Path

from PIL import Image
from PyInstaller.depend.bindepend import resolve_library_path
from PyInstaller.utils.hooks import collect_data_files, collect_submodules
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

from regdesk.common.resources import RESOURCE_DIRECTORY, THIRD_PARTY_NOTICES_PATH
from regdesk.common.version import VERSION
from regdesk.gui.system_libraries import QT_LIBRARY_PACKAGES, X11_LIBRARY_PACKAGES

sys.path.append(SPECPATH)
from license_notices import generate_notices

IS_WINDOWS = sys.platform == "win32"
IS_MACOS = sys.platform == "darwin"
UNUSED_SCIPY_MODULES = "cluster integrate interpolate io ndimage signal stats"
EXCLUDED_MODULES = [
    *("PySide6.QtNetwork", "ssl", "_ssl", "_hashlib"),  # hashlib has fallbacks without OpenSSL
    *("PIL", "setuptools", "pkg_resources", "tkinter", "readline", "curses", "pydoc_data"),
    *(f"scipy.{name}" for name in UNUSED_SCIPY_MODULES.split()),
]
# Qt links to these, and PyInstaller omits them because graphics drivers require the system's
# copies. RegDesk loads no driver, so bundling them leaves glibc as its only system dependency.
LINUX_GRAPHICS_LIBRARIES = "libEGL.so.1 libGL.so.1 libGLX.so.0 libGLdispatch.so.0 libxcb.so.1"
TABLE_EXTENSIONS = ["csv", "tsv", "txt", "dat", "data", "xlsx", "xlsm", "xls", "ods"]


def render_icon() -> str:
    """Render the icon and return the path of the PNG, which PyInstaller converts."""
    reader = QImageReader(str(RESOURCE_DIRECTORY / "icons" / "regdesk.svg"))
    reader.setScaledSize(QSize(1024, 1024))
    png_path = str(Path(workpath, "regdesk.png"))
    if not reader.read().save(png_path):
        sys.exit(f"Cannot render the icon to {png_path}: {reader.errorString()}")
    Image.open(png_path).save(Path(workpath, "regdesk.ico"))  # for the Windows installer
    return png_path


def collect_system_libraries() -> list[tuple[str, str]]:
    """Return the source path and destination directory of each system library to bundle."""
    if sys.platform != "linux":
        return []
    binaries = []
    for name in {*LINUX_GRAPHICS_LIBRARIES.split(), *QT_LIBRARY_PACKAGES, *X11_LIBRARY_PACKAGES}:
        if not (path := resolve_library_path(name)):
            sys.exit(f"The bundle includes {name}, which is not installed.")
        binaries.append((path, "."))
    return binaries


analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    binaries=collect_system_libraries(),
    datas=collect_data_files("regdesk"),
    # Also covers modules that are imported by name, as the self-test does.
    hiddenimports=collect_submodules("regdesk", on_error="raise"),
    excludes=EXCLUDED_MODULES,
)
notices_path = Path(workpath, THIRD_PARTY_NOTICES_PATH.name)
notices_path.write_text(generate_notices(path for _, path, _ in analysis.pure + analysis.binaries))
notices_destination = Path("regdesk", RESOURCE_DIRECTORY.name, notices_path.name)
analysis.datas.append((str(notices_destination), str(notices_path), "DATA"))

module_archive = PYZ(analysis.pure)
icon_path = render_icon() if IS_WINDOWS or IS_MACOS else None
# A Windows executable is either windowed or a console program, so Windows gets one of each.
has_console_by_name = (
    {"RegDesk": False, "console": True} if IS_WINDOWS else {"regdesk": not IS_MACOS}
)
executables = [
    EXE(
        module_archive,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=has_console,
        icon=icon_path,
        codesign_identity=os.environ.get("MACOS_SIGNING_IDENTITY") or None,
    )
    for name, has_console in has_console_by_name.items()
]
collection = COLLECT(*executables, analysis.binaries, analysis.datas, name="RegDesk")

if IS_MACOS:
    BUNDLE(
        collection,
        name="RegDesk.app",
        icon=icon_path,
        version=VERSION,
        bundle_identifier="regdesk.RegDesk",
        info_plist={
            "NSPrincipalClass": "NSApplication",
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": name,
                    "CFBundleTypeExtensions": extensions,
                    "CFBundleTypeRole": role,
                    "LSHandlerRank": rank,
                }
                for name, extensions, role, rank in (
                    ("RegDesk project", ["regdesk"], "Editor", "Owner"),
                    ("Table", TABLE_EXTENSIONS, "Viewer", "Alternate"),
                )
            ],
        },
    )
