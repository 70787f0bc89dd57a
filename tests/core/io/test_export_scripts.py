"""Exported scripts are executed, and must reproduce Plumbline's results from their data file."""

import ast
import csv
import re
import runpy
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from scipy import stats

from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method, MethodKind
from core.io.export.subject import ExportSubject
from core.io.export.writer import write_export
from core.io.report.source import compute_inference_summary_or_fit
from core.model.design import SIGMA
from core.model.expression import ColumnReference
from core.model.spec import Model
from core.model.terms import Factor, Polynomial, build_polynomial_term
from core.util.errors import Cancelled, InputError
from core.workspace.changes import (
    with_appended_rows,
    with_edited_cells,
    with_rows_deleted,
    with_rows_excluded,
)
from core.workspace.initial_state import ModelOptions
from core.workspace.state import DataOrigin, DataSource, Parameters, State
from tests.core.support import generate_data_with_outliers, make_state

HC3, NEWEY_WEST = CovarianceOptions(CovarianceKind.HC3), CovarianceOptions(CovarianceKind.NEWEY_WEST)
HC1 = CovarianceOptions(CovarianceKind.HC1)
BY_TEXT, BY_NUMBER = (
    CovarianceOptions(CovarianceKind.CLUSTER, cluster_column=name) for name in ("g", "batch")
)
LAPLACE, STUDENT = Noise("laplace"), Noise("student-t", 3)
LANGUAGES = [
    ".py",
    pytest.param(".R", marks=pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")),
]
SPECIAL_NAMES = [
    "=cmd()",
    "<b>x",
    "a_b%",
    '"); quit("',
    "a\nb",
    "a b",
    "c\\",
    'd\\"',
    "e|f",
    "体重",
    "NA",
    "'=cmd()",
]
R_REPORT = """
source("fit.R")
if (exists("rss")) estimates <- rss
if (!exists("estimates")) { estimates <- coef(fit); errors <- sqrt(diag(vcov(fit))) }
cat("\\n", sprintf("%.17g", estimates), "\\n", if (exists("errors")) sprintf("%.17g", errors), "\\n")
"""


@cache
def build_table():
    rng, n = np.random.default_rng(3), 61
    a, b, c = rng.uniform(1, 5, n), rng.normal(size=n), rng.normal(size=n)
    g, year = rng.integers(0, 3, n).astype(float), rng.uniform(1990, 2020, n)
    y = 30 + 2 * a - b + g + a * b / 2 + np.sin(year / 5) + rng.standard_t(4, n)
    numbers = {
        **{"y": y, "a": a, "b": b, "c": c, "year": year, "twice": 2 * a - b, "flat": np.full(n, 0.1)},
        **{"k": rng.choice([-1.5, 4, 10], n), "w": np.where(np.arange(n) == 7, 0, rng.uniform(0.5, 3, n))},
        **{"gap": np.where(np.arange(n) % 9, c, np.nan), "big": rng.integers(1e9, 2e9, n).astype(float)},
        **{"tiny": y * 1e-12, "ties": np.maximum(b, 0), "lone": (np.arange(n) == 5) * 1.0},
    }
    columns = [Column(name, values) for name, values in numbers.items()]
    columns.append(Column("g", g, ColumnKind.CATEGORY, ("north", "East", "007")))
    columns.append(Column("h", rng.integers(0, 2, n).astype(float), ColumnKind.CATEGORY, ("true", "false")))
    columns.append(Column("batch", np.where(np.arange(n) % 13, np.arange(n) // 5 * 0.5, np.nan)))
    columns.append(Column("day", 19_000 + np.arange(n) + 0.25, ColumnKind.DATE))
    return Table("trial", tuple(columns))


def build_state(formula, **options):
    choices = ModelOptions(formula=formula, **options)
    return choices.apply_fit_options_to_state(
        State(DataSource(build_table(), DataOrigin.PASTED, "trial"), choices.build_model(build_table()))
    )


def run_script(path):
    """Run the script at `path`, and return its estimates and any standard errors."""
    if path.suffix == ".R":
        process = subprocess.run(
            ["Rscript", "-"], input=R_REPORT, cwd=path.parent, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return [np.array(line.split(), float) for line in process.stdout.split("\n")[-3:-1]]
    namespace = runpy.run_path(str(path))
    if "raw" in namespace:
        return namespace["raw"].effect, np.ravel(namespace["raw"].sd)
    if "fit" in namespace:
        return namespace["fit"].params.to_numpy(), namespace["fit"].bse.to_numpy()
    return np.ravel(namespace["rss"] if "rss" in namespace else namespace["estimates"]), np.empty(0)


def assert_reproduced(state, output_directory, language, tolerance=1e-7):
    result = write_export(state, output_directory / f"fit{language}")
    estimates, errors = run_script(result.paths[0])
    subject = ExportSubject.from_state(state)
    fit, expected = subject.least_squares_fit_given_locks, subject.coefficients
    is_free = np.isfinite(expected) & [term not in fit.fixed_coefficients for term in fit.terms]
    if not subject.result.is_maximum_likelihood:
        estimates, is_free = estimates[estimates != 0], expected != 0
    np.testing.assert_allclose(estimates, expected[is_free], tolerance)
    expected_errors = compute_covariance(fit, state.covariance_options).standard_errors[is_free]
    if not subject.result.supports_inference or np.isnan(expected_errors).all():
        assert not len(errors)
    else:
        np.testing.assert_allclose(errors, expected_errors, tolerance)
    assert not result.note


LEAST_SQUARES_CASES = [
    ("y ~ 1", {}),
    ("y ~ a*b + poly(c, 3)", {}),
    (
        "log(y) ~ sqrt(a) + I(-b^2/(a + 1)) + log(a, 3):abs(c) + I(2^-c) + sin(pi*a)",
        {"covariance_options": HC3},
    ),
    ("I(y/a - b) ~ bs(a, df = 5) + bumps(log(year), 4)", {"weights": "1/a^2"}),
    ("y ~ bs(a, df = 4, degree = 2) + gap", {"weights": "w", "covariance_options": NEWEY_WEST}),
    ("y ~ bs(ties, df = 5) + a - gap", {}),
    ('y ~ relevel(g, ref = "north")*a + factor(k)', {"weights": "w", "covariance_options": HC3}),
    ("y ~ g:h + a:g - 1", {}),
    ("y ~ g*h + poly(a, 2):h", {"covariance_options": CovarianceOptions(CovarianceKind.NEWEY_WEST, 0)}),
    ("y ~ factor(k) + k:a", {}),
    ("y ~ bs(c, df = 4):h + h", {}),
    ("y ~ day", {"covariance_options": CovarianceOptions(CovarianceKind.NEWEY_WEST, 7)}),
    ("y ~ poly(day, 3)*h", {"covariance_options": HC3}),
    ("y ~ poly(year, 6) + a", {"weights": "w"}),
    ("tiny ~ big + big:k + I(big*big)", {}),
    ("y ~ a + b + twice + flat + c", {"covariance_options": HC3}),
    ("y ~ a + b + twice", {"fixed_values": (("a", 1),)}),
    (
        "y ~ a + b + g",
        {
            "fixed_values": (("Intercept", 28), ("g[north]", -1)),
            "weights": "w",
            "covariance_options": NEWEY_WEST,
        },
    ),
    ("y ~ poly(year, 3) + a", {"fixed_values": (("a", 2),)}),
    ("y ~ a + g", {"covariance_options": HC1, "weights": "w"}),
    ("y ~ a + g", {"covariance_options": BY_NUMBER, "weights": "w"}),
    ("y ~ a + b + c", {"covariance_options": BY_TEXT}),
    ("y ~ poly(day, 3) + a", {"covariance_options": BY_NUMBER, "fixed_values": (("a", 2),)}),
    ("y ~ a + lone", {"covariance_options": HC3}),
    ("y ~ poly(a, 7) + bumps(a, 4)", {"covariance_options": HC3, "weights": "w"}),
]
ROBUST_CASES = [
    ("y ~ a + b", {"noise": LAPLACE}),
    ("tiny ~ a + b + twice + poly(year, 3)", {"noise": LAPLACE, "weights": "w", "fixed_values": (("b", 0),)}),
    ("y ~ poly(year, 3) + h - 1", {"noise": LAPLACE, "weights": "w"}),
    ("y ~ a*b + g", {"noise": STUDENT}),
    ("tiny ~ poly(day, 2) + a + b", {"noise": STUDENT, "weights": "w", "fixed_values": (("b", 0),)}),
]
REGULARIZED_CASES = [
    (formula, {"method": Method(kind, hyperparameter), "weights": weights})
    for kind, explicit_value in zip(list(MethodKind)[1:], (3.5, 0.02, 2, 4, 3), strict=True)
    for formula, hyperparameter, weights in (
        ("y ~ a*b + c + g + flat", None, None),
        ("y ~ poly(a, 4) + b + g + day", explicit_value, "w"),
        ("tiny ~ a + b", 0, None),
    )
]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(("formula", "options"), LEAST_SQUARES_CASES + ROBUST_CASES + REGULARIZED_CASES)
def test_a_script_reproduces_the_fit(formula, options, language, tmp_path):
    assert_reproduced(build_state(formula, **options), tmp_path, language)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_script_uses_the_edited_data(language, tmp_path):
    state = with_edited_cells(build_state("y ~ bs(a, df = 4) + g"), 3, {"y": 50.0, "g": "typed"})
    state = with_appended_rows(state, [{"y": 31.0, "a": 9.0, "g": "typed"}, {"y": 2.0}])
    assert_reproduced(with_rows_deleted(with_rows_excluded(state, [0, 1]), [9]), tmp_path, language)


@pytest.mark.parametrize("language", LANGUAGES)
def test_student_noise_with_a_locked_scale(language, tmp_path):
    unlocked_state = build_state("y ~ a + b", noise=STUDENT)
    state = replace(unlocked_state, guess=Parameters({}, 0.4), locks=frozenset([SIGMA]))
    assert not np.allclose(
        ExportSubject.from_state(state).coefficients,
        ExportSubject.from_state(unlocked_state).coefficients,
        1e-3,
    )
    assert_reproduced(state, tmp_path, language)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("offset", [0, 2000])
def test_a_script_reaches_the_global_optimum_despite_outliers(offset, language, tmp_path):
    X, y, _ = generate_data_with_outliers(60, 1)
    assert_reproduced(make_state(X + offset, y, noise=Noise("student-t", 1)), tmp_path, language)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("formula", ["y ~ g*h", "y ~ poly(year, 3) + g + lone"])
def test_tied_laplace_fits_are_equally_good(formula, language, tmp_path):
    state = build_state(formula, noise=LAPLACE)
    estimates, _ = run_script(write_export(state, tmp_path / f"fit{language}").paths[0])
    design = ExportSubject.from_state(state).design
    conditioned_coefficients = np.array(
        design.conditioned_to_raw_map.to_conditioned_coefficients([*map(Fraction, estimates)]), float
    )
    residuals = design.build_weighted_xy_block(slice(None)) @ np.append(-conditioned_coefficients, 1)
    assert np.abs(residuals).mean() == pytest.approx(ExportSubject.from_state(state).result.sigma_mle, 1e-9)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_script_computes_the_rss_of_a_guess(language, tmp_path):
    state = replace(
        build_state("y ~ a", weights="w"), guess=Parameters({"(Intercept)": 30, "a": Fraction(5, 2)}, 1)
    )
    y, a, w = (build_table().get_column(name).values for name in "yaw")
    rss, _ = run_script(write_export(state, tmp_path / f"fit{language}", use_guess=True).paths[0])
    assert rss == pytest.approx(w @ (y - 30 - 2.5 * a) ** 2, 1e-12)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_script_reads_its_numbers_from_the_data(language, tmp_path):
    script_path, data_path = write_export(build_state("y ~ a"), tmp_path / f"fit{language}").paths
    data_path.write_text("row,y,a\n1,1,0\n2,3,1\n3,2,2\n4,4,3\n")
    assert run_script(script_path)[0] == pytest.approx([1.3, 0.8])


def test_precision_loss_is_reported(tmp_path):
    result = write_export(build_state("y ~ poly(year, 6, raw = TRUE) - 1"), tmp_path / "fit.py")
    assert "may differ" in result.note
    assert "nearly dependent" in result.paths[0].read_text(encoding="utf-8")


def test_a_simple_model_uses_a_formula_in_r(tmp_path):
    write_export(build_state("log(y) ~ a*g + bs(b, df = 4)", weights="a"), tmp_path / "fit.R")
    expected = "lm(log(y) ~ a + g + bs(b, df = 4) + a:g, data = data, weights = a)"
    assert expected in (tmp_path / "fit.R").read_text(encoding="utf-8")


names = st.one_of(
    st.sampled_from(SPECIAL_NAMES), st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)
)


@pytest.mark.parametrize("language", LANGUAGES)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(names.map(str.strip).filter(bool), min_size=3, max_size=3, unique_by=str.casefold),
    st.lists(names, min_size=2, max_size=5, unique=True),
    names,
    st.booleans(),
)
@example(SPECIAL_NAMES[:3], SPECIAL_NAMES, "coding: rot13\nquit()", False)
@example(SPECIAL_NAMES[3:6], SPECIAL_NAMES[::-1], '"""\rquit()', True)
@example(["row", "if", "体重"], [" a", "a", "1.0", "1", "\\"], "x", True)
def test_any_name_is_escaped(language, tmp_path_factory, columns, levels, title, has_fixed_coefficient):
    rng, n, (y, x, g) = np.random.default_rng(0), 6 * len(levels), columns
    codes = Column(g, np.arange(n) % len(levels) * 1.0, ColumnKind.CATEGORY, tuple(levels))
    data = Table(title, (Column(y, rng.normal(size=n)), Column(x, rng.normal(size=n)), codes))
    category = Factor(ColumnReference(g), levels[0].replace("−", "-"))
    state = State(
        DataSource(data, DataOrigin.PASTED, title),
        Model(
            ColumnReference(y),
            (build_polynomial_term(x), (category,), (Polynomial(ColumnReference(x)), category)),
        ),
    )
    if has_fixed_coefficient:
        term = ExportSubject.from_state(state).least_squares_fit_given_locks.terms[2]
        state = replace(state, guess=Parameters({term: Fraction(1)}, 1), locks=frozenset([term]))
    output_directory = tmp_path_factory.mktemp("names")
    assert_reproduced(state, output_directory, language)
    with (output_directory / "fit-data.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in (*header, *(row[3] for row in rows)))
    if language == ".py":
        tree = ast.parse((output_directory / "fit.py").read_bytes())
        assert not {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & {"quit", "cmd"}


def test_the_data_file_replaces_nothing(tmp_path):
    (tmp_path / "fit-data.csv").write_text("mine")
    (tmp_path / "fit-data-2.csv").symlink_to(tmp_path / "nowhere")
    script_path, data_path = write_export(build_state("y ~ a"), tmp_path / "fit.py").paths
    assert (data_path.name, (tmp_path / "fit-data.csv").read_text(encoding="utf-8")) == (
        "fit-data-3.csv",
        "mine",
    )
    assert '"fit-data-3.csv"' in script_path.read_text(encoding="utf-8")
    assert write_export(build_state("y ~ a"), script_path).paths[1] == data_path
    original_bytes = data_path.read_bytes()
    assert write_export(build_state("y ~ b"), script_path).paths[1].name == "fit-data-4.csv"
    assert data_path.read_bytes() == original_bytes


def test_a_script_that_is_not_saved_leaves_no_data(tmp_path):
    def cancel(fraction):
        if any(tmp_path.iterdir()):
            raise Cancelled

    with pytest.raises(Cancelled):
        write_export(build_state("y ~ a"), tmp_path / "fit.py", progress=cancel)
    (tmp_path / "fit.py").mkdir()
    with pytest.raises(InputError, match=r"fit\.py"):
        write_export(build_state("y ~ a"), tmp_path / "fit.py")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.py"]


@pytest.mark.parametrize("suffix", LANGUAGES)
@pytest.mark.parametrize(
    ("formula", "scale_formula", "options"),
    [
        ("y ~ a + b", "~ log(a) + g", {"weights": "w"}),
        ("y ~ poly(year, 3)", "~ bs(a, df = 3) + b + twice + a", {"fixed_values": (("year^3", 0),)}),
        ("y ~ poly(year, 3) + a", "~ year", {"covariance_options": BY_NUMBER}),
    ],
)
def test_a_script_finds_the_joint_fit_from_constant_sigma(tmp_path, suffix, formula, scale_formula, options):
    state, path = build_state(formula, scale_formula=scale_formula, **options), tmp_path / f"fit{suffix}"
    write_export(state, path, None, False)
    source, count = re.subn(r"(?m)^(gamma (=|<-) .*)$", r"\1 * 0", path.read_text())
    if suffix == ".R":  # The script reuses the names of γ's results for those of β.
        table = "print(cbind(estimate = estimates, std.error = errors))"
        source = source.replace(table, "scale_errors <- errors")
        source += "estimates <- c(estimates, gamma); errors <- c(errors, scale_errors)\n"
    path.write_text(source)
    estimates, errors = run_script(path)
    if suffix == ".py":
        namespace = runpy.run_path(str(path))
        estimates, errors = (
            np.append(estimates, namespace["gamma"]),
            np.append(errors, namespace["scale_errors"]),
        )
    summary = compute_inference_summary_or_fit(state)
    expected_errors = np.append(summary.covariance.standard_errors, summary.scale.standard_errors)
    expected = np.append(summary.fit.coefficients, summary.fit.scale_coefficients)
    is_estimated = ~np.isnan(expected_errors)
    assert count == 1
    assert errors == pytest.approx(expected_errors[is_estimated], rel=1e-5)
    assert (estimates - expected[is_estimated]) / errors == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_the_script_of_a_guess_with_scale_terms_prints_its_likelihood(tmp_path, suffix, capsys):
    values = {"(Intercept)": Fraction(30), "a": Fraction(2), "(Noise):b": Fraction(1, 4)}
    state = replace(build_state("y ~ a", scale_formula="~ b"), guess=Parameters(values, 3.0))
    write_export(state, path := tmp_path / f"fit{suffix}", None, True)
    if suffix == ".R":
        print(subprocess.check_output(["Rscript", path.name], cwd=tmp_path, text=True))
    else:
        runpy.run_path(str(path))
    y, a, b = (build_table().get_column(name).values for name in "yab")
    expected = stats.norm.logpdf(y, 30 + 2 * a, 3 * np.exp((b - b.mean()) / 4)).sum()
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(expected)
