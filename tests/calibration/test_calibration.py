"""A small, seeded version of the calibration study. Rates are pooled, because each scenario has few runs."""

import numpy as np

from tests.calibration.scenarios import CORRECT, SCENARIOS
from tests.calibration.study import MAX_FALSE_ASSURANCE_RATE, MIN_CORRECT_PASS_RATE, simulate_rates

# The common violations. The full study has harder ones too, some of which miss the goal.
COMMON_VIOLATIONS = ("Random walks", "AR(1)", "Growth", "Shuffled", "Monthly", "5% masked", "Noise ∝ x")


def simulate_scenarios(scenarios, run_count):
    """Return the `Rates` without and with the remedies, each as a list over `scenarios`."""
    return zip(*(simulate_rates(scenario, 100, run_count, seed=0) for scenario in scenarios), strict=True)


def test_correct_models_get_all_ticks():
    initial, _ = simulate_scenarios([s for s in SCENARIOS if s.category == CORRECT], run_count=12)
    assert np.mean([rates.passed for rates in initial]) >= MIN_CORRECT_PASS_RATE


def test_ticks_rarely_accompany_a_miss_with_or_without_the_remedies():
    initial, remedied = simulate_scenarios(
        [s for s in SCENARIOS if s.name.startswith(COMMON_VIOLATIONS)], run_count=14
    )
    assert np.mean([rates.miss for rates in initial]) > 2 * MAX_FALSE_ASSURANCE_RATE
    assert np.mean([rates.false_assurance for rates in initial]) <= MAX_FALSE_ASSURANCE_RATE
    assert np.mean([rates.false_assurance for rates in remedied]) <= MAX_FALSE_ASSURANCE_RATE
    assert np.mean([rates.passed for rates in remedied]) > 0.5
