"""Scripted user gestures, in order, as tuples of (name, action, equivalent peer job).

If an action is a generator, events are processed between its steps, as in a real drag.
"""

from dataclasses import replace
from functools import partial

import sweep
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method, MethodKind
from core.io.export.formats import ExportContent
from core.model import editing
from core.model.expression import ColumnReference
from core.model.terms import Spline, build_polynomial_term
from core.workspace import changes
from gui.plotting.canvas import Canvas
from gui.store.commands import apply_model_edit, set_fitting_method, switch_to_layout
from gui.store.layouts import LAYOUTS

LEFT_BUTTON, NO_MODIFIER, SHIFT_MODIFIER = (
    Qt.MouseButton.LeftButton,
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ShiftModifier,
)
# These layouts' peers only compute, and do not draw. Any other layout's peer draws three plots.
LAYOUT_PEER_JOBS = {
    "Effects": "least squares",
    "Diagnose": "diagnostics",
    "Models": "validate degrees",
    "Collinearity": "collinearity",
    "Shrinkage": "ridge",
    "Bayes": "Bayes",
    "Subsets": "subset",
    "Components": "pcr",
    "Methods": None,
    "Samples": None,
}
NOISES = {"Laplace noise": "laplace", "Student noise": "student-t"}
ERRORS = {"HC3 errors": CovarianceKind.HC3, "Newey–West errors": CovarianceKind.NEWEY_WEST}
IMAGE_FORMATS = ("png", "svg", "pdf", "gif")
EXPORT_FILE_NAMES = {
    ExportContent.TABLE: "table.csv",
    ExportContent.DATA: "data.csv",
    ExportContent.SCRIPT: "script.py",
}


def drag_mouse(widget, start, end, modifier=NO_MODIFIER):
    """Drag from `start` to `end`, given as fractions of the width and height of `widget`."""
    start, end = (QPoint(round(x * widget.width()), round(y * widget.height())) for x, y in (start, end))
    QTest.mousePress(widget, LEFT_BUTTON, modifier, start)
    for step in (1, 2, 3):
        yield QTest.mouseMove(widget, start + (end - start) * (step / 3))
    QTest.mouseRelease(widget, LEFT_BUTTON, modifier, end)


def drag_slider(window):
    yield from drag_mouse(window.sidebar.parameter_panel.rows[1].slider, (0.5, 0.5), (0.6, 0.5))


def drag_in_views(window, modifier=NO_MODIFIER):
    """Drag in each visible canvas, which orbits, brushes or moves a handle depending on the view."""
    for canvas in window.view_grid.findChildren(Canvas):
        if canvas.isVisible():
            yield QTest.mouseMove(window.windowHandle(), canvas.mapTo(window, canvas.rect().center()))
            yield from drag_mouse(canvas, (0.4, 0.4), (0.6, 0.6), modifier)


def get_command_trigger(window, name):
    return window.commands[name].trigger


def find_dialog(window, class_name):
    return next(
        child for child in window.children() if type(child).__name__ == class_name and child.isVisible()
    )


def iter_layout_gestures(window, size, is_brief=False):
    for layout in LAYOUTS:
        yield (
            f"Open {layout}",
            partial(switch_to_layout, window.store, layout),
            LAYOUT_PEER_JOBS.get(layout, "draw"),
        )
        yield "  move a slider", partial(drag_slider, window), "draw"
        if not is_brief:
            undo_action = partial(undo_until, window.store, window.store.history)
            yield "  drag in each view", partial(drag_in_views, window), None
            yield "  undo the drags", undo_action, None


def undo_until(store, history):
    """Undo until `store` is back at `history`, because a drag may have changed the model or the method."""
    while len(store.history.undo_stack) > len(history.undo_stack):
        yield store.undo()


def iter_model_gestures(window, size):
    store = window.store
    undo = "  undo", store.undo, None

    def build_model_action(edit):
        return partial(apply_model_edit, store, edit, "Change the model")

    def build_state_action(**fields):
        return partial(store.apply_edit, lambda state: replace(state, **fields), "Choose")

    yield "Back to Overview", partial(switch_to_layout, store, "Overview"), "draw"
    for name in ("random", "fit", "pin", "unit sigma", "undo", "squares", "squares", "notation", "notation"):
        yield window.commands[name].text(), get_command_trigger(window, name), None
    yield "Open the builder", get_command_trigger(window, "build"), None
    add_interaction = partial(
        editing.with_interaction,
        term=build_polynomial_term("x1"),
        other=build_polynomial_term(f"x{size.term_count}"),
    )
    yield from (("Add a term", build_model_action(add_interaction), "least squares"), undo)
    use_spline = partial(
        editing.with_variable_replaced,
        old=build_polynomial_term("x1")[0],
        new=Spline(ColumnReference("x1"), 5),
    )
    yield "Use a spline", build_model_action(use_spline), "least squares"
    yield "  and open Models", partial(switch_to_layout, store, "Models"), "validate splines"
    yield "  and open Effects", partial(switch_to_layout, store, "Effects"), "least squares"
    yield undo
    for name, kind in ERRORS.items():
        yield from ((name, build_state_action(covariance_options=CovarianceOptions(kind)), name), undo)
    yield (
        "Back to Overview",
        lambda: (window.sidebar.show_parameter_sliders_page(), switch_to_layout(store, "Overview")),
        "draw",
    )
    for name, kind in NOISES.items():
        if not sweep.get_skip_reason(name, size):
            undo_action = partial(undo_until, store, store.history)
            yield name, build_state_action(noise=Noise(kind)), name
            yield "  move a slider", partial(drag_slider, window), "draw"
            yield "  undo both", undo_action, None
    for kind in list(MethodKind)[1:]:
        yield from (
            (Method(kind).estimator_name, partial(set_fitting_method, store, Method(kind)), kind.value),
            undo,
        )


def iter_table_gestures(window, size):
    store = window.store
    yield "Open the table", get_command_trigger(window, "table"), None
    card = window.view_grid.views["table"]
    yield "Scroll to the end", lambda: (bar := card.grid.verticalScrollBar()).setValue(bar.maximum()), None
    yield "Sort", partial(card.table_model.start_sorting_by_field, "y", True), "sort"
    yield "Edit a cell", partial(card.table_model.parse_and_set_cell_value, 5, "y", "0"), "least squares"
    yield (
        "Exclude a row",
        partial(store.apply_edit, partial(changes.with_rows_excluded, rows=[7]), "Exclude"),
        "least squares",
    )
    yield "Select in each view", partial(drag_in_views, window, SHIFT_MODIFIER), None
    yield "Exclude the selection", get_command_trigger(window, "exclude"), "least squares"
    for name in ("undo", "redo", "restore", "table"):
        yield window.commands[name].text(), get_command_trigger(window, name), None


def iter_file_gestures(window, size):
    directory = sweep.get_work_directory()
    for name in ("theme dark", "theme light"):
        yield name.capitalize(), get_command_trigger(window, name), "draw"
    yield "Resize", partial(window.resize, 1920, 1080), "draw"
    yield "Resize back", partial(window.resize, 1280, 720), "draw"
    yield (
        "Save",
        partial(window.files.documents.save_controller.queue_save_to_path, directory / "work.plumb"),
        "save",
    )
    yield "Copy a picture", get_command_trigger(window, "copy picture"), "draw"
    for kind in IMAGE_FORMATS:
        yield "Open Export picture", get_command_trigger(window, "export picture"), None
        image_dialog = find_dialog(window, "ImageExportDialog")
        image_dialog.format_combo.setCurrentIndex(IMAGE_FORMATS.index(kind))
        for spin_box, length in zip(
            image_dialog.size_boxes, (960, 540) if kind == "gif" else (1280, 720), strict=True
        ):
            spin_box.setValue(length)
        yield (
            f"  as {kind.upper()}",
            partial(image_dialog.export_to_file, directory / f"picture.{kind}"),
            f"export {kind}",
        )
    for content, name in EXPORT_FILE_NAMES.items():
        yield f"Open Export {content}", get_command_trigger(window, f"export {content}"), None
        data_dialog = find_dialog(window, "NumericExportDialog")
        yield "  save it", partial(data_dialog.export_to_file, directory / name), f"export {content}"
        data_dialog.close()
    for path in directory.glob("script-data*"):
        path.unlink()
    yield "Capture a scene", partial(capture_scene, window), "draw"
    yield "Present", get_command_trigger(window, "present"), "draw"
    yield "Leave the talk", window.talk_controller.presenter.close, "draw"
    yield "Save with the scene", window.files.documents.save_controller.save_document, "save"
    yield (
        "Open saved work",
        partial(window.files.open_document_or_import_table, directory / "work.plumb"),
        None,
    )
    QApplication.clipboard().clear()


def capture_scene(window):
    window.talk_controller.capture_window_as_new_scene()
    while (
        window.talk_controller.scene_list.thumbnails.get_cached_thumbnail(window.store.state.scenes[0])
        is None
    ):
        yield


PEER_JOBS = (
    *filter(None, LAYOUT_PEER_JOBS.values()),
    *("import csv", "draw", "validate splines", "sort", "save", "lasso", "pls", *NOISES, *ERRORS),
    *(f"export {kind}" for kind in (*IMAGE_FORMATS, *EXPORT_FILE_NAMES)),
)
