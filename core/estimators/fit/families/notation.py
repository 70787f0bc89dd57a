"""Formulas as data, so that a noise family can state its part of the derivation without Qt."""

from dataclasses import dataclass

type Formula = str | FormulaTemplate | Quotient | Parenthesized | SquareRoot | RowSum


class FormulaTemplate:
    """TeX-like `source`, in which each `#` stands for the next of `arguments`."""

    def __init__(self, source: str, *arguments: Formula) -> None:
        self.source, self.arguments = source, arguments


@dataclass(frozen=True)
class Quotient:
    numerator: Formula
    denominator: Formula


@dataclass(frozen=True)
class Parenthesized:
    content: Formula


@dataclass(frozen=True)
class SquareRoot:
    radicand: Formula


@dataclass(frozen=True)
class RowSum:
    """The summation sign over i = 1, …, N."""


@dataclass(frozen=True)
class RowSymbols:
    """The notation for observation i, which depends on whether the model has weights or scale terms."""

    is_weighted: bool
    # σ is fixed at 1, so a family may omit it.
    has_unit_sigma: bool
    # log σ has terms of its own. Only the Gaussian family supports them.
    has_scale_terms: bool = False

    @property
    def sigma_symbol(self) -> str:
        return "σ_i" if self.is_weighted else "σ(x_i)" if self.has_scale_terms else "σ"

    @property
    def squared_residual_notation(self) -> str:
        return "w_i r_i^2" if self.is_weighted else "r_i^2"

    @property
    def absolute_residual_notation(self) -> Formula:
        return FormulaTemplate("#¦r_i¦", SquareRoot("w_i")) if self.is_weighted else "¦r_i¦"


@dataclass(frozen=True)
class NoiseDerivation:
    """The formulas and sentences of the derivation that depend on the noise family."""

    # TeX-like source that follows “ε ∼”.
    distribution: str
    # Completes “noise ε drawn from …”.
    description: str
    density: Formula
    # The log density is `log_peak_density` − `row_loss`.
    log_peak_density: Formula
    row_loss: Formula
    # The NLL is `nll_constant` followed by `nll_misfit`, which includes its sign.
    nll_constant: Formula
    nll_misfit: Formula
    # The sum that β̂ minimizes, with its “=”. The Gaussian has the steps of least squares instead.
    total_loss: Formula = ""
    total_loss_sentence: str = ""
    has_normalizing_constant: bool = False
