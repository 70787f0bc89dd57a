"""The actions that draw new values from a model, and never change the data."""

from core.statistics.measurement import line
from core.statistics.sampling.simulation import with_next_simulation
from core.workspace.options import SHOW_PICTURE_EXPERIMENT, SHOW_SIMULATION
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from gui.shell.actions.target import ActionTarget, WindowAction
from gui.store.action import Action, is_fitted
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS, get_view_rects

_MENU = "Model/Simulate"


def _can_simulate(snapshot: Snapshot | UnfittedSnapshot) -> bool:
    return isinstance(snapshot, Snapshot) and not snapshot.is_sigma_undefined


def _simulate_responses(window: ActionTarget) -> None:
    def is_simulation_visible() -> bool:
        snapshot, grid = window.store.snapshot, window.view_grid
        is_line = (
            isinstance(snapshot, Snapshot) and len(snapshot.scatter_plot_model_slice.axis_predictors) == 1
        )
        return grid.is_view_visible("density") or (is_line and grid.is_view_visible("plane"))

    if not is_simulation_visible():
        switch_to_layout(window.store, "Overview")
    if not is_simulation_visible():
        window.store.update_display(maximized_view="density")
    window.store.apply_display_edit(with_next_simulation)


def _measure_line(window: ActionTarget) -> None:
    store = window.store
    if get_view_rects(store.state).keys().isdisjoint(LAYOUTS["Measurements"].view_rects):
        store.set_display_option(SHOW_PICTURE_EXPERIMENT, False)
        switch_to_layout(store, "Measurements")
    store.apply_display_edit(line.with_more_repetitions)


SIMULATION_ACTIONS: tuple[WindowAction, ...] = (
    Action(
        "simulate",
        _MENU,
        "Simulate from the model",
        "V",
        "Draw a new y from the model at each observation’s x, beside the data",
        _simulate_responses,
        _can_simulate,
        disabled_reason="It needs a fit with noise.",
    ),
    Action(
        "hide simulation",
        _MENU,
        "Hide the simulated values",
        "Shift+V",
        "Show the data alone again",
        lambda window: window.store.set_display_option(SHOW_SIMULATION, False),
        lambda snapshot: snapshot.state.display.get_option(SHOW_SIMULATION),
        disabled_reason="Nothing is simulated.",
    ),
    Action(
        "line-up",
        _MENU,
        "Hide the data in a line-up",
        "",
        "Can you pick the data out from eight panels that are simulated from the best fit?",
        lambda window: window.store.update_display(maximized_view="line-up", editing=False),
        is_fitted,
    ),
    Action(
        "measure",
        _MENU,
        "Measure the line",
        "Shift+M",
        "Draw Y at the chosen positions, and estimate the signal",
        _measure_line,
        lambda snapshot: not line.explain_why_cannot_measure(snapshot.state),
        disabled_reason="It needs a position, and can be repeated a limited number of times. Press Clear.",
    ),
)
