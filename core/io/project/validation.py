"""Validation of the scenes and view options in saved work."""

from collections.abc import Callable

from core.util.errors import InputError
from core.workspace.options import OPTIONS
from core.workspace.state import Scene, State
from core.workspace.talk.scenes import MAX_SCENE_VIEWS, MAX_SCENES


def validate_scenes_and_view_options(
    state: State, file_name: str, describe_unknown_name: Callable[[Scene], str] = lambda scene: ""
) -> State:
    """Return `state`, or raise `InputError` for the first invalid setting in it or in one of its scenes.

    Only the GUI knows the layouts and views, so it passes `describe_unknown_name` to validate those too.
    """
    if len(state.scenes) > MAX_SCENES:
        raise InputError(f"{file_name} has {len(state.scenes):,} scenes; the limit is {MAX_SCENES}.")
    for number, scene in enumerate([Scene(state), *state.scenes]):
        if problem := describe_unknown_name(scene) or _describe_invalid_setting(scene):
            subject = f"Scene {number}" if number else "It"
            raise InputError(f"{file_name} cannot be opened. {subject} {problem}.")
    return state


def _describe_invalid_setting(scene: Scene) -> str:
    if len(scene.views) > MAX_SCENE_VIEWS or len(set(scene.views)) < len(scene.views):
        return f"has a view twice, or more than {MAX_SCENE_VIEWS} views"
    for key, value in scene.state.display.options.items():
        if key in OPTIONS and (violation := OPTIONS[key].describe_invalid_value(value)):
            return f"sets “{key}” to “{value}”, which is {violation}"
    return ""
