"""The model panel: the common options, and a collapsible section of advanced options."""

from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QWidget

from regdesk.config.fit_config import FitConfig
from regdesk.config.stages import DEFAULT_ITERATION_COUNT
from regdesk.core.families.log_link import TweedieFamily
from regdesk.core.families.quantile import QuantileFamily
from regdesk.gui.option_labels import OPTION_LABELS
from regdesk.gui.panels.config_form import DEFAULT_CONFIG, ComboOption, ConfigForm, OptionsGetter
from regdesk.gui.panels.model_options import ModelOptionProvider
from regdesk.gui.session import Session
from regdesk.gui.widgets import CardFrame, create_button, create_hbox, create_label, create_vbox

ADVANCED_CONFIG_FIELDS = (
    "metric",
    "folds",
    "test_fraction",
    "weights",
    "offset",
    "spline_factor",
    "interaction_factor",
    "min_level_count",
    "seed",
    "scale",
    "standardize_indicators",
    "raw_powers",
    "log_target",
    "stratify",
    "drop_incomplete",
    "keep_extremes",
)
LAYOUT_DELAY_MS = 50
EXPANDED_STRETCH_FACTOR = 4  # relative to `SIDEBAR_STRETCH_FACTOR` for the data panel


class ContentSizedScrollArea(QScrollArea):
    """A scroll area whose size hint is that of its content."""

    def sizeHint(self) -> QSize:
        content = self.widget()
        return content.sizeHint() if content else QSize()

    def event(self, event: QEvent, /) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().event(event)


class ModelPanel(CardFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        provider = ModelOptionProvider(session)
        self.advanced_options_widget = QWidget(visible=False)
        self.advanced_options_widget.setLayout(_create_advanced_form(session, provider))
        common_form = _create_common_form(session, provider)
        content = QWidget()
        content.setObjectName("clear")
        content.setLayout(create_vbox(common_form, self.advanced_options_widget, None, spacing=5))
        self.scroll_area = ContentSizedScrollArea(widgetResizable=True)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroll_area.setWidget(content)
        self.more_options_button = create_button(
            "More options", "Show or hide the rarer choices.", self._toggle_advanced_options, "link"
        )
        search_button = create_button(
            "Search for a better model",
            "Try splines, interactions and penalties, and compare them by validation.",
            self._start_search,
        )
        self.set_contents(
            create_hbox(create_label("Model", "heading"), None, self.more_options_button),
            self.scroll_area,
            search_button,
        )
        session.state_changed.connect(self._update_controls)

    def _start_search(self) -> None:
        self.session.edit_config("Search", select="auto", step=None, lam="min", solver="auto")

    def _toggle_advanced_options(self) -> None:
        widget = self.advanced_options_widget
        widget.setVisible(widget.isHidden())
        self._update_controls()
        # With a stretch factor, the panel gets a share of the sidebar instead of its size hint.
        size_policy = self.sizePolicy()
        size_policy.setVerticalStretch(0 if widget.isHidden() else EXPANDED_STRETCH_FACTOR)
        self.setSizePolicy(size_policy)
        if widget.isVisible():
            # Deferred, since the widget has no geometry until the next layout pass.
            scroll_bar = self.scroll_area.verticalScrollBar()
            QTimer.singleShot(LAYOUT_DELAY_MS, self, lambda: scroll_bar.setValue(widget.y()))

    def _update_controls(self) -> None:
        self.setEnabled(self.session.config is not None)
        # Collapsed options still affect the model, so the button counts the non-default ones.
        config = self.session.config or DEFAULT_CONFIG
        changed_count = sum(
            getattr(config, name) != getattr(DEFAULT_CONFIG, name)
            for name in ADVANCED_CONFIG_FIELDS
        )
        if not self.advanced_options_widget.isHidden():
            self.more_options_button.setText("Fewer options")
        elif changed_count:
            self.more_options_button.setText(f"More options ({changed_count} set)")
        else:
            self.more_options_button.setText("More options")


def _is_search(config: FitConfig) -> bool:
    return config.select == "auto"


def _uses_gradient_descent(config: FitConfig) -> bool:
    return config.solver == "gd"


def _add_searched_combo(
    form: ConfigForm, label: str, description: str, get_options: OptionsGetter
) -> None:
    """Add a combo box that is disabled while the model search determines its value."""
    search_options = [ComboOption("By the search", {}, True)]
    disabled_reason = "The search chooses this. Edit its model to change it."
    form.add_combo(
        label,
        description,
        lambda config: search_options if _is_search(config) else get_options(config),
        lambda config: disabled_reason if _is_search(config) else None,
    )


def _create_common_form(session: Session, provider: ModelOptionProvider) -> ConfigForm:
    form = ConfigForm(session)
    form.add_combo(
        OPTION_LABELS["model"],
        "Linear predicts a number, and logistic a class. Poisson and negative binomial predict "
        "counts; gamma, positive amounts; Tweedie, amounts that are often 0; quantile, a median or "
        "another percentile.",
        provider.list_model_type_options,
    )
    form.add_number_edit(
        "tweedie_power",
        "Between 1, like counts, and 2, like positive amounts.",
        is_visible=lambda config: config.model == TweedieFamily.name,
    )
    form.add_number_edit(
        "quantile",
        "The share of rows that should fall below the prediction. 0.5 is the median.",
        is_visible=lambda config: config.model == QuantileFamily.name,
    )
    form.add_combo(
        OPTION_LABELS["exposure"],
        "The time or size to which the target is proportional, such as years insured.",
        partial(provider.list_numeric_column_options, "exposure"),
        is_visible=lambda config: config.exposure or provider.has_log_link(config),
    )
    _add_searched_combo(
        form,
        "Penalty",
        "Ridge shrinks every θ; the lasso sets some to exactly 0.",
        provider.list_penalty_options,
    )
    form.add_number_edit(
        "l1_ratio",
        "From 0, ridge, to 1, the lasso.",
        is_visible=lambda config: 0 < config.l1_ratio < 1 and not _is_search(config),
    )
    form.add_checkbox(
        "group_penalty",
        "The group lasso: all levels of a category, or all terms of a curve, enter together.",
        provider.get_group_penalty_disabled_reason,
        is_visible=lambda config: config.l1_ratio,
    )
    _add_searched_combo(
        form,
        OPTION_LABELS["degree"],
        "The highest power of each numeric input.",
        provider.list_degree_options,
    )
    _add_searched_combo(
        form,
        OPTION_LABELS["interactions"],
        "Products of inputs, for effects that depend on each other.",
        provider.list_interaction_options,
    )
    form.add_combo(
        OPTION_LABELS["solver"],
        "How θ is found at the chosen λ. All but descent are exact.",
        provider.list_solver_options,
    )
    for field_name, description, placeholder in (
        ("learning_rate", "The learning rate: the size of each step.", "automatic"),
        (
            "iterations",
            "With a typed rate, exactly this many.",
            f"up to {DEFAULT_ITERATION_COUNT:,}",
        ),
        ("tolerance", "Stop once θ is this near the exact solution.", ""),
    ):
        form.add_number_edit(field_name, description, placeholder, _uses_gradient_descent)
    form.add_combo(
        OPTION_LABELS["validation"],
        "How rows are held out to judge the model. Automatic validation keeps the rows of one "
        "case, or copies of a row, in one fold, and follows time order where errors persist.",
        provider.list_validation_options,
    )
    form.add_combo(
        "Column",
        "The column that decides the folds.",
        provider.list_validation_column_options,
        is_visible=provider.get_validation_column_field,
    )
    return form


def _create_advanced_form(session: Session, provider: ModelOptionProvider) -> ConfigForm:
    form = ConfigForm(session)
    form.add_combo(
        OPTION_LABELS["metric"],
        "The score that chooses λ, leads the headline and compares models.",
        provider.list_metric_options,
    )
    form.add_combo(
        OPTION_LABELS["folds"],
        "The number of parts that are held out in turn.",
        provider.list_fold_count_options,
        is_visible=lambda config: not config.fold_column,
    )
    form.add_combo(
        OPTION_LABELS["select"],
        "Let validation add or remove whole columns.",
        provider.list_selection_options,
    )
    form.add_combo(
        OPTION_LABELS["test_fraction"],
        "Rows that take no part in training or tuning.",
        provider.list_test_fraction_options,
    )
    form.add_combo(
        OPTION_LABELS["weights"],
        "A column that says how much each row counts.",
        provider.list_weight_options,
    )
    form.add_combo(
        OPTION_LABELS["weight_type"],
        "A count stands for that many observations. With importance, a row is one observation.",
        provider.list_weight_type_options,
        is_visible=lambda config: config.weights,
    )
    form.add_combo(
        OPTION_LABELS["offset"],
        "A column that is added to θ₀ + Σ θⱼxⱼ as it is, with no coefficient of its own.",
        partial(provider.list_numeric_column_options, "offset"),
        provider.get_offset_disabled_reason,
    )
    form.add_number_edit(
        "spline_factor",
        "The penalty factor of spline terms.",
        is_visible=lambda config: config.splines,
    )
    form.add_number_edit(
        "interaction_factor",
        "The penalty factor of interactions.",
        is_visible=lambda config: config.interactions,
    )
    for field_name, description in (
        ("base_score", "The scorecard's points at the base odds."),
        ("base_odds", "The odds against the class counted as 1, at the base score."),
        ("points_to_double", "The scorecard points that double the odds."),
    ):
        form.add_number_edit(field_name, description, is_visible=provider.has_two_classes)
    form.add_number_edit(
        "min_level_count",
        "In every category, levels with fewer rows share one term. A column's own setting wins.",
        "automatic",
    )
    form.add_number_edit("seed", "Another seed assigns the rows to other folds.")
    form.add_checkbox("scale", "Penalise θ per standard deviation, so that units do not matter.")
    form.add_checkbox(
        "standardize_indicators",
        "Divide a 0/1 term by its standard deviation instead of 0.5. Rare levels then shrink less.",
        lambda config: None if config.scale else "Without scaling, no term is standardised.",
    )
    form.add_checkbox(
        "raw_powers",
        "Powers of x itself, as in the textbook: not centred, and exact beyond the training range.",
        lambda config: None if config.scale else "Without scaling, powers are always raw.",
    )
    form.add_checkbox(
        "log_target",
        "Fit log(target). Predictions return in its own units.",
        provider.get_linear_only_reason,
    )
    form.add_combo(
        OPTION_LABELS["smearing"],
        "The factor that returns a log target's predictions to means in its own units.",
        provider.list_smearing_options,
        is_visible=lambda config: config.log_target,
    )
    form.add_checkbox(
        "stratify",
        "Give every fold the same mix of classes.",
        provider.get_classification_only_reason,
    )
    form.add_checkbox(
        "drop_incomplete", "Leave out rows with missing inputs, instead of filling them in."
    )
    form.add_checkbox(
        "keep_extremes", "Do not treat codes such as −999, or suspected entry errors, as missing."
    )
    return form
