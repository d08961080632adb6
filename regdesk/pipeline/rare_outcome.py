"""Decisions about a rare class, for which accuracy and the default threshold are uninformative."""

import math
from typing import NamedTuple

import numpy as np

from regdesk.common.caching import memoize_weakly
from regdesk.common.formatting import format_parsable, format_percent
from regdesk.common.notices import Notice, OptionChange
from regdesk.config.stages import SolverConfig
from regdesk.core.validation.classification_metrics import ThresholdCurve, divide_or_nan
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.model_fit import ModelFit

MAX_RARE_FRACTION = 0.2
MIN_COST_REDUCTION = 0.1
# 1 − the least cost is a one-sided Kolmogorov–Smirnov statistic. This is its 1% critical value.
KOLMOGOROV_SMIRNOV_THRESHOLD = 1.52


class DecisionRates(NamedTuple):
    caught_fraction: float  # of the rows of the rare class
    false_alarm_fraction: float  # of the other rows

    @property
    def cost(self) -> float:
        """The sum of both classes' error rates, which is 1 for a guess without the inputs."""
        return 1 - self.caught_fraction + self.false_alarm_fraction

    def __str__(self) -> str:
        return (
            f"catches {format_percent(self.caught_fraction)} of them, with false alarms on "
            f"{format_percent(self.false_alarm_fraction)} of the others"
        )


class RareOutcome(NamedTuple):
    class_index: int
    label: str
    fraction: float  # weighted, of the training rows

    @property
    def error_costs(self) -> tuple[float, float]:
        """The costs of a false positive and a false negative that weight both classes equally."""
        ratio = float(format_parsable((1 - self.fraction) / self.fraction, 2))
        return (1.0, ratio) if self.class_index else (ratio, 1.0)

    def compute_rates(self, curve: ThresholdCurve, threshold: float) -> DecisionRates:
        confusion = curve.compute_confusion_matrix(threshold)
        rates = divide_or_nan(confusion[:, self.class_index], confusion.sum(axis=1))
        return DecisionRates(float(rates[self.class_index]), float(rates[1 - self.class_index]))


@memoize_weakly
def find_rare_outcome(design: ModelDesign) -> RareOutcome | None:
    """Return the rarer of two classes, if it has under `MAX_RARE_FRACTION` of the weight."""
    if design.target.family.task != "binary":
        return None
    data = design.problem.training_data
    weights = np.bincount(data.target.astype(np.intp), data.row_weights, 2)
    class_index = int(weights.argmin())
    fraction = float(weights[class_index] / weights.sum())
    if fraction >= MAX_RARE_FRACTION:
        return None
    return RareOutcome(class_index, design.target.classes[class_index], fraction)


def build_threshold_notice(result: ModelFit) -> Notice | None:
    """Offer the threshold of least out-of-fold cost, if it clearly beats the default one."""
    outcome, threshold = find_rare_outcome(result.design), result.config.threshold
    if outcome is None or threshold != SolverConfig.threshold:
        return None
    predictions = result.validation_predictions
    curve = predictions.get_threshold_curve(0)
    suggested_threshold = _round_threshold(curve.find_min_cost_threshold(*outcome.error_costs))
    rates = outcome.compute_rates(curve, threshold)
    suggested_rates = outcome.compute_rates(curve, suggested_threshold)
    if not rates.cost - suggested_rates.cost >= MIN_COST_REDUCTION:  # NaN if a class is absent
        return None
    standard_error = math.sqrt((1 / np.bincount(predictions.target.astype(np.intp))).sum())
    if 1 - suggested_rates.cost < KOLMOGOROV_SMIRNOV_THRESHOLD * standard_error:
        return None
    threshold_text = format_parsable(suggested_threshold)
    return Notice(
        f"The threshold {format_parsable(threshold)} catches "
        f"{format_percent(rates.caught_fraction)} "
        f"of the “{outcome.label}” rows. The threshold {threshold_text} {suggested_rates}.",
        code="threshold_suggested",
        details={"threshold": suggested_threshold, **suggested_rates._asdict()},
        undo=OptionChange(
            f"Use threshold {threshold_text}", frozendict(threshold=suggested_threshold)
        ),
    )


def _round_threshold(threshold: float) -> float:
    """Keep two significant digits of the distance from 0 or 1, whichever is nearer."""
    distance = min(threshold, 1 - threshold)
    return round(threshold, 1 - math.floor(math.log10(distance))) if distance else threshold
