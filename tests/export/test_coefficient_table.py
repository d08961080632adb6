"""The coefficient CSV."""

import csv
import io

import pytest

from regdesk.export.coefficient_table import format_coefficient_table
from tests.support.frames import fit_frame, make_mixed_frame


@pytest.mark.parametrize("name", ["a;=1+1", "a,=1+1", "a\t=1+1", "=1+1"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_delimiter_splits_formula_from_name(name, delimiter):
    frame = make_mixed_frame().rename(columns={"size": name})
    text = format_coefficient_table(fit_frame(frame, "price", features=[name], lambdas=[1]))
    *_, last_record = csv.reader(io.StringIO(text), delimiter=delimiter)
    assert name in last_record[0]
    assert not any(field.startswith("=") for field in last_record)
