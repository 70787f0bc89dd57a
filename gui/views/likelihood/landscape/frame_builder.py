"""Builds the landscape scene from the display options, caching results for reuse during a drag."""

from collections.abc import Hashable
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from core.model.design import SIGMA
from core.plot_data.landscape.descent import DescentProblem
from core.plot_data.landscape.height_field import (
    ParameterBounds,
    RadialHeightField,
    compute_contour_bounding_box_corner,
    compute_height_field,
    compute_parameter_bounds,
)
from core.plot_data.landscape.loss_surface import (
    LossSurface,
    build_conditional_subspace,
    build_profile_subspace,
)
from core.plot_data.landscape.mode_region import compute_mode_bounds
from core.plot_data.landscape.parameterization import CoefficientScale, Parameterization, get_parameterization
from core.util.cache import LruCache
from core.workspace.evaluation import Evaluation
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots
from gui.rendering.axis import Axis
from gui.runtime.message import join_messages
from gui.runtime.results import Failed, Pending, Ready, Result
from gui.store.store import Store
from gui.views.likelihood.landscape.captions import build_landscape_caption
from gui.views.likelihood.landscape.descent_status import request_descent_problem
from gui.views.likelihood.landscape.height_scale import (
    RELATIVE_LIKELIHOOD_TITLE,
    HeightScale,
    HeightTransition,
)
from gui.views.likelihood.landscape.landscape_frame import (
    LandscapeFrame,
    is_in_unit_square,
    project_trajectory_onto_surface_axes,
)
from gui.views.likelihood.landscape.landscape_options import LandscapeOptions
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail
from gui.views.likelihood.landscape.scale_requests import (
    request_analysis_at_fixed_scale,
    request_scale_surface,
)

# Below this ratio of minor to major axis, the contours are only a few pixels wide.
_MIN_AXIS_RATIO = 0.03
# Above this many terms per height, a worker computes the map.
_MAX_TERMS_PER_FRAME = 300
_OUT_OF_DATE_MESSAGE = "The map is out of date."


class LandscapeFrameBuilder:
    def __init__(self, store: Store) -> None:
        self._store, self.trail = store, ParameterTrail.get_or_create_for_store(store)
        self._surface_cache: LruCache[LossSurface] = LruCache(4)
        self._height_field_cache: LruCache[RadialHeightField] = LruCache(2)
        self._mode_bounds_cache: LruCache[ParameterBounds] = LruCache(2)
        self._scene: LandscapeFrame | None = None
        self._scene_key: Hashable = None

    @property
    def _is_scene_animated(self) -> bool:
        return self._scene is not None and self._scene.height_scale.start is not None

    def request_landscape_frame(
        self,
        snapshot: Snapshot,
        options: LandscapeOptions,
        aspect: float,
        transition: HeightTransition | None = None,
    ) -> Result[LandscapeFrame]:
        self.trail.update_history_from_snapshot(snapshot)
        scene_key = snapshot.state.model, snapshot.state.source.title, snapshot.state.locks, options
        previous = self._scene if scene_key == self._scene_key else None
        # The axes are frozen during a gesture.
        frozen = previous if snapshot.gesture_start and not (transition or self._is_scene_animated) else None
        scale = frozen.height_field.surface.parameterization.scale if frozen else options.scale
        surface_result = self._request_loss_surface(snapshot, options, scale or CoefficientScale.RAW)
        if (
            scale is None
            and isinstance(surface_result, Ready)
            and surface_result.value.mean_axis_indices == [0, 1]
            and surface_result.value.ellipse_minor_to_major_ratio < _MIN_AXIS_RATIO
        ):
            surface_result = self._request_loss_surface(snapshot, options, CoefficientScale.CENTERED)
        if not isinstance(surface_result, Ready):
            is_reusable = previous and previous.surface.parameterization.analysis is snapshot.analysis
            if previous and is_reusable and snapshot.analysis.scale_fit:
                caption = join_messages(surface_result, _OUT_OF_DATE_MESSAGE)
                return Ready(replace(previous, snapshot=snapshot, caption=caption))
            return surface_result
        surface, kind = surface_result.value, options.height_kind
        if frozen and not _can_keep_window(frozen, surface):
            frozen = None
        window_result = (
            Ready(_shift_frame_bounds_to_surface_origin(frozen, surface))
            if frozen
            else self._request_animated_bounds(snapshot, surface, options, aspect, transition)
        )
        field_result: Ready[RadialHeightField] | Pending | Failed = (
            self._request_height_field(snapshot, surface, window_result.value)
            if isinstance(window_result, Ready)
            else window_result
        )
        if not isinstance(field_result, Ready):
            if previous is None or previous.surface.parameterization is not surface.parameterization:
                return field_result
            caption, window = (
                join_messages(field_result, _OUT_OF_DATE_MESSAGE),
                _shift_frame_bounds_to_surface_origin(previous, surface),
            )
            return Ready(
                replace(
                    previous,
                    snapshot=snapshot,
                    caption=caption,
                    surface=surface,
                    window=window,
                    descent_problem=self._request_problem_if_in_descent_layout(snapshot),
                )
            )
        height_field = field_result.value
        axes = frozen.axes if frozen else _build_axes(height_field, snapshot.guess, kind)
        height_scale = HeightScale(kind, axes[2], height_field.min_height)
        if transition:
            start_axis = _build_height_axis(height_field, snapshot.guess, transition.start_kind)
            start = HeightScale(transition.start_kind, start_axis, height_field.min_height)
            height_scale = replace(height_scale, start=start, fraction=transition.fraction)
        self._scene_key = scene_key
        is_surface_changing = frozen is not None and (
            frozen.is_surface_changing or frozen.height_field is not height_field
        )
        problem = self._request_problem_if_in_descent_layout(snapshot)
        caption = build_landscape_caption(snapshot, options, height_field, problem)
        self._scene = LandscapeFrame(
            snapshot,
            height_field,
            self.trail,
            axes,
            height_scale,
            caption,
            surface,
            height_field.bounds,
            is_surface_changing,
            problem,
        )
        return Ready(self._scene)

    def _request_problem_if_in_descent_layout(self, snapshot: Snapshot) -> DescentProblem | None:
        if snapshot.state.display.layout != "Descent":
            return None
        result = request_descent_problem(self._store, snapshot)
        return result.value if isinstance(result, Ready) else None

    def _request_loss_surface(
        self, snapshot: Snapshot, options: LandscapeOptions, scale: CoefficientScale
    ) -> Result[LossSurface]:
        names, guess, locks = options.names, snapshot.guess, snapshot.state.locks
        parameterization = get_parameterization(snapshot.analysis, scale, locks)
        # Standardising processes every term, so large models use a worker.
        if scale is CoefficientScale.STANDARDIZED:
            scaling = self._store.results.get_or_start_computing(
                "Scaling", snapshot, parameterization, lambda _: parameterization.coefficient_map, 0
            )
            if not isinstance(scaling, Ready):
                return scaling
        is_sigma_free = options.refits and SIGMA not in locks and not snapshot.least_squares.is_perfect
        sigma = None if SIGMA in names or is_sigma_free else guess.sigma
        has_region = not snapshot.state.is_inference_withheld
        if not guess.scale_slopes.keys().isdisjoint(names):
            scale_result = request_scale_surface(
                self._store, "Summing the rows", snapshot, parameterization, names
            )
            if not isinstance(scale_result, Ready):
                return scale_result
            return Ready(
                self._surface_cache.get_or_compute(
                    (scale_result.value, sigma, has_region),
                    lambda: replace(scale_result.value, sigma=sigma, has_confidence_region=has_region),
                )
            )
        analysis_result = request_analysis_at_fixed_scale(self._store, snapshot)
        if not isinstance(analysis_result, Ready):
            return analysis_result
        analysis = analysis_result.value
        fixed_values = _get_fixed_off_axis_coefficients(parameterization, snapshot, options)
        key = parameterization, analysis, names, options.refits, tuple(fixed_values.items())
        span = None
        if options.refits:
            span_result = self._store.results.get_or_start_computing(
                "Refitting",
                snapshot,
                key,
                lambda _: build_profile_subspace(parameterization, names, fixed_values, analysis),
                0,
            )
            if not isinstance(span_result, Ready):
                return span_result
            span = span_result.value
        surface = self._surface_cache.get_or_compute(
            (key, sigma, options.is_rss, has_region),
            lambda: LossSurface(
                parameterization,
                names,
                span or build_conditional_subspace(parameterization, names, guess, analysis),
                sigma,
                options.is_rss,
                has_region,
                guess.scale_slopes,
                analysis,
            ),
        )
        return Ready(surface)

    def _request_animated_bounds(
        self,
        snapshot: Snapshot,
        surface: LossSurface,
        options: LandscapeOptions,
        aspect: float,
        transition: HeightTransition | None,
    ) -> Result[ParameterBounds]:
        end = self._request_bounds(snapshot, surface, options, aspect)
        if not transition or surface.terms_per_point > _MAX_TERMS_PER_FRAME:
            return end
        start = self._request_bounds(
            snapshot, surface, replace(options, height_kind=transition.start_kind), aspect
        )
        if not (isinstance(start, Ready) and isinstance(end, Ready)):
            return end
        x, y = (
            transition.interpolate_interval(
                *((bounds.low[i], bounds.high[i]) for bounds in (start.value, end.value))
            )
            for i in range(2)
        )
        return Ready(ParameterBounds((x[0], y[0]), (x[1], y[1])))

    def _request_bounds(
        self, snapshot: Snapshot, surface: LossSurface, options: LandscapeOptions, aspect: float
    ) -> Result[ParameterBounds]:
        equal_aspect = aspect if surface.parameterization.scale is CoefficientScale.STANDARDIZED else None
        if options.height_kind is not HeightKind.LIKELIHOOD:
            return Ready(
                self._compute_bounds_enclosing_guess_and_trail(snapshot, surface, equal_aspect, options.is_3d)
            )
        key, compute_bounds = (surface, equal_aspect), partial(compute_mode_bounds, surface, equal_aspect)
        if surface.terms_per_point > _MAX_TERMS_PER_FRAME:
            return self._store.results.get_or_start_computing(
                "Finding the mode", snapshot, key, compute_bounds, np.inf
            )
        return Ready(self._mode_bounds_cache.get_or_compute(key, compute_bounds))

    def _compute_bounds_enclosing_guess_and_trail(
        self, snapshot: Snapshot, surface: LossSurface, aspect: float | None, is_3d: bool
    ) -> ParameterBounds:
        trail = self.trail
        evaluations = [snapshot.guess, *trail.history, *filter(None, [trail.jump_start])]
        points = np.array([surface.to_offsets_from_surface_origin(theta) for theta in evaluations])
        # Pad around the first point. Later points were dragged, and may lie near the edge.
        first = points[min(1, len(points) - 1)].copy()
        first[surface.coefficient_axis_indices] *= 1.25
        points = np.vstack([points, first])
        if trajectory := trail.visible_trajectory:
            points = np.vstack([points, project_trajectory_onto_surface_axes(surface, trajectory)])
        if is_3d:
            points = np.vstack([points, compute_contour_bounding_box_corner(surface, points[0])])
        return compute_parameter_bounds(surface, points, aspect)

    def _request_height_field(
        self, snapshot: Snapshot, surface: LossSurface, window: ParameterBounds
    ) -> Result[RadialHeightField]:
        compute_field = partial(compute_height_field, surface, window)
        if surface.terms_per_point > _MAX_TERMS_PER_FRAME:
            return self._store.results.get_or_start_computing(
                "Mapping the NLL", snapshot, (surface, window), compute_field, np.inf
            )
        return Ready(self._height_field_cache.get_or_compute((surface, window), compute_field))


def _get_fixed_off_axis_coefficients(
    parameterization: Parameterization, snapshot: Snapshot, options: LandscapeOptions
) -> dict[str, Fraction]:
    terms = snapshot.fixed_coefficients if options.refits else snapshot.least_squares.terms
    return {
        term: parameterization.get_coordinate(term, snapshot.guess)
        for term in terms
        if term not in options.names
    }


def _can_keep_window(scene: LandscapeFrame, surface: LossSurface) -> bool:
    """Return False if the window of `scene` has collapsed in floating point, or has lost the mode of L."""
    window = _shift_frame_bounds_to_surface_origin(scene, surface)
    if not window.size.all():
        return False
    return scene.height_scale.kind is not HeightKind.LIKELIHOOD or is_in_unit_square(
        window.to_unit_square(surface.minimum_point)
    )


def _shift_frame_bounds_to_surface_origin(scene: LandscapeFrame, surface: LossSurface) -> ParameterBounds:
    """Return the window of `scene` relative to the centre of `surface`."""
    window, center = scene.height_field.bounds, scene.height_field.surface.origin_coordinates
    x, y = (float(old - new) for old, new in zip(center, surface.origin_coordinates, strict=True))
    return ParameterBounds((window.low[0] + x, window.low[1] + y), (window.high[0] + x, window.high[1] + y))


def _build_axes(height_field: RadialHeightField, guess: Evaluation, kind: HeightKind) -> tuple[Axis, ...]:
    surface, window = height_field.surface, height_field.bounds
    base_axes = [
        Axis(
            parameter_plots.format_parameter_axis_title(surface.parameterization, name),
            float(center) + low,
            float(center) + high,
        )
        for name, center, low, high in zip(
            surface.names, surface.origin_coordinates, window.low, window.high, strict=True
        )
    ]
    return *base_axes, _build_height_axis(height_field, guess, kind)


def _build_height_axis(height_field: RadialHeightField, guess: Evaluation, kind: HeightKind) -> Axis:
    if kind is HeightKind.LIKELIHOOD:
        return Axis(RELATIVE_LIKELIHOOD_TITLE, 0.0, 1.0)
    surface, bottom = height_field.surface, height_field.min_height
    top = (
        height_field.contour_levels[-3:][0] if height_field.contour_levels else bottom + (abs(bottom) or 1.0)
    )
    # Raise the top of the z axis by whole contour levels, to keep it above the marker.
    height = float(surface.compute_nll_or_rss(surface.to_offsets_from_surface_origin(guess)))
    top = next((level for level in (top, *height_field.contour_levels[-2:]) if level >= height), height)
    # The highest contour that is closed within the window gives the surface a level rim.
    if (rim := float(height_field.heights[:, -1].min())) >= height and rim - bottom > 1e-3 * (top - bottom):
        top = rim
    if kind is HeightKind.LOG_LIKELIHOOD:
        return Axis("log L", -top, -bottom + 0.02 * (top - bottom))
    return Axis("RSS" if surface.is_rss else "NLL", bottom - 0.12 * (top - bottom), top)
