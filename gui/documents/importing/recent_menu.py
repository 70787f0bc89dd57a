"""The menu of recently opened files."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from core.data.readers.options import ReadOptions
from gui.store import recent_files
from gui.widgets.menu_helpers import elide_and_escape_menu_text


class RecentMenu(QMenu):
    def __init__(
        self,
        window: QWidget,
        open_file: Callable[[Path, ReadOptions], None],
        show_message: Callable[[str], None],
    ) -> None:
        super().__init__("Open recent", window)
        self._open_file, self._show_message = open_file, show_message
        self.aboutToShow.connect(self._populate_menu)

    def _populate_menu(self) -> None:
        files = recent_files.load_entries()
        self.clear()
        for path, options in files.items():
            action = self.addAction(elide_and_escape_menu_text(f"{path.name}  ·  {path.parent}"))
            action.triggered.connect(
                lambda _=False, entry=(path, options): self._open_file_or_remove_if_missing(*entry)
            )
        self.addSeparator()
        self.addAction("Clear the list" if files else "No files yet", recent_files.clear_entries).setEnabled(
            bool(files)
        )

    def _open_file_or_remove_if_missing(self, path: Path, options: ReadOptions) -> None:
        if path.exists():
            self._open_file(path, options)
        else:
            recent_files.remove_entry(path)
            self._show_message(f"{path} has been moved or deleted, so it is off the recent files now.")
