import pytest

from regdesk.common.progress import (
    ITEMS_PER_PROGRESS_REPORT,
    CancelledError,
    iterate_cancellable,
    observe_progress,
    report_progress,
    track_stage,
)


def test_only_outermost_stage_is_reported():
    reports = []
    with (
        observe_progress(lambda state: reports.append((state.label, state.fraction))),
        track_stage("outer"),
    ):
        report_progress(0.25)
        with track_stage("inner"):
            report_progress(0.9)
    report_progress(1.0)
    assert reports == [("outer", None), *[("outer", 0.25)] * 3]


def test_iteration_is_cancelled_between_batches():
    items = []

    def cancel_after_first_batch(_):
        if items:
            raise CancelledError

    with observe_progress(cancel_after_first_batch), pytest.raises(CancelledError):
        items.extend(iterate_cancellable(range(3 * ITEMS_PER_PROGRESS_REPORT)))
    assert items == list(range(ITEMS_PER_PROGRESS_REPORT))
