"""The table of all actions, shared by the menus, buttons, shortcuts and tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtGui import QKeySequence

from core.workspace import changes, parameter_edits
from core.workspace.initial_state import (
    create_empty_point_drawing_state,
    create_example_state,
    with_textbook_density_style,
)
from core.workspace.likelihood_height import with_next_height_kind
from core.workspace.sliders import can_pivot_slopes_about_mean
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from core.workspace.state import DataOrigin, DisplayChanges, Parameters, ResidualStyle, State
from core.workspace.talk.bundled import TALKS, get_talk_path
from gui.panels.noise_panel import toggle_sigma_fixed_at_one
from gui.shell.actions.help import HELP_ACTIONS
from gui.shell.actions.layout import LAYOUT_ACTIONS
from gui.shell.actions.numbers import NUMERIC_EXPORT_ACTIONS
from gui.shell.actions.pictures import IMAGE_EXPORT_ACTIONS
from gui.shell.actions.saving import SAVING_ACTIONS
from gui.shell.actions.simulation import SIMULATION_ACTIONS
from gui.shell.actions.target import ActionTarget, WindowAction
from gui.shell.menus import RENDERER_MENU, THEME_MENU
from gui.store.action import NO_FIT_MESSAGE, Action, is_fitted
from gui.store.commands import pin_current_fit_for_comparison, switch_to_layout, toggle_view_maximized
from gui.store.layouts import LAYOUTS, TAB_TOOLTIPS, TABS, get_tab_of_layout, list_layouts_in_tab

_STANDARD_KEY = QKeySequence.StandardKey
_NO_DATA, _NO_SCENES = "There is no data yet.", "There are no scenes yet. Capture one first."


def _is_data_from_file(snapshot: Snapshot | UnfittedSnapshot) -> bool:
    return snapshot.state.source.path is not None


def _has_scenes(snapshot: Snapshot | UnfittedSnapshot) -> bool:
    return bool(snapshot.state.scenes)


def _build_guess_animation_handler(
    get_target: Callable[[Snapshot], Parameters | None], undo_label: str, duration_ms: int
) -> Callable[[ActionTarget], None]:
    """Return an action handler that animates the guess to `get_target(snapshot)` once the fit is ready."""

    def animate_guess(window: ActionTarget) -> None:
        window.store.call_when_fitted(
            lambda snapshot: window.parameter_animation.animate_to_parameters(
                get_target(snapshot), undo_label, duration_ms
            )
        )

    return animate_guess


def _build_display_toggle_action(
    name: str,
    field: str,
    text: str,
    keys: str,
    tooltip: str,
    is_enabled: Callable[[Snapshot | UnfittedSnapshot], bool] = is_fitted,
    disabled_reason: str = NO_FIT_MESSAGE,
    menu: str = "View",
) -> WindowAction:
    """Return a checkable action that toggles the boolean `field` of `State.display`."""

    def is_checked(state: State) -> bool:
        return bool(getattr(state.display, field))

    def toggle_display_field(window: ActionTarget) -> None:
        changes = cast(DisplayChanges, {field: not is_checked(window.store.state)})
        window.store.update_display(**changes)

    return Action(
        name, menu, text, keys, tooltip, toggle_display_field, is_enabled, is_checked, disabled_reason
    )


def _build_maximize_view_action(view: str, text: str, keys: str) -> WindowAction:
    return Action(
        f"maximise {view}",
        "View/Maximise",
        f"Maximise {text}",
        keys,
        "Fill the window with this view, or put it back",
        lambda window: toggle_view_maximized(window.store, view),
        is_checked=lambda state: state.display.maximized_view == view,
    )


def _build_go_to_tab_action(name: str, number: int) -> WindowAction:
    first_page = list_layouts_in_tab(name)[0]
    tooltip = TAB_TOOLTIPS.get(name) or LAYOUTS[first_page].tooltip
    return Action(
        f"layout {name}",
        "View/Go to",
        name,
        f"Ctrl+{number}",
        tooltip,
        lambda window: switch_to_layout(window.store, first_page),
        is_checked=lambda state: get_tab_of_layout(state.display.layout) == name,
    )


def _build_theme_action(name: str | None, text: str) -> WindowAction:
    tooltip = f"Use the {name} theme" if name else "Be light or dark as the system is"
    return Action(f"theme {name}", THEME_MENU, text, "", tooltip, lambda window: window.set_theme(name))


def _exclude_selected_rows(window: ActionTarget) -> None:
    store = window.store
    exclude = partial(store.apply_edit, changes.with_selection_excluded, "Exclude rows")
    # Until the selector's job is done, only the drawn sample is selected.
    if not store.jobs.selection_runner.call_after_active_job_succeeds(exclude):
        exclude()


def _animate_scatter_into_density(window: ActionTarget) -> None:
    if not window.view_grid.is_view_visible("density"):
        switch_to_layout(window.store, "Overview")
    if not window.view_grid.is_view_visible("density"):
        toggle_view_maximized(window.store, "density")
    from gui.views.overview.density import DensityView

    # A view that failed to load is an error card instead.
    if isinstance(view := window.view_grid.views["density"], DensityView):
        window.view_grid.scroll_to_view("density")
        view.toggle_2d_to_3d_animation()


def _show_next_likelihood_height(window: ActionTarget) -> None:
    if not any(map(window.view_grid.is_view_visible, ("landscape", "profile"))):
        switch_to_layout(window.store, "Landscape")
    window.store.apply_display_edit(with_next_height_kind)


def _toggle_residual_squares(window: ActionTarget) -> None:
    is_squares = window.store.state.display.residuals is ResidualStyle.SQUARES
    window.store.update_display(residuals=ResidualStyle.SEGMENTS if is_squares else ResidualStyle.SQUARES)


# fmt: off
ACTIONS = (
    Action("open", "File", "Open…", _STANDARD_KEY.Open, "Open a table or saved work. Or drop it here",
           lambda window: window.files.show_open_dialog()),
    Action("paste", "File", "Paste a table", _STANDARD_KEY.Paste, "Use cells copied from a spreadsheet",
           lambda window: window.files.open_table_from_clipboard()),
    *SAVING_ACTIONS,
    Action("reload", "File", "Reload", "Ctrl+R", "Read the file again, and keep the model",
           lambda window: window.files.reload_source_file(), _is_data_from_file,
           disabled_reason="This data did not come from a file."),
    Action("reading", "File", "How the file was read…", "Ctrl+I", "See what was understood, and change it",
           lambda window: window.files.reopen_import_preview(),
           lambda snapshot: snapshot.state.source.origin in (DataOrigin.FILE, DataOrigin.PASTED),
           disabled_reason="This data was not read from a file or pasted."),
    Action("examples", "File", "Examples…", "Ctrl+E", "Classic data sets, each with a ready model",
           lambda window: window.files.show_example_gallery()),
    Action("generate", "File", "Generate data", "Ctrl+G", "Make data from a truth that you set",
           lambda window: window.toggle_data_generator_panel()),
    Action("resample", "File", "Resample", "N", "Draw a new sample from the same truth",
           lambda window: window.store.apply_edit(changes.with_next_seed, "Resample"),
           lambda snapshot: snapshot.state.generator_parameters is not None,
           disabled_reason="Only generated data can be drawn again."),
    Action("canvas", "File", "Draw your own points", _STANDARD_KEY.New, "Start from an empty canvas",
           lambda window: window.files.confirm_and_replace_data(create_empty_point_drawing_state(),
           "New canvas")),
    Action("figure", "File", "The textbook figure", "", "The textbook's data, θ, colours and camera",
           lambda window: window.files.confirm_and_replace_data(
               with_textbook_density_style(create_example_state("textbook")), "Textbook figure")),
    Action("quit", "File", "Quit", "Ctrl+Q", "Close Plumbline",
           lambda window: window.prompt_to_save_and_quit()),

    Action("undo", "Edit", "Undo", _STANDARD_KEY.Undo, "Undo", lambda window: window.store.undo(),
           disabled_reason="There is nothing to undo."),
    Action("redo", "Edit", "Redo", _STANDARD_KEY.Redo, "Redo", lambda window: window.store.redo(),
           disabled_reason="There is nothing to redo."),
    Action("exclude", "Edit", "Exclude the selected rows", "X", "Fit without the selected rows",
           _exclude_selected_rows, lambda snapshot: bool(snapshot.state.display.selection),
           disabled_reason="No row is selected. Select some in a plot or in the table."),
    Action("restore", "Edit", "Restore excluded rows", "Shift+X", "Put every excluded row back",
           lambda window: window.store.apply_edit(changes.with_excluded_rows_restored, "Restore rows"),
           lambda snapshot: bool(snapshot.state.overlay.excluded), disabled_reason="No row is excluded."),
    _build_display_toggle_action("editing", "editing", "Edit points in the scatter", "E",
           "Drag, add, paint and delete points",
            lambda snapshot: bool(snapshot.table.columns), _NO_DATA, "Edit"),

    Action("fit", "Model", "Fit", "F", "Move the unlocked parameters to the maximum likelihood",
           lambda window: window.parameter_animation.animate_to_best_fit(), is_fitted),
    Action("reset", "Model", "Reset the guess", "0", "Back to a first guess",
           _build_guess_animation_handler(parameter_edits.get_initial_guess, "Reset", 350), is_fitted),
    Action("random", "Model", "Random guess", "R", "Jump to a guess that is visibly off",
           _build_guess_animation_handler(lambda snapshot: parameter_edits.generate_random_guess(snapshot,
                  np.random.default_rng()), "Random guess", 350), is_fitted),
    Action("build", "Model", "Build the model…", "M", "Curves, cross terms, transforms, weights or a formula",
           lambda window: window.sidebar.show_model_builder_page(), is_fitted),
    Action("pin", "Model", "Pin this model", "Ctrl+P", "Keep this fit, to compare others with",
           lambda window: pin_current_fit_for_comparison(window.store),
           lambda snapshot: is_fitted(snapshot) and changes.can_pin_fit(snapshot.state),
           disabled_reason=changes.CANNOT_PIN_MESSAGE),
    Action("unit sigma", "Model", "Fix σ = 1", "U", "Set σ to 1 and lock it, or unlock it",
           lambda window: toggle_sigma_fixed_at_one(window.store), is_fitted, changes.is_sigma_locked_at_one),
    _build_display_toggle_action("notation", "measurement", "Y = Bx + Z notation", "Y",
            "Write the model as a measurement, in place of y = βᵀx + ε", menu="Model"),
    Action("pivot", "Model", "Pivot slopes about the mean", "P",
           "Moving a slope turns the model about the data's centre. Locking the intercept turns this off",
           lambda window: window.store.apply_edit(lambda state: replace(state, pivot=not state.pivot),
           "Pivot"),
           lambda snapshot: isinstance(snapshot, Snapshot) and can_pivot_slopes_about_mean(snapshot.analysis,
           snapshot.state.locks),
           lambda state: state.pivot, "Pivoting needs an intercept, and no lock on it or on a lower power."),
    *SIMULATION_ACTIONS,

    *(_build_go_to_tab_action(name, number) for number, name in enumerate(TABS, 1)),
    Action("next page", "View/Go to", "Next page", "Ctrl+PgDown", "The page or the tab after this one",
           lambda window: window.view_grid.switch_to_adjacent_page(1)),
    Action("previous page", "View/Go to", "Previous page", "Ctrl+PgUp", "The page or the tab before this one",
           lambda window: window.view_grid.switch_to_adjacent_page(-1)),
    Action("next view", "View/Go to", "Next view", "F6", "Focus each view in turn",
           lambda window: window.view_grid.focus_next_view()),
    _build_maximize_view_action("density", "the density", "1"),
    _build_maximize_view_action("plane", "the data", "2"),
    _build_maximize_view_action("residuals", "the residuals", "3"),
    *LAYOUT_ACTIONS,
    _build_display_toggle_action("best", "best_fit", "Best fit", "H",
           "Hide or reveal the best fit everywhere"),
    _build_display_toggle_action("truth", "truth", "Truth", "T", "Show the θ that made the data",
            lambda snapshot: isinstance(snapshot, Snapshot) and snapshot.has_known_true_model,
            "The truth is known only for generated data, with y as the response."),
    Action("squares", "View", "Residuals as squares", "S", "RSS is their total area",
           _toggle_residual_squares, is_fitted,
           lambda state: state.display.residuals is ResidualStyle.SQUARES),
    Action("lift", "View", "The lift", "L", "Tilt the scatter into the density",
           _animate_scatter_into_density,
           is_fitted),
    Action("height", "View", "L, log L or −log L", "Shift+L",
           "Plot the likelihood as a hill, then its logarithm, then the negative of that as a bowl",
           _show_next_likelihood_height, is_fitted),
    _build_display_toggle_action("table", "table", "Table", "Ctrl+T",
           "The rows, with fitted values and residuals",
            lambda snapshot: bool(snapshot.table.columns), _NO_DATA),
    _build_theme_action(None, "Follow the system"),
    _build_theme_action("light", "Light"),
    _build_theme_action("dark", "Dark"),
    Action("renderer gl", RENDERER_MENU, "OpenGL", "", "Draw the 3D views on the graphics card",
           lambda window: window.renderer.switch_and_save_renderer("gl")),
    Action("renderer painter", RENDERER_MENU, "QPainter", "", "Draw the 3D views without OpenGL",
           lambda window: window.renderer.switch_and_save_renderer("painter")),

    Action("menu", "", "Menu", "F10", "Every command", lambda window: window.toolbar.open_main_menu()),
    Action("escape", "", "Back", "Esc", "Cancel, close the message or put the view back",
           lambda window: window.cancel_or_dismiss_on_escape()),

    Action("present", "Talk", "Present", "F5", "Full screen, from the first scene",
           lambda window: window.talk_controller.start_presentation()),
    Action("present here", "Talk", "Present from this scene", "Shift+F5", "Or go on where the talk stopped",
           lambda window: window.talk_controller.start_presentation(from_start=False), _has_scenes,
           disabled_reason=_NO_SCENES),
    Action("rehearse", "Talk", "Rehearse with notes", "Ctrl+F5", "The talk and its notes, in two windows",
           lambda window: window.talk_controller.start_rehearsal(), _has_scenes, disabled_reason=_NO_SCENES),
    Action("capture", "Talk", "Capture a scene", "Ctrl+K", "Add what is on the screen to the talk",
           lambda window: window.talk_controller.capture_window_as_new_scene()),
    Action("scenes", "Talk", "Show or hide the scenes", "Ctrl+Shift+K", "The strip of thumbnails",
           lambda window: window.talk_controller.toggle_scene_list(), _has_scenes,
           disabled_reason=_NO_SCENES),

    *(Action(f"talk {name}", "Talk/Ready-made talks", title, "", "Open a copy of this talk",
             partial(lambda path, window: window.files.open_document_or_import_table(path),
             get_talk_path(name)))
      for name, title in TALKS.items()),

    *IMAGE_EXPORT_ACTIONS,
    *NUMERIC_EXPORT_ACTIONS,

    *HELP_ACTIONS,
)
# fmt: on
