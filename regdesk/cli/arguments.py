"""Conversion of command-line flags to `ReadOptions` and `FitConfig`."""

import argparse
import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NoReturn, override

from regdesk.common.errors import InvalidOptionError, UserError
from regdesk.config.fit_config import FIT_FLAG_GROUPS, FitConfig
from regdesk.config.flag_values import split_key
from regdesk.config.options import CliFlag
from regdesk.config.read_options import READ_FLAGS, ReadOptions
from regdesk.table.filters import parse_condition

FIT_FLAGS = tuple(chain.from_iterable(FIT_FLAG_GROUPS.values()))
# Reversed, so that a field with two flags maps to the first.
FLAG_NAMES = frozendict(
    {flag.field_name: flag.name for flag in reversed([*READ_FLAGS, *FIT_FLAGS])}
)


class CommandLineParser(argparse.ArgumentParser):
    @override
    def error(self, message: str) -> NoReturn:
        raise UserError(
            f"{message[0].upper()}{message[1:]}. See “{self.prog} --help”.",
            code="invalid_arguments",
            reason=message,
        )


def add_flag_group(parser: argparse.ArgumentParser, title: str, flags: list[CliFlag]) -> None:
    group = parser.add_argument_group(title)
    for flag in flags:
        keywords: dict[str, Any] = {"action": "append", "metavar": flag.metavar}
        if flag.value_type == "switch":
            keywords = {"action": "store_true"}
        is_required = flag.field_name == "target"
        group.add_argument(
            flag.name, dest=flag.name, help=flag.help_text, required=is_required, **keywords
        )


def parse_read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**_collect_options(arguments, READ_FLAGS))


def parse_fit_config(arguments: argparse.Namespace) -> FitConfig:
    options = _collect_options(arguments, FIT_FLAGS)
    options["where"] = [parse_condition(text) for text in options.get("where", ())]
    return FitConfig.parse_options(**options)


def _collect_options(arguments: argparse.Namespace, flags: Iterable[CliFlag]) -> dict[str, Any]:
    """Return the value of each of `flags` that is in `arguments`, by field name."""
    return {
        flag.field_name: _parse_flag_value(flag, texts)
        for flag in flags
        if (texts := getattr(arguments, flag.name))
    }


def _parse_flag_value(flag: CliFlag, texts: list[str]) -> object:
    """Return the field's value, given the text of each occurrence of `flag`."""
    match flag.value_type:
        case "switch":
            return not flag.name.startswith("--no-")
        case "text":
            return texts[-1]
        case "number":
            return _parse_number(texts[-1])
        case "repeated":
            return tuple(texts)
        case "list":
            return _split_lists(texts)
        case "numbers":
            return [_parse_number(item) for item in _split_lists(texts)]
        case "pairs":
            return _split_pairs(flag, texts)
        case "number pairs":
            return {key: _parse_number(value) for key, value in _split_pairs(flag, texts).items()}
        case "text pairs":
            return _split_keyed_texts(flag, texts)
        case "list pairs":
            pairs = _split_keyed_texts(flag, texts)
            return {key: _split_lists([value]) for key, value in pairs.items()}
        case "number list pairs":
            pairs = _split_keyed_texts(flag, texts)
            return {key: list(map(_parse_number, _split_lists([pairs[key]]))) for key in pairs}
        case "ranges":
            return {
                key: _parse_range(flag, text) for key, text in _split_pairs(flag, texts).items()
            }
        case "bins":
            pairs = _split_keyed_texts(flag, texts)
            return {key: _parse_bin_rule(value) for key, value in pairs.items()}
        case "level groups":
            groups: dict[str, dict[str, list[str]]] = {}
            for text in texts:
                name, group = _split_key(flag, text)
                label, levels = _split_key(flag, group, ":")
                groups.setdefault(name, {}).setdefault(label, []).extend(_split_lists([levels]))
            return groups


def _split_key(flag: CliFlag, text: str, separator: str = "=") -> tuple[str, str]:
    key, value = split_key(text, separator)
    if not key:
        raise InvalidOptionError(flag.field_name, f"written as {flag.metavar}", text)
    return key, value


def _split_keyed_texts(flag: CliFlag, texts: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for key, value in (_split_key(flag, text) for text in texts):
        if pairs.setdefault(key, value) != value:
            raise InvalidOptionError(flag.field_name, "given once for each name", key)
    return pairs


def _parse_range(flag: CliFlag, text: str) -> list[float | str | None]:
    if text.count(":") != 1:
        raise InvalidOptionError(flag.field_name, f"written as {flag.metavar}", text)
    return [_parse_number(limit) if limit.strip() else None for limit in text.split(":")]


def _parse_bin_rule(text: str) -> object:
    """An integer is a count of bins, so a single integer cut point needs a comma after it."""
    rule = _parse_number(text)
    is_list = isinstance(rule, float) or "," in text
    return list(map(_parse_number, _split_lists([text]))) if is_list else rule


def _split_lists(texts: list[str]) -> list[str]:
    """Return the non-empty items of `texts`, which are separated by commas or line breaks."""
    lines = (line for text in texts for line in io.StringIO(text, newline=""))
    items = (item.strip() for row in csv.reader(lines, skipinitialspace=True) for item in row)
    return [item for item in items if item]


def _split_pairs(flag: CliFlag, texts: list[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, _, value = text.rpartition("=")
        if not key:
            raise InvalidOptionError(flag.field_name, f"written as {flag.metavar}", text)
        pairs[key] = value
    return pairs


def _parse_number(text: str) -> float | str:
    """Return `text` as a number if it is one. The config validates keywords such as "min"."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return text
