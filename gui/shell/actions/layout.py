"""The actions that rearrange the window."""

from gui.shell.actions.target import ActionTarget, WindowAction
from gui.store.action import Action
from gui.store.layout_edits import is_side_bar_folded, with_side_bar_folded
from gui.store.layouts import get_view_rects

_MENU = "View/Arrange"


def _toggle_side_bar(window: ActionTarget) -> None:
    window.store.apply_display_edit(lambda state: with_side_bar_folded(state, not is_side_bar_folded(state)))


LAYOUT_ACTIONS: tuple[WindowAction, ...] = (
    Action(
        "side bar",
        _MENU,
        "Side bar",
        "Ctrl+B",
        "Fold the side bar away on this page, or show it again",
        _toggle_side_bar,
        is_checked=lambda state: not is_side_bar_folded(state),
    ),
    Action(
        "change view",
        _MENU,
        "Change a card’s view…",
        "",
        "Show any view in the focused card, or else in the first. A click on a card’s title does the same",
        lambda window: window.view_grid.open_focused_card_view_chooser(),
    ),
    Action(
        "next divider",
        _MENU,
        "Resize the cards",
        "Shift+F6",
        "Focus each divider in turn, to move it with the arrow keys. Or drag it",
        lambda window: window.view_grid.focus_next_divider(),
        lambda snapshot: len(get_view_rects(snapshot.state)) > 1,
        disabled_reason="Only one card is shown.",
    ),
    Action(
        "reset layouts",
        _MENU,
        "Reset the layouts",
        "",
        "Put back the dividers, the cards’ views and the side bar, on every page",
        lambda window: window.store.update_display(layout_overrides={}),
        lambda snapshot: bool(snapshot.state.display.layout_overrides),
        disabled_reason="No layout has been changed.",
    ),
)
