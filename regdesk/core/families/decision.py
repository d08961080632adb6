"""The decision rule that turns probabilities into a class."""

import numpy as np

from regdesk.core.arrays import Array, IndexArray


def predict_class_indices(probabilities: Array, threshold: float) -> IndexArray:
    """Classify `probabilities` (C, rows): by `threshold` for two classes, else by the maximum."""
    if len(probabilities) == 1:
        return (probabilities[0] >= threshold).astype(np.intp)
    return probabilities.argmax(axis=0)
