"""The interface of every fit, independent of its estimator and noise family."""

from collections.abc import Container, Hashable
from typing import TYPE_CHECKING, Protocol

from core.estimators.fit.families.family import NoiseFamily
from core.model.coordinates import ExactVector
from core.util.arrays import Progress, Vector

if TYPE_CHECKING:
    from core.estimators.fit.result import Fit


class FitResult(Hashable, Protocol):
    """`Fit`, `RobustFit` and `RegularizedFit` implement it. An undefined statistic is None."""

    @property
    def supports_inference(self) -> bool:
        """Whether classical standard errors, tests, intervals and influence measures are valid."""

    @property
    def has_quadratic_nll(self) -> bool:
        """Whether the NLL of any β follows from the R factor in O(k²), with no pass over the rows."""

    @property
    def is_maximum_likelihood(self) -> bool:
        """Whether it has no penalty or selection, so that coefficients can be fixed."""

    @property
    def least_squares(self) -> Fit:
        """The least-squares fit with the same design and fixed coefficients. It holds the R factor."""

    @property
    def noise_distribution(self) -> NoiseFamily: ...

    @property
    def fitting_method_phrase(self) -> str:
        """The phrase that completes “Fitted …”."""

    @property
    def exact_coefficients(self) -> ExactVector:
        """β, with 0 for an aliased term."""

    @property
    def coefficients(self) -> Vector:
        """β, with NaN for an aliased term."""

    @property
    def exact_conditioned_coefficients(self) -> ExactVector:
        """γ, the coefficients in the design's conditioned basis."""

    @property
    def conditioned_coefficients(self) -> Vector:
        """`exact_conditioned_coefficients`, rounded to floats."""

    @property
    def sigma_mle(self) -> float:
        """The maximum-likelihood σ given β, unless σ was fixed. It is 0 if the likelihood is unbounded."""

    @property
    def residual_norm(self) -> float: ...

    @property
    def is_perfect(self) -> bool:
        """Whether every residual is 0, up to rounding."""

    @property
    def log_likelihood(self) -> float | None: ...

    @property
    def r_squared(self) -> float | None: ...

    @property
    def aic(self) -> float | None: ...

    @property
    def bic(self) -> float | None: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def aliased_terms(self) -> Container[str]:
        """The terms with no estimate, because they are linear combinations of others."""

    @property
    def dropped_terms(self) -> frozenset[str]:
        """The terms whose coefficients the estimator set to 0."""

    @property
    def retained_predictors_by_effect(self) -> tuple[str, ...]:
        """The predictors that selection retained, largest effect first. Empty if it dropped none."""

    def compute_penalty_minus_fit_penalty(self, coefficients: ExactVector, sigma: float) -> float:
        """Return the penalty of `coefficients` minus that of this fit, in units of the NLL at `sigma`."""

    def refit_with_fixed_parameters(
        self, least_squares: Fit, fixed_sigma: float | None, progress: Progress
    ) -> FitResult:
        """Return the fit given `fixed_sigma` and the fixed coefficients of `least_squares`."""


class MaximumLikelihoodDefaults:
    """The members of `FitResult` for a fit with no penalty or selection."""

    is_maximum_likelihood = True
    dropped_terms: frozenset[str] = frozenset()
    retained_predictors_by_effect: tuple[str, ...] = ()

    def compute_penalty_minus_fit_penalty(self, coefficients: ExactVector, sigma: float) -> float:
        return 0.0


AFTER_REGULARIZATION = "after shrinkage or selection"


def explain_missing_inference(result: FitResult, statistics: str) -> str:
    """Return a sentence on why `result`, which does not support inference, has none of `statistics`."""
    if result.is_maximum_likelihood:
        return f"{statistics} hold only for Gaussian noise."
    return f"{statistics} do not hold {AFTER_REGULARIZATION}."
