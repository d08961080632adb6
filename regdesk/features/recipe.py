"""The recipe stage: adds the column of each step to a table, in dependency order."""

from collections.abc import Iterator
from dataclasses import fields
from graphlib import CycleError, TopologicalSorter

from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.common.progress import report_progress
from regdesk.config.fit_config import FitConfig
from regdesk.features.extreme_values import mask_extreme_values
from regdesk.features.formula_step import plan_formula_step
from regdesk.features.lag_plans import LagPlanner
from regdesk.features.recipe_steps import PreparedTable, RecipeStep, StepPlan
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView


def prepare_table(table: Table, config: FitConfig) -> PreparedTable:
    """Return `table` with the columns that `config.recipe_config` adds.

    A step is fitted on a view in which its sources' extreme values are missing. It stores those
    values, and computes its column from the unmasked table, as it will for new rows.
    """
    config = config.recipe_config
    lag_planner = LagPlanner(config, ColumnAccessor(table).column_types)
    plans = _sort_plans([*plan_steps(table, config), *lag_planner.plan_steps()], table)
    frame = table.frame.copy(deep=False) if plans else table.frame
    steps, notices, missing_codes = list[RecipeStep](), list[Notice](), {}
    if plans and not config.keep_extremes:
        source_names = dict.fromkeys(name for plan in plans for name in plan.source_names)
        raw_names = [name for name in source_names if name in frame.columns]
        masked_view, notices = mask_extreme_values(TableView(ColumnAccessor(table)), raw_names)
        missing_codes = dict(masked_view.column_accessor.missing_codes)
    for plan in plans:
        report_progress()
        view = TableView(ColumnAccessor(Table(frame)))
        steps.append(plan.fit_step(view.mask_values(missing_codes)))
        frame[plan.name], step_notices = steps[-1].compute_column(view)
        notices += step_notices
    attributes = {field.name: getattr(table, field.name) for field in fields(Table)}
    attributes["frame"] = frame
    return PreparedTable(
        **attributes,
        source_table=table,
        steps=tuple(steps),
        step_notices=tuple(notices),
        forecast=lag_planner.validate_steps(steps, TableView(ColumnAccessor(Table(frame)))),
    )


def plan_steps(table: Table, config: FitConfig) -> Iterator[StepPlan]:
    column_names = dict.fromkeys([*table.frame.columns.tolist(), *config.added_column_names])
    for name, formula in config.derive.items():
        yield plan_formula_step(name, formula, column_names)


def _sort_plans(plans: list[StepPlan], table: Table) -> list[StepPlan]:
    """Return `plans` in their order, except that each follows the steps that it reads."""
    plans_by_name: dict[str, StepPlan] = {}
    for plan in plans:
        if plan.name in table.frame.columns or plan.name in plans_by_name:
            raise UserError(
                f"There is a column named “{plan.name}” already. Give the new one another name.",
                code="duplicate_column_name",
                column_name=plan.name,
            )
        plans_by_name[plan.name] = plan
    try:
        TopologicalSorter({plan.name: plan.source_names for plan in plans}).prepare()
    except CycleError as error:
        cycle = tuple(reversed(error.args[1]))
        raise UserError(
            f"“{cycle[0]}” is computed from itself: {' uses '.join(cycle)}.",
            code="recipe_cycle",
            column_name=cycle[0],
            column_names=cycle,
        ) from None
    sorted_plans = []
    while plans_by_name:
        pending_names = plans_by_name.keys()
        ready_plans = (
            p for p in plans_by_name.values() if pending_names.isdisjoint(p.source_names)
        )
        sorted_plans.append(plans_by_name.pop(next(ready_plans).name))
    return sorted_plans
