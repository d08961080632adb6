"""The candidates of the model search. They depend on the inputs, never on the target's values."""

from typing import Any, NamedTuple

import numpy as np

from regdesk.common.formatting import format_list, format_parsable
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.stages import SolverConfig
from regdesk.expressions.splines import KNOT_COUNT
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.fit_status import format_penalty_name

MIN_SPLINE_DISTINCT_VALUE_COUNT = 5
# Each limit applies to the splines and to the products separately.
MAX_ADDED_COEFFICIENT_COUNT = 600
MAX_ADDED_CELL_COUNT = 100_000_000
# A multinomial fit is many times slower, so from either size it uses the reduced grid.
REDUCED_SEARCH_MIN_ROW_COUNT = 2000
REDUCED_SEARCH_MIN_CLASS_COUNT = 4


class CandidateHyperparameters(NamedTuple):
    """A factor of 0 means that the candidate has no such terms."""

    spline_factor: float
    interaction_factor: float
    l1_ratio: float

    @property
    def label(self) -> str:
        factors = {"splines": self.spline_factor, "interactions": self.interaction_factor}
        parts = [
            name if factor == 1 else f"{name} (penalty ×{format_parsable(factor)})"
            for name, factor in factors.items()
            if factor
        ]
        description = (" and ".join(parts) or "linear").capitalize()
        return f"{description}, {format_penalty_name(self.l1_ratio)}"


# The grid is small because, among many similar candidates, the least error is mostly noise.
FULL_SEARCH_GRID = (
    CandidateHyperparameters(0, 0, 0),
    CandidateHyperparameters(0, 0, 1),
    CandidateHyperparameters(3, 0, 0),
    CandidateHyperparameters(1, 0, 1),
    CandidateHyperparameters(1, 5, 0),
    CandidateHyperparameters(3, 30, 0),
    CandidateHyperparameters(10, 200, 0),
)
REDUCED_SEARCH_GRID = (
    CandidateHyperparameters(0, 0, 0),
    CandidateHyperparameters(0, 0, 1),
    CandidateHyperparameters(3, 0, 0),
    CandidateHyperparameters(3, 30, 0),
)


class SearchSpace(NamedTuple):
    config_overrides_by_label: dict[str, dict[str, Any]]
    notices: tuple[Notice, ...]  # about terms that were too many to try


def build_search_space(design: ModelDesign, config: SolverConfig) -> SearchSpace:
    """Return the candidates that the table and the solver support, plain ridge first."""
    input_names = design.sample.input_names
    output_count = design.problem.family.output_count
    row_count = design.problem.training_data.row_count
    term_limit = min(MAX_ADDED_COEFFICIENT_COUNT // output_count, MAX_ADDED_CELL_COUNT // row_count)
    spline_names, notices = _select_spline_columns(design), []
    if len(spline_names) * (KNOT_COUNT - 2) > term_limit:
        spline_names = ()
        notices.append(_build_limit_notice("splines", term_limit))
    interacting_names = _select_interacting_columns(design, term_limit)
    if omitted_names := [name for name in input_names if name not in interacting_names]:
        scope = f" with {format_list(omitted_names)}" if interacting_names else ""
        notices.append(_build_limit_notice(f"interactions{scope}", term_limit))
    interactions = len(interacting_names) > 1 and (not omitted_names or interacting_names)

    is_slow = output_count >= REDUCED_SEARCH_MIN_CLASS_COUNT or (
        output_count > 1 and row_count >= REDUCED_SEARCH_MIN_ROW_COUNT
    )
    overrides_by_label = {}
    for candidate in REDUCED_SEARCH_GRID if is_slow else FULL_SEARCH_GRID:
        if candidate.l1_ratio and config.solver != "auto":
            continue
        spline_factor = candidate.spline_factor if spline_names else 0
        interaction_factor = candidate.interaction_factor if interactions else 0
        label = CandidateHyperparameters(
            spline_factor, interaction_factor, candidate.l1_ratio
        ).label
        overrides_by_label[label] = {
            "degree": 1,
            "degrees": {},
            "splines": spline_names if spline_factor else (),
            "interactions": interactions if interaction_factor else False,
            "spline_factor": float(spline_factor or 1),
            "interaction_factor": float(interaction_factor or 1),
            "l1_ratio": float(candidate.l1_ratio),
        }
    return SearchSpace(overrides_by_label, tuple(notices))


def _build_limit_notice(omitted_terms: str, term_limit: int) -> Notice:
    return Notice(
        f"The search did not try {omitted_terms}, which would add over {term_limit:,} terms. "
        "Use fewer inputs for that.",
        code="search_terms_omitted",
        details={"omitted_terms": omitted_terms},
    )


def _select_spline_columns(design: ModelDesign) -> tuple[str, ...]:
    def count_distinct_values(column_name: str) -> int:
        report_progress()
        values = design.training_view.get_numeric_values(column_name)
        return len(np.unique(values[~np.isnan(values)]))

    return tuple(
        item.schema.name
        for item in design.inputs
        if item.numeric_term
        and count_distinct_values(item.schema.name) >= MIN_SPLINE_DISTINCT_VALUE_COUNT
    )


def _select_interacting_columns(design: ModelDesign, term_limit: int) -> tuple[str, ...]:
    """Drop the inputs with the most levels until there are at most `term_limit` products."""
    widths = {item.schema.name: len(item.level_terms) or 1 for item in design.inputs}
    while (sum(widths.values()) ** 2 - sum(w**2 for w in widths.values())) / 2 > term_limit:
        if widths.pop(max(widths, key=widths.__getitem__)) == 1:
            return ()
    return tuple(widths)
