"""How each input column is found and cleaned, as data that scoring and every export follow."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

import msgspec

from regdesk.config.read_options import ColumnType, ReadOptions
from regdesk.config.stages import OffsetTerm
from regdesk.features.input_encoding import ColumnSchema
from regdesk.readers.missing_markers import MISSING_MARKERS, find_missing_markers
from regdesk.readers.number_parser import parse_missing_codes
from regdesk.table.levels import normalize_level


class InputColumn(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """An input of a prediction graph.

    Its cleaned value is a number, days since 1970, a normalized level, or missing.

    Attributes:
        schema: The name and type, and the range or levels of the training rows.
        aliases: The names that the column may have in new rows, in order of preference.
        missing_markers: The texts that mean a missing value.
        missing_codes: The numbers that mean a missing value.
        must_be_positive: Whether a row gets no prediction if the value is zero or negative.
        allows_missing: Whether a row still gets a prediction if the value is missing.
        is_term_input: Whether a term reads the column. If not, only recipe steps do.
        is_history_only: Whether only its earlier values are read, so that new rows may lack it.
        missing_reason: The flag of a missing value, unless `allows_missing`.
    """

    schema: ColumnSchema
    aliases: tuple[str, ...]
    missing_markers: tuple[str, ...] = ("",)
    missing_codes: tuple[float, ...] = ()
    must_be_positive: bool = False
    allows_missing: bool = True
    is_term_input: bool = True
    is_history_only: bool = False
    missing_reason: str = "missing, but required"

    @property
    def name(self) -> str:
        return self.schema.name

    @property
    def column_type(self) -> ColumnType:
        return self.schema.column_type


def describe_input_columns(
    schemas: Sequence[ColumnSchema],
    read_options: ReadOptions,
    log_column_names: Collection[str],
    offset_terms: Sequence[OffsetTerm],
) -> tuple[InputColumn, ...]:
    """Return the cleaning of each column, given the `read_options` of the training file."""
    user_markers = tuple(read_options.missing)
    numeric_markers = (*MISSING_MARKERS, *user_markers)
    category_markers = (*filter(is_missing_label, MISSING_MARKERS), *user_markers)
    missing_codes = tuple(filter(math.isfinite, parse_missing_codes(user_markers).tolist()))
    aliases = map_column_aliases(schemas, read_options)
    return tuple(
        InputColumn(
            schema=schema,
            aliases=aliases[schema.name],
            missing_markers=(
                _exclude_levels(category_markers, schema.levels)
                if schema.column_type == "category"
                else numeric_markers
            ),
            missing_codes=(
                (*missing_codes, *schema.missing_codes) if schema.column_type == "number" else ()
            ),
            must_be_positive=schema.name in log_column_names or (schema.name, True) in offset_terms,
            allows_missing=all(schema.name != term.column_name for term in offset_terms),
        )
        for schema in schemas
    )


def map_column_aliases(
    schemas: Sequence[ColumnSchema], read_options: ReadOptions
) -> dict[str, tuple[str, ...]]:
    """Return each column's name, followed by its name in the training file if it was renamed."""
    original_names = {new_name: (old_name,) for old_name, new_name in read_options.rename.items()}
    return {schema.name: (schema.name, *original_names.get(schema.name, ())) for schema in schemas}


@lru_cache
def is_missing_label(text: str) -> bool:
    """Return whether `text` means missing among ordinary words. Among codes, NA may be a level."""
    return text in find_missing_markers([text, "word"])


def _exclude_levels(markers: Sequence[str], levels: Sequence[str]) -> tuple[str, ...]:
    """Return the `markers` that were not levels in training."""
    level_keys = set(map(normalize_level, levels))
    return tuple(marker for marker in markers if normalize_level(marker) not in level_keys)
