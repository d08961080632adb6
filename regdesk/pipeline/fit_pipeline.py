"""Runs the fit stages on one table, caching each stage's latest output."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from regdesk.common.concurrency import limit_blas_threads
from regdesk.common.errors import UserError
from regdesk.common.notices import Notice
from regdesk.common.progress import track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import PenaltyConfig, SampleConfig, SolverConfig, SplitConfig, TermConfig
from regdesk.core.arrays import sample_sorted_indices
from regdesk.features.level_groups import validate_level_names
from regdesk.features.penalty_factors import remove_unknown_terms, validate_factor_names
from regdesk.features.recipe import prepare_table
from regdesk.features.sample import ModelingSample
from regdesk.pipeline.design import ModelDesign, build_design
from regdesk.pipeline.known_entities import score_known_entities
from regdesk.pipeline.model_fit import ExactFit, solve_at_lambda
from regdesk.pipeline.selection_candidates import SelectionCandidates
from regdesk.pipeline.validated_path import ValidatedPath, fit_validated_path
from regdesk.pipeline.validation_scheme import prepare_sample
from regdesk.table.table import Table

SUBSAMPLE_ROW_COUNT = 10_000
MIN_SUBSAMPLE_REDUCTION = 5  # a subsample is fitted only if the table is this many times larger
SUBSAMPLE_FOLD_COUNT = 5  # in place of leave-one-out

type Selector = Callable[[ModelDesign, FitConfig], SelectionCandidates]


class _CacheEntry(NamedTuple):
    key: Hashable
    value: Any


class FitPipeline:
    """A stage is a function of its upstream output and its config, which are its cache key.

    Not thread-safe. With `ignore_unknown_factors`, penalty factors of absent terms and options for
    absent levels are dropped instead of rejected.
    """

    def __init__(
        self, table: Table, selector: Selector, ignore_unknown_factors: bool = False
    ) -> None:
        self.table = table
        self.ignore_unknown_factors = ignore_unknown_factors
        self._selector = selector
        self._cache: dict[str, _CacheEntry] = {}
        self._reusable_design: _CacheEntry | None = None  # keyed without `features`
        self._last_path_key: Hashable = None

    def fit_model(self, config: FitConfig) -> ExactFit:
        path_key = config.validate_config().replace_fields(step=None).path_key
        with limit_blas_threads():
            design = self._get_design(config)
            if self.ignore_unknown_factors:
                config = remove_unknown_terms(design.terms, config)
            else:
                validate_level_names(design.sample.table_view, config)
            validate_factor_names(design.terms, config)
            path = self._get_path(design, config)
            if design.sample.groups and design.sample.groups.source == "entity":
                path_config = config.replace_fields(**vars(SolverConfig()))
                label = "Scoring known cases"
                path = self._run_stage(label, _add_known_entity_score, path, design, path_config)
            self._last_path_key = path_key
            if path.selection and config.select == "auto":
                # Views and exports read the selected terms and penalty from the result's config.
                selected_config = path.selection.build_selected_config(config)
                config = selected_config.replace_fields(select="auto", step=config.step)
            return solve_at_lambda(path, config)

    def fit_subsample(self, config: FitConfig) -> ExactFit | None:
        """Return a quick fit to a subsample, without selection, if the full fit will be slow."""
        if self._last_path_key == config.replace_fields(step=None).path_key:
            return None
        sample = self._get_sample(config.validate_config())
        row_count = len(sample.table_view)
        is_iterative = config.select or not sample.target.family.is_quadratic
        if row_count < MIN_SUBSAMPLE_REDUCTION * SUBSAMPLE_ROW_COUNT or not is_iterative:
            return None
        folds = SUBSAMPLE_FOLD_COUNT if config.folds == "loo" else config.folds
        config = config.replace_fields(select=None, step=None, solver="auto", folds=folds)
        text = f"A first look, from {SUBSAMPLE_ROW_COUNT:,} of the rows, while all are fitted."
        sample = replace(
            sample.select_rows(sample_sorted_indices(row_count, SUBSAMPLE_ROW_COUNT)),
            notices=[Notice(text, is_warning=True, code="subsample_fit"), *sample.notices],
        )
        with limit_blas_threads(), track_stage("Taking a first look"), suppress(UserError):
            design = build_design(sample, config, config)
            return solve_at_lambda(fit_validated_path(design, config), config)
        return None  # the subsample may lack a class that the table has

    def _get_sample(self, config: FitConfig) -> ModelingSample:
        table = self._run_stage("Adding columns", prepare_table, self.table, config.recipe_config)
        stage_configs = SampleConfig.from_config(config), SplitConfig.from_config(config)
        return self._run_stage("Choosing the rows", prepare_sample, table, *stage_configs)

    def _get_design(self, config: FitConfig) -> ModelDesign:
        sample_config = SampleConfig.from_config(config)
        return self._run_stage(
            "Preparing the terms",
            self._build_or_reuse_design,
            self._get_sample(config),
            sample_config.replace_fields(features=None),
            TermConfig.from_config(config),
            SplitConfig.from_config(config),
            config.select is not None,
        )

    def _build_or_reuse_design(
        self,
        sample: ModelingSample,
        sample_config: SampleConfig,
        term_config: TermConfig,
        split_config: SplitConfig,
        is_nested: bool,
    ) -> ModelDesign:
        """Reuse the last design's Gram matrices if only some inputs were removed."""
        key = sample.table_view.column_accessor.table, sample_config, term_config, split_config
        is_reusable = not (is_nested or term_config.interactions or sample_config.drop_incomplete)
        entry = self._reusable_design
        if is_reusable and entry and entry.key == key and _can_restrict(entry.value, sample):
            return entry.value.restrict_inputs(sample)
        self._reusable_design = None
        design = build_design(sample, term_config, split_config, is_nested)
        if is_reusable:
            self._reusable_design = _CacheEntry(key, design)
        return design

    def _get_path(self, design: ModelDesign, config: FitConfig) -> ValidatedPath:
        if config.select is None:
            penalty_config = PenaltyConfig.from_config(config)
            previous = self._cache.get("Fitting the path")
            fit_path = partial(fit_validated_path, similar_path=previous and previous.value)
            return self._run_stage("Fitting the path", fit_path, design, penalty_config)
        # A selection reruns the earlier stages, so it receives their configs. Of the solver's, it
        # needs only whether the search may try the lasso.
        is_search = config.select == "auto"
        solver_config = SolverConfig(
            solver="newton" if is_search and config.solver != "auto" else "auto"
        )
        selection_config = config.replace_fields(step=None, **vars(solver_config))
        label = "Searching for a better model" if is_search else "Selecting columns"
        candidates = self._run_stage(label, self._selector, design, selection_config)
        return self._run_stage(
            "Fitting the path", SelectionCandidates.select_step, candidates, config.step
        )

    def _run_stage[*Arguments, T](
        self, label: str, stage: Callable[[*Arguments], T], *arguments: *Arguments
    ) -> T:
        """Return `stage(*arguments)`, from the cache if the arguments are unchanged."""
        entry = self._cache.get(label)
        if entry is None or entry.key != arguments:
            with track_stage(label):
                entry = self._cache[label] = _CacheEntry(arguments, stage(*arguments))
        return entry.value


def _add_known_entity_score(
    path: ValidatedPath, design: ModelDesign, config: FitConfig
) -> ValidatedPath:
    with suppress(UserError):  # a sample of the entities may lack a class
        return replace(path, known_entity_score=score_known_entities(design, config))
    return path


def _can_restrict(design: ModelDesign, sample: ModelingSample) -> bool:
    """Require that most terms remain, since the masked ones still cost time and memory."""
    input_names, problem = set(sample.input_names), design.problem
    remaining_count = sum(term.column_names[0] in input_names for term in design.terms)
    remaining_names = [name for name in design.sample.input_names if name in input_names]
    return (
        remaining_names == sample.input_names
        and sample.has_same_rows(design.sample)
        and problem.family.is_quadratic
        and problem.has_gram_matrices
        and 2 * remaining_count > len(design.terms)
    )
