"""A reduced copy of a document for sharing: the same fits, with only the data that they need."""

import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

import numpy as np

from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import RowSet
from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.data.table import Column, ColumnKind, Table, casefold_name
from core.data.time_order import find_time_order
from core.estimators.fit.covariance import CovarianceKind
from core.io.project.optional_content import OptionalContent
from core.io.project.redaction import build_unchanged_pinned_row_mask, group_states_by_source_data
from core.io.project.table_filter import remove_messages_quoting_cells, remove_notes_from_description
from core.io.project.term_names import remove_disallowed_names_from_scene
from core.model.derived import build_mask_of_rows_read_by_lags
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun, join_with_conjunction
from core.workspace.analysis import get_edited_table
from core.workspace.options import COLOR_COLUMN, COLUMN_PREFIX, FOLD_COLUMN, RESIDUAL_PLOT_AXIS, TIME_COLUMN
from core.workspace.state import PinnedModel, Scene, State, TermSelection

# The view options whose value names a column, each with the prefix of that value.
_COLUMN_OPTIONS = {
    COLOR_COLUMN: COLUMN_PREFIX,
    RESIDUAL_PLOT_AXIS: COLUMN_PREFIX,
    TIME_COLUMN: "",
    FOLD_COLUMN: "",
}


@dataclass(frozen=True)
class SharedCopy:
    state: State
    # One line for each item that the copy contains, and for each that it omits.
    kept: tuple[str, ...]
    dropped: tuple[str, ...]

    @property
    def kept_and_dropped_summary(self) -> str:
        sections = {"Kept": self.kept, "Left out": self.dropped}
        return "\n\n".join(
            "\n• ".join([f"{heading}:", *lines]) for heading, lines in sections.items() if lines
        )


def build_shared_copy(
    document_state: State, keep: Collection[OptionalContent] = (), progress: Progress = ignore_progress
) -> SharedCopy:
    """Drop all optional content that is not in `keep` and that no model, scene or pin needs.

    Dropped rows become deleted rows, whose values saving omits.
    """
    groups, kept, dropped = group_states_by_source_data(document_state), list[str](), list[str]()
    reducers = {}
    for index, (data, states) in enumerate(groups.items()):
        progress(index / len(groups))
        reducers[data] = reducer = _TableReducer(data, states, keep)
        kept += reducer.kept
        dropped += reducer.dropped
    scenes = [
        reducers[scene.state.source.data].drop_unneeded_data_from_scene(scene)
        for scene in document_state.scenes
    ]
    if scenes:
        kept.append(f"{format_count_with_noun(len(scenes), 'scene')}, with titles and captions")
    if note_count := sum(bool(scene.notes) for scene in scenes):
        has_notes = OptionalContent.NOTES in keep
        (kept if has_notes else dropped).append(
            f"Speaker's notes of {format_count_with_noun(note_count, 'scene')}"
        )
        scenes = scenes if has_notes else [replace(scene, notes="") for scene in scenes]
    state = reducers[document_state.source.data].drop_unneeded_data_from_scene(Scene(document_state)).state
    return SharedCopy(
        replace(state, scenes=tuple(scenes)), tuple(dict.fromkeys(kept)), tuple(dict.fromkeys(dropped))
    )


class _TableReducer:
    """Reduces one source table and the `states` that share it."""

    def __init__(
        self, data: Table | GeneratorParameters, states: Sequence[State], keep: Collection[OptionalContent]
    ) -> None:
        self.kept: list[str] = []
        self.dropped: list[str] = []
        self._keep, self._states, self._title = keep, states, states[0].source.title
        self._table = generate_table(data) if isinstance(data, GeneratorParameters) else data
        self._required_names = {
            casefold_name(name) for state in states for name in _list_required_columns(state)
        }
        if isinstance(data, GeneratorParameters):
            self.kept.append(f"{self._title}: generated data, with the settings that reproduce every row")
        self._data = (
            data if isinstance(data, GeneratorParameters) else self._drop_unneeded_columns(data, self._title)
        )
        self._new_rows = {
            table: self._drop_unneeded_columns(table, f"{table.name}, to predict")
            for table in dict.fromkeys(state.new_rows for state in states if state.new_rows)
        }
        self._pinned_rows = self._find_pinned_rows_and_summarize_pins()
        self._lagged_rows = reduce(or_, map(_find_excluded_rows_read_by_lags, states))
        self._omittable_rows = reduce(and_, (s.overlay.excluded | s.overlay.deleted for s in states))
        self._add_excluded_rows_to_summary()

    def drop_unneeded_data_from_scene(self, scene: Scene) -> Scene:
        state, source, overlay = scene.state, scene.state.source, scene.state.overlay
        # The read options name columns and sheets, and a saved document never rereads its source.
        source = replace(source, data=self._data, options=DEFAULT_READ_OPTIONS)
        dropped_rows = self._find_unused_excluded_rows(state)
        overlay = replace(
            overlay,
            excluded=overlay.excluded - overlay.deleted - dropped_rows,
            deleted=overlay.deleted | dropped_rows,
        )
        new_rows = state.new_rows and self._new_rows[state.new_rows]
        state = replace(state, source=source, overlay=overlay, new_rows=new_rows)
        state = state.with_display(selection=state.display.selection - dropped_rows)
        if isinstance(self._data, GeneratorParameters) or self._data is self._table:
            return replace(scene, state=state)
        names = {column.name for column in self._data.columns}
        state = replace(
            state,
            source=replace(
                source, description=remove_notes_from_description(source.description, self._table.notes)
            ),
            overlay=replace(overlay, cells=tuple(cell for cell in overlay.cells if cell[1] in names)),
        )
        dropped_names = {column.name for column in self._table.columns} - names
        return remove_disallowed_names_from_scene(
            replace(scene, state=_clear_dropped_terms_of_selections(state)),
            _build_no_dropped_column_predicate(names, dropped_names),
        )

    def _drop_unneeded_columns(self, table: Table, title: str) -> Table:
        names: dict[tuple[bool, OptionalContent], list[str]] = {}
        columns = []
        for column in table.columns:
            content = OptionalContent.LABELS if _is_row_label_column(column) else OptionalContent.COLUMNS
            is_kept = content in self._keep or casefold_name(column.name) in self._required_names
            names.setdefault((is_kept, content), []).append(column.name)
            columns += [column] * is_kept
        for (is_kept, content), group in names.items():
            noun = "row label " * (content is OptionalContent.LABELS) + "column" + "s" * (len(group) > 1)
            quoted_names = join_with_conjunction([f"“{name}”" for name in group], len(group))
            (self.kept if is_kept else self.dropped).append(f"{title}: {noun} {quoted_names}")
        if len(columns) == len(table.columns):
            return table
        # Any note may name a dropped column.
        return remove_messages_quoting_cells(replace(table, columns=tuple(columns), notes=()))

    def _find_pinned_rows_and_summarize_pins(self) -> RowSet:
        """Return the rows that pins were fitted to, and describe the pins."""
        pinned_rows, hidden_counts = RowSet(), dict[PinnedModel, int]()
        for state in self._states:
            for pin in state.pins:
                design = pin.fit.design
                rows = design.to_table_row_indices(np.arange(design.row_count))
                rows = rows[build_unchanged_pinned_row_mask(self._table, state.overlay, design)]
                visible_rows = RowSet().with_rows_added_or_removed(rows) - state.overlay.deleted
                pinned_rows |= visible_rows
                hidden_counts[pin] = min(
                    hidden_counts.get(pin, design.row_count), design.row_count - visible_rows.row_count
                )
        for pin, hidden_count in hidden_counts.items():
            model = pin.fit.design.model
            line = f"Pin {pin.name}: {model.formula}" + f", log σ {model.scale_formula}" * bool(
                model.scale_terms
            )
            if hidden_count:
                line += (
                    f", with the earlier values of {format_count_with_noun(hidden_count, 'row')} since "
                    f"deleted or "
                    f"changed"
                )
            self.kept.append(line)
        return pinned_rows

    def _find_unused_excluded_rows(self, state: State) -> RowSet:
        """Return the excluded rows of `state` that no other state, pin or lag uses."""
        if OptionalContent.EXCLUDED in self._keep:
            return RowSet()
        rows = state.overlay.excluded - state.overlay.deleted - self._pinned_rows - self._lagged_rows
        source_rows = RowSet.from_mask(
            rows.to_mask(self._table.row_count)
        )  # Added rows belong to one state only.
        return rows - (source_rows - self._omittable_rows)

    def _add_excluded_rows_to_summary(self) -> None:
        kept_rows, dropped_rows = RowSet(), RowSet()
        for state in self._states:
            dropped_rows |= (rows := self._find_unused_excluded_rows(state))
            kept_rows |= state.overlay.excluded - state.overlay.deleted - rows
        if kept_rows:
            reason = (
                "" if OptionalContent.EXCLUDED in self._keep else ", which a scene, a pin or the model uses"
            )
            self.kept.append(
                f"{self._title}: {format_count_with_noun(kept_rows.row_count, 'excluded row')}{reason}"
            )
        if dropped_rows:
            self.dropped.append(
                f"{self._title}: {format_count_with_noun(dropped_rows.row_count, 'excluded row')}"
            )


def _find_excluded_rows_read_by_lags(state: State) -> RowSet:
    if not (state.model.has_lags_or_differences and state.overlay.excluded):
        return RowSet()
    table = get_edited_table(state)
    is_included = ~state.overlay.excluded.to_mask(table.row_count)
    return RowSet.from_mask(
        build_mask_of_rows_read_by_lags(table, state.model.required_column_names, is_included) & ~is_included
    )


def _clear_dropped_terms_of_selections(state: State) -> State:
    """Return `state` without the names of the terms that a selection dropped, which name unused columns."""

    def clear_dropped_terms(selection: TermSelection | None) -> TermSelection | None:
        return replace(selection, dropped_terms=()) if selection else None

    pins = tuple(replace(pin, term_selection=clear_dropped_terms(pin.term_selection)) for pin in state.pins)
    return replace(state, term_selection=clear_dropped_terms(state.term_selection), pins=pins)


def _is_row_label_column(column: Column) -> bool:
    return column.kind is ColumnKind.LABEL or column.is_identifier


def _list_required_columns(state: State) -> list[str]:
    names = [
        *state.required_column_names,
        *state.model.source_column_names,
        *(name for pin in state.pins for name in pin.fit.design.model.source_column_names),
    ]
    if state.model.has_lags_or_differences or state.covariance_options.kind is CovarianceKind.NEWEY_WEST:
        for table in filter(None, (get_edited_table(state), state.new_rows)):
            with contextlib.suppress(InputError):  # New rows that give their lags need no order.
                names += find_time_order(table).key_column_names
    for option, prefix in _COLUMN_OPTIONS.items():
        if (value := state.display.get_option(option)) and value.startswith(prefix):
            names.append(value.removeprefix(prefix))
    return names


def _build_no_dropped_column_predicate(
    kept_names: set[str], dropped_names: set[str]
) -> Callable[[str], bool]:
    """Return a predicate that rejects a term or an option value that mentions a dropped column."""

    def is_free_of_dropped_columns(text: str) -> bool:
        if not (candidates := [name for name in dropped_names if name in text]):
            return True
        # Longest first, so that a dropped “age” is not found inside a kept “age group”.
        names = sorted([*candidates, *(name for name in kept_names if name in text)], key=len, reverse=True)
        alternatives = "|".join(map(re.escape, names))
        pattern = rf"^\((?:Intercept|Noise)\)(?:$|:)|^@.*|(?<!\w)({alternatives})(?![\w(])(?:\[.*?\])?"
        return dropped_names.isdisjoint(re.findall(pattern, text))

    return is_free_of_dropped_columns
