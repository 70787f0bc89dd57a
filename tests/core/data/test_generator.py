"""Generated data follows its true model, and each parameter violates the assumption that it names."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import core
from core.data.generator import GeneratorParameters, generate_table
from core.workspace import changes
from core.workspace.initial_state import create_textbook_state_showing_truth
from core.workspace.snapshot import build_snapshot
from tests.core.support import assert_allclose

LARGE_SAMPLE = GeneratorParameters(row_count=60_000, slopes=(0.5, -0.3), sigma=2.0)
VIOLATION_PARAMETERS = [
    "curvature",
    "heteroscedasticity",
    "tails",
    "skew",
    "outliers",
    "autocorrelation",
    "correlation",
]


def generate_sample(parameters=LARGE_SAMPLE, **overrides):
    *predictors, response = generate_table(replace(parameters, **overrides)).columns
    return np.column_stack([column.values for column in predictors]), response.values


def generate_noise(**overrides):
    """Return the deviations from the true linear mean, in units of σ."""
    X, y = generate_sample(**overrides)
    return (y - LARGE_SAMPLE.intercept - X @ LARGE_SAMPLE.slopes) / LARGE_SAMPLE.sigma


def test_the_fit_recovers_the_true_parameters():
    fit = core.ols(*generate_sample(irrelevant_count=2))
    assert np.all(np.abs(fit.coefficients - [-5, 0.5, -0.3, 0, 0]) < 4 * fit.standard_errors)
    assert stats.kstest(generate_noise(), "norm").pvalue > 0.01
    assert stats.kstest(generate_sample()[0][:, 1], "uniform", (0, 20)).pvalue > 0.01


def test_the_seed_alone_decides_the_sample():
    first, other, repeated = (
        generate_sample(row_count=40, seed=seed, tails=0.5, outliers=0.1)[1] for seed in (7, 8, 7)
    )
    assert np.array_equal(first, repeated)
    assert not np.isin(first, other).any()


def test_adding_rows_or_predictors_preserves_the_existing_ones():
    X, y = generate_sample(row_count=40)
    assert np.isin(y, generate_sample(row_count=41)[1]).all()
    wider_X, same_y = generate_sample(row_count=40, irrelevant_count=3)
    assert np.array_equal(wider_X[:, :2], X)
    assert np.array_equal(same_y, y)


@pytest.mark.parametrize("parameter", VIOLATION_PARAMETERS)
@pytest.mark.parametrize("start", [0, 0.3])
def test_the_sample_is_continuous_in_each_parameter(parameter, start):
    before, near, far = (
        generate_sample(row_count=200, **{parameter: start + step})[1] for step in (0, 1e-6, 0.2)
    )
    assert np.abs(near - before).max() < 0.01 < np.abs(far - before).max()


@pytest.mark.parametrize(
    "overrides",
    [
        {"heteroscedasticity": 1},
        {"tails": 1},
        {"skew": 1},
        {"skew": -0.5, "tails": 0.3},
        {"autocorrelation": 0.5},
    ],
    ids=str,
)
def test_sigma_stays_the_standard_deviation(overrides):
    assert_allclose(
        [generate_noise(**overrides).mean(), generate_noise(**overrides).std()], [0, 1], atol=0.03
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_curvature_adds_a_quadratic_term(sign):
    fit = core.ols(*generate_sample(curvature=sign / 2), degree=2)
    assert sign * fit.t_values[2] > 50
    assert abs(fit.t_values[4]) < 4


def test_noise_variance_grows_with_the_first_predictor():
    standard_deviations = [
        chunk.std()
        for chunk in np.split(
            generate_noise(heteroscedasticity=0.5)[np.argsort(generate_sample()[0][:, 0])], 5
        )
    ]
    assert np.all(np.diff(np.log(standard_deviations)) > 0.3)


def test_tails_are_heavy_and_symmetric():
    assert stats.kurtosis(generate_noise(tails=0.5)) > 2
    assert abs(stats.skew(generate_noise(tails=0.5))) < 0.2


@pytest.mark.parametrize("sign", [1, -1])
def test_skewness_has_the_requested_sign(sign):
    assert sign * stats.skew(generate_noise(skew=sign / 2)) > 1


def test_outliers_shift_only_the_requested_fraction_of_rows():
    shifts = np.abs(generate_noise(outliers=0.1) - generate_noise())
    assert np.mean(shifts > 0) == pytest.approx(0.1, abs=0.005)
    assert np.median(shifts[shifts > 0]) > 5


@pytest.mark.parametrize("rho", [-0.6, 0.9])
def test_lag_one_autocorrelation_is_as_requested(rho):
    values = generate_noise(autocorrelation=rho)
    assert stats.pearsonr(values[1:], values[:-1]).statistic == pytest.approx(rho, abs=0.01)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.99])
def test_predictors_have_the_requested_correlation(correlation):
    assert stats.pearsonr(*generate_sample(correlation=correlation)[0].T).statistic == pytest.approx(
        correlation, abs=0.01
    )


def test_a_correlation_of_one_and_too_many_predictors_lose_rank():
    assert core.ols(*generate_sample(row_count=40, correlation=1)).dependent == {"x2": ("x1",)}
    assert core.ols(*generate_sample(row_count=10, irrelevant_count=20)).rank == 10


@pytest.mark.parametrize(
    "size", [{"row_count": 2}, {"row_count": 1_000_001}, {"row_count": 1_000_000, "irrelevant_count": 60}]
)
def test_sizes_out_of_range_are_rejected(size):
    with pytest.raises(core.InputError, match="Generated data has"):
        generate_sample(**size)


def test_true_parameters_exist_only_if_the_model_can_express_them():
    def get_true_parameters(parameters):
        return build_snapshot(
            changes.with_generator_parameters(create_textbook_state_showing_truth(), parameters)
        ).true_parameter_evaluation_if_shown

    true_parameters = get_true_parameters(replace(LARGE_SAMPLE, row_count=40))
    assert_allclose([*true_parameters.coefficients, true_parameters.sigma], [-5, 0.5, -0.3, 2])
    assert get_true_parameters(GeneratorParameters(curvature=0.5)) is None
