"""A forecast made in the window: the lag controls, the baseline, and the future rows."""

import numpy as np
import pytest

import regdesk
from regdesk.common.formatting import format_number
from tests.support.frames import make_store_frame

OPTIONS = frozendict(series_column="store", horizon=3, lags={"sales": [3, 7]})


@pytest.fixture
def frame():
    frame = make_store_frame(90).sort_values(["date", "store"], ascending=False, ignore_index=True)
    frame.loc[:11, "sales"] = np.nan  # four days, of which the last is beyond the horizon
    return frame


def test_forecast_is_made_with_the_lag_controls(driver, frame):
    driver.open_frame(frame)
    driver.fit_target("sales")
    driver.toggle_input("price")
    driver.profile_column("sales")
    driver.type_text("Lags", "7; 3")
    assert "“store”" in driver.session.fit_error
    driver.select_option("Series", "store")
    driver.type_text("Periods ahead", "3")
    driver.type_text("Rolling means", "7")
    features = ["date", "store", "sales lag 3", "sales lag 7", "sales mean 7"]
    driver.assert_matches_api_fit("sales", **OPTIONS, rolling_means={"sales": 7}, features=features)
    mae_labels = driver.workspace.score_panel.score_labels[1]
    assert (mae_labels.name.text(), mae_labels.baseline.text()[:11]) == ("MAE", "7 days ago:")

    config = driver.session.config
    for text in ("seven", "0"):
        driver.messages.clear()
        driver.type_text("Lags", text)
        assert driver.session.config == config
        assert driver.messages[0].startswith("Lags must be")
    driver.type_text("Lags", "")
    assert driver.session.config.features == ("date", "store", "sales mean 7")
    driver.session.undo_stack.undo()
    assert driver.session.config == config


def test_future_rows_are_plotted_and_listed(driver, frame):
    driver.open_frame(frame)
    driver.fit_target("sales", **OPTIONS)
    with pytest.warns(regdesk.PredictionWarning):
        expected = regdesk.fit(frame, "sales", **OPTIONS).predict(frame)

    tab = driver.show_tab("Diagnose")
    driver.select_option("Plotted series", "west")
    figure = tab.charts[0].figure
    (actual_line,), future_line = figure.static_marks, figure.dynamic_marks[1]
    west_rows = frame[frame.store == "west"][::-1]
    np.testing.assert_allclose(actual_line.y, west_rows.sales.dropna()[-len(actual_line.y) :])
    np.testing.assert_allclose(future_line.y, expected[west_rows.index[-4:-1]])
    with driver.drag_lambda(0.5, 0.9):
        assert not np.allclose(tab.charts[0].figure.dynamic_marks[1].y, future_line.y)
    driver.session.undo_stack.undo()

    model = driver.show_tab("Table").table_model
    texts = [model.get_cell_text(row_index, 1) for row_index in (0, 3)]
    assert texts == ["left out", format_number(expected[3], 4)]
