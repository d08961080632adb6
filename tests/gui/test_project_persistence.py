"""Pinned models, project files and autosave recovery."""

import shutil

import numpy as np
from PySide6.QtWidgets import QInputDialog, QMessageBox

import regdesk
from regdesk.common.formatting import format_number
from regdesk.gui.worker_tasks import save_document
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame


def test_pin_is_compared_on_current_folds_then_renamed_restored_and_removed(
    sales_driver, monkeypatch
):
    sales_driver.fit_target("price", features=("member",))
    sales_driver.click_button("Pin model")
    sales_driver.session.edit_config("Better", features=("size", "age"), seed=7)
    tab = sales_driver.show_tab("Compare")
    expected = regdesk.fit(make_mixed_frame(), "price", features="member", seed=7)
    assert tab.table_model.text_rows[1][3] == format_number(expected.scores.validation["RMSE"], 4)
    assert tab.table_model.text_rows[1][5] == "worse"
    initial_difference = tab.chart.figure.dynamic_marks[-1].x[0]
    with sales_driver.drag_lambda(1.0):
        assert abs(tab.chart.figure.dynamic_marks[-1].x[0]) < initial_difference / 10

    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("Members only", True))
    sales_driver.click_cell(tab.table_view, 1, 0)
    sales_driver.click_button("Rename…")
    sales_driver.fit_target("sold")
    assert tab.table_model.text_rows[1][0] == "Members only. It predicts price, not sold."

    sales_driver.click_button("Restore")
    assert sales_driver.result.target.name == "price"
    assert sales_driver.workspace.coefficient_panel.table_model.term_names == ["member=yes"]
    sales_driver.click_button("Remove")
    assert not sales_driver.session.state.pinned_models


def test_pin_during_a_fit_stores_the_config_at_that_time(sales_driver):
    sales_driver.select_option("Predict", "price", wait=False)
    sales_driver.trigger_action("Pin model", wait=False)
    sales_driver.select_option("Penalty", "Lasso (L1)")
    (pin,) = sales_driver.session.state.pinned_models
    assert (pin.name, pin.config.l1_ratio) == ("1. Ridge", 0)


def test_pin_names_are_unique(sales_driver):
    session = sales_driver.session
    sales_driver.fit_target("price")
    sales_driver.click_button("Pin model")
    sales_driver.fit_target("price", features=("size", "age"), logs=("size",))
    sales_driver.click_button("Pin model")
    session.edit_state("Unpin", pinned_models=session.state.pinned_models[1:])
    sales_driver.fit_target("price", lam=3.0)
    sales_driver.click_button("Pin model")
    names = [pin.name for pin in session.state.pinned_models]
    assert names == ["2. Ridge, 2 inputs, logs", "3. Ridge, 2 inputs, logs"]


def test_project_reopens_without_its_source_file(sales_driver):
    sales_driver.fit_target("sold", degree=2, lam=3.0)
    sales_driver.click_button("Pin model")
    saved_document = sales_driver.session.state
    saved_coefficients = sales_driver.result.coefficients
    assert sales_driver.window.isWindowModified()
    sales_driver.stub_file_dialog("project.regdesk")
    sales_driver.trigger_action("Save")
    assert not sales_driver.window.isWindowModified()

    (sales_driver.directory / "table.csv").unlink()
    sales_driver.trigger_action("Close")
    entry = sales_driver.window.document_controller.list_recent_entries()[0]
    assert entry.title == "project.regdesk"
    entry.open_callback()
    sales_driver.wait_until_idle()
    assert sales_driver.session.config == saved_document.config
    assert sales_driver.session.state.pinned_models == saved_document.pinned_models
    np.testing.assert_array_equal(sales_driver.result.coefficients, saved_coefficients)


def test_unsaved_changes_block_closing_until_saved(sales_driver, qtbot):
    sales_driver.fit_target("price")
    sales_driver.stub_message_box(QMessageBox.StandardButton.Cancel)
    sales_driver.trigger_action("Quit")
    sales_driver.trigger_action("Close")
    assert sales_driver.window.isVisible()
    assert sales_driver.result

    sales_driver.stub_message_box(QMessageBox.StandardButton.Save)
    invalid_path = sales_driver.stub_file_dialog("missing directory/project.regdesk")
    sales_driver.trigger_action("Quit")
    assert sales_driver.window.isVisible()
    with raises_user_error("write_failed") as exception_info:
        save_document(sales_driver.session.state, invalid_path)
    assert sales_driver.messages[-1] == str(exception_info.value)

    path = sales_driver.stub_file_dialog("project.regdesk")
    sales_driver.trigger_action("Quit")
    qtbot.waitUntil(lambda: not sales_driver.window.isVisible())
    assert path.exists()


def test_autosave_is_recovered_after_a_crash(sales_driver, qtbot):
    controller = sales_driver.window.document_controller
    autosave_manager = controller.autosave_manager
    data_directory = sales_driver.directory / "data"
    for degree in (2, 3):
        sales_driver.fit_target("price", degree=degree)
        autosave_manager.sync_autosave()
        qtbot.waitUntil(lambda: not autosave_manager.write_runner.is_busy)
    assert not autosave_manager.find_orphaned_autosaves()  # this window holds the lock

    # A crash leaves the same files without a lock.
    for path in [*data_directory.glob("*.json"), *data_directory.glob("*.regdesk")]:
        shutil.copy2(path, path.with_name(f"unsaved-0-table{path.suffix}"))
    sales_driver.trigger_action("Close")
    entry = controller.list_recent_entries()[0]
    assert entry.title.startswith("Recover unsaved work on table, from 20")
    entry.open_callback()
    sales_driver.wait_until_idle()
    assert sales_driver.result.config.degree == 3
    assert sales_driver.window.isWindowModified()
    sales_driver.close_window()
    assert not list(data_directory.iterdir())
