"""Marks of the density surface: its mesh, its lines and its slice."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF

from core.estimators.fit.families.gaussian import NORMAL_DISTRIBUTION
from core.plot_data.density_surface import DensitySurface
from core.plot_data.sigma_profile import does_sigma_vary_along_curve
from core.util.arrays import Mask, Matrix, Vector
from core.util.text import format_exp_as_mantissa_times_power_of_ten, format_number
from core.workspace.snapshot import Snapshot
from gui.plotting import model_slices
from gui.plotting.group_densities import GroupDensity
from gui.rendering import text
from gui.rendering.axes3d import Axes3D
from gui.rendering.color_ramps import interpolate_rgb_color_ramp
from gui.rendering.label_placement import LabelRequest, place_labels_without_overlap
from gui.rendering.marks import (
    Area,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Mesh,
    Panel,
    Pen,
    Segments,
    build_single_color_mesh,
    split_points_into_runs_where_true,
    stack_segment_endpoints,
)
from gui.rendering.viewport3d import Viewport3D
from gui.style import theme
from gui.style.theme import CAPTION

_MESH_LINE_RESIDUALS = np.array([-3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3])
# A viewport up to this width is drawn with less detail.
MAX_COMPACT_WIDTH = 420
_MAX_AVOIDED_POINT_COUNT = 200
_CROSS_SECTION_FRACTIONS = np.arange(1, 8) / 8


def compute_data_points_on_xy_plane(snapshot: Snapshot) -> Matrix:
    model_slice = snapshot.grouped_density_model_slice
    return np.column_stack(
        [
            model_slice.compute_dodged_predictor_positions(is_jittered=False),
            model_slice.compute_response_adjusted_to_slice(snapshot.guess.conditioned_coefficients),
            np.zeros(len(model_slice.plotted_predictor_values)),
        ]
    )


def compute_scaled_residuals_of_camera(surface: DensitySurface, viewport: Viewport3D, x: Vector) -> Vector:
    """Return the camera position's scaled residual, relative to the surface's linear segment at each `x`."""
    segment_index = np.clip(np.searchsorted(surface.knots, x) - 1, 0, len(surface.knots) - 2)
    fraction = (viewport.camera_position[0] - surface.knots[segment_index]) / np.diff(surface.knots)[
        segment_index
    ]
    sigmas = np.interp(x, surface.knots, surface.sigmas)
    return (
        viewport.camera_position[1]
        - surface.means[segment_index]
        - fraction * np.diff(surface.means)[segment_index]
    ) / sigmas


def build_surface_mesh(
    surface: DensitySurface,
    viewport: Viewport3D,
    strip_count: int,
    ramp: tuple[str, ...],
    opacity: float | None,
) -> Mesh:
    """Return the mesh, coloured by height. It has `opacity` at the mode, or is opaque throughout if None."""
    u = surface.noise_distribution.build_scaled_residual_grid(
        *surface.visible_scaled_residual_range, strip_count + 1
    )
    points, is_in_domain = surface.compute_constant_residual_segments(u)
    normalized_points = viewport.normalize_to_unit_cube(points)
    pixels = viewport.project_unit_cube_to_pixels(normalized_points)
    quads = np.concatenate([pixels[:, :-1], pixels[:, 1:, ::-1]], axis=2)
    mid_u, mid_x = (u[:-1] + u[1:]) / 2, (surface.knots[:-1] + surface.knots[1:]) / 2
    height = np.exp(-surface.noise_distribution.compute_loss(mid_u))

    # The slope along y, in the box's proportions, determines the normal and hence the lighting.
    y_span, sides = viewport.y.high - viewport.y.low, viewport.box.sides
    sigmas = ((surface.sigmas[:-1] + surface.sigmas[1:]) / 2)[:, np.newaxis]
    cross_slope = (
        surface.noise_distribution.compute_loss_derivative(mid_u)
        * height
        * surface.noise_distribution.compute_peak_density(sigmas)
        / viewport.z.high
        * y_span
        / sigmas
        * sides[2]
        / sides[1]
    )
    mean_slope = (
        np.diff(viewport.y.value_to_fraction(surface.means))
        / np.diff(viewport.x.value_to_fraction(surface.knots))
    )[:, np.newaxis]
    # Steeper slopes are lit identically.
    mean_slope, cross_slope = (np.clip(slope, -1e12, 1e12) for slope in (mean_slope, cross_slope))
    normals = np.stack(np.broadcast_arrays(-mean_slope * cross_slope, cross_slope, 1.0), axis=-1)
    light = viewport.compute_light_cosines(normals)
    shade = 1 - 0.05 * np.clip(1 - light, 0, 2)

    rgba = np.empty((*shade.shape, 4), dtype=np.uint8)
    color_fractions = height
    if np.ptp(surface.sigmas):
        peak_fractions = surface.noise_distribution.compute_peak_density(sigmas) / viewport.z.high
        color_fractions = height * np.minimum(peak_fractions, 1) ** (1 if opacity is None else 0.3)
    rgb = interpolate_rgb_color_ramp(ramp)[(255 * color_fractions).astype(int)]
    rgba[..., :3] = rgb * (1 - (1 - shade) * height)[..., np.newaxis]
    rgba[..., 3] = 255 if opacity is None else 255 * opacity * height**0.45

    # A segment, and a strip within it, can occlude only those that are farther from the camera.
    x_distance = np.abs(mid_x - viewport.camera_position[0])[:, np.newaxis] + np.zeros_like(shade)
    u_distance = np.abs(mid_u - compute_scaled_residuals_of_camera(surface, viewport, mid_x)[:, np.newaxis])
    is_drawn: Mask = (is_in_domain[:, :-1] | is_in_domain[:, 1:]) & (rgba[..., 3] > 1)
    order = np.lexsort((-u_distance[is_drawn], -x_distance[is_drawn]))
    return Mesh("ridge", quads[is_drawn][order], rgba[is_drawn][order])


def build_density_fill_marks(
    density: GroupDensity, viewport: Viewport3D, surface: DensitySurface | None = None
) -> Iterator[Mark]:
    """Yield the fill of `density`, or only of `surface`, which is a part of it."""
    if not density.is_single_curve:
        opacity = 0.72 if density.is_alone else 0.6
        yield build_surface_mesh(
            surface or density.surface, viewport, density.strip_count, density.style.ramp, opacity
        )
    elif len(curve := _compute_density_curve_at_center_x(density)):
        outline = np.vstack([curve, curve[[-1, 0]] * [1, 1, 0]])
        yield Area("ridge", viewport.project_to_pixels(outline), density.style.ramp[3], 0.4)


def _compute_density_curve_at_center_x(density: GroupDensity) -> Matrix:
    x, mean, _ = density.center_on_floor
    return density.surface.compute_density_curve(x, mean, 57)


def build_density_outline_marks(density: GroupDensity, viewport: Viewport3D) -> Iterator[Mark]:
    surface, color = density.surface, density.style.color
    if density.is_single_curve:
        yield Curve(
            "end bell",
            viewport.project_to_pixels(_compute_density_curve_at_center_x(density)),
            Pen(color, 1.6),
        )
        if surface.y_min <= density.center_on_floor[1] <= surface.y_max:
            mode_line = density.center_on_floor + np.outer([0, surface.peak_density], [0, 0, 1])
            yield Curve("guess", viewport.project_to_pixels(mode_line), Pen(color, 1.2))
        return
    faint_pen, fractions = Pen(color, 0.8, 0.22), [0.0, 1.0]
    if density.is_alone:
        points, is_in_domain = surface.compute_constant_residual_segments(_MESH_LINE_RESIDUALS)
        yield Segments("mesh", viewport.project_to_pixels(points[is_in_domain]), faint_pen)
        fractions = [*_CROSS_SECTION_FRACTIONS, *fractions]
    x = np.interp(fractions, [0, 1], surface.knots[[0, -1]])
    for fraction, x_value, mean in zip(fractions, x, np.interp(x, surface.knots, surface.means), strict=True):
        is_end = fraction in (0, 1)
        point_count = 57 if is_end and density.is_alone else 33
        curve = viewport.project_to_pixels(surface.compute_density_curve(x_value, mean, point_count))
        yield Curve(
            "end bell" if is_end else "mesh",
            curve,
            Pen(color, 1.8 if density.is_alone else 1.4) if is_end else faint_pen,
        )
    yield from build_mode_curve_marks("guess", surface, viewport, Pen(color, 2.2))


def build_xy_plane_mean_curve_marks(
    densities: list[GroupDensity], viewport: Viewport3D, boldness: float = 0.0
) -> Iterator[Mark]:
    """Yield the mean curves on the x–y plane: faint at `boldness` 0, and bold at 1 to stand alone."""
    for density in densities:
        pen = Pen(density.style.color, 1.2 + 1.3 * boldness, 0.6 + 0.4 * boldness)
        yield from build_mode_curve_marks("guess on the floor", density.surface, viewport, pen, 0.0)


def build_reference_model_marks(
    snapshot: Snapshot, densities: list[GroupDensity], viewport: Viewport3D, height_scale: float = 1.0
) -> Iterator[Mark]:
    """Yield the mode curves and densities of the pins, the truth and the best fits."""
    model_slice = snapshot.grouped_density_model_slice
    curve_point_count = len(model_slices.build_x_grid(snapshot, model_slice, viewport.x, 72))
    scales = model_slices.list_drawn_noise_scales(snapshot, model_slice)
    axis = model_slices.restrict_axis_to_varying_sigma(model_slice, scales, viewport.x)
    if any(does_sigma_vary_along_curve(model_slice, scale) for scale in scales):
        curve_point_count = 73 if snapshot.gesture_start is None else 37
    for density in densities:
        level, (low, high) = density.group.level, np.clip(density.surface.knots[[0, -1]], axis.low, axis.high)
        x = np.linspace(low, high, 3 if density.is_single_curve else curve_point_count)[:, np.newaxis]
        for role, mean, scale, pen in model_slices.compute_reference_model_curves(
            snapshot, model_slice, x, level, density.style.best_fit_color
        ):
            distribution = snapshot.analysis.noise_distribution if role == "best" else NORMAL_DISTRIBUTION
            sigmas = model_slice.compute_noise_sigmas(scale, x, level)
            surface = DensitySurface(x[:, 0], mean, sigmas, viewport.y.low, viewport.y.high, distribution)
            # A mode curve far above the box would be uninformative, so it is drawn on the x–y plane.
            is_low = distribution.compute_peak_density(1.0) / sigmas <= 1.5 * viewport.z.high
            if density.is_single_curve or not is_low.all():
                yield from build_mode_curve_marks(role, surface, viewport, pen, 0.0)
            for part in split_points_into_runs_where_true(np.column_stack([x, mean, sigmas]), is_low):
                if len(part) > 1 and not density.is_single_curve:
                    part_surface = replace(surface, knots=part[:, 0], means=part[:, 1], sigmas=part[:, 2])
                    yield from build_mode_curve_marks(role, part_surface, viewport, pen, height_scale)
            # The sliders' surface shows its own widths, so only a different profile needs more curves.
            curve_count = 5 if role != "best" and does_sigma_vary_along_curve(model_slice, scale) else 2
            indices = np.linspace(0, len(x) - 1, curve_count * density.is_alone).astype(int)
            for index in (1,) if density.is_single_curve else indices:
                if is_low[index]:
                    curve = surface.compute_density_curve(x[index, 0], mean[index], 41) * [1, 1, height_scale]
                    yield Curve(
                        f"{role} bell",
                        viewport.project_to_pixels(curve),
                        replace(pen, width=0.6 * pen.width, alpha=0.8 * height_scale),
                    )


def build_mode_curve_marks(
    role: str, surface: DensitySurface, viewport: Viewport3D, pen: Pen, height_scale: float = 1.0
) -> Iterator[Mark]:
    if surface.y_min <= surface.means.min() and surface.means.max() <= surface.y_max:
        heights = height_scale * surface.noise_distribution.compute_peak_density(1.0) / surface.sigmas
        yield Curve(
            role, viewport.project_to_pixels(np.column_stack([surface.knots, surface.means, heights])), pen
        )
        return
    points, is_in_domain = surface.compute_constant_residual_segments(np.zeros(1))
    points[..., 2] *= height_scale
    for segments in split_points_into_runs_where_true(
        viewport.project_to_pixels(points[:, 0]), is_in_domain[:, 0]
    ):
        yield Curve(role, np.vstack([segments[:, 0], segments[-1:, 1]]), pen)


def compute_slice_handle_positions(viewport: Viewport3D, x_fraction: Vector) -> Matrix:
    """Return the pixel positions at `x_fraction` along the near edge of the x–y plane."""
    return viewport.project_unit_cube_to_pixels(
        np.column_stack(
            [
                x_fraction,
                np.full(len(x_fraction), float(viewport.camera_basis[2, 1] <= 0)),
                np.zeros(len(x_fraction)),
            ]
        )
    )


def build_cross_section_marks(
    snapshot: Snapshot, densities: list[GroupDensity], viewport: Viewport3D, x_fraction: float
) -> Iterator[Mark]:
    """Yield the densities at `x_fraction` of the x axis, or at the nearest x at which there is one."""
    if not densities:
        return
    colors, model_slice, requested_x = (
        theme.current,
        snapshot.grouped_density_model_slice,
        viewport.x.fraction_to_value(x_fraction),
    )
    nearest_xs = [
        float(
            density.center_on_floor[0]
            if density.is_single_curve
            else np.clip(requested_x, *density.surface.knots[[0, -1]])
        )
        for density in densities
    ]
    x = min(nearest_xs, key=lambda nearest_x: abs(nearest_x - requested_x))
    x_fraction = viewport.x.value_to_fraction(x)
    cut_densities = [
        density for density, nearest_x in zip(densities, nearest_xs, strict=True) if nearest_x == x
    ]
    means = [
        float(
            model_slice.compute_mean_response(
                snapshot.guess.conditioned_coefficients, np.array([[x]]), density.group.level
            )[0]
        )
        for density in cut_densities
    ]
    pane = viewport.project_unit_cube_to_pixels(
        np.array(
            [
                [x_fraction, 0, 0],
                [x_fraction, 1, 0],
                [x_fraction, 1, 1],
                [x_fraction, 0, 1],
                [x_fraction, 0, 0],
            ]
        )
    )
    yield build_single_color_mesh("slice pane", pane[np.newaxis, :4], colors.card, 0.45)
    yield Curve("slice pane", pane, Pen(colors.axis))
    for density, mean in zip(cut_densities, means, strict=True):
        curve = density.surface.compute_density_curve(x, mean, 81)
        top, base = viewport.project_to_pixels(curve), viewport.project_to_pixels(curve * [1, 1, 0])
        quads = np.stack([base[:-1], base[1:], top[1:], top[:-1]], axis=1)
        yield build_single_color_mesh("slice", quads, density.style.ramp[3], 0.55)
        yield Curve("slice", top, Pen(density.style.color, 2.8))
    yield Markers(
        "slice grip",
        compute_slice_handle_positions(viewport, np.array([x_fraction])),
        MarkerStyle(4, colors.card, colors.text, 2),
    )
    column = model_slice.axis_predictors[0]
    levels = model_slice.design.indicator_bases_by_predictor.get(column.name)
    x_text = levels.names[levels.find_nearest_level_indices(x)] if levels else column.format_value(x, 4)
    sigmas = [
        model_slice.compute_noise_sigmas(snapshot.guess.noise_scale, np.array([[x]]), density.group.level)[0]
        for density in cut_densities
    ]
    mean_text = f"mean{'s' * (len(means) > 1)} {_format_value_range(means)}"
    label_text = f"At {column.name[:20]} = {x_text}: {mean_text}, σ {_format_value_range(sigmas)}"
    label = Label(
        "slice label", viewport.width - 8, 11, (text.Run(label_text, CAPTION, colors.text),), (1, 0.5)
    )
    yield from (Panel("slice label", label.bounding_rect.adjusted(-7, -5, 7, 5), colors.well), label)


def _format_value_range(values: list[float]) -> str:
    return " to ".join(dict.fromkeys([format_number(min(values)), format_number(max(values))]))


def build_lowest_density_callout(snapshot: Snapshot, viewport: Viewport3D) -> Iterator[Mark]:
    """Yield a callout for the point with the lowest density.

    Reducing σ raises most densities, but this one can collapse their product.
    """
    colors, guess = theme.current, snapshot.guess
    point_index = int(np.argmax(guess.point_nlls))
    nll, floor_point = (
        float(guess.point_nlls[point_index]),
        compute_data_points_on_xy_plane(snapshot)[point_index],
    )
    position, top, fitted_position = viewport.project_to_pixels(
        floor_point
        + np.array(
            [
                [0, 0, 0],
                [0, 0, guess.likelihood_per_plotted_point[point_index]],
                [0, -guess.unweighted_point_residuals[point_index], 0],
            ]
        )
    )
    if not (0 <= position[0] <= viewport.width and 0 <= position[1] <= viewport.height):
        return
    density = (
        format_number(guess.likelihood_per_plotted_point[point_index])
        if -12 < nll < 7
        else format_exp_as_mantissa_times_power_of_ten(-nll)
    )
    sample_suffix = " in the sample" * (len(guess.point_nlls) < snapshot.least_squares.n)
    label_line = (
        text.Run(f"Shortest stem{sample_suffix}: {density}", replace(CAPTION, is_tabular=True), colors.text),
    )
    yield Markers("shortest point", position[np.newaxis], MarkerStyle(5.5, colors.card, colors.text, 1.2))
    yield Markers("shortest point", position[np.newaxis], MarkerStyle(3, colors.data))
    yield Segments("shortest height", np.array([[position, top]]), Pen(colors.data, 2))
    # Avoid the points but not their stems, so that the label stays fixed while σ changes.
    points = viewport.project_to_pixels(compute_data_points_on_xy_plane(snapshot)[:_MAX_AVOIDED_POINT_COUNT])
    obstacles = np.vstack([points, position + np.array([[-12, 0], [12, 0], [0, -12], [0, 12]])])
    bounds = QRectF(8, 6, viewport.width - 16, viewport.height - 12)
    bounds.setTop(6 if snapshot.state.display.slice_fraction is None else 30)
    # A compact viewport has space for the label only in its corner.
    anchor = position if viewport.width > MAX_COMPACT_WIDTH else np.array([viewport.width, 0.0])
    request = LabelRequest("shortest stem", label_line, anchor, position - fitted_position)
    for label in place_labels_without_overlap(
        [request],
        stack_segment_endpoints(obstacles, obstacles),
        bounds,
        Axes3D(viewport).tick_and_title_labels,
    ):
        panel = label.bounding_rect.adjusted(-5, -4, 5, 4)
        edge = np.clip(position, np.array(panel.topLeft().toTuple()), np.array(panel.bottomRight().toTuple()))
        start = position + (edge - position) * 6.5 / max(np.hypot(*(edge - position)), 6.5)
        yield Segments("shortest leader", np.array([[start, edge]]), Pen(colors.muted))
        yield from (Panel("shortest stem", panel, colors.well, 0.92), label)
