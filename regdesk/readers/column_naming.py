"""Normalization of column names, which makes them non-empty and unique."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from regdesk.common.errors import UserError
from regdesk.common.formatting import format_list
from regdesk.common.notices import Notice
from regdesk.config.read_options import ReadOptions


def normalize_column_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def format_quoted_names(names: Iterable[str]) -> str:
    return format_list(f"“{name}”" for name in names)


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Return unique names: an empty third name becomes column3, and a second x becomes x_2."""
    used_names = set(names)
    if len(used_names) == len(names) and "" not in used_names:
        return list(names)
    stem_counts: Counter[str] = Counter()
    unique_names = []
    for column_number, name in enumerate(names, 1):
        stem = candidate = name or f"column{column_number}"
        stem_counts[stem] += 1
        if stem_counts[stem] > 1 or not name:
            while candidate in used_names:
                candidate = f"{stem}_{max(2, stem_counts[stem])}"
                if candidate in used_names:
                    stem_counts[stem] += 1
        used_names.add(candidate)
        unique_names.append(candidate)
    return unique_names


def apply_column_renames(names: Sequence[str], options: ReadOptions) -> list[str]:
    if not options.rename:
        return list(names)
    new_names = [options.rename.get(name, name) for name in names]
    if duplicates := [name for name, count in Counter(new_names).items() if count > 1]:
        raise UserError(
            f"Two columns would be named “{duplicates[0]}”. Choose another name in `rename`.",
            code="duplicate_column_name",
            option_names=["rename"],
            column_name=duplicates[0],
        )
    return new_names


def build_name_notices(
    raw_names: Sequence[str], unique_names: Sequence[str], options: ReadOptions
) -> list[Notice]:
    notices = []
    numbered_names = tuple(
        name
        for raw_name, name in zip(raw_names, unique_names, strict=True)
        if raw_name and raw_name != name
    )
    if numbered_names:
        text = f"Repeated column names were numbered: {format_list(numbered_names)}."
        notices.append(
            Notice(text, code="duplicate_names_numbered", details={"names": numbered_names})
        )
    if unknown_names := tuple(name for name in options.rename if name not in unique_names):
        text = f"There is no column to rename by the name of {format_quoted_names(unknown_names)}."
        notices.append(Notice(text, code="rename_not_applied", details={"names": unknown_names}))
    return notices
