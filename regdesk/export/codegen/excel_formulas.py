"""Graph nodes as Excel formulas, using only functions that every spreadsheet program has."""

from collections.abc import Sequence
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name

from regdesk.export.codegen.expression_printer import (
    ConditionalBranch,
    ExpressionPrinter,
    format_float_literal,
)
from regdesk.export.codegen.level_spellings import (
    build_input_aliases,
    format_case_encoding,
    list_level_spellings,
    spell_lookup_rows,
)
from regdesk.export.sheet_writer import BODY_CELL_STYLE, SheetWriter
from regdesk.expressions.graph_nodes import ArgmaxChoice, Lookup, ThresholdChoice
from regdesk.model.input_cleaning import InputColumn
from regdesk.table.level_aliases import LevelAliases

UNIX_EPOCH_SERIAL_DAY = 25569
EMPTY_TEXT = '""'  # the cleaned form of a missing value
UNSEEN_KEY = " (unseen)"  # no cleaned value starts with a space
NOT_AVAILABLE = "NA()"
LOCALE_DECIMAL_MARK = "MID(1/2, 2, 1)"
PLAIN_NUMBER_CHARACTERS = '{"0","1","2","3","4","5","6","7","8","9","."}'
# The whole hours since 1970 of {0} days. HOUR would round to the second.
_HOURS_TEMPLATE = "INT(ROUND({0} * 86400000, 0) / 3600000)"
_SERIAL_DAY_TEMPLATE = f"INT({_HOURS_TEMPLATE} / 24) + {UNIX_EPOCH_SERIAL_DAY}"


class CellAddress(NamedTuple):
    sheet_name: str
    column_letter: str
    row_number: int

    def __str__(self) -> str:
        return f"{self.sheet_name}!${self.column_letter}${self.row_number}"

    def shift_rows(self, row_count: int) -> CellAddress:
        return self._replace(row_number=self.row_number + row_count)

    def format_column_range(self, row_count: int) -> str:
        """Return the range of `row_count` cells that starts at this one."""
        return f"{self}:${self.column_letter}${self.row_number + row_count - 1}"


def format_trimmed_text(cell: CellAddress) -> str:
    return f'TRIM(SUBSTITUTE(SUBSTITUTE({cell}&"", CHAR(10), " "), "\xa0", " "))'


class ExcelPrinter(ExpressionPrinter):
    """Writes labels to `list_sheet`, never into a formula, so no text or count can break one.

    Attributes:
        input_cells: The cell of each cleaned input, by column name.
        unseen_cells: The cell that is 1 if a category's value is unseen, by column name.
        named_cells: The cell of each named expression of the graph.
    """

    LANGUAGE_NAME = "Excel"
    IS_MISSING_TEMPLATE = '{}=""'
    IMPUTE_TEMPLATE = 'IF({0}="", {1}, {0})'
    DATE_PART_TEMPLATES = frozendict(
        {part: f"{part.upper()}({_SERIAL_DAY_TEMPLATE})" for part in ("year", "month", "day")}
        | {"weekday": f"WEEKDAY({_SERIAL_DAY_TEMPLATE}, 2)", "hour": f"MOD({_HOURS_TEMPLATE}, 24)"}
    )

    def __init__(self, list_sheet: SheetWriter) -> None:
        self.input_cells: dict[str, CellAddress] = {}
        self.unseen_cells: dict[str, CellAddress] = {}
        self.named_cells: dict[str, CellAddress] = {}
        self._list_sheet = list_sheet
        self._list_ranges: dict[tuple[str | float, ...], str] = {}

    def format_input_reference(self, column_name: str) -> str:
        return str(self.input_cells[column_name])

    def format_unseen_test(self, column_name: str) -> str:
        return f"{self.unseen_cells[column_name]} = 1"

    def format_reference(self, name: str) -> str:
        return str(self.named_cells[name])

    def format_membership_test(self, key: str, levels: Sequence[str]) -> str:
        list_range = self.register_list(_list_spellings(levels))
        # MATCH and COUNTIF would treat * and ? as wildcards.
        return f"SUMPRODUCT(--EXACT(LOWER({list_range}), {key})) > 0"

    def format_conditional(self, branches: Sequence[ConditionalBranch], default: str) -> str:
        prefix = "".join(f"IF({condition}, {value}, " for condition, value in branches)
        return prefix + default + ")" * len(branches)

    def format_threshold_choice(self, node: ThresholdChoice) -> str:
        class_range = self.register_list(node.classes.labels)
        return f"INDEX({class_range}, IF({self.format_threshold_test(node)}, 2, 1))"

    def format_argmax_choice(self, node: ArgmaxChoice) -> str:
        cells = [self.named_cells[operand.name] for operand in node.operands]
        if any(cell != cells[0].shift_rows(index) for index, cell in enumerate(cells)):
            raise self.build_unsupported_node_error(node)  # MATCH needs a contiguous range
        operand_range = cells[0].format_column_range(len(cells))
        class_range = self.register_list(node.classes.labels)
        return f"INDEX({class_range}, MATCH(MAX({operand_range}), {operand_range}, 0))"

    def format_lookup(self, lookup: Lookup) -> list[str]:
        """Write the table of `lookup` to the list sheet, and return each weight's formula."""
        sheet, rows = self._list_sheet, spell_lookup_rows(lookup, _list_spellings)
        output_count = len(lookup.terms[0].weights)
        sheet.write_table([*lookup.column_names, *["θ"] * output_count], [], {})
        ranges = [
            CellAddress(sheet.name, letter, sheet.next_row_number).format_column_range(len(rows))
            for letter in map(xl_col_to_name, range(len(lookup.column_names) + output_count))
        ]
        for key, weights in rows.items():
            labels = [UNSEEN_KEY if level is ... else level for level in key]
            sheet.write_row([*labels, *weights], [BODY_CELL_STYLE])
        sheet.write_blank_row()
        matches = ", ".join(
            f'--EXACT(LOWER({level_range}), IF({self.format_unseen_test(name)}, "{UNSEEN_KEY}", '
            f"{self.format_input_reference(name)}))"
            for name, level_range in zip(lookup.column_names, ranges, strict=False)
        )
        # Several spellings of one level may match, all with the same weight.
        return [
            f"SUMPRODUCT({matches}, {weight_range}) / MAX(1, SUMPRODUCT({matches}))"
            for weight_range in ranges[-output_count:]
        ]

    def register_list(self, texts: Sequence[str | float]) -> str:
        """Return the range that holds `texts`. They are written to the list sheet on first use."""
        texts, sheet = tuple(texts), self._list_sheet
        if texts not in self._list_ranges:
            first_cell = CellAddress(sheet.name, "A", sheet.next_row_number)
            self._list_ranges[texts] = first_cell.format_column_range(len(texts))
            for text in texts:
                sheet.write_row([text], [BODY_CELL_STYLE])
            sheet.write_blank_row()
        return self._list_ranges[texts]

    def format_input_cleaning(self, column: InputColumn, cell: CellAddress) -> str:
        """Return the cleaned value of `cell`: #N/A if it has the wrong type or is required."""
        text = format_trimmed_text(cell)
        key = f"LOWER({text})"
        missing_value = EMPTY_TEXT if column.allows_missing else NOT_AVAILABLE
        missing_branches = [ConditionalBranch(f"{key}={EMPTY_TEXT}", missing_value)]
        if markers := list(filter(None, column.missing_markers)):
            marker_test = self.format_membership_test(key, markers)
            missing_branches.append(ConditionalBranch(marker_test, missing_value))
        if column.column_type == "category":
            aliases = build_input_aliases(column)
            branches = missing_branches
            if words := aliases.case_sensitive_words:
                encoded_text = format_case_encoding(text, words, 'SUBSTITUTE({}, "{}", "{}")')
                word_test = self.format_membership_test(key, words)
                branches = [*branches, ConditionalBranch(word_test, f'{encoded_text}&"^"')]
            return self.format_conditional(branches, self._format_alias_resolution(key, aliases))
        value = f"{cell} - {UNIX_EPOCH_SERIAL_DAY}" if column.column_type == "date" else str(cell)
        if column.missing_codes:
            tests = [f"{cell} = {format_float_literal(code)}" for code in column.missing_codes]
            code_branch = ConditionalBranch(f"OR({', '.join(tests)})", missing_value)
            value = self.format_conditional([code_branch], value)
        number_branch = ConditionalBranch(f"ISNUMBER({cell})", value)
        return self.format_conditional([number_branch, *missing_branches], NOT_AVAILABLE)

    def _format_alias_resolution(self, key: str, aliases: LevelAliases) -> str:
        """Return the formula for `aliases.resolve_key(key)`."""
        if not aliases.keys_by_number:
            return key
        # VALUE alone would also accept 1e3, 5% and dates.
        counts = f'LEN({key}) - LEN(SUBSTITUTE({key}, {PLAIN_NUMBER_CHARACTERS}, ""))'
        has_sign = f'OR(LEFT({key}) = "-", LEFT({key}) = "+")'
        tests = [f"SUMPRODUCT({counts}) + {has_sign} = LEN({key})"]
        number = f'VALUE(SUBSTITUTE({key}, ".", {LOCALE_DECIMAL_MARK}))'
        if not aliases.is_numeric:
            tests.append(f'OR(MOD({number}, 1) = 0, RIGHT({key}) <> "0")')
        number_range = self.register_list(list(aliases.keys_by_number))
        key_range = self.register_list(list(aliases.keys_by_number.values()))
        lookup = f"INDEX({key_range}, MATCH({number}, {number_range}, 0))"
        branches = [
            ConditionalBranch(self.format_membership_test(key, [word]), f'"{digit}"')
            for word, digit in aliases.keys_by_boolean.items()
        ]
        branches.append(ConditionalBranch(f"AND({', '.join(tests)})", lookup))
        return f"IFERROR({self.format_conditional(branches, key)}, {key})"


def _list_spellings(levels: Sequence[str]) -> list[str]:
    """Return the spellings of `levels` that differ in more than letter case."""
    spellings: dict[str, str] = {}
    for spelling in list_level_spellings(levels):
        spellings.setdefault(spelling.lower(), spelling)
    return list(spellings.values())
