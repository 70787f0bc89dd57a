"""Random user actions. Each takes the window and a random generator, and yields a description."""

import time
from dataclasses import replace

from PySide6.QtCore import QAbstractAnimation, QEvent, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
    QWidget,
)
from shiboken6 import isValid

from core.estimators.fit.noise import NOISE_FAMILIES, Noise
from core.estimators.methods.method import ESTIMATORS, Method, MethodKind
from core.model.formula import parse_expression, parse_formula
from core.util.errors import InputError
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.initial_state import create_example_state
from gui.panels.scale_button import ScaleButton
from gui.plotting.canvas import Canvas
from gui.plotting.navigation_controls import LimitsPopover
from gui.plotting.navigator import Navigator
from gui.plotting.view_registry import VIEWS
from gui.presentation.key_bindings import KEY_BINDINGS
from gui.runtime.runner import JobRunner
from gui.store.commands import apply_model_edit, set_fitting_method, switch_to_layout
from gui.store.layouts import LAYOUTS
from gui.views.card_divider import CardDivider
from gui.views.table.grid import DataGrid
from gui.widgets.focus import list_tab_stops
from gui.widgets.slider import Slider
from tests.fuzz.tables import FORMULAS, LONG_NAME, SCALE_FORMULAS, TABLE_NAMES, make_table_state
from tests.gui.support import (
    CONTROL,
    LEFT_BUTTON,
    NO_MODIFIER,
    RIGHT_BUTTON,
    SHIFT,
    drag_mouse,
    find_marks,
    hover_mouse,
    to_qpoint,
    turn_wheel,
)

_COMMANDS = (
    *("fit", "reset", "random", "build", "pin", "pin", "unit sigma", "notation", "pivot", "best", "truth"),
    *("squares", "lift", "table", "editing", "exclude", "restore", "resample", "next view", "escape"),
    *("maximise plane", "generate", "canvas", "figure", "capture", "scenes"),
    *("side bar", "change view", "next divider", "reset layouts"),
)
_EXAMPLES = ("textbook", "anscombe4", "longley", "boston")
_TEXT_INPUTS = ("0", "1", "-3", "2,5", "7", "1e150", "-1e150", "1e-150", "", "?", "1.7e12", LONG_NAME)
_PRESENTATION_KEYS = (*(key.keys[0] for key in KEY_BINDINGS), *"FHRNSEYU", *["PgDown"] * 8)
_NAVIGATION_KEYS = ("Left", "Right", "Up", "Down", "PgDown", "PgUp")
_VIEW_KEYS = (
    *_NAVIGATION_KEYS,
    *(f"Shift+{key}" for key in _NAVIGATION_KEYS),
    "Return",
    "Del",
    "Space",
    "+",
    "-",
    "Home",
    "Z",
)
_JOB_TIMEOUT_SECONDS = 60


def choose_initial_state(rng):
    """Return a random state that has a fit, and its name. The application opens no window on any other."""
    while True:
        state, name = _choose_data(rng)
        try:
            get_or_compute_analysis(state)
            return state, name
        except InputError:
            continue


def load_data(window, rng):
    state, name = _choose_data(rng)
    yield name
    window.files.confirm_and_replace_data(
        state.with_display(layout=window.store.state.display.layout), "Open"
    )


def trigger_command(window, rng):
    name = rng.choice([name for name in _COMMANDS if window.commands[name].isEnabled()])
    yield name
    window.commands[name].trigger()


def undo_or_redo(window, rng):
    yield (name := rng.choice(["undo", "undo", "redo"]))
    window.commands[name].trigger()


def switch_layout(window, rng):
    yield (name := rng.choice(list(LAYOUTS)))
    switch_to_layout(window.store, name)


def move_divider(window, rng):
    if divider := _choose_widget(window, rng, CardDivider):
        offset = rng.randint(-600, 600)
        yield divider.accessibleName(), offset
        drag_mouse(divider, (5, 5), (5 + offset, 5 + offset), step_count=1)
        _press_key_sequence(divider, rng.choice(_NAVIGATION_KEYS))


def replace_view(window, rng):
    card, name = rng.choice(window.view_grid.visible_views), rng.choice(list(VIEWS))
    yield card.name, name
    card.title.view_selected.emit(name)


def change_terms(window, rng):
    table, store = window.store.snapshot.table, window.store
    formula = rng.choice(FORMULAS)
    weights = rng.choice([None] * 7 + ["b", "1/a^2"])
    yield formula, weights
    try:
        model = replace(parse_formula(formula, table), weights=weights and parse_expression(weights, table))
    except InputError:  # An example has other columns.
        return
    apply_model_edit(store, lambda _: model, "Formula")


def change_scale_terms(window, rng):
    """Open the panel of σ(x), and click a common choice or type a formula. Typing leaves it open."""
    if buttons := _find_reachable_widgets(window.sidebar, ScaleButton):
        QTest.mouseClick(buttons[0], LEFT_BUTTON)
        panel = buttons[0].panel
        if rng.random() < 0.6:
            choice = rng.choice([button for button in panel.choice_buttons if button.isVisible()])
            yield choice.label
            QTest.mouseClick(choice, LEFT_BUTTON)
        else:
            yield (formula := rng.choice(SCALE_FORMULAS))
            panel.formula_box.editor.setPlainText(formula)
            QTest.keyClick(panel.formula_box.editor, Qt.Key.Key_Return)


def drag_model_handle(window, rng):
    if canvases := _find_reachable_widgets(window.view_grid, Canvas):
        canvas = rng.choice(canvases)
        QTest.mouseMove(canvas, canvas.rect().center())
        marks = find_marks(canvas, "handles") + find_marks(canvas, "width handles")
        if positions := [position for mark in marks for position in mark.points]:
            start, end = (
                rng.choice(positions),
                (rng.random() * canvas.width(), rng.random() * canvas.height()),
            )
            yield canvas.accessibleName(), start.round().tolist(), [round(coordinate) for coordinate in end]
            drag_mouse(canvas, start, end, step_count=2)


def change_method(window, rng):
    yield (kind := rng.choice([*ESTIMATORS, *[MethodKind.OLS] * 7]))
    set_fitting_method(window.store, Method(kind))


def change_noise(window, rng):
    yield (kind := rng.choice([*NOISE_FAMILIES, *["gaussian"] * 4]))
    window.store.apply_edit(lambda state: replace(state, noise=Noise(kind)), "Noise")


def edit_cell(window, rng):
    table = window.store.snapshot.table
    if table.row_count and table.columns:
        row, name, input_text = (
            rng.randrange(table.row_count),
            rng.choice(table.columns).name,
            rng.choice(_TEXT_INPUTS),
        )
        yield row, name, input_text
        layout = window.store.state.display.layout
        window.store.update_display(table=True, maximized_view="")
        window.view_grid.views["table"].table_model.parse_and_set_cell_value(row, name, input_text)
        if rng.random() < 0.8:
            switch_to_layout(window.store, layout)


def drag_random_slider(window, rng):
    yield from _drag_randomly(_choose_widget(window, rng, Slider), rng)


def drag_in_plot(window, rng):
    plot_widgets = [
        candidate
        for candidate in _find_reachable_widgets(window.view_grid, QWidget)
        if hasattr(candidate, "build_marks")
    ]
    yield from _drag_randomly(rng.choice(plot_widgets) if plot_widgets else None, rng)


def navigate_in_plot(window, rng):
    hosts = [navigator.host for navigator in window.view_grid.findChildren(Navigator)]
    if not (hosts := [host for host in hosts if host.visibleRegion().contains(host.rect().center())]):
        return
    host, kind = (
        rng.choice(hosts),
        rng.choice(["wheel", "wheel", "pan", "rectangle", "menu", "menu", "reset"]),
    )
    rect = host.visibleRegion().boundingRect()
    start, end = (
        (rect.left() + rng.randrange(rect.width()), rect.top() + rng.randrange(rect.height()))
        for _ in range(2)
    )
    notch_count = rng.choice([-40, -3, 1, 5, 40, 200])
    yield host.accessibleName(), kind, start, end, notch_count
    if kind == "wheel":
        turn_wheel(host, start, notch_count, CONTROL)
    elif kind == "pan":
        drag_mouse(host, start, end, button=Qt.MouseButton.MiddleButton, step_count=2)
    elif kind == "rectangle":
        drag_mouse(host, start, end, modifier=Qt.KeyboardModifier.AltModifier, step_count=1)
    elif kind == "reset":
        QTest.mouseDClick(host, LEFT_BUTTON, NO_MODIFIER, to_qpoint(start))
        QTest.mouseRelease(host, LEFT_BUTTON, NO_MODIFIER, to_qpoint(start))
    else:
        QTest.mouseClick(host, RIGHT_BUTTON, NO_MODIFIER, to_qpoint(start))
        _respond_to_popups(rng)
        if isinstance(QApplication.activePopupWidget(), LimitsPopover):
            yield from type_text(window, rng)


def press_view_keys(window, rng):
    plot_widgets = [
        candidate
        for candidate in list_tab_stops(window)
        if hasattr(candidate, "build_marks") or isinstance(candidate, DataGrid)
    ]
    if plot_widgets:
        target, key_names = rng.choice(plot_widgets), rng.choices(_VIEW_KEYS, k=6)
        yield target.accessibleName(), key_names
        window.activateWindow()
        QApplication.processEvents()
        target.setFocus()
        for key in key_names:
            if isValid(target) and target.isVisible():
                _press_key_sequence(target, key)
                QApplication.processEvents()
        if isValid(target):
            target.clearFocus()  # The checks compare it with a new view, which has no focus ring.


def click_button(window, rng):
    if target := _choose_widget(window, rng, QAbstractButton):
        yield target.accessibleName() or target.text()
        QTest.mouseClick(target, LEFT_BUTTON)


def select_combo_item(window, rng):
    if (combo_box := _choose_widget(window, rng, QComboBox)) and combo_box.count():
        index = rng.randrange(combo_box.count())
        yield combo_box.accessibleName(), combo_box.itemText(index)
        combo_box.setCurrentIndex(index)
        combo_box.activated.emit(index)


def type_text(window, rng):
    if box := _choose_widget(window, rng, QLineEdit):
        yield box.accessibleName(), (input_text := rng.choice(_TEXT_INPUTS))
        box.setFocus()
        box.selectAll()
        box.insert(input_text)
        QTest.keyClick(box, Qt.Key.Key_Return)
        box.clearFocus()


def edit_scene(window, rng):
    if strip := window.store.state.scenes and window.talk_controller.scene_list:
        index, action = rng.randrange(len(window.store.state.scenes)), rng.choice(strip.list_widget.actions())
        yield index, action.text()
        strip.select_scene(index)
        action.trigger()
    else:
        yield "capture"
        window.commands["capture"].trigger()


def run_presentation(window, rng):
    keys = rng.choices(_PRESENTATION_KEYS, k=5)
    yield keys
    window.commands[rng.choice(["present", "present here", "rehearse"])].trigger()
    for key in keys:
        QApplication.processEvents()
        if presenter := window.talk_controller.presenter:
            _press_key_sequence(presenter, key)
    if presenter := window.talk_controller.presenter:
        run_until_idle(presenter)
        presenter.close()


def resize_window(window, rng):
    yield (
        size := rng.choice([(960, 460), (960, 600), (1280, 720), (1920, 1080), (rng.randint(960, 1400), 640)])
    )
    window.resize(*size)


def cancel_job(window, rng):
    """Start an action that may submit a job, then cancel it."""
    yield from rng.choice([change_method, change_noise, switch_layout, change_terms])(window, rng)
    window.store.cancel_jobs_and_undo_unfitted_edits()


def switch_theme(window, rng):
    yield (name := rng.choice(["light", "dark"]))
    window.set_theme(name)


ACTION_WEIGHTS = {
    **{
        load_data: 4,
        trigger_command: 12,
        undo_or_redo: 6,
        switch_layout: 14,
        change_terms: 6,
        change_method: 4,
        change_noise: 3,
        edit_cell: 2,
        drag_random_slider: 10,
    },
    **{
        drag_in_plot: 10,
        navigate_in_plot: 8,
        click_button: 14,
        select_combo_item: 5,
        type_text: 4,
        edit_scene: 1.5,
        run_presentation: 0.4,
        resize_window: 1,
        cancel_job: 1.5,
    },
    **{change_scale_terms: 6, drag_model_handle: 5},
    **{move_divider: 2, replace_view: 3, press_view_keys: 5, switch_theme: 0.4},
}


def perform_random_action(window, rng, log_action):
    """Perform a random action. `log_action` is called first, so that an action that hangs is recorded."""
    (action,) = rng.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()))
    if action not in (drag_random_slider, click_button, select_combo_item, type_text) or rng.random() < 0.2:
        close_popups()
    for details in action(window, rng):
        log_action(f"{action.__name__} {details}".replace(LONG_NAME, "LONG"))
    _respond_to_popups(rng)
    QApplication.processEvents()


def run_until_idle(window):
    """Skip animations to their ends and wait for jobs, until `window` is idle."""
    for _ in range(200):
        running = [
            animation
            for animation in window.findChildren(QAbstractAnimation)
            if animation.state() == animation.State.Running
        ]
        running += [
            animation
            for animation in window.store.findChildren(QAbstractAnimation)
            if animation.state() == animation.State.Running
        ]
        for animation in running:
            is_forward = animation.direction() == animation.Direction.Forward
            # A sweep loops forever. Partway through, it is a gesture, which `end_gesture` ends.
            fraction = 0.25 if animation.loopCount() < 0 else is_forward
            animation.setCurrentTime(round(animation.duration() * fraction))
        window.store.end_gesture()
        busy_runners = [
            candidate
            for parent in (window, window.store)
            for candidate in parent.findChildren(JobRunner)
            if candidate.active_job
        ]
        for runner in busy_runners:
            job, start_time = runner.active_job, time.monotonic()
            runner.wait_and_deliver_result(_JOB_TIMEOUT_SECONDS)
            assert time.monotonic() - start_time < _JOB_TIMEOUT_SECONDS, f"“{job.label}” never ends"
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        for _ in range(6):  # A paint may be deferred by one iteration, and a new plot by another.
            QApplication.processEvents()
        if not (running or busy_runners or window.store.jobs.is_busy):
            return
    raise AssertionError("The window never comes to rest")


def close_popups():
    while popup := QApplication.activePopupWidget():
        popup.close()


def _choose_data(rng):
    name, formula = rng.choice([*TABLE_NAMES, *_EXAMPLES]), rng.choice(FORMULAS[:3])
    return (
        (create_example_state(name), name)
        if name in _EXAMPLES
        else (make_table_state(name, formula), f"{name}: {formula}")
    )


def _respond_to_popups(rng):
    """Trigger a random menu action, answer message boxes with anything but Save, and reject other dialogs."""
    if isinstance(menu := QApplication.activePopupWidget(), QMenu):
        menu.close()
        if enabled_actions := [
            candidate for candidate in menu.actions() if candidate.isEnabled() and not candidate.menu()
        ]:
            rng.choice(enabled_actions).trigger()
    for dialog in QApplication.topLevelWidgets():
        if isinstance(dialog, QMessageBox) and dialog.isVisible():
            roles = {dialog.buttonRole(candidate): candidate for candidate in dialog.buttons()}
            discard_button = roles.get(QMessageBox.ButtonRole.DestructiveRole)
            discard_button.click() if discard_button and rng.random() < 0.9 else dialog.close()
        elif isinstance(dialog, QDialog) and dialog.isVisible():
            dialog.reject()


def _find_reachable_widgets(parent, widget_type):
    enabled = (
        candidate
        for candidate in parent.findChildren(widget_type)
        if candidate.isVisible() and candidate.isEnabled()
    )
    return [
        candidate
        for candidate in enabled
        if candidate.visibleRegion().contains(candidate.rect().center()) or candidate.children()
    ]


def _choose_widget(window, rng, widget_type):
    parent = QApplication.activePopupWidget() or rng.choice(
        [window.view_grid, window.view_grid, window.sidebar]
    )
    candidates = _find_reachable_widgets(parent, widget_type) or _find_reachable_widgets(
        window.sidebar, widget_type
    )
    return rng.choice(candidates) if candidates else None


def _press_key_sequence(target, key):
    combination = QKeySequence(key)[0]
    QTest.keyClick(target, combination.key(), combination.keyboardModifiers())


def _drag_randomly(target, rng):
    if target:
        start, end = ((rng.random() * target.width(), rng.random() * target.height()) for _ in range(2))
        button, modifier = rng.choice(
            [(LEFT_BUTTON, NO_MODIFIER)] * 4 + [(RIGHT_BUTTON, NO_MODIFIER), (LEFT_BUTTON, SHIFT)]
        )
        yield target.accessibleName(), [round(coordinate) for coordinate in (*start, *end)], button.name
        drag_mouse(target, start, end, button=button, modifier=modifier, step_count=1)
        # Another model's fit may have arrived and replaced the sliders.
        if isValid(target) and target.window().rect().contains(target.mapTo(target.window(), to_qpoint(end))):
            hover_mouse(target, end)
