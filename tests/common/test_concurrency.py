"""Ordering, cancellation, nesting and process safety of the thread pool."""

import os
import platform
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import threadpoolctl

from regdesk.common import concurrency
from regdesk.common.concurrency import (
    iterate_parallel_results,
    limit_blas_threads,
    map_parallel,
    run_cancellable,
    sum_parallel,
)
from regdesk.common.progress import CancelledError, observe_progress, report_progress

TIMEOUT_SECONDS = 60
MAX_NUMERICAL_CALL_COUNT = 2 * concurrency.WORKER_COUNT + 2


@pytest.fixture
def release_event():
    """An event for tasks to block on. It is set when the test ends."""
    event = threading.Event()
    yield event
    event.set()


def cancel_immediately(_):
    raise CancelledError


def abandon_call(function, cost):
    with observe_progress(cancel_immediately), pytest.raises(CancelledError):
        run_cancellable(function, cost)


def call_with_timeout(function):
    """Return `function()`. A deadlock fails the test instead of blocking the suite."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(TIMEOUT_SECONDS)
    assert results
    return results[0]


def run_script(source, expected_status=0):
    command = [sys.executable, "-c", source]
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == expected_status, process.stderr
    return process.stdout.strip()


def test_map_preserves_order_and_raises_first_error():
    def compute_root(value):
        if value < 0:
            raise ValueError(value)
        return map_parallel(np.sqrt, [value, value], np.inf)[1]

    squares = [value**2 for value in range(200)]
    assert map_parallel(compute_root, squares, np.inf) == list(range(200))
    with pytest.raises(ValueError, match="-1"):
        map_parallel(compute_root, [1, 4, -1, -2, -3], np.inf)


def test_map_does_not_wait_for_another_caller(release_event):
    barrier = threading.Barrier(concurrency.WORKER_COUNT + 1)

    def block_worker(_):
        barrier.wait()
        release_event.wait()

    arguments = (block_worker, range(concurrency.WORKER_COUNT), np.inf)
    threading.Thread(target=map_parallel, args=arguments).start()
    barrier.wait(TIMEOUT_SECONDS)
    assert call_with_timeout(lambda: map_parallel(abs, [-1, -2, -3], np.inf)) == [1, 2, 3]


def test_map_stops_when_cancelled():
    processed_items = []

    def cancel_after_ten_items(_):
        if len(processed_items) >= 10:
            raise CancelledError

    with observe_progress(cancel_after_ten_items), pytest.raises(CancelledError):
        map_parallel(processed_items.append, range(1000), np.inf)
    assert len(processed_items) < 10 + concurrency.WORKER_COUNT


def test_cheap_calls_run_on_calling_thread():
    assert set(map_parallel(lambda _: threading.get_ident(), range(50), 1)) == {
        threading.get_ident()
    }
    assert run_cancellable(threading.get_ident, 1) == threading.get_ident()


@pytest.mark.parametrize("worker_count", [1, 2, 8])
def test_summation_order_is_independent_of_worker_count(monkeypatch, worker_count):
    monkeypatch.setattr(concurrency, "WORKER_COUNT", worker_count)
    terms = list(np.random.default_rng(0).normal(size=(50, 100)))
    expected = sum(sum(terms[start::8]) for start in range(8))
    assert not np.array_equal(sum(terms), expected)
    np.testing.assert_array_equal(sum_parallel(np.copy, terms, np.inf), expected)


def test_iterator_preserves_order_and_bounds_prefetching():
    def return_after_delay(index):
        time.sleep(0.002 * (index % 3))
        return index

    submitted_indices = []

    def iterate_functions():
        for index in range(40):
            submitted_indices.append(index)
            yield partial(return_after_delay, index)

    results = iterate_parallel_results(iterate_functions())
    assert next(results) == 0
    assert len(submitted_indices) <= 7
    assert list(results) == list(range(1, 40))


def test_iterator_raises_task_error_in_order():
    results = iterate_parallel_results(partial(int, text) for text in ["1", "x", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_cancelled_iterator_does_not_start_queued_tasks(release_event):
    started_tasks = []
    functions = [release_event.wait] * 4 + [partial(started_tasks.append, True)] * 10
    with observe_progress(cancel_immediately), pytest.raises(CancelledError):
        list(iterate_parallel_results(functions))
    release_event.set()
    assert list(iterate_parallel_results([int] * 10)) == [0] * 10
    assert not started_tasks


@pytest.mark.parametrize("cost", [None, np.inf])
def test_long_call_returns_result_or_raises_error(cost):
    assert run_cancellable(threading.get_ident, cost) != threading.get_ident()
    with pytest.raises(ZeroDivisionError):
        run_cancellable(lambda: 1 / 0, cost)


def test_abandoned_call_does_not_notify_listener(release_event):
    finished_event = threading.Event()

    def report_after_release():
        release_event.wait()
        report_progress()
        finished_event.set()

    abandon_call(report_after_release, np.inf)
    release_event.set()
    assert finished_event.wait(TIMEOUT_SECONDS)


def test_abandoned_calls_do_not_starve_other_work(release_event):
    for _ in range(concurrency.WORKER_COUNT):
        abandon_call(release_event.wait, np.inf)
    for _ in range(MAX_NUMERICAL_CALL_COUNT + 1):
        abandon_call(release_event.wait, None)
    barrier = threading.Barrier(concurrency.WORKER_COUNT, timeout=TIMEOUT_SECONDS)
    map_parallel(lambda _: run_cancellable(barrier.wait, np.inf), range(barrier.parties), np.inf)
    assert call_with_timeout(lambda: run_cancellable(int)) == 0
    assert call_with_timeout(lambda: list(iterate_parallel_results([int]))) == [0]


def test_abandoned_numerical_calls_are_bounded(release_event):
    started_calls = []
    for _ in range(MAX_NUMERICAL_CALL_COUNT):
        abandon_call(lambda: (started_calls.append(True), release_event.wait()), np.inf)
    for _ in range(3):
        abandon_call(partial(started_calls.append, True), np.inf)
    assert call_with_timeout(lambda: run_cancellable(int)) == 0
    release_event.set()
    run_cancellable(int, np.inf)
    assert len(started_calls) <= MAX_NUMERICAL_CALL_COUNT


def test_nested_operations_do_not_deadlock():
    def count_leaves(depth):
        if not depth:
            return 1
        recurse = partial(count_leaves, depth - 1)
        return (
            sum(map_parallel(lambda _: recurse(), range(2), np.inf))
            + sum(iterate_parallel_results([recurse] * 4))
            + run_cancellable(recurse, np.inf)
        )

    def call_recursively(depth):
        return depth and 1 + run_cancellable(partial(call_recursively, depth - 1), np.inf)

    assert call_with_timeout(partial(count_leaves, 4)) == 7**4
    assert call_with_timeout(partial(call_recursively, 30)) == 30


def test_threads_are_reused():
    thread_ids = {run_cancellable(threading.get_native_id, np.inf) for _ in range(200)}
    assert len(thread_ids) < 50


def test_idle_thread_does_not_retain_result():
    reference = weakref.ref(run_cancellable(lambda: np.empty(10)))
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while reference() is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    assert reference() is None


def test_threads_start_with_large_stack(monkeypatch):
    stack_sizes = []
    start_thread = threading.Thread.start

    def record_stack_size(thread):
        stack_sizes.append(threading.stack_size())  # reading the size also resets it
        threading.stack_size(stack_sizes[-1])
        start_thread(thread)

    monkeypatch.setattr(concurrency, "_pool", concurrency._ThreadPool())
    monkeypatch.setattr(threading.Thread, "start", record_stack_size)
    run_cancellable(int)
    assert stack_sizes == [16 << 20]
    assert threading.stack_size() == 0


def test_blas_limit_holds_until_last_user_exits():
    def get_thread_counts():
        libraries = threadpoolctl.threadpool_info()
        return {library["num_threads"] for library in libraries if library["user_api"] == "blas"}

    with limit_blas_threads():
        with suppress(CancelledError), limit_blas_threads():
            raise CancelledError
        assert get_thread_counts() <= {1}


OVERLAPPING_LIMITS_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg, threadpoolctl
from regdesk.common.concurrency import limit_blas_threads

def get_thread_counts():
    return {library["num_threads"] for library in threadpoolctl.threadpool_info()}

with ThreadPoolExecutor(1) as executor:
    executor.submit(threadpoolctl.threadpool_limits, 3).result()
expected, counts = get_thread_counts(), []
with ThreadPoolExecutor(1) as executor:
    first, second = limit_blas_threads(), limit_blas_threads()
    first.__enter__()
    executor.submit(second.__enter__).result()
    first.__exit__(None, None, None)
    counts.append(get_thread_counts())
    executor.submit(second.__exit__, None, None, None).result()
    counts.append(get_thread_counts())
    with limit_blas_threads():
        counts.append(get_thread_counts())
print([count <= {1} for count in counts[::2]], counts[1] == expected)
"""


def test_blas_limit_is_restored_by_another_thread_than_the_one_that_set_it():
    assert run_script(OVERLAPPING_LIMITS_SCRIPT) == "[True, True] True"


ABANDON_AND_EXIT_SCRIPT = """
import time
import numpy as np
from regdesk.common.concurrency import limit_blas_threads, run_cancellable
from regdesk.common.progress import CancelledError, observe_progress

def cancel_after_deadline(_):
    if time.monotonic() > deadline:
        raise CancelledError

matrix = np.random.default_rng(0).normal(size=(3000, 3000))
try:
    with limit_blas_threads(), observe_progress(cancel_after_deadline):
        deadline = time.monotonic() + 0.1
        run_cancellable(lambda: {expression}, {cost})
except CancelledError:
    print("cancelled")
    raise SystemExit(3)
"""


def test_abandoned_library_call_does_not_delay_exit():
    source = ABANDON_AND_EXIT_SCRIPT.format(expression="time.sleep(3600)", cost=None)
    assert run_script(source, expected_status=3) == "cancelled"


def test_abandoned_blas_call_does_not_delay_or_crash_exit():
    # Other C libraries have no `on_exit`, so the process waits for the call there.
    product_count = 10**6 if platform.libc_ver()[0] == "glibc" else 3
    expression = f"[(matrix @ matrix).sum() for _ in range({product_count})]"
    source = ABANDON_AND_EXIT_SCRIPT.format(expression=expression, cost=1e12)
    assert run_script(source, expected_status=3) == "cancelled"


FORK_SCRIPT = """
import os, signal
from regdesk.common.concurrency import iterate_parallel_results, map_parallel, run_cancellable

def use_pool():
    return (
        map_parallel(abs, [-1, -2], 1e12),
        list(iterate_parallel_results([int])),
        run_cancellable(int),
    )

expected = use_pool()
if not (process_id := os.fork()):
    signal.alarm(30)
    os._exit(use_pool() != expected)
print(os.waitpid(process_id, 0)[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
def test_pool_works_after_fork():
    assert run_script(FORK_SCRIPT) == "0"


def test_startup_modules_do_not_import_numpy():
    source = (
        "import sys; from regdesk.common import errors, formatting, progress, resources;"
        "print('numpy' in sys.modules)"
    )
    assert run_script(source) == "False"
