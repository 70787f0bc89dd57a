"""Simulated responses and the line-up, against scipy's distributions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from core.estimators.fit.noise import Noise
from core.statistics.sampling.simulation import (
    MAX_LINEUP_ROWS,
    build_lineup,
    compute_lineup_seed,
    simulate_point_residuals,
)
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from tests.core.support import make_state


@pytest.mark.parametrize(
    ("noise", "distribution"),
    [(Noise("gaussian"), stats.norm), (Noise("laplace"), stats.laplace), (Noise("student-t", 3), stats.t(3))],
)
def test_simulated_residuals_follow_the_noise_family_and_the_weights(noise, distribution):
    state = replace(create_example_state("engel", ModelOptions(weights="1/income^2")), noise=noise)
    snapshot = build_snapshot(state)
    income = snapshot.table.get_column("income").values[snapshot.analysis.points.rows]
    draws = np.array([simulate_point_residuals(snapshot.guess, seed) for seed in range(40)])
    assert stats.kstest((draws / (snapshot.guess.sigma * income)).ravel(), distribution.cdf).pvalue > 0.01


def test_one_panel_at_a_uniform_position_holds_the_observed_rows():
    snapshot = build_snapshot(create_example_state("engel"))
    lineups = [build_lineup(snapshot, compute_lineup_seed(snapshot, deal)) for deal in range(180)]
    assert (
        stats.chisquare(np.bincount([lineup.observed_index for lineup in lineups], minlength=9)).pvalue > 0.01
    )
    lineup, design = lineups[0], snapshot.least_squares.design
    drawn = np.column_stack([lineup.x, lineup.fitted_values + lineup.residuals[lineup.observed_index]])
    expected = np.column_stack([design.predictor_columns[0].values, design.response.values])
    np.testing.assert_allclose(drawn[np.lexsort(drawn.T[::-1])], expected[np.lexsort(expected.T[::-1])])


def test_engel_stands_out_under_constant_sigma_but_not_under_a_scale_model():
    def compute_width_ratios(model_options):
        lineup = build_lineup(build_snapshot(create_example_state("engel", model_options)), 0)
        is_high = lineup.x > np.median(lineup.x)
        ratios = lineup.residuals[:, is_high].std(axis=1) / lineup.residuals[:, ~is_high].std(axis=1)
        return ratios[lineup.observed_index], np.delete(ratios, lineup.observed_index)

    observed, simulated = compute_width_ratios(ModelOptions())
    assert observed > 2 * simulated.max()
    observed, simulated = compute_width_ratios(ModelOptions(scale_formula="~ log(income)"))
    assert 0.7 < observed / simulated.mean() < 1.3


def test_a_large_table_gives_a_plain_random_sample_and_a_new_model_a_new_seed():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=30_000)
    snapshot = build_snapshot(make_state(x, x + rng.normal(size=len(x))))
    lineup = build_lineup(snapshot, 1)
    assert lineup.residuals.shape == (9, MAX_LINEUP_ROWS)
    assert stats.kstest(lineup.residuals[lineup.observed_index], "norm").pvalue > 0.01
    other = build_snapshot(replace(snapshot.state, noise=Noise("student-t", 5)))
    assert compute_lineup_seed(snapshot, 0) != compute_lineup_seed(other, 0)
