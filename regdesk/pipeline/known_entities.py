"""Scores further rows of known entities, to show beside the grouped score for new ones."""

import numpy as np
import pandas as pd

from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import SolverConfig
from regdesk.core.arrays import sample_sorted_indices
from regdesk.features.penalty_factors import remove_unknown_terms
from regdesk.pipeline.design import ModelDesign, build_design
from regdesk.pipeline.validated_path import KnownEntityScore, fit_validated_path
from regdesk.pipeline.validation_scheme import prepare_sample
from regdesk.table.table import Table

# Each entity adds a term, so large tables are scored on a sample of entities.
MAX_ENTITY_COUNT = 150
MAX_ROW_COUNT = 10_000


def score_known_entities(design: ModelDesign, config: FitConfig) -> KnownEntityScore:
    """Validate the same terms, with the entity as a category, on random folds of training rows."""
    sample = design.sample.select_rows(design.training_row_indices)
    assert sample.groups
    entity_ids, name = sample.groups.ids, sample.groups.name
    entity_count = int(entity_ids.max()) + 1
    sample_size = min(MAX_ENTITY_COUNT, max(10, MAX_ROW_COUNT * entity_count // len(entity_ids)))
    is_selected = np.isin(entity_ids, sample_sorted_indices(entity_count, sample_size))
    row_indices, first_indices = np.unique(
        sample.table_view.find_table_row_indices(is_selected), return_index=True
    )
    frame = sample.table_view.column_accessor.table.frame.iloc[row_indices].reset_index(drop=True)
    frame[name] = pd.Categorical(entity_ids[is_selected][first_indices].astype(str))
    config = config.replace_fields(
        features=(*sample.input_names, name),
        interactions=tuple(sample.input_names)
        if config.interactions is True
        else config.interactions,
        excluded=(),
        where=(),
        validation="random",
        test_fraction=0.0,
        **vars(SolverConfig()),
    )
    design = build_design(prepare_sample(Table(frame), config, config), config, config)
    config = remove_unknown_terms(design.terms, config)
    fits = fit_validated_path(design, config).path_fits
    return KnownEntityScore(
        name, float(fits.cv_mean.min()), float(design.baseline.null_model_fit.cv_mean[0])
    )
