"""Metadata that declares an option once, as annotations on its config field."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, get_type_hints

from regdesk.common.errors import InvalidOptionError

# "switch" inverts the default. "list" and "numbers" are comma-separated. "repeated", "pairs" and
# "number pairs" are repeated for each item, and so are the keyed types, whose values may hold "=".
type KeyedValueType = Literal[
    "text pairs", "list pairs", "number list pairs", "level groups", "bins", "ranges"
]
type FlagValueType = (
    Literal["switch", "text", "number", "list", "numbers", "repeated", "pairs", "number pairs"]
    | KeyedValueType
)


class CliFlag(NamedTuple):
    """A command-line flag. `list_flags` fills in `field_name`."""

    name: str
    value_type: FlagValueType
    metavar: str
    help_text: str
    field_name: str = ""


class Requirement(NamedTuple):
    """A predicate on each number in a field's value. `description` completes "must be"."""

    description: str
    is_satisfied: Callable[[float], bool]


class ColumnRole(NamedTuple):
    """Marks a field that names one column. An exclusive column is not an input by default."""

    description: str
    is_exclusive: bool = True


@cache
def list_annotations[T](config_type: type, annotation_type: type[T]) -> list[tuple[str, T]]:
    """Return (field name, annotation) for each annotation of `annotation_type`."""
    return [
        (field_name, annotation)
        for field_name, hint in get_type_hints(config_type, include_extras=True).items()
        for annotation in getattr(hint, "__metadata__", ())
        if isinstance(annotation, annotation_type)
    ]


def list_flags(config_type: type) -> list[CliFlag]:
    return [flag._replace(field_name=name) for name, flag in list_annotations(config_type, CliFlag)]


def check_requirements(config: Any) -> None:
    """Raise `InvalidOptionError` for the first number in `config` that is out of range."""
    config_type: type = type(config)
    for field_name, requirement in list_annotations(config_type, Requirement):
        for number in _iterate_numbers(getattr(config, field_name)):
            if not requirement.is_satisfied(number):
                raise InvalidOptionError(field_name, requirement.description, number)


def _iterate_numbers(value: object) -> Iterator[float]:
    if isinstance(value, Mapping):
        for item in value.values():
            yield from _iterate_numbers(item)
    elif isinstance(value, tuple):
        yield from value
    elif isinstance(value, int | float):
        yield value
