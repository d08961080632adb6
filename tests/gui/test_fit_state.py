"""The transitions of `FitState`, with stubs for tables and results."""

import subprocess
import sys
from dataclasses import FrozenInstanceError, dataclass, replace

import pytest

from regdesk.config.fit_config import FitConfig
from regdesk.gui.document_state import DocumentState
from regdesk.gui.fit_state import FitState, FitStatus

TABLE = object()
BEST_LAMBDA = 0.25


class StubPath:
    def resolve_lambda(self, choice):
        return BEST_LAMBDA if choice == "min" else choice


@dataclass(eq=False)
class StubFit:
    config: FitConfig
    validated_path = StubPath()

    def interpolate_preview(self, lam):
        return self, lam


def make_document(**options):
    return DocumentState(TABLE, FitConfig(target="y", **options))


def finish_current_fit(state):
    return state.finish_fit(StubFit(state.document.config), state.document.config)


@pytest.fixture
def fitted():
    return finish_current_fit(FitState.load_document(make_document()))


@pytest.fixture
def fitting(fitted):
    return fitted.change_document(make_document(degree=2))


@pytest.fixture
def subsample(fitting):
    return fitting.show_subsample(StubFit(fitting.document.config))


@pytest.fixture
def failed(subsample):
    return subsample.fail_fit("Too few rows.")


@pytest.fixture(params=["fitted", "fitting", "subsample", "failed"])
def any_state(request):
    return request.getfixturevalue(request.param)


def test_module_imports_neither_qt_nor_numpy():
    code = "import sys, regdesk.gui.fit_state; print({'PySide6', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_state_is_immutable(fitted):
    with pytest.raises(FrozenInstanceError):
        fitted.status = FitStatus.EMPTY


@pytest.mark.parametrize("document", [DocumentState(), DocumentState(TABLE)])
def test_document_without_config_is_empty(any_state, document):
    for state in (FitState.load_document(document), any_state.change_document(document)):
        assert state.status is FitStatus.EMPTY
        assert state.result is state.exact_result is state.error_message is None
        assert state.compute_displayed_result() is None


def test_first_fit_has_no_result_and_falls_back_to_no_config():
    state = FitState.load_document(make_document())
    assert (state.status, state.result) == (FitStatus.FITTING, None)
    assert state.fallback_document == DocumentState(TABLE)


def test_finished_fit_becomes_the_exact_result(subsample):
    state = finish_current_fit(subsample)
    assert state.status is FitStatus.FITTED
    assert state.result is state.exact_result is not subsample.result
    assert state.exact_document is subsample.document


def test_previous_result_is_shown_while_fitting(fitted, fitting):
    assert fitting.status is FitStatus.FITTING
    assert fitting.compute_displayed_result() is fitted.result


def test_subsample_does_not_replace_the_exact_result(fitted, subsample):
    assert subsample.is_fitting
    assert subsample.result is not subsample.exact_result is fitted.result


def test_failure_restores_the_exact_result(fitted, failed):
    assert (failed.status, failed.error_message) == (FitStatus.FAILED, "Too few rows.")
    assert failed.result is fitted.result


@pytest.mark.parametrize(
    "document", [make_document(degree=3), replace(make_document(), loaded_table=object())]
)
def test_new_config_or_table_starts_a_fit(any_state, document):
    state = any_state.change_document(document)
    assert (state.status, state.error_message) == (FitStatus.FITTING, None)


def test_pinning_keeps_the_status_and_survives_a_fallback(any_state):
    state = any_state.change_document(replace(any_state.document, pinned_models=("pin",)))
    assert (state.status, state.error_message) == (any_state.status, any_state.error_message)
    assert state.fallback_document.pinned_models == ("pin",)


def test_fallback_reuses_the_exact_result(fitted, any_state):
    state = any_state.change_document(any_state.fallback_document)
    assert (state.status, state.error_message) == (FitStatus.FITTED, None)
    assert state.result is fitted.result


def test_lambda_change_previews_the_subsample_without_restarting(subsample):
    state = subsample.change_document(make_document(degree=2, lam=7.0))
    assert state.status is FitStatus.SUBSAMPLE
    assert state.compute_displayed_result() == (subsample.result, 7.0)


def test_lambda_rule_is_resolved_on_the_subsample_path(fitted):
    state = fitted.change_document(make_document(degree=2, lam=7.0))
    state = state.show_subsample(StubFit(state.document.config))
    state = state.change_document(make_document(degree=2))
    assert state.compute_displayed_result() == (state.result, BEST_LAMBDA)


def test_result_for_an_outdated_lambda_is_discarded(fitted, subsample):
    old_config = subsample.document.config
    state = subsample.change_document(make_document(degree=2, lam=7.0))
    state = state.finish_fit(StubFit(old_config), old_config)
    assert state.status is FitStatus.FITTING
    assert state.exact_result is fitted.result


def test_returning_to_the_exact_lambda_replaces_a_subsample_of_the_same_path(fitted, fitting):
    state = fitting.change_document(make_document(lam=7.0))
    state = state.show_subsample(StubFit(state.document.config)).change_document(make_document())
    assert state.status is FitStatus.FITTED
    assert state.result is fitted.result


def test_drag_previews_a_rounded_lambda_until_it_ends(any_state):
    state = any_state.drag_lambda(1.23456)
    assert state.status is any_state.status
    assert state.compute_displayed_result() == (any_state.result, 1.23)
    assert state.end_drag().compute_displayed_result() is any_state.result


def test_drag_outlasts_a_fit_but_not_an_edit(fitting):
    state = fitting.drag_lambda(2.0)
    assert finish_current_fit(state).dragged_lambda == 2.0
    assert state.change_document(make_document(degree=3)).dragged_lambda is None


def test_worker_transitions_require_a_running_fit(fitted):
    for apply_transition in (
        lambda: fitted.show_subsample(fitted.result),
        lambda: fitted.fail_fit("Too few rows."),
        lambda: finish_current_fit(fitted),
    ):
        with pytest.raises(AssertionError):
            apply_transition()
