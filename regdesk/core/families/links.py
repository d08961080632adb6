"""Link functions. Each inverse is written once, for NumPy arrays and for prediction graphs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from regdesk.core.arrays import Array

MAX_LINEAR_PREDICTOR = 700.0  # exp overflows at about 709.8

type EffectScale = Literal["additive", "multiplicative", "odds"]


class Algebra[T](Protocol):
    """Elementwise operations on values of type T, which support + − * / and negation."""

    def compute_exp(self, value: T) -> T: ...

    def clip_above(self, value: T, limit: float) -> T: ...

    def compute_maximum(self, values: Sequence[T]) -> T: ...

    def compute_sum(self, values: Sequence[T]) -> T: ...

    def bind_name(self, name: str, value: T) -> T:
        """Mark `value` as an intermediate that is used more than once and computed once."""


class _NumpyAlgebra:
    def compute_exp(self, value: Array) -> Array:
        return np.exp(value)

    def clip_above(self, value: Array, limit: float) -> Array:
        return np.minimum(value, limit)

    def compute_maximum(self, values: Sequence[Array]) -> Array:
        return reduce(np.maximum, values)

    def compute_sum(self, values: Sequence[Array]) -> Array:
        return reduce(np.add, values)

    def bind_name(self, name: str, value: Array) -> Array:
        return value


@dataclass(frozen=True)
class Link(ABC):
    """The mapping from the linear predictor z to the response h.

    Attributes:
        effect_scale: What adding d to z does: add d to h, or multiply h or its odds by exp(d).
        scale_name: The unit of z for labels, or "" if it is that of the target.
        is_elementwise: Whether each output's h depends on its own z only.
    """

    effect_scale: ClassVar[EffectScale]
    scale_name: ClassVar[str]
    is_elementwise: ClassVar[bool] = True

    @abstractmethod
    def compute_inverse(self, linear_predictors: Sequence[Any], algebra: Algebra[Any]) -> list[Any]:
        """Return h for each output, from z for each output."""

    @abstractmethod
    def format_inverse(self, linear_predictor: str) -> str:
        """Return h as a formula for reading, given the symbol of z."""

    def apply_inverse(self, linear_predictor: Array) -> Array:
        """Return h (…, C, rows) for z (…, C, rows). An elementwise link accepts any shape."""
        if self.is_elementwise:
            return self.compute_inverse([linear_predictor], _NumpyAlgebra())[0]
        outputs = np.unstack(linear_predictor, axis=-2)
        return np.stack(self.compute_inverse(outputs, _NumpyAlgebra()), axis=-2)


class IdentityLink(Link):
    effect_scale = "additive"
    scale_name = ""

    def compute_inverse(self, linear_predictors: Sequence[Any], algebra: Algebra[Any]) -> list[Any]:
        return list(linear_predictors)

    def format_inverse(self, linear_predictor: str) -> str:
        return linear_predictor


class LogLink(Link):
    effect_scale = "multiplicative"
    scale_name = "log"

    def compute_inverse(self, linear_predictors: Sequence[Any], algebra: Algebra[Any]) -> list[Any]:
        return [_compute_bounded_exp(z, algebra) for z in linear_predictors]

    def format_inverse(self, linear_predictor: str) -> str:
        return f"exp({linear_predictor})"


class LogitLink(Link):
    effect_scale = "odds"
    scale_name = "log-odds"

    def compute_inverse(self, linear_predictors: Sequence[Any], algebra: Algebra[Any]) -> list[Any]:
        return [1 / (1 + _compute_bounded_exp(-z, algebra)) for z in linear_predictors]

    def format_inverse(self, linear_predictor: str) -> str:
        return f"1 / (1 + exp(−{linear_predictor}))"


class SoftmaxLink(Link):
    effect_scale = "odds"
    scale_name = "score"
    is_elementwise = False

    def compute_inverse(self, linear_predictors: Sequence[Any], algebra: Algebra[Any]) -> list[Any]:
        max_score = algebra.bind_name("max_score", algebra.compute_maximum(linear_predictors))
        relative_odds = [
            algebra.bind_name(f"odds_{index}", algebra.compute_exp(z - max_score))
            for index, z in enumerate(linear_predictors)
        ]
        odds_sum = algebra.bind_name("odds_sum", algebra.compute_sum(relative_odds))
        return [odds / odds_sum for odds in relative_odds]

    def format_inverse(self, linear_predictor: str) -> str:
        return (
            f"exp({linear_predictor}[k]) / Σ exp({linear_predictor}[j]), summed over all classes j"
        )


def _compute_bounded_exp[T](value: T, algebra: Algebra[T]) -> T:
    return algebra.compute_exp(algebra.clip_above(value, MAX_LINEAR_PREDICTOR))
