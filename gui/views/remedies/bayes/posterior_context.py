"""The posterior shared by the three Bayes views."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.fit.scale import ConstantScale
from core.estimators.methods.method import MethodKind
from core.estimators.methods.tuning import as_regularized
from core.statistics.bayes.bayesian_model import BayesianModel
from core.statistics.bayes.plot_data import PredictiveDistribution
from core.statistics.bayes.posterior import Posterior, SufficientStatistics
from core.util.arrays import Mask, Matrix, Progress, Vector
from core.util.cache import LruCache
from core.workspace.model_slice import ModelSlice
from core.workspace.options import POSTERIOR_ROW_COUNT
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting import model_slices, pens
from gui.plotting.legend import LegendEntry
from gui.rendering.axis import Axis
from gui.rendering.marks import Markers, MarkerStyle
from gui.runtime.results import Failed, Ready, Result
from gui.store.store import Store
from gui.style import theme

SEGMENT_COUNT = 48
_PENALTY_RANGE = (1e-60, 1e60)
_DEGENERATE_PRIOR_MESSAGE = (
    "This penalty leaves the prior no width that can be drawn. Move the prior’s width or the penalty."
)
_last_statistics: WeakKeyDictionary[BayesianModel, SufficientStatistics] = WeakKeyDictionary()
_grid_caches: WeakKeyDictionary[BayesianModel, LruCache[tuple[Vector, Matrix]]] = WeakKeyDictionary()
# Cached so that the views share one posterior and its cached properties.
_get_posterior = lru_cache(maxsize=2)(Posterior)


@dataclass(frozen=True, eq=False)
class PosteriorContext:
    """The Bayesian model and its posterior for the observed rows, shared by the Bayes views."""

    model: BayesianModel
    posterior: Posterior
    # Whether the prior is that of the active ridge fit, rather than a preview.
    is_active: bool

    @property
    def observed_row_count(self) -> int:
        return self.posterior.statistics.row_count

    @property
    def has_observed_all_rows(self) -> bool:
        return self.observed_row_count == self.model.problem.row_count

    @property
    def degenerate_prior_message(self) -> str:
        return (
            ""
            if _PENALTY_RANGE[0] <= self.posterior.penalty <= _PENALTY_RANGE[1]
            else _DEGENERATE_PRIOR_MESSAGE
        )

    @cached_property
    def mode_in_conditioned_basis(self) -> Vector:
        return self.model.to_conditioned_coefficients(self.posterior.mode)

    def get_full_data_posterior_at_gesture_start(self, start_snapshot: Snapshot) -> Posterior:
        """Return the posterior for all rows, under the prior at the start of the gesture."""
        penalty = _get_active_ridge_penalty(start_snapshot)
        if penalty is None or not _PENALTY_RANGE[0] <= penalty <= _PENALTY_RANGE[1]:
            return self.model.default_posterior
        return _get_posterior(self.model.full_data_statistics, self.model.sigma, penalty)

    def compute_observed_plotted_point_mask(self, model_slice: ModelSlice) -> Mask:
        return model_slice.rows < self.observed_row_count

    def get_x_grid_and_design_rows(self, snapshot: Snapshot, axis: Axis) -> tuple[Vector, Matrix]:
        """Return grid values along `axis`, and the standardised design row at each."""
        cache_key = snapshot.ungrouped_density_model_slice, axis.low, axis.high
        return _grid_caches.setdefault(self.model, LruCache(4)).get_or_compute(
            cache_key, partial(_compute_x_grid_and_design_rows, self.model, *cache_key)
        )

    def compute_predictive_distribution(
        self, snapshot: Snapshot, axis: Axis, posterior: Posterior | None = None
    ) -> PredictiveDistribution:
        design, (x, columns) = snapshot.least_squares.design, self.get_x_grid_and_design_rows(snapshot, axis)
        sigmas = snapshot.ungrouped_density_model_slice.compute_noise_sigmas(
            ConstantScale(self.model.sigma, design), x[:, np.newaxis]
        )
        return PredictiveDistribution.from_posterior(
            posterior or self.posterior, x, columns, design.response_center, sigmas
        )

    def build_predictor_and_response_axes(
        self, snapshot: Snapshot, extrapolation: float
    ) -> tuple[Axis, Axis]:
        """Return the (x, y) axes. x extends past the data by `extrapolation` times its range.

        The extension is a fifth of that for a curved model, and is limited to where the model is defined.
        """
        model_slice = snapshot.ungrouped_density_model_slice
        column, response = model_slice.axis_predictors[0], snapshot.least_squares.design.response
        x = model_slices.build_predictor_axis(snapshot, column)
        if column.name not in snapshot.least_squares.design.indicator_bases_by_predictor:
            low, high = column.min_and_max
            margin = (high - low) * (
                extrapolation if model_slice.is_linear_in_axis_predictors else extrapolation / 5
            )
            x = Axis.from_column(
                column, *model_slice.clip_range_unless_extrapolable(0, low - margin, high + margin)
            )
        default_predictive = self.compute_predictive_distribution(snapshot, x, self.model.default_posterior)
        y = model_slice.compute_response_adjusted_to_slice(
            self.model.to_conditioned_coefficients(self.model.default_posterior.mode)
        )
        max_margin = 2 * extrapolation * np.ptp(y) + 3 * default_predictive.sds.min()
        bottom = np.clip(
            (default_predictive.means - 2.5 * default_predictive.sds).min(), y.min() - max_margin, y.min()
        )
        top = np.clip(
            (default_predictive.means + 2.5 * default_predictive.sds).max(), y.max(), y.max() + max_margin
        )
        return x, Axis.from_column(response, float(bottom), float(top))

    def build_observed_and_unobserved_markers(
        self, model_slice: ModelSlice, positions: Matrix, crowding: int
    ) -> list[Markers]:
        is_observed = self.compute_observed_plotted_point_mask(model_slice)
        return [
            Markers("unseen", positions[~is_observed], _create_unobserved_marker_style()),
            Markers(
                "data",
                positions[is_observed],
                pens.make_data_marker_style(crowding if self.observed_row_count > 20 else 1),
            ),
        ]

    @property
    def unobserved_legend_entries(self) -> list[LegendEntry]:
        return [LegendEntry("Not yet seen", (_create_unobserved_marker_style(),))] * (
            not self.has_observed_all_rows
        )


def get_requested_observed_row_count(state: State, total_count: int) -> int:
    row_count = state.display.get_option(POSTERIOR_ROW_COUNT)
    return total_count if row_count < 0 else min(row_count, total_count)


def request_posterior_context(store: Store, snapshot: Snapshot) -> Result[PosteriorContext]:
    """Request the posterior context.

    While the statistics for a new row count are pending, reuse the old ones.
    """
    fit = snapshot.least_squares
    folds = snapshot.analysis.get_fold_scheme(snapshot.state)

    def build_bayesian_model(progress: Progress) -> BayesianModel:
        # Warms a cache that is slow to fill with thousands of predictors.
        snapshot.ungrouped_density_model_slice.compute_response_adjusted_to_slice(
            fit.conditioned_coefficients
        )
        return BayesianModel.from_fit(fit, folds, progress)

    model_result = store.results.get_or_start_computing(
        "Computing the posterior", snapshot, folds, build_bayesian_model
    )
    if not isinstance(model_result, Ready):
        return model_result
    model = model_result.value
    row_count = get_requested_observed_row_count(snapshot.state, fit.n)
    statistics_result = (
        Ready(model.get_sufficient_statistics_of_first_rows(row_count))
        if model.is_within_frame_budget(row_count)
        else store.results.get_or_start_computing(
            "Feeding in rows",
            snapshot,
            row_count,
            partial(model.get_sufficient_statistics_of_first_rows, row_count),
        )
    )
    if isinstance(statistics_result, Failed):
        return statistics_result
    statistics = (
        statistics_result.value
        if isinstance(statistics_result, Ready)
        else _last_statistics.get(model, model.full_data_statistics)
    )
    _last_statistics[model] = statistics
    penalty = _get_active_ridge_penalty(snapshot)
    posterior = _get_posterior(
        statistics, model.sigma, model.default_posterior.penalty if penalty is None else penalty
    )
    return Ready(PosteriorContext(model, posterior, penalty is not None))


def _get_active_ridge_penalty(snapshot: Snapshot) -> float | None:
    regularized = as_regularized(snapshot.analysis.result)
    return (
        regularized.method.hyperparameter
        if regularized and regularized.method.kind == MethodKind.RIDGE
        else None
    )


def _create_unobserved_marker_style() -> MarkerStyle:
    return MarkerStyle(2.2, theme.current.data, alpha=0.18)


def _compute_x_grid_and_design_rows(
    model: BayesianModel, model_slice: ModelSlice, low: float, high: float
) -> tuple[Vector, Matrix]:
    x = np.linspace(*model_slice.clip_range_unless_extrapolable(0, low, high), SEGMENT_COUNT + 1)
    return x, model.standardize_columns(model_slice.build_design_columns_at(x[:, np.newaxis]))
