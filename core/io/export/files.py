"""Validation and atomic writing of exported text files."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from core.io.project.atomic import open_for_atomic_write
from core.util.errors import InputError


def reject_input_overwrite(path: Path, input_paths: Iterable[Path | None], advice: str) -> None:
    """Raise InputError, ending in `advice`, if `path` is the same file as one of `input_paths`."""
    if path.exists() and any(
        input_path and input_path.exists() and path.samefile(input_path) for input_path in input_paths
    ):
        raise InputError(f"{path.name} is one of your input files. {advice}")


def prepend_bom(csv_chunks: Iterable[str]) -> Iterable[str]:
    """Return `csv_chunks` after a byte-order mark, which Excel needs to read CSV as UTF-8."""
    return itertools.chain(["\ufeff"], csv_chunks)


def write_text_atomically(path: Path, chunks: Iterable[str]) -> None:
    """Write `chunks` to `path` atomically, in UTF-8."""
    with open_for_atomic_write(path) as file:
        file.writelines(map(str.encode, chunks))
