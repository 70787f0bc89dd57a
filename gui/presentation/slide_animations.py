"""The automatic animations of a talk. A user gesture takes precedence over them."""

from dataclasses import replace
from fractions import Fraction

from PySide6.QtCore import QEasingCurve, QElapsedTimer, QObject, QTimer, QVariantAnimation

from core.workspace import parameter_edits
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.snapshot import Snapshot
from core.workspace.state import Camera, State
from core.workspace.talk.motion import (
    compute_slider_sweep_fraction,
    interpolate_camera,
    interpolate_generator_parameters,
    rotate_camera_azimuth,
)
from gui.plotting.view import View
from gui.rendering.viewport3d import Viewport3D
from gui.store.store import AUTO_ROTATE_GESTURE, Store
from gui.views.view_grid import ViewContainer
from gui.widgets.slider import Slider

_TRANSITION_MS, _SWEEP_MS, _ROTATION_PERIOD_MS, _FRAME_MS = 650, 5_000, 40_000, 33


def get_visible_3d_cameras(view_grid: ViewContainer) -> dict[str, Camera]:
    """Return the camera of each visible 3D view, keyed by view name."""
    return {
        view.name: view.canvas.camera
        for view in view_grid.visible_views
        if isinstance(view, View) and isinstance(view.canvas.viewport, Viewport3D)
    }


class SceneTransition(QVariantAnimation):
    """Interpolates the guess, generator parameters and cameras from one scene to the next."""

    def __init__(self, store: Store, view_grid: ViewContainer) -> None:
        super().__init__(store, startValue=0.0, endValue=1.0, duration=_TRANSITION_MS)
        self._store, self._view_grid = store, view_grid
        self.setEasingCurve(QEasingCurve.Type.InOutSine)
        self.valueChanged.connect(self._apply_interpolated_state)
        self.finished.connect(self._apply_end_state_and_end_gesture)
        store.gesture_ended.connect(self._abort_and_keep_current_guess)

    def start_transition(self, start: Snapshot, cameras: dict[str, Camera]) -> None:
        """Animate from `start` and `cameras` to the store's current state."""
        end = self._store.up_to_date_snapshot
        if end is None or build_analysis_cache_key(end.state) != build_analysis_cache_key(self._store.state):
            return
        is_same_model = (start.least_squares.terms, start.state.source.title) == (
            end.least_squares.terms,
            end.state.source.title,
        )
        endpoints = start.guess.parameters, end.guess.parameters
        start_generator, end_generator = start.state.generator_parameters, end.state.generator_parameters
        should_interpolate_data = (
            is_same_model and end.analysis.is_within_frame_budget(1) and start_generator != end_generator
        )
        self._generator_endpoints = (
            (start_generator, end_generator)
            if should_interpolate_data
            and start_generator
            and end_generator
            and interpolate_generator_parameters(start_generator, end_generator, 0)
            else None
        )
        is_following_best_fit = (
            self._generator_endpoints and start.is_following_best_fit and end.is_following_best_fit
        )
        self._guess_endpoints = (
            endpoints
            if is_same_model and endpoints[0] != endpoints[1] and not is_following_best_fit
            else None
        )
        self._camera_endpoints = {
            name: (cameras[name], camera)
            for name, camera in get_visible_3d_cameras(self._view_grid).items()
            if cameras.get(name, camera) != camera
        }
        self._end_state = end.state
        if self._guess_endpoints or self._camera_endpoints or self._generator_endpoints:
            self._store.apply_gesture_edit(lambda state: self._interpolate_state(state, 0), "Scene")
            self.start()

    def skip_to_end(self) -> None:
        if self.state() == self.State.Running:
            self.setCurrentTime(self.duration())

    def _interpolate_state(self, state: State, fraction: float) -> State:
        cameras = {
            name: interpolate_camera(*endpoints, fraction)
            for name, endpoints in self._camera_endpoints.items()
        }
        guess = (
            parameter_edits.interpolate_parameters(*self._guess_endpoints, fraction)
            if self._guess_endpoints
            else state.guess
        )
        if generator_parameters := self._generator_endpoints and interpolate_generator_parameters(
            *self._generator_endpoints, fraction
        ):
            state = replace(state, source=replace(state.source, data=generator_parameters))
        return replace(state, guess=guess).with_display(cameras={**state.display.cameras, **cameras})

    def _apply_interpolated_state(self, fraction: float) -> None:
        if self.state() == self.State.Running:
            self._store.apply_gesture_edit(lambda state: self._interpolate_state(state, fraction), "Scene")

    def _apply_end_state_and_end_gesture(self) -> None:
        self._store.apply_gesture_edit(self._with_end_state, "Scene")
        self._store.end_gesture()

    def _abort_and_keep_current_guess(self) -> None:
        if self.state() == self.State.Running:
            self.stop()
            self._store.apply_edit(
                lambda state: replace(self._with_end_state(state), guess=state.guess), "Scene"
            )

    def _with_end_state(self, state: State) -> State:
        end = self._end_state
        return replace(state, source=end.source, guess=end.guess).with_display(cameras=end.display.cameras)


class SliderSweepAnimation(QVariantAnimation):
    """Moves a slider up and down, then restores the previous state."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, startValue=0.0, endValue=1.0, duration=_SWEEP_MS)
        self._store = store
        self.valueChanged.connect(self._move_slider_to_phase)
        self.finished.connect(self._restore_state_before_sweep)
        store.gesture_ended.connect(self.stop)

    @property
    def is_running(self) -> bool:
        return self.state() == self.State.Running

    def start_sweep(self, slider: Slider, once: bool) -> None:
        self._store.end_gesture()
        self._slider, self._start_fraction, self._initial_state = (
            slider,
            slider.marks.handle,
            self._store.state,
        )
        self.setLoopCount(1 if once else -1)
        self.start()

    def stop_and_restore_state(self) -> None:
        if self.is_running:
            self.stop()
            self._restore_state_before_sweep()

    def _move_slider_to_phase(self, phase: float) -> None:
        if self.is_running and phase:
            start = min(max(self._start_fraction, 0), 1)
            # A parameter's extremes are far outside the plot. Other sliders sweep their full range.
            fraction = (
                compute_slider_sweep_fraction(start, phase)
                if self._slider.marks.is_guess
                else compute_slider_sweep_fraction(start, phase, amplitude=1)
            )
            self._slider.dragged.emit(Fraction(round(1000 * fraction), 1000))

    def _restore_state_before_sweep(self) -> None:
        slice_at = self._initial_state.display.slice_fraction
        self._store.apply_edit(
            lambda state: replace(self._initial_state, display=state.display).with_display(
                slice_fraction=slice_at
            ),
            "Sweep",
        )


class CameraRotation(QObject):
    """Rotates the 3D views slowly, without blocking slider gestures."""

    def __init__(self, store: Store, view_grid: ViewContainer) -> None:
        super().__init__(store)
        self._store, self._view_grid = store, view_grid
        self._timer, self._elapsed_timer = QTimer(self, interval=_FRAME_MS), QElapsedTimer()
        self._timer.timeout.connect(self._rotate_cameras_by_elapsed_time)

    @property
    def is_running(self) -> bool:
        return self._timer.isActive()

    def set_running(self, is_running: bool) -> None:
        if is_running:
            self._elapsed_timer.start()
            self._timer.start()
        elif self.is_running:
            self._timer.stop()
            if self._store.gesture_name == AUTO_ROTATE_GESTURE:
                self._store.end_gesture()

    def _rotate_cameras_by_elapsed_time(self) -> None:
        phase = min(self._elapsed_timer.restart(), 200) / _ROTATION_PERIOD_MS
        cameras = {
            name: rotate_camera_azimuth(camera, phase)
            for name, camera in get_visible_3d_cameras(self._view_grid).items()
        }
        if not cameras or self._store.gesture_name in ("Orbit", "Scene"):
            return
        cameras = {**self._store.state.display.cameras, **cameras}
        if not self._store.is_in_user_gesture:
            # As a gesture, its frames use the fast rendering path.
            self._store.apply_gesture_edit(
                lambda state: state.with_display(cameras=cameras), AUTO_ROTATE_GESTURE
            )
        else:
            self._store.update_display(cameras=cameras)
