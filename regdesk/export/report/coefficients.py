"""The report's coefficient table and equation, truncated to the largest terms if there are many."""

from regdesk.common.formatting import format_count, format_list, format_number
from regdesk.config.stages import format_offset
from regdesk.export.coefficient_table import INTERCEPT_LABEL
from regdesk.export.derived_coefficients import derive_coefficients
from regdesk.export.equation import (
    SIGNIFICANT_DIGIT_COUNT,
    format_equation_lines,
    format_linear_predictor_name,
    rank_nonzero_terms,
)
from regdesk.export.report.tables import ReportTable
from regdesk.model.fitted_model import FittedModel

MAX_UNTRUNCATED_TERM_COUNT = 150  # non-zero coefficients, over all classes
TRUNCATED_TERM_COUNT = 40  # divided among the classes
MIN_TERM_COUNT_PER_CLASS = 2


def describe_coefficient_units(model: FittedModel) -> str:
    if model.family.task == "multiclass":
        quantity = f"a class’s {model.family.link.scale_name} z"
    elif model.family.task == "binary":
        quantity = f"the {model.family.link.scale_name} of {model.classes[1]}"
    else:
        quantity = format_linear_predictor_name(model)
    offset_clause = ""
    if model.offset_terms:
        offset_clause = f", before the offset {format_offset(model.offset_terms)} is added"
    return (
        f"In original units, θ is the change in {quantity} for one more unit of the term. Per "
        "standard deviation, terms can be compared, and the intercept is that of the average "
        f"row{offset_clause}."
    )


def build_coefficient_table(model: FittedModel, scaled_intercepts: list[float]) -> ReportTable:
    """Return the table of largest terms. `scaled_intercepts` are those for centered terms."""
    has_class_column = model.family.output_count > 1
    max_term_count = _compute_max_term_count(model)
    rows, term_counts = [], []
    for index, intercept in enumerate(model.intercept):
        terms = rank_nonzero_terms(model, index)
        term_counts.append(len(terms))
        entries = [(INTERCEPT_LABEL, intercept, scaled_intercepts[index])] + [
            (term.term_name, term.values[index], term.values[index] * term.term_std)
            for term in terms[:max_term_count]
        ]
        labels = [model.classes[index]] if has_class_column else []
        rows += [
            [*labels, name, format_number(value, SIGNIFICANT_DIGIT_COUNT), format_number(scaled, 4)]
            for name, value, scaled in entries
        ]

    notes = []
    if max(term_counts) > max_term_count:
        total = format_count(max(term_counts), "term")
        clause = (
            f"up to {total} are shown for each class" if has_class_column else f"{total} are shown"
        )
        notes.append(
            f"Only the largest {max_term_count} of {clause}. "
            "The CSV, Excel and JSON exports hold them all."
        )
    if zero_names := [term.term_name for term in model.coefficients if not any(term.values)]:
        count = format_count(len(zero_names), "term")
        notes.append(f"θ is 0 for {count}: {format_list(zero_names, 12)}.")
    header = ["Term", "θ in original units", "θ per standard deviation"]
    if has_class_column:
        return ReportTable(["Class", *header], rows, [18, 33, 21, 28], (2, 3), " ".join(notes))
    if derived := derive_coefficients(model):
        values = [derived.intercept, *(derived.values_by_term[row[0]] for row in rows[1:])]
        rows = [[*row, format_number(value, 4)] for row, value in zip(rows, values, strict=True)]
        note = " ".join([derived.note, *notes])
        return ReportTable([*header, derived.title], rows, [37, 21, 28, 14], (1, 2, 3), note)
    return ReportTable(header, rows, [51, 21, 28], (1, 2), " ".join(notes))


def build_equation_paragraphs(model: FittedModel) -> list[list[str]]:
    """Group the equation's lines, so that each sum and its indented terms are one paragraph."""
    paragraphs: list[list[str]] = []
    for line in format_equation_lines(model, _compute_max_term_count(model)):
        if line.startswith(" ") and paragraphs:
            paragraphs[-1].append(line.strip())
        else:
            paragraphs.append([line])
    return paragraphs


def _compute_max_term_count(model: FittedModel) -> int:
    """Return the number of terms to show for each output."""
    nonzero_count = sum(value != 0 for term in model.coefficients for value in term.values)
    if nonzero_count <= MAX_UNTRUNCATED_TERM_COUNT:
        return MAX_UNTRUNCATED_TERM_COUNT
    return max(MIN_TERM_COUNT_PER_CLASS, TRUNCATED_TERM_COUNT // model.family.output_count)
