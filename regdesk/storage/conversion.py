"""Conversion between in-memory objects and the records of the current schema, by field name."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from regdesk.common.notices import Notice
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.config.stages import FilterCondition
from regdesk.expressions import nodes
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.features.formula_step import FormulaSource, FormulaStep
from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.lag_step import LagStep, SeriesHistory
from regdesk.features.time_grid import TimeGrid
from regdesk.model.fitted_model import FittedModel, TermCoefficient
from regdesk.storage import schema_v1 as v1
from regdesk.storage import schema_v2 as v2
from regdesk.storage.project import PinnedModel
from regdesk.table.table import SkippedRow, Table

RECORD_TYPES: Mapping[type, type[Struct]] = frozendict(
    {
        FitConfig: v2.FitConfigV2,
        FilterCondition: v1.FilterConditionV1,
        ReadOptions: v2.ReadOptionsV2,
        FittedModel: v2.ModelV2,
        ColumnSchema: v2.ColumnSchemaV2,
        TermCoefficient: v2.CoefficientV2,
        nodes.ImputedColumn: v1.ImputedColumnV1,
        nodes.MissingIndicator: v2.MissingIndicatorV2,
        nodes.CategoryIndicator: v2.CategoryIndicatorV2,
        nodes.CalendarIndicator: v2.CalendarIndicatorV2,
        nodes.SeasonalWave: v2.SeasonalWaveV2,
        nodes.BinNode: v2.BinV2,
        nodes.LogNode: v1.LogarithmV1,
        nodes.ClipNode: v2.ClipV2,
        nodes.PowerNode: v2.PowerV2,
        nodes.ProductNode: v2.ProductV2,
        nodes.SplineNode: v2.SplineV2,
        FormulaSource: v2.FormulaSourceV2,
        FormulaStep: v2.FormulaStepV2,
        TimeGrid: v2.TimeGridV2,
        SeriesHistory: v2.SeriesHistoryV2,
        LagStep: v2.LagStepV2,
        PiecewiseLinear: v2.PiecewiseLinearV2,
        PinnedModel: v2.PinnedModelV2,
        Table: v2.TableMetadataV2,
        Notice: v2.NoticeV2,
        SkippedRow: v1.SkippedRowV1,
    }
)
_OBJECT_TYPES = frozendict({record: source for source, record in RECORD_TYPES.items()})
_RECORD_ONLY_FIELD_NAMES = ("format", "version", "family_parameters")


def encode_record(value: object, **overrides: object) -> Any:
    """Return the record for `value`, with `overrides` in place of the attributes of those names.

    A tuple is converted item by item. A value that has no record type is returned unchanged.
    """
    if record_type := RECORD_TYPES.get(type(value)):
        values = {
            name: encode_record(getattr(value, name))
            for name in record_type.__struct_fields__
            if name not in overrides
        }
        return record_type(**values, **overrides)
    return _convert_items(value, encode_record, RECORD_TYPES)


def decode_record(record: Any, **overrides: object) -> Any:
    """Invert `encode_record`. Raise `UserError` for invalid read options, but validate no more."""
    if object_type := _OBJECT_TYPES.get(type(record)):
        values = {
            name: decode_record(getattr(record, name))
            for name in record.__struct_fields__
            if name not in overrides and name not in _RECORD_ONLY_FIELD_NAMES
        }
        return object_type(**values, **overrides)
    return _convert_items(record, decode_record, _OBJECT_TYPES)


def _convert_items(
    value: object, convert_item: Callable[[Any], object], convertible_types: Mapping[Any, Any]
) -> object:
    # Tuples are homogeneous, so testing the first item skips long tuples of numbers or levels.
    if type(value) is tuple and value and type(value[0]) in convertible_types:
        return tuple(map(convert_item, value))
    return value
