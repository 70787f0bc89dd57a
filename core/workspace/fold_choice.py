"""The cross-validation folds of a `State`: the user's choice, or else those that suit its rows."""

from core.data.table import Table
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.fold_selection import FoldRequest
from core.util.errors import InputError
from core.workspace.options import CONTIGUOUS_FOLDS, FOLD_COLUMN
from core.workspace.state import State


def get_fold_request(state: State) -> FoldRequest:
    display, errors = state.display, state.covariance_options
    return FoldRequest(
        display.get_option(CONTIGUOUS_FOLDS) if display.has_option(CONTIGUOUS_FOLDS) else None,
        display.get_option(FOLD_COLUMN),
        errors.cluster_column,
        errors.kind is CovarianceKind.NEWEY_WEST,
    )


def with_fold_choice(state: State, contiguous: bool | None = None, group_name: str = "") -> State:
    """Return `state` with folds by the column `group_name`, or `contiguous` or not, or else automatic."""
    state = state.without_option(CONTIGUOUS_FOLDS).without_option(FOLD_COLUMN)
    if group_name:
        return state.with_option(FOLD_COLUMN, group_name)
    return state if contiguous is None else state.with_option(CONTIGUOUS_FOLDS, contiguous)


def with_named_folds(state: State, table: Table, name: str) -> State:
    """Return `state` with the folds `name`: auto, random, contiguous or a column of `table`."""
    keywords = {"auto": None, "random": False, "contiguous": True}
    if name in keywords:
        return with_fold_choice(state, keywords[name])
    column = table.get_column(name)
    if column.parse_error:
        raise InputError(column.parse_error)
    if column.name in state.model.predictor_names and not column.is_numeric:
        raise InputError(
            f"Folds cannot be by “{column.name}”: its levels are terms, so none can be held out."
        )
    return with_fold_choice(state, group_name=column.name)
