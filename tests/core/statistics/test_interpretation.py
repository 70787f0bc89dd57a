"""Tests of the units, location statistics and baselines in the coefficient interpretations."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, Table
from core.estimators.fit.noise import Noise
from core.statistics.inference.entries import build_point_estimate_entries
from core.statistics.inference.estimate import compute_best_fit_given_locks
from core.statistics.inference.summary_text import interpret_entry_without_inference
from core.workspace.initial_state import ModelOptions, create_example_state, create_state_from_table
from core.workspace.snapshot import build_snapshot


def build_descriptions(state):
    """Return each entry's description by label, under Laplace noise."""
    estimate = compute_best_fit_given_locks(build_snapshot(replace(state, noise=Noise("laplace"))))
    entries = build_point_estimate_entries(estimate, np.ones(len(estimate.coefficients)))
    return {
        entry.label_with_baseline_level: interpret_entry_without_inference(estimate, entry)
        for entry in entries
    }


@pytest.mark.parametrize(("unit", "step"), [("m2", "1 (m2)"), ("m²", "1 (m²)"), ("100 m2", "100 m2")])
def test_a_step_keeps_its_1_unless_the_unit_begins_with_a_number(unit, step):
    table = Table("table", (Column("x", np.arange(4.0), unit=unit), Column("y", np.array([0.0, 3, 4, 7]))))
    assert build_descriptions(create_state_from_table(ReadResult(table, DEFAULT_READ_OPTIONS), None))[
        "x"
    ].startswith(f"Where x is {step} higher")


@pytest.mark.parametrize("response", ["mpg", "log(mpg)"])
def test_laplace_fit_is_described_in_medians(response):
    state = create_example_state("mtcars", ModelOptions(formula=f"{response} ~ wt"))
    for text in build_descriptions(state).values():
        assert "the median of mpg" in text and "average" not in text and "mean" not in text


def test_a_level_names_its_baseline_if_it_has_one():
    assert {"6 vs 4", "8 vs 4"} <= set(
        build_descriptions(create_example_state("mtcars", ModelOptions(formula="mpg ~ factor(cyl)")))
    )
    assert {"4", "6", "8"} <= set(
        build_descriptions(create_example_state("mtcars", ModelOptions(formula="mpg ~ factor(cyl) - 1")))
    )
