"""The manual's examples run, its links resolve, and it documents every option."""

import re
import shlex
from pathlib import Path

import pytest

from regdesk.cli.commands import run_command
from regdesk.config.fit_config import FIT_FLAG_GROUPS
from regdesk.config.read_options import READ_FLAGS

PROJECT_ROOT = Path(__file__).parent.parent
PAGE_PATHS = [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))]
EXAMPLE_PREFIX = "resources/examples/"
EXAMPLE_PAGE_PATHS = [path for path in PAGE_PATHS if EXAMPLE_PREFIX in path.read_text()]


def resolve_example_paths(text):
    return text.replace(EXAMPLE_PREFIX, f"{PROJECT_ROOT.as_posix()}/{EXAMPLE_PREFIX}")


@pytest.mark.parametrize("page_path", EXAMPLE_PAGE_PATHS, ids=lambda path: path.name)
def test_code_examples_run(page_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code_blocks = re.findall(r"```(sh|python)\n(.*?)```", page_path.read_text(), re.DOTALL)
    examples = [(language, code) for language, code in code_blocks if EXAMPLE_PREFIX in code]
    assert examples
    for language, code in examples:
        if language == "python":
            exec(resolve_example_paths(code), {})
            continue
        for line in code.splitlines():
            _, *arguments = map(resolve_example_paths, shlex.split(line))
            assert run_command(arguments) == 0, line


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_links_resolve(page_path):
    for relative_path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page_path.read_text()):
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target_path.read_text().lower()


def test_every_option_is_documented():
    manual_text = "".join(path.read_text() for path in PAGE_PATHS)
    flags = [*READ_FLAGS, *(flag for group in FIT_FLAG_GROUPS.values() for flag in group)]
    assert [flag.name for flag in flags if f"`{flag.name}" not in manual_text] == []
