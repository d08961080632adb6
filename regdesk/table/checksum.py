"""The checksum of a table's file. It costs a second pass, so it is computed on demand."""

import hashlib
from contextlib import suppress
from dataclasses import replace

from regdesk.common.progress import report_progress
from regdesk.table.table import Table


def add_checksum(table: Table) -> Table:
    """Return `table` with the checksum of its files in order, unless one was modified since."""
    paths = table.source_paths
    if table.checksum or not paths or not all(path.is_file() for path in paths):
        return table
    digest = hashlib.sha256()
    with suppress(OSError):
        for path in paths:
            with path.open("rb") as stream:
                while block := stream.read(1 << 22):
                    report_progress()
                    digest.update(block)
        if max(path.stat().st_mtime_ns for path in paths) == table.modified_time_ns:
            return replace(table, checksum=digest.hexdigest())
    return table
