"""A sentence that describes the effect of one input."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from regdesk.analysis.input_sweeps import (
    InputSweep,
    build_input_grid,
    compute_typical_value,
    format_encoded_value,
    get_observed_values,
)
from regdesk.common.formatting import format_compact, format_number, format_parsable
from regdesk.core.arrays import Array
from regdesk.core.families.links import MAX_LINEAR_PREDICTOR
from regdesk.core.validation.predictions import compute_one_vs_rest_log_odds
from regdesk.expressions.nodes import CalendarIndicator, ImputedColumn, MissingIndicator
from regdesk.features.input_encoding import ColumnSchema
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.validated_path import ValidatedPath


class _Contrasts(NamedTuple):
    encoded_values: Array  # the reference value, then the values that are compared with it
    descriptions: list[str]  # one for each compared value


class _Effect(NamedTuple):
    description: str  # of the change in the input
    change: float  # in the linear predictor


class EffectDescriber:
    """Compares a few values of one input with a reference, and describes the largest effect."""

    def __init__(self, validated_path: ValidatedPath, schema: ColumnSchema) -> None:
        self.column_name = schema.name
        # By "month" or "weekday", then by label.
        self._calendar_term_indices = defaultdict[str, dict[str, int]](dict)
        terms = []
        for index, term in enumerate(validated_path.terms):
            if schema.name not in term.column_names:
                continue
            if isinstance(term.expression, CalendarIndicator):
                label = term.key.rpartition("=")[2]
                self._calendar_term_indices[term.expression.part][label] = index
            else:
                terms.append(term)
        self._is_additive = all(len(term.column_names) == 1 for term in terms)
        if schema.column_type == "category":
            contrasts = _build_level_contrasts(validated_path.design, schema)
        elif all(isinstance(term.expression, ImputedColumn | MissingIndicator) for term in terms):
            contrasts = _build_step_contrast(validated_path.design, schema)
        else:
            contrasts = _build_quartile_contrast(validated_path.design, schema)
        self._contrast_descriptions = contrasts.descriptions
        self._sweep = InputSweep.from_values(
            validated_path, {schema.name: contrasts.encoded_values}, step_size=math.inf
        )

    def __call__(self, result: ModelFit, output_index: int = 0) -> str:
        """Return the sentence for the coefficients of `result`."""
        deviations = self._sweep.compute_deviations(result)
        scores = _convert_to_effect_scale(result, deviations)[output_index]
        changes = scores[1:] - scores[0]
        largest_index = int(np.abs(changes).argmax())
        effects = [
            _Effect(self._contrast_descriptions[largest_index], float(changes[largest_index]))
        ]
        if calendar_effects := [
            _compute_calendar_effect(result, output_index, term_indices)
            for term_indices in self._calendar_term_indices.values()
        ]:
            effects.append(max(calendar_effects, key=lambda effect: abs(effect.change)))
        if clauses := [
            f"{effect.description} {_format_change(result, output_index, effect.change)}"
            for effect in effects
            if effect.change
        ]:
            is_constant_effect = self._is_additive and len(deviations) == 1
            condition = "other things equal" if is_constant_effect else "other inputs typical"
            return f"{'; '.join(clauses)}, {condition}."
        if deviations.any():
            return f"{effects[0].description} changes nothing."
        return f"{self.column_name} plays no part."


def _convert_to_effect_scale(result: ModelFit, deviations: Array) -> Array:
    """Convert `deviations` (C, points) from the mean z to the scale on which effects are stated.

    With several outputs that is the one-vs-rest log-odds, because a class's z can rise while its
    probability falls.
    """
    if len(deviations) == 1:
        return deviations
    return compute_one_vs_rest_log_odds(result.scaled_intercepts[:, None] + deviations)


def _build_level_contrasts(design: ModelDesign, schema: ColumnSchema) -> _Contrasts:
    """Compare each level with the most frequent. A single level is compared with missing."""
    reference = compute_typical_value(design, schema)
    levels = build_input_grid(schema, 0) if len(schema.levels) > 1 else np.array([np.nan])
    levels = levels[levels != reference]
    reference_label = format_encoded_value(schema, reference)
    descriptions = [
        f"{schema.name} = {format_encoded_value(schema, level)} instead of {reference_label}"
        for level in levels
    ]
    return _Contrasts(np.append(reference, levels), descriptions)


def _build_step_contrast(design: ModelDesign, schema: ColumnSchema) -> _Contrasts:
    """Step by 1 if that suits the input's scale, else by a power of ten near its deviation."""
    values = get_observed_values(design, schema)
    std, is_integral = values.std(), not (values % 1).any()
    is_unit_scale = not std or (std < 30 and (is_integral or std >= 0.3))
    step = 1.0 if is_unit_scale else 10.0 ** math.floor(math.log10(std))
    amount = f"{step:,.0f}" if step >= 1 else format_parsable(step)
    if schema.column_type == "date":
        amount += " day" if step == 1 else " days"
    encoded_values = compute_typical_value(design, schema) + np.array([0, step])
    return _Contrasts(encoded_values, [f"Each extra {amount} in {schema.name}"])


def _build_quartile_contrast(design: ModelDesign, schema: ColumnSchema) -> _Contrasts:
    """Compare the observed quartiles, rounded for display, or the extremes if those are equal."""
    low, high = np.quantile(get_observed_values(design, schema), [0.25, 0.75], method="nearest")
    if low == high:
        low, high = build_input_grid(schema, 2)
    relative_magnitude = max(abs(low), abs(high), 1e-300) / (high - low or 1)
    digit_count = 3 + max(0, int(math.log10(relative_magnitude)))
    bounds = np.array([float(format_parsable(bound, digit_count)) for bound in (low, high)])
    range_text = " to ".join(format_encoded_value(schema, bound) for bound in bounds)
    return _Contrasts(bounds, [f"Going from {range_text} in {schema.name}"])


def _compute_calendar_effect(
    result: ModelFit, output_index: int, term_indices: dict[str, int]
) -> _Effect:
    """Compare the highest month or weekday with the lowest. Of two, only one has a term."""
    deviations = np.pad(result.slopes[:, list(term_indices.values())], ((0, 0), (1, 0)))
    scores = _convert_to_effect_scale(result, deviations)[output_index]
    changes = dict(zip(term_indices, (scores[1:] - scores[0]).tolist(), strict=True))
    highest, lowest = max(changes, key=changes.__getitem__), min(changes, key=changes.__getitem__)
    if len(changes) == 1:
        return _Effect(highest, changes[highest])
    return _Effect(f"{highest} instead of {lowest}", changes[highest] - changes[lowest])


def _format_change(result: ModelFit, output_index: int, change: float) -> str:
    """Describe what a `change` in the linear predictor does to the response."""
    target = result.target
    subject = target.get_output_class(output_index) if target.family.is_classifier else target.name
    effect_scale = target.family.link.effect_scale
    if effect_scale == "additive":
        amount = format_number(float(f"{abs(change):.3g}"))
        if change > 0:
            return f"adds about {amount} to {subject}"
        return f"takes about {amount} off {subject}"
    if effect_scale == "odds":
        subject = f"the odds of {subject}"
    factor = math.exp(min(change, MAX_LINEAR_PREDICTOR))
    if factor >= 2 or factor < 0.01:
        return f"multiplies {subject} by about {format_compact(factor, 2)}"
    verb = "raises" if change > 0 else "lowers"
    return f"{verb} {subject} by about {format_compact(100 * abs(factor - 1), 2)}%"
