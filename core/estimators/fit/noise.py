"""The registry of noise families, and the State's choice among them."""

from dataclasses import dataclass
from functools import cached_property

from core.estimators.fit.families.family import DEFAULT_DF, NoiseFamily
from core.estimators.fit.families.gaussian import Gaussian
from core.estimators.fit.families.laplace import Laplace
from core.estimators.fit.families.student_t import StudentT
from core.util.errors import InputError

MIN_DF, MAX_DF = 1.0, 1000.0
# By `kind`, in the order of the noise panel.
NOISE_FAMILIES: dict[str, type[NoiseFamily]] = {
    family.kind: family for family in (Gaussian, Laplace, StudentT)
}


@dataclass(frozen=True)
class Noise:
    # A key of `NOISE_FAMILIES`.
    kind: str = Gaussian.kind
    # Retained while a family without degrees of freedom is selected.
    df: float = DEFAULT_DF

    def __post_init__(self) -> None:
        if not MIN_DF <= self.df <= MAX_DF:
            raise InputError(
                f"The degrees of freedom must be from {MIN_DF:g} to {MAX_DF:g}, not {self.df:g}."
            )

    @cached_property
    def distribution(self) -> NoiseFamily:
        return NOISE_FAMILIES[self.kind](self.df)

    @property
    def is_gaussian(self) -> bool:
        return self.distribution.is_gaussian


GAUSSIAN = Noise()
