"""The R factor of the QR factorisation of [X y], which is sufficient for least squares."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack

from core.estimators.fit.threads import limit_blas_threads
from core.model.design import Design
from core.util.arrays import Matrix, Progress, Vector, ignore_progress

_MIN_PARALLEL_CELLS = 1_000_000
_CHUNK_COUNT = 8  # Fixed, so that rounding does not depend on the number of cores.


@dataclass(frozen=True, eq=False)
class RFactor:
    r: Matrix

    @property
    def r_columns_of_predictors(self) -> Matrix:
        return self.r[:, :-1]

    @property
    def r_column_of_response(self) -> Vector:
        return self.r[:, -1]

    @cached_property
    def predictor_column_norms(self) -> Vector:
        return np.array([compute_norm(column) for column in self.r_columns_of_predictors.T])

    def compute_rotated_residual(self, gamma: Vector) -> Vector:
        """Return Qᵀ(y − Xγ), which has the norm of the residual, at a cost independent of the row count."""
        return self.r_column_of_response - self.r_columns_of_predictors @ gamma


def compute_design_r_factor(design: Design, progress: Progress = ignore_progress) -> RFactor:
    """Return the R factor of `design` by blockwise Householder QR, in parallel if it is large."""
    if design.row_count * len(
        design.terms
    ) < _MIN_PARALLEL_CELLS or design.row_count < 8 * _CHUNK_COUNT * len(design.terms):
        return RFactor(_compute_r_factor_of_row_range(design, 0, design.row_count, progress))
    chunk_progress = [0.0] * _CHUNK_COUNT

    def compute_chunk_r_factor(chunk_index: int, bounds: tuple[int, int]) -> Matrix:
        def report_chunk_progress(fraction: float) -> None:
            chunk_progress[chunk_index] = fraction
            progress(sum(chunk_progress) / _CHUNK_COUNT)

        return _compute_r_factor_of_row_range(design, *bounds, report_chunk_progress)

    bounds = pairwise(
        design.row_count * chunk_index // _CHUNK_COUNT for chunk_index in range(_CHUNK_COUNT + 1)
    )
    # On blocks this narrow, BLAS's own threads only add contention.
    with limit_blas_threads(), ThreadPoolExecutor(min(_CHUNK_COUNT, os.process_cpu_count() or 1)) as pool:
        factors = list(pool.map(compute_chunk_r_factor, range(_CHUNK_COUNT), bounds))
        return RFactor(compute_r_of_qr(np.vstack(factors)))


def compute_r_of_qr(matrix: Matrix) -> Matrix:
    """Return R of the QR factorisation of `matrix`, which may be overwritten.

    Uses scipy's `dgeqrf`, which releases the GIL, unlike `dtpqrt`.
    """
    factored = lapack.dgeqrf(matrix, lwork=64 * matrix.shape[1], overwrite_a=True)[0]
    return np.triu(factored[: matrix.shape[1]])


def compute_norm(vector: Vector) -> float:
    """Return the Euclidean norm of `vector`, without overflow or underflow of the squares."""
    return float(blas.dnrm2(vector)) if len(vector) else 0.0


def _compute_r_factor_of_row_range(design: Design, start: int, stop: int, progress: Progress) -> Matrix:
    column_count = len(design.terms) + 1
    r, buffer = np.empty((0, column_count)), np.empty(0)
    for rows in design.iter_row_block_slices(start, stop):
        row_count = len(r) + rows.stop - rows.start
        # Allocating for every block would take a third of the time.
        if row_count * column_count > len(buffer):
            buffer = np.empty(row_count * column_count)
        stack = buffer[: row_count * column_count].reshape((row_count, column_count), order="F")
        stack[: len(r)] = r
        with np.errstate(invalid="ignore", over="ignore"):  # The caller checks that R is finite.
            design.build_weighted_xy_block(rows, stack[len(r) :])
        r = compute_r_of_qr(stack)
        progress((rows.stop - start) / (stop - start))
    return r
