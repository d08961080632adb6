"""θ on the scale that users of a family expect: relativities, or scorecard points."""

import math
from typing import NamedTuple

from regdesk.analysis.scorecard import ScorecardScale, describe_scorecard
from regdesk.core.families.links import MAX_LINEAR_PREDICTOR
from regdesk.model.fitted_model import FittedModel

RELATIVITY_NOTE = (
    "A relativity, exp(θ), multiplies the prediction for each unit of the term. "
    "The intercept's is the base value."
)


class DerivedCoefficients(NamedTuple):
    title: str
    note: str
    intercept: float
    values_by_term: dict[str, float]


def derive_coefficients(model: FittedModel) -> DerivedCoefficients | None:
    slopes = {term.term_name: term.values[0] for term in model.coefficients}
    if model.family.task == "binary":
        base_points, factor = ScorecardScale.from_config(model.config)
        points = {name: factor * slope + 0.0 for name, slope in slopes.items()}
        intercept = base_points + factor * model.intercept[0]
        return DerivedCoefficients("Points", describe_scorecard(model), intercept, points)
    if model.family.link.effect_scale == "multiplicative":
        factors = {name: _compute_relativity(slope) for name, slope in slopes.items()}
        intercept = _compute_relativity(model.intercept[0])
        return DerivedCoefficients("Relativity", RELATIVITY_NOTE, intercept, factors)
    return None


def _compute_relativity(coefficient: float) -> float:
    return math.exp(min(coefficient, MAX_LINEAR_PREDICTOR))
