"""The Diagnose, Explain and What if tabs."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

import regdesk
from regdesk.analysis.evaluation import validate_misclassification_cost
from regdesk.common.formatting import format_number, format_percent
from regdesk.common.progress import report_progress
from regdesk.gui.session import VIEW_CANCELLED_MESSAGE
from regdesk.gui.tabs.diagnose_tab import MULTICLASS_NOTE
from regdesk.gui.tabs.scenario_inputs import RESPONSE_CURVE_COLUMN, VALUE_COLUMN
from regdesk.plotting.marks import ConfusionMatrixMark
from regdesk.plotting.scatter import ScatterMark
from tests.support.assertions import get_notice, raises_user_error
from tests.support.frames import MIXED_FRAME_INPUTS, make_mixed_frame

FEATURES = tuple(MIXED_FRAME_INPUTS)


def fit_with_api(target, features=FEATURES, **options):
    return regdesk.fit(make_mixed_frame(), target, features=features, **options)


def get_displayed_scores(tab):
    return {
        name.text(): value.text() for name, value, _ in tab.score_bar.score_labels if name.text()
    }


def list_chart_titles(tab):
    return [chart.figure.title for chart in tab.charts if chart.isVisible()]


def get_last_mark(chart, mark_type):
    return [mark for mark in chart.figure.dynamic_marks if isinstance(mark, mark_type)][-1]


def test_residuals_update_with_lambda(sales_driver):
    sales_driver.fit_target("price", features=FEATURES)
    tab = sales_driver.show_tab("Diagnose")
    expected_error = fit_with_api("price").scores.validation["MAE"]
    assert get_displayed_scores(tab)["MAE"] == format_number(expected_error)
    assert all("out of fold" in title for title in list_chart_titles(tab))
    initial_residuals = get_last_mark(tab.charts[0], ScatterMark).y
    with sales_driver.drag_lambda(0.5, 0.95):
        assert get_last_mark(tab.charts[0], ScatterMark).y.std() > 1.3 * initial_residuals.std()
    points = get_last_mark(tab.charts[0], ScatterMark)
    expected_rows = fit_with_api("price", lam=sales_driver.result.lam).diagnose().rows
    np.testing.assert_allclose(points.y, expected_rows.residual[points.keys + 1])


def test_clicked_influential_row_can_be_excluded(driver):
    frame = make_mixed_frame()
    frame.loc[41, "price"] = 500
    driver.open_frame(frame)
    driver.fit_target("price", features=FEATURES)
    chart = driver.show_tab("Diagnose").charts[0]
    driver.click_button("Influence")
    driver.click_chart(chart, 42, get_last_mark(chart, ScatterMark).y.max())
    assert driver.workspace.show_tab("Table").table_model.row_count == 1
    driver.click_button("Exclude row")
    assert driver.result.config.excluded == (42,)
    notice = get_notice(driver.result.design.notices, "rows_excluded_by_number")
    assert list(notice.row_indices) == [41]
    driver.trigger_action("Undo")
    assert driver.result.config.excluded == ()


def test_test_rows_are_labeled_and_hidden_during_drag(sales_driver):
    sales_driver.fit_target("price", features=FEATURES, test_fraction=0.2)
    tab = sales_driver.show_tab("Diagnose")
    sales_driver.select_option("Judged on", "Test rows")
    expected_error = fit_with_api("price", test_fraction=0.2).scores.test["RMSE"]
    assert get_displayed_scores(tab)["RMSE"] == format_number(expected_error)
    assert all("test rows" in title for title in list_chart_titles(tab))
    with sales_driver.drag_lambda(0.4, 0.6):
        assert all("out of fold" in title for title in list_chart_titles(tab))


def test_threshold_drag_is_one_undo_step_and_is_exported(sales_driver):
    sales_driver.fit_target("sold", features=FEATURES)
    panel = sales_driver.show_tab("Diagnose").threshold_panel
    undo_count = sales_driver.session.undo_stack.count()
    initial_counts = get_last_mark(panel.confusion_chart, ConfusionMatrixMark).weighted_counts
    with sales_driver.drag_lambda(0.5, 0.3, widget=panel.threshold_chart.viewport()):
        dragged_counts = get_last_mark(panel.confusion_chart, ConfusionMatrixMark).weighted_counts
        assert dragged_counts[:, 1].sum() > initial_counts[:, 1].sum()
    threshold = sales_driver.result.config.threshold
    expected_counts = fit_with_api("sold", threshold=threshold).diagnose().confusion
    np.testing.assert_array_equal(dragged_counts, expected_counts)
    assert sales_driver.session.undo_stack.count() == undo_count + 1

    model_path = sales_driver.stub_file_dialog("model.json")
    sales_driver.window.window_actions.export_controller.export_result(".json")
    sales_driver.wait_until_idle()
    model, frame = regdesk.load_model(model_path), make_mixed_frame()
    assert ((model.predict(frame) == "yes") == (model.predict_proba(frame) >= threshold)).all()


def test_misclassification_costs_determine_threshold(sales_driver):
    sales_driver.fit_target("sold", features=FEATURES)
    sales_driver.show_tab("Diagnose")
    sales_driver.type_text("Cost of a miss", "5")
    sales_driver.click_button("Use least cost")
    expected_threshold = fit_with_api("sold").diagnose().best_threshold(1, 5)
    assert sales_driver.result.config.threshold == expected_threshold < 0.4
    sales_driver.type_text("Cost of a miss", "-2")
    sales_driver.type_text("Threshold", "35%")
    with raises_user_error("invalid_misclassification_cost", value=-2) as exception_info:
        validate_misclassification_cost(-2.0)
    assert sales_driver.messages == [str(exception_info.value)]
    assert sales_driver.result.config.threshold == 0.35


def test_multiclass_model_has_curves_per_class_and_no_threshold(sales_driver):
    sales_driver.fit_target("grade", features=FEATURES)
    tab = sales_driver.show_tab("Diagnose")
    assert get_last_mark(tab.charts[0], ConfusionMatrixMark).weighted_counts.shape == (3, 3)
    assert tab.note_label.text() == MULTICLASS_NOTE
    sales_driver.click_button("Curves")
    sales_driver.select_option("Class", "For grade = C")
    assert len(list_chart_titles(tab)) == 4
    assert tab.charts[0].figure.y_axis.label == "Recall of C"


def test_importance_and_descriptions_match_api(sales_driver):
    sales_driver.fit_target("price", features=FEATURES)
    tab = sales_driver.show_tab("Explain")
    importance = fit_with_api("price").importance
    assert list(tab.chart.figure.y_axis.category_names[::-1]) == importance.index.tolist()
    assert tab.table_model.get_cell_text(0, 0) == importance.sentence.iloc[0]
    with sales_driver.drag_lambda(0.5, 0.95):
        assert tab.table_model.get_cell_text(0, 0) != importance.sentence.iloc[0]


def test_uncertainty_page_matches_api_and_names_methods(sales_driver):
    sales_driver.fit_target("price", features=FEATURES[:4], l1_ratio=1.0)
    tab = sales_driver.show_tab("Explain")
    sales_driver.click_button("Uncertainty")
    expected_row = fit_with_api("price", FEATURES[:4], l1_ratio=1).bootstrap().loc["size"]
    row = [tab.table_model.get_cell_text(0, column_index) for column_index in range(5)]
    assert row == ["size", *map(format_number, expected_row.iloc[:3]), "100%"]
    assert "200 resamples of rows" in tab.note_label.text()
    assert "Std. error" not in tab.table_model.headers
    sales_driver.session.edit_config("λ", lam=0.0)
    sales_driver.wait_until_idle()
    assert "Std. error" in tab.table_model.headers
    assert "classical" in tab.note_label.text()


def test_bootstrap_can_be_canceled(sales_driver):
    sales_driver.fit_target("sold", features=FEATURES)
    tab = sales_driver.show_tab("Explain")
    sales_driver.click_button("Uncertainty", wait=False)
    sales_driver.trigger_action("Cancel the running work")
    assert "cancelled" in tab.note_label.text()
    assert tab.table_model.headers == ("Term", "θ")


def test_what_if_starts_from_table_row(sales_driver):
    sales_driver.fit_target("price", features=FEATURES)
    tab = sales_driver.show_tab("What if")
    api_result = fit_with_api("price")
    row = make_mixed_frame().iloc[[6]]
    sales_driver.type_text("Start from row", "7")
    size_index = tab.input_model.input_names.index("size")
    sales_driver.type_in_cell(tab.table_view, size_index, VALUE_COLUMN, "900")
    expected = api_result.predict_interval(row.assign(size=900)).iloc[0]
    assert tab.prediction_label.text() == format_number(expected.prediction)
    expected_interval = f"{format_number(expected.low)} to {format_number(expected.high)}"
    assert tab.interval_label.text() == expected_interval
    assert "extrapolation" in tab.input_model.get_cell_tooltip(size_index, VALUE_COLUMN)

    with sales_driver.drag_lambda(0.5, 0.95):
        assert tab.prediction_label.text() != format_number(expected.prediction)
    assert tab.input_model.get_cell_text(size_index, VALUE_COLUMN) == "900"
    sales_driver.click_button("Reset")
    expected_prediction = api_result.at(sales_driver.result.lam).predict(row)[0]
    assert tab.prediction_label.text() == format_number(expected_prediction)

    sales_driver.type_text("Start from row", "301")
    sales_driver.type_in_cell(tab.table_view, size_index, VALUE_COLUMN, "big")
    row_message, value_message = sales_driver.messages
    assert "1 to 300" in row_message
    assert "not a number" in value_message


def test_what_if_inputs_respond_to_mouse_and_keyboard(sales_driver):
    sales_driver.fit_target("sold", features=FEATURES)
    tab = sales_driver.show_tab("What if")
    size_index, color_index = map(tab.input_model.input_names.index, ("size", "colour"))

    def get_size():
        return float(tab.input_model.get_cell_text(size_index, VALUE_COLUMN))

    sales_driver.click_cell(tab.table_view, size_index, RESPONSE_CURVE_COLUMN)
    clicked_size = get_size()
    sizes = make_mixed_frame()["size"]
    assert clicked_size == pytest.approx((sizes.min() + sizes.max()) / 2, rel=0.1)
    sales_driver.qtbot.keyClick(tab.table_view, Qt.Key.Key_Left)
    assert get_size() < clicked_size
    with sales_driver.drag_lambda(0.5, 0.3, widget=tab.chart.viewport()):
        pass
    sales_driver.click_cell(tab.table_view, color_index, VALUE_COLUMN)
    sales_driver.select_option("Value", "blue", parent=tab)
    assert not any(combo.isVisible() for combo in tab.findChildren(QComboBox))
    expected = fit_with_api("sold").what_if({"size": get_size(), "colour": "blue"})
    assert tab.prediction_label.text() == format_percent(expected.prediction)
    assert "bootstrap" in tab.interval_method_label.text()


def test_canceling_view_clears_previous_view(sales_driver, monkeypatch):
    def loop_until_canceled(*_):
        while True:
            report_progress()

    sales_driver.fit_target("price", features=FEATURES)
    tab = sales_driver.show_tab("Diagnose")
    monkeypatch.setattr(tab, "create_view_builder", loop_until_canceled)
    sales_driver.type_text("λ", "500", wait=False)
    progress_widget = sales_driver.window.statusBar().progress_widget
    sales_driver.qtbot.waitUntil(
        lambda: sales_driver.session.is_result_current and progress_widget.isVisible()
    )
    sales_driver.trigger_action("Cancel the running work")
    assert list_chart_titles(tab) == []
    assert get_displayed_scores(tab) == {}
    assert sales_driver.messages == [VIEW_CANCELLED_MESSAGE]


def test_view_is_stale_while_another_page_is_computed(sales_driver):
    sales_driver.fit_target("price")
    tab = sales_driver.show_tab("Diagnose")
    assert not tab.is_view_stale
    sales_driver.click_button("Influence", wait=False)
    assert tab.is_view_stale
    sales_driver.session.cancel_runner(sales_driver.session.view_runner)
    assert tab.charts[0].figure is None
