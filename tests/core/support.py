"""Test helpers for the core, and an exact oracle that shares no code with it."""

import contextlib
import io
import json
from dataclasses import dataclass, replace

import mpmath
import numpy as np
from hypothesis import strategies

import main
from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, Table
from core.workspace import parameter_edits
from core.workspace.initial_state import ModelOptions, create_state_from_table
from core.workspace.snapshot import build_snapshot

seeds = strategies.integers(0, 2**32 - 1)


def assert_allclose(actual, expected, digits=9, atol=0.0):
    """Assert agreement to `digits` significant digits, or within `atol`. None and NaN match each other."""
    actual, expected = (np.asarray(values, dtype=float) for values in (actual, expected))
    assert actual.shape == expected.shape or not expected.shape
    np.testing.assert_allclose(actual, expected, rtol=10.0**-digits, atol=atol)


def generate_data(seed=0, row_count=30, predictor_count=3):
    """Return X and y, with correlated predictors that are not centred."""
    rng = np.random.default_rng(seed)
    X = (
        rng.normal(size=(row_count, predictor_count))
        + rng.normal(size=(row_count, 1))
        + rng.uniform(-5, 5, predictor_count)
    )
    return X, 2 + X @ rng.uniform(1, 3, predictor_count) + rng.normal(size=row_count)


def generate_data_with_outliers(row_count, predictor_count, seed=0):
    """Return X, y and an inlier mask. A tenth of the rows form a cluster of high-leverage outliers."""
    rng = np.random.default_rng(seed)
    X, is_inlier = (
        rng.normal(size=(row_count, predictor_count)),
        rng.permutation(row_count) >= row_count // 10,
    )
    y = 3 * X.sum(axis=1) + rng.normal(size=row_count) / 4
    X[~is_inlier] += 20
    y[~is_inlier] -= 60
    return X, y, is_inlier


def build_raw_design(X, degree=1, intercept=True):
    """Return the design matrix: the intercept, then each column of `X` with its powers ascending."""
    columns = [x**power for x in X.reshape(len(X), -1).T for power in range(1, degree + 1)]
    return np.column_stack([np.ones(len(X), dtype=int)] * intercept + columns)


@dataclass
class ExactFit:
    coefficients: list[float]
    standard_errors: list[float]
    sigma: float


def fit_exactly(X, y, degree=1, intercept=True):
    """Solve the normal equations in 400 digits, where squaring the condition number is harmless."""
    with mpmath.workdps(400):
        to_mpf = np.vectorize(lambda value: mpmath.mpf(float(value)), otypes=[object])
        design, y = build_raw_design(to_mpf(X), degree, intercept), to_mpf(y)
        scales = np.abs(design).max(axis=0) + mpmath.mpf(0)
        design = design / scales
        inverse = np.array((mpmath.matrix((design.T @ design).tolist()) ** -1).tolist())
        beta = inverse @ (design.T @ y)
        residuals = y - design @ beta
        sigma = mpmath.sqrt(residuals @ residuals / (len(y) - len(beta)))
        errors = [sigma * mpmath.sqrt(entry) for entry in inverse.diagonal()] / scales
        return ExactFit([*map(float, beta / scales)], [*map(float, errors)], float(sigma))


def assert_same_fit(fit, expected, digits):
    for statistic in ("coefficients", "standard_errors", "sigma"):
        assert_allclose(getattr(fit, statistic), getattr(expected, statistic), digits)


def make_state(X, y, **options):
    """Return the `State` of a table with the columns x1, x2, … and y."""
    columns = [Column(f"x{j}", np.array(x, float)) for j, x in enumerate(np.atleast_2d(X.T), 1)]
    table = Table("table", (*columns, Column("y", np.array(y, float))))
    names = tuple(column.name for column in columns)
    return create_state_from_table(
        ReadResult(table, DEFAULT_READ_OPTIONS), None, ModelOptions(response="y", predictors=names, **options)
    )


def with_guess(snapshot, guess):
    return build_snapshot(replace(snapshot.state, guess=guess))


def make_random_guess_snapshot(state, seed=0):
    snapshot = build_snapshot(state)
    return with_guess(snapshot, parameter_edits.generate_random_guess(snapshot, np.random.default_rng(seed)))


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json_output(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout, parse_constant=_reject_json_constant)


def run_cli(*arguments):
    """Run the command line with `arguments` in this process, and return its exit code and output."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = main.main([str(argument) for argument in arguments])
    return CommandResult(code, out.getvalue(), err.getvalue())


def fit_file(path, response, predictors, degree=1, intercept=True):
    model = ["--response", response, "--predictors", *predictors, "--degree", degree]
    return run_cli("fit", path, "--json", *model, *["--no-intercept"] * (not intercept))


def _reject_json_constant(constant):
    raise AssertionError(f"{constant} is not JSON")
