"""The report's tables of the data source, the column roles and the settings."""

from collections import defaultdict

from regdesk.analysis.cost_formula import format_cost_formula, format_cost_values
from regdesk.common.formatting import format_compact, format_count, format_list, format_parsable
from regdesk.common.notices import Notice
from regdesk.config.constraint_options import format_bounds
from regdesk.config.stages import PenaltyConfig, TermConfig
from regdesk.export.fit_command import format_option_change
from regdesk.export.report.tables import ReportTable
from regdesk.features.sample import SampleSize
from regdesk.pipeline.fit_status import (
    format_penalty_name,
    format_solver_status,
    format_validation_label,
)
from regdesk.pipeline.metric_path import get_metric_path
from regdesk.pipeline.model_fit import ModelFit
from regdesk.pipeline.selection_result import SelectionResult

MAX_LISTED_COLUMN_COUNT = 40  # for each combination of role and column type
MAX_LISTED_ITEM_COUNT = 12
LAMBDA_RULE_DESCRIPTIONS = frozendict(
    {
        "min": "chosen for the least validation error",
        "1se": "the largest within one standard error of the least validation error",
    }
)


def build_data_summary_table(result: ModelFit) -> ReportTable:
    table = result.table
    row_count, column_count = table.frame.shape
    design = result.design
    unused_count = row_count - design.sample.table_row_count
    sizes = {
        "to train and validate": design.training_size,
        "kept back as a test set": design.test_size,
        "left out": SampleSize(unused_count, unused_count),
    }
    size_texts = [
        f"{size} {use}" if size.is_expanded else f"{size.table_row_count:,} {use}"
        for use, size in sizes.items()
        if size.table_row_count
    ]
    renames = [f"{old_name} → {name}" for name, old_name in table.original_names.items()]
    return _build_property_table(
        {
            "Source": table.source_name,
            "Read as": table.description,
            "Size": f"{format_count(row_count, 'row')}, {format_count(column_count, 'column')}",
            "Rows": ", ".join(size_texts),
            "Renamed": format_list(renames, MAX_LISTED_ITEM_COUNT),
        }
    )


def build_decision_table(notices: list[Notice]) -> ReportTable:
    """List the `notices` that have an `undo`, each with the flags that apply it."""
    rows = [
        [notice.text, notice.undo.label, format_option_change(notice.undo)]
        for notice in notices
        if notice.undo
    ]
    return ReportTable(["Decision", "Alternative", "Command line"], rows, [48, 21, 31])


def build_column_role_table(result: ModelFit) -> ReportTable:
    table, config = result.prepared_table, result.config
    roles = {name: "source of a step" for step in table.steps for name in step.source_names}
    roles.pop(config.target, None)
    roles |= {schema.name: "input, not selected" for schema in result.design.column_schemas}
    roles |= {name: "input" for term in result.validated_path.terms for name in term.column_names}
    sample = result.design.sample
    for name, role in (sample.validation_roles | config.column_roles).items():
        roles[name] = ", ".join(filter(None, [role.removeprefix("the "), roles.get(name)]))
    groups = defaultdict[tuple[str, str], list[str]](list)
    for name in sorted(
        table.frame.columns, key=lambda key: (key != config.target, key not in roles)
    ):
        groups[roles.get(name, "not used"), table.get_column_type(name)].append(name)
    rows = [[*key, format_list(names, MAX_LISTED_COLUMN_COUNT)] for key, names in groups.items()]
    return ReportTable(["Use", "Read as", "Columns"], rows, [22, 13, 65])


def build_settings_table(result: ModelFit) -> ReportTable:
    config, family, descent = result.config, result.target.family, result.descent
    selection = result.validated_path.selection
    lambda_rule = LAMBDA_RULE_DESCRIPTIONS.get(str(config.lam), "set by hand")
    degrees_of_freedom = format_compact(result.effective_term_count)
    return _build_property_table(
        {
            "Model": f"{family.name}, {format_penalty_name(config.l1_ratio)}",
            "Target": f"log({config.target})" if family.has_log_target else config.target,
            "Threshold": format_parsable(config.threshold) if family.task == "binary" else "",
            "Weights": config.weights or "",
            "Offset": config.offset or "",
            "Exposure": config.exposure or "",
            "Only rows where": format_list(config.where, MAX_LISTED_ITEM_COUNT),
            "Missing inputs": "their rows are left out" if config.drop_incomplete else "",
            **_describe_term_options(config),
            "Selection": _describe_selection(selection) if selection else "",
            "Terms": f"{len(result.validated_path.term_indices):,}",
            "Degrees of freedom": f"{degrees_of_freedom}, allowing for the penalty",
            "Scaling": _describe_scaling(config),
            "λ": f"{format_parsable(result.lam, 6)}, {lambda_rule}",
            "λ tried": _describe_lambda_grid(result),
            "Penalty factors": _describe_penalty_factors(config),
            "Tuned for": get_metric_path(result.validated_path, config).metric.name,
            "Must rise": format_list(config.increasing, MAX_LISTED_ITEM_COUNT),
            "Must fall": format_list(config.decreasing, MAX_LISTED_ITEM_COUNT),
            "Bounds on θ": format_list(
                (f"{name} {format_bounds(bounds)}" for name, bounds in config.bounds.items()),
                MAX_LISTED_ITEM_COUNT,
            ),
            "Validation": f"{format_validation_label(result)}; seed {config.seed}",
            "Solver": format_solver_status(result),
            "Learning rate": format_parsable(descent.learning_rate, 6) if descent else "",
            "Cost": format_cost_formula(result),
            "At this θ": format_cost_values(result, result.cost, result.penalty_cost),
        }
    )


def _describe_scaling(config: TermConfig) -> str:
    if not config.scale:
        return "none"
    if config.standardize_indicators:
        return "each term to a standard deviation of 1"
    return "each number to a standard deviation of 1; 0/1 terms divided by 0.5"


def _describe_term_options(config: TermConfig) -> dict[str, str]:
    degree_text = str(config.degree)
    if overrides := [f"{degree} for {name}" for name, degree in config.degrees.items()]:
        degree_text += f"; {format_list(overrides, MAX_LISTED_ITEM_COUNT)}"
    interacting_inputs = ("all inputs",) if config.interactions is True else config.interactions
    return {
        "Degree": degree_text,
        "Powers": "of the raw inputs, not centred or clipped" if config.raw_powers else "",
        "Interactions": format_list(interacting_inputs or (), MAX_LISTED_ITEM_COUNT),
        "Logarithms": format_list(config.logs, MAX_LISTED_ITEM_COUNT),
        "Splines": format_list(config.splines, MAX_LISTED_ITEM_COUNT),
    }


def _describe_lambda_grid(result: ModelFit) -> str:
    lambdas = result.validated_path.path_fits.lambdas
    if len(lambdas) == 1:
        return ""
    minimum, maximum = format_compact(lambdas[-1]), format_compact(lambdas[0])
    return f"{len(lambdas):,} values from {minimum} to {maximum}"


def _describe_penalty_factors(config: PenaltyConfig) -> str:
    group_factors = {"splines": config.spline_factor, "products": config.interaction_factor}
    factors = config.penalty_factors | {
        name: factor for name, factor in group_factors.items() if factor != 1
    }
    texts = [f"{format_parsable(factor)} for {name}" for name, factor in factors.items()]
    return format_list(texts, MAX_LISTED_ITEM_COUNT)


def _describe_selection(selection: SelectionResult) -> str:
    label = selection.steps[selection.selected_step_index].label
    if selection.strategy == "auto":
        return f"the search for a better model, adopting “{label}”"
    return f"{selection.strategy} stepwise, up to step {selection.selected_step_index} ({label})"


def _build_property_table(values_by_label: dict[str, str]) -> ReportTable:
    """Return a two-column table of the non-empty values."""
    rows = [(label, value) for label, value in values_by_label.items() if value]
    return ReportTable((), rows, [22, 78])
