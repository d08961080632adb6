"""Progress reporting and cooperative cancellation, through a context-local listener."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import batched, chain

ITEMS_PER_PROGRESS_REPORT = 20_000


class CancelledError(BaseException):
    """Raised by a listener to cancel. It is not an `Exception`, so no library swallows it."""


@dataclass
class ProgressState:
    """The outermost running stage. `partial_result` can be displayed before the stage ends."""

    label: str = ""
    fraction: float | None = None
    partial_result: object = None
    stage_depth: int = 0


type ProgressListener = Callable[[ProgressState], None]

_subscription: ContextVar[tuple[ProgressListener, ProgressState] | None] = ContextVar(
    "progress_subscription", default=None
)


@contextmanager
def observe_progress(listener: ProgressListener) -> Iterator[None]:
    """Call `listener` on each `report_progress` in this context. It may raise `CancelledError`."""
    with _subscription.set((listener, ProgressState())):
        yield


@contextmanager
def track_stage(label: str) -> Iterator[None]:
    """Label a stage. Of nested stages, only the outermost reports its label and fraction."""
    subscription = _subscription.get()
    state = subscription[1] if subscription else ProgressState()
    state.stage_depth += 1
    if state.stage_depth == 1:
        state.label, state.fraction = label, None
    try:
        report_progress()
        yield
    finally:
        state.stage_depth -= 1


def report_progress(fraction: float | None = None, partial_result: object = None) -> None:
    """Notify the listener, which may cancel. Call this for every row block or iteration."""
    if subscription := _subscription.get():
        listener, state = subscription
        if state.stage_depth <= 1:
            if fraction is not None:
                state.fraction = fraction
            if partial_result is not None:
                state.partial_result = partial_result
        listener(state)


def iterate_batches[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Yield `items` in batches, and call `report_progress` before each batch."""
    for batch in batched(items, ITEMS_PER_PROGRESS_REPORT, strict=False):
        report_progress()
        yield batch


def iterate_cancellable[T](items: Iterable[T]) -> Iterator[T]:
    """Yield `items`, and call `report_progress` once per batch of them."""
    return chain.from_iterable(iterate_batches(items))
