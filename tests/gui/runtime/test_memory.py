"""Data that has been replaced, and is no longer in the undo history, is freed."""

import gc
import weakref
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from core.data.readers.options import ReadResult
from core.data.table import Column, Table
from core.workspace import analysis
from core.workspace.initial_state import ModelOptions, create_state_from_table
from core.workspace.state import Scene
from gui.plotting.view_registry import VIEWS
from gui.presentation.offscreen_slide import create_offscreen_slide_after_cues
from gui.store.layouts import LAYOUTS
from gui.style.theme import DARK


def make_named_state(name):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 60))
    table = Table(name, (Column("a", a), Column("b", b), Column("c", c), Column("y", a + noise)))
    return create_state_from_table(ReadResult(table), None, ModelOptions("y", ("a", "b", "c")))


def clear_caches():
    for cache in (analysis._analysis_cache, analysis._regularized_cache, analysis._no_rows_cache):
        cache._values.clear()
    cache_type = type(lru_cache(print))
    for instance in gc.get_objects():
        if type(instance) is cache_type and instance.__module__.startswith(("core.", "gui.")):
            instance.cache_clear()


def is_data_freed_after(display_changes, make_window, settle):
    """Return whether replaced data is freed after each of `display_changes` has been shown."""
    window = make_window(make_named_state("old").with_display(**display_changes[0]))
    store = window.store
    table, column_values = (
        weakref.ref(store.snapshot.table),
        weakref.ref(store.snapshot.table.get_column("a").values),
    )
    for changes in display_changes:
        store.update_display(**changes)
        settle(window)
        window.grab()
    window.store.apply_edit(
        lambda _: make_named_state("new").with_display(maximized_view="residuals"), "Open"
    )
    settle(window)
    store.clear_undo_history()
    window.grab()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    clear_caches()
    gc.collect()
    return table() is None and column_values() is None


def test_the_likelihood_and_sampling_views_release_old_data(make_window, wait_until_idle):
    views = ["landscape", "profile", "descent", "derivation", *LAYOUTS["Samples"].view_rects]
    assert is_data_freed_after([{"maximized_view": view} for view in views], make_window, wait_until_idle)


def test_no_hidden_view_keeps_old_data_alive(make_window, wait_until_idle):
    assert is_data_freed_after([{"layout": layout} for layout in LAYOUTS], make_window, wait_until_idle)


def test_closing_a_scene_frees_its_store(qapp):
    slide = create_offscreen_slide_after_cues((Scene(make_named_state("old")),), 0)
    for view in VIEWS:
        slide.view_grid.get_or_create_view(view)
    store = weakref.ref(slide.store)
    slide.close()
    del slide
    for _ in range(2):  # Deleting one object may release others.
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
    assert store() is None


def test_views_dropped_by_a_theme_change_are_recreated_in_the_new_theme(window, wait_until_idle):
    for layout in ("Landscape", "Overview"):
        window.store.update_display(layout=layout)
    window.commands["theme dark"].trigger()
    assert "landscape" not in window.view_grid.views
    window.store.update_display(layout="Landscape")
    wait_until_idle(window)
    card = window.view_grid.views["landscape"].grab().toImage()
    assert card.pixelColor(card.width() // 2, 3).name() == DARK.card.lower()


def test_leaving_the_page_during_the_3d_transition_drops_the_views_of_old_data(window, wait_until_idle):
    # Without a 3D plane, the density view stays on the page and so outlives the old data.
    window.store.apply_edit(lambda _: make_named_state("new").with_display(plane_is_line=True), "Open")
    window.commands["lift"].trigger()
    window.store.update_display(layout="Predict")
    wait_until_idle(window)
    visible_names = {view.name for view in window.view_grid.views.values() if view.isVisible()}
    assert visible_names == set(window.view_grid.views) == set(LAYOUTS["Predict"].view_rects)
