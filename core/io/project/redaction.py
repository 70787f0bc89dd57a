"""Selection of what a saved file may contain: only values that a state, a scene or a pin shows.

A deleted row or an overwritten cell is stored as missing. Row indices and the list of edited cells do
not change, so neither do the folds and the sampled points.
"""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, reduce
from operator import and_

import numpy as np

from core.data.generator import GeneratorParameters, generate_table
from core.data.levels import convert_levels_to_series
from core.data.overlay import Overlay, RowSet
from core.data.table import Column, ColumnKind, Table
from core.io.project import pinned_fits
from core.io.project.table_filter import (
    TableFilter,
    build_used_level_mask,
    has_quotation_mark,
    remove_notes_from_description,
)
from core.io.project.term_names import (
    has_only_known_levels,
    remove_axis_limits_naming_columns,
    remove_disallowed_names_from_scene,
)
from core.model.derived import has_calendar_levels, list_derived_column_names, list_source_column_names
from core.model.design import Design
from core.util.arrays import Mask, Progress
from core.util.errors import InputError
from core.workspace.state import Scene, State


def group_states_by_source_data(document_state: State) -> dict[Table | GeneratorParameters, list[State]]:
    """Group the live state and those of its scenes by their source data."""
    groups: dict[Table | GeneratorParameters, list[State]] = {}
    for state in (document_state, *(scene.state for scene in document_state.scenes)):
        groups.setdefault(state.source.data, []).append(state)
    return groups


def select_columns_with_edits_applied(
    table: Table, overlay: Overlay, names: Iterable[str]
) -> dict[str, Column]:
    """Return the columns of `table` that are in `names`, with `overlay` applied."""
    name_set = set(names)
    if list_derived_column_names(name_set):
        edited_table, columns = overlay.apply_edits_to_table(table), {}
        for name in name_set:
            with contextlib.suppress(InputError):
                columns[name] = edited_table.get_column(name)
        return columns
    selected = Table("", tuple(column for column in table.columns if column.name in name_set))
    return {column.name: column for column in overlay.apply_edits_to_table(selected).columns}


def build_unchanged_pinned_row_mask(table: Table, overlay: Overlay, design: Design) -> Mask:
    """Return, for each row of `design`, whether the edited table still has its values."""
    columns = select_columns_with_edits_applied(table, overlay, design.columns)
    rows = design.to_table_row_indices(np.arange(design.row_count))
    is_match = (rows < table.row_count + overlay.added_count) & (len(columns) == len(design.columns))
    for name, column in columns.items():
        is_match[is_match] = column.values[rows[is_match]] == design.columns[name].values[is_match]
    return is_match


class DeletedDataRedactor:
    """Redacts one source table, the `states` that share it, and their pins."""

    def __init__(
        self, data: Table | GeneratorParameters, states: Sequence[State], progress: Progress
    ) -> None:
        self._data, self._progress = data, progress
        designs = dict.fromkeys(pin.fit.design for state in states for pin in state.pins)
        # Pins that are stored as rows of the source table, and so keep those cells in it.
        self.shared_designs = {
            design
            for design in designs
            if isinstance(data, Table) and pinned_fits.is_design_row_subset_of_table(data, design)
        }
        self._pinned_rows = {id(state): self._find_deleted_rows_needed_by_pins(state) for state in states}
        self._overlays = {id(state): self._blank_edits_of_deleted_rows(state) for state in states}
        self._typed_levels: dict[str, set[str]] = {}
        for overlay in self._overlays.values():
            for _, name, value in overlay.cells:
                if isinstance(value, str):
                    self._typed_levels.setdefault(name, set()).add(value)
        # Generated rows are determined by their parameters, which are visible.
        self.table_filter = TableFilter()
        if isinstance(data, Table):
            hidden_rows = self._find_rows_to_redact_by_column(data, states)
            self.table_filter = TableFilter(hidden_rows, self._find_unused_levels(data, hidden_rows, designs))

    def redact_state(self, state: State) -> State:
        """Return `state` without traces of hidden cells. Its table and pins are filtered when packed."""
        return self.redact_scene(Scene(state)).state

    def redact_scene(self, scene: Scene) -> Scene:
        state, overlay = scene.state, self._overlays[id(scene.state)]
        source = state.source
        if isinstance(self._data, Table) and self.table_filter.hidden_rows:
            about = remove_notes_from_description(
                source.description, filter(has_quotation_mark, self._data.notes)
            )
            source = replace(source, description=about)
        state = replace(state, source=source, overlay=overlay).with_display(
            fixed_predictor_values=self._renumber_fixed_predictor_levels(state)
        )
        # Such a title may name an omitted level, and the bounds of a category's axis are level codes.
        state = remove_axis_limits_naming_columns(state, self.table_filter.omitted_levels)
        scene = replace(scene, state=state)
        if not (overlay.cells or overlay.deleted):
            return scene

        @cache
        def list_levels_in_undeleted_rows(name: str) -> set[str]:
            column = select_columns_with_edits_applied(self._source_table, overlay, [name])[name]
            values = np.unique(column.values[~overlay.deleted.to_mask(len(column.values))])
            return set(map(column.format_value, values))

        return remove_disallowed_names_from_scene(
            scene, lambda text: has_only_known_levels(text, self._source_table, list_levels_in_undeleted_rows)
        )

    def build_pinned_fit_table_filter(self, design: Design) -> TableFilter:
        """Filter a pin's own table so that its level codes still match those of the source table."""
        source_columns = (
            {} if isinstance(self._data, GeneratorParameters) else {c.name: c for c in self._data.columns}
        )
        omitted_levels = {}
        for name, column in design.columns.items():
            if column.is_numeric or has_calendar_levels(name):
                continue
            (source_name,) = list_source_column_names([name])  # A lag has the levels of its source.
            is_kept = build_used_level_mask(column) | self._build_user_typed_level_mask(
                replace(column, name=source_name)
            )
            if source_name in source_columns and (
                shared_count := _count_shared_prefix_levels(source_columns[source_name], column)
            ):
                omitted = self.table_filter.omitted_levels.get(source_name, RowSet())
                is_kept[:shared_count] = ~omitted.to_mask(shared_count)
            if not is_kept.all():
                omitted_levels[name] = RowSet.from_mask(~is_kept)
        return TableFilter(omitted_levels=omitted_levels)

    @cached_property
    def _source_table(self) -> Table:
        return generate_table(self._data) if isinstance(self._data, GeneratorParameters) else self._data

    def _find_deleted_rows_needed_by_pins(self, state: State) -> dict[str, RowSet]:
        """Return, by column, the deleted rows that a pin was fitted to, which model comparison needs."""
        pinned_rows: dict[str, RowSet] = {}
        for pin in state.pins if state.overlay.deleted else ():
            self._progress(0.0)
            design = pin.fit.design
            rows = _get_table_rows_used_by_design(design) & state.overlay.deleted
            if rows and build_unchanged_pinned_row_mask(self._source_table, state.overlay, design).all():
                pinned_rows |= {name: pinned_rows.get(name, RowSet()) | rows for name in design.columns}
        return pinned_rows

    def _get_deleted_rows_unused_by_pins(self, state: State, name: str) -> RowSet:
        pinned_rows = self._pinned_rows[id(state)].get(name)
        return state.overlay.deleted - pinned_rows if pinned_rows else state.overlay.deleted

    def _blank_edits_of_deleted_rows(self, state: State) -> Overlay:
        overlay = state.overlay
        if not (overlay.deleted and overlay.cells):
            return overlay
        names = {name for _, name, _ in overlay.cells}
        hidden_rows = {name: self._get_deleted_rows_unused_by_pins(state, name) for name in names}
        cells = tuple(
            (row, name, math.nan if row in hidden_rows[name] else value) for row, name, value in overlay.cells
        )
        return replace(overlay, cells=cells)

    def _find_rows_to_redact_by_column(self, table: Table, states: Sequence[State]) -> dict[str, RowSet]:
        """Return, by column, the cells that every state has deleted or overwritten and no pin uses."""
        if not all(state.overlay.deleted or state.overlay.cells for state in states):
            return {}
        edited_rows = [_group_edited_rows_by_column(state.overlay) for state in states]
        table_rows = RowSet.from_mask(np.ones(table.row_count, dtype=bool))
        deleted_rows = reduce(and_, (state.overlay.deleted for state in states), table_rows)
        hidden_rows = dict.fromkeys((column.name for column in table.columns), deleted_rows)
        for name in hidden_rows.keys() & set().union(*edited_rows, *self._pinned_rows.values()):
            self._progress(0.0)
            per_state = (
                self._get_deleted_rows_unused_by_pins(state, name) | edited.get(name, RowSet())
                for state, edited in zip(states, edited_rows, strict=True)
            )
            hidden_rows[name] = reduce(and_, per_state, table_rows)
        for design in self.shared_designs:
            pinned_rows = _get_table_rows_used_by_design(design)
            for name in design.columns:
                hidden_rows[name] -= pinned_rows
        return {name: rows for name, rows in hidden_rows.items() if rows}

    def _find_unused_levels(
        self, table: Table, hidden_rows: dict[str, RowSet], designs: Iterable[Design]
    ) -> dict[str, RowSet]:
        unused_levels = {}
        for column in (column for column in table.columns if not column.is_numeric):
            self._progress(0.0)
            is_used = build_used_level_mask(column, hidden_rows.get(column.name))
            if column.kind is not ColumnKind.LABEL:  # A typed label never reuses a level.
                is_used |= self._build_user_typed_level_mask(column)
            for pinned_column in (c for design in designs for c in design.columns.values()):
                if list_source_column_names([pinned_column.name]) == [column.name] and (
                    shared_count := _count_shared_prefix_levels(column, pinned_column)
                ):
                    is_used[:shared_count] |= build_used_level_mask(pinned_column)[:shared_count]
            if not is_used.all():
                unused_levels[column.name] = RowSet.from_mask(~is_used)
        return unused_levels

    def _build_user_typed_level_mask(self, column: Column) -> Mask:
        if texts := self._typed_levels.get(column.name):
            return convert_levels_to_series(column.levels).is_in(list(texts)).to_numpy()
        return np.zeros(len(column.levels), dtype=bool)

    def _renumber_fixed_predictor_levels(self, state: State) -> dict[str, float]:
        """Return the fixed predictor values, with level codes renumbered after levels are omitted."""
        fixed_values, overlay = dict(state.display.fixed_predictor_values), self._overlays[id(state)]
        if isinstance(self._data, GeneratorParameters) or not (
            self.table_filter.omitted_levels or overlay.deleted
        ):
            return fixed_values
        for column in self._data.columns:
            if column.is_numeric or column.name not in fixed_values:
                continue
            filtered = replace(column, levels=self.table_filter.list_retained_levels(column))
            old_levels = state.overlay.apply_edits_to_table(Table("", (column,))).columns[0].levels
            new_levels = overlay.apply_edits_to_table(Table("", (filtered,))).columns[0].levels
            old_code = round(fixed_values.pop(column.name))
            level = old_levels[min(max(old_code, 0), len(old_levels) - 1)] if old_levels else None
            if (new_code := convert_levels_to_series(new_levels).index_of(level)) is not None:
                fixed_values[column.name] = float(new_code)
        return fixed_values


def _get_table_rows_used_by_design(design: Design) -> RowSet:
    return pinned_fits.get_used_rows_or_empty_if_all(design) or RowSet.from_mask(
        np.ones(design.row_count, dtype=bool)
    )


def _group_edited_rows_by_column(overlay: Overlay) -> dict[str, RowSet]:
    rows_by_name: dict[str, list[int]] = {}
    for row, name, _ in overlay.cells:
        rows_by_name.setdefault(name, []).append(row)
    return {name: RowSet().with_rows_added_or_removed(rows) for name, rows in rows_by_name.items()}


def _count_shared_prefix_levels(first: Column, second: Column) -> int:
    """Return the length of the shorter list of levels if it is a prefix of the other, else 0."""
    count = min(len(first.levels), len(second.levels))
    return (
        count
        if convert_levels_to_series(first.levels)
        .head(count)
        .equals(convert_levels_to_series(second.levels).head(count))
        else 0
    )
