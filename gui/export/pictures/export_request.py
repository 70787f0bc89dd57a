"""An image export request: subject, format, size and theme."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from core.util.errors import InputError
from core.util.text import join_with_conjunction
from core.workspace.state import State
from gui.plotting.view_registry import VIEWS

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from gui.store.store import Store

# Export subjects other than the views.
LAYOUT, WINDOW, SCENE, TALK = "layout", "window", "scene", "talk"
SIDE_LENGTH_RANGE = range(200, 8001)
# All frames are held in memory at once.
MAX_GIF_PIXELS = 1920 * 1200


class ImageFormat(StrEnum):
    PNG = ".png"
    SVG = ".svg"
    PDF = ".pdf"
    GIF = ".gif"

    @classmethod
    def from_path(cls, path: Path) -> ImageFormat:
        if path.suffix.lower() not in list(cls):
            suffixes = join_with_conjunction(list(cls))
            raise InputError(f"The file extension sets the format, and “{path.name}” has none of {suffixes}.")
        return cls(path.suffix.lower())


class AnimationKind(StrEnum):
    SWEEP = "sweep"
    FIT = "fit"
    ORBIT = "orbit"


@dataclass(frozen=True)
class ImageExportRequest:
    state: State
    subject: str
    format: ImageFormat = ImageFormat.PNG
    size: tuple[int, int] = (1280, 720)
    theme: str = "light"
    # Zero-based. If `subject` is a view, that view is rendered with this scene's `State`.
    scene_index: int | None = None
    animation: AnimationKind = AnimationKind.SWEEP
    # The term whose slider a sweep moves. Empty selects the first slope.
    sweep_term: str = ""
    use_gl: bool = False
    shows_row_labels: bool = False
    # (axis name, low, high) as typed on the command line.
    axis_ranges: tuple[tuple[str, str, str], ...] = ()
    # Injected, because the window's menus import this module. Only the command line renders a whole window.
    window_factory: Callable[[State, bool, str], tuple[QWidget, Store]] | None = None

    def validate(self) -> None:
        """Raise `InputError` if the subject, size, format or renderer is invalid or they are incompatible."""
        width, height = self.size
        if self.subject not in (*VIEWS, LAYOUT, WINDOW, SCENE, TALK):
            views = ", ".join((*VIEWS, LAYOUT, WINDOW))
            raise InputError(f"There is no view “{self.subject}”. The views are {views} and {TALK}.")
        if width not in SIDE_LENGTH_RANGE or height not in SIDE_LENGTH_RANGE:
            raise InputError(
                f"A picture's sides run from {SIDE_LENGTH_RANGE[0]} to {SIDE_LENGTH_RANGE[-1]} pixels, "
                f"not {width} × {height}."
            )
        if self.subject == TALK and not self.state.scenes:
            raise InputError("There are no scenes here, so there is no talk to export.")
        if self.subject == TALK and self.format is not ImageFormat.PDF:
            raise InputError("A talk has a page for each scene, so it can only be a PDF.")
        if self.format is ImageFormat.GIF and width * height > MAX_GIF_PIXELS:
            raise InputError(f"A GIF can have at most 1920 × 1200 pixels, not {width} × {height}.")
        if self.use_gl and self.format in (ImageFormat.SVG, ImageFormat.PDF):
            raise InputError("OpenGL draws pixels, so --renderer gl goes with PNG or GIF only.")
