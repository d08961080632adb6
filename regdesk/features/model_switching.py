"""The option changes that switch a config to another family."""

from regdesk.config.fit_config import FitConfig
from regdesk.core.families.registry import FAMILIES


def build_model_changes(config: FitConfig, model: str) -> dict[str, object]:
    """Return the changes that select `model`, and reset the options that it cannot take."""
    family, default_config = FAMILIES[model], FitConfig(target=config.target)
    reset_names = {"lam", *(name for other in FAMILIES.values() for name in other.parameters)}
    reset_names -= family.parameters.keys()
    if not family.is_quadratic:
        reset_names |= {"log_target", "solver"} if config.solver == "normal" else {"log_target"}
    if family.link.effect_scale != "multiplicative" and not (
        family.is_quadratic and config.log_target
    ):
        reset_names.add("exposure")
    if config.metric in (("rmse", "mae", "mape") if family.is_classifier else ("auc", "cost")):
        reset_names.add("metric")
    resets = {
        name: value
        for name, value in vars(default_config).items()
        if name in reset_names and getattr(config, name) != value
    }
    return {"model": model, **resets}
