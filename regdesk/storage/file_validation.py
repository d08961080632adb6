"""Integrity checks and error reporting shared by model files and project files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import msgspec

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.core.families.registry import FAMILIES

type FileType = Literal["model", "project"]


class CorruptFileError(Exception):
    """A file's content is inconsistent or violates its format."""


def check_integrity(condition: object, reason: str) -> None:
    if not condition:
        raise CorruptFileError(reason)


def check_family_name(path: Path, family_name: str, *other_valid_names: str) -> None:
    """Raise `UserError` unless `family_name` is registered or is one of `other_valid_names`."""
    if family_name not in FAMILIES and family_name not in other_valid_names:
        raise UserError(
            f"“{path.name}” uses the model family “{family_name}”, which this version does not "
            f"have. It has {format_list(FAMILIES, 12)}. Update RegDesk.",
            code="unknown_family",
            file_name=path.name,
            family_name=family_name,
        )


@contextmanager
def treat_errors_as_corruption() -> Iterator[None]:
    """Blame the file for a `UserError`, since the user did not enter the invalid value."""
    try:
        yield
    except UserError as error:
        raise CorruptFileError(error) from None


@contextmanager
def guard_file_read(path: Path, file_type: FileType, max_byte_count: int) -> Iterator[None]:
    """Check the size of `path`, and convert any failure to read it into a `UserError`."""
    try:
        if (byte_count := path.stat().st_size) > max_byte_count:
            raise UserError(
                f"“{path.name}” is too large: it has {byte_count / 1e6:,.0f} MB, and the limit for "
                f"a {file_type} is {max_byte_count / 1e6:,.0f} MB.",
                code="file_too_large",
                file_name=path.name,
                byte_count=byte_count,
                max_byte_count=max_byte_count,
            )
        yield
    except UserError:
        raise
    except OSError as error:
        reason = error.strerror or str(error)
        raise UserError(
            f"“{path}” could not be read: {reason}.",
            code="file_unreadable",
            path=path,
            reason=reason,
        ) from None
    except MemoryError:
        raise UserError(
            f"There is not enough memory to open “{path.name}”.",
            code="out_of_memory",
            file_name=path.name,
        ) from None
    except (
        CorruptFileError,
        BadZipFile,
        EOFError,
        ValueError,
        RuntimeError,
        msgspec.MsgspecError,
    ) as error:
        reason = str(error).rstrip(".") or "it is truncated"
        raise UserError(
            f"“{path.name}” is damaged, or not a RegDesk {file_type}: {reason}.",
            code="corrupt_file",
            file_name=path.name,
            file_type=file_type,
            reason=reason,
        ) from None
