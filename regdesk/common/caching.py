"""Memoization tied to the lifetime of an object."""

from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary


def memoize_weakly[T](function: Callable[..., T]) -> Callable[..., T]:
    """Cache results while the first argument is alive. A result must not reference it."""
    caches: WeakKeyDictionary[object, dict[Hashable, T]] = WeakKeyDictionary()

    def call_memoized(owner: object, *arguments: Hashable) -> T:
        cache = caches.setdefault(owner, {})
        if arguments not in cache:
            cache[arguments] = function(owner, *arguments)
        return cache[arguments]

    return call_memoized
