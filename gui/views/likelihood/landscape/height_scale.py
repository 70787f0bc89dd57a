"""The mapping from the NLL to a plotted height, and the animation between two such mappings."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEasingCurve, Qt, QVariantAnimation
from PySide6.QtWidgets import QMenu

from core.workspace.likelihood_height import HeightKind, get_height_kind, with_height_kind
from core.workspace.snapshot import Snapshot
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.store.store import Store
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.menu_helpers import open_menu_below

HEIGHT_SYMBOLS = {HeightKind.LIKELIHOOD: "L", HeightKind.LOG_LIKELIHOOD: "log L", HeightKind.NLL: "−log L"}
HEIGHT_NAMES = {
    HeightKind.LIKELIHOOD: "Likelihood",
    HeightKind.LOG_LIKELIHOOD: "Log-likelihood",
    HeightKind.NLL: "Negative log-likelihood",
}
RELATIVE_LIKELIHOOD_TITLE = "L / max L"
_DURATION_MS = 900


@dataclass(frozen=True)
class HeightScale:
    kind: HeightKind
    axis: Axis
    # The NLL at which the relative likelihood is 1.
    min_nll: float = 0.0
    # During an animation, the scale at its start and the fraction completed.
    start: HeightScale | None = None
    fraction: float = 1.0

    def to_heights(self, nlls: Any) -> Any:
        """Return the values on `axis` of `nlls`."""
        if self.start is None:
            return self._convert_nlls(nlls)
        start, end = (
            np.clip(scale.axis.value_to_fraction(scale._convert_nlls(nlls)), -1, 2)
            for scale in (self.start, self)
        )
        return self.axis.fraction_to_value(start + self.fraction * (end - start))

    def get_kind_weight(self, kind: HeightKind) -> float:
        """Return 1 if the scale is of `kind` and otherwise 0, interpolated during an animation."""
        start = self.start or self
        return self.fraction * (self.kind is kind) + (1 - self.fraction) * (start.kind is kind)

    def _convert_nlls(self, nlls: Any) -> Any:
        if self.kind is HeightKind.LIKELIHOOD:
            return np.exp(np.minimum(self.min_nll - nlls, 0))
        return -nlls if self.kind is HeightKind.LOG_LIKELIHOOD else nlls


@dataclass(frozen=True)
class HeightTransition:
    start_kind: HeightKind
    fraction: float

    def interpolate_interval(
        self, start: tuple[float, float], end: tuple[float, float]
    ) -> tuple[float, float]:
        """Return the interval at `fraction` of a zoom from `start` to `end` at a constant rate."""
        ratio = (end[1] - end[0]) / (start[1] - start[0])
        weight = self.fraction if abs(ratio - 1) < 1e-6 else (ratio**self.fraction - 1) / (ratio - 1)
        return start[0] + weight * (end[0] - start[0]), start[1] + weight * (end[1] - start[1])


class HeightAnimation(QVariantAnimation):
    """Redraws `view` while its height changes from one kind to another."""

    def __init__(self, view: View) -> None:
        super().__init__(view, startValue=0.0, endValue=1.0, duration=_DURATION_MS)
        self.setEasingCurve(QEasingCurve.Type.InOutSine)
        self._view, self._is_starting = view, False
        self._kind: HeightKind | None = None
        self._start_kind = HeightKind.NLL
        self.valueChanged.connect(self._redraw_view)

    def follow_height_kind(self, kind: HeightKind) -> HeightTransition | None:
        """Start the animation if `kind` has changed, and return its current frame, or None at rest."""
        previous_kind, self._kind = self._kind, kind
        if previous_kind and previous_kind is not kind and not self._view.store.results.is_blocking:
            self._start_kind, self._is_starting = previous_kind, True
            self.stop()
            self.start()
            self._is_starting = False
        is_running = self.state() == self.State.Running and self.currentValue() < 1
        return HeightTransition(self._start_kind, self.currentValue()) if is_running else None

    def skip_to_end(self) -> None:
        if self.state() == self.State.Running:
            self.setCurrentTime(self.duration())

    def reset_height_kind(self) -> None:
        self.stop()
        self._kind = None

    def _redraw_view(self) -> None:
        if not self._is_starting:
            # Without previous axes, the canvas starts no animation of its own, which would lag behind.
            self._view.canvas.show_plot_or_message("")
            self._view.redraw_if_stale()


class HeightButton(Button):
    """Names the plotted height, and opens a menu of the kinds."""

    def __init__(self, store: Store) -> None:
        super().__init__(
            HEIGHT_SYMBOLS[HeightKind.NLL],
            tooltip="Plot the likelihood, its logarithm, or the negative of that  (Shift+L)",
            button_style=ButtonStyle.QUIET,
            trailing_icon="down",
        )
        self._store = store
        self.connect_click(self._open_kind_menu)

    def _open_kind_menu(self) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for kind, symbol in HEIGHT_SYMBOLS.items():
            edit = partial(with_height_kind, kind=kind)
            action = menu.addAction(
                f"{HEIGHT_NAMES[kind]}, {symbol}", partial(self._store.apply_display_edit, edit)
            )
            action.setCheckable(True)
            action.setChecked(symbol == self.label)
        open_menu_below(menu, self)


def explain_unavailable_likelihood(snapshot: Snapshot) -> str:
    """Return why L cannot be plotted if it is the selected height, and otherwise ""."""
    analysis = snapshot.analysis
    if get_height_kind(snapshot.state) is not HeightKind.LIKELIHOOD:
        return ""
    if analysis.log_likelihood is None:
        return "The likelihood is unbounded here, so L has no maximum to be scaled to. Choose log L."
    if analysis.is_histogram_sampled and not analysis.result.has_quadratic_nll:
        return (
            f"Under this noise the plot comes from a sample of {len(analysis.histogram_sample.rows):,} "
            "rows, which would misplace the narrow peak of L. Choose log L."
        )
    return ""
