"""Minimum scales for 0/1 terms, so that the penalty shrinks a level according to its row count.

Divided by its own standard deviation, a level of one row would be shrunk no more than a common one.
"""

import numpy as np

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice, OptionChange
from regdesk.config.stages import TermConfig
from regdesk.core.arrays import Array, compute_safe_reciprocal
from regdesk.core.problem import Problem
from regdesk.features.input_encoding import Term

# An indicator is reported as rare if its less frequent value is below both limits.
RARE_ROW_COUNT_LIMIT = 10
RARE_ROW_FRACTION_LIMIT = 0.05


def collect_min_scales(terms: list[Term], config: TermConfig) -> Array | None:
    if config.standardize_indicators or not config.scale:
        return None
    return np.array([term.min_scale for term in terms])


def build_rare_indicator_notices(problem: Problem, terms: list[Term]) -> list[Notice]:
    if problem.min_term_scales is None:
        return []
    statistics = problem.split_statistics
    row_count = max(statistics.total_weight[-1], problem.training_data.row_count)
    limit = min((RARE_ROW_COUNT_LIMIT - 0.5) / row_count, RARE_ROW_FRACTION_LIMIT)
    # For an indicator of frequency p, this ratio is 2·√(p·(1 − p)).
    ratios = statistics.term_std[-1] * compute_safe_reciprocal(problem.min_term_scales)
    rare_indices = np.flatnonzero((ratios > 0) & (ratios**2 < 4 * limit * (1 - limit))).tolist()
    rare_terms = [terms[index] for index in rare_indices if len(terms[index].column_names) == 1]
    if not rare_terms:
        return []
    term_names = tuple(term.name for term in rare_terms)
    notice = Notice(
        f"The penalty shrinks {format_count(len(term_names), 'rare 0/1 term')} (under "
        f"{RARE_ROW_COUNT_LIMIT} rows) more than common ones: {format_list(term_names)}.",
        column_names=tuple(dict.fromkeys(term.column_names[0] for term in rare_terms)),
        code="rare_indicators_shrunk",
        details={"term_names": term_names},
        undo=OptionChange("Standardise 0/1 terms", frozendict(standardize_indicators=True)),
    )
    return [notice]
