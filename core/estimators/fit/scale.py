"""The scale of the noise, from which all widths, densities and standardized residuals are computed."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Protocol

import numpy as np

from core.data.generator import GeneratorParameters
from core.data.table import Column
from core.model.coordinates import ExactVector, to_float_vector
from core.model.design import Design
from core.model.expression import evaluate_expression, iter_column_names
from core.util.arrays import Index, Vector

# The limit on |log σ(x) − log σ|, which keeps the squares of standardized residuals finite.
MAX_LOG_RATIO = 60.0


class NoiseScale(Hashable, Protocol):
    """σ by row and by x. Equal scales give equal values, so it serves in cache keys."""

    @property
    def varying_column_names(self) -> tuple[str, ...]:
        """The columns on which σ depends. Empty if it is the same everywhere."""

    @property
    def typical_sigma(self) -> float:
        """One representative σ in the units of y, for axis ranges."""

    @property
    def weighted_residual_sigma(self) -> float:
        """One representative σ of the weighted residuals √w r, for plots that pool all rows."""

    def compute_row_sigmas(self, rows: Index | slice) -> Vector | float:
        """Return σᵢ in the units of y for those `rows` of the design, or one number if all are equal."""

    def compute_weighted_residual_sigmas(self, rows: Index | slice) -> Vector | float:
        """Return √wᵢ σᵢ, the scale of the weighted residuals of `rows`, or one number if all are equal."""

    def compute_sigmas_at_predictor_values(
        self, values: Mapping[str, Vector | float], point_count: int, weights: Vector | None = None
    ) -> Vector:
        """Return σ in the units of y at `point_count` points with the predictor `values`.

        `weights` defaults to the model's weights at `values`, or to the typical weight if they depend on
        none of them. A column that `values` lacks has its default value. σ is NaN where it is undefined.
        """


@dataclass(frozen=True)
class ConstantScale:
    """An observation of weight w has the scale `sigma`/√w."""

    sigma: float
    # Supplies the weights. Without it, every weight is 1.
    design: Design | None = None

    @property
    def varying_column_names(self) -> tuple[str, ...]:
        weights = self.design.model.weights if self.design else None
        return tuple(dict.fromkeys(iter_column_names(weights))) if weights else ()

    @property
    def typical_sigma(self) -> float:
        return self.sigma * (1 / math.sqrt(self.design.geometric_mean_weight)) if self.design else self.sigma

    @property
    def weighted_residual_sigma(self) -> float:
        return self.sigma

    def compute_row_sigmas(self, rows: Index | slice) -> Vector | float:
        return self.sigma / self.design.compute_sqrt_weights(rows) if self.design else self.sigma

    def compute_weighted_residual_sigmas(self, rows: Index | slice) -> Vector | float:
        return self.sigma

    def compute_sigmas_at_predictor_values(
        self, values: Mapping[str, Vector | float], point_count: int, weights: Vector | None = None
    ) -> Vector:
        names, design = self.varying_column_names, self.design
        if weights is None:
            if not (design and design.model.weights and any(name in values for name in names)):
                return np.full(point_count, self.typical_sigma)
            weights = evaluate_expression(
                design.model.weights, _fill_default_values(design, names, values, point_count)
            )
        return np.full(point_count, self.sigma / np.sqrt(np.where(weights > 0, weights, np.nan)))


@dataclass(frozen=True)
class VaryingScale:
    """An observation of weight w has the scale σ(x)/√w, where log σ(x) = γᵀz(x)."""

    # The geometric mean of σ(x) over the rows.
    sigma: float
    # The design with the model's own weights, and the one whose weighted residuals are meant.
    design: Design
    weighted_design: Design
    # The coefficients of log(σ(x)/`sigma`) in the conditioned basis of Z.
    centered_coefficients: tuple[float, ...]

    @property
    def scale_design(self) -> Design:
        if self.design.scale_design is None:
            raise ValueError("The design has no scale terms.")
        return self.design.scale_design

    @cached_property
    def coefficients(self) -> Vector:
        return to_float_vector(self.exact_coefficients)

    @cached_property
    def exact_coefficients(self) -> ExactVector:
        """The raw γ, with the intercept first."""
        conditioned = [Fraction(value) for value in self.centered_coefficients]
        conditioned[0] += Fraction(math.log(self.sigma))
        return self.scale_design.conditioned_to_raw_map.to_raw_coefficients(conditioned)

    @property
    def varying_column_names(self) -> tuple[str, ...]:
        names = (*self.scale_design.model.predictor_names, *self._constant_scale.varying_column_names)
        return tuple(dict.fromkeys(names))

    @property
    def typical_sigma(self) -> float:
        return self._constant_scale.typical_sigma

    @property
    def weighted_residual_sigma(self) -> float:
        return self.sigma

    def compute_row_log_ratios(self, rows: Index | slice) -> Vector:
        """Return log(σ(xᵢ)/`sigma`) for `rows`."""
        columns = self.scale_design.build_weighted_xy_block(rows)[:, :-1]
        return np.clip(columns @ self.centered_coefficients, -MAX_LOG_RATIO, MAX_LOG_RATIO)

    def compute_row_sigmas(self, rows: Index | slice) -> Vector:
        return self._constant_scale.compute_row_sigmas(rows) * np.exp(self.compute_row_log_ratios(rows))

    def compute_weighted_residual_sigmas(self, rows: Index | slice) -> Vector:
        return self.compute_row_sigmas(rows) * self.weighted_design.compute_sqrt_weights(rows)

    def compute_sigmas_at_predictor_values(
        self, values: Mapping[str, Vector | float], point_count: int, weights: Vector | None = None
    ) -> Vector:
        design = self.scale_design
        columns = design.evaluate_conditioned_design_matrix(
            _fill_default_values(design, design.model.predictor_names, values, point_count), point_count
        )
        log_ratios = np.where(np.isfinite(columns), columns, np.nan) @ self.centered_coefficients
        return self._constant_scale.compute_sigmas_at_predictor_values(values, point_count, weights) * np.exp(
            np.clip(log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO)
        )

    @property
    def _constant_scale(self) -> ConstantScale:
        return ConstantScale(self.sigma, self.design)


@dataclass(frozen=True)
class GeneratorScale:
    """The true scale of generated noise that grows with the first predictor."""

    generator: GeneratorParameters
    design: Design
    # The table's whole column of the first predictor, which the model may omit.
    predictor: Column

    @property
    def varying_column_names(self) -> tuple[str, ...]:
        return (self.predictor.name,)

    @property
    def typical_sigma(self) -> float:
        """The root mean square of σ(x)."""
        return self.generator.sigma

    @property
    def weighted_residual_sigma(self) -> float:
        return self.generator.sigma * math.sqrt(self.design.geometric_mean_weight)

    def compute_row_sigmas(self, rows: Index | slice) -> Vector:
        table_rows = rows if self.design.table_rows is None else self.design.table_rows[rows]
        return self.generator.sigma * self.generator.compute_noise_ratios(self.predictor.values[table_rows])

    def compute_weighted_residual_sigmas(self, rows: Index | slice) -> Vector:
        return self.compute_row_sigmas(rows) * self.design.compute_sqrt_weights(rows)

    def compute_sigmas_at_predictor_values(
        self, values: Mapping[str, Vector | float], point_count: int, weights: Vector | None = None
    ) -> Vector:
        if self.predictor.name not in values:
            return np.full(point_count, self.typical_sigma)
        x = np.broadcast_to(values[self.predictor.name], point_count)
        return self.generator.sigma * self.generator.compute_noise_ratios(x)


def _fill_default_values(
    design: Design, names: tuple[str, ...], values: Mapping[str, Vector | float], point_count: int
) -> dict[str, Vector]:
    return {
        name: np.broadcast_to(values[name] if name in values else design.get_default_value(name), point_count)
        for name in names
    }
