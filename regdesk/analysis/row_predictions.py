"""Predictions by table row, and the sort order of a table column."""

import numpy as np
import pandas as pd

from regdesk.common.progress import report_progress
from regdesk.core.arrays import Array, IndexArray
from regdesk.core.families.decision import predict_class_indices
from regdesk.pipeline.design import ModelDesign
from regdesk.pipeline.future_rows import build_future_rows
from regdesk.pipeline.model_fit import ModelFit
from regdesk.table.table import classify_dtype

MAX_GATHERED_ROW_COUNT = 1000  # above this, predicting every row is faster than copying a subset
SORT_BLOCK_ROW_COUNT = 50_000


class RowPredictionView:
    """Computes the two prediction columns of the Table tab for any rows of the table."""

    def __init__(self, design: ModelDesign) -> None:
        sample = design.sample
        sample_row_indices = np.append(design.training_row_indices, design.test_row_indices)
        future_row_indices, self._future_rows = build_future_rows(design)
        table_row_indices = np.append(
            sample.table_view.table_row_indices[sample_row_indices], future_row_indices
        )
        # By table row: an index into the training, test and future rows, or −1 if unused.
        self.design_row_indices = np.full(len(sample.table_view.column_accessor.table.frame), -1)
        self.design_row_indices[table_row_indices] = np.arange(len(table_row_indices))
        self.target_values = np.append(
            design.target.values[sample_row_indices], np.full(len(future_row_indices), np.nan)
        )

    @staticmethod
    def get_headers(result: ModelFit) -> tuple[str, str]:
        target = result.target
        if not target.family.is_classifier:
            return "Predicted", "Residual"
        class_label = target.get_output_class(0) if target.family.task == "binary" else "actual"
        return "Predicted", f"P({class_label})"

    def compute_columns(self, result: ModelFit, row_indices: IndexArray) -> Array:
        """Return (2, rows): the predicted value or class index, and the residual or probability.

        Both are NaN for a row of `row_indices` that the fit does not use.
        """
        family, design_row_indices = result.target.family, self.design_row_indices[row_indices]
        linear_predictor = self._compute_linear_predictor(result, design_row_indices)
        response = result.apply_inverse_link(linear_predictor)
        actual_values = family.decode_target(self.target_values[design_row_indices])
        if family.is_classifier:
            output_indices = np.zeros(len(row_indices), np.intp)
            if family.output_count > 1:  # a future row has no actual class
                output_indices = np.where(
                    np.isnan(actual_values), response.argmax(0), actual_values
                ).astype(np.intp)
            probabilities = response[output_indices, np.arange(len(row_indices))]
            columns = [predict_class_indices(response, result.config.threshold), probabilities]
        else:
            columns = [response[0], actual_values - response[0]]
        return np.where(design_row_indices >= 0, columns, np.nan)

    def _compute_linear_predictor(self, result: ModelFit, design_row_indices: IndexArray) -> Array:
        """Return z (C, rows), including the offset. It is arbitrary where the index is −1."""
        design, training_data = result.design, result.design.problem.training_data
        blocks = [(training_data.all_rows, design_row_indices)]
        if len(design.test_row_indices):
            blocks.append((design.test_rows, design_row_indices - training_data.row_count))
        if self._future_rows:
            start = training_data.row_count + len(design.test_row_indices)
            blocks.append((self._future_rows, design_row_indices - start))
        linear_predictor = np.zeros((len(result.coefficients), len(design_row_indices)))
        for rows, indices in blocks:
            is_in_block = (indices >= 0) & (indices < len(rows.target))
            block_indices = indices[is_in_block]
            if len(block_indices) > MAX_GATHERED_ROW_COUNT:
                values = result.compute_linear_predictor(rows)[:, block_indices]
            else:
                values = result.compute_linear_predictor(rows.select_rows(block_indices))
            linear_predictor[:, is_in_block] = values
        return linear_predictor


def compute_sort_order(values: pd.Series | Array, descending: bool) -> IndexArray:
    """Return the indices of a stable sort of `values`, with missing values last."""
    column = pd.Series(values, copy=False)
    present_indices = np.flatnonzero(column.notna())
    if descending:
        present_indices = present_indices[::-1]  # reversed twice, so that ties keep their order
    keys = _compute_sort_keys(column)[present_indices]
    order = present_indices[np.argsort(keys, kind="stable")]
    return np.append(order[::-1] if descending else order, np.flatnonzero(column.isna()))


def _compute_sort_keys(column: pd.Series) -> np.ndarray:
    column_type = classify_dtype(column.dtype)
    if column_type != "text":
        return (column.cat.codes if column_type == "category" else column).to_numpy()
    keys = np.empty(len(column), np.dtypes.StringDType())
    # Converting the whole column in one call would block the GUI thread.
    for start in range(0, len(column), SORT_BLOCK_ROW_COUNT):
        report_progress()
        block = slice(start, start + SORT_BLOCK_ROW_COUNT)
        keys[block] = column.iloc[block].fillna("").str.casefold()
    return keys
