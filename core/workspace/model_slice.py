"""The model as a function of one or two predictors, with the others fixed."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.data.table import Column
from core.estimators.fit.scale import NoiseScale
from core.model.basis import subsample_values
from core.model.design import Design
from core.model.expression import ColumnReference, iter_column_names
from core.util.arrays import Index, Matrix, Vector
from core.util.cache import LruCache
from core.workspace.slice_groups import GroupLayout, SliceGroup

MAX_LEVEL_LINES = 8
_MAX_CANDIDATES = 20


@dataclass(frozen=True, eq=False)
class ModelSlice:
    design: Design
    axis_predictors: tuple[Column, ...]
    fixed_predictor_values: Mapping[str, float]
    # The rows that are drawn.
    rows: Index
    # A category that is not fixed, but has a line for each level.
    group_by: str = ""

    @cached_property
    def plotted_predictor_values(self) -> Matrix:
        """The values at the plotted rows, with a column for each of `axis_predictors`."""
        return np.column_stack([column.values[self.rows] for column in self.axis_predictors])

    @cached_property
    def is_linear_in_axis_predictors(self) -> bool:
        """Whether the mean is linear in `axis_predictors`: a line or a plane."""
        names = {column.name for column in self.axis_predictors}
        for j in {j for name in names for j in self.design.coefficient_indices_by_predictor.get(name, ())}:
            feature = self.design.features[j]
            powers = [(base, power) for base, power in feature.powers if names & set(iter_column_names(base))]
            is_linear = len(powers) == 1 and isinstance(powers[0][0], ColumnReference) and powers[0][1] == 1
            if not is_linear or any(
                names & set(iter_column_names(member.expression)) for member in feature.basis_functions
            ):
                return False
        return True

    @cached_property
    def group_layout(self) -> GroupLayout:
        return GroupLayout(self.design, self.axis_predictors, self.group_by)

    @cached_property
    def has_category_axis(self) -> bool:
        return bool(self.group_layout.categorical_axis_indices)

    @cached_property
    def grouping_column_name(self) -> str:
        """The category whose levels are the groups: `group_by`, or one on an axis with few levels, or ""."""
        names = (column.name for column in self.axis_predictors)
        return self.group_by or next(
            (name for name in names if _is_category_with_few_levels(self.design, name)), ""
        )

    @cached_property
    def groups(self) -> list[SliceGroup]:
        """The parts in which the model is drawn. Without `grouping_column_name`, there is one."""
        return self.group_layout.build_groups(self.grouping_column_name, self.rows)

    def compute_dodged_predictor_positions(self, is_jittered: bool) -> Matrix:
        """Return `plotted_predictor_values`, with the groups side by side along a category."""
        if not self.has_category_axis:
            return self.plotted_predictor_values
        return np.column_stack(
            [
                values + self.group_layout.compute_dodge_and_jitter_offsets(axis, self.rows, is_jittered)
                for axis, values in enumerate(self.plotted_predictor_values.T)
            ]
        )

    def clip_range_unless_extrapolable(self, axis: int, low: float, high: float) -> tuple[float, float]:
        """Return the range from `low` to `high` on `axis`, clipped to the data if it cannot be
        extrapolated.
        """
        column = self.axis_predictors[axis]
        if can_extrapolate(self.design, column.name) or column.min_and_max[0] == column.min_and_max[1]:
            return low, high
        data_low, data_high = column.min_and_max
        return min(max(low, data_low), data_high), max(min(high, data_high), data_low)

    def compute_response_adjusted_to_slice(self, gamma: Vector) -> Vector:
        """Return the response adjusted to `fixed_predictor_values` by the model with coefficients
        `gamma`.

        Each point keeps its residual.
        """
        return (
            self._observed_response + self._response_adjustment_matrix @ gamma
            if self.fixed_predictor_values
            else self._observed_response
        )

    def compute_mean_response(self, gamma: Vector, x: Matrix, level: float | None = None) -> Vector:
        """Return E[y | x] at each row of `x`, for the conditioned coefficients `gamma`."""
        # Every frame requests the same points, and with thousands of terms their columns dominate the cost.
        return (
            self.design.response_center
            + self._design_column_cache.get_or_compute(
                (x.tobytes(), level), lambda: self.build_design_columns_at(x, level)
            )
            @ gamma
        )

    def compute_noise_sigmas(self, scale: NoiseScale, x: Matrix, level: float | None = None) -> Vector:
        """Return a positive σ at each row of `x` according to `scale`, for drawing.

        Where σ is undefined, as log(x) is below 0, it is taken at the nearest end of the data.
        """
        sigmas = scale.compute_sigmas_at_predictor_values(self.build_predictor_values(x, level), len(x))
        if (is_valid := np.isfinite(sigmas) & (sigmas > 0)).all():
            return sigmas
        clipped = np.clip(x, *np.transpose([column.min_and_max for column in self.axis_predictors]))
        nearest = scale.compute_sigmas_at_predictor_values(
            self.build_predictor_values(clipped, level), len(x)
        )
        fallback = np.where(np.isfinite(nearest) & (nearest > 0), nearest, scale.typical_sigma)
        return np.where(is_valid, sigmas, fallback)

    def build_design_columns_at(self, x: Matrix, level: float | Vector | None = None) -> Matrix:
        """Return the conditioned columns at each row of `x`. A pole, as of 1/x at 0, is replaced by 0."""
        return np.nan_to_num(
            self.design.evaluate_conditioned_design_matrix(self.build_predictor_values(x, level), len(x)),
            copy=False,
            posinf=0,
            neginf=0,
        )

    def build_predictor_values(
        self, x: Matrix, level: float | Vector | None = None
    ) -> dict[str, Vector | float]:
        """Return the values of all predictors at each row of `x`, by name."""
        values: dict[str, Vector | float] = {
            column.name: x[:, j] for j, column in enumerate(self.axis_predictors)
        }
        if self.group_by:
            values[self.group_by] = (
                get_default_predictor_value(self.design, self.group_by) if level is None else level
            )
        return {**self.fixed_predictor_values, **values}

    @cached_property
    def _design_column_cache(self) -> LruCache[Matrix]:
        return LruCache(5 * MAX_LEVEL_LINES)

    @cached_property
    def _observed_response(self) -> Vector:
        return self.design.response.values[self.rows]

    @cached_property
    def _response_adjustment_matrix(self) -> Matrix:
        observed_values = self.design.get_predictor_values(self.rows)
        return self.build_design_columns_at(
            self.plotted_predictor_values, observed_values.get(self.group_by)
        ) - self.design.evaluate_conditioned_design_matrix(observed_values, len(self.rows))


def choose_axis_predictors(
    design: Design,
    requested: Sequence[str],
    count: int,
    aliased: Container[str] = (),
    leading: Sequence[str] = (),
) -> tuple[Column, ...]:
    """Return up to `count` predictors for the axes: those `requested`, then other numeric ones.

    Of the others, `leading` ones come first, and binary and `aliased` ones last.
    """
    if not design.predictor_columns:
        return (Column("row", np.arange(1.0, design.row_count + 1)),)
    chosen = [
        design.columns[name]
        for name in dict.fromkeys(requested)
        if name in design.coefficient_indices_by_predictor
    ]
    if len(chosen) < count:
        preferred = leading[:_MAX_CANDIDATES]
        names = dict.fromkeys([*preferred, *design.model.predictor_names[:_MAX_CANDIDATES]])
        numeric = [
            column
            for n in names
            if n not in design.indicator_bases_by_predictor and (column := design.columns[n]) not in chosen
        ]
        if len(numeric) > 1:
            numeric.sort(
                key=lambda column: (column.name not in preferred, column.name in aliased, _is_binary(column))
            )
        chosen += numeric
    return tuple(chosen[:count] or design.predictor_columns[:1])


def choose_grouping_category(design: Design, axis_predictors: Sequence[Column], requested: str = "") -> str:
    """Return a category off the axes with few enough levels for a line each, or "" if there is none.

    `requested` comes first, and then the category that is crossed with the most axis predictors.
    """
    axis_names, indices = [column.name for column in axis_predictors], design.coefficient_indices_by_predictor
    candidates = [
        name
        for name in design.indicator_bases_by_predictor
        if name not in axis_names and _is_category_with_few_levels(design, name)
    ]
    if requested in candidates:
        return requested
    if requested in axis_names and _is_category_with_few_levels(design, requested):
        return ""

    def count_interacting_axis_predictors(category: str) -> int:
        return sum(
            not set(indices.get(category, ())).isdisjoint(indices.get(name, ())) for name in axis_names
        )

    return max(candidates, key=count_interacting_axis_predictors, default="")


def _is_category_with_few_levels(design: Design, name: str) -> bool:
    levels = design.indicator_bases_by_predictor.get(name)
    return levels is not None and len(levels.values) <= MAX_LEVEL_LINES


def get_default_predictor_value(design: Design, name: str) -> float:
    """Return the default fixed value of the predictor `name`: its mean, or its baseline level."""
    return design.get_default_value(name)


def can_extrapolate(design: Design, name: str) -> bool:
    """Return whether the model is polynomial or categorical in `name`, and so is defined everywhere."""
    if name in design.indicator_bases_by_predictor:
        return True
    features = [design.features[j] for j in design.coefficient_indices_by_predictor.get(name, ())]
    transformed = (
        base for feature in features for base, _ in feature.powers if not isinstance(base, ColumnReference)
    )
    members = (member.expression for feature in features for member in feature.basis_functions)
    return not any(name in iter_column_names(expression) for expression in (*transformed, *members))


def _is_binary(column: Column) -> bool:
    values = subsample_values(column.values)
    return bool(((values == values.min()) | (values == values.max())).all())
