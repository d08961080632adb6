"""The Calculator sheet, which predicts from entered inputs, and its Workings and Lists sheets."""

import math
from collections.abc import Sequence

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from regdesk.common.formatting import format_list, format_parsable
from regdesk.export import sheet_writer
from regdesk.export.codegen.excel_example import evaluate_example_row
from regdesk.export.codegen.excel_formulas import (
    EMPTY_TEXT,
    UNIX_EPOCH_SERIAL_DAY,
    CellAddress,
    ExcelPrinter,
)
from regdesk.export.codegen.excel_recipe import ExcelFormulaPrinter
from regdesk.export.codegen.expression_printer import ConditionalBranch, format_float_literal
from regdesk.export.header_text import format_summary_lines, format_warning_lines
from regdesk.export.sheet_writer import (
    BODY_CELL_STYLE,
    INDENTED_STYLE,
    RIGHT_ALIGNED_STYLE,
    CellStyle,
    ExcelFormula,
    SheetCellValue,
    SheetWriter,
    build_number_style,
)
from regdesk.expressions.graph_nodes import Lookup, ThresholdChoice
from regdesk.features.input_encoding import ColumnSchema
from regdesk.model.input_cleaning import InputColumn
from regdesk.model.prediction_graph import PredictionGraph
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit

OUTPUT_STYLE: CellStyle = {
    "bg_color": sheet_writer.HIGHLIGHT_COLOR,
    "font_color": sheet_writer.ACCENT_COLOR,
}
PREDICTION_STYLE: CellStyle = OUTPUT_STYLE | {"bold": True, "font_size": 14}
PROBABILITY_STYLE: CellStyle = OUTPUT_STYLE | RIGHT_ALIGNED_STYLE | {"num_format": "0.0%"}
OUTPUT_NOTE_STYLE: CellStyle = OUTPUT_STYLE | INDENTED_STYLE
INPUT_STYLE: CellStyle = RIGHT_ALIGNED_STYLE | {
    "bg_color": "#FFF9E5",
    "border": 1,
    "border_color": sheet_writer.BORDER_COLOR,
}
NAMED_VALUE_STYLES = (BODY_CELL_STYLE, BODY_CELL_STYLE | RIGHT_ALIGNED_STYLE)
INPUT_NUMBER_FORMATS = frozendict(category="@", date="yyyy-mm-dd", number="General")
VALUE_COLUMN_LETTER = "B"
FIRST_WEIGHT_COLUMN_INDEX = 2
USAGE_TEXT = "Type in the yellow cells. An empty cell counts as a missing value."


class CalculatorSheetWriter:
    """Adds the Calculator sheet at once, so that it is first. `write_sheets` adds the rest last."""

    def __init__(self, workbook: Workbook, result: ModelFit) -> None:
        self._result = result
        self._sheet = add_calculator_sheet(workbook)

    def write_sheets(self) -> None:
        result = self._result
        graph = build_fitted_model(result).prediction_graph
        write_calculator(
            self._sheet, graph, format_summary_lines(result), format_warning_lines(result)
        )


def add_calculator_sheet(workbook: Workbook) -> SheetWriter:
    return SheetWriter(workbook, "Calculator", [30, 20, 34, 20])


def write_calculator(
    sheet: SheetWriter,
    graph: PredictionGraph,
    summary_lines: Sequence[str] = (),
    warning_lines: Sequence[str] = (),
) -> None:
    """Fill `sheet` with the formulas of `graph`, and append the Workings and Lists sheets."""
    sheet.write_title(f"Predict {graph.target_name}")
    for text in summary_lines:
        sheet.write_paragraph(text)
    for text in warning_lines:
        sheet.write_paragraph(text, sheet_writer.WARNING_STYLE)
    sheet.write_blank_row()
    _GraphWriter(sheet, graph).write_graph()
    sheet.write_blank_row()
    sheet.write_paragraph(USAGE_TEXT)


class _GraphWriter:
    def __init__(self, calculator_sheet: SheetWriter, graph: PredictionGraph) -> None:
        workbook, output_count = calculator_sheet.workbook, len(graph.linear_predictors.names)
        self._graph = graph
        self._calculator = calculator_sheet
        self._workings = SheetWriter(workbook, "Workings", [44, 22, *[22] * output_count])
        list_sheet = SheetWriter(workbook, "Lists", [50, 24, 24])
        list_sheet.write_title("Labels and coefficients that the formulas look up")
        self._printer = ExcelPrinter(list_sheet)
        self._formula_printer = ExcelFormulaPrinter(graph, self._printer)
        self._example = evaluate_example_row(graph)

    def write_graph(self) -> None:
        # The inputs follow the outputs, a blank row and a header.
        rows_above_inputs = len(self._graph.outputs) + 2
        self._workings.write_title("From the inputs to z")
        self._write_cleaned_inputs(_get_next_cell(self._calculator).shift_rows(rows_above_inputs))
        self._write_linear_predictors()
        self._write_intermediates()
        if self._graph.decision is None:
            self._write_predicted_value()
        else:
            self._write_class_outputs()
        self._calculator.write_blank_row()
        header = ["Input", "Value", "Seen in training", "Check"]
        self._calculator.write_table(header, [], {}, RIGHT_ALIGNED_STYLE, INDENTED_STYLE)
        for column in self._graph.inputs:
            self._write_input_row(column)

    def _write_cleaned_inputs(self, first_input_cell: CellAddress) -> None:
        sheet, printer = self._workings, self._printer
        sheet.write_table(["Input", "As used"], [], {}, RIGHT_ALIGNED_STYLE)
        input_cells = {}
        for index, column in enumerate(self._graph.inputs):
            cell = input_cells[column.name] = first_input_cell.shift_rows(index)
            self._write_cleaned_input(column.name, printer.format_input_cleaning(column, cell))
        self._write_formula_columns(input_cells)
        for column in self._graph.term_inputs:
            if column.column_type == "category":
                printer.unseen_cells[column.name] = _get_next_cell(sheet)
                key = printer.format_input_reference(column.name)
                missing_test = printer.format_missing_test(column.name)
                formula = printer.format_unseen_indicator(column.schema, key, missing_test)
                cells: list[SheetCellValue] = [f"{column.name} is unseen", ExcelFormula(formula, 0)]
                sheet.write_row(cells, NAMED_VALUE_STYLES)
        sheet.write_blank_row()

    def _write_cleaned_input(self, name: str, formula: str) -> None:
        self._printer.input_cells[name] = _get_next_cell(self._workings)
        value = self._example.inputs[name]
        cached_value = value.lower() if isinstance(value, str) else value
        self._workings.write_row([name, ExcelFormula(formula, cached_value)], NAMED_VALUE_STYLES)

    def _write_formula_columns(self, input_cells: dict[str, CellAddress]) -> None:
        sheet, printer = self._workings, self._formula_printer

        def write_value(name: str, label: str, formula: str) -> None:
            printer.register_cell(name, _get_next_cell(sheet))
            cell = ExcelFormula(formula, self._example.inputs[name])
            sheet.write_row([label, cell], NAMED_VALUE_STYLES)

        for name, column in printer.sources.items():
            formula = printer.format_source_value(column, input_cells[name])
            write_value(name, f"{name}, as formulas read it", formula)
        for step in printer.steps:
            write_value(step.name, f"{step.name} = {step.description}", printer.format_step(step))
        for column in self._graph.added_inputs:
            self._write_cleaned_input(column.name, printer.format_added_input(column))

    def _write_linear_predictors(self) -> None:
        """Write a row for each term or lookup, and then the sums."""
        sheet, printer, weighted_sum = self._workings, self._printer, self._graph.linear_predictors
        weight_titles = ["θ"]
        if len(weighted_sum.names) > 1:
            weight_titles = [f"θ for {label}" for label in self._graph.response_classes]
        rows: list[list[SheetCellValue]] = [["(intercept)", 1.0, *weighted_sum.intercepts]]
        for summand, (value, weights) in zip(
            weighted_sum.summands, self._example.summand_values, strict=True
        ):
            operand = summand.factor if isinstance(summand, Lookup) else summand.operand
            value_cell = ExcelFormula(printer.format_expression(operand), value) if operand else 1.0
            weight_cells: Sequence[SheetCellValue] = weights
            if isinstance(summand, Lookup):
                weight_cells = list(
                    map(ExcelFormula, printer.format_lookup(summand), weights, strict=True)
                )
            rows.append([summand.name, value_cell, *weight_cells])
        first_row = sheet.next_row_number + 1
        sheet.write_table(["Term", "Value", *weight_titles], rows, {}, RIGHT_ALIGNED_STYLE)
        last_row = sheet.next_row_number - 1
        value_range = f"${VALUE_COLUMN_LETTER}${first_row}:${VALUE_COLUMN_LETTER}${last_row}"
        sums = []
        for column_index, name in enumerate(weighted_sum.names, FIRST_WEIGHT_COLUMN_INDEX):
            letter = xl_col_to_name(column_index)
            printer.named_cells[name] = CellAddress(sheet.name, letter, sheet.next_row_number)
            text = f"SUMPRODUCT({value_range}, {letter}{first_row}:{letter}{last_row})"
            sums.append(ExcelFormula(text, self._example.named_values[name]))
        sheet.write_row(["z = Σ θ × value", None, *sums], [OUTPUT_STYLE | {"bold": True}])

    def _write_intermediates(self) -> None:
        sheet = self._workings
        if self._graph.intermediates:
            sheet.write_blank_row()
            sheet.write_table(["From z to the outputs", "Value"], [], {}, RIGHT_ALIGNED_STYLE)
        for name in self._graph.intermediates:
            formula = self._define_cell(name, _get_next_cell(sheet))
            sheet.write_row([name, formula], NAMED_VALUE_STYLES)

    def _write_predicted_value(self) -> None:
        [name] = self._graph.responses
        formula = self._define_cell(name, _get_next_cell(self._calculator))
        self._write_prediction(formula, build_number_style(self._example.named_values[name]))

    def _write_class_outputs(self) -> None:
        """Write the predicted class, and below it the probabilities that it refers to."""
        graph, decision = self._graph, self._graph.decision
        assert decision is not None
        prediction_cell = _get_next_cell(self._calculator)
        probabilities = [
            self._define_cell(name, prediction_cell.shift_rows(number))
            for number, name in enumerate(graph.responses, 1)
        ]
        text = self._printer.format_expression(decision)
        formula = ExcelFormula(text, self._example.predicted_class)
        self._write_prediction(formula, RIGHT_ALIGNED_STYLE)
        styles = [OUTPUT_STYLE, PROBABILITY_STYLE, OUTPUT_NOTE_STYLE]
        for label, probability in zip(graph.response_classes, probabilities, strict=True):
            note = None
            if isinstance(decision, ThresholdChoice):
                note = (
                    f"{label} is predicted from {format_parsable(100 * decision.threshold, 6)}% up"
                )
            cells = [f"Probability of {label}", probability, note, None]
            self._calculator.write_row(cells, styles, 20)

    def _write_prediction(self, formula: ExcelFormula, value_style: CellStyle) -> None:
        cells = [f"Predicted {self._graph.target_name}", formula, None, None]
        styles = [PREDICTION_STYLE, PREDICTION_STYLE | value_style, OUTPUT_NOTE_STYLE]
        self._calculator.write_row(cells, styles, 32)

    def _define_cell(self, name: str, cell: CellAddress) -> ExcelFormula:
        """Make later references to `name` point to `cell`, and return the cell's formula."""
        self._printer.named_cells[name] = cell
        text = self._printer.format_expression(self._graph.definitions[name])
        return ExcelFormula(text, self._example.named_values[name])

    def _write_input_row(self, column: InputColumn) -> None:
        sheet, cell = self._calculator, _get_next_cell(self._calculator)
        check = ExcelFormula(_format_input_check(column, cell, self._printer), "")
        if levels := column.schema.levels:
            level_range = self._printer.register_list(levels)
            dropdown = {"validate": "list", "source": f"={level_range}", "show_error": False}
            sheet.worksheet.data_validation(f"{cell.column_letter}{cell.row_number}", dropdown)
        value = self._example.inputs[column.name]
        if column.column_type == "date":
            value = float(value) + UNIX_EPOCH_SERIAL_DAY
        styles = [
            BODY_CELL_STYLE,
            INPUT_STYLE | {"num_format": INPUT_NUMBER_FORMATS[column.column_type]},
            BODY_CELL_STYLE | INDENTED_STYLE | {"font_color": sheet_writer.MUTED_COLOR},
            BODY_CELL_STYLE | INDENTED_STYLE | {"font_color": sheet_writer.WARNING_COLOR},
        ]
        training_values = _describe_training_values(column.schema)
        sheet.write_row([column.name, value, training_values, check], styles, 20)


def _get_next_cell(sheet: SheetWriter) -> CellAddress:
    return CellAddress(sheet.name, VALUE_COLUMN_LETTER, sheet.next_row_number)


def _format_input_check(column: InputColumn, cell: CellAddress, printer: ExcelPrinter) -> str:
    """Return the formula that names the problem with the input in `cell`, if it has one."""
    schema, value = column.schema, printer.format_input_reference(column.name)
    branches = [
        ConditionalBranch(f"ISERROR({value})", f'"not a {schema.column_type}"'),
        ConditionalBranch(printer.format_missing_test(column.name), '"missing"'),
    ]
    if not column.allows_missing:
        branches.insert(0, ConditionalBranch(f"ISBLANK({cell})", '"missing, but required"'))
    if schema.minimum is None or schema.maximum is None:
        if not column.is_term_input:  # a formula can read any text
            return printer.format_conditional(branches, EMPTY_TEXT)
        if schema.levels:
            level_test = printer.format_membership_test(value, schema.levels)
            branches.append(ConditionalBranch(level_test, EMPTY_TEXT))
        return printer.format_conditional(branches, '"unseen level"')
    minimum, maximum = map(format_float_literal, (schema.minimum, schema.maximum))
    range_test = f"AND({value} >= {minimum}, {value} <= {maximum})"
    branches.append(ConditionalBranch(range_test, EMPTY_TEXT))
    return printer.format_conditional(branches, '"outside that range"')


def _describe_training_values(schema: ColumnSchema) -> str:
    if schema.minimum is None or schema.maximum is None:
        return format_list(schema.levels, 4)
    limits = (schema.minimum, schema.maximum)
    if schema.column_type == "date":
        return " to ".join(str(np.datetime64(math.floor(days), "D")) for days in limits)
    return " to ".join(format_parsable(limit, 5) for limit in limits)
