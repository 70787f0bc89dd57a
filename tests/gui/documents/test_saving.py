"""Saving, opening and recovering work in the window."""

import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

import resources
from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.io.project import document
from core.io.project.autosave import Autosave
from core.io.project.document import load_document, save_document
from core.model.spec import Model
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.initial_state import (
    DEFAULT_MODEL_OPTIONS,
    ModelOptions,
    create_example_state,
    create_loading_placeholder_state,
)
from core.workspace.options import OPTIONS
from core.workspace.state import Camera, Scene
from gui.documents.saving import validation
from gui.runtime.job import Job
from gui.store import recent_files
from gui.store.commands import apply_model_edit, pin_current_fit_for_comparison, switch_to_layout
from gui.store.layouts import LAYOUTS
from tests.gui.support import (
    CONTROL,
    Key,
    click_widget,
    drag_slider,
    drop_file,
    enter_file_path,
    get_slider_row,
    press_key,
)

ROOT = Path(__file__).parents[3]
SAMPLE = ROOT / "tests" / "samples" / "format-1.plumb"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.plumb"


@pytest.fixture
def table_path(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n2,3\n3,7\n4,8\n")
    return tmp_path / "t.csv"


def find_visible_dialog(window, dialog_type=QMessageBox):
    return next((dialog for dialog in window.findChildren(dialog_type) if dialog.isVisible()), None)


def answer_prompt(window, reply):
    click_widget(next(button for button in find_visible_dialog(window).buttons() if button.text() == reply))


def submit_file_dialog(window, path):
    enter_file_path(find_visible_dialog(window, QFileDialog), path)


def edit_first_cell(window, value=9.5):
    response = window.store.state.model.response_name
    window.store.apply_edit(partial(changes.with_edited_cells, row=0, values={response: value}), "Edit")


def test_a_model_built_on_a_file_is_not_lost_without_a_question(window, wait_until_idle, table_path):
    window.files.open_document_or_import_table(table_path)
    wait_until_idle(window)
    save_controller, remove_intercept = (
        window.files.documents.save_controller,
        partial(replace, intercept=False),
    )
    assert not save_controller.unsaved_change_descriptions and not window.isWindowModified()
    apply_model_edit(window.store, remove_intercept, "Remove intercept")
    window.files.reload_source_file()
    wait_until_idle(window)
    assert save_controller.unsaved_change_descriptions == ["the model"] and window.isWindowModified()
    window.files.open_example("cars")
    wait_until_idle(window)
    answer_prompt(window, "Discard")
    apply_model_edit(window.store, remove_intercept, "Remove intercept")
    assert window.store.state.source.path is None and not save_controller.unsaved_change_descriptions


def add_scene(window):
    window.store.apply_edit(lambda s: replace(s, scenes=(*s.scenes, Scene(replace(s, scenes=())))), "Capture")


def get_window_title(window):
    return window.windowHandle().title()


def test_save_asks_for_a_name_once_and_the_title_follows(window, wait_until_idle, path):
    edit_first_cell(window)
    assert get_window_title(window).endswith("* – Plumbline")
    press_key(window, Key.Key_S, CONTROL)
    submit_file_dialog(window, path.with_suffix(""))
    wait_until_idle(window)
    assert get_window_title(window) == "work.plumb – Plumbline" and list(recent_files.load_entries()) == [
        path
    ]
    edit_first_cell(window, 7.0)
    assert get_window_title(window) == "work.plumb* – Plumbline"
    window.store.undo()
    assert get_window_title(window) == "work.plumb – Plumbline"
    window.store.redo()
    press_key(window, Key.Key_S, CONTROL)
    wait_until_idle(window)
    assert load_document(path).overlay.cells == ((0, "y", 7.0),) and not window.isWindowModified()


def test_another_suffix_is_never_written_to(window, wait_until_idle, tmp_path):
    window.commands["save as"].trigger()
    submit_file_dialog(window, tmp_path / "data.csv")
    wait_until_idle(window)
    assert [file_path.name for file_path in tmp_path.glob("data*")] == ["data.csv.plumb"]


def test_a_dropped_document_replaces_the_whole_state(window, wait_until_idle, path):
    drop_file(window, shutil.copy(SAMPLE, path))
    wait_until_idle(window)
    state = window.store.state
    assert (len(state.scenes), len(state.pins), window.store.snapshot.least_squares.n) == (3, 3, 18)
    assert get_window_title(window) == "work.plumb – Plumbline" and not window.store.history.undo_stack
    assert not window.error_banner.isVisible()
    window.commands["afresh"].trigger()
    assert not window.store.state.scenes and "work.plumb" not in get_window_title(window)
    window.files.recent_menu.aboutToShow.emit()
    window.files.recent_menu.actions()[0].trigger()
    wait_until_idle(window)
    assert len(window.store.state.scenes) == 3


def test_slider_moves_and_other_tables_do_not_prompt_to_save(window, wait_until_idle, path, table_path):
    add_scene(window)
    window.files.documents.save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    drag_slider(get_slider_row(window, "x").slider, 0.9)
    press_key(window, Key.Key_N)
    window.store.update_display(cameras={"density": Camera(10, 10)})
    window.files.open_document_or_import_table(table_path)
    wait_until_idle(window)
    assert window.store.state.model.response_name == "b" and len(window.store.state.scenes) == 1
    assert get_window_title(window) == "work.plumb – Plumbline"
    window.prompt_to_save_and_quit()
    assert not window.isVisible()


def test_going_through_the_scenes_is_no_change(window, wait_until_idle, path):
    window.files.open_document_or_import_table(Path(shutil.copy(SAMPLE, path)))
    wait_until_idle(window)
    for scene in window.store.state.scenes:
        window.store.apply_edit(lambda state, scene=scene: replace(scene.state, scenes=state.scenes), "Scene")
        wait_until_idle(window)
        assert not window.isWindowModified()


def test_another_model_in_a_saved_file_is_a_change(make_window, wait_until_idle, path):
    window = make_window("mtcars")
    window.files.documents.save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    window.store.apply_edit(lambda state: replace(state, model=Model.from_columns("mpg", ["disp"])), "Model")
    window.prompt_to_save_and_quit()
    assert "the model" in find_visible_dialog(window).text()


@pytest.mark.parametrize(
    "change", [edit_first_cell, add_scene, lambda window: pin_current_fit_for_comparison(window.store)]
)
@pytest.mark.parametrize("reply", ["Save", "Discard", "Cancel"])
def test_quitting_asks_first(window, wait_until_idle, path, change, reply):
    change(window)
    window.prompt_to_save_and_quit()
    answer_prompt(window, reply)
    if reply == "Save":
        submit_file_dialog(window, path)
    wait_until_idle(window)
    assert (window.isVisible(), path.exists()) == (reply == "Cancel", reply == "Save")


def test_the_title_bar_asks_too(window):
    class SpontaneousCloseEvent(QCloseEvent):
        def spontaneous(self):
            return True

    edit_first_cell(window)
    window.closeEvent(event := SpontaneousCloseEvent())
    assert not event.isAccepted() and find_visible_dialog(window)


def test_a_save_that_fails_keeps_the_window_open(window, wait_until_idle, tmp_path):
    (tmp_path / "stick").mkdir()
    window.files.documents.save_controller.queue_save_to_path(tmp_path / "stick" / "work.plumb")
    wait_until_idle(window)
    shutil.rmtree(tmp_path / "stick")
    edit_first_cell(window)
    window.prompt_to_save_and_quit()
    answer_prompt(window, "Save")
    wait_until_idle(window)
    assert window.isVisible() and window.isWindowModified()
    assert "directory does not exist" in window.error_banner.message_label.text()


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_a_slow_save_can_be_cancelled_and_delays_quitting(
    window, wait_until_idle, path, monkeypatch, is_cancelled
):
    release_event = threading.Event()
    monkeypatch.setattr(
        document, "save_document", lambda *arguments: release_event.wait(30) and save_document(*arguments)
    )
    window.files.documents.save_controller.queue_save_to_path(path)
    window.prompt_to_save_and_quit()
    assert window.isVisible() and window.store.jobs.foreground_job.label == "Saving work.plumb"
    if is_cancelled:
        press_key(window, Key.Key_Escape)
    release_event.set()
    window.store.jobs.save_runner.wait_and_deliver_result(30)
    assert (window.isVisible(), path.exists()) == (is_cancelled, not is_cancelled)


def test_saving_before_opening_the_same_file_opens_what_was_saved(window, wait_until_idle, path):
    window.files.documents.save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    edit_first_cell(window)
    window.files.open_document_or_import_table(path)
    answer_prompt(window, "Save")
    wait_until_idle(window)
    assert window.store.state.overlay.cells == ((0, "y", 9.5),) and not window.store.history.undo_stack


def test_an_edit_made_while_a_file_is_read_is_asked_about(window, wait_until_idle):
    window.files.open_document_or_import_table(SAMPLE)
    edit_first_cell(window)
    wait_until_idle(window)
    answer_prompt(window, "Cancel")
    assert window.store.state.overlay.cells == ((0, "y", 9.5),)


def test_other_data_asks_only_about_what_no_scene_has(window, wait_until_idle, table_path):
    edit_first_cell(window)
    add_scene(window)
    edit_first_cell(window, 3.0)
    window.files.open_document_or_import_table(table_path)
    wait_until_idle(window)
    answer_prompt(window, "Cancel")
    window.store.undo()
    window.files.open_document_or_import_table(table_path)
    wait_until_idle(window)
    assert not find_visible_dialog(window) and window.store.state.model.response_name == "b"
    assert window.store.state.scenes[0].state.overlay.cells == ((0, "y", 9.5),)


def test_a_pasted_table_is_asked_about(window, wait_until_idle):
    QApplication.clipboard().setText("a\tb\n1\t2\n2\t3\n3\t7\n")
    window.files.open_table_from_clipboard()
    wait_until_idle(window)
    window.toggle_data_generator_panel()
    assert (
        "the pasted table" in find_visible_dialog(window).text() and not window.sidebar.is_generator_visible
    )
    answer_prompt(window, "Discard")
    assert window.store.state.generator_parameters and window.sidebar.is_generator_visible


def test_other_data_is_not_saved_over_the_file_that_was_left(window, wait_until_idle, path, table_path):
    edit_first_cell(window)
    save_controller = window.files.documents.save_controller
    save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    window.files.open_document_or_import_table(table_path)
    wait_until_idle(window)
    add_scene(window)
    assert save_controller.path is None and get_window_title(window) == "t.csv* – Plumbline"
    window.store.undo()
    window.store.undo()
    assert get_window_title(window) == "work.plumb – Plumbline"


def test_a_bundled_talk_opens_as_a_copy(window, wait_until_idle, tmp_path, monkeypatch):
    (tmp_path / "talks").mkdir()
    monkeypatch.setattr(resources, "RESOURCE_DIRECTORY", tmp_path)
    window.files.open_document_or_import_table(
        Path(shutil.copy(SAMPLE, tmp_path / "talks" / "Lecture.plumb"))
    )
    wait_until_idle(window)
    assert get_window_title(window) == "Copy of Lecture – Plumbline" and not recent_files.load_entries()
    window.commands["save"].trigger()
    assert find_visible_dialog(window, QFileDialog).selectedFiles()[0].endswith("Copy of Lecture.plumb")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"layout": "Nowhere"}, "Scene 1 has the layout “Nowhere”"),
        ({"maximized_view": "pie"}, "the view “pie”"),
        ({"options": {"folds": 7}}, "sets “folds” to “7”"),
        ({"options": {"lift": "high"}}, "sets “lift” to “high”"),
    ],
)
def test_invalid_display_settings_are_rejected(window, wait_until_idle, path, choices, message):
    cars, original_state = create_example_state("cars"), window.store.state
    save_document(replace(cars, scenes=(Scene(cars.with_display(**choices)),)), path)
    window.files.open_document_or_import_table(path)
    wait_until_idle(window)
    assert message in window.error_banner.message_label.text() and window.store.state is original_state


@pytest.mark.parametrize("end", [0, -1])
def test_every_layout_accepts_the_bounds_of_every_option(make_window, wait_until_idle, end):
    options = {
        key: values[end] for key, option in OPTIONS.items() if (values := option.bounds or option.choices)
    }
    window = make_window(
        validation.validate_layout_and_view_names(
            create_example_state("mtcars").with_display(options=options), "It"
        )
    )
    for layout in LAYOUTS:
        switch_to_layout(window.store, layout)
        wait_until_idle(window)
        window.grab()
        assert not window.error_banner.isVisible(), window.error_banner.message_label.text()


def test_validation_does_not_import_qt():
    code = "import sys, gui.documents.saving.validation\n"
    code += "sys.exit('PySide6' in sys.modules or 'polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("seconds", [0, 60])
def test_the_first_file_may_be_saved_work(make_window, wait_until_idle, seconds):
    window = make_window(create_loading_placeholder_state(SAMPLE.name))
    window.files.open_command_line_file(SAMPLE, DEFAULT_READ_OPTIONS, DEFAULT_MODEL_OPTIONS, seconds)
    wait_until_idle(window)
    assert len(window.store.state.scenes) == 3 and get_window_title(window) == "format-1.plumb – Plumbline"


def test_an_input_error_in_the_first_file_is_raised(make_window, path):
    files = make_window(create_loading_placeholder_state(path.name)).files
    path.write_text("x,y")
    with pytest.raises(InputError, match="damaged"):
        files.open_command_line_file(path, DEFAULT_READ_OPTIONS, DEFAULT_MODEL_OPTIONS, 60)
    with pytest.raises(InputError, match="its own data and model"):
        files.open_command_line_file(SAMPLE, DEFAULT_READ_OPTIONS, ModelOptions(response="dose"), 60)


@pytest.fixture
def make_autosaving_window(make_window, tmp_path):
    def create_window():
        window = make_window()
        window.files.documents.recovery.timer.setInterval(0)
        window.files.documents.recovery.enable_autosave(tmp_path / "recovery")
        window.files.documents.offer_autosave_recovery()
        return window

    return create_window


def read_autosaves(window, qtbot, directory):
    recovery = window.files.documents.recovery
    qtbot.waitUntil(lambda: not (recovery.timer.isActive() or recovery.worker.active_job), timeout=30_000)
    return [
        Autosave(body_path.parent).read_state() for body_path in directory.glob("recovery/*/document.json")
    ]


def test_only_unsaved_work_is_autosaved(make_autosaving_window, qtbot, wait_until_idle, tmp_path, path):
    window = make_autosaving_window()
    drag_slider(get_slider_row(window, "x").slider, 0.9)
    assert not read_autosaves(window, qtbot, tmp_path) and not (tmp_path / "recovery").exists()
    edit_first_cell(window)
    drag_slider(get_slider_row(window, "x").slider, 0.2)
    assert [state.overlay.cells for state in read_autosaves(window, qtbot, tmp_path)] == [((0, "y", 9.5),)]
    window.store.update_display(density_curves=False)
    assert not window.files.documents.recovery.timer.isActive()
    window.files.documents.save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    assert not read_autosaves(window, qtbot, tmp_path)
    window.prompt_to_save_and_quit()
    assert not list((tmp_path / "recovery").iterdir())


def test_no_autosave_is_written_during_a_drag(make_autosaving_window, qtbot, tmp_path):
    window = make_autosaving_window()
    window.store.apply_gesture_edit(
        partial(changes.with_edited_cells, row=0, values={"y": 1.0}), "Move a point"
    )
    qtbot.wait(20)
    assert not read_autosaves(window, qtbot, tmp_path)
    window.store.end_gesture()
    assert len(read_autosaves(window, qtbot, tmp_path)) == 1


def test_a_running_window_keeps_its_autosave(make_autosaving_window, qtbot, tmp_path):
    first = make_autosaving_window()
    edit_first_cell(first)
    assert len(read_autosaves(first, qtbot, tmp_path)) == 1
    second = make_autosaving_window()
    assert not find_visible_dialog(second)
    second.prompt_to_save_and_quit()
    assert len(read_autosaves(first, qtbot, tmp_path)) == 1


def test_an_autosave_failure_is_reported(make_autosaving_window, qtbot, tmp_path):
    (tmp_path / "recovery").write_text("in the way")
    window = make_autosaving_window()
    edit_first_cell(window)
    read_autosaves(window, qtbot, tmp_path)
    assert "A crash would lose" in window.error_banner.message_label.text()


CRASH_SCRIPT = """
import os, sys
from pathlib import Path
from core.workspace import changes
from core.workspace.initial_state import create_example_state
from gui.app import get_or_create_application
from gui.shell.window import MainWindow
app, directory = get_or_create_application("-platform", "offscreen"), Path(sys.argv[1])
window = MainWindow(create_example_state("cars"))
documents = window.files.documents
documents.recovery.timer.setInterval(0)
documents.recovery.enable_autosave(directory / "recovery")
documents.save_controller.queue_save_to_path(directory / "work.plumb")
window.store.jobs.save_runner.wait_and_deliver_result()
window.store.apply_edit(lambda state: changes.with_edited_cells(state, 0, {"dist": 99.0}), "Edit")
worker = documents.recovery.worker
worker.busy_changed.connect(lambda: worker.active_job or os._exit(9))
app.exec()
"""


def test_recovery_is_offered_after_a_crash(make_autosaving_window, qtbot, wait_until_idle, tmp_path, path):
    assert (
        subprocess.run([sys.executable, "-c", CRASH_SCRIPT, tmp_path], cwd=ROOT, timeout=120).returncode == 9
    )
    shutil.copytree(next((tmp_path / "recovery").glob("*/")), tmp_path / "recovery" / ("0" * 16))
    os.utime(tmp_path / "recovery" / ("0" * 16) / "document.json", (1, 1))
    answer_prompt(make_autosaving_window(), "Later")
    window = make_autosaving_window()
    assert "“work.plumb”" in find_visible_dialog(window).text()
    answer_prompt(window, "Discard")
    answer_prompt(window, "Recover")
    wait_until_idle(window)
    assert window.store.state.overlay.cells == ((0, "dist", 99.0),) and not load_document(path).overlay.cells
    assert (
        get_window_title(window) == "work.plumb* – Plumbline"
        and len(read_autosaves(window, qtbot, tmp_path)) == 1
    )
    assert not find_visible_dialog(make_autosaving_window())
    window.commands["save"].trigger()
    wait_until_idle(window)
    assert load_document(path).overlay.cells == ((0, "dist", 99.0),) and not read_autosaves(
        window, qtbot, tmp_path
    )


def test_recovery_shows_a_title_that_the_locale_cannot_encode(make_autosaving_window, tmp_path):
    retitled = "replace(cars := create_example_state('cars'), source=replace(cars.source, title='\\u8eca'))"
    script = "from dataclasses import replace" + CRASH_SCRIPT.replace(
        'create_example_state("cars")', retitled
    )
    script = script.replace('documents.save_controller.queue_save_to_path(directory / "work.plumb")', "")
    ascii_environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=ROOT, env=ascii_environment, timeout=60
    )
    assert process.returncode == 9
    assert "“車”" in find_visible_dialog(make_autosaving_window()).text()


def test_closing_from_the_application_asks_and_keeps_the_autosave(window, tmp_path):
    window.files.documents.recovery.enable_autosave(tmp_path / "recovery")
    edit_first_cell(window)
    assert not window.close() and window.files.documents.recovery.is_autosave_enabled
    answer_prompt(window, "Discard")
    assert not window.isVisible()


def test_a_save_during_an_opening_does_not_name_the_new_work_after_the_old_file(
    window, wait_until_idle, path, tmp_path
):
    save_controller = window.files.documents.save_controller
    other_path = shutil.copy(SAMPLE, tmp_path / "other.plumb")
    window.files.open_document_or_import_table(other_path)
    save_controller.queue_save_to_path(path)
    window.store.jobs.load_runner.wait_and_deliver_result(30)
    wait_until_idle(window)
    assert save_controller.path == other_path and load_document(path).source.title == "A noisy line"


def test_a_background_task_does_not_replace_a_save(window, wait_until_idle, path):
    for action in ("copy", "save", "copy"):
        if action == "save":
            window.files.documents.save_controller.queue_save_to_path(path)
        else:
            window.store.jobs.task_runner.submit_replacing_queued_job(
                Job(object(), "Copying", lambda _: None, print, print)
            )
    wait_until_idle(window)
    assert path.exists()


def test_the_rows_to_predict_are_saved(make_window, wait_until_idle, path):
    window = make_window(create_example_state("textbook").with_display(layout="Predict"))
    window.view_grid.views["predictions"].load_rows_to_predict("x\n3\n4.5\n")
    wait_until_idle(window)
    window.files.documents.save_controller.queue_save_to_path(path)
    wait_until_idle(window)
    assert load_document(path).new_rows.get_column("x").values.tolist() == [3, 4.5]
