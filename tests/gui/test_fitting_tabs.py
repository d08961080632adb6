"""The Fit, Training and Select tabs."""

import numpy as np
import pandas as pd
import pytest

import regdesk
from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.gui.panels.coefficient_panel import PENALTY_FACTOR_COLUMN
from regdesk.gui.tabs.selection_tab import SELECTION_BIAS_MESSAGE
from regdesk.plotting.marks import LineMark, SegmentMark
from tests.support.frames import MIXED_FRAME_INPUTS


def open_example(driver, name):
    """Open the example dataset `name` in the window, and return its data frame."""
    driver.window.document_controller.open_example(EXAMPLE_DATASETS[name])
    driver.wait_until_idle()
    return regdesk.read_table(EXAMPLE_DATASETS[name].path).frame


def get_first_mark(chart, mark_type=LineMark):
    return next(mark for mark in chart.figure.dynamic_marks if isinstance(mark, mark_type))


def test_large_penalty_factors_reduce_quartic_to_parabola(driver):
    frame = open_example(driver, "curve")
    driver.select_option("Curves", "Degree 4")
    driver.type_text("λ", "1")
    chart = driver.show_tab("Fit").charts[0]
    panel = driver.workspace.coefficient_panel
    for term_index, factor in enumerate(("0", "0", "1e9", "1e9")):
        row_index = panel.table_model.term_order.index(term_index)
        driver.type_in_cell(panel.table_view, row_index, PENALTY_FACTOR_COLUMN, factor)
    curve = get_first_mark(chart)
    parabola = np.polyval(np.polyfit(frame.x, frame.y, 2), curve.x)
    np.testing.assert_allclose(curve.y, parabola, atol=1e-5)


def test_curve_updates_during_drag_and_then_matches_predictions(driver):
    frame = open_example(driver, "curve")
    chart = driver.show_tab("Fit").charts[0]
    with driver.drag_lambda(0.6, 0.98):
        assert np.ptp(get_first_mark(chart).y) < 1
    with driver.drag_lambda(0.5, 0.2):
        assert np.ptp(get_first_mark(chart).y) > 5
    curve = get_first_mark(chart)
    api_result = regdesk.fit(frame, "y", degree=12, lam=driver.result.lam)
    np.testing.assert_allclose(curve.y, api_result.predict(pd.DataFrame({"x": curve.x})), rtol=1e-6)


def test_decision_boundary_has_probability_one_half(driver):
    frame = open_example(driver, "boundary")
    boundary = get_first_mark(driver.show_tab("Fit").charts[0], SegmentMark)
    points = pd.DataFrame({"heat": boundary.x.ravel(), "pressure": boundary.y.ravel()})
    api_result = regdesk.fit(frame, **EXAMPLE_DATASETS["boundary"].fit_options)
    probabilities = api_result.predict_proba(points)
    assert len(probabilities) > 100
    np.testing.assert_allclose(probabilities, 0.5, atol=2e-3)


@pytest.mark.parametrize("target", ["price", "sold", "grade"])
@pytest.mark.parametrize(
    "features", [MIXED_FRAME_INPUTS, MIXED_FRAME_INPUTS[:2], ["colour"], ["day"]], ids=len
)
def test_fit_tab_updates_with_lambda_for_each_input_type(sales_driver, target, features):
    sales_driver.fit_target(target, features=tuple(features), interactions=True)
    tab = sales_driver.show_tab("Fit")
    input_names = [tab.input_combo.itemText(index) for index in range(tab.input_combo.count())]
    chart = tab.charts[1 if input_names else 0]
    for input_name in input_names or [None]:
        if input_name:
            sales_driver.select_option("Input", input_name)
        with sales_driver.drag_lambda(0.1):
            first_image = chart.grab().toImage()
        with sales_driver.drag_lambda(0.7):
            assert chart.grab().toImage() != first_image


def test_descent_can_be_paused_stepped_and_restarted(sales_driver):
    sales_driver.fit_target("sold", features=("size", "age"), lam=1.0)
    tab = sales_driver.show_tab("Training")
    sales_driver.click_button("Watch gradient descent")
    sales_driver.qtbot.waitUntil(lambda: tab.descent_player.step_index > 0)
    sales_driver.click_button("Pause")
    sales_driver.click_button("Restart")
    assert "J = 0.69315 + 0 =" in tab.cost_values_label.text()
    for _ in range(3):
        sales_driver.click_button("Step")
    expected_costs = sales_driver.result.descent.cost_history[:4]
    np.testing.assert_array_equal(get_first_mark(tab.descent_charts[0]).y, expected_costs)
    sales_driver.click_button("Pause")  # the same button resumes the playback
    sales_driver.qtbot.waitUntil(lambda: tab.descent_player.is_at_end, timeout=60_000)
    assert get_first_mark(tab.descent_charts[1]).y[-1] <= 1e-6


def test_divergence_is_reported_and_suggested_rate_converges(sales_driver):
    sales_driver.fit_target("price", features=("size", "age"))
    sales_driver.select_option("Solver", "Gradient descent")
    sales_driver.type_text("Rate α", "5")
    status_label = sales_driver.window.status_bar.solver_status_label
    score_panel = sales_driver.workspace.score_panel
    assert "diverged" in sales_driver.show_tab("Training").convergence_banner.message_label.text()
    assert "diverged" in status_label.text()
    assert "for the exact solution" in score_panel.validation_method_label.text()
    sales_driver.click_button("Use that rate")
    assert "converged in" in status_label.text()


@pytest.mark.parametrize("strategy", ["Forward steps", "Backward steps", "Search"])
def test_clicked_step_is_selected_and_can_be_edited(sales_driver, strategy):
    sales_driver.fit_target("price", features=tuple(MIXED_FRAME_INPUTS[:4]))
    sales_driver.select_option("Selection", strategy)
    workspace = sales_driver.workspace
    tab = workspace.show_tab("Select")
    selection = sales_driver.result.validated_path.selection
    assert selection.validation_method in workspace.score_panel.validation_method_label.text()
    step_index = 2 if selection.selected_step_index == 1 else 1
    sales_driver.click_chart(tab.chart, step_index, np.sqrt(selection.steps[step_index].error))
    assert sales_driver.result.validated_path.selection.selected_step_index == step_index
    term_names = workspace.coefficient_panel.table_model.term_names
    sales_driver.click_button("Edit this model")
    assert sales_driver.session.config.select is None
    assert workspace.coefficient_panel.table_model.term_names == term_names


def test_editing_search_result_opens_tune_tab_and_reports_selection_bias(sales_driver):
    sales_driver.fit_target("price", features=("size", "age"), select="auto")
    sales_driver.click_button("Edit this model")
    tab_widget = sales_driver.workspace.tab_widget
    assert tab_widget.tabText(tab_widget.currentIndex()) == "Tune"
    assert sales_driver.messages[-1] == SELECTION_BIAS_MESSAGE
