"""The current schema covers the in-memory types, and extends version 1."""

import typing
from dataclasses import fields, is_dataclass

import msgspec
import pytest

from regdesk.common.notices import Notice
from regdesk.expressions.nodes import Expression
from regdesk.storage import schema_v1, schema_v2
from regdesk.storage.conversion import RECORD_TYPES
from regdesk.table.table import Table

# Stored in archive entries of their own, or deliberately not stored (`path` and `details`).
FIELDS_OUTSIDE_RECORD = {
    Table: {
        "frame",
        "path",
        "other_paths",
        "notices",
        "line_numbers",
        "unparsed_cells",
        "skipped_rows",
    },
    Notice: {"row_indices", "details", "undo"},
}
VERSION_2_TYPES = [
    value for name, value in vars(schema_v2).items() if isinstance(value, type) and "V2" in name
]


def list_union_members(alias):
    return typing.get_args(getattr(alias, "__value__", alias))


def encode_default(default):
    """Return `default` as builtins. A version 2 record is reduced to its version 1 fields."""
    if type(default) in VERSION_2_TYPES:
        default = msgspec.convert(default, type(default).__base__, from_attributes=True)
    return msgspec.to_builtins(default, enc_hook=repr)


def get_keys_and_defaults(record_type):
    return {
        field.name: (field.encode_name, encode_default(field.default))
        for field in msgspec.structs.fields(record_type)
    }


@pytest.mark.parametrize("object_type", RECORD_TYPES, ids=lambda value: value.__name__)
def test_schema_stores_every_option_and_field(object_type):
    """A field that the schema lacks is lost on saving. Add it to `schema_v2`, with a default."""
    if is_dataclass(object_type):
        field_names = {field.name for field in fields(object_type)}
    else:
        field_names = set(object_type.__struct_fields__)
    stored_names = set(RECORD_TYPES[object_type].__struct_fields__)
    stored_names -= {"format", "version", "family_parameters"}
    assert field_names - FIELDS_OUTSIDE_RECORD.get(object_type, set()) == stored_names


def test_schema_stores_every_term_node_type():
    record_types = {RECORD_TYPES[node_type] for node_type in list_union_members(Expression)}
    assert record_types == set(list_union_members(schema_v2.ExpressionV2))


@pytest.mark.parametrize("record_type", VERSION_2_TYPES, ids=lambda value: value.__name__)
def test_version_2_keeps_keys_and_adds_only_optional_fields(record_type):
    base_type = record_type.__base__
    if base_type in (schema_v1.NodeV1, msgspec.Struct):
        pytest.skip("version 1 has no such type")
    version_1_fields = get_keys_and_defaults(base_type)
    for field in msgspec.structs.fields(record_type):
        if field.name in version_1_fields:
            assert get_keys_and_defaults(record_type)[field.name] == version_1_fields[field.name]
        else:
            assert not field.required
    assert record_type.__struct_config__.tag == base_type.__struct_config__.tag
