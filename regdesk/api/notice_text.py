"""The items of `notices`."""

from collections.abc import Mapping
from typing import Self

from regdesk.common.notices import Notice, OptionChange


class NoticeText(str):
    """The text of a notice, with its attributes. A loaded model stores only the text.

    Attributes:
        undo: If not None, passing `undo.options` to `fit` changes what the notice reports.
    """

    code: str = ""
    is_warning: bool = False
    details: Mapping[str, object] = frozendict()
    undo: OptionChange | None = None

    @classmethod
    def from_notice(cls, notice: Notice) -> Self:
        text = cls(notice.text)
        text.code, text.is_warning = notice.code, notice.is_warning
        text.details, text.undo = notice.details, notice.undo
        return text
