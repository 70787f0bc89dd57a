"""Responses simulated from a model at the observed predictor values, and a line-up that hides the data."""

import zlib
from dataclasses import dataclass

import numpy as np

from core.data.table import Column
from core.estimators.fit.families.family import NoiseFamily
from core.util.arrays import Matrix, Vector
from core.workspace.analysis import RowSample
from core.workspace.evaluation import Evaluation
from core.workspace.options import MAX_SEED, SHOW_SIMULATION, SIMULATION_NUMBER
from core.workspace.snapshot import Snapshot
from core.workspace.state import State

PANEL_COUNT = 9
MAX_LINEUP_ROWS = 1_000

# A probability of 0 has an infinite quantile.
_MIN_PROBABILITY = 1e-12
_JITTER_HALF_WIDTH = 0.22


@dataclass(frozen=True, eq=False)
class Lineup:
    """The same rows in every panel: with the observed response in one, and a simulated one in the others."""

    # The model's only predictor, or None if `x` holds the fitted values.
    predictor: Column | None
    x: Vector
    fitted_values: Vector
    # [panel, row]
    residuals: Matrix
    observed_index: int


def with_next_simulation(state: State) -> State:
    number = state.display.get_option(SIMULATION_NUMBER) % MAX_SEED + 1
    return state.with_option(SIMULATION_NUMBER, number).with_option(SHOW_SIMULATION, True)


def simulate_point_residuals(evaluation: Evaluation, seed: int) -> Vector:
    """Return a new y − ŷ for each plotted point, from the noise family at that row's σ."""
    sigmas = evaluation.noise_sigma_per_plotted_point
    distribution = evaluation.analysis.noise_distribution
    return sigmas * _draw_unit_noise(distribution, np.random.default_rng(seed), len(sigmas))


def compute_lineup_seed(snapshot: Snapshot, deal_number: int) -> int:
    """Return a seed that changes with the data and the model, so that an old answer is of no use."""
    description = f"{deal_number} {snapshot.least_squares.n} {snapshot.analysis.log_likelihood or 0:.6g}"
    return zlib.crc32(description.encode()) % MAX_SEED


def build_lineup(snapshot: Snapshot, seed: int) -> Lineup:
    """Return a line-up under the best fit. It reads at most `MAX_LINEUP_ROWS` rows."""
    analysis, design, best_fit = (
        snapshot.analysis,
        snapshot.least_squares.design,
        snapshot.best_fit_evaluation,
    )
    # Not `analysis.points`, which includes every outlying row and so would identify the observed panel.
    random_sample = analysis.histogram_sample
    sample = RowSample(random_sample.rows[:MAX_LINEUP_ROWS], random_sample.block[:MAX_LINEUP_ROWS])
    rows, rng = sample.rows, np.random.default_rng(seed)
    observed_index = int(rng.integers(PANEL_COUNT))
    observed = best_fit.compute_weighted_sample_residuals(sample) / design.compute_sqrt_weights(rows)
    unit_noise = _draw_unit_noise(analysis.noise_distribution, rng, PANEL_COUNT * len(rows))
    residuals = unit_noise.reshape(PANEL_COUNT, -1) * best_fit.noise_scale.compute_row_sigmas(rows)
    residuals[observed_index] = observed
    fitted_values = design.response.values[rows] - observed
    predictors = design.predictor_columns
    if len(predictors) > 1:
        return Lineup(None, fitted_values, fitted_values, residuals, observed_index)
    (predictor,) = snapshot.ungrouped_density_model_slice.axis_predictors
    x = predictor.values[rows].astype(float)
    if not predictor.is_numeric:
        x += rng.uniform(-_JITTER_HALF_WIDTH, _JITTER_HALF_WIDTH, len(rows))
    return Lineup(predictor, x, fitted_values, residuals, observed_index)


def _draw_unit_noise(distribution: NoiseFamily, rng: np.random.Generator, count: int) -> Vector:
    return distribution.compute_quantiles(rng.uniform(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY, count))
