"""The RSS contours over two slopes, and the constraint region that is tangent to them at the fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QObject, QSize

from core.estimators.methods.constraint import ConstraintRegion, RegularizationPath
from core.estimators.methods.method import MethodKind
from core.estimators.methods.tuning import RegularizedFit, as_regularized
from core.util.arrays import Matrix, Vector
from core.workspace.options import CONSTRAINT_TERMS
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, ClippedGroup, Curve, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.style.notation import translate_name_if_model_symbol
from gui.views.remedies.shrinkage.interval import ConstraintIntervalPlot
from gui.views.remedies.shrinkage.penalty import PenaltyView
from gui.views.remedies.shrinkage.region import ConstraintRegionPlot
from gui.widgets.box_layouts import make_hbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox


@dataclass(frozen=True)
class ConstraintPlot(ConstraintRegionPlot):
    size: QSize

    @cached_property
    def constraint_region(self) -> ConstraintRegion:
        return ConstraintRegion.from_fit(self.displayed_fit, self.slope_indices)

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return axes with equal scales, so that the ridge constraint is drawn as a circle."""
        regularized = as_regularized(snapshot.analysis.result)
        is_comparable = (
            regularized
            and regularized.problem is self.paths.problem
            and regularized.method.kind == self.paths.kind
        )
        reference = ConstraintRegion.from_fit(
            regularized if regularized and is_comparable else self.paths.visibly_shrunk_default_fit,
            self.slope_indices,
        )
        max_l1_norm = (
            np.abs(self.paths.slopes[:, self.slope_indices]).sum(axis=1).max()
            or np.abs(self.paths.slopes).max()
        )
        center = reference.optimum if reference.rss_minimizer is None else reference.rss_minimizer
        required_range = max(reference.radius, min(np.abs(center).max(), 3 * max_l1_norm)) or max_l1_norm
        half_range = 1.15 * max(required_range, min(max_l1_norm, 1.6 * required_range))
        create_x_axis, create_y_axis = (
            partial(Axis, self.paths.slope_term_names[j], unit="standardised slope")
            for j in self.slope_indices
        )
        create_viewport = partial(
            Viewport2D,
            create_x_axis(-half_range, half_range),
            width=self.size.width(),
            height=self.size.height(),
        )
        plot_rect = create_viewport(create_y_axis(-half_range, half_range)).plot_rect
        high = half_range * max(plot_rect.height() / plot_rect.width(), 1)
        plot_rect = create_viewport(create_y_axis(-high, high)).plot_rect
        right = high * plot_rect.width() / plot_rect.height()
        return create_x_axis(-right, right), create_y_axis(-high, high)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        entries = [
            LegendEntry(name, (marker,))
            for name, _, marker in self.iter_estimate_names_slopes_and_styles(snapshot)
        ]
        return [*entries[::-1], LegendEntry("Path", (_create_regularization_path_pen(),))]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        if preview_message := self.build_preview_caption_if_fit_inactive(snapshot):
            return preview_message
        if not self.constraint_region.radius:
            return "Both slopes are 0, so the region is a point."
        if len(self.paths.slope_term_names) > 2:
            return "RSS contours, with the other slopes held at the fit."
        shape = "circle" if self.paths.kind == MethodKind.RIDGE else "diamond"
        return f"The fit is where the RSS contours touch the {shape}."

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette, constraint, plot_rect = theme.current, self.constraint_region, viewport.plot_rect
        x, y = viewport.project_to_pixels(0.0, 0.0)
        zero_lines = np.array(
            [[[plot_rect.left(), y], [plot_rect.right(), y]], [[x, plot_rect.top()], [x, plot_rect.bottom()]]]
        )
        outline = viewport.project_to_pixels(*constraint.boundary_points.T)
        marks: list[Mark] = [
            Segments("zero", zero_lines, Pen(palette.axis)),
            Area("region", outline, palette.guess, 0.13),
        ]
        half_range = 2 * (viewport.x.high + viewport.y.high)
        # The levels are evenly spaced, and one passes through the fit.
        step = constraint.singular_values[0] * min(viewport.x.high, viewport.y.high) / 5
        for contour_index in range(-4, 5):
            if (level := constraint.sqrt_excess_rss_at_optimum + contour_index * step) > 0 and len(
                points := constraint.compute_rss_contour_points(level, half_range)
            ):
                role, pen = (
                    ("contour", Pen(palette.axis, 1, 0.55))
                    if contour_index
                    else ("touching", Pen(palette.best, 1.8))
                )
                marks.append(Curve(role, viewport.project_to_pixels(*points.T), pen))
        marks.append(Curve("region", outline, Pen(palette.guess, 2)))
        marks.append(
            Curve(
                "path",
                viewport.project_to_pixels(*self.paths.slopes[:, self.slope_indices].T),
                _create_regularization_path_pen(),
            )
        )
        marks += [
            Markers(name, viewport.project_to_pixels(*point)[np.newaxis], marker)
            for name, point, marker in self.iter_estimate_names_slopes_and_styles(snapshot)
        ]
        yield ClippedGroup(plot_rect, marks)

    def project_slopes_to_pixels(self, viewport: Viewport2D, slopes: Matrix) -> Matrix:
        return viewport.project_to_pixels(*slopes.T)

    def iter_estimate_names_slopes_and_styles(
        self, snapshot: Snapshot
    ) -> Iterator[tuple[str, Vector, MarkerStyle]]:
        if (
            len(self.paths.slope_term_names) > 2
            and (center := self.constraint_region.rss_minimizer) is not None
        ):
            yield "Centre", center, MarkerStyle(2, theme.current.axis)
        yield from super().iter_estimate_names_slopes_and_styles(snapshot)


class ConstraintView(PenaltyView):
    name = "constraint"
    heading = "The constraint"
    depends_on_guess = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._names: tuple[str, ...] = ()
        self._labels: list[str] = []
        self._labels_key: object = None
        self._pair = [0, 1]
        self.x_combo = ComboBox("The slope that runs across", partial(self._set_axis_slope, 0))
        self.y_combo = ComboBox("The slope that runs up", partial(self._set_axis_slope, 1))
        self.slope_selector = wrap_layout_in_widget(make_hbox(self.x_combo, self.y_combo, spacing=4))
        self.add_header_control(self.slope_selector, "Slopes")
        self.auxiliary_widgets.append(self.slope_selector)
        self.canvas.installEventFilter(self)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        """Update the view, or return a message while the best fit is hidden."""
        if not snapshot.state.display.best_fit:
            return Message(
                "The contours would give away the best fit, which is hidden.", hint="Press H to reveal it."
            )
        return super().update_content_from_snapshot(snapshot)

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Also show the slope selector only if two slopes are plotted."""
        plot = super().build_plot(snapshot)
        self.slope_selector.setVisible(isinstance(plot, ConstraintPlot))
        return plot

    def build_penalty_plot(
        self, snapshot: Snapshot, paths: RegularizationPath, regularized: RegularizedFit | None
    ) -> Plot[Any] | str:
        """Return the constraint plot for two slopes or the interval plot for one. Fills the combos."""
        if len(paths.slope_term_names) == 1:
            return ConstraintIntervalPlot(paths, regularized or paths.visibly_shrunk_default_fit, [0])
        requested_names = (snapshot.state.display.get_option(option) for option in CONSTRAINT_TERMS)
        indices = [
            paths.slope_term_names.index(name) for name in requested_names if name in paths.slope_term_names
        ]
        self._pair = list(dict.fromkeys([*indices, *paths.column_indices_by_slope_magnitude[:2].tolist()]))[
            :2
        ]
        if (paths.slope_term_names, theme.current) != self._labels_key:
            self._names, self._labels = (
                paths.slope_term_names,
                [translate_name_if_model_symbol(name) for name in paths.slope_term_names],
            )
            self._labels_key = paths.slope_term_names, theme.current
        for combo, j in zip((self.x_combo, self.y_combo), self._pair, strict=True):
            combo.set_items_and_current_index(self._labels, j)
        return ConstraintPlot(
            paths, regularized or paths.visibly_shrunk_default_fit, self._pair, self.canvas.size()
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Rebuild the plot when the canvas is resized, to keep the scales equal."""
        # Equal scales depend on the canvas size, so the plot is rebuilt on resize.
        is_resized = event.type() == QEvent.Type.Resize and self.canvas.is_showing_current_fit
        if is_resized and isinstance(plot := self.canvas.plot, ConstraintPlot):
            self.canvas.show_plot_or_message(replace(plot, size=self.canvas.size()))
        return False

    def _set_axis_slope(self, axis: int, index: int) -> None:
        pair = list(self._pair)
        if pair[1 - axis] == index:
            pair.reverse()
        pair[axis] = index
        for option, name in zip(CONSTRAINT_TERMS, [self._names[j] for j in pair], strict=True):
            self.store.set_display_option(option, name)


def _create_regularization_path_pen() -> Pen:
    return Pen(theme.current.text, 1.2, dash=(1.0, 2.4))
