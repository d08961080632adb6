"""Estimates a family's own parameters, such as a dispersion, once for the whole path.

They must not vary with λ, or the validation errors along the path would not be comparable.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regdesk.core.arrays import Array, BoolArray, Selector
from regdesk.core.families.base import Family
from regdesk.core.path_fitter import PathFitter, SeparationError
from regdesk.core.penalty import Penalty
from regdesk.core.problem import Problem
from regdesk.core.validation.predictions import find_validation_row_indices, predict_out_of_fold

MAX_ROUND_COUNT = 25
MIN_ROWS_PER_TERM = 5  # with fewer, the residuals of an unpenalized fit are too small
MAX_UNPENALIZED_TERM_COUNT = 1000


def calibrate_family(problem: Problem, reference_term_mask: BoolArray) -> Problem:
    """Alternate between θ at λ = 0 and the parameters, or else use out-of-fold residuals."""
    if problem.family.calibration_tolerance is None:
        return problem
    data = problem.training_data
    null_predictor = problem.initial_fit.intercepts[-1] + data.target - data.adjusted_target
    problem = replace(problem, family=_calibrate_on_rows(problem, null_predictor, slice(None)))
    penalty = Penalty(np.ones(data.term_count), reference_level_mask=reference_term_mask)
    if data.term_count <= min(data.row_count / MIN_ROWS_PER_TERM, MAX_UNPENALIZED_TERM_COUNT):
        with suppress(SeparationError):
            family = _calibrate_jointly(problem.select_final_split(), penalty)
            return replace(problem, family=family)
    fitter, row_indices = PathFitter(problem, penalty), find_validation_row_indices(problem)
    path = fitter.fit_default_path()
    best_fits = path.select_lambdas(np.array([path.min_error_index]))
    linear_predictor = predict_out_of_fold(fitter.influence, best_fits, row_indices)[0, 0]
    return replace(problem, family=_calibrate_on_rows(problem, linear_predictor, row_indices))


def _calibrate_jointly(problem: Problem, penalty: Penalty) -> Family:
    family, rows = problem.family, problem.training_data.all_rows
    for _ in range(MAX_ROUND_COUNT):
        fitter = PathFitter(replace(problem, family=family), penalty.remove_regularization())
        coefficients = fitter.solve_path(np.zeros(1)).coefficients[0, 0, 0]
        previous_family, linear_predictor = family, rows.compute_linear_predictor(coefficients)
        family = _calibrate_on_rows(fitter.problem, linear_predictor, slice(None))
        if all(
            math.isclose(value, previous_value, rel_tol=family.calibration_tolerance or 0)
            for value, previous_value in zip(
                family.parameters.values(), previous_family.parameters.values(), strict=True
            )
        ):
            break
    return family


def _calibrate_on_rows(problem: Problem, linear_predictor: Array, rows: Selector) -> Family:
    data = problem.training_data
    return problem.family.calibrate_parameters(
        linear_predictor, data.target[rows], data.row_weights[rows]
    )
