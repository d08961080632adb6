"""Assertions on the codes and details of errors and notices."""

from contextlib import contextmanager

import pytest

from regdesk.common.errors import UserError


@contextmanager
def raises_user_error(code, **expected_details):
    """Expect a `UserError` with `code`, whose details include `expected_details`."""
    with pytest.raises(UserError) as exception_info:
        yield exception_info
    error = exception_info.value
    assert error.code == code, str(error)
    assert {name: error.details.get(name) for name in expected_details} == expected_details


def get_notice(notices, code):
    """Return the only notice with `code`."""
    matches = [notice for notice in notices if notice.code == code]
    assert len(matches) == 1, [(notice.code, notice.text) for notice in notices]
    return matches[0]


def get_notice_codes(notices):
    return {notice.code for notice in notices}
