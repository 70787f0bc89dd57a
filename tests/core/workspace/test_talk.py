from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.generator import GeneratorParameters
from core.estimators.fit.noise import Noise
from core.model.design import SIGMA
from core.util.errors import InputError
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Camera, Cue, Parameters, Scene
from core.workspace.talk import scenes
from core.workspace.talk.motion import (
    compute_slider_sweep_fraction,
    interpolate_camera,
    interpolate_generator_parameters,
)
from core.workspace.talk.playback import TalkPlayback

INITIAL_STATE = create_example_state("textbook")
AUDIENCE_GUESS = Parameters({"(Intercept)": Fraction(-4), "x": Fraction(2, 5)}, 1.2)


def make_playback():
    return TalkPlayback(
        (
            Scene(INITIAL_STATE),
            Scene(
                INITIAL_STATE.with_display(density_curves=False),
                cues=(Cue.REVEAL, Cue.FIT),
                inherits_state=True,
            ),
            Scene(INITIAL_STATE.with_display(stems=False), inherits_state=True),
            Scene(create_example_state("mtcars")),
        )
    )


def test_the_audience_guess_is_inherited_and_restored_on_going_back():
    playback = make_playback()
    live = playback.go_to_scene_and_get_state(
        1, replace(playback.go_to_scene_and_get_state(0), guess=AUDIENCE_GUESS)
    )
    assert (live.guess, live.display.density_curves) == (AUDIENCE_GUESS, False)
    live = playback.go_to_scene_and_get_state(3, playback.go_to_scene_and_get_state(2, live))
    assert live.source.title == "mtcars" and live.guess is None
    for index in (2, 1, 0):
        live = playback.go_to_scene_and_get_state(index, live)
        assert (live.guess, live.source) == (AUDIENCE_GUESS, INITIAL_STATE.source)


def test_undoing_a_fit_cue_restores_the_guess_but_undoing_a_reveal_does_not():
    playback = make_playback()
    live = playback.go_to_scene_and_get_state(1, playback.go_to_scene_and_get_state(0)).with_display(
        best_fit=False
    )
    playback.advance_to_next_cue(live)
    live = replace(live.with_display(best_fit=True), guess=AUDIENCE_GUESS)
    playback.advance_to_next_cue(live)
    assert playback.next_cue is None
    live = playback.undo_last_cue(replace(live, guess=None))
    assert live.guess == AUDIENCE_GUESS
    live = playback.undo_last_cue(live)
    assert (live.guess, live.display.best_fit, playback.next_cue) == (AUDIENCE_GUESS, False, Cue.REVEAL)


def test_jumping_back_past_a_fit_restores_the_audience_guess():
    playback = make_playback()
    live = playback.go_to_scene_and_get_state(
        2,
        replace(
            playback.go_to_scene_and_get_state(
                1, replace(playback.go_to_scene_and_get_state(0), guess=AUDIENCE_GUESS)
            ),
            guess=None,
        ),
    )
    assert playback.go_to_scene_and_get_state(0, live).guess == AUDIENCE_GUESS


BEST_PARAMETERS = build_snapshot(replace(INITIAL_STATE, guess=None)).best_fit_evaluation.parameters


@pytest.mark.parametrize("cue", [Cue.FIT, Cue.DESCEND, Cue.JUMP])
@pytest.mark.parametrize("fitted", [None, BEST_PARAMETERS, replace(AUDIENCE_GUESS, follows_best_fit=True)])
def test_a_fitting_scene_uses_its_saved_guess_if_the_inherited_one_is_fitted(cue, fitted):
    playback = TalkPlayback(
        (
            Scene(INITIAL_STATE),
            Scene(INITIAL_STATE, cues=(cue,), inherits_state=True),
            Scene(INITIAL_STATE, inherits_state=True),
        )
    )
    live = playback.go_to_scene_and_get_state(1, replace(playback.go_to_scene_and_get_state(0), guess=fitted))
    assert (
        live.guess
        == INITIAL_STATE.guess
        == playback.rewind_cues_and_get_entry_state(replace(live, guess=AUDIENCE_GUESS)).guess
    )
    playback.advance_to_next_cue(live)
    live = playback.go_to_scene_and_get_state(2, replace(live, guess=fitted))
    assert live.guess == fitted == playback.go_to_scene_and_get_state(1, live).guess


@pytest.mark.parametrize(("cue", "is_kept"), [(Cue.FIT, True), (Cue.DESCEND, False), (Cue.REVEAL, True)])
def test_a_wrong_sigma_leaves_something_to_fit_but_nothing_to_descend(cue, is_kept):
    playback, wide_guess = (
        TalkPlayback((Scene(INITIAL_STATE), Scene(INITIAL_STATE, cues=(cue,), inherits_state=True))),
        replace(BEST_PARAMETERS, sigma=3.0),
    )
    assert playback.go_to_scene_and_get_state(
        1, replace(playback.go_to_scene_and_get_state(0), guess=wide_guess)
    ).guess == (wide_guess if is_kept else INITIAL_STATE.guess)


def test_resetting_a_scene_returns_its_entry_state():
    playback = make_playback()
    entry_state = playback.go_to_scene_and_get_state(
        1, replace(playback.go_to_scene_and_get_state(0), guess=AUDIENCE_GUESS)
    )
    playback.advance_to_next_cue(entry_state)
    assert (playback.rewind_cues_and_get_entry_state(entry_state), playback.played_cue_count) == (
        entry_state,
        0,
    )
    assert playback.rewind_cues_and_get_entry_state(entry_state) == playback.current_scene.state
    assert (
        playback.rewind_cues_and_get_entry_state(playback.go_to_scene_and_get_state(0, entry_state))
        == INITIAL_STATE
    )


def test_a_scene_with_another_noise_shows_its_own_fit():
    laplace = replace(INITIAL_STATE, guess=None, noise=Noise("laplace"))
    playback = TalkPlayback((Scene(INITIAL_STATE), Scene(laplace, inherits_state=True)))
    assert playback.go_to_scene_and_get_state(1, playback.go_to_scene_and_get_state(0)).guess is None


def test_a_capture_inherits_only_if_nothing_but_the_view_differs():
    first = scenes.capture_scene(build_snapshot(INITIAL_STATE), "", None)
    assert not first.inherits_state
    assert scenes.capture_scene(
        build_snapshot(INITIAL_STATE.with_display(layout="Geometry")), "", first
    ).inherits_state
    assert not scenes.capture_scene(
        build_snapshot(replace(INITIAL_STATE, guess=AUDIENCE_GUESS)), "", first
    ).inherits_state


@given(st.integers(0, 4), st.integers(0, 4))
def test_moving_a_scene_keeps_the_rest_in_order(index, target_index):
    state = scenes.with_scenes(INITIAL_STATE, [Scene(INITIAL_STATE, title) for title in "abcde"])
    expected = list("abcde")
    expected.insert(target_index, expected.pop(index))
    assert [scene.title for scene in scenes.move_scene(state, index, target_index).scenes] == expected


def test_too_many_scenes_are_refused():
    with pytest.raises(InputError, match="500 scenes"):
        scenes.with_scenes(INITIAL_STATE, [Scene(INITIAL_STATE)] * 501)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_a_sweep_stays_in_range_and_returns_to_its_start(start, phase, amplitude):
    assert -1e-12 <= compute_slider_sweep_fraction(start, phase, amplitude) <= 1 + 1e-12
    assert compute_slider_sweep_fraction(start, 1, amplitude) == pytest.approx(start, abs=1e-12)


def test_cameras_interpolate_along_the_shorter_arc_and_generators_only_for_one_sample():
    assert interpolate_camera(Camera(350, 10), Camera(30, 30, 4), 0.5) == Camera(10, 20, 2)
    assert interpolate_generator_parameters(
        GeneratorParameters(), GeneratorParameters(curvature=1), 0.25
    ) == GeneratorParameters(curvature=0.25)
    assert interpolate_generator_parameters(GeneratorParameters(), GeneratorParameters(seed=1), 0.25) is None


def test_a_scene_stops_inheriting_when_that_would_hide_its_own_state():
    state = scenes.with_scenes(INITIAL_STATE, make_playback().scenes)
    assert [scene.inherits_state for scene in scenes.move_scene(state, 2, 3).scenes] == [
        False,
        True,
        False,
        False,
    ]
    assert not scenes.splice_scenes(state, 0, 1).scenes[0].inherits_state
    assert scenes.recapture_scene_from_state(state.with_display(bin_count=5), 1).scenes[1].inherits_state
    assert (
        not scenes.recapture_scene_from_state(replace(state, guess=AUDIENCE_GUESS), 1)
        .scenes[1]
        .inherits_state
    )


def test_an_inheriting_scene_keeps_its_own_locked_values():
    unit_sigma_state = replace(
        INITIAL_STATE, guess=replace(INITIAL_STATE.guess, sigma=1.0), locks=frozenset({SIGMA})
    )
    playback = TalkPlayback((Scene(INITIAL_STATE), Scene(unit_sigma_state, inherits_state=True)))
    assert playback.go_to_scene_and_get_state(
        1, replace(playback.go_to_scene_and_get_state(0), guess=AUDIENCE_GUESS)
    ).guess == replace(AUDIENCE_GUESS, sigma=1.0)
