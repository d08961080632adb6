"""The report's table of how the raw columns were prepared."""

from collections.abc import Iterator

from regdesk.common.formatting import format_list, format_parsable
from regdesk.config.recipe_options import BinRule, EncodingOptions
from regdesk.export.report.tables import ReportTable
from regdesk.features.input_encoding import EncodedInput
from regdesk.features.level_groups import get_min_level_count
from regdesk.pipeline.model_fit import ModelFit

MAX_LISTED_LEVEL_COUNT = 30


def build_recipe_table(result: ModelFit) -> ReportTable:
    """List the added columns, and then the levels, bins and date parts that the user chose."""
    rows = [
        [step.name, "Formula" if step.is_row_wise else "Earlier rows", step.description]
        for step in result.prepared_table.steps
    ]
    for item in result.design.inputs:
        rows += ([item.schema.name, *cells] for cells in _describe_encoding(item, result.config))
    return ReportTable(["Column", "Step", "Definition"], rows, [24, 16, 60])


def _describe_encoding(item: EncodedInput, config: EncodingOptions) -> Iterator[tuple[str, str]]:
    name = item.schema.name
    for group in item.level_groups:
        if group.label in config.merge_levels.get(name, ()):
            yield "Merge", f"{group.label}: {format_list(group.levels, MAX_LISTED_LEVEL_COUNT)}"
        elif group.is_pooled and (min_row_count := get_min_level_count(name, config)):
            levels = format_list(group.levels, MAX_LISTED_LEVEL_COUNT)
            yield "Pool", f"{group.label}, under {min_row_count:,} rows each: {levels}"
    if name in config.level_order:
        labels = [group.label for group in item.level_groups]
        yield "Order", format_list(labels, MAX_LISTED_LEVEL_COUNT)
    if name in config.reference_levels:
        yield "Reference", config.reference_levels[name]
    if item.cut_points is not None:
        cut_points = ", ".join(map(format_parsable, item.cut_points)) or "no value"
        yield "Bins", f"Cut at {cut_points}{_describe_bin_rule(config.bins[name])}"
    if name in config.date_parts:
        yield "Date parts", format_list(item.date_parts)


def _describe_bin_rule(rule: BinRule) -> str:
    if isinstance(rule, str):
        return f"{'; monotone' * (rule == 'monotone')}; chosen from the target, again in each fold"
    return f"; {rule} quantiles" if isinstance(rule, int) else ""
