"""The interface of a noise family. Each is a loss: the NLL of one residual, in logarithms throughout."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from core.estimators.fit.families.notation import (
    FormulaTemplate,
    NoiseDerivation,
    Parenthesized,
    Quotient,
    RowSum,
    RowSymbols,
)
from core.estimators.fit.script_context import Paragraph, ScriptContext, ScriptOptimum
from core.util.arrays import Matrix, Progress, Vector
from core.util.errors import InputError

DEFAULT_DF = 4.0
# Large enough that every density is 0 there, small enough that its square is finite.
MAX_SCALED_RESIDUAL = 1e150
# In units of the least-squares σ̂: a smaller residual is rounding error.
RESIDUAL_TOLERANCE = 1e-11


@dataclass(frozen=True)
class NoiseFamily(ABC):
    """A density of u = r/σ, symmetric about 0. Only for the Gaussian is σ a standard deviation."""

    # The value of `--noise`, and the name in JSON and in saved files.
    kind: ClassVar[str]
    title: ClassVar[str]
    # One sentence for the noise panel.
    description: ClassVar[str]
    # Whether `df` is a parameter of the family.
    has_df: ClassVar[bool] = False
    # Whether least squares is the maximum-likelihood fit.
    is_gaussian: ClassVar[bool] = False
    # The part of the NLL that depends on β, as plain text.
    misfit_label: ClassVar[str] = "Σ loss(r/σ)"
    unbounded_likelihood_warning: ClassVar[str] = (
        "So many observations lie exactly on one fit that the likelihood grows without limit as σ shrinks to "
        "0."
    )

    # The degrees of freedom, which are chosen and not estimated.
    df: float = DEFAULT_DF

    @property
    def display_name(self) -> str:
        return f"{self.title} ({self.df:g} degrees of freedom)" if self.has_df else self.title

    @property
    def distribution_notation(self) -> str:
        """The distribution in short notation, with exactly one σ."""
        return f"{self.title}(0, σ)"

    @property
    @abstractmethod
    def log_peak_density(self) -> float:
        """log p(0)."""

    @property
    @abstractmethod
    def tail_cutoff(self) -> float:
        """A value of u beyond the 0.01 % quantiles."""

    @property
    def plot_width_relative_to_gaussian(self) -> float:
        """The width that a plot of the density needs, relative to the Gaussian's."""
        return 1.5

    @abstractmethod
    def compute_loss(self, scaled_residuals: Any) -> Any:
        """Return log p(0) − log p(u) at `scaled_residuals`."""

    @abstractmethod
    def compute_loss_derivative(self, scaled_residuals: Any) -> Any:
        """Return ψ(u) = −d log p(u)/du at `scaled_residuals`."""

    @abstractmethod
    def compute_quantiles(self, probabilities: Vector) -> Vector:
        """Return the inverse distribution function of u at `probabilities`."""

    @abstractmethod
    def estimate_sigma(self, residuals: Vector) -> float:
        """Return the maximum-likelihood σ for `residuals`, or 0 if the likelihood is unbounded."""

    @abstractmethod
    def find_mle_step_from_least_squares(
        self, q: Matrix, y: Vector, fixed_sigma: float | None, progress: Progress
    ) -> Vector:
        """Return the z that minimizes the NLL of `y` − `q` z, over σ too unless `fixed_sigma` is given.

        `q` has orthogonal columns and `y` is the least-squares residual, both with root mean square 1.
        """

    def compute_nll_per_row(self, residuals: Any, sigma: Any) -> Any:
        return self.compute_loss(residuals / sigma) + np.log(sigma) - self.log_peak_density

    def compute_total_nll(self, residuals: Vector, fixed_sigma: float | None) -> float:
        """Return the NLL of `residuals` at `fixed_sigma`, or else at the maximum-likelihood σ."""
        sigma = fixed_sigma or self.estimate_sigma(residuals)
        return float(self.compute_nll_per_row(residuals, sigma).sum()) if sigma else -math.inf

    def compute_density(self, residuals: Any, sigma: Any) -> Any:
        return np.exp(-self.compute_loss(residuals / sigma)) * self.compute_peak_density(sigma)

    def compute_peak_density(self, sigma: Any) -> Any:
        return math.exp(self.log_peak_density) / sigma

    def build_scaled_residual_grid(self, first: float, last: float, point_count: int) -> Vector:
        """Return `point_count` values of u from `first` to `last`: sparse in the tails, one at the mode."""
        grid = np.sinh(np.linspace(math.asinh(first), math.asinh(last), point_count))
        if first < 0 < last and point_count > 2:
            grid[1 + np.argmin(np.abs(grid[1:-1]))] = 0.0
        return grid

    def build_derivation_formulas(self, symbols: RowSymbols) -> NoiseDerivation:
        """Return the family's formulas in `symbols`. By default they name the loss without expanding it."""
        row_loss = FormulaTemplate("loss#", Parenthesized(Quotient("r_i", symbols.sigma_symbol)))
        peak_density = Quotient("c", symbols.sigma_symbol)
        return NoiseDerivation(
            distribution=f"{self.title}(0,{symbols.sigma_symbol})",
            description=f"the {self.display_name} distribution of scale σ",
            density=FormulaTemplate("#~exp#", peak_density, Parenthesized(FormulaTemplate("−#", row_loss))),
            log_peak_density=FormulaTemplate("log#", peak_density),
            row_loss=row_loss,
            nll_constant=FormulaTemplate("N~log#", Quotient("σ", "c")),
            nll_misfit=FormulaTemplate("+ #~#", RowSum(), row_loss),
            total_loss=FormulaTemplate("= #~#", RowSum(), row_loss),
            total_loss_sentence="Only this sum depends on β, so the maximum-likelihood β minimizes it.",
            has_normalizing_constant=True,
        )

    def get_displayed_to_true_loss_ratio(self, sigma: float) -> float:
        """Return the ratio of `NoiseDerivation.total_loss` to the sum of the rows' losses at `sigma`."""
        return 1.0

    def generate_python_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        """Return Python code that assigns `estimates` from `X` and `y`, which are already weighted."""
        raise InputError(f"A fit under {self.display_name} noise cannot be exported as a Python script.")

    def generate_r_fit_code(self, context: ScriptContext, optimum: ScriptOptimum) -> list[Paragraph]:
        """Return R code that assigns `estimates` from `X` and `y`, which are already weighted."""
        raise InputError(f"A fit under {self.display_name} noise cannot be exported as an R script.")


def compute_capped_absolute_values(scaled_residuals: Any) -> Any:
    """Return |`scaled_residuals`|, limited so that the squares are finite."""
    return np.minimum(np.abs(scaled_residuals), MAX_SCALED_RESIDUAL)


def zero_negligible_residuals(residuals: Vector) -> Vector:
    return np.where(np.abs(residuals) > RESIDUAL_TOLERANCE, residuals, 0.0)
