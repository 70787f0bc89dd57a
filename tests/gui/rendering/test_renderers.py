"""OpenGL and QPainter must render the same images."""

import logging
import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QLabel
from scipy.ndimage import uniform_filter

from core.util.errors import InputError
from core.workspace.initial_state import create_example_state
from gui.export.pictures.export_request import ImageExportRequest
from gui.render import get_headless_qt_arguments, render_to_file
from gui.rendering.renderer import should_use_gl
from tests.gui.support import Key, get_canvas, grab_pixels, press_key


@pytest.fixture
def require_gl(qapp):
    try:
        return should_use_gl("gl")
    except InputError:
        pytest.skip("no OpenGL here; scripts/test provides it")


def compute_image_difference(first, second):
    """Return the largest channel difference per pixel, blurred because the renderers antialias
    differently.
    """
    return np.abs(uniform_filter((first - second).astype(float), (3, 3, 1))).max(axis=2)


@pytest.mark.parametrize("theme_name", ["light", "dark"])
@pytest.mark.parametrize(
    ("example", "view"), [("textbook", "density"), ("mcycle", "density"), ("mtcars", "plane")]
)
def test_both_renderers_draw_the_same_image_and_follow_a_slider(
    require_gl, make_window, example, view, theme_name
):
    images = []
    for use_gl in (False, True):
        window = make_window(example, use_gl=use_gl, theme=theme_name)
        plot_canvas = get_canvas(window, view)
        assert (type(plot_canvas.surface_3d).__name__ == "GLSurface") == use_gl
        before = grab_pixels(plot_canvas)
        press_key(window, Key.Key_PageUp)
        press_key(window, Key.Key_PageUp)
        images.append((before, grab_pixels(plot_canvas)))
        window.close()
    (painter_before, painter_after), (gl_before, gl_after) = images
    assert (compute_image_difference(gl_before, gl_after) > 40).mean() > 0.002
    for first, second in ((painter_before, gl_before), (painter_after, gl_after)):
        assert (compute_image_difference(first, second) > 40).mean() < 0.002
        assert compute_image_difference(first, second).mean() < 1.5


def set_driver_name(monkeypatch, name):
    monkeypatch.setattr("gui.rendering.renderer._query_gl_driver_name", lambda: name)


def get_checked_renderers(window):
    return [name for name in ("gl", "painter") if window.commands[f"renderer {name}"].isChecked()]


def get_surface_name(window):
    return type(get_canvas(window, "plane").surface_3d).__name__


@pytest.fixture(params=["exception", "gl_error", "import_error"])
def failing_gl(require_gl, request, monkeypatch):
    from OpenGL import GL

    def paint(mesh):
        if request.param == "exception":
            raise RuntimeError("shader compilation failed")
        GL.glEnable(0)

    monkeypatch.setattr("pyqtgraph.opengl.GLMeshItem.paint", paint)
    monkeypatch.setattr("gui.runtime.exceptions._logged_signatures", set())
    if request.param == "import_error":
        monkeypatch.setitem(sys.modules, "gui.rendering.gl", None)


def test_software_opengl_is_used_only_when_asked_for(window, monkeypatch):
    set_driver_name(monkeypatch, "llvmpipe (LLVM 15.0.6, 256 bits)")
    assert [should_use_gl(name) for name in (None, "gl", "painter")] == [False, True, False]


def test_gl_failure_is_logged_and_switches_to_qpainter(failing_gl, make_window, qtbot, caplog):
    expected = grab_pixels(get_canvas(make_window("mtcars"), "plane"))
    with caplog.at_level(logging.ERROR, "plumbline"):
        window = make_window("mtcars", use_gl=True)
        qtbot.waitUntil(window.error_banner.isVisible)
    assert "OpenGL failed" in " ".join(label.text() for label in window.error_banner.findChildren(QLabel))
    assert "OpenGLError" in caplog.text and "Traceback" in caplog.text
    assert get_checked_renderers(window) == ["painter"] and QSettings().value("renderer") is None
    qtbot.wait(50)
    assert (compute_image_difference(expected, grab_pixels(get_canvas(window, "plane"))) > 40).mean() < 0.002


@pytest.mark.parametrize("subject", ["plane", "window"])
def test_render_writes_no_file_if_gl_fails(failing_gl, tmp_path, subject):
    with pytest.raises(InputError, match=r"OpenGL failed .*--renderer painter"):
        render_to_file(
            ImageExportRequest(create_example_state("mtcars"), subject, use_gl=True), tmp_path / "plane.png"
        )
    assert not list(tmp_path.iterdir())


def test_render_gives_the_same_large_image_with_both_renderers(require_gl, tmp_path):
    images = []
    for use_gl in (False, True):
        render_to_file(
            ImageExportRequest(create_example_state("mtcars"), "plane", size=(1600, 1080), use_gl=use_gl),
            tmp_path / "a.png",
        )
        images.append(np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), dtype=int))
    assert (compute_image_difference(*images) > 40).mean() < 0.005


def test_menu_switches_and_saves_the_renderer(require_gl, make_window):
    window = make_window("mtcars")
    for name, surface_name in (("gl", "GLSurface"), ("gl", "GLSurface"), ("painter", "PainterSurface")):
        window.commands[f"renderer {name}"].trigger()
        assert (get_surface_name(window), get_checked_renderers(window)) == (surface_name, [name])
        assert get_canvas(window, "plane").surface_3d.isVisible()
        assert should_use_gl(None) == (name == "gl")


def test_unavailable_gl_is_refused_in_the_menu_and_ignored_in_the_settings(window, monkeypatch):
    set_driver_name(monkeypatch, None)
    window.commands["renderer gl"].trigger()
    assert window.error_banner.isVisible() and get_checked_renderers(window) == ["painter"]
    QSettings().setValue("renderer", "gl")
    assert not should_use_gl(None)


@pytest.mark.parametrize("starts_with_gl", [True, False])
def test_first_gl_view_keeps_the_native_window(require_gl, make_window, qtbot, starts_with_gl):
    window = make_window(
        create_example_state("mtcars").with_display(maximized_view="residuals"), use_gl=starts_with_gl
    )
    native_window = window.winId(), window.windowHandle().surfaceType()
    if not starts_with_gl:
        window.commands["renderer gl"].trigger()
    window.store.update_display(maximized_view="")
    qtbot.wait(50)
    assert get_surface_name(window) == "GLSurface" and not window.error_banner.isVisible()
    assert (window.winId(), window.windowHandle().surfaceType()) == native_window


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("win32", []), ("linux", ["-platform", "offscreen"]), ("darwin", ["-platform", "offscreen"])],
)
def test_render_uses_a_platform_plugin_with_system_fonts(monkeypatch, platform, expected):
    monkeypatch.setattr(sys, "platform", platform)
    assert get_headless_qt_arguments(use_gl=False) == expected
