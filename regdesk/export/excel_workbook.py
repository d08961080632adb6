"""The Excel export: a calculator, the coefficients, the scores and the regularization path."""

import io

import numpy as np
from xlsxwriter import Workbook

from regdesk.analysis.gains import GAINS_HEADERS, compute_gains_table, describe_gains
from regdesk.analysis.headline_scores import (
    describe_naive_baseline,
    describe_rare_outcome,
    prepend_headline_scores,
)
from regdesk.analysis.scores import compute_primary_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.common.formatting import floor_to_significant_digits
from regdesk.export.codegen.excel_calculator import CalculatorSheetWriter
from regdesk.export.coefficient_table import INTERCEPT_LABEL, build_coefficient_rows
from regdesk.export.derived_coefficients import DerivedCoefficients, derive_coefficients
from regdesk.export.equation import describe_prediction_formula
from regdesk.export.header_text import format_warning_lines
from regdesk.export.sheet_writer import (
    ACCENT_COLOR,
    BODY_CELL_STYLE,
    BORDER_COLOR,
    INDENTED_STYLE,
    RIGHT_ALIGNED_STYLE,
    WARNING_STYLE,
    SheetWriter,
    build_number_style,
)
from regdesk.pipeline.fit_status import describe_known_entity_score, format_validation_label
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit

TRAINING_SERIES_COLOR = "#E69F00"
CHART_ROW_HEIGHT_POINTS = 250
SCORE_STYLES = frozendict(
    {
        "Accuracy": {"num_format": "0.0%"},
        "Caught": {"num_format": "0.0%"},
        "R²": {"num_format": "0.000"},
        "R² (log)": {"num_format": "0.000"},
    }
)


def generate_excel_workbook(result: ModelFit) -> bytes:
    stream = io.BytesIO()
    workbook = Workbook(stream, {"in_memory": True})
    calculator = CalculatorSheetWriter(workbook, result)
    _write_coefficient_sheet(workbook, result)
    _write_score_sheet(workbook, result)
    _write_path_sheet(workbook, result)
    if derived := derive_coefficients(build_fitted_model(result)):
        _write_derived_sheet(workbook, result, derived)
    if result.target.family.task == "binary":
        _write_gains_sheet(workbook, result)
    calculator.write_sheets()
    workbook.close()
    return stream.getvalue()


def _create_sheet(
    workbook: Workbook, result: ModelFit, name: str, column_widths: list[int], notes: list[str]
) -> SheetWriter:
    """Add a sheet that starts with its name, the non-empty `notes` and the fit's warnings."""
    sheet = SheetWriter(workbook, name, column_widths)
    sheet.write_title(name)
    for text in filter(None, notes):
        sheet.write_paragraph(text)
    for text in format_warning_lines(result):
        sheet.write_paragraph(text, WARNING_STYLE)
    sheet.write_blank_row()
    return sheet


def _write_coefficient_sheet(workbook: Workbook, result: ModelFit) -> None:
    field_names, *rows = build_coefficient_rows(result, include_note=False)
    column_count = len(field_names)
    header = ["Term", "Coefficient", "Per standard deviation", "Class"][:column_count]
    notes = [
        "Coefficients are in each term's own units. The next column compares their sizes.",
        describe_prediction_formula(build_fitted_model(result)),
    ]
    sheet = _create_sheet(workbook, result, "Coefficients", [44, 18, 24, 18][:column_count], notes)
    sheet.write_table(header, [], {}, RIGHT_ALIGNED_STYLE, RIGHT_ALIGNED_STYLE, INDENTED_STYLE)
    sheet.worksheet.freeze_panes(sheet.next_row_number - 1, 0)
    for row in rows:
        styles = [{}, *(build_number_style(float(value)) for value in row[1:3]), INDENTED_STYLE]
        sheet.write_row(row, [BODY_CELL_STYLE | style for style in styles])


def _write_derived_sheet(
    workbook: Workbook, result: ModelFit, derived: DerivedCoefficients
) -> None:
    sheet = _create_sheet(workbook, result, derived.title, [44, 18, 18], [derived.note])
    sheet.write_table(["Term", derived.title], [], {}, RIGHT_ALIGNED_STYLE)
    for name, value in [(INTERCEPT_LABEL, derived.intercept), *derived.values_by_term.items()]:
        styles = [BODY_CELL_STYLE, BODY_CELL_STYLE | build_number_style(value, 4)]
        sheet.write_row([name, value], styles)


def _write_gains_sheet(workbook: Workbook, result: ModelFit) -> None:
    curve = result.validation_predictions.get_ranking_curve(0)
    sheet = _create_sheet(workbook, result, "Gains", [14] * 8, [describe_gains(result, curve)])
    sheet.write_table(list(GAINS_HEADERS), [], RIGHT_ALIGNED_STYLE)
    number_formats = ["0", "#,##0", "#,##0", *["0.0%"] * 4, "0.00"]
    styles = [BODY_CELL_STYLE | {"num_format": text} for text in number_formats]
    for number, row in enumerate(np.nan_to_num(compute_gains_table(curve)).T.tolist(), 1):
        sheet.write_row([number, *row], styles)


def _write_score_sheet(workbook: Workbook, result: ModelFit) -> None:
    notes = [
        str(classify_fit(result)),
        f"Validation: {format_validation_label(result)}. "
        + (describe_naive_baseline(result) or "The baseline ignores the inputs."),
        *filter(None, [describe_rare_outcome(result), describe_known_entity_score(result)]),
    ]
    sheet = _create_sheet(workbook, result, "Scores", [22, 16, 16, 16, 16], notes)
    scores = prepend_headline_scores(result, compute_primary_scores(result))
    header = ["Score", "Validation", "Baseline", "Training"]
    if scores[0].test is not None:
        header.append("Test")
    sheet.write_table(header, [], {}, RIGHT_ALIGNED_STYLE)
    for score in scores:
        style = SCORE_STYLES.get(score.name) or build_number_style(score.validation, 4)
        sheet.write_row(score[: len(header)], [BODY_CELL_STYLE, BODY_CELL_STYLE | style])


def _write_path_sheet(workbook: Workbook, result: ModelFit) -> None:
    path = result.validated_path.path_fits
    error_name = result.target.family.error_metric.mean_name
    notes = [f"{error_name} at each λ."]
    sheet = _create_sheet(workbook, result, "Path", [14, 16, 16, 16, 12, 24], notes)
    chart_row_number = None
    if len(path.lambdas) > 2:
        chart_row_number = sheet.write_row([], [], CHART_ROW_HEIGHT_POINTS)
    header = ["λ", "Validation", "Standard error", "Training", "Terms", ""]
    sheet.write_table(header, [], RIGHT_ALIGNED_STYLE)

    first_row_index = sheet.next_row_number - 1
    term_counts = result.validated_path.scaled_coefficient_path.any(axis=1).sum(axis=1)
    labels = {path.one_standard_error_index: "simplest within 1 SE", path.min_error_index: "best"}
    error_curves = path.cv_mean, path.cv_standard_error, path.training_error
    error_style = build_number_style(float(path.cv_mean[path.min_error_index]))
    for index, lam in enumerate(path.lambdas.tolist()):
        errors = [float(curve[index]) for curve in error_curves]
        label = labels.get(index) if path.converged[index].all() else "not converged"
        styles = [build_number_style(lam, 3), *[error_style] * len(errors), {}, INDENTED_STYLE]
        sheet.write_row(
            [lam, *errors, int(term_counts[index]), label],
            [BODY_CELL_STYLE | style for style in styles],
        )
    if chart_row_number:
        # The λ axis is logarithmic, so the chart omits λ = 0, which is the last row.
        row_indices = range(first_row_index, first_row_index + int((path.lambdas > 0).sum()))
        min_error = float(min(path.training_error.min(), path.cv_mean.min()))
        _insert_path_chart(sheet, chart_row_number, row_indices, error_name, min_error)


def _insert_path_chart(
    sheet: SheetWriter, row_number: int, data_row_indices: range, error_name: str, min_error: float
) -> None:
    chart = sheet.workbook.add_chart({"type": "scatter", "subtype": "straight"})
    first_row, last_row = data_row_indices[0], data_row_indices[-1]
    for name, column_index, color in (
        ("Validation", 1, ACCENT_COLOR),
        ("Training", 3, TRAINING_SERIES_COLOR),
    ):
        chart.add_series(
            {
                "name": name,
                "categories": [sheet.name, first_row, 0, last_row, 0],
                "values": [sheet.name, first_row, column_index, last_row, column_index],
                "line": {"color": color, "width": 2},
            }
        )
    axis = {"num_format": "General", "label_position": "low", "crossing": "min"}
    chart.set_x_axis(axis | {"name": "λ", "log_base": 10})
    gridlines = {"visible": True, "line": {"color": BORDER_COLOR}}
    axis_minimum = floor_to_significant_digits(min_error, 1) if 1e-100 < min_error < 1e100 else 0
    chart.set_y_axis(axis | {"name": error_name, "min": axis_minimum, "major_gridlines": gridlines})
    chart.set_legend({"position": "top"})
    chart.set_chartarea({"border": {"none": True}})
    chart.set_size({"width": 700, "height": 320})
    sheet.worksheet.insert_chart(row_number - 1, 0, chart)
