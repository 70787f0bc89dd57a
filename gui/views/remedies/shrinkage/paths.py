"""Each standardised slope against the penalty."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from core.data.table import Column
from core.estimators.methods.constraint import RegularizationPath
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import RegularizedFit, as_regularized
from core.util.arrays import Index, Vector
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.labels import LABEL_FONT, build_label_within_plot
from gui.plotting.plot import Plot
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.label_elision import elide_labels_distinctly
from gui.rendering.marks import (
    CachedLayer,
    ClippedGroup,
    Curve,
    Label,
    Mark,
    Markers,
    MarkerStyle,
    Panel,
    Pen,
    Segments,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.store.commands import set_fitting_method
from gui.store.store import Store
from gui.style import theme
from gui.style.notation import translate_to_current_notation
from gui.views.remedies.shrinkage.penalty import MAX_LABELS, PenaltyAxis, PenaltyCursorPlot, PenaltyView
from gui.widgets.buttons import Button, ButtonStyle

_MAX_PATHS = 60
_LINE_HEIGHT = 13


@dataclass(frozen=True)
class CoefficientPathsPlot(PenaltyCursorPlot):
    # The fit at the start of the gesture, so that the labels do not change during a drag.
    initial_fit: RegularizedFit | None

    @cached_property
    def plotted_slope_indices(self) -> Index:
        return self.paths.rank_columns_by_lasso_slope(self.initial_fit)[:_MAX_PATHS]

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        low, high = self.paths.slope_range
        title = Column("Standardised slope", np.empty(0))
        y_axis = Axis.from_column(title, 1.04 * low, 1.04 * high, 24)
        return PenaltyAxis.from_penalties(self.paths.penalties, self.label_gutter_fraction), y_axis

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        slope_count, name = len(self.paths.slope_term_names), Method(self.paths.kind).estimator_name.lower()
        truncation_note = f"The {_MAX_PATHS} strongest of {slope_count:,} slopes." * (
            slope_count > _MAX_PATHS
        )
        hint = "Drag to set the penalty." if self.regularized else f"Click at a penalty to fit by {name}."
        return Message(truncation_note, hint)

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        key = (
            snapshot.analysis.cache_token,
            self.paths.kind,
            viewport,
            self.plotted_slope_indices.tobytes(),
            self._max_labeled_path_count,
        )
        yield CachedLayer("paths", key, partial(self._build_path_curves_and_term_labels, viewport))
        yield from self.build_current_penalty_line_marks(viewport)
        if regularized := self.regularized:
            palette, x = (
                theme.current,
                float(self.penalty_to_pixel_x(regularized.method.hyperparameter, viewport)),
            )
            slopes = regularized.slopes[self.plotted_slope_indices]
            points = viewport.project_to_pixels(
                0.0, slopes if viewport.y.is_limited else np.clip(slopes, viewport.y.low, viewport.y.high)
            )
            points[:, 0] = x
            yield Markers("slopes", points, MarkerStyle(2.6, palette.best, palette.card))
            df_text = f"{regularized.effective_df:.{0 if self.paths.kind == MethodKind.LASSO else 2}f}"
            label_text = (
                translate_to_current_notation(f"λ = {format_number(regularized.method.hyperparameter)}")
                + f" · effective df {df_text}"
            )
            # Avoid the axis title.
            label_x = max(x, 140 + text.measure_string_width(label_text, LABEL_FONT) / 2)
            label = build_label_within_plot(
                "cursor", label_text, palette.guess, label_x, viewport.plot_rect.top() - 9, viewport
            )
            yield from (
                Panel("cursor", label.bounding_rect.adjusted(-3, -2, 3, 2), palette.card, 0.85),
                label,
            )

    @property
    def _max_labeled_path_count(self) -> int:
        """The maximum number of labelled paths. With many terms, only nonzero slopes count."""
        if len(self.paths.slope_term_names) <= MAX_LABELS or self.initial_fit is None:
            return MAX_LABELS
        return min(int(np.count_nonzero(self.initial_fit.slopes)), MAX_LABELS) or MAX_LABELS

    def _build_path_curves_and_term_labels(self, viewport: Viewport2D) -> Iterator[Mark]:
        palette, plot_rect, paths = theme.current, viewport.plot_rect, self.paths
        start = plot_rect.left() + self.label_gutter_fraction * plot_rect.width()
        zero_y = viewport.project_to_pixels(0.0, 0.0)[1]
        yield Segments("zero", np.array([[[start, zero_y], [plot_rect.right(), zero_y]]]), Pen(palette.axis))
        lines = viewport.project_to_pixels(
            np.log10(paths.penalties), paths.slopes[:, self.plotted_slope_indices].T
        )
        label_count = min(
            len(lines), self._max_labeled_path_count, max(int(plot_rect.height() / _LINE_HEIGHT), 1)
        )
        # Index by design column, so that a term keeps its colour under any method and penalty.
        colors = [
            palette.level_colors[column_index % len(palette.level_colors)]
            for column_index in self.plotted_slope_indices[:label_count]
        ]
        pens = [Pen(color, 1.6) for color in colors] + [Pen(palette.axis, 1, 0.45)] * (
            len(lines) - label_count
        )
        yield ClippedGroup(
            plot_rect.adjusted(start - plot_rect.left(), 0, 0, 0),
            [Curve("path", *pair) for pair in zip(lines[::-1], pens[::-1], strict=True)],
        )
        end_ys = np.array([np.interp(start, *line[::-1].T) for line in lines[:label_count]])
        end_ys = np.clip(end_ys, plot_rect.top(), plot_rect.bottom())
        label_ys = _compute_nonoverlapping_label_ys(end_ys, plot_rect.top() + 4, plot_rect.bottom() - 6)
        max_width = start - plot_rect.left() - 18
        names = [paths.slope_term_names[index] for index in self.plotted_slope_indices[:label_count]]
        for elided_name, color, end_y, label_y in zip(
            elide_labels_distinctly(names, LABEL_FONT, max_width), colors, end_ys, label_ys, strict=True
        ):
            name = text.typeset_column_name(elided_name, LABEL_FONT, palette.text, max_width)
            yield Segments("leader", np.array([[[start - 14, label_y], [start, end_y]]]), Pen(color, 1, 0.7))
            yield Label("term", start - 17, label_y, name, (1, 0.5))


class CoefficientPathsView(PenaltyView):
    name = "paths"
    heading = "Coefficient paths"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.method_buttons: dict[MethodKind, Button] = {}
        for kind in (MethodKind.LASSO, MethodKind.RIDGE):
            name = Method(kind).estimator_name
            button = Button(
                name,
                tooltip=f"Fit by {name.lower()}, with a cross-validated penalty",
                button_style=ButtonStyle.QUIET,
            )
            button.setCheckable(True)
            self.method_buttons[kind] = button.connect_click(partial(self._set_fit_method, kind))
            self.buttons.insertWidget(0, button)

    def build_penalty_plot(
        self, snapshot: Snapshot, paths: RegularizationPath, regularized: RegularizedFit | None
    ) -> Plot[Any] | str:
        initial_fit = as_regularized(snapshot.gesture_start_snapshot.analysis.result)
        return CoefficientPathsPlot(
            paths, regularized, initial_fit if initial_fit and initial_fit.method.kind == paths.kind else None
        )

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        self._mark_active_method_button_checked(snapshot.state.method.kind)

    def _set_fit_method(self, kind: MethodKind) -> None:
        set_fitting_method(self.store, Method(kind))
        self._mark_active_method_button_checked(self.store.state.method.kind)

    def _mark_active_method_button_checked(self, active_kind: str) -> None:
        for kind, button in self.method_buttons.items():
            button.setChecked(kind == active_kind)


def _compute_nonoverlapping_label_ys(target_ys: Vector, top: float, bottom: float) -> Vector:
    """Return y positions near `target_ys`, in the same order and at least `_LINE_HEIGHT` apart."""
    order = np.argsort(target_ys)
    offsets = _LINE_HEIGHT * np.arange(len(target_ys))
    shifted = target_ys[order] - offsets
    monotone = (np.maximum.accumulate(shifted) + np.minimum.accumulate(shifted[::-1])[::-1]) / 2
    return (np.clip(monotone, top, bottom - offsets[-1]) + offsets)[np.argsort(order)]
