"""The complete fit pipeline: the stages of `regdesk.pipeline` with selection plugged in."""

from regdesk.config.fit_config import FitConfig
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.fit_pipeline import FitPipeline
from regdesk.pipeline.selection_candidates import SelectionCandidates
from regdesk.selection.model_search import search_models
from regdesk.selection.stepwise_selection import select_columns_stepwise
from regdesk.table.table import Table


def create_pipeline(table: Table, ignore_unknown_factors: bool = False) -> FitPipeline:
    """Return the pipeline that the window, the command line and the API all use."""
    return FitPipeline(table, _run_selection, ignore_unknown_factors)


def _run_selection(design: ModelDesign, config: FitConfig) -> SelectionCandidates:
    if config.select == "forward" or config.select == "backward":
        return select_columns_stepwise(design, config, config.select)
    return search_models(design, config)
