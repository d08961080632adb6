"""The gains table of a classifier: its rows in ten groups, from the likeliest down."""

from typing import NamedTuple

import numpy as np

from regdesk.common.formatting import format_number, format_percent
from regdesk.core.arrays import Array
from regdesk.core.validation.classification_metrics import ThresholdCurve, divide_or_nan
from regdesk.pipeline.model_fit import ModelFit

GAINS_GROUP_COUNT = 10
GAINS_HEADERS = ("Tenth", "Rows", "In class", "Rate", "Flagged", "Caught", "False alarms", "Lift")


class GainsTable(NamedTuple):
    """Each array is (10,). The field names are the columns of `Diagnosis.gains`."""

    rows: Array  # weighted
    positives: Array
    rate: Array
    flagged: Array  # this and the rest are cumulative
    recall: Array
    false_alarm_rate: Array
    lift: Array


def compute_gains_table(curve: ThresholdCurve) -> GainsTable:
    """Rows with equal probabilities are shared between groups in proportion."""
    flagged = np.linspace(0, 1, GAINS_GROUP_COUNT + 1)
    positives, negatives = (
        np.interp(flagged, curve.predicted_positive_rate, counts)
        for counts in (curve.true_positives, curve.false_positives)
    )
    row_counts, recall = np.diff(positives + negatives), divide_or_nan(positives, positives[-1])[1:]
    return GainsTable(
        row_counts,
        np.diff(positives),
        np.diff(positives) / row_counts,
        flagged[1:],
        recall,
        divide_or_nan(negatives, negatives[-1])[1:],
        recall / flagged[1:],
    )


def compute_ks_statistic(curve: ThresholdCurve) -> float:
    """Return the Kolmogorov–Smirnov statistic: the greatest recall minus false alarm rate."""
    return float(np.max(curve.recall - curve.false_positive_rate))


def format_gains_rows(table: GainsTable) -> list[list[str]]:
    """Return the cells under `GAINS_HEADERS`."""
    return [
        [
            str(number),
            f"{rows:,.0f}",
            f"{positives:,.0f}",
            *map(format_percent, rates),
            f"{lift:.2f}",
        ]
        for number, (rows, positives, *rates, lift) in enumerate(np.transpose(table).tolist(), 1)
    ]


def describe_gains(result: ModelFit, curve: ThresholdCurve) -> str:
    return (
        f"KS {format_number(compute_ks_statistic(curve))}, Gini "
        f"{format_number(2 * curve.auc - 1)}. Held-out rows, likeliest "
        f"“{result.target.classes[1]}” first; cumulative from Flagged on."
    )
