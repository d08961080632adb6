"""The model as one SELECT over a table named data, in SQLite's dialect.

Each output column is a scalar subquery that repeats the sums. SQLite has no lateral join and no
way to exclude a column from *, so shared sums would appear in the output.
"""

from collections import defaultdict
from collections.abc import Sequence

from regdesk.export.codegen.expression_printer import format_float_literal
from regdesk.export.codegen.sql_inputs import format_input_tables
from regdesk.export.codegen.sql_syntax import (
    SqlPrinter,
    format_select,
    format_table,
    indent_sql,
    join_operands,
    quote_identifier,
)
from regdesk.export.header_text import (
    format_comment_block,
    format_summary_lines,
    format_warning_lines,
)
from regdesk.expressions.graph_nodes import (
    Lookup,
    Reference,
    ScalarNode,
    WeightedSum,
    collect_referenced_names,
)
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit

USAGE_TEXT = (
    "For a UTF-8 database of SQLite 3.35 or later, with its mathematical functions. Give numbers "
    "as numbers or plain text (1234.5), dates as ISO text without a time zone (2024-01-31), and "
    "NULL or '' for a missing value. A row with a cell that cannot be read, with a missing offset, "
    "or with the log of a number that is not above zero, gets NULL."
)


def generate_sql_code(result: ModelFit) -> bytes:
    graph = build_fitted_model(result).prediction_graph
    comments = [*format_summary_lines(result), *format_warning_lines(result)]
    return format_sql_query(graph, comments).encode()


def format_sql_query(graph: PredictionGraph, comments: Sequence[str] = ()) -> str:
    """Return a query for the columns of the table `data`, followed by the outputs of `graph`."""
    printer = SqlPrinter((*graph.inputs, *graph.added_inputs))
    definitions = graph.definitions
    expressions = {name: printer.format_expression(node) for name, node in definitions.items()}
    base_tables = _format_base_tables(graph, printer)
    columns = ["data.*"]
    for column_name, output in graph.outputs.items():
        node = definitions[output.name] if isinstance(output, Reference) else output
        expression = printer.format_expression(node)
        tables, source = list(base_tables), "scores"
        for number, names in enumerate(_group_dependencies(node, definitions), 1):
            select_list = ["*", *(f"{expressions[name]} AS {name}" for name in names)]
            tables.append(format_table(f"step{number}", format_select(select_list, source)))
            source = f"step{number}"
        subquery = f"WITH {',\n'.join(tables)}\nSELECT {expression}\nFROM {source}"
        columns.append(f"(\n{indent_sql(subquery)}\n) AS {quote_identifier(column_name)}")
    header = format_comment_block("--", [*comments, "", USAGE_TEXT])
    return f"{header}\nSELECT\n{indent_sql(',\n'.join(columns))}\nFROM data;\n"


def _group_dependencies(node: ScalarNode, definitions: dict[str, ScalarNode]) -> list[list[str]]:
    """Return the `definitions` that `node` needs, in groups that refer only to earlier groups."""
    required_names = collect_referenced_names(node)
    for name in reversed(definitions):
        if name in required_names:
            required_names |= collect_referenced_names(definitions[name])
    depths: dict[str, int] = {}
    groups = defaultdict(list)
    for name, definition in definitions.items():
        if name in required_names:
            dependencies = collect_referenced_names(definition) & depths.keys()
            depths[name] = 1 + max((depths[dependency] for dependency in dependencies), default=0)
            groups[depths[name]].append(name)
    return list(groups.values())


def _format_base_tables(graph: PredictionGraph, printer: SqlPrinter) -> list[str]:
    """Return the tables of the cleaned inputs, if the graph has any, and `scores`."""
    selects = format_input_tables(graph, printer)
    sums = _format_sums(graph.linear_predictors, printer)
    selects["scores"] = format_select(sums, next(reversed(selects), None))
    return [format_table(name, select) for name, select in selects.items()]


def _format_sums(weighted_sum: WeightedSum, printer: SqlPrinter) -> list[str]:
    """Return each sum with its alias. Terms with a weight of 0 are omitted."""
    operand_lists = [[format_float_literal(intercept)] for intercept in weighted_sum.intercepts]
    for summand in weighted_sum.summands:
        if isinstance(summand, Lookup):
            contributions = printer.format_lookup(summand)
        else:
            value = printer.format_expression(summand.operand)
            contributions = [
                f"{format_float_literal(weight)} * {value}" if weight else None
                for weight in summand.weights
            ]
        for operands, contribution in zip(operand_lists, contributions, strict=True):
            if contribution is not None:
                operands.append(contribution)
    return [
        f"{join_operands(operands, '+')} AS {name}"
        for name, operands in zip(weighted_sum.names, operand_lists, strict=True)
    ]
