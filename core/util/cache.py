"""An LRU cache that the GUI thread can query without blocking on a worker's computation."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable


class LruCache[Value]:
    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.Lock()

    def get_cached(self, key: Hashable) -> Value | None:
        """Return the value cached under `key`, or None."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def get_or_compute(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value cached under `key`.

        On a cache miss, call `compute` outside the lock and store its result.
        """
        if (value := self.get_cached(key)) is None:
            value = compute()
            with self._lock:
                self._values[key] = value
                if len(self._values) > self._max_size:
                    self._values.popitem(last=False)
        return value
