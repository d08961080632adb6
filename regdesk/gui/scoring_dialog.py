"""A dialog to review and save new rows with their predictions."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget

from regdesk.common.formatting import format_count
from regdesk.export.scored_formats import SCORED_FORMATS, save_scored_rows
from regdesk.gui.file_dialogs import prompt_save_path, submit_save_task
from regdesk.gui.session import Session
from regdesk.gui.tabs.data_table import DataTableModel, DataTableView
from regdesk.gui.widgets import (
    MessageBanner,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    resize_within_screen,
    set_help_text,
    truncate_messages,
)
from regdesk.model.batch_scoring import ScoringResult
from regdesk.table.table import Table

SCORED_FORMAT_TITLES = frozendict({suffix: item.title for suffix, item in SCORED_FORMATS.items()})


class ScoredFile(NamedTuple):
    scoring_result: ScoringResult
    path: Path
    training_paths: tuple[Path, ...]  # like `path`, they must not be overwritten


class ScoringDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, scored_file: ScoredFile) -> None:
        super().__init__(parent)
        self.session = session
        self.scored_file = scored_file
        self.setWindowTitle("Scored rows")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        result = scored_file.scoring_result
        frame = result.frame
        added_count = len(frame.columns) - result.rows.input_column_count

        self.table_model = DataTableModel(round_numbers=True)
        table_view = DataTableView(self.table_model, "Scored rows")
        names = frame.columns.tolist()
        added_columns_first = names[-added_count:] + names[:-added_count]
        self.table_model.set_table(Table(frame[added_columns_first]))
        self._flagged_row_indices = np.flatnonzero(frame.iloc[:, -1] != "")
        flagged_count = len(self._flagged_row_indices)
        table_view.setColumnHidden(added_count, not flagged_count)  # column 0 is the row number
        flagged_checkbox = QCheckBox(f"Show only the {format_count(flagged_count, 'flagged row')}")
        set_help_text(flagged_checkbox, "Only flagged rows", "All the rows are saved either way.")
        flagged_checkbox.toggled.connect(self._filter_rows)

        heading = create_label(
            f"{format_count(len(frame), 'row')} of {scored_file.path.name}", "heading"
        )
        scores_text = "    ".join(f"{name}: {text}" for name, text in result.scores)
        self.scores_label = create_label(
            scores_text or "The file has no target, so there are no scores.",
            "muted",
            word_wrap=True,
        )
        self.notice_banner = MessageBanner()
        save_button = create_button(
            "Save…",
            "Save the rows with their predictions, as CSV, Excel or Parquet.",
            self._save_rows,
            "primary",
        )
        save_button.setDefault(True)
        close_button = create_button("Close", "Close without saving.", self.reject)
        button_row = create_hbox(flagged_checkbox, None, close_button, save_button)
        layout = create_vbox(
            heading, self.scores_label, self.notice_banner, table_view, button_row, spacing=10
        )
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)

        # Visibility is set last: a widget that is shown without a parent opens as a window.
        notice_texts = truncate_messages([notice.text for notice in result.notices])
        self.notice_banner.show_message("\n".join(notice_texts), "warning")
        self.notice_banner.setVisible(bool(notice_texts))
        flagged_checkbox.setVisible(flagged_count > 0)
        resize_within_screen(self, 900, 580)

    def _filter_rows(self, only_flagged: bool) -> None:
        row_order = self._flagged_row_indices if only_flagged else None
        self.table_model.set_table(self.table_model.table, row_order=row_order)

    def _save_rows(self) -> None:
        result, input_path, training_paths = self.scored_file
        if path := prompt_save_path(self, f"{input_path.stem}-scored", SCORED_FORMAT_TITLES):
            # The save dialog has asked before replacing an existing file.
            input_paths = input_path, *training_paths
            write_file = partial(save_scored_rows, result.rows, path, input_paths, force=True)
            submit_save_task(self.session, path, write_file)
            self.accept()
