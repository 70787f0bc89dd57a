"""Blocks of data rows that blank rows separate."""

import pytest

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text

HEADER = "period,x,y\n"


def build_months(key_format):
    return "".join(f"{key_format.format(month)},{20 + month % 5},{50 + month}\n" for month in range(1, 13))


@pytest.mark.parametrize(("header", "rows"), [("", "15 to 26"), (HEADER, "16 to 27")])
def test_similar_blocks_are_joined_with_a_note(header, rows):
    reading = read_table_from_pasted_text(
        f"{HEADER}{build_months('{}')}\n{header}{build_months('{}')}", "paste", ReadOptions()
    )
    assert reading.table.row_count == 24 and not reading.has_no_import_issues
    assert f"Joined 2 blocks into one table (rows 2 to 13 and {rows})." in " ".join(reading.table.notes)


def test_the_option_in_the_note_reads_only_the_last_block():
    text = f"{HEADER}{build_months('{}')}\n{HEADER}1,21,52\n2,23,55\n3,22,51\n"
    assert "--header-row 15" in " ".join(
        read_table_from_pasted_text(text, "paste", ReadOptions()).table.notes
    )
    assert read_table_from_pasted_text(text, "paste", ReadOptions(header_row=15)).table.row_count == 3


@pytest.mark.parametrize("header", ["", HEADER])
@pytest.mark.parametrize("key_format", ["{}", "2026{:02}", "2026-{:02}-01", "M{}"])
@pytest.mark.parametrize("annual", ["2025,260,670\n2026,263,678\n", "2024,9,55\n2025,260,670\n2026,22,57\n"])
def test_annual_rows_under_monthly_rows_are_skipped(header, key_format, annual):
    if key_format == "{}":
        annual = "2025,260,670\n"
    reading = read_table_from_pasted_text(
        f"{HEADER}{build_months(key_format)}\n{header}{annual}", "paste", ReadOptions()
    )
    assert reading.table.row_count == 12
    assert "nother table" in " ".join(reading.table.notes)


def test_an_explicit_header_row_joins_blocks_of_different_scale():
    text = f"{HEADER}{build_months('{}')}\n13,260,670\n14,263,678\n"
    assert "--header-row 1." in " ".join(
        read_table_from_pasted_text(text, "paste", ReadOptions()).table.notes
    )
    assert read_table_from_pasted_text(text, "paste", ReadOptions(header_row=1)).table.row_count == 14


def test_a_double_spaced_file_is_one_block():
    reading = read_table_from_pasted_text(
        HEADER + build_months("{}").replace("\n", "\n\n"), "paste", ReadOptions()
    )
    assert reading.table.row_count == 12 and "Joined" not in " ".join(reading.table.notes)
