"""The reader's options and result types. This module is fast to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from core.data.table import ColumnKind, Table
from core.util.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Reader overrides. An option left at its default is detected from the file."""

    sheet: str | None = None
    # The line of the file or the row of the sheet, from 1. With 0 there is no header.
    header_row: int | None = None
    # One character. A space stands for any run of spaces.
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    # "dmy" or "mdy".
    date_order: str | None = None
    types: tuple[tuple[str, ColumnKind], ...] = ()
    # Missing-value codes, and values that only look like them. Each entry is VALUE or COLUMN=VALUE.
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()


DEFAULT_READ_OPTIONS = ReadOptions()


def split_column_and_missing_code(entry: str) -> tuple[str, str]:
    """Return the column name and value in `entry`. An empty name means all columns."""
    column, _, value = (text.strip() for text in entry.rpartition("="))
    return (column, value) if column and value and column not in "<>" else ("", entry.strip())


class OptionHint(str):
    """A message that ends by naming a command-line option. `gui_text` names the GUI control instead."""

    gui_text: str

    def __new__(cls, finding: str, cli_suffix: str, gui_suffix: str = ".") -> OptionHint:
        hint = super().__new__(cls, finding + cli_suffix)
        hint.gui_text = finding + gui_suffix
        return hint


def get_gui_variant_of_message(message: str) -> str:
    return message.gui_text if isinstance(message, OptionHint) else message


class ReadOptionsError(InputError):
    """Reading failed with these options, but may succeed with others."""

    # The sheet titles, if the file is a workbook.
    sheets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    label: str
    # The options for reloading the file: the requested ones, plus the one that resolves the question.
    options: ReadOptions


@dataclass(frozen=True)
class Question:
    column: str
    text: str
    answers: tuple[Answer, ...]
    # The suspected missing-value codes, if the question is about those.
    codes: tuple[str, ...] = ()


class Notation(StrEnum):
    """Notations that are inferred from a whole column, so a few rows of it may be read differently."""

    COMPACT_DATE = "compact date"
    TWO_DIGIT_YEAR = "two-digit year"
    MIXED_MAGNITUDES = "mixed magnitudes"


class RowRole(StrEnum):
    TITLE = "title"
    HEADER = "header"
    UNITS = "units"
    DESCRIPTION = "description"
    DATA = "data"
    BLANK = "blank"
    TOTAL = "total"
    NOTE = "note"
    OTHER_TABLE = "other table"


@dataclass(frozen=True)
class PreviewRow:
    line: int
    role: RowRole
    cells: tuple[str, ...]
    # The one-based row number in the table, for a data row.
    row_number: int | None = None


@dataclass(frozen=True, eq=False)
class ReadResult:
    table: Table
    options: ReadOptions = DEFAULT_READ_OPTIONS
    resolved_options: ReadOptions = DEFAULT_READ_OPTIONS
    sheets: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    # The raw first and last rows of the file, with the role of each.
    preview: tuple[PreviewRow, ...] = ()
    notations: Mapping[str, Notation] = field(default_factory=dict)

    @property
    def has_no_import_issues(self) -> bool:
        """Whether there are no notes, questions or parse errors, so the file opens without a dialog."""
        return not (
            self.table.notes or self.questions or any(column.parse_error for column in self.table.columns)
        )
