"""When freed memory is returned to the system. `scripts/benchmark soak` measures how much."""

from unittest.mock import Mock

from PySide6.QtCore import QTimer

from gui.rendering.surface import PainterSurface
from gui.runtime import tuning


def test_heap_is_trimmed_once_after_a_gesture_ends(window, qtbot, monkeypatch):
    store, libc = window.store, Mock()
    monkeypatch.setattr(tuning, "_TRIM_DELAY_MS", 1)
    monkeypatch.setattr(tuning.platform, "libc_ver", lambda: ("glibc", "2"))
    monkeypatch.setattr(tuning.ctypes, "CDLL", lambda name: libc)
    existing_timers = set(store.findChildren(QTimer))
    tuning.schedule_heap_trim_on_each_change(store, store.changed, lambda: store.is_busy)
    (timer,) = set(store.findChildren(QTimer)) - existing_timers
    assert not timer.isActive()
    with qtbot.waitSignal(timer.timeout):
        store.apply_gesture_edit(lambda state: state.with_display(stems=not state.display.stems), "Drag")
    assert not libc.malloc_trim.called
    store.end_gesture()
    qtbot.waitUntil(lambda: libc.malloc_trim.called and not timer.isActive())


def test_a_hidden_plot_drops_its_layer_cache_and_repaints_identically(window):
    surface = window.view_grid.views["plane"].findChild(PainterSurface)
    expected = surface.grab().toImage()
    assert surface._painter._layer_cache
    window.store.update_display(maximized_view="density")
    assert not surface._painter._layer_cache
    window.store.update_display(maximized_view="")
    assert surface.grab().toImage() == expected
