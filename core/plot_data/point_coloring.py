"""The assignment of rows to colours by the values of a column."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from core.data.table import Column, ColumnKind
from core.model.basis import subsample_values
from core.util.arrays import Index
from core.workspace.analysis import Analysis
from core.workspace.model_slice import MAX_LEVEL_LINES, ModelSlice
from core.workspace.snapshot import Snapshot

RAMP_STEP_COUNT = 9


@dataclass(frozen=True)
class PointColoring:
    """Gives each row a code: the index of its level, or its step on a ramp.

    The last code is for a missing value or a level that has no colour of its own.
    """

    column: Column
    # For levels, their values. For a ramp, the values at equal steps along it. Both ascend.
    values: tuple[float, ...]
    # Empty for a ramp.
    level_names: tuple[str, ...]
    # The name of the last code, or "" if no fitted row has it.
    remainder_name: str = ""

    @property
    def is_continuous_color_ramp(self) -> bool:
        return self.column.is_numeric and not self.level_names

    @property
    def color_count_including_remainder(self) -> int:
        return 1 + (RAMP_STEP_COUNT if self.is_continuous_color_ramp else len(self.values))

    def compute_color_index_per_row(self, table_rows: Index | slice) -> Index:
        values, remainder = self.column.values[table_rows], self.color_count_including_remainder - 1
        if not self.values:
            return np.full(len(values), remainder)
        if self.is_continuous_color_ramp:
            steps = np.interp(values, self.values, np.linspace(0, remainder - 1, len(self.values)))
            return np.where(np.isfinite(values), np.rint(steps), remainder).astype(np.intp)
        indices = np.minimum(np.searchsorted(self.values, values), remainder - 1)
        return np.where(np.take(self.values, indices) == values, indices, remainder)

    def format_ramp_labels(self) -> list[str]:
        """Return the values at the start, the middle and the end of the ramp."""
        values = np.interp([0, 0.5, 1], np.linspace(0, 1, len(self.values)), self.values)
        return [
            self.column.format_value(round(value) if self._is_date_range_over_three_days else value, 3)
            for value in values
        ]

    @property
    def _is_date_range_over_three_days(self) -> bool:
        return self.column.kind is ColumnKind.DATE and self.values[-1] - self.values[0] > 3


def choose_point_coloring(snapshot: Snapshot, model_slice: ModelSlice) -> PointColoring | None:
    """Return the colouring by the user's column, or by default by the category of `model_slice`'s groups."""
    if not (name := snapshot.get_color_column_name(model_slice)):
        return None
    column = snapshot.table.get_column(name)
    levels = model_slice.design.indicator_bases_by_predictor.get(name)
    if levels and len(levels.values) <= MAX_LEVEL_LINES:
        return PointColoring(column, tuple(levels.values.tolist()), levels.names)
    coloring = snapshot.analysis.result_cache.get_or_compute(
        ("point coloring", name), partial(_build_coloring_from_fitted_rows, snapshot.analysis, column)
    )
    assert isinstance(coloring, PointColoring)
    return coloring


def _build_coloring_from_fitted_rows(analysis: Analysis, column: Column) -> PointColoring:
    """Return a colouring that covers every fitted row, because a sample may miss a rare value."""
    design = analysis.least_squares.design
    values = column.values if design.table_rows is None else column.values[design.table_rows]
    is_finite = np.isfinite(values)
    remainder_names = [] if is_finite.all() else ["missing"]
    finite = values[is_finite] if remainder_names else values
    if not len(finite):
        kept, has_levels = finite, False
    elif column.is_numeric:
        low, high = finite.min(), finite.max()
        has_levels = bool(low < high and ((finite == low) | (finite == high)).all())
        # Equal steps in rank, so that a skewed column uses the whole ramp.
        fractions = np.linspace(0, 1, RAMP_STEP_COUNT)
        quantiles = np.quantile(subsample_values(finite), fractions, method="nearest")
        kept = np.unique([low, *quantiles[1:-1], high])
    else:
        counts, has_levels = np.bincount(finite.astype(np.intp)), True
        codes = np.flatnonzero(counts)
        if len(codes) > MAX_LEVEL_LINES:
            codes = np.sort(np.argsort(-counts, kind="stable")[: MAX_LEVEL_LINES - 1])
            remainder_names.insert(0, "other")
        kept = codes.astype(float)
    names = tuple(map(column.format_value, kept)) if has_levels else ()
    return PointColoring(column, tuple(map(float, kept)), names, " or ".join(remainder_names).capitalize())
