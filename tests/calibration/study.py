"""Runs the real checks and remedies on simulated tables, and compares the intervals with the truth."""

import contextlib
import zlib
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.covariance import compute_covariance
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.statistics.diagnostics.violations import Verdict
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.analysis import get_edited_table, get_or_compute_analysis
from core.workspace.snapshot import build_snapshot
from tests.calibration.scenarios import SCENARIOS, TRUE_SLOPE

MAX_FALSE_ASSURANCE_RATE, MIN_CORRECT_PASS_RATE = 0.1, 0.8
_MAX_REMEDY_COUNT = 3


@dataclass(frozen=True)
class Rates:
    """Fractions of the runs."""

    # The 95% interval of x misses the truth.
    miss: float
    # Every check passes.
    passed: float
    # Every check passes, and yet the interval misses.
    false_assurance: float

    @classmethod
    def from_outcomes(cls, outcomes):
        is_passed, is_miss = np.array(outcomes).T
        return cls(is_miss.mean(), is_passed.mean(), (is_passed & is_miss).mean())


def check_state(state):
    """Return the checks that do not pass, and whether the interval of x misses the truth."""
    # The analysis is cached, so a remedy's snapshot and a change of errors need no second fit.
    fit, errors = get_or_compute_analysis(state).least_squares, state.covariance_options
    checks = run_assumption_checks(fit, get_edited_table(state), errors)
    intervals = dict(
        zip(fit.terms, compute_covariance(fit, errors).compute_confidence_intervals(), strict=True)
    )
    # Differencing keeps the true slope. A remedy that removes x counts as a miss.
    low, high = intervals.get("x", intervals.get("diff(x)", (np.nan, np.nan)))
    unpassed = [check for check in checks if check.verdict not in (Verdict.HOLDS, Verdict.HANDLED)]
    return unpassed, not low <= TRUE_SLOPE <= high


def apply_topmost_remedy(state, checks):
    """Return the state after the first remedy that the app accepts, and its `check_state`, or None."""
    for remedy in (remedy for check in checks for remedy in check.remedies):
        with contextlib.suppress(InputError):
            edited = remedy.edit(state, build_snapshot(state))
            edited = changes.with_selection_excluded(edited) if edited.display.selection else edited
            return edited, *check_state(edited)
    return None


def simulate_run(scenario, rng, row_count):
    """Return (all checks pass, the interval misses), first as fitted and then after the remedies.

    The simulated user clicks the topmost remedy, excludes any rows that it selects, and checks again.
    """
    state = scenario.create_state(rng, row_count)
    unpassed, is_miss = check_state(state)
    initial_outcome = not unpassed, is_miss
    for _ in range(_MAX_REMEDY_COUNT):
        if (remedied := apply_topmost_remedy(state, unpassed)) is None:
            break
        state, unpassed, is_miss = remedied
    return initial_outcome, (not unpassed, is_miss)


def simulate_rates(scenario, row_count, run_count, seed):
    """Return the `Rates` without and with the remedies."""
    rng = np.random.default_rng([seed, row_count, zlib.crc32(scenario.name.encode())])
    outcomes = [simulate_run(scenario, rng, row_count) for _ in range(run_count)]
    return tuple(map(Rates.from_outcomes, zip(*outcomes, strict=True)))


def simulate_rates_by_index(task):
    """Return `simulate_rates` for a scenario's index and its other arguments. Scenarios do not pickle."""
    index, *arguments = task
    return simulate_rates(SCENARIOS[index], *arguments)
