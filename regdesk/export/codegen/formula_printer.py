"""Printing of a recipe's formulas as source code. A backend has a template for each primitive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from regdesk.common.errors import UserError
from regdesk.export.codegen.expression_printer import format_float_literal
from regdesk.export.codegen.level_spellings import BOOLEAN_SYNONYMS
from regdesk.expressions.formula_nodes import (
    ColumnValue,
    FormulaNode,
    FunctionCall,
    LiteralValue,
    iterate_formula_nodes,
)
from regdesk.features.formula_step import FormulaStep
from regdesk.features.recipe_steps import RecipeStep
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.table.levels import GENOTYPE_PATTERN, clean_level, normalize_level


class FormulaPrinter(ABC):
    """Prints formulas over source values: numbers, days since 1970, or text in its own case.

    Attributes:
        LANGUAGE_NAME: Cited when a step is refused.
        TEMPLATES: The code of each primitive, with its operands as {0}, {1}, … or as {all}.
        MISSING_VALUE: The literal for a missing value.
        MASK_TEMPLATE: The value {0}, or the missing value if it equals {1}.
        references: The code for the value of each column, which the backend fills in.
    """

    LANGUAGE_NAME: ClassVar[str]
    TEMPLATES: ClassVar[Mapping[str, str]]
    MISSING_VALUE: ClassVar[str]
    MASK_TEMPLATE: ClassVar[str]
    CONCATENATION_SEPARATOR: ClassVar[str] = ", "
    MAX_CODE_LENGTH: ClassVar[int] = 200_000

    def __init__(self, graph: PredictionGraph) -> None:
        """Raise `UserError` if `graph` has a step that is not a formula."""
        self.references: dict[str, str] = {}
        self.steps = [self._require_formula(step) for step in graph.steps]
        source_names = {name for step in self.steps for name in step.source_names}
        self.sources = {
            column.name: column for column in graph.inputs if column.name in source_names
        }

    @abstractmethod
    def format_text_literal(self, text: str) -> str: ...

    def format_step(self, step: FormulaStep) -> str:
        return self._format_node(step.expression, step)

    def format_call(self, node: FunctionCall, operands: Sequence[str], step: FormulaStep) -> str:
        separator = self.CONCATENATION_SEPARATOR if node.function_name == "concat" else ", "
        return self.TEMPLATES[node.function_name].format(*operands, all=separator.join(operands))

    def build_refusal(self, step: RecipeStep, reason: str) -> UserError:
        return UserError(
            f"The {self.LANGUAGE_NAME} export cannot compute “{step.name}” ({step.description}): "
            f"{reason}. Save the model as .json, and score with RegDesk.",
            code="unsupported_step",
            language=self.LANGUAGE_NAME,
            column_name=step.name,
        )

    def _require_formula(self, step: RecipeStep) -> FormulaStep:
        if not isinstance(step, FormulaStep):
            raise self.build_refusal(step, "it needs other rows")
        return step

    def _format_node(self, node: FormulaNode, step: FormulaStep) -> str:
        match node:
            case LiteralValue(_, None):
                return self.MISSING_VALUE
            case LiteralValue(_, str(text)):
                return self.format_text_literal(text)
            case LiteralValue(_, float(number)):
                return format_float_literal(number) if number >= 0 else f"({number!r})"
            case ColumnValue(_, name):
                code = self.references[name]
                for missing_code in self._list_missing_codes(name, step):
                    code = self.MASK_TEMPLATE.format(code, format_float_literal(missing_code))
                return code
        assert isinstance(node, FunctionCall)
        code = self.format_call(
            node, [self._format_node(item, step) for item in node.operands], step
        )
        if len(code) > self.MAX_CODE_LENGTH:
            raise self.build_refusal(step, "its formula is too long, unless split into columns")
        return code

    def _list_missing_codes(self, name: str, step: FormulaStep) -> list[float]:
        """Return the user's codes, and the step's instead of those detected for the terms."""
        codes = set(step.missing_codes[name])
        if column := self.sources.get(name):
            codes |= set(column.missing_codes) - set(column.schema.missing_codes)
        return sorted(codes)


class KeyFormulaPrinter(FormulaPrinter):
    """For a language that cannot call `normalize_level`, and so spells it out in comparisons.

    Attributes:
        REPLACE_TEMPLATE: The text {0}, with each {1} replaced by {2}.
        TRIM_TEMPLATE: The text {0} without outer or repeated spaces.
    """

    REPLACE_TEMPLATE: ClassVar[str]
    TRIM_TEMPLATE: ClassVar[str]
    QUOTE: ClassVar[str]

    @abstractmethod
    def format_lower_case(self, text: str, alphabet: str) -> str:
        """Return `text` in lower case, at least for ASCII and the letters of `alphabet`."""

    def format_call(self, node: FunctionCall, operands: Sequence[str], step: FormulaStep) -> str:
        if node.function_name not in ("contains", "text_equals"):
            return super().format_call(node, operands, step)
        literals = _list_text_literals(node.operands)
        texts = literals or self._list_known_texts()
        if node.function_name == "contains":
            keys = [self.format_lower_case(operand, "".join(texts)) for operand in operands]
        elif not any(GENOTYPE_PATTERN.fullmatch(clean_level(text)) for text in texts):
            operands = [
                self.format_text_literal(clean_level(item.value))
                if isinstance(item, LiteralValue) and isinstance(item.value, str)
                else operand
                for item, operand in zip(node.operands, operands, strict=True)
            ]
            keys = [self._format_level_key(operand, "".join(texts)) for operand in operands]
        elif literals:  # a genotype keeps its letter case
            keys = [self.TRIM_TEMPLATE.format(operand) for operand in operands]
        else:
            raise self.build_refusal(step, "it compares two texts that may be genotypes")
        return super().format_call(node, keys, step)

    def _format_level_key(self, text: str, alphabet: str) -> str:
        """Return a key that is equal for all spellings. Its bars make a replacement whole-word."""
        quote = self.QUOTE
        lower_text = self.format_lower_case(self.TRIM_TEMPLATE.format(text), alphabet)
        key = self.CONCATENATION_SEPARATOR.join(
            [f"{quote}|{quote}", lower_text, f"{quote}|{quote}"]
        )
        for word, synonym in BOOLEAN_SYNONYMS.items():
            if word != synonym:
                old, new = f"{quote}|{word}|{quote}", f"{quote}|{synonym}|{quote}"
                key = self.REPLACE_TEMPLATE.format(key, old, new)
        return key

    def _list_known_texts(self) -> list[str]:
        nodes = [node for step in self.steps for node in iterate_formula_nodes(step.expression)]
        levels = [level for column in self.sources.values() for level in column.schema.levels]
        return levels + _list_text_literals(nodes)


def list_respelled_levels(column: InputColumn) -> list[str]:
    """Return the levels whose cleaned key, or whose synonyms, differ by more than letter case."""
    return [
        level
        for level in column.schema.levels
        if normalize_level(level) in BOOLEAN_SYNONYMS or GENOTYPE_PATTERN.fullmatch(level)
    ]


def _list_text_literals(nodes: Sequence[FormulaNode]) -> list[str]:
    return [
        node.value
        for node in nodes
        if isinstance(node, LiteralValue) and isinstance(node.value, str)
    ]
