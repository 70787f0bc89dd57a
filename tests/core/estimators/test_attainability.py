"""Cross-validated fits whose best hyperparameter is extreme: precise data, and powers of years."""

import re

import numpy as np
import pytest
from numpy.polynomial import Chebyshev

from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.constraint import RegularizationPath
from core.estimators.methods.estimator_comparison import compare_estimators
from core.estimators.methods.method import Method, MethodKind
from core.estimators.methods.tuning import fit_regularized, get_or_compute_validation_curve
from core.io.export.scripts.plan import PRECISION_WARNING
from core.io.export.subject import ExportSubject
from core.io.export.writer import write_export
from core.util.errors import InputError
from core.workspace.analysis import compute_least_squares
from tests.core.io.test_export_scripts import LANGUAGES, assert_reproduced, run_script
from tests.core.support import assert_allclose, build_raw_design, make_state, run_cli

PENALIZED_KINDS = [MethodKind.RIDGE, MethodKind.LASSO]
KINDS = [*PENALIZED_KINDS, MethodKind.PCR, MethodKind.PLS]
YEARS = np.arange(1950.0, 2021)


def generate_curve(degree):
    """Return a response that no polynomial below `degree` fits, and its least-squares RSS."""
    y = 10 * Chebyshev.basis(degree, [1950, 2020])(YEARS) + np.random.default_rng(0).normal(size=len(YEARS))
    return y, np.sum((y - Chebyshev.fit(YEARS, y, degree)(YEARS)) ** 2)


@pytest.mark.parametrize("kind", PENALIZED_KINDS)
@pytest.mark.parametrize("noise", [1e-2, 1e-5])
def test_precise_data_is_not_shrunk_and_all_penalty_ranges_agree(kind, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X @ [1000, 500] + noise * rng.normal(size=200)
    fit = compute_least_squares(make_state(X, y))
    result = fit_regularized(fit, Method(kind), FoldScheme())
    assert_allclose(result.rss, np.linalg.lstsq(build_raw_design(X), y)[1][0], 2)
    hyperparameters, plotted = (
        get_or_compute_validation_curve(fit, Method(kind), FoldScheme()).hyperparameters,
        RegularizationPath.from_fit(fit, kind).penalties,
    )
    assert_allclose(result.hyperparameter_range, hyperparameters[[-1, 0]])
    assert_allclose(result.hyperparameter_range, plotted[[-1, 0]])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("degree", [2, 3, 4, 5, 6])
def test_a_polynomial_of_years_is_found(kind, degree):
    y, ols_rss = generate_curve(degree)
    result = fit_regularized(
        compute_least_squares(make_state(YEARS, y, degree=degree)), Method(kind), FoldScheme()
    )
    fitted = [float(sum(b * int(x) ** k for k, b in enumerate(result.exact_coefficients))) for x in YEARS]
    rss = np.sum((y - fitted) ** 2)
    assert rss < 1.05 * ols_rss
    assert_allclose(result.rss, rss, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_an_unattainable_curve_is_rejected_and_the_suggested_centering_works(kind, tmp_path):
    (y, ols_rss), path = generate_curve(8), tmp_path / "years.csv"
    np.savetxt(path, np.column_stack([YEARS, y]), delimiter=",", header="year,y", comments="")
    rejected = run_cli("fit", path, "--degree", 8, "--method", kind)
    assert (rejected.exit_code, rejected.stdout) == (2, "")
    centered = re.search(r"I\(year - 1985\)", rejected.stderr)[0]
    # The default folds of a series extrapolate, and so choose a larger penalty.
    options = "--method", kind, "--folds", "random", "--json"
    corrected = run_cli("fit", path, "--formula", f"y ~ poly({centered}, 8)", *options)
    assert corrected.json_output["rss"] < 1.05 * ols_rss


@pytest.mark.parametrize("kind", KINDS)
def test_unnecessary_powers_are_not_rejected(kind):
    y, ols_rss = generate_curve(2)
    fit = compute_least_squares(make_state(YEARS, y, degree=10))
    assert fit_regularized(fit, Method(kind), FoldScheme()).rss < 1.05 * ols_rss
    noise = np.random.default_rng(1).normal(size=len(YEARS))
    noise_fit = fit_regularized(
        compute_least_squares(make_state(YEARS, noise, degree=10)), Method(kind), FoldScheme()
    )
    assert noise_fit.rss > 0.8 * np.var(noise) * len(noise)


def test_the_comparison_continues_without_the_rejected_methods():
    fit = compute_least_squares(make_state(YEARS, generate_curve(8)[0], degree=8))
    with pytest.raises(InputError, match="nearly collinear"):
        fit_regularized(fit, Method(MethodKind.RIDGE), FoldScheme())
    comparison = compare_estimators(fit, FoldScheme())
    assert set(KINDS) <= {score.method.kind for score in comparison.scores if score.failure_reason}
    assert comparison.scores[1] in comparison.scores_tied_for_lowest_rmse


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("kind", KINDS)
def test_scripts_reproduce_a_cubic_of_years(kind, language, tmp_path):
    assert_reproduced(
        make_state(YEARS, generate_curve(3)[0], degree=3, method=Method(kind)), tmp_path, language, 1e-4
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_scripts_reproduce_the_lasso_on_a_quartic_of_years(language, tmp_path):
    state = make_state(YEARS, generate_curve(4)[0], degree=4, method=Method(MethodKind.LASSO))
    assert_reproduced(state, tmp_path, language, 1e-6)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(("degree", "digits"), [(5, 4), (6, 2)])
def test_lasso_scripts_lose_only_the_digits_that_the_powers_lack(degree, digits, language, tmp_path):
    state = make_state(YEARS, generate_curve(degree)[0], degree=degree, method=Method(MethodKind.LASSO))
    assert_allclose(
        run_script(write_export(state, tmp_path / f"fit{language}").paths[0])[0],
        ExportSubject.from_state(state).coefficients,
        digits,
    )


@pytest.mark.parametrize("kind", KINDS)
def test_scripts_warn_of_insufficient_precision(kind, tmp_path):
    state = make_state(YEARS, generate_curve(6)[0], degree=8, method=Method(kind))
    assert PRECISION_WARNING in write_export(state, tmp_path / "fit.py").note
