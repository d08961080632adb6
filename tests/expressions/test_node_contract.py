"""Each node type on each backend, against values that are computed without the package.

The cases of one graph are its responses, so that a backend runs once for all of them.
"""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from xlsxwriter import Workbook

from regdesk.export.codegen.excel_calculator import add_calculator_sheet, write_calculator
from regdesk.export.codegen.excel_formulas import ExcelPrinter
from regdesk.export.codegen.python_code import PythonPrinter, format_python_module
from regdesk.export.codegen.sql_code import format_sql_query
from regdesk.export.codegen.sql_syntax import SqlPrinter
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    BinaryOperation,
    ClassLabels,
    Constant,
    ExpNode,
    InputValue,
    Lookup,
    MaximumNode,
    MinimumNode,
    Negation,
    Reference,
    SumNode,
    ThresholdChoice,
    WeightedSum,
    WeightedTerm,
)
from regdesk.expressions.nodes import (
    BinNode,
    CalendarIndicator,
    CategoryIndicator,
    ClipNode,
    ExpressionNode,
    ImputedColumn,
    LogNode,
    MissingIndicator,
    PowerNode,
    ProductNode,
    SeasonalWave,
    SplineNode,
)
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.input_alignment import build_table_view
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph
from tests.support.assertions import raises_user_error
from tests.support.export_cases import (
    Predictions,
    collect_calculator_predictions,
    collect_python_predictions,
    collect_sql_predictions,
    recalculate_workbooks,
    run_sql_query,
)

ROWS = pd.DataFrame(
    {
        "x": [0.5, 3.0, np.nan, 9.0],
        "offset": [-1.5, 3.0, 2.5, 0.25],
        "color": pd.Categorical(["red", "blue", None, "mauve"]),
        "day": pd.to_datetime(["2024-03-03 23:59", "1965-12-31 06:00", None, "2024-03-05 00:00"]),
    }
)
INPUTS = tuple(
    InputColumn(
        schema=schema,
        aliases=(schema.name,),
        missing_markers=("", "NaN", "NaT"),
        allows_missing=schema.name != "offset",
    )
    for schema in [
        ColumnSchema("x", "number", 1, 5),
        ColumnSchema("offset", "number", 0, 1),
        ColumnSchema("color", "category", levels=("red", "green", "blue"), has_missing_level=True),
        ColumnSchema("day", "date", 0, 20_000),
    ]
)
X = ImputedColumn("x", 2.0)
X_VALUES, OFFSETS = np.array([0.5, 3.0, 2.0, 9.0]), ROWS.offset.to_numpy()
YEAR_ANGLES = 2 * np.pi * ((ROWS.day - pd.Timestamp(0)) / pd.Timedelta(days=365.2425)).to_numpy()
KNOTS, HEIGHTS = (1.0, 2.5, 4.0, 5.0), (0.3, -1.0, 3.0, 0.7)


def compute_expected_spline():
    spline = CubicSpline(KNOTS, HEIGHTS, bc_type="natural")
    clipped = X_VALUES.clip(KNOTS[0], KNOTS[-1])
    return spline(clipped) + spline(clipped, 1) * (X_VALUES - clipped)


# Each term is a linear predictor of its own, under the name of its case.
TERM_CASES = {
    "imputed": (X, X_VALUES),
    "input_value": (InputValue("offset"), OFFSETS),
    "missing_number": (MissingIndicator("x"), [0, 0, 1, 0]),
    "missing_level": (MissingIndicator("color"), [0, 0, 1, 0]),
    "levels": (CategoryIndicator("color", ("green", "Blue")), [0, 1, 0, 0]),
    "unseen_level": (CategoryIndicator("color", ("red",), 0.25), [1, 0, 0, 0.25]),
    "unseen_missing_level": (MissingIndicator("color", 0.5), [0, 0, 1, 0.5]),
    "unseen_weekday": (CalendarIndicator("day", "weekday", 5, 0.2, (0, 7)), [0.2, 1, 0.2, 0]),
    "clip": (ClipNode(X, 1.0, 5.0), [1, 3, 2, 5]),
    "month": (CalendarIndicator("day", "month", 3), [1, 0, 0, 1]),
    "sunday": (CalendarIndicator("day", "weekday", 7), [1, 0, 0, 0]),
    "friday": (CalendarIndicator("day", "weekday", 5), [0, 1, 0, 0]),
    "hour": (CalendarIndicator("day", "hour", 7, 0.5, (24,)), [0.5, 1, 0, 0]),
    "bins": (BinNode("x", (0.1 + 0.2 + 0.2, 3.0), (1.0, -2.0, 4.0), 0.5), [-2, 4, 0.5, 4]),
    "sine": (SeasonalWave("day", 2, is_cosine=False), np.nan_to_num(np.sin(2 * YEAR_ANGLES))),
    "cosine": (SeasonalWave("day", 1, is_cosine=True), np.nan_to_num(np.cos(YEAR_ANGLES))),
    "log": (LogNode(X), np.log(X_VALUES)),
    "power": (PowerNode(X, 4.0, 3), (X_VALUES - 4) ** 3),
    "product": (ProductNode((PowerNode(X, -1.0, 1), X)), (X_VALUES + 1) * X_VALUES),
    "spline": (SplineNode(X, KNOTS, HEIGHTS), compute_expected_spline()),
}
A, B = Reference("imputed"), Reference("input_value")
DIFFERENCE = BinaryOperation("-", A, B)
SCALAR_CASES = {
    "constant": (BinaryOperation("-", A, Constant(-1e-5)), X_VALUES + 1e-5),
    "intermediate": (Reference("doubled"), 2 * (X_VALUES - OFFSETS)),
    "negation": (Negation(DIFFERENCE), OFFSETS - X_VALUES),
    "double_negation": (Negation(Negation(A)), X_VALUES),
    "addition": (BinaryOperation("+", A, B), X_VALUES + OFFSETS),
    "subtraction": (BinaryOperation("-", A, DIFFERENCE), OFFSETS),
    "division": (BinaryOperation("/", B, BinaryOperation("*", A, A)), OFFSETS / X_VALUES**2),
    "indicator_division": (
        BinaryOperation("/", Reference("month"), Constant(2)),
        [0.5, 0, 0, 0.5],
    ),
    "exp": (ExpNode(B), np.exp(OFFSETS)),
    "sum": (BinaryOperation("*", SumNode((A, B, A)), B), (2 * X_VALUES + OFFSETS) * OFFSETS),
    "minimum": (MinimumNode((A, B, Constant(2.25))), [-1.5, 2.25, 2, 0.25]),
    "maximum": (MaximumNode((A, B)), [0.5, 3, 2.5, 9]),
    "unary_maximum": (MaximumNode((A,)), X_VALUES),
}
EXPRESSION_CASES = {
    name: (Reference(name), expected) for name, (_, expected) in TERM_CASES.items()
} | SCALAR_CASES
LOOKUP = Lookup(
    ("color",),
    (
        WeightedTerm("red", (1.0, 0.0), CategoryIndicator("color", ("red",), 0.5)),
        WeightedTerm("second spelling", (0.5, 0.0), CategoryIndicator("color", ("RED",))),
        WeightedTerm("pooled", (-2.0, 3.0), CategoryIndicator("color", ("green", "blue", "Blue"))),
        WeightedTerm("missing", (4.0, -5.0), MissingIndicator("color", 0.25)),
    ),
)


def build_term_sum(names):
    weight_rows = np.eye(len(names)).tolist()
    terms = [
        WeightedTerm(name, tuple(weights), TERM_CASES[name][0])
        for name, weights in zip(names, weight_rows, strict=True)
    ]
    return WeightedSum(tuple(names), (0.0,) * len(names), tuple(terms))


def build_argmax_graph(weighted_sum, responses, intermediates=frozendict()):
    """Return a graph whose class "c0", "c1", … has each of `responses` as its probability."""
    names = [f"h{index}" for index in range(len(responses))]
    labels = ClassLabels(tuple(f"c{index}" for index in range(len(responses))))
    return PredictionGraph(
        target_name="y",
        inputs=INPUTS,
        linear_predictors=weighted_sum,
        intermediates=intermediates,
        responses=dict(zip(names, responses, strict=True)),
        decision=ArgmaxChoice(tuple(map(Reference, names)), labels),
    )


def build_expression_graph():
    intermediates = {
        "difference": DIFFERENCE,
        "doubled": BinaryOperation("*", Constant(2.0), Reference("difference")),
    }
    responses = [node for node, _ in EXPRESSION_CASES.values()]
    return build_argmax_graph(build_term_sum(list(TERM_CASES)), responses, intermediates)


GRAPHS = {
    "expressions": build_expression_graph(),
    "lookup": build_argmax_graph(
        WeightedSum(("z0", "z1"), (10.0, -20.0), (LOOKUP, WeightedTerm("x", (0.0, 2.0), X))),
        [Reference("z0"), Reference("z1")],
    ),
    "argmax": build_argmax_graph(build_term_sum(["imputed", "input_value"]), [A, B]),
    "threshold": PredictionGraph(
        target_name="y",
        inputs=INPUTS,
        linear_predictors=build_term_sum(["imputed"]),
        responses={"h0": A},
        decision=ThresholdChoice(Reference("h0"), 3.0, ClassLabels(("2", "7"), is_numeric=True)),
    ),
}


def run_numpy(graph):
    responses = graph.compute_responses(graph.compute_linear_predictor(build_table_view(ROWS)))
    classes = np.array(graph.decision.classes.values)[graph.choose_class_indices(responses)]
    return Predictions(classes.tolist(), responses.T)


def run_python(graph):
    namespace = {}
    exec(format_python_module(graph), namespace)
    return collect_python_predictions(namespace, ROWS)


def run_sql(graph):
    return collect_sql_predictions(run_sql_query(format_sql_query(graph), ROWS), ROWS)


def write_workbook(graph):
    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as workbook:
        write_calculator(add_calculator_sheet(workbook), graph)
    return stream


def run_libreoffice(output_directory):
    cases = {name: (write_workbook(graph), ROWS) for name, graph in GRAPHS.items()}
    return {
        name: collect_calculator_predictions(
            workbooks, float if GRAPHS[name].decision.classes.is_numeric else str
        )
        for name, workbooks in recalculate_workbooks(cases, output_directory).items()
    }


def collect_node_types(value):
    if isinstance(value, ExpressionNode):
        fields = tuple(getattr(value, name) for name in value.__struct_fields__)
        return {type(value)} | collect_node_types(fields)
    return set().union(*map(collect_node_types, value)) if isinstance(value, tuple) else set()


@pytest.fixture(scope="module", params=["numpy", "python", "sql", "libreoffice"])
def predictions(request, tmp_path_factory):
    """The outputs of each graph on one backend."""
    if request.param == "libreoffice":
        return run_libreoffice(tmp_path_factory.mktemp("workbooks"))
    run_graph = {"numpy": run_numpy, "python": run_python, "sql": run_sql}[request.param]
    return {name: run_graph(graph) for name, graph in GRAPHS.items()}


def test_graphs_cover_every_node_type():
    node_types = {
        node_type
        for node_type in ExpressionNode.__subclasses__()
        if node_type.__module__.startswith("regdesk.")
    }
    roots = tuple(
        (graph.linear_predictors, *graph.definitions.values(), graph.decision)
        for graph in GRAPHS.values()
    )
    assert collect_node_types(roots) == node_types


@pytest.mark.parametrize("case", EXPRESSION_CASES)
def test_expression_value(predictions, case):
    index = list(EXPRESSION_CASES).index(case)
    actual = np.array(predictions["expressions"].probabilities)[:, index]
    np.testing.assert_allclose(actual, EXPRESSION_CASES[case][1], rtol=1e-12, atol=0)


def test_weighted_sum_with_lookup(predictions):
    level_weights = np.array([[1.5, 0], [-2, 3], [4, -5], [1.5, -1.25]])
    expected = level_weights + np.column_stack([np.full(4, 10), 2 * X_VALUES - 20])
    np.testing.assert_array_equal(predictions["lookup"].probabilities, expected)


def test_argmax_choice_breaks_ties_toward_the_first_class(predictions):
    assert predictions["argmax"].values == ["c0", "c0", "c1", "c0"]


def test_threshold_choice_is_inclusive(predictions):
    assert predictions["threshold"].values == [2, 7, 2, 7]


@pytest.mark.parametrize("run_graph", [run_python, run_sql])
def test_lookup_handles_thousands_of_levels(run_graph):
    levels = [*(f"level {index}" for index in range(2500)), "blue"]
    terms = tuple(
        WeightedTerm(level, (float(index),), CategoryIndicator("color", (level,)))
        for index, level in enumerate(levels)
    )
    weighted_sum = WeightedSum(("imputed",), (0.0,), (Lookup(("color",), terms),))
    graph = replace(GRAPHS["threshold"], linear_predictors=weighted_sum)
    assert np.ravel(run_graph(graph).probabilities).tolist() == [0, 2500, 0, 0]


@pytest.mark.parametrize("printer", [PythonPrinter(), SqlPrinter(()), ExcelPrinter(None)])
def test_unknown_node_is_refused_by_name(printer):
    class ErrorFunction(ExpressionNode, frozen=True):
        pass

    with raises_user_error(
        "unsupported_node", node_type="ErrorFunction", language=printer.LANGUAGE_NAME
    ):
        printer.format_expression(Negation(ErrorFunction()))


def test_excel_refuses_argmax_over_scattered_cells():
    graph = GRAPHS["argmax"]
    decision = ArgmaxChoice(graph.decision.operands[::-1], graph.decision.classes)
    with raises_user_error("unsupported_node", node_type="ArgmaxChoice", language="Excel"):
        write_workbook(replace(graph, decision=decision))
