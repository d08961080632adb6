"""All options of a fit: the union of the stage configs, with parsing and cross-field checks."""

import re
from dataclasses import dataclass, fields
from typing import Any, Self

import msgspec

from regdesk.common.errors import InvalidOptionError, UserError, build_not_found_error
from regdesk.common.formatting import format_list
from regdesk.config.forecast_options import LAG_FIELDS
from regdesk.config.options import CliFlag, check_requirements, list_annotations, list_flags
from regdesk.config.recipe_options import DATE_PARTS, MAX_FORMULA_COUNT
from regdesk.config.stages import (
    PenaltyConfig,
    RecipeConfig,
    SampleConfig,
    SelectionConfig,
    SolverConfig,
    SplitConfig,
    TermConfig,
)

FIT_FLAG_GROUPS = frozendict(
    {
        "new columns": list_flags(RecipeConfig),
        "target, rows and inputs": list_flags(SampleConfig),
        "terms": list_flags(TermConfig),
        "validation": list_flags(SplitConfig),
        "penalty": list_flags(PenaltyConfig),
        "selection": list_flags(SelectionConfig),
        "λ, solver and decision": list_flags(SolverConfig),
    }
)
_TYPE_DESCRIPTIONS = frozendict(
    {
        "switch": "True or False",
        "text": "text",
        "number": "a number",
        "list": "a list of column names",
        "numbers": "a list of numbers",
        "repeated": "a list",
        "number pairs": "a mapping from names to numbers",
        "text pairs": "a mapping from names to text",
        "list pairs": "a mapping from column names to lists",
        "number list pairs": "a mapping from column names to lists of integers",
        "ranges": "a mapping like {'x': (0, None)}",
        "level groups": "a mapping like {'column': {'new level': ['a', 'b']}}",
        "bins": "a count, a list of cut points, “auto” or “monotone” for each column",
    }
)


@dataclass(frozen=True, kw_only=True)
class FitConfig(
    SolverConfig,
    SelectionConfig,
    PenaltyConfig,
    SplitConfig,
    TermConfig,
    SampleConfig,
    RecipeConfig,
):
    """The field names are the keywords of `regdesk.fit`."""

    @classmethod
    def parse_options(cls, **options: Any) -> Self:
        """Return a validated config. Accepts lists, NumPy values, and one name for a list."""
        field_names = [field.name for field in fields(cls)]
        for name in sorted(options.keys() - field_names):
            raise build_not_found_error("option", name, field_names)
        for name in ("features", "logs", "splines", "increasing", "decreasing"):
            if isinstance(options.get(name), str):
                options[name] = [options[name]]
        if (label := options.get("positive")) is not None and not isinstance(label, str):
            options["positive"] = str(label).removesuffix(".0")
        values = {name: _convert_to_builtins(name, value) for name, value in options.items()}
        for name in values.keys() & {"merge_levels", "level_order", "reference_levels"}:
            values[name] = _convert_to_labels(values[name])
        for name in LAG_FIELDS:
            if isinstance(counts := values.get(name), dict):
                values[name] = {key: [n] if isinstance(n, int) else n for key, n in counts.items()}
        try:
            return msgspec.convert(values, cls).validate_config()
        except msgspec.ValidationError as error:
            name = re.findall(r"at `(?:key` in `)?\$\.(\w+)", str(error))[0]
            raise _build_type_error(name, options[name]) from None

    @property
    def recipe_config(self) -> FitConfig:
        """Only the fields that the recipe stage reads, which are its cache key."""
        recipe_fields = vars(RecipeConfig.from_config(self))
        config = FitConfig(target="", keep_extremes=self.keep_extremes, **recipe_fields)
        if self.is_forecast:
            return config.replace_fields(target=self.target, time_column=self.time_column)
        return config

    @property
    def design_key(self) -> tuple[RecipeConfig, SampleConfig, TermConfig, SplitConfig]:
        """Equal for two configs with the same columns, rows, terms and folds."""
        return (
            RecipeConfig.from_config(self),
            SampleConfig.from_config(self),
            TermConfig.from_config(self),
            SplitConfig.from_config(self),
        )

    @property
    def path_key(self) -> tuple[object, ...]:
        """Equal for two configs with the same validated path."""
        return *self.design_key, PenaltyConfig.from_config(self), SelectionConfig.from_config(self)

    @property
    def has_constraints(self) -> bool:
        return bool(self.bounds or self.increasing or self.decreasing)

    def validate_config(self) -> Self:
        """Return `self`, or raise `UserError` for values out of range or in conflict."""
        check_requirements(self)
        self.validate_encoding_options()
        self.validate_forecast_options()
        self.validate_monotone_options()
        self.validate_bound_options()
        if len(self.derive) > MAX_FORMULA_COUNT:
            raise InvalidOptionError("derive", f"{MAX_FORMULA_COUNT} or fewer", len(self.derive))
        for name in self.derive:
            if not name or name != name.strip():
                raise InvalidOptionError("derive", "a name without outer spaces", name)
        if self.folds == "loo" and self.target_binned_names:
            raise _build_conflict_error(
                "`bins` that are chosen from the target are chosen again in each fold, so `folds` "
                "must be a number.",
                "bins",
                "folds",
            )
        if self.lambdas == ():
            raise InvalidOptionError("lambdas", "a list of at least one number", [])
        schemes = [
            name
            for name in ("fold_column", "group_column", "time_column")
            if getattr(self, name) is not None
        ] + ["folds"] * (self.folds == "loo")
        if len(schemes) > 1:
            names = format_list(f"`{name}`" + " = “loo”" * (name == "folds") for name in schemes)
            raise _build_conflict_error(f"{names} each define the folds. Give only one.", *schemes)
        if self.is_forecast and schemes and not self.time_column:
            message = f"A forecast is validated in time order, so `{schemes[0]}` cannot apply."
            raise _build_conflict_error(message, *schemes)
        if self.l1_ratio and self.solver != "auto":
            raise _build_conflict_error(
                f"`solver` must be “auto” when `l1_ratio` is above 0, since the L1 penalty has no "
                f"gradient at zero; got “{self.solver}”.",
                "solver",
                "l1_ratio",
            )
        if self.has_constraints and self.solver != "auto":
            message = (
                f"`solver` must be “auto” when θ has a direction or bounds; got “{self.solver}”."
            )
            raise _build_conflict_error(message, "solver")
        if self.quantile != SampleConfig.quantile and self.model != "quantile":
            raise _build_conflict_error(
                "`quantile` needs `model` = “quantile”.", "quantile", "model"
            )
        if self.tweedie_power != SampleConfig.tweedie_power and self.model != "tweedie":
            message = "`tweedie_power` needs `model` = “tweedie”."
            raise _build_conflict_error(message, "tweedie_power", "model")
        if self.step is not None and not self.select:
            raise _build_conflict_error(f"`step` = {self.step} needs `select`.", "step", "select")
        return self


def _build_conflict_error(message: str, *option_names: str) -> UserError:
    return UserError(message, code="conflicting_options", option_names=option_names)


def _build_type_error(option_name: str, value: object) -> InvalidOptionError:
    accepted_forms = []
    for field_name, flag in list_annotations(FitConfig, CliFlag):
        if field_name == option_name:
            is_choice = "|" in flag.metavar
            accepted_forms.append(
                flag.metavar if is_choice else _TYPE_DESCRIPTIONS[flag.value_type]
            )
    requirement = " or ".join(accepted_forms)
    if option_name in ("degree", "seed", "step", "iterations", "min_level_count", "horizon"):
        requirement = "an integer"
    if option_name == "date_parts":
        requirement += f" of {', '.join(DATE_PARTS)}"
    return InvalidOptionError(option_name, requirement, value)


def _convert_to_labels(value: object) -> object:
    """Return `value` with each number in it as text, since levels are text."""
    if isinstance(value, dict):
        return {_convert_to_labels(key): _convert_to_labels(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_labels, value))
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


def _convert_to_builtins(option_name: str, value: object) -> object:
    def convert_item(item: Any) -> object:
        if hasattr(item, "tolist"):
            return item.tolist()
        if isinstance(item, range):
            return list(item)
        raise _build_type_error(option_name, value)

    try:
        return msgspec.to_builtins(value, enc_hook=convert_item)
    except TypeError:
        raise _build_type_error(option_name, value) from None
