"""The main window's dependencies that image export requires."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from gui.store.store import Store
from gui.views.view_grid import ViewGrid


@dataclass(frozen=True)
class ExportContext:
    parent: QWidget
    store: Store
    view_grid: ViewGrid
    is_row_labeling_enabled: Callable[[], bool]
