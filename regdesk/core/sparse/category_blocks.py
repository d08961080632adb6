"""Divides categories into the blocks that a preconditioner factorizes exactly.

Conjugate gradients converge in a few iterations if the categories of different blocks are nearly
independent. The choice affects only speed.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, compute_safe_reciprocal
from regdesk.core.matrices.categorical import NO_LEVEL, EncodedCategory

# Small categories join the head up to the first count of levels, dependent ones up to the second.
MAX_SMALL_HEAD_LEVEL_COUNT = 40
MAX_HEAD_LEVEL_COUNT = 256
MAX_HEAD_ELEMENT_COUNT = 1e7  # of the head's levels times all levels
MAX_PAIR_ENTRY_COUNT = 4e7  # of the rows times the pairs of categories that are indexed
MIN_DEPENDENCE = 0.1  # the mean squared canonical correlation, beyond what chance gives
MAX_NESTED_CELL_RATIO = 1.3  # of the non-empty cells to the levels of the larger category
MAX_LOOKUP_SIZE_RATIO = 16  # of a lookup table to its keys; beyond it, sorting is faster


class Category(NamedTuple):
    """An `EncodedCategory` whose rows without a level have the code 0 and the value 0."""

    level_columns: IndexArray
    codes: IndexArray  # (rows,)
    values: Array  # (rows,)

    @classmethod
    def from_encoded(cls, category: EncodedCategory) -> Category:
        level_columns, codes, values = category
        values = (codes != NO_LEVEL).astype(float) if values is None else values
        return cls(level_columns, np.maximum(codes, 0), values)

    @property
    def level_count(self) -> int:
        return len(self.level_columns)


class CrossTable(NamedTuple):
    """The non-empty cells of two categories."""

    first_levels: IndexArray  # (cells,)
    second_levels: IndexArray  # (cells,)
    row_cells: IndexArray  # (rows,)


class CategoryBlocks(NamedTuple):
    """Indices of categories. The head also holds the dense columns, and is part of every block."""

    head: list[int]
    tail_blocks: list[list[int]]  # one category, or several that are nested in each other


def build_cross_table(first: Category, second: Category) -> CrossTable:
    keys = first.codes * second.level_count + second.codes
    if (size := first.level_count * second.level_count) > MAX_LOOKUP_SIZE_RATIO * len(keys):
        cells, row_cells = np.unique(keys, return_inverse=True)
    else:
        is_present, lookup = np.zeros(size, dtype=bool), np.empty(size, np.intp)
        is_present[keys] = True
        cells = np.flatnonzero(is_present)
        lookup[cells] = np.arange(len(cells))
        row_cells = lookup.take(keys)
    return CrossTable(*np.divmod(cells, second.level_count), row_cells)


def select_category_blocks(categories: list[Category]) -> CategoryBlocks:
    """`categories` must be sorted by ascending level count. The last is never in the head."""
    sizes, row_count = [category.level_count for category in categories], len(categories[0].codes)
    head: list[int] = []

    def extend_head(index: int, max_level_count: int) -> bool:
        level_count = sizes[index] + sum(sizes[member] for member in head)
        has_room = (
            level_count <= min(max_level_count, MAX_HEAD_ELEMENT_COUNT / sum(sizes))
            and (len(head) + 1) * len(sizes) * row_count <= MAX_PAIR_ENTRY_COUNT
        )
        if has_room:
            head.append(index)
        return has_room

    candidates = [
        i for i in range(len(sizes) - 1) if not extend_head(i, MAX_SMALL_HEAD_LEVEL_COUNT)
    ]
    candidates.append(len(sizes) - 1)
    inverse_norms = {index: _compute_inverse_norms(categories[index]) for index in candidates}
    block_ids = np.arange(len(sizes))
    # Categories that are too large for the head come first, and each meets the largest first.
    pairs = sorted(
        combinations(candidates, 2),
        key=lambda pair: (sizes[pair[0]] <= MAX_HEAD_LEVEL_COUNT, pair[0], -pair[1]),
    )
    for smaller, larger in pairs:
        if smaller in head:
            continue
        report_progress()
        table = build_cross_table(categories[smaller], categories[larger])
        products = categories[smaller].values * categories[larger].values
        cosines = np.bincount(table.row_cells, products)
        cosines *= inverse_norms[smaller][table.first_levels]
        cosines *= inverse_norms[larger][table.second_levels]
        dependence = (cosines @ cosines - 1) / sizes[smaller] - sizes[larger] / row_count
        is_nested = (
            dependence > 0 and np.count_nonzero(cosines) <= MAX_NESTED_CELL_RATIO * sizes[larger]
        )
        # A sparse factor is solved for each column of the head, so it is cheaper to extend it.
        has_factor = np.count_nonzero(block_ids == block_ids[larger]) > 1
        prefers_head = dependence > MIN_DEPENDENCE and not (is_nested and has_factor)
        if not (prefers_head and extend_head(smaller, MAX_HEAD_LEVEL_COUNT)) and is_nested:
            block_ids[block_ids == block_ids[smaller]] = block_ids[larger]
    blocks: dict[int, list[int]] = {}
    for index in candidates:
        if index not in head:
            blocks.setdefault(int(block_ids[index]), []).append(index)
    return CategoryBlocks(head, list(blocks.values()))


def _compute_inverse_norms(category: Category) -> Array:
    squares = np.bincount(category.codes, category.values**2, category.level_count)
    return compute_safe_reciprocal(np.sqrt(squares))
