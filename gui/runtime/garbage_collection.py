"""Garbage collection on the GUI thread only, between events.

By default Python collects on whichever thread allocates, which can delete a widget from a worker. It can
also crash: PySide releases the GIL while it frees a value, which CPython 3.14 leaves on a generator's
stack meanwhile, where a collection reads it.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication

# One entry for each active `suspend_collection` block.
_suspensions: list[None] = []


def schedule_gc_between_events(app: QCoreApplication) -> None:
    gc.disable()
    app.eventDispatcher().awake.connect(collect_garbage_if_due)


def collect_garbage_if_due() -> None:
    """Run a collection if Python's thresholds are exceeded and collection is not suspended."""
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] > thresholds[0] and not _suspensions:
        gc.collect(max(generation for generation in range(3) if counts[generation] > thresholds[generation]))


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Suspend collection while a worker uses Qt values, where one on the GUI thread could crash too."""
    _suspensions.append(None)
    try:
        yield
    finally:
        _suspensions.pop()
