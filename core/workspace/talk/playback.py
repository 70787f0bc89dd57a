"""The current position in a talk, and the last state of each visited scene."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from core.data.overlay import RowSet
from core.estimators.fit.r_factor import compute_norm
from core.model.design import SIGMA
from core.model.spec import Model
from core.util.errors import InputError
from core.workspace.analysis import explain_unsupported_scale_terms, is_analysis_within_frame_budget
from core.workspace.locks import drop_locks_with_changed_baseline
from core.workspace.snapshot import Snapshot, build_snapshot
from core.workspace.state import Cue, Scene, State

# The cues that change the data or the guess.
STATE_CHANGING_CUES = frozenset({Cue.FIT, Cue.RESAMPLE, Cue.DESCEND, Cue.JUMP})
# The cues that move the guess to the best fit.
_FITTING_CUES = frozenset({Cue.FIT, Cue.DESCEND, Cue.JUMP})
# In units of σ. A guess this close to the best fit would not move visibly.
_FITTED_TOLERANCE = 0.05


@dataclass
class _SceneVisit:
    entry_state: State
    exit_state: State
    # The state before each cue that has been played.
    states_before_cues: list[State] = field(default_factory=list)


class TalkPlayback:
    """Navigation through a talk. Methods take the live state and return the next one to display."""

    def __init__(self, scenes: tuple[Scene, ...]) -> None:
        self.scenes, self.index = scenes, 0
        self._visits: dict[int, _SceneVisit] = {}

    @property
    def current_scene(self) -> Scene:
        return self.scenes[self.index]

    @property
    def played_cue_count(self) -> int:
        return len(self._visits[self.index].states_before_cues)

    @property
    def next_cue(self) -> Cue | None:
        return next(iter(self.current_scene.cues[self.played_cue_count :]), None)

    def go_to_scene_and_get_state(self, index: int, live: State | None = None) -> State:
        """Return the state for the scene at `index`: as it was last left, with any inherited `live` state."""
        if live:
            self.save_scene_exit_state(live)
        visit = self._visits.get(index)
        state = visit.exit_state if visit else self.scenes[index].state
        # When going back by more than one scene, the cues in between were not undone and may have fitted the
        # guess.
        crossed_scenes = self.scenes[min(index, self.index) + 1 : max(index, self.index) + 1]
        if (
            live
            and index >= self.index - 1
            and crossed_scenes
            and all(scene.inherits_state for scene in crossed_scenes)
        ):
            state = inherit_live_data_model_and_guess(live, state)
            if not (visit and visit.states_before_cues):
                state = reset_guess_before_fitting_cue(state, self.scenes[index])
        if visit is None or (index > self.index and not visit.states_before_cues):
            entry = (
                inherit_live_data_model_and_guess(state, self.scenes[index].state)
                if self.scenes[index].inherits_state
                else None
            )
            self._visits[index] = _SceneVisit(entry or self.scenes[index].state, state)
        self.index = index
        return state

    def save_scene_exit_state(self, live: State) -> None:
        self._visits[self.index].exit_state = live

    def advance_to_next_cue(self, live: State) -> Cue:
        cue = self.current_scene.cues[self.played_cue_count]
        self._visits[self.index].states_before_cues.append(live)
        return cue

    def undo_last_cue(self, live: State) -> State:
        previous = self._visits[self.index].states_before_cues.pop()
        if (
            self.current_scene.cues[self.played_cue_count] in STATE_CHANGING_CUES
            or previous.source != live.source
        ):
            return previous
        return replace(live, display=previous.display)

    def rewind_cues_and_get_entry_state(self, live: State) -> State:
        """Rewind the cues and return the scene's entry state, or its saved state if `live` is already
        that.
        """
        visit = self._visits[self.index]
        if (
            not visit.states_before_cues
            and replace(live, display=visit.entry_state.display) == visit.entry_state
        ):
            is_unchanged = self.current_scene.auto_rotates or live.display == visit.entry_state.display
            visit.entry_state = self.current_scene.state if is_unchanged else visit.entry_state
        visit.states_before_cues.clear()
        return visit.entry_state


def inherit_live_data_model_and_guess(live: State, scene_state: State) -> State:
    """Return `scene_state` with the data, model and guess of `live`."""
    has_different_estimator = (scene_state.noise, scene_state.method) != (live.noise, live.method)
    guess = None if has_different_estimator and scene_state.guess is None else live.guess
    if scene_state.guess and scene_state.locks:  # Locked parameters keep the scene's own values.
        guess = guess or replace(scene_state.guess, follows_best_fit=True)
        locked_values = {
            term: value for term, value in scene_state.guess.coefficients.items() if term in scene_state.locks
        }
        sigma = scene_state.guess.sigma if SIGMA in scene_state.locks else guess.sigma
        guess = replace(guess, coefficients={**guess.coefficients, **locked_values}, sigma=sigma)
    model = _inherit_model(live, scene_state)
    state = replace(scene_state, source=live.source, overlay=live.overlay, model=model, guess=guess)
    state = replace(state, term_selection=live.term_selection)
    if (
        scene_state.covariance_options.cluster_column is not None
        and scene_state.source.data != live.source.data
    ):
        # The live data may lack the scene's cluster column.
        state = replace(state, covariance_options=live.covariance_options)
    state = drop_locks_with_changed_baseline(scene_state, state)
    if (scene_state.source, scene_state.overlay.added_count) != (live.source, live.overlay.added_count):
        return state.with_display(selection=RowSet())
    return state


def _inherit_model(live: State, scene_state: State) -> Model:
    """Return the model of `live`, with scale terms only if the estimator of `scene_state` supports them."""
    if explain_unsupported_scale_terms(scene_state):
        return replace(live.model, scale_terms=())
    has_same_response = (live.source, live.model.outcome) == (scene_state.source, scene_state.model.outcome)
    if explain_unsupported_scale_terms(live) and has_same_response:
        return replace(live.model, scale_terms=scene_state.model.scale_terms)
    return live.model


def reset_guess_before_fitting_cue(state: State, scene: Scene) -> State:
    """Return `state` with the saved guess of `scene` if a cue would fit an already fitted guess."""
    first_fitting_cue = next((cue for cue in scene.cues if cue in _FITTING_CUES), None)
    if (
        first_fitting_cue
        and scene.state.guess
        and _is_guess_at_best_fit(state, include_sigma=first_fitting_cue is Cue.FIT)
    ):
        return replace(state, guess=scene.state.guess)
    return state


def _is_guess_at_best_fit(state: State, include_sigma: bool) -> bool:
    if state.guess is None or (state.guess.follows_best_fit and not state.model.scale_terms):
        return True
    # Gradient descent or a change of σ leaves a guess at the optimum that does not follow the fit.
    with suppress(InputError):
        if is_analysis_within_frame_budget(state) and isinstance(snapshot := build_snapshot(state), Snapshot):
            guess, best = snapshot.guess, snapshot.best_fit_evaluation
            if include_sigma and guess.is_reweighted:
                return False
            distances = (
                compute_norm(guess.fitted_difference_from_ols - best.fitted_difference_from_ols),
                abs(guess.sigma - best.sigma) * include_sigma,
            )
            return max(distances) <= _FITTED_TOLERANCE * best.sigma
    return False
