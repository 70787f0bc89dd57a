"""The decomposition of a model's curve into weighted basis functions, βⱼφⱼ(x)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.model.expression import evaluate_expression, iter_column_names
from core.util.arrays import Matrix, Vector
from core.workspace.evaluation import Evaluation
from core.workspace.model_slice import ModelSlice

MAX_COMPONENTS = 60
# Raw components are shown while none exceeds this multiple of the largest response.
_MAX_CANCELLATION_RATIO = 12
_POINT_COUNT = 121


@dataclass(frozen=True)
class BasisComponents:
    # One column for each of `BasisDecomposition.varying_indices`.
    curves: Matrix
    # The intercept, and every term that does not depend on x.
    constant: float
    total: Vector


@dataclass(frozen=True, eq=False)
class BasisDecomposition:
    """The basis functions along the single predictor of a slice. Values independent of β are cached."""

    model_slice: ModelSlice

    @cached_property
    def x_grid(self) -> Vector:
        column = self.model_slice.axis_predictors[0]
        low, high = column.min_and_max
        margin = 0.0 if column.is_numeric else 0.499
        return np.linspace(low - margin, high + margin, _POINT_COUNT)

    @cached_property
    def x_dependent_basis_indices(self) -> list[int]:
        """The indices of the basis functions that depend on x, omitting those of other levels, which are
        0.
        """
        involved = self.model_slice.design.coefficient_indices_by_predictor.get(
            self.model_slice.axis_predictors[0].name, ()
        )
        return [
            j for j in involved if self._conditioned_columns[:, j].any() or self._compute_raw_column(j).any()
        ]

    def compute_weighted_basis_curves(self, theta: Evaluation, centered: bool) -> BasisComponents:
        total = (
            self.model_slice.design.response_center
            + self._conditioned_columns @ theta.conditioned_coefficients
        )
        with np.errstate(all="ignore"):
            if centered:
                curves = (
                    self._conditioned_columns[:, self.x_dependent_basis_indices]
                    * theta.conditioned_coefficients[self.x_dependent_basis_indices]
                )
            else:
                curves = self._raw_columns * theta.coefficients[self.x_dependent_basis_indices]
            return BasisComponents(curves, float(total[0] - curves[0].sum()), total)

    def has_cancelling_raw_components(self, theta: Evaluation) -> bool:
        """Return whether the raw components are far larger than their sum, while the centred ones are not."""
        raw, centered = (
            np.abs(self.compute_weighted_basis_curves(theta, is_centered).curves).max(initial=0.0)
            for is_centered in (False, True)
        )
        max_response = max(map(abs, self.model_slice.design.response.min_and_max))
        return not raw <= max(_MAX_CANCELLATION_RATIO * max_response, 2 * centered)

    @property
    def has_higher_powers_of_x(self) -> bool:
        return any(self.get_power_of_x(j) > 1 for j in self.x_dependent_basis_indices)

    def get_power_of_x(self, j: int) -> int:
        """Return the power of x in basis function `j`."""
        name, feature = self.model_slice.axis_predictors[0].name, self.model_slice.design.features[j]
        return sum(power for base, power in feature.powers if name in iter_column_names(base))

    @cached_property
    def _conditioned_columns(self) -> Matrix:
        return self.model_slice.build_design_columns_at(self.x_grid[:, np.newaxis])

    @cached_property
    def _raw_columns(self) -> Matrix:
        return (
            np.array([self._compute_raw_column(j) for j in self.x_dependent_basis_indices])
            .reshape(-1, _POINT_COUNT)
            .T
        )

    def _compute_raw_column(self, j: int) -> Vector:
        feature, column = self.model_slice.design.features[j], np.ones(_POINT_COUNT)
        if not feature.powers:
            return self._conditioned_columns[:, j]
        values = {
            name: np.asarray(x)
            for name, x in self.model_slice.build_predictor_values(self.x_grid[:, np.newaxis]).items()
        }
        with np.errstate(all="ignore"):
            for base, power in feature.powers:
                column = column * evaluate_expression(base, values) ** power
            for member in feature.basis_functions:
                column = (
                    column
                    * member.family.evaluate(evaluate_expression(member.expression, values))[member.index]
                )
        return column
