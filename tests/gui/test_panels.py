"""The data, model, score and coefficient panels."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QMenu

import regdesk
from regdesk.common.formatting import format_number
from regdesk.core.families.log_link import PoissonFamily
from regdesk.gui.panels.coefficient_panel import COEFFICIENT_COLUMN
from regdesk.gui.panels.column_list_model import (
    NAME_COLUMN,
    PENALTY_FACTOR_COLUMN,
    TYPE_COLUMN,
    compute_column_histogram,
    format_column_tags,
)
from regdesk.gui.panels.config_form import parse_field_value
from regdesk.gui.workspace import TAB_FACTORIES
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame


def list_combo_items(driver, name):
    combo = driver.find_control(QComboBox, name)
    return [combo.itemText(index) for index in range(combo.count())]


def get_combo_item(driver, name, text):
    combo = driver.find_control(QComboBox, name)
    return combo.model().item(combo.findText(text))


def test_column_menu_and_penalty_factor_apply_to_column_terms(sales_driver):
    sales_driver.fit_target("price")
    panel = sales_driver.workspace.data_panel
    row_index = panel.column_model.column_names.index("size")
    for text in ("Logarithm", "Spline"):
        sales_driver.click_cell(panel.table_view, row_index, TYPE_COLUMN)
        menu = next(menu for menu in panel.findChildren(QMenu) if menu.isVisible())
        next(action for action in menu.actions() if action.text() == text).trigger()
        menu.close()
    sales_driver.type_in_cell(panel.table_view, row_index, PENALTY_FACTOR_COLUMN, "0")
    terms = sales_driver.result.design.terms
    term_indices = [index for index, term in enumerate(terms) if term.column_names == ("size",)]
    assert terms[term_indices[1]].name == "spline(log(size), 1)"
    assert not sales_driver.result.fitter.penalty.factors[term_indices].any()
    # The factor of a column that is no longer an input must not cause an error.
    sales_driver.toggle_input("size")
    assert sales_driver.session.is_result_current


def test_histogram_sample_does_not_alias_periodic_column():
    assert len(compute_column_histogram(pd.Series([*"abcde"] * 10_000)).bar_heights) == 5


def test_inapplicable_option_is_disabled_with_reason(sales_driver):
    sales_driver.fit_target("sold")
    item = get_combo_item(sales_driver, "Solver", "Normal equation")
    assert not item.isEnabled()
    assert "linear" in item.toolTip()


@pytest.mark.parametrize(
    ("target", "expected_items", "expected_selection"),
    [
        ("price", ["Linear", "Logistic"], "Linear"),
        ("sold", ["Linear", "Logistic"], "Logistic"),
        ("grade", ["Linear", "Multinomial"], "Multinomial"),
    ],
)
def test_model_type_shows_fitted_family(sales_driver, target, expected_items, expected_selection):
    sales_driver.fit_target(target)
    assert list_combo_items(sales_driver, "Type")[:3] == [*expected_items, "Poisson"]
    assert sales_driver.find_control(QComboBox, "Type").currentText() == expected_selection
    assert get_combo_item(sales_driver, "Type", "Linear").isEnabled() == (target != "grade")
    assert ("Odds ratios" in list_combo_items(sales_driver, "Scale of θ")) == (target == "sold")


@pytest.mark.parametrize("text", ["1.5", "1e30", "nan"])
def test_integer_field_rejects_other_numbers(text):
    with raises_user_error("invalid_option", option_name="seed"):
        parse_field_value("seed", text)


def test_lasso_coefficients_are_exactly_zero_during_drag(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.select_option("Penalty", "Lasso (L1)")
    model = sales_driver.workspace.coefficient_panel.table_model
    with sales_driver.drag_lambda(0.5, 0.9):
        row_indices = range(model.row_count - 1)
        texts = [model.get_cell_text(row_index, COEFFICIENT_COLUMN) for row_index in row_indices]
        assert 1 <= sum(text != "0" for text in texts) <= 4


@pytest.mark.parametrize(
    ("scheme", "column_name", "expected_label"),
    [
        ("Leave one out", None, "eave-one-out, exact"),
        ("By group", "grade", "folds by grade"),
        ("In time order", "day", " order of day"),
        ("Folds from a column", "member", "folds from member"),
    ],
)
def test_validation_scheme_is_named_in_score_panel(
    sales_driver, scheme, column_name, expected_label
):
    sales_driver.fit_target("price")
    sales_driver.select_option("Validation" if column_name else "Folds", scheme)
    if column_name:
        sales_driver.select_option("Column", column_name)
    sales_driver.select_option("Test set", "20% of rows")
    sales_driver.select_option("Row weights", "size")
    panel = sales_driver.workspace.score_panel
    assert sales_driver.session.is_result_current
    assert expected_label in panel.validation_method_label.text()
    assert panel.score_labels[0].test.text()[-1].isdigit()


def test_selected_class_determines_displayed_coefficients(sales_driver):
    sales_driver.fit_target("grade")
    sales_driver.select_option("Class", "For grade = C")
    assert sales_driver.show_tab("Tune").path_chart.figure.title == "Coefficients for C"
    model = sales_driver.workspace.coefficient_panel.table_model
    np.testing.assert_array_equal(model.displayed_coefficients[:-1], sales_driver.result.slopes[2])


def test_offset_control_shifts_predictions_and_marks_column(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.select_option("Offset", "size")
    # For least squares, an offset is equivalent to subtracting it from the target.
    frame = make_mixed_frame()
    shifted_frame = frame.assign(price=frame.price - frame["size"]).drop(columns="size")
    api_result = regdesk.fit(shifted_frame, "price")
    assert sales_driver.result.cost == pytest.approx(api_result.cost)
    workspace = sales_driver.workspace
    assert workspace.model_panel.more_options_button.text() == "More options (1 set)"
    model = workspace.data_panel.column_model
    assert "size" not in model.input_names
    role = sales_driver.workspace.data_panel.column_model.column_roles["size"]
    assert format_column_tags(sales_driver.session.config, "size", role) == "offset"
    assert "the offset" in model.get_cell_tooltip(model.column_names.index("size"), NAME_COLUMN)
    table_model = sales_driver.show_tab("Table").table_model
    expected_prediction = format_number(api_result.predict(frame)[0] + frame["size"][0], 4)
    assert table_model.get_cell_text(0, 1) == expected_prediction
    sales_driver.select_option("Offset", "(none)")
    assert "size" in model.input_names


def test_offset_is_disabled_for_multiclass_target_unless_set(sales_driver):
    sales_driver.fit_target("grade")
    combo = sales_driver.find_control(QComboBox, "Offset")
    assert not combo.isEnabled()
    assert "two classes" in combo.toolTip()
    sales_driver.fit_target("grade", offset="size")
    assert "Offset" in sales_driver.session.fit_error
    assert combo.isEnabled()


def test_poisson_model_with_offset_is_displayed_in_every_tab(driver):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "z", "log_exposure"])
    driver.open_frame(frame.assign(count=rng.poisson(np.exp(frame.x / 2 + frame.log_exposure))))
    driver.fit_target("count")
    driver.select_option("Type", "Poisson")
    driver.select_option("Offset", "log_exposure")
    assert driver.result.target.family == PoissonFamily()
    assert driver.workspace.score_panel.score_labels[0].name.text() == "Deviance"
    assert not get_combo_item(driver, "Solver", "Normal equation").isEnabled()
    for name in ("Log of the target", "Stratify the folds"):
        assert not driver.find_control(QAbstractButton, name).isEnabled()
    for tab_name in [name for name in TAB_FACTORIES if name != "Select"]:
        driver.show_tab(tab_name)
        with driver.drag_lambda(0.3, 0.4):
            driver.window.grab()
    assert driver.messages == []
    what_if_tab = driver.show_tab("What if")
    assert what_if_tab.input_model.headers[-1] == "Adds to log"
    assert " to " in what_if_tab.interval_label.text()
