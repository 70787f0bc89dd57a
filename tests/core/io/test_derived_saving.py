"""Saving and sharing models that have lags, differences and calendar terms."""

from dataclasses import replace

import numpy as np

from core.io.project.document import load_document, save_document
from core.io.project.sharing import build_shared_copy
from core.workspace.analysis import compute_least_squares
from core.workspace.parameter_edits import generate_random_guess
from core.workspace.snapshot import build_snapshot
from core.workspace.state import PinnedModel
from tests.core.series_support import generate_series, make_series_state
from tests.core.support import assert_allclose

FORMULA = 'diff(log(y)) ~ lag(diff(x), 2) + lag(g) + factor(year(date)) + relevel(month(date), ref = "Jun")'


def save_and_load(state, tmp_path):
    save_document(state, tmp_path / "series.plumbline")
    return load_document(tmp_path / "series.plumbline")


def assert_same_coefficients(fit, expected):
    assert fit.terms == expected.terms
    assert_allclose(fit.coefficients, expected.coefficients, 11)


def test_model_and_pin_survive_saving(tmp_path):
    frame = generate_series().assign(g=list("abcab") * 12)[::-1]
    state = make_series_state(FORMULA, frame, excluded=[7], deleted=[20])
    fit = compute_least_squares(state)
    loaded = save_and_load(replace(state, pins=(PinnedModel("A", fit),)), tmp_path)
    assert loaded.model.formula == state.model.formula
    assert_same_coefficients(compute_least_squares(loaded), fit)
    assert_same_coefficients(loaded.pins[0].fit, fit)


def test_shared_copy_keeps_only_the_dates_and_excluded_rows_that_lags_need(tmp_path):
    frame = generate_series().assign(secret=np.arange(60) % 7)[::-1]
    # Newest first: rows 0 and 1 have no later row in use, and row 13 is 4 steps before the next, row 9.
    state = make_series_state("y ~ lag(diff(x), 2)", frame, excluded=[0, 1, 10, 11, 12, 13])
    loaded = save_and_load(build_shared_copy(state).state, tmp_path)
    assert [column.name for column in loaded.source.data.columns] == ["date", "x", "y"]
    assert np.flatnonzero(np.isnan(loaded.source.data.get_column("x").values)).tolist() == [0, 1, 13]
    assert_same_coefficients(compute_least_squares(loaded), compute_least_squares(state))


def test_dropping_a_column_named_month_keeps_the_guess_for_month_of_date():
    state = make_series_state("y ~ month(date)", generate_series().assign(month=np.arange(60) % 12))
    state = replace(state, guess=generate_random_guess(build_snapshot(state), np.random.default_rng(0)))
    shared = build_shared_copy(state).state
    assert len(shared.source.data.columns) == 2
    assert shared.guess == state.guess
