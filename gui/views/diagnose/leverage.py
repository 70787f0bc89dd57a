"""The influence plot: residuals against leverage, with contours of Cook’s distance."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF

from core.statistics.diagnostics.diagnosis import (
    OlsDiagnostics,
    ResidualPlots,
    compute_cooks_distance,
    compute_leverage_at_cooks_distance,
    compute_residuals_on_cooks_contour,
)
from core.util.arrays import Matrix
from core.util.text import format_number
from core.workspace.snapshot import Snapshot, get_row_label_or_number
from gui.plotting.legend import LegendEntry
from gui.rendering import text
from gui.rendering.axis import round_up_to_1_2_5_step
from gui.rendering.marks import Curve, Label, Mark, Markers, MarkerStyle, Panel, Pen
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme
from gui.style.theme import FontSpec
from gui.views.diagnose.scatter import ScatterPlot, ScatterView, build_zero_line, symmetrize_y_bounds

_LABELED_ROW_COUNT = 3
_LABEL_FONT = FontSpec(11)
# Candidate directions from a point to its label, in order of preference.
_LABEL_DIRECTIONS = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (1, 1), (-1, -1), (-1, 1))


class LeveragePlot(ScatterPlot):
    hint = "Influence is greatest towards the right-hand corners."
    diagnostics: OlsDiagnostics

    def compute_axis_bounds(self) -> Matrix:
        bounds = symmetrize_y_bounds(self.scatter.bounds) * np.array([[0, 1.15], [1.12, 1.15]])
        return np.minimum(bounds, [1, np.inf])

    def build_reference_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the zero line and the contours of Cook’s distance."""
        yield build_zero_line(viewport)
        for _, leverage, residual in self._iter_cooks_distance_contours(viewport):
            for sign in (1, -1):
                yield Curve(
                    "contour", viewport.project_to_pixels(leverage, sign * residual), _create_contour_pen()
                )

    def build_reference_legend_entries(self) -> list[LegendEntry]:
        return [LegendEntry("Cook’s D", (_create_contour_pen(),))]

    def build_annotation_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the labels and outlines of the most influential rows, and the contours' labels."""
        positions, occupied_rects = self.compute_point_pixel_positions(snapshot, viewport), list[QRectF]()
        rows = self.diagnostics.influential_rows[:_LABELED_ROW_COUNT]
        labeled_positions = self.project_rows_to_pixels(rows, viewport)
        occupied_rects += [QRectF(x - 4, y - 4, 8, 8) for x, y in labeled_positions]
        for row, (x, y) in zip(
            snapshot.least_squares.design.to_table_row_indices(rows), labeled_positions, strict=True
        ):
            row_name = text.elide_to_width(
                get_row_label_or_number(snapshot, int(row)), _LABEL_FONT, viewport.plot_rect.width() / 2
            )
            line = (text.Run(row_name, _LABEL_FONT, theme.current.text),)
            name_candidates = [
                Label("name", x + 8 * i, y + 8 * j, line, ((1 - i) / 2, (1 - j) / 2))
                for i, j in _LABEL_DIRECTIONS
            ]
            for label in _choose_label_covering_fewest_points(
                name_candidates, viewport, positions, occupied_rects
            ):
                yield Panel("name", label.bounding_rect.adjusted(-2, -1, 2, 1), theme.current.card, 0.8)
                yield label
        # Outline the labelled points to distinguish them from their neighbours.
        yield Markers(
            "named", labeled_positions, MarkerStyle(3.2, theme.current.data, theme.current.above, 1.8)
        )
        for distance, leverage, residual in self._iter_cooks_distance_contours(viewport):
            line = (text.Run(format_number(distance, 1, 0), _LABEL_FONT, theme.current.muted),)
            anchors = [
                viewport.project_to_pixels(leverage[i], s * residual[i])
                for i in range(-3, -60, -4)
                for s in (-1, 1)
            ]
            contour_candidates = [
                Label(
                    "contour",
                    min(x, viewport.plot_rect.right() - text.measure_line_width(line) / 2 - 1),
                    y,
                    line,
                )
                for x, y in anchors
            ]
            for label in _choose_label_covering_fewest_points(
                contour_candidates, viewport, positions, occupied_rects
            ):
                yield Panel("contour", label.bounding_rect.adjusted(-2, -1, 2, 1), theme.current.card)
                yield label

    def format_point_tooltip_lines(self, snapshot: Snapshot, point_index: int) -> list[str]:
        distance = self.diagnostics.influence.cooks_distance[
            self.get_plotted_design_rows(snapshot)[point_index]
        ]
        return [
            *super().format_point_tooltip_lines(snapshot, point_index),
            f"Cook’s distance  {format_number(distance)}",
        ]

    def _iter_cooks_distance_contours(self, viewport: Viewport2D) -> Iterator[tuple[float, Matrix, Matrix]]:
        """Yield (Cook’s distance, leverages, residuals) for each contour.

        The levels are 0.5 and 1 where visible; a visible round value is added if either is not.
        """
        rank, max_leverage = self.diagnostics.fit.rank, min(viewport.x.high, 0.999)
        max_residual = max(-viewport.y.low, viewport.y.high)
        if max_leverage <= 0:
            return
        corner_distance = compute_cooks_distance(max_residual, rank, max_leverage)
        distances = [level for level in (0.5, 1.0) if level < 0.8 * corner_distance]
        if len(distances) < 2:
            distances.append(round_up_to_1_2_5_step(min(corner_distance / 8, 0.1)))
        for distance in distances:
            # The leverage at which the contour crosses the top edge.
            start = compute_leverage_at_cooks_distance(distance, rank, max_residual)
            leverage = np.geomspace(start, max_leverage, 60)
            yield distance, leverage, compute_residuals_on_cooks_contour(distance, rank, leverage)


class LeverageView(ScatterView):
    name = "leverage"
    heading = "Influence"
    supports_scale_terms = True
    supports_any_noise = supports_any_method = False
    message_subject = "Influence by leverage and Cook’s distance"

    def build_scatter_plot(self, snapshot: Snapshot, diagnostics: ResidualPlots) -> ScatterPlot | str:
        assert isinstance(diagnostics, OlsDiagnostics)
        if not len(diagnostics.influential_rows):
            return "No coefficient is estimated, so no observation has influence."
        return LeveragePlot(diagnostics, diagnostics.residuals_vs_leverage)


def _create_contour_pen() -> Pen:
    return Pen(theme.current.muted, 1.0, dash=(2.0, 3.0))


def _choose_label_covering_fewest_points(
    candidates: list[Label], viewport: Viewport2D, points: Matrix, occupied_rects: list[QRectF]
) -> Iterator[Label]:
    """Yield the candidate that covers the fewest `points`, and add it to `occupied_rects`.

    Candidates outside the plot or intersecting `occupied_rects` are excluded, so nothing may be yielded.
    """

    def count_covered_points(label: Label) -> int:
        rect = label.bounding_rect.adjusted(-3, -3, 3, 3)
        is_inside = (points >= [rect.left(), rect.top()]) & (points <= [rect.right(), rect.bottom()])
        return int(is_inside.all(axis=1).sum())

    allowed_rect = viewport.plot_rect.adjusted(0, -4, 12, 0)
    valid_labels = [
        candidate
        for candidate in candidates
        if allowed_rect.contains(candidate.bounding_rect)
        and not any(map(candidate.bounding_rect.intersects, occupied_rects))
    ]
    if valid_labels:
        label = min(valid_labels, key=count_covered_points)
        occupied_rects.append(label.bounding_rect.adjusted(-3, -1, 3, 1))
        yield label
