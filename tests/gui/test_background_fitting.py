"""Edits, cancellation and subsample results while a fit is running."""

from threading import Event
from typing import NamedTuple

import pytest
from PySide6.QtWidgets import QComboBox

import regdesk
from regdesk.common.progress import report_progress
from regdesk.gui import session as session_module
from regdesk.gui.panels.score_panel import SUBSAMPLE_LABEL
from regdesk.gui.worker_tasks import run_fit
from regdesk.pipeline import fit_pipeline
from regdesk.pipeline.fit_pipeline import FitPipeline


class FitEvents(NamedTuple):
    started: Event
    stopped: Event


@pytest.fixture
def blocked_fit(sales_driver, qtbot, monkeypatch):
    """After a normal fit, start one of degree 5 that runs until it is cancelled."""
    events = FitEvents(Event(), Event())

    def run_blocking_fit(loaded_table, config):
        if config.degree != 5:
            return run_fit(loaded_table, config)
        try:
            while True:
                events.started.set()
                report_progress(0.5)
        finally:
            events.stopped.set()

    monkeypatch.setattr(session_module, "run_fit", run_blocking_fit)
    sales_driver.fit_target("price")
    sales_driver.select_option("Curves", "Degree 5", wait=False)
    qtbot.waitUntil(events.started.is_set)
    return events


@pytest.fixture
def full_fit_allowed(sales_driver, qtbot, monkeypatch):
    """Show a subsample result, and block the fit of all rows until the returned event is set."""
    event = Event()
    original_fit_model = FitPipeline.fit_model

    def fit_when_allowed(pipeline, config):
        while not event.wait(0.005):
            report_progress()
        return original_fit_model(pipeline, config)

    sales_driver.fit_target("price")
    monkeypatch.setattr(fit_pipeline, "SUBSAMPLE_ROW_COUNT", 60)
    monkeypatch.setattr(FitPipeline, "fit_model", fit_when_allowed)
    sales_driver.select_option("Predict", "sold", wait=False)
    qtbot.waitUntil(lambda: sales_driver.session.is_subsample_result)
    assert len(sales_driver.result.design.training_row_indices) == 60
    assert sales_driver.workspace.score_panel.validation_method_label.text() == SUBSAMPLE_LABEL
    return event


def test_only_the_last_of_rapid_edits_is_shown(sales_driver):
    sales_driver.fit_target("sold")
    published_degrees = []
    sales_driver.session.result_changed.connect(
        lambda: published_degrees.append(sales_driver.result.config.degree)
    )
    for degree in (2, 6, 4, 7, 3):
        sales_driver.select_option("Curves", f"Degree {degree}", wait=False)
    sales_driver.wait_until_idle()
    assert published_degrees == [3]
    sales_driver.assert_matches_api_fit("sold", degree=3)


def test_cancel_stops_the_fit_and_restores_the_controls(sales_driver, qtbot, blocked_fit):
    status_bar = sales_driver.window.status_bar
    qtbot.waitUntil(status_bar.cancel_button.isVisible)
    qtbot.waitUntil(lambda: status_bar.progress_bar.value() == 50)
    sales_driver.click_button("Cancel")
    assert blocked_fit.stopped.wait(30)
    assert sales_driver.find_control(QComboBox, "Curves").currentText() == "Degree 1"
    sales_driver.assert_matches_api_fit("price")


def test_closing_the_window_stops_the_fit(sales_driver, blocked_fit):
    sales_driver.close_window()
    assert blocked_fit.stopped.is_set()


def test_subsample_result_follows_lambda_but_is_not_exported(sales_driver, full_fit_allowed):
    sales_driver.type_text("λ", "7", wait=False)
    assert sales_driver.session.is_subsample_result
    assert sales_driver.session.displayed_result.lam == 7
    path = sales_driver.stub_file_dialog("model.json")
    sales_driver.export_result(".json")
    full_fit_allowed.set()
    sales_driver.wait_until_idle()
    assert len(sales_driver.result.design.training_row_indices) == 300
    assert sales_driver.result.lam == 7
    assert regdesk.load_model(path).intercept == sales_driver.result.intercepts[0]


def test_cancel_discards_the_subsample_result(sales_driver, full_fit_allowed):
    sales_driver.trigger_action("Cancel the running work")
    assert sales_driver.result.target.name == "price"
    assert len(sales_driver.result.design.training_row_indices) == 300
    assert not sales_driver.session.is_subsample_result
