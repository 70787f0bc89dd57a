"""Assignment of rows to cross-validation folds, and the R factors of the folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from core.data.row_structure import select_evenly_spaced_row_runs
from core.estimators.fit.fold_keys import MAX_LAYOUT_ROWS, FoldKey
from core.estimators.fit.r_factor import RFactor, compute_design_r_factor, compute_r_of_qr
from core.estimators.fit.threads import limit_blas_threads
from core.model.design import Design
from core.model.expression import evaluate_expression
from core.model.terms import GaussianRbf, Spline
from core.util.arrays import Index, Matrix, Progress, build_step_progress_callback
from core.util.errors import InputError

LEAVE_ONE_OUT = 0
# A Gram matrix up to this condition number keeps 12 digits in its Cholesky factor.
_MAX_GRAM_CONDITION = 1e4
_MIN_GRAM_ROWS_PER_COLUMN = 20
# From this many rows on, a random 90 % of them give practically the same knots as all rows.
_MIN_ROWS_FOR_SHARED_KNOTS = 100_000
# Larger tables repeat one permutation. The length is prime to avoid aliasing with periodic data.
_MAX_PERMUTATION_LENGTH = 100_003


@dataclass(frozen=True)
class FoldScheme:
    count: int = 10
    # Each fold is a contiguous range, so that no row is predicted from its neighbours in time.
    contiguous: bool = False
    # If set, rows are assigned by its values, and not by their positions.
    key: FoldKey | None = None

    @property
    def display_name(self) -> str:
        if self.count == LEAVE_ONE_OUT:
            return "leave-one-out"
        kind = "contiguous " if self.contiguous else "" if self.key else "random "
        return f"{self.count} {kind}folds{self.key.name_suffix if self.key else ''}"

    def with_fold_count_capped(self, design: Design, rows: Index | None = None) -> FoldScheme:
        """Return this scheme with no more folds than `rows` of `design`, by default all, can fill."""
        max_count = design.row_count if rows is None else len(rows)
        if self.key:
            key_count = self.key.count_distinct_values(_sample_table_rows(design, rows))
            if key_count < 2:
                return replace(self, key=None).with_fold_count_capped(design, rows)
            max_count = key_count
        return replace(self, count=min(self.count, max_count))

    def assign_folds_within_row_subset(self, design: Design, rows: Index) -> NDArray[np.int8]:
        """Return the fold index of each of `rows` of `design`, when only those are split."""
        if self.key is None:
            return self.assign_folds_by_row_position(len(rows))
        return self.key.assign_folds(
            design.to_table_row_indices(rows), _sample_table_rows(design, rows), self.count, self.contiguous
        )

    def look_up_folds_in_full_split(self, design: Design, rows: Index) -> NDArray[np.int8]:
        """Return the fold index of each of `rows` when all rows of `design` are split, at a bounded cost."""
        if self.key is None:
            return self.assign_folds_to_row_indices(rows, design.row_count)
        return self.key.assign_folds(
            design.to_table_row_indices(rows), _sample_table_rows(design, None), self.count, self.contiguous
        )

    def assign_folds_by_row_position(self, row_count: int) -> NDArray[np.int8]:
        """Return the fold index of each row by its position, without regard to `key`."""
        return _assign_folds_cached(replace(self, key=None), row_count)

    def assign_folds_to_row_indices(self, row_indices: Index, row_count: int) -> NDArray[np.int8]:
        """Return the fold index of each of `row_indices`, at a cost that is bounded for any `row_count`."""
        if self.contiguous:
            return (row_indices * self.count // row_count).astype(np.int8)
        labels = _build_shuffled_fold_labels(self.count, min(row_count, _MAX_PERMUTATION_LENGTH))
        return labels[row_indices % len(labels)]


@dataclass(frozen=True, eq=False)
class Fold:
    rows: Index
    # The R factor of `rows`. None if the training rows have their own basis.
    held_out_factor: RFactor | None
    # The training design and R factor. None if the training rows have too few distinct values for knots.
    training: tuple[Design, RFactor] | None
    # Reports the progress of the caller's work on this fold.
    progress: Progress


def iter_folds(design: Design, rows: Index, folds: FoldScheme, progress: Progress) -> Iterator[Fold]:
    """Yield each fold of `rows`. Knots are recomputed from the training rows where they could differ."""
    fold_labels, step_count = folds.assign_folds_within_row_subset(design, rows), 2 * folds.count
    rows_by_fold = [rows[fold_labels == fold] for fold in range(folds.count)]
    has_knots = any(
        isinstance(variable, Spline | GaussianRbf) for term in design.model.terms for variable in term
    )
    if folds.count < 2:
        yield Fold(rows, None, None, progress)
    elif has_knots and (folds.contiguous or len(rows) < _MIN_ROWS_FOR_SHARED_KNOTS):
        for fold, held_out_rows in enumerate(rows_by_fold):
            training = build_training_design_and_r_factor(
                design,
                rows[fold_labels != fold],
                build_step_progress_callback(progress, 2 * fold, step_count),
            )
            yield Fold(
                held_out_rows,
                None,
                training,
                build_step_progress_callback(progress, 2 * fold + 1, step_count),
            )
    else:
        # The columns do not depend on the rows, so each fold is factorised once and the rest stacked.
        factors = compute_r_factor_per_fold(
            design, rows, fold_labels, folds.count, build_step_progress_callback(progress, 0, 2)
        )
        for fold, held_out_rows in enumerate(rows_by_fold):
            stacked = RFactor(compute_r_of_qr(np.vstack(factors[:fold] + factors[fold + 1 :])))
            yield Fold(
                held_out_rows,
                RFactor(factors[fold]),
                (design, stacked),
                build_step_progress_callback(progress, folds.count + fold, step_count),
            )


def compute_r_factor_of_rows(design: Design, rows: Index, progress: Progress) -> Matrix:
    """Return R of the QR factorisation of [X y] restricted to `rows`."""
    r = np.empty((0, len(design.terms) + 1))
    for block_slice in design.iter_row_block_slices(0, len(rows)):
        r = compute_r_of_qr(np.vstack([r, design.build_weighted_xy_block(rows[block_slice])]))
        progress(block_slice.stop / len(rows))
    return r


def compute_r_factor_per_fold(
    design: Design, rows: Index, fold_labels: NDArray[np.int8], fold_count: int, progress: Progress
) -> list[Matrix]:
    """Return each fold's R factor: by Cholesky, in one pass, where that is accurate, otherwise by QR."""
    column_count = len(design.terms) + 1
    factors: list[Matrix | None] = [None] * fold_count
    if len(rows) >= _MIN_GRAM_ROWS_PER_COLUMN * fold_count * column_count:
        grams = np.zeros((fold_count, column_count, column_count))
        with limit_blas_threads(), np.errstate(over="ignore", invalid="ignore"):
            for block_slice in design.iter_row_block_slices(0, len(rows)):
                block = design.build_weighted_xy_block(
                    rows[block_slice][np.argsort(fold_labels[block_slice], kind="stable")]
                )
                fold_stops = np.cumsum(np.bincount(fold_labels[block_slice], minlength=fold_count))
                for gram, (start, stop) in zip(grams, pairwise([0, *fold_stops]), strict=True):
                    gram += block[start:stop].T @ block[start:stop]
                progress(block_slice.stop / len(rows) / 2)
            factors = [_compute_cholesky_if_stable(gram) for gram in grams]
    fold_progress = [
        build_step_progress_callback(progress, fold_count + fold, 2 * fold_count)
        for fold in range(fold_count)
    ]
    return [
        compute_r_factor_of_rows(design, rows[fold_labels == fold], fold_progress[fold]) if r is None else r
        for fold, r in enumerate(factors)
    ]


def _compute_cholesky_if_stable(gram: Matrix) -> Matrix | None:
    """Return the upper Cholesky factor of `gram`, or None if it is ill-conditioned or badly scaled."""
    norms = np.sqrt(gram.diagonal())
    if not ((norms > 1e-140) & (norms < 1e140)).all():
        return None
    scaled = gram / np.outer(norms, norms)
    min_eigenvalue, *_, max_eigenvalue = np.linalg.eigvalsh(scaled)
    return (
        np.linalg.cholesky(scaled, upper=True) * norms
        if max_eigenvalue < _MAX_GRAM_CONDITION * min_eigenvalue
        else None
    )


def build_training_design_and_r_factor(
    design: Design, rows: Index, progress: Progress
) -> tuple[Design, RFactor] | None:
    """Return the result of `build_training_design` with its R factor."""
    training_design = build_training_design(design, rows)
    if training_design is None:
        return None
    return training_design, compute_design_r_factor(training_design, progress)


def build_training_design(design: Design, rows: Index) -> Design | None:
    """Return the design of `rows`, with knots and RBF centres computed from them alone.

    Return None if they have too few distinct values. The levels remain those of all rows, so a level
    absent from `rows` has a column of zeros.
    """
    values = {name: column.values[rows] for name, column in design.columns.items()}
    basis_arguments = {
        variable.expression
        for term in (*design.model.terms, *design.model.scale_terms)
        for variable in term
        if isinstance(variable, Spline | GaussianRbf)
    }
    try:
        full_design = Design.from_columns(
            design.model,
            design.columns,
            knot_values={argument: evaluate_expression(argument, values) for argument in basis_arguments},
        )
    except InputError:
        return None
    return full_design.select_rows(rows)


def _sample_table_rows(design: Design, rows: Index | None) -> Index:
    indices = select_evenly_spaced_row_runs(design.row_count if rows is None else len(rows), MAX_LAYOUT_ROWS)
    return design.to_table_row_indices(indices if rows is None else rows[indices])


@lru_cache(maxsize=4)
def _assign_folds_cached(folds: FoldScheme, row_count: int) -> NDArray[np.int8]:
    return folds.assign_folds_to_row_indices(np.arange(row_count), row_count)


@lru_cache(maxsize=4)
def _build_shuffled_fold_labels(fold_count: int, row_count: int) -> NDArray[np.int8]:
    return np.random.default_rng(0).permutation(
        FoldScheme(fold_count, contiguous=True).assign_folds_to_row_indices(np.arange(row_count), row_count)
    )
