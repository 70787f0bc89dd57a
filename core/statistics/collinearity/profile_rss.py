"""The profile RSS of two slopes: a quadratic surface of rank 2, 1 or 0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.estimators.methods.method import MethodKind
from core.estimators.methods.tuning import as_regularized
from core.statistics.collinearity.collinearity_analysis import CollinearityAnalysis
from core.statistics.collinearity.spectrum import has_same_terms_as_generator
from core.util.arrays import Matrix, Vector
from core.util.errors import InputError, RssOutOfRangeError
from core.workspace.evaluation import Evaluation
from core.workspace.snapshot import Snapshot

# A direction is unidentified if its squared null-space component exceeds this.
_NULL_SPACE_TOLERANCE = 1e-12
# The minimum half-width relative to the centre. Below it, both bounds would round to the same float.
_MIN_RELATIVE_HALF_WIDTH = 1e-12
_UNIT_SQUARE_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])


@dataclass(frozen=True)
class SurfaceBounds:
    low: tuple[float, float]
    high: tuple[float, float]
    max_height: float


@dataclass(frozen=True, eq=False)
class ProfileRssSurface:
    """height = min_height + ‖factor (b − center)‖², with all other coefficients refitted.

    Under ridge regression the height includes the penalty.
    """

    collinearity: CollinearityAnalysis
    slope_indices: tuple[int, int]
    center: Vector
    # One row per direction of positive curvature: 2, 1 or 0 rows.
    factor: Matrix
    penalty: float
    min_height: float

    @classmethod
    def from_snapshot(
        cls, snapshot: Snapshot, collinearity: CollinearityAnalysis, slope_indices: tuple[int, int]
    ) -> ProfileRssSurface:
        spectrum, fit, regularized = (
            collinearity.spectrum,
            snapshot.least_squares,
            as_regularized(snapshot.analysis.result),
        )
        if not all(
            1e-100 < collinearity.slope_extent * scale < 1e100 for scale in (1, fit.design.sqrt_total_weight)
        ):
            raise RssOutOfRangeError
        penalty = (
            (regularized.method.hyperparameter or 0.0)
            if regularized and regularized.method.kind == MethodKind.RIDGE
            else 0.0
        )
        columns = [j - fit.design.has_intercept for j in slope_indices]
        row_space = spectrum.singular_vectors[:, columns]
        null_fractions, eigenvectors = np.linalg.eigh(np.eye(2) - row_space.T @ row_space)
        is_unidentified = (null_fractions > _NULL_SPACE_TOLERANCE) & bool(fit.dependent)
        # covariance_factorᵀ covariance_factor is the pair's block of (XᵀX + λI)⁻¹.
        covariance_factor = row_space / np.sqrt(spectrum.singular_values**2 + penalty)[:, np.newaxis]
        if penalty:
            covariance_factor = np.vstack(
                [covariance_factor, (eigenvectors * np.sqrt(null_fractions * is_unidentified / penalty)).T]
            )
        else:
            eigenvectors = eigenvectors[:, ~is_unidentified]
        _, singular_values, vt = np.linalg.svd(covariance_factor @ eigenvectors, full_matrices=False)
        factor = vt @ eigenvectors.T / singular_values[:, np.newaxis] / spectrum.slope_scales[columns]
        if penalty:
            center, min_height = (
                snapshot.best_fit_evaluation.coefficients,
                _compute_penalized_rss(snapshot.best_fit_evaluation, collinearity, penalty),
            )
        else:
            center, min_height = np.nan_to_num(fit.coefficients), fit.rss
        return cls(collinearity, slope_indices, center[list(slope_indices)], factor, penalty, min_height)

    def compute_slopes_and_objective(self, theta: Evaluation) -> Vector:
        """Return the two slopes and the objective of `theta`.

        The point lies above the surface unless the other coefficients are optimal.
        """
        return np.append(
            theta.coefficients[list(self.slope_indices)],
            _compute_penalized_rss(theta, self.collinearity, self.penalty),
        )

    @cached_property
    def null_space_path(self) -> Matrix:
        """Rows of (slope, slope, height) along the null-space line. Empty if there is none."""
        if (null_space_line := self.collinearity.null_space_line) is None:
            return np.empty((0, 3))
        samples = np.linspace(null_space_line.endpoints[0], null_space_line.endpoints[1], 33)
        heights = [
            null_space_line.fit.rss + _compute_ridge_penalty_term(sample, self.collinearity, self.penalty)
            for sample in samples
        ]
        return np.column_stack([samples[:, self.slope_indices], heights])

    def compute_plot_bounds(self, snapshot: Snapshot) -> SurfaceBounds:
        """Return the plot bounds.

        For generated data they are based on the generator, not on the correlation.
        """
        design, generator, slope_scales = (
            snapshot.least_squares.design,
            snapshot.state.generator_parameters,
            self.collinearity.spectrum.slope_scales,
        )
        weight, extent = design.sqrt_total_weight**2, self.collinearity.slope_extent
        center, base_height = self.center, self.min_height
        half_widths = extent * slope_scales[[j - design.has_intercept for j in self.slope_indices]]
        if generator and has_same_terms_as_generator(snapshot):
            center = np.array(
                [generator.true_slopes_by_predictor[design.terms[j]] for j in self.slope_indices]
            )
            half_widths, base_height = np.full(2, extent * slope_scales[0]), weight * generator.sigma**2
        height_range = weight * (0.55 * extent) ** 2
        min_zoom = max(
            np.abs((np.vstack([self.center, self.null_space_path[:, :2]]) - center) / half_widths).max(),
            math.sqrt(max(2 * (self.min_height - base_height) / height_range, 1)),
        )
        zoom = 2.0 ** math.ceil(math.log2(min_zoom))
        if (zoom * half_widths < _MIN_RELATIVE_HALF_WIDTH * np.abs(center)).any():
            raise InputError(
                "These slopes are too large beside their effect to be drawn, as with high powers of a date. "
                "Lower the degree, or use a spline."
            )
        max_height = (
            base_height + zoom**2 * height_range if len(self.factor) else self.min_height + height_range
        )
        return SurfaceBounds(
            tuple(center - zoom * half_widths), tuple(center + zoom * half_widths), max_height
        )


class SurfaceMesher:
    """Builds the mesh and contours of a surface, in coordinates normalised to its bounds.

    The mesh consists of sections along the axis of major curvature, spaced along the axis of minor
    curvature.
    """

    def __init__(self, surface: ProfileRssSurface, bounds: SurfaceBounds) -> None:
        low, size = np.array(bounds.low), np.subtract(bounds.high, bounds.low)
        self._center, self._min_height = (surface.center - low) / size, surface.min_height / bounds.max_height
        factor = np.vstack([surface.factor * size / math.sqrt(bounds.max_height), np.zeros((2, 2))])
        _, self._singular_values, (self._major_axis, self._minor_axis) = np.linalg.svd(factor)

    def build_vertex_grid(self, section_count: int, step_count: int) -> Matrix:
        """Return the vertices within the bounds, indexed [section, step, xyz]. There may be no sections."""
        minor_offsets = self._compute_minor_axis_offsets(1.0, section_count)
        half_chords = self._compute_contour_half_chords(1.0, minor_offsets)
        starts = self._center + np.outer(minor_offsets, self._minor_axis)
        direction = np.where(np.abs(self._major_axis) < 1e-9, 1e-9, self._major_axis)
        intersections = np.sort([(-1e-9 - starts) / direction, (1 + 1e-9 - starts) / direction], axis=0)
        low, high = (
            np.maximum(intersections[0].max(axis=1), -half_chords),
            np.minimum(intersections[1].min(axis=1), half_chords),
        )
        return self._compute_vertices(
            np.linspace(low, high, step_count, axis=1), minor_offsets[:, np.newaxis]
        )[low <= high]

    def iter_contours(self, count: int) -> Iterator[Matrix]:
        """Yield `count` closed contours, evenly spaced in distance from the minimum.

        Clipped vertices are NaN.
        """
        for fraction in np.linspace(0, 1, count + 1)[1:] if self._singular_values[0] else ():
            level = self._min_height + (1 - self._min_height) * fraction**2
            minor_offsets = self._compute_minor_axis_offsets(level, 120)
            half_chords = self._compute_contour_half_chords(level, minor_offsets)
            line = self._compute_vertices(
                np.append(half_chords, -half_chords[::-1]), np.append(minor_offsets, minor_offsets[::-1])
            )
            line[(np.abs(line[:, :2] - 0.5) > 0.5).any(axis=1)] = np.nan
            # A NaN separates the two branches where the bounds truncate both.
            is_open = half_chords[-1:] > 1e-6
            yield np.insert(line, [len(minor_offsets)] * int(is_open.any()), np.nan, axis=0)

    def _compute_minor_axis_offsets(self, level: float, count: int) -> Vector:
        corners = (_UNIT_SQUARE_CORNERS - self._center) @ self._minor_axis
        end = math.sqrt(max(level - self._min_height, 0)) / max(self._singular_values[1], 1e-100)
        low, high = max(corners.min(), -end), min(corners.max(), end)
        if low >= high:
            return np.empty(0)
        # Cosine spacing is denser at the ends, where the curvature of the ellipse is greatest.
        spaced = low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        return np.union1d(spaced, corners[(corners > low) & (corners < high)])

    def _compute_contour_half_chords(self, level: float, minor_offsets: Vector) -> Vector:
        remaining_height = np.maximum(
            level - self._min_height - (self._singular_values[1] * minor_offsets) ** 2, 0
        )
        return np.asarray(np.sqrt(remaining_height) / max(self._singular_values[0], 1e-100))

    def _compute_vertices(self, major_offsets: Matrix, minor_offsets: Matrix) -> Matrix:
        xy = (
            self._center
            + major_offsets[..., np.newaxis] * self._major_axis
            + minor_offsets[..., np.newaxis] * self._minor_axis
        )
        heights = (
            self._min_height
            + (self._singular_values[0] * major_offsets) ** 2
            + (self._singular_values[1] * minor_offsets) ** 2
        )
        return np.concatenate([xy, heights[..., np.newaxis]], axis=-1)


def _compute_penalized_rss(theta: Evaluation, collinearity: CollinearityAnalysis, penalty: float) -> float:
    return theta.rss + _compute_ridge_penalty_term(theta.coefficients, collinearity, penalty)


def _compute_ridge_penalty_term(
    coefficients: Vector, collinearity: CollinearityAnalysis, penalty: float
) -> float:
    return penalty and penalty * float(np.sum((coefficients[1:] / collinearity.spectrum.slope_scales) ** 2))
