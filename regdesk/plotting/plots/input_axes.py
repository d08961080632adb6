"""The axis of an input, and deterministic jitter for scatter plots."""

import numpy as np

from regdesk.core.arrays import Array, IndexArray
from regdesk.features.input_encoding import ColumnSchema
from regdesk.plotting.axes import AxisScale, PlotAxis

GOLDEN_RATIO_CONJUGATE = 0.6180339887498949


def build_input_axis(schema: ColumnSchema, margin: float = 0.03) -> PlotAxis:
    if schema.minimum is None or schema.maximum is None:
        return PlotAxis.from_categories(schema.name, schema.levels or ("",))
    scale: AxisScale = "date" if schema.column_type == "date" else "linear"
    return PlotAxis.from_values(schema.name, [schema.minimum, schema.maximum], scale, margin)


def compute_jitter(row_indices: IndexArray, amplitude: float) -> Array:
    """Return values uniform in ±`amplitude`. Each depends only on its own row index."""
    fractions = (row_indices * GOLDEN_RATIO_CONJUGATE + np.sin(row_indices) * 7) % 1
    return (fractions * 2 - 1) * amplitude
