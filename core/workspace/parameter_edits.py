"""Functions that compute a new guess. None changes a locked parameter unless it is the one named."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from core.estimators.fit.location_scale import as_location_scale, get_constant_sigma_fit
from core.estimators.fit.scale import MAX_LOG_RATIO
from core.model.design import INTERCEPT, MAX_MAGNITUDE, SIGMA
from core.util.arrays import Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.workspace.evaluation import Evaluation
from core.workspace.model_slice import ModelSlice
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters


def compute_slider_fraction(snapshot: Snapshot, name: str, coordinate: Fraction) -> float:
    """Return the position of `coordinate` on the slider `name`: 0 at the left end, 1 at the right."""
    low, high = snapshot.get_slider_range(name)
    return float(min(max((coordinate - low) / (high - low), Fraction(-1)), Fraction(2)))


def compute_guess_at_slider_fraction(snapshot: Snapshot, name: str, fraction: Fraction) -> Parameters:
    """Return the guess with the slider `name` at `fraction` of its range."""
    low, high = snapshot.get_slider_range(name)
    return snapshot.slider_mapping.compute_parameters_at_coordinate(
        name, snapshot.guess, low + fraction * (high - low)
    )


def compute_guess_after_slider_step(snapshot: Snapshot, name: str, fraction: Fraction) -> Parameters:
    """Return the guess with the slider `name` moved by `fraction` of its range, clamped to the range."""
    low, high = snapshot.get_slider_range(name)
    coordinate = snapshot.slider_mapping.compute_slider_coordinate(name, snapshot.guess) + fraction * (
        high - low
    )
    return snapshot.slider_mapping.compute_parameters_at_coordinate(
        name, snapshot.guess, min(max(coordinate, low), high)
    )


def build_guess_with_parameter_value(snapshot: Snapshot, name: str, value: float) -> Parameters:
    """Return the guess with the raw parameter `name` set to `value`.

    No other parameter changes, so the entries of θ can be typed in any order.
    """
    guess = snapshot.guess.parameters
    if name != SIGMA:
        guess = replace(guess, coefficients={**guess.coefficients, name: Fraction(repr(value))})
    elif value > 0:
        guess = replace(guess, sigma=value)
    else:
        raise InputError(f"σ must be above 0, not {value:g}.")
    theta, response_sd = Evaluation.from_parameters(snapshot.analysis, guess), snapshot.analysis.response_sd
    is_in_range = max(map(abs, theta.exact_conditioned_coefficients)) < min(1e30 * response_sd, MAX_MAGNITUDE)
    if is_in_range and name in theta.scale_slopes:
        low, high = snapshot.slider_mapping.compute_slider_range(name, *[snapshot.best_fit_evaluation] * 2)
        is_in_range = abs(Fraction(value)) < MAX_LOG_RATIO * max(
            high - low, abs(snapshot.best_fit_evaluation.scale_slopes[name])
        )
    if not (is_in_range and 1e-30 < guess.sigma / response_sd < 1e30):
        raise InputError(f"{value:g} is too far from the scale of this data to compute with.")
    return guess


def fit_unlocked_parameters(snapshot: Snapshot, progress: Progress = ignore_progress) -> Parameters | None:
    """Return the maximum-likelihood parameters given the locked values, or None if nothing is locked."""
    fit, locks, current = snapshot.least_squares, snapshot.state.locks, snapshot.guess
    if not (snapshot.fixed_coefficients or snapshot.fixed_scale_slopes or SIGMA in locks):
        return None
    if not snapshot.analysis.result.is_maximum_likelihood:
        return replace(snapshot.best_fit_evaluation.parameters, sigma=current.sigma, follows_best_fit=True)
    constrained = snapshot.get_least_squares_fit_given_locks(progress)
    if scale_fit := as_location_scale(constrained):
        # σ is the geometric mean of σ(x), so fixing it changes neither β nor the slopes of γ.
        return Evaluation(
            snapshot.analysis,
            scale_fit.exact_coefficients,
            scale_fit.exact_conditioned_coefficients,
            current.sigma if SIGMA in locks else scale_fit.sigma_mle,
            scale_fit.exact_scale_slopes,
        ).parameters
    if not snapshot.analysis.result.has_quadratic_nll:
        result = snapshot.analysis.result.refit_with_fixed_parameters(
            constrained, current.sigma if SIGMA in locks else None, progress
        )
        return Parameters(
            dict(zip(fit.terms, result.exact_coefficients, strict=True)), result.sigma_mle or current.sigma
        )
    best = Evaluation(
        snapshot.analysis,
        constrained.exact_coefficients,
        constrained.solution.conditioned_coefficients,
        current.sigma,
    )
    return replace(
        best.parameters, sigma=current.sigma if SIGMA in locks else best.sigma_mle, follows_best_fit=True
    )


def interpolate_parameters(start: Parameters, end: Parameters, fraction: float) -> Parameters:
    """Interpolate from `start` (`fraction` 0) to `end` (1): β linearly and σ geometrically.

    The result has the terms of `end`. A term missing from `start` begins at 0.
    """
    coefficients = {
        term: value + Fraction(1 - fraction) * (start.coefficients.get(term, Fraction(0)) - value)
        for term, value in end.coefficients.items()
    }
    return Parameters(coefficients, end.sigma * (start.sigma / end.sigma) ** (1 - fraction))


def get_initial_guess(snapshot: Snapshot) -> Parameters:
    """Return the source's initial guess if it applies, otherwise the intercept-only model at the mean."""
    fit = get_constant_sigma_fit(snapshot.least_squares)
    r_factor, design = fit.r_factor, fit.design
    # R's first row holds the weighted sums.
    mean = (
        design.response_center + r_factor.r_column_of_response[0] / r_factor.r_columns_of_predictors[0, 0]
        if design.has_intercept
        else 0.0
    )
    sigma = fit.total_norm / math.sqrt(fit.n) or snapshot.analysis.response_sd
    intercept_only = Parameters({INTERCEPT: Fraction(mean)}, sigma)
    initial = snapshot.state.source.initial_guess
    is_applicable = (
        initial
        and set(initial.coefficients) == set(snapshot.least_squares.terms)
        and snapshot.has_known_true_model
    )
    return _restore_locked_values(snapshot, initial if initial and is_applicable else intercept_only)


def generate_random_guess(snapshot: Snapshot, rng: np.random.Generator) -> Parameters:
    """Return random parameters that differ visibly from the best fit but stay within the plot."""
    fit, response_sd = snapshot.least_squares, snapshot.analysis.response_sd
    column_rms = fit.r_factor.predictor_column_norms / math.sqrt(fit.n)
    steps = (
        rng.uniform(-1, 1, len(column_rms))
        * response_sd
        / math.sqrt(len(column_rms))
        / np.where(column_rms > 1e-9, column_rms, np.inf)
    )
    gamma = [
        best + Fraction(step)
        for best, step in zip(fit.solution.conditioned_coefficients, steps.tolist(), strict=True)
    ]
    sigma = snapshot.analysis.mle_sigma_or_placeholder * 2 ** rng.uniform(-0.3, 1)
    best_slopes = snapshot.best_fit_evaluation.scale_slopes.values()
    shrinkage = Fraction(rng.uniform(-0.5, 1)) if best_slopes else Fraction(0)
    theta = Evaluation(
        snapshot.analysis,
        fit.design.conditioned_to_raw_map.to_raw_coefficients(gamma),
        gamma,
        sigma,
        tuple(shrinkage * slope for slope in best_slopes) or None,
    )
    return _restore_locked_values(snapshot, theta.parameters)


def compute_guess_through_dragged_handle(
    snapshot: Snapshot, handles: Vector, handle_index: int, y: float, model_slice: ModelSlice | None = None
) -> Parameters:
    """Return the guess whose curve has the height `y` at x = `handles[handle_index]`.

    The other handles keep their heights as far as the locks allow. `model_slice` defaults to the scatter
    plot's.
    """
    design, model_slice, current = (
        snapshot.least_squares.design,
        model_slice or snapshot.scatter_plot_model_slice,
        snapshot.guess,
    )
    term_indices = [
        *range(design.has_intercept),
        *sorted(design.coefficient_indices_by_predictor.get(model_slice.axis_predictors[0].name, ())),
    ]
    free_indices = [j for j in term_indices if design.terms[j] not in snapshot.state.locks]
    # With nothing locked, the conditioned columns can be used, and they are accurate at any degree.
    steps = [[Fraction(i == j) for i in range(len(design.terms))] for j in free_indices]
    if free_indices != term_indices:
        steps = [design.conditioned_to_raw_map.to_conditioned_step(step) for step in steps]
    x = handles[:, np.newaxis]
    effects = (
        model_slice.build_design_columns_at(x)
        @ np.array(steps, dtype=float).reshape(-1, len(current.exact_coefficients)).T
    )
    scales = np.abs(effects).max(axis=0, initial=0.0)
    scales[scales == 0] = np.inf
    # The dragged handle has a far larger weight than the stationary ones.
    weights = np.where(np.arange(len(x)) == handle_index, 1e4, 1.0)
    targets = np.where(
        np.arange(len(x)) == handle_index,
        y - model_slice.compute_mean_response(current.conditioned_coefficients, x),
        0.0,
    )
    step_sizes = np.linalg.lstsq(effects / scales * weights[:, np.newaxis], targets * weights)[0] / scales
    gamma = list(current.exact_conditioned_coefficients)
    for step, amount in zip(steps, map(Fraction, step_sizes.tolist()), strict=True):
        gamma = [value + amount * change for value, change in zip(gamma, step, strict=True)]
    raw = design.conditioned_to_raw_map.to_raw_coefficients(gamma)
    return replace(current, exact_coefficients=raw, exact_conditioned_coefficients=gamma).parameters


def _restore_locked_values(snapshot: Snapshot, guess: Parameters) -> Parameters:
    current, locks = snapshot.guess.parameters, snapshot.state.locks
    coefficients = {
        term: value if term in locks else guess.coefficients.get(term, Fraction(0))
        for term, value in current.coefficients.items()
    }
    return Parameters(coefficients, current.sigma if SIGMA in locks else guess.sigma)
