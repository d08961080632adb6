"""Statistics from the Hessian of J: effective terms, leave-one-out fits and the variance of θ."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from regdesk.common.concurrency import map_parallel
from regdesk.common.errors import UserError
from regdesk.common.memory import check_allocation
from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray, Selector
from regdesk.core.coded_hessian import (
    MAX_INFERENCE_OPERATION_COUNT,
    CodedHessian,
    needs_coded_hessian,
    project_leverage,
)
from regdesk.core.coded_rows import CodedRows
from regdesk.core.decomposition import RidgeDecomposition
from regdesk.core.linearization import LinearizedFit
from regdesk.core.matrices.design_matrix import DesignMatrix
from regdesk.core.training_data import BLOCK_ROW_COUNT

# Bounds on 1 − leverage. Below the first, it is mostly rounding error. The second applies where
# one Newton step is only an approximation.
MIN_EXACT_LEVERAGE_COMPLEMENT = 1e-7
MIN_APPROXIMATE_LEVERAGE_COMPLEMENT = 0.02

# Maps training rows, and their design matrix, to xᵀ(H + λL)⁻¹x (L, C, C, rows). Where the
# classes are treated as independent, it returns only the diagonal, as (L, C, 1, rows).
type LeverageFunction = Callable[[Selector, DesignMatrix], Array]


class InfluenceEstimator:
    def __init__(
        self, decomposition: RidgeDecomposition, refit_without_partitions: Callable[[Array], Array]
    ) -> None:
        """`refit_without_partitions` maps λ (L,) to θ (L, P, C, n + 1), omitting each partition."""
        self.decomposition, self.problem = decomposition, decomposition.problem
        self.is_linear_ridge = self.problem.family.is_quadratic and decomposition.penalty.is_smooth
        self.refitted_coefficients: dict[float, Array] = {}
        self.refit_without_partitions = refit_without_partitions

    @cached_property
    def coded_hessian(self) -> CodedHessian | None:
        """Replaces the decomposition if most terms are levels. It always uses all rows."""
        if not needs_coded_hessian(self.problem):
            return None
        return CodedHessian(self.problem, self.decomposition.penalty)

    @property
    def has_exact_leave_one_out(self) -> bool:
        return self.is_linear_ridge and (self.coded_hessian is None or self.coded_hessian.is_exact)

    def compute_effective_terms(
        self, lam: float, coefficients: Array, row_indices: IndexArray
    ) -> float:
        """Return tr[(H + λL)⁻¹H] without the intercept, at θ (C, n + 1).

        H is estimated from `row_indices`.
        """
        if self.coded_hessian:
            return self.coded_hessian.compute_effective_terms(lam, coefficients)
        if self.is_linear_ridge:
            axes = self.decomposition.get_axes(-1, lam)
            shrinkage = axes.eigenvalues / (axes.eigenvalues + lam * axes.penalty_indicator)
            return float(shrinkage.sum())
        fit = LinearizedFit.from_coefficients(self.decomposition, -1, lam, coefficients)
        if self.problem.family.has_many_classes:
            blocks = fit.estimate_class_blocks(row_indices)
            counts = np.vecdot(fit.invert_penalized_hessian(blocks), blocks)[:, 1:]
            # A term that is active in every class has one coefficient too many.
            return float(counts.sum() - counts.mean(axis=0) @ counts.all(axis=0))
        hessian = fit.estimate_hessian(row_indices)
        trace = np.vdot(fit.invert_penalized_hessian(hessian), hessian)
        return max(0.0, float(trace) - max(1, len(coefficients) - 1))

    def build_leave_one_out_predictor(
        self,
        lambdas: Array,
        coefficients: Array,
        split: int = 0,
        row_indices: IndexArray | None = None,
    ) -> Callable[[Selector], Array]:
        """Return a function from training rows to their leave-one-out z (L, C, rows).

        One Newton step without row i gives zᵢ + (I − hᵢdᵢ)⁻¹hᵢrᵢ, for the residual rᵢ, curvature
        dᵢ and hᵢ = xᵢᵀ(H + λL)⁻¹xᵢ. For linear ridge at fixed scaling that is exact.
        θ (L, C, n + 1) is from `split`, which trains on all rows. With `row_indices`, only those
        rows can be predicted, and H may be estimated from them.

        For a row with leverage near 1 the step is 0/0, so the model is refitted without the row's
        whole partition instead.
        """
        data, family = self.problem.training_data, self.problem.family
        if row_indices is None:
            row_indices = np.arange(data.row_count)
        if self.coded_hessian:
            compute_leverage = self._build_coded_leverage(split, lambdas, coefficients, row_indices)
        elif self.is_linear_ridge:
            compute_leverage = self._build_ridge_leverage(split, lambdas, coefficients)
        else:
            compute_leverage = self._build_leverage(split, lambdas, coefficients, row_indices)

        def predict_rows(selector: Selector) -> Array:
            rows = data.get_rows(selector)
            z = rows.compute_linear_predictor(coefficients)
            leverage = compute_leverage(selector, rows.design_matrix) * rows.row_weights
            residual = (
                z - rows.target
                if family.is_quadratic
                else family.compute_pointwise_loss(z, rows.target).residual
            )
            if leverage.shape[2] == 1:
                leverage = leverage[:, :, 0]
                if family.is_quadratic:
                    complements = 1 - leverage
                else:
                    complements = 1 - leverage * family.compute_curvature_diagonal(z, rows.target)
                residual *= leverage
                residual /= np.maximum(complements, 1e-12)
                z += residual
                complement = complements.min(axis=1)
            else:
                hat = np.einsum(
                    "labi,lbci->laci", leverage, family.compute_curvature(z, rows.target)
                )
                system = np.eye(family.output_count) * (1 + 1e-12) - hat.transpose(0, 3, 1, 2)
                right_side = np.einsum("labi,lbi->lia", leverage, residual)[..., None]
                z += np.linalg.solve(system, right_side)[..., 0].transpose(0, 2, 1)
                complement = np.linalg.det(system)
            self._refit_high_leverage_rows(z, complement, lambdas, selector)
            return z

        return predict_rows

    def compute_cook_displacement(
        self, lam: float, coefficients: Array, row_indices: IndexArray
    ) -> Array:
        """Return Δθᵀ(H + λL)Δθ for omitting each of `row_indices`: the unscaled Cook's distance."""
        data, family = self.problem.training_data, self.problem.family
        predict_rows = self.build_leave_one_out_predictor(
            np.array([lam]), coefficients[None], -1, row_indices
        )
        displacements = []
        for start in range(0, len(row_indices), BLOCK_ROW_COUNT):
            report_progress()
            block_indices = row_indices[start : start + BLOCK_ROW_COUNT]
            rows = data.get_rows(block_indices)
            z = rows.compute_linear_predictor(coefficients)
            change = predict_rows(block_indices)[0] - z
            residual = family.compute_pointwise_loss(z, rows.target).residual
            residual += family.multiply_curvature(z, rows.target, change)
            displacements.append((residual * change).sum(axis=0) * rows.row_weights)
        return np.concatenate(displacements)

    def compute_coefficient_variances(
        self, coefficients: Array, cluster_ids: IndexArray | None
    ) -> Array:
        """Return the variances of an unpenalized θ (C, n + 1), with θ₀ for the unshifted terms.

        They are the diagonal of H⁻¹ or, with `cluster_ids` (m,), of the sandwich H⁻¹(Σ ggᵀ)H⁻¹,
        where g is a cluster's gradient.
        """
        data, family = self.problem.training_data, self.problem.family
        if self.coded_hessian:
            return self._build_exact_coded_hessian().compute_coefficient_variances(
                coefficients, cluster_ids
            )
        fit = LinearizedFit.from_coefficients(self.decomposition, -1, 0.0, coefficients)
        covariance = fit.invert_penalized_hessian(fit.estimate_hessian(np.arange(data.row_count)))
        if cluster_ids is not None:
            cluster_gradients = np.zeros((cluster_ids.max() + 1, len(covariance)))
            for _, row_slice, rows in data.row_blocks:
                report_progress()
                z = rows.compute_linear_predictor(coefficients)
                residual = family.compute_pointwise_loss(z, rows.target).residual * rows.row_weights
                gradients = residual[:, None] * fit.compute_features(rows.design_matrix)
                gradients = gradients.reshape(len(covariance), -1).T
                np.add.at(cluster_gradients, cluster_ids[row_slice], gradients)
            covariance = covariance @ np.dot(cluster_gradients.T, cluster_gradients) @ covariance
        jacobian = np.zeros((coefficients.shape[1], fit.basis.shape[1] + 1))
        jacobian[fit.columns, 1:] = fit.basis  # a θ at its bound has no variance
        means = self.problem.split_statistics.term_means[-1] + data.term_shifts
        jacobian[0] = np.append(1, -means @ jacobian[1:, 1:])
        if (output_count := len(coefficients)) > 1:
            # Only differences between classes are identifiable, and θ sums to zero over them.
            jacobian = np.kron(np.eye(output_count) - 1 / output_count, jacobian)
        return np.vecdot(jacobian @ covariance, jacobian).reshape(coefficients.shape)

    def _refit_high_leverage_rows(
        self, linear_predictor: Array, complement: Array, lambdas: Array, selector: Selector
    ) -> None:
        """Overwrite z (L, C, rows) from refits wherever 1 − leverage (L, rows) is too small."""
        data, refits = self.problem.training_data, self.refitted_coefficients
        if self.has_exact_leave_one_out:
            needs_refit = complement < MIN_EXACT_LEVERAGE_COMPLEMENT
        else:
            needs_refit = complement < MIN_APPROXIMATE_LEVERAGE_COMPLEMENT
        lambda_indices = np.flatnonzero(needs_refit.any(axis=1))
        if new_lambdas := [lam for lam in lambdas[lambda_indices] if lam not in refits]:
            new_coefficients = self.refit_without_partitions(np.array(new_lambdas))
            refits.update(zip(new_lambdas, new_coefficients, strict=True))
        for index in lambda_indices.tolist():
            row_indices = np.arange(data.row_count)[selector][needs_refit[index]]
            partitions = np.searchsorted(data.partition_offsets, row_indices, "right") - 1
            refitted = data.get_rows(row_indices).compute_linear_predictor(refits[lambdas[index]])
            held_out = refitted[partitions, :, np.arange(len(row_indices))]
            linear_predictor[index][:, needs_refit[index]] = held_out.T

    def _build_exact_coded_hessian(self) -> CodedHessian:
        penalty, term_count = self.decomposition.penalty, self.problem.training_data.term_count
        hessian = CodedHessian(self.problem, penalty, MAX_INFERENCE_OPERATION_COUNT)
        if not hessian.is_exact:
            raise UserError(
                f"Exact standard errors of {term_count:,} terms need a single output and at most "
                "one very large category. Use the bootstrap's intervals, which are approximate.",
                code="too_many_terms_for_standard_errors",
                term_count=term_count,
            )
        return hessian

    def _build_coded_leverage(
        self, split: int, lambdas: Array, coefficients: Array, row_indices: IndexArray
    ) -> LeverageFunction:
        """Compute every row's leverage at once, since it is smaller than an inverse for each λ."""
        hessian, data = self.coded_hessian, self.problem.training_data
        assert hessian
        shape = *coefficients.shape[:2], data.row_count
        check_allocation(math.prod(shape), f"The leverages of {data.row_count:,} rows")
        leverage, rows = np.zeros(shape), CodedRows(data.design_matrix.select_rows(row_indices))
        for index, lam in enumerate(lambdas.tolist()):
            values = hessian.compute_leverage(lam, coefficients[index], split, rows)
            leverage[index][:, row_indices] = values
        return lambda selector, _: project_leverage(leverage[..., selector])

    def _build_ridge_leverage(
        self, split: int, lambdas: Array, coefficients: Array
    ) -> LeverageFunction:
        problem, axes = self.problem, self.decomposition.get_axes(split, lambdas.min())
        ridge = (
            lambdas[:, None]
            * problem.training_fractions[split]
            * np.append(0, axes.penalty_indicator)
        )
        eigenvalues = np.append(problem.split_statistics.total_weight[split], axes.eigenvalues)
        inverse = 1 / (eigenvalues + ridge)
        if problem.is_wide:  # the rows' scores are available, and far smaller than the basis
            scores = axes.compute_component_scores(problem, split)
            leverage = inverse[:, :1] + inverse[:, 1:] @ scores**2
            return lambda selector, _: leverage[:, None, None, selector]
        fit = LinearizedFit.from_coefficients(
            self.decomposition, split, lambdas.min(), coefficients[0]
        )
        return lambda _, matrix: (inverse @ fit.compute_features(matrix) ** 2)[:, None, None]

    def _build_leverage(
        self, split: int, lambdas: Array, coefficients: Array, hessian_row_indices: IndexArray
    ) -> LeverageFunction:
        output_count, has_many_classes = coefficients.shape[1], self.problem.family.has_many_classes

        def invert_hessian(index: int) -> tuple[LinearizedFit, Array]:
            fit = LinearizedFit.from_coefficients(
                self.decomposition, split, lambdas[index], coefficients[index]
            )
            if has_many_classes:
                blocks = fit.estimate_class_blocks(hessian_row_indices)
                return fit, fit.invert_penalized_hessian(blocks)[:, :, None]
            inverse = fit.invert_penalized_hessian(fit.estimate_hessian(hessian_row_indices))
            return fit, inverse.reshape(
                output_count, -1, output_count, len(inverse) // output_count
            )

        cost = 10 * self.problem.training_data.element_count
        inverses = map_parallel(invert_hessian, range(len(lambdas)), cost)

        def compute_leverage(_: Selector, matrix: DesignMatrix) -> Array:
            leverages = []
            for fit, inverse in inverses:
                report_progress()
                features = fit.compute_features(matrix)
                products = np.tensordot(inverse, features, 1)
                leverages.append(np.einsum("ajbi,ji->abi", products, features))
            return np.array(leverages)

        return compute_leverage
