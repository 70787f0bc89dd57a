"""Each basis function scaled by its current coefficient, and their sum."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF

from core.model.parentheses import parenthesize_if_ambiguous
from core.plot_data.basis import MAX_COMPONENTS, BasisComponents, BasisDecomposition
from core.util.arrays import Matrix
from core.util.text import format_subscript
from core.workspace.snapshot import Snapshot
from gui.plotting import model_slices, pens
from gui.plotting.labels import LABEL_FONT
from gui.plotting.legend import LegendEntry
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Panel,
    Pen,
    split_points_into_runs_where_true,
)
from gui.rendering.viewport2d import Viewport2D
from gui.style import theme

_MAX_LABELS = 12


@dataclass(frozen=True)
class BasisPlot(PlotWithoutRows[Viewport2D]):
    basis: BasisDecomposition
    is_centered: bool

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        decompositions = [
            self.basis.compute_weighted_basis_curves(theta, self.is_centered)
            for theta in (snapshot.best_fit_evaluation, snapshot.guess)
        ]
        visible = decompositions if snapshot.state.display.best_fit else decompositions[1:]
        values = np.concatenate([[0.0], *(np.r_[p.curves.ravel(), p.total, p.constant] for p in visible)])
        margin = 0.07 * np.ptp(values)
        return (
            model_slices.build_predictor_axis(snapshot, self.basis.model_slice.axis_predictors[0]),
            Axis.from_column(
                snapshot.least_squares.design.response, values.min() - margin, values.max() + margin
            ),
        )

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        component_label = "Each centred term" if self.is_centered else "Each βⱼφⱼ(x)"
        return [
            LegendEntry(component_label, (_create_component_pen(snapshot),)),
            LegendEntry("Their sum", (pens.make_guess_or_best_fit_pen(snapshot),)),
        ]

    def build_caption(self, snapshot: Snapshot) -> str:
        if self.is_centered and self.basis.has_higher_powers_of_x:
            return "Raw powers cancel, so these are orthogonal."
        if self.is_centered:
            return "Centred, as raw terms dwarf their sum."
        if (component_count := len(self.basis.x_dependent_basis_indices)) > MAX_COMPONENTS:
            return f"The first {MAX_COMPONENTS} of {component_count:,}, and the sum of all."
        return "Linear in β: each β scales one fixed shape."

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        x, components = (
            self.basis.x_grid,
            self.basis.compute_weighted_basis_curves(snapshot.guess, self.is_centered),
        )
        curves = viewport.project_to_pixels(x, components.curves[:, :MAX_COMPONENTS].T)
        zero_y = viewport.project_to_pixels(x[0], 0.0)[1]
        lines: list[Mark] = []
        for curve in curves:
            # Splines are 0 over most of the range, where they would overlap into a spurious line.
            is_nonzero = np.convolve(np.abs(curve[:, 1] - zero_y) > 0.05, np.ones(3), "same") > 0
            lines += [
                Curve("part", polyline, _create_component_pen(snapshot))
                for polyline in split_points_into_runs_where_true(curve, is_nonzero)
            ]
        if self._get_constant_component_label(snapshot):
            lines.append(
                Curve(
                    "constant",
                    viewport.project_to_pixels(x[[0, -1]], components.constant),
                    _create_component_pen(snapshot),
                )
            )
        lines.append(
            Curve(
                "guess",
                viewport.project_to_pixels(x, components.total),
                pens.make_guess_or_best_fit_pen(snapshot),
            )
        )
        yield ClippedGroup(viewport.plot_rect, lines)
        yield from self._build_component_label_marks(snapshot, viewport, components, curves)

    def _get_constant_component_label(self, snapshot: Snapshot) -> str:
        if self.basis.model_slice.fixed_predictor_values:
            return "the rest"
        return (
            ""
            if not snapshot.least_squares.design.has_intercept
            else "constant"
            if self.is_centered
            else "β₀"
        )

    def _format_component_label(self, j: int) -> str:
        design = self.basis.model_slice.design
        feature = design.features[j]
        is_power = len(feature.powers) == 1 and not feature.basis_functions
        if self.is_centered and feature.powers:
            return (
                f"degree {self.basis.get_power_of_x(j)}"
                if is_power and self.basis.has_higher_powers_of_x
                else feature.label
            )
        is_simple_basis = not feature.powers and len(feature.basis_functions) == 1
        label = feature.label.removesuffix(
            f"({self.basis.model_slice.axis_predictors[0].name})" * is_simple_basis
        )
        return f"β{format_subscript(j + (not design.has_intercept))} {parenthesize_if_ambiguous(label)}"

    def _build_component_label_marks(
        self, snapshot: Snapshot, viewport: Viewport2D, components: BasisComponents, curves: Matrix
    ) -> Iterator[Mark]:
        """Yield a label at each component's peak, largest first, skipping those that would overlap."""
        x, magnitudes = self.basis.x_grid, np.abs(components.curves[:, :MAX_COMPONENTS])
        label_specs = []
        if name := self._get_constant_component_label(snapshot):
            constant_line = viewport.project_to_pixels(x, components.constant)
            label_specs.append(
                (name, constant_line[[-1, 0, len(x) // 2]], components.constant >= components.total[-1])
            )
        for component_index in np.argsort(-magnitudes.max(axis=0))[:_MAX_LABELS]:
            peak = np.argmax(magnitudes[:, component_index])
            if magnitudes[peak, component_index] > 0.02 * (viewport.y.high - viewport.y.low):
                name = self._format_component_label(self.basis.x_dependent_basis_indices[component_index])
                label_specs.append(
                    (name, curves[component_index, [peak]], components.curves[peak, component_index] > 0)
                )
        total_x, total_y = viewport.project_to_pixels(x, components.total).T
        occupied_rects: list[QRectF] = []

        def can_place_label(rect: QRectF) -> bool:
            total = total_y[(rect.left() - 2 < total_x) & (total_x < rect.right() + 2)]
            hides_sum = len(total) and total.min() < rect.bottom() and total.max() > rect.top()
            is_inside = (
                viewport.plot_rect.top() - 8 < rect.top() and rect.bottom() < viewport.plot_rect.bottom()
            )
            return is_inside and not hides_sum and not any(rect.intersects(other) for other in occupied_rects)

        for name, anchors, is_above in label_specs:
            line = (text.Run(text.elide_to_width(name, LABEL_FONT, 110), LABEL_FONT, theme.current.muted),)
            half_width = text.measure_line_width(line) / 2 + 3
            for (anchor_x, anchor_y), y_offset in product(anchors.tolist(), (-9, 9) if is_above else (9, -9)):
                center_x = min(
                    max(anchor_x, viewport.plot_rect.left() + half_width),
                    viewport.plot_rect.right() - half_width,
                )
                label = Label("name", center_x, anchor_y + y_offset, line)
                if can_place_label(rect := label.bounding_rect.adjusted(-3, -1, 3, 1)):
                    occupied_rects.append(rect)
                    yield from (Panel("name", rect, theme.current.card, 0.75), label)
                    break


class BasisView(View):
    name = "basis"
    heading = "Basis functions"
    depends_on_guess = supports_any_noise = supports_any_method = True
    _basis: BasisDecomposition | None = None

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | str:
        if not snapshot.least_squares.design.predictor_columns:
            return "This model is a constant. Add a predictor to see its basis functions."
        model_slice, start_snapshot = (
            snapshot.get_model_slice(snapshot.scatter_plot_model_slice.axis_predictors[:1]),
            snapshot.gesture_start_snapshot,
        )
        if self._basis is None or self._basis.model_slice is not model_slice:
            self._basis = BasisDecomposition(model_slice)
        return BasisPlot(
            self._basis,
            self._basis.has_cancelling_raw_components(start_snapshot.best_fit_evaluation)
            or self._basis.has_cancelling_raw_components(start_snapshot.guess),
        )


def _create_component_pen(snapshot: Snapshot) -> Pen:
    return Pen(pens.get_guess_or_best_fit_color(snapshot), 1.0, 0.8)
