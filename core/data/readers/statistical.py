"""Reads SPSS, Stata and SAS files, with their value labels and declared missing values."""

import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from core.data.readers import limits
from core.data.readers.formats import Format
from core.data.readers.frame import DataFrameSource
from core.data.readers.options import OptionHint, ReadOptions
from core.data.readers.phrases import quote_and_truncate
from core.data.table import ColumnKind, casefold_name
from core.util.arrays import Progress
from core.util.errors import Cancelled, InputError
from core.util.text import format_count_with_noun, join_with_conjunction

type ValueLabels = Mapping[Any, str]

_READERS: dict[Format, Callable[..., Any]] = {
    Format.SPSS: pyreadstat.read_sav,
    Format.SPSS_PORTABLE: pyreadstat.read_por,
    Format.STATA: pyreadstat.read_dta,
    Format.SAS: pyreadstat.read_sas7bdat,
    Format.SAS_TRANSPORT: pyreadstat.read_xport,
}
_READ_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, KeyError)
_NONRESPONSE_LABEL = re.compile(
    r"(?i)\W*(?:missing|refus(?:ed|al)|(?:don.?t|do not) know|no (?:answer|response)|unknown|dk|n/?a"
    r"|not (?:applicable|answered|asked|available|stated)|inapplicable)\W*"
)
_PROGRESS_INTERVAL_BYTES = 100_000


class _CancellableFile(io.BytesIO):
    """pyreadstat holds the GIL and has no progress callback, so other threads run only during `read`."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        super().__init__(data)
        self._progress = progress
        self._unreported_bytes = 0
        self.is_cancelled = False

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        self._unreported_bytes += len(chunk)
        if self._unreported_bytes > _PROGRESS_INTERVAL_BYTES:
            self._unreported_bytes = 0
            try:
                self._progress(0.0)
            except Cancelled:
                self.is_cancelled = True
        # An exception cannot cross the C parser, but end of file stops it.
        return b"" if self.is_cancelled else chunk

    def readinto(self, buffer: Any, /) -> int:
        chunk = self.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def read_statistical_file_into_row_source(
    data: bytes, path: Path, file_format: Format, options: ReadOptions, progress: Progress
) -> tuple[DataFrameSource, ReadOptions, list[str]]:
    """Return the source, `options` with the labelled columns typed as categories, and the import notes."""

    def parse_with_pyreadstat(**arguments: object) -> Any:
        if options.encoding and file_format is not Format.SPSS_PORTABLE:
            arguments["encoding"] = options.encoding
        file = _CancellableFile(data, progress)
        try:
            return _READERS[file_format](file, output_format="dict", **arguments)
        except _READ_ERRORS as error:
            raise InputError(f"{path.name} is a damaged {file_format} file ({error}).") from None
        finally:
            if file.is_cancelled:
                raise Cancelled

    # Only with user_missing does the metadata list the declared missing values.
    metadata = parse_with_pyreadstat(
        metadataonly=True, **({"user_missing": True} if file_format is Format.SPSS else {})
    )[1]
    limits.raise_if_table_too_large(path.name, metadata.number_rows or 0, len(metadata.column_names))
    notes = []
    if declared := [quote_and_truncate(name) for name in metadata.missing_ranges]:
        notes.append(
            f"Took the values that the file declares as missing in {join_with_conjunction(declared)} as "
            f"missing."
        )
    values, metadata = parse_with_pyreadstat()
    labels = metadata.variable_value_labels
    if file_format is Format.SAS:
        labels = _read_sas_catalog_value_labels(path, metadata.variable_to_label, notes)

    forced_kinds = {casefold_name(name): kind for name, kind in options.types}
    columns, categories = [], []
    for name in list(values):
        progress(0.0)
        column = pl.Series(name, values.pop(name), strict=False)
        if column.dtype.is_numeric() or column.dtype == pl.Null:
            column = column.cast(pl.Float64).fill_nan(None)
        if name in labels and column.dtype in (pl.Float64, pl.String):
            keeps_codes = forced_kinds.get(casefold_name(name)) is ColumnKind.NUMBER
            column, is_labeled = _replace_codes_with_value_labels(column, labels[name], keeps_codes, notes)
            if is_labeled and casefold_name(name) not in forced_kinds:
                categories.append(name)
        columns.append(column)
    if categories:
        finding = (
            f"Read {join_with_conjunction([quote_and_truncate(name) for name in categories])} as categories, "
            f"by their value labels"
        )
        notes.append(
            OptionHint(f"{finding}; for the codes, ", "use --type COLUMN=number.", "set the type to Number.")
        )
    types = (*((name, ColumnKind.CATEGORY) for name in categories), *options.types)
    return DataFrameSource(pl.DataFrame(columns), path.name), replace(options, types=types), notes


def _replace_codes_with_value_labels(
    column: pl.Series, labels: ValueLabels, keeps_codes: bool, notes: list[str]
) -> tuple[pl.Series, bool]:
    """Return the column, and whether `labels` replaced its codes, which requires a label for every code."""
    codes = column.drop_nulls().unique().sort().to_list()
    used = {code: labels[code].strip() for code in codes if labels.get(code, "").strip()}
    if not used:
        return column, False
    if len(used) == len(codes) and not keeps_codes:
        counts = Counter(used.values())
        levels = {
            code: label if counts[label] == 1 else f"{label} ({_format_code_without_trailing_zero(code)})"
            for code, label in used.items()
        }
        return column.replace_strict(levels, default=None, return_dtype=pl.String), True
    nonresponses = {code: label for code, label in used.items() if _NONRESPONSE_LABEL.fullmatch(label)}
    if nonresponses:
        is_missing = column.is_in(list(nonresponses))
        notes.append(
            f"Took {format_count_with_noun(int(is_missing.sum()), 'cell')} of "
            f"{quote_and_truncate(column.name)} as missing "
            f"({_format_code_label_pairs(nonresponses)})."
        )
        column = column.set(is_missing.fill_null(False), None)
    others = {code: label for code, label in used.items() if code not in nonresponses}
    if others and not keeps_codes:
        notes.append(
            f"Only some values of {quote_and_truncate(column.name)} have labels "
            f"({_format_code_label_pairs(others)}), "
            "so the column keeps its codes."
        )
    return column, False


def _format_code_without_trailing_zero(code: object) -> str:
    return str(code).removesuffix(".0")


def _format_code_label_pairs(labels: ValueLabels) -> str:
    return join_with_conjunction(
        [
            f"{_format_code_without_trailing_zero(code)} is {quote_and_truncate(label)}"
            for code, label in labels.items()
        ],
        4,
    )


def _read_sas_catalog_value_labels(
    path: Path, formats: Mapping[str, str], notes: list[str]
) -> dict[str, ValueLabels]:
    """Return value labels by column name from the separate SAS catalog file next to `path`.

    `formats` maps column names to catalog entries.
    """
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalog = next((candidate for candidate in candidates if candidate.is_file()), None)
    if catalog is None:
        return {}
    try:
        labels = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels
    except _READ_ERRORS as error:
        notes.append(f"Skipped the value labels in {catalog.name}, which is damaged ({error}).")
        return {}
    # A column's format may end in a width and a period, which the catalog's name omits.
    entries = {name: entry.rstrip("0123456789.") for name, entry in formats.items()}
    return {name: labels[entry] for name, entry in entries.items() if entry in labels}
