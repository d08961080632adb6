import pytest

import regdesk
from regdesk.config.stages import FilterCondition
from regdesk.table.filters import parse_condition
from tests.support.assertions import raises_user_error
from tests.support.frames import make_mixed_frame


@pytest.mark.parametrize(
    ("text", "expected_fields"),
    [
        ("age>=18", ("age", ">=", "18")),
        (" net pay == 5 ", ("net pay", "=", "5")),
        ("note is missing", ("note", "is missing")),
        ("income = <=50K", ("income", "=", "<=50K")),
        ("income=>50K", ("income", "=", ">50K")),
        ("age>65 = yes", ("age>65", "=", "yes")),
        ("age>65=yes", ("age>65", "=", "yes")),
        ("age >= 65 != no", ("age >= 65", "!=", "no")),
        ("sex (1=male) = 1", ("sex (1=male)", "=", "1")),
        ("<5 years > 0.2", ("<5 years", ">", "0.2")),
        ("p < 0.05 is present", ("p < 0.05", "is present")),
        ("status = data is missing", ("status", "=", "data is missing")),
        ("sex (1 = male) > 0", ("sex (1 = male)", ">", "0")),
        ("sex (1 = male) = 1", ("sex (1 = male)", "=", "1")),
        ('"a = b" = c', ("a = b", "=", "c")),
        ("`a=b`<3", ("a=b", "<", "3")),
    ],
)
def test_condition_is_split_at_its_operator(text, expected_fields):
    assert parse_condition(text) == FilterCondition(*expected_fields)


@pytest.mark.parametrize("text", ["", "age", "age >", "age >=", "= 5", '"a = b"'])
def test_text_without_comparison_is_rejected(text):
    with raises_user_error("invalid_condition", text=text):
        parse_condition(text)


@pytest.mark.parametrize("text", ["age != nan", "age > old", "day != NaT", "day > 31/01/2023"])
def test_invalid_comparison_value_is_rejected(text):
    name, _, value = text.split()
    with raises_user_error("invalid_comparison_value", column_name=name, value=value):
        regdesk.fit(make_mixed_frame(), "price", where=text)
