"""The cues (steps within a scene): their labels and their effects."""

from collections.abc import Callable

from core.statistics.measurement.line import with_more_repetitions
from core.statistics.sampling.simulation import with_next_simulation
from core.workspace import changes
from core.workspace.likelihood_height import with_next_height_kind
from core.workspace.options import POINTS_ONLY
from core.workspace.state import Cue, ResidualStyle, State
from gui.presentation.slide import Slide
from gui.presentation.slide_animations import SliderSweepAnimation
from gui.store.parameter_animation import ParameterAnimation

CUE_LABELS = {
    Cue.GUESS: "Show the guess",
    Cue.RESIDUALS: "Show the residuals",
    Cue.SQUARES: "Show their squares",
    Cue.REVEAL: "Reveal the best fit",
    Cue.FIT: "Fit",
    Cue.SWEEP: "Sweep the slider",
    Cue.RESAMPLE: "Resample the data",
    Cue.LIFT: "Lift the density",
    Cue.LINE: "Next line of the derivation",
    Cue.HEIGHT: "Next of L, log L and −log L",
    Cue.DESCEND: "Descend the gradient",
    Cue.JUMP: "Jump by the normal equations",
    Cue.SAMPLE: "Draw one sample",
    Cue.SAMPLES: "Draw many samples",
    Cue.SIMULATE: "Simulate from the model",
    Cue.IDENTIFY: "Reveal the data in the line-up",
    Cue.MEASURE: "Measure the line",
}
# The view without which each cue has no visible effect.
REQUIRED_VIEWS = {
    **dict.fromkeys((Cue.GUESS, Cue.RESIDUALS, Cue.SQUARES), "plane"),
    Cue.LIFT: "density",
    Cue.LINE: "derivation",
    **dict.fromkeys((Cue.DESCEND, Cue.JUMP), "descent"),
    **dict.fromkeys((Cue.SAMPLE, Cue.SAMPLES), "samples"),
    Cue.IDENTIFY: "line-up",
    Cue.MEASURE: "measurement-positions",
}
_CUE_EDITS: dict[Cue, Callable[[State], State]] = {
    Cue.GUESS: lambda state: state.with_option(POINTS_ONLY, False),
    Cue.RESIDUALS: lambda state: state.with_display(residuals=ResidualStyle.SEGMENTS),
    Cue.SQUARES: lambda state: state.with_display(residuals=ResidualStyle.SQUARES),
    Cue.REVEAL: lambda state: state.with_display(best_fit=True),
    Cue.HEIGHT: with_next_height_kind,
    Cue.RESAMPLE: changes.with_next_seed,
    Cue.SIMULATE: with_next_simulation,
    Cue.MEASURE: with_more_repetitions,
}


class CuePlayer:
    def __init__(self, slide: Slide) -> None:
        self._slide, self._store = slide, slide.store
        self.parameter_animation, self.sweep_animation = (
            ParameterAnimation(slide.store),
            SliderSweepAnimation(slide.store),
        )

    def play_cue(self, cue: Cue) -> None:
        if cue in _CUE_EDITS:
            self._store.apply_edit(_CUE_EDITS[cue], CUE_LABELS[cue])
        elif cue is Cue.FIT:
            self.parameter_animation.animate_to_best_fit()
        elif cue is Cue.SWEEP and (slider := self._slide.slider_panel.active_slider):
            self.sweep_animation.start_sweep(slider, once=True)
        for view in self._slide.view_grid.visible_views:
            view.play_presentation_cue(cue)

    def finish_animations(self) -> None:
        """Advance all running animations to their end, and end the gesture."""
        if self.parameter_animation.state() == ParameterAnimation.State.Running:
            self.parameter_animation.setCurrentTime(self.parameter_animation.duration())
        self.sweep_animation.stop_and_restore_state()
        for view in self._slide.view_grid.visible_views:
            view.skip_animation_to_end()
        self._store.end_gesture()
