"""Opening and re-reading a table, and changing the types and names of its columns."""

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QLineEdit

import regdesk
from regdesk.gui.read_options_dialog import ReadOptionsDialog
from regdesk.gui.table_reloader import TableReloader
from tests.readers.helpers import write_hidden_rows_workbook
from tests.support.frames import make_mixed_frame


def test_pasted_cells_open_as_table(driver):
    frame = make_mixed_frame()
    QApplication.clipboard().setText(frame.to_csv(sep="\t", index=False, decimal=","))
    driver.trigger_action("Paste cells as a new table")
    driver.fit_target("price")
    assert driver.result.cost == pytest.approx(regdesk.fit(frame, "price").cost, rel=1e-9)


def test_read_options_are_previewed_and_applied_as_one_undo_step(driver):
    driver.open_frame(make_mixed_frame().fillna({"age": -200}))
    driver.fit_target("price", degree=2)
    driver.click_button("Reading options", parent=driver.workspace)
    dialog = driver.window.findChild(ReadOptionsDialog)
    driver.select_option("Header", "No header", parent=dialog)
    driver.qtbot.waitUntil(lambda: "column1" in dialog.preview_model.headers)
    driver.select_option("Header", "Automatic", parent=dialog)
    driver.qtbot.keyClicks(driver.find_control(QLineEdit, "Missing-value codes"), "-200")
    driver.qtbot.waitUntil(lambda: not dialog.preview_runner.is_busy)
    assert dialog.preview_model.table.frame.age.min() >= 0
    driver.click_button("Apply")
    assert "age was missing" in driver.workspace.coefficient_panel.table_model.term_names
    assert driver.session.config.degree == 2
    driver.trigger_action("Undo")
    assert driver.result.table.frame.age.min() == -200


def test_hidden_rows_are_left_out_in_one_click(driver):
    write_hidden_rows_workbook(driver.stub_file_dialog("book.xlsx"))
    driver.trigger_action("Open…")
    driver.click_button("Leave them out")
    assert len(driver.session.state.loaded_table.table.frame) == 28
    driver.trigger_action("Undo")
    driver.fit_target("y")
    assert len(driver.result.table.frame) == 30


def test_read_error_offers_read_options(driver):
    driver.stub_file_dialog("bad.csv").write_text('a,b\n1,"2\n3,4\n')
    driver.trigger_action("Open…")
    assert driver.window.message_bar.read_options_button.isVisible()
    assert "quot" in driver.window.message_bar.message_label.text()


@pytest.mark.parametrize("from_project", [False, True])
def test_column_settings_are_preserved_after_rename_and_type_change(driver, from_project):
    driver.open_frame(make_mixed_frame().assign(zone=np.arange(300) % 3))
    driver.fit_target("price", logs=("size",), degree=2, penalty_factors={"log(size)^2": 0.0})
    if from_project:
        driver.stub_file_dialog("work.regdesk")
        driver.trigger_action("Save")
        (driver.directory / "table.csv").unlink()
        driver.trigger_action("Open…")
    TableReloader(driver.session).rename_column("size", "area")
    TableReloader(driver.session).rename_column("zone", "region")
    TableReloader(driver.session).set_column_type("region", "category")
    driver.wait_until_idle()
    term_names = driver.workspace.coefficient_panel.table_model.term_names
    assert {"log(area)", "region=2"} <= set(term_names)
    assert driver.result.config.penalty_factors == {"log(area)^2": 0}
    TableReloader(driver.session).rename_column("area", "age")
    assert "already a column" in driver.messages[-1]


def test_reload_preserves_config_and_clears_excluded_rows(sales_driver):
    features = ("size", "age", "member")
    sales_driver.fit_target("price", degree=2, lam=4.0, features=features, excluded=(3,))
    table_path = sales_driver.directory / "table.csv"
    make_mixed_frame(200, seed=5).drop(columns="member").to_csv(table_path, index=False)
    sales_driver.trigger_action("Reload from disk")
    api_result = regdesk.fit(table_path, "price", degree=2, lam=4, features=["size", "age"])
    assert sales_driver.result.cost == pytest.approx(api_result.cost)
    assert "member" in sales_driver.messages[-1]
    assert "none is excluded" in sales_driver.messages[-1]
