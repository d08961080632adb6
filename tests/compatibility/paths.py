"""Locations of the inputs and recorded outputs."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "resources" / "examples"
VERSION_1_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "version_1"
VERSION_2_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "version_2"
TABLES_DIRECTORY = VERSION_1_DIRECTORY / "tables"
GOLDEN_PATH = Path(__file__).with_name("golden.json")
