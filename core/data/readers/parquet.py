"""Reads a Parquet file."""

import polars as pl
import polars.selectors as cs

from core.data.readers import limits
from core.data.readers.frame import DataFrameSource
from core.data.readers.phrases import quote_and_truncate
from core.util.errors import InputError

_READABLE = cs.numeric() | cs.temporal() | cs.string(include_categorical=True) | cs.enum() | cs.boolean()


def read_parquet_into_row_source(data: bytes, name: str) -> tuple[DataFrameSource, list[str]]:
    """Return the source for the Parquet `data`, and the import notes."""
    try:
        scan = pl.scan_parquet(data)
        names = scan.collect_schema().names()
        limits.raise_if_table_too_large(name, int(scan.select(pl.len()).collect().item()), len(names))
        frame = scan.select(_READABLE).with_columns(
            cs.decimal().cast(pl.Float64),
            cs.duration().dt.total_microseconds() / 86_400e6,
            cs.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None),
        )
        source = DataFrameSource(frame.collect(), name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is a damaged Parquet file ({cause}).") from None
    skipped = sorted(set(names) - set(source.names))
    return source, [
        f"Skipped column {quote_and_truncate(column)}: it holds no numbers, dates or text."
        for column in skipped
    ]
