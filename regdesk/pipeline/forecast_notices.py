"""The notices about a fitted forecast."""

from collections.abc import Iterator

from regdesk.common.formatting import format_count, format_list
from regdesk.common.notices import Notice, OptionChange
from regdesk.pipeline.future_rows import build_future_rows
from regdesk.pipeline.model_fit import ModelFit


def iterate_forecast_notices(result: ModelFit) -> Iterator[Notice]:
    row_indices = build_future_rows(result.design).table_row_indices
    if len(row_indices):
        yield Notice(
            f"{format_count(len(row_indices), 'row')} without {result.target.name} can be "
            "forecast: see the Table tab, or score this file.",
            row_indices=row_indices,
            code="future_rows",
        )
    yield from _suggest_logarithms(result)


def _suggest_logarithms(result: ModelFit) -> Iterator[Notice]:
    """Suggest logarithms of the target's lags if z is a logarithm, since exp(θ·lag) explodes."""
    config = result.config
    if result.target.family.link.effect_scale != "multiplicative" or not config.lag_columns:
        return
    lag_names = {
        column.name for column in config.lag_columns if column.source_name == config.target
    }
    lag_names -= {*config.logs, *config.bins}
    names = tuple(
        schema.name
        for schema in result.design.column_schemas
        if schema.name in lag_names and (schema.minimum or 0) > 0
    )
    if names:
        yield Notice(
            f"The model is on a log scale, so the logarithm of {format_list(names, 3)} would "
            "usually forecast better.",
            column_names=names,
            code="lag_not_logged",
            undo=OptionChange("Use logarithms", frozendict(logs=(*config.logs, *names))),
        )
