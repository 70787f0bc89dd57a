"""Content that a shared copy omits by default. The CLI imports this module, so it has few imports."""

from enum import StrEnum


class OptionalContent(StrEnum):
    """The values are the arguments of `--keep`."""

    COLUMNS = "columns"
    LABELS = "labels"
    EXCLUDED = "excluded"
    NOTES = "notes"
