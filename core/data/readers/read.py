"""Reads a table from a file or pasted text. The entry point for both the GUI and the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from core.data.readers import limits
from core.data.readers.assemble import parse_source_into_read_result
from core.data.readers.formats import COMPRESSED_FORMATS, WORKBOOK_FORMATS, Format, detect_format
from core.data.readers.header import build_layout_from_column_names, detect_table_layout
from core.data.readers.options import (
    DEFAULT_READ_OPTIONS,
    OptionHint,
    ReadOptions,
    ReadOptionsError,
    ReadResult,
)
from core.data.readers.text import open_delimited_text_source, transcode_to_utf8
from core.data.readers.validation import validate_and_normalize_options
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError


def read_table(
    path: Path, options: ReadOptions = DEFAULT_READ_OPTIONS, progress: Progress = ignore_progress
) -> ReadResult:
    """Read the table in the file at `path`, in any supported format."""
    resolved = validate_and_normalize_options(options)
    name = path.name
    with _translate_memory_errors(name):
        data = _read_file_bytes(path)
        progress(0.0)
        notes: list[str] = []
        if (file_format := detect_format(data, name)) in COMPRESSED_FORMATS:
            from core.data.readers.compression import decompress_table_file_bytes

            data, notes = decompress_table_file_bytes(data, name, file_format, progress)
            if (file_format := detect_format(data, f"The file in {name}")) in COMPRESSED_FORMATS:
                raise InputError(f"{name} contains a {file_format} file. Unpack it, then open that file.")
        if file_format in WORKBOOK_FORMATS:
            from core.data.readers.workbook import read_table_from_workbook

            return read_table_from_workbook(data, name, file_format, options, resolved, notes, progress)
        if options.sheet is not None:
            raise ReadOptionsError(f"{name} is not a workbook, so it has no sheet “{options.sheet}”.")
        if file_format is not Format.TEXT:
            return _read_parquet_or_statistical_file(
                data, path, file_format, options, resolved, notes, progress
            )
        data, encoding = transcode_to_utf8(data, name, options.encoding)
        if options.encoding is None and not encoding.startswith("utf"):
            finding = f"The text is not Unicode, so the encoding {encoding} was used; if letters are wrong, "
            notes.append(OptionHint(finding, "give its --encoding.", "choose another encoding."))
        return _read_table_from_delimited_text(
            data, name, options, replace(resolved, encoding=encoding), notes, progress
        )


def read_table_from_pasted_text(
    text: str, name: str, options: ReadOptions = DEFAULT_READ_OPTIONS, progress: Progress = ignore_progress
) -> ReadResult:
    """Read the table in pasted `text`, such as cells copied from a spreadsheet."""
    with _translate_memory_errors(name):
        limits.raise_if_over_limit(name, len(text), limits.MAX_BYTES, "characters")
        return _read_table_from_delimited_text(
            text.encode(errors="replace"),
            name,
            options,
            validate_and_normalize_options(options),
            [],
            progress,
        )


@contextmanager
def _translate_memory_errors(name: str) -> Iterator[None]:
    """Re-raise a MemoryError in the block as an InputError that names the input `name`."""
    try:
        yield
    except MemoryError:
        raise InputError(f"There is not enough memory to read {name}.") from None


def _read_file_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a directory, not a file.")
        if path.is_char_device() or path.is_block_device():
            raise InputError(f"{path} is a device, not a file.")
        limits.raise_if_over_limit(path.name, path.stat().st_size, limits.MAX_BYTES, "bytes")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except PermissionError:
        raise InputError(f"There is no permission to read {path}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _read_table_from_delimited_text(
    data: bytes,
    name: str,
    requested: ReadOptions,
    resolved: ReadOptions,
    notes: list[str],
    progress: Progress,
) -> ReadResult:
    source, resolved, text_notes = open_delimited_text_source(data, name, resolved, progress)
    notes = [*notes, *text_notes]
    layout = detect_table_layout(source.head, name, requested.header_row)
    return parse_source_into_read_result(source, layout, requested, resolved, notes, progress)


def _read_parquet_or_statistical_file(
    data: bytes,
    path: Path,
    file_format: Format,
    requested: ReadOptions,
    resolved: ReadOptions,
    notes: list[str],
    progress: Progress,
) -> ReadResult:
    if file_format is Format.PARQUET:
        from core.data.readers.parquet import read_parquet_into_row_source

        source, format_notes = read_parquet_into_row_source(data, path.name)
    else:
        from core.data.readers.statistical import read_statistical_file_into_row_source

        source, resolved, format_notes = read_statistical_file_into_row_source(
            data, path, file_format, resolved, progress
        )
    if not (source.names and source.max_row_count):
        raise InputError(f"{path.name} has no rows of numbers, dates or text.")
    resolved = replace(resolved, separator=None, encoding=None)
    return parse_source_into_read_result(
        source,
        build_layout_from_column_names(source.names),
        requested,
        resolved,
        [*notes, *format_notes],
        progress,
    )
