"""Detects a column that identifies entities, such as patients, each of which has several rows."""

import re

import numpy as np
import pandas as pd

from regdesk.core.arrays import BoolArray
from regdesk.table.table_view import FloatArray, IndexArray, TableView

MIN_ENTITY_COUNT = 10
MIN_REPEATED_ROW_FRACTION = 0.1  # with fewer repeats, the column is a row identifier
# Without an entity noun in its name, a column needs many small groups.
MIN_UNNAMED_ENTITY_COUNT = 20
MAX_UNNAMED_ENTITY_SIZE = 12

_ENTITY_NOUNS = (
    "subject|subj|patient|participant|person|individual|respondent|volunteer|customer|cust|client"
    "|user|member|account|borrower|policyholder|employee|worker|student|pupil|child|infant|mother"
    "|household|animal|rat|mouse|chick|cow|dog|pig|sheep|bird|plant|tree|specimen"
)
_CATEGORY_NOUN_PATTERN = re.compile(
    r"store|shop|branch|outlet|site|region|area|district|state|county|city|town|country|zone|zip"
    r"|post|product|item|sku|brand|model|categ|class|type|group|segment|dep|channel|supplier"
    r"|vendor|school|hospital|station|route|campaign|block|treat|year|month|week|day|time|period"
)
_IDENTIFIER_SUFFIX = "id|no|nr|num|number|code|key|name"
_ENTITY_NAME_PATTERN = re.compile(
    rf"({_ENTITY_NOUNS}) ?({_IDENTIFIER_SUFFIX})?|id( ?({_ENTITY_NOUNS}))?"
)
_GENERIC_IDENTIFIER_PATTERN = re.compile(r"(^| )(id|uuid|key)( |$)")
_CAMEL_CASE_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD_PATTERN = re.compile(r"[^\W_]+")
_SERIAL_LABEL_PATTERN = re.compile(r"\D{0,12}\d{2,}")


def find_entity_column(table_view: TableView, column_names: list[str]) -> str | None:
    """Return the column among `column_names` with the fewest entities, which contain the others."""
    column_names = table_view.screen_columns(column_names, may_be_integer)
    entity_counts = {name: _count_entities(table_view, name) for name in column_names}
    candidates = [name for name, count in entity_counts.items() if count]
    return min(candidates, key=entity_counts.__getitem__, default=None)


def assign_entity_ids(table_view: TableView, column_name: str) -> IndexArray:
    """Return each row's entity, from 0. A row with a missing value is an entity of its own."""
    codes = table_view.get_category_codes(column_name).codes
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes), sort=True)[0]


def may_be_integer(values: FloatArray) -> BoolArray:
    """Return, for `values` (rows, columns), the columns without a fraction."""
    return ~(values % 1 > 0).any(axis=0)


def has_category_name(column_name: str) -> bool:
    """Test for a noun, such as store or postcode, whose values recur in new rows."""
    return bool(_CATEGORY_NOUN_PATTERN.search(split_name_words(column_name)))


def split_name_words(column_name: str) -> str:
    """Return 'patient id' for PatientID, patient_id or Patient.Id."""
    if column_name.isalnum() and column_name.islower():
        return column_name.casefold()
    return " ".join(_WORD_PATTERN.findall(_CAMEL_CASE_PATTERN.sub(" ", column_name))).casefold()


def _count_entities(table_view: TableView, column_name: str) -> int:
    """Return the number of entities, or 0 for an ordinary input or a row identifier."""
    column_type = table_view.get_column_type(column_name)
    words = split_name_words(column_name)
    is_named = bool(_ENTITY_NAME_PATTERN.fullmatch(words))
    has_identifier_name = bool(_GENERIC_IDENTIFIER_PATTERN.search(words))
    if not (is_named or has_identifier_name or column_type == "category"):
        return 0
    if column_type == "date" or (not is_named and has_category_name(column_name)):
        return 0
    if column_type == "number" and np.nansum(table_view.get_numeric_values(column_name) % 1):
        return 0
    codes, levels = table_view.get_category_codes(column_name)
    sizes = np.bincount(codes + 1)[1:]
    sizes = sizes[sizes > 0]
    if len(sizes) < MIN_ENTITY_COUNT or (sizes - 1).sum() < MIN_REPEATED_ROW_FRACTION * len(codes):
        return 0
    if sizes.max() > len(codes) / 5:  # a count or an age, whose commonest value fills the column
        return 0
    if words == "subject" and not all(re.search(r"\d", level) for level in levels):
        is_named = max(map(len, levels)) <= 2  # longer words are school subjects or topics
    if is_named:
        return len(sizes)
    has_small_groups = (
        len(sizes) >= MIN_UNNAMED_ENTITY_COUNT and sizes.mean() <= MAX_UNNAMED_ENTITY_SIZE
    )
    if not has_small_groups:
        return 0
    is_serial = has_identifier_name or all(map(_SERIAL_LABEL_PATTERN.fullmatch, levels))
    return len(sizes) if is_serial else 0
