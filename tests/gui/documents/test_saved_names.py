"""Names stored in saved files. These lists are append-only: a renamed value needs a migration."""

import pytest

from core.data.table import ColumnKind
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.noise import NOISE_FAMILIES
from core.estimators.methods.method import Method, MethodKind
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.options import OPTIONS
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Cue, DataOrigin, Footer, ResidualStyle
from gui.panels.measurement_panel import EXPERIMENT_SLIDER_SPECS
from gui.plotting.view_registry import VIEWS
from gui.presentation.sliders import build_available_slider_labels
from gui.store.layouts import LAYOUTS

RIDGE_SNAPSHOT = build_snapshot(
    create_example_state("textbook", ModelOptions(method=Method(MethodKind.RIDGE, 1.0)))
)
SAVED_NAMES = [
    (
        LAYOUTS,
        "Overview Derivation Landscape Descent Geometry Samples Effects Predict Diagnose Models Collinearity "
        "Shrinkage Bayes Subsets Components Methods Measurements",
    ),
    (
        VIEWS,
        "density plane residuals table landscape profile descent derivation geometry samples estimates "
        "coverage variance coefficients added-variable correlation profiler predictions observed checks "
        "residual-plot qq scale-location leverage basis complexity comparison trough wobble spectrum "
        "paths penalty-error constraint beliefs posterior-lines predictive subset-map subset-error "
        "component-error loadings methods measurement-positions measurement-likelihood hidden-picture "
        "picture-error line-up",
    ),
    (Cue, "guess residuals squares reveal fit sweep resample lift line height descend jump sample samples"),
    (Cue, "simulate identify measure"),
    (
        EXPERIMENT_SLIDER_SPECS,
        "line-measurements line-sigma picture-measurements picture-sigma picture-penalty",
    ),
    (Footer, "none model rss nll"),
    (DataOrigin, "Generated Example File Pasted Drawn"),
    (ResidualStyle, "segments squares hidden"),
    (ColumnKind, "number date category label"),
    (CovarianceKind, "classical hc1 hc3 newey-west cluster"),
    (NOISE_FAMILIES, "gaussian laplace student-t"),
    (MethodKind, "ols ridge lasso subset pcr pls"),
    (
        build_available_slider_labels(RIDGE_SNAPSHOT),
        "(Noise) @degree @method @walk @slice @rows @sigma @curvature @fan @tails @skew @outliers "
        "@autocorrelation @correlation",
    ),
]
OPTION_KEYS = (
    "points only, in row order, bands, lift, shortest stem, derivation lines, descent.standardised, "
    "descent.raw rate, descent.standardised rate, landscape.scale, landscape.across, landscape.up, "
    "landscape.refit, landscape.rss, landscape.bowl, profile.parameter, geometry centred, samples, "
    "bootstrap, sample drawn singly, coefficient, residuals against, folds, folds.contiguous, "
    "folds.shown, complexity.varies, comparison.shared, trough.first, trough.second, "
    "constraint.across, constraint.up, rows fed in, belief across, belief up, subsets.strategy, "
    "loadings.shown, methods.holds_out, methods.raw, series clock, estimates across, likelihood.height, "
    "estimates up, coverage of, colour by, simulation.shown, simulation.number, line-up.deal, "
    "line-up.residuals, line-up.answered, line-up.choice, line-up.revealed, measurements.picture, "
    "line.positions, line.sigma, line.repetitions, picture.measurements, picture.sigma, picture.ridge, "
    "picture.penalty, picture.truth"
)


@pytest.mark.parametrize(("known", "saved"), SAVED_NAMES)
def test_every_saved_name_is_still_known(known, saved):
    assert set(saved.split()) <= set(map(str, known))


def test_every_saved_option_is_still_declared():
    assert set(OPTION_KEYS.split(", ")) <= OPTIONS.keys()


def test_coefficients_keep_the_names_that_guesses_and_locks_are_saved_under():
    formula = "body_mass_g ~ poly(year, 2)*sex + bs(bill_depth_mm, df=3) + bumps(bill_length_mm, 2)"
    formula += " + I(flipper_length_mm/2) + log(flipper_length_mm)"
    assert compute_least_squares(create_example_state("penguins", ModelOptions(formula=formula))).terms == (
        *("(Intercept)", "year", "year^2", "sex[male]"),
        *("bs(bill_depth_mm, 3)[1]", "bs(bill_depth_mm, 3)[2]", "bs(bill_depth_mm, 3)[3]"),
        *("bumps(bill_length_mm, 2)[1]", "bumps(bill_length_mm, 2)[2]"),
        *("flipper_length_mm/2", "log(flipper_length_mm)", "year:sex[male]", "year^2:sex[male]"),
    )
