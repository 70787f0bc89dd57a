"""The NLL or RSS over two parameters. Under Gaussian noise it requires only the R factor."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from core.estimators.fit.r_factor import RFactor, compute_norm
from core.estimators.fit.solve import solve_least_squares
from core.model.coordinates import ExactVector, subtract_exactly_to_floats, to_float_vector
from core.model.design import BLOCK_CELLS, SIGMA
from core.plot_data.landscape.parameterization import Parameterization
from core.util.arrays import Mask, Matrix, Progress, Vector, ignore_progress
from core.workspace.analysis import Analysis
from core.workspace.evaluation import Evaluation
from core.workspace.state import Parameters

CONFIDENCE_LEVEL = 0.95
# If the design has aliased terms, a direction with a smaller relative singular value is flat.
_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class AffineSubspace:
    """The coefficients that a surface covers: γ at its minimum, and the change in γ along each axis."""

    origin: ExactVector
    steps: tuple[ExactVector, ...]
    # The number of identified axis coefficients, and the number of other coefficients that are refitted.
    rank: int
    refitted_count: int = 0


def build_conditional_subspace(
    parameterization: Parameterization,
    names: Sequence[str],
    theta: Evaluation,
    weighted_analysis: Analysis | None = None,
) -> AffineSubspace:
    """Return the subspace along `names`, with the other coefficients fixed at their values in `theta`."""
    analysis = weighted_analysis or parameterization.analysis
    fit, best = analysis.least_squares, Evaluation.from_best_fit(analysis)
    terms = [name for name in names if name != SIGMA]
    steps = tuple(parameterization.compute_conditioned_unit_step(term) for term in terms)
    to_best = [
        parameterization.get_coordinate(term, best) - parameterization.get_coordinate(term, theta)
        for term in terms
    ]
    origin = add_scaled_vectors(theta.exact_conditioned_coefficients, steps, to_best)
    columns = _compute_fitted_change_per_step(analysis, steps)
    norms = compute_column_norms_or_one(columns)
    pseudo_inverse = np.linalg.pinv(columns / norms, _RANK_TOLERANCE if fit.dependent else 0)
    for _ in range(3):  # Raw powers cause cancellation, so use iterative refinement.
        fitted_difference = fit.r_factor.r_columns_of_predictors @ subtract_exactly_to_floats(
            origin, best.exact_conditioned_coefficients
        )
        origin = add_scaled_vectors(
            origin,
            steps,
            [Fraction(correction) for correction in (-(pseudo_inverse @ fitted_difference) / norms).tolist()],
        )
    rank = int(np.linalg.matrix_rank(columns / norms, _RANK_TOLERANCE)) if fit.dependent else len(terms)
    return AffineSubspace(origin, steps, rank)


def build_profile_subspace(
    parameterization: Parameterization,
    names: Sequence[str],
    fixed_coefficients: Mapping[str, Fraction],
    weighted_analysis: Analysis | None = None,
) -> AffineSubspace:
    """Return the subspace along `names`, with the other coefficients refitted by least squares.

    `fixed_coefficients` has the locked values, in the units of `parameterization`.
    """
    fit = (weighted_analysis or parameterization.analysis).least_squares
    offset = parameterization.coefficient_map.offset
    refit = partial(solve_least_squares, fit.design, coordinates=parameterization.coefficient_map)
    locked = {
        parameterization.term_indices[term]: value
        for term, value in fixed_coefficients.items()
        if term not in names
    }
    axes = [parameterization.term_indices[name] for name in names if name != SIGMA]
    optimum = refit(fit.r_factor, locked) if locked else fit.solution
    # The refit is linear in the fixed values, so with a zero response it gives the steps directly.
    zero_response = RFactor(
        np.column_stack(
            [fit.r_factor.r_columns_of_predictors, np.zeros(len(fit.r_factor.r_columns_of_predictors))]
        )
    )
    steps = [
        refit(zero_response, {j: (j == axis) + offset * (j == 0) for j in (*locked, *axes)}) for axis in axes
    ]
    refitted_count = len(steps[0].null_space_basis)
    return AffineSubspace(
        optimum.conditioned_coefficients,
        tuple(s.conditioned_coefficients for s in steps),
        len(optimum.null_space_basis) - refitted_count,
        refitted_count,
    )


@dataclass(frozen=True, eq=False)
class LossSurface:
    """The loss over two parameters.

    A point is [..., 2]: a coefficient's offset from `origin_coordinates`, or σ itself.
    """

    parameterization: Parameterization
    names: tuple[str, str]
    subspace: AffineSubspace
    # The value of σ if it is not an axis. None profiles it out.
    sigma: float | None
    is_rss: bool = False
    # False after a selection of terms, which invalidates the region.
    has_confidence_region: bool = True
    # If σ has terms: their raw slopes at the origin, and the least-squares problem with those weights.
    scale_slopes: Mapping[str, Fraction] = field(default_factory=dict)
    weighted_analysis: Analysis | None = None

    @property
    def analysis(self) -> Analysis:
        return self.weighted_analysis or self.parameterization.analysis

    @cached_property
    def coefficient_axis_indices(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if name != SIGMA]

    @cached_property
    def mean_axis_indices(self) -> list[int]:
        """The axes that are entries of β."""
        return [i for i in self.coefficient_axis_indices if self.names[i] not in self.scale_slopes]

    @property
    def terms_per_point(self) -> int:
        """The number of terms that are summed for one height."""
        return 1 if self.analysis.result.has_quadratic_nll else self.evaluated_row_count

    @property
    def has_likelihood_ratio_region(self) -> bool:
        """Whether the 95 % region comes from the likelihood ratio, as no exact F region exists."""
        return SIGMA in self.names

    @cached_property
    def origin_coordinates(self) -> list[Fraction]:
        origin = self._origin_evaluation
        return [
            Fraction(0) if name == SIGMA else self.parameterization.get_coordinate(name, origin)
            for name in self.names
        ]

    @cached_property
    def minimum_point(self) -> Vector:
        """The minimiser. Under non-Gaussian noise it is exact only if the surface contains the best fit."""
        return np.array([self._sigma_at_surface_minimum if name == SIGMA else 0.0 for name in self.names])

    @property
    def nll_at_minimum_minus_best_fit(self) -> float:
        """The NLL at `minimum_point` minus that of the best fit, or 0 if it is not known exactly."""
        if not self.analysis.result.has_quadratic_nll or self.analysis.log_likelihood is None:
            return 0.0
        return float(self.compute_nll(self.minimum_point)) + self.analysis.log_likelihood

    @property
    def evaluated_row_count(self) -> int:
        """The number of rows from which the heights are computed."""
        return (
            self.analysis.least_squares.n
            if self.analysis.result.has_quadratic_nll
            else len(self.analysis.histogram_sample.rows)
        )

    def to_offsets_from_surface_origin(self, theta: Evaluation) -> Vector:
        return to_float_vector(
            self.parameterization.get_coordinate(n, theta) - c
            for n, c in zip(self.names, self.origin_coordinates, strict=True)
        )

    def compute_nll_or_rss(self, points: Matrix, progress: Progress = ignore_progress) -> Matrix:
        return (
            self._compute_residual_norms(points) ** 2 if self.is_rss else self.compute_nll(points, progress)
        )

    def compute_nll(self, points: Matrix, progress: Progress = ignore_progress) -> Matrix:
        analysis, sigma = self.analysis, self._compute_sigmas(points)
        if not analysis.result.has_quadratic_nll:
            losses = self._compute_mean_losses(points, sigma, progress)
        else:
            losses = (
                analysis.noise_distribution.compute_loss(self._compute_residual_norms(points) / sigma)
                / analysis.least_squares.n
            )
        per_row = (
            losses
            + np.log(sigma)
            + math.log(analysis.sigma_factor_at_typical_weight)
            - analysis.noise_distribution.log_peak_density
        )
        return np.asarray(analysis.least_squares.n * per_row + self._sample_nll_offset)

    def compute_nll_gradient(self, point: Vector, axis_scales: Vector) -> Vector:
        """Return the gradient of the NLL at `point`, per step of `axis_scales` along each axis."""
        analysis, sigma = self.analysis, float(self._compute_sigmas(point))
        block = (
            self._reduced_r_factor
            if analysis.result.has_quadratic_nll
            else self._sample_columns_and_residuals
        )
        u = block @ np.append(-point[self.coefficient_axis_indices], 1.0) / sigma
        loss_derivatives = (
            analysis.noise_distribution.compute_loss_derivative(u)
            * analysis.least_squares.n
            / self.evaluated_row_count
        )
        gradient = (
            (analysis.least_squares.n - loss_derivatives @ u) * (axis_scales / sigma) * (not self.is_rss)
        )
        gradient[self.coefficient_axis_indices] = -loss_derivatives @ (
            block[:, :-1] * axis_scales[self.coefficient_axis_indices] / sigma
        )
        return np.asarray(gradient)

    def compute_descent_direction(
        self, theta: Evaluation, axis_scales: Vector, locks: frozenset[str]
    ) -> Vector:
        """Return the negative gradient direction at `theta` in units of `axis_scales`, with 0 on locked
        axes.
        """
        is_free = np.array([name not in locks for name in self.names])
        # If σ is 1e150 times too small, the gradient overflows and no arrow is drawn.
        with np.errstate(over="ignore", invalid="ignore"):
            gradient = (
                self.compute_nll_gradient(self.to_offsets_from_surface_origin(theta), axis_scales) * is_free
            )
            return np.asarray(-gradient * np.maximum(axis_scales.min() / axis_scales, 1e-100) ** 2)

    @property
    def coordinate_gradients(self) -> Matrix:
        """One row per axis, which maps a change in γ to the change in that coordinate."""
        return np.array([self.parameterization.compute_coordinate_gradient(name) for name in self.names])

    def build_parameters_at_point(
        self, theta: Evaluation, point: Vector, locks: frozenset[str]
    ) -> Parameters:
        """Return the parameters at `point`, keeping the coordinates of `theta` on locked axes."""
        target = {
            name: self.parameterization.get_coordinate(name, theta) - center
            if name in locks
            else Fraction(value)
            for name, center, value in zip(self.names, self.origin_coordinates, point.tolist(), strict=True)
        }
        offsets = [target[self.names[i]] for i in self.mean_axis_indices]
        slopes = {name: value + target.get(name, 0) for name, value in self.scale_slopes.items()}
        sigma = float(target[SIGMA]) if SIGMA in target else self.sigma
        sigma = sigma or float(self._compute_sigmas(to_float_vector(target.values())))
        return self.parameterization.build_parameters(
            add_scaled_vectors(self.subspace.origin, self.subspace.steps, offsets), sigma, slopes
        )

    @cached_property
    def standard_error_ellipse_matrix(self) -> Matrix:
        """The matrix that maps the unit circle to the ellipse of about one standard error around the
        minimum.
        """
        axes, columns = self.coefficient_axis_indices, self._reduced_r_factor[:, :-1]
        norms, sigma = compute_column_norms_or_one(columns), self._sigma_at_surface_minimum
        factor = np.eye(2) * (sigma / math.sqrt(2 * self.evaluated_row_count))
        is_flat = self.subspace.rank < len(axes)
        if is_flat:
            norms = compute_column_norms_or_one(
                _compute_fitted_change_per_step(
                    self.analysis,
                    [self.parameterization.compute_conditioned_unit_step(self.names[i]) for i in axes],
                )
            )
        _, singular_values, vt = np.linalg.svd(columns / norms, full_matrices=False)
        # A flat direction has no finite standard error, so a large one is substituted.
        singular_values = np.where(
            np.arange(len(axes)) < self.subspace.rank, np.maximum(singular_values, 1e-15), 0.3
        )
        error = sigma * math.sqrt(self.analysis.least_squares.n / self.evaluated_row_count)
        factor[np.ix_(axes, axes)] = vt.T / singular_values * (error / norms[:, np.newaxis])
        return factor

    @cached_property
    def standard_errors_along_axes(self) -> Vector:
        return compute_column_norms_or_one(self.standard_error_ellipse_matrix.T)

    @property
    def ellipse_minor_to_major_ratio(self) -> float:
        """The minor-to-major axis ratio of `standard_error_ellipse_matrix`, in standard-error units."""
        major, minor = np.linalg.svd(
            self.standard_error_ellipse_matrix / self.standard_errors_along_axes[:, np.newaxis],
            compute_uv=False,
        )
        return float(minor / major)

    @cached_property
    def excess_nll_at_confidence_boundary(self) -> float | None:
        """The excess NLL at the boundary of the 95 % region, with σ profiled out unless it is an axis."""
        if not self.has_confidence_region:
            return None
        row_count, rank = self.analysis.least_squares.n, self.subspace.rank
        df = row_count - rank - self.subspace.refitted_count
        if not self.analysis.result.has_quadratic_nll or self._is_perfect_fit or df < 1 or not rank:
            return None
        if self.has_likelihood_ratio_region:
            return -math.log(1 - CONFIDENCE_LEVEL)  # Half the quantile of χ² with 2 degrees of freedom.
        from scipy.special import fdtri  # Imported lazily to keep scipy.special out of start-up.

        return row_count / 2 * math.log1p(rank / df * float(fdtri(rank, df, CONFIDENCE_LEVEL)))

    def compute_in_confidence_region_mask(self, points: Matrix) -> Mask:
        if self.excess_nll_at_confidence_boundary is None:
            return np.zeros(points.shape[:-1], dtype=bool)
        if SIGMA in self.names:
            excess_nll = self.compute_nll(points) - self.compute_nll(self.minimum_point)
        else:
            excess_nll = self.analysis.least_squares.n * np.log(
                self._compute_residual_norms(points) / self._min_residual_norm
            )
        return np.asarray(excess_nll <= self.excess_nll_at_confidence_boundary)

    @cached_property
    def _origin_evaluation(self) -> Evaluation:
        raw = self.analysis.least_squares.design.conditioned_to_raw_map.to_raw_coefficients(
            self.subspace.origin
        )
        slopes = tuple(self.scale_slopes.values()) or None
        return Evaluation(
            self.analysis, raw, self.subspace.origin, self.analysis.mle_sigma_or_placeholder, slopes
        )

    @cached_property
    def _min_residual_norm(self) -> float:
        return self._origin_evaluation.residual_norm

    @cached_property
    def _is_perfect_fit(self) -> bool:
        """Whether the residual at the minimum is only rounding error."""
        analysis = self.analysis
        return analysis.log_likelihood is None and not (
            self._origin_evaluation.residual_norm
            and self._origin_evaluation.sigma_mle > 1e-7 * analysis.response_sd
        )

    @cached_property
    def _sigma_at_surface_minimum(self) -> float:
        return (
            self.analysis.mle_sigma_or_placeholder
            if self._is_perfect_fit
            else self._origin_evaluation.sigma_mle
        )

    @cached_property
    def _reduced_r_factor(self) -> Matrix:
        """A small matrix whose residual norm equals the data's at every point of the surface."""
        block = np.column_stack(
            [
                _compute_fitted_change_per_step(self.analysis, self.subspace.steps),
                -self._origin_evaluation.fitted_difference_from_ols,
            ]
        )
        residual_row = np.append(
            np.zeros(len(self.subspace.steps)), self.analysis.least_squares.residual_norm
        )
        return np.asarray(np.linalg.qr(np.vstack([block, residual_row]), mode="r"))

    @cached_property
    def _sample_columns_and_residuals(self) -> Matrix:
        sample, steps = (
            self.analysis.histogram_sample,
            np.array([to_float_vector(step) for step in self.subspace.steps]),
        )
        return np.column_stack(
            [
                sample.block[:, :-1] @ steps.T,
                self._origin_evaluation.compute_weighted_sample_residuals(sample),
            ]
        )

    @cached_property
    def _sample_nll_offset(self) -> float:
        """The offset that makes the sample's NLL at the best fit equal to that of all rows."""
        analysis = self.analysis
        if self.evaluated_row_count == analysis.least_squares.n or analysis.log_likelihood is None:
            return 0.0
        residuals = Evaluation.from_best_fit(analysis).compute_weighted_sample_residuals(
            analysis.histogram_sample
        )
        per_row = float(
            analysis.noise_distribution.compute_nll_per_row(
                residuals, analysis.mle_sigma_or_placeholder
            ).mean()
        ) + math.log(analysis.sigma_factor_at_typical_weight)
        return -analysis.log_likelihood - analysis.least_squares.n * per_row

    def _compute_residual_norms(self, points: Matrix) -> Matrix:
        block = self._reduced_r_factor
        residuals = block[:, -1] - points[..., self.coefficient_axis_indices] @ block[:, :-1].T
        return np.asarray(np.hypot.reduce(residuals, axis=-1))

    def _compute_sigmas(self, points: Matrix) -> Matrix:
        if SIGMA in self.names:
            return points[..., self.names.index(SIGMA)]
        if self.sigma is None:
            return self._compute_residual_norms(points) / math.sqrt(self.analysis.least_squares.n)
        return np.full(points.shape[:-1], self.sigma)

    def _compute_mean_losses(self, points: Matrix, sigmas: Matrix, progress: Progress) -> Matrix:
        offsets, block = (
            points.reshape(-1, 2)[:, self.coefficient_axis_indices],
            self._sample_columns_and_residuals,
        )
        weights = np.column_stack([-offsets, np.ones(len(offsets))]) / sigmas.reshape(-1, 1)
        means, chunk_size = np.empty(len(weights)), BLOCK_CELLS // (4 * len(block)) + 1
        for start in range(0, len(means), chunk_size):
            chunk = slice(start, start + chunk_size)
            means[chunk] = self.analysis.noise_distribution.compute_loss(weights[chunk] @ block.T).mean(
                axis=1
            )
            progress(start / len(means))
        return means.reshape(sigmas.shape)


def add_scaled_vectors(
    start: ExactVector, steps: Sequence[ExactVector], offsets: Sequence[Fraction]
) -> ExactVector:
    for step, amount in zip(steps, offsets, strict=True):
        start = [
            value + amount * component if component else value
            for value, component in zip(start, step, strict=True)
        ]
    return start


def _compute_fitted_change_per_step(analysis: Analysis, steps: Sequence[ExactVector]) -> Matrix:
    return (
        analysis.least_squares.r_factor.r_columns_of_predictors
        @ np.array([to_float_vector(step) for step in steps]).T
    )


def compute_column_norms_or_one(columns: Matrix) -> Vector:
    return np.array([compute_norm(column) or 1.0 for column in columns.T])
