"""Deserialisation of records and Parquet members to a State. All file content is validated."""

import json
from dataclasses import replace
from functools import cache, partial

import msgspec
import numpy as np

from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import Overlay
from core.data.readers import limits
from core.data.table import Table
from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method
from core.io.project import parquet_members, pinned_fits, records, settings
from core.io.project.models import parse_fraction_strings, unpack_model
from core.io.project.records import CorruptDocumentError
from core.model.design import MAX_MAGNITUDE
from core.model.spec import Model
from core.util.arrays import Progress, build_step_progress_callback
from core.workspace.state import DataSource, Parameters, PinnedModel, State, TermSelection

# Relative tolerance: exp and similar functions differ in their last digits between processors.
_REGENERATION_TOLERANCE = 1e-12


def unpack_document(body: bytes, read_member: parquet_members.MemberReader, progress: Progress) -> State:
    try:
        document = msgspec.convert(json.loads(body), records.Document)
    except (ValueError, RecursionError) as error:
        raise CorruptDocumentError(f"its JSON is invalid ({error})") from None
    for table in document.tables:
        limits.raise_if_table_too_large(table.name, table.row_count, len(table.columns))
    limits.raise_if_over_limit(
        "It", sum(t.row_count * len(t.columns) for t in document.tables), limits.MAX_CELLS, "cells"
    )
    unpacker = _Unpacker(document, read_member, progress)
    scenes = tuple(
        settings.unpack_scene(scene, unpacker.unpack_state(scene.state)) for scene in document.scenes
    )
    return replace(unpacker.unpack_state(document.state), scenes=scenes)


class _Unpacker:
    """Unpacks states so that data shared between scenes in the file is also shared in memory."""

    def __init__(
        self, document: records.Document, read_member: parquet_members.MemberReader, progress: Progress
    ) -> None:
        member_count, fit_count = (
            sum(len(t.values) + len(t.levels) for t in document.tables),
            len(document.fits),
        )
        step_count, read_count = member_count + fit_count + 1, 0

        def read_member_with_progress(name: str) -> bytes:
            nonlocal read_count
            progress((read_count if read_count < member_count else member_count + fit_count) / step_count)
            read_count += 1
            return read_member(name)

        self._unpack_rows = cache(partial(parquet_members.read_row_set_from_members, read_member=read_member))
        self._unpack_cells = cache(
            partial(parquet_members.read_edited_cells_from_members, read_member=read_member_with_progress)
        )
        self._unpack_data = cache(_unpack_generator_or_table)
        self._tables = [
            parquet_members.read_table_from_members(table, read_member_with_progress)
            for table in document.tables
        ]
        self._fits = [
            pinned_fits.refit_from_saved_record(
                fit,
                self._get_table_by_checked_index(fit.table_index),
                self._unpack_rows(fit.rows),
                build_step_progress_callback(progress, step, step_count),
            )
            for step, fit in enumerate(document.fits, member_count)
        ]

    def unpack_state(self, record: records.State) -> State:
        edits, display, table = (
            record.edits,
            record.display,
            self._get_table_by_checked_index(record.source.table_index),
        )
        overlay = Overlay(
            self._unpack_cells(edits.cells),
            edits.added_row_count,
            self._unpack_rows(edits.excluded),
            self._unpack_rows(edits.deleted),
        )
        model = unpack_model(record.model)
        _validate_model_and_cell_edits(table, overlay, model)
        errors = record.errors
        if errors.cluster_column is not None:
            table.get_column(errors.cluster_column)
        if any(pin.fit_index >= len(self._fits) for pin in record.pins):
            raise CorruptDocumentError("a pin has no fit")
        return State(
            self._unpack_data_source(record.source, table),
            model,
            overlay,
            _unpack_parameters(record.guess),
            frozenset(record.locks),
            record.pivot,
            CovarianceOptions(kind=errors.kind, lag=errors.lag, cluster_column=errors.cluster_column),
            Noise(kind=record.noise.kind, df=record.noise.df),
            Method(kind=record.method.kind, hyperparameter=record.method.hyperparameter),
            tuple(
                PinnedModel(pin.name, self._fits[pin.fit_index], _unpack_term_selection(pin.term_selection))
                for pin in record.pins
            ),
            settings.unpack_display(display, self._unpack_rows(display.selection)),
            None if record.new_rows is None else self._get_table_by_checked_index(record.new_rows),
            term_selection=_unpack_term_selection(record.term_selection),
        )

    def _unpack_data_source(self, record: records.Source, table: Table) -> DataSource:
        data = self._unpack_data(record.generator_parameters, table)
        options = settings.unpack_read_options(record.read_options)
        initial_guess = _unpack_parameters(record.initial_guess)
        return DataSource(data, record.origin, record.title, record.description, None, options, initial_guess)

    def _get_table_by_checked_index(self, index: int) -> Table:
        if index >= len(self._tables):
            raise CorruptDocumentError(f"it has no table {index}")
        return self._tables[index]


def _unpack_generator_or_table(
    record: records.GeneratorParameters | None, saved_table: Table
) -> Table | GeneratorParameters:
    """Return the generator parameters in `record`, or `saved_table` if `record` is None.

    If the parameters no longer reproduce `saved_table`, it is attached to them and takes precedence.
    """
    if record is None:
        return saved_table
    parameters = settings.unpack_generator_parameters(record)
    if not parameters.true_slopes_by_predictor or (
        parameters.row_count,
        len(parameters.true_slopes_by_predictor) + 1,
    ) != (
        saved_table.row_count,
        len(saved_table.columns),
    ):
        raise CorruptDocumentError("the generator parameters do not match their table")
    magnitudes = (parameters.intercept, *parameters.slopes, parameters.sigma, parameters.curvature)
    if max(map(abs, magnitudes)) > MAX_MAGNITUDE:
        raise CorruptDocumentError("a generator parameter is too large")
    is_reproduced = all(
        np.abs(generated.values - stored.values).max()
        <= _REGENERATION_TOLERANCE * np.abs(generated.values).max()
        for generated, stored in zip(generate_table(parameters).columns, saved_table.columns, strict=True)
    )
    return parameters if is_reproduced else replace(parameters, saved_sample=(parameters, saved_table))


def _unpack_term_selection(record: records.TermSelection | None) -> TermSelection | None:
    return TermSelection(record.dropped_terms, record.shows_inference) if record else None


def _unpack_parameters(record: records.Parameters | None) -> Parameters | None:
    return (
        Parameters(parse_fraction_strings(record.coefficients), record.sigma, record.follows_fit)
        if record
        else None
    )


def _validate_model_and_cell_edits(table: Table, overlay: Overlay, model: Model) -> None:
    row_count = table.row_count + overlay.added_count
    limits.raise_if_table_too_large(table.name, row_count, len(table.columns))
    for name in model.source_column_names:
        table.get_column(name)
    is_numeric = {column.name: column.is_numeric for column in table.columns}
    for row, name, value in overlay.cells:
        if row is None or not 0 <= row < row_count or name not in is_numeric:
            raise CorruptDocumentError(f"an edited cell of “{name}” is outside the table")
        is_empty = value != value
        if value is None or not (is_empty or is_numeric[name] != isinstance(value, str)):
            raise CorruptDocumentError(f"an edited cell of “{name}” is not of its column's type")
