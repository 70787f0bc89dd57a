"""Reads an xlsx workbook: values through calamine, everything else from the XML."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import polars as pl

from core.data.readers import limits
from core.data.readers.compression import open_zip_from_bytes
from core.data.readers.workbooks.calamine import CalamineReader
from core.data.readers.workbooks.sheet import (
    POSITION,
    UNCALCULATED,
    CellRange,
    Worksheet,
    flag_percent_cells,
    is_percent_format,
)
from core.data.readers.workbooks.xlsx_scan import (
    IS_HIDDEN,
    PREFIX,
    build_xml_attribute_regex,
    extract_row_and_cell_elements,
    iter_hidden_column_ranges,
    iter_merged_cell_ranges,
    iter_row_aligned_xml_chunks,
)
from core.util.arrays import Progress

_BUILT_IN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}
_SHARED_MEMBERS = re.compile(r"\[content_types\]\.xml|(?:xl/)?_rels/.*|xl/[^/]+\.xml")
_PACKED_WIDTH = 1_000
# The fraction of the progress range for the XML scan.
_SCAN_FRACTION = 0.5

_XML = pl.col("xml")
_IS_FILLED = ~pl.col("is_row") & _XML.str.contains(rf"<{PREFIX}(?:v|is|f)[\s>/]")
_IS_FORMULA = _XML.str.contains(rf"<{PREFIX}f[\s>/]")
_HAS_VALUE = _XML.str.contains(rf"<{PREFIX}(?:v(?:\s[^>/]*)?>[^<]|is[\s>])")
# A formula such as =IF(A1, 1, "") stores an empty string.
_HAS_TEXT_RESULT = _XML.str.contains(build_xml_attribute_regex("t", "str") + rf"(?s:.*)<{PREFIX}v[\s>/]")
_IS_ZERO = _XML.str.contains(rf"<{PREFIX}v>0(?:\.0)?<")


class XlsxReader:
    def __init__(self, data: bytes, name: str, progress: Progress) -> None:
        self._archive = open_zip_from_bytes(data)
        self._members = {
            member.filename.replace("\\", "/").lower(): member for member in self._archive.infolist()
        }
        self._shared_members = [
            member for path, member in self._members.items() if _SHARED_MEMBERS.fullmatch(path)
        ]
        self._raise_if_unpacked_size_too_large(name)
        self._values = CalamineReader(data, progress)
        self.visibility = self._values.visibility
        workbook = self._parse_zip_member_as_xml("xl/workbook.xml")
        targets = {
            element.get("Id"): element.get("Target", "")
            for element in self._parse_zip_member_as_xml("xl/_rels/workbook.xml.rels")
        }
        self._sheet_paths = {
            sheet.get("name"): posixpath.normpath(posixpath.join("/xl", targets.get(value, "")))[1:].lower()
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        self._needs_calculation = any(
            element.get("fullCalcOnLoad") in ("1", "true") or element.get("calcCompleted") in ("0", "false")
            for element in workbook.iterfind("{*}calcPr")
        )
        self._percent_styles = self._find_percent_style_indices()

    def read_sheet(self, title: str, description: str, progress: Progress) -> Worksheet:
        member = self._members[self._sheet_paths[title]]
        self._raise_if_unpacked_size_too_large(description, member)
        is_percent = pl.lit(False)
        if self._percent_styles:
            is_percent = _XML.str.contains(build_xml_attribute_regex("s", "|".join(self._percent_styles)))
        filled, formulas = [], []
        merged_ranges: list[CellRange] = []
        hidden_rows: list[range] = []
        hidden_columns: list[range] = []
        cell_count = 0
        for chunk, elements in self._iter_sheet_xml_chunks(
            member, lambda fraction: progress(_SCAN_FRACTION * fraction)
        ):
            merged_ranges += iter_merged_cell_ranges(chunk)
            hidden_columns += iter_hidden_column_ranges(chunk)
            hidden = elements.filter("is_row").filter(_XML.str.contains(IS_HIDDEN))
            hidden_rows += (range(row, row + 1) for row in hidden["row"])
            elements = elements.filter(_IS_FILLED)
            cell_count += elements.height
            limits.raise_if_over_limit(description, cell_count, limits.MAX_SHEET_CELLS, "cells in a sheet")
            filled.append(elements.select(*POSITION, is_percent=is_percent))
            formulas.append(
                elements.filter(_IS_FORMULA).select(
                    *POSITION, has_result=_HAS_VALUE | _HAS_TEXT_RESULT, is_zero=_IS_ZERO | ~_HAS_VALUE
                )
            )
        positions = pl.concat(filled)
        cells = self._read_sheet_cell_values(
            title, positions, lambda fraction: progress(_SCAN_FRACTION + (1 - _SCAN_FRACTION) * fraction)
        )
        cells = self._mark_uncalculated_formulas(cells, pl.concat(formulas))
        cells = flag_percent_cells(cells, positions.filter("is_percent"))
        return Worksheet(cells, merged_ranges, hidden_rows, hidden_columns)

    def _raise_if_unpacked_size_too_large(self, name: str, *sheet_members: zipfile.ZipInfo) -> None:
        size = sum(member.file_size for member in (*self._shared_members, *sheet_members))
        limits.raise_if_over_limit(name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")

    def _parse_zip_member_as_xml(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(self._members[path]))

    def _find_percent_style_indices(self) -> list[str]:
        if "xl/styles.xml" not in self._members:
            return []
        styles = self._parse_zip_member_as_xml("xl/styles.xml")
        codes = _BUILT_IN_PERCENT_FORMATS | {
            element.get("numFmtId", ""): element.get("formatCode", "")
            for element in styles.iterfind("{*}numFmts/*")
        }
        return [
            str(index)
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if is_percent_format(codes.get(style.get("numFmtId", ""), ""))
        ]

    def _iter_sheet_xml_chunks(
        self, member: zipfile.ZipInfo, progress: Progress
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        previous_row = -1
        with self._archive.open(member) as stream:
            for chunk in iter_row_aligned_xml_chunks(stream):
                progress(stream.tell() / max(1, member.file_size))
                elements = extract_row_and_cell_elements(chunk, previous_row)
                previous_row = elements["row"][-1] if elements.height else previous_row
                yield chunk, elements

    def _read_sheet_cell_values(
        self, title: str, positions: pl.DataFrame, progress: Progress
    ) -> pl.DataFrame:
        last_row, last_column = positions.select(pl.col(POSITION).max().fill_null(0)).row(0)
        if not limits.is_too_sparse_for_dense_grid((last_row + 1) * (last_column + 1), positions.height):
            return self._values.read_sheet_cell_values(title, progress)
        cells = CalamineReader(
            self._rewrite_sparse_sheet_as_dense(title, progress), progress
        ).read_sheet_cell_values(title, progress)
        original = positions[cells["row"] * _PACKED_WIDTH + cells["column"]]
        return cells.with_columns(original.select(POSITION))

    def _rewrite_sparse_sheet_as_dense(self, title: str, progress: Progress) -> bytes:
        """Return a workbook with the filled cells of sheet `title` in order, `_PACKED_WIDTH` per row."""
        member = self._members[self._sheet_paths[title]]
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as packed:
            for shared_member in self._shared_members:
                packed.writestr(shared_member.filename, self._archive.read(shared_member))
            with packed.open(member.filename, "w") as stream:
                stream.write(b"<worksheet><sheetData><row>")
                cell_count = 0
                for _, elements in self._iter_sheet_xml_chunks(member, lambda _: progress(0.0)):
                    cells = elements.filter(_IS_FILLED)
                    ends_row = (pl.int_range(pl.len()) + cell_count + 1) % _PACKED_WIDTH == 0
                    xml = _XML.str.replace(r"""^(<[^>]*?)\sr\s*=\s*["'][^"']*["']""", "${1}")
                    xml += pl.when(ends_row).then(pl.lit("</row><row>")).otherwise(pl.lit(""))
                    stream.write(cells.select(xml.str.join()).item().encode())
                    cell_count += cells.height
                stream.write(b"</row></sheetData></worksheet>")
        return output.getvalue()

    def _mark_uncalculated_formulas(self, cells: pl.DataFrame, formulas: pl.DataFrame) -> pl.DataFrame:
        # A library that cannot calculate stores 0 for every formula, and requests a calculation on load.
        is_placeholder = pl.col("is_zero").all().over("column") & self._needs_calculation
        uncalculated = formulas.filter(~pl.col("has_result") | is_placeholder).select(POSITION)
        if uncalculated.is_empty():
            return cells
        markers = uncalculated.with_columns(number=pl.lit(None, pl.Float64), text=pl.lit(UNCALCULATED))
        return pl.concat([cells.join(uncalculated, on=POSITION, how="anti"), markers])
