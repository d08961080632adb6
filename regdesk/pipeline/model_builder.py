"""Extraction of the standalone model from an exact fit."""

import math

import msgspec

from regdesk.config.read_options import ReadOptions
from regdesk.core.families.links import MAX_LINEAR_PREDICTOR
from regdesk.features.input_encoding import ColumnSchema
from regdesk.features.recipe_steps import select_required_steps
from regdesk.features.source_schemas import describe_source_columns
from regdesk.model.fitted_model import FittedModel, TermCoefficient
from regdesk.pipeline.fit_status import collect_notices, format_solver_status
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table import Table


def build_fitted_model(result: ModelFit) -> FittedModel:
    assert result.is_exact
    table, target = result.prepared_table, result.target
    schemas = _collect_column_schemas(result)
    recipe = select_required_steps(table.steps, [target.name, *(item.name for item in schemas)])
    schemas += describe_source_columns(recipe, result.design.training_view, schemas)
    column_schemas = tuple(_add_unit(schema, table) for schema in schemas)
    target_type = table.get_column_type(target.name)
    column_names = {target.name, *(schema.name for schema in column_schemas)}
    return FittedModel(
        family=target.family,
        target=_add_unit(ColumnSchema(target.name, target_type, levels=target.classes), table),
        lam=result.lam,
        is_converged=result.is_converged,
        status=format_solver_status(result),
        notices=tuple(notice.text for notice in collect_notices(result)),
        intercept=tuple(result.intercepts.tolist()),
        coefficients=_collect_coefficients(result),
        smearing_factor=_compute_smearing_factor(result),
        smearing_curve=result.smearing.curve if result.smearing else None,
        threshold=result.config.threshold,
        column_schemas=column_schemas,
        recipe=recipe,
        read_options=_restrict_read_options(table.options, column_names),
        unnamed_columns=tuple(result.table.frame.columns) if table.options.header_row == 0 else (),
        offset_column=result.config.offset,
        exposure_column=result.config.exposure,
        config=result.config,
    )


def _collect_coefficients(result: ModelFit) -> tuple[TermCoefficient, ...]:
    """Return the coefficients of all terms except the reference levels."""
    path, reference_indices = result.validated_path, result.reference_term_indices
    slopes = zip(*result.slopes.tolist(), strict=True)
    coefficients = [
        TermCoefficient(term.name, values, term_std, term.column_names, term.expression)
        for term, values, term_std in zip(path.terms, slopes, path.term_std.tolist(), strict=True)
    ]
    if reference_indices:
        coefficients = [item for i, item in enumerate(coefficients) if i not in reference_indices]
    return tuple(coefficients)


def _collect_column_schemas(result: ModelFit) -> tuple[ColumnSchema, ...]:
    """Return the schemas of the columns that the terms use, then that of the offset."""
    used_names = result.validated_path.input_names
    schemas = [schema for schema in result.design.column_schemas if schema.name in used_names]
    for name in dict.fromkeys(term.column_name for term in result.config.offset_terms):
        if name not in used_names:
            values = result.design.training_view.get_numeric_values(name)
            schemas.append(ColumnSchema(name, "number", float(values.min()), float(values.max())))
    return tuple(schemas)


def _add_unit(schema: ColumnSchema, table: Table) -> ColumnSchema:
    if schema.column_type != "number":
        return schema
    return msgspec.structs.replace(schema, unit=table.units.get(schema.name, ""))


def _compute_smearing_factor(result: ModelFit) -> float | None:
    if result.smearing is None:
        return None
    return math.exp(min(result.smearing.log_factor, MAX_LINEAR_PREDICTOR))


def _restrict_read_options(options: ReadOptions, column_names: set[str]) -> ReadOptions:
    """Drop `kinds`, which the schemas hold, and the renaming of columns not in `column_names`."""
    rename = {
        old_name: new_name
        for old_name, new_name in options.rename.items()
        if new_name in column_names
    }
    return msgspec.structs.replace(options, kinds={}, rename=rename)
