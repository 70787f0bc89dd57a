from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings, strategies
from scipy import stats

from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import Overlay, RowSet
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.model.formula import parse_expression, parse_formula
from core.statistics.sampling.bootstrap import BootstrapSource
from core.statistics.sampling.sampler import MAX_SAMPLES, create_sampler
from core.statistics.sampling.samples import Coverage
from core.util.errors import Cancelled, InputError
from core.workspace.changes import with_generator_parameters
from core.workspace.initial_state import create_example_state, create_textbook_state_showing_truth
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Parameters
from tests.core.support import assert_allclose, generate_data, make_state

HC3, NEWEY_WEST = CovarianceOptions(CovarianceKind.HC3), CovarianceOptions(CovarianceKind.NEWEY_WEST, 3)
STATSMODELS_OPTIONS = {
    CovarianceOptions(): {},
    CovarianceOptions(CovarianceKind.HC1): {"cov_type": "HC1"},
    HC3: {"cov_type": "HC3"},
    NEWEY_WEST: {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": False}},
}


def build_generated_state(formula="", weights="", errors=None, **parameters):
    state, table = (
        with_generator_parameters(create_textbook_state_showing_truth(), GeneratorParameters(**parameters)),
        generate_table(GeneratorParameters(**parameters)),
    )
    model = parse_formula(formula, table) if formula else state.model
    model = replace(model, weights=parse_expression(weights, table) if weights else None)
    return replace(state, model=model, covariance_options=errors or CovarianceOptions())


def draw_samples(state, sample_count=10_000, bootstrap=False):
    return create_sampler(build_snapshot(state), bootstrap).get_or_draw_sample_fits(sample_count)


def assert_samples_match_statsmodels(samples, sample_indices):
    """Assert that the samples at `sample_indices` match statsmodels fits to their points."""
    source, design = samples.source, samples.source.fit.design
    X = np.column_stack([np.ones(design.row_count), *(column.values for column in design.predictor_columns)])
    weights = np.ones(design.row_count) if design.weights is None else design.weights
    for sample_index in sample_indices:
        points = source.generate_responses_and_multiplicities(
            sample_index, np.arange(design.row_count), lambda _: None
        )
        rows = np.repeat(np.arange(design.row_count), points.draw_counts)
        sqrt_weights = np.sqrt(weights[rows])
        fit = sm.OLS(sqrt_weights * points.y[rows], sqrt_weights[:, None] * X[rows]).fit(
            use_t=True, **STATSMODELS_OPTIONS[source.errors]
        )
        indices = source.free_coefficient_indices
        assert_allclose(
            [samples.compute_one_coefficient_per_sample(j)[sample_index] for j in indices], fit.params, 8
        )
        if not isinstance(source, BootstrapSource):
            bounds = [
                samples.compute_confidence_interval_per_sample(j).bounds[sample_index, ::2] for j in indices
            ]
            assert_allclose(bounds, fit.conf_int(), 8)
        variances = [
            ratios[sample_index] * source.variance * source.noise_scale**2
            for ratios in samples.estimated_to_true_variance_ratios
        ]
        assert_allclose(variances, [fit.ssr / design.row_count, fit.scale], 8)


@pytest.mark.parametrize("errors", STATSMODELS_OPTIONS)
@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("weights", ["", "x1"])
def test_batch_matches_individual_fits(errors, bootstrap, weights):
    violations = {
        "heteroscedasticity": 0.5,
        "tails": 0.3,
        "outliers": 0.1,
        "autocorrelation": 0.5,
        "curvature": 0.3,
    }
    samples = draw_samples(
        build_generated_state("", weights, errors, slopes=(0.5, -0.3), sigma=2.0, **violations),
        300,
        bootstrap,
    )
    assert samples.source.errors == errors
    assert_samples_match_statsmodels(samples, [0, 1, 299])


@pytest.mark.parametrize("errors", STATSMODELS_OPTIONS)
@pytest.mark.parametrize("curvature", [0.0, 0.4])
def test_fits_drawn_without_rows_are_the_fits_to_their_points(errors, curvature):
    samples = draw_samples(build_generated_state(errors=errors, curvature=curvature), 260)
    assert samples.source.uses_sufficient_statistics and samples.source.errors == errors
    assert_samples_match_statsmodels(samples, [0, 259])
    assert np.array_equal(
        samples.shifts, draw_samples(build_generated_state(curvature=curvature), 260).shifts
    )


def test_conditionally_drawn_points_are_iid_normal_about_the_true_mean():
    state = build_generated_state(row_count=5, curvature=0.8, sigma=2.0)
    source = draw_samples(state, 0).source
    y = np.array(
        [
            source.generate_responses_and_multiplicities(i, np.arange(5), lambda _: None).y
            for i in range(3_000)
        ]
    )
    noise = (
        y
        - state.generator_parameters.compute_true_mean_response(
            source.fit.design.get_predictor_values(slice(None))
        )
    ) / 2
    assert_allclose(noise.T @ noise / len(noise), np.eye(5), atol=0.08)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001


@pytest.mark.parametrize("parameters", [{}, {"curvature": 0.2}, {"skew": 0.5}])
def test_large_samples_are_the_fits_to_their_points(parameters):
    state = build_generated_state(row_count=70_000, **parameters)
    samples = draw_samples(state, 3)
    assert samples.source.uses_sufficient_statistics == ("skew" not in parameters)
    assert_samples_match_statsmodels(samples, [2])
    assert_samples_match_statsmodels(draw_samples(state, 3, bootstrap=True), [2])


@settings(max_examples=10)
@given(strategies.integers(1, 600), strategies.booleans())
def test_incremental_draws_match_a_bulk_draw(sample_count, bootstrap):
    state = build_generated_state(outliers=0.1)
    sampler = create_sampler(build_snapshot(state), bootstrap)
    last = [sampler.get_or_draw_sample_fits(m).shifts[-1] for m in range(1, sample_count + 1)]
    assert np.array_equal(last, draw_samples(state, 2_000, bootstrap).shifts[:sample_count])


@pytest.mark.parametrize("row_count", [6, 40, 5_000])
def test_under_gaussian_noise_theory_holds(row_count):
    samples = draw_samples(build_generated_state(row_count=row_count, sigma=3.0))
    assert_allclose(samples.source.sampling_distribution_center, [-5, 0.5])
    for is_covered in (
        samples.compute_confidence_interval_per_sample(0).covers_target,
        samples.compute_confidence_interval_per_sample(1).covers_target,
        samples.compute_sampling_ellipse(0, 1).is_inside,
    ):
        assert abs(is_covered.mean() - 0.95) < 0.008
    mle, unbiased = samples.estimated_to_true_variance_ratios
    margin = 3.5 * np.sqrt(2 / (row_count - 2) / len(samples))
    assert samples.source.noise_scale == 3
    assert abs(mle.mean() - (row_count - 2) / row_count) < margin and abs(unbiased.mean() - 1) < margin
    assert stats.kstest(unbiased * (row_count - 2), stats.chi2(row_count - 2).cdf).pvalue > 0.001


def test_the_ellipse_is_the_chi_squared_contour():
    state = build_generated_state(sigma=2.0)
    samples, X = draw_samples(state, 500), sm.add_constant(build_snapshot(state).table.get_column("x").values)

    def compute_squared_distances(points):
        return np.sum(((points - [-5, 0.5]) @ X.T / 2) ** 2, axis=1)

    ellipse, threshold = samples.compute_sampling_ellipse(0, 1), stats.chi2(2).ppf(0.95)
    assert_allclose(compute_squared_distances(ellipse.outline), threshold, 8)
    estimates = np.column_stack(
        [samples.compute_one_coefficient_per_sample(0), samples.compute_one_coefficient_per_sample(1)]
    )
    assert np.array_equal(ellipse.is_inside, compute_squared_distances(estimates) <= threshold)
    assert_allclose(
        Coverage(95, 100).monte_carlo_margin_of_error,
        stats.norm.ppf(0.975) * stats.binom(100, 0.95).std() / 100,
    )


def test_autocorrelation_reduces_coverage_and_newey_west_restores_most_of_it():
    lagged = CovarianceOptions(CovarianceKind.NEWEY_WEST, 12)
    classical, robust = (
        draw_samples(build_generated_state(errors=errors, row_count=300, autocorrelation=0.7), 2_000)
        .compute_confidence_interval_per_sample(1)
        .covers_target.mean()
        for errors in (CovarianceOptions(), lagged)
    )
    assert classical < 0.65 and robust > 0.84


@pytest.mark.parametrize("rows", [40, 3_000])
@pytest.mark.parametrize("parameters", [{"curvature": 0.6}, {"slopes": (0.5, -0.3), "correlation": 0.8}])
def test_misspecified_model_targets_the_projection_of_the_true_mean(rows, parameters):
    name = "x1" if "slopes" in parameters else "x"
    state = build_generated_state(f"y ~ {name}", row_count=rows, **parameters)
    values = {column.name: column.values for column in build_snapshot(state).table.columns}
    projection, samples = (
        sm.OLS(
            state.generator_parameters.compute_true_mean_response(values), sm.add_constant(values[name])
        ).fit(),
        draw_samples(state),
    )
    assert not samples.source.is_well_specified
    assert_allclose(samples.source.sampling_distribution_center, projection.params)
    assert abs(samples.compute_z_scores(1).mean()) < 0.04
    assert_allclose(samples.estimated_to_true_variance_ratios[1].mean(), 1 + projection.scale, 2)


def test_a_square_expresses_curvature_and_a_transformed_response_is_bootstrapped():
    assert draw_samples(build_generated_state("y ~ x + I(x^2)", curvature=0.6), 1).source.is_well_specified
    assert isinstance(
        draw_samples(build_generated_state("log(y) ~ x", intercept=9.0), 1).source, BootstrapSource
    )


def test_locks_and_exclusions_hold_in_every_sample():
    excluded = Overlay(excluded=RowSet().with_rows_added_or_removed([0, 7]))
    guess, locks = Parameters({"(Intercept)": Fraction(-4)}, 1.0), frozenset({"(Intercept)"})
    samples = draw_samples(replace(build_generated_state(), guess=guess, locks=locks, overlay=excluded), 5)
    source = samples.source
    assert source.free_coefficient_indices == [1] and not source.is_well_specified
    y = source.generate_responses_and_multiplicities(4, np.arange(38), lambda _: None).y
    fit = sm.OLS(y + 4, source.fit.design.predictor_columns[0].values).fit()
    assert_allclose(samples.compute_confidence_interval_per_sample(1).bounds[4, ::2], fit.conf_int()[0])


@pytest.mark.parametrize("errors", [CovarianceOptions(), HC3])
def test_resamples_that_lose_rank_are_counted_and_left_out(errors):
    X, y = generate_data(row_count=20, predictor_count=2)
    X[:, 1] = np.arange(20) < 2
    samples = draw_samples(replace(make_state(X, y), covariance_options=errors), 400)
    rare_row_counts = [
        samples.source.generate_responses_and_multiplicities(
            i, np.arange(2), lambda _: None
        ).draw_counts.sum()
        for i in range(400)
    ]
    assert (
        np.array_equal(samples.full_rank_sample_indices, np.flatnonzero(rare_row_counts))
        and samples.rank_deficient_sample_count == rare_row_counts.count(0) > 0
    )
    assert np.isfinite(samples.compute_one_coefficient_per_sample(2)).all()


def build_clustered_state(formula="y ~ x1", cluster_count=40):
    """Return a state whose x1 and noise are correlated within each value of x2."""
    rng, clusters = np.random.default_rng(0), np.arange(410) % cluster_count
    x, noise = rng.normal(size=(2, 410)) + 2 * rng.normal(size=(2, cluster_count))[:, clusters]
    state = make_state(np.column_stack([x, clusters]), x + noise)
    errors = CovarianceOptions(CovarianceKind.CLUSTER, cluster_column="x2")
    return replace(state, model=parse_formula(formula, state.source.data), covariance_options=errors)


def test_clustered_errors_resample_whole_clusters():
    state = build_clustered_state()
    x, clusters, y = (column.values for column in state.source.data.columns)
    samples = draw_samples(state, 2_000)
    counts = samples.source.generate_responses_and_multiplicities(
        7, np.arange(410), lambda _: None
    ).draw_counts
    assert np.array_equal(counts, counts[clusters.astype(int)]) and counts[:40].sum() == 40
    assert_allclose(
        samples.compute_one_coefficient_per_sample(1)[7], np.polyfit(x.repeat(counts), y.repeat(counts), 1)[0]
    )
    expected = sm.OLS(y, sm.add_constant(x)).fit(
        cov_type="cluster", cov_kwds={"groups": clusters.astype(int)}
    )
    sd, margin = samples.estimate_sd_with_margin(1)
    assert_allclose(sd, samples.compute_one_coefficient_per_sample(1).std(ddof=1))
    assert sd == pytest.approx(expected.bse[1], 0.1) and margin == pytest.approx(1.96 / np.sqrt(4_000), 0.2)


@pytest.mark.parametrize(
    ("formula", "cluster_count", "reason"),
    [("y ~ x1", 1, "one cluster"), ("y ~ x1 + factor(x2)", 5, "of their own")],
)
def test_clusters_that_cannot_be_resampled_get_a_reason(formula, cluster_count, reason):
    with pytest.raises(InputError, match=reason):
        draw_samples(build_clustered_state(formula, cluster_count))


def test_newey_west_errors_resample_blocks():
    errors = CovarianceOptions(CovarianceKind.NEWEY_WEST, 12)
    state = build_generated_state(errors=errors, row_count=400, autocorrelation=0.7)
    samples = draw_samples(state, 2_000, bootstrap=True)
    design = samples.source.fit.design
    model = sm.OLS(design.response.values, sm.add_constant(design.predictor_columns[0].values))
    expected = model.fit(cov_type="HAC", cov_kwds={"maxlags": 12}).bse[1]
    assert samples.estimate_sd_with_margin(1)[0] == pytest.approx(expected, 0.1)
    assert expected > 1.7 * model.fit().bse[1]


def test_clustered_intervals_of_true_samples_match_statsmodels():
    state = build_generated_state("y ~ x1", slopes=(0.5, 0.0), row_count=20)
    state = replace(
        state, overlay=Overlay().with_cell_edits((row, "x2", float(row % 6)) for row in range(20))
    )
    samples = draw_samples(
        replace(state, covariance_options=CovarianceOptions(CovarianceKind.CLUSTER, cluster_column="x2")), 3
    )
    y = samples.source.generate_responses_and_multiplicities(2, np.arange(20), lambda _: None).y
    X = sm.add_constant(samples.source.fit.design.predictor_columns[0].values)
    expected = sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": np.arange(20) % 6}, use_t=True)
    assert_allclose(
        samples.compute_confidence_interval_per_sample(1).bounds[2, ::2], expected.conf_int()[1], 8
    )


def test_robust_ellipse_has_better_bootstrap_coverage_under_heteroscedasticity():
    classical, robust = (
        draw_samples(replace(create_example_state("boston"), covariance_options=errors), 500)
        .compute_sampling_ellipse(0, 6)
        .is_inside.mean()
        for errors in (CovarianceOptions(), HC3)
    )
    assert classical < 0.8 and robust > 0.92


def test_units_and_offsets_change_no_verdict():
    X, y = generate_data(predictor_count=1)
    original, rescaled = (
        draw_samples(make_state(a, b), 200) for a, b in ((X, y), ((X + 2e3) * 1e-140, y * 1e140))
    )
    assert np.array_equal(
        original.compute_central_interval_mask(1), rescaled.compute_central_interval_mask(1)
    )
    assert np.array_equal(
        original.compute_sampling_ellipse(0, 1).is_inside, rescaled.compute_sampling_ellipse(0, 1).is_inside
    )
    assert_allclose(
        rescaled.compute_one_coefficient_per_sample(1),
        1e280 * original.compute_one_coefficient_per_sample(1),
        8,
    )


def test_sample_limit_is_checked_first_and_cancel_keeps_drawn_samples():
    sampler = create_sampler(build_snapshot(build_generated_state()))
    with pytest.raises(InputError, match="limit is 20,000"):
        sampler.get_or_draw_sample_fits(MAX_SAMPLES + 1)
    assert not sampler.drawn_count

    def stop_halfway(fraction):
        if fraction >= 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        sampler.get_or_draw_sample_fits(1_000, stop_halfway)
    assert sampler.drawn_count == 500
    assert np.array_equal(
        sampler.get_or_draw_sample_fits(1_000).rss, draw_samples(build_generated_state(), 1_000).rss
    )


@pytest.mark.parametrize(("y", "message"), [([1, 2], "more observations"), ([2, 4, 6, 8], "no noise")])
def test_data_without_residual_variance_is_rejected(y, message):
    with pytest.raises(InputError, match=message):
        draw_samples(make_state(np.arange(len(y)), y))
