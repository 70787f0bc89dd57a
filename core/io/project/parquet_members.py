"""Parquet archive members for row-sized data, chunked so that a job can be cancelled between them."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from core.data.overlay import RowSet
from core.data.readers import limits
from core.data.readers.categories import LazyStrings
from core.data.table import Column, Table
from core.io.project import records
from core.io.project.records import CorruptDocumentError

# Store a member and return its name; return a member's content by name.
type MemberWriter = Callable[[bytes], str]
type MemberReader = Callable[[str], bytes]
type EditedCells = tuple[tuple[int, str, float | str], ...]

_CELLS_PER_CHUNK, _RECORDS_PER_CHUNK, _MIN_CHUNK_ROWS = 2_000_000, 50_000, 1_000
_MAX_TUPLE_LEVELS = 10_000
_CELLS_SCHEMA = pl.Schema({"row": pl.Int64, "column": pl.String, "number": pl.Float64, "text": pl.String})
_LEVELS_SCHEMA, _ROWS_SCHEMA = pl.Schema({"level": pl.String}), pl.Schema({"member": pl.Boolean})


def write_table_and_build_record(
    table: Table, write_member: MemberWriter, on_cells_written: Callable[[int], None]
) -> records.Table:
    """Write `table` and return its record. `on_cells_written` receives each chunk's cell count."""
    value_members, chunk_rows = [], max(_MIN_CHUNK_ROWS, _CELLS_PER_CHUNK // max(len(table.columns), 1))
    for start in range(0, table.row_count, chunk_rows):
        chunk = {str(j): column.values[start : start + chunk_rows] for j, column in enumerate(table.columns)}
        frame = pl.DataFrame(chunk, _build_float_schema(len(chunk)))
        value_members.append(write_member(_encode_parquet(frame)))
        on_cells_written(frame.height * frame.width)
    levels = [chunk for column in table.columns for chunk in _iter_category_level_chunks(column.levels)]
    columns = tuple(
        records.Column(
            c.name,
            c.kind,
            len(c.levels),
            c.unit,
            bool(c.is_identifier),
            str(c.parse_error),
            c.is_hidden,
            c.missing_codes,
        )
        for c in table.columns
    )
    level_frames = pl.concat(levels).to_frame("level").iter_slices(10 * _RECORDS_PER_CHUNK) if levels else ()
    notes = tuple(map(str, table.notes))
    return records.Table(
        table.name,
        notes,
        table.row_count,
        columns,
        tuple(value_members),
        _write_frames_as_parquet(level_frames, write_member),
    )


def read_table_from_members(record: records.Table, read_member: MemberReader) -> Table:
    # Columns are rows of one array, since 100,000 separate arrays would each occupy a memory page.
    block, row_offset = np.empty((len(record.columns), record.row_count)), 0
    for frame in _iter_validated_parquet_frames(
        record.values, read_member, _build_float_schema(len(record.columns)), record.row_count
    ):
        for values, series in zip(block, frame, strict=True):
            values[row_offset : row_offset + frame.height] = series.to_numpy()
        row_offset += frame.height
    level_offsets = list(accumulate((column.level_count for column in record.columns), initial=0))
    texts = pl.concat(
        [
            _LEVELS_SCHEMA.to_frame(),
            *_iter_validated_parquet_frames(record.levels, read_member, _LEVELS_SCHEMA, level_offsets[-1]),
        ]
    )["level"]
    if row_offset != record.row_count or len(texts) != level_offsets[-1] or texts.has_nulls():
        raise CorruptDocumentError(f"some of {record.name} is missing")
    columns = []
    for column_record, values, start in zip(record.columns, block, level_offsets, strict=False):
        level_texts = texts.slice(start, column_record.level_count)
        levels = (
            tuple(level_texts) if column_record.level_count < _MAX_TUPLE_LEVELS else LazyStrings(level_texts)
        )
        column = Column(
            column_record.name,
            values,
            column_record.kind,
            levels,
            column_record.unit,
            column_record.is_identifier,
            column_record.parse_error,
            is_hidden=column_record.is_hidden,
            missing_codes=column_record.missing_codes,
        )
        if (
            not column.is_numeric
            and ((values < 0) | (values >= column_record.level_count) | (values > np.floor(values))).any()
        ):
            raise CorruptDocumentError(f"“{column_record.name}” has a cell that is none of its levels")
        columns.append(column)
    return Table(record.name, tuple(columns), record.notes)


def write_row_set_members(rows: RowSet, write_member: MemberWriter) -> records.MemberNames:
    return _write_frames_as_parquet(
        [pl.DataFrame({"member": rows.to_mask(8 * len(rows.bits))})] if rows else [], write_member
    )


def read_row_set_from_members(member_names: records.MemberNames, read_member: MemberReader) -> RowSet:
    masks = [
        frame["member"].fill_null(False).to_numpy()
        for frame in _iter_validated_parquet_frames(member_names, read_member, _ROWS_SCHEMA, limits.MAX_ROWS)
    ]
    return RowSet.from_mask(np.concatenate(masks)) if masks else RowSet()


def write_edited_cell_members(cells: EditedCells, write_member: MemberWriter) -> records.MemberNames:
    def build_edited_cells_frame(start: int) -> pl.DataFrame:
        chunk = cells[start : start + _RECORDS_PER_CHUNK]
        columns: list[list[Any]] = [
            [int(row) for row, _, _ in chunk],
            [name for _, name, _ in chunk],
            [None if isinstance(value, str) else float(value) for _, _, value in chunk],
            [value if isinstance(value, str) else None for _, _, value in chunk],
        ]
        return pl.DataFrame(columns, _CELLS_SCHEMA, orient="col")

    return _write_frames_as_parquet(
        map(build_edited_cells_frame, range(0, len(cells), _RECORDS_PER_CHUNK)), write_member
    )


def read_edited_cells_from_members(
    member_names: records.MemberNames, read_member: MemberReader
) -> EditedCells:
    return tuple(
        (row, name, number if text is None else text)
        for frame in _iter_validated_parquet_frames(member_names, read_member, _CELLS_SCHEMA, limits.MAX_ROWS)
        for row, name, number, text in frame.iter_rows()
    )


def _build_float_schema(column_count: int) -> pl.Schema:
    return pl.Schema({str(j): pl.Float64 for j in range(column_count)})


def _iter_category_level_chunks(levels: Sequence[str]) -> Iterator[pl.Series]:
    if isinstance(levels, LazyStrings):
        yield levels.cells.cast(pl.String)
    else:
        for start in range(0, len(levels), _RECORDS_PER_CHUNK):
            yield pl.Series(list(levels[start : start + _RECORDS_PER_CHUNK]), dtype=pl.String)


def _write_frames_as_parquet(
    frames: Iterable[pl.DataFrame], write_member: MemberWriter
) -> records.MemberNames:
    return tuple(write_member(_encode_parquet(frame)) for frame in frames)


def _encode_parquet(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.rechunk().write_parquet(file, compression="zstd", compression_level=1, statistics=False)
    return file.getvalue()


def _iter_validated_parquet_frames(
    member_names: records.MemberNames, read_member: MemberReader, schema: pl.Schema, max_rows: int
) -> Iterator[pl.DataFrame]:
    """Yield each member as a frame, after validating its row count and schema without decoding it."""
    for name in member_names:
        try:
            scan = pl.scan_parquet(read_member(name))
            max_rows -= scan.select(pl.len()).collect().item()
            if max_rows < 0 or scan.collect_schema() != schema:
                raise CorruptDocumentError(f"{name} has an unexpected row count or schema")
            yield scan.collect()
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            raise CorruptDocumentError(f"{name} is not a Parquet file that can be read") from None
