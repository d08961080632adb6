"""Atomic file replacement: a failed or cancelled write leaves the existing file intact."""

import io
import os
import secrets
import shutil
import stat
import time
from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, override

from regdesk.common.errors import UserError

TEMPORARY_FILE_TEMPLATE = ".regdesk-{}.tmp"
# Longer than any save, and than the clock skew of a file server.
MAX_TEMPORARY_FILE_AGE_SECONDS = 24 * 3600
MAX_UNSYNCED_BYTES = 1 << 24


class _SyncingWriter(io.BufferedRandom):
    """Syncs periodically, because one long `fsync` at the end could not be cancelled."""

    _unsynced_byte_count = 0

    @override
    def write(self, data: Buffer) -> int:
        byte_count = super().write(data)
        self._unsynced_byte_count += byte_count
        if self._unsynced_byte_count > MAX_UNSYNCED_BYTES:
            self.sync_to_disk()
        return byte_count

    def sync_to_disk(self) -> None:
        self.flush()
        os.fsync(self.fileno())
        self._unsynced_byte_count = 0


@contextmanager
def write_atomically(path: Path, *input_paths: Path) -> Iterator[BinaryIO]:
    """Yield a readable, seekable stream whose content replaces `path` once all of it is on disk.

    Raise `UserError` if the write fails, or if `path` is the same file as any of `input_paths`.
    """
    validate_destination(path, input_paths)
    resolved_path = Path(os.path.realpath(path))
    temporary_path = resolved_path.parent / TEMPORARY_FILE_TEMPLATE.format(secrets.token_hex(6))
    try:
        with _translate_write_errors(path):
            _remove_stale_temporary_files(resolved_path.parent)
            with _SyncingWriter(io.FileIO(temporary_path, "x+")) as stream:
                if resolved_path.exists():
                    shutil.copymode(resolved_path, temporary_path)
                yield stream
                stream.sync_to_disk()
            temporary_path.replace(resolved_path)
    finally:
        with suppress(OSError):  # already renamed, or never created
            temporary_path.unlink()


def validate_destination(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise the errors of `write_atomically` that are known before anything is written."""
    resolved_path = Path(os.path.realpath(path))
    with _translate_write_errors(path):
        try:
            resolved_path.stat()
        except FileNotFoundError:
            resolved_path.parent.stat()
        else:
            _validate_overwrite(path, input_paths)
        if not os.access(resolved_path.parent, os.W_OK):
            raise PermissionError


@contextmanager
def _translate_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = _describe_os_error(error)
        raise UserError(
            f"“{path}” was not saved: {reason}. Nothing was changed.",
            code="write_failed",
            path=path,
            reason=reason,
        ) from None


def _validate_overwrite(path: Path, input_paths: Iterable[Path]) -> None:
    for input_path in input_paths:
        if input_path.exists() and input_path.samefile(path):
            raise UserError(
                f"“{path.name}” is the file that was read. Save under another name.",
                code="output_is_input",
                path=path,
            )
    if not path.is_file():
        raise UserError(
            f"“{path.name}” is a directory or a device. Save under another name.",
            code="output_not_regular_file",
            path=path,
        )
    if not path.stat().st_mode & stat.S_IWUSR:
        raise PermissionError


def _remove_stale_temporary_files(directory: Path) -> None:
    """Remove the files of killed saves. A recent file may belong to a save that is running."""
    with suppress(OSError):
        for path in directory.glob(TEMPORARY_FILE_TEMPLATE.format("[0-9a-f]" * 12)):
            with suppress(OSError):
                if time.time() - path.lstat().st_mtime > MAX_TEMPORARY_FILE_AGE_SECONDS:
                    path.unlink()


def _describe_os_error(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "it is read-only, or open in another program"
    if isinstance(error, FileNotFoundError):
        return "its directory does not exist"
    return (error.strerror or str(error)).lower()
