"""Assembly of the report's text and tables, and their rendering as HTML."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from regdesk.analysis.evaluation import compute_all_scores
from regdesk.analysis.headline_scores import prepend_headline_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.common.resources import RESOURCE_DIRECTORY
from regdesk.common.version import VERSION
from regdesk.export.fit_command import format_fit_command
from regdesk.export.report.coefficients import (
    build_coefficient_table,
    build_equation_paragraphs,
    describe_coefficient_units,
)
from regdesk.export.report.methodology import (
    build_column_role_table,
    build_data_summary_table,
    build_decision_table,
    build_settings_table,
)
from regdesk.export.report.name_abbreviation import NameAbbreviator
from regdesk.export.report.recipe import build_recipe_table
from regdesk.export.report.summary import (
    build_gains_table,
    build_score_table,
    build_scoring_notes,
    describe_largest_effects,
    describe_performance,
)
from regdesk.export.report.tables import ReportTable
from regdesk.pipeline.fit_status import collect_notices, describe_model
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit
from regdesk.storage.project_file import is_project_path


class ReportImage(NamedTuple):
    url: str
    title: str
    width: int
    height: int


def render_report_template(
    result: ModelFit, images: Sequence[ReportImage], is_paginated: bool = False
) -> str:
    """Return HTML for a browser or, if `is_paginated`, in the subset that Qt supports."""
    environment = Environment(
        loader=FileSystemLoader(RESOURCE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    abbreviator = NameAbbreviator([*result.prepared_table.frame.columns, *result.target.classes])
    environment.filters["abbreviate_names"] = abbreviator.abbreviate_names
    model = build_fitted_model(result)
    notices = collect_notices(result)
    scores = prepend_headline_scores(result, compute_all_scores(result))
    today = date.today()
    return environment.get_template("report.html").render(
        ReportTable=ReportTable,
        is_paginated=is_paginated,
        abbreviator=abbreviator,
        model_description=describe_model(result),
        creation_date=f"{today.day} {today:%B %Y}",
        version=VERSION,
        model=model,
        warnings=[notice.text for notice in notices if notice.is_warning],
        performance_sentences=describe_performance(result, scores),
        effect_sentences=describe_largest_effects(result),
        score_table=build_score_table(model.family, scores),
        scoring_notes=build_scoring_notes(result),
        gains_table=build_gains_table(result),
        verdict=classify_fit(result),
        coefficient_units=describe_coefficient_units(model),
        coefficient_table=build_coefficient_table(model, result.scaled_intercepts.tolist()),
        equation_paragraphs=build_equation_paragraphs(model),
        images=images,
        data_summary_table=build_data_summary_table(result),
        decision_table=build_decision_table(notices),
        data_notes=[notice.text for notice in notices if not (notice.is_warning or notice.undo)],
        recipe_table=build_recipe_table(result),
        column_role_table=build_column_role_table(result),
        settings_table=build_settings_table(result),
        source_path=result.table.path,
        source_name=result.table.source_name,
        checksum=result.table.checksum,
        is_from_project=is_project_path(result.table.path),
        fit_command=format_fit_command(result),
    )
