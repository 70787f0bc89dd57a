"""Time series for tests, as pandas frames and as Plumbline's tables and states."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.data.overlay import Overlay, RowSet
from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, ColumnKind, Table
from core.workspace.initial_state import ModelOptions, create_state_from_table


def generate_series(row_count=60, frequency="MS"):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "date": pd.date_range("1967-03-01", periods=row_count, freq=frequency),
            "x": rng.normal(size=row_count).cumsum(),
            "y": np.exp(rng.normal(size=row_count).cumsum() / 5),
        }
    )


def convert_to_table(frame):
    def convert_column(name, series):
        if series.dtype.kind == "M":
            days = (series - pd.Timestamp(0)) / pd.Timedelta(days=1)
            return Column(name, days.to_numpy(float), ColumnKind.DATE)
        if series.dtype.kind in "if":
            return Column(name, series.to_numpy(float))
        codes, levels = pd.factorize(series)
        return Column(name, codes.astype(float), ColumnKind.CATEGORY, tuple(levels))

    return Table("series", tuple(convert_column(*item) for item in frame.items()))


def make_series_state(formula, frame, excluded=(), deleted=()):
    reading = ReadResult(convert_to_table(frame), DEFAULT_READ_OPTIONS)
    overlay = Overlay(
        excluded=RowSet().with_rows_added_or_removed(excluded),
        deleted=RowSet().with_rows_added_or_removed(deleted),
    )
    return replace(create_state_from_table(reading, None, ModelOptions(formula=formula)), overlay=overlay)
