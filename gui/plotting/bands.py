"""Marks for the 95% confidence and prediction bands, and the scatter plot that shows them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from core.statistics.prediction.intervals import (
    CONFIDENCE_BOUNDS,
    POINT_ESTIMATE,
    PREDICTION_BOUNDS,
    Predictor,
)
from core.statistics.prediction.profile import expand_range_to_predictions
from core.util.arrays import Matrix, Vector
from core.workspace.model_slice import ModelSlice
from core.workspace.slice_groups import SliceGroup
from core.workspace.snapshot import Snapshot
from gui.plotting import group_styles, model_slices
from gui.plotting.legend import LegendEntry
from gui.plotting.line_plot import LinePlot
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    Mark,
    Pen,
    split_points_into_runs_where_true,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike, join_messages
from gui.style import theme

_CONFIDENCE_ALPHA, _PREDICTION_ALPHA = 0.26, 0.1
_GRID_POINT_COUNT = 161


def build_band_legend_entries(color: str = "") -> list[LegendEntry]:
    color = color or theme.current.best
    combined_alpha = 1 - (1 - _CONFIDENCE_ALPHA) * (1 - _PREDICTION_ALPHA)
    return [
        LegendEntry("95% confidence", (Pen(color, 6, combined_alpha),)),
        LegendEntry("95% prediction", (Pen(color, 12, 1.4 * _PREDICTION_ALPHA),)),
    ]


def build_interval_band_marks(
    project: Callable[[Any, Any], Matrix],
    x: Vector,
    predictions: Matrix,
    opacity: float = 1.0,
    color: str = "",
) -> Iterator[Mark]:
    """Yield both bands, split where `predictions` is NaN.

    `project` must map an infinite bound to a finite pixel position.
    """
    color = color or theme.current.best
    for segment in split_points_into_runs_where_true(
        np.column_stack([x, predictions]), ~np.isnan(predictions[:, -1])
    ):
        for role, bound_columns, alpha in (
            ("prediction band", PREDICTION_BOUNDS, _PREDICTION_ALPHA),
            ("confidence band", CONFIDENCE_BOUNDS, _CONFIDENCE_ALPHA),
        ):
            low, high = (project(segment[:, 0], bound) for bound in segment[:, 1:][:, bound_columns].T)
            yield Area(role, np.vstack([low, high[::-1]]), color, alpha * opacity)
            if bound_columns is PREDICTION_BOUNDS:
                yield from (Curve("band edge", edge, Pen(color, 1, 0.35)) for edge in (low, high))


class BandedLinePlot(LinePlot):
    """A scatter plot with bands, which are cached as an image so that slider moves do not redraw them."""

    def __init__(self, predictor: Predictor, model_slice: ModelSlice) -> None:
        self.predictor, self.model_slice = predictor, model_slice
        low, high = model_slice.axis_predictors[0].min_and_max
        # A category's outer groups, and a constant predictor's band, extend beyond the data.
        data_axis = (
            Axis("", -np.inf, np.inf)
            if model_slice.has_category_axis
            else Axis("", low, max(high, np.nextafter(low, np.inf)))
        )
        self.data_range_bands = [bands for _, _, bands in self._iter_group_interval_predictions(data_axis)]
        # The bands that the y axis must contain. During a gesture, those from its start.
        self.axis_range_bands = self.data_range_bands

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return the line plot's axes, with y extended to include the bands."""
        x, y = super().build_axes(snapshot)
        low, high = expand_range_to_predictions(y.low, y.high, self.axis_range_bands)
        if snapshot.state.display.editing or y.contains_range(low, high):
            return x, y
        return x, replace(Axis.from_column(snapshot.least_squares.design.response, low, high), unit=y.unit)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        key = self, viewport, theme.current, group_styles.has_colored_groups(snapshot, self.model_slice)
        yield CachedLayer("bands", key, partial(self._build_band_marks, snapshot, viewport))
        yield from super().build_marks(snapshot, viewport)

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        """Return the line plot's caption, followed by the intervals' caveats."""
        known = dict.fromkeys(snapshot.least_squares.design.model.predictor_names)
        return join_messages(super().build_caption(snapshot), self.predictor.describe_interval_caveats(known))

    def build_band_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        constraint_entries = [LegendEntry("Given the locks", (_make_constrained_fit_pen(),))] * bool(
            self.predictor.least_squares_fit.fixed_parameters
        )
        color = theme.current.muted * group_styles.has_colored_groups(snapshot, self.model_slice)
        return build_band_legend_entries(color) * self.predictor.has_intervals + constraint_entries

    def _iter_group_interval_predictions(self, axis: Axis) -> Iterator[tuple[SliceGroup, Vector, Matrix]]:
        """Yield each group's x values and predictions. A row of NaN separates its pieces."""
        model_slice = self.model_slice
        point_count = 2 if model_slice.has_category_axis else _GRID_POINT_COUNT
        for group in model_slice.groups:
            x = model_slices.build_x_grid_per_visible_group_piece(
                model_slice, group, axis, point_count
            ).ravel()
            if len(x):
                values = model_slice.build_predictor_values(x[:, np.newaxis], group.level)
                predictions = self.predictor.predict_on_fitted_scale(values, len(x))
                gaps = np.arange(point_count, len(x), point_count)
                yield group, np.insert(x, gaps, x[gaps]), np.insert(predictions, gaps, np.nan, axis=0)

    def _build_band_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> list[Mark]:
        model_slice = self.model_slice
        marks: list[Mark] = []
        # Reduce the opacity as the band count grows, because the bands overlap.
        opacity = 1.0 if model_slice.has_category_axis else len(model_slice.groups) ** -0.3
        for group, x, predictions in self._iter_group_interval_predictions(viewport.x):
            color = group_styles.get_group_model_style(snapshot, model_slice, group).best_fit_color
            marks += build_interval_band_marks(viewport.project_to_pixels, x, predictions, opacity, color)
            if self.predictor.least_squares_fit.fixed_parameters:
                center = predictions[:, POINT_ESTIMATE]
                segments = split_points_into_runs_where_true(
                    viewport.project_to_pixels(x, center), ~np.isnan(center)
                )
                marks += (Curve("locked fit", segment, _make_constrained_fit_pen()) for segment in segments)
        return [ClippedGroup(viewport.plot_rect, marks)]


def _make_constrained_fit_pen() -> Pen:
    return Pen(theme.current.best, 1.2)
