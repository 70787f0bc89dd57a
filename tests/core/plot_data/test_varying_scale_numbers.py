"""The numbers behind the pictures of σ(x): the histogram of all rows, and the height axis."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.table import Column, Table
from core.model.formula import parse_formula, parse_scale_formula
from core.plot_data.density_surface import compute_density_axis_max
from core.plot_data.residual_histograms import cache_full_histograms_and_nll, get_full_or_sample_histogram
from core.workspace.parameter_edits import build_guess_with_parameter_value
from core.workspace.snapshot import build_snapshot
from core.workspace.state import DataOrigin, DataSource, State


@pytest.fixture(scope="module")
def proportional_noise():
    """Return x, y and the snapshot of their fit. σ is x/10, and varies tenfold."""
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 20, 30_000)
    y = 3 + 0.4 * x + 0.1 * x * rng.normal(size=len(x))
    table = Table("data", (Column("x", x), Column("y", y)))
    model = parse_formula("y ~ x", table)
    model = replace(model, scale_terms=parse_scale_formula("log(x)", table, model.outcome))
    return x, y, build_snapshot(State(DataSource(table, DataOrigin.FILE, "data"), model))


def test_the_height_axis_holds_the_narrowest_density_of_a_tenfold_range(proportional_noise):
    assert compute_density_axis_max(proportional_noise[2]) == pytest.approx(1.03 * 0.3989 / 0.2, rel=0.03)


def test_the_histogram_of_all_rows_follows_gamma(proportional_noise):
    x, y, best = proportional_noise
    guess = build_guess_with_parameter_value(best, next(iter(best.guess.scale_slopes)), 0.3)
    snapshot = build_snapshot(replace(best.state, guess=guess))
    cache_full_histograms_and_nll(snapshot)
    histogram = get_full_or_sample_histogram(snapshot, snapshot.guess)
    intercept, slope = snapshot.guess.coefficients
    sigmas = guess.sigma * (x / np.exp(np.log(x).mean())) ** 0.3
    expected = np.histogram((y - intercept - slope * x) / sigmas, histogram.bin_edges)[0]
    assert histogram.counts[1:-1].tolist() == expected.tolist()
