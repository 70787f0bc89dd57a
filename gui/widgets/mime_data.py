"""Extraction of files and text from the MIME data of a paste or a drop."""

from pathlib import Path

from PySide6.QtCore import QMimeData


def get_local_files(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]


def get_file_or_text(mime_data: QMimeData | None) -> Path | str | None:
    """Return the single file or the text in `mime_data`, or None for several files or blank text."""
    if mime_data is None:
        return None
    if paths := get_local_files(mime_data):
        return paths[0] if len(paths) == 1 else None
    return mime_data.text() if mime_data.text().strip() else None
