"""The working memory limit, which is checked before an allocation that grows with the model."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from regdesk.common.errors import UserError

MAX_MEMORY_BYTES = 8 << 30
BYTES_PER_ELEMENT = 8
_REMEDY = "Use fewer terms, classes, rows or folds."


def check_allocation(
    element_count: float, subject: str, remedy: str = _REMEDY, **details: Any
) -> None:
    """Raise `UserError` if `element_count` float64 values exceed `MAX_MEMORY_BYTES`.

    `subject` is a capitalized noun phrase, such as "The Hessians of 5,000 terms".
    """
    if (size_bytes := int(BYTES_PER_ELEMENT * element_count)) > MAX_MEMORY_BYTES:
        raise UserError(
            f"{subject} would need about {size_bytes / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_MEMORY_BYTES >> 30} GiB. {remedy}",
            code="memory_limit_exceeded",
            size_bytes=size_bytes,
            **details,
        )


@contextmanager
def translate_memory_error() -> Generator[None]:
    """Convert `MemoryError` to `UserError`, for a machine with less than `MAX_MEMORY_BYTES`."""
    try:
        yield
    except MemoryError:
        raise UserError(
            f"This computer does not have enough free memory for the model. {_REMEDY}",
            code="out_of_memory",
        ) from None
