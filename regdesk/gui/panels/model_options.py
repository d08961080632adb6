"""The options of the model panel's combo boxes, and the reasons that controls are disabled."""

from functools import lru_cache
from typing import Any

from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import MAX_DEGREE
from regdesk.core.families.base import Family
from regdesk.core.families.classification import LogisticFamily
from regdesk.core.families.linear import LinearFamily
from regdesk.core.families.registry import AUTOMATIC_MODEL, FAMILIES
from regdesk.features.model_switching import build_model_changes
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.panels.config_form import DEFAULT_CONFIG, ComboOption
from regdesk.gui.session import Session
lazy from regdesk.features.term_constraints import find_group_penalty_conflict
lazy from regdesk.pipeline.metrics import ROW_METRICS, find_metric_conflict

VALIDATION_COLUMN_FIELDS = ("group_column", "time_column", "fold_column")
SELECTION_STRATEGIES = frozendict(
    {"By hand": None, "Forward steps": "forward", "Backward steps": "backward", "Search": "auto"}
)


class ModelOptionProvider:
    def __init__(self, session: Session) -> None:
        self.session = session

    def get_fitted_family(self, config: FitConfig) -> Family | None:
        """Return the family of the last result, if it has the target and model of `config`."""
        result = self.session.result
        if result and (result.config.target, result.config.model) == (config.target, config.model):
            return result.target.family
        return None

    def get_linear_only_reason(self, config: FitConfig) -> str | None:
        family = self.get_fitted_family(config)
        return "This is for linear models." if family and not family.is_quadratic else None

    def get_classification_only_reason(self, config: FitConfig) -> str | None:
        family = self.get_fitted_family(config)
        return "This is for logistic models." if family and not family.is_classifier else None

    def get_offset_disabled_reason(self, config: FitConfig) -> str | None:
        family = self.get_fitted_family(config)
        # An offset that is already set must stay removable.
        if family and family.output_count > 1 and config.offset is None:
            return "An offset needs a numeric target or two classes."
        return None

    def has_two_classes(self, config: FitConfig) -> bool:
        family = self.get_fitted_family(config)
        return family is not None and family.task == "binary"

    def has_log_link(self, config: FitConfig) -> bool:
        family = FAMILIES.get(config.model)
        return config.log_target or bool(family and family.link.effect_scale == "multiplicative")

    def list_model_type_options(self, config: FitConfig) -> list[ComboOption]:
        """Return an option per registered family, and "Automatic" until the family is known."""
        fitted_family = self.get_fitted_family(config)
        selected_model = config.model
        options = []
        if selected_model == AUTOMATIC_MODEL and fitted_family:
            selected_model = (LogisticFamily if fitted_family.is_classifier else LinearFamily).name
        elif selected_model == AUTOMATIC_MODEL:
            options.append(ComboOption("Automatic", {}, True))
        needs_classifier = (
            fitted_family is not None
            and fitted_family.task == "multiclass"
            and self.session.column_types.get(config.target) != "number"
        )
        for model, family in FAMILIES.items():
            is_selected = model == selected_model
            changes = build_model_changes(config, model)
            disabled_reason = None
            if needs_classifier and not family.is_classifier:
                disabled_reason = f"A {model} model needs a numeric target."
            # A logistic model of more than two classes is displayed as multinomial.
            text = fitted_family.name if is_selected and fitted_family else model
            options.append(
                ComboOption(
                    text.capitalize().replace("-", " "), changes, is_selected, disabled_reason
                )
            )
        return options

    def list_positive_class_options(self, config: FitConfig) -> list[ComboOption]:
        result, family = self.session.result, self.get_fitted_family(config)
        if not (result and family and family.task == "binary"):
            return []
        classes = result.target.classes
        return [
            ComboOption(name, {"positive": name}, name == classes[1]) for name in sorted(classes)
        ]

    def list_penalty_options(self, config: FitConfig) -> list[ComboOption]:
        # A numeric λ is reset, since its scale depends on the penalty.
        resets = {"lam": config.lam if isinstance(config.lam, str) else "min", "solver": "auto"}
        return [
            ComboOption("Ridge (L2)", resets | {"l1_ratio": 0.0}, config.l1_ratio == 0),
            ComboOption("Lasso (L1)", resets | {"l1_ratio": 1.0}, config.l1_ratio == 1),
            ComboOption("Elastic net", resets | {"l1_ratio": 0.5}, 0 < config.l1_ratio < 1),
        ]

    def list_metric_options(self, config: FitConfig) -> list[ComboOption]:
        """Return the family's own metric, then the others of its task."""
        result, family = self.session.result, self.get_fitted_family(config)
        options: dict[str, tuple[str, str | None]] = {
            "deviance": (family.error_metric.name if family else "Automatic", None)
        }
        for name, metric in ROW_METRICS.items():
            is_other = (
                family
                and family.task in metric.tasks
                and metric.error_metric != family.error_metric
            )
            if is_other or name == config.metric:
                conflict = None
                if result and family:
                    target = result.design.problem.training_data.target
                    conflict = find_metric_conflict(name, family, target)
                options[name] = metric.label, conflict
        return [
            ComboOption(text, {"metric": name, "lam": "min"}, name == config.metric, conflict)
            for name, (text, conflict) in options.items()
        ]

    def get_group_penalty_disabled_reason(self, config: FitConfig) -> str | None:
        family = self.get_fitted_family(config)
        return find_group_penalty_conflict(family) if family and not config.group_penalty else None

    def list_degree_options(self, config: FitConfig) -> list[ComboOption]:
        return [
            ComboOption(f"Degree {degree}", {"degree": degree}, degree == config.degree)
            for degree in range(1, MAX_DEGREE + 1)
        ]

    def list_interaction_options(self, config: FitConfig) -> list[ComboOption]:
        has_subset = isinstance(config.interactions, tuple) and bool(config.interactions)
        subset_reason = None if has_subset else "Choose them in each column's menu."
        return [
            ComboOption("None", {"interactions": False}, not config.interactions),
            ComboOption("All inputs", {"interactions": True}, config.interactions is True),
            ComboOption("Chosen inputs", {}, has_subset, subset_reason),
        ]

    def list_solver_options(self, config: FitConfig) -> list[ComboOption]:
        reason = "The lasso's penalty has no gradient at zero." if config.l1_ratio else None
        if config.has_constraints:
            reason = "Directions and bounds need the automatic solver."
        return [
            ComboOption(text, {"solver": solver}, config.solver == solver, disabled_reason)
            for text, solver, disabled_reason in (
                ("Automatic", "auto", None),
                ("Normal equation", "normal", reason or self.get_linear_only_reason(config)),
                ("Newton's method", "newton", reason),
                ("Gradient descent", "gd", reason),
            )
        ]

    def list_validation_options(self, config: FitConfig) -> list[ComboOption]:
        selected_field = self.get_validation_column_field(config)
        cleared_columns: dict[str, Any] = dict.fromkeys(VALIDATION_COLUMN_FIELDS)
        fold_count = DEFAULT_CONFIG.folds if config.folds == "loo" else config.folds
        options = [
            ComboOption(
                text,
                cleared_columns | {"validation": validation},
                selected_field is None and config.validation == validation,
            )
            for text, validation in (
                (self._describe_automatic_validation(config), "auto"),
                ("Random", "random"),
            )
        ]
        for field_name in VALIDATION_COLUMN_FIELDS:
            column_names = self._list_validation_columns(field_name, config)
            changes = {field_name: next(iter(column_names), None), "folds": fold_count}
            options.append(
                ComboOption(
                    OPTION_LABELS[field_name],
                    cleared_columns | changes,
                    field_name == selected_field,
                    None if column_names else "No column has a suitable type.",
                )
            )
        return options

    def list_fold_count_options(self, config: FitConfig) -> list[ComboOption]:
        fold_counts = {5, 10, 20} | (set() if config.folds == "loo" else {config.folds})
        sample = self.session.get_fitted_sample(config)
        is_dependent = self.get_validation_column_field(config) or (
            sample and (sample.groups or sample.time_column)
        )
        disabled_reason = "Leaving one row out needs random validation." if is_dependent else None
        return [
            *(
                ComboOption(f"{count} folds", {"folds": count}, config.folds == count)
                for count in sorted(fold_counts)
            ),
            ComboOption("Leave one out", {"folds": "loo"}, config.folds == "loo", disabled_reason),
        ]

    def list_weight_options(self, config: FitConfig) -> list[ComboOption]:
        """The type of the weights is reset, since it describes one column."""
        return self.list_numeric_column_options("weights", config, weight_type="auto")

    def list_weight_type_options(self, config: FitConfig) -> list[ComboOption]:
        automatic_text = "Automatic"
        if config.weight_type == "auto" and (sample := self.session.get_fitted_sample(config)):
            is_counted = sample.weights is None or sample.has_frequency_weights
            automatic_text = "Auto: counts" if is_counted else "Auto: importance"
        return [
            ComboOption(text, {"weight_type": weight_type}, config.weight_type == weight_type)
            for text, weight_type in (
                (automatic_text, "auto"),
                ("Counts", "frequency"),
                ("Importance", "importance"),
            )
        ]

    def list_smearing_options(self, config: FitConfig) -> list[ComboOption]:
        return [
            ComboOption(text, {"smearing": smearing}, config.smearing == smearing)
            for text, smearing in (("Automatic", "auto"), ("Constant", "constant"))
        ]

    def get_validation_column_field(self, config: FitConfig) -> str | None:
        """Return the field that names the column which defines the folds, if one is set."""
        return next((name for name in VALIDATION_COLUMN_FIELDS if getattr(config, name)), None)

    def list_validation_column_options(self, config: FitConfig) -> list[ComboOption]:
        if not (field_name := self.get_validation_column_field(config)):
            return []
        return [
            ComboOption(name, {field_name: name}, getattr(config, field_name) == name)
            for name in self._list_validation_columns(field_name, config)
        ]

    def list_numeric_column_options(
        self, field_name: str, config: FitConfig, **changes: str
    ) -> list[ComboOption]:
        """Return the options of `field_name`, which is None or the name of a numeric column."""
        names = None, *self._list_columns_of_type("number", config)
        return _build_column_options(field_name, names, getattr(config, field_name), **changes)

    def list_test_fraction_options(self, config: FitConfig) -> list[ComboOption]:
        return [
            ComboOption(
                f"{fraction:.0%} of rows" if fraction else "None",
                {"test_fraction": fraction},
                fraction == config.test_fraction,
            )
            for fraction in sorted({0.0, 0.1, 0.2, 0.3, config.test_fraction})
        ]

    def list_selection_options(self, config: FitConfig) -> list[ComboOption]:
        resets = {"step": None, "lam": "min"}
        return [
            ComboOption(text, resets | {"select": strategy}, config.select == strategy)
            for text, strategy in SELECTION_STRATEGIES.items()
        ]

    def _describe_automatic_validation(self, config: FitConfig) -> str:
        sample = self.session.get_fitted_sample(config)
        if not (sample and config.has_automatic_validation):
            return "Automatic"
        if sample.time_column:
            return f"Auto: in order of {sample.time_column}"
        if sample.groups is None:
            return "Auto: random"
        if sample.groups.source == "duplicates":
            return "Auto: copies together"
        return f"Auto: by {sample.groups.name}"

    def _list_columns_of_type(self, expected_type: str, config: FitConfig) -> list[str]:
        return [
            name
            for name, column_type in self.session.column_types.items()
            if column_type == expected_type and name != config.target
        ]

    def _list_validation_columns(self, field_name: str, config: FitConfig) -> list[str]:
        """Return the columns that are valid for `field_name`, with the most likely first."""
        is_time = field_name == "time_column"
        column_types = ("date", "number") if is_time else ("category", "text", "number", "date")
        names = [
            name
            for column_type in column_types
            for name in self._list_columns_of_type(column_type, config)
        ]
        if field_name == "fold_column" and (loaded_table := self.session.state.loaded_table):
            unusable_names = loaded_table.unusable_reasons
            names.sort(key=lambda name: ("fold" not in name.casefold(), name in unusable_names))
        elif sample := self.session.get_fitted_sample(config):
            detected_name = sample.time_column if is_time else sample.groups and sample.groups.name
            if config.has_automatic_validation:
                names.sort(key=lambda name: name != detected_name)
        return names


@lru_cache(maxsize=8)  # every change of state lists them again, and there may be thousands
def _build_column_options(
    field_name: str, names: tuple[str | None, ...], selected_name: str | None, **changes: str
) -> list[ComboOption]:
    return [
        ComboOption(name or "(none)", {field_name: name, **changes}, name == selected_name)
        for name in names
    ]
