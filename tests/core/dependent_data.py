"""Seeded tables whose rows depend on each other. The slope of y on x is 1 in each."""

import numpy as np
from scipy.signal import lfilter

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, ColumnKind, Table
from core.workspace.initial_state import ModelOptions, create_state_from_table


def make_category(name, codes):
    return Column(
        name, codes.astype(float), ColumnKind.CATEGORY, tuple(f"L{i}" for i in range(codes.max() + 1))
    )


def make_table_state(formula="y ~ x", errors=None, **columns):
    table = Table(
        "table",
        tuple(v if isinstance(v, Column) else Column(k, np.array(v, float)) for k, v in columns.items()),
    )
    options = ModelOptions(formula=formula, covariance_options=errors)
    return create_state_from_table(ReadResult(table, DEFAULT_READ_OPTIONS), None, options)


def generate_ar1(rng, row_count, rho):
    return lfilter([1], [1, -rho], rng.normal(size=row_count + 200))[200:]


def generate_groups(rng, group_count=20, size=10, is_shuffled=True, is_text=True):
    """Return the columns x, y and `pen`. Both x and the noise are largely shared within a pen."""
    codes = np.repeat(np.arange(group_count), size)
    codes = rng.permutation(codes) if is_shuffled else codes
    x = rng.uniform(-2, 2, group_count)[codes] + 0.05 * rng.normal(size=len(codes))
    y = x + rng.normal(size=group_count)[codes] + 0.7 * rng.normal(size=len(codes))
    return {"x": x, "y": y, "pen": make_category("pen", codes) if is_text else codes}


def generate_series(rng, row_count, rho):
    x = generate_ar1(rng, row_count, rho)
    return {"x": x, "y": x + generate_ar1(rng, row_count, rho)}


def generate_duplicates(rng, distinct_count=30, copy_count=4):
    x, rows = rng.uniform(size=distinct_count), rng.permutation(distinct_count * copy_count) % distinct_count
    return {"x": x[rows], "y": (x + rng.normal(size=distinct_count))[rows]}
