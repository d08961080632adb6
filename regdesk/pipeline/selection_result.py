"""The steps that a selection or a search tried, and the one in use."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from regdesk.common.notices import Notice
from regdesk.config.fit_config import FitConfig


class SelectionOptimism(NamedTuple):
    """The bias in the winner's scores from being selected on the folds that score it."""

    error: float = 0.0
    accuracy: float = 0.0


@dataclass(frozen=True)
class SelectionStep:
    label: str
    term_count: int
    error: float  # the mean validation error at the step's best λ
    standard_error: float
    config_overrides: dict[str, Any]  # the config fields that give this model without selection


@dataclass(frozen=True)
class SelectionResult:
    strategy: Literal["forward", "backward", "auto"]
    steps: list[SelectionStep]
    best_step_index: int  # least error; a search keeps plain ridge unless significantly beaten
    selected_step_index: int
    validation_note: str  # a sentence on how the selection was validated
    validation_method: str  # the same in a few words, appended to the validation label
    optimism: SelectionOptimism
    notices: tuple[Notice, ...] = ()

    def build_selected_config(self, config: FitConfig) -> FitConfig:
        """Return the selected step as a config without selection. A λ rule is applied again."""
        overrides = self.steps[self.selected_step_index].config_overrides
        return config.replace_fields(**overrides, select=None, step=None)
