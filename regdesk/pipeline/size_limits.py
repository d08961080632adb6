"""Rejects, before solving, models that would exceed the memory or selection limits."""

from collections import Counter

from regdesk.common.errors import UserError
from regdesk.common.memory import BYTES_PER_ELEMENT, MAX_MEMORY_BYTES, check_allocation
from regdesk.core.lambda_grid import GRID_LAMBDA_COUNT
from regdesk.core.problem import Problem
from regdesk.features.input_encoding import Term

MAX_STEPWISE_TERM_COUNTS = frozendict(forward=2000, backward=1000)


def check_memory_limit(problem: Problem, terms: list[Term]) -> None:
    """Check the arrays that every solver needs. Each solver checks its own matrices."""
    matrix, split_count = problem.training_data.design_matrix, len(problem.splits)
    row_count, term_count, output_count = matrix.row_count, len(terms), problem.family.output_count
    dense_count = term_count - sum(map(len, matrix.category_columns))
    rank = min(row_count, dense_count)
    element_count = (
        row_count * (matrix.entries_per_row + split_count + 3 * output_count)  # X, z and residuals
        + 3 * split_count * dense_count * rank  # Gram matrices and their factors
        + 2 * GRID_LAMBDA_COUNT * split_count * output_count * term_count  # the path
    )
    if not problem.family.is_quadratic:
        block_count = output_count if problem.family.has_many_classes else output_count**2
        element_count += 4 * split_count * block_count * rank**2  # Hessians
    if BYTES_PER_ELEMENT * element_count <= MAX_MEMORY_BYTES:
        return
    column_name, count = Counter([*term.column_names for term in terms]).most_common(1)[0]
    cause = f"“{column_name}” is in {count:,} of the terms. " if 4 * count > term_count else ""
    classes = f" and {output_count} classes" if output_count > 1 else ""
    check_allocation(
        element_count,
        f"{row_count:,} rows with {term_count:,} terms{classes}",
        f"{cause}Lower the degree, limit the interactions, remove columns with many levels, or "
        "use fewer folds.",
        column_name=column_name if cause else None,
    )


def check_stepwise_limit(term_count: int, direction: str) -> None:
    limit = MAX_STEPWISE_TERM_COUNTS[direction]
    if term_count > limit:
        raise UserError(
            f"{direction.capitalize()} selection takes up to {limit:,} terms, and this model has "
            f"{term_count:,}. Use the lasso, or start from fewer terms.",
            code="too_many_stepwise_terms",
            term_count=term_count,
            limit=limit,
        )
