"""Exports a result to a file or the clipboard, and scores new rows with it."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QMenu, QWidget

from regdesk.export.coefficient_table import format_coefficient_table
from regdesk.export.format_registry import EXPORT_FORMATS, save_result
from regdesk.gui.document_controller import PROJECT_SUFFIX
from regdesk.gui.file_dialogs import (
    TABLE_FILE_PATTERNS,
    prompt_open_path,
    prompt_save_path,
    submit_save_task,
)
from regdesk.gui.scoring_dialog import ScoredFile, ScoringDialog
from regdesk.gui.session import Session
from regdesk.model.batch_scoring import score_file
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit


class ExportController:
    """Always uses the model of the current config, waiting for its fit if necessary."""

    def __init__(self, window: QWidget, session: Session) -> None:
        self.window = window
        self.session = session

    def populate_menu(self, menu: QMenu) -> None:
        for suffix, export_format in EXPORT_FORMATS.items():
            if suffix != PROJECT_SUFFIX:
                text = f"{export_format.title} ({suffix})…"
                action = menu.addAction(text, partial(self.export_result, suffix))
                action.setShortcut("Ctrl+E" if suffix == ".pdf" else "")
        menu.addSeparator()
        menu.addAction(
            "Copy coefficients",
            "Ctrl+Shift+C",
            partial(self.session.request_current_result, self._copy_coefficients),
        )

    def export_result(self, suffix: str) -> None:
        loaded_table, config = self.session.state.loaded_table, self.session.config
        assert loaded_table and config
        title = EXPORT_FORMATS[suffix].title
        stem = f"{loaded_table.table.name} {config.target} {title.lower()}".replace(" ", "-")
        if path := prompt_save_path(self.window, stem, {suffix: title}):
            self.session.request_current_result(partial(self._save_result, path))

    def score_new_rows(self) -> None:
        name_filter = f"Tables ({TABLE_FILE_PATTERNS})"
        if path := prompt_open_path(self.window, "Score new rows", name_filter):
            self.session.request_current_result(partial(self._start_scoring, path))

    def _save_result(self, path: Path, result: ModelFit) -> None:
        # The save dialog has asked before replacing an existing file.
        submit_save_task(self.session, path, partial(save_result, result, path, force=True))

    def _start_scoring(self, path: Path, result: ModelFit) -> None:
        self.session.write_runner.submit_task(
            partial(_score_file, path, result), self._show_scored_file, self.session.post_message
        )

    def _show_scored_file(self, scored_file: ScoredFile) -> None:
        self.session.post_message("", is_warning=False)  # clears any error about an earlier file
        ScoringDialog(self.window, self.session, scored_file).open()

    def _copy_coefficients(self, result: ModelFit) -> None:
        QApplication.clipboard().setText(format_coefficient_table(result, "\t"))
        self.session.post_message("The coefficients are on the clipboard.", is_warning=False)


def _score_file(path: Path, result: ModelFit) -> ScoredFile:
    scoring_result = score_file(build_fitted_model(result), path)
    _ = scoring_result.frame  # cached, so that it is not built on the UI thread
    return ScoredFile(scoring_result, path, result.table.source_paths)
