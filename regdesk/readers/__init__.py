"""Readers that convert files, pasted text and DataFrames to a typed `Table`.

    source_dispatch -> a RowSource -> table_assembly -> Table, or cell_batches for scoring

text:      text_source -> dialect -> record_scanner -> record_parser -> plain_numbers
sheets:    workbook_reader | html_reader -> worksheet_reader
both:      layout_detection -> footer_detection -> convention_inference
a column:  type_inference -> number_parser | date_parser | duration_parser | category_parser
"""

from regdesk.readers.cell_batches import CellBatch, CellBatchSource, open_cell_batches
from regdesk.readers.cell_conversion import ConvertedCells, convert_cells
from regdesk.readers.dataframe_reader import read_dataframe
from regdesk.readers.raw_column import Cells
from regdesk.readers.source_dispatch import PastedText, read_file, read_pasted_text, read_preview

__all__ = [
    "CellBatch",
    "CellBatchSource",
    "Cells",
    "ConvertedCells",
    "PastedText",
    "convert_cells",
    "open_cell_batches",
    "read_dataframe",
    "read_file",
    "read_pasted_text",
    "read_preview",
]
