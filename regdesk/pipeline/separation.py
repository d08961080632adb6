"""Detects complete and quasi-complete separation, and bounds the automatic λ when it occurs.

Classes are separated if some direction of θ improves the fit of some rows and worsens that of none.
The likelihood then has no maximum, and validation may favor an arbitrarily small λ.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.validation.path_scoring import ScoredPath
from regdesk.expressions.nodes import CategoryIndicator
from regdesk.pipeline.design import ModelDesign

# The smallest automatic λ for a standardized term.
MIN_RIDGE_LAMBDA = 0.05
MIN_LASSO_LAMBDA = 0.35

# The probability, with shuffled classes, above which a separation is attributed to chance.
COMPLETE_SIGNIFICANCE_LEVEL = 0.05
PARTIAL_SIGNIFICANCE_LEVEL = 1e-4

# A margin's growth per unit decrease of log λ tends to at least 1 if separated, and else to 0.
MIN_SEPARATED_GROWTH = 0.5
MIN_OVERLAP_GROWTH = -0.05
CONTINUATION_FACTORS = np.array([1e-1, 1e-2, 1e-3, 1e-4])  # of the path's smallest λ
MAX_CONTINUATION_COUNT = 2
FALLBACK_LAMBDAS = np.array([0.1, 0.01])
MIN_RELATIVE_CONTRIBUTION = 0.2  # of a named input, relative to the largest
BLOCK_ROW_COUNT = 1024


class Separation(NamedTuple):
    column_names: tuple[str, ...]  # the most significant first
    row_count: int  # of training rows for which some class is ruled out
    is_complete: bool  # whether the class of every training row is determined


class LambdaFloor(NamedTuple):
    lam: float
    unbounded_lambda: float  # the λ of minimum validation error without the floor
    separation: Separation


class _Candidate(NamedTuple):
    log_p_value: float
    column_names: tuple[str, ...]
    row_mask: BoolArray
    is_complete: bool

    @property
    def is_significant(self) -> bool:
        level = COMPLETE_SIGNIFICANCE_LEVEL if self.is_complete else PARTIAL_SIGNIFICANCE_LEVEL
        return self.log_p_value < math.log(level)


def detect_separation(
    design: ModelDesign, fitter: PathFitter, fits: ScoredPath
) -> Separation | None:
    """Return any separation that chance does not explain."""
    if not design.problem.family.is_classifier:
        return None
    is_usable = design.problem.compute_usable_term_std(fitter.penalty)[-1] > 0
    candidates = [*_iterate_pure_levels(design, is_usable), *_iterate_thresholds(design, is_usable)]
    significant = [candidate for candidate in candidates if candidate.is_significant]
    if not any(candidate.is_complete for candidate in significant):
        is_explained = _merge_row_masks(design, candidates)
        if hyperplane := _find_hyperplane(design, fitter, fits, is_explained):
            significant.append(hyperplane)
    if not significant:
        return None
    complete = [candidate for candidate in significant if candidate.is_complete]
    significant = sorted(complete or significant, key=lambda candidate: candidate.log_p_value)
    names = tuple(dict.fromkeys([*candidate.column_names for candidate in significant]))
    return Separation(names, int(_merge_row_masks(design, significant).sum()), bool(complete))


def compute_min_lambda(l1_ratio: float, term_unit: float = 1.0) -> float:
    """Return the floor of the automatic λ, for a term whose standard deviation is `term_unit`."""
    ridge_floor, lasso_floor = MIN_RIDGE_LAMBDA * term_unit**2, MIN_LASSO_LAMBDA * term_unit
    return 1 / ((1 - l1_ratio) / ridge_floor + l1_ratio / lasso_floor)


def get_term_unit(design: ModelDesign, separation: Separation) -> float:
    """Return the standard deviation of the first separating input, as the penalty sees it."""
    if design.problem.is_standardized:
        return 1.0
    is_named = [separation.column_names[0] in term.column_names for term in design.terms]
    return float(design.problem.split_statistics.term_std[-1, is_named].max())


def _merge_row_masks(design: ModelDesign, candidates: list[_Candidate]) -> BoolArray:
    row_mask = np.zeros(design.problem.training_data.row_count, dtype=bool)
    for candidate in candidates:
        row_mask |= candidate.row_mask
    return row_mask


def _count_classes(design: ModelDesign) -> Array:
    return np.bincount(design.problem.training_data.target.astype(np.intp)).astype(float)


def _compute_log_binomial(total: Array | float, selected: Array | float) -> Array:
    return gammaln(total + 1) - gammaln(selected + 1) - gammaln(total - selected + 1)


def _compute_absence_log_p_value(
    design: ModelDesign, subset_size: Array | float, class_size: Array | float
) -> Array:
    """Return log P(a random subset has no row of the class), corrected for the number of terms."""
    row_count = design.problem.training_data.row_count
    return (
        _compute_log_binomial(row_count - class_size, subset_size)
        - _compute_log_binomial(row_count, subset_size)
        + math.log(len(design.terms) * design.problem.family.output_count)
    )


def _iterate_pure_levels(design: ModelDesign, is_usable: BoolArray) -> Iterator[_Candidate]:
    """Yield, for each category, its levels that lack a class: the significant ones, then all."""
    class_indices = design.problem.training_data.target.astype(np.intp)
    class_sizes = _count_classes(design)
    names = dict.fromkeys(
        term.column_names[0]
        for term, is_used in zip(design.terms, is_usable.tolist(), strict=True)
        if is_used and isinstance(term.expression, CategoryIndicator)
    )
    for name in names:
        report_progress()
        codes, levels = design.training_view.get_category_codes(name)
        level_indices = codes.astype(np.intp) + 1  # 0 is missing
        counts = np.bincount(
            level_indices * len(class_sizes) + class_indices,
            minlength=(len(levels) + 1) * len(class_sizes),
        ).reshape(-1, len(class_sizes))
        level_sizes = counts.sum(axis=1, dtype=float)
        absent_sizes = (counts == 0) @ class_sizes
        log_p_values = _compute_absence_log_p_value(design, level_sizes, absent_sizes)
        if ((counts > 0).sum(axis=1) <= 1).all():
            # Each level could have held any one class.
            log_p_value = class_sizes @ np.log(class_sizes / class_sizes.sum())
            log_p_value += np.count_nonzero(level_sizes) * math.log(len(class_sizes))
            row_mask = np.full(len(codes), True)
            yield _Candidate(log_p_value + math.log(len(design.inputs)), (name,), row_mask, True)
        is_significant = log_p_values < math.log(PARTIAL_SIGNIFICANCE_LEVEL)
        yield _Candidate(log_p_values.min(), (name,), is_significant[level_indices], False)
        yield _Candidate(0.0, (name,), (absent_sizes > 0)[level_indices], False)


def _iterate_thresholds(design: ModelDesign, is_usable: BoolArray) -> Iterator[_Candidate]:
    """Yield each other term on which the range of one class at most touches that of the rest."""
    data, class_sizes = design.problem.training_data, _count_classes(design)
    is_level = np.array([isinstance(term.expression, CategoryIndicator) for term in design.terms])
    if design.problem.is_sparse:  # products with levels too, which are too many to expand
        is_level[np.concatenate(data.design_matrix.category_columns) - 1] = True
    term_indices = np.flatnonzero(is_usable & ~is_level)
    # Of x and of −x, by class. Most terms overlap within the first block, and are dropped.
    maxima = np.full((2, len(class_sizes), len(term_indices)), -np.inf)
    is_other = ~np.eye(len(class_sizes), dtype=bool)[:, :, None]
    for start in range(0, data.row_count, BLOCK_ROW_COUNT):
        report_progress()
        rows = data.get_rows(slice(start, start + BLOCK_ROW_COUNT))
        values = rows.design_matrix.to_dense(term_indices + 1)
        for class_index, class_maxima in enumerate(maxima.swapaxes(0, 1)):
            class_values = values[:, rows.target == class_index]
            signed_values = np.array([class_values, -class_values])
            np.maximum(class_maxima, signed_values.max(axis=2, initial=-np.inf), out=class_maxima)
        other_maxima = np.where(is_other, maxima[::-1, None], -np.inf).max(axis=2)
        is_ordered = maxima <= -other_maxima  # (sign, class, terms)
        is_kept = is_ordered.any(axis=(0, 1))
        term_indices, maxima = term_indices[is_kept], maxima[..., is_kept]
        if not len(term_indices):
            return
    for sign_index, class_index, index in np.argwhere(is_ordered[..., is_kept]).tolist():
        values = data.design_matrix.to_dense(term_indices[[index]] + 1)[0] * (1 - 2 * sign_index)
        is_class, class_size = data.target == class_index, class_sizes[class_index]
        is_above, is_below = values > values[is_class].max(), values < values[~is_class].min()
        log_p_value = min(
            _compute_absence_log_p_value(design, is_above.sum(), class_size),
            _compute_absence_log_p_value(design, is_below.sum(), data.row_count - class_size),
        )
        row_mask = is_above | is_below
        is_complete = len(class_sizes) == 2 and bool(row_mask.all())
        column_names = design.terms[term_indices[index]].column_names
        yield _Candidate(float(log_p_value), column_names, row_mask, is_complete)


def _find_hyperplane(
    design: ModelDesign, fitter: PathFitter, fits: ScoredPath, is_explained: BoolArray
) -> _Candidate | None:
    """Follow the direction in which θ grows as λ falls, until it is separating or stops growing."""
    problem = design.problem
    if problem.is_wide:
        return None  # any assignment of classes is separable
    penalty = Penalty(fitter.penalty.factors, 0.0, design.reference_term_mask)
    ridge_fitter = PathFitter(problem.select_final_split(), penalty)
    lambdas, coefficients = fits.lambdas[-2:], fits.coefficients[-2:, -1]
    if len(lambdas) < 2 or not lambdas[-1]:  # a typed grid that shows no direction
        lambdas = FALLBACK_LAMBDAS
        try:
            coefficients = ridge_fitter.solve_path(lambdas, coefficients[-1:]).coefficients[:, -1]
        except SeparationError:
            return None
    partial_candidate = None
    for continuation_index in range(MAX_CONTINUATION_COUNT + 1):
        direction = (coefficients[-1] - coefficients[-2]) / np.log(lambdas[-2] / lambdas[-1])
        min_growth, max_growth = _compute_margins(design, direction)
        is_complete = bool(_compute_margins(design, coefficients[-1])[0].min() > 0)
        is_separated = (max_growth > MIN_SEPARATED_GROWTH) | is_complete
        candidate = _build_hyperplane_candidate(
            design, direction, is_separated, is_complete, is_explained
        )
        if not candidate.is_significant:
            break
        if is_complete:
            return candidate
        if min_growth.min() > MIN_OVERLAP_GROWTH:
            partial_candidate = partial_candidate or candidate
        if continuation_index < MAX_CONTINUATION_COUNT:
            lambdas = lambdas[-1] * CONTINUATION_FACTORS
            try:
                solution = ridge_fitter.solve_path(lambdas, coefficients[-1:])
            except SeparationError:
                break
            coefficients = solution.coefficients[:, -1]
    return partial_candidate


def _compute_margins(design: ModelDesign, coefficients: Array) -> tuple[Array, Array]:
    """Return the least and greatest lead (rows,) of each row's class over another class."""
    data = design.problem.training_data
    scores = data.design_matrix.multiply_coefficients(coefficients)
    if len(scores) == 1:
        margins = scores[0] * (2 * data.target - 1)
        return margins, margins
    is_actual = data.target == np.arange(len(scores))[:, None]
    margins = (scores * is_actual).sum(axis=0) - scores
    return np.where(is_actual, np.inf, margins).min(axis=0), margins.max(axis=0)


def _build_hyperplane_candidate(
    design: ModelDesign,
    direction: Array,
    is_separated: BoolArray,
    is_complete: bool,
    is_explained: BoolArray,
) -> _Candidate:
    """Name the inputs that dominate `direction`, and bound the chance by Cover's theorem.

    A partial separation gets no credit for the rows in `is_explained`, which single terms separate.
    """
    data, class_sizes = design.problem.training_data, _count_classes(design)
    scaled_direction = direction[:, 1:] * design.problem.split_statistics.term_std[-1]
    squares, term_counts = defaultdict[str, float](float), defaultdict[str, int](int)
    for term, square in zip(design.terms, (scaled_direction**2).sum(axis=0).tolist(), strict=True):
        for name in term.column_names:
            squares[name] += square
            term_counts[name] += 1
    min_square = MIN_RELATIVE_CONTRIBUTION**2 * max(squares.values())
    names = [name for name, square in squares.items() if square >= min_square]
    names.sort(key=lambda name: -squares[name])
    is_counted = is_separated if is_complete else is_separated & ~is_explained
    log_probabilities = np.log(class_sizes / data.row_count)
    if len(class_sizes) > 2 and not is_complete:
        # Only one other class is known to be ruled out, at worst the rarest.
        log_probabilities[:] = math.log1p(-class_sizes.min() / data.row_count)
    dimension = min(sum(term_counts[name] for name in names), data.row_count - 1)
    log_partition_count = np.logaddexp.reduce(
        _compute_log_binomial(data.row_count - 1, np.arange(dimension + 1.0))
    )
    log_p_value = (
        log_probabilities[data.target[is_counted].astype(np.intp)].sum()
        + log_partition_count * (len(class_sizes) - 1 if is_complete else 1)
        + math.log(2)
    )
    return _Candidate(float(log_p_value), tuple(names), is_separated, is_complete)
