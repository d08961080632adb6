"""The window shows each automatic decision, and one click changes it."""

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QFrame

from regdesk.gui.workspace import TAB_NAMES
from tests.support.assertions import get_notice
from tests.support.datasets import load_dataset
from tests.support.decision_frames import make_entity_frame, make_rare_outcome_frame
from tests.support.frames import make_mixed_frame


@pytest.fixture
def entity_driver(driver):
    driver.open_frame(make_entity_frame())
    driver.fit_target("y")
    return driver


def read_option(driver, name):
    return driver.find_control(QComboBox, name).currentText()


@pytest.mark.parametrize("from_popup", [False, True])
def test_notice_button_applies_one_undoable_edit(entity_driver, from_popup):
    driver, parent = entity_driver, None
    config = driver.session.config
    assert read_option(driver, "Validation") == "Auto: by patient_id"
    if from_popup:
        driver.window.statusBar().all_notices_button.click()
        parent = driver.window.statusBar().findChild(QFrame, "popup")
    assert driver.find_control(QAbstractButton, "Use random folds", parent).isVisible()
    driver.click_button("Use random folds", parent=parent)
    assert driver.session.config == config.replace_fields(validation="random")
    assert read_option(driver, "Validation") == "Random"
    driver.trigger_action("Undo")
    assert driver.session.config == config


def test_fold_count_keeps_detected_groups(entity_driver):
    entity_driver.select_option("Folds", "5 folds")
    assert entity_driver.result.design.validation_label == "5 folds by patient_id"
    entity_driver.select_option("Validation", "By group")
    assert entity_driver.session.config.group_column == "patient_id"


def test_known_entity_score_is_in_score_panel(entity_driver):
    note_label = entity_driver.workspace.score_panel.note_label
    assert note_label.isVisible()
    assert "patient_id" in note_label.text()


@pytest.mark.parametrize("is_fit_finished", [False, True])
def test_entity_is_not_an_input_after_other_columns_change(driver, is_fit_finished):
    driver.open_frame(make_entity_frame())
    driver.select_option("Predict", "y", wait=is_fit_finished)
    model = driver.workspace.data_panel.column_model
    model.set_inputs_enabled(["b"], False)
    model.set_inputs_enabled(model.column_names, True)
    driver.wait_until_idle()
    assert driver.result.design.sample.input_names == ["a", "b", "c"]
    assert model.column_roles["patient_id"] == "the group column"
    model.set_inputs_enabled(["patient_id"], True)
    driver.wait_until_idle()
    assert "patient_id" in driver.result.design.sample.input_names


def test_frequency_weights_keep_table_rows(driver):
    driver.open_frame(load_dataset("datasets::UCBAdmissions")[["Admit", "Gender", "Dept", "Freq"]])
    driver.fit_target("Admit", weights="Freq")
    row_count_label = driver.window.statusBar().row_count_label
    assert row_count_label.text() == "24 of 24 rows used, as 4,526 observations"
    assert read_option(driver, "Weights are") == "Auto: counts"
    driver.session.edit_config("Set up", excluded=(1,), test_fraction=0.2)
    driver.wait_until_idle()
    assert row_count_label.text().startswith("23 of 24 rows")
    notice = get_notice(driver.result.design.notices, "test_rows_held_out")
    assert len(set(notice.row_indices)) == len(notice.row_indices)
    for tab_name in TAB_NAMES:
        tab = driver.show_tab(tab_name)
    assert [tab.table_model.is_row_used(index) for index in range(24)] == [False] + [True] * 23
    driver.select_option("Weights are", "Importance")
    assert not driver.result.design.training_size.is_expanded


def test_missing_code_is_restored_by_notice_or_checkbox(driver):
    frame = make_mixed_frame()
    frame.loc[:20, "age"] = -999
    driver.open_frame(frame)
    driver.fit_target("price")
    driver.click_button("Use as typed")
    assert driver.session.config.keep_extremes
    driver.click_button("Use extreme values as typed")
    assert not driver.session.config.keep_extremes


def test_rare_outcome_leads_with_auc_and_offers_threshold(driver):
    driver.open_frame(make_rare_outcome_frame())
    driver.fit_target("y")
    score_labels = driver.workspace.score_panel.score_labels
    assert [labels.name.text() for labels in score_labels] == ["AUC", "Caught", "Cost"]
    assert driver.session.config.threshold == 0.5
    assert driver.show_tab("Diagnose").threshold_panel.cost_edits[1].text() != "1"
    status_bar = driver.window.statusBar()
    driver.click_button(get_notice(status_bar.notices, "threshold_suggested").undo.label)
    assert float(score_labels[1].validation.text().removesuffix("%")) > 50
    assert not status_bar.option_change_button.isVisible()


def test_new_column_is_not_an_input_after_reload(entity_driver):
    driver, frame = entity_driver, make_entity_frame()
    driver.trigger_action("Pin model")
    frame.assign(leak=2 * frame.y).to_csv(driver.directory / "table.csv", index=False)
    driver.trigger_action("Reload from disk")
    assert driver.result.design.sample.input_names == ["a", "b", "c"]
    assert driver.session.state.pinned_models[0].config.features == ("a", "b", "c")
    assert "leak" in driver.messages[-1]
    driver.stub_file_dialog("work.regdesk")
    driver.click_button("Add to the inputs")
    assert driver.result.design.sample.input_names == ["a", "b", "c", "leak"]
    for action_name in ("Undo", "Save", "Open…"):
        driver.trigger_action(action_name)
    assert "leak" in driver.result.table.frame
    assert driver.result.design.sample.input_names == ["a", "b", "c"]
