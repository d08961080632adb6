"""Pins the current model, under a generated name, for later comparison."""

from itertools import count

from regdesk.common.formatting import format_count
from regdesk.config.fit_config import FitConfig
from regdesk.gui.session import Session
from regdesk.pipeline.fit_status import format_penalty_name
from regdesk.storage.project import PinnedModel


def pin_current_model(session: Session) -> None:
    """Pin the current config. A pin stores no result, so it does not wait for a running fit."""
    config, pins = session.config, session.state.pinned_models
    if not config:
        return
    if duplicate := next((pin for pin in pins if pin.config == config), None):
        message = f"This model is already pinned, as “{duplicate.name}”."
        session.post_message(message, is_warning=False)
        return
    used_numbers = {pin.name.partition(".")[0] for pin in pins}
    number = next(number for number in count(len(pins) + 1) if str(number) not in used_numbers)
    if config.select != "auto":
        description = _describe_model(config, config)
    elif session.is_result_current and session.result:
        description = _describe_model(config, session.result.config)
    else:
        description = "By the search"
    name = f"{number}. {description}"
    session.edit_state("Pin", pinned_models=(*pins, PinnedModel(name, config)))
    session.post_message(f"Pinned as “{name}”. The Compare tab shows it.", is_warning=False)


def _describe_model(config: FitConfig, resolved_config: FitConfig) -> str:
    """List the distinguishing settings. `resolved_config` includes the choices of any search."""
    is_present_by_label = {
        format_penalty_name(resolved_config.l1_ratio).capitalize(): True,
        format_count(len(config.features or ()), "input"): config.features is not None,
        f"degree {config.degree}": config.degree > 1,
        "powers": config.degrees,
        "splines": resolved_config.splines,
        "interactions": resolved_config.interactions,
        "logs": config.logs,
        "log target": config.log_target,
        f"{config.select} steps": config.select in ("forward", "backward"),
    }
    return ", ".join(label for label, is_present in is_present_by_label.items() if is_present)
