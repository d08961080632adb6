"""The window's controls for families, directions, bounds and the metric."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtWidgets import QComboBox, QLineEdit

from regdesk.common.resources import EXAMPLE_DATASETS
from regdesk.gui.panels.bounds_dialog import BoundsDialog
from regdesk.gui.panels.column_menu import create_column_menu


def trigger_column_action(driver, column_name, text):
    menu = create_column_menu(driver.window, driver.session, column_name)
    next(action for action in menu.actions() if action.text() == text).trigger()
    driver.wait_until_idle()


def show_diagnose_page(driver, name):
    tab = driver.show_tab("Diagnose")
    tab.page_selector.buttons[name].click()
    driver.wait_until_idle()
    return tab


def test_verdict_switches_to_poisson_and_exposure_gives_rates(driver):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "years": rng.uniform(1, 3, 400)})
    driver.open_frame(frame.assign(claims=rng.poisson(frame["years"] * np.exp(frame["x"]))))
    driver.fit_target("claims")
    driver.show_tab("Tune")
    driver.click_button("Use Poisson")
    driver.select_option("Exposure", "years")
    driver.assert_matches_api_fit("claims", model="poisson", exposure="years")
    driver.select_option("Scale of θ", "Relativities")
    assert float(driver.read_coefficients()["x"]) == pytest.approx(np.e, rel=0.05)
    figures = [chart.figure for chart in show_diagnose_page(driver, "Actual").charts[:3]]
    assert figures[0].y_axis.label == "claims per years"
    assert figures[2].title == "By x"
    driver.select_option("Type", "Linear")
    assert (driver.session.config.exposure, driver.session.fit_error) == (None, None)


def test_scorecard_has_direction_bounds_metric_and_costs(driver):
    driver.open_frame(pd.read_csv(EXAMPLE_DATASETS["churn"].path).head(400))
    driver.fit_target("churned", features=("months", "support_calls"))
    trigger_column_action(driver, "months", "Must fall")
    trigger_column_action(driver, "months", "Must rise")
    assert (driver.session.config.increasing, driver.session.config.decreasing) == (("months",), ())
    assert driver.read_coefficients()["months"] == "0"

    trigger_column_action(driver, "support_calls", "Limit θ…")
    dialog = driver.window.findChild(BoundsDialog)
    for lower, upper in (("1", "0"), ("", "0.125")):
        assert not driver.session.config.bounds
        driver.find_control(QLineEdit, "At least", dialog).setText(lower)
        driver.find_control(QLineEdit, "At most", dialog).setText(upper)
        driver.click_button("Apply", parent=dialog)
    assert driver.read_coefficients()["support_calls"] == "0.125"

    assert len(show_diagnose_page(driver, "Gains").gains_model.text_rows) == 10
    show_diagnose_page(driver, "Decisions")
    driver.type_text("Cost of a miss", "5")
    driver.click_button("More options")
    combo = driver.find_control(QComboBox, "Tune for")
    assert list(map(combo.itemText, range(combo.count()))) == ["Log loss", "AUC", "Cost of errors"]
    driver.select_option("Tune for", "Cost of errors")
    assert (driver.session.config.metric, driver.session.config.miss_cost) == ("cost", 5)
    assert driver.show_tab("Tune").error_chart.figure.y_axis.label == "Cost per row"
