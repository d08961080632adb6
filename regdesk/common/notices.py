"""Non-fatal messages about a table or a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class OptionChange(NamedTuple):
    """Fit or read options that the user can apply in one click. `label` is the button's text."""

    label: str
    options: frozendict[str, object]


@dataclass(frozen=True)
class Notice:
    """One fact about a table or a fit.

    Attributes:
        text: The sentence shown to the user.
        is_warning: Whether the result may be unreliable. Other notices report an action taken.
        column_names: The affected columns.
        row_indices: The affected table rows, from 0.
        code: A stable snake_case identifier, such as "rows_excluded".
        details: The other values that `text` cites.
        undo: The options that reverse an automatic decision, or apply a suggestion.
    """

    text: str
    is_warning: bool = False
    column_names: tuple[str, ...] = ()
    row_indices: Sequence[int] | NDArray[np.integer] = field(default=(), compare=False, repr=False)
    _: KW_ONLY
    code: str = field(default="", compare=False)
    details: Mapping[str, object] = field(default=frozendict(), compare=False, repr=False)
    undo: OptionChange | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.text
