"""The dialog that limits θ for one input, or for one of its terms."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_parsable
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.session import Session
from regdesk.gui.widgets import (
    CompactComboBox,
    create_button,
    create_hbox,
    create_label,
    create_short_edit,
    create_vbox,
    parse_number_input,
)

MAX_LISTED_TERM_COUNT = 1000


class BoundsDialog(QDialog):
    def __init__(self, parent: QWidget | None, session: Session, column_name: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(OPTION_LABELS["bounds"])
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.session = session
        terms = session.result.validated_path.terms if session.result else []
        keys = [term.key for term in terms if column_name in term.column_names]
        self.term_combo = CompactComboBox("Term", "A term, or the input for all its terms.", 24)
        self.term_combo.set_items(list(dict.fromkeys([column_name, *keys[:MAX_LISTED_TERM_COUNT]])))
        self.limit_edits = [
            create_short_edit(name, "In original units. Leave it empty for no limit.")
            for name in ("At least", "At most")
        ]
        self.error_label = create_label("Leave a box empty for no limit.", "small", word_wrap=True)
        apply_button = create_button(
            "Apply", "Fit with these limits.", self._apply_limits, "primary"
        )
        apply_button.setDefault(True)
        lower_edit, upper_edit = self.limit_edits
        layout = create_vbox(
            create_hbox(create_label("θ of", "muted"), self.term_combo),
            create_hbox(
                *(create_label("at least", "muted"), lower_edit),
                *(create_label("at most", "muted"), upper_edit, None),
            ),
            self.error_label,
            create_hbox(
                None, create_button("Cancel", "Change nothing.", self.reject), apply_button
            ),
            spacing=10,
        )
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)
        self.term_combo.activated.connect(self._display_limits)
        self._display_limits()

    def _display_limits(self) -> None:
        limits = self.session.editable_config.bounds.get(
            self.term_combo.currentText(), (None, None)
        )
        for edit, limit in zip(self.limit_edits, limits, strict=True):
            edit.setText("" if limit is None else format_parsable(limit))

    def _apply_limits(self) -> None:
        config, key = self.session.editable_config, self.term_combo.currentText()
        bounds = {name: limits for name, limits in config.bounds.items() if name != key}
        try:
            texts = [edit.text().strip() for edit in self.limit_edits]
            if any(texts):
                lower, upper = (parse_number_input(text) if text else None for text in texts)
                bounds[key] = lower, upper
            config.replace_fields(bounds=bounds).validate_bound_options()
        except UserError as error:
            self.error_label.setText(error.format_message(OPTION_LABELS))
            return
        self.session.edit_config(OPTION_LABELS["bounds"], bounds=bounds, solver="auto")
        self.accept()
