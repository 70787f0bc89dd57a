"""Detection of nested models, and their F and likelihood-ratio tests."""

import math
from dataclasses import dataclass

import numpy as np

from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.r_factor import compute_norm, compute_r_of_qr
from core.estimators.fit.result import Fit
from core.statistics.inference.hypotheses import FTest, compute_wald_statistic
from core.util.arrays import Progress, ignore_progress

# A unit-norm column lies in a subspace if its orthogonal component is at most this.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class NestedTest:
    """Tests of the smaller model against the larger. The statistics are NaN if there is nothing to test."""

    df: int
    # The denominator df of F: G − 1 for clustered errors.
    df_residual: int
    f: float = math.nan
    f_p: float = math.nan
    # Twice the difference in log-likelihood. It assumes i.i.d. noise, so it is NaN with robust errors.
    lr_statistic: float = math.nan
    lr_p: float = math.nan
    # Why robust errors give no test, as a clause.
    undefined_reason: str = ""


def compute_nested_test(
    first: Fit, second: Fit, errors: CovarianceOptions, progress: Progress = ignore_progress
) -> NestedTest | None:
    """Return the tests of `first` against `second`, or None if neither model is nested in the other.

    Both fits must have the same rows, outcome, weights and clusters. With robust `errors`, F is a Wald
    test on the covariance of the larger model.
    """
    # Imported lazily to keep scipy.special out of start-up.
    from scipy.special import chdtrc, fdtrc

    small, large = sorted((first, second), key=lambda fit: fit.rank)
    r = np.empty((0, large.rank + small.rank + 1))
    for rows in max(small.design, large.design, key=lambda design: len(design.terms)).iter_row_block_slices():
        blocks = [(fit, fit.design.build_weighted_xy_block(rows)) for fit in (large, small)]
        bases = [block[:, :-1] @ fit.whitening_matrix for fit, block in blocks]
        # A fixed coefficient makes a model affine, so the fitted difference must also lie in the larger
        # column space.
        fitted_difference = np.subtract(
            *(block @ np.append(-fit.conditioned_coefficients, 1.0) for fit, block in blocks)
        )
        r = compute_r_of_qr(np.vstack([r, np.column_stack([*bases, fitted_difference])]))
        progress(rows.stop / large.n)
    *orthogonal_norms, difference_norm = map(compute_norm, r[large.rank :, large.rank :].T)
    tolerance = _TOLERANCE * small.residual_norm + 1e-12 * compute_norm(large.r_factor.r_column_of_response)
    if max(orthogonal_norms, default=0.0) > _TOLERANCE or difference_norm > tolerance:
        return None
    df = large.rank - small.rank
    if not df or large.is_perfect:
        return NestedTest(df, large.df_residual)
    if errors.kind is not CovarianceKind.CLASSICAL:
        # The smaller model's basis and the fitted difference, in the coordinates of the larger one's Q.
        coordinates = r[: large.rank, : large.rank].T @ r[: large.rank, large.rank :]
        basis = np.linalg.qr(coordinates[:, :-1], mode="complete").Q[:, small.rank :]
        covariance = compute_covariance(large, errors, lambda _: progress(1.0))
        statistic = compute_wald_statistic(covariance, basis, basis.T @ coordinates[:, -1])
        if isinstance(statistic, str):
            return NestedTest(
                df,
                covariance.test_degrees_of_freedom,
                undefined_reason=statistic or "the standard errors are undefined",
            )
        test = FTest(statistic / df, (df, covariance.test_degrees_of_freedom))
        return NestedTest(df, covariance.test_degrees_of_freedom, test.f, test.p_value)
    relative_rss_increase = (compute_norm(r[:, -1]) / large.residual_norm) ** 2
    f, lr_statistic = (
        relative_rss_increase * large.df_residual / df,
        large.n * math.log1p(relative_rss_increase),
    )
    f_p, lr_p = float(fdtrc(df, large.df_residual, f)), float(chdtrc(df, lr_statistic))
    return NestedTest(df, large.df_residual, f, f_p, lr_statistic, lr_p)
