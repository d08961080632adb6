"""Resolves a config's bounds and group penalty to arrays with one entry per term."""

import math

import numpy as np

from regdesk.common.errors import UserError
from regdesk.config.constraint_options import build_contradictory_bounds_error
from regdesk.config.stages import ALL_TERMS_SUFFIX, PenaltyConfig
from regdesk.core.families.base import MAX_COUPLED_CLASS_COUNT, Family
from regdesk.core.penalty import Penalty
from regdesk.features.input_encoding import Term
from regdesk.features.penalty_factors import build_factor_aliases
from regdesk.table.table_view import FloatArray, IndexArray


def compute_term_bounds(terms: list[Term], config: PenaltyConfig) -> FloatArray | None:
    """Return the least and greatest θ (2, n): the intersection of each term's sign and bounds."""
    signs = np.array([term.sign for term in terms])
    if not (config.bounds or signs.any()):
        return None
    bounds = np.array([np.where(signs > 0, 0, -math.inf), np.where(signs < 0, 0, math.inf)])
    aliases = build_factor_aliases(terms)
    for name, (lower, upper) in config.bounds.items():
        key = aliases.get(name)
        is_selected = [
            key == term.key or key in [column + ALL_TERMS_SUFFIX for column in term.column_names]
            for term in terms
        ]
        bounds[0, is_selected] = bounds[0, is_selected].clip(min=lower)
        bounds[1, is_selected] = bounds[1, is_selected].clip(max=upper)
    for index in np.flatnonzero(bounds[0] > bounds[1]).tolist():
        raise build_contradictory_bounds_error(terms[index].name, *bounds[:, index].tolist())
    return bounds if np.isfinite(bounds).any() else None


def compute_group_ids(terms: list[Term], config: PenaltyConfig) -> IndexArray | None:
    """Return one group for each input, and one for each combination of inputs in products."""
    if not config.group_penalty:
        return None
    ids: dict[tuple[str, ...], int] = {}
    return np.array([ids.setdefault(term.column_names, len(ids)) for term in terms])


def find_bounds_conflict(family: Family) -> str | None:
    if family.task == "multiclass":
        return "Unordered classes have no direction, so their θ cannot have a sign or bounds."
    return None


def find_group_penalty_conflict(family: Family) -> str | None:
    if family.has_many_classes:
        return f"The group penalty allows up to {MAX_COUPLED_CLASS_COUNT} classes."
    return None


def validate_constraints(family: Family, penalty: Penalty) -> None:
    if penalty.bounds is not None and (conflict := find_bounds_conflict(family)):
        raise UserError(conflict, code="bounds_unsupported")
    if penalty.is_constrained and (conflict := find_group_penalty_conflict(family)):
        raise UserError(conflict, code="group_penalty_unsupported")
