"""A finished selection or search, from which any step can be chosen without repeating it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from regdesk.common.errors import InvalidOptionError
from regdesk.pipeline.selection_result import SelectionResult, SelectionStep
from regdesk.pipeline.validated_path import ValidatedPath


@dataclass(frozen=True, eq=False)
class SelectionCandidates:
    selection: SelectionResult  # its steps' errors exclude the optimism
    path_factory: Callable[[int], ValidatedPath]

    def select_step(self, step_index: int | None) -> ValidatedPath:
        """Return the path of a step, by default the best, with the optimism added to its errors."""
        selection = self.selection
        if step_index is None:
            step_index = selection.best_step_index
        if not 0 <= step_index < len(selection.steps):
            raise InvalidOptionError("step", f"from 0 to {len(selection.steps) - 1}", step_index)
        optimism = selection.optimism.error
        steps = [replace(step, error=step.error + optimism) for step in selection.steps]
        selection = replace(selection, steps=steps, selected_step_index=step_index)
        return self.path_factory(step_index).apply_selection(selection)


def build_selection_step(
    label: str, validated_path: ValidatedPath, config_overrides: dict[str, Any]
) -> SelectionStep:
    fits = validated_path.path_fits
    return SelectionStep(
        label,
        len(validated_path.term_indices),
        float(fits.cv_mean[fits.min_error_index]),
        float(fits.cv_standard_error[fits.min_error_index]),
        config_overrides,
    )
