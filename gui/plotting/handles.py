"""The positions and styles of the handles that drag a model, in the scatter plot and on the surface."""

import numpy as np

from core.model.design import Design
from core.util.arrays import Vector
from core.util.interpolation_nodes import select_interpolation_rows
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot
from core.workspace.width_handles import MAX_HANDLE_COUNT
from gui.plotting import pens
from gui.rendering.axis import Axis
from gui.rendering.marks import MarkerStyle
from gui.style import theme

MEAN_GESTURE, WIDTH_GESTURE = "Drag the line", "Drag the width"
_CANDIDATE_FRACTIONS = np.linspace(0, 1, 201)


def make_mean_handle_style(snapshot: Snapshot) -> MarkerStyle:
    return MarkerStyle(3.6, theme.current.card, pens.get_guess_or_best_fit_color(snapshot), 2)


def make_width_handle_style(snapshot: Snapshot) -> MarkerStyle:
    return MarkerStyle(3.2, theme.current.card, pens.get_guess_or_best_fit_color(snapshot), 1.4)


def compute_mean_handle_x_values(model_slice: ModelSlice, axis: Axis) -> Vector:
    """Return the x of one handle for each coefficient of the curve. Several curves have none."""
    design, column = model_slice.design, model_slice.axis_predictors[0]
    handle_count = design.has_intercept + len(design.coefficient_indices_by_predictor.get(column.name, ()))
    if model_slice.group_by or model_slice.has_category_axis or handle_count > MAX_HANDLE_COUNT:
        return np.empty(0)
    if design.has_intercept and (x := _select_spline_nodes(design, model_slice, axis)) is not None:
        return x
    nodes = (1 - np.cos(np.linspace(0, np.pi, handle_count + (not design.has_intercept)))) / 2
    x = interpolate_in_model_range(model_slice, axis, nodes)
    # The curve is constrained at the origin, so drop the handle nearest to it.
    return x if design.has_intercept or not len(x) else np.delete(x, np.argmin(np.abs(x)))


def compute_width_handle_x_values(model_slice: ModelSlice, axis: Axis, fractions: Vector) -> Vector:
    """Return the x of the width handles: at `fractions` of `axis`, unless log σ is a spline."""
    design = model_slice.design.scale_design
    if design and len(fractions) > 1 and (x := _select_spline_nodes(design, model_slice, axis)) is not None:
        return x
    return interpolate_in_model_range(model_slice, axis, fractions)


def _select_spline_nodes(design: Design, model_slice: ModelSlice, axis: Axis) -> Vector | None:
    """Return the x values for the handles of a spline in `design`, or None if it has none or too many.

    Knots follow the data's quantiles. With handles that ignored them, a small drag at one end could cause
    a huge change at the other.
    """
    name = model_slice.axis_predictors[0].name
    indices = sorted(design.coefficient_indices_by_predictor.get(name, ()))
    if len(indices) >= MAX_HANDLE_COUNT or not any(design.features[j].basis_functions for j in indices):
        return None
    if not len(x := interpolate_in_model_range(model_slice, axis, _CANDIDATE_FRACTIONS)):
        return x
    values = {other: design.get_default_value(other) for other in design.model.predictor_names}
    columns = design.evaluate_conditioned_design_matrix(
        values | model_slice.build_predictor_values(x[:, np.newaxis]), len(x)
    )
    return x[select_interpolation_rows(np.nan_to_num(columns[:, [0, *indices]], posinf=0, neginf=0))]


def interpolate_in_model_range(model_slice: ModelSlice, axis: Axis, fractions: Vector) -> Vector:
    """Return the x values at `fractions` of the screen distance over which the model's curve is drawn."""
    if axis.low >= axis.high:
        return np.empty(0)
    bounds = model_slice.clip_range_unless_extrapolable(0, axis.low, axis.high)
    return np.clip(
        axis.from_scale_coordinates(
            np.interp(fractions, [0, 1], axis.to_scale_coordinates(np.array(bounds)))
        ),
        *bounds,
    )
