"""Inference of one column's type, and conversion of its cells to that type."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regdesk.config.read_options import DateOrder, DecimalMark, ReadOptions
from regdesk.readers.category_parser import is_free_text, parse_categories, parse_free_text
from regdesk.readers.date_parser import convert_numbers_to_dates, is_year_range_column, parse_dates
from regdesk.readers.duration_parser import match_duration, parse_durations
from regdesk.readers.missing_markers import is_missing_marker
from regdesk.readers.number_literal import is_ip_or_phone_number, parse_number_literal
from regdesk.readers.number_parser import mask_numeric_codes, parse_numbers
from regdesk.readers.parsed_column import ColumnMessage, ParsedColumn
from regdesk.readers.raw_column import RawColumn, format_cell_value
from regdesk.readers.raw_row import classify_cell

INFINITE_VALUES_MESSAGE = ColumnMessage(
    "infinite_values", "infinite values were treated as missing"
)
_CODES_MESSAGE = ColumnMessage(
    "codes_kept_as_labels", "cells that look like codes, as 007 does, were kept as labels"
)
_POSTAL_CODES_MESSAGE = ColumnMessage(
    "postal_codes_as_labels", "read as labels, because the name is that of a postal or area code"
)
_SERIAL_DATES_MESSAGE = ColumnMessage(
    "numbers_as_dates", "numbers were read as dates. Set the kind to number to keep them"
)
_DATE_NAME_PATTERN = re.compile(
    r"(?i:(?<![a-z])(?:date|datum|fecha|dob)(?![a-z]))|[a-z]Date\b|日期|日付"
)
_POSTAL_NAME_PATTERN = re.compile(
    r"(?:^|[\W_]|(?-i:(?=[A-Z][a-z])))(?:(?:zip|fips)5?|(?:zip|fips|post|postal|area)[\W_]?code|plz)$",
    re.IGNORECASE,
)
_MAX_UNPARSED_FRACTION = 0.2
_MAX_ORDINAL_LEVEL_COUNT = 10
_TYPE_SAMPLE_SIZE = 60


def parse_column(
    name: str,
    column: RawColumn,
    options: ReadOptions,
    fallback_mark: DecimalMark | None = None,
    fallback_order: DateOrder | None = None,
) -> ParsedColumn:
    """Parse `column` as the type that `options` requests for `name`, or as the inferred type."""
    column = mask_missing_codes(column, options)
    requested_type = options.get_column_type(name)
    if requested_type in ("text", "category"):
        parse_labels = parse_free_text if requested_type == "text" else parse_categories
        return parse_labels(column.format_cells())
    if requested_type == "date":
        return parse_dates(column, options.date_order, fallback_order)

    cell_types = _sample_cell_types(column)
    if not requested_type and "date" in cell_types and not is_year_range_column(column):
        dates = parse_dates(column, options.date_order, fallback_order)
        if _is_mostly_parsed(dates):
            return dates
    candidates = []
    if requested_type or "number" in cell_types or not cell_types:
        candidates.append(parse_numbers(column, options, fallback_mark))
    if "duration" in cell_types:
        candidates.append(parse_durations(column))
    messages: tuple[ColumnMessage, ...] = ()
    if candidates:
        numbers = min(candidates, key=lambda candidate: len(candidate.unparsed_indices))
        if requested_type:
            return _mask_infinities(numbers)
        if _POSTAL_NAME_PATTERN.search(name) and not (numbers.values % 1 > 0).any():
            return replace(
                parse_categories(column.format_cells()), messages=(_POSTAL_CODES_MESSAGE,)
            )
        if numbers.is_code_like:
            messages = (_CODES_MESSAGE,)
        elif is_mostly_numeric(column, numbers):
            return _parse_serial_dates(name, numbers) or _mask_infinities(numbers)
        elif 0 < len(numbers.unparsed_indices) <= _count_values(numbers):
            example = column.format_cell(int(numbers.unparsed_indices[0]))
            text = (
                f"not read as numbers, because of cells such as “{example}”. "
                "Set the kind to number to treat those as missing"
            )
            messages = (ColumnMessage("not_read_as_numbers", text, {"example": example}),)
    texts = column.format_cells()
    labels = parse_free_text(texts) if is_free_text(texts) else parse_categories(texts)
    return replace(labels, messages=messages + labels.messages)


def mask_missing_codes(column: RawColumn, options: ReadOptions) -> RawColumn:
    """Return `column` with an empty cell for each cell that equals one of `options.missing`."""
    if not options.missing:
        return column
    if column.numbers is not None:
        column = replace(column, numbers=mask_numeric_codes(column.numbers, options))
    if (texts := column.texts) is None:
        return column
    keys = pa.array([format_cell_value(code).strip() for code in options.missing], texts.type)
    is_code = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(texts)), pc.utf8_lower(keys))
    return replace(column, texts=pc.if_else(is_code, None, texts))


def is_mostly_numeric(column: RawColumn, numbers: ParsedColumn) -> bool:
    unparsed_count = len(numbers.unparsed_indices)
    if not (unparsed_count or numbers.qualified_count):
        return True
    distinct_values = pd.unique(numbers.values[~np.isnan(numbers.values)])
    if len(distinct_values) <= _MAX_ORDINAL_LEVEL_COUNT:
        # 0, 1, 2 and a recurring "3+" or ">2" are the levels of an ordinal scale.
        if (distinct_values == distinct_values.round()).all():
            unparsed_count += numbers.qualified_count
        limit = max(2, 0.05 * _count_values(numbers))
        return _is_mostly_parsed(numbers) and unparsed_count <= limit
    # A placeholder such as "unknown" may fill any fraction of a column of measurements.
    texts = set(map(column.format_cell, numbers.unparsed_indices[:1000].tolist()))
    return _is_mostly_parsed(numbers) or (
        len(texts) <= 2 and all(classify_cell(text) == "word" for text in texts)
    )


def _count_values(column: ParsedColumn) -> int:
    return int(np.count_nonzero(~np.isnan(column.values)))


def _is_mostly_parsed(column: ParsedColumn) -> bool:
    unparsed_count, parsed_count = len(column.unparsed_indices), _count_values(column)
    limit = max(1, _MAX_UNPARSED_FRACTION * (unparsed_count + parsed_count))
    return unparsed_count < parsed_count and unparsed_count <= limit


def _sample_cell_types(column: RawColumn) -> set[str]:
    """Return the types of at least a quarter of a sample, to avoid parsing prose as numbers."""
    if column.texts is None:
        return {"number"}
    texts = column.texts.filter(pc.not_equal(column.texts, ""))
    # Distinct texts are sampled, so that a frequent placeholder does not hide the others.
    sample = pc.unique(texts[:: len(texts) // 20_000 + 1])
    sample = sample[:: len(sample) // _TYPE_SAMPLE_SIZE + 1].to_pylist()
    sample = [text for text in sample if not is_missing_marker(text)]
    type_counts: Counter[str] = Counter(map(classify_cell, sample))
    type_counts["number"] = sum(parse_number_literal(text) is not None for text in sample)
    type_counts["duration"] = sum(match_duration(text) is not None for text in sample)
    if all(map(is_ip_or_phone_number, sample)):
        type_counts = Counter(word=len(sample))
    if column.numbers is not None and not np.isnan(column.numbers).all():
        type_counts["number"] = len(sample) + 1
    return {name for name, count in type_counts.items() if count and 4 * count >= len(sample)}


def _mask_infinities(numbers: ParsedColumn) -> ParsedColumn:
    if not (is_infinite := np.isinf(numbers.values)).any():
        return numbers
    values = np.where(is_infinite, np.nan, numbers.values)
    return replace(numbers, values=values, messages=(*numbers.messages, INFINITE_VALUES_MESSAGE))


def _parse_serial_dates(name: str, numbers: ParsedColumn) -> ParsedColumn | None:
    """Return dates if `name` suggests them. Nothing else distinguishes serials from amounts."""
    if not _DATE_NAME_PATTERN.search(name) or numbers.unit:
        return None
    dates = convert_numbers_to_dates(np.where(numbers.values >= 15_000, numbers.values, np.nan))
    if np.isnat(dates).all() or (np.isnat(dates) != np.isnan(numbers.values)).any():
        return None
    return ParsedColumn(dates, numbers.unparsed_indices, (_SERIAL_DATES_MESSAGE,))
