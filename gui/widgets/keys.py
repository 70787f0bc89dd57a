"""Key bindings shared by all custom-painted widgets."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

_KEY = Qt.Key
# (dx, dy), with y pointing down.
ARROW_DIRECTIONS: dict[int, tuple[int, int]] = {
    _KEY.Key_Left: (-1, 0),
    _KEY.Key_Right: (1, 0),
    _KEY.Key_Up: (0, -1),
    _KEY.Key_Down: (0, 1),
}
ENTER_KEYS = (_KEY.Key_Return, _KEY.Key_Enter)
ZOOM_FACTORS: dict[int, float] = {_KEY.Key_Plus: 1.1, _KEY.Key_Equal: 1.1, _KEY.Key_Minus: 1 / 1.1}
PAGE_STEPS: dict[int, int] = {_KEY.Key_PageDown: 1, _KEY.Key_PageUp: -1}


def has_shift_modifier(event: QKeyEvent) -> bool:
    return bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)


def get_next_item_cyclically[Item](items: list[Item], current: Item | None) -> Item | None:
    """Return the item after `current`, wrapping around, or the first one if `current` is not in `items`."""
    if current is not None and current in items:
        return items[(items.index(current) + 1) % len(items)]
    return items[0] if items else None
