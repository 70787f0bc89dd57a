"""Detects the cell separator of a text file."""

import re
from statistics import mode

CANDIDATE_SEPARATORS = "\t;|,"
# No separator at all: the file has one column.
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 1_000_000
SAMPLE_LINES = 300
SNIFFED_LINES = 30

_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])')
# More permissive than the cell parser: it only has to detect a comma inside a number.
_NUMBER = re.compile(
    r"[-+−($€£]{0,3}\d[\d.'’\xa0]*(?:(?:,\d{2,3})*,\d{3}(?:\.\d+)?|,\d+)?(?:[eE][-+]?\d+)?[%€)]?"
)
_GROUPED = re.compile(r"[-+−]?\d{1,3}(?: \d{3})*(?:[.,]\d+)?")


def decode_first_lines(data: bytes) -> list[str]:
    prefix = data[: max(data.rfind(b"\n", 0, SAMPLE_BYTES), data.find(b"\n")) + 1]
    return prefix.decode().split("\n", SAMPLE_LINES)[:SAMPLE_LINES]


def detect_separator(data: bytes) -> str:
    """Return the separator of `data`: one of `CANDIDATE_SEPARATORS`, a space, or `NO_SEPARATOR`.

    A space represents any run of spaces.
    """
    # Separator characters in quoted text, comments, titles and notes are ignored.
    lines = [
        line for line in _QUOTED.sub('"x"', "\n".join(decode_first_lines(data))).split("\n") if line.strip()
    ]
    lines = [line for line in lines if not line.startswith("#")] or lines
    rows = [line for line in lines if re.search(r"(?:^|[\s,;|])\W{0,2}\d|\"x\"", line)] or lines
    if not rows:
        return NO_SEPARATOR
    candidates = [
        separator
        for separator in CANDIDATE_SEPARATORS
        if 2 * sum(separator in row for row in rows) >= len(rows)
    ]
    if "," in candidates and _are_commas_in_numbers(lines, rows, candidates):
        candidates.remove(",")
    # If only some candidates delimit numbers, the others are part of the cell text.
    is_spaced = _is_space_separated(lines, rows)
    is_rectangular = is_spaced and len({len(_split_line(row, " ")) for row in rows}) == 1
    header = lines[max(0, lines.index(rows[0]) - 1)]
    is_rectangular &= len(_split_line(header, " ")) > 1 or not any(
        separator in header for separator in candidates
    )
    if (
        is_rectangular
        and len(_split_line(header, " ")) == len(_split_line(rows[0], " "))
        and _has_numeric_cell_when_split(rows, " ")
    ):
        # Spaces give every row the header's width, so a mark that the header lacks is inside the cells.
        candidates = [separator for separator in candidates if separator in header]
    numeric_candidates = [mark for mark in candidates if _has_numeric_cell_when_split(rows, mark)]
    if numeric_candidates or (is_rectangular and _has_numeric_cell_when_split(rows, " ")):
        candidates = numeric_candidates
    if len(candidates) < 2:
        return candidates[0] if candidates else " " if is_spaced else NO_SEPARATOR
    # The import takes 0.3 s, so it is skipped for a file with one candidate.
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(row[:2000] for row in lines[-SNIFFED_LINES:]), candidates)
    return str(dialect.delimiter) if dialect and dialect.delimiter in candidates else candidates[0]


def _split_line(line: str, separator: str) -> list[str]:
    # A no-break space groups digits, and separates nothing.
    return re.findall(r"[^ \t]+", line) if separator == " " else line.split(separator)


def _has_numeric_cell_when_split(rows: list[str], separator: str) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for row in rows for cell in _split_line(row, separator))


def _are_commas_in_numbers(lines: list[str], rows: list[str], candidates: list[str]) -> bool:
    def has_numbers_containing_commas(row: str) -> bool:
        is_number = [bool(_NUMBER.fullmatch(word)) for word in re.split(r"[ \t;|]+", row) if "," in word]
        return any(is_number) and 2 * sum(is_number) >= len(is_number)

    numeric_rows = list(filter(has_numbers_containing_commas, rows))
    if 2 * len(numeric_rows) <= sum("," in row for row in rows):
        return False
    first = lines.index(numeric_rows[0])
    return len(candidates) > 1 or (
        "," not in lines[first - 1] if first else len(_split_line(lines[0], " ")) > 1
    )


def _is_space_separated(lines: list[str], rows: list[str]) -> bool:
    word_count = mode(len(_split_line(row, " ")) for row in rows)
    has_one_name = len(_split_line(lines[0], " ")) == 1 and '"' not in lines[0]
    if (
        word_count > 1
        and has_one_name
        and (word_count == 2 or all(_GROUPED.fullmatch(row.strip()) for row in rows))
    ):
        # One column of “New York” or “1 234”, unless a header follows a title of one word.
        has_header = len(_split_line(lines[1], " ")) == word_count and not _has_numeric_cell_when_split(
            lines[1:2], " "
        )
        return has_header and _has_numeric_cell_when_split(rows, " ")
    return word_count > 1
