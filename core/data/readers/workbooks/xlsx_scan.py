"""Scans an xlsx worksheet's XML for what calamine does not report. It decodes no cell values."""

import re
from collections.abc import Iterator
from typing import IO

import polars as pl

from core.data.readers.workbooks.sheet import CellRange, parse_column_letters

CHUNK_BYTES = 4_000_000
# An optional namespace prefix.
PREFIX = r"(?:[A-Za-z0-9]+:)?"
_ELEMENTS = rf"<{PREFIX}row(?:\s[^>]*)?>|<{PREFIX}c(?:\s[^>]*)?/>|<{PREFIX}c[\s>](?s:.*?)</{PREFIX}c>"
_REFERENCE_VALUE = "[A-Z]{0,3}[0-9]{1,9}"
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]{1,9})")


def build_xml_attribute_regex(name: str, value_pattern: str) -> str:
    """Return a pattern that matches an element whose attribute `name` matches `value_pattern`."""
    return rf"""^<[^>]*?\s{name}\s*=\s*["'](?:{value_pattern})["']"""


IS_HIDDEN = build_xml_attribute_regex("hidden", "1|true")


def iter_row_aligned_xml_chunks(stream: IO[bytes]) -> Iterator[str]:
    """Yield the XML in `stream` in chunks that end with a complete row."""
    pending: list[bytes] = []
    while chunk := stream.read(CHUNK_BYTES):
        tail_start = max(0, chunk.rfind(b"row>") - 20)
        if end_tag := re.compile(f"</{PREFIX}row>".encode()).search(chunk, tail_start):
            yield b"".join([*pending, chunk[: end_tag.end()]]).decode(errors="replace")
            pending, chunk = [], chunk[end_tag.end() :]
        pending.append(chunk)
    yield b"".join(pending).decode(errors="replace")


def extract_row_and_cell_elements(chunk: str, previous_row: int) -> pl.DataFrame:
    """Return a frame with `xml`, `is_row`, `row` and `column` for each row tag and cell in `chunk`.

    An element with no `r` attribute follows its predecessor. `previous_row` is the last row before
    `chunk`.
    """
    xml = pl.col("xml")
    elements = pl.Series("xml", [chunk]).str.extract_all(_ELEMENTS).explode().drop_nulls().to_frame()
    # Most writers put `r` first, and splitting is several times faster than a capture group.
    if elements["xml"].str.contains(rf'^<[^\s>]+ r="{_REFERENCE_VALUE}"').all():
        reference = xml.str.splitn('"', 3).struct[1]
    else:
        reference = xml.str.extract(build_xml_attribute_regex("r", f"({_REFERENCE_VALUE})"))
    elements = elements.select(xml, is_row=xml.str.contains(f"^<{PREFIX}row"), reference=reference)
    reference, is_row = pl.col("reference"), pl.col("is_row")
    letters = elements["reference"].str.strip_chars_end("0123456789")
    indices = {name: parse_column_letters(name) for name in letters.drop_nulls().unique()}
    stated_column = pl.when(is_row).then(-1).otherwise(letters.replace_strict(indices, default=None))
    stated_row = reference.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64) - 1
    row_count, element_count = is_row.cum_sum().cast(pl.Int64), pl.int_range(pl.len())
    return elements.select(
        xml,
        is_row,
        row=((stated_row - row_count).forward_fill().fill_null(previous_row) + row_count).cast(pl.Int32),
        column=((stated_column - element_count).forward_fill().fill_null(0) + element_count).cast(pl.Int32),
    )


def iter_hidden_column_ranges(chunk: str) -> Iterator[range]:
    for tag in _find_xml_start_tags(chunk, "col", "cols"):
        if re.match(IS_HIDDEN, tag) or re.match(build_xml_attribute_regex("width", r"0(?:\.0*)?"), tag):
            first, last = (
                re.match(build_xml_attribute_regex(name, "([0-9]+)"), tag) for name in ("min", "max")
            )
            if first and last:
                yield range(int(first[1]) - 1, int(last[1]))


def iter_merged_cell_ranges(chunk: str) -> Iterator[CellRange]:
    for tag in _find_xml_start_tags(chunk, "mergeCell", "mergeCells"):
        corners = [(int(row) - 1, parse_column_letters(letters)) for letters, row in _REFERENCE.findall(tag)]
        if len(corners) == 2:
            yield CellRange(*corners[0], *corners[1])


def _find_xml_start_tags(chunk: str, name: str, parent_name: str) -> list[str]:
    # The substring search lets most chunks skip the slower regular expression.
    return re.findall(rf"<{PREFIX}{name}\s[^>]*>", chunk[: chunk.rfind(f"{parent_name}>") + 1])
