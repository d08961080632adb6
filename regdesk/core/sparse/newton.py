"""The proximal Newton method for one split, with any family and penalty."""

import numpy as np

from regdesk.core.arrays import Array
from regdesk.core.penalty import PenaltyWeights
from regdesk.core.sparse.hessians import SparseHessian
from regdesk.core.sparse.quadratic_model import Accuracy, ModelMinimum, QuadraticModel
from regdesk.core.sparse.split_objective import (
    CURVATURE_TOLERANCE,
    TOLERANCE,
    LossEvaluation,
    SplitObjective,
)

MAX_ITERATION_COUNT = 60
MAX_STEP_HALVING_COUNT = 60
MAX_CONVERGENCE_RATE = 0.1  # beyond it, the Hessian is updated
STEP_ERROR_REDUCTION = 0.003
AMPLIFICATION_DECAY = 0.9
PREDICTION_ERROR_REDUCTION = 0.1


class SparseNewtonMinimizer:
    def __init__(self, objective: SplitObjective) -> None:
        self._objective = objective
        self._hessian: SparseHessian | None = None
        self._model: QuadraticModel | None = None

    def minimize_objective(
        self,
        lam: float,
        x: Array,
        gradient_point: Array | None = None,
        gradient: Array | None = None,
    ) -> ModelMinimum:
        """Start at `x`. `gradient` is an estimate of the loss's gradient at `gradient_point`."""
        objective = self._objective
        penalty = objective.penalty.apply_lambda(lam)
        if objective.family.is_quadratic and not penalty.is_smooth:
            return self._minimize_quadratic_loss(penalty, x)
        if self._hessian and gradient is not None and not penalty.is_smooth:
            assert gradient_point is not None
            # A step on the extrapolated gradient lets terms enter without a pass over the rows.
            gradient = gradient + self._hessian.multiply_vector(x - gradient_point)
            weights = objective.compute_error_weights(x)
            model = self._build_model(self._hessian, penalty)
            accuracy = Accuracy(weights, TOLERANCE, PREDICTION_ERROR_REDUCTION)
            x = model.minimize_objective(x, gradient, accuracy).point
        x, evaluation = self._search_line(penalty, np.zeros(len(x)), x, 2 * objective.initial_loss)
        return self._run_iterations(penalty, x, evaluation)

    def _build_model(self, hessian: SparseHessian, penalty: PenaltyWeights) -> QuadraticModel:
        amplification = self._model.amplification if self._model else 1.0
        amplification = max(1.0, AMPLIFICATION_DECAY * amplification)
        self._model = QuadraticModel(
            hessian, penalty, self._objective.is_free, self._objective.min_dampings, amplification
        )
        return self._model

    def _minimize_quadratic_loss(self, penalty: PenaltyWeights, x: Array) -> ModelMinimum:
        objective = self._objective
        gradient = objective.gram.multiply_vector(x) - objective.target_products
        model = self._build_model(objective.gram, penalty)
        for _ in range(2):  # the scale of the minimum is unknown before the first solve
            weights = objective.compute_error_weights(x)
            minimum = model.minimize_objective(x, gradient, Accuracy(weights, TOLERANCE, TOLERANCE))
            x, gradient, _ = minimum
            if 1 / 2 < objective.compute_error_weights(x)[0] / weights[0] < 2:
                break
        return minimum

    def _run_iterations(
        self, penalty: PenaltyWeights, x: Array, evaluation: LossEvaluation
    ) -> ModelMinimum:
        objective, previous_step_size = self._objective, np.inf
        model, drift, rate = None, 0.0, 0.0  # `drift` is the change in z since the Hessian
        for _ in range(MAX_ITERATION_COUNT):
            if model is None or drift > CURVATURE_TOLERANCE or rate > MAX_CONVERGENCE_RATE:
                self._hessian = objective.update_hessian(evaluation.linear_predictor)
                model, drift = self._build_model(self._hessian, penalty), 0.0
            weights = objective.compute_error_weights(x)
            accuracy = Accuracy(weights, TOLERANCE, STEP_ERROR_REDUCTION)
            minimum = model.minimize_objective(x, evaluation.gradient, accuracy)
            step = minimum.point - x
            step_size = np.abs(step * objective.compute_error_weights(minimum.point)).max()
            drift += np.abs(step * objective.column_magnitudes).max() / objective.predictor_scale
            # The error that the step leaves, as a multiple of it. For a quadratic loss, only
            # another pass over the rows reveals the Gram matrix's rounding error.
            rate = max(CURVATURE_TOLERANCE + drift / 2, step_size / previous_step_size)
            error = step_size * (1.0 if objective.family.is_quadratic else min(rate, 1.0))
            if minimum.converged and error <= TOLERANCE:
                return minimum
            value = evaluation.loss + float(penalty.compute_value(x))
            x, evaluation = self._search_line(penalty, x, step, value)
            previous_step_size = max(step_size, TOLERANCE)
        return ModelMinimum(x, evaluation.gradient, False)

    def _search_line(
        self, penalty: PenaltyWeights, x: Array, step: Array, value: float
    ) -> tuple[Array, LossEvaluation]:
        """Halve `step` until the objective at x + step does not exceed `value`."""
        max_value = value + 1e-12 * (value + self._objective.initial_loss)
        for _ in range(MAX_STEP_HALVING_COUNT):
            trial = x + step
            evaluation = self._objective.evaluate_loss(trial)
            if evaluation.loss + penalty.compute_value(trial) <= max_value:
                break
            step = step / 2
        return trial, evaluation
