"""Opens a workbook, selects a sheet and reads its table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import polars as pl
from python_calamine import CalamineError, PasswordError

from core.data.readers.assemble import parse_source_into_read_result
from core.data.readers.compression import ARCHIVE_ERRORS
from core.data.readers.formats import Format
from core.data.readers.header import detect_table_layout
from core.data.readers.options import OptionHint, ReadOptions, ReadOptionsError, ReadResult
from core.data.readers.phrases import quote_and_truncate
from core.data.readers.source import HEAD_ROWS
from core.data.readers.workbooks.annotations import apply_sheet_metadata_to_result
from core.data.readers.workbooks.calamine import CalamineReader
from core.data.readers.workbooks.ods import OdsReader
from core.data.readers.workbooks.sheet import Workbook
from core.data.readers.workbooks.source import SheetSource
from core.data.readers.workbooks.xlsx import XlsxReader
from core.data.table import casefold_name
from core.util.arrays import Progress
from core.util.errors import InputError

_CORRUPTION_ERRORS = (
    *ARCHIVE_ERRORS,
    CalamineError,
    ParseError,
    ExpatError,
    LookupError,
    OverflowError,
    pl.exceptions.PolarsError,
)
# The fraction of the progress range for loading the sheet's cells.
_LOAD_FRACTION = 0.8


def read_table_from_workbook(
    data: bytes,
    name: str,
    file_format: Format,
    requested: ReadOptions,
    resolved: ReadOptions,
    notes: list[str],
    progress: Progress,
) -> ReadResult:
    max_fraction = 0.0

    def report_loading_progress(fraction: float) -> None:
        nonlocal max_fraction
        max_fraction = max(max_fraction, fraction)  # Several sheets may be tried.
        progress(_LOAD_FRACTION * max_fraction)

    with _translate_corruption_errors(name):
        workbook = _open_workbook(data, name, file_format, report_loading_progress)
    titles = tuple(workbook.visibility)
    try:
        title, source, failures = _load_requested_or_best_sheet(
            workbook, name, requested, report_loading_progress
        )
        del workbook
        if len(titles) > 1 and requested.sheet is None:
            finding = f"Read sheet {quote_and_truncate(title)}, one of {len(titles)}"
            notes = [*notes, OptionHint(finding, "; --sheet picks another."), *failures]
        layout = detect_table_layout(source.head, source.name, requested.header_row)
        source.fill_merged_cells(layout)
        source.name = name
        result = parse_source_into_read_result(
            source,
            layout,
            requested,
            replace(resolved, sheet=title, separator=None, encoding=None),
            [*notes, *source.notes],
            lambda fraction: progress(_LOAD_FRACTION + (1 - _LOAD_FRACTION) * fraction),
            partial(apply_sheet_metadata_to_result, source),
        )
    except InputError as error:
        if len(titles) < 2 and not isinstance(error, ReadOptionsError):
            raise
        # With the titles, the preview can offer another sheet.
        options_error = ReadOptionsError(*error.args)
        options_error.sheets = titles
        raise options_error from None
    return replace(result, sheets=titles)


def _open_workbook(data: bytes, name: str, file_format: Format, progress: Progress) -> Workbook:
    if file_format is Format.XLSX:
        return XlsxReader(data, name, progress)
    if file_format is Format.ODS:
        return OdsReader(data, name, progress)
    if file_format is Format.XLS:
        from core.data.readers.workbooks.xls import XlsReader

        return XlsReader(data, progress)
    return CalamineReader(data, progress)


@contextmanager
def _translate_corruption_errors(name: str) -> Iterator[None]:
    """Re-raise a password or parser error in the block as an InputError that names the workbook `name`."""
    try:
        yield
    except InputError:
        raise
    except PasswordError:
        raise InputError(f"{name} is protected by a password. Save a copy without one.") from None
    except BaseException as error:
        # A panic in calamine arrives as a BaseException of a class that cannot be imported.
        if isinstance(error, _CORRUPTION_ERRORS) or type(error).__name__ == "PanicException":
            raise InputError(f"{name} is damaged ({error}).") from None
        raise


def _load_requested_or_best_sheet(
    workbook: Workbook, name: str, options: ReadOptions, progress: Progress
) -> tuple[str, SheetSource, list[str]]:
    """Return a sheet's title, its source, and a note for each unreadable sheet before it.

    Cover sheets and notes often come first, so the default is the first numeric table, else the fullest
    sheet.
    """
    titles = list(workbook.visibility)
    if options.sheet is None:
        candidates = [title for title in titles if workbook.visibility[title]] or titles
    else:
        candidates = [_resolve_sheet_title(titles, options.sheet, name)]
    errors: list[InputError] = []
    best, best_score = None, -1
    for title in candidates:
        description = f"Sheet {quote_and_truncate(title)} of {name}"
        try:
            with _translate_corruption_errors(description):
                source = SheetSource(
                    workbook.read_sheet(title, description, progress), description, options.header_row
                )
        except InputError as error:
            errors.append(error)
            continue
        rows = [row.cells for row in source.head if any(row.cells)][:HEAD_ROWS]
        number_counts = [sum(bool(re.match(r"\W{0,2}\d", cell)) for cell in cells) for cells in rows]
        if sum(count >= 2 for count in number_counts) >= 3:
            best = title, source
            break
        if (score := sum(number_counts) + len(rows)) > best_score:
            best, best_score = (title, source), score
    else:
        # Beside an unreadable sheet, one with hardly any numbers is only its cover.
        if errors and (best is None or best[1].cells["number"].count() < 3):
            raise errors[0]
    if best is None:
        raise InputError(f"{name} has no sheet of cells.")
    return *best, [f"{error} It was skipped." for error in errors]


def _resolve_sheet_title(titles: Sequence[str], requested: str, name: str) -> str:
    """Return the one of `titles` that `requested` identifies, by title or by one-based position."""
    for title in titles:
        if casefold_name(title) == casefold_name(requested):
            return title
    if requested in [str(index + 1) for index in range(len(titles))]:
        return titles[int(requested) - 1]
    raise ReadOptionsError(f"{name} has no sheet “{requested}”. Its sheets are {', '.join(titles)}.")
