"""The input and the result that all assumption checks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.result import Fit
from core.model.expression import ColumnReference, format_expression
from core.statistics.diagnostics import classical
from core.statistics.diagnostics.diagnostic_results import (
    DiagnosticResults,
)
from core.statistics.diagnostics.influence import Influence
from core.statistics.diagnostics.remedies import Remedy, shorten_term_label
from core.statistics.diagnostics.violations import Verdict
from core.statistics.inference.summary_text import format_p_value
from core.util.text import format_count_with_noun, format_number

LINEARITY, CONSTANT_VARIANCE, NORMALITY = "Linearity", "Constant variance", "Normality"
INDEPENDENCE, INFLUENCE, COLLINEARITY = "Independence", "Influence", "Collinearity"
# The standard name of the test behind each check.
TEST_NAMES = {
    LINEARITY: "RESET",
    CONSTANT_VARIANCE: "Levene, White",
    NORMALITY: "Shapiro–Wilk",
    INDEPENDENCE: "Autocorrelation, ICC",
    INFLUENCE: "Cook’s distance",
    COLLINEARITY: "VIF",
}
# With fewer residual degrees of freedom, a test that finds nothing is no evidence.
SMALL_SAMPLE_DF = 20


@dataclass(frozen=True, eq=False)
class CheckContext:
    influence: Influence
    # The whole table, including the rows and columns that the model does not use.
    table: Table
    # The standard errors that the reported intervals use.
    errors: CovarianceOptions
    get_row_name: Callable[[int], str]
    results: DiagnosticResults

    @property
    def fit(self) -> Fit:
        return self.influence.fit

    @property
    def apart_from_outliers_prefix(self) -> str:
        """The start of a sentence, if `results` were computed without a group of outliers."""
        count = self.results.excluded_count
        return f"apart from {format_count_with_noun(count, 'outlier')}, " if count else ""


@dataclass(frozen=True, eq=False)
class AssumptionCheck:
    assumption: str
    verdict: Verdict
    message: str
    remedies: Sequence[Remedy] = ()
    # The formatted classical test statistic, computed from the unadjusted residuals.
    statistics_text: str = ""
    # Whether the variance is not constant, which no kind of standard error corrects in prediction intervals.
    affects_predictions: bool = False
    # Whether the finding is one that the residuals' autocorrelation function shows.
    is_visible_in_acf: bool = False


def build_passed_or_inconclusive_check(assumption: str, fit: Fit, text: str) -> AssumptionCheck:
    """Return the check that found no violation. It is inconclusive in a small sample."""
    if not isinstance(outcome := fit.design.model.outcome, ColumnReference):
        text = f"with {shorten_term_label(format_expression(outcome))}, {text}"
    text = text[0].upper() + text[1:]
    if fit.df_residual < SMALL_SAMPLE_DF:
        message = f"{text}, but {fit.n:,} observations are too few to tell."
        return AssumptionCheck(assumption, Verdict.INCONCLUSIVE, message)
    return AssumptionCheck(assumption, Verdict.HOLDS, f"{text}.")


def build_violation_check(
    assumption: str, verdict: Verdict, text: str, suggested_remedies: list[Remedy]
) -> AssumptionCheck:
    return AssumptionCheck(
        assumption,
        verdict,
        f"{text}{', perhaps by chance' * (verdict is Verdict.INCONCLUSIVE)}.",
        suggested_remedies,
    )


def format_statistic_and_p_value(test: classical.HypothesisTest) -> str:
    if test.p is None:
        return format_number(test.statistic)
    return f"{format_number(test.statistic)} (p {format_p_value(test.p)})"


def has_two_values(column: Column) -> bool:
    low, high = column.min_and_max
    return low < high and bool(np.all((column.values == low) | (column.values == high)))
