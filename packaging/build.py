"""Build the bundle for this platform in a fresh environment, self-test it, and write it to dist/.

Requires Python 3.15 with its shared library, a C compiler and a package index; also dpkg on Linux
and NSIS on Windows.
"""

import argparse
import os
import platform
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
PROJECT_ROOT = PACKAGING_DIRECTORY.parent
BUILD_DIRECTORY = PROJECT_ROOT / "build"
DIST_DIRECTORY = PROJECT_ROOT / "dist"
FROZEN_DIRECTORY = BUILD_DIRECTORY / "frozen"
VENV_DIRECTORY = BUILD_DIRECTORY / "env"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION = runpy.run_path(str(PROJECT_ROOT / "regdesk" / "common" / "version.py"))["VERSION"]

# Substrings of the file names to keep, by plugin directory. By default PyInstaller collects every
# Qt plugin, and with them QML, GTK and the network stack.
REQUIRED_QT_PLUGINS = frozendict(
    {
        "iconengines": ["svg"],
        "imageformats": ["svg", "jpeg"],
        "platforminputcontexts": ["compose", "ibus"],
        "platforms": ["offscreen", "xcb", "wayland", "windows", "cocoa"],
        "platformthemes": ["xdgdesktopportal"],
        "wayland-decoration-client": ["bradient"],
        "wayland-shell-integration": ["xdg-shell"],
    }
)


def run_or_exit(*command: str | Path) -> None:
    if exit_status := subprocess.call(command, cwd=BUILD_DIRECTORY):
        sys.exit(f"{command[0]} failed with exit status {exit_status}.")


def create_build_environment() -> None:
    """Install RegDesk as a wheel, so that the bundle and the wheel contain the same files."""
    venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    constraints_path = PACKAGING_DIRECTORY / "constraints.txt"
    constraints = ["--constraint", constraints_path, "--build-constraint", constraints_path]
    requirements = [PROJECT_ROOT, "pyinstaller", "pillow", "spdx"]
    run_or_exit(
        VENV_PYTHON, "-m", "pip", "install", "-q", "--no-compile", *constraints, *requirements
    )


def remove_unused_qt_files() -> None:
    qt_directory = next(VENV_DIRECTORY.glob("**/site-packages/PySide6"))
    for plugin_path in qt_directory.glob("**/plugins/*/*.*"):
        required_names = REQUIRED_QT_PLUGINS.get(plugin_path.parent.name, [])
        if not any(name in plugin_path.name for name in required_names):
            plugin_path.unlink()
    for path in [*qt_directory.glob("**/translations/*.qm"), *qt_directory.glob("opengl32sw.dll")]:
        path.unlink()


def run_pyinstaller() -> None:
    directories = ["--distpath", FROZEN_DIRECTORY, "--workpath", BUILD_DIRECTORY / "work"]
    spec_path = PACKAGING_DIRECTORY / "regdesk.spec"
    run_or_exit(VENV_PYTHON, "-m", "PyInstaller", "--log-level", "WARN", *directories, spec_path)


def create_linux_packages() -> None:
    bundle_directory = FROZEN_DIRECTORY / "RegDesk"
    run_or_exit(bundle_directory / "regdesk", "self-test")
    script_path = PACKAGING_DIRECTORY / "linux" / "create_packages.sh"
    run_or_exit("bash", script_path, bundle_directory, VERSION, DIST_DIRECTORY)


def create_macos_image() -> None:
    app_path = FROZEN_DIRECTORY / "RegDesk.app"
    run_or_exit(app_path / "Contents" / "MacOS" / "regdesk", "self-test")
    image_path = DIST_DIRECTORY / f"RegDesk-{VERSION}-macos-{platform.machine()}.dmg"
    run_or_exit("bash", PACKAGING_DIRECTORY / "macos" / "create_image.sh", app_path, image_path)


def create_windows_packages(include_installer: bool) -> None:
    bundle_directory = FROZEN_DIRECTORY / "RegDesk"
    # A shell resolves .com before .exe, so `regdesk` there runs the console executable.
    console_path = (bundle_directory / "console.exe").rename(bundle_directory / "regdesk.com")
    run_or_exit(console_path, "self-test")
    archive_path = DIST_DIRECTORY / f"RegDesk-{VERSION}-windows-portable"
    shutil.make_archive(str(archive_path), "zip", FROZEN_DIRECTORY, bundle_directory.name)
    if include_installer:
        default_makensis = Path(os.environ["PROGRAMFILES(X86)"], "NSIS/makensis")
        makensis = shutil.which("makensis") or default_makensis
        script_path = PACKAGING_DIRECTORY / "windows" / "installer.nsi"
        run_or_exit(makensis, "-V2", f"-DVERSION={VERSION}", script_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--no-installer", action="store_true", help="on Windows, build only the zip"
    )
    parser.add_argument(
        "--environment-only", action="store_true", help="install into build/env, and stop"
    )
    arguments = parser.parse_args()
    if BUILD_DIRECTORY.exists():
        shutil.rmtree(BUILD_DIRECTORY)
    BUILD_DIRECTORY.mkdir()
    DIST_DIRECTORY.mkdir(exist_ok=True)
    create_build_environment()
    remove_unused_qt_files()
    if arguments.environment_only:
        return
    run_pyinstaller()
    if sys.platform == "win32":
        create_windows_packages(include_installer=not arguments.no_installer)
    elif sys.platform == "darwin":
        create_macos_image()
    else:
        create_linux_packages()
    for artifact_path in sorted(DIST_DIRECTORY.iterdir()):
        print(f"{artifact_path.stat().st_size / 2**20:6.1f} MiB  dist/{artifact_path.name}")


if __name__ == "__main__":
    main()
