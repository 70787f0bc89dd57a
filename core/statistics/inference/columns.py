"""Statistics of the raw columns of X, computed from the R factor: scales, VIFs and added-variable data."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from core.estimators.fit.r_factor import compute_norm
from core.estimators.fit.result import Fit
from core.estimators.fit.solve import solve_least_squares
from core.model.coordinates import SparseVector, to_float_vector
from core.model.design import INTERCEPT
from core.model.terms import Term
from core.statistics.inference.hypotheses import compute_subspace_added_by_columns, to_q_coordinates
from core.util.arrays import Matrix, Progress, Vector, ignore_progress


def compute_raw_r_factor(fit: Fit, progress: Progress = ignore_progress) -> Matrix:
    """Return the R factor of the raw X.

    With an intercept, the rows after the first are that of the centred X.
    """
    columns = []
    for j in range(len(fit.terms)):
        columns.append(_to_conditioned_step(fit, {j: Fraction(1)}))
        progress(j / len(fit.terms))
    return fit.r_factor.r_columns_of_predictors @ np.column_stack(columns)


def compute_standardizing_factors(fit: Fit, raw_r_factor: Matrix) -> Vector:
    """Return sd(x) / sd(y) for each column. With no intercept, the SDs are about 0, as for R²."""
    norms = np.array([compute_norm(column) for column in raw_r_factor[fit.design.has_intercept :].T])
    norms[: fit.design.has_intercept] = np.nan
    return norms / (fit.total_norm or np.nan)


def compute_vifs(fit: Fit, raw_r_factor: Matrix, progress: Progress = ignore_progress) -> dict[Term, float]:
    """Return each term's variance inflation factor, generalised if it has several estimated columns."""
    first_row = fit.design.has_intercept and INTERCEPT not in fit.fixed_coefficients
    fixed = {**fit.fixed_coefficients, **dict.fromkeys(fit.dependent, Fraction(0))}
    unit_errors, factors = fit.compute_se_from_covariance_root(fit.whitening_matrix), {}
    for term, indices in fit.design.term_ranges.items():
        columns = [j for j in indices if fit.terms[j] not in fixed]
        if not columns or fit.sigma is None:
            continue
        with np.errstate(over="ignore", divide="ignore"):
            if len(columns) == 1:
                factors[term] = float(
                    np.square(unit_errors[columns[0]] * compute_norm(raw_r_factor[first_row:, columns[0]]))
                )
            else:
                # The determinant is the product of the cosines of the principal angles between the two
                # subspaces.
                added_basis = compute_subspace_added_by_columns(fit, columns, fixed)[0]
                cosines = added_basis.T @ to_q_coordinates(
                    fit, _compute_orthonormal_basis(fit, columns, first_row)
                )
                factors[term] = float(np.exp(-2 * np.log(np.linalg.svd(cosines, compute_uv=False)).sum()))
        progress(indices.stop / len(fit.terms))
    return factors


@dataclass(frozen=True, eq=False)
class AddedVariable:
    """Added-variable plot data: a column and the response, each residualised on the other free columns."""

    slope: float
    # Maps a row of the conditioned [X y] to the plot's x and y.
    projection: Matrix

    @classmethod
    def from_fit(cls, unconstrained: Fit, fit: Fit, column_index: int) -> AddedVariable | None:
        """Return the data for `column_index`, or None if that column is aliased.

        `fit` is `unconstrained` with any fixed coefficients applied.
        """
        name, whitening = fit.terms[column_index], fit.whitening_matrix
        if name in fit.fixed_coefficients:
            other_fixed = {
                fit.terms.index(term): value for term, value in fit.fixed_coefficients.items() if term != name
            }
            relaxed_solution = (
                solve_least_squares(fit.design, fit.r_factor, other_fixed)
                if other_fixed
                else unconstrained.solution
            )
            whitening = relaxed_solution.directions @ relaxed_solution.inverse
        if name in fit.dependent or whitening.shape[1] < fit.rank + (name in fit.fixed_coefficients):
            return None
        # Row j of X's pseudo-inverse is column j's residual divided by that residual's squared norm.
        row = fit.design.conditioned_to_raw_map.sparse_matrix_rows[column_index]
        dual = to_float_vector(row.values()) @ whitening[list(row)]
        x = whitening @ (dual / compute_norm(dual)) / compute_norm(dual)
        slope = float(fit.coefficients[column_index])
        return cls(
            slope,
            np.column_stack([np.append(x, 0.0), np.append(slope * x - fit.conditioned_coefficients, 1.0)]),
        )

    def compute_plot_points(self, block: Matrix) -> Matrix:
        return block @ self.projection


def _to_conditioned_step(fit: Fit, raw_step: SparseVector) -> Vector:
    step = [Fraction(0)] * len(fit.terms)
    for j, value in raw_step.items():
        step[j] = value
    return to_float_vector(fit.design.conditioned_to_raw_map.to_conditioned_step(step))


def _compute_orthonormal_basis(fit: Fit, columns: Sequence[int], is_centered: bool) -> Matrix:
    """Return an orthonormal basis of the raw `columns`, combined as in the conditioned basis for
    precision.
    """
    indices = {*columns, *range(is_centered)}
    combinations = (
        {i: w for i, w in fit.design.conditioned_to_raw_map.columns[j].items() if i in indices}
        for j in columns
    )
    vectors = fit.r_factor.r_columns_of_predictors @ np.column_stack(
        [_to_conditioned_step(fit, combination) for combination in combinations]
    )
    vectors[:is_centered] = 0
    return np.linalg.qr(vectors).Q
