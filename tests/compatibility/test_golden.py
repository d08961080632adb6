"""The API and the command line reproduce the recorded outputs."""

import pytest

from tests.compatibility.cases import CASES
from tests.compatibility.paths import GOLDEN_PATH
from tests.compatibility.snapshots import assert_matches_snapshot, read_json


@pytest.fixture(scope="module")
def golden_outputs():
    return read_json(GOLDEN_PATH)


def test_recorded_cases_match_listed_cases(golden_outputs):
    assert golden_outputs.keys() == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_case_matches_golden_output(name, golden_outputs, tmp_path):
    assert_matches_snapshot(CASES[name].run(tmp_path), golden_outputs[name])
