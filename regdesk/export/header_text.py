"""The summary and warnings at the top of an export."""

import textwrap

from regdesk.common.formatting import format_number
from regdesk.pipeline.fit_status import collect_fit_notices, describe_model, format_solver_status
from regdesk.pipeline.model_fit import ModelFit

COMMENT_WIDTH = 96


def format_summary_lines(result: ModelFit) -> list[str]:
    return [
        describe_model(result),
        f"λ = {format_number(result.lam)}. {format_solver_status(result)}. Saved by RegDesk.",
    ]


def format_warning_lines(result: ModelFit) -> list[str]:
    texts = [] if result.is_converged else ["This model has not converged."]
    texts += [notice.text for notice in collect_fit_notices(result) if notice.is_warning]
    return [f"Warning: {text}" for text in texts]


def replace_nonprintable_characters(text: str) -> str:
    """Replace line breaks and control characters, which could end a comment, with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def format_comment_block(comment_prefix: str, paragraphs: list[str]) -> str:
    lines = (
        line
        for paragraph in paragraphs
        for line in textwrap.wrap(replace_nonprintable_characters(paragraph), COMMENT_WIDTH) or [""]
    )
    return "\n".join(f"{comment_prefix} {line}".rstrip() for line in lines)
