"""A thread-safe LRU cache with a size limit."""

from collections.abc import Callable, Hashable, Iterable
from threading import Lock

from cachetools import LRUCache


class Kept[Key: Hashable, Value]:
    """An LRU cache whose values total at most `most`. A larger value displaces all others.

    Threads and visitors share it, so a key must identify every input of its value. A value must
    not be None.
    """

    def __init__(self, most: int, size_of: Callable[[Value], int] = lambda _: 1) -> None:
        self._values: LRUCache[Key, Value] = LRUCache(most, lambda value: min(most, size_of(value)))
        self._lock = Lock()

    def __len__(self) -> int:
        with self._lock:
            return len(self._values)

    def get(self, key: Key) -> Value | None:
        with self._lock:
            return self._values.get(key)

    def get_many(self, keys: Iterable[Key]) -> dict[Key, Value]:
        """Return the cached values of `keys`, omitting the misses."""
        with self._lock:
            return {key: self._values[key] for key in keys if key in self._values}

    def put(self, key: Key, value: Value) -> Value:
        with self._lock:
            self._values[key] = value
        return value

    def of(self, key: Key, make: Callable[[], Value]) -> Value:
        """Return the value of `key`, calling `make` on a miss. Two threads may both call it."""
        value = self.get(key)
        return self.put(key, make()) if value is None else value

    def discard(self, key: Key) -> None:
        with self._lock:
            self._values.pop(key, None)

    def evict(self, predicate: Callable[[Key], bool]) -> None:
        """Remove the entries whose keys satisfy `predicate`."""
        with self._lock:
            for key in list(filter(predicate, self._values)):
                del self._values[key]

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
