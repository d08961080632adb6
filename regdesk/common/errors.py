"""Errors caused by the user's input, with a stable code and structured details."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from regdesk.common.formatting import format_list


class UserError(ValueError):
    """Input that RegDesk cannot process. The message names the cause and the remedy.

    Attributes:
        code: A stable snake_case identifier of the cause, such as "too_few_rows".
        details: The values that the message cites, such as `column_name` or `line_number`.
        option_names: The options that the message cites, each as its keyword in backticks.
    """

    def __init__(
        self, message: str, *, code: str = "", option_names: Iterable[str] = (), **details: object
    ) -> None:
        super().__init__(message)
        self.code = code
        self.option_names = tuple(option_names)
        self.details = frozendict(details)

    def format_message(self, option_labels: Mapping[str, str]) -> str:
        """Return the message with each cited option replaced by its flag or control label."""
        message = str(self)
        for name in self.option_names:
            if name in option_labels:
                message = message.replace(f"`{name}`", option_labels[name], count=1)
        return message


class InvalidOptionError(UserError):
    """An option whose value has the wrong type or is out of range."""

    def __init__(self, option_name: str, requirement: str, value: object) -> None:
        super().__init__(
            f"`{option_name}` must be {requirement}; got {value!r}.",
            code="invalid_option",
            option_names=[option_name],
            option_name=option_name,
            requirement=requirement,
            value=value,
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The default passes the message to `__init__`, which would break worker processes.
        return type(self), tuple(self.details.values())


class PredictionWarning(UserWarning):
    """Rows whose prediction is doubtful or missing. `code` and `details` are as in `UserError`."""

    def __init__(self, message: str, code: str = "", **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.details = frozendict(details)


def build_not_found_error(category: str, name: str, known_names: Iterable[str]) -> UserError:
    """Return the error for a `name` that is not in `known_names`, with the closest match."""
    names_by_key = {known_name.casefold(): known_name for known_name in known_names}
    matches = get_close_matches(name.casefold(), names_by_key, n=1)
    suggestion = names_by_key[matches[0]] if matches else None
    hint = (
        f"Did you mean “{suggestion}”?"
        if suggestion
        else f"Choose from {format_list(names_by_key.values(), 12)}."
    )
    return UserError(
        f"There is no {category} named “{name}”. {hint}",
        code="name_not_found",
        category=category,
        name=name,
        suggestion=suggestion,
    )
