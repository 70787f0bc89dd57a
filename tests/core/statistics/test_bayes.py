"""Tests of the posterior against the reference set and the closed-form formulas."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy import integrate, optimize, stats

from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.ols import ols
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import fit_regularized, get_or_compute_validation_curve
from core.statistics.bayes.bayesian_model import BayesianModel
from core.statistics.bayes.plot_data import BivariateGaussian, PredictiveDistribution
from core.statistics.bayes.posterior import Posterior, SufficientStatistics
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_example_state
from tests.core.support import assert_allclose, build_raw_design, generate_data, make_state, seeds

penalties = strategies.sampled_from([0.01, 1.0, 300.0])


def build_bayesian_model(X, y):
    return BayesianModel.from_fit(compute_least_squares(make_state(X, y)), FoldScheme())


def build_standardized_design(X, weights=None):
    centered = X - np.average(X, axis=0, weights=weights)
    return build_raw_design(centered / np.sqrt(np.average(centered**2, axis=0, weights=weights)))


def compute_expected_posterior(Z, y, sigma, penalty, weights=1.0):
    """Return the mean, the covariance, and the log marginal likelihood from Bayes's rule at the mean."""
    covariance = sigma**2 * np.linalg.inv(Z.T * weights @ Z + np.diag([0] + [penalty] * (Z.shape[1] - 1)))
    mean = covariance @ (Z.T * weights) @ y / sigma**2
    joint = stats.norm.logpdf(y, Z @ mean, sigma / np.sqrt(weights)).sum()
    joint += stats.norm.logpdf(mean[1:], 0, sigma / np.sqrt(penalty)).sum()
    return mean, covariance, joint + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2


def assert_posterior_matches(model, posterior, expected):
    mean, covariance, log_marginal = expected
    factor = posterior.compute_covariance_factor(np.eye(len(mean)))
    assert_allclose(
        posterior.mode + model.problem.design.response_center * np.eye(len(mean))[0], mean, 7, 1e-8
    )
    assert_allclose(factor @ factor.T, covariance, 7, 1e-9 * covariance.max())
    assert_allclose(posterior.log_marginal_likelihood, log_marginal, 7, 1e-7)


def test_the_reference_posteriors(shared_directory):
    models = json.loads((shared_directory / "reference/expected/bayes.json").read_text(encoding="utf-8"))[
        "models"
    ]
    assert len(models) == 5
    for case in models:
        data = np.genfromtxt(shared_directory / "reference" / case["file"], delimiter=",", names=True)
        x, y, expected = data["speed"], data["dist"], case["predictive"]
        center, scale = (x.mean(), x.std()) if case["standardised"] else (0, 1)
        X, new_x = (
            build_raw_design((np.array(speeds) - center) / scale, case["degree"])
            for speeds in (x, expected["speed"])
        )
        sigma, mean, sd = case["sigma"], np.array(case["prior_mean"]), np.array(case["prior_sd"])
        # In units of the prior SD every slope is N(0, 1), and the intercept's prior is one extra row.
        block = np.vstack([np.column_stack([X * sd, y - X @ mean]) / sigma, np.eye(1, len(sd) + 1)])
        posterior = Posterior(
            SufficientStatistics.from_augmented_matrix(block, len(y) + 1, -len(y) * np.log(sigma)), 1.0, 1.0
        )
        factor, predictive = (
            posterior.compute_covariance_factor(np.diag(sd)),
            PredictiveDistribution.from_posterior(posterior, new_x[:, 1], new_x * sd, 0.0, sigma),
        )
        assert_allclose(mean + sd * posterior.mode, case["posterior_mean"], 8)
        assert_allclose(factor @ factor.T, case["posterior_covariance"], 8, 1e-12)
        assert_allclose(posterior.log_marginal_likelihood, case["log_marginal_likelihood"], 8)
        assert_allclose(new_x @ mean + predictive.means, expected["mean"], 8)
        assert_allclose(posterior.compute_mean_response_sds(new_x * sd), expected["sd_of_mean"], 8)
        assert_allclose(predictive.sds, expected["sd_of_observation"], 8)


def test_the_reference_slope_from_a_fit_as_the_window_has_it(shared_directory):
    models = json.loads((shared_directory / "reference/expected/bayes.json").read_text(encoding="utf-8"))[
        "models"
    ]
    [case] = [case for case in models if case["standardised"] and case["degree"] == 1]
    model, sigma = (
        BayesianModel.from_fit(compute_least_squares(create_example_state("cars")), FoldScheme()),
        case["sigma"],
    )
    gaussian = BivariateGaussian.from_posterior(
        (0, 1), Posterior(model.full_data_statistics, sigma, (sigma / case["prior_sd"][1]) ** 2)
    )
    assert_allclose(gaussian.center[1], case["posterior_mean"][1], 8)
    assert_allclose(gaussian.marginal_sds[1] ** 2, case["posterior_covariance"][1][1], 8)


@settings(max_examples=40)
@given(seeds, strategies.integers(4, 20), strategies.integers(1, 25), penalties)
def test_the_first_rows_give_the_textbook_posterior(seed, row_count, predictor_count, penalty):
    X, y = generate_data(seed, row_count, predictor_count)
    model = build_bayesian_model(X, y)
    for observed_count in (1, 2, row_count - 1, row_count):
        expected = compute_expected_posterior(
            build_standardized_design(X)[:observed_count], y[:observed_count], model.sigma, penalty
        )
        assert_posterior_matches(
            model,
            Posterior(model.get_sufficient_statistics_of_first_rows(observed_count), model.sigma, penalty),
            expected,
        )


@pytest.mark.parametrize("observed_count", [7, 50])
def test_weights_and_powers(observed_count):
    fit = compute_least_squares(create_example_state("cars", ModelOptions(degree=3, weights="1/speed")))
    x, y, model = (
        fit.design.predictor_columns[0].values,
        fit.design.response.values,
        BayesianModel.from_fit(fit, FoldScheme()),
    )
    Z = build_standardized_design(build_raw_design(x, 3, intercept=False), 1 / x)
    posterior = Posterior(model.get_sufficient_statistics_of_first_rows(observed_count), model.sigma, 0.5)
    expected = compute_expected_posterior(
        Z[:observed_count], y[:observed_count], model.sigma, 0.5, 1 / x[:observed_count]
    )
    assert_posterior_matches(model, posterior, expected)
    columns = fit.design.build_weighted_xy_block(np.arange(50))[:, :-1] * np.sqrt(x)[:, np.newaxis]
    assert_allclose(
        fit.design.response_center + columns @ model.to_conditioned_coefficients(posterior.mode),
        Z @ expected[0],
        7,
    )


@settings(max_examples=20)
@given(seeds, strategies.integers(1, 25), penalties)
def test_the_mode_is_the_ridge_fit(seed, predictor_count, penalty):
    fit = compute_least_squares(make_state(*generate_data(seed, 12, predictor_count)))
    model, ridge = (
        BayesianModel.from_fit(fit, FoldScheme()),
        fit_regularized(fit, Method(MethodKind.RIDGE, penalty), FoldScheme()),
    )
    assert_allclose(
        Posterior(model.full_data_statistics, model.sigma, penalty).mode[1:], ridge.slopes, 8, 1e-11
    )


def test_the_marginal_likelihood_is_the_integral():
    X, y = generate_data(1, 6, 1)
    model, z = build_bayesian_model(X, y), build_standardized_design(X)[:, 1]
    a, b = y.mean() + np.linspace(-6, 6, 301), np.linspace(-12, 12, 601)
    likelihood = stats.norm.pdf(y, a[:, None, None] + b[:, None] * z, 1.5).prod(axis=-1)
    integral = integrate.trapezoid(integrate.trapezoid(likelihood * stats.norm.pdf(b, 0, 3), b), a)
    assert_allclose(
        model.full_data_statistics.compute_log_marginal_likelihood(1.5, 0.25), np.log(integral), 7
    )


@pytest.mark.parametrize("seed", range(4))
def test_optimal_penalty_maximizes_the_marginal_likelihood(seed):
    X, y = generate_data(seed)
    model = build_bayesian_model(X, y)
    optimum = optimize.minimize_scalar(
        lambda log_penalty: (
            -compute_expected_posterior(build_standardized_design(X), y, model.sigma, np.exp(log_penalty))[2]
        ),
        bounds=(-12, 8),
    )
    penalty = model.get_cached_empirical_bayes_penalty(model.full_data_statistics)
    assert_allclose(penalty, np.exp(optimum.x), 4)
    assert model.penalty_bounds[0] < penalty < model.penalty_bounds[1]


def test_without_a_peak_the_default_prior_is_as_wide_as_the_response():
    fit = compute_least_squares(create_example_state("mtcars", ModelOptions(formula="qsec ~ drat")))
    model = BayesianModel.from_fit(fit, FoldScheme())
    assert model.get_cached_empirical_bayes_penalty(model.full_data_statistics) is None
    assert not model.is_default_empirical_bayes
    assert model.default_posterior.prior_sd == pytest.approx(fit.design.response.values.std(ddof=1), 0.02)
    assert model.penalty_bounds[0] < model.default_posterior.penalty < model.penalty_bounds[1]


def test_a_clear_peak_is_the_default_prior():
    model = BayesianModel.from_fit(compute_least_squares(create_example_state("mtcars")), FoldScheme())
    assert model.default_posterior.penalty == model.get_cached_empirical_bayes_penalty(
        model.full_data_statistics
    )


@pytest.mark.parametrize("row_count", [30, 4])
def test_slope_sds_match_the_closed_form(row_count):
    X, y = generate_data(1, row_count, 5)
    model = build_bayesian_model(X, y)
    _, covariance, _ = compute_expected_posterior(build_standardized_design(X), y, model.sigma, 2.0)
    posterior = Posterior(model.full_data_statistics, model.sigma, 2.0)
    assert_allclose(posterior.slope_sds, np.sqrt(np.diag(covariance))[1:], 7)


@pytest.mark.parametrize(("predictor_count", "z_score"), [(1, 1.0), (1, 2.5), (10, 5.0)])
def test_two_posterior_sds_cover_a_weak_or_lone_slope_under_the_default_prior(predictor_count, z_score):
    rng, row_count, covered = np.random.default_rng(0), 50, []
    slope = z_score / np.sqrt(row_count)
    for _ in range(100):
        X = stats.zscore(rng.normal(size=(row_count, predictor_count)))
        fit = ols(X, slope * X[:, 0] + rng.normal(size=row_count))
        posterior = BayesianModel.from_fit(fit, FoldScheme()).default_posterior
        covered.append(abs(posterior.mode[1] - slope) <= 2 * posterior.slope_sds[0])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("predictor_count", [3, 12])
def test_draws_have_the_posterior_covariance(predictor_count):
    X, y = generate_data(2, 8, predictor_count)
    model = build_bayesian_model(X, y)
    posterior = Posterior(model.full_data_statistics, model.sigma, 2.0)
    deviations = posterior.compute_coefficient_draws(np.eye(predictor_count + 1)) - posterior.mode
    assert_allclose(
        deviations.T @ deviations,
        compute_expected_posterior(build_standardized_design(X), y, model.sigma, 2.0)[1],
        8,
        1e-10,
    )


def test_sigma_is_the_residual_standard_error_or_else_cross_validated():
    X, y = generate_data()
    assert_allclose(
        build_bayesian_model(X, y).sigma, np.sqrt(np.linalg.lstsq(build_raw_design(X), y)[1][0] / 26)
    )
    wide_fit = compute_least_squares(make_state(*generate_data(0, 12, 30)))
    assert_allclose(
        BayesianModel.from_fit(wide_fit, FoldScheme()).sigma,
        get_or_compute_validation_curve(wide_fit, Method(MethodKind.RIDGE), FoldScheme()).rmse.min(),
    )
    assert "placeholder" in build_bayesian_model(X, X @ [1, 2, 3]).sigma_source


def test_contours_lie_at_the_requested_mahalanobis_distance():
    X, y = generate_data()
    model, pair = build_bayesian_model(X, y), (1, 3)
    for penalty, gaussian in (
        (
            4.0,
            BivariateGaussian.from_posterior(pair, Posterior(model.full_data_statistics, model.sigma, 4.0)),
        ),
        (1e-12, BivariateGaussian.from_likelihood(pair, model.full_data_statistics, model.sigma)),
    ):
        mean, covariance, _ = compute_expected_posterior(
            build_standardized_design(X), y, model.sigma, penalty
        )
        deviations = gaussian.compute_contour(2, 1e9) - mean[[1, 3]]
        assert_allclose(
            np.sum(deviations @ np.linalg.inv(covariance[np.ix_(pair, pair)]) * deviations, axis=1), 4, 8
        )


def test_duplicate_column_gives_a_singular_likelihood_and_a_proper_posterior():
    X, y = generate_data(0, 20, 1)
    model = build_bayesian_model(np.column_stack([X, 2 * X]), y)
    likelihood = BivariateGaussian.from_likelihood((1, 2), model.full_data_statistics, model.sigma)
    assert likelihood.flat_direction_count == 1
    assert_allclose(likelihood.directions[np.isinf(likelihood.sds)].sum(), 0, atol=1e-9)
    assert BivariateGaussian.from_posterior((1, 2), model.default_posterior).flat_direction_count == 0
    assert (
        BivariateGaussian.from_likelihood(
            (1, 2), model.get_sufficient_statistics_of_first_rows(0), model.sigma
        ).flat_direction_count
        == 2
    )


def test_each_slice_of_the_predictive_density_has_area_1_and_far_ones_are_wider():
    X, y = generate_data(0, 10, 1)
    model, z = build_bayesian_model(X, y), np.array([0.0, 2, 9])
    predictive = PredictiveDistribution.from_posterior(
        model.default_posterior,
        z,
        build_raw_design(z),
        model.problem.design.response_center,
        model.sigma,
    )
    mean, covariance, _ = compute_expected_posterior(
        build_standardized_design(X), y, model.sigma, model.default_posterior.penalty
    )
    assert_allclose(predictive.means, build_raw_design(z) @ mean)
    assert_allclose(
        predictive.sds**2, model.sigma**2 + np.diag(build_raw_design(z) @ covariance @ build_raw_design(z).T)
    )
    assert (np.diff(predictive.sds) > 0).all()
    surface = predictive.compute_density_surface(np.linspace(-8, 8, 201), -1e9, 1e9)
    assert_allclose(integrate.trapezoid(surface[..., 2], surface[..., 1]), 1)
