"""The coefficient selection shared by the table and the added-variable plot."""

from core.workspace.options import SELECTED_TERM
from core.workspace.snapshot import Snapshot


def get_selected_coefficient_index(snapshot: Snapshot) -> int:
    """Return the selected coefficient's column index.

    The default is the first column after the intercept that is not dropped.
    """
    terms, name = snapshot.least_squares.terms, snapshot.state.display.get_option(SELECTED_TERM)
    if name in terms:
        return terms.index(name)
    first_index, dropped = (
        int(snapshot.least_squares.design.has_intercept),
        snapshot.gesture_start_snapshot.analysis.result.dropped_terms,
    )
    return next(
        (j for j in range(first_index, len(terms)) if terms[j] not in dropped),
        min(first_index, len(terms) - 1),
    )
