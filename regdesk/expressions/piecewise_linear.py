"""A piecewise-linear function of one value, for arrays and for prediction graphs."""

from itertools import pairwise

import msgspec
import numpy as np

from regdesk.core.arrays import Array
from regdesk.expressions.algebra import Symbol, SymbolAlgebra
from regdesk.expressions.graph_nodes import Constant


class PiecewiseLinear(msgspec.Struct, frozen=True):
    """Interpolates `values` at strictly increasing `knots`, and is constant outside them."""

    knots: tuple[float, ...]
    values: tuple[float, ...]

    @classmethod
    def from_arrays(cls, knots: Array, values: Array) -> PiecewiseLinear:
        if np.ptp(values) == 0:
            return cls.from_constant(float(values[0]))
        return cls(tuple(knots.tolist()), tuple(values.tolist()))

    @classmethod
    def from_constant(cls, value: float) -> PiecewiseLinear:
        return cls((0.0,), (value,))

    @property
    def is_constant(self) -> bool:
        return len(self.knots) == 1

    @property
    def is_valid(self) -> bool:
        is_increasing = all(start < stop for start, stop in pairwise(self.knots))
        return is_increasing and len(self.knots) == len(self.values) > 0

    def __add__(self, other: PiecewiseLinear) -> PiecewiseLinear:
        curves = [curve for curve in (self, other) if not curve.is_constant] or [self]
        knots = np.unique(np.concatenate([curve.knots for curve in curves]))
        return self.from_arrays(knots, self.evaluate_at(knots) + other.evaluate_at(knots))

    def evaluate_at(self, positions: Array) -> Array:
        return np.interp(positions, self.knots, self.values)

    def build_symbol(self, position: Symbol, algebra: SymbolAlgebra) -> Symbol:
        """Return the first value plus, for each segment, its slope times the part traversed."""
        segments = []
        for (start, start_value), (stop, stop_value) in pairwise(
            zip(self.knots, self.values, strict=True)
        ):
            distance = algebra.clip_above(position - start, stop - start)
            slope = (stop_value - start_value) / (stop - start)
            segments.append(slope * algebra.compute_maximum([distance, Symbol(Constant(0.0))]))
        return algebra.compute_sum([Symbol(Constant(self.values[0])), *segments])
