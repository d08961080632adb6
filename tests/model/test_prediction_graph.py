"""The prediction graph that a fitted model builds."""

import msgspec
import numpy as np
import pytest

from regdesk.core.families.links import IdentityLink, LogitLink, LogLink, SoftmaxLink
from regdesk.expressions.graph_nodes import Lookup, WeightedSum, iterate_terms
from regdesk.model.prediction_graph import PredictionGraph, build_response_nodes
from regdesk.pipeline.model_builder import build_fitted_model
from tests.support.export_cases import fit_export_case


@pytest.mark.parametrize(
    ("link", "output_count"),
    [(IdentityLink(), 1), (LogLink(), 1), (LogitLink(), 1), (SoftmaxLink(), 3)],
)
def test_responses_equal_the_inverse_link(link, output_count):
    names = tuple(f"z{index}" for index in range(output_count))
    intermediates, responses = build_response_nodes(link, names, smearing_factor=None)
    graph = PredictionGraph(
        target_name="y",
        inputs=(),
        linear_predictors=WeightedSum(names, (0.0,) * output_count, ()),
        intermediates=intermediates,
        responses=responses,
    )
    linear_predictor = np.random.default_rng(0).normal(size=(output_count, 3)) * [1, 30, 1e4]
    expected = link.apply_inverse(linear_predictor)
    np.testing.assert_array_equal(graph.compute_responses(linear_predictor), expected)


def test_each_category_is_one_lookup():
    model = build_fitted_model(fit_export_case("linear"))
    weighted_sum = model.prediction_graph.linear_predictors
    lookups = [summand for summand in weighted_sum.summands if isinstance(summand, Lookup)]
    assert [lookup.name for lookup in lookups[:4]] == ["colour", "member", "shop", "rooms"]
    assert {lookup.name for lookup in lookups[4:]} >= {"colour*size", "colour*size*age"}
    term_names = [coefficient.term_name for coefficient in model.nonzero_coefficients]
    assert sorted(term.name for term in iterate_terms(weighted_sum)) == sorted(term_names)


def test_inputs_describe_their_cleaning():
    graph = build_fitted_model(fit_export_case("linear")).prediction_graph
    inputs = {column.name: column for column in graph.inputs}
    assert [name for name, column in inputs.items() if column.must_be_positive] == ["size"]
    assert inputs["depth"].missing_codes == (-200,)
    assert inputs["day"].missing_codes == ()
    assert {"", "N/A", "-200"} <= set(inputs["colour"].missing_markers)


def test_modified_copy_of_a_model_builds_its_own_graph():
    model = build_fitted_model(fit_export_case("two classes"))
    assert model.prediction_graph.decision.threshold == 0.3
    assert msgspec.structs.replace(model, threshold=0.8).prediction_graph.decision.threshold == 0.8
