"""The entry point. Lazy imports load only the window or only the command line."""

import argparse
import io
import sys
from pathlib import Path

from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.common.version import VERSION
from regdesk.gui.qt_startup import create_qt_application
lazy from regdesk.cli.commands import run_command
lazy from regdesk.cli.self_test import build_checks, run_checks
lazy from regdesk.gui.application import run_application
lazy from regdesk.gui.window_self_test import check_window

COMMAND_DESCRIPTIONS = frozendict(
    {
        "inspect": "show how a file is read",
        "fit": "fit, tune and export a model without the window",
        "predict": "score the rows of a file with a saved model",
        "self-test": "check that this copy reads, fits, draws and exports correctly",
    }
)


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # some console encodings lack λ
    argv = sys.argv[1:]
    if argv[:1] == ["self-test"]:
        return _run_self_test(argv[1:])
    if argv and argv[0] in COMMAND_DESCRIPTIONS:
        return run_command(argv)
    return _open_window(argv)


def _open_window(argv: list[str]) -> int:
    command_list = "\n".join(
        f"  regdesk {name:<10} {description}" for name, description in COMMAND_DESCRIPTIONS.items()
    )
    parser = argparse.ArgumentParser(
        prog="regdesk",
        description="Open the RegDesk window.",
        epilog=f"commands, each with its own --help:\n{command_list}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="the table to open")
    parser.add_argument("--example", choices=EXAMPLE_DATASETS, help="open a bundled example")
    parser.add_argument("--version", action="version", version=f"RegDesk {VERSION}")
    arguments = parser.parse_args(argv)
    create_qt_application()
    return run_application(arguments.files, arguments.example)


def _run_self_test(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "regdesk self-test", description=COMMAND_DESCRIPTIONS["self-test"]
    )
    parser.add_argument("--on-screen", action="store_true", help="draw on the real display")
    create_qt_application(offscreen=not parser.parse_args(argv).on_screen)
    return run_checks(build_checks() | {"draw the window": check_window})


if __name__ == "__main__":
    sys.exit(main())
