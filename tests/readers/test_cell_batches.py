import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.readers import open_cell_batches, read_file
from tests.readers.helpers import read_verbatim_cells
from tests.readers.layout_variants import LAYOUT_VARIANTS


def test_cells_are_not_parsed(write_file):
    path = write_file('code;x;x;;day\n007;1.234,5;NA;;1.2.2024\n12;;-200;;\n"a;b";2,50;1e3;;TRUE\n')
    options = ReadOptions(rename={"x_2": "z"}, missing=("-200",), kinds={"code": "number"})
    assert read_verbatim_cells(path, options) == {
        "code": ["007", "12", "a;b"],
        "x": ["1.234,5", "", "2,50"],
        "z": ["NA", "-200", "1e3"],
        "day": ["1.2.2024", "", "TRUE"],
    }


@pytest.mark.parametrize("variant", LAYOUT_VARIANTS)
def test_rows_and_names_match_parsed_table(write_file, variant):
    path = write_file(LAYOUT_VARIANTS[variant])
    cells = read_verbatim_cells(path)
    assert list(cells) == list(read_file(path).frame)
    # An unlabeled row may be data, so it is kept.
    unlabeled_cells = {"unlabelled totals": ["14.25"]}
    expected = ["2.5", "4.5", "7.25", *unlabeled_cells.get(variant, [])]
    assert [cell.strip() for cell in cells["y"]] == expected


@pytest.mark.usefixtures("small_blocks")
def test_cells_are_preserved_across_blocks(write_file):
    cells = [f"{number}.50" for number in range(3000)]
    path = write_file("k,x\n" + "".join(f"a,{cell}\n\n" for cell in cells) + "Total,4500000\n")
    assert read_verbatim_cells(path)["x"] == cells


@pytest.mark.usefixtures("small_blocks")
def test_batches_are_small_and_have_line_numbers(write_file):
    path = write_file("Sales\n\nnet  price,x,x\n" + "a,1,2\n" * 3000 + "\nSource: HQ\n")
    with open_cell_batches(path) as source:
        batches = list(source.batches)
    assert source.header_cells == {"net price": "net  price", "x": "x", "x_2": "x"}
    assert max(len(batch.line_numbers) for batch in batches) < 1000
    assert [line for batch in batches for line in batch.line_numbers] == list(range(4, 3004))
    assert [row.reason for row in source.skipped_rows] == ["title", "blank", "blank", "note"]


def test_row_of_units_gives_column_units(write_file):
    path = write_file("id,mass,rate\n,[lbs],%\na,50,2\nb,60,3\n")
    with open_cell_batches(path) as source:
        assert source.column_units == read_file(path).units == {"mass": "lb"}
