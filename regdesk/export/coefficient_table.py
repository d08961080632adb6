"""The coefficients as rows and as CSV."""

from regdesk.export.csv_escaping import escape_spreadsheet_formula, quote_csv_field
from regdesk.export.equation import describe_prediction_formula
from regdesk.pipeline.fit_status import collect_notices
from regdesk.pipeline.model_builder import build_fitted_model
from regdesk.pipeline.model_fit import ModelFit

INTERCEPT_LABEL = "(intercept)"

type CoefficientRow = list[str | float]


def build_coefficient_rows(result: ModelFit, include_note: bool = True) -> list[CoefficientRow]:
    """Return a header, then each coefficient in original units and per standard deviation.

    A model with several outputs has a class column. With `include_note`, there is a note column
    if the fit has not converged, or if it has an offset or models the logarithm of a number.
    """
    model = build_fitted_model(result)
    header: CoefficientRow = ["term", "coefficient", "per_standard_deviation"]
    has_class_column = model.family.output_count > 1
    if has_class_column:
        header.append("class")
    note = ""
    if include_note:
        note = f"{_get_convergence_warning(result)} {describe_prediction_formula(model)}".strip()
    if note:
        header.append("note")

    rows = [header]
    for output_index, scaled_intercept in enumerate(result.scaled_intercepts.tolist()):
        labels = [model.classes[output_index]] if has_class_column else []
        if note:
            labels.append(note)
        rows.append([INTERCEPT_LABEL, model.intercept[output_index], scaled_intercept, *labels])
        for coefficient in model.coefficients:
            value = coefficient.values[output_index]
            rows.append([coefficient.term_name, value, value * coefficient.term_std, *labels])
    return rows


def format_coefficient_table(result: ModelFit, separator: str = ",") -> str:
    rows = build_coefficient_rows(result)
    return "".join(separator.join(map(_format_field, row)) + "\r\n" for row in rows)


def encode_coefficient_csv(result: ModelFit) -> bytes:
    text = format_coefficient_table(result)
    # Excel decodes non-ASCII text correctly only after a byte-order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _get_convergence_warning(result: ModelFit) -> str:
    if result.is_converged:
        return ""
    return next((notice.text for notice in collect_notices(result) if notice.is_warning), "")


def _format_field(value: str | float) -> str:
    if isinstance(value, str):
        return quote_csv_field(escape_spreadsheet_formula(value))
    return str(value)
