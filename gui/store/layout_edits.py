"""The user's edits of the current layout: its dividers, the view in each card, and the side bar."""

from dataclasses import replace

from core.workspace.state import LayoutOverride, State
from gui.store.layouts import (
    get_current_layout_override_key,
    get_layout_override,
    get_view_rects,
    list_divider_positions,
)

# In percent of the view grid, between two dividers or between one and the grid's border.
_MIN_CARD_WIDTH, _MIN_CARD_HEIGHT = 20, 25


def with_view_replaced(state: State, old_view: str, new_view: str) -> State:
    """Return `state` with `new_view` in the card of `old_view`. If both are visible, they swap cards."""
    if state.display.maximized_view:
        return state.with_display(maximized_view=new_view, table=state.display.table or new_view == "table")
    replacements = {new_view: old_view, old_view: new_view}
    views = tuple(replacements.get(view, view) for view in get_view_rects(state))
    key = get_current_layout_override_key(state)
    return _with_override(state, key, replace(get_layout_override(state, key), views=views))


def with_divider_moved(state: State, is_vertical: bool, index: int, position: float) -> State:
    """Return `state` with the divider `index` at `position`, limited so that no card becomes too small."""
    edges = list(list_divider_positions(get_view_rects(state), is_vertical))
    if index >= len(edges):
        return state
    previous_edge, edge, next_edge = [0, *edges, 100][index : index + 3]
    min_size = _MIN_CARD_WIDTH if is_vertical else _MIN_CARD_HEIGHT
    low, high = min(previous_edge + min_size, edge), max(next_edge - min_size, edge)
    edges[index] = round(min(max(position, low), high), 1)
    override = get_layout_override(state, key := get_current_layout_override_key(state))
    if is_vertical:
        return _with_override(state, key, replace(override, column_edges=tuple(edges)))
    return _with_override(state, key, replace(override, row_edges=tuple(edges)))


def is_side_bar_folded(state: State) -> bool:
    return get_layout_override(state, state.display.layout).is_side_bar_folded


def with_side_bar_folded(state: State, is_folded: bool) -> State:
    key = state.display.layout
    return _with_override(state, key, replace(get_layout_override(state, key), is_side_bar_folded=is_folded))


def _with_override(state: State, key: str, override: LayoutOverride) -> State:
    overrides = {**state.display.layout_overrides, key: override}
    if override == LayoutOverride():
        del overrides[key]
    return state.with_display(layout_overrides=overrides)
