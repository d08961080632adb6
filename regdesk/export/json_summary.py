"""The output of `fit --json` and `inspect --json`. The keys are a public interface."""

from typing import Any

import msgspec
import numpy as np

from regdesk.analysis.scores import compute_primary_scores
from regdesk.analysis.verdict import classify_fit
from regdesk.pipeline.fit_status import collect_notices, format_validation_label, get_solver_name
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.selection_result import SelectionResult
from regdesk.table.table import Table


def build_fit_summary(result: ModelFit) -> dict[str, Any]:
    model = build_fitted_model(result)
    selection = result.validated_path.selection

    def label_outputs(values: tuple[float, ...]) -> float | dict[str, float]:
        return dict(zip(model.classes, values, strict=True)) if len(values) > 1 else values[0]

    return {
        "model": model.family.name,
        "target": model.target.name,
        "classes": model.classes,
        "lambda": model.lam,
        "rows_used": result.design.training_size.table_row_count,
        "intercept": label_outputs(model.intercept),
        "coefficients": {term.term_name: label_outputs(term.values) for term in model.coefficients},
        "smearing": model.smearing_factor,
        "smearing_curve": msgspec.to_builtins(model.smearing_curve),
        "cost": result.cost,
        "solver": get_solver_name(result),
        "iterations": result.descent.step_count if result.descent else None,
        "converged": model.is_converged,
        "effective_terms": result.effective_term_count,
        "cv": {
            "metric": model.family.error_metric.key,
            "mean": float(result.split_fits.cv_mean[0]),
            "se": float(result.split_fits.cv_standard_error[0]),
            "method": format_validation_label(result),
        },
        "scores": [score._asdict() for score in compute_primary_scores(result)],
        "selection": _build_selection_summary(selection) if selection else None,
        "verdict": classify_fit(result)._asdict(),
        "notices": model.notices,
        "option_changes": [
            {"code": notice.code, "label": notice.undo.label, "options": dict(notice.undo.options)}
            for notice in collect_notices(result)
            if notice.undo
        ],
    }


def build_selection_step_records(selection: SelectionResult) -> list[dict[str, Any]]:
    return [
        {
            "step": index,
            "label": step.label,
            "size": step.term_count,
            "cv_mean": step.error,
            "cv_se": step.standard_error,
            "best": index == selection.best_step_index,
            "chosen": index == selection.selected_step_index,
        }
        for index, step in enumerate(selection.steps)
    ]


def build_table_summary(table: Table) -> dict[str, Any]:
    return {
        "rows": len(table.frame),
        "read_as": table.description,
        "sheets": table.sheets,
        "notices": [notice.text for notice in table.notices],
        "columns": [_build_column_summary(table, name) for name in table.frame.columns],
    }


def _build_selection_summary(selection: SelectionResult) -> dict[str, Any]:
    return {
        "kind": selection.strategy,
        "best": selection.best_step_index,
        "chosen": selection.selected_step_index,
        "note": selection.validation_note,
        "optimism": selection.optimism.error,
        "steps": build_selection_step_records(selection),
    }


def _build_column_summary(table: Table, name: str) -> dict[str, Any]:
    values, column_type = table.get_column(name), table.get_column_type(name)
    summary = {"name": name, "kind": column_type, "missing": int(values.isna().sum())}
    if column_type == "number":
        with np.errstate(over="ignore"):
            summary["mean"] = float(values.mean())
    elif column_type == "category":
        summary["levels"] = values.cat.categories.tolist()
    return summary
