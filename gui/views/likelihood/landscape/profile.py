"""The view of the likelihood along one parameter, with the others fixed."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtGui import QHideEvent

from core.model.design import SIGMA
from core.plot_data.landscape.mode_region import SliceMode, find_slice_mode
from core.plot_data.landscape.nll_slice import NllSlice
from core.plot_data.landscape.parameterization import CoefficientScale, Parameterization, get_parameterization
from core.util.arrays import Progress, ignore_progress
from core.workspace.likelihood_height import HeightKind, get_height_kind
from core.workspace.options import PROFILE_PARAMETER
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.rendering.axis import Axis, round_up_to_1_2_5_step
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready, Result
from gui.store.store import Store
from gui.style import theme
from gui.views.likelihood.landscape.height_scale import (
    HEIGHT_SYMBOLS,
    RELATIVE_LIKELIHOOD_TITLE,
    HeightAnimation,
    HeightButton,
    HeightScale,
    explain_unavailable_likelihood,
)
from gui.views.likelihood.landscape.profile_plot import NllSlicePlot
from gui.views.likelihood.landscape.scale_requests import (
    request_analysis_at_fixed_scale,
    request_scale_surface,
)
from gui.widgets.inputs import ComboBox

# Below this card height, the explanation is omitted to leave space for the curves.
_MIN_CAPTION_HEIGHT = 220
# Above this many terms per height, a worker computes the curve.
_MAX_TERMS_PER_FRAME = 2_000


class ProfileView(View):
    """The view of the NLL along one parameter, with the others fixed at the guess."""

    name = "profile"
    heading = "NLL along"
    depends_on_guess = supports_any_noise = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.parameter_combo = ComboBox("The parameter that the curve runs along", self._set_x_axis_parameter)
        self.parameter_combo.setFixedWidth(130)
        self.add_header_control(self.parameter_combo, "Along")
        self._height_animation, self.height_button = HeightAnimation(self), HeightButton(store)
        self.add_options_popover_control(self.height_button, "Height")
        self._previous_plot: NllSlicePlot | None = None
        self._items_key: Hashable = None

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the previous plot."""
        super().hideEvent(event)
        self._previous_plot = None
        self._height_animation.reset_height_kind()

    def skip_animation_to_end(self) -> None:
        self._height_animation.skip_to_end()

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the plot of the NLL along one parameter, with the others fixed, or a message."""
        if not snapshot.state.display.best_fit:
            return parameter_plots.BEST_FIT_HIDDEN_MESSAGE
        if reason := explain_unavailable_likelihood(snapshot):
            self._height_animation.reset_height_kind()
            return reason
        name, kind, previous = (
            _get_x_axis_parameter_name(snapshot),
            get_height_kind(snapshot.state),
            self._previous_plot,
        )
        if previous and (previous.profile.name, previous.height_scale.kind) != (name, kind):
            previous = None
        scale = CoefficientScale.CENTERED if snapshot.slider_mapping.is_pivoting else CoefficientScale.RAW
        parameterization = get_parameterization(snapshot.analysis, scale, snapshot.state.locks)
        profile = self._request_slice(snapshot, parameterization, name)
        result = (
            self._request_plot(snapshot, profile.value, previous) if isinstance(profile, Ready) else profile
        )
        if isinstance(result, Ready):
            self._previous_plot = result.value
            return result.value
        if previous is None or previous.profile.surface.parameterization is not parameterization:
            return result
        current_profile = profile.value if isinstance(profile, Ready) else previous.profile
        return replace(previous, profile=current_profile, stale_reason=result)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        message, kind = super().update_content_from_snapshot(snapshot), get_height_kind(snapshot.state)
        self.title.setText(self.heading if kind is HeightKind.NLL else f"{HEIGHT_SYMBOLS[kind]} along")
        self.height_button.set_label_and_icon(HEIGHT_SYMBOLS[kind])
        return message

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        name, names = (
            _get_x_axis_parameter_name(snapshot),
            parameter_plots.list_axis_parameter_names(snapshot),
        )
        if (items_key := (tuple(names), name, theme.current)) != self._items_key:
            self._items_key = items_key
            labels = parameter_plots.get_axis_parameter_labels(snapshot)
            self.parameter_combo.set_items_and_current_index(list(labels.values()), names.index(name))

    def _request_slice(
        self, snapshot: Snapshot, parameterization: Parameterization, name: str
    ) -> Result[NllSlice]:
        guess = snapshot.guess
        if name in guess.scale_slopes:
            surface = request_scale_surface(
                self.store, "Summing along γ", snapshot, parameterization, (name, SIGMA)
            )
            return (
                Ready(NllSlice(surface.value, name, guess.sigma)) if isinstance(surface, Ready) else surface
            )
        analysis = request_analysis_at_fixed_scale(self.store, snapshot)
        if not isinstance(analysis, Ready):
            return analysis
        return Ready(NllSlice.from_evaluation(parameterization, name, guess, analysis.value))

    def _request_plot(
        self, snapshot: Snapshot, profile: NllSlice, previous: NllSlicePlot | None
    ) -> Result[NllSlicePlot]:
        kind, mode = get_height_kind(snapshot.state), None
        transition = self._height_animation.follow_height_kind(kind)
        if HeightKind.LIKELIHOOD in (kind, transition and transition.start_kind):
            mode_result = self._compute_now_or_in_worker(
                "Finding the peak", snapshot, profile, None, partial(find_slice_mode, profile)
            )
            if not isinstance(mode_result, Ready):
                return mode_result
            mode = mode_result.value
        if (
            previous
            and snapshot.gesture_start
            and not (transition or previous.height_scale.start)
            and (mode is None or previous.parameter_axis.contains_range(mode.value, mode.value))
        ):
            axis = previous.parameter_axis
            height_scale = replace(previous.height_scale, min_nll=mode.excess_nll if mode else 0.0)
        else:
            axis, height_scale = _build_axis_and_height_scale(snapshot, profile, kind, mode)
        if transition:
            start_axis, start = _build_axis_and_height_scale(snapshot, profile, transition.start_kind, mode)
            height_scale = replace(height_scale, start=start, fraction=transition.fraction)
            if profile.surface.terms_per_point <= _MAX_TERMS_PER_FRAME:
                low, high = transition.interpolate_interval(start_axis.bounds, axis.bounds)
                axis = replace(axis, low=low, high=high)
        curve = self._compute_now_or_in_worker(
            "Tracing the NLL",
            snapshot,
            profile,
            axis,
            partial(profile.compute_excess_nll_curve, axis.low, axis.high),
        )
        if not isinstance(curve, Ready):
            return curve
        sentence_count = 2 if self.has_wide_layout and not self.is_presentation_mode else 1
        sentence_count *= self.height() >= _MIN_CAPTION_HEIGHT
        visible_mode = mode if kind is HeightKind.LIKELIHOOD else None
        return Ready(NllSlicePlot(profile, curve.value, axis, height_scale, visible_mode, sentence_count))

    def _compute_now_or_in_worker[Value](
        self,
        label: str,
        snapshot: Snapshot,
        profile: NllSlice,
        key: Hashable,
        compute: Callable[[Progress], Value],
    ) -> Result[Value]:
        """Return the result of `compute`, which depends only on `profile` and `key`."""
        if profile.surface.terms_per_point <= _MAX_TERMS_PER_FRAME:
            return Ready(compute(ignore_progress))
        guess, name = snapshot.guess, profile.name
        slice_key = (
            profile.surface.parameterization,
            name,
            guess.conditioned_coefficients.tobytes(),
            name == SIGMA or guess.sigma,
        )
        return self.store.results.get_or_start_computing(label, snapshot, (slice_key, key), compute, math.inf)

    def _set_x_axis_parameter(self, index: int) -> None:
        if isinstance(snapshot := self.store.snapshot, Snapshot):
            self.store.set_display_option(
                PROFILE_PARAMETER, parameter_plots.list_axis_parameter_names(snapshot)[index]
            )


def _get_x_axis_parameter_name(snapshot: Snapshot) -> str:
    name = snapshot.state.display.get_option(PROFILE_PARAMETER)
    return name if name in parameter_plots.list_axis_parameter_names(snapshot) else SIGMA


def _build_axis_and_height_scale(
    snapshot: Snapshot, profile: NllSlice, kind: HeightKind, mode: SliceMode | None
) -> tuple[Axis, HeightScale]:
    if mode and kind is HeightKind.LIKELIHOOD:
        title = parameter_plots.format_parameter_axis_title(profile.surface.parameterization, profile.name)
        height_axis = Axis(RELATIVE_LIKELIHOOD_TITLE, 0.0, 1.12, has_small_title=True)
        return Axis(title, mode.low, mode.high), HeightScale(kind, height_axis, mode.excess_nll)
    axis, height_axis = _build_parameter_and_nll_axes(snapshot, profile)
    if kind is HeightKind.LOG_LIKELIHOOD:
        height_axis = Axis("log L − best fit’s", -height_axis.high, -height_axis.low, has_small_title=True)
    return axis, HeightScale(kind, height_axis)


def _build_parameter_and_nll_axes(snapshot: Snapshot, profile: NllSlice) -> tuple[Axis, Axis]:
    row_count, guess, title = (
        snapshot.least_squares.n,
        snapshot.guess,
        parameter_plots.format_parameter_axis_title(profile.surface.parameterization, profile.name),
    )
    if profile.name == SIGMA:
        conditional_sigma = guess.sigma_mle
        low, high = (
            0.0,
            max(3 * snapshot.analysis.mle_sigma_or_placeholder, 2.2 * conditional_sigma, guess.sigma),
        )
        step = round_up_to_1_2_5_step(high / 6)
        high = step * math.ceil(high / step - 1e-9)
        top = max(
            profile.compute_excess_nll(np.array([conditional_sigma, high])).max() + 0.5 * row_count,
            1.2 * row_count,
        )
        bottom = min(
            -0.55 * top,
            float(
                profile.compute_excess_normalization_term(
                    np.array([snapshot.analysis.mle_sigma_or_placeholder])
                )[0]
            ),
        )
        # Include the marker, but at most triple the range, so that the curves are not flattened.
        top = max(top, min(1.1 * profile.compute_excess_nll(np.array([guess.sigma]))[0], 3 * top))
    else:
        if profile.name in guess.scale_slopes:  # The axis has the raw slope, even if its slider pivots.
            raw_mapping = replace(snapshot.slider_mapping, is_scale_pivoting=False)
            bounds = raw_mapping.compute_slider_range(profile.name, snapshot.best_fit_evaluation, guess)
        else:
            bounds = snapshot.get_slider_range(profile.name)
        low, high = map(float, bounds)
        high = max(high, low + 1e-12 * abs(low))
        end_nlls = profile.compute_excess_nll(np.array([low, high]))
        top = max(float(end_nlls.max()), 1.0)
        if profile.name in guess.scale_slopes:  # The NLL grows exponentially, so one end may dwarf the rest.
            top = min(top, max(float(end_nlls.min()), 1.5 * (guess.excess_nll_over_best_fit or 0), 1.0))
        bottom = -0.1 * top
    return Axis(title, low, high), Axis("NLL above best fit", float(bottom), float(top), has_small_title=True)
