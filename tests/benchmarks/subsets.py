"""Benchmark best subset on Boston's 13 features, against a statsmodels loop. The goal is a 100× speed-up."""

import time
from itertools import combinations

import numpy as np
import statsmodels.api as sm

from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import get_or_compute_subset_path
from core.workspace.analysis import compute_least_squares, get_edited_table
from core.workspace.initial_state import create_example_state


def search_with_plumbline(state):
    """Return the best subset of each size, starting from the table so that the timing includes the fit."""
    result = get_or_compute_subset_path(StandardizedProblem.from_fit(compute_least_squares(state)))
    return [tuple(np.flatnonzero(members)) for members in result.members[1:]]


def search_with_statsmodels(X, y):
    def compute_rss(subset):
        return sm.OLS(y, X[:, [*subset, -1]]).fit().ssr

    terms = range(X.shape[1] - 1)
    return [min(combinations(terms, size + 1), key=compute_rss) for size in terms]


def time_call(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    state = create_example_state("boston")
    *columns, y = (
        get_edited_table(state).get_column(name).values for name in (*state.model.predictor_names, "medv")
    )
    expected, peer_seconds = time_call(
        search_with_statsmodels, np.column_stack([*columns, np.ones(len(y))]), y
    )
    runs = [time_call(search_with_plumbline, state) for _ in range(9)]
    assert all(result == expected for result, _ in runs)
    plumbline_seconds = np.median([seconds for _, seconds in runs])
    print(
        f"Plumbline {1e3 * plumbline_seconds:.1f} ms, statsmodels {1e3 * peer_seconds:.0f} ms: "
        f"{peer_seconds / plumbline_seconds:.0f} times as fast"
    )


if __name__ == "__main__":
    main()
