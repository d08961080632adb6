"""Writing, editing and removing formula columns, and the list of the recipe's steps."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from regdesk.gui.prepare.formula_edit import find_partial_name
from regdesk.gui.prepare.prepare_tab import PrepareTab
from regdesk.gui.table_reloader import TableReloader


def add_column(driver, name, formula):
    driver.trigger_action("New column")
    driver.type_text("Column name", name, wait=False)
    driver.type_text("Formula", formula)
    return driver.window.findChild(PrepareTab)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1 + si", "si"), ("log([Lot A", "[Lot A"), ("[a b]", ""), ('x = "re', ""), ("2e", "")],
)
def test_partial_name_is_found_outside_text_and_numbers(text, expected):
    assert find_partial_name(text) == expected


def test_formula_is_completed_previewed_and_added_as_one_undo_step(sales_driver):
    driver = sales_driver
    driver.fit_target("price", features=("size", "age"))
    driver.trigger_action("New column")
    tab = driver.window.findChild(PrepareTab)
    edit = tab.formula_editor.formula_edit
    for typed_text in ("sq", "si"):
        driver.qtbot.keyClicks(edit, typed_text)
        driver.qtbot.keyClick(edit.popup, Qt.Key.Key_Tab)
    driver.qtbot.keyClicks(edit, " - 20)")
    assert edit.text() == "sqrt(size - 20)"
    driver.wait_until_idle()
    undefined_count = (driver.result.table.frame["size"] < 20).sum()
    assert tab.profile_view.profile.missing_count == undefined_count
    assert f"undefined in {undefined_count} rows" in tab.formula_editor.status_label.text()
    assert not driver.session.config.derive
    driver.type_text("Column name", "root")
    driver.click_button("Apply", parent=tab)
    derive = {"root": "sqrt(size - 20)"}
    driver.assert_matches_api_fit("price", derive=derive, features=["size", "age", "root"])
    assert tab.profile_view.profile.effect is not None
    driver.trigger_action("Undo")
    driver.assert_matches_api_fit("price", features=["size", "age"])


def test_invalid_formula_is_marked_and_kept(sales_driver):
    driver = sales_driver
    driver.fit_target("price")
    editor = add_column(driver, "ratio", "size / agge + 1").formula_editor
    assert not driver.session.config.derive
    driver.profile_column("age")
    driver.show_tab("Tune")
    driver.trigger_action("New column")
    assert editor.formula_edit.text() == "size / agge + 1"
    assert editor.formula_edit.error_span == range(7, 11)
    assert "age" in editor.status_label.text()

    driver.type_text("Formula", "size / age")
    add_column(driver, "double", "2 * ratio")
    driver.profile_column("ratio")
    driver.type_text("Formula", "1 + double")
    assert editor.formula_edit.error_span == range(4, 10)
    assert driver.session.config.derive["ratio"] == "size / age"


def test_formula_column_can_be_target_weight_and_filter(sales_driver):
    driver = sales_driver
    derive = {"unit": "price / size", "w": "sqrt(size)", "band": 'if(age < 30, "new", "old")'}
    for name, formula in derive.items():
        add_column(driver, name, formula)
    assert driver.session.config is None
    driver.fit_target("unit")
    driver.select_option("Row weights", "w")
    table_tab = driver.show_tab("Table")
    assert table_tab.table_model.headers[-3:] == tuple(derive)
    driver.select_option("Column", "band", parent=table_tab)
    driver.type_text("Value", "old")
    driver.assert_matches_api_fit("unit", derive=derive, weights="w", where=["band = old"])


def test_column_computed_from_target_is_added_unticked(sales_driver):
    driver = sales_driver
    driver.fit_target("price")
    add_column(driver, "unit", "price / size")
    assert driver.session.is_result_current
    assert "unit" not in driver.result.design.sample.input_names
    assert driver.find_control(QComboBox, "Predict").findText("unit") >= 0
    driver.toggle_input("unit")
    assert "leak" in driver.session.fit_error


@pytest.mark.parametrize("target", ["price", None])
def test_recipe_survives_renaming_reloading_and_saving(sales_driver, target):
    driver, session = sales_driver, sales_driver.session
    if target:
        driver.fit_target(target)
    add_column(driver, "ratio", "size / age")
    add_column(driver, "double", "2 * ratio")
    session.edit_config("Set up", bins={"ratio": 3})
    driver.profile_column("ratio")
    driver.type_text("Column name", "rate")
    driver.click_button("Apply")
    TableReloader(session).rename_column("size", "floor area")
    driver.trigger_action("Reload from disk")
    project_path = driver.stub_file_dialog("project.regdesk")
    driver.trigger_action("Save")
    driver.window.document_controller.open_file(project_path)
    driver.wait_until_idle()
    assert session.editable_config.derive == {"rate": "[floor area] / age", "double": "2 * rate"}
    assert session.editable_config.bins == {"rate": 3}
    assert session.is_result_current == bool(target)


def test_recipe_list_edits_and_removes_steps(sales_driver):
    driver, session = sales_driver, sales_driver.session
    derive = {"double": "2 * ratio", "ratio": "size / age"}
    driver.fit_target("price", derive=derive, bins={"double": 3, "size": 4})
    tab = driver.show_tab("Prepare")
    steps = tab.recipe_list
    driver.click_button("Recipe")
    assert [entry.column_name for entry in steps.entries] == ["ratio", "double", "double", "size"]
    driver.click_button("Remove step")
    assert "the formula of double" in driver.messages[-1]
    steps.table_view.selectRow(1)
    driver.click_button("Remove step")
    assert (session.config.derive, session.config.bins) == ({"ratio": "size / age"}, {"size": 4})
    driver.click_button("Edit step")
    assert tab.profile_view.isVisible()
    assert tab.profile_view.profile.name == "size"
    driver.trigger_action("Undo")
    assert len(steps.entries) == 4
