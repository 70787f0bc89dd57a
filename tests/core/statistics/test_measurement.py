"""The experiments of the Measurements page, against statsmodels, scipy and direct solves."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from core.statistics.measurement import line, picture
from core.statistics.measurement.line import RADIUS_95, TRUE_SIGNAL, LineExperiment
from core.statistics.measurement.picture import TRUE_PICTURE, PictureExperiment
from core.workspace.initial_state import create_example_state
from core.workspace.options import LINE_POSITIONS, MAX_LINE_REPETITIONS

STATE = create_example_state("textbook")
POSITION_LISTS = st.lists(st.integers(-1000, 1000).map(lambda value: value / 1000), max_size=40)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(POSITION_LISTS.filter(lambda positions: len(set(positions)) > 1), st.floats(0.1, 1.5))
def test_estimate_covariance_and_band_match_statsmodels(positions, sigma):
    experiment = LineExperiment(tuple(positions), sigma, 2)
    design = np.column_stack([np.ones(len(positions)), positions])
    fit = sm.OLS(experiment.measurements[-1], design).fit()
    covariance = sigma**2 * fit.normalized_cov_params
    np.testing.assert_allclose(experiment.estimates[-1], fit.params, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(experiment.covariance, covariance, rtol=1e-7, atol=1e-9)
    expected_sd = np.sqrt([1, 2] @ covariance @ [1, 2])
    np.testing.assert_allclose(experiment.compute_fitted_line_sds(np.array([2.0])), expected_sd, rtol=1e-6)


def test_likelihood_is_constant_on_a_contour():
    experiment = LineExperiment((0.0, 0.4, 1.0), 0.5, 1)

    def compute_log_likelihood(signal):
        means = signal[0] + signal[1] * np.array(experiment.positions)
        return stats.norm.logpdf(experiment.measurements[0], means, 0.5).sum()

    peak = experiment.estimates[0]
    drops = [
        compute_log_likelihood(peak) - compute_log_likelihood(point)
        for point in experiment.compute_likelihood_contour(peak, RADIUS_95)
    ]
    np.testing.assert_allclose(drops, stats.chi2.ppf(0.95, 2) / 2)


def test_repeated_estimates_scatter_as_the_covariance_predicts():
    experiment = LineExperiment((0.3, 0.4, 0.6, 0.8), 0.6, MAX_LINE_REPETITIONS)
    np.testing.assert_allclose(np.cov(experiment.estimates.T), experiment.covariance, rtol=0.1)
    assert 0.935 < experiment.inside_count / MAX_LINE_REPETITIONS < 0.965
    np.testing.assert_array_equal(
        LineExperiment(experiment.positions, 0.6, 3).measurements, experiment.measurements[:3]
    )


@pytest.mark.parametrize("positions", [(0.5,), (0.5, 0.5, 0.5), (0.0, 0.0)])
def test_one_position_gives_a_strip_of_equally_likely_signals(positions):
    experiment = LineExperiment(positions, 0.6, 1)
    assert experiment.rank == 1 and experiment.covariance is None
    heights = experiment.compute_likelihood_contour(TRUE_SIGNAL, 2) @ [1, positions[0]]
    np.testing.assert_allclose(
        np.abs(heights - TRUE_SIGNAL @ [1, positions[0]]), 2 * 0.6 / np.sqrt(len(positions))
    )
    signals = np.vstack(
        [experiment.compute_equally_likely_signals(np.array([-3.0, 5.0])), experiment.estimates]
    )
    np.testing.assert_allclose(signals @ [1, positions[0]], experiment.measurements.mean())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(POSITION_LISTS)
def test_stored_positions_are_valid_and_read_back(positions):
    state = line.with_positions(STATE, positions)
    assert LineExperiment.from_state(state).positions == tuple(positions)
    assert LINE_POSITIONS.describe_invalid_value(state.display.get_option(LINE_POSITIONS)) == ""


@pytest.mark.parametrize("value", ["nan", "2", "0.5,1", "0.00001", "1 " * 41, True])
def test_invalid_positions_are_described(value):
    assert LINE_POSITIONS.describe_invalid_value(value).startswith("not a list of up to 40 numbers")


def test_new_positions_discard_the_measurements_and_a_new_count_keeps_the_preset():
    state = line.with_more_repetitions(line.with_preset_positions(STATE, "Both ends"), 5)
    assert LineExperiment.from_state(line.with_position_count(state, 6)).repetition_count == 5
    experiment = LineExperiment.from_state(line.with_position_count(state, 4))
    assert (sorted(experiment.positions), experiment.repetition_count) == ([-1, -1, 1, 1], 0)


@pytest.mark.parametrize("penalty", [0.0, 1e-4, 0.015, 10.0])
def test_picture_estimates_match_a_direct_solve(penalty):
    matrix, unit_noise = picture.generate_matrix_and_unit_noise()
    for count in (1, 100, 255, 256, 257, 512):
        measurements = matrix[:count] @ TRUE_PICTURE + 0.1 * unit_noise[:count]
        expected = np.linalg.lstsq(
            np.vstack([matrix[:count], np.sqrt(penalty) * np.eye(256)]),
            np.append(measurements, np.zeros(256)),
        )[0]
        experiment = PictureExperiment(count, 0.1, penalty)
        np.testing.assert_allclose(experiment.estimate, expected, atol=1e-6)
        assert experiment.error == pytest.approx(np.sqrt(np.mean((expected - TRUE_PICTURE) ** 2)))


def test_error_peaks_at_256_and_ridge_removes_the_peak():
    errors, ridge_errors = (PictureExperiment(0, 0.1, penalty).errors_by_count for penalty in (0.0, 0.015))
    assert errors.argmax() == 256 and errors[512] < 0.12
    assert ridge_errors[256] < min(errors[256] / 5, ridge_errors[200])
