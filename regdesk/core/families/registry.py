"""The only mapping from names to families."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.core.families.base import Family, Task
from regdesk.core.families.classification import LogisticFamily, MultinomialFamily
from regdesk.core.families.linear import LinearFamily, LogTargetFamily
from regdesk.core.families.log_link import (
    GammaFamily,
    NegativeBinomialFamily,
    PoissonFamily,
    TweedieFamily,
)
from regdesk.core.families.quantile import QuantileFamily

AUTOMATIC_MODEL = "auto"

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        *(LinearFamily(), LogisticFamily(), PoissonFamily(), NegativeBinomialFamily()),
        *(GammaFamily(), TweedieFamily(), QuantileFamily()),
    )
}


def get_requested_task(model: str) -> Task | None:
    """Return the task that the `model` option asks for, or None if the target decides it."""
    return None if model == AUTOMATIC_MODEL else _get_registered_family(model).task


def create_family(
    name: str,
    class_count: int = 0,
    has_log_target: bool = False,
    options: Mapping[str, Any] = frozendict(),
) -> Family:
    """Return the family for a `model` option or a stored name.

    `class_count` is 0 for a numeric target. "logistic" with over two classes is multinomial.
    Those of `options` that name a parameter of the family set it.
    """
    if class_count > 2 and name in (AUTOMATIC_MODEL, LogisticFamily.name, MultinomialFamily.name):
        family: Family = MultinomialFamily(class_count)
    elif name == AUTOMATIC_MODEL:
        family = LogisticFamily() if class_count else LinearFamily()
    else:
        family = _get_registered_family(name)
        family = replace(
            family, **{key: options[key] for key in family.parameters if key in options}
        )
    if not has_log_target:
        return family
    if family != LinearFamily():
        raise UserError(
            f"`log_target` applies only to a linear model; this one is {family.name}.",
            code="conflicting_options",
            option_names=["log_target"],
        )
    return LogTargetFamily()


def _get_registered_family(name: str) -> Family:
    if name not in FAMILIES:
        raise InvalidOptionError("model", "|".join([AUTOMATIC_MODEL, *FAMILIES]), name)
    return FAMILIES[name]
