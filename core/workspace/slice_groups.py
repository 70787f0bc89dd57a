"""The parts in which a model slice is drawn: one for each level of a category."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from core.data.table import Column
from core.model.design import Design
from core.util.arrays import Index, Matrix, Vector
from core.util.cache import LruCache

# The fraction of the distance between two levels of an axis that the groups at one level share.
_LEVEL_WIDTH = 0.8
# The fraction of its slot that a group fills.
_SLOT_FILL = 0.88
# The margin around a group's observations, as a fraction of the predictor's range.
_RANGE_MARGIN = 0.03
# The interval that jittered points cover, in half widths from the centre. The density takes the other half.
_JITTER_RANGE = (-0.85, -0.12)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class SliceGroup:
    # The level's name, and its index among the levels. Without groups, "" and None.
    name: str
    level_index: int | None
    # The value of the slice's `group_by`, or None if it has none.
    level: float | None
    # Where the group is drawn, as [piece, axis, (low, high)]. A category on an axis gives a piece per level.
    bounds: Matrix
    # The x values at which it is drawn, which every frame of a gesture requests again.
    x_grid_cache: LruCache[Matrix] = field(default_factory=lambda: LruCache(6))


@dataclass(frozen=True, eq=False)
class GroupLayout:
    """Positions the groups of a slice. Where an axis is a category, they stand side by side at each level."""

    design: Design
    axis_predictors: Sequence[Column]
    group_by: str

    @property
    def categorical_axis_indices(self) -> list[int]:
        categories = self.design.indicator_bases_by_predictor
        return [axis for axis, column in enumerate(self.axis_predictors) if column.name in categories]

    def build_groups(self, category: str, rows: Index) -> list[SliceGroup]:
        """Return a group for each level of `category`, or one if it is "". Each spans its part of `rows`."""
        if not category:
            return [SliceGroup("", None, None, self._compute_group_extents_on_axes(rows, 0, {}))]
        levels = self.design.indicator_bases_by_predictor[category]
        row_levels = self.design.columns[category].values[rows]
        return [
            SliceGroup(
                name,
                index,
                value if self.group_by else None,
                self._compute_group_extents_on_axes(rows[row_levels == value], index, {category: value}),
            )
            for index, (name, value) in enumerate(zip(levels.names, levels.values.tolist(), strict=True))
        ]

    def compute_dodge_and_jitter_offsets(self, axis: int, rows: Index, is_jittered: bool) -> Vector | float:
        """Return the displacement of the design's `rows` along `axis`. It is 0 unless that is a category."""
        if axis not in self.categorical_axis_indices:
            return 0.0
        level_indices = 0
        if self.group_by:
            levels = self.design.indicator_bases_by_predictor[self.group_by]
            level_indices = levels.find_nearest_level_indices(self.design.columns[self.group_by].values[rows])
        offsets, half_width = self._compute_dodge_offset_and_half_width(axis, level_indices)
        if not is_jittered:
            return offsets
        # A low-discrepancy sequence spreads the rows evenly, and identically in every frame.
        return offsets + half_width * np.interp(rows * _GOLDEN_RATIO % 1, [0, 1], _JITTER_RANGE)

    def _compute_dodge_offset_and_half_width(
        self, axis: int, level_indices: Index | int
    ) -> tuple[Vector | float, float]:
        """Return the offset from its level on `axis` of each group in `level_indices`, and the half width."""
        width = _LEVEL_WIDTH * compute_level_spacing(self.design, self.axis_predictors[axis])
        if not self.group_by or axis != self.categorical_axis_indices[0]:
            return 0.0, _SLOT_FILL * width / 2
        count = len(self.design.indicator_bases_by_predictor[self.group_by].values)
        return (level_indices - (count - 1) / 2) * width / count, _SLOT_FILL * width / count / 2

    def _compute_group_extents_on_axes(
        self, rows: Index, level_index: int, group_values: dict[str, float]
    ) -> Matrix:
        names = [self.axis_predictors[axis].name for axis in self.categorical_axis_indices]
        cell_indices = np.zeros(len(rows), dtype=np.intp)
        if not names:
            cells = np.empty((1, 0))
        elif len(names) == 1 and not self.group_by:
            # Every level has observations, though `rows` may be a sample that misses some.
            levels = self.design.indicator_bases_by_predictor[names[0]].values
            cells = np.reshape(group_values.get(names[0], levels), (-1, 1))
        else:
            row_cells = np.column_stack([self.design.columns[name].values[rows] for name in names])
            cells, cell_indices = np.unique(row_cells, axis=0, return_inverse=True)
        bounds = np.tile([-np.inf, np.inf], (len(cells), len(self.axis_predictors), 1))
        for axis, column in enumerate(self.axis_predictors):
            if column.name in names:
                offset, half_width = self._compute_dodge_offset_and_half_width(axis, level_index)
                bounds[:, axis] = cells[:, [names.index(column.name)]] + offset + [-half_width, half_width]
            elif self.group_by and len(rows) and (margin := _RANGE_MARGIN * np.ptp(column.min_and_max)):
                bounds[:, axis] = np.inf, -np.inf
                np.minimum.at(bounds[:, axis, 0], cell_indices, column.values[rows] - margin)
                np.maximum.at(bounds[:, axis, 1], cell_indices, column.values[rows] + margin)
        return bounds


def compute_level_spacing(design: Design, column: Column) -> float:
    """Return the least distance between two levels of the category `column` on an axis."""
    values = design.indicator_bases_by_predictor[column.name].values
    return float(np.diff(values).min()) if column.is_numeric and len(values) > 1 else 1.0
