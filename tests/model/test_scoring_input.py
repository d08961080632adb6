"""How the columns, conventions and levels of a new file are matched to a model."""

import pytest

from regdesk.config.read_options import ReadOptions
from regdesk.pipeline.model_builder import build_fitted_model
from tests.support.assertions import get_notice, raises_user_error
from tests.support.export_cases import fit_export_case, make_scoring_frame


def assert_predictions_equal(scored, expected):
    assert scored.frame.prediction.tolist() == pytest.approx(expected)


def get_applied_conventions(scored):
    """Return the options of the training file that were applied with a warning."""
    return {
        notice.details["option_name"]: notice.details["value"]
        for notice in scored.notices
        if notice.code == "training_convention_applied" and notice.is_warning
    }


def test_missing_columns_are_named(score_rows):
    model = build_fitted_model(fit_export_case("linear"))
    with raises_user_error("missing_columns", column_names=("age", "day")):
        score_rows(model, make_scoring_frame().drop(columns=["age", "day"]))


def test_model_column_does_not_match_another_by_case(score_rows, train_model):
    model = train_model(["x,X,y", *(f"{i},{i * i % 7},{i % 5}" for i in range(20))])
    with raises_user_error("missing_columns", column_names=("X",)):
        score_rows(model, "x,id\n1,a\n")


def test_ambiguous_column_name_is_refused(score_rows, train_model):
    model = train_model(["ab,y", *(f"{x},{2 * x}" for x in range(9))])
    with raises_user_error("ambiguous_column", column_name="ab", candidates=("Ab", "aB")):
        score_rows(model, "Ab,aB\n1,2\n")


def test_renamed_column_matches_either_name(score_rows, train_model):
    lines = ["x,y", *(f"{x},{2 * x}" for x in range(9))]
    model = train_model(lines, read_options=ReadOptions(rename={"x": "width"}))
    assert_predictions_equal(score_rows(model, "x\n3\n"), [6])
    assert_predictions_equal(score_rows(model, "Width\n3\n"), [6])


@pytest.mark.parametrize(
    ("text", "expected", "expected_conventions"),
    [
        ("id;x\na;1.250\n", [2500], {"decimal": ","}),
        ("id;x\na;1,250\n", [2.5], {}),
        ("id;x\na;1.250\nb;2.5\n", [2.5, 5], {}),
        ("id;x\n0.5;1.250\n", [2.5], {}),
        ("id,x\na,1.250\n", [2.5], {}),
        ("x\n1,5\n2,5\n", [3, 5], {}),
    ],
)
def test_training_decimal_mark_applies_only_to_ambiguous_numbers(
    score_rows, train_model, text, expected, expected_conventions
):
    model = train_model(["x;y", *(f"{x},5;{2 * x + 1}" for x in range(0, 3000, 100))])
    scored = score_rows(model, text)
    assert_predictions_equal(scored, expected)
    assert get_applied_conventions(scored) == expected_conventions


def test_explicit_decimal_mark_takes_precedence(score_rows, train_model):
    model = train_model(["x;y", *(f"{x},5;{2 * x + 1}" for x in range(20))])
    assert_predictions_equal(score_rows(model, "id;x\na;1.250\n", decimal="."), [2.5])


@pytest.mark.parametrize(
    ("cells", "expected_days", "expected_conventions"),
    [
        (["01/02/2024"], [2], {"date_order": "mdy"}),
        (["01/02/2024", "13/01/2024"], [32, 13], {}),
        (["2024-01-05"], [5], {}),
    ],
)
def test_training_date_order_applies_only_to_ambiguous_dates(
    score_rows, train_model, cells, expected_days, expected_conventions
):
    model = train_model(["day,y", *(f"01/{day:02}/2024,{day}" for day in range(8, 20))])
    scored = score_rows(model, "\n".join(["id,day", *(f"a,{cell}" for cell in cells)]))
    assert_predictions_equal(scored, expected_days)
    assert get_applied_conventions(scored) == expected_conventions


@pytest.mark.parametrize(
    ("levels", "cell", "expected", "expected_flag"),
    [
        (["EU", "NA", "APAC"], "NA", 1, ""),
        (["red", "NA", "blue"], "NA", 1, "c: missing"),
        (["+", "-", "o"], "-", 1, ""),
        (["small", "2.50", "large"], "2.50", 1, ""),
        (["x", "007", "7"], "007", 1, ""),
        (["x", "007", "7"], "7", 2, ""),
    ],
)
@pytest.mark.parametrize("extra_line", ["", "b,other\n"])
def test_label_keeps_its_meaning_from_training(
    score_rows, train_model, levels, cell, expected, expected_flag, extra_line
):
    lines = ["c,y", *(f"{level},{y}" for y, level in enumerate(levels) for _ in range(9))]
    model = train_model(lines, read_options=ReadOptions(header_row=1))
    frame = score_rows(model, f"id,c\na,{cell}\n{extra_line}").frame
    assert frame.prediction[0] == pytest.approx(expected)
    assert frame["flags"][0] == expected_flag


def test_numeric_header_is_found_above_a_single_row(score_rows, train_model):
    lines = ["10,25,y", *(f"{i},{i * i % 7},{i + i * i % 7}" for i in range(20))]
    model = train_model(lines, read_options=ReadOptions(header_row=1))
    assert_predictions_equal(score_rows(model, "25,10\n3,4\n"), [7])


def test_title_lines_of_the_training_file_are_not_required(score_rows, train_model):
    model = train_model(["Report", "", "x,y", *(f"{x},{2 * x}" for x in range(9))])
    assert_predictions_equal(score_rows(model, "x\n1\n2\n3\n4\n"), [2, 4, 6, 8])


def test_files_without_headers_are_matched_by_position(score_rows, train_model):
    lines = [f"{2 * i},{i},{i * i % 7}" for i in range(3, 20)]
    model = train_model(lines, "column1", features=["column2"])
    for text in ("0,4,1\n0,5,2\n", "4,1\n5,2\n"):
        scored = score_rows(model, text)
        assert_predictions_equal(scored, [8, 10])
        assert scored.rows.header_cells[-4:-2] == ["column2", "column3"]
        assert not get_notice(scored.notices, "columns_matched_by_position").is_warning
    with raises_user_error("column_count_mismatch", expected_column_count=3, column_count=4):
        score_rows(model, "9,0,4,1\n9,0,5,2\n")


def test_skipped_line_gives_a_warning(score_rows, doubling_model):
    scored = score_rows(doubling_model, "id,x\na,1\nb,2\nc,4\nTotal,7\n")
    assert_predictions_equal(scored, [2, 4, 8])
    notice = get_notice(scored.notices, "lines_not_scored")
    assert notice.is_warning
    assert notice.details == {"line_count": 1, "first_line_number": 5}


def test_unlabelled_last_row_that_equals_a_sum_is_scored(score_rows, doubling_model):
    assert_predictions_equal(score_rows(doubling_model, "id,x\na,1\nb,2\nc,3\n,6\n"), [2, 4, 6, 12])


def test_levels_matched_by_value_give_a_notice(score_rows, train_model):
    model = train_model(
        ["c,y", *(f"0{y},{y}" for y in (1, 2, 3) for _ in range(9))], model="linear"
    )
    scored = score_rows(model, "id,c\na,1\nb,03\n")
    assert_predictions_equal(scored, [1, 3])
    notice = get_notice(scored.notices, "levels_matched_by_value")
    assert notice.details == {"level_by_alias": {("c", "1"): "01"}}


def test_date_order_is_found_far_into_a_streamed_file(score_rows, train_model):
    model = train_model(["day,y", *(f"01/{day:02}/2024,{day}" for day in range(8, 20))])
    line = f"{'a' * 1000},02/01/2024\n"
    scored = score_rows(model, f"id,day\n{line * 9000}b,13/01/2024\n")
    assert_predictions_equal(scored, [2] * 9000 + [13])
    notice = get_notice(scored.notices, "file_convention_applied")
    assert notice.details == {"option_name": "date_order", "value": "dmy"}


def test_blank_line_gives_a_warning_only_between_rows(score_rows, doubling_model):
    scored = score_rows(doubling_model, "x\n1\n\n2\n\n\n")
    notice = get_notice(scored.notices, "lines_not_scored")
    assert notice.details == {"line_count": 1, "first_line_number": 3}


def test_rows_with_only_an_identifier_are_scored(score_rows, doubling_model):
    lines = [f"Store {number},{'' if number % 10 in (0, 9) else number}" for number in range(30)]
    assert len(score_rows(doubling_model, "\n".join(["id,x", *lines])).frame) == len(lines)
