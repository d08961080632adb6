"""Opening a file, selecting a target and inputs, and tuning λ."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QFileOpenEvent, QPalette
from PySide6.QtWidgets import QApplication

import regdesk
from regdesk.common.formatting import format_number
from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.config.fit_config import FitConfig
from regdesk.gui.application import FileOpenEventFilter
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.widgets import parse_number_input
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame
from tests.support.window_driver import LEFT_BUTTON


@pytest.mark.parametrize("target", ["price", "sold"])
def test_dropping_a_file_and_selecting_a_target_fits_a_model(driver, target):
    table_path = driver.directory / "table.csv"
    make_mixed_frame().to_csv(table_path, index=False)
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(table_path)])
    modifiers = Qt.KeyboardModifier.NoModifier
    driver.window.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, modifiers)
    )
    driver.wait_until_idle()
    driver.fit_target(target)
    driver.assert_matches_api_fit(target)

    export_path = driver.stub_file_dialog("coefficients.csv")
    driver.export_result(".csv")
    driver.wait_until_idle()
    exported = pd.read_csv(export_path, index_col="term").coefficient.drop("(intercept)")
    assert exported.map(format_number).to_dict() == driver.read_coefficients()


def test_file_open_event_opens_the_file(driver, application):
    application.installEventFilter(FileOpenEventFilter(driver.window))
    application.sendEvent(application, QFileOpenEvent(str(EXAMPLE_DATASETS["curve"].path)))
    driver.wait_until_idle()
    assert driver.session.state.loaded_table.table.name == "curve"


@pytest.mark.parametrize("name", ["houses", "churn", "curve", "boundary"])
def test_examples_open_from_the_start_page(driver, name):
    driver.window.start_page.example_buttons[name].click()
    driver.wait_until_idle()
    assert driver.show_tab("Tune").verdict_banner.verdict.finding == "balanced"
    assert not driver.window.isWindowModified()


@pytest.mark.parametrize("control", ["slider", "chart"])
def test_drag_shows_previews_then_commits_one_undo_step(sales_driver, control):
    session = sales_driver.session
    sales_driver.fit_target("price")
    tab = sales_driver.show_tab("Tune")
    initial_coefficients = sales_driver.read_coefficients()
    initial_path = sales_driver.result.validated_path
    initial_step_count = session.undo_stack.count()
    widget = tab.error_chart.viewport() if control == "chart" else None
    with sales_driver.drag_lambda(0.3, 0.5, 0.75, widget=widget):
        lam = session.displayed_result.lam
        assert not session.displayed_result.is_exact
        assert sales_driver.read_coefficients() != initial_coefficients
        assert tab.error_chart.figure.dynamic_marks[-1].value == lam
        assert tab.path_chart.figure.dynamic_marks[-1].value == lam
        assert tab.verdict_banner.verdict.finding == "under-fitting"
    sales_driver.assert_matches_api_fit("price", lam=lam)
    assert sales_driver.result.validated_path is initial_path
    assert session.undo_stack.count() == initial_step_count + 1
    sales_driver.trigger_action("Undo")
    assert sales_driver.read_coefficients() == initial_coefficients
    sales_driver.trigger_action("Redo")
    assert sales_driver.result.lam == lam


def test_lambda_is_set_by_text_rule_or_arrow_key(sales_driver, qtbot):
    lambda_control = sales_driver.workspace.lambda_control
    sales_driver.fit_target("price")
    for text, lam in (("0", 0), ("2,5", 2.5), ("1e3", 1000)):
        sales_driver.type_text("λ", text)
        sales_driver.assert_matches_api_fit("price", lam=lam)
    for text, code in (
        ("-1", "invalid_option"),
        ("abc", "invalid_number"),
        ("1,000", "ambiguous_number"),
    ):
        sales_driver.type_text("λ", text)
        with raises_user_error(code) as exception_info:
            FitConfig.parse_options(target="price", lam=parse_number_input(text))
        assert sales_driver.messages[-1] == exception_info.value.format_message(OPTION_LABELS)
        assert lambda_control.lambda_edit.text() == "1000"
    sales_driver.click_button("Simplest (1 SE)")
    sales_driver.assert_matches_api_fit("price", lam="1se")
    one_se_lambda = sales_driver.result.lam
    qtbot.keyClick(lambda_control.slider, Qt.Key.Key_Right)
    sales_driver.wait_until_idle()
    assert one_se_lambda < sales_driver.result.lam < 1.5 * one_se_lambda


def test_checkboxes_select_the_inputs(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.click_button("None")
    with raises_user_error("no_inputs") as exception_info:
        regdesk.fit(make_mixed_frame(), "price", features=[])
    assert sales_driver.session.fit_error == exception_info.value.format_message(OPTION_LABELS)
    for name in ("age", "colour"):
        sales_driver.toggle_input(name)
    sales_driver.assert_matches_api_fit("price", features=["age", "colour"])


def test_coefficients_are_rescaled_and_sorted(sales_driver):
    sales_driver.fit_target("sold")
    sales_driver.select_option("Scale of θ", "Odds per SD")
    sales_driver.workspace.coefficient_panel.table_view.horizontalHeader().sectionClicked.emit(2)
    fresh_fit = regdesk.fit(sales_driver.directory / "table.csv", "sold")
    odds_ratios = np.exp(fresh_fit.scaled_coefficients).sort_values(ascending=False, kind="stable")
    expected = list(odds_ratios.map(format_number).items())
    assert list(sales_driver.read_coefficients().items()) == expected


def test_hovering_over_a_curve_selects_its_coefficient_row(sales_driver, qtbot):
    sales_driver.fit_target("price")
    chart = sales_driver.show_tab("Tune").path_chart
    curve = chart.figure.static_marks[-1]
    qtbot.mouseMove(chart.viewport(), sales_driver.map_to_pixel(chart, curve.x[80], curve.y[80]))
    sales_driver.wait_until_idle()
    table_view = sales_driver.workspace.coefficient_panel.table_view
    assert table_view.selectionModel().selectedRows()[0].data() == curve.name


def test_theme_applies_to_charts_and_palette(sales_driver):
    sales_driver.fit_target("price")
    chart = sales_driver.show_tab("Tune").error_chart
    for action_name, is_dark in (("Dark theme", True), ("Light theme", False)):
        sales_driver.trigger_action(action_name)
        assert (chart.grab().toImage().pixelColor(2, 40).lightness() < 100) == is_dark
        assert (QApplication.palette().color(QPalette.ColorRole.Base).lightness() < 100) == is_dark
