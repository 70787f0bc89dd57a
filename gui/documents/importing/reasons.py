"""Why a column is not a predictor."""

from typing import NamedTuple

from core.data.table import Column, ColumnKind, Table
from core.model.spec import MAX_DEFAULT_PREDICTORS, Model
from core.util.text import join_with_conjunction


class UnusedReason(NamedTuple):
    # Short enough to display next to the column name.
    short_text: str
    full_text: str


RESPONSE = UnusedReason("response", "It is what the model predicts, so it cannot be a predictor too.")
NO_RESPONSE = UnusedReason("no response yet", "Nothing can be ticked until the model has a response.")
_EMPTY = UnusedReason("empty", "It has no values, so it would leave no rows to fit.")
_IDENTIFIER = UnusedReason("an index or ID", "It seems to number the rows. Tick it if it measures something.")
_HIDDEN = UnusedReason(
    "hidden or apart", "The workbook hides it, or it is in a second table. Tick it to use it."
)
_LABEL = UnusedReason("names the rows", "It is read as labels, which name the rows and do not group them.")
_CATEGORY = UnusedReason(
    "category: tick to use", "Categories start unticked, since each adds a term per level."
)
_DATES = UnusedReason("dates: tick to use", "Dates start unticked. As a predictor, they count days.")
_TOO_MANY = UnusedReason(
    "too many to start",
    f"A first model takes up to {MAX_DEFAULT_PREDICTORS} columns, or fewer if rows are few.",
)
_NOT_CHOSEN = UnusedReason("not chosen", "It is not among the chosen predictors. Tick it to add it.")
# Wording for the main window's message, where there are no check boxes.
_MAIN_WINDOW_TEXTS = {_DATES: "dates", _TOO_MANY: "too many for a first model"}


def get_reason_column_is_not_predictor(column: Column, is_default_model: bool) -> UnusedReason:
    if column.is_all_missing:
        return _EMPTY
    if column.is_hidden:
        return _HIDDEN
    if column.is_identifier:
        return _IDENTIFIER
    by_kind = {ColumnKind.LABEL: _LABEL, ColumnKind.CATEGORY: _CATEGORY, ColumnKind.DATE: _DATES}
    return by_kind.get(column.kind, _TOO_MANY if is_default_model else _NOT_CHOSEN)


def describe_unused_columns(table: Table, model: Model) -> tuple[str, ...]:
    """Return a message naming the columns that the default `model` omits, or an empty tuple."""
    used = set(model.required_column_names)
    causes: dict[str, list[str]] = {}
    for column in table.columns:
        if (column.is_numeric or not model.terms) and column.name not in used:
            reason = get_reason_column_is_not_predictor(column, is_default_model=True)
            cause = (
                _MAIN_WINDOW_TEXTS.get(reason, reason.short_text)
                if column.is_numeric
                else "text, not numbers"
            )
            causes.setdefault(cause, []).append(column.name)
    clauses = [f"{join_with_conjunction(names, 5)} ({cause})" for cause, names in causes.items()]
    return (f"Not in the model: {'; '.join(clauses)}.",) if clauses else ()
