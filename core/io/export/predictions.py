"""A batch of predictions as CSV, or as tab-separated text for the clipboard."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from core.data.table import Column
from core.io.delimited_text import MAX_CLIPBOARD_CELLS, iter_csv_chunks
from core.statistics.prediction.batch import BatchPrediction
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError


def iter_prediction_csv(
    batch: BatchPrediction, progress: Progress = ignore_progress, separator: str = ","
) -> Iterator[str]:
    """Yield chunks of CSV: the input columns, then the results at full precision. Infinity is left blank."""
    predictor = batch.predictor
    titles = (f"95% {kind} {bound}" for kind in ("confidence", "prediction") for bound in ("low", "high"))
    results = [
        Column(title, np.where(np.isfinite(values), values, np.nan), predictor.response_column.kind)
        for title, values in zip((predictor.prediction_title, *titles), batch.predictions.T, strict=True)
    ]
    results = results[:1] if predictor.fit_without_intervals else results
    # A column with a parse error would be written incorrectly.
    columns = [
        *(column for column in batch.table.columns if not column.parse_error),
        *results,
        batch.row_notes,
    ]

    def slice_columns_to_rows(rows: slice) -> list[Column]:
        return [replace(column, values=column.values[rows]) for column in columns]

    names = [column.name for column in columns]
    return iter_csv_chunks(names, batch.table.row_count, slice_columns_to_rows, progress, separator)


def format_predictions_as_tsv(batch: BatchPrediction, progress: Progress = ignore_progress) -> str:
    if batch.table.row_count * (len(batch.table.columns) + 6) > MAX_CLIPBOARD_CELLS:
        raise InputError(f"{batch.table.row_count:,} rows are too many for the clipboard. Save them instead.")
    return "".join(iter_prediction_csv(batch, progress, "\t"))
