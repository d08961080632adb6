"""The content of a project file: a table, the fit config and the pinned models."""

from dataclasses import dataclass

from regdesk.config.fit_config import FitConfig
from regdesk.table.table import Table


@dataclass(frozen=True)
class PinnedModel:
    """A model saved for comparison. Fitting is deterministic, so `config` reproduces it."""

    name: str
    config: FitConfig


@dataclass(frozen=True)
class Project:
    table: Table
    config: FitConfig | None
    pinned_models: tuple[PinnedModel, ...] = ()

    def list_configs(self) -> list[FitConfig]:
        """Return the current config, if there is one, and those of the pinned models."""
        pinned_configs = [model.config for model in self.pinned_models]
        return [self.config, *pinned_configs] if self.config else pinned_configs
