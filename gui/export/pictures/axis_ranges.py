"""The `--x-range` and `--y-range` options of `plumbline render`."""

from collections.abc import Iterable

from PySide6.QtWidgets import QWidget

from core.util.errors import InputError
from gui.plotting.navigator import Navigator


def apply_axis_ranges(widget: QWidget, ranges: Iterable[tuple[str, str, str]]) -> None:
    """Apply each (axis name, low text, high text) of `ranges` to the largest adjustable plot in `widget`.

    The other plots take the same bounds on any axis that shows the same quantity.
    """
    navigators = sorted(
        widget.findChildren(Navigator), key=lambda item: -item.host.width() * item.host.height()
    )
    plots = [
        (navigator.editor, target)
        for navigator in navigators
        if navigator.host.isVisible() and (target := navigator.find_target(None))
    ]
    for name, *texts in ranges:
        main_axis = next((axis for axis in plots[0][1].axes if axis.name == name), None) if plots else None
        if main_axis is None:
            raise InputError(
                f"--{name}-range needs a plot with data on its {name} axis, and this view has none."
            )
        try:
            bounds = main_axis.parse_bounds(plots[0][0].limits, texts)
        except InputError as error:
            raise InputError(f"--{name}-range: {error}") from error
        for editor, target in plots:
            names = (axis.name for axis in target.axes if axis.default.title == main_axis.default.title)
            editor.set_valid_axis_bounds(target, dict.fromkeys(names, bounds))
