"""Exported images, decoded by independent libraries and compared with the screen."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageSequence
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QTransform
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog
from scipy.ndimage import uniform_filter

from core.data.table import Column, Table
from core.model.spec import Model
from core.util.errors import InputError
from core.workspace.initial_state import create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Cue, DataOrigin, DataSource, Scene, State
from gui.export.pictures.animation_frames import build_slider_sweep_frames
from gui.export.pictures.dialog import ImageExportDialog
from gui.export.pictures.export_request import AnimationKind, ImageExportRequest, ImageFormat
from gui.export.pictures.image_exporter import ImageExporter
from gui.render import render_image, run_export_blocking
from gui.rendering.marks import Mesh, build_rectangle_corners, build_single_color_mesh
from gui.rendering.pdf import render_pdf
from gui.rendering.raster import rasterize_drawing
from gui.rendering.recording import Drawing, GraphicsState, record_widget_painting
from gui.rendering.svg import render_svg
from gui.style import theme
from tests.gui.support import click_widget, grab_pixels, select_item

SPECIAL_CHARACTER_NAMES = ("=cmd()", "<b>x", "a_b%", '"); quit("')


def rasterize_pdf(pdf):
    """Return the RGB array of each page of `pdf`, at 3/4 of a point per pixel."""
    rendered = (page.render(scale=4 / 3 - 1e-9) for page in pypdfium2.PdfDocument(pdf))
    return [np.array(page.to_pil().convert("RGB")).astype(int) for page in rendered]


def rasterize_svg(svg, size):
    image = QImage(size, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        QSvgRenderer(svg).render(painter)
    return grab_pixels(image)


def compute_mismatch_fraction(first, second):
    """Return the fraction of pixels that differ by more than antialiasing would explain."""
    return np.mean(np.abs(uniform_filter((first - second).astype(float), (3, 3, 1))).max(axis=2) > 40)


def decode_gif_frames(gif):
    return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(io.BytesIO(gif)))]


@pytest.fixture
def dialog(window, qtbot):
    window.commands["export picture"].trigger()
    export_dialog = window.findChild(ImageExportDialog)
    qtbot.waitUntil(lambda: export_dialog.preview.image is not None, timeout=30_000)
    return export_dialog


@pytest.mark.parametrize(
    ("example", "layout", "theme_name"),
    [("textbook", "Overview", "light"), ("mtcars", "Overview", "dark"), ("mtcars", "Effects", "light")],
)
def test_every_format_looks_like_the_screen(make_window, wait_until_idle, example, layout, theme_name):
    window = make_window(create_example_state(example).with_display(layout=layout), theme=theme_name)
    wait_until_idle(window)
    view_grid = window.view_grid
    screen = grab_pixels(window.grab(view_grid.geometry()).toImage())
    drawing = record_widget_painting(view_grid, view_grid.size(), 1, theme.current.window)
    assert compute_mismatch_fraction(screen, np.roll(screen, 3, axis=0)) > 0.02, (
        "the measure would miss a shifted picture"
    )
    # The residual difference is in small text: the screen renders light glyphs bolder on a dark background.
    tolerance = 0.003 if theme_name == "dark" else 0.002
    assert compute_mismatch_fraction(screen, grab_pixels(rasterize_drawing(drawing))) < tolerance
    assert compute_mismatch_fraction(screen, rasterize_pdf(render_pdf([drawing]))[0]) < tolerance
    assert compute_mismatch_fraction(screen, rasterize_svg(render_svg(drawing), view_grid.size())) < tolerance


@pytest.mark.parametrize("view", ["density", "correlation"])
def test_vector_formats_contain_no_bitmaps_or_fonts(qapp, view):
    request = ImageExportRequest(create_example_state("mtcars"), view)
    svg, pdf = (
        run_export_blocking(replace(request, format=image_format), ImageExporter.render_file_bytes)
        for image_format in (ImageFormat.SVG, ImageFormat.PDF)
    )
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "defs", "clipPath", "rect", "g", "path"}
    object_types = {page_object.type for page_object in pypdfium2.PdfDocument(pdf)[0].get_objects()}
    assert object_types <= {pypdfium2.raw.FPDF_PAGEOBJ_PATH, pypdfium2.raw.FPDF_PAGEOBJ_FORM}


@pytest.mark.parametrize(("alpha", "shades"), [(255, 2), (180, 2), (180, 1)])
def test_a_surface_has_no_seams_and_is_clipped(qapp, alpha, shades):
    edges = np.linspace(10.3, 190.3, 28)
    quads = build_rectangle_corners(
        *(np.column_stack([x, np.full(27, y)]) for x, y in ((edges[:-1], 10), (edges[1:], 90)))
    )
    mesh = Mesh("", quads, np.array([[i % shades, 0, 0, alpha] for i in range(27)], dtype=np.uint8))
    drawing = Drawing(
        QSize(200, 100), "#FFFFFF", [(GraphicsState(QTransform(), QRectF(0, 0, 200, 60), 1), [mesh])]
    )
    (page,) = rasterize_pdf(render_pdf([drawing]))
    assert np.abs(page[15:55, 15:185] - (255 - alpha)).max() <= 3
    assert (page[62:] == 255).all()


def test_squares_darken_where_they_overlap(qapp):
    corners = np.array([[10.0, 10], [40, 40]])
    squares = build_single_color_mesh("", build_rectangle_corners(corners, corners + 50), "#000000", 0.5)
    drawing = Drawing(
        QSize(100, 100), "#FFFFFF", [(GraphicsState(QTransform(), QRectF(0, 0, 100, 100), 1), [squares])]
    )
    for rendered in (
        rasterize_pdf(render_pdf([drawing]))[0],
        rasterize_svg(render_svg(drawing), drawing.size),
    ):
        assert [rendered[20, 20, 0], rendered[50, 50, 0]] == pytest.approx([128, 64], abs=2)


def test_a_large_picture_is_the_same_picture_but_sharper(qapp):
    small, large = (
        render_image(create_example_state("textbook"), "density", QSize(960, 540) * scale) for scale in (1, 4)
    )
    assert (
        compute_mismatch_fraction(
            grab_pixels(small), grab_pixels(large).reshape(540, 4, 960, 4, 3).mean(axis=(1, 3))
        )
        < 0.001
    )
    # Upscaled pixels would take four steps from white to the foreground colour.
    assert np.abs(np.diff(grab_pixels(large), axis=1)).max() > 200


def test_a_picture_has_no_buttons_or_hints(qapp):
    labels = run_export_blocking(
        ImageExportRequest(create_example_state("mtcars").with_display(layout="Effects"), "layout"),
        ImageExporter.record_paint_commands,
    ).drawn_strings
    assert {"Coefficients", "Classical errors", "Pearson’s r."} <= set(labels)
    assert "Copy" not in labels
    assert not any(
        "Drag" in label
        for label in run_export_blocking(
            ImageExportRequest(create_example_state("mtcars"), "plane"), ImageExporter.record_paint_commands
        ).drawn_strings
    )
    assert any(text.startswith("The best fit.") for text in labels)
    assert not any("Maximise" in text for text in labels)


def test_names_stay_text(qapp):
    values = np.random.default_rng(1).normal(size=(4, 30))
    table = Table("t", tuple(map(Column, SPECIAL_CHARACTER_NAMES, values, strict=True)))
    state = State(
        DataSource(table, DataOrigin.PASTED, "t"),
        Model.from_columns(SPECIAL_CHARACTER_NAMES[0], SPECIAL_CHARACTER_NAMES[1:]),
    )
    root = ElementTree.fromstring(
        run_export_blocking(
            ImageExportRequest(state, "correlation", ImageFormat.SVG), ImageExporter.render_file_bytes
        )
    )
    assert set(SPECIAL_CHARACTER_NAMES) <= {element.get("aria-label") for element in root.iter()}
    (page,) = rasterize_pdf(
        run_export_blocking(
            ImageExportRequest(state, "correlation", ImageFormat.PDF), ImageExporter.render_file_bytes
        )
    )
    assert (
        compute_mismatch_fraction(page, grab_pixels(render_image(state, "correlation", QSize(1280, 720))))
        < 0.002
    )


def test_a_talk_has_a_page_for_each_scene_after_its_cues(qapp):
    state = create_example_state("textbook")
    guess_scene = Scene(state, "Guess", views=("plane",))
    talk = replace(
        state,
        scenes=(guess_scene, replace(guess_scene, cues=(Cue.FIT,)), Scene(create_example_state("mtcars"))),
    )
    request = ImageExportRequest(talk, "talk", ImageFormat.PDF)
    pdf_pages = rasterize_pdf(run_export_blocking(request, ImageExporter.render_file_bytes))
    assert len(pdf_pages) == 3 and compute_mismatch_fraction(pdf_pages[0], pdf_pages[1]) > 0.005
    for index, page in enumerate(pdf_pages):
        assert (
            compute_mismatch_fraction(
                page,
                grab_pixels(
                    run_export_blocking(
                        replace(request, subject="scene", scene_index=index), ImageExporter.render_image
                    )
                ),
            )
            < 0.003
        )


def test_a_sweep_loops_with_fixed_axes_and_colors(qapp):
    gif = run_export_blocking(
        ImageExportRequest(create_example_state("textbook"), "plane", ImageFormat.GIF, (400, 300)),
        ImageExporter.render_file_bytes,
    )
    frames = np.array(decode_gif_frames(gif))
    assert Image.open(io.BytesIO(gif)).info["loop"] == 0
    assert (frames[:, 0, 200] == 255).all()
    changed_mask = (frames != frames[0]).any(axis=(0, 3))
    assert changed_mask.mean() > 0.1 and not (
        changed_mask[:, :35].any() or changed_mask[-60:].any() or changed_mask[:35].any()
    )
    assert len(np.unique(frames.astype(int) @ [65536, 256, 1])) <= 255
    frame_differences = [
        compute_mismatch_fraction(first.astype(int), second)
        for first, second in zip(frames, np.roll(frames, 1, 0), strict=True)
    ]
    assert frame_differences[0] <= max(frame_differences[1:])


def test_a_fit_runs_from_the_guess_to_the_best_fit(qapp):
    state = create_example_state("textbook")
    request = ImageExportRequest(state, "layout", ImageFormat.GIF, (480, 270), animation=AnimationKind.FIT)
    first, *_, last = (
        frame.astype(int)
        for frame in decode_gif_frames(run_export_blocking(request, ImageExporter.render_file_bytes))
    )
    start, end = (
        grab_pixels(render_image(endpoint_state, "layout", QSize(480, 270)))
        for endpoint_state in (state, replace(state, guess=None))
    )
    assert compute_mismatch_fraction(first, start) < 0.002 < compute_mismatch_fraction(first, end)
    assert (
        compute_mismatch_fraction(last[:45], end[:45])
        < 0.002
        < compute_mismatch_fraction(last[:45], start[:45])
    )


def test_an_orbit_rotates_a_3d_view_and_rejects_a_2d_view(qapp):
    request = ImageExportRequest(
        create_example_state("mtcars"), "plane", ImageFormat.GIF, (320, 240), animation=AnimationKind.ORBIT
    )
    frames = [
        frame.astype(int)
        for frame in decode_gif_frames(run_export_blocking(request, ImageExporter.render_file_bytes))
    ]
    assert (
        compute_mismatch_fraction(frames[0], frames[len(frames) // 4])
        > compute_mismatch_fraction(frames[0], frames[-1])
        > 0
    )
    with pytest.raises(InputError, match="3D"):
        run_export_blocking(replace(request, subject="residuals"), ImageExporter.render_file_bytes)


def test_the_dialog_exports_in_another_theme_and_leaves_the_window_alone(window, dialog, qtbot, tmp_path):
    history, original_theme, screen = window.store.history, theme.current, grab_pixels(window.view_grid)
    select_item(dialog.subject_combo, "Conditional density")
    select_item(dialog.theme_combo, "Dark")
    dialog.size_boxes[0].setValue(1500)
    dialog.export_to_file(tmp_path / "out.png")
    qtbot.waitUntil(dialog.isHidden, timeout=30_000)
    image = QImage(str(tmp_path / "out.png"))
    assert (image.size(), image.pixelColor(750, 2).name()) == (QSize(1500, 1080), theme.DARK.card.lower())
    assert window.store.history is history and theme.current is original_theme
    assert (grab_pixels(window.view_grid) == screen).all()


def test_enter_offers_a_name_beside_the_data_and_does_so_again(window, dialog, qtbot, tmp_path):
    dialog.reject()
    (table := tmp_path / "my houses.csv").write_text("a,b\n1,2\n2,3\n3,7\n4,8\n")
    window.files.open_document_or_import_table(table)
    qtbot.waitUntil(lambda: window.store.state.source.path == table)
    default_path = tmp_path / "my-houses-layout.png"
    for _ in range(2):
        dialog.open()
        QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
        (file_dialog,) = (child for child in dialog.findChildren(QFileDialog) if child.isVisible())
        assert file_dialog.selectedFiles() == [str(default_path)]
        file_dialog.accept()
        qtbot.waitUntil(dialog.isHidden, timeout=30_000)
        assert window.status_bar.hint_label.text() == f"✓  Saved {default_path}."
        default_path.unlink()


def test_cancel_keeps_the_old_file(dialog, qtbot, tmp_path):
    (path := tmp_path / "out.gif").write_bytes(b"old")
    select_item(dialog.format_combo, "GIF animation")
    dialog.export_to_file(path)
    job = dialog.export_runner.active_job
    qtbot.waitUntil(lambda: job.progress > 0, timeout=30_000)
    assert dialog.progress_bar.isVisible()
    click_widget(dialog.cancel_button)
    qtbot.waitUntil(lambda: job.is_done and not dialog.preview_runner.active_job, timeout=30_000)
    assert path.read_bytes() == b"old" and dialog.isVisible() and dialog.save_button.isEnabled()


def test_the_dialog_says_why_it_could_not_write(dialog, qtbot, tmp_path):
    dialog.export_to_file(tmp_path / "absent" / "out.png")
    qtbot.waitUntil(lambda: "directory does not exist" in dialog.message_label.text(), timeout=30_000)
    assert dialog.save_button.isEnabled()


def test_a_copied_picture_has_no_hover(window, qtbot):
    window.store.update_display(maximized_view="plane")
    window.store.set_hovered_row(3)
    QApplication.clipboard().clear()
    window.commands["copy picture"].trigger()
    qtbot.waitUntil(lambda: not QApplication.clipboard().image().isNull(), timeout=30_000)
    expected = render_image(window.store.state, "plane", QSize(2560, 1440))
    assert np.abs(grab_pixels(QApplication.clipboard().image()) - grab_pixels(expected)).max() < 16


def test_a_picture_shows_the_descent_that_is_on_the_screen(make_window, qtbot, wait_until_idle):
    window = make_window(create_example_state("textbook").with_display(layout="Descent"))
    descent = window.view_grid.views["descent"]
    descent.play_presentation_cue(Cue.DESCEND)
    descent.skip_animation_to_end()
    wait_until_idle(window)
    window.store.update_display(maximized_view="landscape")
    QApplication.clipboard().clear()
    window.commands["copy picture"].trigger()
    qtbot.waitUntil(lambda: not QApplication.clipboard().image().isNull(), timeout=30_000)
    image_without_trajectory = render_image(window.store.state, "landscape", QSize(2560, 1440))
    assert (
        compute_mismatch_fraction(
            grab_pixels(QApplication.clipboard().image()), grab_pixels(image_without_trajectory)
        )
        > 0.0002
    )


def test_a_sweep_moves_only_the_named_slope_of_log_sigma(qapp):
    snapshot = build_snapshot(create_example_state("engel-scale"))
    (name,) = snapshot.analysis.scale_fit.scale_parameter_names
    frames = build_slider_sweep_frames(snapshot, "sigma:log(income)")
    guesses = [frame.edit(snapshot.state).guess.coefficients for frame in frames]
    assert len({guess[name] for guess in guesses}) > 10
    assert len({guess["income"] for guess in guesses}) == 1
