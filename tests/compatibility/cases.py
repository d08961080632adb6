"""The golden cases. Each one's `run(output_directory)` returns the outputs to compare."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

import regdesk
from tests.compatibility import collectors
from tests.compatibility.paths import EXAMPLES_DIRECTORY, TABLES_DIRECTORY, VERSION_1_DIRECTORY

BOUNDARY = EXAMPLES_DIRECTORY / "boundary.csv"
CHURN = EXAMPLES_DIRECTORY / "churn.csv"
CURVE = EXAMPLES_DIRECTORY / "curve.csv"
HOUSES = EXAMPLES_DIRECTORY / "houses.csv"
MANY_LEVELS = TABLES_DIRECTORY / "many_levels.csv"
ORDERS = TABLES_DIRECTORY / "orders.csv"
ORDERS_EUROPEAN = TABLES_DIRECTORY / "orders_european.csv"
WIDE = TABLES_DIRECTORY / "wide.csv"

ORDER_FEATURES = ["area", "age", "score", "region", "member"]
PRICE = {"target": "price", "features": ORDER_FEATURES}
SOLD = {"target": "sold", "features": ORDER_FEATURES}
GRADE = {"target": "grade", "features": ORDER_FEATURES}
ALL_TERM_TYPES = {
    "features": [*ORDER_FEATURES, "day"],
    "logs": ["area"],
    "splines": ["score"],
    "degrees": {"age": 2},
    "interactions": ["area", "member"],
}
WIDE_FEATURES = [f"x{index}" for index in range(70)]
LEVEL_FEATURES = ["store", "product", "discount"]
PREDICTION_ROW_COUNT = 16


@dataclass(frozen=True)
class ApiCase:
    """A call of `regdesk.fit`. `extras` names the outputs to collect beyond the common ones."""

    path: Path
    options: dict
    extras: str = ""
    what_if_values: dict = field(default_factory=dict)

    def run(self, output_directory):
        table = regdesk.read_table(self.path, kinds={"postcode": "number"})  # as when recorded
        result = regdesk.fit(table, **self.options)
        rows = pd.read_csv(self.path, nrows=PREDICTION_ROW_COUNT)
        extra_collectors = {
            "1se": lambda: collectors.collect_model(result.at("1se")),
            "bootstrap": result.bootstrap,
            "compare": lambda: collectors.collect_comparison(result, result.at("1se")),
            "diagnose": lambda: collectors.collect_diagnostics(result),
            "diagnose_test": lambda: collectors.collect_diagnostics(result, test=True),
            "importance": lambda: result.importance.drop(columns="sentence"),
            "learning_curve": result.learning_curve,
            "predict_interval": lambda: result.predict_interval(rows),
            "python": lambda: collectors.run_python_export(result, rows, output_directory),
            "sql": lambda: collectors.run_sql_export(result, rows, output_directory),
            "standard_errors": result.standard_errors,
        }
        outputs = collectors.collect_result(result) | collectors.collect_predictions(result, rows)
        outputs |= {name: extra_collectors[name]() for name in self.extras.split()}
        if self.what_if_values:
            outputs["what_if"] = collectors.collect_what_if(result, self.what_if_values)
            outputs["what_if_row"] = collectors.collect_what_if(result, self.what_if_values, row=3)
        return outputs


@dataclass(frozen=True)
class InspectCase:
    """`regdesk inspect --json`."""

    path: Path
    options: str = ""

    def run(self, output_directory):
        return collectors.run_inspect_command(self.path, *shlex.split(self.options))


@dataclass(frozen=True)
class FitCase:
    """`regdesk fit --json` with a coefficient CSV, then `regdesk predict` if `predict` is set."""

    path: Path
    options: str
    predict: bool = False

    def run(self, output_directory):
        csv_path, model_path = output_directory / "theta.csv", output_directory / "model.json"
        options = [*shlex.split(self.options), "--out", csv_path, "--out", model_path]
        outputs = {
            "json": collectors.run_fit_command(self.path, *options),
            "coefficient_csv": collectors.read_coefficient_csv(csv_path),
        }
        if self.predict:
            outputs["predict"] = collectors.run_predict_command(
                model_path, self.path, output_directory
            )
        return outputs


API_CASES = {
    # Families and penalties
    "linear_ridge": ApiCase(
        HOUSES,
        {"target": "price"},
        "1se bootstrap compare diagnose importance learning_curve predict_interval",
        {"area_m2": 900, "district": "Hills"},
    ),
    "linear_elastic_net": ApiCase(
        HOUSES,
        {"target": "price", "l1_ratio": 0.5, "logs": ["area_m2"]},
        "1se diagnose learning_curve",
    ),
    "linear_lasso": ApiCase(ORDERS, PRICE | {"l1_ratio": 1}, "1se bootstrap"),
    "log_target_ridge": ApiCase(
        ORDERS,
        PRICE | ALL_TERM_TYPES | {"log_target": True},
        "compare diagnose importance predict_interval python sql",
        {"day": "2024-03-05", "age": None},
    ),
    "logistic_ridge": ApiCase(
        CHURN,
        {"target": "churned"},
        "1se compare diagnose importance learning_curve",
        {"contract": "two years", "months": 6},
    ),
    "logistic_elastic_net": ApiCase(
        ORDERS, SOLD | ALL_TERM_TYPES | {"l1_ratio": 0.5, "threshold": 0.35}, "python sql"
    ),
    "logistic_lasso": ApiCase(ORDERS, SOLD | {"l1_ratio": 1, "positive": "no"}, "1se diagnose"),
    "multinomial_ridge": ApiCase(
        ORDERS,
        GRADE,
        "1se bootstrap compare diagnose importance learning_curve python sql",
        {"area": 55, "region": "north"},
    ),
    "multinomial_elastic_net": ApiCase(ORDERS, GRADE | {"l1_ratio": 0.5, "folds": 5}),
    "multinomial_lasso": ApiCase(
        ORDERS, {"target": "grade", "features": ["area", "age", "score"], "l1_ratio": 1, "folds": 4}
    ),
    # Solvers
    "normal_solver_unpenalised": ApiCase(
        ORDERS, PRICE | {"solver": "normal", "lam": 0}, "standard_errors"
    ),
    "newton_solver_unpenalised": ApiCase(
        ORDERS, SOLD | {"solver": "newton", "lam": 0}, "standard_errors"
    ),
    "gradient_descent_linear": ApiCase(ORDERS, PRICE | {"solver": "gd", "lam": 5}),
    "gradient_descent_fixed_iterations": ApiCase(
        BOUNDARY,
        {
            "target": "passed",
            "degree": 2,
            "solver": "gd",
            "lam": 1,
            "learning_rate": 0.3,
            "iterations": 60,
        },
    ),
    # Validation schemes
    "leave_one_out_linear": ApiCase(CURVE, {"target": "y", "degree": 4, "folds": "loo"}),
    "leave_one_out_logistic": ApiCase(
        BOUNDARY, {"target": "passed", "degree": 2, "interactions": True, "folds": "loo"}
    ),
    "unstratified_folds": ApiCase(
        ORDERS, SOLD | {"folds": 4, "stratify": False, "seed": 7}, "bootstrap"
    ),
    "fold_column": ApiCase(ORDERS, PRICE | {"fold_column": "fold", "lam": "1se"}),
    "group_column": ApiCase(
        ORDERS, PRICE | {"group_column": "site", "lam": 0}, "bootstrap standard_errors"
    ),
    "time_column": ApiCase(
        ORDERS, PRICE | {"time_column": "day", "folds": 4, "test_fraction": 0.2}, "bootstrap"
    ),
    "test_fraction": ApiCase(ORDERS, SOLD | {"test_fraction": 0.25}, "diagnose_test"),
    # Rows and transforms
    "weights_linear": ApiCase(
        ORDERS, PRICE | {"weights": "weight", "lam": 0}, "predict_interval standard_errors"
    ),
    "weights_logistic": ApiCase(ORDERS, SOLD | {"weights": "weight", "l1_ratio": 0.3}, "diagnose"),
    "filters": ApiCase(
        ORDERS,
        PRICE
        | {"where": ["area >= 30", "region != west"], "excluded": [3, 17], "drop_incomplete": True},
    ),
    "penalty_factors": ApiCase(
        ORDERS,
        PRICE
        | ALL_TERM_TYPES
        | {
            "penalty_factors": {"age^2": 50, "region": 0.2, "log(area)": 0},
            "spline_factor": 3,
            "interaction_factor": 5,
        },
        "python sql",
    ),
    "unscaled_explicit_grid": ApiCase(
        CURVE, {"target": "y", "degree": 3, "scale": False, "lambdas": [0.1, 1, 10, 100]}
    ),
    # One-hot and wide designs
    "many_levels_ridge": ApiCase(
        MANY_LEVELS, {"target": "sales", "features": LEVEL_FEATURES}, "importance python sql"
    ),
    "many_levels_lasso": ApiCase(
        MANY_LEVELS, {"target": "sales", "features": LEVEL_FEATURES, "l1_ratio": 1, "folds": 5}
    ),
    "many_levels_logistic": ApiCase(
        MANY_LEVELS, {"target": "returned", "features": LEVEL_FEATURES, "folds": 5}
    ),
    "wide_ridge": ApiCase(WIDE, {"target": "y", "features": WIDE_FEATURES}),
    "wide_lasso": ApiCase(WIDE, {"target": "y", "features": WIDE_FEATURES, "l1_ratio": 1}),
    "wide_logistic": ApiCase(WIDE, {"target": "label", "features": WIDE_FEATURES, "folds": 5}),
    # Selection
    "forward_selection": ApiCase(HOUSES, {"target": "price", "select": "forward", "folds": 5}),
    "backward_selection": ApiCase(ORDERS, SOLD | {"select": "backward", "folds": 4}),
    "search_linear": ApiCase(ORDERS, PRICE | {"select": "auto", "folds": 4}),
    "search_logistic": ApiCase(BOUNDARY, {"target": "passed", "select": "auto", "folds": 3}),
}

COMMAND_CASES = {
    "inspect_example": InspectCase(CHURN),
    "inspect_detected_options": InspectCase(ORDERS_EUROPEAN, "--kind postcode=number"),
    "inspect_explicit_options": InspectCase(
        ORDERS_EUROPEAN,
        "--encoding cp1252 --separator semicolon --decimal , --header-row 2 --missing=-999 "
        "--date-order dmy --kind postcode=category --rename x1=area",
    ),
    "inspect_project": InspectCase(VERSION_1_DIRECTORY / "multinomial" / "project.regdesk"),
    "fit_linear": FitCase(
        CURVE,
        "--target y --degree 4 --raw-powers --penalty x^3=100 --penalty x^4=100 --learning-curve",
        predict=True,
    ),
    "fit_log_target": FitCase(
        HOUSES,
        "--target price --log-target --log area_m2 --spline age_years --where 'rooms >= 3' "
        "--exclude 3,17 --test-fraction 0.2 --seed 3",
    ),
    "fit_logistic_lasso": FitCase(CHURN, "--target churned --l1-ratio 1 --lambda 1se --folds 5"),
    "fit_gradient_descent": FitCase(
        BOUNDARY,
        "--target passed --degree 2 --interactions --solver gd --lambda 2 --threshold 0.4",
        predict=True,
    ),
    "fit_multinomial": FitCase(
        ORDERS,
        "--target grade --features area,age,region --weights weight --group-column site "
        "--kind postcode=number",
    ),
    "fit_selection_step": FitCase(
        ORDERS,
        "--target price --features area,age,score,region,member --select backward --step 2 "
        "--fold-column fold --kind postcode=number",
    ),
}

CASES = API_CASES | COMMAND_CASES
