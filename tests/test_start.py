"""Start-up: the program in a subprocess, and the installation steps of start.py."""

import ast
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

import start

DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM")
# Python reports each use of a socket to an audit hook. Qt could use one only through QtNetwork.
SOCKET_AUDIT_CODE = """
sys.modules["PySide6.QtNetwork"] = None
@sys.addaudithook
def report_socket_event(event, _):
    if event.startswith("socket.") and event != "socket.gethostname":  # gethostname is local
        print("NETWORK", event)
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="specific to Linux")


@pytest.fixture
def run_regdesk(tmp_path):
    def run_program(*arguments, setup_code="", **variables):
        environment = {
            name: value for name, value in os.environ.items() if name not in DISPLAY_VARIABLES
        }
        environment["XDG_CONFIG_HOME"] = str(tmp_path / "config")
        environment["XDG_DATA_HOME"] = str(tmp_path / "data")
        code = f"import sys\n{setup_code}\nfrom regdesk.__main__ import main\nsys.exit(main())"
        return subprocess.run(
            [sys.executable, "-c", code, *arguments],
            env=environment | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    return run_program


def test_self_test_passes_without_using_sockets_or_settings(run_regdesk, tmp_path):
    process = run_regdesk("self-test", setup_code=SOCKET_AUDIT_CODE)
    assert process.returncode == 0, process.stderr
    assert "ok      draw the window" in process.stdout
    assert "NETWORK" not in process.stdout
    assert not (tmp_path / "config").exists()


def test_audit_hook_detects_socket_creation(run_regdesk):
    setup_code = f"{SOCKET_AUDIT_CODE}import socket; socket.socket()"
    assert "NETWORK" in run_regdesk("--version", setup_code=setup_code).stdout


@pytest.mark.parametrize(
    ("fault_code", "expected_error"),
    [
        ("sys.modules['regdesk.gui.scoring_dialog'] = None", "regdesk.gui.scoring_dialog"),
        (
            "from regdesk.plotting.marks import LineMark; LineMark.paint = lambda *_: None",
            "not drawn",
        ),
        (
            "from regdesk.gui.tabs.fit_tab import FitTab; FitTab.display_view_data = None",
            "TypeError",
        ),
        (
            "from regdesk.common import resources; resources.MANUAL_DIRECTORY /= 'missing'",
            "guide is missing",
        ),
    ],
    ids=["missing_module", "unpainted_curve", "tab_exception", "missing_manual"],
)
def test_self_test_detects_window_fault(run_regdesk, fault_code, expected_error):
    skip_other_checks = "from regdesk.cli import self_test; self_test.build_checks = dict"
    process = run_regdesk("self-test", setup_code=f"{fault_code}\n{skip_other_checks}")
    assert process.returncode == 1
    assert "FAILED  draw the window" in process.stdout
    assert expected_error in process.stderr


@linux_only
def test_missing_display_is_reported(run_regdesk):
    process = run_regdesk()
    assert process.returncode == 2
    assert "there is no display" in process.stderr
    assert "regdesk fit" in process.stderr


@linux_only
@pytest.mark.parametrize(
    ("library_name", "package_name"),
    [("libxcb-cursor.so.0", "libxcb-cursor0"), ("libEGL.so.1", "libegl1")],
    ids=["platform_plugin", "qt_import"],
)
def test_missing_library_is_reported_with_its_package(
    run_regdesk, tmp_path, library_name, package_name
):
    (tmp_path / library_name).touch()  # shadows the real library, and cannot be loaded
    process = run_regdesk(LD_LIBRARY_PATH=str(tmp_path))
    assert process.returncode == 2
    assert f"missing: {library_name}." in process.stderr
    assert f"apt-get install {package_name}\n" in process.stderr
    assert "Traceback" not in process.stderr


def test_start_script_rejects_old_python_before_importing_regdesk():
    source = (start.PROJECT_ROOT / "start.py").read_text()
    ast.parse(source, feature_version=(3, 7))
    setup_code = "import sys; sys.version_info = (3, 14); sys.modules['regdesk'] = None"
    process = subprocess.run(
        [sys.executable, "-c", f"{setup_code}\n{source}"], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.startswith("RegDesk requires Python 3.15")


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Mock a system with apt, on which start.py executes no command."""
    system = Mock(programs={"apt-get"})
    system.call.return_value = 0
    monkeypatch.setattr(start, "VENV_DIRECTORY", tmp_path)
    monkeypatch.setattr(start, "find_missing_libraries", dict)
    monkeypatch.setattr(start, "find_spec", system.find_spec)
    monkeypatch.setattr(start, "subprocess", Mock(call=system.call))
    monkeypatch.setattr(start, "venv", Mock(create=system.create_venv))
    monkeypatch.setattr(
        start, "shutil", Mock(which=lambda name: name if name in system.programs else None)
    )
    return system


def get_commands(system):
    return [" ".join(map(str, call.args[0])) for call in system.call.call_args_list]


@linux_only
def test_missing_venv_package_is_installed_with_apt_before_pip(system):
    system.find_spec.return_value = None
    start.install_project("")
    _, apt_command, pip_command = get_commands(system)
    assert "apt-get install" in apt_command
    assert apt_command.endswith(f" python{start.PYTHON_VERSION}-venv")
    assert "pip install" in pip_command


@linux_only
def test_failed_installation_is_not_recorded(system):
    system.call.return_value = 1
    with pytest.raises(SystemExit, match="pip's output"):
        start.install_project("")
    assert not list(start.VENV_DIRECTORY.iterdir())


@linux_only
def test_repeated_installation_runs_no_command(system):
    start.install_project("")
    system.find_spec.return_value = None
    start.install_project("")
    (pip_command,) = get_commands(system)
    assert "pip install" in pip_command


@pytest.mark.parametrize(
    ("venv_version", "is_replaced"), [("3.11", True), (start.PYTHON_VERSION, False)]
)
def test_venv_of_another_python_version_is_replaced(system, venv_version, is_replaced):
    (start.VENV_DIRECTORY / "pyvenv.cfg").write_text(f"version = {venv_version}.1\n")
    start.create_venv()
    assert system.create_venv.call_args.kwargs["clear"] is is_replaced
