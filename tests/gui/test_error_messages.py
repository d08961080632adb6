"""How the window words, shows and logs errors."""

from dataclasses import fields

import pytest
from PySide6.QtWidgets import QWidget

import regdesk
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ReadOptions
from regdesk.gui import error_reporting
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.widgets import parse_number_input
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame


def test_every_option_has_a_label():
    option_names = [*(field.name for field in fields(FitConfig)), *ReadOptions.__struct_fields__]
    assert sorted(OPTION_LABELS) == sorted(option_names)


def test_labels_match_the_controls(sales_driver):
    sales_driver.fit_target("sold")
    sales_driver.show_tab("Prepare")
    sales_driver.show_tab("Diagnose")
    sales_driver.click_button("Reading options", parent=sales_driver.workspace)
    names = {widget.accessibleName() for widget in sales_driver.window.findChildren(QWidget)}
    options_without_a_dedicated_widget = {
        *("where", "features", "degrees", "logs", "splines", "penalty_factors", "lambdas", "step"),
        *("fold_column", "group_column", "time_column", "kinds", "rename", "level_order"),
        *("increasing", "decreasing", "bounds"),  # in the column's menu
    }
    unmatched = {option for option, label in OPTION_LABELS.items() if label not in names}
    assert unmatched <= options_without_a_dedicated_widget


def test_invalid_edit_cites_the_control_labels(sales_driver):
    sales_driver.fit_target("price", l1_ratio=1.0)
    sales_driver.session.edit_config("Solver", solver="gd")
    (message,) = sales_driver.messages
    assert "Solver" in message and "L1 ratio ρ" in message and "`" not in message
    assert sales_driver.session.config.solver == "auto"


def test_worker_error_cites_the_control_label(sales_driver):
    sales_driver.fit_target("sold", log_target=True)
    message = sales_driver.workspace.status_banner.message_label.text()
    assert "Log of the target" in message and "`" not in message


def test_errors_leave_the_document_intact(driver):
    frame = make_mixed_frame().assign(flat=1)
    driver.open_frame(frame)
    driver.fit_target("price", degree=2)
    previous_result = driver.result
    previous_coefficients = driver.read_coefficients()

    driver.fit_target("flat")
    with raises_user_error("constant_target", column_name="flat") as fit_error:
        regdesk.fit(frame, "flat")
    assert driver.workspace.status_banner.message_label.text() == str(fit_error.value)
    assert not driver.window.window_actions.export_button.isEnabled()
    driver.click_button("Undo", parent=driver.workspace)

    path = driver.stub_file_dialog("absent.csv")
    driver.trigger_action("Open…")
    with raises_user_error("file_not_found") as read_error:
        regdesk.read_table(path)
    assert driver.messages[-1] == str(read_error.value)
    assert driver.read_coefficients() == previous_coefficients
    assert driver.result is previous_result
    assert driver.session.is_result_current


def test_read_error_names_the_file(driver):
    driver.stub_file_dialog("picture.csv").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\0")
    driver.trigger_action("Open…")
    assert "picture.csv" in driver.window.message_bar.message_label.text()


def test_unexpected_errors_are_logged_with_rotation(tmp_path, monkeypatch):
    monkeypatch.setattr(error_reporting, "get_data_directory", lambda: tmp_path)
    monkeypatch.setattr(error_reporting, "MAX_LOG_BYTES", 2000)
    log_path = tmp_path / "errors.log"
    for index in range(100):
        with pytest.raises(KeyError) as exception_info:
            raise KeyError(index)
        message = error_reporting.report_error(exception_info.value)
    assert str(log_path) in message and "KeyError" not in message
    log_text = log_path.read_text(encoding="utf-8")
    assert "Traceback" in log_text and log_text.endswith("KeyError: 99\n")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 5000


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2,5", 2.5), ("0,125", 0.125), ("-0,125", -0.125), ("1,234.5", 1234.5), ("−1 000", -1000)],
)
def test_number_input_accepts_either_decimal_mark(text, expected):
    assert parse_number_input(text) == expected


@pytest.mark.parametrize(("text", "code"), [("1,000", "ambiguous_number"), ("x", "invalid_number")])
def test_number_input_rejects_ambiguous_and_invalid_text(text, code):
    with raises_user_error(code, text=text):
        parse_number_input(text)
