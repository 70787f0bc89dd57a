"""The response and the fitted values in row order, as for a time series."""

from collections.abc import Iterator, Mapping

import numpy as np

from core.data.table import Column
from core.plot_data.point_coloring import choose_point_coloring
from core.plot_data.series import (
    create_response_by_time_point_source,
    get_times_or_row_numbers,
    subsample_rows_spanning_time_range,
)
from core.util.arrays import Matrix, Vector
from core.workspace.evaluation import Evaluation
from core.workspace.options import POINTS_ONLY, TIME_COLUMN
from core.workspace.snapshot import Snapshot
from gui.plotting import group_styles, model_slices, pens
from gui.plotting.legend import LegendEntry, LegendRole
from gui.plotting.plot import Plot
from gui.plotting.row_layer import build_sample_marks_or_all_rows_layer
from gui.rendering.axis import Axis
from gui.rendering.marks import ClippedGroup, Curve, Mark
from gui.rendering.viewport2d import Viewport2D


class SeriesPlot(Plot[Viewport2D]):
    title = "Data in row order"
    hint = "The curve joins what the model predicts for each row."

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        response = snapshot.least_squares.design.response
        x_axis = Axis("Row number", 0, snapshot.table.row_count + 1)
        if time_column := _find_time_column(snapshot):
            times = _get_plotted_times_or_row_numbers(snapshot)
            low, high = time_column.min_and_max if time_column.is_all_finite else (times.min(), times.max())
            x_axis = Axis.from_column(time_column, low, high, 30)
        return x_axis, Axis.from_column(response, *response.min_and_max)

    def get_log_scale_columns(self, snapshot: Snapshot) -> Mapping[str, Column]:
        return {"y": snapshot.least_squares.design.response}

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        color_entries = group_styles.build_coloring_legend_entries(
            choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
        )
        if snapshot.state.display.get_option(POINTS_ONLY):
            return color_entries or [LegendEntry("Data", (pens.make_data_marker_style(0),))]
        return color_entries + [
            key
            for key in model_slices.build_model_legend_entries(snapshot)
            if key.role is not LegendRole.TRUTH
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        """Return a note if the fitted curve joins only a sample of the rows, else an empty string."""
        row_count, curve_count = snapshot.least_squares.n, len(snapshot.analysis.points.rows)
        if curve_count == row_count or snapshot.state.display.get_option(POINTS_ONLY):
            return ""
        return f"A curve joins at most {curve_count:,} of the {row_count:,} rows."

    def compute_point_pixel_positions(self, snapshot: Snapshot, viewport: Viewport2D) -> Matrix:
        response = snapshot.least_squares.design.response
        return viewport.project_to_pixels(
            _get_plotted_times_or_row_numbers(snapshot), response.values[snapshot.analysis.points.rows]
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        positions = self.compute_point_pixel_positions(snapshot, viewport)
        style = pens.make_data_marker_style(pens.scale_point_count_by_view_area(len(positions), viewport))
        source = create_response_by_time_point_source(snapshot, _find_time_column(snapshot))
        coloring = choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
        dots = group_styles.build_colored_point_marks(
            "data", positions, style, coloring, snapshot.analysis.plotted_point_table_rows
        )
        data_marks = build_sample_marks_or_all_rows_layer(snapshot, viewport, dots, source, coloring)
        if snapshot.state.display.get_option(POINTS_ONLY):
            yield from data_marks
            return
        curves: list[Mark] = [
            Curve(
                "guess",
                _project_fitted_curve_to_pixels(snapshot, snapshot.guess, viewport),
                pens.make_guess_or_best_fit_pen(snapshot, 2.0),
            )
        ]
        if snapshot.shows_guess_and_best_fit:
            curves.append(
                Curve(
                    "best",
                    _project_fitted_curve_to_pixels(snapshot, snapshot.best_fit_evaluation, viewport),
                    pens.make_best_fit_pen(),
                )
            )
        yield ClippedGroup(viewport.plot_rect, curves)
        yield from data_marks


def _find_time_column(snapshot: Snapshot) -> Column | None:
    name = snapshot.state.display.get_option(TIME_COLUMN)
    time_column = next(
        (column for column in snapshot.table.columns if column.name == name and column.is_numeric), None
    )
    # Only plotted rows need a time: a saved project has none for a deleted row.
    return (
        time_column
        if time_column and np.isfinite(time_column.values[snapshot.analysis.plotted_point_table_rows]).all()
        else None
    )


def _get_plotted_times_or_row_numbers(snapshot: Snapshot) -> Vector:
    design, rows = snapshot.least_squares.design, snapshot.analysis.points.rows
    return get_times_or_row_numbers(design, _find_time_column(snapshot), rows)


def _project_fitted_curve_to_pixels(snapshot: Snapshot, theta: Evaluation, viewport: Viewport2D) -> Matrix:
    analysis, design = theta.analysis, snapshot.least_squares.design
    if viewport.x.is_limited and len(analysis.points.rows) < design.row_count:
        time_column = _find_time_column(snapshot)
        if (
            rows := subsample_rows_spanning_time_range(design, time_column, viewport.x.low, viewport.x.high)
        ) is not None:
            columns = design.evaluate_conditioned_design_matrix(design.get_predictor_values(rows), len(rows))
            return viewport.project_to_pixels(
                get_times_or_row_numbers(design, time_column, rows),
                columns @ theta.conditioned_coefficients + design.response_center,
            )
    mean = (
        analysis.least_squares.design.response.values[analysis.points.rows] - theta.unweighted_point_residuals
    )
    return viewport.project_to_pixels(_get_plotted_times_or_row_numbers(snapshot), mean)[
        np.argsort(analysis.plotted_point_table_rows)
    ]
