"""Install RegDesk into .venv, on a machine that has only Python, and run it or its tests.

python3 start.py [ARGUMENTS]         as `regdesk ARGUMENTS`; with none, opens an example
python3 start.py test [ARGUMENTS]    as `pytest ARGUMENTS`
"""

# This file uses only Python 3.6 syntax, so that an old interpreter reaches the version check.
import sys

if sys.version_info < (3, 15):
    sys.exit(f"RegDesk requires Python 3.15 or later; this is Python {sys.version.split()[0]}.")

import os
import shutil
import subprocess
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

from regdesk.gui.system_libraries import find_missing_libraries

PROJECT_ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = PROJECT_ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTHON_VERSION = sysconfig.get_python_version()


def run_or_exit(*command, cwd=None):
    exit_status = subprocess.call(command, cwd=cwd)
    if exit_status:
        sys.exit(exit_status)


def install_apt_packages(packages):
    """Install `packages` if apt is available. Otherwise, the step that needs one reports it."""
    if not packages or not shutil.which("apt-get"):
        return
    sudo_prefix = [] if os.geteuid() == 0 else ["sudo"]
    print(f"Installing {' '.join(packages)}", flush=True)
    run_or_exit(*sudo_prefix, "apt-get", "update", "-qq")
    run_or_exit(*sudo_prefix, "apt-get", "install", "-qq", "--no-install-recommends", *packages)


def create_venv():
    """Create .venv. One that was created by another Python version is replaced."""
    config_path = VENV_DIRECTORY / "pyvenv.cfg"
    is_outdated = (
        config_path.exists() and f"= {PYTHON_VERSION}".encode() not in config_path.read_bytes()
    )
    venv.create(VENV_DIRECTORY, clear=is_outdated, with_pip=True, symlinks=os.name != "nt")


def install_project(extras):
    """Install RegDesk with `extras`. Skip pip if Python and pyproject.toml are unchanged."""
    stamp = PYTHON_VERSION.encode() + (PROJECT_ROOT / "pyproject.toml").read_bytes()
    stamp_path = VENV_DIRECTORY / f"installed{extras}"
    is_installed = stamp_path.exists() and stamp_path.read_bytes() == stamp
    # Debian packages ensurepip separately from the interpreter.
    needs_venv_package = not is_installed and find_spec("ensurepip") is None
    venv_packages = [f"python{PYTHON_VERSION}-venv"] if needs_venv_package else []
    install_apt_packages([*find_missing_libraries().values(), *venv_packages])
    if is_installed:
        return
    create_venv()
    print("Installing RegDesk and its libraries into .venv", flush=True)
    command = [VENV_PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.call(command, cwd=PROJECT_ROOT):
        sys.exit("The installation failed. See pip's output above.")
    stamp_path.write_bytes(stamp)


def main():
    arguments = sys.argv[1:]
    if arguments[:1] == ["test"]:
        install_project("[test]")
        run_or_exit(VENV_PYTHON, "-m", "pytest", *arguments[1:], cwd=PROJECT_ROOT)
    else:
        install_project("")
        run_or_exit(VENV_PYTHON, "-m", "regdesk", *(arguments or ["--example", "houses"]))


if __name__ == "__main__":
    main()
