"""The NLL over two parameters of which at least one is a slope of γ.

With the geometric mean σ of σ(x) fixed, the NLL is that of the weighted RSS Σ (rᵢ − a cᵢ)² exp(−2 gᵀzᵢ).
Here a and g are the offsets along the axes of β and γ, c is a column of X, and z has centred columns of Z.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.model.coordinates import to_float_vector
from core.model.design import BLOCK_CELLS, SIGMA
from core.plot_data.landscape.loss_surface import (
    AffineSubspace,
    LossSurface,
    add_scaled_vectors,
    compute_column_norms_or_one,
)
from core.plot_data.landscape.parameterization import Parameterization
from core.util.arrays import Matrix, Progress, Vector, ignore_progress
from core.workspace.evaluation import Evaluation

# The nodes per axis of z, by the number of axes. A table with more rows than nodes is reduced to them.
_NODE_COUNTS = {1: 500, 2: 44}
_STENCIL_SIZE = 6
_MAX_EXPONENT, _MAX_ITERATIONS = 300.0, 200


@dataclass(frozen=True, eq=False)
class WeightedSquareSums:
    """The weighted RSS as a function of a and g, in units in which r, c and z are of order 1."""

    # The value of z at each node, as [node, axis of γ].
    nodes: Matrix
    # The sums of r², rc and c² at each node, as [node, 3].
    moments: Matrix

    def compute_rss(self, a: Vector, g: Matrix) -> Vector:
        sums, chunk_size = np.empty((len(g), 3)), BLOCK_CELLS // (4 * len(self.nodes)) + 1
        for start in range(0, len(g), chunk_size):
            chunk = slice(start, start + chunk_size)
            sums[chunk] = self.compute_node_weights(g[chunk]) @ self.moments
        return np.maximum(sums[:, 0] - 2 * a * sums[:, 1] + a * a * sums[:, 2], 1e-300)

    def compute_node_weights(self, g: Matrix) -> Matrix:
        return np.asarray(np.exp(np.clip(-2 * g @ self.nodes.T, -_MAX_EXPONENT, _MAX_EXPONENT)))

    def compute_rss_by_node(self, g: Vector) -> tuple[float, Vector]:
        """Return the best a at `g`, and the terms of the RSS there."""
        terms = self.moments * self.compute_node_weights(g)[:, np.newaxis]
        _, cross, square = terms.sum(axis=0)
        a = float(cross / square) if square > 0 else 0.0
        return a, terms @ [1, -2 * a, a * a]

    def find_best_slopes(self) -> Vector:
        """Return the g that minimises the RSS, by Newton's method with step halving."""
        g = np.zeros(self.nodes.shape[1])
        terms = self.compute_rss_by_node(g)[1]
        for _ in range(_MAX_ITERATIONS):
            products = self.nodes.T * terms
            step = np.linalg.lstsq(2 * products @ self.nodes, products.sum(axis=1))[0]
            for length in 0.5 ** np.arange(12):
                trial_terms = self.compute_rss_by_node(g + length * step)[1]
                if 0 < trial_terms.sum() < terms.sum():
                    break
            else:
                break
            g, terms = g + length * step, trial_terms
        return g


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaleLossSurface(LossSurface):
    """The other coefficients of β and γ are fixed. The origin is the minimum of this surface."""

    sums: WeightedSquareSums
    # The change of a or g per unit of each axis, 1 for σ, and the unit of r.
    axis_units: Vector
    residual_unit: float
    # The a and g of the origin.
    origin_a: float
    origin_g: Vector

    @property
    def terms_per_point(self) -> int:
        return len(self.sums.nodes)

    @property
    def has_likelihood_ratio_region(self) -> bool:
        return True

    def compute_nll_gradient(self, point: Vector, axis_scales: Vector) -> Vector:
        steps = 1e-3 * self.standard_errors_along_axes
        if SIGMA in self.names:
            steps[self.names.index(SIGMA)] = 1e-6 * point[self.names.index(SIGMA)]
        differences = self.compute_nll(point + np.diag(steps)) - self.compute_nll(point - np.diag(steps))
        return np.asarray(differences * axis_scales / (2 * steps))

    @cached_property
    def standard_error_ellipse_matrix(self) -> Matrix:
        sums, row_count, axes = self.sums, self.evaluated_row_count, self._scale_axis_indices
        terms = sums.compute_rss_by_node(self.origin_g)[1]
        factor = np.eye(2) * (self._sigma_at_surface_minimum / math.sqrt(2 * row_count))
        eigenvalues, eigenvectors = np.linalg.eigh((sums.nodes.T * terms) @ sums.nodes / terms.sum())
        factor[np.ix_(axes, axes)] = eigenvectors / np.sqrt(2 * row_count * np.maximum(eigenvalues, 1e-12))
        for i in self.mean_axis_indices:
            information = sums.compute_node_weights(self.origin_g) @ sums.moments[:, 2]
            factor[i, i] = math.sqrt(terms.sum() / row_count / (information or 1.0))
        return np.asarray(factor / self.axis_units[:, np.newaxis])

    @cached_property
    def _scale_axis_indices(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if name in self.scale_slopes]

    @cached_property
    def _min_residual_norm(self) -> float:
        return float(self._compute_residual_norms(np.zeros(2)))

    @cached_property
    def _sigma_at_surface_minimum(self) -> float:
        return self._min_residual_norm / math.sqrt(self.evaluated_row_count)

    def _compute_residual_norms(self, points: Matrix) -> Matrix:
        offsets = points.reshape(-1, 2) * self.axis_units
        rss = self.sums.compute_rss(
            self.origin_a + offsets[:, self.mean_axis_indices].sum(axis=1),
            self.origin_g + offsets[:, self._scale_axis_indices],
        )
        return np.asarray(self.residual_unit * np.sqrt(rss).reshape(points.shape[:-1]))


def build_scale_surface(
    parameterization: Parameterization,
    names: tuple[str, str],
    theta: Evaluation,
    progress: Progress = ignore_progress,
) -> ScaleLossSurface:
    """Return the surface over `names` through `theta`, with σ profiled out. It reads every row.

    It does not depend on the coordinates of `theta` along `names`.
    """
    best = Evaluation.from_best_fit(parameterization.analysis)
    scale_names = [name for name in names if name in theta.scale_slopes]
    terms = [name for name in names if name in parameterization.term_indices]
    steps = tuple(map(parameterization.compute_conditioned_unit_step, terms))
    to_best = [
        parameterization.get_coordinate(term, best) - parameterization.get_coordinate(term, theta)
        for term in terms
    ]
    base = add_scaled_vectors(theta.exact_conditioned_coefficients, steps, to_best)
    slopes = theta.scale_slopes | {name: best.scale_slopes[name] for name in scale_names}
    step = to_float_vector(steps[0]) if steps else np.zeros(len(base))
    residuals, column, z = _read_rows(
        replace(theta, exact_conditioned_coefficients=base, exact_scale_slopes=tuple(slopes.values())),
        step,
        scale_names,
        progress,
    )
    residual_unit, column_unit = compute_norm(residuals) or 1.0, compute_norm(column) or 1.0
    z_units = compute_column_norms_or_one(z) / math.sqrt(len(z))
    r, c = residuals / residual_unit, column / column_unit
    sums = _reduce_rows_to_nodes(z / z_units, np.array([r * r, r * c, c * c]).T, progress)
    g = sums.find_best_slopes()
    a = sums.compute_rss_by_node(g)[0]
    units = dict(zip(scale_names, z_units.tolist(), strict=True))
    units |= dict.fromkeys(terms, column_unit / residual_unit)
    for name, offset in zip(scale_names, g.tolist(), strict=True):
        slopes[name] += Fraction(offset / units[name])
    origin = add_scaled_vectors(base, steps, [Fraction(a / units[term]) for term in terms])
    return ScaleLossSurface(
        parameterization,
        names,
        AffineSubspace(origin, steps, len(terms) + len(scale_names)),
        None,
        scale_slopes=slopes,
        sums=sums,
        axis_units=np.array([units.get(name, 1.0) for name in names]),
        residual_unit=residual_unit,
        origin_a=a,
        origin_g=g,
    )


def _read_rows(
    theta: Evaluation, step: Vector, scale_names: Sequence[str], progress: Progress
) -> tuple[Vector, Vector, Matrix]:
    """Return r and X·`step`, both weighted at the γ of `theta`, and the centred z of `scale_names`."""
    fit, scale = theta.analysis.scale_fit, theta.varying_scale
    if not (fit and scale):
        raise ValueError("The model has no scale terms.")
    unit_slopes = ([Fraction(name == other) for other in theta.scale_slopes] for name in scale_names)
    z_combinations = np.array([fit.build_varying_scale(1, s).centered_coefficients for s in unit_slopes]).T
    combinations = np.array([np.append(-theta.conditioned_coefficients, 1.0), np.append(step, 0.0)]).T
    values, z = np.empty((fit.n, 2), order="F"), np.empty((fit.n, len(scale_names)), order="F")
    for rows in scale.design.iter_row_block_slices():
        values[rows] = scale.design.build_weighted_xy_block(rows) @ combinations
        values[rows] *= np.exp(-scale.compute_row_log_ratios(rows))[:, np.newaxis]
        z[rows] = scale.scale_design.build_weighted_xy_block(rows)[:, :-1] @ z_combinations
        progress(0.7 * rows.stop / fit.n)
    return values[:, 0], values[:, 1], z


def _reduce_rows_to_nodes(z: Matrix, moments: Matrix, progress: Progress) -> WeightedSquareSums:
    """Return the sums of all rows, on a regular grid of z if that has fewer nodes than there are rows.

    Each row is spread over its six nearest nodes per axis with the weights of Lagrange interpolation. So the
    value and five derivatives at g = 0 are exact, and the relative error is about (2 g h)⁶/200 per axis
    at the spacing h.
    """
    axis_count = z.shape[1]
    node_count = _NODE_COUNTS[axis_count]
    if len(z) <= node_count**axis_count:
        return WeightedSquareSums(z, moments)
    low, spacing = z.min(axis=0), np.maximum(np.ptp(z, axis=0), 1e-9) / (node_count - 1)
    positions = ((z - low) / spacing).T
    first_indices = np.clip(positions.astype(np.intp) - 2, 0, node_count - _STENCIL_SIZE)
    t, stencil = positions - first_indices, range(_STENCIL_SIZE)
    weights = [math.prod((t - j) / (i - j) for j in stencil if j != i) for i in stencil]
    strides = node_count ** np.arange(axis_count)[::-1]
    first_nodes, totals = strides @ first_indices, np.zeros((node_count**axis_count, 3))
    for shift in itertools.product(stencil, repeat=axis_count):
        weight = math.prod(np.asarray(weights[i])[axis] for axis, i in enumerate(shift))
        for j in range(3 if axis_count == 1 else 1):  # With two axes of γ, c is 0.
            totals[:, j] += np.bincount(first_nodes + strides @ shift, weight * moments[:, j], len(totals))
        progress(0.8)
    nodes = low + spacing * np.indices((node_count,) * axis_count).reshape(axis_count, -1).T
    is_used = totals.any(axis=1)
    return WeightedSquareSums(nodes[is_used], totals[is_used])
