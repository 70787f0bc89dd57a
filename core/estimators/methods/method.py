"""The registry of estimators, and the State's choice among them."""

from dataclasses import dataclass
from enum import StrEnum

from core.estimators.methods.components import Pcr, Pls
from core.estimators.methods.estimator import Estimator, LeastSquares, PathEstimator, PenalizedEstimator
from core.estimators.methods.lasso import Lasso
from core.estimators.methods.ridge import Ridge
from core.estimators.methods.subset import Subset
from core.util.errors import InputError

# By `kind`, in the order of the method panel.
ESTIMATORS: dict[str, Estimator] = {
    estimator.kind: estimator for estimator in (LeastSquares(), Ridge(), Lasso(), Subset(), Pcr(), Pls())
}


class MethodKind(StrEnum):
    """Keys of `ESTIMATORS`, for the pages that explain one particular estimator. A new one needs none."""

    OLS = LeastSquares.kind
    RIDGE = Ridge.kind
    LASSO = Lasso.kind
    SUBSET = Subset.kind
    PCR = Pcr.kind
    PLS = Pls.kind


@dataclass(frozen=True)
class Method:
    # A key of `ESTIMATORS`.
    kind: str = MethodKind.OLS
    # λ, or the number of terms or components. With None, cross-validation chooses.
    hyperparameter: float | None = None

    def __post_init__(self) -> None:
        if self.hyperparameter is None:
            return
        if self.is_penalized and not 0 <= self.hyperparameter < 1e300:
            raise InputError(f"The penalty must be 0 or more, not {self.hyperparameter:g}.")
        if not self.is_penalized and not (
            self.hyperparameter >= 0 and float(self.hyperparameter).is_integer()
        ):
            raise InputError(f"The size must be an integer, 0 or more, not {self.hyperparameter:g}.")

    @property
    def estimator(self) -> Estimator:
        return ESTIMATORS[self.kind]

    @property
    def path_estimator(self) -> PathEstimator:
        """The `estimator` of any method except least squares."""
        estimator = self.estimator
        assert isinstance(estimator, PathEstimator)
        return estimator

    @property
    def is_ols(self) -> bool:
        return isinstance(self.estimator, LeastSquares)

    @property
    def is_penalized(self) -> bool:
        return isinstance(self.estimator, PenalizedEstimator)

    @property
    def estimator_name(self) -> str:
        return self.estimator.name

    @property
    def hyperparameter_name(self) -> str:
        return self.path_estimator.hyperparameter_name


OLS = Method()


def list_regularized_methods() -> list[Method]:
    """Return a cross-validated `Method` for each registered estimator except least squares."""
    return [Method(kind) for kind, estimator in ESTIMATORS.items() if isinstance(estimator, PathEstimator)]
