"""The fitted equation as lines of plain text."""

from collections.abc import Callable, Iterator

from regdesk.common.formatting import format_count, format_list, format_number, format_parsable
from regdesk.config.stages import format_offset
from regdesk.export.header_text import replace_nonprintable_characters
from regdesk.expressions.nodes import (
    DAYS_PER_YEAR,
    BinNode,
    CategoryIndicator,
    ClipNode,
    ImputedColumn,
    LogNode,
    MissingIndicator,
    SeasonalWave,
    SplineNode,
    iterate_nodes,
)
from regdesk.expressions.piecewise_linear import PiecewiseLinear
from regdesk.features.bins import format_bin_labels
from regdesk.model.fitted_model import FittedModel, TermCoefficient

SIGNIFICANT_DIGIT_COUNT = 6


def rank_nonzero_terms(model: FittedModel, output_index: int) -> list[TermCoefficient]:
    """Return one output's non-zero terms, by descending magnitude per standard deviation."""
    terms = (term for term in model.coefficients if term.values[output_index])
    return sorted(terms, key=lambda term: -abs(term.values[output_index] * term.term_std))


def format_linear_predictor_name(model: FittedModel) -> str:
    """Return what a regression's linear predictor estimates, such as "price" or "log(price)"."""
    scale_name = model.family.link.scale_name
    return f"{scale_name}({model.target.name})" if scale_name else model.target.name


def describe_prediction_formula(model: FittedModel) -> str:
    """Return how to apply the coefficients given an offset or a regression's link, else ""."""
    sentences = []
    if not model.family.is_classifier and model.family.link.scale_name:
        linear_predictor = (
            f"θ·x + {format_offset(model.offset_terms)}" if model.offset_terms else "θ·x"
        )
        response = model.family.link.format_inverse(
            "z + s(z)" if model.smearing_curve else linear_predictor
        )
        if model.smearing_factor is not None:
            response = f"{model.smearing_factor!r} × {response}"
        sentences.append(f"For {format_linear_predictor_name(model)}: predict {response}.")
        if curve := model.smearing_curve:
            sentences.append(
                f"Here z = {linear_predictor}. {_describe_smearing_curve(curve, repr)}"
            )
    if model.offset_terms:
        sentences.append(
            f"The offset {format_offset(model.offset_terms)} is added to θ·x, with its "
            "coefficient fixed at 1."
        )
    return " ".join(sentences)


def format_equation_lines(model: FittedModel, max_term_count: int | None = None) -> list[str]:
    """Return the response formula, each linear predictor, and notes on the terms.

    A sum has one indented line for each of its `max_term_count` largest non-zero terms.
    """
    family, target_name = model.family, model.target.name
    response = family.link.format_inverse("z + s(z)" if model.smearing_curve else "z")
    if model.smearing_factor is not None:
        response = f"{_format_value(model.smearing_factor)} × {response}"
    if family.task == "multiclass":
        lines = [f"P({target_name} = k) = {response}"]
        sum_names = [f"z[{label}]" for label in model.classes]
    elif family.task == "binary":
        lines, sum_names = [f"P({target_name} = {model.classes[1]}) = {response}"], ["z"]
    elif response == "z":
        lines, sum_names = [], [target_name]
    else:
        lines, sum_names = [f"{target_name} = {response}"], ["z"]

    listed_names: set[str] = set()
    for output_index, sum_name in enumerate(sum_names):
        terms = rank_nonzero_terms(model, output_index)
        term_names = {term.term_name for term in terms[:max_term_count]}
        listed_names |= term_names
        lines.append(f"{sum_name} = {_format_value(model.intercept[output_index])}")
        lines += [
            _format_term(term, output_index)
            for term in model.coefficients
            if term.term_name in term_names
        ]
        if omitted_count := len(terms) - len(term_names):
            lines.append(f"    + … ({format_count(omitted_count, 'smaller term')} not shown)")
        if model.offset_terms:
            lines.append(f"    + {format_offset(model.offset_terms)} (offset)")

    if family.task == "binary":
        negative_class, positive_class = model.classes
        threshold = format_parsable(model.threshold)
        lines.append(f"Predict {positive_class} if P ≥ {threshold}, else {negative_class}.")
    listed_terms = [term for term in model.coefficients if term.term_name in listed_names]
    if curve := model.smearing_curve:
        lines.append(_describe_smearing_curve(curve, _format_value))
    lines += _build_term_notes(model, listed_terms)
    if not model.is_converged:
        lines.append(f"These coefficients are not the optimum: {model.status}.")
    return [replace_nonprintable_characters(line) for line in lines]


def _format_value(value: float) -> str:
    return format_number(value, SIGNIFICANT_DIGIT_COUNT)


def _format_term(term: TermCoefficient, output_index: int) -> str:
    value = term.values[output_index]
    return f"    {'+' if value > 0 else '−'} {_format_value(abs(value))} × {term.term_name}"


def _describe_clipping(node: ClipNode) -> str:
    operand = node.operand
    name = (
        f"log({operand.operand.column_name})"
        if isinstance(operand, LogNode)
        else operand.column_name
    )
    limits = f"{_format_value(node.minimum)} to {_format_value(node.maximum)}"
    return f"In powers, splines and products of numbers, {name} is limited to {limits}."


def _generate_recipe_notes(model: FittedModel, terms: list[TermCoefficient]) -> Iterator[str]:
    yield from (f"{step.name} = {step.description}" for step in model.prediction_graph.steps)
    for term in terms:
        match term.expression:
            case CategoryIndicator(name, levels) if name in model.config.merge_levels:
                if term.term_name != f"{name}={levels[0]}" or len(levels) > 1:
                    yield f"{term.term_name} stands for {format_list(levels, 30)}."
            case BinNode(name, cut_points, values) if model.config.bins.get(name) == "monotone":
                pairs = zip(values, format_bin_labels(cut_points), strict=True)
                steps = "; ".join(f"{_format_value(value)} for {label}" for value, label in pairs)
                yield f"{term.term_name} is {steps}; and 0 where missing."
            case SeasonalWave():
                yield f"Season sin k and cos k are of the angle 2π·k·days / {DAYS_PER_YEAR}."


def _build_term_notes(model: FittedModel, terms: list[TermCoefficient]) -> list[str]:
    notes = list(_generate_recipe_notes(model, terms))
    if indicators := [term for term in terms if isinstance(term.expression, CategoryIndicator)]:
        example = indicators[0].term_name
        notes.append(f"A term such as {example} is 1 where it holds and 0 elsewhere.")
        notes.append("For a level not seen in training, it is its mean over the training rows.")
    if any(schema.column_type == "date" for schema in model.required_columns):
        notes.append("Dates count in days since 1 January 1970.")
    columns_with_missing_values = {
        node.column_name
        for term in model.nonzero_coefficients
        for node in iterate_nodes(term.expression)
        if isinstance(node, MissingIndicator)
    }
    notes += [
        f"A missing value in {node.column_name} counts as {_format_value(node.fill_value)}."
        for term in terms
        for node in iterate_nodes(term.expression)
        if isinstance(node, ImputedColumn) and node.column_name in columns_with_missing_values
    ]
    notes += [
        _describe_clipping(node)
        for term in terms
        for node in iterate_nodes(term.expression)
        if isinstance(node, ClipNode)
    ]
    for term in terms:
        if isinstance(spline := term.expression, SplineNode):
            knots = ", ".join(
                format_parsable(knot, SIGNIFICANT_DIGIT_COUNT) for knot in spline.knots
            )
            notes.append(
                f"The splines of {term.column_names[0]} are natural cubics with knots at {knots}. "
                "The model file and the exported code give their shapes."
            )
    return list(dict.fromkeys(notes))


def _describe_smearing_curve(curve: PiecewiseLinear, format_value: Callable[[float], str]) -> str:
    points = ", ".join(
        f"({format_value(knot)}, {format_value(value)})"
        for knot, value in zip(curve.knots, curve.values, strict=True)
    )
    return f"s(z) is linear between these points (z, s), and constant beyond them: {points}."
