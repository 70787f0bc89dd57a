"""The defaults of a captured scene, and the scene list."""

from core.model.design import SIGMA


def capture_current_scene(window, **display):
    window.store.update_display(**display)
    window.commands["capture"].trigger()
    return window.store.state.scenes[-1]


def test_a_scene_is_named_after_its_page_and_has_only_what_moves_or_shows_something(make_window):
    window = make_window("mtcars")
    overview, diagnose, predict = (
        capture_current_scene(window, layout=layout) for layout in ("Overview", "Diagnose", "Predict")
    )
    assert [scene.title for scene in (overview, diagnose)] == ["mtcars", "Diagnose: mtcars"]
    assert SIGMA in overview.sliders and not diagnose.sliders
    assert predict.views == ("profiler",) and not diagnose.views


def test_the_scene_list_is_compact_in_a_short_window(window, qtbot):
    capture_current_scene(window)
    scene_list = window.talk_controller.scene_list
    compact_height = scene_list.height()
    window.resize(1280, 900)
    qtbot.waitUntil(lambda: scene_list.height() > 1.9 * compact_height)
    assert scene_list.buttons["Edit"].label == "Edit"
    window.resize(1280, 720)
    qtbot.waitUntil(lambda: scene_list.height() == compact_height)
    assert scene_list.buttons["Edit"].accessibleName() == "Edit"
