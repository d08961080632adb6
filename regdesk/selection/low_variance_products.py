"""Penalty factors for products with far less variance than their operands.

Standardizing such a product leaves it almost unpenalized, so a new row with an ordinary value gets
an extreme prediction. One arises from two numbers that are rarely both far from their means.
A product with a 0/1 operand already has a minimum scale.
"""

import math
from functools import cache

from regdesk.common.formatting import floor_to_significant_digits
from regdesk.common.progress import report_progress
from regdesk.expressions.nodes import Expression, ExpressionEvaluator, ProductNode
from regdesk.pipeline.design import ModelDesign

VARIANCE_RATIO_THRESHOLD = 4.0


def compute_low_variance_factors(
    design: ModelDesign, interaction_factor: float
) -> dict[str, float]:
    """Return, by term key, factors that restore each such product to its operands' scale."""
    evaluator, factors = ExpressionEvaluator(design.training_view), {}

    @cache
    def compute_std(operand: Expression) -> float:
        report_progress()
        return float(evaluator(operand).std())

    term_std = design.problem.split_statistics.term_std[-1].tolist()
    has_min_scales = design.problem.min_term_scales is not None
    for term, std in zip(design.terms, term_std, strict=True):
        if has_min_scales and term.min_scale:
            continue
        if isinstance(term.expression, ProductNode) and std:
            ratio = (math.prod(map(compute_std, term.expression.operands)) / std) ** 2
            if ratio > VARIANCE_RATIO_THRESHOLD:
                factors[term.key] = floor_to_significant_digits(interaction_factor * ratio, 2)
    return factors
