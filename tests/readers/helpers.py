import zipfile

import pandas as pd
import xlsxwriter

from regdesk.config.read_options import DEFAULT_READ_OPTIONS
from regdesk.readers import open_cell_batches


def get_values(table):
    """Return `table` as a dict of lists, with None for missing cells."""
    return {
        name: [None if pd.isna(value) else value for value in column]
        for name, column in table.frame.items()
    }


def get_warnings(table):
    return [notice for notice in table.notices if notice.is_warning]


def build_column_text(cells, separator="\t"):
    """Return the text of a file with an index column "id", and `cells` in a column "x"."""
    rows = [f"{index}{separator}{cell}" for index, cell in enumerate(cells)]
    return "\n".join([f"id{separator}x", *rows])


def write_ods(path, rows_xml):
    """Write an .ods workbook with one sheet that contains `rows_xml`."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{rows_xml}</table:table>')


def read_verbatim_cells(path, options=DEFAULT_READ_OPTIONS):
    """Return the cells of all batches as a dict of lists."""
    with open_cell_batches(path, options) as source:
        batches = list(source.batches)
    return {
        name: [cell for batch in batches for cell in batch.columns[name].tolist()]
        for name in source.header_cells
    }


def write_hidden_rows_workbook(path):
    """Write 30 rows of x and y, of which those with x = 1 and x = 3 are hidden."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for index in range(30):
            sheet.write_row(index + 1, 0, [index, 2 * index + index % 3])
            sheet.set_row(index + 1, options={"hidden": index in (1, 3)})
    return path
