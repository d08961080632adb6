"""The headline scores, each with its baseline, training and test values."""

from typing import NamedTuple

from PySide6.QtWidgets import QGridLayout

from regdesk.analysis.headline_scores import compute_headline_scores, format_baseline_label
from regdesk.analysis.scores import MetricScore, get_metric_description
from regdesk.common.formatting import format_parsable
from regdesk.gui.session import Session
from regdesk.gui.widgets import CardFrame, ElidedLabel, create_label, format_tooltip
from regdesk.pipeline.fit_status import format_known_entity_score, format_validation_label
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.rare_outcome import find_rare_outcome

MAX_SCORE_COUNT = 3
SUBSAMPLE_LABEL = "A first look, from some of the rows"


class ScoreColumn[T](NamedTuple):
    name: T
    validation: T
    baseline: T
    training: T
    test: T


STYLE_CLASSES = ScoreColumn("small", "figure", "small", "small", "small")
PLACEHOLDER_TEXTS = ScoreColumn("", "–", "", "", "")


class ScorePanel(CardFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.validation_method_label = ElidedLabel("small")
        self.score_labels = [
            ScoreColumn(*map(ElidedLabel, STYLE_CLASSES)) for _ in range(MAX_SCORE_COUNT)
        ]
        self.note_label = create_label("", "small", word_wrap=True)
        self._grid = grid = QGridLayout()
        grid.setVerticalSpacing(1)
        grid.setContentsMargins(0, 6, 0, 0)
        for column_index, labels in enumerate(self.score_labels):
            for row_index, label in enumerate(labels):
                grid.addWidget(label, row_index, column_index)
        heading = create_label("Cross-validated", "heading")
        self.set_contents(heading, self.validation_method_label, grid, self.note_label).setSpacing(
            2
        )
        session.displayed_result_changed.connect(self._display_scores)
        self._display_scores()

    def _display_scores(self) -> None:
        fit = self.session.displayed_result
        if self.session.is_subsample_result:
            self.validation_method_label.setText(SUBSAMPLE_LABEL)
        else:
            self.validation_method_label.setText(format_validation_label(fit) if fit else "")
        columns = [PLACEHOLDER_TEXTS] * 2
        if fit:
            baseline_label, scores = format_baseline_label(fit), compute_headline_scores(fit)
            columns = [_format_score_column(score, baseline_label) for score in scores]
        has_test_rows = fit is not None and len(fit.design.test_row_indices) > 0
        for index, labels in enumerate(self.score_labels):
            is_used = index < len(columns)
            self._grid.setColumnStretch(index, int(is_used))
            for label in labels:
                label.setVisible(is_used and (has_test_rows or label is not labels.test))
        for labels, texts in zip(self.score_labels, columns, strict=False):
            for label, text in zip(labels, texts, strict=True):
                label.setText(text)
            description = get_metric_description(fit.target.family, texts.name) if fit else ""
            labels.validation.setToolTip(format_tooltip(description))
        note = _format_note(fit) if fit else ""
        self.note_label.setText(note)
        self.note_label.setVisible(bool(note))


def _format_note(fit: ModelFit) -> str:
    sentences = []
    if outcome := find_rare_outcome(fit.design):
        sentences.append(
            f"“{outcome.label}” from {format_parsable(fit.config.threshold)} up. "
            f"A miss costs {max(outcome.error_costs):,g} false alarms."
        )
    if score := fit.validated_path.known_entity_score:
        sentences.append(f"For a known {score.column_name}: {format_known_entity_score(fit)}.")
    return "\n".join(sentences)


def _format_score_column(score: MetricScore, baseline_label: str) -> ScoreColumn[str]:
    return ScoreColumn(
        score.name,
        score.format_value(score.validation),
        f"{baseline_label}: {score.format_value(score.baseline)}",
        f"training: {score.format_value(score.training)}",
        f"test rows: {'…' if score.test is None else score.format_value(score.test)}",
    )
