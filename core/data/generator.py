"""Generates data from a known model.

The random draws depend only on the seed, so the sample varies continuously with the parameters.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import lapack

from core.data.table import Column, Table
from core.util.arrays import Matrix, Vector
from core.util.errors import InputError

MIN_ROWS, MAX_ROWS = 3, 1_000_000
MAX_PREDICTORS = 5_000
MAX_CELLS = 50_000_000
RESPONSE_NAME = "y"
# Every predictor is uniform on [0, 2 × `_PREDICTOR_MEAN`].
_PREDICTOR_MEAN = 10.0
_DEFAULT_SLOPES = (0.5, -0.3, 0.2, -0.1, 0.4)


@dataclass(frozen=True)
class GeneratorParameters:
    """The parameters of the data-generating process. The defaults are the textbook example."""

    row_count: int = 40
    intercept: float = -5.0
    slopes: tuple[float, ...] = (0.5,)
    sigma: float = 1.0
    seed: int = 24
    # Each of the following violates one assumption, and is disabled at 0.
    curvature: float = 0.0  # −1 to 1
    heteroscedasticity: float = 0.0  # 0 to 1: the noise variance grows with the first predictor
    tails: float = 0.0  # 0 to 1
    skew: float = 0.0  # −1 to 1
    outliers: float = 0.0  # the fraction of rows that are outliers
    autocorrelation: float = 0.0  # between neighbouring rows
    correlation: float = 0.0  # of every other predictor with the first
    irrelevant_count: int = 0  # additional predictors, whose true slope is 0
    # Parameters and their table from a saved project, if numpy's random streams have changed since.
    saved_sample: tuple[GeneratorParameters, Table] | None = None

    @cached_property
    def true_slopes_by_predictor(self) -> dict[str, float]:
        slopes = (*self.slopes, *[0.0] * self.irrelevant_count)
        return {"x" if len(slopes) == 1 else f"x{j + 1}": slope for j, slope in enumerate(slopes)}

    @property
    def has_iid_gaussian_noise(self) -> bool:
        """Whether the noise is Gaussian, independent and homoscedastic."""
        return not (
            self.heteroscedasticity or self.tails or self.skew or self.outliers or self.autocorrelation
        )

    def with_predictor_count(self, predictor_count: int) -> GeneratorParameters:
        extra_slopes = (
            _DEFAULT_SLOPES[j % len(_DEFAULT_SLOPES)] for j in range(len(self.slopes), predictor_count)
        )
        return replace(self, slopes=(*self.slopes[:predictor_count], *extra_slopes))

    def compute_true_mean_response(self, values: Mapping[str, Vector | float]) -> Vector:
        """Return the true E[y | x] at `values`. An omitted predictor is fixed at its mean."""
        mean = np.asarray(self.intercept)
        for name, slope in self.true_slopes_by_predictor.items():
            if slope:
                mean = mean + slope * values.get(name, _PREDICTOR_MEAN)
        if self.curvature:
            scaled_x = (
                values.get(next(iter(self.true_slopes_by_predictor)), _PREDICTOR_MEAN) / _PREDICTOR_MEAN - 1
            )
            mean = mean + 8 * self.curvature * (scaled_x**2 - 1 / 3)
        return mean

    @property
    def log_sigma_slope(self) -> float:
        """The true slope of log σ(x) along the first predictor."""
        return 2 * self.heteroscedasticity / _PREDICTOR_MEAN

    def compute_noise_ratios(self, x: Vector) -> Vector:
        """Return the true σ(x)/`sigma` at the values `x` of the first predictor. Its mean square is 1."""
        if not (rate := 2 * self.heteroscedasticity):
            return np.ones(len(x))
        # An edited row may lie outside the generated range; its noise scale is that of the nearest bound.
        scaled_x = np.clip(x / _PREDICTOR_MEAN - 1, -1, 1)
        return np.asarray(np.exp(rate * scaled_x) / math.sqrt(math.sinh(2 * rate) / (2 * rate)))


def generate_table(parameters: GeneratorParameters) -> Table:
    """Return a sample sorted by the first predictor, which makes autocorrelation visible."""
    if parameters.saved_sample and replace(parameters, saved_sample=None) == parameters.saved_sample[0]:
        return parameters.saved_sample[1]
    names = list(parameters.true_slopes_by_predictor)
    if not MIN_ROWS <= parameters.row_count <= MAX_ROWS:
        raise InputError(f"Generated data has {MIN_ROWS} to {MAX_ROWS:,} rows, not {parameters.row_count:,}.")
    if len(names) > MAX_PREDICTORS or parameters.row_count * len(names) > MAX_CELLS:
        raise InputError(
            f"Generated data has at most {MAX_PREDICTORS:,} predictors and {MAX_CELLS:,} cells; "
            f"{parameters.row_count:,} × {len(names):,} exceeds that."
        )
    draws = _get_draws(parameters.seed, parameters.row_count)
    values = dict(zip(names, _generate_predictors(draws, len(names), parameters.correlation), strict=True))
    y = parameters.compute_true_mean_response(values) + parameters.sigma * generate_standardized_noise(
        parameters, draws.normal, draws.draw_uniform_per_row, values[names[0]]
    )
    return Table(
        "Generated data", (*(Column(name, x) for name, x in values.items()), Column(RESPONSE_NAME, y))
    )


class _RandomDraws:
    """One random stream per purpose, so that adding rows or predictors preserves the existing draws."""

    def __init__(self, seed: int, row_count: int) -> None:
        self._seed, self._row_count = seed, row_count
        self._order = np.argsort(self._create_random_generator(0).random(row_count))
        self.normal = self._create_random_generator(1).standard_normal(row_count)[self._order]

    def draw_uniform_per_row(self, stream_index: int) -> Vector:
        return self._create_random_generator(stream_index).random(self._row_count)[self._order]

    def _create_random_generator(self, stream_index: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream_index])


_get_draws = lru_cache(maxsize=1)(_RandomDraws)


@lru_cache(maxsize=1)
def _generate_predictors(draws: _RandomDraws, predictor_count: int, correlation: float) -> list[Vector]:
    first = draws.draw_uniform_per_row(0)
    others = [draws.draw_uniform_per_row(10 + j) for j in range(1, predictor_count)]
    if correlation >= 1:
        others = [first] * len(others)
    elif correlation:
        from scipy.special import ndtr, ndtri  # Imported lazily to shorten start-up.

        # Gaussian copula: normals with this correlation yield uniforms with `correlation`.
        normal_correlation = 2 * math.sin(math.pi * correlation / 6)
        shared = normal_correlation * ndtri(first)
        others = [ndtr(shared + math.sqrt(1 - normal_correlation**2) * ndtri(other)) for other in others]
    return [2 * _PREDICTOR_MEAN * uniform for uniform in (first, *others)]


def generate_standardized_noise(
    parameters: GeneratorParameters, normal: Matrix, draw_uniform: Callable[[int], Matrix], x: Vector
) -> Matrix:
    """Return noise with mean 0 and, excluding outliers, variance 1.

    `normal` holds the standard normal draws of one sample, or one row per sample. `draw_uniform` returns
    draws of the same shape for a stream index, and `x` is the first predictor.
    """
    noise = normal
    if rho := parameters.autocorrelation:
        shocks = np.hstack([noise[..., :1], math.sqrt(1 - rho**2) * noise[..., 1:]])
        bands = np.array([np.ones(len(x)), np.full(len(x), -rho)])
        noise = lapack.dtbtrs(bands, np.atleast_2d(shocks).T, uplo="L")[0].T.reshape(noise.shape)
    if parameters.skew or parameters.tails:
        nodes, weights = np.polynomial.hermite_e.hermegauss(120)
        transformed = _apply_skew_and_tails(nodes, parameters)
        mean = np.average(transformed, weights=weights)
        noise = (_apply_skew_and_tails(noise, parameters) - mean) / math.sqrt(
            np.average((transformed - mean) ** 2, weights=weights)
        )
    if parameters.heteroscedasticity:
        noise = noise * parameters.compute_noise_ratios(x)
    if parameters.outliers:
        # An outlier's offset ramps up continuously as `outliers` exceeds its uniform draw.
        ramp = np.clip((parameters.outliers - draw_uniform(2)) / 0.005, 0, 1)
        offset = draw_uniform(3) - 0.5
        noise = noise + ramp * (np.copysign(6, offset) + 8 * offset)
    return noise


def _apply_skew_and_tails(normal: Vector, parameters: GeneratorParameters) -> Vector:
    skewed = np.expm1(0.8 * parameters.skew * normal) / (0.8 * parameters.skew) if parameters.skew else normal
    return np.asarray(skewed * (1 + normal**2) ** (0.75 * parameters.tails))
