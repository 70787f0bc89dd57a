"""A short run of the GUI fuzzer. `scripts/random-use` makes a long one."""

import pytest

from gui.rendering.painter import MarkPainter
from gui.store.layouts import LAYOUTS
from gui.store.store import Store
from gui.views.overview.histogram import HistogramView
from tests.fuzz.checks import check_up_to_date
from tests.fuzz.episode import run_episode
from tests.fuzz.tables import TABLE_NAMES, make_table_state


@pytest.mark.parametrize(("seed", "name"), list(enumerate(TABLE_NAMES)))
def test_nothing_breaks_and_undo_restores_the_start(qapp, seed, name):
    failure_report = run_episode(
        seed, 14, make_table_state(name).with_display(layout=list(LAYOUTS)[seed % len(LAYOUTS)])
    )
    assert not failure_report, failure_report


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "expected_text"),
    [
        (HistogramView, "build_plot", lambda view, snapshot: 1 / 0, "ZeroDivisionError"),
        (HistogramView, "build_plot", lambda view, snapshot: "σ is nan", "σ is nan"),
        (Store, "undo", Store.clear_undo_history, "Undoing everything"),
    ],
)
def test_the_fuzzer_detects_an_injected_bug(qapp, monkeypatch, owner, name, replacement, expected_text):
    monkeypatch.setattr(owner, name, replacement)
    assert expected_text in run_episode(2, 8, make_table_state("ordinary"))


def _get_stale_layer_pixmap(painter, layer, *args, original=MarkPainter._get_or_render_layer_pixmap):
    return (
        painter._layer_cache[layer.role][1:]
        if layer.role in painter._layer_cache
        else original(painter, layer, *args)
    )


def test_the_fuzzer_detects_a_stale_image(window, qtbot, monkeypatch):
    check_up_to_date(window)
    monkeypatch.setattr(MarkPainter, "_get_or_render_layer_pixmap", _get_stale_layer_pixmap)
    with qtbot.waitSignal(window.theme_applied):
        window.set_theme("dark")
    with pytest.raises(AssertionError, match="is stale"):
        check_up_to_date(window)
