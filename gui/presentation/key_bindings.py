"""The key bindings of a talk, shared by the presenter, its help overlay and the notes window."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from core.workspace.state import Cue

if TYPE_CHECKING:
    from gui.presentation.presenter import Presenter


@dataclass(frozen=True)
class KeyBinding:
    # In `QKeySequence` string format.
    keys: tuple[str, ...]
    # The keys as displayed in help. A binding with no description is covered by the previous entry.
    key_label: str
    description: str
    handler: Callable[[Presenter], object]


# Keys that a focused number box receives instead of the presenter: always, and once it has been modified.
NUMBER_BOX_KEYS = (*"0123456789.,-", "Return", "Enter", "Esc", "Ctrl+A", "Ctrl+C", "Ctrl+V")
MODIFIED_NUMBER_BOX_KEYS = (*NUMBER_BOX_KEYS, "E", "+", "Shift++", "Backspace", "Del")
# Main window actions that are also available in a talk, with the same shortcuts.
PRESENTATION_ACTION_NAMES = (
    *("fit", "random", "resample", "best", "truth", "squares", "notation"),
    *("editing", "exclude", "restore", "unit sigma", "undo", "redo"),
)

KEY_BINDINGS = (
    KeyBinding(
        ("PgDown", "Right", "Space"),
        "→  Page Down",
        "Next step or scene",
        lambda presenter: presenter.go_to_next_cue_or_scene(),
    ),
    KeyBinding(
        ("PgUp", "Left"), "←  Page Up", "Back", lambda presenter: presenter.go_to_previous_cue_or_scene()
    ),
    KeyBinding(
        ("Return", "Enter"),
        "A number, Enter",
        "Jump to that scene",
        lambda presenter: presenter.go_to_typed_scene_number_or_next(),
    ),
    KeyBinding(("Home",), "", "", lambda presenter: presenter.go_to_scene(0)),
    KeyBinding(("End",), "", "", lambda presenter: presenter.go_to_scene(len(presenter.talk.scenes) - 1)),
    KeyBinding(
        ("Up",),
        "↑  ↓",
        "Move the slider; with Shift, further",
        lambda presenter: presenter.step_active_slider(Fraction(1, 100)),
    ),
    KeyBinding(("Down",), "", "", lambda presenter: presenter.step_active_slider(Fraction(-1, 100))),
    KeyBinding(("Shift+Up",), "", "", lambda presenter: presenter.step_active_slider(Fraction(1, 10))),
    KeyBinding(("Shift+Down",), "", "", lambda presenter: presenter.step_active_slider(Fraction(-1, 10))),
    KeyBinding(("Tab",), "Tab", "Take the next slider", lambda presenter: presenter.cycle_active_slider(1)),
    KeyBinding(("Shift+Backtab",), "", "", lambda presenter: presenter.cycle_active_slider(-1)),
    KeyBinding(
        ("Backspace",),
        "Backspace",
        "Restore the scene; twice, as saved",
        lambda presenter: presenter.reset_current_scene(),
    ),
    KeyBinding(
        ("B", "."),
        "B",
        "Blank the screen",
        lambda presenter: presenter.set_screen_blanked(not presenter.is_blank),
    ),
    KeyBinding(("W",), "W", "Sweep the slider", lambda presenter: presenter.toggle_slider_sweep_animation()),
    KeyBinding(
        ("O",),
        "O",
        "Turn the 3D views",
        lambda presenter: presenter.rotation.set_running(not presenter.rotation.is_running),
    ),
    KeyBinding(("L",), "", "", lambda presenter: presenter.cue_player.play_cue(Cue.LIFT)),
    KeyBinding(
        ("Shift+L",),
        "Shift+L",
        "L, log L or −log L",
        lambda presenter: presenter.cue_player.play_cue(Cue.HEIGHT),
    ),
    KeyBinding(
        ("V",), "V", "Simulate from the model", lambda presenter: presenter.cue_player.play_cue(Cue.SIMULATE)
    ),
    KeyBinding(
        ("+", "=", "Shift++"), "+  −", "Scale everything", lambda presenter: presenter.step_zoom_level_by(1)
    ),
    KeyBinding(("-",), "", "", lambda presenter: presenter.step_zoom_level_by(-1)),
    KeyBinding(("I",), "I", "Light or dark", lambda presenter: presenter.theme_toggle_requested.emit()),
    KeyBinding(("D",), "D", "Swap the displays", lambda presenter: presenter.screen_swap_requested.emit()),
    KeyBinding(
        ("?", "Shift+?", "F1"), "?", "These keys", lambda presenter: presenter.toggle_key_help_overlay()
    ),
    KeyBinding(
        ("Esc",), "Esc", "Leave. F5 at once goes on", lambda presenter: presenter.dismiss_cancel_or_close()
    ),
)
KEY_HELP = (
    *((binding.key_label, binding.description) for binding in KEY_BINDINGS if binding.description),
    ("F  H  R  N  S", "Fit, hide, random, resample, squares"),
)
