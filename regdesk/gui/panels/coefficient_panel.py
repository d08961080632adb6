"""The coefficient table."""

import numpy as np
from PySide6.QtCore import QEvent, QModelIndex, QRect, Qt
from PySide6.QtGui import QPainter

from regdesk.analysis.scorecard import ScorecardScale
from regdesk.common.formatting import format_number, format_parsable
from regdesk.core.arrays import Array
from regdesk.core.families.links import MAX_LINEAR_PREDICTOR
from regdesk.gui.painted_table import (
    PaintedTableModel,
    PaintedTableView,
    paint_cell_text,
    paint_effect_bar,
)
from regdesk.gui.panels.penalty_factor_cells import (
    PENALTY_FACTOR_TOOLTIP,
    format_penalty_factor,
    paint_penalty_factor,
    set_penalty_factor,
)
from regdesk.gui.session import Session
from regdesk.gui.widgets import CardFrame, CompactComboBox, create_hbox, create_label
from regdesk.pipeline.model_fit import ModelFit

SCALE_ORIGINAL_UNITS = "Original units"
SCALE_STANDARDIZED = "Per SD"
SCALE_ODDS_RATIO = "Odds ratios"
SCALE_STANDARDIZED_ODDS_RATIO = "Odds per SD"
SCALE_RELATIVITY = "Relativities"
SCALE_POINTS = "Points"
TERM_COLUMN, EFFECT_COLUMN, COEFFICIENT_COLUMN, PENALTY_FACTOR_COLUMN = range(4)


class CoefficientTableModel(PaintedTableModel):
    """One row per term, and then the intercept. The rows are not re-sorted during a drag."""

    headers = ("Term", "Effect", "θ", "w")
    header_tooltips = (
        "Click a heading to sort by it.",
        "θ per standard deviation of the term, so that terms can be compared.",
        "The coefficient, on the scale chosen above.",
        PENALTY_FACTOR_TOOLTIP,
    )
    editable_column = PENALTY_FACTOR_COLUMN

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.display_scale = SCALE_ORIGINAL_UNITS
        self.term_names: list[str] = []
        self.term_order: list[int] = []  # each row's term index; the intercept's is the term count
        self.displayed_coefficients: Array = np.zeros(0)  # (terms + 1,), with the intercept last
        self.scaled_coefficients: Array = np.zeros(0)  # (terms,)
        self.penalty_factors: Array = np.zeros(0)  # (terms,)
        self.reference_term_indices: set[int] = set()
        self.max_absolute_effect = 1.0
        self.sort_column = EFFECT_COLUMN
        self.is_sort_reversed = False

    def update_coefficients(self) -> None:
        """Read the coefficients of the displayed result, without changing the row order."""
        fit, output_index = self.session.displayed_result, self.session.class_index
        if not fit:
            return
        self.scaled_coefficients = fit.scaled_slopes[output_index]
        self.reference_term_indices = fit.reference_term_indices
        if self.display_scale in (SCALE_STANDARDIZED, SCALE_STANDARDIZED_ODDS_RATIO):
            coefficients = np.append(self.scaled_coefficients, fit.scaled_intercepts[output_index])
        else:
            coefficients = np.append(fit.slopes[output_index], fit.intercepts[output_index])
        if self.display_scale in (
            SCALE_ODDS_RATIO,
            SCALE_STANDARDIZED_ODDS_RATIO,
            SCALE_RELATIVITY,
        ):
            coefficients = np.exp(np.minimum(coefficients, MAX_LINEAR_PREDICTOR))
        elif self.display_scale == SCALE_POINTS:
            scale = ScorecardScale.from_config(fit.config)
            coefficients = scale.points_per_log_odds * coefficients
            coefficients[-1] += scale.points_at_even_odds
        self.displayed_coefficients = coefficients

    def rebuild_rows(self) -> None:
        result = self.session.result
        term_names = [term.name for term in result.validated_path.terms] if result else []
        needs_reset = term_names != self.term_names
        if needs_reset:
            self.beginResetModel()
        else:
            self.layoutAboutToBeChanged.emit()
        self.term_names = term_names
        self.term_order = []
        if result:
            self._load_result(result)
        self.row_count = len(self.term_order)
        if needs_reset:
            self.endResetModel()
        else:
            self.layoutChanged.emit()

    def get_cell_text(self, row_index: int, column_index: int) -> str:
        term_index = self.term_order[row_index]
        if column_index == COEFFICIENT_COLUMN:
            if term_index in self.reference_term_indices:
                return "reference"
            return format_number(self.displayed_coefficients[term_index])
        if self._is_intercept_row(row_index):
            return "Intercept θ₀" if column_index == TERM_COLUMN else ""
        if column_index == PENALTY_FACTOR_COLUMN:
            return format_penalty_factor(self.penalty_factors[term_index])
        if column_index == EFFECT_COLUMN:
            return f"{format_number(self.scaled_coefficients[term_index])} per standard deviation"
        return self.term_names[term_index]

    def get_cell_tooltip(self, row_index: int, column_index: int) -> str:
        if column_index == PENALTY_FACTOR_COLUMN and not self._is_intercept_row(row_index):
            return "This term's penalty factor. Click to change it; 0 leaves it unpenalised."
        if column_index == COEFFICIENT_COLUMN:
            return format_parsable(self.displayed_coefficients[self.term_order[row_index]], 10)
        return self.get_cell_text(row_index, column_index)

    def get_column_alignment(self, column_index: int) -> Qt.AlignmentFlag:
        if column_index == EFFECT_COLUMN:
            return Qt.AlignmentFlag.AlignCenter
        return super().get_column_alignment(column_index)

    def paint_cell(self, painter: QPainter, box: QRect, row_index: int, column_index: int) -> None:
        term_index, is_intercept = self.term_order[row_index], self._is_intercept_row(row_index)
        effect = 0.0 if is_intercept else self.scaled_coefficients[term_index]
        if column_index == EFFECT_COLUMN:
            paint_effect_bar(painter, box, float(effect / self.max_absolute_effect))
        elif column_index == PENALTY_FACTOR_COLUMN and not is_intercept:
            paint_penalty_factor(painter, box, self.penalty_factors[term_index])
        else:
            text = self.get_cell_text(row_index, column_index)
            alignment = self.get_column_alignment(column_index)
            paint_cell_text(painter, box, text, alignment, "text" if effect else "muted")

    def commit_edit(self, row_index: int, text: str) -> None:
        if (result := self.session.result) and not self._is_intercept_row(row_index):
            term = result.validated_path.terms[self.term_order[row_index]]
            set_penalty_factor(self.session, term.key, text)

    def _is_intercept_row(self, row_index: int) -> bool:
        return self.term_order[row_index] == len(self.term_names)

    def _load_result(self, result: ModelFit) -> None:
        self.update_coefficients()
        path, term_count = result.validated_path, len(self.term_names)
        self.penalty_factors = path.fitter.penalty.factors[path.term_indices]
        best_coefficients = path.scaled_coefficient_path[
            path.path_fits.min_error_index, self.session.class_index
        ]
        absolute_effects = np.abs([self.scaled_coefficients, best_coefficients])
        self.max_absolute_effect = absolute_effects.max(initial=1e-300)
        sort_keys = {
            TERM_COLUMN: np.arange(term_count),
            EFFECT_COLUMN: -np.abs(self.scaled_coefficients),
            COEFFICIENT_COLUMN: -self.displayed_coefficients[:-1],
            PENALTY_FACTOR_COLUMN: -self.penalty_factors,
        }
        order = np.argsort(sort_keys[self.sort_column], kind="stable").tolist()
        self.term_order = [*(reversed(order) if self.is_sort_reversed else order), term_count]


class CoefficientPanel(CardFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.table_model = CoefficientTableModel(session)
        self.table_view = PaintedTableView(self.table_model, "Coefficients", (52, 76, 36))
        self.scale_combo = CompactComboBox(
            "Scale of θ", "θ for one unit of each term, or for one standard deviation (SD).", 9
        )
        self.class_combo = CompactComboBox(
            "Class", "The class whose coefficients and plots are shown."
        )
        self.set_contents(
            create_hbox(create_label("Coefficients θ", "heading"), None, self.scale_combo),
            self.class_combo,
            self.table_view,
        )
        self.table_view.horizontalHeader().sectionClicked.connect(self._sort_by_column)
        self.table_view.setMouseTracking(True)
        self.table_view.entered.connect(self._emit_hovered_term)
        self.scale_combo.activated.connect(self._rebuild_table)
        self.class_combo.activated.connect(session.set_class_index)
        session.result_changed.connect(self._rebuild_table)
        session.class_index_changed.connect(self._rebuild_table)
        session.displayed_result_changed.connect(self._update_coefficients)
        session.term_highlighted.connect(self._highlight_term)
        self._rebuild_table()

    def leaveEvent(self, event: QEvent, /) -> None:
        self.session.term_highlighted.emit(None)

    def _rebuild_table(self) -> None:
        scales, class_labels = [SCALE_ORIGINAL_UNITS, SCALE_STANDARDIZED], []
        if result := self.session.result:
            target = result.target
            if target.family.output_count > 1:
                class_labels = [f"For {target.name} = {name}" for name in target.classes]
                self.class_combo.set_items(class_labels, class_labels[self.session.class_index])
            elif target.family.link.effect_scale == "odds":
                scales += [SCALE_ODDS_RATIO, SCALE_STANDARDIZED_ODDS_RATIO, SCALE_POINTS]
            elif target.family.link.effect_scale == "multiplicative":
                scales.append(SCALE_RELATIVITY)
        self.class_combo.setVisible(bool(class_labels))
        self.scale_combo.set_items(scales)
        self.table_model.display_scale = self.scale_combo.currentText()
        self.table_model.rebuild_rows()

    def _update_coefficients(self) -> None:
        if not (fit := self.session.displayed_result):
            self._rebuild_table()
            return
        self.table_model.update_coefficients()
        # Repaint only what depends on λ. An L1 penalty also mutes the names of zero terms.
        view = self.table_view
        left = 0 if fit.config.l1_ratio else view.columnViewportPosition(EFFECT_COLUMN)
        right = view.columnViewportPosition(PENALTY_FACTOR_COLUMN)
        view.viewport().update(left, 0, right - left, view.height())

    def _sort_by_column(self, column_index: int) -> None:
        model = self.table_model
        model.is_sort_reversed = column_index == model.sort_column and not model.is_sort_reversed
        model.sort_column = column_index
        model.rebuild_rows()

    def _emit_hovered_term(self, index: QModelIndex) -> None:
        self.session.term_highlighted.emit(self.table_model.term_order[index.row()])

    def _highlight_term(self, term_index: int | None) -> None:
        if self.table_view.state() == self.table_view.State.EditingState:
            return
        if term_index is not None and term_index in self.table_model.term_order:
            self.table_view.selectRow(self.table_model.term_order.index(term_index))
        else:
            self.table_view.clearSelection()
