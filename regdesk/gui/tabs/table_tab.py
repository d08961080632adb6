"""The Table tab: the table's rows, with the model's prediction for each."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from regdesk.analysis.row_predictions import RowPredictionView, compute_sort_order
from regdesk.common.caching import memoize_weakly
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_number, format_percent
from regdesk.core.arrays import Array, IndexArray
from regdesk.gui.panels.column_menu import create_column_menu
from regdesk.gui.session import Session
from regdesk.gui.tabs.data_table import DataTableModel, DataTableView
from regdesk.gui.tabs.live_tab import TAB_MARGINS_PIXELS
from regdesk.gui.tabs.row_filter_bar import RowFilterBar
from regdesk.gui.widgets import MessageBanner, create_button, create_vbox
from regdesk.gui.worker_tasks import get_prepared_table
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table import Table

PREDICTION_PAGE_ROW_COUNT = 64  # predictions are computed and cached in pages of this size
PREDICTED_COLUMN = 1
MODEL_COLUMNS = (PREDICTED_COLUMN, 2)  # the second holds the residual or a probability


class SortOrder(NamedTuple):
    column: str | int  # the name of a table column, or the index of a leading column
    is_descending: bool


class PreparedRows(NamedTuple):
    table: Table  # with the columns that the recipe adds
    row_predictor: RowPredictionView | None
    row_order: IndexArray | None


class PredictionTableModel(DataTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.result: ModelFit | None = None
        self.row_predictor: RowPredictionView | None = None
        self._prediction_pages: dict[int, Array] = {}

    def set_result(self, result: ModelFit | None) -> None:
        self.result = result
        self._prediction_pages = {}

    def is_row_used(self, source_row_index: int) -> bool:
        predictor = self.row_predictor
        return predictor is None or predictor.design_row_indices[source_row_index] >= 0

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        if not self._is_model_column(column_index):
            return super().get_cell_text(row_index, column_index)
        result, predictor = self.result, self.row_predictor
        if not (result and predictor and self.is_row_used(self.get_source_row_index(row_index))):
            return "left out" if result and column_index == PREDICTED_COLUMN else ""
        page_index, index_in_page = divmod(row_index, PREDICTION_PAGE_ROW_COUNT)
        if page_index not in self._prediction_pages:
            start = row_index - index_in_page
            stop = min(start + PREDICTION_PAGE_ROW_COUNT, self.row_count)
            source_indices = np.array(list(map(self.get_source_row_index, range(start, stop))))
            self._prediction_pages[page_index] = predictor.compute_columns(result, source_indices)
        value = self._prediction_pages[page_index][column_index - PREDICTED_COLUMN, index_in_page]
        if not result.target.family.is_classifier:
            return format_number(value, 4)
        if column_index == PREDICTED_COLUMN:
            return result.target.classes[int(value)]
        return format_percent(value)

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        if self._is_model_column(column_index):
            return "From the current model, which was trained on every row but the test rows."
        return super().get_cell_tooltip(row_index, column_index)

    def _is_model_column(self, column_index: int) -> bool:
        return 0 < column_index < len(self.leading_headers)


class TableTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._row_subset: IndexArray | None = None
        self._sort_order: SortOrder | None = None
        self._rows_cache_key: tuple[object, ...] | None = None
        self._get_row_predictor = memoize_weakly(RowPredictionView)
        self.table_model = PredictionTableModel()
        self.table_view = DataTableView(self.table_model, "Rows")
        self.subset_banner = MessageBanner(
            create_button("Show all rows", "", lambda: self.show_rows(None, ""), "link")
        )
        self.subset_banner.hide()
        self.filter_bar = RowFilterBar(session, self._get_selected_row_index)
        layout = create_vbox(self.filter_bar, self.subset_banner, self.table_view)
        layout.setContentsMargins(*TAB_MARGINS_PIXELS)
        self.setLayout(layout)

        header = self.table_view.horizontalHeader()
        header.sectionClicked.connect(self._sort_by_column)
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(self._show_column_menu)
        self.table_view.selectionModel().selectionChanged.connect(self.filter_bar.update_controls)
        session.table_changed.connect(self._reset_view)
        session.displayed_result_changed.connect(self._refresh_view)

    def show_rows(self, row_indices: Sequence[int] | None, description: str) -> None:
        """Display only `row_indices`, below `description`. None displays all rows."""
        if row_indices is None:
            self._row_subset = None
            self.subset_banner.hide()
        else:
            self._row_subset = np.asarray(row_indices, dtype=np.intp)
            self.subset_banner.show_message(description, "plain")
        self._rows_cache_key = None
        self._refresh_view()

    def showEvent(self, event: QShowEvent, /) -> None:
        self._rows_cache_key = None
        self._refresh_view()

    def _reset_view(self) -> None:
        self._sort_order = None
        self.show_rows(None, "")

    def _refresh_view(self) -> None:
        loaded_table, model = self.session.state.loaded_table, self.table_model
        if not (loaded_table and self.isVisible()):
            model.set_result(None)
            return
        result, displayed_result = self.session.result, self.session.displayed_result
        if not (displayed_result and displayed_result.table is loaded_table.table):
            result = displayed_result = None
        sort_order = self._sort_order
        is_sorted_by_model = sort_order is not None and sort_order.column in MODEL_COLUMNS
        design = result.design if result else None
        recipe_config = self.session.editable_config.recipe_config
        sorting_result = result if is_sorted_by_model else None
        cache_key = (loaded_table, recipe_config, design, sort_order, sorting_result)
        if cache_key != self._rows_cache_key:
            self._rows_cache_key = cache_key
            model.set_result(None)
            self._request_rows(loaded_table.table, result)
        elif displayed_result and model.result:
            model.set_result(displayed_result)
            # During a drag, repaint only the columns that depend on λ.
            width = self.table_view.columnViewportPosition(len(model.leading_headers))
            self.table_view.viewport().update(0, 0, width, self.table_view.height())

    def _request_rows(self, source_table: Table, result: ModelFit | None) -> None:
        row_subset, sort_order = self._row_subset, self._sort_order
        config = self.session.editable_config

        def prepare_rows() -> PreparedRows:
            table = source_table
            with suppress(UserError):  # the fit reports a broken recipe
                table = get_prepared_table(source_table, config, result)
            predictor = self._get_row_predictor(result.design) if result else None
            if not sort_order:
                return PreparedRows(table, predictor, row_subset)
            column, is_descending = sort_order
            row_indices = np.arange(len(table.frame)) if row_subset is None else row_subset
            if isinstance(column, str) and column in table.frame:
                order = compute_sort_order(table.frame[column].iloc[row_indices], is_descending)
            elif isinstance(column, int) and column in MODEL_COLUMNS and predictor and result:
                values = predictor.compute_columns(result, row_indices)[column - PREDICTED_COLUMN]
                order = compute_sort_order(values, is_descending)
            else:
                order = compute_sort_order(row_indices.astype(float), is_descending)
            return PreparedRows(table, predictor, row_indices[order])

        self.session.view_runner.submit_task(
            prepare_rows,
            lambda rows: self._display_rows(result, rows),
            self.session.post_message,
        )

    def _display_rows(self, result: ModelFit | None, rows: PreparedRows) -> None:
        model, scroll_bar = self.table_model, self.table_view.verticalScrollBar()
        scroll_position = scroll_bar.value()
        model.row_predictor = rows.row_predictor
        model.set_result(result)
        model_headers = RowPredictionView.get_headers(result) if result else ()
        model.set_table(rows.table, ("Row", *model_headers), rows.row_order)
        if result:  # so that the actual values are next to the predictions
            self.table_view.move_column_first(result.target.name)
        scroll_bar.setValue(scroll_position)
        if model.row_count == 1:
            self.table_view.selectRow(0)
        self.filter_bar.update_controls()
        self._refresh_view()

    def _sort_by_column(self, column_index: int) -> None:
        is_leading = column_index < len(self.table_model.leading_headers)
        column = column_index if is_leading else self.table_model.headers[column_index]
        is_descending = self._sort_order == SortOrder(column, is_descending=False)
        self._sort_order = SortOrder(column, is_descending)
        header = self.table_view.horizontalHeader()
        header.setSortIndicatorShown(True)
        indicator = Qt.SortOrder.DescendingOrder if is_descending else Qt.SortOrder.AscendingOrder
        header.setSortIndicator(column_index, indicator)
        self.table_view.scrollToTop()
        self._refresh_view()

    def _get_selected_row_index(self) -> int | None:
        selection = self.table_view.selectionModel().selection()
        if selection.isEmpty():
            return None
        return self.table_model.get_source_row_index(selection.first().top())

    def _show_column_menu(self, position: QPoint) -> None:
        header = self.table_view.horizontalHeader()
        column_index = header.logicalIndexAt(position)
        model = self.table_model
        is_table_column = column_index >= len(model.leading_headers)
        if is_table_column and model.headers[column_index] in self.session.column_types:
            menu = create_column_menu(self, self.session, self.table_model.headers[column_index])
            menu.popup(header.mapToGlobal(position))
