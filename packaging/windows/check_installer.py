"""Install silently, self-test, reinstall and uninstall. Runs on Windows or Wine.

This replaces any RegDesk that the user has installed, so run it only on a build machine.
"""

import os
import subprocess
import time
import winreg
from pathlib import Path

INSTALLER_PATH = max(Path(__file__).parents[2].glob("dist/*-setup.exe"), key=os.path.getmtime)
SHORTCUT_PATH = Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/RegDesk.lnk")
UNINSTALL_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\RegDesk"
EXTENSION_KEY = r"Software\Classes\.regdesk"
UNINSTALL_TIMEOUT_SECONDS = 60


def read_registry_value(key_path: str, value_name: str = "") -> str | None:
    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, key_path) as key:
            return winreg.QueryValueEx(key, value_name)[0]
    except FileNotFoundError:
        return None


def check_installer(install_directory: Path, installer_option: str = "") -> None:
    # A single string, because NSIS requires /D without quotes.
    install_command = f'"{INSTALLER_PATH}" /S {installer_option}'
    subprocess.run(install_command, check=True)
    assert SHORTCUT_PATH.exists()
    assert read_registry_value(UNINSTALL_KEY, "InstallLocation") == str(install_directory)
    prog_id = read_registry_value(EXTENSION_KEY)
    open_command = read_registry_value(rf"Software\Classes\{prog_id}\shell\open\command")
    assert open_command == rf'"{install_directory}\RegDesk.exe" "%1"'

    # With only System32 in PATH, a DLL that is missing from the bundle cannot be found elsewhere.
    environment = os.environ | {"PATH": rf"{os.environ['SYSTEMROOT']}\System32"}
    for executable_name in ("regdesk.com", "RegDesk.exe"):
        subprocess.run(
            [install_directory / executable_name, "self-test"], check=True, env=environment
        )

    stale_library_path = install_directory / "_internal" / "stale.dll"
    user_file_path = install_directory / "user_data.csv"
    stale_library_path.touch()
    user_file_path.touch()
    subprocess.run(install_command, check=True)
    assert not stale_library_path.exists()

    subprocess.run(read_registry_value(UNINSTALL_KEY, "QuietUninstallString"), check=True)
    # The uninstaller returns at once, and continues in a temporary copy of itself.
    deadline = time.monotonic() + UNINSTALL_TIMEOUT_SECONDS
    while read_registry_value(UNINSTALL_KEY, "DisplayName"):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert list(install_directory.iterdir()) == [user_file_path]
    assert not SHORTCUT_PATH.exists()
    assert read_registry_value(EXTENSION_KEY) is None
    user_file_path.unlink()
    install_directory.rmdir()
    print(f"Installed, tested and uninstalled in {install_directory!a}", flush=True)


if __name__ == "__main__":
    check_installer(Path(os.environ["LOCALAPPDATA"], "Programs", "RegDesk"))
    non_ascii_directory = Path(os.environ["LOCALAPPDATA"], "Mes données 数据")
    check_installer(non_ascii_directory, f"/D={non_ascii_directory}")
