"""Converts space-aligned text to tab-separated text, preserving line numbers."""

import re
from dataclasses import dataclass
from itertools import takewhile
from statistics import mode

import numpy as np
import polars as pl

from core.data.readers.prose import is_sentence
from core.data.readers.separator import decode_first_lines

_WORD = r'"(?:[^"\\]|\\.|"")*"|[^ \t]+'


_NUMBER = re.compile(r"[-+−]?[.,]?\d[-+.,:/\deE]*")


@dataclass(frozen=True)
class ColumnAlignment:
    # The start and end offset of each column. Empty if splitting at every space gives the same cells.
    spans: list[tuple[int, int]]
    # The lines of prose above the table, which are not split.
    prose: list[str]
    # The comments that may hold the column names. No other comment is split.
    header_comments: list[str]


def detect_column_alignment(data: bytes) -> ColumnAlignment:
    lines = [line for line in decode_first_lines(data) if line.strip() and not line.startswith("#")]
    prose = _find_prose_above_table(lines)
    lines = [line for line in lines if line not in prose]
    word_count = mode([len(re.findall(_WORD, line)) for line in lines] or [0])
    comments = takewhile(lambda line: line not in lines, decode_first_lines(data))
    header_comments = [
        line
        for line in comments
        if len(words := re.findall(_WORD, line.lstrip("#"))) == word_count and not is_sentence(words)
    ]
    return ColumnAlignment(_detect_fixed_width_columns(lines), prose, header_comments)


def _find_prose_above_table(lines: list[str]) -> list[str]:
    """Return the `lines` above the data whose words would be mistaken for cells."""
    words = [re.findall(_WORD, line) for line in lines]
    number_counts = [sum(bool(_NUMBER.fullmatch(word)) for word in row) for row in words]
    if not (data_rows := [index for index, count in enumerate(number_counts) if count]):
        return []
    word_count, number_count = mode((len(words[index]), number_counts[index]) for index in data_rows[::-1])
    first = next(
        index
        for index in data_rows
        if (len(words[index]), number_counts[index]) == (word_count, number_count)
        or 2 * number_counts[index] >= len(words[index]) > 2
    )
    is_padded = ["  " in line.strip() for line in lines[: first + 1]]
    # Above a padded header, a line with single spaces is not aligned with the columns.
    header = first
    while header and is_padded[header - 1] and is_padded[first]:
        header -= 1
    prose = []
    for index, row in enumerate(words[:first]):
        could_be_names = index == first - 1 or (index == header - 1 and len(row) == word_count)
        is_unaligned = index < header < first and not could_be_names
        is_text = index < header and not is_padded[index] and is_sentence(row)
        # Names with spaces can include a function word, as “is open” does, but are not punctuated.
        if is_unaligned or (is_text and (index < first - 1 or row[-1][-1] in ".!:")):
            prose.append(lines[index])
    return prose


def _detect_fixed_width_columns(lines: list[str]) -> list[tuple[int, int]]:
    """Return each column's start and end offset, or an empty list if splitting at spaces suffices.

    Offsets are needed when aligned columns have blank cells, or names and labels that contain spaces.
    """
    word_counts = [len(re.findall(_WORD, line)) for line in lines]
    modal_count = mode(word_counts or [0])
    row_indices = [
        index for index, line in enumerate(lines) if word_counts[index] == modal_count and "  " in line
    ]
    if len(row_indices) < 2:
        return []
    table = lines[row_indices[0] : row_indices[-1] + 1]
    spans = _find_nonblank_spans_across_lines(table)
    # The header, and rows with another word count, may extend beyond these spans.
    for neighbors in (reversed(lines[: row_indices[0]]), lines[row_indices[-1] + 1 :]):
        for line in neighbors:
            extended_spans = _find_nonblank_spans_across_lines([*table, line])
            if "  " not in line or len(extended_spans) < 2 or 2 * len(extended_spans) <= len(spans):
                break
            # A name over two columns joins them only if they are one label, a single space apart.
            if len(extended_spans) < len(spans) and len(extended_spans) != len(
                re.split(r" {2,}", line.strip())
            ):
                break
            table.append(line)
            spans = extended_spans
    if len(spans) < 2 or all(len(re.findall(_WORD, line)) == modal_count for line in table):
        return []
    # A wide gap inside a cell shows that the columns are not aligned.
    return [] if any("  " in line[start:end].strip() for line in table for start, end in spans) else spans


def _find_nonblank_spans_across_lines(lines: list[str]) -> list[tuple[int, int]]:
    """Return the start and end offset of each run of character positions that are non-blank in any of
    `lines`.
    """
    width = max(map(len, lines))
    code_points = np.array([line.ljust(width) for line in lines]).view(np.uint32).reshape(len(lines), width)
    edges = np.flatnonzero(np.diff((code_points != ord(" ")).any(axis=0), prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def convert_to_tab_separated(chunk: bytes, alignment: ColumnAlignment) -> bytes:
    line = pl.col("line")
    words = line.str.replace(r"^# +", "#").str.extract_all(_WORD)
    cells = words.list.join("\t")
    if spans := alignment.spans:
        # Split directly after each column: numbers are right-aligned, and extend to the left.
        offsets = [end for _, end in spans[:-1]]
        is_aligned = pl.all_horizontal(line.str.slice(offset, 1).is_in(["", " "]) for offset in offsets)
        lengths = [*np.diff([0, *offsets]).tolist(), None]
        slices = [
            line.str.slice(*span).str.strip_chars() for span in zip([0, *offsets], lengths, strict=True)
        ]
        is_prose = line.str.starts_with("#") | ~line.str.contains("  ", literal=True)
        cells = pl.when(is_aligned & ~is_prose).then(pl.concat_str(slices, separator="\t")).otherwise(cells)
    is_comment = line.str.starts_with("# ") & ~line.is_in(alignment.header_comments)
    unsplit = line.str.replace_all("\t", " ", literal=True).str.strip_chars()
    cells = pl.when(is_comment | line.is_in(alignment.prose)).then(unsplit).otherwise(cells)
    lines = pl.Series("line", [chunk.decode()]).str.split("\n").explode()
    return str(lines.to_frame().select(cells.str.join("\n")).item()).encode()
