"""The declarative record of a menu command."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtGui import QKeySequence

from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import State

NO_FIT_MESSAGE = "There is no fit yet."


@dataclass(frozen=True)
class Action[Target]:
    name: str
    menu: str
    text: str
    shortcut: str | QKeySequence.StandardKey
    tooltip: str
    run: Callable[[Target], object]
    is_enabled: Callable[[Snapshot | UnfittedSnapshot], bool] = lambda snapshot: True
    is_checked: Callable[[State], bool] | None = None
    # Shown while the action is disabled.
    disabled_reason: str = NO_FIT_MESSAGE
    # Its QAction holds the checked value, which is not part of the State.
    is_toggle: bool = False


def get_key_sequences(action: Action[Any]) -> list[QKeySequence]:
    shortcut = action.shortcut
    return [QKeySequence(shortcut)] if isinstance(shortcut, str) else QKeySequence.keyBindings(shortcut)


def format_shortcut(action: Action[Any]) -> str:
    """Return the primary shortcut of `action` in this platform's notation."""
    return "".join(
        sequence.toString(QKeySequence.SequenceFormat.NativeText)
        for sequence in get_key_sequences(action)[:1]
    )


def is_fitted(snapshot: Snapshot | UnfittedSnapshot) -> bool:
    return isinstance(snapshot, Snapshot)
