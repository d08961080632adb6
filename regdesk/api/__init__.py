"""The public Python API."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from pandas.api.types import is_list_like

from regdesk.api.fit_result import FitResult
from regdesk.api.predictor import Predictor
from regdesk.common.errors import InvalidOptionError, UserError, build_not_found_error
from regdesk.common.memory import translate_memory_error
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import FilePath, FileSource, ReadOptions, list_source_paths
from regdesk.config.stages import FilterCondition
from regdesk.pipeline.model_fit import ModelFit
from regdesk.readers import read_dataframe
from regdesk.readers.arrow_reader import FrameLike, convert_to_dataframe
from regdesk.readers.raw_column import format_cell_value
from regdesk.selection.selector import create_pipeline
from regdesk.storage.model_file import read_model
from regdesk.storage.project_file import load_table
from regdesk.table.checksum import add_checksum
from regdesk.table.filters import parse_condition
from regdesk.table.table import Table

__all__ = ["FitResult", "Predictor", "UserError", "fit", "load_model", "read_table"]


def read_table(path: FileSource, **options: Any) -> Table:
    """Read a file, or a list of files as one table. `options` are fields of `ReadOptions`."""
    # An absolute path lets `save` protect the file after the working directory changes.
    paths = [item.absolute() for item in list_source_paths(path)]
    return add_checksum(load_table(paths, _parse_read_options(options)))


@translate_memory_error()
def fit(data: Table | FrameLike | FileSource, target: str, **options: Any) -> FitResult:
    """Fit and validate the path, and solve at the chosen λ. `options` are fields of `FitConfig`."""
    conditions = _parse_conditions(options.pop("where", None))
    config = FitConfig.parse_options(target=target, where=conditions, **options)
    if isinstance(data, os.PathLike | Sequence):
        data = read_table(data)
    if isinstance(data, Table):
        return FitResult(create_pipeline(data).fit_model(config))
    frame = convert_to_dataframe(data)
    result = create_pipeline(read_dataframe(frame)).fit_model(config)
    return FitResult(result, _find_class_values(frame, result))


def load_model(path: FilePath) -> Predictor:
    """Read a model that `FitResult.save` wrote as .json."""
    return Predictor(read_model(Path(path)))


def _parse_read_options(options: dict[str, Any]) -> ReadOptions:
    """Check types too, since a value of the wrong type would make saved files unreadable."""
    for name in sorted(options.keys() - ReadOptions.__struct_fields__):
        raise build_not_found_error("reading option", name, ReadOptions.__struct_fields__)
    if is_list_like(options.get("missing")):
        options["missing"] = [format_cell_value(code) for code in options["missing"]]
    try:
        return msgspec.convert(options, ReadOptions)
    except msgspec.ValidationError as error:
        with suppress(TypeError, AttributeError):
            ReadOptions(**options)  # for an invalid value, raises an error that lists valid ones
        raise UserError(
            f"A reading option has the wrong type. {error}.",
            code="invalid_option",
            option_name=str(error).rpartition("$.")[2].partition("[")[0].rstrip("`"),
        ) from None


def _parse_conditions(where: Any) -> list[FilterCondition]:
    if where is None:
        return []
    texts = list(where) if is_list_like(where) else [where]
    for text in texts:
        if not isinstance(text, str):
            requirement = "text such as “age >= 18”, or a list of such texts"
            raise InvalidOptionError("where", requirement, text)
    return [parse_condition(text) for text in texts if text]


def _find_class_values(frame: pd.DataFrame, result: ModelFit) -> dict[str, object]:
    """Return each class label's value in `frame`, so that predictions keep its type."""
    target, table_view = result.target, result.design.sample.table_view
    if target.name not in result.table.frame:  # a formula column
        return {}
    column = frame.iloc[:, result.table.frame.columns.tolist().index(target.name)]
    return {
        label: column.iloc[int(table_view.find_table_row_indices(target.values == index)[0])]
        for index, label in enumerate(target.classes)
    }
