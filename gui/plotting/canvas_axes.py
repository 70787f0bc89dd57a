"""The axes of a canvas: those that its plot builds, under the user's limits, and their animation."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEasingCurve, QObject, QVariantAnimation

from core.workspace.snapshot import Snapshot
from core.workspace.state import AxisLimits
from gui.plotting.axis_limits import AdjustableAxis
from gui.plotting.plot import Plot
from gui.rendering.axis import Axis


class CanvasAxes:
    def __init__(self, owner: QObject) -> None:
        # As the plot builds them.
        self.default: tuple[Axis, ...] = ()
        # Under the user's limits, once the animation has ended.
        self.target: tuple[Axis, ...] = ()
        self._start: tuple[Axis, ...] = ()
        self.animation = QVariantAnimation(owner, startValue=0.0, endValue=1.0, duration=240)
        self.animation.setEasingCurve(QEasingCurve.Type.InOutQuad)

    @property
    def has_user_limits(self) -> bool:
        return any(axis.is_limited for axis in self.target)

    def set_target_axes(self, axes: tuple[Axis, ...], may_animate: bool) -> None:
        """Change `target` to `axes`, with an animation if `may_animate` and the change is moderate."""
        if axes != self.target:
            self._start = self.interpolate_current_axes()
            self.animation.stop()
            if may_animate and _can_animate_between_axes(self._start, axes):
                self.animation.start()
        self.target = axes

    def interpolate_current_axes(self) -> tuple[Axis, ...]:
        """Return the axes of the animation's current frame, or `target` if it is not running."""
        if self.animation.state() != QVariantAnimation.State.Running:
            return self.target
        fraction = self.animation.currentValue()
        return tuple(
            old.interpolate_range_towards(new, fraction)
            for old, new in zip(self._start, self.target, strict=True)
        )

    def list_adjustable_axes(self, plot: Plot[Any], snapshot: Snapshot) -> tuple[AdjustableAxis, ...]:
        columns = plot.get_log_scale_columns(snapshot.gesture_start_snapshot)
        return tuple(
            AdjustableAxis(name, axis, columns.get(name))
            for name, axis in zip("xyz", self.default, strict=False)
            if name in plot.adjustable_axes
        )

    def build_axes_under_limits(
        self,
        plot: Plot[Any],
        snapshot: Snapshot,
        limits: tuple[AxisLimits, ...],
        build_axis: Callable[[AdjustableAxis, tuple[AxisLimits, ...]], Axis],
    ) -> tuple[Axis, ...]:
        """Return `default`, with each adjustable axis replaced by `build_axis(axis, limits)`."""
        axes = dict(zip("xyz", self.default, strict=False))
        if limits:
            axes |= {
                axis.name: build_axis(axis, limits) for axis in self.list_adjustable_axes(plot, snapshot)
            }
        return tuple(axes.values())


def _can_animate_between_axes(old_axes: tuple[Axis, ...], new_axes: tuple[Axis, ...]) -> bool:
    """Return whether `new_axes` are a moderate rescaling of the same quantities as `old_axes`."""
    if [(axis.title, axis.is_log) for axis in old_axes] != [(axis.title, axis.is_log) for axis in new_axes]:
        return False
    ranges = (
        (old.range_in_scale_coordinates, new.range_in_scale_coordinates)
        for old, new in zip(old_axes, new_axes, strict=True)
    )
    return all(
        1 / 30 < (old_high - old_low) / (high - low) < 30 and abs(old_low - low) < 30 * (high - low)
        for (old_low, old_high), (low, high) in ranges
    )
