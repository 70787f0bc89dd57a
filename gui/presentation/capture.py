"""Captures the window's content as a scene."""

from dataclasses import replace

from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import Footer, Scene
from core.workspace.talk import scenes
from gui.panels.measurement_panel import get_experiment_slider_specs
from gui.plotting.view_registry import VIEWS
from gui.store.layouts import get_view_rects, is_experiment_shown


def capture_window_scene(snapshot: Snapshot | UnfittedSnapshot, previous_scene: Scene | None) -> Scene:
    """Return a scene of `snapshot`, without the sliders and views that would have no effect in a talk."""
    state, views = snapshot.state, tuple(get_view_rects(snapshot.state))
    display = state.display
    page = VIEWS[views[0]].title if len(views) == 1 or display.table else display.layout
    title = state.source.title if page == "Overview" else f"{page}: {state.source.title}"
    scene = scenes.capture_scene(snapshot, title, previous_scene)
    if is_experiment_shown(state):
        count_slider = "@" + next(iter(get_experiment_slider_specs(state)))
        return replace(scene, title=page, sliders=(count_slider,), footer=Footer.NONE)
    if not any(VIEWS[view].import_view_class().depends_on_guess for view in views):
        scene = replace(scene, sliders=())
    if {"profiler", "predictions"} <= set(views) and state.new_rows is None:
        scene = replace(scene, views=("profiler",))
    return scene
