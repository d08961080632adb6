"""Encodes a number column as bins. Its missing values are a bin of their own."""

from itertools import pairwise

import numpy as np

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list, format_parsable
from regdesk.common.notices import Notice
from regdesk.config.recipe_options import BinRule
from regdesk.expressions.nodes import BinNode, MissingIndicator, find_bin_indices
from regdesk.features.cut_points import (
    BinningTarget,
    remove_empty_bins,
    select_quantile_cut_points,
    select_target_cut_points,
)
from regdesk.features.input_encoding import (
    ColumnSchema,
    EncodedInput,
    Indicator,
    Term,
    build_indicator_terms,
    create_indicator_term,
)
from regdesk.features.level_groups import MISSING_LABEL
from regdesk.features.sample import ModelingSample
from regdesk.table.table_view import FloatArray


def format_bin_labels(cut_points: tuple[float, ...]) -> list[str]:
    if not (texts := [format_parsable(point) for point in cut_points]):
        return ["any value"]
    inner_labels = [f"{lower} to under {upper}" for lower, upper in pairwise(texts)]
    return [f"under {texts[0]}", *inner_labels, f"{texts[-1]} and over"]


def encode_bins(sample: ModelingSample, schema: ColumnSchema, rule: BinRule) -> EncodedInput:
    """Learn the bins of the column `schema` from the rows of `sample`, and no others."""
    name, target = schema.name, BinningTarget.from_sample(sample)
    if rule == "monotone" and len(target.responses) > 1:
        raise UserError(
            f"“{sample.target.name}” has {len(target.responses)} classes, which have no order, so "
            f"the bins of “{name}” cannot be monotone. Use “auto”.",
            code="monotone_bins_of_classes",
            column_name=name,
        )
    all_values = sample.table_view.get_numeric_values(name)
    missing_count = int(np.isnan(all_values).sum())
    order = np.argsort(all_values)[: len(all_values) - missing_count]  # NaN sorts last
    values, target = all_values[order], target.select_rows(order)
    weights = np.ones(len(values)) if sample.weights is None else sample.weights[order]
    if isinstance(rule, int):
        cut_points = select_quantile_cut_points(values, weights, rule)
    elif isinstance(rule, tuple):
        cut_points = remove_empty_bins(values, rule)
    else:
        cut_points = select_target_cut_points(values, target, rule == "monotone")
    bin_indices = find_bin_indices(values, cut_points)
    missing_node = MissingIndicator(name)
    if rule == "monotone":
        level_terms = []
        terms = [_build_monotone_term(name, cut_points, bin_indices, target, sample)]
        if missing_count:
            terms.append(create_indicator_term(f"{name}={MISSING_LABEL}", name, missing_node))
    else:
        indicators = _build_indicators(name, cut_points, bin_indices, weights, missing_count > 0)
        if missing_count:
            indicators[MISSING_LABEL] = Indicator(missing_count, missing_node)
        reference_label = next(iter(indicators)) if len(indicators) == 2 else None
        terms = build_indicator_terms(name, name, indicators, reference_label)
        level_terms = [term for term in terms if term.expression != missing_node]
    return EncodedInput(
        schema,
        numeric_term=None,
        level_terms=tuple(level_terms),
        auxiliary_terms=tuple(terms[len(level_terms) :]),
        cut_points=cut_points,
        notices=_build_empty_bin_notices(name, rule, cut_points),
    )


def _build_indicators(
    name: str,
    cut_points: tuple[float, ...],
    bin_indices: np.ndarray,
    weights: FloatArray,
    has_missing: bool,
) -> dict[str, Indicator]:
    """If training had no missing value, one takes each indicator's mean, like an unseen level."""
    labels, indicators = format_bin_labels(cut_points), {}
    counts = np.bincount(bin_indices, minlength=len(labels)).tolist()
    totals = np.bincount(bin_indices, weights, len(labels))
    for index, label in enumerate(labels):
        values = (0.0,) * (index > 0) + (1.0,) + (0.0,) * (index < len(cut_points))
        fill_value = 0.0 if has_missing else float(totals[index] / totals.sum())
        node = BinNode(name, cut_points[max(index - 1, 0) : index + 1], values, fill_value)
        indicators[label] = Indicator(counts[index], node)
    return indicators


def _build_monotone_term(
    name: str,
    cut_points: tuple[float, ...],
    bin_indices: np.ndarray,
    target: BinningTarget,
    sample: ModelingSample,
) -> Term:
    """Return each bin's mean target on the link's scale, centered: its weight of evidence.

    One coefficient for all bins keeps the fitted effect monotone beside any other inputs.
    """
    values = np.zeros(1)
    if cut_points:
        family, (weights, sums) = sample.target.family, target.sum_by_bin(bin_indices)
        values = sums / weights
        half_row_fraction = 0.5 * (len(cut_points) + 1) / len(bin_indices)  # of an average bin
        if family.is_classifier:
            values = (values + half_row_fraction) / (1 - values + half_row_fraction)
            values = np.log(values)
        elif not family.is_quadratic and family.link.effect_scale != "additive":
            values = np.log(values + half_row_fraction * (values.max() or 1))
        values -= np.average(values, weights=weights)
    term_name = f"{name} (monotone bins)"
    return Term(term_name, term_name, (name,), BinNode(name, cut_points, tuple(values.tolist())))


def _build_empty_bin_notices(
    name: str, rule: BinRule, cut_points: tuple[float, ...]
) -> tuple[Notice, ...]:
    if not (isinstance(rule, tuple) and (unused_points := sorted(set(rule) - set(cut_points)))):
        return ()
    notice = Notice(
        f"{name} is not cut at {format_list(map(format_parsable, unused_points))}, which would "
        "leave a bin without training rows.",
        column_names=(name,),
        code="empty_bins_merged",
        details={"cut_points": tuple(unused_points)},
    )
    return (notice,)
