"""A profile's levels or bins as rows, with their counts, mean target and fitted effect."""

import numpy as np
from PySide6.QtCore import (
    QLineF,
    QPointF,
    QRect,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QPainter, QPen

from regdesk.analysis.column_profile import ColumnProfile, EffectValues
from regdesk.common.formatting import format_count, format_list, format_number, format_percent
from regdesk.core.arrays import Array, IndexArray
from regdesk.gui import style
from regdesk.gui.painted_table import (
    ALIGN_LEFT,
    ALIGN_RIGHT,
    AnyModelIndex,
    PaintedTableModel,
    paint_cell_text,
)
from regdesk.plotting.axes import PlotAxis
from regdesk.plotting.plots.column_profile import (
    EFFECT_COLOR,
    OBSERVED_COLOR,
    build_target_axis,
    compute_marker_sizes,
)
from regdesk.plotting.theme import create_font

LABEL_COLUMN, COUNT_COLUMN, MEAN_COLUMN, EFFECT_COLUMN, PLOT_COLUMN = range(5)


class GroupTableModel(PaintedTableModel):
    editable_column = LABEL_COLUMN
    label_edited = Signal(int, str)  # a group index, and its new label

    def __init__(self) -> None:
        super().__init__()
        self.profile: ColumnProfile | None = None
        self.effect: EffectValues | None = None
        self.is_editable = False
        self.reference_label: str | None = None
        self.group_order: IndexArray = np.arange(0)  # the group of each row
        self.sort_column, self.is_descending = LABEL_COLUMN, False
        self._target_axis: PlotAxis | None = None
        self._max_row_count = 1

    @property
    def level_count(self) -> int:
        """The number of rows that can be edited. The missing values are always in the last row."""
        return len(self.profile.groups.member_levels) if self.profile and self.is_editable else 0

    def set_profile(self, profile: ColumnProfile | None, effect: EffectValues | None) -> None:
        """Display `profile`. If its groups are unchanged, keep their order and any open editor."""
        previous, self.effect = self.profile, effect
        headers: tuple[str, ...] = ()
        if profile:
            headers = ("Level" if profile.has_levels else "Value", "Rows")
            self.header_tooltips = ("Click for the model's order.", "Click to sort.")
            self._max_row_count = int(profile.row_counts.max(initial=1))
            if profile.target:
                headers += ("Observed", "Fitted", profile.target.label)
                self.header_tooltips += (
                    f"{profile.target.label} in these rows. Click to sort.",
                    "The prediction with the other inputs typical. Click to sort.",
                    "The dot is observed, the bar is fitted, and the line is the overall mean.",
                )
                self._target_axis = build_target_axis(profile.target, effect)
        if (
            profile
            and previous
            and (profile.name, headers) == (previous.name, self.headers)
            and profile.groups.labels == previous.groups.labels
        ):
            self.profile = profile
            return
        self.beginResetModel()
        self.profile, self.headers = profile, headers
        self.row_count = len(profile.row_counts) if profile else 0
        if not (profile and previous and profile.name == previous.name):
            self.sort_column = LABEL_COLUMN
        self._update_group_order()
        self.endResetModel()

    def sort_groups(self, column_index: int, is_descending: bool) -> None:
        """Sort the rows by a column's values. `LABEL_COLUMN` restores the model's order."""
        self.beginResetModel()
        self.sort_column, self.is_descending = column_index, is_descending
        self._update_group_order()
        self.endResetModel()

    def _update_group_order(self) -> None:
        self.group_order = np.arange(self.row_count)
        if self.profile and (values := self._get_values(self.sort_column)) is not None:
            count = self.row_count - self.profile.groups.has_missing_group
            keys = -values[:count] if self.is_descending else values[:count]
            self.group_order[:count] = np.argsort(keys, kind="stable")

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        assert self.profile
        group_index = self.group_order[row_index]
        if column_index == LABEL_COLUMN:
            return self.profile.groups.labels[group_index]
        if column_index == COUNT_COLUMN:
            return f"{self.profile.row_counts[group_index]:,}"
        values, target = self._get_values(column_index), self.profile.target
        if values is None or not target or column_index == PLOT_COLUMN:
            return ""
        return (format_percent if target.is_fraction else format_number)(values[group_index])

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        lines = [self.get_cell_text(row_index, LABEL_COLUMN)]
        if levels := self._get_merged_levels(row_index):
            lines.append(f"Holds {format_list(levels, 12)}.")
        if row_index < self.level_count:
            lines.append("Drag onto a level to merge, or between levels to order.")
        return "\n".join(lines)

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        if column_index == PLOT_COLUMN:
            return Qt.AlignmentFlag.AlignCenter
        return super().get_column_alignment(column_index)

    def flags(self, index: AnyModelIndex, /) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags if index.row() < self.level_count else flags & ~Qt.ItemFlag.ItemIsEditable

    def commit_edit(self, row_index: int, text: str) -> None:
        self.label_edited.emit(int(self.group_order[row_index]), text)

    def paint_cell(self, painter: QPainter, rect: QRect, row_index: int, column_index: int) -> None:
        assert self.profile
        text, group_index = self.get_cell_text(row_index, column_index), self.group_order[row_index]
        painter.save()
        if column_index == LABEL_COLUMN:
            self._paint_label(painter, rect, row_index)
        elif column_index == PLOT_COLUMN:
            self._paint_dot_plot(painter, rect, group_index)
        elif column_index == COUNT_COLUMN:
            fraction = self.profile.row_counts[group_index] / self._max_row_count
            bar = QRectF(rect).adjusted(0, 4, (fraction - 1) * (rect.width() - 1), -4)
            painter.fillRect(bar, style.get_active_theme().get_color("accent", 0.16))
            paint_cell_text(painter, rect, text, ALIGN_RIGHT)
        else:
            color_role = OBSERVED_COLOR if column_index == MEAN_COLUMN else "warning"
            paint_cell_text(painter, rect, text, ALIGN_RIGHT, color_role)
        painter.restore()

    def _get_values(self, column_index: int) -> Array | IndexArray | None:
        profile = self.profile
        if not profile or column_index == LABEL_COLUMN:
            return None
        if column_index == COUNT_COLUMN:
            return profile.row_counts
        if column_index == EFFECT_COLUMN:
            return self.effect.by_group if self.effect else None
        return profile.target.group_means if profile.target else None

    def _get_merged_levels(self, row_index: int) -> tuple[str, ...]:
        """Return the table's levels in a row, unless it is one level under its own name."""
        assert self.profile
        groups, group_index = self.profile.groups, self.group_order[row_index]
        levels = (
            groups.member_levels[group_index] if group_index < len(groups.member_levels) else ()
        )
        return () if levels == (groups.labels[group_index],) else levels

    def _paint_label(self, painter: QPainter, rect: QRect, row_index: int) -> None:
        label, levels = (
            self.get_cell_text(row_index, LABEL_COLUMN),
            self._get_merged_levels(row_index),
        )
        tags = {
            "reference": label == self.reference_label,
            format_count(len(levels), "level"): len(levels) > 1,
            "renamed": len(levels) == 1,
        }
        tag_text = " · ".join(tag for tag, applies in tags.items() if applies)
        label_rect = rect.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(tag_text), 0)
        paint_cell_text(painter, label_rect, label, ALIGN_LEFT)
        painter.setFont(create_font(11))
        paint_cell_text(painter, rect, tag_text, ALIGN_RIGHT, "muted")

    def _paint_dot_plot(self, painter: QPainter, rect: QRect, group_index: int) -> None:
        assert self.profile and self.profile.target and self._target_axis
        theme, target, y = style.get_active_theme(), self.profile.target, QRectF(rect).center().y()
        effect = self.effect.by_group[group_index] if self.effect else np.nan
        values = [target.overall_mean, target.group_means[group_index], effect]
        fractions = self._target_axis.normalize_values(values).clip(0, 1)
        overall_x, mean_x, effect_x = (rect.left() + 8 + fractions * (rect.width() - 12)).tolist()
        painter.setPen(theme.get_color("faint"))
        painter.drawLine(round(overall_x), rect.top(), round(overall_x), rect.bottom())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if np.isfinite(mean_x):
            painter.drawLine(QLineF(overall_x, y, mean_x, y))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.get_color(OBSERVED_COLOR))
            radius = float(compute_marker_sizes(self.profile.row_counts[group_index])) / 2
            painter.drawEllipse(QPointF(mean_x, y), radius, radius)
        if np.isfinite(effect_x):
            painter.setPen(QPen(theme.get_color(EFFECT_COLOR), 2.5))
            painter.drawLine(QLineF(effect_x, y - 6, effect_x, y + 6))
