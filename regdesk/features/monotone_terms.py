"""The terms of an input that must rise or fall.

Each term itself only rises, so one sign on all their coefficients makes the effect monotone.
A curve becomes a sum of ramps, and bins or ordered levels become a sum of steps.
"""

from itertools import pairwise

import msgspec
import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_parsable
from regdesk.config.stages import TermConfig
from regdesk.expressions.nodes import (
    BinNode,
    CategoryIndicator,
    ClipNode,
    ExpressionEvaluator,
    ImputedColumn,
    LogNode,
    MissingIndicator,
)
from regdesk.expressions.splines import select_knots
from regdesk.features.input_encoding import EncodedInput, LevelGroup, Term, create_indicator_term
from regdesk.table.levels import normalize_level
from regdesk.table.table_view import FloatArray, TableView

MAX_ORDERED_LEVEL_COUNT = 100


def build_monotone_terms(
    encoded_input: EncodedInput, view: TableView, config: TermConfig, weights: FloatArray | None
) -> list[Term]:
    """Missing values, calendar terms and levels outside the order keep terms without a sign."""
    name, evaluator = encoded_input.schema.name, ExpressionEvaluator(view)
    sign, free_terms = config.get_monotone_sign(name), list(encoded_input.auxiliary_terms)

    def set_fill_value(term: Term) -> Term:
        mean = float(np.average(evaluator(term.expression), weights=weights))
        expression = msgspec.structs.replace(term.expression, fill_value=mean)
        return msgspec.structs.replace(term, expression=expression)

    if linear_term := encoded_input.numeric_term:
        rising_terms = [linear_term]
        has_curve = name in config.splines or config.degrees.get(name, config.degree) > 1
        if has_curve and not encoded_input.is_two_valued:
            rising_terms = _build_ramps(linear_term, evaluator(linear_term.expression))
    elif config.bins.get(name) == "monotone":  # already one term, which may rise or fall
        rising_terms = list(encoded_input.level_terms) or [free_terms.pop(0)]
        node = rising_terms[0].expression
        assert isinstance(node, BinNode)
        sign *= 1 if node.values[-1] >= node.values[0] else -1
    elif encoded_input.cut_points is not None:
        rising_terms = [_build_bin_step(name, point) for point in encoded_input.cut_points]
        if not view.get_missing_mask(name).any():
            rising_terms = list(map(set_fill_value, rising_terms))
        else:
            free_terms = [create_indicator_term(f"{name}=(missing)", name, MissingIndicator(name))]
    else:
        groups = _select_ordered_groups(encoded_input, config)
        rising_terms = [
            set_fill_value(_build_level_term(name, "≥", groups[index:]))
            for index in range(1, len(groups))
        ]
        other_groups = [group for group in encoded_input.level_groups if group not in groups]
        free_terms += [set_fill_value(_build_level_term(name, "=", [g])) for g in other_groups]
        if encoded_input.schema.has_missing_level:
            term = create_indicator_term(f"{name}=(missing)", name, MissingIndicator(name))
            free_terms.append(set_fill_value(term))
    return [*(msgspec.structs.replace(term, sign=sign) for term in rising_terms), *free_terms]


def _build_ramps(linear_term: Term, values: FloatArray) -> list[Term]:
    """Return x clipped to each interval between knots. The curve is level beyond the rows."""
    assert isinstance(linear_term.expression, ImputedColumn | LogNode)
    knots = [float(values.min()), *select_knots(values)[1:-1], float(values.max())]
    terms = []
    for lower, upper in pairwise(knots):
        name = f"clip({linear_term.name}, {format_parsable(lower, 6)}, {format_parsable(upper, 6)})"
        node = ClipNode(linear_term.expression, lower, upper)
        terms.append(Term(name, name, linear_term.column_names, node))
    return terms


def _build_bin_step(name: str, cut_point: float) -> Term:
    node = BinNode(name, (cut_point,), (0.0, 1.0))
    return create_indicator_term(f"{name}≥{format_parsable(cut_point)}", name, node)


def _build_level_term(name: str, operator: str, groups: list[LevelGroup]) -> Term:
    node = CategoryIndicator(name, tuple(level for group in groups for level in group.levels))
    return create_indicator_term(f"{name}{operator}{groups[0].label}", name, node)


def _select_ordered_groups(encoded_input: EncodedInput, config: TermConfig) -> list[LevelGroup]:
    """Return the groups in `level_order` or, if all are named by numbers, in numeric order."""
    name, groups = encoded_input.schema.name, list(encoded_input.level_groups)
    if order := set(map(normalize_level, config.level_order.get(name, ()))):
        groups = [group for group in groups if normalize_level(group.label) in order]
    else:
        try:
            groups = sorted((g for g in groups if not g.is_pooled), key=lambda g: float(g.label))
        except ValueError:
            groups = []
    if not 2 <= len(groups) <= MAX_ORDERED_LEVEL_COUNT:
        raise UserError(
            f"“{name}” can rise or fall only along 2 to {MAX_ORDERED_LEVEL_COUNT} ordered levels, "
            f"and it has {len(groups):,}. List them in `level_order`.",
            code="monotone_without_order",
            option_names=["level_order"],
            column_name=name,
        )
    return groups
