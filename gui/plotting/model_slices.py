"""Axes, reference curves, legend entries and captions shared by plots of the data and its models."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from core.data.table import Column
from core.estimators.fit.scale import ConstantScale, NoiseScale
from core.plot_data.pinned_curves import get_pinned_curves
from core.plot_data.sigma_profile import does_sigma_vary_along_curve
from core.util.arrays import Matrix, Vector
from core.util.text import join_with_conjunction
from core.workspace.model_slice import ModelSlice
from core.workspace.slice_groups import SliceGroup, compute_level_spacing
from core.workspace.snapshot import Snapshot
from core.workspace.state import DataOrigin
from gui.plotting.group_styles import has_colored_groups
from gui.plotting.legend import LegendEntry, LegendRole
from gui.plotting.pens import (
    make_best_fit_pen,
    make_guess_or_best_fit_pen,
    make_least_squares_pen,
    make_pinned_model_pen,
    make_truth_pen,
)
from gui.rendering.axis import Axis
from gui.rendering.marks import Pen
from gui.style import theme

DRAWING_AXES = (Axis("x", 0, 20), Axis("y", -10, 10))
# More densities side by side would be too narrow to read.
MAX_DENSITY_CURVE_COUNT = 24


def _should_show_ols_reference(snapshot: Snapshot) -> bool:
    """Return whether least squares is shown beside a different best fit, which requires a unique solution."""
    result = snapshot.analysis.result
    is_other = not result.supports_inference and (
        result.is_maximum_likelihood or not snapshot.least_squares.dependent
    )
    return bool(snapshot.state.display.best_fit and is_other)


def build_slider_model_legend_entry(snapshot: Snapshot) -> LegendEntry:
    """Return the legend entry of the model that the sliders define."""
    if snapshot.shows_best_fit_only:
        return LegendEntry("Best fit", (make_guess_or_best_fit_pen(snapshot),), role=LegendRole.BEST_FIT)
    is_constrained_fit = snapshot.is_following_best_fit and snapshot.state.display.best_fit
    label = "Fit with locks" if is_constrained_fit and snapshot.state.locks else "Your guess"
    return LegendEntry(label, (make_guess_or_best_fit_pen(snapshot),), role=LegendRole.GUESS)


def build_model_legend_entries(
    snapshot: Snapshot, model_slice: ModelSlice | None = None
) -> list[LegendEntry]:
    """Return the models' legend entries. With `model_slice`, include least squares and the pins."""
    display = snapshot.state.display
    pinned_curves = get_pinned_curves(model_slice, snapshot.state.pins) if model_slice else []
    entries = [
        build_slider_model_legend_entry(snapshot),
        *[LegendEntry("Best fit", (make_best_fit_pen(),), role=LegendRole.BEST_FIT)]
        * snapshot.shows_guess_and_best_fit,
        *[LegendEntry("Least squares", (make_least_squares_pen(),))]
        * bool(model_slice and _should_show_ols_reference(snapshot)),
        *[LegendEntry("Truth", (make_truth_pen(),), role=LegendRole.TRUTH)]
        * (display.truth and snapshot.has_known_true_model),
        *(
            LegendEntry(f"Pin {pinned_curve.pin.name}", (make_pinned_model_pen(pinned_curve.pin),))
            for pinned_curve in pinned_curves
        ),
    ]
    if model_slice and has_colored_groups(snapshot, model_slice):
        # Each group has its own colour, so only the line style identifies a model.
        for index, pen in enumerate(
            [make_guess_or_best_fit_pen(snapshot), make_best_fit_pen()][
                : 1 + snapshot.shows_guess_and_best_fit
            ]
        ):
            entries[index] = replace(entries[index], symbols=(replace(pen, color=theme.current.muted),))
    return entries


def format_subsampling_note(
    snapshot: Snapshot, line_noun: str, max_line_count: int, draws_all_rows: bool = False
) -> str:
    """Return a sentence that says so if not all rows or lines are drawn, otherwise "".

    `draws_all_rows` is true for a plot that uses `build_sample_marks_or_all_rows_layer`.
    """
    row_count = snapshot.least_squares.n
    drawn_count = row_count if draws_all_rows else len(snapshot.analysis.points.rows)
    clauses = [f"a sample of {drawn_count:,} of {row_count:,} rows with the extremes"] * (
        drawn_count < row_count
    )
    if line_noun and drawn_count > max_line_count:
        clauses.append(
            f"{line_noun} for {max_line_count:,}"
            + (f" of {row_count:,} rows" if drawn_count == row_count else "")
        )
    sentence = ", ".join(clauses)
    return f"{sentence[:1].upper()}{sentence[1:]}." if clauses else ""


def format_adjustment_and_subsampling_note(
    snapshot: Snapshot,
    model_slice: ModelSlice,
    line_noun: str,
    max_line_count: int,
    draws_all_rows: bool = False,
) -> str:
    fixed_predictors = (
        join_with_conjunction(list(model_slice.fixed_predictor_values))
        if len(model_slice.fixed_predictor_values) == 1
        else f"the other {len(model_slice.fixed_predictor_values):,}"
    )
    adjustment_note = (
        f"Points adjusted for {fixed_predictors}. " if model_slice.fixed_predictor_values else ""
    )
    return (
        adjustment_note + format_subsampling_note(snapshot, line_noun, max_line_count, draws_all_rows)
    ).strip()


def build_predictor_axis(snapshot: Snapshot, column: Column) -> Axis:
    if snapshot.state.source.origin is DataOrigin.DRAWN and DRAWING_AXES[0].contains_range(
        *column.min_and_max
    ):
        return replace(DRAWING_AXES[0], title=column.name)
    low, high = column.min_and_max
    if column.is_numeric and column.name in snapshot.least_squares.design.indicator_bases_by_predictor:
        margin = compute_level_spacing(snapshot.least_squares.design, column) / 2
        low, high = low - margin, high + margin
    return Axis.from_column(column, low, high)


def build_response_axis(
    snapshot: Snapshot,
    model_slice: ModelSlice,
    margin: float,
    extra_values: Iterable[float] = (),
    step_count: int = 12,
    shows_guess: bool = True,
) -> Axis:
    """Return an axis that covers the points as adjusted by the best fit, and `extra_values`.

    With `shows_guess`, it also covers those adjusted by the guess if over 2% would fall outside.
    """
    response = snapshot.least_squares.design.response
    if snapshot.state.source.origin is DataOrigin.DRAWN and DRAWING_AXES[1].contains_range(
        *response.min_and_max
    ):
        return replace(DRAWING_AXES[1], title=response.name)
    y, margin = (
        model_slice.compute_response_adjusted_to_slice(snapshot.best_fit_evaluation.conditioned_coefficients),
        margin * snapshot.analysis.sigma_factor_at_typical_weight,
    )
    low, high = min([y.min() - margin, *extra_values]), max([y.max() + margin, *extra_values])
    guess_y = model_slice.compute_response_adjusted_to_slice(snapshot.guess.conditioned_coefficients)
    if shows_guess and np.mean((guess_y < low) | (guess_y > high)) > 0.02:
        low, high = min(low, guess_y.min()), max(high, guess_y.max())
    axis = Axis.from_column(response, float(low), float(high), step_count)
    return (
        replace(axis, unit=", ".join(filter(None, [axis.unit, "adjusted"])))
        if model_slice.fixed_predictor_values
        else axis
    )


def compute_padded_fitted_value_range(
    snapshot: Snapshot, model_slice: ModelSlice, margin: float, sigma_count: float = 0.0
) -> list[float]:
    """Return the least and greatest best-fit value of the plotted points, widened by `margin`.

    If σ varies along the curve, each is widened by `sigma_count` times its own σ instead.
    """
    best = snapshot.best_fit_evaluation
    y = model_slice.compute_response_adjusted_to_slice(best.conditioned_coefficients)
    fitted = y - best.unweighted_point_residuals
    margins: Vector | float = margin
    if sigma_count and does_sigma_vary_along_curve(model_slice, best.noise_scale):
        # Limited, because σ may be huge at an outlying x.
        margins = np.minimum(sigma_count * best.noise_sigma_per_plotted_point, np.ptp(y) / 2)
    return [float((fitted - margins).min()), float((fitted + margins).max())]


def list_drawn_noise_scales(snapshot: Snapshot, model_slice: ModelSlice) -> list[NoiseScale]:
    """Return the scales of the sliders' model, the truth and the pins. The best fit's varies as the first."""
    pinned_scales = (curve.noise_scale for curve in get_pinned_curves(model_slice, snapshot.state.pins))
    return list(
        filter(None, [snapshot.guess.noise_scale, snapshot.true_noise_scale_if_shown, *pinned_scales])
    )


def restrict_axis_to_varying_sigma(model_slice: ModelSlice, scales: Iterable[NoiseScale], axis: Axis) -> Axis:
    """Return `axis`, cut to the data if any of `scales` varies along it. Beyond that, σ may tend to 0.

    The result is empty if the data lies outside `axis`.
    """
    low, high = model_slice.axis_predictors[0].min_and_max
    if low == high or not any(does_sigma_vary_along_curve(model_slice, scale) for scale in scales):
        return axis
    low, high = (min(max(value, axis.low), axis.high) for value in (low, high))
    return replace(axis, low=low, high=high)


def format_fixed_sigma_note(snapshot: Snapshot, model_slice: ModelSlice) -> str:
    """Return a sentence that says so if σ depends on columns that `model_slice` does not vary, else ""."""
    model, drawn_names = snapshot.state.model, (model_slice.axis_predictors[0].name, model_slice.group_by)
    names = [name for name in snapshot.guess.noise_scale.varying_column_names if name not in drawn_names]
    if not names:
        return ""
    if not model.scale_terms and set(snapshot.guess.noise_scale.varying_column_names).isdisjoint(
        model.predictor_names
    ):
        return "The widths are for an observation of typical weight. "
    return f"σ varies with {join_with_conjunction(names, 3)}, which the widths hold fixed. "


def format_point_names_and_values(snapshot: Snapshot, model_slice: ModelSlice, point_index: int) -> str:
    response = snapshot.least_squares.design.response
    cells = [
        (column, column.values[model_slice.rows[point_index]])
        for column in (*model_slice.axis_predictors, response)
    ]
    if (name := snapshot.get_color_column_name(model_slice)) and all(
        name != column.name for column, _ in cells
    ):
        column = snapshot.table.get_column(name)
        cells.append((column, column.values[snapshot.analysis.plotted_point_table_rows[point_index]]))
    return "  ·  ".join(
        f"{column.name[:30]} {column.format_value(value, 6)[:40] or 'missing'}" for column, value in cells
    )


def build_x_grid(
    snapshot: Snapshot, model_slice: ModelSlice, axis: Axis, segment_count: int, has_log_axis: bool = False
) -> Matrix:
    """Return the grid along the first predictor at which means are evaluated: two points if all are
    straight on the screen.
    """
    generator_parameters = snapshot.state.generator_parameters
    is_straight = model_slice.is_linear_in_axis_predictors and not (
        generator_parameters and generator_parameters.curvature
    )
    is_straight = is_straight and all(
        pinned_curve.is_linear for pinned_curve in get_pinned_curves(model_slice, snapshot.state.pins)
    )
    return axis.build_screen_evenly_spaced_values(
        *model_slice.clip_range_unless_extrapolable(0, axis.low, axis.high),
        2 if is_straight and not has_log_axis else segment_count + 1,
    )[:, np.newaxis]


def compute_visible_group_bounds(model_slice: ModelSlice, group: SliceGroup, axes: Sequence[Axis]) -> Matrix:
    """Return the bounds of the pieces of `group`, cut to `axes` and to where the model is defined."""
    limits = np.array(
        [
            model_slice.clip_range_unless_extrapolable(index, axis.low, axis.high)
            for index, axis in enumerate(axes)
        ]
    )
    bounds = np.clip(group.bounds, limits[:, :1], limits[:, 1:])
    return bounds[(bounds[..., 1] > bounds[..., 0]).all(axis=1)]


def build_x_grid_per_visible_group_piece(
    model_slice: ModelSlice, group: SliceGroup, axis: Axis, count: int
) -> Matrix:
    """Return `count` values along each visible piece of `group`, as [piece, value]."""

    def sample_pieces() -> Matrix:
        bounds = compute_visible_group_bounds(model_slice, group, [axis])[:, 0]
        if len(bounds) == 1:
            return axis.build_screen_evenly_spaced_values(bounds[0, 0], bounds[0, 1], count)[np.newaxis]
        return np.linspace(bounds[:, 0], bounds[:, 1], count, axis=1)

    return group.x_grid_cache.get_or_compute((axis, count), sample_pieces)


def compute_reference_model_curves(
    snapshot: Snapshot,
    model_slice: ModelSlice,
    x: Matrix,
    level: float | None = None,
    best_fit_color: str = "",
) -> list[tuple[str, Vector, NoiseScale, Pen]]:
    """Return (role, mean at `x`, noise scale, pen) for each visible pin, the truth and the best fits.

    A pin's mean is NaN where it is undefined, as beyond the data of a spline. A `Curve` must not contain
    NaN.
    """
    curves: list[tuple[str, Vector, NoiseScale, Pen]] = []
    for pinned_curve in get_pinned_curves(model_slice, snapshot.state.pins):
        mean = pinned_curve.predict_response(x, level)
        has_gaps = np.isnan(mean).any()
        # With no density to show, a negligible σ leaves only the line.
        scale = (None if has_gaps else pinned_curve.noise_scale) or ConstantScale(
            1e-6 * snapshot.guess.noise_scale.typical_sigma
        )
        curves.append((f"pin {pinned_curve.pin.name}", mean, scale, make_pinned_model_pen(pinned_curve.pin)))
    if (
        true_mean := snapshot.compute_true_mean_if_shown(model_slice, x)
    ) is not None and snapshot.true_noise_scale_if_shown:
        curves.append(("truth", true_mean, snapshot.true_noise_scale_if_shown, make_truth_pen()))
    if _should_show_ols_reference(snapshot):
        fit = snapshot.least_squares
        scale = ConstantScale(fit.sigma_mle or snapshot.analysis.mle_sigma_or_placeholder, fit.design)
        curves.append(
            (
                "least squares",
                model_slice.compute_mean_response(fit.conditioned_coefficients, x, level),
                scale,
                make_least_squares_pen(),
            )
        )
    if snapshot.shows_guess_and_best_fit:
        curves.append(
            (
                "best",
                model_slice.compute_mean_response(
                    snapshot.best_fit_evaluation.conditioned_coefficients, x, level
                ),
                snapshot.best_fit_evaluation.noise_scale,
                replace(make_best_fit_pen(), color=best_fit_color or theme.current.best),
            )
        )
    return curves
