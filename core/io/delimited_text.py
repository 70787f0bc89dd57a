"""Table rows as delimited text for spreadsheets. It needs polars, so it is imported lazily."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from core.data.levels import convert_levels_to_series
from core.data.table import Column, ColumnKind
from core.plot_data.table.fields import (
    DisplayedSnapshot,
    build_field_column,
    format_field_title,
    list_table_view_columns,
)
from core.util.arrays import Index, Progress, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun

MAX_CLIPBOARD_CELLS = 5_000_000
_CELLS_PER_CHUNK = 100_000


def format_table_rows_as_tsv(
    snapshot: DisplayedSnapshot, rows: Index, progress: Progress = ignore_progress
) -> str:
    """Return a header line and `rows` at full precision. Raise InputError above `MAX_CLIPBOARD_CELLS`."""
    fields = list_table_view_columns(snapshot)
    if len(rows) * len(fields) > MAX_CLIPBOARD_CELLS:
        row_limit = format_count_with_noun(MAX_CLIPBOARD_CELLS // len(fields), "row")
        raise InputError(f"{len(rows):,} rows are too many for the clipboard. Select at most {row_limit}.")
    titles = escape_spreadsheet_formulas(pl.Series([format_field_title(snapshot, field) for field in fields]))
    columns = {}
    for index, field in enumerate(fields):
        columns[str(index)] = pl.concat(
            [titles[index : index + 1], format_column_cells(build_field_column(snapshot, field, rows))]
        )
        progress(index / len(fields))
    return pl.DataFrame(columns).write_csv(separator="\t", include_header=False)


def iter_csv_chunks(
    titles: Sequence[str],
    row_count: int,
    slice_columns: Callable[[slice], Sequence[Column]],
    progress: Progress = ignore_progress,
    separator: str = ",",
) -> Iterator[str]:
    """Yield a header line, then CSV in chunks of rows, so that the full text is never in memory."""
    header = pl.DataFrame([escape_spreadsheet_formulas(pl.Series(titles)).to_list()], orient="row")
    yield header.write_csv(separator=separator, include_header=False)
    rows_per_chunk = _CELLS_PER_CHUNK // len(titles) + 1
    for start in range(0, row_count, rows_per_chunk):
        progress(start / row_count)
        columns = slice_columns(slice(start, min(start + rows_per_chunk, row_count)))
        frame = pl.DataFrame(
            {str(index): format_column_cells(column) for index, column in enumerate(columns)}
        )
        yield frame.write_csv(separator=separator, include_header=False)


def format_column_cells(column: Column) -> pl.Series:
    """Return the values of `column` as strings, with null for a missing value."""
    values = pl.Series(column.values, nan_to_null=True)
    if column.kind is ColumnKind.NUMBER:
        return values.cast(pl.String).str.strip_suffix(".0")
    if column.kind is ColumnKind.DATE:
        timestamps = ((values * 86_400).round() * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
        return timestamps.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    return escape_spreadsheet_formulas(convert_levels_to_series(column.levels).gather(values.cast(pl.UInt32)))


def escape_spreadsheet_formulas(texts: pl.Series) -> pl.Series:
    """Return `texts` with an apostrophe before each that a spreadsheet would evaluate as a formula.

    Line breaks and control characters become spaces, so that each text occupies one cell.
    """
    return texts.str.replace_all(r"[\p{Cc}\p{Zl}\p{Zp}]+", " ").str.replace(
        r"""^[\s"]*[-=+@＝＋－＠]""", "'${0}"
    )
