"""The results of the Explain and What if tabs, as DataFrames."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regdesk.analysis.coefficient_intervals import compute_bootstrap_samples
from regdesk.analysis.effect_descriptions import EffectDescriber
from regdesk.analysis.importance import FeatureImportance
from regdesk.analysis.input_sweeps import format_encoded_value
from regdesk.analysis.scenario import Scenario
from regdesk.analysis.uncertainty import compute_coefficient_standard_errors
from regdesk.core.arrays import Array
from regdesk.export.coefficient_table import INTERCEPT_LABEL
from regdesk.pipeline.model_fit import ModelFit


class WhatIfResult(NamedTuple):
    prediction: float | pd.Series  # a value, a probability, or a probability for each class
    inputs: pd.DataFrame  # value, contribution, and whether it is outside the training range


def build_importance_frame(result: ModelFit) -> pd.DataFrame:
    importance = FeatureImportance(result.validated_path)
    order = importance.rank_inputs(result)
    schemas = [importance.column_schemas[index] for index in order]
    describers = [EffectDescriber(result.validated_path, schema) for schema in schemas]
    sentences = [
        [describe_effect(result, output_index) for describe_effect in describers]
        for output_index in range(result.target.family.output_count)
    ]
    return _build_output_frame(
        result,
        pd.Index([schema.name for schema in schemas], name="column"),
        {"importance": importance.compute_importances(result)[:, order], "sentence": sentences},
    )


def build_bootstrap_frame(result: ModelFit, resample_count: int, level: float) -> pd.DataFrame:
    samples = compute_bootstrap_samples(result, resample_count)
    lower_bounds, upper_bounds = samples.compute_intervals(result, level)
    columns = {
        "coefficient": result.slopes,
        "low": lower_bounds,
        "high": upper_bounds,
        "kept": samples.get_nonzero_fractions(result),
    }
    return _build_term_frame(result, columns, samples.method, has_intercept=False)


def build_standard_error_frame(result: ModelFit) -> pd.DataFrame:
    errors = compute_coefficient_standard_errors(result)
    columns = {
        "coefficient": np.column_stack([result.intercepts, result.slopes]),
        "se": np.column_stack([errors.intercepts, errors.slopes]),
    }
    return _build_term_frame(result, columns, errors.method, has_intercept=True)


def evaluate_what_if(
    result: ModelFit, classes: list[Any], values: Mapping[str, Any], row_number: int | None
) -> WhatIfResult:
    scenario = Scenario(result.validated_path, None if row_number is None else row_number - 1)
    # A given formula column is set after its sources, which would recompute it.
    ranks = {name: rank for rank, name in enumerate(scenario.recipe.computed_names, 1)}
    for name in sorted(values, key=lambda name: ranks.get(name, 0)):
        scenario = scenario.replace_value(name, values[name])
    response = result.apply_inverse_link(scenario.compute_linear_predictor(result))[:, 0]
    output_count, schemas = len(response), scenario.column_schemas
    texts = [format_encoded_value(schemas[name], scenario.encoded_values[name]) for name in schemas]
    columns = {
        "value": [texts] * output_count,
        "contribution": [
            scenario.compute_contributions(result, index) for index in range(output_count)
        ],
        "outside": [[scenario.is_out_of_range(name) for name in schemas]] * output_count,
    }
    return WhatIfResult(
        pd.Series(response, classes) if output_count > 1 else float(response[0]),
        _build_output_frame(result, pd.Index(list(schemas), name="column"), columns),
    )


def _build_term_frame(
    result: ModelFit, columns: Mapping[str, Array], method: str, has_intercept: bool
) -> pd.DataFrame:
    """Return `columns`, each (C, terms), without the reference levels, which have no coefficient.

    If `has_intercept`, each column has the intercept's value before those of the terms.
    """
    names = [INTERCEPT_LABEL] if has_intercept else []
    reference_indices = [len(names) + index for index in result.reference_term_indices]
    names += [term.name for term in result.validated_path.terms]
    indices = np.delete(np.arange(len(names)), reference_indices)
    frame = _build_output_frame(
        result,
        pd.Index(names, name="term")[indices],
        {name: values[:, indices] for name, values in columns.items()},
    )
    frame.attrs["method"] = method
    return frame


def _build_output_frame(
    result: ModelFit, index: pd.Index, columns: Mapping[str, Any]
) -> pd.DataFrame:
    """Return `columns`, each (C, len(index)). For C > 1, the class is the outer index level."""
    frames = [
        pd.DataFrame({name: values[output_index] for name, values in columns.items()}, index)
        for output_index in range(result.target.family.output_count)
    ]
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, keys=result.target.classes, names=["class"])
