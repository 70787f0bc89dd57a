"""Plots against the number of terms or components, in which a click applies that size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import as_regularized
from core.util.arrays import Vector
from core.util.text import format_number
from core.workspace import changes
from core.workspace.snapshot import Snapshot
from gui.plotting.legend import LegendEntry
from gui.plotting.marker_shapes import DIAMOND
from gui.plotting.plot import DragHandler, PlotWithoutRows
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    Area,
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
from gui.runtime.message import MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import FontSpec

_LABEL_FONT = FontSpec(11, 500)
# The size axis grows in increments of this many sizes.
SIZE_INCREMENT = 24


def round_up_plotted_size_count(required_size: int, available_count: int) -> int:
    """Return a size count that includes `required_size` and the next, at most `available_count`."""
    return min(available_count, (required_size // SIZE_INCREMENT + 1) * SIZE_INCREMENT + 1)


def compute_plotted_size_count(snapshot: Snapshot, curves: dict[CurveSpec, Vector]) -> int:
    """Return how many sizes must be shown to include the active size and each marked minimum."""
    minimizers = [int(np.argmin(values)) for series, values in curves.items() if series.minimum_label]
    active_size = get_fitted_term_or_component_count(snapshot, *(series.kind for series in curves)) or 0
    return round_up_plotted_size_count(max([active_size, *minimizers]), max(map(len, curves.values())))


def get_fitted_term_or_component_count(snapshot: Snapshot, *kinds: MethodKind) -> int | None:
    """Return the active fit's number of terms or components, or None if its method is not in `kinds`."""
    regularized = as_regularized(snapshot.analysis.result)
    return (
        round(regularized.method.hyperparameter or 0)
        if regularized and regularized.method.kind in kinds
        else None
    )


def build_model_size_axis(title: str, size_count: int) -> Axis:
    """Return a categorical axis of `size_count` sizes, so that every tick is selectable."""
    return Axis(title, -0.5, size_count - 0.5, levels=tuple(map(str, range(size_count))))


class ModelSizePlot(PlotWithoutRows[Viewport2D]):
    def get_method_kind_at(self, viewport: Viewport2D, size: int, position: QPointF) -> MethodKind:
        """Return the method that a click at `position` applies, which here is subset selection."""
        return MethodKind.SUBSET

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        """Return whether `position` is in or near the plot, where a click selects a size."""
        return viewport.plot_rect.adjusted(0, -8, 0, 22).contains(position)

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        if event.button() != Qt.MouseButton.LeftButton or not self.has_drag_handle_at(
            snapshot, viewport, event.position()
        ):
            return lambda position: None

        def get_model_size_at(position: QPointF) -> int:
            return min(round(viewport.unproject_to_data(position)[0]), len(viewport.x.levels) - 1)

        def set_model_size_from_pointer(position: QPointF) -> None:
            store.apply_gesture_edit(
                partial(changes.with_method, method=Method(kind, get_model_size_at(position))),
                "Choose a size",
            )

        kind = self.get_method_kind_at(viewport, get_model_size_at(event.position()), event.position())
        set_model_size_from_pointer(event.position())
        return set_model_size_from_pointer


@dataclass(frozen=True)
class CurveSpec:
    name: str
    kind: MethodKind
    pen: Pen
    marker: MarkerStyle | None
    # The label of the series' minimum, or empty if that is not marked.
    minimum_label: str = ""


@dataclass(frozen=True, eq=False)
class ModelSizeCurvesPlot(ModelSizePlot):
    x_title: str
    y_axis: Axis
    # A value for each size from 0.
    curves: dict[CurveSpec, Vector]
    size_count: int
    caption_text: MessageLike = ""

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        return build_model_size_axis(self.x_title, self.size_count), self.y_axis

    def build_legend(self, snapshot: Snapshot) -> list[LegendEntry]:
        return [
            LegendEntry(series.name, (series.pen, series.marker) if series.marker else (series.pen,))
            for series in self.curves
        ]

    def build_caption(self, snapshot: Snapshot) -> MessageLike:
        return self.caption_text

    def get_method_kind_at(self, viewport: Viewport2D, size: int, position: QPointF) -> MethodKind:
        """Return the method kind of the curve nearest to `position` at `size`."""
        distances = {
            series: abs(viewport.project_to_pixels(size, values[size])[1] - position.y())
            for series, values in self.curves.items()
        }
        return min(distances, key=distances.__getitem__).kind

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        plot_rect, palette = viewport.plot_rect, theme.current
        if (
            size := get_fitted_term_or_component_count(snapshot, *(series.kind for series in self.curves))
        ) is not None:
            x = viewport.project_to_pixels(size, viewport.y.low)[0]
            yield Segments(
                "present",
                np.array([[[x, plot_rect.top()], [x, plot_rect.bottom()]]]),
                Pen(palette.guess, 1.5),
            )
            for series, values in self.curves.items():
                is_visible = size < len(values) and viewport.y.contains_range(values[size], values[size])
                if (
                    series.marker
                    and is_visible
                    and get_fitted_term_or_component_count(snapshot, series.kind) is not None
                ):
                    yield Markers(
                        "in use",
                        viewport.project_to_pixels(np.array([size]), values[size]),
                        MarkerStyle(6.5, palette.guess),
                    )
        key = (
            viewport,
            self.size_count,
            *((series, values.tobytes()) for series, values in self.curves.items()),
        )
        yield CachedLayer("curves", key, partial(self._build_curve_and_minimum_marks, viewport))

    def _build_curve_and_minimum_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        plot_rect, labels, short_labels = viewport.plot_rect, list[Label](), list[Label]()
        for series, values in self.curves.items():
            visible_values = values[: self.size_count]
            points = viewport.project_to_pixels(np.arange(len(visible_values)), visible_values)
            yield ClippedGroup(plot_rect.adjusted(0, -2, 0, 2), [Curve(series.name, points, series.pen)])
            if series.marker and plot_rect.width() > 9 * len(visible_values):
                yield Markers(
                    series.name,
                    points[viewport.y.value_to_fraction(visible_values) <= 1 + 1e-9],
                    series.marker,
                )
        for series, values in self.curves.items():
            if series.minimum_label:
                size = int(np.argmin(values))
                yield Area(
                    f"least {series.name}",
                    6 * DIAMOND + viewport.project_to_pixels(size, values[size]),
                    series.pen.color,
                )
                label_text = f"◆ {series.minimum_label} at {size}: {format_number(values[size])}"
                # Errors decrease to the right, so the top right corner is the emptiest.
                run, y = (
                    text.Run(label_text, _LABEL_FONT, series.pen.color),
                    plot_rect.top() + 10 + 17 * len(labels),
                )
                labels.append(Label("least", plot_rect.right() - 4, y, (run,), (1, 0.5)))
                short_run = text.Run(label_text.partition(":")[0], _LABEL_FONT, series.pen.color)
                short_labels.append(Label("least", 0, 0, (short_run,), (1, 0.5)))
        # Prefer the row of the axis title, where no curve crosses them, even if the values must be omitted.
        for variant in (labels, short_labels):
            widths = np.array([label.bounding_rect.width() + 12 for label in variant])
            if (
                widths.sum() + text.measure_line_width(viewport.y.typeset_title(viewport.width - 120))
                <= plot_rect.right()
            ):
                rights = plot_rect.right() - widths.sum() + widths.cumsum()
                yield from (replace(label, x=x, y=8) for label, x in zip(variant, rights, strict=True))
                return
        for label in labels:
            yield from (
                Panel("least", label.bounding_rect.adjusted(-4, -2, 4, 2), theme.current.card, 0.85),
                label,
            )
