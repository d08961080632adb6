"""One frozen, hashable config per pipeline stage. A stage's config is its cache key."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec

from regdesk.config.constraint_options import BoundOptions, MonotoneOptions
from regdesk.config.forecast_options import ForecastOptions
from regdesk.config.options import CliFlag, ColumnRole, Requirement, list_annotations
from regdesk.config.recipe_options import EncodingOptions

MAX_DEGREE = 20
MAX_ITERATION_COUNT = 1_000_000
MAX_FOLD_COUNT = 100
DEFAULT_ITERATION_COUNT = 10_000
ALL_TERMS_SUFFIX = ":all"

type LambdaRule = Literal["min", "1se"]
type MetricName = Literal["deviance", "rmse", "mae", "mape", "auc", "cost"]
type FilterOperator = Literal["=", "!=", "<", "<=", ">", ">=", "is missing", "is present"]

_DEGREE_RANGE = Requirement(f"from 1 to {MAX_DEGREE}", lambda degree: 1 <= degree <= MAX_DEGREE)
_UNIT_INTERVAL = Requirement("from 0 to 1", lambda value: 0 <= value <= 1)
_POSITIVE_RANGE = Requirement("from 1e-9 to 1e9", lambda value: 1e-9 <= value <= 1e9)
_PENALTY_RANGE = Requirement(
    "0, or from 1e-100 to 1e100", lambda value: value == 0 or 1e-100 <= value <= 1e100
)


class FilterCondition(msgspec.Struct, frozen=True):
    """A condition that a row must satisfy to be used."""

    column: str
    operator: FilterOperator
    value: str = ""

    def __str__(self) -> str:
        return f"{self.column} {self.operator} {self.value}".strip()


class OffsetTerm(NamedTuple):
    """A column, or its logarithm, that is added to the linear predictor without a coefficient."""

    column_name: str
    is_logged: bool

    def __str__(self) -> str:
        return f"log({self.column_name})" if self.is_logged else self.column_name


def list_offset_terms(offset: str | None, exposure: str | None) -> tuple[OffsetTerm, ...]:
    names = ((offset, False), (exposure, True))
    return tuple(OffsetTerm(name, is_logged) for name, is_logged in names if name is not None)


def format_offset(terms: tuple[OffsetTerm, ...]) -> str:
    return " + ".join(map(str, terms))


def _freeze_value(value: Any) -> Any:
    if isinstance(value, dict | frozendict):
        return frozendict({key: _freeze_value(item) for key, item in value.items()})
    return tuple(value) if isinstance(value, list) else value


@dataclass(frozen=True, kw_only=True)
class StageConfig:
    @classmethod
    def from_config(cls, config: Self) -> Self:
        """Return only this class's fields of `config`, which may be of a subclass."""
        return cls(**{field.name: getattr(config, field.name) for field in fields(cls)})

    def replace_fields(self, **changes: Any) -> Self:
        """Return a copy with `changes`. Dicts and lists are frozen, so that it is hashable."""
        return replace(self, **{name: _freeze_value(value) for name, value in changes.items()})

    @property
    def column_roles(self) -> dict[str, str]:
        """The role of each column that is not an input by default, by column name."""
        config_type: type = type(self)
        return {
            column_name: role.description
            for field_name, role in reversed(list_annotations(config_type, ColumnRole))
            if role.is_exclusive and (column_name := getattr(self, field_name)) is not None
        }


@dataclass(frozen=True, kw_only=True)
class RecipeConfig(ForecastOptions, StageConfig):
    """Added columns."""

    derive: Annotated[
        frozendict[str, str],
        CliFlag(
            "--derive", "text pairs", "NAME=FORMULA", "add a column, like 'age = sold - built'"
        ),
    ] = frozendict()

    @property
    def added_column_names(self) -> list[str]:
        return [*self.derive, *(column.name for column in self.lag_columns)]


@dataclass(frozen=True, kw_only=True)
class SampleConfig(StageConfig):
    """Target, rows and inputs."""

    target: Annotated[
        str,
        CliFlag("--target", "text", "COLUMN", "the column to predict"),
        ColumnRole("the target"),
    ]
    model: Annotated[
        str,
        CliFlag(
            "--model",
            "text",
            "NAME",
            "linear, logistic, poisson, negative-binomial, gamma, tweedie or quantile; "
            "default: auto, which is linear or logistic",
        ),
    ] = "auto"
    tweedie_power: Annotated[
        float,
        CliFlag("--tweedie-power", "number", "P", "the variance grows as mean^P; default: 1.5"),
        Requirement("between 1 and 2", lambda power: 1 < power < 2),
    ] = 1.5
    quantile: Annotated[
        float,
        CliFlag("--quantile", "number", "Q", "for a quantile model; default: 0.5, the median"),
        Requirement("between 0 and 1", lambda quantile: 0 < quantile < 1),
    ] = 0.5
    positive: Annotated[
        str | None, CliFlag("--positive", "text", "LABEL", "the class counted as 1")
    ] = None
    log_target: Annotated[
        bool, CliFlag("--log-target", "switch", "", "fit the log of the target")
    ] = False
    weights: Annotated[
        str | None,
        CliFlag("--weights", "text", "COLUMN", "a weight for each row"),
        ColumnRole("the weights"),
    ] = None
    weight_type: Annotated[
        Literal["auto", "frequency", "importance"],
        CliFlag("--weight-type", "text", "auto|frequency|importance", "whether weights count rows"),
    ] = "auto"
    offset: Annotated[
        str | None,
        CliFlag("--offset", "text", "COLUMN", "added to the linear predictor, unpenalised"),
        ColumnRole("the offset"),
    ] = None
    exposure: Annotated[
        str | None,
        CliFlag("--exposure", "text", "COLUMN", "predictions are proportional to it"),
        ColumnRole("the exposure"),
    ] = None
    where: Annotated[
        tuple[FilterCondition, ...],
        CliFlag("--where", "repeated", "CONDITION", "use only rows like 'age >= 18'"),
    ] = ()
    excluded: Annotated[
        tuple[int, ...], CliFlag("--exclude", "numbers", "3,17", "rows to exclude, counted from 1")
    ] = ()
    drop_incomplete: Annotated[
        bool, CliFlag("--drop-incomplete", "switch", "", "exclude rows with missing inputs")
    ] = False
    keep_extremes: Annotated[
        bool,
        CliFlag("--keep-extremes", "switch", "", "use suspected errors and missing codes as typed"),
    ] = False
    features: Annotated[
        tuple[str, ...] | None,
        CliFlag("--features", "list", "a,b", "the inputs; default: all usable"),
    ] = None

    @property
    def offset_terms(self) -> tuple[OffsetTerm, ...]:
        return list_offset_terms(self.offset, self.exposure)


@dataclass(frozen=True, kw_only=True)
class TermConfig(MonotoneOptions, EncodingOptions, StageConfig):
    """Terms."""

    degree: Annotated[
        int, CliFlag("--degree", "number", "N", "powers of every numeric input"), _DEGREE_RANGE
    ] = 1
    degrees: Annotated[
        frozendict[str, int],
        CliFlag("--degree-of", "number pairs", "COLUMN=N", "powers of one input"),
        _DEGREE_RANGE,
    ] = frozendict()
    interactions: Annotated[
        bool | tuple[str, ...],
        CliFlag("--interactions", "switch", "", "products among all inputs"),
        CliFlag("--interact", "list", "a,b", "products among these inputs"),
    ] = False
    logs: Annotated[
        tuple[str, ...], CliFlag("--log", "list", "a,b", "use the log of these inputs")
    ] = ()
    splines: Annotated[
        tuple[str, ...], CliFlag("--spline", "list", "a,b", "give these inputs a cubic spline")
    ] = ()
    raw_powers: Annotated[
        bool, CliFlag("--raw-powers", "switch", "", "do not centre or clip powers")
    ] = False
    scale: Annotated[bool, CliFlag("--no-scale", "switch", "", "penalise the raw terms")] = True
    standardize_indicators: Annotated[
        bool,
        CliFlag("--standardize-indicators", "switch", "", "scale 0/1 terms like numbers"),
    ] = False


@dataclass(frozen=True, kw_only=True)
class SplitConfig(StageConfig):
    """Validation."""

    validation: Annotated[
        Literal["auto", "random"],
        CliFlag("--validation", "text", "auto|random", "auto finds groups, copies and time order"),
    ] = "auto"
    folds: Annotated[
        int | Literal["loo"],
        CliFlag("--folds", "number", "K|loo", "default: 10"),
        Requirement(
            f"from 2 to {MAX_FOLD_COUNT}, or “loo”", lambda count: 2 <= count <= MAX_FOLD_COUNT
        ),
    ] = 10
    stratify: Annotated[
        bool, CliFlag("--no-stratify", "switch", "", "do not balance classes over folds")
    ] = True
    fold_column: Annotated[
        str | None,
        CliFlag("--fold-column", "text", "COLUMN", "the fold of each row"),
        ColumnRole("the fold column"),
    ] = None
    group_column: Annotated[
        str | None,
        CliFlag("--group-column", "text", "COLUMN", "keep each group in one fold"),
        ColumnRole("the group column"),
    ] = None
    time_column: Annotated[
        str | None,
        CliFlag("--time-column", "text", "COLUMN", "train on earlier rows only"),
        ColumnRole("the time column", is_exclusive=False),
    ] = None
    test_fraction: Annotated[
        float,
        CliFlag("--test-fraction", "number", "F", "the fraction of rows in the test set"),
        Requirement("in [0, 1)", lambda fraction: 0 <= fraction < 1),
    ] = 0.0
    seed: Annotated[
        int,
        CliFlag("--seed", "number", "N", "for the folds and the test rows"),
        Requirement("at least 0", lambda seed: seed >= 0),
    ] = 0

    @property
    def has_automatic_validation(self) -> bool:
        """Whether groups, copies and time order are detected, instead of given or ignored."""
        has_column = self.fold_column or self.group_column or self.time_column
        return self.validation == "auto" and not has_column


@dataclass(frozen=True, kw_only=True)
class PenaltyConfig(BoundOptions, StageConfig):
    """Penalty."""

    l1_ratio: Annotated[
        float, CliFlag("--l1-ratio", "number", "R", "0 ridge (default), 1 lasso"), _UNIT_INTERVAL
    ] = 0.0
    penalty_factors: Annotated[
        frozendict[str, float],
        CliFlag("--penalty", "number pairs", "TERM=FACTOR", "0 leaves a term unpenalised"),
        _PENALTY_RANGE,
    ] = frozendict()
    spline_factor: Annotated[
        float,
        CliFlag("--spline-factor", "number", "F", "the penalty factor of spline terms"),
        _PENALTY_RANGE,
    ] = 1.0
    interaction_factor: Annotated[
        float,
        CliFlag("--interaction-factor", "number", "F", "the penalty factor of products"),
        _PENALTY_RANGE,
    ] = 1.0
    lambdas: Annotated[
        tuple[float, ...] | None,
        CliFlag("--lambdas", "numbers", "0.1,1,10", "exactly this grid"),
        _PENALTY_RANGE,
    ] = None


@dataclass(frozen=True, kw_only=True)
class SelectionConfig(StageConfig):
    """Selection."""

    select: Annotated[
        Literal["forward", "backward", "auto"] | None,
        CliFlag("--select", "text", "forward|backward|auto", "select columns, or search"),
    ] = None
    step: Annotated[
        int | None, CliFlag("--step", "number", "N", "use this step or candidate, not the best")
    ] = None


@dataclass(frozen=True, kw_only=True)
class SolverConfig(StageConfig):
    """λ, solver and decision threshold."""

    lam: Annotated[
        LambdaRule | float,
        CliFlag("--lambda", "number", "min|1se|NUMBER", "the penalty strength; default: min"),
        _PENALTY_RANGE,
    ] = "min"
    metric: Annotated[
        MetricName,
        CliFlag("--metric", "text", "deviance|rmse|mae|mape|auc|cost", "the score that chooses λ"),
    ] = "deviance"
    solver: Annotated[
        Literal["auto", "normal", "newton", "gd"],
        CliFlag("--solver", "text", "auto|normal|newton|gd", "default: auto"),
    ] = "auto"
    learning_rate: Annotated[
        float | None,
        CliFlag("--learning-rate", "number", "A", "for gd; default: a rate that cannot diverge"),
        Requirement("in (0, 1e6]", lambda rate: 0 < rate <= 1e6),
    ] = None
    iterations: Annotated[
        int | None,
        CliFlag("--iterations", "number", "N", "for gd; default: up to 10,000"),
        Requirement(
            f"from 1 to {MAX_ITERATION_COUNT:,}", lambda count: 1 <= count <= MAX_ITERATION_COUNT
        ),
    ] = None
    tolerance: Annotated[
        float,
        CliFlag("--tolerance", "number", "T", "for gd: the distance to the optimum"),
        Requirement("in (0, 1)", lambda tolerance: 0 < tolerance < 1),
    ] = 1e-6
    smearing: Annotated[
        Literal["auto", "constant"],
        CliFlag("--smearing", "text", "auto|constant", "for a log target; auto follows the spread"),
    ] = "auto"
    threshold: Annotated[
        float,
        CliFlag("--threshold", "number", "P", "the least probability that predicts class 1"),
        _UNIT_INTERVAL,
    ] = 0.5
    false_alarm_cost: Annotated[
        float | None,
        CliFlag("--false-alarm-cost", "number", "C", "of wrongly predicting class 1; default: 1"),
        _POSITIVE_RANGE,
    ] = None
    miss_cost: Annotated[
        float | None,
        CliFlag("--miss-cost", "number", "C", "of wrongly predicting class 0; default: 1"),
        _POSITIVE_RANGE,
    ] = None
    base_score: Annotated[
        float,
        CliFlag("--base-score", "number", "N", "a scorecard's points at the base odds: 600"),
        Requirement("from −1e9 to 1e9", lambda score: abs(score) <= 1e9),
    ] = 600.0
    base_odds: Annotated[
        float, CliFlag("--base-odds", "number", "N", "of class 0 to class 1: 50"), _POSITIVE_RANGE
    ] = 50.0
    points_to_double: Annotated[
        float,
        CliFlag("--points-to-double", "number", "N", "the points that double the odds: 20"),
        _POSITIVE_RANGE,
    ] = 20.0
