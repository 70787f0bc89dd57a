"""Marks of the scatter plot: each group's curves, its noise densities, the residuals and the labels."""

from collections.abc import Iterator

import numpy as np

from core.plot_data.density_surface import compute_density_axis_max
from core.plot_data.sigma_profile import does_sigma_vary_along_curve
from core.util.arrays import Matrix, Vector
from core.workspace.slice_groups import SliceGroup
from core.workspace.snapshot import Snapshot
from core.workspace.state import ResidualStyle
from gui.plotting import group_styles, model_slices
from gui.plotting.marker_shapes import LEVEL_SHAPES
from gui.rendering import text
from gui.rendering.limit_clipping import compute_inside_rect_mask
from gui.rendering.marks import (
    Area,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
    build_quad_edges,
    build_rectangle_corners,
    build_single_color_mesh,
    split_points_into_runs_where_true,
    stack_segment_endpoints,
)
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme
from gui.style.theme import FontSpec

MAX_RESIDUAL_COUNTS = {ResidualStyle.SEGMENTS: 500, ResidualStyle.SQUARES: 200}
# Beneath a density image, more residuals would only streak it.
_MAX_LARGE_TABLE_RESIDUAL_COUNT = 150
_DENSITY_CURVE_X_FRACTIONS = (0.12, 0.45, 0.78)
# The width of a density at the top of the density axis, as a fraction of the plot's.
_DENSITY_CURVE_WIDTH = 0.11
_LABEL_FONT, _LABEL_SPACING = FontSpec(12, 500), 17


def build_model_curve_marks(snapshot: Snapshot, viewport: Viewport2D, full_grid: Matrix) -> Iterator[Mark]:
    """Yield each group's mean under the sliders and the reference models. `full_grid` spans the x axis."""
    model_slice, gamma = snapshot.scatter_plot_model_slice, snapshot.guess.conditioned_coefficients
    point_count = 2 if model_slice.has_category_axis else len(full_grid)
    for group in model_slice.groups:
        style = group_styles.get_group_model_style(snapshot, model_slice, group)
        if model_slice.group_by and not model_slice.has_category_axis:
            mean = model_slice.compute_mean_response(gamma, full_grid, group.level)
            yield Curve(
                "extrapolation", viewport.project_to_pixels(full_grid[:, 0], mean), Pen(style.color, 1.0, 0.4)
            )
        x = model_slices.build_x_grid_per_visible_group_piece(model_slice, group, viewport.x, point_count)
        if not x.size:
            continue
        grid = x.reshape(-1, 1)
        curves = [
            ("guess", model_slice.compute_mean_response(gamma, grid, group.level), Pen(style.color, 2.5))
        ]
        curves += [
            (role, mean, pen)
            for role, mean, _, pen in model_slices.compute_reference_model_curves(
                snapshot, model_slice, grid, group.level, style.best_fit_color
            )
        ]
        for role, mean, pen in curves:
            points, is_defined = viewport.project_to_pixels(grid[:, 0], mean), np.isfinite(mean)
            if model_slice.has_category_axis:
                yield Segments(role, points.reshape(-1, 2, 2)[is_defined.reshape(-1, 2).all(axis=1)], pen)
            else:
                yield from (
                    Curve(role, part, pen) for part in split_points_into_runs_where_true(points, is_defined)
                )


def build_noise_density_curve_marks(snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
    """Yield the noise density at a few x values: three along one curve, or one at each level.

    Several curves have none, because their densities would hide each other's points.
    """
    model_slice, guess = snapshot.scatter_plot_model_slice, snapshot.guess
    piece_count = sum(len(group.bounds) for group in model_slice.groups)
    if not snapshot.state.display.density_curves or piece_count > model_slices.MAX_DENSITY_CURVE_COUNT:
        return
    if model_slice.group_by and not model_slice.has_category_axis:
        return
    distribution, u = snapshot.analysis.noise_distribution, build_scaled_residual_grid(snapshot)
    for group in model_slice.groups:
        x, width = _compute_density_curve_xs_and_width(snapshot, viewport, group)
        if not len(x):
            continue
        style = group_styles.get_group_model_style(snapshot, model_slice, group)
        means = model_slice.compute_mean_response(guess.conditioned_coefficients, x, group.level)
        sigmas = model_slice.compute_noise_sigmas(guess.noise_scale, x, group.level)[:, np.newaxis]
        curves = viewport.project_to_pixels(x, means[:, np.newaxis] + sigmas * u)
        curves[..., 0] += convert_densities_to_pixel_x_offsets(
            snapshot, viewport, distribution.compute_density(u * sigmas, sigmas), width
        )
        for curve in curves:
            yield Area("bell", curve, style.ramp[2], 0.2)
            yield Curve("bell", np.vstack([curve, curve[:1]]), Pen(style.color, 1.0, 0.75))


def _compute_density_curve_xs_and_width(
    snapshot: Snapshot, viewport: Viewport2D, group: SliceGroup
) -> tuple[Matrix, float]:
    """Return the x values of the densities of `group`, as a column, and their width in plot widths."""
    model_slice, axis = snapshot.scatter_plot_model_slice, viewport.x
    data_axis = model_slices.restrict_axis_to_varying_sigma(model_slice, [snapshot.guess.noise_scale], axis)
    ends = axis.value_to_fraction(
        model_slices.build_x_grid_per_visible_group_piece(model_slice, group, data_axis, 2)
    )
    if not len(ends):
        return np.empty((0, 1)), 0.0
    if model_slice.has_category_axis:
        fractions, width = ends.mean(axis=1), min(0.95 * np.diff(ends).max() / 2, 1.5 * _DENSITY_CURVE_WIDTH)
    else:
        fractions, width = np.interp(_DENSITY_CURVE_X_FRACTIONS, [0, 1], ends[0]), _DENSITY_CURVE_WIDTH
    return axis.fraction_to_value(fractions)[:, np.newaxis], width


def build_scaled_residual_grid(snapshot: Snapshot) -> Vector:
    """Return the values of (y − ŷ)/σ at which a noise density is drawn."""
    distribution = snapshot.analysis.noise_distribution
    extent = 3.2 * distribution.plot_width_relative_to_gaussian
    return distribution.build_scaled_residual_grid(-extent, extent, 33)


def convert_densities_to_pixel_x_offsets(
    snapshot: Snapshot, viewport: Viewport2D, densities: Vector, width: float = _DENSITY_CURVE_WIDTH
) -> Vector:
    """Return `densities` as x offsets, on a scale fixed in a gesture, so a smaller σ peaks higher."""
    start = snapshot.gesture_start_snapshot
    model_slice, x = start.scatter_plot_model_slice, None
    if does_sigma_vary_along_curve(model_slice, start.guess.noise_scale):
        positions = _compute_density_curve_xs_and_width(start, viewport, model_slice.groups[0])[0][:, 0]
        x = positions if len(positions) else None
    # Where σ varies, one density may always be far taller than the others, and would cross the plot.
    max_height = 3 if x is None else 1.8
    heights = np.minimum(densities / compute_density_axis_max(start, model_slice, x), max_height)
    return heights * width * viewport.plot_rect.width()


def get_max_residual_count(snapshot: Snapshot) -> int:
    count = MAX_RESIDUAL_COUNTS.get(snapshot.state.display.residuals, 0)
    is_sampled = len(snapshot.analysis.points.rows) < snapshot.least_squares.n
    return min(count, _MAX_LARGE_TABLE_RESIDUAL_COUNT) if is_sampled else count


def build_residual_marks(
    snapshot: Snapshot, viewport: Viewport2D, pixel_positions: Matrix, is_colored: bool
) -> Iterator[Mark]:
    style, model_slice = snapshot.state.display.residuals, snapshot.scatter_plot_model_slice
    if style is ResidualStyle.HIDDEN:
        return
    gamma, drawn = snapshot.guess.conditioned_coefficients, np.arange(len(pixel_positions))
    if len(drawn) > (max_count := get_max_residual_count(snapshot)):
        drawn = np.flatnonzero(compute_inside_rect_mask(pixel_positions, viewport.plot_rect))[:max_count]
    residuals, points = snapshot.guess.unweighted_point_residuals[drawn], pixel_positions[drawn]
    fitted = viewport.project_to_pixels(
        viewport.x.low, model_slice.compute_response_adjusted_to_slice(gamma)[drawn] - residuals
    )
    fitted[:, 0] = points[:, 0]
    is_dense = snapshot.least_squares.n > 120
    sides = ("above", residuals >= 0), ("below", residuals < 0)
    # On a log axis, a square's area would not be proportional to its squared residual.
    if style is ResidualStyle.SEGMENTS or viewport.y.is_log:
        side_pens = group_styles.make_positive_and_negative_residual_pens(
            is_colored, *((1.0, 0.55) if is_dense else (1.8, 1.0))
        )
        for (role, is_on_side), pen in zip(sides, side_pens, strict=True):
            yield Segments(role, stack_segment_endpoints(fitted[is_on_side], points[is_on_side]), pen)
        return
    # Square in pixels, so that the areas are proportional to the squared residuals.
    first, last = model_slice.compute_mean_response(gamma, np.array([[viewport.x.low], [viewport.x.high]]))
    widths = (points[:, 1] - fitted[:, 1]) * (1 if last >= first else -1)
    # The plot's edge would cut a square to a rectangle, so such a square takes the other side.
    offsets = points[:, 0] - viewport.plot_rect.center().x()
    widths[
        np.abs(offsets + widths) > np.maximum(viewport.plot_rect.width() / 2, np.abs(offsets - widths))
    ] *= -1
    squares = build_rectangle_corners(points, fitted + np.outer(widths, [1, 0]))
    side_pens = group_styles.make_positive_and_negative_residual_pens(
        is_colored, 1.0, 0.5 if is_dense else 0.9
    )
    for (role, is_on_side), pen in zip(sides, side_pens, strict=True):
        yield build_single_color_mesh(
            f"{role} squares", squares[is_on_side], pen.color, 0.07 if is_dense else 0.16
        )
        yield Segments(role, build_quad_edges(squares[is_on_side]), pen)


def build_group_label_marks(snapshot: Snapshot, viewport: Viewport2D, full_grid: Matrix) -> Iterator[Mark]:
    """Yield a label above the right end of each group's line, moved vertically to avoid overlaps."""
    model_slice, colors, rect = snapshot.scatter_plot_model_slice, theme.current, viewport.plot_rect
    gamma = snapshot.guess.conditioned_coefficients
    end_means = [
        model_slice.compute_mean_response(gamma, full_grid, group.level)[-1] for group in model_slice.groups
    ]
    end_ys = viewport.project_to_pixels(full_grid[-1, 0], np.array(end_means))[:, 1] - 13
    y = rect.top() - 9
    for rank, index in enumerate(np.argsort(end_ys, kind="stable")):
        y = min(
            max(y + _LABEL_SPACING, end_ys[index]),
            rect.bottom() - 9 - _LABEL_SPACING * (len(end_ys) - 1 - rank),
        )
        name = group_styles.format_level_label(model_slice.group_by, model_slice.groups[index].name)
        label = Label("level", viewport.width - 6, y, (text.Run(name, _LABEL_FONT, colors.text),), (1, 0.5))
        has_marker = group_styles.has_colored_groups(snapshot, model_slice)
        yield Panel("level", label.bounding_rect.adjusted(-4 - 13 * has_marker, -2, 4, 2), colors.card, 0.85)
        yield label
        if has_marker:
            style = MarkerStyle(3.6, colors.level_colors[index], corners=LEVEL_SHAPES[index])
            yield Markers("level marker", np.array([[label.bounding_rect.left() - 8, y]]), style)
