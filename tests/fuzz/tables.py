"""Edge-case and ordinary tables. All have the same columns, so that every formula applies to each."""

from functools import cache

import numpy as np

from core.data.readers.options import ReadResult
from core.data.table import Column, ColumnKind, Table
from core.model.formula import parse_formula
from core.workspace.initial_state import create_state_from_table

LONG_NAME = "名前 <b>=x& طويل " * 9 + "end"
FORMULAS = (
    *("y ~ a", "y ~ a + b", "y ~ a + b + c", "y ~ 1", "y ~ a - 1", "y ~ g", "y ~ a*g", "y ~ a*b", "y ~ ."),
    *("y ~ poly(a, 6)", "y ~ bs(a, df = 5) + g", "y ~ bumps(b, 4)", "y ~ factor(a)", "y ~ day"),
    *(
        "log(y) ~ log(a)",
        "I(1/y) ~ I(1/a) + b",
        "I(y/a) ~ b",
        f"y ~ a + `{LONG_NAME}`",
        f"`{LONG_NAME}` ~ a + g",
    ),
)
SCALE_FORMULAS = ("a", "log(a)", "b + g", "poly(a, 2)", "bs(a, df = 4)", "a*g", "day", "x", "1", "y", "(")
# The row count, and a function that overrides each named column.
_TABLE_SPECS = {
    "ordinary": (60, {}),
    "many rows": (6_000, {}),
    "no rows": (0, {}),
    "one row": (1, {}),
    "two rows": (2, {}),
    "three rows": (3, {}),
    "constant predictor": (30, {"a": lambda columns: columns["a"] * 0 + 0.1}),
    "constant response": (30, {"y": lambda columns: columns["y"] * 0 + 7}),
    "zeros": (30, dict.fromkeys("ay", lambda columns: columns["a"] * 0)),
    "perfect": (30, {"y": lambda columns: 2 * columns["a"] + 1}),
    "duplicates": (30, {"b": lambda columns: columns["a"]}),
    "huge": (30, {"a": lambda columns: columns["a"] * 1e150, "y": lambda columns: columns["y"] * 1e150}),
    "tiny": (30, {"a": lambda columns: columns["a"] * 1e-150, "y": lambda columns: columns["y"] * 1e-150}),
    "huge on tiny": (
        30,
        {"a": lambda columns: columns["a"] * 1e-150, "y": lambda columns: columns["y"] * 1e150},
    ),
    "offsets": (30, {"a": lambda columns: columns["a"] + 1.7e12, "y": lambda columns: columns["y"] + 1e12}),
    "gaps": (30, {"b": lambda columns: np.where(columns["b"] > 3, np.nan, columns["b"])}),
    "all missing": (30, {"c": lambda columns: columns["c"] * np.nan}),
    "yes or no": (30, {"y": lambda columns: 1.0 * (columns["y"] > np.median(columns["y"]))}),
    "5,000 categories": (5_500, {"g": lambda columns: np.arange(5_500) % 5_000.0}),
}
TABLE_NAMES = tuple(_TABLE_SPECS)


@cache
def make_table(name):
    row_count, overrides = _TABLE_SPECS[name]
    rng = np.random.default_rng(1)
    columns = {key: rng.uniform(1, 9, row_count) for key in ("a", "b", "c", LONG_NAME)}
    columns["y"] = 9 + columns["a"] - columns["b"] / 2 + rng.normal(size=row_count)
    columns["g"] = rng.integers(0, 3, row_count).astype(float)
    for key, override in overrides.items():
        columns[key] = override(columns)
    groups = columns.pop("g")
    levels = ("<i>one", LONG_NAME, "=two()", *(f"Ω{i}" for i in range(3, int(groups.max(initial=0)) + 1)))
    extra_columns = (
        Column("g", groups, ColumnKind.CATEGORY, levels),
        Column("day", 2e4 + np.arange(row_count) * 3, ColumnKind.DATE),
    )
    return Table(
        f"{name} {LONG_NAME}", (*extra_columns, *(Column(key, values) for key, values in columns.items()))
    )


def make_table_state(name, formula="y ~ a + b"):
    return create_state_from_table(
        ReadResult(make_table(name)), None, parse_formula(formula, make_table(name))
    )


# The tables on which every small model has a fit.
FITTABLE_TABLES = {
    name: make_table(name)
    for name in TABLE_NAMES
    if name not in ("no rows", "all missing", "5,000 categories")
}
