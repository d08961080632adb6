"""The cost J as a formula, and with its current values."""

from regdesk.common.formatting import format_compact, format_number
from regdesk.pipeline.model_fit import ModelFit


def format_cost_formula(result: ModelFit) -> str:
    family, l1_ratio = result.target.family, result.config.l1_ratio
    factor = "wⱼ" if (result.validated_path.fitter.penalty.factors != 1).any() else ""
    # A loss in the target's units squared has its L1 term scaled by s to match.
    l1_term = "s|θⱼ|" if family.is_predictor_in_target_units else "|θⱼ|"
    if result.config.group_penalty:
        l1_term = l1_term.replace("|θⱼ|", "√k‖θ‖ of each input")
    if l1_ratio == 0:
        penalty = f"(λ/2m) Σ {factor}θⱼ²"
    elif l1_ratio == 1:
        penalty = f"(λ/m) Σ {factor}{l1_term}"
    else:
        penalty = f"(λ/m) Σ {factor}((1 − ρ)/2 θⱼ² + ρ{l1_term})"
    return f"J(θ) = {family.loss_formula} + {penalty}"


def format_cost_values(result: ModelFit, cost: float, penalty: float) -> str:
    """Return "J = loss + penalty = cost", followed by λ and the total row weight m."""
    total_weight = float(result.design.problem.split_statistics.total_weight[-1])
    return (
        f"J = {format_number(cost - penalty, 5)} + {format_number(penalty, 5)} = "
        f"{format_number(cost, 5)}, with λ = {format_compact(result.lam)} "
        f"and m = {total_weight:,.7g}"
    )
