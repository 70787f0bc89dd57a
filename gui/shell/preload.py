"""Preloads modules and widgets after the window is shown, so that their first use has no delay."""

import contextlib
from collections.abc import Callable
from functools import partial
from importlib import import_module

from PySide6.QtCore import QTimer

from gui.plotting.view_registry import VIEWS
from gui.runtime import tuning
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner
from gui.shell.window import MainWindow

_INITIAL_DELAY_MS, _STEP_INTERVAL_MS = 1_000, 25
_MAX_CELLS_FOR_FREEZE = 1_000_000
_MODULES = (
    *(spec.module_name for spec in VIEWS.values()),
    *(
        "gui.panels.builder",
        "gui.panels.generator",
        "gui.presentation.presenter",
        "gui.export.pictures.dialog",
    ),
)


def start_preloading(window: MainWindow) -> list[Callable[[], object]]:
    """Schedule the preload steps, one per timer event and none during a gesture.

    Return the list of pending steps, from which each is removed when it runs.
    """
    store = window.store
    pending_steps: list[Callable[[], object]] = [partial(import_module, name) for name in _MODULES]
    pending_steps.append(window.sidebar.get_or_create_model_builder)

    def run_next_preload_step(_: object = None) -> None:
        if not store.is_in_gesture:
            # The error is raised again, and reported, on first use.
            with contextlib.suppress(Exception):
                pending_steps.pop(0)()
        if pending_steps:
            QTimer.singleShot(
                _INITIAL_DELAY_MS if store.is_in_gesture else _STEP_INTERVAL_MS, store, run_next_preload_step
            )
        elif (table := store.snapshot.table).row_count * len(table.columns) <= _MAX_CELLS_FOR_FREEZE:
            # Frozen reference cycles are never collected, hence the size limit.
            tuning.exempt_live_objects_from_gc()

    # This import is too slow for one event-loop iteration and creates no widgets, so it runs on a worker.
    job = Job("", "", lambda _: import_module("scipy.special"), run_next_preload_step, run_next_preload_step)
    QTimer.singleShot(_INITIAL_DELAY_MS, store, lambda: JobRunner(store).submit_replacing_queued_job(job))
    return pending_steps
