"""Serialisation of a State to records and Parquet members."""

import hashlib
import json
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import RowSet
from core.data.table import Table
from core.estimators.fit.result import Fit
from core.io.project import parquet_members, pinned_fits, records, settings
from core.io.project.models import format_fractions_as_strings, pack_model
from core.io.project.redaction import DeletedDataRedactor, group_states_by_source_data
from core.io.project.table_filter import TableFilter
from core.model.design import Design
from core.util.arrays import Progress
from core.workspace.state import DataSource, Parameters, State, TermSelection

_BLOCK_CELLS, _MIN_BLOCK_ROWS = 2_000_000, 1_000


class DocumentPacker:
    """Serialises States. Members are named by content hash, so each save writes only new ones."""

    def __init__(self, write_member: Callable[[str, bytes], None]) -> None:
        self._write_member = write_member
        self.written_members: set[str] = set()
        self._cache: dict[Hashable, tuple[object, Any]] = {}

    def write_members_and_encode_json_body(self, state: State, progress: Progress) -> bytes:
        """Write the Parquet members of `state`, and return the JSON body that refers to them."""
        self._previous_cache, self._cache = self._cache, {}
        self._tables: dict[records.Table, int] = {}
        self._table_indices: dict[Hashable, int] = {}
        self._fits: dict[tuple[Fit, int], tuple[int, records.Fit]] = {}
        groups = group_states_by_source_data(state)
        self._progress, self._packed_cell_count = progress, 0
        self._total_cell_count = 1 + sum(data.row_count * _count_columns(data) for data in groups)
        self._redactors = {
            data: DeletedDataRedactor(data, states, progress) for data, states in groups.items()
        }
        live_state = self._pack_state(self._redactors[state.source.data].redact_state(state))
        redacted_scenes = (self._redactors[s.state.source.data].redact_scene(s) for s in state.scenes)
        scenes = tuple(settings.pack_scene(scene, self._pack_state(scene.state)) for scene in redacted_scenes)
        fits = tuple(record for _, record in self._fits.values())
        document = records.Document(live_state, scenes, tuple(self._tables), fits)
        self._previous_cache, self._redactors, self._fits, self._table_indices = {}, {}, {}, {}
        json_data = msgspec.to_builtins(document, enc_hook=_convert_to_builtin_type)
        # Validate first, so that an unreadable document never replaces a readable one.
        msgspec.convert(json_data, records.Document)
        # msgspec's encoder rejects the surrogate escapes that a file name may contain.
        return json.dumps(json_data, ensure_ascii=False, indent=1).encode(errors="backslashreplace")

    def _pack_state(self, state: State) -> records.State:
        overlay, display = state.overlay, state.display
        errors = state.covariance_options
        cells = self._get_or_compute_cached(
            id(overlay.cells),
            overlay.cells,
            lambda: parquet_members.write_edited_cell_members(
                overlay.cells, self._write_member_named_by_hash
            ),
        )
        return records.State(
            self._pack_data_source(state.source),
            pack_model(state.model),
            records.Edits(
                cells,
                overlay.added_count,
                self._write_row_set_member_cached(overlay.excluded),
                self._write_row_set_member_cached(overlay.deleted),
            ),
            _pack_parameters(state.guess),
            tuple(sorted(state.locks)),
            state.pivot,
            records.Errors(kind=errors.kind, lag=errors.lag, cluster_column=errors.cluster_column),
            records.Noise(kind=state.noise.kind, df=state.noise.df),
            records.Method(kind=state.method.kind, hyperparameter=state.method.hyperparameter),
            tuple(
                records.Pin(
                    name=pin.name,
                    fit_index=self._pack_pinned_fit_and_get_index(pin.fit, state.source.data),
                    term_selection=_pack_term_selection(pin.term_selection),
                )
                for pin in state.pins
            ),
            settings.pack_display(display, self._write_row_set_member_cached(display.selection)),
            None
            if state.new_rows is None
            else self._pack_table_and_get_index(state.new_rows, state.new_rows, TableFilter()),
            _pack_term_selection(state.term_selection),
        )

    def _pack_data_source(self, source: DataSource) -> records.Source:
        data, path = source.data, source.path
        return records.Source(
            self._pack_source_table_and_get_index(data),
            settings.pack_generator_parameters(data) if isinstance(data, GeneratorParameters) else None,
            source.origin,
            source.title,
            # The full path is private to this machine, so only the file name is stored.
            source.description.replace(str(path), path.name) if path else source.description,
            settings.pack_read_options(source.options),
            _pack_parameters(source.initial_guess),
        )

    def _pack_source_table_and_get_index(self, data: Table | GeneratorParameters) -> int:
        if isinstance(data, Table):
            return self._pack_table_and_get_index(data, data, self._redactors[data].table_filter)

        record = self._get_or_compute_cached(
            data,
            data,
            lambda: parquet_members.write_table_and_build_record(
                generate_table(data), self._write_member_named_by_hash, self._advance_progress
            ),
        )
        return self._tables.setdefault(record, len(self._tables))

    def _pack_table_and_get_index(self, owner: Hashable, table: Table, table_filter: TableFilter) -> int:
        """Pack `table` and return its index. `owner` identifies its unfiltered content between saves."""

        def write_redacted_row_block(rows: slice) -> records.MemberNames:
            return parquet_members.write_table_and_build_record(
                table_filter.redact_row_block(table, rows),
                self._write_member_named_by_hash,
                self._advance_progress,
            ).values

        def pack_redacted_table_metadata() -> records.Table:
            return parquet_members.write_table_and_build_record(
                table_filter.redact_table_metadata(table),
                self._write_member_named_by_hash,
                self._advance_progress,
            )

        key = owner, tuple(table_filter.hidden_rows.items()), table_filter.metadata_cache_key
        if key not in self._table_indices:
            values: list[str] = []
            # Each block is cached, so that an autosave encodes only the block that an edit changes.
            rows_per_block = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // max(len(table.columns), 1))
            for start in range(0, table.row_count, rows_per_block):
                rows = slice(start, start + rows_per_block)
                values += self._get_or_compute_cached(
                    (owner, start, table_filter.build_row_block_cache_key(rows)),
                    owner,
                    partial(write_redacted_row_block, rows),
                )
            metadata = self._get_or_compute_cached(
                (owner, table_filter.metadata_cache_key), owner, pack_redacted_table_metadata
            )
            record = msgspec.structs.replace(metadata, row_count=table.row_count, values=tuple(values))
            self._table_indices[key] = self._tables.setdefault(record, len(self._tables))
        return self._table_indices[key]

    def _pack_pinned_fit_and_get_index(self, fit: Fit, data: Table | GeneratorParameters) -> int:
        """Return the fit's index. `data` is the source data of the state that has pinned it."""
        design, redactor = fit.design, self._redactors[data]
        if is_row_subset := design not in redactor.shared_designs:
            table = Table("A pinned model's rows", tuple(design.columns.values()))
            table_index = self._pack_table_and_get_index(
                design, table, redactor.build_pinned_fit_table_filter(design)
            )
        else:
            table_index = self._pack_source_table_and_get_index(data)
        if (fit, table_index) not in self._fits:
            self._fits[fit, table_index] = (
                len(self._fits),
                records.Fit(
                    pack_model(design.model),
                    table_index,
                    is_row_subset,
                    self._write_row_set_member_cached(
                        self._get_or_compute_cached(
                            design, design, lambda: pinned_fits.get_used_rows_or_empty_if_all(design)
                        )
                    ),
                    _list_omissions_without_cluster_name(design),
                    pinned_fits.get_basis_knots_or_centers(design),
                    format_fractions_as_strings(fit.fixed_parameters),
                ),
            )
        return self._fits[fit, table_index][0]

    def _write_row_set_member_cached(self, rows: RowSet) -> records.MemberNames:
        return self._get_or_compute_cached(
            rows, rows, lambda: parquet_members.write_row_set_members(rows, self._write_member_named_by_hash)
        )

    def _get_or_compute_cached[Value](
        self, key: Hashable, owner: object, compute: Callable[[], Value]
    ) -> Value:
        """Return the value cached under `key` by this save or the last one, or else `compute()`.

        The cache keeps `owner` alive, so that a key made from its `id` cannot be reused.
        """
        if key not in self._cache:
            self._cache[key] = self._previous_cache.get(key) or (owner, compute())
        value: Value = self._cache[key][1]
        return value

    def _write_member_named_by_hash(self, content: bytes) -> str:
        self._advance_progress(0)
        name = f"{hashlib.sha256(content).hexdigest()[:24]}.parquet"
        if name not in self.written_members:
            self._write_member(name, content)
            self.written_members.add(name)
        return name

    def _advance_progress(self, cell_count: int) -> None:
        self._packed_cell_count += cell_count
        self._progress(min(self._packed_cell_count / self._total_cell_count, 1.0))


def _count_columns(data: Table | GeneratorParameters) -> int:
    return len(data.columns) if isinstance(data, Table) else len(data.true_slopes_by_predictor) + 1


def _pack_term_selection(selection: TermSelection | None) -> records.TermSelection | None:
    return records.TermSelection(selection.dropped_terms, selection.shows_inference) if selection else None


def _list_omissions_without_cluster_name(design: Design) -> tuple[tuple[str, int], ...]:
    """Return the omitted row counts without the cluster column's name, since a shared copy may drop it."""
    column = design.cluster_column
    cluster_cause = f"with no {column.name}" if column and column.name not in design.columns else None
    return tuple(
        ("with no cluster" if cause == cluster_cause else cause, count)
        for cause, count in design.omitted_counts
    )


def _pack_parameters(parameters: Parameters | None) -> records.Parameters | None:
    return (
        records.Parameters(
            format_fractions_as_strings(parameters.coefficients),
            parameters.sigma,
            parameters.follows_best_fit,
        )
        if parameters
        else None
    )


def _convert_to_builtin_type(value: object) -> object:
    """Convert a numpy scalar or a str subclass to its built-in type."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        return str(value)
    raise NotImplementedError(type(value))
