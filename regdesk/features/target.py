"""The target column, encoded as numbers or class indices, and the family that models it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regdesk.common.errors import UserError, build_not_found_error
from regdesk.common.formatting import format_count, format_list
from regdesk.config.stages import SampleConfig
from regdesk.core.arrays import BoolArray
from regdesk.core.families.base import Family
from regdesk.core.families.registry import create_family, get_requested_task
from regdesk.expressions.nodes import compute_logarithm
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, TableView

MAX_CLASS_COUNT = 50
POSITIVE_CLASS_NAMES = ("1", "yes", "true", "y")


@dataclass(frozen=True, eq=False)
class EncodedTarget:
    name: str
    family: Family
    classes: tuple[str, ...]  # by class index; of two, the second is the positive class
    values: FloatArray  # y for each row: a number, its logarithm, or a class index

    def get_output_class(self, output_index: int) -> str:
        """Return the class whose probability is row `output_index` of the response."""
        return self.classes[output_index if self.family.output_count > 1 else 1]


def encode_target(
    table_view: TableView, config: SampleConfig, weights: FloatArray | None
) -> EncodedTarget:
    """Encode the target of `table_view`, which must have no missing values."""
    name, task = config.target, get_requested_task(config.model)
    column_type = table_view.get_column_type(name)
    if column_type == "date":
        raise UserError(
            f"The target “{name}” holds dates. Predict a number or a category.",
            code="date_target",
            column_name=name,
        )
    if column_type == "number" and task in (None, "regression"):
        values = table_view.get_numeric_values(name)
        minimum, maximum = values.min(), values.max()
        if minimum == maximum:
            raise UserError(
                f"The target “{name}” is constant: it is {minimum:g} in every row.",
                code="constant_target",
                column_name=name,
            )
        if task or ((values > minimum) & (values < maximum)).any():
            return _encode_numbers(table_view, values, config)
    return _encode_classes(table_view, config, weights, is_regression=task == "regression")


def select_positive_level(counts: Mapping[str, float]) -> str:
    """Of two levels, return 1, yes or true if present; else the rarer; else the later."""
    return min(
        reversed(list(counts)),
        key=lambda level: (level.casefold() not in POSITIVE_CLASS_NAMES, counts[level]),
    )


def validate_row_values(
    table_view: TableView, column_name: str, is_valid: BoolArray, requirement: str, code: str
) -> None:
    """Raise an error that cites the first row that is not valid. `requirement` is a sentence."""
    if not is_valid.all():
        row_number = int(table_view.find_table_row_indices(~is_valid)[0]) + 1
        raise UserError(
            f"{requirement}, and “{column_name}” is not in "
            f"{format_count(int((~is_valid).sum()), 'row')}, first in row {row_number:,}. "
            "Correct those rows or filter them out.",
            code=code,
            column_name=column_name,
            row_number=row_number,
        )


def _encode_numbers(
    table_view: TableView, values: FloatArray, config: SampleConfig
) -> EncodedTarget:
    family = create_family(config.model, has_log_target=config.log_target, options=vars(config))
    if domain := family.target_domain:
        requirement = f"The target of a {family.name} model must be {domain.description}"
        is_valid = domain.contains_values(values)
        validate_row_values(table_view, config.target, is_valid, requirement, "target_out_of_range")
    if family.has_log_target:
        values = compute_logarithm(values, config.target)
    return EncodedTarget(config.target, family, (), values)


def _encode_classes(
    table_view: TableView, config: SampleConfig, weights: FloatArray | None, is_regression: bool
) -> EncodedTarget:
    """Encode levels as class indices. A regression accepts two levels, as 0 and 1."""
    name = config.target
    codes, levels = table_view.get_category_codes(name)
    counts = np.bincount(codes, minlength=len(levels))
    class_codes = np.flatnonzero(counts).tolist()
    _validate_classes([levels[code] for code in class_codes], config, is_regression)
    if len(class_codes) == 2:
        total_weights = np.bincount(codes, weights)
        positive_class = _find_positive_class(
            config, {levels[code]: float(total_weights[code]) for code in class_codes}
        )
        class_codes.sort(key=lambda code: levels[code] == positive_class)
    class_indices = np.zeros(len(levels))
    class_indices[class_codes] = range(len(class_codes))
    if is_regression:
        return _encode_numbers(table_view, class_indices[codes], config)
    if singletons := [levels[code] for code in class_codes if counts[code] == 1]:
        raise UserError(
            f"In “{name}”, {format_list(f'“{level}”' for level in singletons)} "
            f"{'has' if len(singletons) == 1 else 'each have'} only 1 row. A class needs two: one "
            "for training and one for validation. Filter those rows out, or merge the class.",
            code="singleton_class",
            column_name=name,
            classes=tuple(singletons),
        )
    classes = tuple(levels[code] for code in class_codes)
    family = create_family(config.model, len(classes))
    return EncodedTarget(name, family, classes, class_indices[codes])


def _validate_classes(classes: list[str], config: SampleConfig, is_regression: bool) -> None:
    name, class_count = config.target, len(classes)
    if class_count == 1:
        raise UserError(
            f"The target “{name}” has only one class, “{classes[0]}”.",
            code="constant_target",
            column_name=name,
        )
    if class_count > MAX_CLASS_COUNT:
        raise UserError(
            f"The target “{name}” has {class_count:,} distinct values, and the limit is "
            f"{MAX_CLASS_COUNT} classes. Predict another column, or read this one as numbers.",
            code="too_many_classes",
            column_name=name,
            class_count=class_count,
        )
    if config.log_target:
        raise UserError(
            f"`log_target` needs a numeric target, and “{name}” holds classes.",
            code="log_of_classes",
            option_names=["log_target"],
            column_name=name,
        )
    if class_count > 2 and is_regression:
        raise UserError(
            f"A {config.model} model needs a numeric target, and “{name}” holds labels. "
            "Use a logistic model.",
            code="non_numeric_target",
            column_name=name,
        )
    if class_count > 2 and config.positive is not None:
        raise UserError(
            f"`positive` needs a target with two classes, and “{name}” has {class_count}.",
            code="positive_class_not_binary",
            option_names=["positive"],
            column_name=name,
            class_count=class_count,
        )


def _find_positive_class(config: SampleConfig, counts: Mapping[str, float]) -> str:
    if config.positive is None:
        return select_positive_level(counts)
    for level in counts:
        if normalize_level(level) == normalize_level(config.positive):
            return level
    raise build_not_found_error(f"class of “{config.target}”", config.positive, counts)
