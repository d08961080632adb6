"""Time a Python peer on a job that paths.py wrote: `peers.py PEER JOB_DIRECTORY SKIP_COUNT`.

Peers use their default tolerances, which are looser than RegDesk's. adelie has no build for Python
3.15, so this file and its imports must also run on 3.11, and each peer library is imported lazily.
"""

# ruff: noqa: PLC0415

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from peer_protocol import HEARTBEAT, INDICATOR_VALUE, PeerJob
from timing import measure_best_time


class Solution(NamedTuple):
    cv_errors: np.ndarray  # (lambdas,)
    coefficients: np.ndarray  # (outputs × terms,), in original units


class PeerBenchmark(NamedTuple):
    functions_by_setting: dict[str, Callable[[], Any]]  # timed
    build_solution: Callable[[Any], Solution]  # not timed; receives the result of a function


def standardize_columns(inputs: np.ndarray) -> np.ndarray:
    return (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)


def build_design_matrix(job: PeerJob):
    """Return the scaled terms: an array or, if there are categories, a sparse matrix."""
    from scipy import sparse

    numbers, indices = standardize_columns(job.inputs), job.level_indices.astype(np.int32)
    if not indices.size:
        return numbers
    row_starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=np.int32)
    levels = sparse.csr_array((np.full(indices.size, INDICATOR_VALUE), indices.ravel(), row_starts))
    return sparse.hstack([sparse.csr_array(numbers), levels], format="csr")


def get_worker_counts(job: PeerJob) -> tuple[int, ...]:
    return (-1, 1) if job.include_serial else (-1,)


def start_workers(module_name: str, **parallel_options) -> None:
    """Import `module_name` in joblib's reusable workers, so that the import is not timed."""

    def import_in_worker():
        import_module(module_name)
        time.sleep(0.2)  # prevents one worker from taking every task

    tasks = (delayed(import_in_worker)() for _ in range(2 * os.cpu_count()))
    Parallel(-1, **parallel_options)(tasks)


def build_scikit_learn_benchmark(job: PeerJob) -> PeerBenchmark:
    """Use the cross-validating estimators, with inputs that are standardised once for all folds."""
    from sklearn import linear_model
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from threadpoolctl import threadpool_limits

    start_workers("sklearn.linear_model")
    row_count, input_count = job.inputs.shape
    has_gram_solvers = row_count > input_count and not job.level_indices.size
    fold_count = job.fold_indices.max() + 1
    folds = PredefinedSplit(job.fold_indices)
    fold_lambdas = job.lambdas * (1 - 1 / fold_count)
    best_lambda = job.lambdas[job.best_lambda_index]

    def fit_estimator(estimator):
        return estimator.fit(build_design_matrix(job), job.target)

    def cross_validate_ridge_leave_one_out():
        estimator = linear_model.RidgeCV(fold_lambdas, store_cv_results=True)
        return fit_estimator(estimator).cv_results_.mean(axis=0)

    def cross_validate_ridge(n_jobs):
        # RidgeCV(cv=…) runs the same search, but stores no errors and has no n_jobs.
        search = GridSearchCV(
            linear_model.Ridge(),
            {"alpha": fold_lambdas},
            scoring="neg_mean_squared_error",
            cv=folds,
            n_jobs=n_jobs,
        )
        return -fit_estimator(search).cv_results_["mean_test_score"]

    def cross_validate_lasso(n_jobs):
        alphas = job.lambdas * job.target.std() / row_count
        estimator = linear_model.LassoCV(alphas=alphas, cv=folds, n_jobs=n_jobs)
        # LassoCV runs the folds on threads, which would compete with BLAS threads.
        with threadpool_limits(None if n_jobs == 1 else 1):
            return fit_estimator(estimator).mse_path_.mean(axis=1)

    def cross_validate_logistic(solver, n_jobs):
        estimator = linear_model.LogisticRegressionCV(
            alphas=fold_lambdas,
            l1_ratios=[job.l1_ratio],
            cv=folds,
            solver=solver,
            scoring="neg_log_loss",
            n_jobs=n_jobs,
        )
        return -fit_estimator(estimator).scores_.mean(axis=0).ravel()

    if job.is_logistic:
        if job.l1_ratio:
            solvers = [] if job.target.max() > 1 else ["liblinear"]
            solvers += ["newton-cd", "newton-cd-gram"] if has_gram_solvers else ["newton-cd"]
        else:
            solvers = ["lbfgs", "newton-cholesky"] if has_gram_solvers else ["lbfgs"]
        functions = {
            f"{solver}, n_jobs={n_jobs}": partial(cross_validate_logistic, solver, n_jobs)
            for solver in solvers
            for n_jobs in get_worker_counts(job)
        }
        final_estimator = linear_model.LogisticRegression(
            alpha=best_lambda, l1_ratio=job.l1_ratio, solver=solvers[-1]
        )
    elif job.l1_ratio:
        functions = {
            f"n_jobs={n_jobs}": partial(cross_validate_lasso, n_jobs) for n_jobs in (-1, 1)
        }
        final_estimator = linear_model.Lasso(best_lambda * job.target.std() / row_count)
    else:
        functions = {
            f"n_jobs={n_jobs}": partial(cross_validate_ridge, n_jobs) for n_jobs in (-1, 1)
        }
        if fold_count == row_count:
            functions = {"RidgeCV": cross_validate_ridge_leave_one_out}
        final_estimator = linear_model.Ridge(best_lambda)

    def build_solution(cv_errors):
        scaled_coefficients = fit_estimator(final_estimator).coef_[..., :input_count]
        return Solution(cv_errors, (scaled_coefficients / job.inputs.std(axis=0)).ravel())

    return PeerBenchmark(functions, build_solution)


def build_adelie_benchmark(job: PeerJob) -> PeerBenchmark:
    """Call grpnet once per fold, because cv_grpnet accepts neither folds nor a grid."""
    # adelie's default binds this process and all its workers to one core.
    os.environ["OMP_PROC_BIND"] = "FALSE"
    import adelie

    start_workers("adelie", mmap_mode="c")

    def fit_fold(inputs, fold_index):
        """Return the fold's summed validation error at each λ, and the scaled coefficients."""
        is_validation = job.fold_indices == fold_index
        is_training = ~is_validation
        target_scale = 1.0 if job.is_logistic else job.target[is_training].std()
        family = adelie.glm.binomial if job.is_logistic else adelie.glm.gaussian
        state = adelie.grpnet(
            inputs,
            family(job.target / target_scale, weights=is_training / is_training.sum()),
            alpha=job.l1_ratio,
            lmda_path=job.lambdas / len(job.target),
            early_exit=False,
            progress_bar=False,
        )
        coefficients = target_scale * state.betas.toarray()
        intercepts = target_scale * state.intercepts[:, None]
        linear_predictor = coefficients @ inputs[is_validation].T + intercepts
        target = job.target[is_validation]
        if job.is_logistic:
            errors = np.logaddexp(0, linear_predictor) - target * linear_predictor
        else:
            errors = (linear_predictor - target) ** 2
        return errors.sum(axis=1), coefficients[job.best_lambda_index]

    def cross_validate_path(n_jobs):
        inputs = np.asfortranarray(standardize_columns(job.inputs))
        fold_indices = range(-1, job.fold_indices.max() + 1)  # fold −1 trains on every row
        tasks = (delayed(fit_fold)(inputs, fold_index) for fold_index in fold_indices)
        errors, coefficients = zip(*Parallel(n_jobs, mmap_mode="c")(tasks), strict=True)
        return Solution(sum(errors) / len(job.target), coefficients[0] / job.inputs.std(axis=0))

    functions = {
        f"n_jobs={n_jobs}": partial(cross_validate_path, n_jobs)
        for n_jobs in get_worker_counts(job)
    }
    return PeerBenchmark(functions, lambda solution: solution)


def main() -> None:
    warnings.simplefilter("ignore")
    peer_name, job_directory, skip_count = sys.argv[1:]
    job = PeerJob.read_files(Path(job_directory))
    builders = {"scikit-learn": build_scikit_learn_benchmark, "adelie": build_adelie_benchmark}
    benchmark = builders[peer_name](job)
    print_line = partial(print, flush=True)
    for setting, function in list(benchmark.functions_by_setting.items())[int(skip_count) :]:
        print_line(setting)
        timing = measure_best_time(function, job.budget_seconds, partial(print_line, HEARTBEAT))
        solution = benchmark.build_solution(timing.result)
        fields = {name: values.tolist() for name, values in solution._asdict().items()}
        print_line(json.dumps({"seconds": timing.seconds, **fields}))


if __name__ == "__main__":
    main()
