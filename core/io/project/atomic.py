"""Atomic file replacement: a full disk or a killed process leaves the old file intact."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from core.util.errors import InputError


@contextlib.contextmanager
def open_for_atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` on success. Convert OSError to InputError."""
    target = Path(os.path.realpath(path))
    try:
        with _open_temporary_replacement_file(target) as file:
            yield file
    except OSError as error:
        if _is_sharing_violation(error, target):
            raise InputError(
                f"{path} could not be written: another program has it open. "
                "Close it there, or choose another name. Nothing was changed."
            ) from None
        causes = {errno.ENOSPC: "the disk is full", errno.ENOENT: "its directory does not exist"}
        cause = causes.get(error.errno or 0, (error.strerror or str(error)).lower())
        raise InputError(f"{path} could not be written: {cause}. Nothing was changed.") from None


def _is_sharing_violation(error: OSError, target: Path) -> bool:
    """Windows reports EACCES although the file's permissions allow access. Network shares report EBUSY."""
    is_denied = error.errno == errno.EACCES and str(target) in map(str, (error.filename, error.filename2))
    return error.errno in (errno.EBUSY, errno.ETXTBSY) or (is_denied and os.access(target, os.R_OK | os.W_OK))


@contextlib.contextmanager
def _open_temporary_replacement_file(target: Path) -> Iterator[BinaryIO]:
    target_exists = target.exists()
    if target_exists and not target.is_file():
        raise OSError("it is a directory or a device, not a file")
    # A rename would ignore the file's permissions.
    if target_exists and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    temporary_path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        with temporary_path.open("xb") as file:
            if target_exists:
                # Some file systems, such as FAT, have no permission bits.
                with contextlib.suppress(OSError):
                    shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
