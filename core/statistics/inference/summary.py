"""The statistics of the coefficient table, shared by the window and the command line."""

from dataclasses import dataclass

import numpy as np

from core.estimators.fit.covariance import Covariance, CovarianceKind
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import Fit
from core.model.terms import Term, format_term_in_formula_syntax
from core.statistics.inference import columns, hypotheses
from core.statistics.inference.hypotheses import FTest, LikelihoodRatioTest, TermTest
from core.statistics.inference.scale_inference import ScaleInference
from core.util.arrays import Matrix, Progress, Vector, ignore_progress


@dataclass(frozen=True, eq=False)
class InferenceSummary:
    """The tests and intervals of a fit. An undefined statistic is None, or NaN inside an array."""

    covariance: Covariance
    # The fit with no fixed coefficients.
    unconstrained_fit: Fit
    t: Vector
    p: Vector
    intervals: Matrix
    # Computed from `unconstrained_fit`, so that a fixed value can be compared with its interval.
    likelihood_intervals: Matrix
    overall_test: FTest | None
    term_tests: dict[Term, TermTest]
    likelihood_ratio: LikelihoodRatioTest | None
    # Why robust errors give no `overall_test`, as a clause.
    overall_test_undefined_reason: str = ""
    # None if σ is constant.
    scale: ScaleInference | None = None

    @classmethod
    def from_covariance(
        cls, unconstrained_fit: Fit, covariance: Covariance, progress: Progress = ignore_progress
    ) -> InferenceSummary:
        overall_test, is_withheld = hypotheses.compute_overall_f_test(covariance), covariance.is_withheld
        return cls(
            covariance,
            unconstrained_fit,
            *covariance.compute_t_tests(),
            covariance.compute_confidence_intervals(),
            hypotheses.compute_likelihood_ratio_intervals(unconstrained_fit) * (np.nan if is_withheld else 1),
            overall_test if isinstance(overall_test, FTest) else None,
            hypotheses.compute_type_ii_joint_f_tests(covariance, progress),
            None
            if is_withheld
            else hypotheses.compute_likelihood_ratio_test(unconstrained_fit, covariance.fit),
            "" if isinstance(overall_test, FTest) else overall_test,
            ScaleInference.from_covariance(covariance, lambda _: progress(1)),
        )

    @property
    def fit(self) -> Fit:
        return self.covariance.fit

    @property
    def standard_error_kind_name(self) -> str:
        covariance = self.covariance
        return "none" if covariance.is_withheld else covariance.options.format_estimator_name(self.fit.n)

    @property
    def likelihood_ratio_caveat(self) -> str:
        is_robust = self.covariance.options.kind is not CovarianceKind.CLASSICAL
        assumption = "independent normal" if self.scale else "i.i.d."
        text = f"The likelihood ratio assumes {assumption} noise, whichever errors are chosen."
        has_test = self.likelihood_ratio or (self.scale and self.scale.constant_sigma_test)
        return text if is_robust and has_test else ""

    @property
    def warnings(self) -> tuple[str, ...]:
        reasons = {
            "the whole model": self.overall_test_undefined_reason,
            **{
                f"“{format_term_in_formula_syntax(term)}”": joint.undefined_reason
                for term, joint in self.term_tests.items()
            },
        }
        return (
            *self.fit.warnings,
            *self.covariance.caveats,
            *(f"There is no F test of {name}: {reason}." for name, reason in reasons.items() if reason),
            *filter(None, [self.likelihood_ratio_caveat]),
        )


@dataclass(frozen=True, eq=False)
class EffectsSummary:
    """An inference summary, plus the standardising factors and VIFs that compare columns."""

    summary: InferenceSummary
    # Multiplying a coefficient by its factor gives the standardised coefficient.
    standardizing_factors: Vector
    vifs: dict[Term, float]

    @classmethod
    def from_covariance(
        cls, unconstrained_fit: Fit, covariance: Covariance, progress: Progress = ignore_progress
    ) -> EffectsSummary:
        fit = covariance.fit
        raw_r_factor = columns.compute_raw_r_factor(fit, lambda fraction: progress(fraction / 3))
        return cls(
            InferenceSummary.from_covariance(
                unconstrained_fit, covariance, lambda fraction: progress((1 + fraction) / 3)
            ),
            columns.compute_standardizing_factors(fit, raw_r_factor),
            columns.compute_vifs(fit, raw_r_factor, lambda fraction: progress((2 + fraction) / 3)),
        )


def get_least_squares_fit(source: InferenceSummary | Covariance | FitResult) -> Fit:
    return source.fit if isinstance(source, InferenceSummary | Covariance) else source.least_squares
