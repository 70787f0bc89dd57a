"""The rotating error log, which persists between runs."""

import contextlib
import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from PySide6.QtCore import QStandardPaths

# Applies to both the current log and its backup.
MAX_LOG_BYTES = 100_000


def get_app_data_directory() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))


def get_log_path() -> Path:
    return get_app_data_directory() / "plumbline.log"


def start_logging() -> logging.Handler:
    """Add a rotating file handler to the application's logger, and return the handler."""
    handler: logging.Handler = logging.NullHandler()
    # If the log is not writable, errors are still reported in the window.
    with contextlib.suppress(OSError):
        get_app_data_directory().mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            get_log_path(), "a", MAX_LOG_BYTES, 1, "utf-8", errors="backslashreplace"
        )
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s"))
    logging.getLogger("plumbline").addHandler(handler)
    return handler


def read_log() -> str:
    """Return the text of the backup log followed by that of the current log."""
    texts = []
    for file in (get_log_path().with_suffix(".log.1"), get_log_path()):
        with contextlib.suppress(OSError):
            texts.append(file.read_text("utf-8", "replace")[-MAX_LOG_BYTES:])
    return "".join(texts)
