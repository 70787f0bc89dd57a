"""Cross-validated error against the penalty, with the minimum and one-standard-error penalties."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent

from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.constraint import RegularizationPath
from core.estimators.methods.method import Method
from core.estimators.methods.tuning import RegularizedFit, ValidationCurve, get_or_compute_validation_curve
from core.util.arrays import Matrix
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.fold_selector import FoldSelectorMixin
from gui.plotting.legend import LegendEntry, build_legend_marks
from gui.plotting.plot import DragHandler, Plot
from gui.plotting.point_editing import find_nearest_point_index
from gui.plotting.rmse import build_capped_rmse_axis
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    CachedLayer,
    ClippedGroup,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Pen,
    Segments,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Ready
from gui.store.commands import set_fitting_method
from gui.store.store import Store
from gui.style import theme
from gui.style.notation import translate_to_current_notation
from gui.views.remedies.shrinkage.penalty import PenaltyAxis, PenaltyCursorPlot, PenaltyView


@dataclass(frozen=True)
class PenaltyErrorPlot(PenaltyCursorPlot):
    search_result: ValidationCurve
    folds: FoldScheme

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        search_result = self.search_result
        y_axis = build_capped_rmse_axis(
            snapshot,
            (
                search_result.rmse - search_result.standard_errors,
                search_result.rmse + search_result.standard_errors,
            ),
        )
        return PenaltyAxis.from_penalties(self.paths.penalties, self.label_gutter_fraction), y_axis

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        name = Method(self.paths.kind).estimator_name
        return Message(
            f"{name}, {self.folds.display_name}, ± one standard error.", hint="Click a dot to adopt it."
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        key = snapshot.analysis.cache_token, self.paths.kind, self.folds, viewport
        yield CachedLayer("error", key, partial(self._build_error_curve_band_and_legend_marks, viewport))
        yield from self.build_current_penalty_line_marks(viewport)
        minimum, one_se = self._project_minimum_and_one_se_points(viewport)
        yield Markers("one standard error", one_se[np.newaxis], _create_one_se_marker_style())
        yield Markers("minimum", minimum[np.newaxis], _create_minimum_error_marker_style())

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        """Apply the minimum or one-SE penalty if its marker is clicked, else start a penalty drag."""
        candidate_index = find_nearest_point_index(
            self._project_minimum_and_one_se_points(viewport), event.position(), 10
        )
        if candidate_index is None or event.button() != Qt.MouseButton.LeftButton:
            return super().create_drag_handler(store, snapshot, viewport, event)
        self._apply_minimum_or_one_se_penalty(store, use_one_se=bool(candidate_index))
        return lambda position: None

    def cycle_option_on_enter_key(self, store: Store) -> str:
        """Toggle between the minimum-error and one-SE penalties, and return the new one's name."""
        use_one_se = store.state.method == Method(self.paths.kind)
        self._apply_minimum_or_one_se_penalty(store, use_one_se)
        return "One standard error" if use_one_se else "Least error"

    def _apply_minimum_or_one_se_penalty(self, store: Store, use_one_se: bool) -> None:
        penalty = (
            float(self.search_result.hyperparameters[self.search_result.one_standard_error_index])
            if use_one_se
            else None
        )
        set_fitting_method(store, Method(self.paths.kind, penalty))

    def _project_minimum_and_one_se_points(self, viewport: Viewport2D) -> Matrix:
        indices = [self.search_result.min_rmse_index, self.search_result.one_standard_error_index]
        return viewport.project_to_pixels(
            np.log10(self.search_result.hyperparameters[indices]), self.search_result.rmse[indices]
        )

    def _build_error_curve_band_and_legend_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        palette, search_result, plot_rect = theme.current, self.search_result, viewport.plot_rect
        lower, line, upper = (
            viewport.project_to_pixels(
                np.log10(search_result.hyperparameters),
                search_result.rmse + side * search_result.standard_errors,
            )
            for side in (-1, 0, 1)
        )
        threshold_y = upper[search_result.min_rmse_index, 1]
        endpoints = np.array(
            [
                [
                    [plot_rect.left() + self.label_gutter_fraction * plot_rect.width(), threshold_y],
                    [plot_rect.right(), threshold_y],
                ]
            ]
        )
        yield ClippedGroup(
            plot_rect,
            [
                Area("band", np.vstack([lower, upper[::-1]]), palette.best, 0.14),
                Segments("threshold", endpoints, Pen(palette.axis, 1, dash=(4, 3))),
                Curve("error", line, Pen(palette.best, 2)),
            ],
        )
        # The legend shares the row of the axis title, where it covers no data.
        minimum_label = (
            f"Least: {format_number(search_result.rmse[search_result.min_rmse_index])} at λ = "
            f"{format_number(search_result.hyperparameters[search_result.min_rmse_index])}"
        )
        one_se_label = (
            f"One SE: "
            f"λ = {format_number(search_result.hyperparameters[search_result.one_standard_error_index])}"
        )
        title_end = text.measure_line_width(viewport.y.typeset_title(viewport.width - 120)) + 16
        for names in (
            (minimum_label, one_se_label),
            (minimum_label.partition(" at ")[0], "One SE"),
            ("Least", "One SE"),
        ):
            entries = [
                LegendEntry(translate_to_current_notation(names[0]), (_create_minimum_error_marker_style(),)),
                LegendEntry(translate_to_current_notation(names[1]), (_create_one_se_marker_style(),)),
            ]
            start = viewport.width - sum(
                text.measure_string_width(key.label, theme.CAPTION) + 28 for key in entries
            )
            if start >= title_end:
                break
        yield from build_legend_marks(entries, max(start, title_end), viewport.width, 8)


class PenaltyErrorView(FoldSelectorMixin, PenaltyView):
    name = "penalty-error"
    heading = "Cross-validated error"

    def build_penalty_plot(
        self, snapshot: Snapshot, paths: RegularizationPath, regularized: RegularizedFit | None
    ) -> Plot[Any] | MessageLike:
        folds = snapshot.analysis.get_fold_scheme(snapshot.state)
        cross_validate = partial(
            get_or_compute_validation_curve, snapshot.least_squares, Method(paths.kind), folds
        )
        result = self.store.results.get_or_start_computing(
            "Trying penalties", snapshot, (paths.kind, folds), cross_validate, 12
        )
        if not isinstance(result, Ready):
            return result
        search_result = result.value
        return PenaltyErrorPlot(paths, regularized, search_result, folds)


def _create_minimum_error_marker_style() -> MarkerStyle:
    return MarkerStyle(4.5, theme.current.best, theme.current.card)


def _create_one_se_marker_style() -> MarkerStyle:
    return MarkerStyle(3.5, theme.current.card, theme.current.best, 2)
