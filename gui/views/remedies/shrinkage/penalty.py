"""Base classes of the penalty views: the displayed method, the penalty axis and its cursor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.estimators.methods.constraint import RegularizationPath
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import RegularizedFit, as_regularized
from core.util.arrays import Vector
from core.workspace import changes
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting.plot import DragHandler, Plot, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering.axis import ExponentAxis
from gui.rendering.marks import Mark, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.style.notation import translate_to_current_notation

MAX_LABELS = 16
# The fraction of the axis reserved for term labels: (minimum, per character, maximum).
_GUTTER = (0.15, 0.0165, 0.3)


@dataclass(frozen=True)
class PenaltyAxis(ExponentAxis):
    """An axis of the penalty, with no ticks in the `gutter` fraction at its left."""

    gutter: float = 0.0

    @classmethod
    def from_penalties(cls, penalties: Vector, gutter: float) -> PenaltyAxis:
        low, high = math.log10(penalties.min()), math.log10(penalties.max())
        return cls(
            translate_to_current_notation("Penalty λ"),
            low - (high - low) * gutter / (1 - gutter),
            high,
            gutter=gutter,
        )

    def compute_ticks(self, pixel_length: float, is_vertical: bool = False) -> list[tuple[float, str]]:
        """Return the ticks that lie to the right of the gutter."""
        start = self.fraction_to_value(self.gutter) - 1e-6
        return [tick for tick in super().compute_ticks(pixel_length, is_vertical) if tick[0] >= start]


@dataclass(frozen=True)
class PenaltyCursorPlot(PlotWithoutRows[Viewport2D]):
    """A plot against the penalty, which a click or a drag sets."""

    paths: RegularizationPath
    # None while the active fit uses another method.
    regularized: RegularizedFit | None

    @property
    def label_gutter_fraction(self) -> float:
        minimum, per_character, maximum = _GUTTER
        character_count = max(
            len(self.paths.slope_term_names[j])
            for j in self.paths.column_indices_by_slope_magnitude[:MAX_LABELS]
        )
        return min(max(per_character * (character_count + 2), minimum), maximum)

    def penalty_to_pixel_x(self, penalty: Any, viewport: Viewport2D) -> Any:
        """Return the pixel x of `penalty`, clamped to the range of the paths."""
        clipped = np.clip(penalty, self.paths.penalties[-1], self.paths.penalties[0])
        return viewport.project_to_pixels(np.log10(clipped), viewport.y.low)[..., 0]

    def build_current_penalty_line_marks(self, viewport: Viewport2D) -> Iterator[Mark]:
        if self.regularized:
            x, plot_rect = (
                self.penalty_to_pixel_x(self.regularized.method.hyperparameter, viewport),
                viewport.plot_rect,
            )
            yield Segments(
                "cursor",
                np.array([[[x, plot_rect.top()], [x, plot_rect.bottom()]]]),
                Pen(theme.current.guess, 2),
            )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        """Return whether `position` is in or near the plot, to the right of the label gutter."""
        return viewport.plot_rect.adjusted(
            self.label_gutter_fraction * viewport.plot_rect.width() - 8, -16, 8, 22
        ).contains(position)

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        def set_penalty_from_pointer(position: QPointF) -> None:
            penalty = max(10 ** viewport.unproject_to_data(position)[0], self.paths.penalties[-1])
            # Rounding would leave the lasso a tiny nonzero slope.
            is_at_end = position.x() >= viewport.plot_rect.right() and not viewport.x.is_limited
            if is_at_end or penalty > self.paths.penalties[0]:
                penalty = self.paths.penalties[0]
            set_penalty_during_drag(store, self.paths.kind, penalty)

        if event.button() != Qt.MouseButton.LeftButton:
            return None
        if not self.has_drag_handle_at(snapshot, viewport, event.position()):
            return lambda position: None
        set_penalty_from_pointer(event.position())
        return set_penalty_from_pointer


class PenaltyView(View):
    supports_any_method = True

    def build_penalty_plot(
        self, snapshot: Snapshot, paths: RegularizationPath, regularized: RegularizedFit | None
    ) -> Plot[Any] | MessageLike:
        raise NotImplementedError

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        kind, regularized = (
            get_penalized_method_kind_or_ridge(snapshot.state),
            as_regularized(snapshot.analysis.result),
        )
        result = self.store.results.get_or_start_computing(
            "Following the paths",
            snapshot,
            kind,
            partial(RegularizationPath.from_fit, snapshot.least_squares, kind),
            4,
        )
        if not isinstance(result, Ready):
            return result
        paths = result.value
        return self.build_penalty_plot(
            snapshot, paths, regularized if regularized and regularized.method.kind == kind else None
        )


def get_penalized_method_kind_or_ridge(state: State) -> str:
    return state.method.kind if state.method.is_penalized else MethodKind.RIDGE


def set_penalty_during_drag(store: Store, kind: str, penalty: float) -> None:
    store.apply_gesture_edit(
        partial(changes.with_method, method=Method(kind, float(penalty))), "Change the penalty"
    )
