"""The notices about the model, the flags and the added columns of a scored file."""

from collections import Counter
from collections.abc import Iterator, Mapping

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice
from regdesk.model.fitted_model import FittedModel

MAX_LISTED_FLAG_COUNT = 8
MAX_LISTED_ALIAS_COUNT = 3


def format_flag_counts(flag_counts: Counter[str]) -> str:
    summaries = [
        f"{flag} ({format_count(row_count, 'row')})"
        for flag, row_count in flag_counts.most_common()
    ]
    return format_list(summaries, MAX_LISTED_FLAG_COUNT)


def generate_scoring_notices(
    model: FittedModel,
    flag_counts: Counter[str],
    unscored_row_count: int,
    level_by_alias: Mapping[tuple[str, str], str],
    output_names: Mapping[str, str],
) -> Iterator[Notice]:
    """Yield the notices. `output_names` maps each added column's default name to its name."""
    if not model.is_converged:
        text = f"This model has not converged. {model.status}."
        details = {"status": model.status}
        yield Notice(text, is_warning=True, code="model_not_converged", details=details)
    if flag_counts:
        text = f"See the column {output_names['flags']} for {format_flag_counts(flag_counts)}."
        if unscored_row_count:
            text = f"{format_count(unscored_row_count, 'row')} got no prediction. {text}"
        yield Notice(
            text,
            is_warning=True,
            code="rows_flagged",
            details={"flag_counts": dict(flag_counts), "unscored_row_count": unscored_row_count},
        )
    if level_by_alias:
        matches = [
            f"“{text}” as “{level}” in {name}" for (name, text), level in level_by_alias.items()
        ]
        yield Notice(
            f"Matched levels by their value: {format_list(matches, MAX_LISTED_ALIAS_COUNT)}.",
            column_names=tuple(dict.fromkeys(name for name, _ in level_by_alias)),
            code="levels_matched_by_value",
            details={"level_by_alias": dict(level_by_alias)},
        )
    for default_name, name in output_names.items():
        if name != default_name:
            yield Notice(
                f"The file has a column named {default_name} already, so the new one is {name}.",
                is_warning=True,
                code="output_column_renamed",
                details={"default_name": default_name, "column_name": name},
            )
