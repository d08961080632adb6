"""The tokens of a formula, and the column names among them."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple, cast

from regdesk.common.errors import UserError

MAX_FORMULA_LENGTH = 2000  # characters
KEYWORDS = ("and", "or", "not")
_EXCERPT_LENGTH = 20

type TokenType = Literal["number", "text", "column", "function", "symbol", "end"]

_NAME_PATTERN = re.compile(r"[^\W\d][\w.]*")
_TOKEN_PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"""|(?P<text>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|“[^”]*”)"""
    r"|(?P<column>\[(?:[^\]]|\]\])*+\])"
    r"|(?P<symbol><=|>=|!=|<>|==|\*\*|[-+*/^=<>(),−])"
    rf"|(?P<name>{_NAME_PATTERN.pattern})(?=(?P<call>\s*\()?)"
    r"|(?P<invalid>\S)"
)
_SYMBOL_SYNONYMS = frozendict({"<>": "!=", "==": "=", "**": "^", "−": "-"})


class Token(NamedTuple):
    """`value` is without quotes, and in lower case for a function or keyword."""

    token_type: TokenType
    value: str
    position: int  # from 0
    length: int


class FormulaError(UserError):
    """A formula that cannot be parsed.

    Its details are `formula`, `reason`, and the `position` (from 0) and `length` of the cause.
    """

    @classmethod
    def from_token(cls, formula: str, token: Token, code: str, reason: str) -> FormulaError:
        excerpt = formula[token.position : token.position + _EXCERPT_LENGTH].rstrip()
        location = f"“{excerpt}”" if excerpt else "the end"
        return cls(
            f"At character {token.position + 1} ({location}): {reason}",
            code=code,
            formula=formula,
            reason=reason,
            position=token.position,
            length=token.length,
        )

    def add_column_name(self, column_name: str) -> FormulaError:
        """Return this error for the formula of `column_name`."""
        message = f"The formula of “{column_name}” is invalid. {self}"
        return FormulaError(
            message, code=self.code, option_names=(), column_name=column_name, **self.details
        )


def tokenize_formula(formula: str) -> list[Token]:
    """Return the tokens of `formula`, ending with one of type "end"."""
    if len(formula) > MAX_FORMULA_LENGTH:
        token = Token("end", "", MAX_FORMULA_LENGTH, len(formula) - MAX_FORMULA_LENGTH)
        reason = f"A formula has at most {MAX_FORMULA_LENGTH:,} characters. Split it into columns."
        raise FormulaError.from_token(formula, token, "formula_too_long", reason)
    tokens = [_convert_match(match) for match in _TOKEN_PATTERN.finditer(formula)]
    return [*tokens, Token("end", "", len(formula), 0)]


def match_column_names(name: str, column_names: Collection[str]) -> list[str]:
    """Return the exact match of `name` or, without one, all matches that ignore letter case."""
    if name in column_names:
        return [name]
    key = name.strip().casefold()
    return [candidate for candidate in column_names if candidate.casefold() == key]


def list_formula_columns(formula: str, column_names: Collection[str]) -> tuple[str, ...]:
    """Return those of `column_names` that `formula` refers to, in order of first use."""
    return tuple(dict.fromkeys(name for _, name in _iterate_references(formula, column_names)))


def quote_column_name(name: str) -> str:
    """Return `name` as it is written in a formula."""
    if _NAME_PATTERN.fullmatch(name) and name.lower() not in KEYWORDS:
        return name
    return f"[{name.replace(']', ']]')}]"


def rename_formula_columns(
    formula: str, name_mapping: Mapping[str, str], column_names: Collection[str]
) -> str:
    """Return `formula` after a renaming of the old `column_names`. Invalid text is unchanged."""
    try:
        references = list(_iterate_references(formula, column_names))
    except FormulaError:
        return formula
    new_names = {name_mapping.get(name, name) for name in column_names}
    for token, old_name in reversed(references):
        new_name = name_mapping.get(old_name, old_name)
        if match_column_names(token.value, new_names) != [new_name]:
            suffix = formula[token.position + token.length :]
            formula = formula[: token.position] + quote_column_name(new_name) + suffix
    return formula


def _iterate_references(formula: str, column_names: Collection[str]) -> Iterator[tuple[Token, str]]:
    for token in tokenize_formula(formula):
        if token.token_type == "column":
            names = match_column_names(token.value, column_names)
            if len(names) == 1:
                yield token, names[0]


def _convert_match(match: re.Match[str]) -> Token:
    text = match[0]
    token = Token(cast(TokenType, match.lastgroup), text, match.start(), len(text))
    if match["invalid"]:
        reason = f"“{text}” is not part of the formula language."
        if text in "\"'“[":
            reason = f"This {'bracket' if text == '[' else 'quote'} is not closed."
        raise FormulaError.from_token(match.string, token, "formula_syntax", reason)
    if match["name"] and text.lower() in KEYWORDS:
        return token._replace(token_type="symbol", value=text.lower())
    if match["call"]:
        return token._replace(token_type="function", value=text.lower())
    if match["name"]:
        return token._replace(token_type="column")
    if match["text"] or match["column"]:
        return token._replace(value=text[1:-1].replace(2 * text[-1], text[-1]))
    return token._replace(value=_SYMBOL_SYNONYMS.get(text, text))
