"""Rows to predict: read from pasted text or a file, and matched to the columns of a fit."""

import contextlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from core.data.levels import convert_levels_to_series
from core.data.percentages import convert_percentages_to_training_scale
from core.data.readers.options import (
    DEFAULT_READ_OPTIONS,
    ReadOptions,
    ReadResult,
    get_gui_variant_of_message,
)
from core.data.readers.read import read_table, read_table_from_pasted_text
from core.data.table import Column, ColumnKind, DerivedName, Table, casefold_name
from core.model.basis import IndicatorBasis
from core.model.derived import list_source_column_names
from core.model.design import Design
from core.model.expression import iter_column_names
from core.statistics.prediction.row_reading import read_in_fitted_table_notation
from core.util.arrays import Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun, join_with_conjunction, parse_number

_KIND_DESCRIPTIONS = {
    ColumnKind.NUMBER: "numbers",
    ColumnKind.DATE: "dates",
    ColumnKind.CATEGORY: "text",
    ColumnKind.LABEL: "text",
}


@dataclass(frozen=True, eq=False)
class MatchedColumns:
    # The new table's column for each name that the model uses.
    columns: dict[str, Column]
    # Their values in the fit's encoding. NaN is a missing cell or an unseen level.
    values: dict[str, Vector]


def read_new_rows(source: Path | str, design: Design, progress: Progress = ignore_progress) -> Table:
    """Read a table from `source`, a path or pasted text.

    Without a header, columns get the predictors' names.
    """
    read = (
        partial(read_table, source)
        if isinstance(source, Path)
        else partial(read_table_from_pasted_text, source, "The paste")
    )
    read_with_options = partial(read, progress=progress)
    reading = read_in_fitted_table_notation(read_with_options, DEFAULT_READ_OPTIONS, design)
    names = design.model.predictor_names
    if reading.resolved_options.header_row != 0 and not _is_header_row_actually_data(reading, design):
        return replace(reading.table, notes=tuple(map(get_gui_variant_of_message, reading.table.notes)))
    table = read_in_fitted_table_notation(read_with_options, ReadOptions(header_row=0), design).table
    if len(table.columns) != len(names):
        raise InputError(
            f"{table.name} has {format_count_with_noun(len(table.columns), 'column')} and no header, "
            f"and the model has "
            f"{format_count_with_noun(len(names), 'predictor')}. Put the columns' names in the first row."
        )
    columns = tuple(replace(column, name=name) for column, name in zip(table.columns, names, strict=True))
    note = f"With no header, the columns were taken as {join_with_conjunction(names)}."
    return Table(table.name, columns, (note, *map(get_gui_variant_of_message, table.notes)))


def match_columns_to_predictors(table: Table, design: Design) -> MatchedColumns:
    available = {casefold_name(column.name) for column in table.columns}

    def is_column_present_or_derivable(name: str) -> bool:
        return casefold_name(name) in available or (
            isinstance(name, DerivedName)
            and all(map(is_column_present_or_derivable, list_source_column_names([name])))
        )

    if missing := [
        _describe_required_column(name)
        for name in design.model.predictor_names
        if not is_column_present_or_derivable(name)
    ]:
        available_text = join_with_conjunction([column.name for column in table.columns])
        raise InputError(
            f"{table.name} lacks {join_with_conjunction(missing)}, which the model needs. "
            f"It has {available_text}."
        )
    weights = list(iter_column_names(design.model.weights)) if design.model.weights else []
    noise_names = filter(
        is_column_present_or_derivable, [*weights, *design.model.scale_model.predictor_names]
    )
    names = dict.fromkeys([*design.model.predictor_names, *noise_names])
    columns = {
        name: table.get_column(str(name))
        if casefold_name(name) in available
        else _compute_derived_column_for_new_rows(table, design.columns[name])
        for name in names
    }
    return MatchedColumns(
        columns, {name: _encode_like_fitted_column(column, name, design) for name, column in columns.items()}
    )


def _describe_required_column(name: str) -> str:
    if not isinstance(name, DerivedName):
        return f"“{name}”"
    sources = join_with_conjunction([f"“{source}”" for source in list_source_column_names([name])])
    return f"“{name}” (or {sources}, to compute it from)"


def _compute_derived_column_for_new_rows(table: Table, fitted: Column) -> Column:
    """Return the derived column `fitted`, computed from the source columns in `table`."""
    sources = {}
    for fitted_source in fitted.source_columns:
        source = table.get_column(fitted_source.name)
        if source.kind is ColumnKind.NUMBER and not source.is_all_missing:
            values = convert_percentages_to_training_scale(source, fitted_source)
            sources[source.name] = replace(source, values=values, unit=fitted_source.unit)
    columns = tuple(sources.get(column.name, column) for column in table.columns)
    return replace(table, columns=columns).get_column(fitted.name)


def _is_header_row_actually_data(reading: ReadResult, design: Design) -> bool:
    """Return whether the first row names no predictor, and each of its cells is a valid predictor value."""
    cells, names = [column.name for column in reading.table.columns], design.model.predictor_names
    if len(cells) != len(names) or set(map(casefold_name, cells)) & set(map(casefold_name, names)):
        return False
    return all(
        _try_parse_number(cell.removesuffix("%")) is not None
        or (
            name in design.indicator_bases_by_predictor
            and cell in design.indicator_bases_by_predictor[name].names
        )
        for cell, name in zip(cells, names, strict=True)
    )


def _encode_like_fitted_column(new_column: Column, name: str, design: Design) -> Vector:
    fitted, levels = design.columns[name], design.indicator_bases_by_column.get(name)
    if new_column.parse_error:
        raise InputError(get_gui_variant_of_message(new_column.parse_error))
    if new_column.is_all_missing:
        return new_column.values
    if levels and not fitted.is_numeric:
        return _match_level_codes(new_column, levels)
    if new_column.kind is not fitted.kind:
        raise InputError(
            f"“{new_column.name}” holds {_KIND_DESCRIPTIONS[new_column.kind]} in the new rows, "
            f"and {_KIND_DESCRIPTIONS[fitted.kind]} in the data."
        )
    values = convert_percentages_to_training_scale(new_column, fitted)
    return np.where(np.isin(values, levels.values), values, np.nan) if levels else values


def _match_level_codes(new_column: Column, levels: IndicatorBasis) -> Vector:
    """Return the code in `levels` of each cell, matched by text because each table has its own level
    codes.
    """
    exact = dict(zip(levels.names, levels.values.tolist(), strict=True))
    if new_column.is_numeric:
        # Levels such as 1, 2 and 2b are parsed as numbers if the new rows contain only the first two.
        codes = np.full(len(new_column.values), np.nan)
        for value, code in _build_dict_of_unambiguous_keys(
            [(_try_parse_number(name), code) for name, code in exact.items()]
        ).items():
            codes[new_column.values == value] = code
        return codes
    texts = convert_levels_to_series(new_column.levels).cast(pl.String)
    case_insensitive = _build_dict_of_unambiguous_keys([(name.lower(), code) for name, code in exact.items()])
    by_level = texts.replace_strict(exact, default=None, return_dtype=pl.Float64).fill_null(
        texts.str.to_lowercase().replace_strict(case_insensitive, default=None, return_dtype=pl.Float64)
    )
    return by_level.gather(pl.Series(new_column.values, nan_to_null=True).cast(pl.UInt32)).to_numpy()


def _build_dict_of_unambiguous_keys(
    pairs: list[tuple[str | float | None, float]],
) -> dict[str | float, float]:
    keys = [key for key, _ in pairs]
    return {key: code for key, code in pairs if key is not None and keys.count(key) == 1}


def _try_parse_number(text: str) -> float | None:
    with contextlib.suppress(InputError):
        return parse_number(text)
    return None
