"""Evaluates terms on table rows, as the core's design matrix [1, X − shift].

The levels of a large category, and their products with other inputs, are stored as integer codes,
and so are one-hot number columns. All other terms are dense.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from regdesk.common.concurrency import map_parallel
from regdesk.common.errors import UserError
from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, BoolArray, IndexArray
from regdesk.core.matrices.categorical import NO_LEVEL, CategoricalMatrix, EncodedCategory
from regdesk.core.matrices.dense import DenseMatrix, shift_columns_in_place
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.matrices.imputed import ImputedLevels, ImputedMatrix
from regdesk.core.matrices.stacked import StackedMatrix
from regdesk.expressions.level_products import GroupLevels, Indicator, split_level_factors
from regdesk.expressions.nodes import (
    Expression,
    ExpressionEvaluator,
    ImputedColumn,
    KnownLevels,
    PowerNode,
    ProductNode,
)
from regdesk.features.input_encoding import MAX_INPUT_MAGNITUDE, Term
from regdesk.features.one_hot_columns import encode_one_hot_columns
from regdesk.table.table_view import OPERATIONS_PER_CELL, TableView

# Below these sizes, dense products are faster than sparse ones.
MIN_CODED_TERM_COUNT = 64
MIN_CODED_LEVEL_COUNT = 128
# Smaller categories are coded too if that leaves less than this fraction of the matrix to store.
MAX_CODED_DENSITY = 0.1


class ShiftedMatrix(NamedTuple):
    design_matrix: DesignMatrix
    term_shifts: Array  # (n,); 0 for coded terms


class _CodedTerms(NamedTuple):
    categories: list[EncodedCategory]
    imputations: list[ImputedLevels]  # for the rows with an unseen level


class _TermGroup(NamedTuple):
    """Terms that differ only in the levels of their categories, so that a row has at most one."""

    term_indices: IndexArray
    indicators: list[tuple[Indicator, ...]]  # of each term: one for each category
    numeric_factors: tuple[Expression, ...]


def build_design_matrix(
    terms: list[Term],
    table_view: TableView,
    term_shifts: Array | None = None,
    known_levels: Mapping[str, KnownLevels] = frozendict(),
    max_magnitude: float = MAX_INPUT_MAGNITUDE,
) -> ShiftedMatrix:
    """Evaluate `terms`. Other rows need the training rows' `term_shifts` and `known_levels`.

    Raise `UserError` if a power or a product exceeds `max_magnitude`.
    """
    evaluator = ExpressionEvaluator(table_view, known_levels)
    coded_terms = _encode_terms(terms, evaluator, term_shifts, max_magnitude)
    categories, is_dense = coded_terms.categories, np.ones(len(terms) + 1, dtype=bool)
    for category in categories:
        is_dense[category.level_columns] = False

    dense_indices = np.flatnonzero(is_dense[1:])
    check_allocation(
        len(table_view) * (len(dense_indices) + 2 * len(categories)),
        f"{len(table_view):,} rows with {len(terms):,} terms",
    )
    values = np.empty((len(dense_indices) + 1, len(table_view)))
    values[0] = 1
    dense_terms = [terms[index] for index in dense_indices.tolist()]
    _evaluate_dense_terms(dense_terms, evaluator, values[1:], max_magnitude)
    if term_shifts is None:
        term_shifts = np.zeros(len(terms))
        term_shifts[dense_indices] = shift_columns_in_place(values[1:])
    else:
        values[1:] -= term_shifts[dense_indices, None]
    return ShiftedMatrix(_stack_matrices(DenseMatrix(values), is_dense, coded_terms), term_shifts)


def _encode_terms(
    terms: list[Term],
    evaluator: ExpressionEvaluator,
    term_shifts: Array | None,
    max_magnitude: float,
) -> _CodedTerms:
    """Encode the terms that are stored as codes."""
    categories, imputations = list[EncodedCategory](), list[ImputedLevels]()
    for group in _select_coded_groups(terms):
        report_progress()
        if term_shifts is not None and term_shifts[group.term_indices].any():
            continue  # dense in the training rows
        if levels := GroupLevels.from_indicators(group.indicators, evaluator):
            values = _evaluate_numeric_factors(group, evaluator)
            categories.append(_encode_group(group, levels, values, terms, max_magnitude))
            imputations += _impute_group(group, levels, values, len(terms) + 1)
    if term_shifts is None:
        column_nodes = _select_column_nodes(terms, start=1)
        categories += encode_one_hot_columns(column_nodes, evaluator.table_view)
    return _CodedTerms(categories, imputations)


def _stack_matrices(
    dense: DenseMatrix, is_dense: BoolArray, coded_terms: _CodedTerms
) -> DesignMatrix:
    if not coded_terms.categories:
        return dense
    categorical = CategoricalMatrix.from_categories(coded_terms.categories, len(is_dense))
    matrix = StackedMatrix(dense, np.flatnonzero(is_dense), categorical)
    if not coded_terms.imputations:
        return matrix
    fill_values, row_values = zip(*coded_terms.imputations, strict=True)
    imputed = ImputedLevels(sparse.vstack(fill_values, "csr"), sparse.vstack(row_values, "csc"))
    return ImputedMatrix(matrix, imputed)


def _select_column_nodes(terms: list[Term], start: int = 0) -> dict[int, ImputedColumn]:
    return {
        index: term.expression
        for index, term in enumerate(terms, start)
        if isinstance(term.expression, ImputedColumn)
    }


def _select_coded_groups(terms: list[Term]) -> list[_TermGroup]:
    if len(terms) < MIN_CODED_TERM_COUNT:
        return []
    members = defaultdict[
        tuple[tuple[str, ...], tuple[Expression, ...]], dict[int, tuple[Indicator, ...]]
    ](dict)
    for index, term in enumerate(terms):
        if not isinstance(term.expression, ImputedColumn):
            column_names, indicators, numeric_factors = split_level_factors(term.expression)
            if indicators:
                members[column_names, numeric_factors][index] = indicators
    groups = [
        _TermGroup(np.array(list(indicators)), list(indicators.values()), numeric_factors)
        for (_, numeric_factors), indicators in members.items()
        if len(indicators) > 1
    ]
    entries_per_row = 1 + len(terms) - sum(len(group.indicators) - 1 for group in groups)
    if entries_per_row < MAX_CODED_DENSITY * (1 + len(terms)):
        return groups
    return [group for group in groups if len(group.indicators) >= MIN_CODED_LEVEL_COUNT]


def _evaluate_numeric_factors(group: _TermGroup, evaluator: ExpressionEvaluator) -> Array | None:
    if not group.numeric_factors:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return evaluator(ProductNode(group.numeric_factors))


def _encode_group(
    group: _TermGroup,
    levels: GroupLevels,
    values: Array | None,
    terms: list[Term],
    max_magnitude: float,
) -> EncodedCategory:
    codes = levels.match_keys().row_keys
    if values is not None:
        values = np.where(codes == NO_LEVEL, 0.0, values)
        if (has_overflow := ~(np.abs(values) <= max_magnitude)).any():
            raise _build_overflow_error(terms[group.term_indices[codes[has_overflow].min()]])
    return EncodedCategory(group.term_indices + 1, codes, values)


def _impute_group(
    group: _TermGroup, levels: GroupLevels, values: Array | None, column_count: int
) -> Iterator[ImputedLevels]:
    """Yield the rows of each combination of categories that are unseen together."""
    for is_unseen, row_indices in levels.iterate_unseen_patterns():
        term_keys, row_keys = levels.match_keys(~is_unseen, row_indices)
        row_indices, row_keys = row_indices[row_keys >= 0], row_keys[row_keys >= 0]
        fill_values = np.array([[node.fill_value for node in nodes] for nodes in group.indicators])
        row_values = np.ones(len(row_indices)) if values is None else values[row_indices]
        key_count = int(term_keys.max()) + 1
        yield ImputedLevels(
            sparse.csr_array(
                (fill_values[:, is_unseen].prod(axis=1), (term_keys, group.term_indices + 1)),
                (key_count, column_count),
            ),
            sparse.csc_array((row_values, (row_keys, row_indices)), (key_count, levels.row_count)),
        )


def _evaluate_dense_terms(
    terms: list[Term], evaluator: ExpressionEvaluator, out: Array, max_magnitude: float
) -> None:
    """Write the value of each term on each row to `out` (terms, rows)."""
    table_view = evaluator.table_view
    column_nodes = _select_column_nodes(terms)

    def fill_columns(indices: list[int]) -> None:
        out[indices] = evaluator.evaluate_imputed_columns([column_nodes[i] for i in indices])

    def fill_term(index: int) -> None:
        term = terms[index]
        with np.errstate(over="ignore", invalid="ignore"):
            out[index] = evaluator(term.expression)
        can_overflow = isinstance(term.expression, PowerNode | ProductNode)
        if can_overflow and not np.abs(out[index]).max() <= max_magnitude:
            raise _build_overflow_error(term)

    operation_count = OPERATIONS_PER_CELL * len(table_view)
    map_parallel(fill_columns, table_view.split_column_batches(list(column_nodes)), operation_count)
    derived_indices = [index for index in range(len(terms)) if index not in column_nodes]
    map_parallel(fill_term, derived_indices, operation_count)


def _build_overflow_error(term: Term) -> UserError:
    return UserError(
        f"The term {term.name} exceeds 1e100. Lower the degree.",
        code="term_overflow",
        term_name=term.name,
    )
