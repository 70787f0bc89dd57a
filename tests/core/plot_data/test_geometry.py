"""Tests of the three-dimensional geometry against the N-dimensional vectors that it represents."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies

from core.model.expression import ColumnReference
from core.plot_data.geometry import compute_projection_geometry, should_center_response
from core.workspace import parameter_edits
from core.workspace.snapshot import build_snapshot
from tests.core.support import (
    assert_allclose,
    build_raw_design,
    generate_data,
    make_random_guess_snapshot,
    make_state,
    seeds,
    with_guess,
)


def compute_gram(*vectors):
    """Return the Gram matrix, which determines the norms and angles of `vectors`."""
    return np.array(vectors) @ np.array(vectors).T


@given(seeds, strategies.integers(1, 4), strategies.booleans(), strategies.booleans(), strategies.booleans())
def test_norms_and_angles_match_those_in_n_dimensions(seed, predictor_count, intercept, centered, weighted):
    X, y = generate_data(seed, 25, predictor_count)
    weights = np.random.default_rng(seed).uniform(0.2, 5, 25) if weighted else np.ones(25)
    state = make_state(np.c_[X, weights], y)
    model = replace(state.model, terms=state.model.terms[:-1], intercept=intercept)
    model = replace(model, weights=ColumnReference(f"x{predictor_count + 1}")) if weighted else model
    guess = make_random_guess_snapshot(replace(state, model=model), seed).guess
    geometry = compute_projection_geometry(guess, centered)

    sqrt_weights, design = np.sqrt(weights), build_raw_design(X, intercept=intercept)
    best = design @ np.linalg.lstsq(design * sqrt_weights[:, None], y * sqrt_weights)[0]
    is_centered = centered and intercept
    expected = [
        sqrt_weights * (v - is_centered * np.average(y, weights=weights))
        for v in (y, best, design @ guess.coefficients)
    ]
    r, min_residual = expected[0] - expected[2], expected[0] - expected[1]
    assert_allclose(
        [geometry.guess_residual_norm, geometry.least_squares_residual_norm],
        np.linalg.norm([r, min_residual], axis=1),
    )
    assert_allclose(
        np.sin(np.radians(geometry.residual_to_column_space_degrees)),
        np.linalg.norm(min_residual) / np.linalg.norm(r),
    )
    assert geometry.guess_fitted_vector[2] == geometry.best[2] == 0

    if is_centered:
        design[:, 1:] -= np.average(X, axis=0, weights=weights)
    columns = [sqrt_weights * x / np.linalg.norm(sqrt_weights * x) for x in design.T if design.shape[1] <= 2]
    assert_allclose(
        compute_gram(geometry.y, geometry.best, geometry.guess_fitted_vector, *geometry.columns.values()),
        compute_gram(*expected, *columns),
        atol=1e-8,
    )


def test_plane_rotates_continuously_with_many_columns():
    start = make_random_guess_snapshot(make_state(*generate_data(3, 40, 6)), 1)
    end = make_random_guess_snapshot(start.state, 2).guess.parameters
    path = [
        with_guess(start, parameter_edits.interpolate_parameters(start.guess.parameters, end, t)).guess
        for t in np.linspace(0, 1, 30)
    ]
    steps = np.linalg.norm(
        np.diff([compute_projection_geometry(theta).guess_fitted_vector for theta in path], axis=0), axis=1
    )
    assert steps.max() <= np.linalg.norm(
        path[1].fitted_difference_from_ols - path[0].fitted_difference_from_ols
    ) * (1 + 1e-9)


def test_a_dependent_column_adds_no_direction():
    X, y = generate_data(1, 20, 1)
    guess = make_random_guess_snapshot(make_state(np.c_[X, 2 * X], y)).guess
    geometry = compute_projection_geometry(guess)
    assert (geometry.rank, list(geometry.columns)) == (2, ["(Intercept)", "x1"])
    assert_allclose(
        np.linalg.norm(geometry.y - geometry.guess_fitted_vector),
        np.linalg.norm(y - build_raw_design(np.c_[X, 2 * X]) @ guess.coefficients),
    )


def test_a_perfect_fit_lies_in_the_plane():
    state = make_state(np.arange(6.0), 2 * np.arange(6.0) + 1)
    at_best, perturbed = (
        compute_projection_geometry(build_snapshot(state).best_fit_evaluation),
        compute_projection_geometry(make_random_guess_snapshot(state).guess),
    )
    assert (
        at_best.least_squares_residual_norm,
        at_best.residual_to_column_space_degrees,
        perturbed.residual_to_column_space_degrees,
    ) == (
        0,
        None,
        0,
    )


@pytest.mark.parametrize("offset", [0, 1e12])
def test_large_mean_is_centered_without_loss_of_precision(offset):
    x, y = np.arange(8.0), np.array([-3.0, -1, -2, 0, 2, 1, 0, 3])
    snapshot = build_snapshot(make_state(x + offset, y + offset))
    assert should_center_response(snapshot.least_squares) == bool(offset)
    geometry = compute_projection_geometry(snapshot.best_fit_evaluation, centered=True)
    assert_allclose(np.linalg.norm(geometry.y), np.linalg.norm(y))
    assert_allclose(geometry.columns["x1"] @ geometry.y / np.linalg.norm(y), np.corrcoef(x, y)[0, 1])
