"""The recently opened files, each with the options that it was read with."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings

from core.data.readers.options import ReadOptions
from core.data.table import ColumnKind

MAX_RECENT_FILE_COUNT = 10
_SETTINGS_KEY = "recent files"


def load_entries() -> dict[Path, ReadOptions]:
    """Return the recent files and their read options, newest first."""
    try:
        entries = json.loads(str(QSettings().value(_SETTINGS_KEY, "[]")))
        return {Path(path): _parse_read_options(fields) for path, fields in entries}
    except ValueError, TypeError, KeyError:  # Corrupt settings lose only this list.
        return {}


def add_entry(path: Path, options: ReadOptions) -> None:
    _save_entries([(path, options), *_list_entries_except(path)])


def remove_entry(path: Path) -> None:
    _save_entries(_list_entries_except(path))


def clear_entries() -> None:
    _save_entries([])


def _parse_read_options(fields: dict[str, Any]) -> ReadOptions:
    options = ReadOptions(**fields)
    return replace(
        options,
        types=tuple((name, ColumnKind(kind)) for name, kind in options.types),
        missing=tuple(map(str, options.missing)),
        not_missing=tuple(map(str, options.not_missing)),
    )


def _list_entries_except(path: Path) -> list[tuple[Path, ReadOptions]]:
    return [entry for entry in load_entries().items() if entry[0] != path]


def _save_entries(entries: list[tuple[Path, ReadOptions]]) -> None:
    QSettings().setValue(
        _SETTINGS_KEY,
        json.dumps([(str(path), asdict(options)) for path, options in entries[:MAX_RECENT_FILE_COUNT]]),
    )
