"""Builds small tables whose first column is under test."""

from datetime import date

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text


def read_cells(cells, options=None, name="x", above="", below=""):
    rows = [f"{cell}\t{3 * row % 7}" for row, cell in enumerate(cells)]
    text = "\n".join([*above.splitlines(), f"{name}\ty", *rows, *below.splitlines()])
    return read_table_from_pasted_text(text, "paste", options or ReadOptions())


def read_column(*arguments, **keywords):
    return read_cells(*arguments, **keywords).table.columns[0]


def count_days(*fields):
    return (date(*fields) - date(1970, 1, 1)).days
