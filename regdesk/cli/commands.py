"""The `inspect`, `fit` and `predict` commands.

Lazy imports keep `predict` from loading the solvers, which would take a third of its time.
"""

import argparse
from pathlib import Path

from regdesk.cli.arguments import (
    FLAG_NAMES,
    CommandLineParser,
    add_flag_group,
    parse_fit_config,
    parse_read_options,
)
from regdesk.cli.streams import (
    ProgressPrinter,
    align_columns,
    print_json,
    print_lines,
    print_messages,
    print_notices,
)
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_count
from regdesk.common.memory import translate_memory_error
from regdesk.common.progress import observe_progress
from regdesk.config.fit_config import FIT_FLAG_GROUPS
from regdesk.config.read_options import READ_FLAGS
from regdesk.export.scored_formats import SCORED_FORMATS, save_scored_rows, validate_scored_path
from regdesk.model.batch_scoring import open_scoring_stream
from regdesk.storage.model_file import read_model
from regdesk.table.checksum import add_checksum
lazy from regdesk.analysis.learning_curves import compute_result_learning_curve
lazy from regdesk.cli.terminal_output import (
    format_fit_result,
    format_learning_curve,
    format_table_summary,
)
lazy from regdesk.export.format_registry import EXPORT_FORMATS, save_result, validate_export_path
lazy from regdesk.export.json_summary import build_fit_summary, build_table_summary
lazy from regdesk.pipeline.fit_status import collect_notices
lazy from regdesk.selection.selector import create_pipeline
lazy from regdesk.storage.project_file import load_table

USER_ERROR_EXIT_STATUS = 2
INTERRUPT_EXIT_STATUS = 130


def run_command(argv: list[str]) -> int:
    """Run the command in `argv`, which omits the program name, and return the exit status."""
    try:
        arguments = _build_parser(argv[:1]).parse_args(argv)
        with observe_progress(ProgressPrinter()), translate_memory_error():
            arguments.run_subcommand(arguments)
    except UserError as error:
        print_messages([f"regdesk: {error.format_message(FLAG_NAMES | {'force': '--force'})}"])
        return USER_ERROR_EXIT_STATUS
    except KeyboardInterrupt:
        return INTERRUPT_EXIT_STATUS
    return 0


def _run_inspect(arguments: argparse.Namespace) -> None:
    table = load_table(arguments.file, parse_read_options(arguments))
    summary = build_table_summary(table)
    print_notices(table.notices)
    if arguments.json:
        print_json(summary)
    else:
        print_lines(format_table_summary(summary))


def _run_fit(arguments: argparse.Namespace) -> None:
    config = parse_fit_config(arguments)
    for path in arguments.out:
        validate_export_path(path, arguments.file, arguments.force)
    table = load_table(arguments.file, parse_read_options(arguments))
    result = create_pipeline(add_checksum(table) if arguments.out else table).fit_model(config)
    for path in arguments.out:
        save_result(result, path, arguments.force)
    print_notices(collect_notices(result))
    curve = compute_result_learning_curve(result) if arguments.learning_curve else None
    if arguments.json:
        summary = build_fit_summary(result)
        if curve:
            columns = curve._asdict()
            summary["learning_curve"] = {name: columns[name].tolist() for name in columns}
        print_json(summary)
    else:
        curve_lines = format_learning_curve(result, curve) if curve else []
        print_lines(format_fit_result(result) + curve_lines)


def _run_predict(arguments: argparse.Namespace) -> None:
    input_paths = [arguments.model, arguments.file]
    validate_scored_path(arguments.out, input_paths, arguments.force)
    model = read_model(arguments.model)
    with open_scoring_stream(model, arguments.file, parse_read_options(arguments)) as stream:
        save_scored_rows(stream.rows, arguments.out, input_paths, arguments.force)
        row_count, notices, scores = stream.build_summary()
    print_notices(notices)
    summary = f"Wrote {format_count(row_count, 'row')} to {arguments.out}."
    print_lines([summary, *align_columns(scores)])


def _build_parser(command_names: list[str]) -> argparse.ArgumentParser:
    """Return a parser that knows the arguments of the commands in `command_names`."""
    parser = CommandLineParser(prog="regdesk")
    subparsers = parser.add_subparsers(required=True)
    for name, description, add_arguments, run_subcommand in (
        ("inspect", "Show how a file is read.", _add_table_arguments, _run_inspect),
        ("fit", "Fit and tune a model.", _add_fit_arguments, _run_fit),
        (
            "predict",
            "Score the rows of a file with a saved model.",
            _add_predict_arguments,
            _run_predict,
        ),
    ):
        subparser = subparsers.add_parser(name, description=description, allow_abbrev=False)
        subparser.set_defaults(run_subcommand=run_subcommand)
        if name in command_names:
            add_arguments(subparser)
            add_flag_group(subparser, "reading the file", READ_FLAGS)
    return parser


def _add_table_arguments(parser: argparse.ArgumentParser) -> None:
    help_text = "a table, several with the same columns, or a project"
    parser.add_argument("file", type=Path, nargs="+", metavar="FILE", help=help_text)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    _add_table_arguments(parser)
    help_text = f"save as {', '.join(EXPORT_FORMATS)}; may be repeated"
    parser.add_argument(
        "--out", type=Path, action="append", default=[], metavar="PATH", help=help_text
    )
    _add_force_argument(parser)
    parser.add_argument(
        "--learning-curve", action="store_true", help="add the errors by number of training rows"
    )
    for title, flags in FIT_FLAG_GROUPS.items():
        add_flag_group(parser, title, flags)


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.json")
    parser.add_argument("file", type=Path, metavar="FILE")
    help_text = f"save as {', '.join(SCORED_FORMATS)}"
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help=help_text)
    _add_force_argument(parser)


def _add_force_argument(parser: argparse.ArgumentParser) -> None:
    help_text = "replace an output file even if it is not an earlier export of the same kind"
    parser.add_argument("--force", action="store_true", help=help_text)
