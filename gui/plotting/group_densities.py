"""The conditional density of each group under the sliders' model, ready to be drawn in 3D."""

import math
from dataclasses import dataclass

import numpy as np

from core.plot_data.density_surface import DensitySurface
from core.plot_data.sigma_profile import does_sigma_vary_along_curve, space_knots_by_sigma
from core.util.arrays import Matrix
from core.workspace.model_slice import ModelSlice
from core.workspace.slice_groups import SliceGroup
from core.workspace.snapshot import Snapshot
from gui.plotting import model_slices
from gui.plotting.group_styles import ModelStyle, get_group_model_style
from gui.rendering.axis import Axis
from gui.rendering.viewport3d import Viewport3D

# (segments along x, strips along y) for a straight surface, a curved one, and a curved one in a gesture.
_STRAIGHT_RESOLUTION, _FINE_RESOLUTION, _COARSE_RESOLUTION = (1, 112), (72, 56), (30, 22)
_MIN_MOVING_SEGMENT_COUNT, _MIN_MOVING_STRIP_COUNT = 8, 40
# For a straight mean and a varying σ in a gesture. Few segments suffice, because the knots follow σ.
_COARSE_VARYING_SIGMA_RESOLUTION = (18, 22)
_SIGMA_GRID_POINT_COUNT = 513


@dataclass(frozen=True, eq=False)
class GroupDensity:
    """A surface along a numeric axis, or a single density curve at one level of a category."""

    group: SliceGroup
    style: ModelStyle
    surface: DensitySurface
    strip_count: int
    is_single_curve: bool
    # It is the plot's only density, so there is space for detail.
    is_alone: bool

    @property
    def center_on_floor(self) -> Matrix:
        """The middle of its mean curve on the floor, as xyz."""
        return np.array([self.surface.knots.mean(), self.surface.means.mean(), 0.0])


def build_group_densities(snapshot: Snapshot, viewport: Viewport3D, is_moving: bool) -> list[GroupDensity]:
    """Return the densities that lie within the x axis, from far to near."""
    model_slice, guess, densities = snapshot.grouped_density_model_slice, snapshot.guess, []
    segment_count, strip_count = _choose_mesh_resolution(snapshot, is_moving)
    group_count = len(model_slice.groups)
    for group in model_slice.groups:
        x = _sample_knots(snapshot, group, viewport.x, segment_count + 1)
        if not x.size:
            continue
        x = x[:: _compute_level_stride(len(x), group_count)]
        grid = x.reshape(-1, 1)
        means = model_slice.compute_mean_response(guess.conditioned_coefficients, grid, group.level)
        sigmas = model_slice.compute_noise_sigmas(guess.noise_scale, grid, group.level)
        densities += [
            GroupDensity(
                group,
                get_group_model_style(snapshot, model_slice, group),
                DensitySurface(
                    knots,
                    piece_means,
                    piece_sigmas,
                    viewport.y.low,
                    viewport.y.high,
                    snapshot.analysis.noise_distribution,
                ),
                strip_count,
                model_slice.has_category_axis,
                group_count == 1 and not model_slice.has_category_axis,
            )
            for knots, piece_means, piece_sigmas in zip(
                x, means.reshape(x.shape), sigmas.reshape(x.shape), strict=True
            )
        ]
    view_direction = viewport.camera_basis[2] * viewport.box.sides
    if model_slice.has_category_axis:
        view_direction = view_direction * [1, 0, 0]  # Parallel planes are ordered by x alone.
    return sorted(
        densities,
        key=lambda density: -viewport.normalize_to_unit_cube(density.center_on_floor) @ view_direction,
    )


def format_omitted_levels_note(model_slice: ModelSlice) -> str:
    """Return a sentence that says so if only some levels of the axis have a density, otherwise ""."""
    group_count = len(model_slice.groups)
    is_thinned = any(
        _compute_level_stride(len(group.bounds), group_count) > 1 for group in model_slice.groups
    )
    return (
        f"At most {model_slices.MAX_DENSITY_CURVE_COUNT} densities are drawn, at evenly spaced levels. "
        * is_thinned
    )


def _sample_knots(snapshot: Snapshot, group: SliceGroup, axis: Axis, count: int) -> Matrix:
    """Return `count` knots for each piece of `group`, as [piece, knot]. They stay fixed in a gesture."""
    model_slice, scale = (
        snapshot.grouped_density_model_slice,
        snapshot.gesture_start_snapshot.guess.noise_scale,
    )
    if not does_sigma_vary_along_curve(model_slice, scale):
        return model_slices.build_x_grid_per_visible_group_piece(model_slice, group, axis, count)

    def space_knots() -> Matrix:
        data_axis = model_slices.restrict_axis_to_varying_sigma(model_slice, [scale], axis)
        grids = model_slices.build_x_grid_per_visible_group_piece(
            model_slice, group, data_axis, _SIGMA_GRID_POINT_COUNT
        )
        return np.reshape(
            [space_knots_by_sigma(model_slice, scale, grid, count) for grid in grids], (-1, count)
        )

    return group.x_grid_cache.get_or_compute((axis, count, scale), space_knots)


def _compute_level_stride(level_count: int, group_count: int) -> int:
    """Return the step between the drawn levels of one group, which keeps the total number legible."""
    return math.ceil(level_count / max(1, model_slices.MAX_DENSITY_CURVE_COUNT // group_count))


def _choose_mesh_resolution(snapshot: Snapshot, is_moving: bool) -> tuple[int, int]:
    """Return each mesh's segment count along x and strip count along y. In a gesture, groups share them."""
    model_slice = snapshot.grouped_density_model_slice
    divisor = len(model_slice.groups) if is_moving else 1
    is_straight = model_slice.is_linear_in_axis_predictors and not does_sigma_vary_along_curve(
        model_slice, snapshot.guess.noise_scale
    )
    if is_straight or model_slice.has_category_axis:
        return _STRAIGHT_RESOLUTION[0], max(_STRAIGHT_RESOLUTION[1] // divisor, _MIN_MOVING_STRIP_COUNT)
    segment_count, strip_count = _COARSE_RESOLUTION if is_moving else _FINE_RESOLUTION
    if is_moving and model_slice.is_linear_in_axis_predictors:
        segment_count, strip_count = _COARSE_VARYING_SIGMA_RESOLUTION
    return max(segment_count // divisor, _MIN_MOVING_SEGMENT_COUNT), strip_count
