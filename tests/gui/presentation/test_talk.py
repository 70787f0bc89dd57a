from dataclasses import replace

import numpy as np
import pytest
import wakepy
from PySide6.QtCore import QModelIndex, QSize, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from core.model.design import SIGMA
from core.workspace.initial_state import create_example_state
from core.workspace.state import Camera, Cue, Footer, Scene
from core.workspace.talk.bundled import get_talk_path
from gui.documents.saving.validation import validate_layout_and_view_names
from gui.presentation.offscreen_slide import create_offscreen_slide_after_cues
from gui.presentation.slide import Slide
from gui.store.store import Store
from gui.style import theme
from gui.widgets.slider import Slider
from tests.gui.documents.test_saving import answer_prompt
from tests.gui.documents.test_saving import find_visible_dialog as question
from tests.gui.presentation_support import click_keys, drag_in_presenter, map_to_presenter, start_presenter
from tests.gui.support import (
    CONTROL,
    SHIFT,
    Key,
    click_widget,
    find_marks,
    get_label_texts,
    grab_pixels,
    press_key,
)

BASE_STATE = create_example_state("textbook").with_display(best_fit=False)
SCENES = (
    Scene(
        BASE_STATE, "One", "<b>x", "First notes", ("plane",), ("(Intercept)", "x", SIGMA), footer=Footer.NLL
    ),
    Scene(BASE_STATE, "Two", "", "", ("density",), ("x",), (Cue.REVEAL, Cue.FIT), inherits_state=True),
    Scene(
        replace(BASE_STATE, guess=None).with_display(cameras={"density": Camera(120, 40)}),
        "Three",
        views=("density",),
    ),
    Scene(create_example_state("mtcars").with_display(measurement=True), "Four", sliders=("wt", "gone")),
)


@pytest.fixture
def window(make_window):
    talk_window = make_window(replace(BASE_STATE, scenes=SCENES))
    yield talk_window
    if talk_window.talk_controller.presenter:
        talk_window.talk_controller.presenter.close()


def get_slope(presenter):
    return presenter.store.snapshot.guess.coefficients[1]


def test_a_talk_shows_only_what_its_scene_names(window):
    presenter = start_presenter(window, size=None)
    slide = presenter.slide
    assert presenter.isFullScreen() and not window.isVisible()
    assert [view.name for view in slide.view_grid.visible_views] == ["plane"]
    assert list(slide.slider_panel.rows) == ["(Intercept)", "x", SIGMA]
    assert (get_label_texts(slide.heading, "title"), get_label_texts(slide.heading, "caption")) == (
        ["One"],
        ["<b>x"],
    )
    x, y = (presenter.store.snapshot.table.get_column(name).values for name in "xy")
    nll = 20 * np.log(2 * np.pi * 1.5**2) + np.sum((y + 2 - x / 4) ** 2) / (2 * 1.5**2)
    assert get_label_texts(slide.equation, "result") == [f"{nll:.1f}"]
    assert not slide.slider_panel.score_panel.best_label.text().strip()


def test_the_screen_saver_is_inhibited_during_the_talk(window, qtbot):
    def list_active_modes():
        return [mode.name for mode in wakepy.global_modes() if mode.active]

    presenter = start_presenter(window)
    qtbot.waitUntil(lambda: list_active_modes() == [wakepy.ModeName.KEEP_PRESENTING])
    click_keys(presenter, Key.Key_Escape)
    qtbot.waitUntil(lambda: not list_active_modes())


def test_after_a_talk_the_window_state_is_restored_and_a_slider_has_focus(window):
    window.setWindowState(Qt.WindowState.WindowMaximized)
    window.sidebar.parameter_panel.sigma_row.findChild(QLineEdit).setFocus()
    window.talk_controller.start_presentation()
    window.setWindowState(Qt.WindowState.WindowNoState)  # As a window manager does.
    window.talk_controller.presenter.close()
    assert window.isMaximized() and isinstance(window.focusWidget(), Slider)


def test_edits_during_a_talk_do_not_change_the_document(window):
    before = window.store.state
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_Up, Key.Key_4, Key.Key_Return)
    assert theme.current.is_measurement and list(presenter.slide.slider_panel.rows) == ["wt"]
    click_keys(presenter, Key.Key_Escape)
    assert window.isVisible() and window.store.state == replace(SCENES[3].state, scenes=SCENES)
    assert window.talk_controller.scene_list.selected_index == 3
    window.store.undo()
    assert window.store.state == before and not theme.current.is_measurement
    assert window.talk_controller.scene_list.selected_index == 0


def test_a_dragged_line_is_inherited_and_persists_after_exit(window, wait_until_idle):
    presenter = start_presenter(window)
    canvas = presenter.view_grid.views["plane"].canvas
    handle = find_marks(canvas, "handles")[0].points[-1]
    drag_in_presenter(presenter, canvas, handle, handle + np.array([0, -25]))
    dragged_slope = get_slope(presenter)
    assert dragged_slope > 0.3
    click_keys(presenter, Key.Key_PageDown)
    assert get_slope(presenter) == dragged_slope and not presenter.store.state.display.best_fit
    click_keys(presenter, Key.Key_Right, Key.Key_Right)
    wait_until_idle(presenter)
    assert get_slope(presenter) == pytest.approx(0.494, abs=1e-3)
    click_keys(presenter, Key.Key_Left, Key.Key_PageUp, Key.Key_PageUp, Key.Key_Escape)
    presenter = start_presenter(window, modifier=SHIFT)
    assert (presenter.talk.index, get_slope(presenter)) == (0, dragged_slope)
    click_keys(presenter, Key.Key_Backspace)
    wait_until_idle(presenter)
    assert get_slope(presenter) == 0.25


def test_a_clicker_drives_the_talk_even_from_a_number_box(window, qtbot):
    presenter = start_presenter(window)
    box = presenter.slide.slider_panel.rows["x"].number_box
    presenter.activateWindow()
    QTest.qWaitForWindowActive(presenter)
    click_widget(presenter.viewport(), map_to_presenter(presenter, box, (40, 12)).toPointF())
    assert isinstance(presenter.slide.focusWidget(), QLineEdit)
    qtbot.waitUntil(box.hasSelectedText)
    click_keys(presenter, Key.Key_2, Key.Key_Return)
    assert (presenter.talk.index, get_slope(presenter)) == (0, 2)
    click_widget(presenter.viewport(), map_to_presenter(presenter, box, (40, 12)).toPointF())
    click_keys(presenter, Key.Key_Right)
    assert presenter.talk.index == 1


def test_up_and_down_move_the_active_slider(window):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_Up)
    assert get_slope(presenter) > 0.25
    click_keys(presenter, Key.Key_Down, Key.Key_Tab, Key.Key_Up)
    assert get_slope(presenter) == pytest.approx(0.25) and presenter.store.snapshot.guess.sigma > 1.5


def test_scene_transitions_animate_and_the_next_key_finishes_them(window, wait_until_idle):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_2, Key.Key_Return)
    canvas = presenter.view_grid.views["density"].canvas
    start_azimuth = canvas.camera.azimuth
    click_keys(presenter, Key.Key_3, Key.Key_Return)
    presenter.transition.setCurrentTime(presenter.transition.duration() // 2)
    assert canvas.camera.azimuth == pytest.approx((start_azimuth + 120) / 2)
    assert get_slope(presenter) == pytest.approx((0.25 + 0.494) / 2, abs=1e-3)
    click_keys(presenter, Key.Key_PageDown, Key.Key_PageUp)
    wait_until_idle(presenter)
    assert presenter.store.state == SCENES[2].state


def test_a_blank_screen_is_black_and_its_first_key_does_nothing_else(window):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_B)
    assert grab_pixels(presenter).max() == 0
    click_keys(presenter, Key.Key_PageDown)
    assert presenter.talk.index == 0 and grab_pixels(presenter).min(axis=2).mean() > 200


def test_a_sweep_restores_the_guess_and_a_rotation_lets_a_slider_move(window, qtbot):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_W)
    qtbot.waitUntil(lambda: get_slope(presenter) > 0.3)
    click_keys(presenter, Key.Key_W)
    assert presenter.store.state.guess == BASE_STATE.guess
    click_keys(presenter, Key.Key_PageDown, Key.Key_O, Key.Key_Up)
    canvas = presenter.view_grid.views["density"].canvas
    azimuth = canvas.camera.azimuth
    qtbot.waitUntil(lambda: canvas.camera.azimuth > azimuth + 1)
    assert get_slope(presenter) > 0.25
    click_keys(presenter, Key.Key_O)
    assert not presenter.rotation.is_running


def test_a_number_with_no_scene_says_so(window):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_1, Key.Key_7, Key.Key_Return)
    assert (presenter.talk.index, presenter.message) == (0, "There is no scene 17. The last is 4.")


@pytest.mark.parametrize("size", [(1024, 768), (1280, 720), (2560, 1440)])
def test_the_slide_fills_the_screen_and_one_key_scales_it(window, size):
    presenter = start_presenter(window, size=size)
    scale = presenter.transform().m11()
    assert 12 * scale >= 20 * size[0] / 1280
    assert 0 <= presenter.slide.width() * scale - size[0] < scale
    assert (grab_pixels(presenter)[[0, -1]] == 255).all() and (
        grab_pixels(presenter)[:, [0, -1]] == 255
    ).all()
    click_keys(presenter, Key.Key_Plus)
    assert presenter.transform().m11() == pytest.approx(1.1 * scale)


def test_the_notes_follow_the_talk_and_pass_on_its_keys(window, qtbot):
    presenter = start_presenter(window, modifier=CONTROL)
    notes = window.talk_controller.notes_window
    assert (notes.notes_label.text(), notes.next_heading.text()) == ("First notes", "Next: Two")
    qtbot.waitUntil(lambda: not notes.preview.pixmap().isNull(), timeout=20_000)
    for heading, preview in (
        (notes.current_heading, notes.current_preview),
        (notes.next_heading, notes.preview),
    ):
        assert (
            heading.x() == preview.x() and heading.geometry().bottom() < preview.y() < notes.title_label.y()
        )
    click_keys(notes, Key.Key_PageDown)
    assert presenter.talk.index == 1 and "Reveal the best fit" in notes.next_cue_label.text()
    assert notes.elapsed_label.text().startswith("0:")


def test_with_no_scenes_the_screen_is_presented_as_it_is(make_window):
    window = make_window("mtcars")
    assert window.talk_controller.scene_list_container.isHidden()
    presenter = start_presenter(window)
    assert [view.name for view in presenter.view_grid.visible_views] == ["plane", "density", "residuals"]
    click_keys(presenter, Key.Key_Escape)
    assert not window.store.state.scenes


def test_scenes_are_captured_moved_updated_and_deleted_with_undo(make_window, qtbot):
    window = make_window()

    def list_scene_layouts():
        return [scene.state.display.layout for scene in window.store.state.scenes]

    for key in (Key.Key_1, Key.Key_2, Key.Key_3):
        press_key(window, key, CONTROL)
        press_key(window, Key.Key_K, CONTROL)
    scene_list = window.talk_controller.scene_list
    assert list_scene_layouts() == ["Overview", "Derivation", "Effects"] and scene_list.isVisible()
    qtbot.waitUntil(
        lambda: all(map(scene_list.thumbnails.get_cached_thumbnail, scene_list.listed_scenes)), timeout=20_000
    )
    assert (
        grab_pixels(scene_list.thumbnails.get_cached_thumbnail(scene_list.listed_scenes[0]).toImage()).std()
        > 5
    )
    click_widget(
        scene_list.list_widget.viewport(),
        scene_list.list_widget.visualItemRect(scene_list.list_widget.item(1)).center().toPointF(),
    )
    assert window.store.state.display.layout == "Derivation"
    press_key(window, Key.Key_Left, CONTROL)
    assert list_scene_layouts() == ["Derivation", "Overview", "Effects"]
    # Equivalent to a drag and drop.
    scene_list.list_widget.model().moveRow(QModelIndex(), 0, QModelIndex(), 3)
    QApplication.processEvents()
    assert list_scene_layouts() == ["Overview", "Effects", "Derivation"]
    press_key(window, Key.Key_5, CONTROL)
    click_widget(scene_list.buttons["Update"])
    assert list_scene_layouts() == ["Overview", "Effects", "Diagnose"]
    click_widget(scene_list.buttons["Delete"])
    assert list_scene_layouts() == ["Overview", "Effects"]
    press_key(window, Key.Key_Z, CONTROL)
    assert len(list_scene_layouts()) == scene_list.list_widget.count() == 3


def test_the_editor_sets_text_views_sliders_and_cues(window):
    scene_list = window.talk_controller.scene_list
    scene_list.select_scene(1)
    click_widget(scene_list.buttons["Edit"])
    editor = scene_list.editor
    QTest.keyClicks(editor.title_edit, "Renamed")
    for list_editor, label in (
        (editor.cue_list, "Descend the gradient"),
        (editor.slider_list, "σ, the noise"),
    ):
        click_widget(list_editor.add_button)
        next(action for action in list_editor.menu.actions() if action.text() == label).trigger()
        list_editor.menu.close()
    assert "needs the view" in editor.warning_label.text()
    assert editor.size().boundedTo(QSize(1280, 680)) == editor.size()
    QTest.keyClick(editor.title_edit, Key.Key_Return)
    expected = replace(
        SCENES[1], title="Renamed", sliders=("x", SIGMA), cues=(Cue.REVEAL, Cue.FIT, Cue.DESCEND)
    )
    assert window.store.state.scenes[1] == expected


def test_the_tour_runs_by_its_buttons_and_leaves_the_work_alone(make_window):
    window = make_window("mtcars")
    window.commands["tour"].trigger()
    presenter = window.talk_controller.presenter
    QTest.qWaitForWindowExposed(presenter)
    for label in ("Next", "Next", "Leave the tour"):
        index, button = presenter.talk.index, presenter.slide.buttons[label]
        click_widget(presenter.viewport(), map_to_presenter(presenter, button, (20, 12)).toPointF())
    assert index == 1 and window.isVisible() and window.store.state.source.title == "mtcars"


def test_a_scene_image_includes_the_effects_of_earlier_cues(window):
    slide = create_offscreen_slide_after_cues((*SCENES[:2], Scene(BASE_STATE, inherits_state=True)), 2)
    assert get_slope(slide) == pytest.approx(0.494, abs=1e-3)
    slide.close()


@pytest.mark.parametrize("display_changes", [{"layout": "Diagnose"}, {"table": True}])
def test_any_capture_can_be_edited_presented_and_opened_again(make_window, display_changes):
    window = make_window(BASE_STATE.with_display(**display_changes))
    press_key(window, Key.Key_K, CONTROL)
    click_widget(window.talk_controller.scene_list.buttons["Edit"])
    editor = window.talk_controller.scene_list.editor
    editor.view_list.list_widget.model().moveRow(QModelIndex(), 0, QModelIndex(), 2)
    views = editor.view_list.item_names
    editor.accept()
    assert validate_layout_and_view_names(window.store.state, "It").scenes[0].views == views
    assert tuple(view.name for view in start_presenter(window).view_grid.visible_views) == views
    window.talk_controller.presenter.close()


def test_a_drag_that_misses_its_point_paints_nothing(make_window):
    presenter = start_presenter(make_window(BASE_STATE.with_display(editing=True, maximized_view="plane")))
    canvas = presenter.view_grid.views["plane"].canvas
    corner = np.array([canvas.width() - 60, canvas.height() - 70])
    drag_in_presenter(presenter, canvas, corner, corner - np.array([60, 0]))
    assert presenter.store.state.overlay == BASE_STATE.overlay
    point = max(find_marks(canvas, "data")[0].points, key=lambda position: position[0])
    drag_in_presenter(presenter, canvas, point + np.array([12, 0]), corner)
    assert presenter.store.state.overlay.cells and not presenter.store.state.overlay.added_count
    presenter.close()


def test_a_clickers_play_button_does_not_start_the_talk_again(window):
    click_keys(start_presenter(window), Key.Key_PageDown, Key.Key_Escape)
    assert start_presenter(window).talk.index == 1


def test_leaving_a_talk_keeps_work_that_is_in_no_scene(window, wait_until_idle):
    window.commands["random"].trigger()
    wait_until_idle(window)
    before, messages = window.store.state, []
    window.store.notice_posted.connect(messages.append)
    click_keys(start_presenter(window), Key.Key_End, Key.Key_Escape)
    assert window.store.state is before and window.talk_controller.scene_list.selected_index == 0
    assert not theme.current.is_measurement and "scene 4" in messages[0]
    assert start_presenter(window, modifier=SHIFT).talk.index == 3


def test_the_highlight_is_on_the_scene_that_the_window_came_from(window, wait_until_idle):
    scene_list = window.talk_controller.scene_list
    click_keys(start_presenter(window), Key.Key_End, Key.Key_Escape)
    window.files.open_document_or_import_table(get_talk_path("2-estimates"))
    answer_prompt(window, "Discard")
    wait_until_idle(window)
    assert scene_list.selected_index == 0 and window.windowTitle().startswith("Copy of What an estimate is")
    click_keys(presenter := start_presenter(window), Key.Key_End)
    assert presenter.talk.index == 9
    presenter.close()  # Esc would first cancel a running job, or dismiss its progress message.
    wait_until_idle(window)
    talk = window.store.state.scenes
    assert (
        scene_list.selected_index == 9
        and not window.files.documents.save_controller.unsaved_change_descriptions
    )
    click_widget(scene_list.buttons["Update"])
    assert window.store.state.scenes == talk
    click_widget(scene_list.buttons["Delete"])
    assert scene_list.selected_index == -1 and not scene_list.buttons["Update"].isEnabled()
    scene_list.load_scene_into_window(1)
    window.files.open_example("cars")
    wait_until_idle(window)
    assert scene_list.selected_index == -1


def test_update_asks_before_it_replaces_a_scene_that_is_not_on_the_screen(window):
    scene_list = window.talk_controller.scene_list
    for reply, title in (("Cancel", "mtcars"), ("Replace", BASE_STATE.source.title)):
        scene_list.select_scene(3)
        click_widget(scene_list.buttons["Update"])
        answer_prompt(window, reply)
        assert window.store.state.scenes[3].state.source.title == title
    click_widget(scene_list.buttons["Update"])
    assert question(window) is None


def test_a_focused_number_box_shows_a_hint_and_passes_on_talk_keys(window, qtbot):
    presenter = start_presenter(window)
    box = presenter.slide.slider_panel.rows["(Intercept)"].number_box
    presenter.activateWindow()
    QTest.qWaitForWindowActive(presenter)
    for key, expected_prefix in ((Key.Key_Backspace, ""), (Key.Key_Escape, ""), (Key.Key_Question, "→")):
        click_widget(presenter.viewport(), map_to_presenter(presenter, box, (40, 12)).toPointF())
        assert presenter.message.startswith("Type a number")
        click_keys(presenter, key)
        assert (box.text(), box.hasFocus(), presenter.message[:1]) == ("−2.00", False, expected_prefix)
    click_widget(presenter.viewport(), map_to_presenter(presenter, box, (40, 12)).toPointF())
    qtbot.waitUntil(box.hasSelectedText)
    click_keys(presenter, Key.Key_Minus, Key.Key_3, Key.Key_4, Key.Key_Backspace, Key.Key_Return)
    assert presenter.store.snapshot.guess.coefficients[0] == -3 and not presenter.message


@pytest.mark.parametrize(
    ("best_fit", "scene_options", "expected"),
    [
        (True, {}, ["●  Your guess: NLL 78.2", "◆  Best fit: NLL 54.1"]),
        (False, {"cues": (Cue.REVEAL,)}, ["●  Your guess: NLL 78.2"]),
        (False, {"cues": (Cue.SQUARES,)}, []),
        (True, {"footer": Footer.RSS}, ["◆  Best fit: RSS 35.1"]),
        (True, {"views": ("geometry",)}, []),
    ],
)
def test_a_slide_shows_one_score(qtbot, best_fit, scene_options, expected):
    scene = Scene(
        BASE_STATE.with_display(best_fit=best_fit),
        **{"views": ("plane",), "sliders": ("x",), **scene_options},
    )
    slide = Slide(Store(scene.state))
    qtbot.addWidget(slide)
    slide.set_scene(scene, 0, 1)
    slide.show()
    lines = slide.slider_panel.score_panel.guess_label, slide.slider_panel.score_panel.best_label
    assert [line.text() for line in lines if line.isVisible() and line.text().strip()] == expected
    slide.close()


def test_the_end_says_so_and_one_escape_leaves(window):
    presenter = start_presenter(window)
    click_keys(presenter, Key.Key_End, Key.Key_PageDown)
    assert presenter.message.startswith("The end.")
    click_keys(presenter, Key.Key_Escape)
    assert window.talk_controller.presenter is None
