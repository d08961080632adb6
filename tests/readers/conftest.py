import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.readers import read_file, text_source


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a file and returns its path."""

    def write_content(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture
def read_content(write_file):
    """A function that writes text or bytes to a file and reads it as a table."""
    return lambda content, **options: read_file(write_file(content), ReadOptions(**options))


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few thousand rows span many blocks, as a large file does."""
    monkeypatch.setattr(text_source, "FIRST_BLOCK_BYTES", 4096)
    monkeypatch.setattr(text_source, "READ_BLOCK_BYTES", 2048)
