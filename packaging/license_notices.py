"""Collect the licence notices of the third-party software in a bundle."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import spdx

from regdesk.common.resources import RESOURCE_DIRECTORY

QT_NOTICE = """\
Qt, PySide6 and Shiboken6 are copyright The Qt Company Ltd. and other contributors. They are used,
unmodified, under the GNU Lesser General Public License, version 3, whose text follows. They are
separate shared libraries in this bundle, and you may replace them with your own builds.
The Qt Project publishes their source, and the notices of the third-party code inside Qt and of
the libraries that come with it, such as ICU. Its wheels lack those, so they are not here."""
CRATES_NOTICE = """\
It is built from these Rust crates, as its wheel's bill of materials lists them. That gives their
licences and authors, but not their copyright lines. The standard texts of the licences follow."""
SPDX_TEXT_DIRECTORY = Path(spdx.__file__).with_name("data")  # texts that the wheels omit
LICENSE_FILE_PATTERN = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
SECTION_RULE = "=" * 78


class NoticeSection(NamedTuple):
    title: str
    text: str


def generate_notices(source_paths: Iterable[str | None]) -> str:
    """Return the notices for `source_paths`, the origins of the bundled modules and libraries."""
    bundled_paths = {Path(path).resolve() for path in source_paths if path}
    qt_texts = [QT_NOTICE, _read_spdx_text("LGPL-3.0"), _read_spdx_text("GPL-3.0")]
    sections = [
        NoticeSection(f"Python {sys.version.split()[0]}", _read_python_license()),
        NoticeSection("Inter, the font", _read_text(RESOURCE_DIRECTORY / "fonts" / "LICENSE.txt")),
        NoticeSection("Qt", "\n\n".join(qt_texts)),
        *sorted(_iterate_wheel_sections(bundled_paths), key=lambda section: section.title.lower()),
        *_iterate_debian_sections(bundled_paths),
    ]
    contents = "".join(f"  {section.title}\n" for section in sections)
    body = "".join(
        f"\n\n{SECTION_RULE}\n{title}\n{SECTION_RULE}\n\n{text}" for title, text in sections
    )
    return f"This copy of RegDesk includes the following software.\n\n{contents}{body}"


def _read_python_license() -> str:
    directories = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    paths = (path for directory in directories for path in directory.glob("LICENSE*.txt"))
    return _read_text(next(paths))


def _iterate_wheel_sections(bundled_paths: set[Path]) -> Iterator[NoticeSection]:
    bundled_names = {
        distribution.name
        for distribution in metadata.distributions()
        if bundled_paths.intersection(_list_files(distribution))
    }
    # PyInstaller's bootloader is in every bundle, but not in `bundled_paths`.
    for name in bundled_names - {"regdesk"} | {"pyinstaller"}:
        distribution = metadata.distribution(name)
        texts = [
            _read_text(path)
            for path in _list_files(distribution)
            if LICENSE_FILE_PATTERN.search(str(path).partition(".dist-info")[2])
        ]
        if name.lower().startswith(("pyside6", "shiboken6")):
            texts.insert(0, "See Qt, above.")
        if not texts:
            sys.exit(f"The package {name} has no licence file, so it cannot be distributed.")
        texts += _format_crate_notices(distribution)
        yield NoticeSection(f"{name} {distribution.version}", "\n\n".join(texts))


def _format_crate_notices(distribution: metadata.Distribution) -> list[str]:
    """Return the notices of the Rust crates in the CycloneDX SBOMs of `distribution`."""
    crates = [
        crate
        for path in _list_files(distribution)
        if path.match("sboms/*.cyclonedx.json")
        for crate in json.loads(_read_text(path))["components"]
    ]
    if not crates:
        return []
    crate_lines = []
    license_ids = set()
    for crate in crates:
        expression = " AND ".join(entry["expression"] for entry in crate["licenses"])
        license_ids |= set(re.findall(r"[\w.+-]+", expression)) - {"AND", "OR", "WITH"}
        authors = f". By {crate['author']}" if "author" in crate else ""
        crate_lines.append(f"  {crate['name']} {crate['version']}: {expression}{authors}")
    license_texts = [
        f"--- {license_id} ---\n\n{_read_spdx_text(license_id)}"
        if (SPDX_TEXT_DIRECTORY / f"{license_id}.txt").exists()
        else f"--- {license_id} ---\n\nIts text is not included. The SPDX License List has it."
        for license_id in sorted(license_ids)
    ]
    return [CRATES_NOTICE, "\n".join(crate_lines), *license_texts]


def _iterate_debian_sections(bundled_paths: set[Path]) -> Iterator[NoticeSection]:
    """Yield the copyright file of each bundled Debian library, then the licences that they cite."""
    if not shutil.which("dpkg-query"):
        return
    # dpkg may record a file of /usr/lib under /lib.
    patterns = [
        f"*/{path.parent.name}/{path.name}"
        for path in bundled_paths
        if path.match("/usr/lib/*-gnu/*")
    ]
    search_output = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    cited_paths = set()
    for package in sorted({line.split(":")[0] for line in search_output.splitlines()}):
        text = _read_text(Path("/usr/share/doc", package, "copyright"))
        cited_paths.update(map(Path, re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text)))
        yield NoticeSection(package, text)
    for path in sorted(cited_paths):
        if path.is_file():
            yield NoticeSection(str(path), _read_text(path))


def _list_files(distribution: metadata.Distribution) -> list[Path]:
    return [Path(file.locate()).resolve() for file in distribution.files or ()]


def _read_spdx_text(license_id: str) -> str:
    return _read_text(SPDX_TEXT_DIRECTORY / f"{license_id}.txt")


def _read_text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace").strip()
