"""Tracks the scene that the window's content came from, which is the target of Update."""

from core.workspace.history import UndoHistory
from core.workspace.state import State
from core.workspace.talk import scenes
from gui.store.store import Store


class SceneTracker:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The scene's `State`, whose identity is preserved when the scene is moved or its text is edited.
        self._scene_state: State | None = None
        self._history_at_entry: UndoHistory | None = None

    def record_displayed_scene(self, index: int) -> None:
        """Record that the window has just loaded, or been captured as, the scene at `index`."""
        self._scene_state, self._history_at_entry = self._store.state.scenes[index].state, self._store.history

    def find_displayed_scene_indices(self) -> list[int]:
        """Return the indices of the scenes that the content came from: several if they share a `State`,
        or none.
        """
        if not self._is_state_derived_from_scene():
            self._scene_state = self._history_at_entry = None
            if (index := scenes.find_scene_index_matching_state(self._store.state)) is not None:
                self.record_displayed_scene(index)
        return [i for i, scene in enumerate(self._store.state.scenes) if scene.state is self._scene_state]

    def _is_state_derived_from_scene(self) -> bool:
        """Return whether the content still derives from the scene.

        Edits preserve the link. Loading other data, or undoing past the scene's entry, breaks it.
        """
        state = self._store.state
        return (
            self._scene_state is not None
            and self._history_at_entry is not None
            and self._store.history.is_continuation_of(self._history_at_entry)
            and state.source.title == self._scene_state.source.title
            and any(scene.state is self._scene_state for scene in state.scenes)
        )
