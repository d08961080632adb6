"""Every block of a file contributes to detection, not only the first."""

import pytest

from regdesk.common.progress import CancelledError, observe_progress
from regdesk.readers import PastedText, read_pasted_text, read_preview
from tests.readers.helpers import build_column_text, get_values, get_warnings
from tests.support.assertions import raises_user_error

INTEGER_CELLS = [str(10_000 + number) for number in range(2000)]


def test_fraction_after_600_000_integers_is_exact(read_content):
    assert read_content("x\n" + "1\n" * 600_000 + "2.6\n").frame["x"].iloc[-1] == 2.6


@pytest.mark.usefixtures("small_blocks")
class TestAcrossBlocks:
    @pytest.mark.parametrize(
        ("repeated_cell", "last_cell", "expected_first", "expected_last"),
        [
            ("7", "2,5", 7, 2.5),
            ("7", "$1,200.50", 7, 1200.5),
            ("1.234", "1.234,5", 1234, 1234.5),
            ("1,234", "1,234.5", 1234, 1234.5),
            ("1.234,5", "2.5", 1234.5, None),
            ("1.234,5", "0.125", 1234.5, None),
            ("1.234,5", "1234.567", 1234.5, None),
            ("1.234,5", "1,234.567", 1234.5, None),
            ("1,234.5", "1,5", 1234.5, None),
            ("1 234,5", "12 5", 1234.5, None),
            ("2.5", "1,5", 2.5, None),
            ("2.5", "True", 2.5, None),
            ("", "red", None, "red"),
            ("NA", "EU", "NA", "EU"),
            ("7", "12345678901234567891", "7", "12345678901234567891"),
            ("90210", "02134", "90210", "02134"),
        ],
    )
    def test_last_cell_affects_column_type(
        self, read_content, repeated_cell, last_cell, expected_first, expected_last
    ):
        column = get_values(
            read_content(build_column_text([repeated_cell] * 2000 + [last_cell], ";"))
        )["x"]
        assert (column[0], column[-1]) == (expected_first, expected_last)

    def test_reparsed_numbers_keep_their_spelling(self, read_content):
        cells = ["1.10", "1.1"] * 500 + ["red", "green", "blue"] * 500
        assert get_values(read_content(build_column_text(cells)))["x"] == cells

    @pytest.mark.parametrize("row", ["1,2,,", "1,2", '"1",2,', "\ufeff1,2,"])
    def test_any_row_may_start_a_block(self, read_content, row):
        table = read_content("x,y,\n" + "1,2,\n" * 20 + f"{row}\n" * 3000)
        assert get_values(table) == {"x": [1] * 3020, "y": [2] * 3020}

    def test_last_block_determines_decimal_mark_of_another_column(self, read_content):
        table = read_content("x;y\n" + "1.234;1\n" * 2000 + "1.234;2,5\n")
        assert set(get_values(table)["x"]) == {1234}
        assert get_warnings(table) == []

    def test_last_block_determines_date_order(self, read_content):
        assert (
            get_values(read_content(build_column_text(["01/02/2024"] * 999 + ["01/13/2024"])))["x"][
                0
            ].month
            == 1
        )

    def test_last_block_determines_encoding(self, read_content):
        text = build_column_text(["Oslo"] * 2000 + ["Zürich", "São Paulo"])
        assert get_values(read_content(text.encode("cp1252")))["x"][-2:] == ["Zürich", "São Paulo"]

    def test_late_encoding_applies_to_reparsed_column(self, read_content):
        cells = ["1.10"] * 1000 + ["Köln", "Oslo", "Rome"] * 1000
        assert get_values(read_content(build_column_text(cells).encode("cp1252")))["x"] == cells

    @pytest.mark.parametrize("line_end", ["\r\n", "\r"])
    def test_line_ends_on_block_boundaries(self, read_content, line_end):
        table = read_content(build_column_text(INTEGER_CELLS).replace("\n", line_end))
        assert table.line_numbers.tolist() == list(range(2, 2002))

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
    def test_quoted_cells_on_block_boundaries(self, read_content, encoding):
        text = build_column_text(['"北京,\r\n""市"""'] * 1000, ",").replace('"\n', '"\r\n')
        table = read_content(text.encode(encoding))
        assert get_values(table) == {"id": list(range(1000)), "x": ['北京,\n"市"'] * 1000}
        assert table.line_numbers[-1] == 2000

    @pytest.mark.parametrize("row", ["1,2,3", "1,2,,3", "1," * 300 + "1"], ids=len)
    def test_ragged_row_is_detected_at_any_position(self, read_content, row):
        lines = build_column_text(INTEGER_CELLS[:800], ",").split("\n")
        for index in (385, 386, 387, 388, 389, 800):
            with raises_user_error("ragged_row", line_number=index + 1):
                read_content("\n".join([*lines[:index], row, *lines[index:]]))

    def test_totals_row_is_skipped(self, read_content):
        table = read_content(
            build_column_text(INTEGER_CELLS) + f"\nTotal\t{sum(map(int, INTEGER_CELLS))}"
        )
        assert get_values(table) == {"id": list(range(2000)), "x": list(map(int, INTEGER_CELLS))}

    def test_progress_is_monotonic_and_cancellation_stops_reading(self, read_content):
        reports = []
        with observe_progress(
            lambda progress: reports.append((progress.label, progress.fraction or 0))
        ):
            read_content(build_column_text(INTEGER_CELLS))
        assert {label for label, _ in reports} == {"Reading table.csv"}
        assert reports == sorted(reports)
        assert len(set(reports)) > 5

        def cancel_halfway(progress):
            if (progress.fraction or 0) > 0.5:
                raise CancelledError

        with observe_progress(cancel_halfway), pytest.raises(CancelledError):
            read_content(build_column_text(INTEGER_CELLS))

    def test_preview_reads_only_leading_blocks(self, tmp_path):
        text = build_column_text(INTEGER_CELLS) + "\n1\t2\t3\n"
        (tmp_path / "long.tsv").write_text(text)
        for source in (tmp_path / "long.tsv", PastedText(text)):
            table = read_preview(source, row_count=3)
            assert get_values(table) == {"id": [0, 1, 2], "x": [10_000, 10_001, 10_002]}
            assert table.line_numbers.tolist() == [2, 3, 4]


def test_pasted_text_is_read():
    table = read_pasted_text(
        "Sales\t\r\n\t\r\ncity\tprice\r\nNew York\t1.200,50 €\r\nOslo\t3,00 €\r\n"
    )
    assert get_values(table) == {"city": ["New York", "Oslo"], "price": [1200.5, 3]}
    assert get_values(read_pasted_text("x,y\n1,2")) == {"x": [1], "y": [2]}
