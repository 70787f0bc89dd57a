"""Non-blocking dialogs that select a file to open or a path to save to."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from core.data.readers.formats import COMPRESSED_EXTENSIONS, TABLE_EXTENSIONS
from core.io.project.document import SUFFIX
from core.workspace.state import DataSource
from gui.store import recent_files

type PathCallback = Callable[[Path], object]

_TABLE_PATTERNS = " ".join(f"*.{extension}" for extension in (*TABLE_EXTENSIONS, *COMPRESSED_EXTENSIONS))
TABLE_FILTERS = f"Tables ({_TABLE_PATTERNS});;All files (*)"
DOCUMENT_FILTERS = (
    f"Tables and saved work (*{SUFFIX} {_TABLE_PATTERNS});;Saved work (*{SUFFIX});;{TABLE_FILTERS}"
)


def get_default_directory(source: DataSource | None = None) -> Path:
    """Return the directory of `source`, else that of the most recent file, else the home directory.

    The working directory is arbitrary when a desktop starts the program.
    """
    known_paths = [*([source.path] if source and source.path else []), *recent_files.load_entries()]
    return known_paths[0].parent if known_paths else Path.home()


def show_open_dialog(
    parent: QWidget, title: str, directory: Path, filters: str, on_selected: PathCallback
) -> None:
    dialog = QFileDialog(parent, title, str(directory), filters)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    _open_dialog_with_callback(dialog, on_selected)


def show_save_dialog(
    parent: QWidget, title: str, initial_path: Path, file_type: str, on_selected: PathCallback
) -> None:
    dialog = QFileDialog(parent, title, str(initial_path), f"{file_type} (*{initial_path.suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(initial_path.suffix)
    _open_dialog_with_callback(dialog, on_selected)


def _open_dialog_with_callback(dialog: QFileDialog, on_selected: PathCallback) -> None:
    dialog.accepted.connect(lambda: on_selected(Path(dialog.selectedFiles()[0])))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
