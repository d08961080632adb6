"""The command line that reproduces a fit."""

import csv
import io
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from regdesk.common.notices import OptionChange
from regdesk.config.constraint_options import format_bounds
from regdesk.config.fit_config import FIT_FLAG_GROUPS, FitConfig
from regdesk.config.flag_values import join_key
from regdesk.config.options import CliFlag
from regdesk.config.read_options import (
    DEFAULT_READ_OPTIONS,
    READ_FLAGS,
    SEPARATORS_BY_NAME,
    changes_reading,
)
from regdesk.config.stages import FilterCondition
from regdesk.pipeline.model_fit import ModelFit
from regdesk.storage.project_file import PROJECT_SUFFIX, is_project_path
from regdesk.table.filters import parse_condition

MAX_INPUT_LIST_LENGTH = 6000  # characters; the Windows shell accepts 8,191 in a command
_FIT_FLAGS = tuple(chain.from_iterable(FIT_FLAG_GROUPS.values()))
_DEFAULT_CONFIG = FitConfig(target="")
_SEPARATOR_NAMES = frozendict({character: name for name, character in SEPARATORS_BY_NAME.items()})


def format_fit_command(result: ModelFit) -> str:
    """Return the command to run in the data file's directory.

    It lists the inputs, so that a column added to the file later does not become one.
    For a table without a file, the command names a project that the user must save first.
    """
    table = result.table
    file_names = [
        os.path.relpath(path, table.source_paths[0].parent) for path in table.source_paths
    ] or [table.name + PROJECT_SUFFIX]
    arguments = ["regdesk", "fit"]
    arguments += [f"./{name}" if name.startswith("-") else name for name in file_names]
    config, input_names = result.config, tuple(result.design.sample.input_names)
    if config.features is None and len(",".join(input_names)) <= MAX_INPUT_LIST_LENGTH:
        config = config.replace_fields(features=input_names)
    arguments += _iterate_arguments(_FIT_FLAGS, config, _DEFAULT_CONFIG)
    if table.path and not is_project_path(table.path):
        options = table.options
        if options.separator in _SEPARATOR_NAMES:
            options = msgspec.structs.replace(
                options, separator=_SEPARATOR_NAMES[options.separator]
            )
        arguments += _iterate_arguments(READ_FLAGS, options, DEFAULT_READ_OPTIONS)
    return " ".join(map(_quote_argument, arguments))


def format_option_change(change: OptionChange) -> str:
    """Return how to apply `change` to a command, such as "add --validation random"."""
    if changes_reading(change):
        options = msgspec.structs.replace(DEFAULT_READ_OPTIONS, **change.options)
        return f"add {' '.join(_iterate_arguments(READ_FLAGS, options, DEFAULT_READ_OPTIONS))}"
    config = _DEFAULT_CONFIG.replace_fields(**change.options)
    added_arguments = _iterate_arguments(_FIT_FLAGS, config, _DEFAULT_CONFIG)
    omitted_flags = [
        flag.name
        for flag in _FIT_FLAGS
        if flag.field_name in change.options
        and getattr(config, flag.field_name) == getattr(_DEFAULT_CONFIG, flag.field_name)
    ]
    texts = {
        "add": " ".join(map(_quote_argument, added_arguments)),
        "omit": " ".join(omitted_flags),
    }
    return " and ".join(f"{verb} {text}" for verb, text in texts.items() if text)


def _iterate_arguments(
    flags: Iterable[CliFlag], options: object, default_options: object
) -> Iterator[str]:
    """Yield the arguments for each field in which `options` differs from `default_options`."""
    for flag in flags:
        value = getattr(options, flag.field_name)
        is_switch = flag.value_type == "switch"
        # A field may have two flags: a switch for True, and another for a list.
        if (
            value == getattr(default_options, flag.field_name)
            or isinstance(value, bool) != is_switch
        ):
            continue
        if is_switch:
            yield flag.name
            continue
        for text in _format_flag_values(flag, value):
            yield from [f"{flag.name}={text}"] if text.startswith("-") else [flag.name, text]


def _format_flag_values(flag: CliFlag, value: Any) -> list[str]:
    """Return the text of `value` for each occurrence of `flag`."""
    match flag.value_type:
        case "list" | "numbers":
            return [_format_csv_line(value)] if value else []
        case "text pairs":
            return [join_key(key, text) for key, text in value.items()]
        case "list pairs" | "number list pairs":
            return [join_key(key, _format_csv_line(items)) for key, items in value.items()]
        case "ranges":
            return [f"{key}={format_bounds(bounds)}" for key, bounds in value.items()]
        case "bins":
            return [join_key(key, _format_bin_rule(rule)) for key, rule in value.items()]
        case "level groups":
            return [
                join_key(name, join_key(label, _format_csv_line(levels), ":"))
                for name, groups in value.items()
                for label, levels in groups.items()
            ]
        case "repeated":
            return [_format_scalar(item) for item in value]
        case "pairs" | "number pairs":
            return [f"{key}={_format_scalar(item)}" for key, item in value.items()]
        case _:
            return [_format_scalar(value)]


def _format_csv_line(items: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_format_scalar, items))
    return line.getvalue().removesuffix("\r\n")


def _format_bin_rule(rule: object) -> str:
    return _format_csv_line(rule) + "," * (len(rule) == 1) if isinstance(rule, tuple) else str(rule)


def _format_scalar(value: object) -> str:
    if isinstance(value, FilterCondition) and parse_condition(str(value)) != value:
        return str(msgspec.structs.replace(value, column=f"`{value.column}`"))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _quote_argument(argument: str) -> str:
    """Prefer double quotes, since Windows shells support no others."""
    posix_form = shlex.quote(argument)
    if posix_form == argument or re.search(r"[\"$`\\!\n]", argument):
        return posix_form
    return f'"{argument}"'
