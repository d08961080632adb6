"""The profile in the Prepare tab, and the controls of levels, bins and date parts."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt

from regdesk.analysis.column_groups import ColumnGroups
from regdesk.config.fit_config import FitConfig
from regdesk.gui.prepare.bin_controls import FIXED_CUT_POINTS_MESSAGE, parse_cut_points
from regdesk.gui.prepare.group_table_model import MEAN_COLUMN
from regdesk.gui.prepare.level_edits import LevelEditor
from regdesk.gui.prepare.recipe_entries import list_recipe_entries
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame
from tests.support.window_driver import LEFT_BUTTON


def drag_mouse(driver, widget, start, end):
    driver.qtbot.mousePress(widget, LEFT_BUTTON, pos=start)
    driver.qtbot.mouseMove(widget, end)
    driver.qtbot.mouseRelease(widget, LEFT_BUTTON, pos=end)
    driver.wait_until_idle()


def list_labels(view):
    return [view.table_model.get_cell_text(row, 0) for row in range(view.table_model.row_count)]


def locate_level(view, label):
    index = view.table_model.index(list_labels(view).index(label), 0)
    return view.table_view.visualRect(index).center()


@pytest.fixture
def level_view(driver):
    frame = make_mixed_frame()[["size", "price"]]
    driver.open_frame(frame.assign(town=np.repeat([*"abcde"], [120, 90, 70, 12, 8])))
    driver.fit_target("price")
    return driver.profile_column("town").profile_view


@pytest.mark.parametrize("target", [None, "price", "sold", "grade"])
def test_every_column_is_profiled_and_painted(sales_driver, target):
    if target:
        sales_driver.fit_target(target)
    for name in sales_driver.session.column_types:
        tab = sales_driver.profile_column(name)
        profile = tab.profile_view.profile
        assert (profile.name, profile.row_counts.sum()) == (name, 300)
        assert (profile.target is not None) == (target not in (None, name))
        assert not tab.grab().isNull()
    assert sales_driver.session.undo_stack.count() == bool(target)


def test_effect_follows_lambda_drag(sales_driver):
    sales_driver.fit_target("price")
    view = sales_driver.profile_column("colour").profile_view
    profile, spread = view.profile, np.ptp(view.effect.by_group)
    with sales_driver.drag_lambda(0.5, 0.95):
        assert np.ptp(view.table_model.effect.by_group) < spread / 10
    assert view.profile is profile
    assert np.ptp(view.effect.by_group) < spread / 10


def test_levels_are_merged_renamed_and_split(driver, level_view):
    view, viewport = level_view, level_view.table_view.viewport()
    drag_mouse(driver, viewport, locate_level(view, "c"), locate_level(view, "b"))
    assert list_labels(view) == [
        "a",
        "b + c",
        "d",
        "e",
    ]
    driver.click_button("Reference")
    driver.click_button("Rename")
    driver.submit_text(view.table_view.indexWidget(view.table_view.currentIndex()), "middle")
    driver.wait_until_idle()
    driver.type_text("Pool under", "20")
    driver.assert_matches_api_fit(
        "price",
        merge_levels={"town": {"middle": ["b", "c"]}},
        reference_levels={"town": "middle"},
        min_level_counts={"town": 20},
    )
    assert view.profile.row_counts.tolist() == [120, 160, 20]
    assert driver.session.undo_stack.count() == 5
    driver.qtbot.mouseClick(viewport, LEFT_BUTTON, pos=locate_level(view, "middle"))
    driver.click_button("Split")
    assert list_labels(view) == ["a", "b", "c", "(other)"]
    assert driver.session.is_result_current


def test_levels_are_ordered_by_dragging_keys_and_sorting(driver, level_view):
    view, table_view = level_view, level_view.table_view
    top_edge = locate_level(view, "a") - QPoint(0, 10)
    drag_mouse(driver, table_view.viewport(), locate_level(view, "d"), top_edge)
    assert list_labels(view) == [*"dabce"]
    driver.qtbot.keyClick(table_view, Qt.Key.Key_Down, Qt.KeyboardModifier.AltModifier)
    driver.wait_until_idle()
    assert driver.session.config.level_order == {"town": tuple("adbce")}
    view.table_model.sort_groups(MEAN_COLUMN, is_descending=True)
    means = view.profile.target.group_means[view.table_model.group_order]
    assert means.tolist() == sorted(means, reverse=True)
    driver.type_text("Pool under", "20")
    means = view.profile.target.group_means[view.table_model.group_order]
    assert means.tolist() == sorted(means, reverse=True)
    sorted_labels = list_labels(view)
    assert sorted(sorted_labels) == ["(other)", *"abc"]
    view.step_controls[0].keep_order_action.trigger()
    driver.wait_until_idle()
    assert view.profile.groups.labels == sorted_labels
    assert driver.session.is_result_current


def test_long_order_lists_only_the_leading_levels():
    labels = [f"level {index:02}" for index in range(40)]
    groups = ColumnGroups(np.arange(40), labels, [(label,) for label in labels])
    order = [0, 30, *range(1, 30), *range(31, 40)]
    changes = LevelEditor(FitConfig(target=""), "x", groups).order_groups(order)
    assert changes == {"level_order": {"x": ("level 00", "level 30")}}


def test_removing_a_merge_step_relabels_the_reference():
    config = FitConfig.parse_options(
        target="y", merge_levels={"x": {"ab": ["a", "b"]}}, reference_levels={"x": "ab"}
    )
    changes = list_recipe_entries(config)[0].remove_step.keywords["changes"]
    assert (changes["merge_levels"], changes["reference_levels"]) == ({}, {"x": "a"})


def test_lags_are_added_profiled_and_removed(driver):
    frame = make_mixed_frame(120)[["size", "price"]]
    driver.open_frame(frame.assign(day=pd.date_range("2024-01-01", periods=120)))
    driver.fit_target("price", features=("size",))
    tab = driver.profile_column("price")
    driver.qtbot.keyClicks(tab.profile_view.lag_controls.lag_edit, "1")
    driver.type_text("Lags", "")
    assert driver.session.config.time_column is None
    driver.type_text("Lags", "1, 7")
    assert driver.result.design.sample.input_names == ["size", "price lag 1", "price lag 7"]
    assert driver.profile_column("price lag 7").profile_view.profile.effect is not None
    driver.click_button("Recipe")
    assert [entry.description for entry in tab.recipe_list.entries] == ["1, 7 periods"]
    driver.click_button("Remove step")
    assert driver.result.design.sample.input_names == ["size"]


def test_bins_are_chosen_typed_and_dragged(sales_driver):
    driver, session = sales_driver, sales_driver.session
    driver.fit_target("price")
    view = driver.profile_column("size").profile_view
    driver.select_option("Bins", "Quantiles")
    driver.type_text("Number of bins", "4")
    assert view.profile.row_counts.tolist() == pytest.approx([75] * 4, abs=3)
    driver.select_option("Bins", "From the target")
    driver.click_button("Monotone")
    assert (np.diff(view.profile.target.group_means) > 0).all()
    driver.type_text("Cut points", "15, 30")
    assert driver.messages[-1] == FIXED_CUT_POINTS_MESSAGE
    chart, undo_count = view.count_chart, session.undo_stack.count()
    start, end, added = (driver.map_to_pixel(chart, x, 1) for x in (30, 40, 22))
    drag_mouse(driver, chart.viewport(), start, end)
    assert session.config.bins == {"size": (15, 40)}
    assert session.undo_stack.count() == undo_count + 1
    for position in (added, end):
        driver.qtbot.mouseDClick(chart.viewport(), LEFT_BUTTON, pos=position)
        driver.wait_until_idle()
    driver.assert_matches_api_fit("price", bins={"size": [15, 22]})


@pytest.mark.parametrize("text", ["30, 18", "5 5", "1,000", "1,500, 2,500"])
def test_misleading_cut_points_are_rejected(text):
    with raises_user_error("invalid_cut_points"):
        parse_cut_points(text)


def test_date_parts_start_from_the_automatic_ones(sales_driver):
    driver = sales_driver
    driver.fit_target("price")
    view = driver.profile_column("day").profile_view
    driver.click_button("Season")
    driver.click_button("Month")
    assert driver.session.config.date_parts == {"day": ("trend", "weekday", "season")}
    driver.select_option("Group dates", "By weekday")
    expected = make_mixed_frame().day.dt.day_of_week.value_counts().sort_index()
    assert view.profile.row_counts.tolist() == expected.tolist()
    driver.click_button("Automatic")
    assert not driver.session.config.date_parts


def test_more_options_leave_room_for_the_column_list(sales_driver):
    sales_driver.fit_target("sold")
    sales_driver.click_button("More options")
    table_view = sales_driver.workspace.data_panel.table_view
    assert table_view.viewport().height() >= 5 * table_view.rowHeight(0)
