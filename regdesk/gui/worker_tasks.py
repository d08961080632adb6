"""The window's calls into the readers, storage and pipeline. They run on worker threads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from regdesk.analysis.headline_scores import compute_headline_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.common.caching import memoize_weakly
from regdesk.common.progress import report_progress, track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.config.read_options import DEFAULT_READ_OPTIONS, ColumnType, FileSource, ReadOptions
from regdesk.features.default_inputs import find_exclusion_reason
from regdesk.features.entities import find_entity_column
from regdesk.features.recipe import prepare_table
from regdesk.gui.document_state import DocumentState
from regdesk.gui.prepare.column_types import infer_column_types
from regdesk.pipeline.fit_pipeline import FitPipeline
from regdesk.pipeline.fit_status import collect_notices
from regdesk.pipeline.model_fit import ModelFit
from regdesk.readers import PastedText, read_file, read_pasted_text
from regdesk.readers.column_editing import convert_column_types, rename_table_column
from regdesk.selection.selector import create_pipeline
from regdesk.storage.project import Project
from regdesk.storage.project_file import read_project, save_project
from regdesk.storage.recovery_file import read_recovery_settings, save_recovery_settings
from regdesk.table.checksum import add_checksum
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView

_cached_pipeline: FitPipeline | None = None  # only the latest table keeps its stage cache


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table, its source, and the column metadata that the window shows."""

    table: Table
    source: FileSource | PastedText | None  # None for a table from a project file
    requested_options: ReadOptions  # set by the user; `table.options` adds the detected ones
    column_types: dict[str, ColumnType]
    unusable_reasons: dict[str, str]  # why a column is not an input by default, by column name
    entity_name: str | None  # the column that automatic validation is expected to group by

    def get_column_types(self, config: FitConfig) -> Mapping[str, ColumnType]:
        """Return `column_types`, followed by those of the columns that `config` adds."""
        return _infer_column_types(self, config.recipe_config)

    def list_default_inputs(self, config: FitConfig | None) -> list[str]:
        """Return the inputs that a fit is expected to use if `config.features` is None."""
        excluded_names = {*self.unusable_reasons, *(config.column_roles if config else ())}
        column_types = self.get_column_types(config) if config else self.column_types
        names = [name for name in column_types if name not in excluded_names]
        if config and not config.has_automatic_validation:
            return names
        return [name for name in names if name != self.entity_name] or names


@memoize_weakly
def _infer_column_types(loaded_table: LoadedTable, config: FitConfig) -> Mapping[str, ColumnType]:
    return infer_column_types(loaded_table.column_types, config)


def build_loaded_table(
    table: Table, source: FileSource | PastedText | None, options: ReadOptions
) -> LoadedTable:
    table_view = TableView(ColumnAccessor(table))
    column_types = table_view.column_accessor.column_types
    unusable_reasons = {}
    with track_stage("Inspecting the columns"):
        for name in column_types:
            report_progress()
            if len(table_view) and (reason := find_exclusion_reason(table_view, name)):
                unusable_reasons[name] = reason
        entity_name = find_entity_column(table_view, list(column_types))
    return LoadedTable(table, source, options, column_types, unusable_reasons, entity_name)


def load_table(
    source: FileSource | PastedText, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> LoadedTable:
    if isinstance(source, PastedText):
        table = read_pasted_text(source.text, options)
    else:
        table = read_file(source, options)
    return build_loaded_table(add_checksum(table), source, options)


def load_pasted_table(text: str) -> LoadedTable:
    return load_table(PastedText(text))


def reload_table(loaded_table: LoadedTable, options: ReadOptions) -> LoadedTable:
    """Read the source again. A project's table has none, so only its column types can change."""
    if loaded_table.source:
        return load_table(loaded_table.source, options)
    changed_types = dict(options.kinds.items() - loaded_table.requested_options.kinds.items())
    table = convert_column_types(loaded_table.table, changed_types)
    return build_loaded_table(table, None, options)


def rename_loaded_column(loaded_table: LoadedTable, old_name: str, new_name: str) -> LoadedTable:
    table = rename_table_column(loaded_table.table, old_name, new_name)
    column_names = table.frame.columns.tolist()
    column_types = dict(zip(column_names, loaded_table.column_types.values(), strict=True))
    unusable_reasons = {
        new_name if name == old_name else name: reason
        for name, reason in loaded_table.unusable_reasons.items()
    }
    options = msgspec.structs.replace(loaded_table.requested_options, rename=table.options.rename)
    entity_name = find_entity_column(TableView(ColumnAccessor(table)), column_names)
    return LoadedTable(
        table, loaded_table.source, options, column_types, unusable_reasons, entity_name
    )


def load_document(path: Path) -> DocumentState:
    project = read_project(path)
    loaded_table = build_loaded_table(project.table, None, project.table.options)
    return DocumentState(loaded_table, project.config, project.pinned_models)


def save_document(document: DocumentState, path: Path) -> None:
    assert document.loaded_table
    project = Project(document.loaded_table.table, document.config, document.pinned_models)
    save_project(project, path)


def write_autosave(document: DocumentState, path: Path, include_table: bool) -> None:
    """Write the settings to a JSON file beside `path`; with `include_table`, the project too."""
    if include_table:
        save_document(document, path)
    save_recovery_settings(path, document.config, document.pinned_models)


def load_autosave(path: Path) -> DocumentState:
    """Load the project at `path`, and apply the JSON settings if they were written for it."""
    document = load_document(path)
    if settings := read_recovery_settings(path):
        return replace(document, config=settings.config, pinned_models=settings.pinned_models)
    return document


def get_prepared_table(table: Table, config: FitConfig, result: ModelFit | None) -> Table:
    """Return `table` with the columns that `config` adds, reusing those of `result`."""
    if result and result.table is table and result.config.recipe_config == config.recipe_config:
        return result.prepared_table
    return prepare_table(table, config)


def run_fit(loaded_table: LoadedTable, config: FitConfig) -> ModelFit:
    result = _get_pipeline(loaded_table.table).fit_model(config)
    _warm_caches(result)
    return result


def run_subsample_fit(loaded_table: LoadedTable, config: FitConfig) -> ModelFit | None:
    """Return a fit of a subsample, or None if the fit of all rows will be fast."""
    if result := _get_pipeline(loaded_table.table).fit_subsample(config):
        _warm_caches(result)
    return result


def _get_pipeline(table: Table) -> FitPipeline:
    global _cached_pipeline
    if _cached_pipeline is None or _cached_pipeline.table is not table:
        _cached_pipeline = create_pipeline(table, ignore_unknown_factors=True)
    return _cached_pipeline


def _warm_caches(result: ModelFit) -> None:
    """Compute the cached values that the panels and a λ drag will read on the UI thread."""
    path = result.validated_path
    with track_stage("Scoring"):
        preview = result.interpolate_preview(path.resolve_lambda("min") or 1.0)
        for fit in (result, preview):
            _ = compute_headline_scores(fit), classify_fit(fit), fit.cost, fit.effective_term_count
        if result.target.family.is_classifier:
            _ = preview.fold_models.coefficients  # the verdict may need the AUC at another λ
        _ = result.design.training_size
        _ = collect_notices(result), path.diagnostics.unmodeled_effect, path.scaled_coefficient_path
