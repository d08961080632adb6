"""A two-class model as points. More points mean better odds against the class counted as 1."""

import math
from typing import NamedTuple, Self

from regdesk.common.formatting import format_parsable
from regdesk.config.stages import SolverConfig
from regdesk.model.fitted_model import FittedModel


class ScorecardScale(NamedTuple):
    """score = `points_at_even_odds` + `points_per_log_odds` · z, for the log-odds z of class 1."""

    points_at_even_odds: float
    points_per_log_odds: float

    @classmethod
    def from_config(cls, config: SolverConfig) -> Self:
        factor = config.points_to_double / math.log(2)
        return cls(config.base_score - factor * math.log(config.base_odds), -factor)


def describe_scorecard(model: FittedModel) -> str:
    config, (negative_class, positive_class) = model.config, model.classes
    return (
        "A row's score is the intercept's points, plus each term's points times its value. "
        f"{format_parsable(config.base_score)} points mean odds of "
        f"{format_parsable(config.base_odds)} to 1 for “{negative_class}” against "
        f"“{positive_class}”, and every {format_parsable(config.points_to_double)} more "
        "double them."
    )
