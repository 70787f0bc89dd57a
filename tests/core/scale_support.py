"""Data whose noise depends on x and z, and an independent likelihood for it."""

import numpy as np
from scipy import stats

from core.data.table import Column, Table
from core.workspace.initial_state import ModelOptions
from core.workspace.state import DataOrigin, DataSource, State


def create_state(columns, formula="y ~ x", scale_formula="~ x + z", **options):
    table = Table("data", tuple(Column(name, np.array(values, float)) for name, values in columns.items()))
    choices = ModelOptions(formula=formula, scale_formula=scale_formula, **options)
    return choices.apply_fit_options_to_state(
        State(DataSource(table, DataOrigin.PASTED, "data"), choices.build_model(table))
    )


def generate_columns(seed=0, row_count=120):
    rng = np.random.default_rng(seed)
    x, z, w = rng.uniform(1, 9, row_count), rng.normal(3, 1, row_count), rng.uniform(0.5, 4, row_count)
    return {"x": x, "z": z, "w": w, "y": 2 + x + np.exp(0.3 * x - 0.5 * z) * rng.normal(size=row_count)}


def compute_nll(columns, theta, weights=1.0):
    """Return the NLL at θ = (β₀, β₁, γ₀, γ_x, γ_z)."""
    x, z, y = columns["x"], columns["z"], columns["y"]
    sigmas = np.exp(theta[2] + theta[3] * x + theta[4] * z) / np.sqrt(weights)
    return -stats.norm.logpdf(y, theta[0] + theta[1] * x, sigmas).sum()
