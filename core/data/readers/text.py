"""Converts a text file to UTF-8 with normalised line endings, and determines its separator."""

import re
from collections.abc import Callable
from dataclasses import replace

from core.data.readers import space_aligned
from core.data.readers.delimited import DelimitedSource, find_next_line_start
from core.data.readers.formats import reject_unsupported_format
from core.data.readers.options import OptionHint, ReadOptions, ReadOptionsError
from core.data.readers.separator import NO_SEPARATOR, decode_first_lines, detect_separator
from core.util.arrays import Progress
from core.util.errors import InputError

CHUNK_BYTES = 2_000_000
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")


def transcode_to_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """Return `data` as UTF-8, and its original encoding, which is detected if `encoding` is None."""
    if encoding is not None:
        try:
            return data.decode(encoding).encode(), encoding
        except UnicodeError:
            raise ReadOptionsError(
                OptionHint(f"{name} is not {encoding} text. Try another ", "--encoding.", "encoding.")
            ) from None
        except LookupError, ValueError:
            raise InputError(f"--encoding “{encoding}” is unknown. Try utf-8, utf-16 or cp1250.") from None
    if data.isascii():
        # ASCII is valid UTF-8, which avoids two copies of a large file.
        return data, "utf-8"
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return (text.unicode_markup or "").encode(errors="replace"), text.original_encoding or "utf-8"


def open_delimited_text_source(
    data: bytes, name: str, options: ReadOptions, progress: Progress
) -> tuple[DelimitedSource, ReadOptions, list[str]]:
    """Return the source, `options` with the separator resolved, and notes. Line numbers are preserved."""
    data = data.removeprefix("\ufeff".encode())
    if _CONTROL.search(data, 0, 65_536):
        finding = f"{name} is not text, or a table in a supported format. If it is text, "
        raise ReadOptionsError(OptionHint(finding, "give its --encoding.", "choose its encoding."))
    reject_unsupported_format(data, name)
    # Files from DOS end with this character.
    data = data.removesuffix(b"\x1a")
    if b"\r" in data:
        data = _transform_chunks(
            data, lambda chunk: chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), progress
        )
    if not data.endswith(b"\n"):
        data += b"\n"
    separator = options.separator
    if declared := re.match(rb'(?i)"?sep=([\t -/:-@|^~])"?[,;\t]*(?=\n)', data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    separator = separator or detect_separator(data)
    notes: list[str] = []
    if (
        separator in (NO_SEPARATOR, " ")
        and not options.separator
        and re.search(r"\d,\d", "\n".join(decode_first_lines(data)))
    ):
        finding = "Commas were taken as part of the cells; if they separate them, "
        notes.append(OptionHint(finding, "use --separator comma.", "set the separator to Comma."))
    if separator == " ":
        alignment = space_aligned.detect_column_alignment(data)
        data = _transform_chunks(
            data, lambda chunk: space_aligned.convert_to_tab_separated(chunk, alignment), progress
        )
    source = DelimitedSource(data, name, "\t" if separator == " " else separator, options.header_row)
    return source, replace(options, separator=None if separator == NO_SEPARATOR else separator), notes


def _transform_chunks(data: bytes, transform: Callable[[bytes], bytes], progress: Progress) -> bytes:
    """Apply `transform` to `data` in chunks of whole lines, so the GUI stays responsive and can cancel."""
    chunks = []
    start = 0
    while start < len(data):
        progress(0.0)
        stop = find_next_line_start(data, start + CHUNK_BYTES)
        chunks.append(transform(data[start:stop]))
        start = stop
    return b"".join(chunks)
