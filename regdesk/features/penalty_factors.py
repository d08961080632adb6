"""Resolves the named penalty factors of a config to one factor per term."""

import math
from collections import Counter

import numpy as np

from regdesk.common.errors import build_not_found_error
from regdesk.config.stages import ALL_TERMS_SUFFIX, PenaltyConfig
from regdesk.expressions.nodes import ProductNode, SplineNode
from regdesk.features.input_encoding import Term
from regdesk.table.table_view import FloatArray


def build_factor_aliases(terms: list[Term]) -> dict[str, str]:
    """Map every accepted name of a factor to a term key, or to "column:all"."""
    aliases = {}
    for name in dict.fromkeys(name for term in terms for name in term.column_names):
        aliases[name] = aliases[name + ALL_TERMS_SUFFIX] = name + ALL_TERMS_SUFFIX
    for term in terms:
        if len(term.column_names) == 2:
            aliases["*".join(reversed(term.key.split("*")))] = term.key
    return aliases | {alias: term.key for term in terms for alias in (term.name, term.key)}


def remove_unknown_terms[T: PenaltyConfig](terms: list[Term], config: T) -> T:
    """Return `config` with only the penalty factors and bounds that refer to one of `terms`."""
    if not (config.penalty_factors or config.bounds):
        return config
    aliases = build_factor_aliases(terms)
    return config.replace_fields(
        **{
            field: {
                name: value for name, value in getattr(config, field).items() if name in aliases
            }
            for field in ("penalty_factors", "bounds")
        }
    )


def validate_factor_names(terms: list[Term], config: PenaltyConfig) -> None:
    known = remove_unknown_terms(terms, config)
    names = {*config.penalty_factors, *config.bounds}
    if unknown_names := names.difference(known.penalty_factors, known.bounds):
        raise build_not_found_error("term", min(unknown_names), (term.key for term in terms))


def compute_penalty_factors(terms: list[Term], config: PenaltyConfig) -> FloatArray:
    """Return wⱼ for each term.

    A term's explicit factor overrides its columns'; a product inherits the largest of its columns'.
    The k-th spline term of a column has k² times the factor, since roughness grows with k. If no
    level of a category is penalized, its reference level gets infinity, which fixes it at zero.
    """
    factors = _compute_default_factors(terms, config)
    if not config.penalty_factors and all(factors):
        return np.array(factors)
    aliases = build_factor_aliases(terms)
    explicit_factors = {
        aliases[name]: factor for name, factor in config.penalty_factors.items() if name in aliases
    }
    for index, term in enumerate(terms):
        column_keys = {name + ALL_TERMS_SUFFIX for name in term.column_names}
        inherited_factor = max(
            (explicit_factors[key] for key in column_keys if key in explicit_factors), default=1.0
        )
        factors[index] = explicit_factors.get(term.key, inherited_factor * factors[index])
    penalized_categories = {
        term.column_names
        for term, factor in zip(terms, factors, strict=True)
        if factor and "=" in term.key
    }
    for index, term in enumerate(terms):
        if term.is_reference and term.column_names not in penalized_categories:
            factors[index] = math.inf
    return np.array(factors)


def _compute_default_factors(terms: list[Term], config: PenaltyConfig) -> list[float]:
    factors = [1.0] * len(terms)
    spline_counts = Counter[tuple[str, ...]]()
    for index, term in enumerate(terms):
        if isinstance(term.expression, SplineNode):
            spline_counts[term.column_names] += 1
            factors[index] = config.spline_factor * spline_counts[term.column_names] ** 2
        elif isinstance(term.expression, ProductNode):
            factors[index] = config.interaction_factor
    return factors
