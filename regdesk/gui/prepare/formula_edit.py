"""A line edit for a formula, which completes names and underlines an error."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import QEvent, QModelIndex, QObject, QRect, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QCompleter, QLineEdit, QStyledItemDelegate

from regdesk.config.formula_tokens import quote_column_name
from regdesk.expressions.formula_functions import FUNCTIONS
from regdesk.gui import style
from regdesk.gui.widgets import set_help_text

MAX_COMPLETION_COUNT = 200
POPUP_WIDTH_PIXELS = 380
# The last token of the text before the cursor: a string, a closed or open [name], or a word.
_TOKEN_PATTERN = re.compile(r'"[^"]*"?|\[(?:[^\]]|\]\])*\]|(?P<partial>\[.*|\w[\w.]*)|.', re.DOTALL)
_ACCEPT_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Tab)
# On macOS the Control key is Qt's Meta, and the system takes Command+Space.
_LIST_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.MetaModifier


class Completion(NamedTuple):
    label: str
    inserted_text: str


def find_partial_name(text: str) -> str:
    """Return the unfinished name at the end of `text`, with any opening bracket."""
    tokens = list(_TOKEN_PATTERN.finditer(text))
    name = tokens[-1]["partial"] if tokens else None
    return name if name and not name[0].isdigit() else ""


def list_completions(partial_name: str, column_names: Iterable[str]) -> list[Completion]:
    """Return the columns and functions that contain `partial_name`; first those that begin so."""
    key = partial_name.removeprefix("[").casefold()
    matching_names = (name for name in column_names if key in name.casefold())
    completions = [
        Completion(name, quote_column_name(name))
        for name in islice(matching_names, MAX_COMPLETION_COUNT)
    ]
    if not partial_name.startswith("["):
        completions += [
            Completion(f"{function.usage}  –  {function.description}", f"{name}(")
            for name, function in FUNCTIONS.items()
            if name.startswith(key)
        ]
    return sorted(completions, key=lambda item: not item.label.casefold().startswith(key))


class FormulaEdit(QLineEdit):
    """Typing a name lists its completions, and Ctrl+Space lists them all. Tab inserts one."""

    popup_toggled = Signal()

    def __init__(self) -> None:
        super().__init__(placeholderText="Like log(price) - cost / 2")
        set_help_text(self, "Formula", "Ctrl+Space lists the columns and functions.")
        self.column_names: list[str] = []
        self.error_span: range | None = None  # of character indices
        self._completions: list[Completion] = []
        self._completion_model = QStringListModel(self)
        self._completer = QCompleter(self._completion_model, self, maxVisibleItems=10)
        self._completer.setWidget(self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.popup.clicked.connect(self._insert_completion)
        self.popup.setObjectName("popup")
        self.popup.setItemDelegate(QStyledItemDelegate(self))  # the default ignores the style sheet
        self.popup.installEventFilter(self)
        self.popup.setAccessibleName("Completions")
        self.popup.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.textEdited.connect(lambda: self._show_completions(is_forced=False))

    @property
    def popup(self) -> QAbstractItemView:
        popup = self._completer.popup()
        assert popup
        return popup

    def set_error_span(self, span: range | None) -> None:
        self.error_span = span
        self.update()

    def move_cursor(self, character_index: int) -> None:
        self.setCursorPosition(len(self.text()[:character_index].encode("utf-16-le")) // 2)

    def eventFilter(self, watched: QObject, event: QEvent, /) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self.popup_toggled.emit()
            self.update()
        return False

    def event(self, event: QEvent, /) -> bool:
        # Handled here, because `QWidget.event` takes Tab before `keyPressEvent` receives it.
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in _ACCEPT_KEYS and self.popup.isVisible():
                self._insert_completion(self.popup.currentIndex())
                return True
            if event.key() == Qt.Key.Key_Space and event.modifiers() & _LIST_MODIFIERS:
                self._show_completions(is_forced=True)
                return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent, /) -> None:
        super().paintEvent(event)
        if (span := self.error_span) is None or self.popup.isVisible():
            return
        measure_width, text = self.fontMetrics().horizontalAdvance, self.text()
        origin = self.cursorRect().center().x() + 1 - measure_width(self._text_before_cursor)
        width = max(measure_width(text[span.start : span.stop]), 8)
        box = QRect(origin + measure_width(text[: span.start]), 4, width, self.height() - 8)
        theme = style.get_active_theme()
        with QPainter(self) as painter:
            painter.setClipRect(self.rect().adjusted(4, 0, -4, 0))
            painter.fillRect(box, theme.get_color(1, 0.22))
            painter.fillRect(box.adjusted(0, box.height() - 2, 0, 0), theme.get_color(1))

    @property
    def _text_before_cursor(self) -> str:
        """Qt counts the cursor position in UTF-16 code units."""
        return self.text().encode("utf-16-le")[: 2 * self.cursorPosition()].decode("utf-16-le")

    def _show_completions(self, is_forced: bool) -> None:
        partial_name = find_partial_name(self._text_before_cursor)
        self._completions = []
        if partial_name or is_forced:
            self._completions = list_completions(partial_name, self.column_names)
        complete_texts = {"and", "or", "not", *(item.inserted_text for item in self._completions)}
        is_complete = partial_name.casefold() in map(str.casefold, complete_texts)
        if not self._completions or (is_complete and not is_forced):
            self.popup.hide()
            return
        self._completion_model.setStringList([item.label for item in self._completions])
        left = min(self.cursorRect().left(), max(self.width() - POPUP_WIDTH_PIXELS, 0))
        self._completer.complete(QRect(left, 0, POPUP_WIDTH_PIXELS, self.height() + 2))
        self.popup.setCurrentIndex(self._completer.completionModel().index(0, 0))

    def _insert_completion(self, index: QModelIndex) -> None:
        if index.isValid():
            inserted_text = self._completions[index.row()].inserted_text
            text, end_position = self._text_before_cursor, self.cursorPosition()
            self.move_cursor(len(text) - len(find_partial_name(text)))
            self.setSelection(self.cursorPosition(), end_position - self.cursorPosition())
            self.insert(inserted_text)
        self.popup.hide()
