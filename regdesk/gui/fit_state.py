"""The state of the window's fit, as an immutable state machine. Imports neither Qt nor NumPy.

| Transition        | From               | To                                              |
|-------------------|--------------------|-------------------------------------------------|
| `load_document`   | (a new state)      | EMPTY, FITTING                                  |
| `change_document` | any                | EMPTY, FITTING, FITTED, or the same status      |
| `show_subsample`  | FITTING            | SUBSAMPLE                                       |
| `finish_fit`      | FITTING, SUBSAMPLE | FITTED; FITTING if the config changed meanwhile |
| `fail_fit`        | FITTING, SUBSAMPLE | FAILED                                          |

`drag_lambda` and `end_drag` keep the status. Cancelling a fit is
`change_document(fallback_document)`, so that it can be undone like any other edit.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Self

from regdesk.config.fit_config import FitConfig
from regdesk.gui.document_state import DocumentState

if TYPE_CHECKING:
    from regdesk.pipeline.model_fit import ModelFit

EMPTY_DOCUMENT = DocumentState()


class FitStatus(Enum):
    EMPTY = auto()  # the document has no table or no target
    FITTING = auto()
    SUBSAMPLE = auto()  # a fit of a subsample is shown while all rows are fitted
    FITTED = auto()
    FAILED = auto()


@dataclass(frozen=True, eq=False)
class FitState:
    """A document and the progress of its fit. Each transition returns a new state.

    Attributes:
        document: The current document.
        result: The fit that views show. While FITTING or FAILED, it is of an earlier document.
        exact_result: The last fit of all rows.
        exact_document: The document of `exact_result`, or one with no config if there is none.
        error_message: The cause of the failure, if FAILED.
        dragged_lambda: The λ under the pointer, which is not yet in the document.
    """

    status: FitStatus = FitStatus.EMPTY
    document: DocumentState = EMPTY_DOCUMENT
    result: ModelFit | None = None
    exact_result: ModelFit | None = None
    exact_document: DocumentState = EMPTY_DOCUMENT
    error_message: str | None = None
    dragged_lambda: float | None = None

    @classmethod
    def load_document(cls, document: DocumentState) -> Self:
        """Return the initial state for `document`, with no earlier result."""
        return cls(document=document, exact_document=replace(document, config=None))._restart_fit()

    @property
    def is_fitting(self) -> bool:
        return self.status in (FitStatus.FITTING, FitStatus.SUBSAMPLE)

    @property
    def fallback_document(self) -> DocumentState:
        """The current document, with the table and config of the last exact result."""
        return replace(self.exact_document, pinned_models=self.document.pinned_models)

    def change_document(self, document: DocumentState) -> Self:
        """Return the state after an edit, undo or redo. Any drag ends."""
        state = replace(self, document=document, dragged_lambda=None)
        if document.has_same_model(self.document):
            return state
        # λ can move along a subsample's path without restarting the slow fit of all rows.
        if (
            self.status is FitStatus.SUBSAMPLE
            and document.has_same_path(self.document)
            and not document.has_same_model(self.exact_document)
        ):
            return state
        return state._restart_fit()

    def show_subsample(self, result: ModelFit) -> Self:
        assert self.status is FitStatus.FITTING, self.status
        return replace(self, status=FitStatus.SUBSAMPLE, result=result)

    def finish_fit(self, result: ModelFit, requested_config: FitConfig) -> Self:
        """Accept `result`, unless the document's config is no longer `requested_config`."""
        assert self.is_fitting, self.status
        if requested_config != self.document.config:
            return self._restart_fit()
        return self._accept_result(result)

    def fail_fit(self, error_message: str) -> Self:
        assert self.is_fitting, self.status
        return replace(
            self, status=FitStatus.FAILED, result=self.exact_result, error_message=error_message
        )

    def drag_lambda(self, lam: float) -> Self:
        """Return the state with `lam`, rounded to 3 significant digits, as the dragged λ."""
        return replace(self, dragged_lambda=float(f"{lam:.3g}"))

    def end_drag(self) -> Self:
        return replace(self, dragged_lambda=None)

    def compute_displayed_result(self) -> ModelFit | None:
        """Return `result`, or a preview on its path if another positive λ is requested."""
        result, config, lam = self.result, self.document.config, self.dragged_lambda
        if result is None:
            return None
        if not lam and self.status is FitStatus.SUBSAMPLE:
            assert config
            if config.lam != result.config.lam:
                lam = result.validated_path.resolve_lambda(config.lam)
        return result.interpolate_preview(lam) if lam else result

    def _restart_fit(self) -> Self:
        if self.document.loaded_table is None or not self.document.has_target:
            return self._accept_result(None)
        if self.document.has_same_model(self.exact_document):
            return self._accept_result(self.exact_result)
        return replace(self, status=FitStatus.FITTING, error_message=None)

    def _accept_result(self, result: ModelFit | None) -> Self:
        return replace(
            self,
            status=FitStatus.EMPTY if result is None else FitStatus.FITTED,
            result=result,
            exact_result=result,
            exact_document=self.document,
            error_message=None,
        )
