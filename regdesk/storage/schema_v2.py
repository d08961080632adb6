"""Version 2 of the model, project and crash-recovery formats: a superset of version 1.

Each struct inherits the keys of version 1, and declares only the fields that it adds or widens.
Existing keys, tags and defaults must not change, but this version may grow:

- A new field has the name of its in-memory attribute, and a default that means the behavior
  before the field existed. It needs no conversion code. A fit option is the exception: a project
  is fitted again when it opens, so an absent option takes today's default.
- A new node type subclasses `NodeV1` with a new tag. List it in `ExpressionV2` and in
  `conversion.RECORD_TYPES`.
"""

# The subclasses widen inherited field types. No code treats them as version 1 records.
# mypy: disable-error-code="assignment"

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from regdesk.storage import schema_v1 as v1

# Shared by all formats


class FitConfigV2(v1.FitConfigV1, frozen=True, kw_only=True):
    model: str = "auto"
    tweedie_power: float = 1.5
    quantile: float = 0.5
    offset: str | None = None
    exposure: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    bounds: frozendict[str, tuple[float | None, float | None]] = frozendict()
    group_penalty: bool = False
    metric: Literal["deviance", "rmse", "mae", "mape", "auc", "cost"] = "deviance"
    false_alarm_cost: float | None = None
    miss_cost: float | None = None
    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0
    weight_type: Literal["auto", "frequency", "importance"] = "auto"
    keep_extremes: bool = False
    standardize_indicators: bool = False
    smearing: Literal["auto", "constant"] = "auto"
    validation: Literal["auto", "random"] = "auto"
    derive: frozendict[str, str] = frozendict()
    lags: frozendict[str, tuple[int, ...]] = frozendict()
    rolling_means: frozendict[str, tuple[int, ...]] = frozendict()
    series_column: str | None = None
    horizon: int = 1
    merge_levels: frozendict[str, frozendict[str, tuple[str, ...]]] = frozendict()
    min_level_count: int | None = None
    min_level_counts: frozendict[str, int] = frozendict()
    level_order: frozendict[str, tuple[str, ...]] = frozendict()
    reference_levels: frozendict[str, str] = frozendict()
    bins: frozendict[str, int | tuple[float, ...] | Literal["auto", "monotone"]] = frozendict()
    date_parts: frozendict[
        str, tuple[Literal["trend", "hour", "weekday", "month", "season"], ...]
    ] = frozendict()


class ReadOptionsV2(v1.ReadOptionsV1, frozen=True, kw_only=True):
    skip_hidden_rows: bool = False


# Model file


class MissingIndicatorV2(v1.MissingIndicatorV1, frozen=True):
    fill_value: float = 0.0


class CategoryIndicatorV2(v1.CategoryIndicatorV1, frozen=True):
    fill_value: float = 0.0


class CalendarIndicatorV2(v1.CalendarIndicatorV1, frozen=True):
    part: Literal["month", "weekday", "hour"]
    fill_value: float = 0.0
    unseen_values: tuple[int, ...] = ()


class SeasonalWaveV2(v1.NodeV1, frozen=True, tag="season"):
    column_name: str = field(name="column")
    harmonic: int
    is_cosine: bool


class BinV2(v1.NodeV1, frozen=True, tag="bins"):
    column_name: str = field(name="column")
    cut_points: tuple[float, ...]
    values: tuple[float, ...]
    fill_value: float = 0.0


class ClipV2(v1.NodeV1, frozen=True, tag="clip"):
    operand: v1.ImputedColumnV1 | v1.LogarithmV1 = field(name="of")
    minimum: float
    maximum: float


class PowerV2(v1.PowerV1, frozen=True):
    operand: ExpressionV2 = field(name="of")


class ProductV2(v1.ProductV1, frozen=True):
    operands: tuple[ExpressionV2, ...] = field(name="of")


class SplineV2(v1.SplineV1, frozen=True):
    operand: ExpressionV2 = field(name="of")


type ExpressionV2 = (
    v1.ImputedColumnV1
    | MissingIndicatorV2
    | CategoryIndicatorV2
    | CalendarIndicatorV2
    | SeasonalWaveV2
    | BinV2
    | v1.LogarithmV1
    | ClipV2
    | PowerV2
    | ProductV2
    | SplineV2
)


class ColumnSchemaV2(v1.ColumnSchemaV1, frozen=True, kw_only=True):
    missing_codes: tuple[float, ...] = ()
    has_missing_level: bool = False
    unit: str | None = None


class CoefficientV2(v1.CoefficientV1, frozen=True, kw_only=True):
    expression: ExpressionV2


class PiecewiseLinearV2(Struct, frozen=True, forbid_unknown_fields=True):
    knots: tuple[float, ...]
    values: tuple[float, ...]


class FormulaSourceV2(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    column_type: Literal["number", "category", "date"]
    missing_codes: tuple[float, ...] = ()


class FormulaStepV2(v1.NodeV1, frozen=True, tag="formula"):
    name: str
    formula: str
    sources: tuple[FormulaSourceV2, ...]


class TimeGridV2(Struct, frozen=True, forbid_unknown_fields=True):
    encoding: Literal["number", "date", "yyyymm", "yyyymmdd"]
    unit: Literal["number", "second", "business day", "month"]
    step: Annotated[float, Meta(ge=1e-100)]
    origin: float


class SeriesHistoryV2(Struct, frozen=True, forbid_unknown_fields=True):
    series: str
    periods: tuple[Annotated[int, Meta(ge=-(2**53), le=2**53)], ...]
    values: tuple[float | str, ...]


class LagStepV2(v1.NodeV1, frozen=True, tag="lag"):
    name: str
    source_name: str
    lag: Annotated[int, Meta(ge=1, le=2**31)]
    window_length: Annotated[int, Meta(ge=1, le=2**31)] | None
    time_column: str
    series_column: str | None
    grid: TimeGridV2
    missing_codes: tuple[float, ...]
    history: tuple[SeriesHistoryV2, ...]


type RecipeStepV2 = FormulaStepV2 | LagStepV2


class ModelV2(v1.ModelV1, frozen=True, kw_only=True):
    version: Literal[2]
    family: str
    target: ColumnSchemaV2
    coefficients: tuple[CoefficientV2, ...]
    column_schemas: tuple[ColumnSchemaV2, ...] = field(name="sources")
    read_options: ReadOptionsV2 = field(name="reading")
    config: FitConfigV2 = field(name="spec")
    family_parameters: dict[str, float] = field(default_factory=dict)
    recipe: tuple[RecipeStepV2, ...] = ()
    offset_column: str | None = None
    exposure_column: str | None = None
    smearing_curve: PiecewiseLinearV2 | None = None


# Project file


class PinnedModelV2(v1.PinnedModelV1, frozen=True, kw_only=True):
    config: FitConfigV2 = field(name="spec")


class ProjectSettingsV2(v1.ProjectSettingsV1, frozen=True, kw_only=True):
    version: Literal[2]
    config: FitConfigV2 | None = field(name="spec")
    pinned_models: tuple[PinnedModelV2, ...] = field(name="pins")


class NoticeV2(v1.NoticeV1, frozen=True, kw_only=True):
    code: str = ""


class TableMetadataV2(v1.TableMetadataV1, frozen=True, kw_only=True):
    options: ReadOptionsV2 = ReadOptionsV2()
    units: dict[str, str] = field(default_factory=dict)


class TableManifestV2(v1.TableManifestV1, frozen=True, kw_only=True):
    notices: list[NoticeV2]
    metadata: TableMetadataV2 = field(name="plain")


# Crash recovery


class RecoverySettingsV2(v1.RecoverySettingsV1, frozen=True, kw_only=True):
    config: FitConfigV2 | None
    pinned_models: tuple[PinnedModelV2, ...]
