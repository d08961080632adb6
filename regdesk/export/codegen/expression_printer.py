"""Printing of graph nodes as source code. A backend supplies only its language's syntax."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from regdesk.common.errors import UserError
from regdesk.common.progress import report_progress
from regdesk.expressions.calendar_parts import MILLISECONDS_PER_DAY
from regdesk.expressions.graph_nodes import (
    ArgmaxChoice,
    BinaryOperation,
    Constant,
    ExpNode,
    InputValue,
    MaximumNode,
    MinimumNode,
    Negation,
    Reference,
    ScalarNode,
    SumNode,
    ThresholdChoice,
)
from regdesk.expressions.nodes import (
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
    compute_bin_thresholds,
)
from regdesk.expressions.splines import compute_piecewise_coefficients
from regdesk.features.input_encoding import ColumnSchema

# Removes the rounding error of a Julian or serial day, so that equal times compare as equal.
ROUND_DAYS_TEMPLATE = f"ROUND(({{}}) * {MILLISECONDS_PER_DAY}, 0) / {MILLISECONDS_PER_DAY}"


class ConditionalBranch(NamedTuple):
    condition: str
    value: str


class ExpressionPrinter(ABC):
    """Prints nodes over cleaned inputs. Each backend lays out the `WeightedSum` itself.

    Attributes:
        LANGUAGE_NAME: Cited when a node is refused.
        IS_MISSING_TEMPLATE: The test that the input {0} is missing.
        IMPUTE_TEMPLATE: The input {0}, or {1} if it is missing.
        DATE_PART_TEMPLATES: The year, month, day, weekday and hour of {0} days since 1970.
    """

    LANGUAGE_NAME: ClassVar[str]
    IS_MISSING_TEMPLATE: ClassVar[str]
    IMPUTE_TEMPLATE: ClassVar[str]
    DATE_PART_TEMPLATES: ClassVar[Mapping[str, str]]
    EQUALITY_TEMPLATE: ClassVar[str] = "{} = {}"
    WAVE_TEMPLATES: ClassVar[tuple[str, str]] = ("SIN({})", "COS({})")
    LOG_TEMPLATE: ClassVar[str] = "LN({})"
    EXP_TEMPLATE: ClassVar[str] = "EXP({})"
    POWER_TEMPLATE: ClassVar[str] = "POWER({}, {})"
    MINIMUM_TEMPLATE: ClassVar[str] = "MIN({})"
    MAXIMUM_TEMPLATE: ClassVar[str] = "MAX({})"

    @abstractmethod
    def format_input_reference(self, column_name: str) -> str:
        """Return the expression for the cleaned value of `column_name`."""

    @abstractmethod
    def format_unseen_test(self, column_name: str) -> str:
        """Return the test that the category `column_name` has a value that training lacked."""

    @abstractmethod
    def format_membership_test(self, key: str, levels: Sequence[str]) -> str:
        """Return the test that the expression `key` matches one of `levels`."""

    @abstractmethod
    def format_conditional(self, branches: Sequence[ConditionalBranch], default: str) -> str:
        """Return the expression for the value of the first branch whose condition holds."""

    @abstractmethod
    def format_threshold_choice(self, node: ThresholdChoice) -> str: ...

    @abstractmethod
    def format_argmax_choice(self, node: ArgmaxChoice) -> str: ...

    def format_reference(self, name: str) -> str:
        return name

    def format_expression(self, node: Expression | InputValue | ScalarNode) -> str:
        """Return `node` as source code. Raise `UserError` if the language cannot express it."""
        report_progress()
        match node:
            case InputValue(column_name, is_logged):
                reference = self.format_input_reference(column_name)
                return self.LOG_TEMPLATE.format(reference) if is_logged else reference
            case ImputedColumn(column_name, fill_value):
                value = self.format_input_reference(column_name)
                return self.IMPUTE_TEMPLATE.format(value, format_float_literal(fill_value))
            case MissingIndicator(column_name):
                return self._format_indicator(node, self.format_missing_test(column_name))
            case CategoryIndicator(column_name, levels):
                key = self.format_input_reference(column_name)
                return self._format_indicator(node, self.format_membership_test(key, levels))
            case CalendarIndicator():
                return self._format_calendar_indicator(node)
            case SeasonalWave(column_name, _, is_cosine):
                days = self.format_input_reference(column_name)
                angle = f"{format_float_literal(node.radians_per_day)} * {days}"
                missing_branch = ConditionalBranch(self.format_missing_test(column_name), "0")
                wave = self.WAVE_TEMPLATES[is_cosine].format(angle)
                return self.format_conditional([missing_branch], wave)
            case BinNode():
                return self._format_bins(node)
            case LogNode(column):
                return self.LOG_TEMPLATE.format(self.format_expression(column))
            case ClipNode(operand, minimum, maximum):
                arguments = f"{self.format_expression(operand)}, {format_float_literal(minimum)}"
                floored = self.MAXIMUM_TEMPLATE.format(arguments)
                return self.MINIMUM_TEMPLATE.format(f"{floored}, {format_float_literal(maximum)}")
            case PowerNode(operand, center, exponent):
                base = _format_difference(self.format_expression(operand), center)
                return base if exponent == 1 else self.POWER_TEMPLATE.format(base, exponent)
            case ProductNode(factors):
                return " * ".join(map(self.format_expression, factors))
            case SplineNode():
                return self._format_spline(node)
            case Constant(constant):
                return format_float_literal(constant)
            case Reference(name):
                return self.format_reference(name)
            case Negation(argument):
                return f"-{self._format_operand(argument)}"
            case BinaryOperation(operator, left, right):
                return f"{self._format_operand(left)} {operator} {self._format_operand(right)}"
            case ExpNode(argument):
                return self.EXP_TEMPLATE.format(self.format_expression(argument))
            case SumNode(operands):
                return " + ".join(map(self._format_operand, operands))
            case MinimumNode(operands):
                return self._format_extremum(self.MINIMUM_TEMPLATE, operands)
            case MaximumNode(operands):
                return self._format_extremum(self.MAXIMUM_TEMPLATE, operands)
            case ThresholdChoice():
                return self.format_threshold_choice(node)
            case ArgmaxChoice():
                return self.format_argmax_choice(node)
        raise self.build_unsupported_node_error(node)

    def format_missing_test(self, column_name: str) -> str:
        return self.IS_MISSING_TEMPLATE.format(self.format_input_reference(column_name))

    def format_unseen_indicator(self, schema: ColumnSchema, key: str, missing_test: str) -> str:
        """Return the expression that is 1 if `key` is an unseen value of the category, else 0."""
        branches = [ConditionalBranch(missing_test, "0" if schema.has_missing_level else "1")]
        if schema.levels:
            branches.append(ConditionalBranch(self.format_membership_test(key, schema.levels), "0"))
        return self.format_conditional(branches, "1")

    def format_threshold_test(self, node: ThresholdChoice) -> str:
        return f"{self.format_expression(node.operand)} >= {format_float_literal(node.threshold)}"

    def build_unsupported_node_error(self, node: object) -> UserError:
        node_type = type(node).__name__
        return UserError(
            f"The {self.LANGUAGE_NAME} export cannot express this model's {node_type} node. "
            "Save in another format.",
            code="unsupported_node",
            language=self.LANGUAGE_NAME,
            node_type=node_type,
        )

    def _format_indicator(self, node: CategoryIndicator | MissingIndicator, condition: str) -> str:
        branches = [ConditionalBranch(condition, "1")]
        if node.fill_value:
            unseen_test = self.format_unseen_test(node.column_name)
            branches.append(ConditionalBranch(unseen_test, format_float_literal(node.fill_value)))
        return self.format_conditional(branches, "0")

    def _format_calendar_indicator(self, node: CalendarIndicator) -> str:
        days = self.format_input_reference(node.column_name)
        part = self.DATE_PART_TEMPLATES[node.part].format(days)
        fill_value = format_float_literal(node.fill_value)

        def format_test(value: int) -> str:
            return self.EQUALITY_TEMPLATE.format(part, value - (node.part == "hour"))

        missing_value = fill_value if 0 in node.unseen_values else "0"
        branches = [
            ConditionalBranch(self.format_missing_test(node.column_name), missing_value),
            ConditionalBranch(format_test(node.value), "1"),
            *(
                ConditionalBranch(format_test(value), fill_value)
                for value in node.unseen_values
                if value
            ),
        ]
        return self.format_conditional(branches, "0")

    def _format_bins(self, node: BinNode) -> str:
        number = self.format_input_reference(node.column_name)
        thresholds = map(format_float_literal, compute_bin_thresholds(node.cut_points))
        tests = [self.format_missing_test(node.column_name)]
        tests += (f"{number} < {threshold}" for threshold in thresholds)
        *values, last_value = map(format_float_literal, (node.fill_value, *node.values))
        branches = list(map(ConditionalBranch, tests, values, strict=True))
        return self.format_conditional(branches, last_value)

    def _format_spline(self, node: SplineNode) -> str:
        argument, knots = self.format_expression(node.operand), node.knots
        cubics = compute_piecewise_coefficients(knots, node.heights).T.tolist()
        *polynomials, last_polynomial = (
            _format_polynomial(cubic, _format_difference(argument, left_knot))
            for cubic, left_knot in zip(cubics, [knots[0], *knots], strict=True)
        )
        branches = [
            ConditionalBranch(f"{argument} < {format_float_literal(right_knot)}", polynomial)
            for right_knot, polynomial in zip(knots, polynomials, strict=True)
        ]
        return self.format_conditional(branches, last_polynomial)

    def _format_extremum(self, template: str, operands: Sequence[ScalarNode]) -> str:
        if len(operands) == 1:  # MAX(x) is an aggregate in SQL, and max(x) an error in Python
            return f"({self.format_expression(operands[0])})"
        return template.format(", ".join(map(self.format_expression, operands)))

    def _format_operand(self, node: ScalarNode) -> str:
        """Return `node` in parentheses if it is compound or signed. In SQL, -- opens a comment."""
        text = self.format_expression(node)
        is_compound = isinstance(node, BinaryOperation | SumNode)
        return f"({text})" if is_compound or text.startswith("-") else text


def format_float_literal(value: float) -> str:
    """Return `value` at full precision, in a form that Python, SQL and Excel all parse."""
    return repr(value + 0.0).upper()


def _format_difference(minuend: str, subtrahend: float) -> str:
    if not subtrahend:
        return minuend
    return f"({minuend} {'-' if subtrahend > 0 else '+'} {format_float_literal(abs(subtrahend))})"


def _format_polynomial(coefficients: list[float], variable: str) -> str:
    """Return Horner's form, a + t·(b + t·(c + t·d)), without trailing zero coefficients."""
    constant, *higher_coefficients = coefficients
    text = format_float_literal(constant)
    if any(higher_coefficients):
        text += f" + {variable} * ({_format_polynomial(higher_coefficients, variable)})"
    return text
