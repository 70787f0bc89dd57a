"""Undo and redo. Each step stores a whole `State`, so no kind of edit needs its own undo code."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

from core.data.overlay import RowSet
from core.data.table import Table
from core.workspace.state import State

_MAX_UNDO_STEPS = 500
# The limit on the cells of tables that only the undo stack references (1.6 GB).
_MAX_RETAINED_CELLS = 200_000_000


@dataclass(frozen=True)
class UndoStep:
    name: str
    state: State
    # The edit also changed the display, so undoing it restores the display.
    restores_display: bool = False


@dataclass(frozen=True)
class UndoHistory:
    state: State
    undo_stack: tuple[UndoStep, ...] = ()
    redo_stack: tuple[UndoStep, ...] = ()

    @property
    def data_file_paths(self) -> set[Path]:
        """The data files of all its states, which no export may overwrite."""
        states = (self.state, *(step.state for step in (*self.undo_stack, *self.redo_stack)))
        return {state.source.path for state in states if state.source.path}

    def with_new_undo_step(self, state: State, name: str) -> UndoHistory:
        """Return the history with `state` as a new step called `name`, and an empty redo stack."""
        restores_display = (
            replace(state.display, selection=self.state.display.selection) != self.state.display
        )
        return UndoHistory(
            state, _trim_undo_stack((*self.undo_stack, UndoStep(name, self.state, restores_display)), state)
        )

    def undo(self) -> UndoHistory:
        """Return the history one step back, or this one if there is nothing to undo."""
        if not self.undo_stack:
            return self
        step = self.undo_stack[-1]
        return UndoHistory(
            self._restore_state_from_step(step),
            self.undo_stack[:-1],
            (*self.redo_stack, replace(step, state=self.state)),
        )

    def redo(self) -> UndoHistory:
        """Return the history one step forward, or this one if there is nothing to redo."""
        if not self.redo_stack:
            return self
        step = self.redo_stack[-1]
        return UndoHistory(
            self._restore_state_from_step(step),
            (*self.undo_stack, replace(step, state=self.state)),
            self.redo_stack[:-1],
        )

    def is_continuation_of(self, other: UndoHistory) -> bool:
        """Return whether the last step of `other` is still on this undo stack."""
        return not other.undo_stack or any(step is other.undo_stack[-1] for step in self.undo_stack)

    def _restore_state_from_step(self, step: UndoStep) -> State:
        return step.state if step.restores_display else with_display_settings_from(step.state, self.state)


def with_display_settings_from(state: State, other: State) -> State:
    """Return `state` with the display of `other`, as far as it is valid for the data of `state`."""
    if replace(state.source, data=other.source.data) != other.source:
        return state
    if _get_row_numbering_key(state) == _get_row_numbering_key(other):
        selection = other.display.selection
        if state.overlay.added_count < other.overlay.added_count:
            selection = RowSet.from_mask(
                selection.to_mask(state.source.data.row_count + state.overlay.added_count)
            )
        return replace(state, display=replace(other.display, selection=selection))
    own_display = state.display
    return replace(
        state,
        display=replace(
            other.display,
            selection=own_display.selection,
            fixed_predictor_values=own_display.fixed_predictor_values,
        ),
    )


def _get_row_numbering_key(state: State) -> Hashable:
    """Return a key that is equal for states in which a row index denotes the same row."""
    return (
        (state.generator_parameters.row_count, state.generator_parameters.seed)
        if state.generator_parameters
        else state.source.data
    )


def _trim_undo_stack(steps: tuple[UndoStep, ...], current: State) -> tuple[UndoStep, ...]:
    seen_ids, cell_count = {id(current.source.data)}, 0
    for depth, step in enumerate(reversed(steps)):
        if isinstance(table := step.state.source.data, Table) and id(table) not in seen_ids:
            seen_ids.add(id(table))
            cell_count += table.row_count * len(table.columns)
        if depth and (depth == _MAX_UNDO_STEPS or cell_count > _MAX_RETAINED_CELLS):
            return steps[-depth:]
    return steps
