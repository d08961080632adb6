"""The list of columns, with each one's check box, type, histogram and penalty factor."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPen

from regdesk.common.formatting import format_compact, format_count
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import ColumnType
from regdesk.config.stages import ALL_TERMS_SUFFIX
from regdesk.core.arrays import Array, sample_sorted_indices
from regdesk.gui import style
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.painted_table import ALIGN_LEFT, ALIGN_RIGHT, PaintedTableModel, paint_cell_text
from regdesk.gui.panels.penalty_factor_cells import (
    PENALTY_FACTOR_TOOLTIP,
    format_penalty_factor,
    paint_penalty_factor,
    set_penalty_factor,
)
from regdesk.gui.session import Session
from regdesk.plotting.theme import create_font
from regdesk.table.table import Table

NAME_COLUMN, TYPE_COLUMN, HISTOGRAM_COLUMN, PENALTY_FACTOR_COLUMN = range(4)
COLUMN_TYPE_LABELS = frozendict(number="123", category="abc", date="date", text="text")
HISTOGRAM_BIN_COUNT = 10
HISTOGRAM_SAMPLE_SIZE = 5000
CHECK_BOX_WIDTH_PIXELS = 24
MIN_TAG_WIDTH_PIXELS = 46  # beyond this, the name takes precedence over its tags
CHECK_MARK_POINTS = ((3, 6.8), (5.5, 9.3), (10, 4))


class ColumnHistogram(NamedTuple):
    bar_heights: Array  # from 0 to 1
    missing_count: int


def compute_column_histogram(column: pd.Series) -> ColumnHistogram:
    """Return equal-width bins of numbers and dates, or the counts of the commonest labels."""
    sample = column.iloc[sample_sorted_indices(len(column), HISTOGRAM_SAMPLE_SIZE)].dropna()
    counts: np.ndarray
    if sample.dtype.kind in "fM" and len(sample):
        values = sample.to_numpy().astype(float) / 2  # halved, so that the range cannot overflow
        positions = (values - values.min()) / (np.ptp(values) or 1) * HISTOGRAM_BIN_COUNT
        bin_indices = positions.astype(int).clip(0, HISTOGRAM_BIN_COUNT - 1)
        counts = np.bincount(bin_indices, minlength=HISTOGRAM_BIN_COUNT)
    else:
        counts = sample.value_counts().to_numpy()[:HISTOGRAM_BIN_COUNT]
    return ColumnHistogram(counts / counts.max(initial=1), int(column.isna().sum()))


def format_column_tags(config: FitConfig, column_name: str, role: str) -> str:
    """Return the column's role and its own transforms, such as "offset" or "log ^2"."""
    tags = {
        role.removeprefix("the ").removesuffix(" column"): bool(role),
        "ƒ": column_name in config.derive,
        "bins": column_name in config.bins,
        "merged": column_name in config.merge_levels,
        "pooled": column_name in config.min_level_counts.keys() - config.merge_levels.keys(),
        "↗": column_name in config.increasing,
        "↘": column_name in config.decreasing,
        "limited": column_name in config.bounds,
        "log": column_name in config.logs,
        "spline": column_name in config.splines,
        f"^{config.degrees.get(column_name)}": column_name in config.degrees,
        "×": isinstance(config.interactions, tuple) and column_name in config.interactions,
    }
    return " ".join(tag for tag, applies in tags.items() if applies)


class ColumnListModel(PaintedTableModel):
    headers = ("Use", "", "Values", "w")
    header_tooltips = (
        "The ticked columns are the model's inputs.",
        "What kind of column it is.",
        "How the values are spread. A number with a question mark counts the missing ones.",
        PENALTY_FACTOR_TOOLTIP,
    )
    editable_column = PENALTY_FACTOR_COLUMN

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.filter_text = ""
        self.column_names: list[str] = []  # those that match `filter_text`
        self.column_types: Mapping[str, ColumnType] = {}
        self.input_names: set[str] = set()
        self.column_roles: dict[str, str] = {}  # given or detected, by column name
        self._histograms: dict[str, ColumnHistogram] = {}  # computed when first displayed
        self._prepared_table: Table | None = None  # of the fit, if it has the current recipe
        session.table_changed.connect(lambda: self._histograms.clear())
        session.table_changed.connect(self.update_rows)
        session.state_changed.connect(self.update_rows)
        session.result_changed.connect(self.update_rows)

    def update_rows(self) -> None:
        config, result = self.session.config, self.session.result
        self.column_types = self.session.column_types
        is_prepared = config and result and result.config.recipe_config == config.recipe_config
        added_table = result.prepared_table if result and is_prepared else None
        if added_table is not self._prepared_table:
            self._prepared_table, self._histograms = added_table, {}
        column_names = [name for name in self.column_types if self.filter_text in name.casefold()]
        self.input_names = set(self.session.list_input_names(config))
        sample = self.session.get_fitted_sample(config) if config else None
        self.column_roles = sample.validation_roles if sample else {}
        self.column_roles |= config.column_roles if config else {}
        if column_names != self.column_names:
            self.beginResetModel()
            self.column_names = column_names
            self.row_count = len(column_names)
            self.endResetModel()
        elif column_names:
            last_index = self.index(self.row_count - 1, PENALTY_FACTOR_COLUMN)
            self.dataChanged.emit(self.index(0, 0), last_index)

    def set_inputs_enabled(self, column_names: list[str], is_enabled: bool) -> None:
        if not self.session.config:
            self.session.post_message("Choose what to predict first, and then its inputs.", False)
        elif loaded_table := self.session.state.loaded_table:
            changed = set(column_names) - {self.session.config.target}
            if is_enabled and len(changed) > 1:  # an entity becomes an input only by its own box
                changed.discard(loaded_table.entity_name)
            enabled = self.input_names | changed if is_enabled else self.input_names - changed
            features = tuple(name for name in self.column_types if name in enabled)
            if changed:
                self.session.edit_config(OPTION_LABELS["features"], features=features, step=None)

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        name = self.column_names[row_index]
        if column_index == NAME_COLUMN:
            return name
        if column_index == TYPE_COLUMN:
            return COLUMN_TYPE_LABELS[self.column_types[name]]
        if column_index == PENALTY_FACTOR_COLUMN:
            has_factor = self.session.config is not None and name in self.input_names
            return format_penalty_factor(self._get_penalty_factor(name)) if has_factor else ""
        return f"{self._get_histogram(name).missing_count:,} missing"

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        loaded_table = self.session.state.loaded_table
        assert loaded_table
        name = self.column_names[row_index]
        if column_index == PENALTY_FACTOR_COLUMN:
            return (
                "The penalty factor of all this column's terms. Click to change it; "
                "0 leaves them unpenalised."
            )
        if column_index == TYPE_COLUMN:
            column_type = self.column_types[name]
            return f"A {column_type} column. Click for curves, its kind and its name."
        lines = [name, format_count(self._get_histogram(name).missing_count, "missing value")]
        if formula := self.session.editable_config.derive.get(name):
            lines[0] += f" = {formula}"
        if role := self.column_roles.get(name):
            lines.append(f"Used as {role}.")
        elif name not in self.input_names and (reason := loaded_table.unusable_reasons.get(name)):
            lines.append(f"Not used: {reason}.")
        return "\n".join(lines)

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        return ALIGN_RIGHT if column_index in (TYPE_COLUMN, PENALTY_FACTOR_COLUMN) else ALIGN_LEFT

    def commit_edit(self, row_index: int, text: str) -> None:
        if self.session.config:
            set_penalty_factor(self.session, self.column_names[row_index] + ALL_TERMS_SUFFIX, text)

    def paint_cell(self, painter: QPainter, box: QRect, row_index: int, column_index: int) -> None:
        name, text = self.column_names[row_index], self.get_cell_text(row_index, column_index)
        painter.save()
        if column_index == NAME_COLUMN:
            self._paint_name(painter, box, name)
        elif column_index == TYPE_COLUMN:
            painter.setFont(create_font(10))
            paint_cell_text(painter, box, text, ALIGN_RIGHT, "muted")
        elif column_index == HISTOGRAM_COLUMN:
            self._paint_histogram(painter, box, name)
        elif text:
            paint_penalty_factor(painter, box, self._get_penalty_factor(name))
        painter.restore()

    def _paint_name(self, painter: QPainter, box: QRect, name: str) -> None:
        config, is_input = self.session.editable_config, name in self.input_names
        is_target = name == config.target
        if not is_target:
            _paint_check_box(painter, box, is_input)
        tags = format_column_tags(config, name, self.column_roles.get(name, ""))
        tag_metrics = QFontMetrics(create_font(11))
        free_width = box.width() - 36 - painter.fontMetrics().horizontalAdvance(name)
        max_tag_width = max(free_width, MIN_TAG_WIDTH_PIXELS)
        tags = tag_metrics.elidedText(tags, Qt.TextElideMode.ElideRight, max_tag_width)
        name_box = box.adjusted(20, 0, -tag_metrics.horizontalAdvance(tags + " " * bool(tags)), 0)
        color_role = "text" if is_input or is_target else "muted"
        paint_cell_text(painter, name_box, name, ALIGN_LEFT, color_role)
        painter.setFont(create_font(11))
        paint_cell_text(painter, box, tags, ALIGN_RIGHT, "accent")

    def _paint_histogram(self, painter: QPainter, box: QRect, name: str) -> None:
        bar_heights, missing_count = self._get_histogram(name)
        bar_width = 40 / max(len(bar_heights), 1)
        opacity = 0.42 if name in self.input_names else 0.18
        color = style.get_active_theme().get_color("accent", opacity)
        for index, height in enumerate(np.ceil(14 * bar_heights).tolist()):
            left = box.left() + 2 + index * bar_width
            painter.fillRect(QRectF(left, box.bottom() - 5 - height, bar_width - 1, height), color)
        if missing_count:
            painter.setFont(create_font(10))
            text = f"{format_compact(missing_count, 2)}?"
            paint_cell_text(painter, box.adjusted(38, 0, 4, 0), text, ALIGN_RIGHT, "warning")

    def _get_histogram(self, name: str) -> ColumnHistogram:
        if name not in self._histograms:
            loaded_table = self.session.state.loaded_table
            assert loaded_table
            frame = (self._prepared_table or loaded_table.table).frame
            if name not in frame.columns:  # an added column has no values until it is fitted
                return ColumnHistogram(np.zeros(0), 0)
            self._histograms[name] = compute_column_histogram(frame[name])
        return self._histograms[name]

    def _get_penalty_factor(self, name: str) -> float:
        config = self.session.config
        return config.penalty_factors.get(name + ALL_TERMS_SUFFIX, 1) if config else 1


def _paint_check_box(painter: QPainter, box: QRect, is_checked: bool) -> None:
    theme = style.get_active_theme()
    square = QRectF(box.left() + 4.5, box.center().y() - 5.5, 13, 13)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(theme.get_color("accent" if is_checked else "muted"))
    painter.setBrush(theme.get_color("accent") if is_checked else Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(square, 3, 3)
    if is_checked:
        painter.setPen(QPen(theme.get_color("on_accent"), 1.7))
        painter.drawPolyline([square.topLeft() + QPointF(x, y) for x, y in CHECK_MARK_POINTS])
