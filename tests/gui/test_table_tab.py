"""The Table tab, its row filters, and the display of cell text."""

import numpy as np
import pandas as pd
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter, QTextDocument
from PySide6.QtWidgets import QLabel, QWidget

import regdesk
from regdesk.common.formatting import format_number
from regdesk.gui.painted_table import ALIGN_RIGHT, paint_cell_text
from regdesk.gui.workspace import TAB_FACTORIES
from regdesk.plotting.theme import create_font
from tests.support.assertions import get_notice
from tests.support.frames import make_mixed_frame


def list_cell_texts(tab, header):
    model = tab.table_model
    column_index = model.headers.index(header)
    return [model.get_cell_text(row_index, column_index) for row_index in range(model.row_count)]


def test_filtered_and_excluded_rows_are_marked(sales_driver):
    sales_driver.fit_target("price")
    tab = sales_driver.show_tab("Table")
    sales_driver.select_option("Column", "size", parent=tab)
    sales_driver.select_option("Test", ">")
    sales_driver.type_text("Value", "15,5")
    is_used = make_mixed_frame()["size"] > 15.5
    assert [text != "left out" for text in list_cell_texts(tab, "Predicted")] == is_used.tolist()
    first_used_index = int(is_used.idxmax())
    sales_driver.click_cell(tab.table_view, first_used_index, 3)
    sales_driver.click_button("Exclude row")
    assert sales_driver.session.config.excluded == (first_used_index + 1,)
    assert f"{is_used.sum() - 1} of 300" in sales_driver.window.status_bar.row_count_label.text()


def test_predictions_update_with_lambda_and_columns_are_sortable(sales_driver):
    sales_driver.fit_target("price", test_fraction=0.2)
    tab = sales_driver.show_tab("Table")
    initial_texts = list_cell_texts(tab, "Predicted")
    with sales_driver.drag_lambda(0.9):
        assert list_cell_texts(tab, "Predicted") != initial_texts
    frame = make_mixed_frame()
    api_result = regdesk.fit(frame, "price", lam=sales_driver.result.lam, test_fraction=0.2)
    predictions = api_result.predict(frame)
    assert list_cell_texts(tab, "Predicted") == [format_number(value, 4) for value in predictions]
    for header, values in (("age", frame.age), ("Residual", frame.price - predictions)):
        for is_ascending in (True, False):
            column_index = tab.table_model.headers.index(header)
            tab.table_view.horizontalHeader().sectionClicked.emit(column_index)
            sales_driver.wait_until_idle()
            expected_order = values.sort_values(ascending=is_ascending, kind="stable").index
            assert tab.table_model.row_order.tolist() == expected_order.tolist()


def test_notice_navigates_to_missing_and_unparsed_cells(driver):
    frame = make_mixed_frame()[["size", "price"]].round(2).astype(object)
    frame.loc[4, "price"] = "see note"
    frame.loc[7, "price"] = None
    driver.open_frame(frame)
    driver.fit_target("price")
    status_bar = driver.window.status_bar
    status_bar.navigate_to_notice(get_notice(status_bar.notices, "rows_excluded_missing_target"))
    driver.wait_until_idle()
    assert list_cell_texts(driver.workspace.show_tab("Table"), "price") == ["see note", "missing"]


def test_markup_in_column_names_is_displayed_as_plain_text(driver):
    input_name, target_name = "<b>x</b> &amp;", "<i>y</i>"
    rng = np.random.default_rng(0)
    columns = {input_name: rng.normal(size=40), target_name: rng.choice(["<u>a</u>", "b"], 40)}
    driver.open_frame(pd.DataFrame(columns))
    driver.fit_target(target_name)
    for tab_name in TAB_FACTORIES:
        driver.show_tab(tab_name)
    term_cell = driver.workspace.coefficient_panel.table_model.index(0, 0)
    term_tooltip = term_cell.data(Qt.ItemDataRole.ToolTipRole)
    document = QTextDocument()
    document.setHtml(term_tooltip)
    assert document.toPlainText() == input_name
    tooltips = [term_tooltip, *(widget.toolTip() for widget in driver.window.findChildren(QWidget))]
    assert not any(tag in tooltip for tooltip in tooltips for tag in ("<b>", "<i>", "<u>"))
    markup_labels = [label for label in driver.window.findChildren(QLabel) if "<" in label.text()]
    assert all(label.textFormat() == Qt.TextFormat.PlainText for label in markup_labels)


def test_long_identifiers_are_displayed_in_full(driver):
    driver.open_frame(make_mixed_frame().assign(code=150377422259 + np.arange(300)))
    tab = driver.show_tab("Table")
    assert list_cell_texts(tab, "code")[0] == "150377422259"
    width = tab.table_view.columnWidth(tab.table_model.headers.index("code"))
    assert width >= tab.table_view.fontMetrics().horizontalAdvance("150377422259") + 16


def test_target_column_is_next_to_predictions(sales_driver):
    for target in ("price", "sold"):
        sales_driver.fit_target(target)
        tab = sales_driver.show_tab("Table")
        header = tab.table_view.horizontalHeader()
        column_indices = map(header.logicalIndex, range(3, header.count()))
        displayed_names = [tab.table_model.headers[index] for index in column_indices]
        assert displayed_names == [target, *make_mixed_frame().columns.drop(target)]


def test_row_filter_completes_levels_and_disables_value_for_unary_operator(sales_driver):
    sales_driver.fit_target("price")
    filter_bar = sales_driver.show_tab("Table").filter_bar
    sales_driver.select_option("Column", "colour", parent=filter_bar)
    assert sorted(filter_bar.completion_model.stringList()) == ["blue", "green", "red"]
    sales_driver.select_option("Test", "is missing")
    assert not filter_bar.value_edit.isEnabled()


def test_number_that_exactly_fits_its_cell_is_not_elided(application):
    drawn_texts = []

    class RecordingPainter(QPainter):
        def drawText(self, box, flags, text):
            drawn_texts.append(text)

    texts = [format_number(-multiple * 1e-6) for multiple in range(400, 500)]
    image = QImage(100, 30, QImage.Format.Format_RGB32)
    with RecordingPainter(image) as painter:
        painter.setFont(create_font())
        for text in texts:
            width = painter.fontMetrics().horizontalAdvance(text) + 8
            paint_cell_text(painter, QRect(0, 0, width, image.height()), text, ALIGN_RIGHT)
    assert drawn_texts == texts
