"""Popups, dialogs, collapsed options, and the layout on a small screen."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QDialog, QPushButton

from regdesk.gui.read_options_dialog import ReadOptionsDialog
from regdesk.gui.scoring_dialog import ScoringDialog
from regdesk.gui.widgets import truncate_messages
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame
from tests.support.window_driver import LEFT_BUTTON


@pytest.mark.parametrize("use_keyboard", [True, False])
def test_notice_popup_closes_on_escape_or_outside_click(sales_driver, qtbot, use_keyboard):
    sales_driver.fit_target("price")
    sales_driver.window.status_bar.all_notices_button.click()
    popup = QApplication.activePopupWidget()
    if use_keyboard:
        qtbot.keyClick(popup.focusWidget() or popup, Qt.Key.Key_Escape)
    else:
        qtbot.mousePress(popup, LEFT_BUTTON, pos=QPoint(-20, -20))
    assert QApplication.activePopupWidget() is None


def test_more_options_scroll_into_view_and_are_counted_when_collapsed(sales_driver, qtbot):
    sales_driver.fit_target("price")
    fourth_control = sales_driver.find_control(QComboBox, "Row weights")
    sales_driver.click_button("More options")
    qtbot.waitUntil(lambda: not fourth_control.visibleRegion().isEmpty())
    sales_driver.click_button("Drop incomplete rows")
    sales_driver.click_button("More options")
    assert sales_driver.workspace.model_panel.more_options_button.text() == "More options (1 set)"


def test_scoring_clears_an_earlier_error_and_filters_flagged_rows(sales_driver):
    sales_driver.fit_target("price", features=tuple(MIXED_FRAME_INPUTS))
    new_rows = make_mixed_frame().dropna().head(50).reset_index(drop=True)
    path = sales_driver.stub_file_dialog("new.csv")
    new_rows[["size"]].to_csv(path, index=False)
    sales_driver.trigger_action("Score new rows…")
    assert sales_driver.window.message_bar.isVisible()

    new_rows.loc[40, "colour"] = "mauve"
    new_rows.to_csv(path, index=False)
    sales_driver.trigger_action("Score new rows…")
    assert not sales_driver.window.message_bar.isVisible()
    model = sales_driver.window.findChild(ScoringDialog).table_model
    sales_driver.click_button("Only flagged rows")
    assert [model.get_cell_text(row, 0) for row in range(model.row_count)] == ["41"]


def test_truncate_messages_counts_the_omitted_ones():
    assert truncate_messages(list("abcd")) == list("abcd")
    assert truncate_messages(list("abcdef")) == [*"abc", "There are 3 more notices."]


def test_selecting_inputs_without_a_target_posts_a_warning(sales_driver):
    sales_driver.click_button("None")
    assert "Choose what to predict" in sales_driver.messages[-1]


def test_model_controls_are_disabled_without_a_result(sales_driver):
    slider = sales_driver.workspace.lambda_control.slider
    sales_driver.fit_target("price", test_fraction=0.2, features=("nothing",))
    assert not sales_driver.show_tab("Diagnose").isEnabled()
    assert not slider.isEnabled()
    sales_driver.fit_target("price", features=("size",))
    assert sales_driver.show_tab("Diagnose").isEnabled()
    assert slider.isEnabled()


def test_lambda_buttons_are_not_truncated_on_a_small_screen(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.window.resize(960, 540)
    sales_driver.wait_until_idle()
    assert sales_driver.window.width() == 960
    for button in sales_driver.workspace.lambda_control.findChildren(QPushButton):
        assert button.width() >= button.sizeHint().width()


def test_start_page_with_many_recent_files_fits_a_small_screen(driver):
    for index in range(5):
        driver.open_frame(make_mixed_frame(20), f"{index}.csv")
    driver.trigger_action("Close")
    assert driver.window.minimumSizeHint().height() <= 540


def test_dialogs_fit_the_screen(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.trigger_action("Score new rows…")
    sales_driver.trigger_action("User guide")
    sales_driver.click_button("Reading options")
    dialogs = [dialog for dialog in sales_driver.window.findChildren(QDialog) if dialog.isVisible()]
    assert len(dialogs) == 3
    for dialog in dialogs:
        assert dialog.size().boundedTo(dialog.screen().availableSize()) == dialog.size(), dialog
        dialog.reject()


def test_closing_the_window_stops_the_preview_thread_of_an_open_dialog(sales_driver):
    sales_driver.click_button("Reading options")
    dialog = sales_driver.window.findChild(ReadOptionsDialog)
    sales_driver.close_window()
    assert not dialog.preview_runner.isRunning()


def test_data_panel_shows_its_caption_at_minimum_width(sales_driver):
    sales_driver.workspace.setSizes([1, 1000, 1])
    sales_driver.wait_until_idle()
    assert sales_driver.workspace.data_panel.target_combo.x() > 84
