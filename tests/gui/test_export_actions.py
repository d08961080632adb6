"""Exporting models, plots and scored rows from the window."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

import regdesk
from regdesk.export.format_registry import EXPORT_FORMATS
from regdesk.gui.chart_menu import create_chart_menu
from regdesk.gui.scoring_dialog import ScoringDialog
from regdesk.gui.session import FIT_SUPERSEDED_MESSAGE
from tests.support.frames import make_mixed_frame


@pytest.mark.parametrize("suffix", sorted(EXPORT_FORMATS.keys() - {".regdesk"}))
def test_export_menu_writes_each_format(sales_driver, suffix):
    sales_driver.fit_target("sold")
    path = sales_driver.stub_file_dialog(f"out{suffix}")
    actions = sales_driver.window.window_actions.export_menu.actions()
    next(action for action in actions if suffix in action.text()).trigger()
    sales_driver.wait_until_idle()
    assert sales_driver.messages == [f"Saved out{suffix}."]
    assert path.stat().st_size > 500


def test_coefficients_are_copied_to_the_clipboard(sales_driver):
    sales_driver.fit_target("price")
    sales_driver.window.window_actions.export_menu.actions()[-1].trigger()
    assert f"size\t{sales_driver.result.slopes[0, 0]}\t" in QApplication.clipboard().text()


def test_new_rows_are_scored_and_saved(sales_driver):
    sales_driver.fit_target("price", lam=2.0)
    new_rows = make_mixed_frame(40, seed=3)
    new_rows.to_csv(sales_driver.stub_file_dialog("new.csv"), index=False)
    sales_driver.click_button("Score new rows…")
    dialog = sales_driver.window.findChild(ScoringDialog)
    assert "RMSE" in dialog.scores_label.text()
    path = sales_driver.stub_file_dialog("scored.csv")
    sales_driver.click_button("Save…", parent=dialog)
    expected = regdesk.fit(make_mixed_frame(), "price", lam=2).predict(new_rows)
    np.testing.assert_allclose(pd.read_csv(path).prediction, expected, rtol=1e-9)


def test_chart_is_copied_and_saved(sales_driver):
    sales_driver.fit_target("price")
    chart = sales_driver.show_tab("Tune").path_chart
    menu = create_chart_menu(chart, sales_driver.session, chart.figure, lambda: None)
    copy_action, png_action, svg_action = menu.actions()[:3]
    copy_action.trigger()
    png_path = sales_driver.stub_file_dialog("plot.png")
    png_action.trigger()
    svg_path = sales_driver.stub_file_dialog("plot.svg")
    svg_action.trigger()
    sales_driver.wait_until_idle()
    assert QApplication.clipboard().image().size() == QImage(png_path).size() == QSize(1280, 760)
    assert ">Coefficients</text>" in svg_path.read_text(encoding="utf-8")


def test_export_during_a_fit_waits_for_its_result(sales_driver):
    sales_driver.fit_target("price")
    path = sales_driver.stub_file_dialog("model.json")
    sales_driver.type_text("λ", "77", wait=False)
    sales_driver.export_result(".json")
    sales_driver.wait_until_idle()
    assert regdesk.load_model(path).lam == 77


def test_pending_export_is_dropped_when_the_config_changes(sales_driver):
    path = sales_driver.stub_file_dialog("model.json")
    sales_driver.select_option("Predict", "price", wait=False)
    sales_driver.export_result(".json")
    sales_driver.select_option("Predict", "sold")
    assert not path.exists()
    assert sales_driver.messages[-1] == FIT_SUPERSEDED_MESSAGE
