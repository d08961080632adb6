"""The Compare tab: the pinned models against the current model."""

from dataclasses import replace
from typing import NamedTuple

from regdesk.analysis.model_comparison import (
    ComparisonModel,
    ScoreDifference,
    compute_validation_errors,
    copy_validation_settings,
    count_nonzero_terms,
    select_comparison_metric,
)
from regdesk.common.errors import UserError
from regdesk.common.formatting import format_compact, format_number, format_signed
from regdesk.common.progress import track_stage
from regdesk.config.fit_config import FitConfig
from regdesk.core.families.base import ErrorMetric
from regdesk.gui.chart_view import ChartView
from regdesk.gui.model_pinning import pin_current_model
from regdesk.gui.painted_table import PaintedTableView, TextTableModel
from regdesk.gui.session import Session
from regdesk.gui.tabs.live_tab import LiveTab, ViewBuilder
from regdesk.gui.widgets import MessageBanner, create_button, create_hbox, prompt_new_name
from regdesk.pipeline.metrics import DecisionRule
from regdesk.pipeline.model_fit import ModelFit
from regdesk.plotting.figure import Figure
from regdesk.plotting.plots.comparison import build_difference_axis, build_difference_figure
from regdesk.selection.selector import create_pipeline
from regdesk.storage.project import PinnedModel

RELATIVE_DIFFERENCE_TOLERANCE = 1e-9  # a smaller difference is rounding error, displayed as 0

type RefitResult = ComparisonModel | str  # a string is the reason that a model is not comparable


class ComparisonRow(NamedTuple):
    name: str
    term_count: str = ""
    lam: str = ""
    score: str = ""
    difference: str = ""
    finding: str = ""


class CompareViewData(NamedTuple):
    metric_name: str
    text_rows: list[ComparisonRow]  # the current model, then each pinned model
    figure: Figure | None


class CompareTab(LiveTab[tuple[PinnedModel, ...], CompareViewData]):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._refit_cache: dict[tuple[object, ...], RefitResult] = {}  # worker thread only
        self.table_model = TextTableModel()
        self.chart = ChartView(session)
        self.hint_banner = MessageBanner()
        self.table_view = PaintedTableView(self.table_model, "Models", (52, 60, 76, 84, 104))
        self.pinned_model_buttons = [
            create_button(
                "Restore", "Make the selected model the current one.", self._restore_model
            ),
            create_button("Rename…", "Give the selected model another name.", self._rename_model),
            create_button("Remove", "Unpin the selected model.", self._remove_model),
        ]
        self.hint_banner.show_message(
            "Pin this model, change something, and see here whether that helped.", "plain"
        )
        self.pin_button = create_button(
            "Pin this model",
            "Keep the current model to compare with.",
            lambda: pin_current_model(session),
        )
        self.set_contents(
            create_hbox(self.pin_button, None, *self.pinned_model_buttons),
            self.hint_banner,
            self.table_view,
            self.chart,
            stretch_factors=(0, 0, 4, 5),
        )
        self.table_view.selectionModel().selectionChanged.connect(self._update_buttons)
        session.state_changed.connect(self.refresh_view)
        self._update_buttons()

    def sync_view_options(self, result: ModelFit) -> tuple[PinnedModel, ...]:
        return self.session.state.pinned_models

    def create_view_builder(
        self, result: ModelFit, options: tuple[PinnedModel, ...]
    ) -> ViewBuilder[CompareViewData]:
        refits = self._refit_pinned_models(result, options)
        models = [refit for refit in refits if isinstance(refit, ComparisonModel)]
        metric = select_comparison_metric(result, models)
        metric_name = metric.name
        exact_comparisons = [model.compare_with(result, metric) for model in models]
        axis = build_difference_axis(metric_name, exact_comparisons) if exact_comparisons else None

        def build_view_data(fit: ModelFit) -> CompareViewData:
            rows, names, comparisons = [], [], []
            for pinned_model, refit in zip(options, refits, strict=True):
                name = pinned_model.name
                if isinstance(refit, str):
                    rows.append(ComparisonRow(f"{name}. {refit}", finding="not comparable"))
                    continue
                comparison = refit.compare_with(fit, metric)
                names.append(name)
                comparisons.append(comparison)
                score, difference, _ = comparison
                is_negligible = abs(difference) <= RELATIVE_DIFFERENCE_TOLERANCE * score
                rows.append(
                    ComparisonRow(
                        name,
                        f"{refit.nonzero_term_count:,}",
                        format_compact(refit.lam),
                        format_number(score, 4),
                        format_signed(0.0 if is_negligible else difference, 2),
                        comparison.finding,
                    )
                )
            rows.insert(0, _format_current_model(fit, metric, comparisons))
            figure = build_difference_figure(names, comparisons, axis) if axis else None
            return CompareViewData(metric_name, rows, figure)

        return build_view_data

    def display_view_data(self, view_data: CompareViewData | None) -> None:
        metric_name, rows, figure = view_data or CompareViewData("", [], None)
        self.table_model.set_rows(("Model", "Terms", "λ", metric_name, "Difference", ""), rows)
        self.chart.set_figure(figure)
        self.hint_banner.setVisible(len(rows) == 1)
        self.pin_button.setEnabled(self.session.fit_error is None)
        self._update_buttons()

    def _refit_pinned_models(
        self, result: ModelFit, pinned_models: tuple[PinnedModel, ...]
    ) -> list[RefitResult]:
        """Return each of `pinned_models` refitted on the rows and folds of `result`."""
        # With `drop_incomplete`, the rows depend on the inputs of the current model.
        design = result.design if result.config.drop_incomplete else None
        refits: list[RefitResult] = []
        used_entries: dict[tuple[object, ...], RefitResult] = {}
        for pinned_model in pinned_models:
            try:
                config = copy_validation_settings(pinned_model.config, result)
            except UserError as error:
                refits.append(str(error))
                continue
            scoring = result.config.metric, DecisionRule.from_config(result.config)[1:]
            key = (result.table, result.target.family, design, config, scoring)
            if key not in self._refit_cache:
                self._refit_cache[key] = _refit_model(pinned_model.name, config, result)
            used_entries[key] = self._refit_cache[key]
            refits.append(used_entries[key])
        self._refit_cache = used_entries
        return refits

    def _get_selected_index(self) -> int | None:
        """Return the index of the selected pinned model. The first row is the current model."""
        rows = self.table_view.selectionModel().selectedRows()
        index = rows[0].row() - 1 if rows else -1
        return index if 0 <= index < len(self.session.state.pinned_models) else None

    def _update_buttons(self) -> None:
        for button in self.pinned_model_buttons:
            button.setEnabled(self._get_selected_index() is not None)

    def _restore_model(self) -> None:
        if (index := self._get_selected_index()) is not None:
            config = self.session.state.pinned_models[index].config
            self.session.edit_state("Restore", config=config)

    def _rename_model(self) -> None:
        models = list(self.session.state.pinned_models)
        index = self._get_selected_index()
        if index is not None and (name := prompt_new_name(self, models[index].name)):
            models[index] = replace(models[index], name=name)
            self.session.edit_state("Rename", pinned_models=tuple(models))

    def _remove_model(self) -> None:
        models = self.session.state.pinned_models
        if (index := self._get_selected_index()) is not None:
            self.session.edit_state("Unpin", pinned_models=models[:index] + models[index + 1 :])


def _refit_model(name: str, config: FitConfig, current_result: ModelFit) -> RefitResult:
    try:
        with track_stage(f"Refitting {name}"):
            result = current_result
            if config != current_result.config:
                pipeline = create_pipeline(current_result.table, ignore_unknown_factors=True)
                result = pipeline.fit_model(config)
            return ComparisonModel.from_result(result, current_result)
    except UserError as error:
        return str(error)


def _format_current_model(
    fit: ModelFit, metric: ErrorMetric, comparisons: list[ScoreDifference]
) -> ComparisonRow:
    if comparisons:  # their metric may not be the one that selects λ
        score = comparisons[0].score - comparisons[0].difference
    else:
        score = float(
            metric.convert_to_display(compute_validation_errors(fit, metric, fit.config).mean_error)
        )
    term_count = f"{count_nonzero_terms(fit):,}"
    return ComparisonRow(
        "Current model", term_count, format_compact(fit.lam), format_number(score, 4)
    )
