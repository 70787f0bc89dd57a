"""The coefficients that an export reports, and how they were estimated."""

from dataclasses import dataclass
from functools import cached_property

from core.data.table import ColumnKind, DerivedName
from core.data.time_order import describe_lag_order, describe_newey_west_order
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.location_scale import LocationScaleFit, as_location_scale
from core.estimators.fit.result import Fit
from core.estimators.fit.scale import VaryingScale
from core.estimators.methods.tuning import as_regularized
from core.model.coordinates import ExactVector
from core.model.design import Design
from core.model.expression import format_expression
from core.statistics.inference.estimate import compute_best_fit_given_locks
from core.util.arrays import Index, Progress, Vector, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun, join_with_conjunction
from core.workspace.snapshot import Snapshot, UnfittedSnapshot, build_snapshot
from core.workspace.state import State


@dataclass(frozen=True, eq=False)
class ExportSubject:
    """The result to export: the best fit subject to the locked coefficients, or the user's guess."""

    snapshot: Snapshot
    # For a guess, the least-squares fit, which supplies the design.
    result: FitResult
    is_guess: bool = False

    @classmethod
    def from_state(
        cls, state: State, use_guess: bool = False, progress: Progress = ignore_progress
    ) -> ExportSubject:
        """Fit `state` and return the subject. Raise InputError if there is no fit."""
        snapshot = build_snapshot(state, None, progress)
        if isinstance(snapshot, UnfittedSnapshot):
            raise InputError(f"There is no fit to export. {snapshot.reason}".strip())
        if use_guess:
            snapshot.guess.cache_exact_nll(progress)
            return cls(snapshot, snapshot.least_squares, is_guess=True)
        return cls(snapshot, compute_best_fit_given_locks(snapshot, progress))

    @property
    def least_squares_fit_given_locks(self) -> Fit:
        """The least-squares fit subject to the locks, regardless of the noise distribution and method."""
        return self.result.least_squares

    @property
    def scale_fit(self) -> LocationScaleFit | None:
        return as_location_scale(self.result)

    @property
    def varying_scale(self) -> VaryingScale | None:
        """σ(x) of the guess or the best fit, or None if σ is constant."""
        if self.is_guess:
            return self.snapshot.guess.varying_scale
        return self.scale_fit.noise_scale if self.scale_fit else None

    @property
    def state(self) -> State:
        return self.snapshot.state

    @property
    def design(self) -> Design:
        return self.least_squares_fit_given_locks.design

    @property
    def fixed_sigma(self) -> float | None:
        return self.snapshot.fixed_sigma

    @property
    def exact_coefficients(self) -> ExactVector:
        """β as exact fractions, with 0 for an aliased term."""
        if self.is_guess:
            return self.snapshot.guess.exact_coefficients
        return self.result.exact_coefficients

    @cached_property
    def coefficients(self) -> Vector:
        """β as floats, with NaN for an aliased term."""
        return self.snapshot.guess.coefficients if self.is_guess else self.result.coefficients

    @property
    def aliased_terms(self) -> list[str]:
        return (
            []
            if self.is_guess
            else [
                term for term in self.least_squares_fit_given_locks.terms if term in self.result.aliased_terms
            ]
        )

    @property
    def guess_or_best_fit_label(self) -> str:
        return "guess" if self.is_guess else "best fit"

    @property
    def method_description(self) -> str:
        if self.is_guess:
            return "a guess"
        if regularized := as_regularized(self.result):
            method = regularized.method
            name = method.hyperparameter_name.lower()
            hyperparameter = f"λ = {method.hyperparameter:.6g}"
            if not method.is_penalized:
                hyperparameter = format_count_with_noun(
                    int(method.hyperparameter or 0), name.removesuffix("s")
                )
            return (
                f"{method.estimator_name.lower()} with "
                f"{hyperparameter}{regularized.chosen_by_cross_validation_suffix}"
            )
        if self.scale_fit:
            return "maximum likelihood"
        return (
            "least squares"
            if self.result.supports_inference
            else f"maximum likelihood {self.result.fitting_method_phrase}"
        )

    @property
    def heading(self) -> str:
        return f"{self.state.source.title}: {self.design.response.name} by {self.method_description}."

    @property
    def newey_west_permutation(self) -> Index | None:
        """The order of the design's rows, if the errors are Newey–West and it differs from the table's."""
        is_newey_west = self.state.covariance_options.kind is CovarianceKind.NEWEY_WEST
        return self.design.time_permutation if is_newey_west else None

    @property
    def data_preparation_notes(self) -> list[str]:
        """Sentences that state the weights, omitted rows, edits and date units behind the results."""
        design, overlay = self.design, self.state.overlay
        dates = [name for name, column in design.columns.items() if column.kind is ColumnKind.DATE]
        derived = join_with_conjunction([name for name in design.columns if isinstance(name, DerivedName)])
        notes = [
            f"Noise: log σ {design.model.scale_formula}." * bool(design.model.scale_terms),
            f"Weights: {format_expression(design.model.weights)}." if design.model.weights else "",
            design.omitted_rows_note,
            f"{format_count_with_noun(len(overlay.cells), 'cell')} edited or added." * bool(overlay.cells),
            f"Dates count days from 1970-01-01: {join_with_conjunction(dates)}." * bool(dates),
            f"Computed from the whole table, before rows were left out: {derived}." * bool(derived),
            describe_lag_order(self.snapshot.table) if design.model.has_lags_or_differences else "",
            "" if self.newey_west_permutation is None else describe_newey_west_order(self.snapshot.table),
        ]
        return list(filter(None, notes))
