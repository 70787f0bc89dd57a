"""Model comparison marks on the scatter plot: pinned models' names and one fold's held-out points."""

from collections.abc import Iterator

import numpy as np

from core.plot_data.pinned_curves import get_pinned_curves
from core.statistics.comparison.folds import (
    compute_displayed_fold_point_mask,
    fit_coefficients_without_displayed_fold,
)
from core.util.arrays import Mask, Matrix, Vector
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.rendering import text
from gui.rendering.marks import (
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
    stack_segment_endpoints,
)
from gui.rendering.viewport2d import Viewport2D
from gui.store.layouts import get_view_rects
from gui.style import theme
from gui.style.theme import FontSpec


def build_held_out_legend_entries(snapshot: Snapshot) -> list[LegendEntry]:
    entries = [LegendEntry("Held out", (_make_held_out_marker_style(1),))] * bool(
        _get_held_out_mask(snapshot).any()
    )
    return entries + [LegendEntry("Fit without them", (_make_fold_fit_pen(),))] * (
        _fit_training_fold_coefficients(snapshot) is not None
    )


def build_training_fold_fit_marks(
    snapshot: Snapshot, viewport: Viewport2D, x: Matrix, pixel_positions: Matrix
) -> Iterator[Mark]:
    """Yield the curve fitted without the held-out points, and their residuals from it."""
    if (conditioned_coefficients := _fit_training_fold_coefficients(snapshot)) is not None:
        model_slice, held_out_mask = snapshot.scatter_plot_model_slice, _get_held_out_mask(snapshot)
        curve = Curve(
            "fold fit",
            viewport.project_to_pixels(
                x[:, 0], model_slice.compute_mean_response(conditioned_coefficients, x)
            ),
            _make_fold_fit_pen(),
        )
        fitted_positions = viewport.project_to_pixels(
            model_slice.plotted_predictor_values[held_out_mask, 0],
            model_slice.compute_mean_response(
                conditioned_coefficients, model_slice.plotted_predictor_values[held_out_mask]
            ),
        )
        residual_segments = Segments(
            "fold misses",
            stack_segment_endpoints(fitted_positions, pixel_positions[held_out_mask]),
            Pen(theme.current.best, 2.2),
        )
        yield ClippedGroup(viewport.plot_rect, [curve, residual_segments])


def build_held_out_point_rings(snapshot: Snapshot, pixel_positions: Matrix) -> list[Mark]:
    """Return rings around the held-out points. `pixel_positions` covers all drawn points, in 2D or 3D."""
    points = pixel_positions[_get_held_out_mask(snapshot)]
    return [Markers("held out", points, _make_held_out_marker_style(len(points)))] if len(points) else []


def build_pinned_model_labels(snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
    """Yield each pinned model's letter, staggered along the visible part of its curve."""
    pinned_curves = get_pinned_curves(snapshot.scatter_plot_model_slice, snapshot.state.pins)
    x = np.linspace(
        *snapshot.scatter_plot_model_slice.clip_range_unless_extrapolable(0, viewport.x.low, viewport.x.high),
        41,
    )[:, np.newaxis]
    for index, pinned_curve in enumerate(pinned_curves):
        for group in snapshot.scatter_plot_model_slice.groups:
            mean = pinned_curve.predict_response(x, group.level)
            if len(visible_indices := np.flatnonzero((viewport.y.low < mean) & (mean < viewport.y.high))):
                point_index = visible_indices[int(len(visible_indices) * (0.93 - 0.08 * index))]
                line = (text.Run(pinned_curve.pin.name, FontSpec(11, 600), theme.current.muted),)
                pixel_x, pixel_y = viewport.project_to_pixels(x[point_index, 0], mean[point_index])
                label = Label("pin name", pixel_x, pixel_y, line)
                yield from (
                    Panel("pin name", label.bounding_rect.adjusted(-4, -2, 4, 2), theme.current.well),
                    label,
                )
                break


def _get_held_out_mask(snapshot: Snapshot) -> Mask:
    if snapshot.state.display.best_fit and "complexity" in get_view_rects(snapshot.state):
        return compute_displayed_fold_point_mask(snapshot)
    return np.zeros(len(snapshot.analysis.points.rows), dtype=bool)


def _fit_training_fold_coefficients(snapshot: Snapshot) -> Vector | None:
    model_slice = snapshot.scatter_plot_model_slice
    is_one_curve = len(model_slice.axis_predictors) == 1 and not (
        model_slice.fixed_predictor_values or model_slice.group_by
    )
    return (
        fit_coefficients_without_displayed_fold(snapshot)
        if is_one_curve and _get_held_out_mask(snapshot).any()
        else None
    )


def _make_fold_fit_pen() -> Pen:
    return Pen(theme.current.level_colors[1], 1.5)


def _make_held_out_marker_style(point_count: int) -> MarkerStyle:
    return (
        MarkerStyle(2.8, theme.current.card, theme.current.best, 1.8)
        if point_count <= 30
        else MarkerStyle(1.6, theme.current.card, theme.current.best, 1.2)
    )
