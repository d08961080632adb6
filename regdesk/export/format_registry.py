"""The formats that a fit can be saved in, by file extension."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from regdesk.common.atomic_write import write_atomically
from regdesk.common.concurrency import limit_blas_threads
from regdesk.common.progress import track_stage
from regdesk.export.codegen.python_code import generate_python_code
from regdesk.export.codegen.sql_code import generate_sql_code
from regdesk.export.coefficient_table import encode_coefficient_csv
from regdesk.export.excel_workbook import generate_excel_workbook
from regdesk.export.output_paths import (
    ExportDetector,
    create_content_detector,
    get_by_extension,
    validate_output_path,
)
from regdesk.pipeline.model_fit import ModelFit
from regdesk.storage.model_file import encode_model_json
from regdesk.storage.project_file import SETTINGS_ENTRY_NAME, write_result_as_project
lazy from regdesk.export.report.rendering import render_html_report, render_pdf_report

type ResultWriter = Callable[[ModelFit, BinaryIO], object]

_SAVED_BY_PATTERN = rb"Saved[-#\s]+by[-#\s]+RegDesk\."  # in a comment, which may be wrapped


class ExportFormat(NamedTuple):
    title: str
    writer: ResultWriter
    is_earlier_export: ExportDetector


def _create_writer(encode_result: Callable[[ModelFit], bytes]) -> ResultWriter:
    return lambda result, stream: stream.write(encode_result(result))


# The lambdas defer the lazy import, so that only a report loads Qt.
EXPORT_FORMATS = {
    ".pdf": ExportFormat(
        "Report",
        _create_writer(lambda result: render_pdf_report(result)),
        create_content_detector(rb"%PDF.*?/Creator \(\xfe\xff" + "RegDesk".encode("utf-16-be")),
    ),
    ".html": ExportFormat(
        "Report",
        _create_writer(lambda result: render_html_report(result)),
        create_content_detector(rb'\s*<!DOCTYPE html>.*?<p class="subtitle">[^<]* with RegDesk '),
    ),
    ".csv": ExportFormat(
        "Coefficients",
        _create_writer(encode_coefficient_csv),
        create_content_detector(rb"(\xef\xbb\xbf)?term,coefficient,per_standard_deviation\b"),
    ),
    ".json": ExportFormat(
        "Model file",
        _create_writer(encode_model_json),
        create_content_detector(rb'\s*\{\s*"format": ?"regdesk-model"'),
    ),
    ".xlsx": ExportFormat(
        "Excel workbook",
        _create_writer(generate_excel_workbook),
        create_content_detector(
            rb'.*?name="Calculator".*?name="Coefficients".*?name="Workings"', "xl/workbook.xml"
        ),
    ),
    ".py": ExportFormat(
        "Python",
        _create_writer(generate_python_code),
        create_content_detector(rb'"""A fitted model\..*?' + _SAVED_BY_PATTERN),
    ),
    ".sql": ExportFormat(
        "SQL",
        _create_writer(generate_sql_code),
        create_content_detector(rb"(--[^\n]*\n)*--[^\n]*" + _SAVED_BY_PATTERN),
    ),
    ".regdesk": ExportFormat(
        "Project",
        write_result_as_project,
        create_content_detector(rb'\s*\{\s*"format": ?"regdesk-project"', SETTINGS_ENTRY_NAME),
    ),
}


def validate_export_path(path: Path, input_paths: Iterable[Path], force: bool = False) -> None:
    """Raise `UserError` unless a fit can be saved to `path`."""
    export_format = get_by_extension(path, EXPORT_FORMATS)
    validate_output_path(path, export_format.is_earlier_export, input_paths, force)


def save_result(result: ModelFit, path: Path, force: bool = False) -> None:
    """Export `result`. Without `force`, only an empty file or an earlier export is replaced."""
    validate_export_path(path, result.table.source_paths, force)
    with (
        track_stage(f"Saving {path.name}"),
        limit_blas_threads(),  # scores are computed on first use, which may be here
        write_atomically(path) as stream,
    ):
        get_by_extension(path, EXPORT_FORMATS).writer(result, stream)
