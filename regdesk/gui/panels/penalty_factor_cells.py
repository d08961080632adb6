"""The penalty factor cells of the column list and of the coefficient table."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_compact, format_parsable
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.painted_table import ALIGN_RIGHT, paint_cell_text
from regdesk.gui.session import Session
from regdesk.gui.widgets import parse_number_input

PENALTY_FACTOR_TOOLTIP = (
    "The penalty factor w, which multiplies λ. Above 1 shrinks more; 0 does not shrink at all."
)


def format_penalty_factor(factor: float) -> str:
    """Return the editor's text, which has more digits than the painted cell."""
    return f"{format_parsable(factor, 10)}×"


def paint_penalty_factor(painter: QPainter, box: QRect, factor: float) -> None:
    text = f"{format_compact(factor, 2)}×"
    paint_cell_text(painter, box, text, ALIGN_RIGHT, "muted" if factor == 1 else "accent")


def set_penalty_factor(session: Session, term_key: str, text: str) -> None:
    """Set the factor of `term_key` to the number in `text`. A blank `text` removes the factor."""
    assert session.config
    factors = dict(session.config.penalty_factors)
    factors.pop(term_key, None)
    if text.strip():
        try:
            factors[term_key] = parse_number_input(text)
        except UserError as error:
            session.post_message(str(error))
            return
    session.edit_config(OPTION_LABELS["penalty_factors"], penalty_factors=factors)
