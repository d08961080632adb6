"""Consistency checks for a model that was read from a file.

Numbers need no finiteness check: JSON has no NaN, and the decoder rejects overflow.
"""

from collections.abc import Mapping
from itertools import pairwise

from regdesk.config.read_options import ColumnType
from regdesk.config.stages import MAX_DEGREE
from regdesk.expressions.nodes import (
    CALENDAR_PERIODS,
    BinNode,
    CalendarIndicator,
    CategoryIndicator,
    ClipNode,
    Expression,
    ImputedColumn,
    LogNode,
    MissingIndicator,
    PowerNode,
    ProductNode,
    SeasonalWave,
    SplineNode,
    iterate_nodes,
)
from regdesk.features.formula_step import FormulaStep
from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.lag_step import LagStep
from regdesk.model.fitted_model import FittedModel, TermCoefficient
from regdesk.readers.number_literal import parse_number_literal
from regdesk.storage.file_validation import check_integrity, treat_errors_as_corruption

MAX_KNOT_COUNT = 100
CURVE_OPERAND_TYPES = (ImputedColumn, LogNode, ClipNode)


def validate_model(model: FittedModel) -> None:
    """Raise `CorruptFileError` if the fields of `model` are out of range or inconsistent."""
    _validate_outputs(model)
    check_integrity(0 <= model.threshold <= 1, f"`threshold` is {model.threshold}, not in [0, 1]")
    check_integrity(model.lam >= 0, f"`lambda` is negative: {model.lam}")
    smearing_factor = model.smearing_factor or 0
    check_integrity(smearing_factor >= 0, f"`smearing` is negative: {smearing_factor}")
    if curve := model.smearing_curve:
        check_integrity(
            model.smearing_factor is not None
            and len(curve.knots) <= MAX_KNOT_COUNT
            and curve.is_valid,
            "`smearing_curve` needs `smearing`, increasing knots and one value for each knot",
        )

    schemas = {schema.name: schema for schema in model.column_schemas}
    check_integrity(len(schemas) == len(model.column_schemas), "`sources` has a duplicate column")
    for schema in model.column_schemas:
        check_integrity(_is_valid_schema(schema), f"“{schema.name}” has an invalid range or levels")
    for name, _ in model.offset_terms:
        check_integrity(
            name in schemas and schemas[name].column_type == "number",
            f"the offset “{name}” is not a numeric column in `sources`",
        )
    _validate_recipe(model)
    for coefficient in model.coefficients:
        _validate_term(coefficient, model.family.output_count, schemas)


def _validate_recipe(model: FittedModel) -> None:
    """Require that each step reads only raw columns and earlier steps, with the stated types."""
    added_names = {step.name for step in model.recipe}
    check_integrity(len(added_names) == len(model.recipe), "`recipe` has a duplicate column")
    schema_types = {schema.name: schema.column_type for schema in model.column_schemas}
    column_types = {name: schema_types[name] for name in schema_types.keys() - added_names}
    for step in model.recipe:
        defect = f"the columns of the step “{step.name}” do not match `sources`"
        check_integrity(column_types.keys() >= set(step.source_names), defect)
        if isinstance(step, LagStep):
            column_types[step.name] = source_type = column_types[step.source_name]
            check_integrity(schema_types.get(step.name, source_type) == source_type, defect)
            _validate_lag_step(step, column_types)
            continue
        assert isinstance(step, FormulaStep)
        with treat_errors_as_corruption():
            column_types[step.name] = step.column_type
        check_integrity(
            schema_types.get(step.name, step.column_type) == step.column_type
            and all(column_types[item.name] == item.column_type for item in step.sources),
            defect,
        )


def _validate_lag_step(step: LagStep, column_types: dict[str, ColumnType]) -> None:
    source_type, time_type = column_types[step.source_name], column_types[step.time_column]
    value_type = float if source_type == "number" else str
    check_integrity(
        (source_type == "number" or (source_type == "category" and not step.window_length))
        and time_type == ("date" if step.grid.encoding == "date" else "number")
        and all(
            len(series.periods) == len(series.values)
            and all(isinstance(value, value_type) for value in series.values)
            for series in step.history
        ),
        f"the history of the step “{step.name}” does not match its columns",
    )


def _validate_outputs(model: FittedModel) -> None:
    family, class_count = model.family, len(model.classes)
    expected_class_count = max(2, family.output_count) if family.is_classifier else 0
    check_integrity(
        class_count == expected_class_count and len(model.intercept) == family.output_count,
        f"a {family.name} model has {class_count} classes and {len(model.intercept)} intercepts",
    )
    check_integrity(len(set(model.classes)) == class_count, "the target has a duplicate class")
    if model.target.column_type == "number":
        for label in model.classes:
            check_integrity(_is_plain_number(label), f"a numeric target has the class “{label}”")


def _validate_term(
    coefficient: TermCoefficient, output_count: int, schemas: Mapping[str, ColumnSchema]
) -> None:
    name = coefficient.term_name
    check_integrity(
        len(coefficient.values) == output_count,
        f"the term {name} has {len(coefficient.values)} coefficients, not {output_count}",
    )
    nodes = list(iterate_nodes(coefficient.expression))
    column_names = {node.column_name for node in nodes if hasattr(node, "column_name")}
    check_integrity(
        column_names == set(coefficient.column_names) <= schemas.keys(),
        f"the columns of the term {name} do not match its expression or `sources`",
    )
    check_integrity(
        coefficient.term_std >= 0 and all(_is_valid_node(node, schemas) for node in nodes),
        f"the term {name} has an invalid `sd` or `expression`",
    )


def _is_plain_number(label: str) -> bool:
    literal = parse_number_literal(label)
    return bool(literal and literal.is_plain and not set(literal.digits) & set(",' "))


def _is_valid_schema(schema: ColumnSchema) -> bool:
    if schema.column_type == "category":
        return len(set(schema.levels)) == len(schema.levels)
    if schema.column_type == "text" or schema.minimum is None or schema.maximum is None:
        return False
    return schema.minimum <= schema.maximum


def _is_valid_node(node: Expression, schemas: Mapping[str, ColumnSchema]) -> bool:
    match node:
        case ImputedColumn(column_name):
            return schemas[column_name].column_type != "category"
        case MissingIndicator(column_name, fill_value):
            return 0 <= fill_value <= (schemas[column_name].column_type == "category")
        case CategoryIndicator(column_name, levels, fill_value):
            is_category = schemas[column_name].column_type == "category"
            return is_category and bool(levels) and 0 <= fill_value <= 1
        case CalendarIndicator(column_name, part, value, fill_value, unseen_values):
            return (
                schemas[column_name].column_type == "date"
                and 1 <= value <= CALENDAR_PERIODS[part]
                and 0 <= fill_value <= 1
                and all(0 <= unseen <= CALENDAR_PERIODS[part] for unseen in unseen_values)
            )
        case SeasonalWave(column_name, harmonic):
            return schemas[column_name].column_type == "date" and 1 <= harmonic <= MAX_DEGREE
        case BinNode(column_name, cut_points, values):
            return (
                schemas[column_name].column_type == "number"
                and all(lower < upper for lower, upper in pairwise(cut_points))
                and len(values) == len(cut_points) + 1 <= MAX_KNOT_COUNT
            )
        case LogNode(operand):
            return operand.fill_value > 0
        case ClipNode(_, minimum, maximum):
            return minimum <= maximum
        case PowerNode(operand, _, exponent):
            return isinstance(operand, CURVE_OPERAND_TYPES) and 1 <= exponent <= MAX_DEGREE
        case ProductNode(operands):
            return bool(operands) and not any(isinstance(item, ProductNode) for item in operands)
        case SplineNode(operand, knots, knot_values):
            return (
                isinstance(operand, CURVE_OPERAND_TYPES)
                and all(lower < upper for lower, upper in pairwise(knots))
                and 3 <= len(knots) == len(knot_values) <= MAX_KNOT_COUNT
            )
