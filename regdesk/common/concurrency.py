"""The thread pool, and the parallel operations that run on it.

`report_progress` is the only cancellation point: every function here calls it between items or
while it waits, and lets the listener's `CancelledError` propagate.

Parallel work uses one BLAS thread per worker, because BLAS's own threads make mid-sized products
up to four times slower.
"""

import atexit
import math
import operator
import os
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial, reduce
from queue import SimpleQueue
from typing import Any, NamedTuple
from weakref import WeakSet
lazy import ctypes

from numpy.typing import NDArray
lazy from scipy.linalg import lapack
lazy from threadpoolctl import ThreadpoolController

from regdesk.common.progress import report_progress

# Per item. Below it, threads only contend for the GIL.
MIN_PARALLEL_OPERATION_COUNT = 1e6
MIN_CANCELLABLE_OPERATION_COUNT = 1e9
CANCELLATION_POLL_INTERVAL_SECONDS = 0.02
WORKER_COUNT = min(os.cpu_count() or 1, 8)
PREFETCH_COUNT = 2  # tasks queued by `iterate_parallel_results`, so that no worker waits for one
PARTIAL_SUM_COUNT = 8  # the same on every machine, so that rounding is too
THREAD_STACK_BYTES = 16 << 20  # LAPACK overflows the 512 KB that macOS gives a thread


class _TaskGroup(NamedTuple):
    """Tasks that share a concurrency limit. A full group does not delay the other groups."""

    name: str
    max_running_count: float
    calls_blas: bool = False


# The caller of `map_parallel` is a worker too.
_MAP_GROUP = _TaskGroup("map", max(1, WORKER_COUNT - 1), calls_blas=True)
_ITERATOR_GROUP = _TaskGroup("iterator", min(WORKER_COUNT, 4))
# Twice the calls that one fit can have in flight. The limit bounds the memory that abandoned
# factorizations hold when a fit is restarted many times in quick succession.
_NUMERICAL_CALL_GROUP = _TaskGroup("numerical call", 2 * WORKER_COUNT + 2, calls_blas=True)
_LIBRARY_CALL_GROUP = _TaskGroup("library call", math.inf)


class _Task(NamedTuple):
    function: Callable[[], Any]
    future: Future[Any]
    group: _TaskGroup


class _ThreadPool:
    """Reusable daemon threads, started on demand.

    `ThreadPoolExecutor` joins its threads at exit, so an abandoned call would delay quitting.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ready_tasks = SimpleQueue[_Task]()
        self._queued_tasks = defaultdict[_TaskGroup, deque[_Task]](deque)
        self._running_counts = Counter[_TaskGroup]()
        self._idle_thread_count = 0
        self._blas_futures = WeakSet[Future[Any]]()

    def submit_task[R](self, function: Callable[[], R], group: _TaskGroup) -> Future[R]:
        task = _Task(function, Future(), group)
        with self._lock:
            if group.calls_blas:
                self._blas_futures.add(task.future)
            if self._running_counts[group] >= group.max_running_count:
                self._queued_tasks[group].append(task)
                return task.future
            if self._idle_thread_count:
                self._idle_thread_count -= 1
            else:
                self._start_thread()
            self._running_counts[group] += 1
            self._ready_tasks.put(task)
        return task.future

    def list_running_blas_futures(self) -> list[Future[Any]]:
        with self._lock:
            return [future for future in self._blas_futures if future.running()]

    def _start_thread(self) -> None:
        previous_stack_bytes = threading.stack_size(THREAD_STACK_BYTES)
        try:
            threading.Thread(target=self._run_worker, name="regdesk-worker", daemon=True).start()
        finally:
            threading.stack_size(previous_stack_bytes)

    def _run_worker(self) -> None:
        while True:
            # No local variable holds the task, so an idle thread keeps none of its arrays alive.
            group = _run_task(self._ready_tasks.get())
            with self._lock:
                if queued_tasks := self._queued_tasks[group]:
                    self._ready_tasks.put(queued_tasks.popleft())
                else:
                    self._running_counts[group] -= 1
                    self._idle_thread_count += 1


def _run_task(task: _Task) -> _TaskGroup:
    """Complete the future of `task` unless it is cancelled, and return the task's group."""
    if task.future.set_running_or_notify_cancel():
        try:
            task.future.set_result(task.function())
        except BaseException as error:
            task.future.set_exception(error)
    return task.group


_pool = _ThreadPool()
_blas_lock = threading.Lock()
_blas_limiter: Any = None
_blas_user_count = 0
# True in a task that its caller may abandon. Such a task has no progress listener, so its nested
# calls run inline. It therefore never waits for a queued task, which rules out deadlock.
_is_detached = ContextVar("is_detached", default=False)


def _reset_after_fork() -> None:
    """Replace the pool and the lock, since threads do not survive a fork."""
    global _pool, _blas_lock
    _pool, _blas_lock = _ThreadPool(), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@atexit.register
def _protect_blas_calls_at_exit() -> None:
    """Prevent a crash: OpenBLAS's destructor unmaps the buffers that a running call still uses."""
    futures = _pool.list_running_blas_futures()
    if not futures or sys.platform == "win32":  # Windows stops threads before it runs destructors
        return
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        # glibc calls `_exit(status)` after Python has finalized, and before any destructor.
        libc.on_exit(libc._exit, None)
    else:
        wait(futures)


@cache
def _get_blas_controller() -> Any:
    _ = lapack  # resolves the lazy import: the controller sees SciPy's BLAS only if it is loaded
    return ThreadpoolController()


def _release_blas_control() -> None:
    """Let other threads set OpenBLAS's limit, which threadpoolctl reserves for the first to set it.

    The reservation ends with that thread's outermost `with` block, and this one changes no limit.
    """
    with _get_blas_controller().limit():
        pass


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread while any thread is inside this block."""
    global _blas_limiter, _blas_user_count
    with _blas_lock:
        if not _blas_user_count:
            _blas_limiter = _get_blas_controller().limit(limits=1, user_api="blas")
            _release_blas_control()
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if not _blas_user_count:
                _blas_limiter.restore_original_limits()
                _release_blas_control()


def map_parallel[T, R](function: Callable[[T], R], items: Sequence[T], cost: float) -> list[R]:
    """Return `[function(item) for item in items]`, or raise the error of the first failed item.

    `cost` estimates the operation count of one item; cheap items run on the calling thread alone.
    The caller always processes items too, so it never queues behind another caller's items.
    """
    pending_items = enumerate(items)
    results: dict[int, R] = {}
    errors: dict[int, BaseException] = {}

    def process_items() -> None:
        for index, item in pending_items:
            try:
                report_progress()
                results[index] = function(item)
            except BaseException as error:
                errors[index] = error
            if errors:
                return

    thread_count = min(WORKER_COUNT, len(items)) if cost >= MIN_PARALLEL_OPERATION_COUNT else 1
    futures = [
        _pool.submit_task(partial(copy_context().run, process_items), _MAP_GROUP)
        for _ in range(thread_count - 1)
    ]
    try:
        process_items()
        if futures:
            wait([future for future in futures if not future.cancel()])
        if errors:
            raise errors[min(errors)]
        return [results[index] for index in range(len(items))]
    finally:
        # An error's traceback references this frame, and the pool may still hold a cancelled task.
        errors.clear()
        results.clear()


def sum_parallel[T](
    function: Callable[[T], NDArray[Any]], items: Sequence[T], cost: float
) -> NDArray[Any]:
    """Return Σ function(item), added in place and in an order that no thread count changes.

    Only `PARTIAL_SUM_COUNT` partial sums are held at a time. `cost` is as in `map_parallel`.
    """

    def sum_partition(partition: Sequence[T]) -> NDArray[Any]:
        partial_sum = function(partition[0])
        for item in partition[1:]:
            report_progress()
            partial_sum += function(item)
        return partial_sum

    partition_count = min(PARTIAL_SUM_COUNT, len(items))
    partitions = [items[start::PARTIAL_SUM_COUNT] for start in range(partition_count)]
    return reduce(operator.iadd, map_parallel(sum_partition, partitions, cost))


def iterate_parallel_results[R](functions: Iterable[Callable[[], R]]) -> Iterator[R]:
    """Call `functions` on worker threads, and yield their results in order.

    Only a few are consumed ahead of the result being yielded, which bounds memory.
    """
    if _is_detached.get():
        yield from map(operator.call, functions)
        return
    futures: deque[Future[R]] = deque()
    try:
        for function in functions:
            futures.append(_submit_detached(function, _ITERATOR_GROUP))
            if len(futures) > _ITERATOR_GROUP.max_running_count + PREFETCH_COUNT:
                yield _wait_for_result(futures.popleft())
        while futures:
            yield _wait_for_result(futures.popleft())
    finally:
        for future in futures:
            future.cancel()


def run_cancellable[R](function: Callable[[], R], cost: float | None = None) -> R:
    """Run `function` on a worker thread and poll for cancellation.

    On cancellation, raise `CancelledError`; the worker continues and its result is discarded.
    `cost` is the operation count of a numerical routine, and a cheap one runs inline. A call
    without a `cost` always starts at once on a worker thread.
    """
    if (cost is not None and cost < MIN_CANCELLABLE_OPERATION_COUNT) or _is_detached.get():
        return function()
    group = _LIBRARY_CALL_GROUP if cost is None else _NUMERICAL_CALL_GROUP
    return _wait_for_result(_submit_detached(function, group))


def _submit_detached[R](function: Callable[[], R], group: _TaskGroup) -> Future[R]:
    context = Context()
    context.run(_is_detached.set, True)
    return _pool.submit_task(partial(context.run, function), group)


def _wait_for_result[R](future: Future[R]) -> R:
    try:
        while not wait([future], CANCELLATION_POLL_INTERVAL_SECONDS).done:
            report_progress()
        return future.result()
    finally:
        future.cancel()  # a task that is still queued never starts
