"""A State as one file: a zip of JSON and Parquet. docs/saved-format.md describes it."""

import contextlib
import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from core.data.readers import limits
from core.io.project.atomic import open_for_atomic_write
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.workspace.state import State

SUFFIX = ".plumb"
FORMAT_VERSION = 2
HEADER_MEMBER, BODY_MEMBER = "format.json", "document.json"
MAX_TOTAL_BYTES, MAX_MEMBER_BYTES, MAX_JSON_BYTES = 2 * limits.MAX_BYTES, 1_000_000_000, 100_000_000
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


class _Header(msgspec.Struct):
    version: int = msgspec.field(name="plumbline")


def has_plumb_extension(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


class FileChangedError(InputError):
    """The file no longer has the expected revision. Nothing was written."""

    def __init__(self, path: Path, revision: str) -> None:
        super().__init__(f"{path.name} has changed on disk.")
        self.revision = revision


def save_document(
    state: State, path: Path, progress: Progress = ignore_progress, expected_revision: str | None = None
) -> str:
    """Write `state` to `path` atomically, and return the revision written.

    Raise FileChangedError if `path` exists and its revision is not `expected_revision`.
    """
    from core.io.project.packing import DocumentPacker  # Deferred: it imports polars.

    def reject_file_changed_on_disk() -> None:
        if expected_revision is not None and (revision := read_revision_digest(path)) not in (
            "",
            expected_revision,
        ):
            raise FileChangedError(path, revision)

    with open_for_atomic_write(path) as file:
        reject_file_changed_on_disk()
        with zipfile.ZipFile(file, "w") as archive:
            write = partial(_write_zip_member, archive)
            write(HEADER_MEMBER, encode_format_version_header())
            body = DocumentPacker(write).write_members_and_encode_json_body(state, progress)
            write(BODY_MEMBER, body)
        progress(1.0)
        reject_file_changed_on_disk()  # Another process may have written during a long save.
    return hashlib.sha256(body).hexdigest()


def read_revision_digest(path: Path) -> str:
    """Return a digest of the saved content, or "" if `path` is not a file.

    The JSON names each member by its hash, so it is the only member that has to be read.
    """
    if not path.is_file():
        return ""
    try:
        with zipfile.ZipFile(path) as archive:
            return hashlib.sha256(_read_zip_member(archive, BODY_MEMBER)).hexdigest()
    except (*_ARCHIVE_ERRORS, ValueError):
        status = path.stat()
        return f"{status.st_size} bytes at {status.st_mtime_ns}"


def load_document(path: Path, progress: Progress = ignore_progress) -> State:
    with _translate_load_errors(path.name):
        if path.exists() and not path.is_file():
            raise InputError("It is a directory or a device, not a file.")
        archive = zipfile.ZipFile(path)
    with archive:
        return decode_document(
            path.name,
            partial(_read_zip_member, archive),
            progress,
            partial(_check_uncompressed_size_limit, archive),
        )


def encode_format_version_header() -> bytes:
    return msgspec.json.encode(_Header(FORMAT_VERSION))


def decode_document(
    document_name: str,
    read_member: Callable[[str], bytes],
    progress: Progress,
    check_sizes: Callable[[], None] = lambda: None,
) -> State:
    """Return the State in the members that `read_member` supplies, or raise InputError.

    The version is checked first, since a later format may differ in everything else.
    """
    with _translate_load_errors(document_name):
        version = msgspec.json.decode(read_member(HEADER_MEMBER), type=_Header).version
        if version > FORMAT_VERSION:
            raise InputError(
                f"A newer Plumbline saved it, in format {version}, "
                f"and this one reads up to format {FORMAT_VERSION}. "
                "Update Plumbline."
            )
        if version < 1:
            raise ValueError(f"there is no format {version}")
        check_sizes()
        from core.io.project.unpacking import unpack_document

        return unpack_document(read_member(BODY_MEMBER), read_member, progress)


def _write_zip_member(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    _check_member_size(name, len(content))
    entry = zipfile.ZipInfo(name)  # The default date, 1980, makes the output deterministic.
    entry.create_system, entry.external_attr = 3, 0o100644 << 16
    archive.writestr(entry, content, zipfile.ZIP_DEFLATED if name == BODY_MEMBER else zipfile.ZIP_STORED)


def _read_zip_member(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        entry = archive.getinfo(name)
    except KeyError:
        raise ValueError(f"it has no {name}") from None
    _check_member_size(name, entry.file_size)
    # Only these two methods can be decompressed with bounded memory.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is encrypted, or compressed by a method other than deflate")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def _check_member_size(name: str, size: int) -> None:
    limits.raise_if_over_limit(
        name, size, MAX_JSON_BYTES if name in (HEADER_MEMBER, BODY_MEMBER) else MAX_MEMBER_BYTES, "bytes"
    )


def _check_uncompressed_size_limit(archive: zipfile.ZipFile) -> None:
    limits.raise_if_over_limit(
        "Unpacked, it", sum(entry.file_size for entry in archive.infolist()), MAX_TOTAL_BYTES, "bytes"
    )


@contextlib.contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name} cannot be opened. {error}") from None
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {(error.strerror or str(error)).lower()}.") from None
    except _ARCHIVE_ERRORS:
        raise InputError(f"{name} is damaged or truncated, or was not saved by Plumbline.") from None
    except (ValueError, RecursionError, OverflowError) as error:
        raise InputError(f"{name} is damaged, or was not saved by Plumbline: {error}.") from None
