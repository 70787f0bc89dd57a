"""Formatted statistics that compare the guess with the best fit."""

from dataclasses import dataclass, replace
from decimal import Decimal

from core.estimators.methods.tuning import as_regularized
from core.util.text import MINUS, UNDEFINED, compute_square_without_overflow, format_number
from core.workspace.evaluation import Evaluation
from core.workspace.snapshot import Snapshot


@dataclass(frozen=True)
class Readout:
    name: str
    value: str
    best_value: str
    tooltip: str
    is_gap: bool = False


def build_guess_vs_best_fit_readouts(snapshot: Snapshot) -> list[Readout]:
    """Return the NLL, the RSS and R² (for Gaussian noise with no scale terms) and the gap to the best fit."""
    guess, best, fit = snapshot.guess, snapshot.best_fit_evaluation, snapshot.least_squares
    is_best_visible, max_log_likelihood = snapshot.state.display.best_fit, snapshot.analysis.log_likelihood
    estimate_prefix = "≈" * guess.is_nll_approximate
    # If the NLL is unbounded below, the σ in use is only a placeholder.
    nll = (
        UNDEFINED
        if max_log_likelihood is None and snapshot.state.guess is None
        else estimate_prefix + _format_statistic(guess.nll)
    )
    gap = guess.excess_nll_over_best_fit
    gap_text = (
        UNDEFINED
        if gap is None
        else (estimate_prefix or "+" * (gap > -5e-3)) + _format_statistic(gap * (abs(gap) > 5e-3))
    )
    gap_name, gap_tooltip = _get_nll_gap_name_and_tooltip(snapshot)
    fitted_response, response = fit.design.response.name, fit.design.model.response_name
    least_squares_readouts = [
        Readout(
            "RSS",
            _format_rss(guess),
            _format_rss(best) * is_best_visible,
            "The sum of the squared residuals.",
        ),
        Readout(
            "R²" if fit.design.has_intercept else "R², uncentred",
            _format_r_squared(guess.r_squared),
            _format_r_squared(
                fit.r_squared if snapshot.analysis.result.is_maximum_likelihood else best.r_squared
            )
            * is_best_visible,
            "The share of the variation that the model explains. Below 0, it does worse than a flat line.",
        ),
    ]
    return [
        Readout(
            "NLL",
            nll,
            ("none" if max_log_likelihood is None else _format_statistic(-max_log_likelihood))
            * is_best_visible,
            "Negative log-likelihood: the sum of −log p(y | x, θ) over the observations. Lower is better."
            + f" Here y is {fitted_response}, so it cannot be compared with an NLL of {response}."
            * (fitted_response != response)
            + " With ≈, it comes from a sample until you stop."
            * bool(not snapshot.analysis.result.has_quadratic_nll or guess.scale_slopes)
            + " With σ(x), the RSS and R² do not measure the fit." * bool(guess.scale_slopes),
        ),
        *least_squares_readouts * snapshot.analysis.has_closed_form_fit,
        Readout(gap_name, gap_text if is_best_visible else "?", "", gap_tooltip, is_gap=True),
    ]


def build_best_fit_only_readouts(snapshot: Snapshot) -> list[Readout]:
    """Return n and the best fit's statistics, with nothing to compare them with."""
    row_count = Readout("n", f"{snapshot.least_squares.n:,}", "", "The number of observations in the fit.")
    return [
        row_count,
        *(
            replace(readout, best_value="")
            for readout in build_guess_vs_best_fit_readouts(snapshot)
            if not readout.is_gap
        ),
    ]


def _get_nll_gap_name_and_tooltip(snapshot: Snapshot) -> tuple[str, str]:
    """Return the name and tooltip of the readout for the gap to the best fit."""
    if (regularized_fit := as_regularized(snapshot.analysis.result)) is None:
        return (
            "NLL above best fit",
            "How far your guess is from the maximum likelihood. At 0 you have found it.",
        )
    if regularized_fit.method.is_penalized:
        return "Penalised NLL above best", (
            "Your NLL above the best fit’s, plus what your slopes add to its penalty. "
            "At 0 you have found the best fit. The NLL alone can go lower."
        )
    return "NLL minus best fit’s", (
        f"The best fit is limited to the {regularized_fit.method.hyperparameter_name.lower()} that were "
        f"chosen for it. "
        "Your guess is not, so it can go below 0."
    )


def _format_rss(evaluation: Evaluation) -> str:
    return _format_statistic(compute_square_without_overflow(evaluation.residual_norm))


def _format_statistic(value: float | Decimal) -> str:
    return format_number(value, digits=3, decimals=1) if value else "0.0"


def _format_r_squared(value: float | None) -> str:
    if value is None or value < -9.99:
        return format_number(value, digits=3, decimals=0)
    return f"{round(value, 3) + 0.0:.3f}".replace("-", MINUS)
