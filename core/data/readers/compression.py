"""Decompresses a gzip, bzip2, xz or zip file that contains one table."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from core.data.readers import limits
from core.data.readers.formats import TABLE_EXTENSIONS, Format
from core.data.readers.phrases import quote_and_truncate
from core.util.arrays import Progress
from core.util.errors import InputError
from core.util.text import join_with_conjunction

CHUNK_BYTES = 4_000_000
# zipfile raises RuntimeError for an unknown method, and ValueError for an invalid offset or name.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
_STREAM_TYPES: dict[Format, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    Format.GZIP: gzip.open,
    Format.BZIP2: bz2.open,
    Format.XZ: lzma.open,
}
_DOCUMENTATION = re.compile(r"(?i)read.?me|licen[cs]e|codebook|metadata|citation")
_ENCRYPTED_FLAG = 1


def decompress_table_file_bytes(
    data: bytes, name: str, file_format: Format, progress: Progress
) -> tuple[bytes, list[str]]:
    """Return the decompressed bytes of the table in `data`, and the import notes."""
    with translate_archive_errors(name, f"{file_format} file"):
        if file_format is not Format.ZIP:
            with _STREAM_TYPES[file_format](io.BytesIO(data)) as stream:
                return _read_stream_with_size_limit(stream, name, progress), []
        with open_zip_from_bytes(data) as archive:
            member, notes = _select_table_file_in_zip(archive, name)
            if member.flag_bits & _ENCRYPTED_FLAG:
                raise InputError(f"{name} is protected by a password. Unpack it, then open its table.")
            limits.raise_if_over_limit(
                name, member.file_size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked"
            )
            with archive.open(member) as stream:
                return _read_stream_with_size_limit(stream, name, progress), notes


def open_zip_from_bytes(data: bytes) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(data))


@contextmanager
def translate_archive_errors(name: str, description: str) -> Iterator[None]:
    """Re-raise a decompression error in the block as an InputError that says the file `name` is damaged."""
    try:
        yield
    except InputError:
        raise
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{name} is a damaged {description} ({error}).") from None


def _read_stream_with_size_limit(
    stream: io.BufferedIOBase | IO[bytes], name: str, progress: Progress
) -> bytes:
    """Read `stream` and enforce the size limit, since these formats store no reliable uncompressed size."""
    output = io.BytesIO()
    while chunk := stream.read(CHUNK_BYTES):
        progress(0.0)
        if output.tell() + len(chunk) > limits.MAX_UNPACKED_BYTES:
            raise InputError(
                f"{name} has too many bytes when unpacked; the limit is {limits.MAX_UNPACKED_BYTES:,}. "
                "Unpack it, then open its table."
            )
        output.write(chunk)
    return output.getvalue()


def _select_table_file_in_zip(archive: zipfile.ZipFile, name: str) -> tuple[zipfile.ZipInfo, list[str]]:
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"^__MACOSX/|(?:^|/)\.[^/]*$", member.filename)
    ]
    if len(files) == 1:
        return files[0], []
    tables = [member for member in files if _is_table_file_name(PurePosixPath(member.filename))]
    if len(tables) == 1:
        return tables[0], [
            f"Read {quote_and_truncate(tables[0].filename)}, the only table among {len(files):,} files."
        ]
    if not tables:
        raise InputError(f"{name} is a zip archive that contains no table.")
    names = join_with_conjunction([member.filename for member in tables])
    raise InputError(f"{name} contains {len(tables):,} tables: {names}. Unpack it, then open one of them.")


def _is_table_file_name(path: PurePosixPath) -> bool:
    return path.suffix[1:].lower() in TABLE_EXTENSIONS and not _DOCUMENTATION.match(path.stem)
