"""The formula columns of the exported Python module."""

from collections.abc import Iterator

from regdesk.export.codegen.formula_printer import FormulaPrinter
from regdesk.export.header_text import format_comment_block
from regdesk.expressions.formula_nodes import MAX_DATE_DAYS, MIN_DATE_DAYS
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.table.levels import normalize_level

DATE_PART_TEMPLATES = frozendict(
    {part: f"_convert_to_date({{0}}).{part}" for part in ("year", "month", "day", "hour")}
    | {"weekday": "_convert_to_date({0}).isoweekday()"}
)
HELPERS_SOURCE = '''

def _apply(function, *operands):
    """Return function(*operands), or None if an operand is missing or the result is undefined."""
    if None in operands:
        return None
    try:
        value = function(*operands)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _choose(test, if_true, if_false):
    return None if test is None else if_true if test else if_false


def _coalesce(value, default):
    return default if value is None else value


def _mask_code(value, missing_code):
    return None if value == missing_code else value


def _clean_text(value):
    return None if value is None else " ".join(str(value).split()) or None


def _read_text(name, cell, levels):
    """Return the text of `cell`. A level of the training rows is spelled as it was there."""
    key = _parse_value(name, cell)
    return None if key is None else levels.get(key) or _clean_text(cell)'''
_FUNCTION_SOURCES = frozendict(
    {symbol: f"lambda a, b: a {symbol} b" for symbol in ("+", "-", "*", "/")}
    | {symbol: f"lambda a, b: a {symbol} b" for symbol in ("!=", "<", "<=", ">", ">=")}
    | {name: f"math.{name}" for name in ("log", "log10", "exp", "sqrt")}
    | {name: name for name in ("abs", "min", "max")}
    | {part: f"lambda a: {code.format('a')}" for part, code in DATE_PART_TEMPLATES.items()}
    | {
        "=": "lambda a, b: a == b",
        "^": "math.pow",
        "negate": "lambda a: -a",
        "and": "lambda a, b: bool(a and b)",
        "or": "lambda a, b: bool(a or b)",
        "not": "lambda a: not a",
        "round": "lambda a: float(math.trunc(a + math.copysign(0.5, a)))",
        "date": f"lambda a: a if {MIN_DATE_DAYS} <= a <= {MAX_DATE_DAYS} else None",
        "text": "lambda a: format(a + 0.0, '.15g')",
        "left": "lambda a, count: a[: int(count)]",
        "right": "lambda a, count: a[-int(count) :]",
        "concat": "lambda *texts: ''.join(texts)",
        "contains": "lambda a, b: b.lower() in a.lower()",
        "text_equals": "lambda a, b: _normalize_level(a) == _normalize_level(b)",
    }
)


class PythonFormulaPrinter(FormulaPrinter):
    LANGUAGE_NAME = "Python"
    MISSING_VALUE = "None"
    MASK_TEMPLATE = "_mask_code({}, {})"
    TEMPLATES = frozendict(
        {name: f"_apply({source}, {{all}})" for name, source in _FUNCTION_SOURCES.items()}
        | {"if": "_choose({all})", "coalesce": "_coalesce({all})"}
        | {"is_missing": "_coalesce(_apply(lambda a: 0, {0}), 1)"}
    )

    def format_text_literal(self, text: str) -> str:
        return repr(text)


def generate_recipe_function(graph: PredictionGraph) -> Iterator[str]:
    """Yield the lines of `_compute_added_columns`, which `_clean_row` calls."""
    printer = PythonFormulaPrinter(graph)
    if printer.steps:
        yield HELPERS_SOURCE
    yield "\n\ndef _compute_added_columns(cells):"
    yield '    """Return the cleaned value of each formula column that the terms read."""'
    yield "    columns = {}"
    for name, column in printer.sources.items():
        printer.references[name] = f"columns[{name!r}]"
        yield f"    {printer.references[name]} = {_format_source_value(column)}"
    for step in printer.steps:
        code = printer.format_step(step)
        printer.references[step.name] = f"columns[{step.name!r}]"
        yield format_comment_block("    #", [f"{step.name} = {step.description}"])
        conversion = "_clean_text({})" if step.column_type == "category" else "_apply(float, {})"
        yield f"    {printer.references[step.name]} = {conversion.format(code)}"
    for column in graph.added_inputs:
        if column.column_type == "category":
            reference = printer.references[column.name]
            yield f"    {reference} = _apply(_normalize_level, {reference})"
    added_names = [column.name for column in graph.added_inputs]
    yield f"    return {{name: columns[name] for name in {added_names!r}}}"


def _format_source_value(column: InputColumn) -> str:
    name = column.name
    if column.column_type != "category":
        return f"_parse_value({name!r}, cells[{name!r}], keep_codes=True)"
    levels_by_key = {normalize_level(level): level for level in column.schema.levels}
    return f"_read_text({name!r}, cells[{name!r}], {levels_by_key!r})"
