import numpy as np
import pytest

from core.plot_data.bulk import find_inlier_bounds_if_outliers_dominate


def normalize(points):
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


@pytest.mark.parametrize("outlier_count", [1, 3, 10])
def test_bulk_is_every_point_but_the_outliers_on_their_axis_only(outlier_count):
    points = np.random.default_rng(0).normal(size=(200, 2))
    points[:outlier_count, 0] += 300
    fractions = normalize(points)
    inliers = fractions[outlier_count:, 0]
    assert find_inlier_bounds_if_outliers_dominate(fractions) == {0: (inliers.min(), inliers.max())}


def test_extreme_rows_that_a_sample_adds_do_not_hide_its_bulk():
    values = np.sort(np.random.default_rng(0).lognormal(size=200_000))
    sample = np.append(values[50::106], values[-120:])
    ((_, high),) = find_inlier_bounds_if_outliers_dominate(
        normalize(sample[:, np.newaxis]), is_sample=True
    ).values()
    assert np.quantile(values, 0.95) < high * values[-1] < np.quantile(values, 0.999)


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "laplace"])
def test_ordinary_samples_have_no_compressed_bulk(distribution):
    points = getattr(np.random.default_rng(1), distribution)(size=(2000, 2))
    assert find_inlier_bounds_if_outliers_dominate(normalize(points)) == {}


def test_constant_bulk_and_few_points_give_no_bounds():
    assert find_inlier_bounds_if_outliers_dominate(np.array([[0.0]] * 50 + [[1.0]])) == {}
    assert find_inlier_bounds_if_outliers_dominate(np.array([[0.0], [0.01], [0.02], [1.0]])) == {}
