"""Terms that differ only in the levels of their categories, evaluated as one code per row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regdesk.expressions.nodes import (
    CategoryIndicator,
    Expression,
    ExpressionEvaluator,
    MissingIndicator,
    ProductNode,
)
from regdesk.table.table_view import IndexArray

type Indicator = CategoryIndicator | MissingIndicator

_INDICATOR_TYPES = (CategoryIndicator, MissingIndicator)


class LevelFactors(NamedTuple):
    column_names: tuple[str, ...]  # of `indicators`
    indicators: tuple[Indicator, ...]
    other_factors: tuple[Expression, ...]


def split_level_factors(node: Expression) -> LevelFactors:
    if isinstance(node, _INDICATOR_TYPES):
        return LevelFactors((node.column_name,), (node,), ())
    factors = node.operands if isinstance(node, ProductNode) else (node,)
    indicators = tuple([factor for factor in factors if isinstance(factor, _INDICATOR_TYPES)])
    others = tuple([factor for factor in factors if not isinstance(factor, _INDICATOR_TYPES)])
    return LevelFactors(tuple([item.column_name for item in indicators]), indicators, others)


class LevelKeys(NamedTuple):
    """Combinations of levels, numbered in the order in which the terms first have them."""

    term_keys: IndexArray
    row_keys: IndexArray  # −1 where no term has the row's combination


@dataclass(frozen=True, eq=False)
class GroupLevels:
    """For each of G categories, the level of each term and of each row."""

    term_levels: list[IndexArray]
    row_levels: list[IndexArray]  # −1 where no term has the row's level
    unseen_mask: NDArray[np.bool_]  # (G, rows)

    @classmethod
    def from_indicators(
        cls, indicators: Sequence[tuple[Indicator, ...]], evaluator: ExpressionEvaluator
    ) -> Self | None:
        """`indicators` has G nodes for each term. Return None if two levels match one value."""
        term_levels, row_levels = [], []
        for nodes in zip(*indicators, strict=True):
            index_by_node: dict[Indicator, int] = {}
            indices = [index_by_node.setdefault(node, len(index_by_node)) for node in nodes]
            if (levels := evaluator.encode_indicators(list(index_by_node))) is None:
                return None
            term_levels.append(np.array(indices))
            row_levels.append(levels)
        unseen_masks = [evaluator.find_unseen_rows(node.column_name) for node in indicators[0]]
        return cls(term_levels, row_levels, np.array(unseen_masks))

    @property
    def row_count(self) -> int:
        return self.unseen_mask.shape[1]

    def match_keys(
        self, category_mask: NDArray[np.bool_] | None = None, row_indices: IndexArray | None = None
    ) -> LevelKeys:
        """Join the rows to the terms on the categories in `category_mask`, or on all of them."""
        rows = slice(None) if row_indices is None else row_indices
        levels = [
            LevelKeys(self.term_levels[index], self.row_levels[index][rows])
            for index in range(len(self.term_levels))
            if category_mask is None or category_mask[index]
        ]
        if not levels:
            return LevelKeys(0 * self.term_levels[0], 0 * self.row_levels[0][rows])
        term_keys, row_keys = levels[0]
        for term_levels, row_levels in levels[1:]:
            stride = term_levels.max() + 2  # so that level −1 matches no term
            term_keys, distinct_keys = pd.factorize(term_keys * stride + term_levels)
            row_keys = pd.Index(distinct_keys).get_indexer(pd.Index(row_keys * stride + row_levels))
        return LevelKeys(term_keys, row_keys)

    def iterate_unseen_patterns(self) -> Iterator[tuple[NDArray[np.bool_], IndexArray]]:
        """Yield each mask (G,) of unseen categories that some rows have, with those rows."""
        row_indices = np.flatnonzero(self.unseen_mask.any(axis=0))
        while len(row_indices):
            masks = self.unseen_mask[:, row_indices]
            is_match = (masks == masks[:, :1]).all(axis=0)
            yield masks[:, 0], row_indices[is_match]
            row_indices = row_indices[~is_match]
