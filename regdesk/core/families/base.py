"""The interface of a model family.

Shapes: the linear predictor z is (…, C, rows), and the target y is (rows,). Long passes may supply
both in single precision, and are faster if the results keep that type.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from regdesk.core.arrays import Array, BoolArray
from regdesk.core.families.links import Link

MAX_COUPLED_CLASS_COUNT = 12

type Task = Literal["regression", "binary", "multiclass"]


class PointwiseLoss(NamedTuple):
    loss: Array  # (…, rows)
    residual: Array  # ∂loss/∂z (…, C, rows), which is h − y under a canonical link


class ErrorMetric(NamedTuple):
    """The names of a family's mean row error, which is the score that selects λ."""

    key: str  # in JSON output
    name: str  # of the displayed value
    mean_name: str  # of the mean itself
    description: str
    is_squared: bool = False  # a squared error of y, displayed as its root

    def convert_to_display(self, errors: ArrayLike) -> Array:
        """Return the root of squared `errors`, which is in the units of y. Others are unchanged."""
        return np.sqrt(np.maximum(errors, 0)) if self.is_squared else np.asarray(errors)


class TargetDomain(NamedTuple):
    description: str
    contains_values: Callable[[Array], BoolArray]


@dataclass(frozen=True)
class Family(ABC):
    """A loss and a link. The solvers require a convex, non-negative loss that is finite for all z.

    Attributes:
        name: The value of the `model` option, and the family's name in files and output.
        task: Whether the target is a number, one of two classes, or one of more.
        link: Maps z to the response: a value in the target's units, or probabilities.
        loss_formula: The mean loss as a formula for reading.
        max_curvature: An upper bound on ∂²loss/∂z², or infinity if there is none.
        is_quadratic: Whether the loss is ½(z − y)², so that Gram matrices determine the fit.
        has_log_target: Whether y is the log of the target. Predictions then need smearing.
        target_domain: The values that a numeric target may take, if not all.
        has_free_dispersion: Whether the variance of y has a factor that the loss does not fix.
        predicts_mean: Whether h estimates the mean of y, or of the class indicators.
        calibration_tolerance: The relative change in `parameters` at which `calibrate_parameters`
            has converged. None if the data determine no parameter.
    """

    name: ClassVar[str]
    task: ClassVar[Task]
    link: ClassVar[Link]
    loss_formula: ClassVar[str]
    max_curvature: ClassVar[float]
    is_quadratic: ClassVar[bool] = False
    has_log_target: ClassVar[bool] = False
    target_domain: ClassVar[TargetDomain | None] = None
    has_free_dispersion: ClassVar[bool] = False
    predicts_mean: ClassVar[bool] = True
    calibration_tolerance: ClassVar[float | None] = None

    @property
    @abstractmethod
    def error_metric(self) -> ErrorMetric:
        """Names the mean of `compute_row_errors`."""

    @property
    def description(self) -> str:
        """The name within a sentence, with any parameter that users should know."""
        return self.name

    @property
    def title(self) -> str:
        return self.description[0].upper() + self.description[1:]

    @property
    def parameters(self) -> dict[str, float]:
        """The fields of the family. A fit option of the same name sets one."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def loss_per_error(self) -> float:
        """Classifiers report the loss itself, and regressions the deviance, which is twice it."""
        return 1.0 if self.is_classifier else 0.5

    @property
    def output_count(self) -> int:
        """C, the number of linear predictors."""
        return 1

    @property
    def has_many_classes(self) -> bool:
        """Whether Hessians keep only each class's own block, so that their cost is linear in C."""
        return self.output_count > MAX_COUPLED_CLASS_COUNT

    @property
    def is_classifier(self) -> bool:
        return self.task != "regression"

    @property
    def is_predictor_in_target_units(self) -> bool:
        """Whether z has the units of y, as opposed to a log or log-odds scale."""
        return self.is_quadratic or self.link.effect_scale == "additive"

    def calibrate_parameters(self, linear_predictor: Array, target: Array, weights: Array) -> Self:
        """Return the family with `parameters` estimated from z and y (rows,) of a fit."""
        return self

    def standardize_residuals(self, linear_predictor: Array, target: Array) -> Array:
        """Return a regression's residuals, on a scale where their spread should not depend on z."""
        return target - linear_predictor

    def restore_target(self, linear_predictor: Array, residuals: Array) -> Array:
        """Invert `standardize_residuals`, giving values in the units of the target column."""
        return self.link.apply_inverse(linear_predictor + residuals)

    def decode_target(self, target: Array) -> Array:
        """Return y in the units of the target column, or as class indices."""
        return target

    @abstractmethod
    def compute_pointwise_loss(self, linear_predictor: Array, target: Array) -> PointwiseLoss:
        """Return each row's half-deviance and its derivative, as new arrays."""

    def compute_residuals(self, linear_predictor: Array, target: Array) -> Array:
        """Return only the derivative. Override this if the loss is a large part of the cost."""
        return self.compute_pointwise_loss(linear_predictor, target).residual

    @abstractmethod
    def compute_curvature(self, linear_predictor: Array, target: Array) -> Array:
        """Return ∂²loss/∂z² (…, C, C, rows)."""

    def compute_curvature_diagonal(self, linear_predictor: Array, target: Array) -> Array:
        """Return the diagonal (…, C, rows) of the curvature. Override this if C > 1."""
        return self.compute_curvature(linear_predictor, target)[..., 0, :]

    def multiply_curvature(self, linear_predictor: Array, target: Array, changes: Array) -> Array:
        """Return the curvature times `changes` in z (…, C, rows). Override this if C > 1."""
        return self.compute_curvature_diagonal(linear_predictor, target) * changes

    @abstractmethod
    def compute_row_errors(self, linear_predictor: Array, target: Array) -> Array:
        """Return each row's reported error (…, rows)."""
