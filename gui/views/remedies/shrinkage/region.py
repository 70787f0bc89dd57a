"""The base class of the constraint plots for one slope and for two."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from core.estimators.methods.constraint import RegularizationPath
from core.estimators.methods.tuning import RegularizedFit, as_regularized
from core.util.arrays import Matrix, Vector
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.plot import DragHandler, PlotWithoutRows
from gui.rendering.marks import MarkerStyle
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.store.store import Store
from gui.style import theme
from gui.style.notation import translate_to_current_notation
from gui.views.remedies.shrinkage.penalty import set_penalty_during_drag


@dataclass(frozen=True)
class ConstraintRegionPlot(PlotWithoutRows[Viewport2D]):
    paths: RegularizationPath
    displayed_fit: RegularizedFit
    # The indices of the plotted slopes.
    slope_indices: list[int]

    @abstractmethod
    def project_slopes_to_pixels(self, viewport: Viewport2D, slopes: Matrix) -> Matrix:
        """Return the pixel position of each row of `slopes`."""

    def build_preview_caption_if_fit_inactive(self, snapshot: Snapshot) -> MessageLike:
        """Return a message if `displayed_fit` is not the active fit, otherwise an empty string."""
        method = self.displayed_fit.method
        description = translate_to_current_notation(
            f"{method.estimator_name} at λ = {format_number(method.hyperparameter)}."
        )
        return (
            ""
            if self.displayed_fit is as_regularized(snapshot.analysis.result)
            else Message(description, hint="Click to try it.")
        )

    def has_drag_handle_at(self, snapshot: Snapshot, viewport: Viewport2D, position: QPointF) -> bool:
        """Return whether `position` is anywhere in the plot."""
        return viewport.plot_rect.contains(position)

    def create_drag_handler(
        self, store: Store, snapshot: Snapshot, viewport: Viewport2D, event: QMouseEvent
    ) -> DragHandler | None:
        """Start a drag that sets the penalty to that of the nearest point on the path."""
        path = self.project_slopes_to_pixels(viewport, self.paths.slopes[:, self.slope_indices])

        def set_penalty_from_nearest_path_point(position: QPointF) -> None:
            nearest_index = np.argmin(np.hypot(*(path - [position.x(), position.y()]).T))
            set_penalty_during_drag(store, self.paths.kind, self.paths.penalties[nearest_index])

        if event.button() != Qt.MouseButton.LeftButton:
            return None
        if self.displayed_fit is not as_regularized(snapshot.analysis.result):
            set_penalty_during_drag(store, self.paths.kind, self.displayed_fit.method.hyperparameter or 0.0)
        elif self.has_drag_handle_at(snapshot, viewport, event.position()):
            set_penalty_from_nearest_path_point(event.position())
        return set_penalty_from_nearest_path_point

    def iter_estimate_names_slopes_and_styles(
        self, snapshot: Snapshot
    ) -> Iterator[tuple[str, Vector, MarkerStyle]]:
        """Yield (name, slopes, marker style) for each marker, in drawing order."""
        palette, problem = theme.current, self.paths.problem
        if not snapshot.least_squares.dependent:
            slopes = problem.to_standardized_slopes(
                snapshot.least_squares.exact_coefficients, self.slope_indices
            )
            yield "Least squares", slopes, MarkerStyle(3.2, palette.card, palette.text, 1.5)
        if snapshot.guess is not snapshot.best_fit_evaluation:
            yield (
                "Guess",
                problem.to_standardized_slopes(snapshot.guess.exact_coefficients, self.slope_indices),
                MarkerStyle(6, palette.guess, palette.card),
            )
        yield (
            self.displayed_fit.method.estimator_name,
            self.displayed_fit.slopes[self.slope_indices],
            MarkerStyle(4.5, palette.best, palette.card),
        )
