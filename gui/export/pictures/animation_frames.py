"""The frames of looping animations: a state edit and a duration for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.util.arrays import Progress
from core.util.errors import InputError
from core.workspace import parameter_edits
from core.workspace.fixed_coefficients import find_coefficient_index_by_name
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters, State
from core.workspace.talk.motion import compute_slider_sweep_fraction, rotate_camera_azimuth
from gui.plotting.canvas import Canvas
from gui.plotting.plot import Plot3D
from gui.rendering.fading import smoothstep
from gui.store.store import Edit

_FRAME_MS, _PAUSE_MS = 50, 1200
_SWEEP_FRAME_COUNT, _FIT_FRAME_COUNT, _ORBIT_FRAME_COUNT = 72, 36, 100


@dataclass(frozen=True)
class AnimationFrame:
    edit: Edit
    duration_ms: int = _FRAME_MS


def build_slider_sweep_frames(snapshot: Snapshot, sweep_term: str) -> list[AnimationFrame]:
    """Return frames that sweep the slider of `sweep_term`, or of the first slope if it is empty."""
    name = _resolve_swept_parameter_name(snapshot, sweep_term)
    start = parameter_edits.compute_slider_fraction(
        snapshot, name, snapshot.slider_mapping.compute_slider_coordinate(name, snapshot.guess)
    )
    fractions = (
        compute_slider_sweep_fraction(start, frame_index / _SWEEP_FRAME_COUNT)
        for frame_index in range(_SWEEP_FRAME_COUNT)
    )
    return [
        AnimationFrame(
            _build_set_guess_edit(
                parameter_edits.compute_guess_at_slider_fraction(snapshot, name, Fraction(fraction))
            )
        )
        for fraction in fractions
    ]


def build_guess_to_best_fit_frames(snapshot: Snapshot, progress: Progress) -> list[AnimationFrame]:
    """Return frames that move the guess to the best fit, with a pause at both ends.

    If the guess is already at the best fit, the animation starts from the initial guess.
    """
    start = (
        parameter_edits.get_initial_guess(snapshot)
        if snapshot.is_following_best_fit
        else snapshot.guess.parameters
    )
    target = parameter_edits.fit_unlocked_parameters(snapshot, progress)
    interpolate = partial(
        parameter_edits.interpolate_parameters, start, target or snapshot.best_fit_evaluation.parameters
    )
    intermediate_guesses = (
        interpolate(smoothstep(frame_index, 0, _FIT_FRAME_COUNT))
        for frame_index in range(1, _FIT_FRAME_COUNT)
    )
    return [
        AnimationFrame(_build_set_guess_edit(start), _PAUSE_MS // 2),
        *(AnimationFrame(_build_set_guess_edit(guess)) for guess in intermediate_guesses),
        AnimationFrame(_build_set_guess_edit(target), _PAUSE_MS),
    ]


def build_camera_orbit_frames(canvases: list[Canvas]) -> list[AnimationFrame]:
    """Return frames that rotate the camera of each visible 3D canvas. Raise `InputError` if there is none."""
    cameras = [
        (canvas.make_camera_edit, canvas.camera)
        for canvas in canvases
        if canvas.isVisible() and isinstance(canvas.plot, Plot3D)
    ]
    if not cameras:
        raise InputError("An orbit needs a 3D view, and there is none in this picture.")

    def rotate_cameras(fraction: float, state: State) -> State:
        for build_camera_edit, camera in cameras:
            state = build_camera_edit(rotate_camera_azimuth(camera, fraction))(state)
        return state

    return [
        AnimationFrame(partial(rotate_cameras, frame_index / _ORBIT_FRAME_COUNT))
        for frame_index in range(_ORBIT_FRAME_COUNT)
    ]


def _build_set_guess_edit(guess: Parameters | None) -> Callable[[State], State]:
    return lambda state: replace(state, guess=guess)


def _resolve_swept_parameter_name(snapshot: Snapshot, sweep_term: str) -> str:
    terms = snapshot.least_squares.terms
    if not sweep_term:
        return next((term for term in terms if term != INTERCEPT), terms[0])
    if sweep_term in terms:
        return sweep_term
    if scale_fit := snapshot.analysis.scale_fit:
        name = SCALE_PREFIX + sweep_term.removeprefix(SCALE_PREFIX).removeprefix("sigma:")
        if sweep_term.startswith((SCALE_PREFIX, "sigma:")) and name in scale_fit.scale_parameter_names:
            return name
    if sweep_term.casefold() in (SIGMA.casefold(), "σ", "sigma"):
        return SIGMA
    return terms[find_coefficient_index_by_name(snapshot.least_squares.design, sweep_term)]
