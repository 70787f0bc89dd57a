"""Manual edits give the same fit as a table saved with them, and do not modify the source."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import core
from core.data.overlay import RowSet
from core.workspace import changes
from core.workspace.initial_state import create_empty_point_drawing_state, create_example_state
from core.workspace.snapshot import UnfittedSnapshot, build_snapshot
from tests.core.support import assert_allclose, assert_same_fit, generate_data, make_state

row_sets = st.sets(st.integers(0, 29), max_size=10)


@given(row_sets, row_sets, row_sets)
def test_excluded_and_deleted_rows_leave_the_fit_until_restored(excluded, restored, deleted):
    X, y = generate_data()
    state = changes.with_rows_excluded(make_state(X, y), list(excluded))
    state = changes.with_rows_deleted(changes.with_rows_excluded(state, list(restored), False), list(deleted))
    kept = sorted(set(range(30)) - (excluded - restored) - deleted)
    snapshot = build_snapshot(state)
    assert_same_fit(snapshot.least_squares, core.ols(X[kept], y[kept]), 12)
    assert sorted(snapshot.analysis.plotted_point_table_rows) == kept


def test_edited_and_added_rows_enter_the_fit_and_not_the_source():
    X, y = generate_data(predictor_count=1)
    original = make_state(X, y)
    state = changes.with_appended_rows(original, [{"x1": 1.0, "y": 2.0}, {"x1": 3.0, "y": 4.0}])
    for row, cells in [(0, {"y": 99.0}), (0, {"y": 50.0}), (31, {"x1": 8.0})]:
        state = changes.with_edited_cells(state, row, cells)
    assert_same_fit(build_snapshot(state).least_squares, core.ols([*X[:, 0], 1, 8], [50, *y[1:], 2, 4]), 12)
    assert np.array_equal(build_snapshot(original).table.get_column("y").values, y)


def test_each_omitted_row_is_counted_once_by_cause():
    state = changes.with_rows_excluded(make_state(*generate_data()), [1, 2, 3])
    for row in (3, 4):
        state = changes.with_edited_cells(state, row, {"x2": math.nan})
    note = build_snapshot(changes.with_rows_deleted(state, [1])).least_squares.design.omitted_rows_note
    assert note == "4 rows left out: 1 deleted, 2 excluded and 1 with no x2."


def test_a_new_category_gets_a_term():
    state = create_example_state("penguins")
    edited = build_snapshot(changes.with_edited_cells(state, 0, {"species": "Emperor"})).least_squares
    assert set(edited.terms) - set(build_snapshot(state).least_squares.terms) == {"species[Emperor]"}
    assert_allclose(edited.rss, build_snapshot(changes.with_rows_excluded(state, [0])).least_squares.rss)


def test_a_canvas_is_unfitted_until_it_has_points():
    assert isinstance(build_snapshot(create_empty_point_drawing_state()), UnfittedSnapshot)
    state = changes.with_appended_rows(
        create_empty_point_drawing_state(), [{"x": 0.0, "y": 1.0}, {"x": 2.0, "y": 5.0}]
    )
    assert_allclose(build_snapshot(state).least_squares.coefficients, [1, 2])
    assert "2 excluded" in build_snapshot(changes.with_rows_excluded(state, [0, 1])).reason


def test_edits_persist_after_a_parameter_change_but_not_a_resample():
    state = changes.with_rows_excluded(create_example_state("textbook"), [0])
    assert (
        build_snapshot(
            changes.with_generator_parameters(state, replace(state.generator_parameters, sigma=2.0))
        ).least_squares.n
        == 39
    )
    assert (
        build_snapshot(
            changes.with_generator_parameters(state, replace(state.generator_parameters, seed=2))
        ).least_squares.n
        == 40
    )


@given(row_sets, row_sets)
def test_equal_sets_of_rows_are_equal_values(first, second):
    difference = (
        RowSet().with_rows_added_or_removed(list(first)).with_rows_added_or_removed(list(second), False)
    )
    assert difference == RowSet().with_rows_added_or_removed(list(first - second))
    assert set(np.flatnonzero(difference.to_mask(100))) == first - second
