"""Builds the model's terms from the encoded inputs: powers, splines and products.

Their numeric operands are clipped near the training range. Beyond it only straight lines continue,
since a polynomial's highest power would dominate where no row constrains it.
"""

import math
from itertools import islice

import msgspec
import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list, format_parsable
from regdesk.common.notices import Notice, OptionChange
from regdesk.common.progress import iterate_cancellable, report_progress
from regdesk.config.stages import TermConfig
from regdesk.expressions.nodes import (
    ClipNode,
    Expression,
    ExpressionEvaluator,
    ImputedColumn,
    LogNode,
    PowerNode,
    ProductNode,
    SplineNode,
)
from regdesk.expressions.splines import compute_spline_basis, select_knots
from regdesk.features.input_encoding import INDICATOR_SCALE, EncodedInput, Term
from regdesk.features.interactions import InteractionOperand, iterate_combinations
from regdesk.features.monotone_terms import build_monotone_terms
from regdesk.table.table_view import FloatArray, TableView

MAX_LEVEL_COUNT = 100_000  # of one input, after pooling
MAX_TERM_COUNT = 250_000
CLIP_MARGIN_FRACTION = 0.1  # beyond the training range, as a fraction of that range


def build_terms(
    inputs: list[EncodedInput],
    table_view: TableView,
    config: TermConfig,
    weights: FloatArray | None,
) -> list[Term]:
    """Return each input's terms in order, then the products. `table_view` is the training rows."""
    interacting_names = config.interactions if isinstance(config.interactions, tuple) else ()
    _validate_columns(table_view, config, interacting_names)
    terms: list[Term] = []
    operands_by_input: list[list[InteractionOperand]] = []
    transformed_names = {*config.degrees, *config.splines, *interacting_names}
    transforms_all = config.degree > 1 or config.interactions is True
    for encoded_input in inputs:
        name, linear_term = encoded_input.schema.name, encoded_input.numeric_term
        if config.get_monotone_sign(name):  # a product with another input could reverse the effect
            terms += build_monotone_terms(encoded_input, table_view, config, weights)
            continue
        if linear_term is None:
            _validate_level_count(encoded_input)
        elif not (transforms_all or name in transformed_names):
            terms += (linear_term, *encoded_input.auxiliary_terms)
            continue
        degree = config.degrees.get(name, config.degree)
        interacts = config.interactions is True or name in interacting_names
        operands = list[InteractionOperand]()
        if linear_term is not None:
            terms.append(linear_term)
            if degree > 1 or interacts or name in config.splines:
                report_progress()
                evaluator = ExpressionEvaluator(table_view)
                values = evaluator(linear_term.expression)
                is_centered = config.scale and not config.raw_powers
                center = _compute_center(values, weights) if is_centered else 0.0
                base_term = _clip_term(linear_term, values) if is_centered else linear_term
                is_binary = encoded_input.is_two_valued
                operands = _build_powers(base_term, is_binary, degree, center)
                if interacts and not is_binary:
                    operands = [
                        _measure_operand(operand, evaluator, weights) for operand in operands
                    ]
                has_spline = name in config.splines and not is_binary
                splines = _build_splines(base_term, values) if has_spline else []
                terms += splines or [operand.term for operand in operands[1:]]
        terms += encoded_input.level_terms + encoded_input.auxiliary_terms
        if interacts:
            operands += (InteractionOperand(1, t, True, 1.0) for t in encoded_input.level_terms)
            operands_by_input.append(operands)
    operand_degrees = (operand.degree for operands in operands_by_input for operand in operands)
    max_degree = max(2, config.degree, *operand_degrees)
    combinations = list(
        islice(iterate_combinations(operands_by_input, max_degree, table_view), MAX_TERM_COUNT + 1)
    )
    if len(terms) + len(combinations) > MAX_TERM_COUNT:
        raise UserError(
            f"These settings make more than {MAX_TERM_COUNT:,} terms. Lower the degree, limit the "
            "interactions to a few columns, or remove columns with many levels.",
            code="too_many_terms",
            limit=MAX_TERM_COUNT,
        )
    terms += map(_build_product, iterate_cancellable(combinations))
    return _deduplicate_names(terms)


def build_clipping_notices(terms: list[Term]) -> list[Notice]:
    column_names = tuple(
        dict.fromkeys(
            name
            for term in terms
            if isinstance(term.expression, (PowerNode, SplineNode, ProductNode))
            for name, operand in zip(term.column_names, _list_operands(term), strict=True)
            if isinstance(operand, PowerNode | SplineNode) and isinstance(operand.operand, ClipNode)
        )
    )
    if not column_names:
        return []
    notice = Notice(
        f"The curves and products of {format_list(column_names)} level off "
        f"{CLIP_MARGIN_FRACTION:.0%} beyond the training range; straight lines continue.",
        column_names=column_names,
        code="extrapolation_limited",
        undo=OptionChange("Use raw powers", frozendict(raw_powers=True)),
    )
    return [notice]


def _list_operands(term: Term) -> tuple[Expression, ...]:
    expression = term.expression
    return expression.operands if isinstance(expression, ProductNode) else (expression,)


def _validate_columns(
    table_view: TableView, config: TermConfig, interacting_names: tuple[str, ...]
) -> None:
    for name in [*config.degrees, *config.splines]:
        if table_view.get_column_type(name) not in ("number", "date"):
            raise UserError(
                f"“{name}” is not a number column, so it cannot have powers or a spline.",
                code="curve_of_non_numeric",
                column_name=name,
            )
    for name in [*interacting_names, *config.logs, *config.increasing, *config.decreasing]:
        table_view.get_column_type(name)  # raises for an unknown column


def _validate_level_count(encoded_input: EncodedInput) -> None:
    schema = encoded_input.schema
    shared_term_count = bool(encoded_input.pooled_level_count) + schema.has_missing_level
    if (level_count := len(encoded_input.level_terms) - shared_term_count) > MAX_LEVEL_COUNT:
        raise UserError(
            f"“{schema.name}” has {level_count:,} levels that need a term, and the limit is "
            f"{MAX_LEVEL_COUNT:,}. Pool its rare levels, or remove it from the inputs.",
            code="too_many_levels",
            column_name=schema.name,
            level_count=level_count,
            limit=MAX_LEVEL_COUNT,
        )


def _compute_rms(values: FloatArray, weights: FloatArray | None) -> float:
    return math.sqrt(np.average(values**2, weights=weights))


def _compute_center(values: FloatArray, weights: FloatArray | None) -> float:
    """Return the mean, rounded to about a tenth of a standard deviation for a readable name."""
    mean = float(np.average(values, weights=weights))
    std = _compute_rms(values - mean, weights)
    return round(mean, -round(math.log10(std / 10))) if std else mean


def _clip_term(linear_term: Term, values: FloatArray) -> Term:
    """Return `linear_term` limited to the range of `values` plus a margin."""
    assert isinstance(linear_term.expression, ImputedColumn | LogNode)
    minimum, maximum = float(values.min()), float(values.max())
    margin = CLIP_MARGIN_FRACTION * (maximum - minimum)
    node = ClipNode(linear_term.expression, minimum - margin, maximum + margin)
    return msgspec.structs.replace(linear_term, expression=node)


def _remove_clipping(node: Expression) -> Expression:
    if isinstance(node, PowerNode) and isinstance(node.operand, ClipNode):
        return msgspec.structs.replace(node, operand=node.operand.operand)
    return node


def _build_powers(
    linear_term: Term, is_binary: bool, degree: int, center: float
) -> list[InteractionOperand]:
    """Return (x − center)^k for k from 1 to `degree`."""
    if is_binary:
        degree = 1  # the powers of a two-valued column are collinear with it
    base_name = linear_term.name
    if center:
        base_name = f"({base_name}{'-' if center > 0 else '+'}{format_parsable(abs(center))})"
    powers, value_distance = [], linear_term.min_scale / INDICATOR_SCALE
    for exponent in range(1, degree + 1):
        suffix = f"^{exponent}" if exponent > 1 else ""
        node = PowerNode(linear_term.expression, center, exponent)
        term = Term(base_name + suffix, linear_term.key + suffix, linear_term.column_names, node)
        powers.append(InteractionOperand(exponent, term, is_binary, value_distance))
    return powers


def _measure_operand(
    operand: InteractionOperand, evaluator: ExpressionEvaluator, weights: FloatArray | None
) -> InteractionOperand:
    with np.errstate(over="ignore", invalid="ignore"):  # `evaluate_terms` reports an overflow
        return operand._replace(scale=_compute_rms(evaluator(operand.term.expression), weights))


def _build_splines(linear_term: Term, values: FloatArray) -> list[Term]:
    """Return the terms that, with `linear_term`, span the natural splines on the column's knots."""
    knots = select_knots(values)
    if len(knots) <= 2:
        return []
    terms = []
    for number, heights in enumerate(compute_spline_basis(values, knots).tolist(), 1):
        name = f"spline({linear_term.name}, {number})"
        node = SplineNode(linear_term.expression, knots, tuple(heights))
        terms.append(Term(name, name, linear_term.column_names, node))
    return terms


def _build_product(operands: list[InteractionOperand]) -> Term:
    terms = [operand.term for operand in operands]
    expressions = [term.expression for term in terms]
    if sum(operand.degree for operand in operands if not operand.is_binary) <= 1:
        expressions = list(map(_remove_clipping, expressions))  # one straight line for each level
    min_scale = 0.0
    if any(operand.is_binary for operand in operands):
        min_scale = INDICATOR_SCALE * math.prod(operand.scale for operand in operands)
    return Term(
        "*".join(term.name for term in terms),
        "*".join(term.key for term in terms),
        tuple(term.column_names[0] for term in terms),
        ProductNode(tuple(expressions)),
        any(term.is_reference for term in terms),
        min_scale,
    )


def _deduplicate_names(terms: list[Term]) -> list[Term]:
    """Append primes to repeated names: a column may be called x^2, like another column's term."""
    if len({term.name for term in terms}) == len(terms):
        return terms
    terms_by_name: dict[str, Term] = {}
    for term in terms:
        while term.name in terms_by_name:
            term = msgspec.structs.replace(term, name=term.name + "′", key=term.key + "′")
        terms_by_name[term.name] = term
    return list(terms_by_name.values())
