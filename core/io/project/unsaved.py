"""Detection of changes that need a save prompt. Unlocked sliders, cameras and opened files do not."""

from collections.abc import Sequence

from core.data.overlay import Overlay
from core.model.design import SIGMA
from core.model.spec import Model
from core.workspace.state import DataOrigin, State


def list_live_and_scene_states(state: State | None) -> list[State]:
    """Return `state` and the states of its scenes, or an empty list for None."""
    return [state, *(scene.state for scene in state.scenes)] if state else []


def describe_unsaved_manual_edits(
    state: State, saved_states: Sequence[State], initial_model: Model | None = None
) -> list[str]:
    """Return descriptions of the manual edits in `state` that none of `saved_states` contains.

    `initial_model` is the model that the user's own table opened with. For an example or generated data,
    neither the model nor the locks count.
    """
    source = state.source
    same_data_states = [saved_state for saved_state in saved_states if saved_state.source.data == source.data]
    is_edited = state.overlay != Overlay() and all(
        saved_state.overlay != state.overlay for saved_state in same_data_states
    )
    models = [initial_model, *(saved_state.model for saved_state in same_data_states)]
    has_own_locks = bool(state.locks) and source.origin not in (DataOrigin.EXAMPLE, DataOrigin.GENERATED)
    changes = {
        "the model": initial_model is not None and state.model not in models,
        "the pasted table": source.origin is DataOrigin.PASTED and not same_data_states,
        "the points that you drew"
        if source.origin is DataOrigin.DRAWN
        else "your changes to the rows": is_edited,
        "the locks": has_own_locks and _get_locked_values(state) not in map(_get_locked_values, saved_states),
        "the pinned models": any(
            all(pin not in saved_state.pins for saved_state in saved_states) for pin in state.pins
        ),
    }
    return [description for description, is_changed in changes.items() if is_changed]


def describe_changes_since_save(
    state: State, saved: State | None, has_file: bool, initial_model: Model | None = None
) -> list[str]:
    """Return descriptions of what differs between `state` and `saved`. Switching scenes is no change."""
    saved_states = list_live_and_scene_states(saved)
    changes = ["the scenes"] * (state.scenes != (saved.scenes if saved else ()))
    changes += describe_unsaved_manual_edits(state, saved_states, initial_model)
    saved_settings = [
        _collect_settings_to_compare(saved_state)
        for saved_state in saved_states
        if saved_state.source.data == state.source.data
    ]
    if has_file and not (changes or saved_settings or state.scenes or state.generator_parameters):
        return ["the data"]
    if has_file and saved_settings and not changes:
        # Compare each setting separately, since a scene may inherit some and override others.
        for description, value in _collect_settings_to_compare(state).items():
            changes += [description] * all(value != settings[description] for settings in saved_settings)
    return changes


def _get_locked_values(state: State) -> dict[str, object]:
    """Return the value of each locked parameter, by term."""
    values = {**state.guess.coefficients, SIGMA: state.guess.sigma} if state.guess else {}
    return {term: values.get(term, 0) for term in state.locks}


def _collect_settings_to_compare(state: State) -> dict[str, object]:
    return {
        "your changes to the rows": state.overlay,
        "the pinned models": state.pins,
        "the model": state.model,
        "the locks": _get_locked_values(state),
        "the rows to predict": state.new_rows,
        "the noise": state.noise.kind,
        "the standard errors": state.covariance_options,
        "the selection of terms": state.term_selection,
        "the method": state.method.kind,
    }
