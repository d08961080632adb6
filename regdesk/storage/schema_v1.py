"""Version 1 of the model, project and crash-recovery formats.

The keys, field order, tags, `Literal` values and defaults in this module define the formats and
must not change. Attributes have the names of their in-memory counterparts. An attribute's name is
its key unless `field(name=...)` overrides it, so renaming an attribute requires that override.
This module imports nothing from the rest of the package.
"""

from typing import Literal

from msgspec import Struct, field

type ColumnTypeV1 = Literal["number", "category", "date", "text"]

# Shared by all formats. `FitConfigV1` and `ReadOptionsV1` use the public keywords as field names.


class FilterConditionV1(Struct, frozen=True, kw_only=True):
    column: str
    operator: Literal["=", "!=", "<", "<=", ">", ">=", "is missing", "is present"]
    value: str = ""


class FitConfigV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    target: str
    model: Literal["auto", "linear", "logistic"] = "auto"
    positive: str | None = None
    log_target: bool = False
    weights: str | None = None
    where: tuple[FilterConditionV1, ...] = ()
    excluded: tuple[int, ...] = ()
    drop_incomplete: bool = False
    features: tuple[str, ...] | None = None
    degree: int = 1
    degrees: frozendict[str, int] = frozendict()
    interactions: bool | tuple[str, ...] = False
    logs: tuple[str, ...] = ()
    splines: tuple[str, ...] = ()
    raw_powers: bool = False
    scale: bool = True
    folds: int | Literal["loo"] = 10
    stratify: bool = True
    fold_column: str | None = None
    group_column: str | None = None
    time_column: str | None = None
    test_fraction: float = 0.0
    seed: int = 0
    l1_ratio: float = 0.0
    penalty_factors: frozendict[str, float] = frozendict()
    spline_factor: float = 1.0
    interaction_factor: float = 1.0
    lambdas: tuple[float, ...] | None = None
    select: Literal["forward", "backward", "auto"] | None = None
    step: int | None = None
    lam: Literal["min", "1se"] | float = "min"
    solver: Literal["auto", "normal", "newton", "gd"] = "auto"
    learning_rate: float | None = None
    iterations: int | None = None
    tolerance: float = 1e-6
    threshold: float = 0.5


class ReadOptionsV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    kinds: frozendict[str, ColumnTypeV1] = frozendict()
    rename: frozendict[str, str] = frozendict()


# Model file


class NodeV1(Struct, frozen=True, gc=False, tag_field="is", forbid_unknown_fields=True):
    """Base class of expression nodes. Each subclass must set `tag`."""


class ImputedColumnV1(NodeV1, frozen=True, tag="number"):
    column_name: str = field(name="column")
    fill_value: float = field(name="fill")


class MissingIndicatorV1(NodeV1, frozen=True, tag="missing"):
    column_name: str = field(name="column")


class CategoryIndicatorV1(NodeV1, frozen=True, tag="level"):
    column_name: str = field(name="column")
    levels: tuple[str, ...] = field(name="labels")


class CalendarIndicatorV1(NodeV1, frozen=True, tag="calendar"):
    column_name: str = field(name="column")
    part: Literal["month", "weekday"]
    value: int


class LogarithmV1(NodeV1, frozen=True, tag="log"):
    operand: ImputedColumnV1 = field(name="of")


class PowerV1(NodeV1, frozen=True, tag="power"):
    operand: ExpressionV1 = field(name="of")
    center: float = field(name="centre")
    exponent: int


class ProductV1(NodeV1, frozen=True, tag="product"):
    operands: tuple[ExpressionV1, ...] = field(name="of")


class SplineV1(NodeV1, frozen=True, tag="spline"):
    operand: ExpressionV1 = field(name="of")
    knots: tuple[float, ...]
    heights: tuple[float, ...]


type ExpressionV1 = (
    ImputedColumnV1
    | MissingIndicatorV1
    | CategoryIndicatorV1
    | CalendarIndicatorV1
    | LogarithmV1
    | PowerV1
    | ProductV1
    | SplineV1
)


class ColumnSchemaV1(
    Struct, frozen=True, kw_only=True, gc=False, omit_defaults=True, forbid_unknown_fields=True
):
    name: str
    column_type: ColumnTypeV1 = field(name="kind")
    minimum: float | None = field(default=None, name="low")
    maximum: float | None = field(default=None, name="high")
    levels: tuple[str, ...] = ()


class CoefficientV1(Struct, frozen=True, kw_only=True, gc=False, forbid_unknown_fields=True):
    term_name: str = field(name="term")
    values: tuple[float, ...] = field(name="theta")
    term_std: float = field(name="sd")
    column_names: tuple[str, ...] = field(name="columns")
    expression: ExpressionV1


class ModelV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal["regdesk-model"]
    version: Literal[1]
    family: Literal["linear", "logistic", "multinomial"]
    target: ColumnSchemaV1
    lam: float = field(name="lambda")
    is_converged: bool = field(name="converged")
    status: str
    notices: tuple[str, ...]
    intercept: tuple[float, ...]
    coefficients: tuple[CoefficientV1, ...]
    smearing_factor: float | None = field(name="smearing")
    threshold: float
    column_schemas: tuple[ColumnSchemaV1, ...] = field(name="sources")
    read_options: ReadOptionsV1 = field(name="reading")
    unnamed_columns: tuple[str, ...] = ()
    config: FitConfigV1 = field(name="spec")


# Project file


class PinnedModelV1(Struct, frozen=True, kw_only=True):
    name: str
    config: FitConfigV1 = field(name="spec")


class ProjectSettingsV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `project.json` entry."""

    format: Literal["regdesk-project"]
    version: Literal[1]
    config: FitConfigV1 | None = field(name="spec")
    pinned_models: tuple[PinnedModelV1, ...] = field(name="pins")


class NoticeV1(Struct, frozen=True, kw_only=True, array_like=True, forbid_unknown_fields=True):
    """The row indices of notice N are stored separately, in the `notices/N.rows` entry."""

    text: str
    is_warning: bool
    column_names: tuple[str, ...]


class SkippedRowV1(Struct, frozen=True, kw_only=True, gc=False):
    """An item of the `set_aside` entry."""

    line_number: int = field(name="line")
    reason: str
    text: str


class TableMetadataV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = "table"
    options: ReadOptionsV1 = ReadOptionsV1()
    description: str = ""
    modified_time_ns: int = field(default=0, name="modified")
    checksum: str = ""
    sheets: tuple[str, ...] = ()
    original_names: dict[str, str] = field(default_factory=dict, name="file_names")


class TableManifestV1(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `table.json` entry."""

    row_count: int = field(name="rows")
    column_types: dict[str, ColumnTypeV1] = field(name="columns")
    line_number_mode: Literal["stored", "counted"] = field(name="lines")
    columns_with_parse_errors: list[str] = field(name="unreadable")
    notices: list[NoticeV1]
    metadata: TableMetadataV1 = field(name="plain")


# Crash recovery


class RecoverySettingsV1(
    Struct, frozen=True, kw_only=True, array_like=True, forbid_unknown_fields=True
):
    """Overrides the settings of an autosaved project whose modification time matches."""

    project_modified_time_ns: int
    config: FitConfigV1 | None
    pinned_models: tuple[PinnedModelV1, ...]
