"""A seeded sequence of samples for a fit. Drawn samples are cached, so extending it is incremental."""

import math

import numpy as np

from core.data.generator import RESPONSE_NAME
from core.estimators.fit.threads import limit_blas_threads
from core.model.derived import list_source_column_names
from core.model.expression import iter_column_names
from core.statistics.sampling.bootstrap import BootstrapSource
from core.statistics.sampling.samples import SampleFits
from core.statistics.sampling.source import SampleBatch, SampleSource
from core.statistics.sampling.true_model import TrueModelSource
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot

MAX_SAMPLES = 20_000
_MAX_COST, _MAX_ESTIMATES = 2e11, 5_000_000
# Limits on the samples that are drawn by default.
_DEFAULT_SAMPLE_COUNT, _DEFAULT_MAX_COST = 100, 1e10


class Sampler:
    def __init__(self, source: SampleSource) -> None:
        self.source, fit = source, source.fit
        self.max_count = max(
            1, int(min(MAX_SAMPLES, _MAX_COST / source.sample_cost, _MAX_ESTIMATES / len(fit.terms)))
        )
        self.default_count = max(1, int(min(_DEFAULT_SAMPLE_COUNT, _DEFAULT_MAX_COST / source.sample_cost)))
        self.drawn_count = 0
        capacity = self.max_count + source.batch_size
        self._buffer = SampleBatch(
            np.empty((capacity, fit.rank)), np.empty(capacity), np.empty((capacity, len(fit.terms)))
        )

    def explain_exceeded_sample_limit(self, sample_count: int) -> str:
        """Return why `sample_count` samples cannot be drawn, or "" if they can."""
        if sample_count <= self.max_count:
            return ""
        if self.max_count == MAX_SAMPLES:
            return f"The limit is {MAX_SAMPLES:,} samples. Clear them to start again."
        fit = self.source.fit
        return (
            f"With {format_count_with_noun(fit.n, 'observation')} and "
            f"{format_count_with_noun(len(fit.terms), 'coefficient')} "
            f"the limit is "
            f"{format_count_with_noun(self.max_count, 'sample')}. "
            f"Use fewer observations or terms to draw {sample_count:,}."
        )

    def estimate_remaining_draw_cost(self, sample_count: int) -> float:
        """Return the number of multiplications needed to reach `sample_count` samples."""
        return (
            len(self._get_undrawn_batch_indices(sample_count))
            * self.source.batch_size
            * self.source.sample_cost
        )

    def get_or_draw_sample_fits(self, sample_count: int, progress: Progress = ignore_progress) -> SampleFits:
        """Return the first `sample_count` samples, drawing any that are not cached."""
        if message := self.explain_exceeded_sample_limit(sample_count):
            raise InputError(message)
        if missing := self._get_undrawn_batch_indices(sample_count):
            with limit_blas_threads():
                for completed_count, batch_index in enumerate(missing):
                    self._draw_and_store_batch(
                        batch_index, _build_batch_progress_callback(progress, completed_count, len(missing))
                    )
        buffer = self._buffer
        return SampleFits(
            self.source, buffer.shifts[:sample_count], buffer.rss[:sample_count], buffer.errors[:sample_count]
        )

    def _get_undrawn_batch_indices(self, sample_count: int) -> range:
        return range(
            self.drawn_count // self.source.batch_size, math.ceil(sample_count / self.source.batch_size)
        )

    def _draw_and_store_batch(self, batch_index: int, progress: Progress) -> None:
        """Draw and store batch `batch_index`.

        Its seed and buffer slice are fixed, so concurrent calls are safe.
        """
        progress(0)
        batch, size, buffer = (
            self.source.draw_and_fit_sample_batch(batch_index, progress),
            self.source.batch_size,
            self._buffer,
        )
        batch_slice = slice(batch_index * size, (batch_index + 1) * size)
        buffer.shifts[batch_slice], buffer.rss[batch_slice], buffer.errors[batch_slice] = (
            batch.shifts,
            batch.rss,
            batch.errors,
        )
        self.drawn_count = max(self.drawn_count, batch_slice.stop)


def can_sample_from_true_model(snapshot: Snapshot) -> bool:
    """Return whether the true model of y is known, and neither X nor the weights depend on y."""
    model = snapshot.state.model
    fixed = (*model.predictor_names, *(iter_column_names(model.weights) if model.weights else ()))
    return snapshot.has_known_true_model and RESPONSE_NAME not in list_source_column_names(fixed)


def create_sampler(
    snapshot: Snapshot, bootstrap: bool = False, progress: Progress = ignore_progress
) -> Sampler:
    """Return a sampler that draws from the true model, or resamples if there is none or `bootstrap` is
    true.
    """
    fit, state = snapshot.get_least_squares_fit_given_locks(progress), snapshot.state
    generator = state.generator_parameters if can_sample_from_true_model(snapshot) and not bootstrap else None
    if state.is_inference_withheld:
        raise InputError(
            "The same data selected these terms. Samples that do not repeat the selection would understate "
            "the uncertainty."
        )
    if not fit.rank:
        raise InputError("No coefficient is left to estimate, so every sample would give the same fit.")
    if not fit.df_residual:
        raise InputError(
            "The model passes through every observation. Sampling needs more observations than coefficients."
        )
    if not (generator.sigma if generator else fit.sigma):
        raise InputError("There is no noise about the fit, so every sample would give the same one.")
    source: SampleSource
    if generator:
        source = TrueModelSource(fit, generator, snapshot.table, state.covariance_options, progress)
    else:
        source = BootstrapSource(
            fit,
            state.generator_parameters.seed if state.generator_parameters else 0,
            state.covariance_options,
            progress,
        )
    if (
        not source.free_coefficient_indices
        or not np.isfinite(source.sampling_distribution_center[source.free_coefficient_indices]).all()
    ):
        raise InputError("The coefficients vary on a scale beyond a 64-bit float. Rescale the columns.")
    return Sampler(source)


def _build_batch_progress_callback(progress: Progress, completed_count: int, part_count: int) -> Progress:
    return lambda fraction: progress((completed_count + fraction) / part_count)
