"""Shared widgets and layout helpers. They display all text as plain text, never as HTML."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QInputDialog,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from regdesk.common.errors import UserError
from regdesk.gui import style

type LayoutChild = QWidget | QLayout | None  # None is a stretch
type BannerSeverity = Literal["good", "warning", "plain"]

STYLE_CLASS_PROPERTY = "styleClass"  # the dynamic property that style.qss selects on


def format_tooltip(text: str) -> str:
    """Return `text` as escaped HTML. Qt renders any tooltip that resembles HTML as HTML."""
    return f"<qt>{html.escape(text).replace('\n', '<br>')}</qt>" if text else ""


def escape_menu_text(text: str) -> str:
    """Return `text` on one line, with each "&" escaped so that it does not mark a mnemonic."""
    return " ".join(text.split()).replace("&", "&&")


def truncate_messages(messages: list[str], max_count: int = 4) -> list[str]:
    """Return at most `max_count` lines for a banner. The last one counts any omitted messages."""
    if len(messages) <= max_count:
        return messages
    omitted_count = len(messages) - max_count + 1
    return [*messages[: max_count - 1], f"There are {omitted_count:,} more notices."]


def prompt_new_name(parent: QWidget, old_name: str) -> str | None:
    """Return the entered name, or None if it is cancelled, empty or equal to `old_name`."""
    text, is_accepted = QInputDialog.getText(parent, "Rename", "New name", text=old_name)
    new_name = text.strip()
    return new_name if is_accepted and new_name not in ("", old_name) else None


def set_help_text[W: QWidget](widget: W, accessible_name: str, description: str) -> W:
    widget.setAccessibleName(accessible_name)
    widget.setAccessibleDescription(description)
    widget.setToolTip(format_tooltip(description))
    return widget


def repolish_widget(widget: QWidget, style_class: str | None = None) -> None:
    """Reapply the style sheet. With a `style_class`, set it and reapply only if it is new."""
    if style_class is not None:
        if style_class == widget.property(STYLE_CLASS_PROPERTY):
            return
        widget.setProperty(STYLE_CLASS_PROPERTY, style_class)
    widget.style().unpolish(widget)
    widget.style().polish(widget)


def resize_within_screen(dialog: QWidget, width: int, height: int) -> None:
    """Resize `dialog`, leaving room for its window frame so that its buttons stay on screen."""
    dialog.resize(QSize(width, height).boundedTo(dialog.screen().availableSize() - QSize(20, 50)))


def create_label(text: str = "", style_class: str = "", word_wrap: bool = False) -> QLabel:
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=word_wrap)
    label.setProperty(STYLE_CLASS_PROPERTY, style_class)
    return label


def create_button(
    text: str, description: str, on_click: Callable[[], object] | None = None, style_class: str = ""
) -> QPushButton:
    button = QPushButton(escape_menu_text(text), autoDefault=False)
    set_help_text(button, text, description)
    button.setProperty(STYLE_CLASS_PROPERTY, style_class)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if style_class:
        button.setCursor(Qt.CursorShape.PointingHandCursor)
    if on_click:
        button.clicked.connect(lambda: on_click())  # drops Qt's `checked` argument
    return button


def create_short_edit(accessible_name: str, description: str, placeholder: str = "") -> QLineEdit:
    line_edit = set_help_text(QLineEdit(placeholderText=placeholder), accessible_name, description)
    line_edit.setMaximumWidth(64)
    return line_edit


def create_hbox(*children: LayoutChild, spacing: int = 8) -> QHBoxLayout:
    return _populate_layout(QHBoxLayout(), children, spacing)


def create_vbox(*children: LayoutChild, spacing: int = 6) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), children, spacing)


def _populate_layout[L: QBoxLayout](layout: L, children: Sequence[LayoutChild], spacing: int) -> L:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for child in children:
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child)
        else:
            layout.addWidget(child)
    return layout


def parse_number_input(text: str) -> float:
    """Parse `text`, which may have a decimal point or comma. Reject ambiguous ones, like 1,000."""
    normalized = "".join(text.split()).replace("−", "-").removesuffix("×")
    as_grouped, as_decimal = normalized.replace(",", ""), normalized.replace(",", ".")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", normalized):
        raise UserError(
            f"“{text}” could be {as_grouped} or {as_decimal}. Type one of those.",
            code="ambiguous_number",
            text=text,
        )
    is_grouped = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", normalized)
    try:
        return float(as_grouped if is_grouped else as_decimal)
    except ValueError:
        raise UserError(
            f"“{text}” is not a number. Type one like 0.25 or 1e-3.",
            code="invalid_number",
            text=text,
        ) from None


class CardFrame(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")

    def set_contents(self, *children: LayoutChild) -> QVBoxLayout:
        layout = create_vbox(*children)
        layout.setContentsMargins(12, 10, 12, 10)
        self.setLayout(layout)
        return layout


class ElidedLabel(QLabel):
    """One line of text, elided to the available width. Changing it never affects the layout."""

    def __init__(self, style_class: str = "", align_right: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty(STYLE_CLASS_PROPERTY, style_class)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._text = ""
        self._alignment = Qt.AlignmentFlag.AlignRight if align_right else Qt.AlignmentFlag.AlignLeft

    def text(self) -> str:
        return self._text

    def setText(self, text: str, /) -> None:
        # `QLabel.setText` would invalidate the window's layout on every frame of a drag.
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.setToolTip(format_tooltip(text))
            self.update()

    def paintEvent(self, event: QPaintEvent, /) -> None:
        line = " ".join(self._text.splitlines())
        line = self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self._alignment | Qt.AlignmentFlag.AlignVCenter, line)


class CompactComboBox(QComboBox):
    """Its width is independent of its items. It ignores the wheel, which scrolls the panel."""

    def __init__(
        self, accessible_name: str, description: str, min_character_count: int = 6
    ) -> None:
        super().__init__(minimumContentsLength=min_character_count, maxVisibleItems=20)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        set_help_text(self, accessible_name, description)
        self._texts: list[str] = []  # reading thousands of items back from Qt is slow

    def set_items(self, texts: list[str], current: str | None = None) -> None:
        """Replace the items, and select `current` (default: the selected text) or the first."""
        current = self.currentText() if current is None else current
        if texts != self._texts or len(texts) != self.count():
            self._texts = list(texts)
            self.clear()
            self.addItems(texts)
        self.setCurrentIndex(texts.index(current) if current in texts else 0)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 420))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent, /) -> None:
        event.ignore()


class CountEdit(QLineEdit):
    """Edits a positive integer, or None when it is blank."""

    count_edited = Signal(object)
    input_rejected = Signal(str)  # an error message

    def __init__(self, accessible_name: str, description: str) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignRight)
        set_help_text(self, accessible_name, description)
        self.setFixedWidth(52)
        self._count: int | None = None
        self.editingFinished.connect(self._commit_text)

    def set_count(self, count: int | None) -> None:
        self._count = count
        if not self.isModified():
            self.setText("" if count is None else str(count))

    def _commit_text(self) -> None:
        if not self.isModified():
            return
        text = self.text().strip()
        self.setModified(False)
        self.set_count(self._count)
        if re.fullmatch(r"([1-9][0-9]{0,8})?", text):
            self.count_edited.emit(int(text) if text else None)
        else:
            name = self.accessibleName()
            self.input_rejected.emit(f"{name} must be a positive integer; got “{text}”.")


class SegmentedControl(QWidget):
    """A row of mutually exclusive buttons."""

    selection_changed = Signal()

    def __init__(self, descriptions_by_name: Mapping[str, str]) -> None:
        super().__init__()
        self.buttons = {
            name: create_button(name, description, self.selection_changed.emit)
            for name, description in descriptions_by_name.items()
        }
        for button in self.buttons.values():
            button.setCheckable(True)
            button.setAutoExclusive(True)
        self.setLayout(create_hbox(*self.buttons.values(), spacing=4))

    def restrict_choices(self, names: Sequence[str]) -> str:
        """Show only `names`, and return the checked one. If there is none, check the first."""
        for name, button in self.buttons.items():
            button.setVisible(name in names)
        checked_name = next((name for name in names if self.buttons[name].isChecked()), names[0])
        self.buttons[checked_name].setChecked(True)
        return checked_name


class MessageBanner(QFrame):
    """A message on a tinted background, followed by `trailing_widgets`."""

    def __init__(self, *trailing_widgets: QWidget) -> None:
        super().__init__()
        self.message_label = create_label(word_wrap=True)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = create_hbox(self.message_label, *trailing_widgets, spacing=14)
        layout.setStretch(0, 1)
        layout.setContentsMargins(12, 7, 12, 7)
        self.setLayout(layout)

    def show_message(self, text: str, severity: BannerSeverity) -> None:
        self.message_label.setText(text)
        if severity != self.objectName():
            self.setObjectName(severity)
            repolish_widget(self)
            repolish_widget(self.message_label)
        self.show()


class StaleOverlay(QWidget):
    """Dims its parent while the parent's content is out of date."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.caption = ""  # shown when the parent has no content yet
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def event(self, event: QEvent, /) -> bool:
        if event.type() == QEvent.Type.Show:
            self.resize(QSize(10_000, 10_000))  # the parent clips it, so it need not track resizes
            self.raise_()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent, /) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), style.get_active_theme().get_color("card", 0.55))
            if parent := self.parentWidget():
                painter.drawText(parent.rect(), Qt.AlignmentFlag.AlignCenter, self.caption)
