"""Validation of the layout and view names in a document. It does not import Qt."""

from pathlib import Path

from core.io.project.document import load_document
from core.io.project.validation import validate_scenes_and_view_options
from core.util.arrays import Progress, ignore_progress
from core.workspace.state import Scene, State
from gui.plotting.view_registry import VIEWS
from gui.store.layouts import LAYOUTS


def load_validated_document(path: Path, progress: Progress = ignore_progress) -> State:
    return validate_layout_and_view_names(load_document(path, progress), path.name)


def validate_layout_and_view_names(state: State, file_name: str) -> State:
    """Return `state` if the window can show it and all its scenes, or else raise `InputError`."""
    return validate_scenes_and_view_options(state, file_name, _describe_unknown_layout_or_view)


def _describe_unknown_layout_or_view(scene: Scene) -> str:
    display = scene.state.display
    if display.layout not in LAYOUTS:
        return f"has the layout “{display.layout}”, and the layouts are {', '.join(LAYOUTS)}"
    chosen_views = (view for override in display.layout_overrides.values() for view in override.views)
    for view in (*scene.views, *chosen_views, *filter(None, [display.maximized_view])):
        if view not in VIEWS:
            return f"has the view “{view}”, and the views are {', '.join(VIEWS)}"
    return ""
