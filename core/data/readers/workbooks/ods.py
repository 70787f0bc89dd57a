"""Reads an ods workbook from its XML. calamine would expand every sheet to its bounding rectangle."""

import re
from xml.parsers import expat

import polars as pl

from core.data.readers import limits
from core.data.readers.compression import open_zip_from_bytes
from core.data.readers.workbooks.sheet import CELL_SCHEMA, UNCALCULATED, CellRange, Worksheet
from core.util.arrays import Progress
from core.util.errors import InputError

type Attributes = dict[str, str]

CHUNK_BYTES = 500_000
_CELL_TAGS = ("table:table-cell", "table:covered-table-cell")
_WHITESPACE_TAGS = ("text:s", "text:tab", "text:line-break")
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
# A run is a cell with its repeat counts.
_RUN_SCHEMA = pl.Schema(
    {**CELL_SCHEMA, "is_percent": pl.Boolean(), "row_count": pl.Int32(), "column_count": pl.Int32()}
)


class OdsReader:
    def __init__(self, data: bytes, name: str, progress: Progress) -> None:
        archive = open_zip_from_bytes(data)
        size = sum(member.file_size for member in archive.infolist())
        limits.raise_if_over_limit(name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        manifest = "META-INF/manifest.xml"
        if manifest in archive.namelist() and b"encryption-data" in archive.read(manifest):
            raise InputError(f"{name} is protected by a password. Save a copy without one.")
        parser = _ContentParser()
        with archive.open("content.xml") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                parser.parse_xml_chunk(chunk)
                progress(stream.tell() / size)
        parser.parse_xml_chunk(b"")
        self._sheets = parser.sheets
        self.visibility = {title: sheet.is_visible for title, sheet in self._sheets.items()}

    def read_sheet(self, title: str, description: str, progress: Progress) -> Worksheet:
        return self._sheets[title].build_sheet(description)


class _SheetBuilder:
    def __init__(self, is_visible: bool) -> None:
        self.is_visible = is_visible
        self.runs: list[tuple[int, int, float | None, str | None, bool, int, int]] = []
        self.merged_ranges: list[CellRange] = []
        self.hidden_rows: list[range] = []
        self.hidden_columns: list[range] = []
        self._frames = [_RUN_SCHEMA.to_frame()]

    def flush_buffered_cells_to_frame(self) -> None:
        if self.runs:
            self._frames.append(pl.DataFrame(list(zip(*self.runs, strict=True)), _RUN_SCHEMA, orient="col"))
            self.runs.clear()

    def build_sheet(self, description: str) -> Worksheet:
        self.flush_buffered_cells_to_frame()
        cells = pl.concat(self._frames)
        cell_count = int((cells["row_count"].cast(pl.Float64) * cells["column_count"]).sum())
        limits.raise_if_over_limit(description, cell_count, limits.MAX_SHEET_CELLS, "cells in a sheet")
        for axis in ("row", "column"):
            indices = pl.int_ranges(axis, pl.col(axis) + pl.col(f"{axis}_count"), dtype=pl.Int32)
            cells = cells.with_columns(indices).explode(axis).drop(f"{axis}_count").drop_nulls(axis)
        return Worksheet(cells, self.merged_ranges, self.hidden_rows, self.hidden_columns)


class _ContentParser:
    """Handles end tags and character data only within text cells, which speeds up numeric cells."""

    def __init__(self) -> None:
        self.sheets: dict[str, _SheetBuilder] = {}
        self._sheet = _SheetBuilder(False)
        self._style_name = ""
        self._hidden_styles: set[str] = set()
        self._row = self._row_count = self._column = 0
        # The open text cell, the tags open within it, and the text fragments of each of its paragraphs.
        self._cell: Attributes = {}
        self._open_tags: list[str] = []
        self._paragraphs: list[list[str]] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._handle_start_tag

    def parse_xml_chunk(self, chunk: bytes) -> None:
        """Parse `chunk` of the XML. An empty chunk ends the document."""
        self._parser.Parse(chunk, not chunk)
        self._sheet.flush_buffered_cells_to_frame()

    def _handle_start_tag(self, tag: str, attributes: Attributes) -> None:
        if tag == "text:p":
            return
        if tag in _CELL_TAGS:
            self._handle_cell_start_tag(attributes)
        elif tag == "table:table-row":
            self._row, self._column = self._row + self._row_count, 0
            self._row_count = int(attributes.get("table:number-rows-repeated", 1))
            if attributes.get("table:visibility", "visible") != "visible":
                self._sheet.hidden_rows.append(range(self._row, self._row + self._row_count))
        elif tag == "table:table-column":
            start = self._column
            self._column += int(attributes.get("table:number-columns-repeated", 1))
            if attributes.get("table:visibility", "visible") != "visible":
                self._sheet.hidden_columns.append(range(start, self._column))
        elif tag == "table:table":
            self._sheet = _SheetBuilder(attributes.get("table:style-name") not in self._hidden_styles)
            self._row = self._row_count = self._column = 0
            # A table with no name is a cache, such as that of a DDE link.
            if "table:name" in attributes:
                self.sheets[attributes["table:name"]] = self._sheet
        elif tag == "style:style":
            self._style_name = attributes.get("style:name", "")
        elif tag == "style:table-properties" and attributes.get("table:display") == "false":
            self._hidden_styles.add(self._style_name)

    def _handle_cell_start_tag(self, cell: Attributes) -> None:
        if cell.get("calcext:value-type") == "error":
            self._add_cell_and_advance_column(cell, None, "#N/A")
        elif (value := cell.get("office:value")) and cell.get("office:value-type") != "string":
            try:
                self._add_cell_and_advance_column(cell, float(value), None)
            except ValueError:
                self._add_cell_and_advance_column(cell, None, value)
        else:
            self._cell, self._paragraphs = cell, []
            self._parser.StartElementHandler = self._handle_start_tag_inside_cell
            self._parser.EndElementHandler = self._handle_end_tag_inside_cell
            self._parser.CharacterDataHandler = self._append_text_to_cell_paragraph

    def _handle_start_tag_inside_cell(self, tag: str, attributes: Attributes) -> None:
        if tag == "text:p" and not self._open_tags:
            self._paragraphs.append([])
        self._open_tags.append(tag)
        if tag in _WHITESPACE_TAGS:
            self._append_text_to_cell_paragraph(" ")

    def _append_text_to_cell_paragraph(self, text: str) -> None:
        # Comments and drawings have paragraphs too, but nested more deeply.
        if self._open_tags and self._open_tags[0] == "text:p":
            self._paragraphs[-1].append(text)

    def _handle_end_tag_inside_cell(self, tag: str) -> None:
        if self._open_tags:
            self._open_tags.pop()
            return
        self._parser.StartElementHandler = self._handle_start_tag
        self._parser.EndElementHandler = self._parser.CharacterDataHandler = None
        self._add_cell_and_advance_column(
            self._cell, None, _format_cell_as_text(self._cell, self._paragraphs)
        )

    def _add_cell_and_advance_column(self, cell: Attributes, number: float | None, text: str | None) -> None:
        row, column = self._row, self._column
        column_count = int(cell.get("table:number-columns-repeated", 1))
        self._column += column_count
        if text == "":
            return
        is_percent = cell.get("office:value-type") == "percentage"
        self._sheet.runs.append((row, column, number, text, is_percent, self._row_count, column_count))
        if "table:number-rows-spanned" in cell or "table:number-columns-spanned" in cell:
            height, width = (int(cell.get(f"table:number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            self._sheet.merged_ranges.append(CellRange(row, column, row + height - 1, column + width - 1))


def _format_cell_as_text(cell: Attributes, paragraphs: list[list[str]]) -> str:
    if date := cell.get("office:date-value"):
        return date.replace("T", " ").removesuffix(" 00:00:00")
    if boolean := cell.get("office:boolean-value"):
        return boolean.capitalize()
    if (time := cell.get("office:time-value")) and (match := _DURATION.fullmatch(time)):
        # The value does not distinguish a time of day from a duration, so it is passed on as text.
        days, hours, minutes = (int(group or 0) for group in match.group(2, 3, 4))
        return f"{match[1]}{24 * days + hours:02}:{minutes:02}:{(match[5] or '').zfill(2)}"
    stored_text = cell.get("office:string-value")
    if not paragraphs and stored_text is None and "table:formula" in cell:
        return UNCALCULATED
    return stored_text or "\n".join(map("".join, paragraphs))
