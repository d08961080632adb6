"""The model as a Python module that needs only the standard library."""

from collections.abc import Iterator, Sequence
from itertools import count

from regdesk.export.codegen.expression_printer import ConditionalBranch, ExpressionPrinter
from regdesk.export.codegen.level_spellings import BOOLEAN_SYNONYMS
from regdesk.export.codegen.python_recipe import DATE_PART_TEMPLATES, generate_recipe_function
from regdesk.export.header_text import (
    format_comment_block,
    format_summary_lines,
    format_warning_lines,
)
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    Lookup,
    ThresholdChoice,
    WeightedSum,
)
from regdesk.features.input_encoding import collect_known_levels
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.level_aliases import PLAIN_NUMBER_PATTERN, build_level_aliases
from regdesk.table.levels import GENOTYPE_PATTERN, normalize_level

# The first two lines are fixed, since a comment there could declare an encoding.
MODULE_DOCSTRING_SOURCE = '''\
"""A fitted model. Call predict(row) with a dict from column names to values.

Give numbers as numbers or as plain text ("1234.5"), dates as dates or as ISO text ("2024-01-31"),
and None or "" for a missing value. A value that cannot be used raises ValueError.
"""
'''

IMPORTS_SOURCE = """
import math
import re
import unicodedata
from datetime import datetime, timedelta

EPOCH = datetime(1970, 1, 1)"""

HELPERS_SOURCE = r'''
def _normalize_level(value):
    """Return the key that all spellings of one level share."""
    text = re.sub("[\0\u200b\u200e\u200f\u2060\ufeff]", "", str(value))
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    key = text if re.fullmatch(GENOTYPE_PATTERN, text) else text.casefold()
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", key)
    return SYNONYMS.get(key, key)


def _resolve_alias(name, key):
    """Return the key of the only level with the value of `key`, as 01 for 1, or else `key`."""
    keys_by_number, keys_by_word, is_numeric = LEVEL_ALIASES.get(name, ({}, {}, False))
    if re.fullmatch(PLAIN_NUMBER_PATTERN, key):
        if is_numeric or float(key).is_integer() or not key.endswith("0"):
            return keys_by_number.get(float(key), key)
    return keys_by_word.get(key.lower(), key)


def _parse_value(name, value, keep_codes=False):
    """Return a level's key, a number, or days since 1970. Return None for a missing value."""
    column_type, missing_markers, missing_codes, _ = INPUTS[name]
    if value is None or _normalize_level(value).lower() in missing_markers:
        return None
    if column_type == "category":
        return _resolve_alias(name, _normalize_level(value))
    try:
        if column_type == "date":
            timestamp = datetime.fromisoformat(str(value).strip())
            return (timestamp.replace(tzinfo=None) - EPOCH) / timedelta(days=1)
        number = float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name!r} should be a {column_type}, not {value!r}") from None
    is_missing_code = number in missing_codes and not keep_codes
    return number if math.isfinite(number) and not is_missing_code else None


def _clean_row(row):
    """Return the cleaned value of each input. Column names match in any letter case."""
    folded = {str(name).strip().casefold(): name for name in row if name not in RESERVED_NAMES}
    cells = {}
    for name, (*_, aliases) in INPUTS.items():
        matches = [alias for alias in aliases if alias in row]
        matches += [folded[alias.casefold()] for alias in aliases if alias.casefold() in folded]
        if not matches:
            raise KeyError(f"The model needs the column {name!r}")
        cells[name] = row[matches[0]]
    x = {name: _parse_value(name, cell) for name, cell in cells.items()}
    x.update(_compute_added_columns(cells))
    for name in REQUIRED_INPUTS:
        if x[name] is None:
            raise ValueError(f"{name!r} must not be missing")
    for name in POSITIVE_INPUTS:
        if x[name] is not None and x[name] <= 0:
            raise ValueError(f"{name!r} must be above zero, not {x[name]!r}")
    return x


def _look_up(index, x, names):
    """Return the coefficients in LOOKUPS[index] for the levels of the categories `names`."""
    key = tuple(x[name] if x[name] in KNOWN_LEVELS[name] else ... for name in names)
    return LOOKUPS[index].get(key, ZEROS)


def _convert_to_date(days):
    return EPOCH + timedelta(milliseconds=round(days * 86400000))


def _compute_linear_predictors(row):
    """Return the intercept plus each coefficient times its term, for each output."""
    terms = _list_terms(_clean_row(row))
    return [
        intercept + math.fsum(coefficients[index] * value for _, coefficients, value in terms)
        for index, intercept in enumerate(INTERCEPT)
    ]
'''


class PythonPrinter(ExpressionPrinter):
    LANGUAGE_NAME = "Python"
    IS_MISSING_TEMPLATE = "{} is None"
    IMPUTE_TEMPLATE = "({1} if {0} is None else {0})"
    DATE_PART_TEMPLATES = DATE_PART_TEMPLATES
    EQUALITY_TEMPLATE = "{} == {}"
    WAVE_TEMPLATES = ("math.sin({})", "math.cos({})")
    LOG_TEMPLATE = "math.log({})"
    EXP_TEMPLATE = "math.exp({})"
    POWER_TEMPLATE = "{} ** {}"
    MINIMUM_TEMPLATE = "min({})"
    MAXIMUM_TEMPLATE = "max({})"

    def format_input_reference(self, column_name: str) -> str:
        return f"x[{column_name!r}]"

    def format_unseen_test(self, column_name: str) -> str:
        return f"{self.format_input_reference(column_name)} not in KNOWN_LEVELS[{column_name!r}]"

    def format_membership_test(self, key: str, levels: Sequence[str]) -> str:
        return f"{key} in {_format_key_set(levels)}"

    def format_conditional(self, branches: Sequence[ConditionalBranch], default: str) -> str:
        prefix = "".join(f"{value} if {condition} else " for condition, value in branches)
        return f"({prefix}{default})"

    def format_threshold_choice(self, node: ThresholdChoice) -> str:
        return f"CLASSES[1] if {self.format_threshold_test(node)} else CLASSES[0]"

    def format_argmax_choice(self, node: ArgmaxChoice) -> str:
        operands = ", ".join(map(self.format_expression, node.operands))
        return f"CLASSES[[{operands}].index(max({operands}))]"


def generate_python_code(result: ModelFit) -> bytes:
    graph = build_fitted_model(result).prediction_graph
    comments = [*format_summary_lines(result), *format_warning_lines(result)]
    return format_python_module(graph, comments).encode()


def format_python_module(graph: PredictionGraph, comments: Sequence[str] = ()) -> str:
    """Return the source of a module with `predict`, and `predict_proba` for a classifier."""
    printer, recipe_lines = PythonPrinter(), list(generate_recipe_function(graph))
    lines = [
        MODULE_DOCSTRING_SOURCE,
        format_comment_block("#", list(comments)),
        IMPORTS_SOURCE,
        *_generate_constants(graph),
        *_generate_input_table(graph.inputs),
        *_generate_known_levels(graph.term_inputs),
        *_generate_level_aliases(graph.inputs),
        *_generate_lookup_tables(graph.linear_predictors),
        *recipe_lines,
        *_generate_term_function(graph.linear_predictors, printer),
        HELPERS_SOURCE,
        *_generate_prediction_functions(graph, printer),
    ]
    return "\n".join(lines) + "\n"


def _generate_constants(graph: PredictionGraph) -> Iterator[str]:
    yield f"INTERCEPT = {graph.linear_predictors.intercepts!r}"
    if graph.decision is not None:
        yield f"CLASSES = {graph.decision.classes.values!r}"
    yield f"SYNONYMS = {dict(BOOLEAN_SYNONYMS)!r}"
    yield f"GENOTYPE_PATTERN = {GENOTYPE_PATTERN.pattern!r}  # such levels keep their case"
    yield f"RESERVED_NAMES = {list(graph.reserved_names)!r}"
    required_names = [column.name for column in graph.term_inputs if not column.allows_missing]
    yield f"REQUIRED_INPUTS = {required_names!r}"
    positive_names = [column.name for column in graph.term_inputs if column.must_be_positive]
    yield f"POSITIVE_INPUTS = {positive_names!r}"


def _generate_input_table(inputs: Sequence[InputColumn]) -> Iterator[str]:
    distinct_markers = dict.fromkeys(column.missing_markers for column in inputs)
    constant_names = {
        markers: f"MISSING_MARKERS_{number}" for number, markers in enumerate(distinct_markers, 1)
    }
    for markers, constant_name in constant_names.items():
        yield f"{constant_name} = {_format_key_set([marker.lower() for marker in markers])}"
    yield "\n# Each column's type, the texts and the numbers that mean missing, and its names."
    yield "INPUTS = {"
    for column in inputs:
        yield (
            f"    {column.name!r}: ({column.column_type!r}, "
            f"{constant_names[column.missing_markers]}, {list(column.missing_codes)!r}, "
            f"{list(column.aliases)!r}),"
        )
    yield "}"


def _generate_known_levels(inputs: Sequence[InputColumn]) -> Iterator[str]:
    known_levels = collect_known_levels(column.schema for column in inputs)
    if not known_levels:
        return
    yield "\n# Each category's training values. Any other value takes the mean over training rows."
    yield "KNOWN_LEVELS = {"
    for name, (levels, has_missing) in known_levels.items():
        keys = [*sorted(set(map(normalize_level, levels))), *([None] if has_missing else [])]
        yield f"    {name!r}: {{{', '.join(map(repr, keys))}}},"
    yield "}"


def _generate_level_aliases(inputs: Sequence[InputColumn]) -> Iterator[str]:
    yield f"\nPLAIN_NUMBER_PATTERN = {PLAIN_NUMBER_PATTERN.pattern!r}"
    yield "# Each category's levels by number and by word, and whether all are numbers."
    yield "LEVEL_ALIASES = {"
    for column in inputs:
        keys_by_number, keys_by_word, _, is_numeric = build_level_aliases(column.schema.levels)
        if keys_by_number or keys_by_word:
            aliases = dict(keys_by_number), dict(keys_by_word), is_numeric
            yield f"    {column.name!r}: {aliases!r},"
    yield "}"


def _generate_lookup_tables(weighted_sum: WeightedSum) -> Iterator[str]:
    lookups = [summand for summand in weighted_sum.summands if isinstance(summand, Lookup)]
    if not lookups:
        return
    yield "\n# Coefficients by level. None is the missing value, and ... is any unseen value."
    yield "LOOKUPS = ["
    for lookup in lookups:
        yield "    {"
        for key, weights in lookup.weights_by_key.items():
            levels = "".join("..., " if level is ... else f"{level!r}, " for level in key)
            yield f"        ({levels.rstrip()}): {weights!r},"
        yield "    },"
    yield "]"
    yield "ZEROS = (0.0,) * len(INTERCEPT)"


def _generate_term_function(weighted_sum: WeightedSum, printer: PythonPrinter) -> Iterator[str]:
    yield "\n\ndef _list_terms(x):"
    yield '    """Return the name, the coefficients and the value of each term."""'
    yield "    return ["
    lookup_indices = count()
    for summand in weighted_sum.summands:
        if isinstance(summand, Lookup):
            weights = f"_look_up({next(lookup_indices)}, x, {summand.column_names!r})"
            value = printer.format_expression(summand.factor) if summand.factor else "1"
            yield f"        ({summand.name!r}, {weights}, {value}),"
        else:
            value = printer.format_expression(summand.operand)
            yield f"        ({summand.name!r}, {summand.weights!r}, {value}),"
    yield "    ]\n"


def _generate_prediction_functions(graph: PredictionGraph, printer: PythonPrinter) -> Iterator[str]:
    responses = f"[{', '.join(graph.responses)}]"
    yield "\ndef _compute_responses(row):"
    yield f"    [{', '.join(graph.linear_predictors.names)}] = _compute_linear_predictors(row)"
    for name, node in graph.definitions.items():
        yield f"    {name} = {printer.format_expression(node)}"
    yield f"    return {responses}"

    if graph.decision is not None:
        yield "\n\ndef predict_proba(row: dict):"
        if len(graph.responses) == 1:
            yield '    """Return the probability of CLASSES[1]."""'
            yield "    return _compute_responses(row)[0]"
        else:
            yield '    """Return a dict from each class to its probability."""'
            yield "    return dict(zip(CLASSES, _compute_responses(row)))"

    description = "value, in the target's units" if graph.decision is None else "class"
    yield "\n\ndef predict(row: dict):"
    yield f'    """Return the predicted {description}."""'
    yield f"    {responses} = _compute_responses(row)"
    yield f"    return {printer.format_expression(graph.outputs['prediction'])}"


def _format_key_set(levels: Sequence[str]) -> str:
    keys = sorted(set(map(normalize_level, levels)))
    return f"{{{', '.join(map(repr, keys))}}}"
