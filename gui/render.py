"""Headless image rendering, for the command line and tests."""

import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Event

from PySide6.QtCore import QEventLoop, QSize, QTimer
from PySide6.QtGui import QImage

from core.util.errors import Cancelled, InputError
from core.util.text import format_count_with_noun
from core.workspace.state import State
from gui.app import get_or_create_application, has_display
from gui.export.pictures.export_request import (
    LAYOUT,
    SCENE,
    TALK,
    AnimationKind,
    ImageExportRequest,
    ImageFormat,
)
from gui.export.pictures.image_exporter import ImageExporter
from gui.rendering.renderer import OpenGLError, should_use_gl
from gui.runtime.runner import MainThreadInvoker
from gui.shell.window import MainWindow
from gui.store.store import Store

_POLL_INTERVAL_MS = 5


def build_export_request(options: Namespace, load_state: Callable[[], State]) -> ImageExportRequest:
    """Return the request that the `plumbline render` options specify.

    Conflicting `options` raise `InputError` before `load_state` is called.
    """
    image_format, animation = (
        ImageFormat.from_path(options.output),
        AnimationKind(options.animate or AnimationKind.SWEEP),
    )
    if (options.animate or options.slider) and image_format is not ImageFormat.GIF:
        raise InputError("--animate and --slider make a GIF, so the output's name must end in .gif.")
    if options.slider and animation is not AnimationKind.SWEEP:
        raise InputError(f"--slider goes with --animate sweep, not {animation}.")
    if options.scene is not None and options.view == TALK:
        raise InputError("--view talk is every scene. Give it or --scene, not both.")
    if options.scene is None and options.view == SCENE:
        raise InputError("--view scene needs --scene N.")
    if options.layout and (options.view == TALK or options.scene is not None):
        raise InputError("A scene has its own views, so it does not go with --layout.")
    typed_ranges = {"x": options.x_range, "y": options.y_range}
    axis_ranges = tuple((name, texts[0], texts[1]) for name, texts in typed_ranges.items() if texts)
    if axis_ranges and options.view == TALK:
        raise InputError("Each scene has its own limits, so --view talk takes no --x-range or --y-range.")
    state, scene_index = load_state(), None if options.scene is None else options.scene - 1
    if scene_index is not None and scene_index not in range(len(state.scenes)):
        scene_count_text = format_count_with_noun(len(state.scenes), "scene")
        raise InputError(f"There is no scene {options.scene}: {options.file.name} has {scene_count_text}.")
    if options.layout:
        state = state.with_display(layout=options.layout, maximized_view="", table=False)
    subject, theme_name = options.view or (LAYOUT if scene_index is None else SCENE), options.theme or "light"
    use_gl = options.renderer == "gl"
    sweep_term = options.slider or ""
    return ImageExportRequest(
        state,
        subject,
        image_format,
        options.sides,
        theme_name,
        scene_index,
        animation,
        sweep_term,
        use_gl,
        options.row_labels,
        axis_ranges,
    )


def render_to_file(request: ImageExportRequest, output_path: Path) -> None:
    request.validate()
    get_or_create_application(*get_headless_qt_arguments(request.use_gl))
    request = replace(request, use_gl=request.use_gl and should_use_gl("gl"))
    try:
        run_export_blocking(request, lambda exporter: exporter.write_file(output_path))
    except OpenGLError as error:
        raise InputError(
            f"OpenGL failed ({str(error)[:200]}). Use --renderer painter, which draws the same pictures."
        ) from error


def get_headless_qt_arguments(use_gl: bool) -> list[str]:
    """Return the Qt arguments for rendering without a visible window.

    On Windows, the offscreen plugin has no system fonts, and the native plugin needs no display.
    """
    return [] if sys.platform == "win32" or (use_gl and has_display()) else ["-platform", "offscreen"]


def render_image(state: State, view: str, size: QSize, theme_name: str = "light") -> QImage:
    return run_export_blocking(
        ImageExportRequest(state, view, size=(size.width(), size.height()), theme=theme_name),
        ImageExporter.render_image,
    )


def run_export_blocking[Value](request: ImageExportRequest, work: Callable[[ImageExporter], Value]) -> Value:
    """Run `work` on a worker thread, process its GUI calls on this thread, and return its result."""
    invoker, loop, stopped = MainThreadInvoker(), QEventLoop(), Event()

    def check_cancelled(_: float) -> None:
        if stopped.is_set():
            raise Cancelled

    exporter = ImageExporter(
        replace(request, window_factory=_create_main_window_and_store), invoker, check_cancelled
    )
    # A KeyboardInterrupt raised inside a Qt call would be printed and discarded.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: stopped.set())
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, exporter)
        while not future.done():
            QTimer.singleShot(_POLL_INTERVAL_MS, loop.quit)
            loop.exec()
    signal.signal(signal.SIGINT, previous_handler)
    get_or_create_application().sendPostedEvents(invoker)
    if stopped.is_set():
        raise KeyboardInterrupt
    return future.result()


def _create_main_window_and_store(state: State, use_gl: bool, theme_name: str) -> tuple[MainWindow, Store]:
    window = MainWindow(state, use_gl, theme_name)
    return window, window.store
