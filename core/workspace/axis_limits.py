"""Edits of the axis limits in a `State`."""

from collections.abc import Callable, Iterable

from core.workspace.state import AxisLimits, State


def with_axis_limits(state: State, plot_key: str, changed: Iterable[AxisLimits]) -> State:
    """Return `state` with `changed` replacing the limits of the same axes in the plot `plot_key`."""
    changed, all_limits = tuple(changed), dict(state.display.axis_limits)
    kept = (old for old in all_limits.pop(plot_key, ()) if not any(is_same_axis(old, new) for new in changed))
    if limits := (*kept, *(item for item in changed if item.bounds or item.is_log)):
        all_limits[plot_key] = limits
    return state.with_display(axis_limits=all_limits)


def filter_axis_limits(state: State, is_quantity_kept: Callable[[str], bool]) -> State:
    """Return `state` with only the limits whose quantity satisfies `is_quantity_kept`, in every plot."""
    return state.with_display(
        axis_limits={
            plot_key: kept
            for plot_key, limits in state.display.axis_limits.items()
            if (kept := tuple(item for item in limits if is_quantity_kept(item.quantity)))
        }
    )


def is_same_axis(first: AxisLimits, second: AxisLimits) -> bool:
    return (first.axis, first.quantity) == (second.axis, second.quantity)
