"""Times formula columns on 1,000,000 rows against the same NumPy expressions.

    python -m benchmarks.formulas

"Column" parses the formula and computes the column. "Stage" is the whole recipe stage, which also
screens the source columns for missing-value codes and builds the new table.
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.timing import measure_best_time
from regdesk.config.fit_config import FitConfig
from regdesk.expressions.formula_evaluation import evaluate_formula
from regdesk.expressions.formula_parser import parse_formula
from regdesk.features.recipe import prepare_table
from regdesk.table.table import Table
from regdesk.table.table_view import ColumnAccessor, TableView

ROW_COUNT = 1_000_000
BUDGET_SECONDS = 0.25
CASES = {
    "a - b": lambda a, b, c: a - b,
    "a / (b + c)": lambda a, b, c: a / (b + c),
    "(a + b) * c - a / 2": lambda a, b, c: (a + b) * c - a / 2,
    "log(a) + sqrt(b) * c ^ 2": lambda a, b, c: np.log(a) + np.sqrt(b) * c**2,
    "if(a > b and c < 50, a, b)": lambda a, b, c: np.where((a > b) & (c < 50), a, b),
    "max(a, b) / round(c)": lambda a, b, c: np.maximum(a, b) / np.round(c),
}


def compute_column(formula: str, table_view: TableView) -> np.ndarray:
    node = parse_formula(formula, table_view.column_accessor.column_types)
    return evaluate_formula(node, table_view).values


def main() -> None:
    columns = dict(zip("abc", np.random.default_rng(0).uniform(1, 90, (3, ROW_COUNT)), strict=True))
    table = Table(pd.DataFrame(columns))
    table_view = TableView(ColumnAccessor(table))
    print(f"{'Formula':28} {'NumPy, ms':>10} {'Column':>8} {'Stage':>8}")
    for formula, function in CASES.items():
        config = FitConfig(target="", derive=frozendict(result=formula))
        numpy_time = measure_best_time(partial(function, **columns), BUDGET_SECONDS)
        column_time = measure_best_time(
            partial(compute_column, formula, table_view), BUDGET_SECONDS
        )
        stage_time = measure_best_time(partial(prepare_table, table, config), BUDGET_SECONDS)
        np.testing.assert_allclose(column_time.result, numpy_time.result)
        ratios = [timing.seconds / numpy_time.seconds for timing in (column_time, stage_time)]
        print(f"{formula:28} {1000 * numpy_time.seconds:10.2f} {ratios[0]:7.2f}× {ratios[1]:7.2f}×")


if __name__ == "__main__":
    main()
