"""Creation and editing of a talk's scenes. Each edit returns a new `State`, so it can be undone."""

from collections.abc import Sequence
from dataclasses import replace

from core.model.design import SIGMA
from core.util.errors import InputError
from core.workspace.options import POINTS_ONLY
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import Cue, Footer, ResidualStyle, Scene, State

MAX_SCENES, MAX_SCENE_VIEWS, MAX_SCENE_SLIDERS = 500, 6, 5


def capture_scene(snapshot: Snapshot | UnfittedSnapshot, title: str, previous: Scene | None) -> Scene:
    """Return a scene of `snapshot`. It inherits if its data, model and guess equal those of `previous`."""
    state = replace(snapshot.state, scenes=())
    terms: tuple[str, ...] = ()
    scale_names: tuple[str, ...] = ()
    if isinstance(snapshot, Snapshot):
        scale_names = tuple(snapshot.guess.scale_slopes)[:2]
        terms = snapshot.least_squares.terms[: MAX_SCENE_SLIDERS - max(2, 1 + len(scale_names))]
    inherits = previous is not None and _get_inherited_fields(previous.state) == _get_inherited_fields(state)
    return Scene(
        state, title, sliders=(*terms, SIGMA, *scale_names), footer=Footer.MODEL, inherits_state=inherits
    )


def with_scenes(state: State, scenes: Sequence[Scene]) -> State:
    if len(scenes) > MAX_SCENES:
        raise InputError(f"A talk can have {MAX_SCENES} scenes.")
    # A scene that can no longer inherit from its predecessor uses its own state.
    validated = (
        replace(scene, inherits_state=False)
        if scene.inherits_state and not can_inherit_from_previous_scene(scene, previous)
        else scene
        for previous, scene in zip((None, *scenes), scenes, strict=False)
    )
    return replace(state, scenes=tuple(validated))


def can_inherit_from_previous_scene(scene: Scene, previous: Scene | None) -> bool:
    scene_state = scene.state
    return previous is not None and (scene_state.source.title, scene_state.model) == (
        previous.state.source.title,
        previous.state.model,
    )


def splice_scenes(state: State, start: int, stop: int, *scenes: Scene) -> State:
    """Return `state` with its scenes from `start` to `stop` replaced by `scenes`."""
    return with_scenes(state, (*state.scenes[:start], *scenes, *state.scenes[stop:]))


def move_scene(state: State, index: int, target_index: int) -> State:
    scenes = list(state.scenes)
    scenes.insert(target_index, scenes.pop(index))
    return with_scenes(state, scenes)


def recapture_scene_from_state(state: State, index: int) -> State:
    """Return `state` with the scene at `index` recaptured from it, keeping the scene's text and cues."""
    scene = state.scenes[index]
    old, new = scene.state.display, state.display
    views = scene.views if (old.layout, old.maximized_view) == (new.layout, new.maximized_view) else ()
    inherits = scene.inherits_state and _get_inherited_fields(state) in (
        _get_inherited_fields(candidate.state) for candidate in state.scenes[index - 1 : index + 1]
    )
    return splice_scenes(
        state,
        index,
        index + 1,
        replace(scene, state=replace(state, scenes=()), views=views, inherits_state=inherits),
    )


def with_cues(scene: Scene, cues: tuple[Cue, ...]) -> Scene:
    """Return `scene` with `cues`. Whatever a new cue reveals is initially hidden, so it has an effect."""
    state, added_cues = scene.state, set(cues) - set(scene.cues)
    if Cue.GUESS in added_cues:
        state = state.with_option(POINTS_ONLY, True)
    if Cue.REVEAL in added_cues:
        state = state.with_display(best_fit=False)
    if Cue.RESIDUALS in added_cues or (
        Cue.SQUARES in added_cues and state.display.residuals is ResidualStyle.SQUARES
    ):
        state = state.with_display(residuals=ResidualStyle.HIDDEN)
    return replace(scene, state=state, cues=cues)


def get_scene_state_with_all_scenes(state: State, index: int) -> State:
    """Return the state of the scene at `index`, with the scenes of `state`."""
    return replace(state.scenes[index].state, scenes=state.scenes)


def find_scene_index_matching_state(state: State) -> int | None:
    """Return the index of the first scene whose state equals `state`, or None."""
    current = replace(state, scenes=())
    return next((index for index, scene in enumerate(state.scenes) if scene.state == current), None)


def is_state_saved_in_a_scene(state: State) -> bool:
    """Return whether some scene equals `state` except for the display."""
    return any(
        replace(state, display=candidate.state.display, scenes=()) == candidate.state
        for candidate in state.scenes
    )


def _get_inherited_fields(state: State) -> tuple[object, ...]:
    return state.source, state.overlay, state.model, state.guess
