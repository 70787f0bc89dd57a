"""Training and cross-validated error against model complexity."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QLayout, QWidget

from core.data.table import Column
from core.estimators.fit.folds import LEAVE_ONE_OUT, FoldScheme
from core.model import editing
from core.model.design import Design
from core.statistics.comparison import folds as splitting
from core.statistics.comparison.complexity import (
    ErrorCurve,
    ModelFamily,
    build_basis_size_family,
    build_polynomial_family,
    compute_train_and_cv_error_by_size,
)
from core.statistics.comparison.folds import get_selected_fold_scheme
from core.util.arrays import Matrix, Vector
from core.util.cache import LruCache
from core.util.text import format_number
from core.workspace.options import COMPLEXITY_SCOPE, DISPLAYED_FOLD, FOLD_COUNT
from core.workspace.snapshot import Snapshot
from gui.plotting.fold_selector import FoldSelectorMixin
from gui.plotting.labels import build_label_within_plot
from gui.plotting.legend import LegendEntry
from gui.plotting.marker_shapes import DIAMOND
from gui.plotting.plot import DragHandler, Plot, PlotWithoutRows
from gui.plotting.rmse import build_rmse_axis
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
    ClippedGroup,
    Curve,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
    split_points_into_runs_where_true,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike, join_messages
from gui.runtime.results import Ready
from gui.store.commands import apply_model_edit
from gui.store.store import Store
from gui.style import theme
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason

_SCOPE_LABELS = ("The term in the scatter", "All terms", "All, with cross terms")
_FOLD_LABELS = {5: "5 folds", 10: "10 folds", LEAVE_ONE_OUT: "Leave one out"}
_PERFECT_FIT_MESSAGE = "The fit passes through every point at any size, so there is no error to compare."
_ARROW = np.array([[0, -3], [4, 4], [-4, 4]])


@dataclass(frozen=True)
class ComplexityPlot(PlotWithoutRows[Viewport2D]):
    curve: ErrorCurve
    # None if the current model is not on the curve.
    current_size: int | None
    folds: FoldScheme

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        curve, design = self.curve, snapshot.least_squares.design
        errors = np.append(curve.training_errors, curve.validation_errors)
        # Overfitted models have errors large enough to flatten the rest of the curve.
        baseline_error = np.nanmax([0.0, *curve.training_errors, curve.validation_errors[0]])
        max_error = max(
            1.3 * baseline_error,
            0
            if curve.min_validation_error_index is None
            else 1.6 * curve.validation_errors[curve.min_validation_error_index],
        )
        visible_errors = errors[errors <= max_error]
        low, high = (visible_errors.min(), visible_errors.max()) if len(visible_errors) else (0.0, 0.0)
        # A categorical axis, so that every tick is a selectable size.
        size_axis = Axis(
            curve.family.title, -0.5, len(curve.sizes) - 0.5, levels=tuple(map(str, curve.sizes))
        )
        return size_axis, build_rmse_axis(snapshot, _get_untransformed_response(design), low, high)

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [LegendEntry(name, (pen,)) for name, _, pen, _ in self._list_training_and_validation_series()]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        if self.curve.min_validation_error_index is None:
            return "Too few observations of some kind to cross-validate."
        advice = "Locks are ignored." if snapshot.fixed_coefficients else Message(hint="Click to adopt.")
        name = self.folds.display_name  # It may have a column's name, whose case must be kept.
        return join_messages(f"{name[0].upper()}{name[1:]}.", advice)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette, curve, plot_rect = theme.current, self.curve, viewport.plot_rect
        if self.current_size is not None:
            x = viewport.project_to_pixels(curve.sizes.index(self.current_size), 0.0)[0]
            endpoints = np.array([[[x, plot_rect.top()], [x, plot_rect.bottom()]]])
            yield Segments("present", endpoints, Pen(palette.guess, 1.5))
            yield build_label_within_plot(
                "present", "now", palette.guess, x + 15, plot_rect.bottom() - 8, viewport
            )
            if (error := curve.validation_errors[curve.sizes.index(self.current_size)]) > viewport.y.high:
                label_text = f"↑ {format_number(error)} at {self.current_size}"
                yield build_label_within_plot(
                    "present error", label_text, palette.best, x, plot_rect.top() - 8, viewport
                )
        for name, errors, pen, marker in self._list_training_and_validation_series():
            points = _project_error_curve_to_pixels(errors, viewport)
            yield ClippedGroup(
                plot_rect,
                [
                    Curve(name, polyline, pen)
                    for polyline in split_points_into_runs_where_true(points, np.isfinite(errors))
                ],
            )
            yield Markers(name, points[errors <= viewport.y.high], marker)
            for x, _ in points[errors > viewport.y.high]:
                yield Area("off the scale", _ARROW + np.array([x, plot_rect.top() + 4]), pen.color)
        if curve.min_validation_error_index is not None:
            position = _project_error_curve_to_pixels(curve.validation_errors, viewport)[
                curve.min_validation_error_index
            ]
            yield Area("minimum", 6.5 * DIAMOND + position, palette.best)
            label_text = (
                f"least at {curve.sizes[curve.min_validation_error_index]}: "
                f"{format_number(curve.validation_errors[curve.min_validation_error_index])}"
            )
            label = build_label_within_plot(
                "minimum",
                label_text,
                palette.best,
                position[0],
                max(position[1] - 18, plot_rect.top() + 16),
                viewport,
            )
            yield from (
                Panel("minimum", label.bounding_rect.adjusted(-4, -2, 4, 2), palette.card, 0.85),
                label,
            )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        """Return whether `position` is in or near the plot, where a click selects a size."""
        return viewport.plot_rect.adjusted(0, -12, 0, 22).contains(position)

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        """Set the model to the clicked size. The returned handler ignores the drag."""
        if event.button() == Qt.MouseButton.LeftButton and self.has_drag_handle_at(
            snapshot, viewport, event.position()
        ):
            sizes = self.curve.sizes
            size = sizes[min(round(viewport.unproject_to_data(event.position())[0]), len(sizes) - 1)]
            if size != self.current_size:
                apply_model_edit(
                    store,
                    lambda _: self.curve.family.build_model_of_size(size, snapshot.table),
                    "Change a size",
                )
        return lambda position: None

    def _list_training_and_validation_series(self) -> list[tuple[str, Vector, Pen, MarkerStyle]]:
        palette = theme.current
        return [
            (
                "Training",
                self.curve.training_errors,
                Pen(palette.muted, 1.4, dash=(3, 2)),
                MarkerStyle(1.8, palette.card, palette.muted),
            ),
            (
                "Cross-validated",
                self.curve.validation_errors,
                Pen(palette.best, 2),
                MarkerStyle(2.8, palette.best, palette.card),
            ),
        ]


class ComplexityView(FoldSelectorMixin, View):
    name = "complexity"
    heading = "Error by size"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        # Cached here because selecting a size creates a new analysis, whose result cache is empty.
        self._cached_curve: tuple[Hashable, ErrorCurve] | None = None
        self._family_cache: LruCache[tuple[ModelFamily, int | None] | None] = LruCache(1)
        self.fold_button = Button(
            "Fold",
            tooltip="Mark the next fold's held-out points in the scatter",
            button_style=ButtonStyle.QUIET,
        )
        self.buttons.insertWidget(0, self.fold_button.connect_click(self._highlight_next_fold))

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        design, table, state = snapshot.least_squares.design, snapshot.table, snapshot.state
        if (family_and_size := self._get_model_family_and_size(snapshot)) is None:
            return "This view varies the size of a curve, so the scatter must run along a numeric predictor."
        (family, size), folds = family_and_size, get_selected_fold_scheme(snapshot)
        key = state.source.data, state.overlay, family, folds
        if not (
            self._cached_curve
            and self._cached_curve[0] == key
            and size in (None, *self._cached_curve[1].sizes)
        ):
            sizes = family.list_feasible_sizes(design, table, size or 1)
            if len(sizes) < 2:
                return "There are too few distinct values for a curve of any other size."
            # Every larger size fits perfectly too.
            if snapshot.least_squares.is_perfect and size == sizes[0]:
                return _PERFECT_FIT_MESSAGE
            compute_curve = partial(compute_train_and_cv_error_by_size, design, table, family, sizes, folds)
            result = self.store.results.get_or_start_computing(
                "Cross-validating", snapshot, (family, folds), compute_curve, 10 * len(sizes)
            )
            if not isinstance(result, Ready):
                return result
            curve = result.value
            self._cached_curve = key, curve
        if snapshot.least_squares.is_perfect and self._cached_curve[1].is_training_error_negligible(
            _get_untransformed_response(design)
        ):
            return _PERFECT_FIT_MESSAGE
        return ComplexityPlot(self._cached_curve[1], size, folds)

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the visibility and the fold number of the Fold button."""
        fold_count = get_selected_fold_scheme(snapshot).count
        self.fold_button.setVisible(fold_count > 1)
        self.fold_button.set_label_and_icon(f"Fold {splitting.get_displayed_fold_index(snapshot) + 1} ›")

    def create_option_controls(self) -> list[QWidget | QLayout]:
        set_option = self.store.set_display_option
        self.fold_count_combo = ComboBox(
            "How the observations are split", lambda i: set_option(FOLD_COUNT, list(_FOLD_LABELS)[i])
        )
        self.scope_combo = ComboBox("Whose size is varied", partial(set_option, COMPLEXITY_SCOPE))
        return [
            make_hbox(TextLabel("Split"), self.fold_count_combo),
            *super().create_option_controls(),
            self.scope_combo,
        ]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        folds = get_selected_fold_scheme(snapshot)
        requested_count = snapshot.state.display.get_option(FOLD_COUNT)
        self.fold_count_combo.set_items_and_current_index(
            list(_FOLD_LABELS.values()), list(_FOLD_LABELS).index(requested_count)
        )
        super().sync_options_popover(snapshot)
        set_enabled_with_reason(
            self.fold_assignment_combo,
            folds.count != LEAVE_ONE_OUT,
            "With leave one out, each fold is one observation.",
        )
        self.scope_combo.set_items_and_current_index(
            list(_SCOPE_LABELS), _get_varied_terms_scope_index(snapshot)
        )
        self.scope_combo.setVisible(_has_multiple_polynomial_bases(snapshot))

    def _get_model_family_and_size(self, snapshot: Snapshot) -> tuple[ModelFamily, int | None] | None:
        """Return the model family and the current size, cached because many terms make it slow to build."""
        cache_key = (
            snapshot.analysis.cache_token,
            _get_varied_terms_scope_index(snapshot),
            snapshot.scatter_plot_model_slice.axis_predictors[0].name,
        )
        return self._family_cache.get_or_compute(cache_key, partial(_build_model_family_and_size, snapshot))

    def _highlight_next_fold(self) -> None:
        if isinstance(snapshot := self.store.snapshot, Snapshot):
            self.store.set_display_option(DISPLAYED_FOLD, splitting.get_displayed_fold_index(snapshot) + 1)


def _get_untransformed_response(design: Design) -> Column:
    """Return the response column in whose units the errors are measured."""
    return design.columns[design.model.response_name] if design.response_transform else design.response


def _has_multiple_polynomial_bases(snapshot: Snapshot) -> bool:
    return len(editing.list_distinct_polynomial_arguments(snapshot.state.model, snapshot.table)) > 1


def _get_varied_terms_scope_index(snapshot: Snapshot) -> int:
    """Return which terms vary in size: 0 for the scatter's term, 1 for all, 2 for all with interactions."""
    scope = snapshot.state.display.get_option(COMPLEXITY_SCOPE)
    return scope if scope and _has_multiple_polynomial_bases(snapshot) else 0


def _build_model_family_and_size(snapshot: Snapshot) -> tuple[ModelFamily, int | None] | None:
    model, table = snapshot.state.model, snapshot.table
    if scope := _get_varied_terms_scope_index(snapshot):
        return build_polynomial_family(model, table, has_interactions=scope == 2)
    return build_basis_size_family(model, table, snapshot.scatter_plot_model_slice.axis_predictors[0].name)


def _project_error_curve_to_pixels(errors: Vector, viewport: Viewport2D) -> Matrix:
    return viewport.project_to_pixels(np.arange(len(errors)), errors)
