"""Enumerates the products of the inputs' terms."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from regdesk.common.progress import report_progress
from regdesk.expressions.level_products import GroupLevels, split_level_factors
from regdesk.expressions.nodes import ExpressionEvaluator
from regdesk.features.input_encoding import Term
from regdesk.table.table_view import IndexArray, TableView

# Of two categories with more pairs of levels, only the pairs that some training row has get a term.
# Any other pair would be constant, with θ = 0.
MAX_COMPLETE_PAIR_COUNT = 1000


class InteractionOperand(NamedTuple):
    degree: int
    term: Term
    is_binary: bool  # an indicator, or a number with two values
    scale: float  # the distance between those two values, or else the root mean square


def iterate_combinations(
    operands_by_input: list[list[InteractionOperand]], max_degree: int, table_view: TableView
) -> Iterator[list[InteractionOperand]]:
    """Yield operands from two or more inputs, in order of total degree up to `max_degree`."""

    @cache
    def encode_levels(input_index: int) -> IndexArray | None:
        """Return the operand (rows,) that is 1, or −1. Return None for a number."""
        operands = operands_by_input[input_index]
        indicators = [
            split_level_factors(operand.term.expression).indicators for operand in operands
        ]
        evaluator = ExpressionEvaluator(table_view)
        levels = GroupLevels.from_indicators(indicators, evaluator) if indicators[0] else None
        return levels.row_levels[0] if levels else None

    @cache
    def find_partners(first_input: int, second_input: int) -> dict[int, set[int]] | None:
        """Map each operand of `first_input` to those of `second_input` that share a row with it."""
        level_count = len(operands_by_input[second_input])
        if len(operands_by_input[first_input]) * level_count <= MAX_COMPLETE_PAIR_COUNT:
            return None
        first, second = encode_levels(first_input), encode_levels(second_input)
        if first is None or second is None:
            return None
        partners = defaultdict[int, set[int]](set)
        for key in np.unique((first * level_count + second)[(first >= 0) & (second >= 0)]).tolist():
            partners[key // level_count].add(key % level_count)
        return partners

    def extend_combination(
        prefix: dict[int, int], first_input: int, remaining_degree: int
    ) -> Iterator[dict[int, int]]:
        """`prefix` and the results map the index of an input to that of its operand."""
        report_progress()
        for input_index in range(first_input, len(operands_by_input)):
            operands = operands_by_input[input_index]
            partner_sets = [
                partners[operand_index]
                for earlier_input, operand_index in prefix.items()
                if (partners := find_partners(earlier_input, input_index)) is not None
            ]
            indices = sorted(set.intersection(*partner_sets)) if partner_sets else None
            for index in range(len(operands)) if indices is None else indices:
                if (degree := operands[index].degree) < remaining_degree:
                    yield from extend_combination(
                        prefix | {input_index: index}, input_index + 1, remaining_degree - degree
                    )
                elif degree == remaining_degree and prefix:
                    yield prefix | {input_index: index}

    for total_degree in range(2, max_degree + 1):
        for combination in extend_combination({}, 0, total_degree):
            yield [operands_by_input[key][index] for key, index in combination.items()]
