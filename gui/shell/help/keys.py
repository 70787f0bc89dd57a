"""All keyboard shortcuts, grouped for the shortcuts dialog."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtGui import QKeySequence

from gui.presentation.key_bindings import KEY_HELP
from gui.store.action import Action, format_shortcut

# Keys in `QKeySequence` string format, and their effect while that widget has the focus.
_WIDGET_SHORTCUTS = {
    "Anywhere": (
        ("Tab; Shift+Tab", "The next control, or the one before"),
        ("Space", "Press the button, or open the list"),
    ),
    "On a slider": (
        ("Left; Right", "Move it by 1%"),
        ("PgDown; PgUp", "Move it by 10%"),
        ("Home; End", "Move it to an end"),
    ),
    "In a plot": (
        ("Left; Right; Up; Down", "Turn a 3D view, or pan a zoomed plot"),
        ("+; -", "Zoom"),
        ("Z", "Zoom to the selection, or to the bulk"),
        ("Home", "Reset the zoom and the camera"),
        ("Shift+F10", "Limits, log scales and more"),
        ("PgDown; PgUp", "Point at the next row, or the one before"),
        ("Space", "Select or deselect that row"),
        ("Shift+PgDown", "Select rows on the way"),
        ("Return", "Do what a view’s message offers"),
        ("Return", "Adopt a dot of the λ curve"),
    ),
    "In the scatter, with the pencil": (
        ("Left; Right; Up; Down", "Move the cursor"),
        ("Return", "Add a point"),
        ("Shift+Left; Shift+Up", "Move the point, with any arrow"),
        ("Del", "Delete the point"),
    ),
    "In Where to measure": (
        ("PgDown; PgUp", "Take the next position, or the one before"),
        ("Left; Right", "Move it. Shift goes further"),
        ("Return; Del", "Add a position there, or remove it"),
    ),
    "In the line-up": (("1; 9", "Pick that panel"), ("Return", "Reveal the data, then deal again")),
    "In the correlations": (
        ("Left; Right; Up; Down", "Point at a cell. Shift goes ten"),
        ("+; -", "Zoom"),
        ("Home", "Show every column"),
    ),
    "In the strip, or a comparison": (
        ("PgDown; PgUp", "Read each figure, model or method"),
        ("Return", "Adopt that method"),
    ),
    "In the table": (
        ("Shift+Up; Shift+Down", "Select rows"),
        ("Ctrl+Up; Ctrl+Down", "Move, and keep the selection"),
        ("Space", "Select or deselect the row"),
        ("Shift+F10", "Sort, and the rest of the menu"),
        ("Ctrl+A", "Select every row"),
        ("Del", "Exclude the selected rows, or restore them"),
        ("Return; F2", "Edit the cell"),
        ("Ctrl+C", "Copy the selected rows"),
    ),
    "In the derivation": (
        (".; ,", "Reveal a line, or take one back"),
        ("A", "Reveal all, or start again"),
        ("Shift+Right", "Point at each symbol. Left goes back"),
        ("Up; Down", "Scroll"),
    ),
    "In a scene’s lists": (("Ctrl+Up; Ctrl+Down", "Move it up or down"),),
    "On a term’s chip": (("Del", "Take the term out"),),
}


def group_shortcuts_by_menu_or_widget(actions: Iterable[Action[Any]]) -> dict[str, list[tuple[str, str]]]:
    """Return (keys in the platform's format, description) pairs, keyed by menu or widget."""
    shortcuts_by_group: dict[str, list[tuple[str, str]]] = {"Anywhere": []}
    for action in actions:
        if keys := format_shortcut(action):
            shortcuts_by_group.setdefault(action.menu.partition("/")[0] or "Anywhere", []).append(
                (keys, action.text)
            )
    for group_title, lines in _WIDGET_SHORTCUTS.items():
        shortcuts_by_group.setdefault(group_title, []).extend(
            (_format_native_keys(keys), description) for keys, description in lines
        )
    return shortcuts_by_group | {"While presenting": list(KEY_HELP)}


def _format_native_keys(keys: str) -> str:
    native_format = QKeySequence.SequenceFormat.NativeText
    return "  ".join(QKeySequence(key).toString(native_format) for key in keys.split("; "))
