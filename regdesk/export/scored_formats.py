"""The formats that scored rows can be saved in, by file extension."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from regdesk.common.atomic_write import write_atomically
from regdesk.common.progress import track_stage
from regdesk.export.output_paths import (
    ExportDetector,
    create_content_detector,
    get_by_extension,
    validate_output_path,
)
from regdesk.export.scored_csv import write_scored_csv
from regdesk.export.scored_excel import is_scored_workbook, write_scored_excel
from regdesk.export.scored_parquet import is_scored_parquet, write_scored_parquet
from regdesk.model.scored_rows import ScoredRows

# A header that ends with the added columns. Any quoted cell may hold a line break.
_SCORED_HEADER_PATTERN = (
    rb'(?:"[^"]*"|[^"\n])*?\Wprediction(?:_\d+)?(?:\W+probability[^\n]*)?\Wflags(?:_\d+)?\r?\n'
)


class ScoredFormat(NamedTuple):
    title: str
    writer: Callable[[ScoredRows, BinaryIO], None]
    is_earlier_export: ExportDetector


SCORED_FORMATS = frozendict(
    {
        ".csv": ScoredFormat(
            "CSV", write_scored_csv, create_content_detector(_SCORED_HEADER_PATTERN)
        ),
        ".xlsx": ScoredFormat("Excel workbook", write_scored_excel, is_scored_workbook),
        ".parquet": ScoredFormat("Parquet", write_scored_parquet, is_scored_parquet),
    }
)


def validate_scored_path(path: Path, input_paths: Iterable[Path], force: bool = False) -> None:
    """Raise `UserError` unless scored rows can be saved to `path`."""
    scored_format = get_by_extension(path, SCORED_FORMATS)
    validate_output_path(path, scored_format.is_earlier_export, input_paths, force)


def save_scored_rows(
    rows: ScoredRows, path: Path, input_paths: Iterable[Path] = (), force: bool = False
) -> None:
    """Write `rows`. Without `force`, only an empty file or earlier scored rows are replaced."""
    validate_scored_path(path, input_paths, force)
    with track_stage(f"Saving {path.name}"), write_atomically(path) as stream:
        get_by_extension(path, SCORED_FORMATS).writer(rows, stream)
