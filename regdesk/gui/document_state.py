"""The open document: everything that undo restores and a project file stores."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from regdesk.config.fit_config import FitConfig

# A dataclass evaluates its annotations, so a lazy import here would load NumPy at start-up.
if TYPE_CHECKING:
    from regdesk.gui.worker_tasks import LoadedTable
    from regdesk.storage.project import PinnedModel


@dataclass(frozen=True)
class DocumentState:
    loaded_table: LoadedTable | None = None
    config: FitConfig | None = None
    pinned_models: tuple[PinnedModel, ...] = ()

    @property
    def has_target(self) -> bool:
        """A config with an empty target holds a recipe, which may compute the future target."""
        return bool(self.config and self.config.target)

    def has_same_model(self, other: DocumentState) -> bool:
        """Return whether `other` has the same table and config, and so the same fit."""
        return self.loaded_table is other.loaded_table and self.config == other.config

    def has_same_path(self, other: DocumentState) -> bool:
        """Return whether `other` has the same regularization path; λ or the solver may differ."""
        return (
            self.loaded_table is other.loaded_table
            and self.config is not None
            and other.config is not None
            and self.config.path_key == other.config.path_key
        )
