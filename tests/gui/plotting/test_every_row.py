"""Plots of large tables must draw, hover, select and export every row."""

import base64
import gc
import io
import weakref
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from PySide6.QtCore import QSize
from scipy.ndimage import binary_dilation

from core.data.overlay import Overlay, RowSet
from core.data.table import Column, ColumnKind, Table
from core.model.spec import Model
from core.workspace.options import COLOR_COLUMN, COLUMN_PREFIX, PLOT_IN_ROW_ORDER
from core.workspace.state import AxisLimits, Scene
from gui.export.pictures.export_request import ImageExportRequest, ImageFormat
from gui.export.pictures.image_exporter import ImageExporter
from gui.plotting import row_binning
from gui.presentation.offscreen_slide import iter_thumbnail_render_steps
from gui.render import run_export_blocking
from gui.rendering.marks import parse_rgb
from gui.style import theme
from tests.core.support import make_state
from tests.gui.support import (
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_label_texts,
    get_slider_row,
    grab_pixels,
    hover_mouse,
    release_mouse,
    to_data_units,
)

ROW_COUNT, CLUSTER_ROW_COUNT = 60_000, 48
RNG = np.random.default_rng(0)
X, Z = RNG.lognormal(sigma=0.7, size=ROW_COUNT), RNG.normal(size=ROW_COUNT)
Y = X + Z / 2 + RNG.normal(size=ROW_COUNT)
X[:CLUSTER_ROW_COUNT], Y[:CLUSTER_ROW_COUNT] = RNG.normal([[12], [-4]], 0.05, (2, CLUSTER_ROW_COUNT))
STATE = make_state(X, Y)


@pytest.fixture
def paint_until_idle(wait_until_idle):
    """Return a function that waits for a window's binning jobs, which only a paint starts."""

    def paint_and_wait(window):
        for _ in range(2):
            wait_until_idle(window)
            window.grab()
        wait_until_idle(window)

    return paint_and_wait


@pytest.fixture
def binned_grids(monkeypatch):
    """The grid of each binning job that has started."""
    grids, compute = [], row_binning.render_density_image_and_isolated_points

    def record_and_compute(points, grid, *arguments):
        grids.append(grid)
        return compute(points, grid, *arguments)

    monkeypatch.setattr(row_binning, "render_density_image_and_isolated_points", record_and_compute)
    return grids


def get_alpha(image_mark):
    image = image_mark.image
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., 3]


def assert_draws_every_row(canvas, x, y, role="data"):
    """Assert that each occupied bin is in the image or is a marker, and that the rest is transparent."""
    (image,), viewport = find_marks(canvas, f"{role} image"), canvas.viewport
    alpha, ranges = get_alpha(image), [[axis.low, axis.high] for axis in (viewport.y, viewport.x)]
    counts = np.histogram2d(y, x, alpha.shape, ranges)[0]
    marker_count = sum(len(mark.points) for mark in find_marks(canvas, role))
    assert counts.sum() == len(x)
    assert counts[alpha < 60].sum() == marker_count > 0
    assert not alpha[~binary_dilation(counts > 0, np.ones((9, 9)))].any()
    assert alpha.flat[counts.argmax()] > np.median(alpha[counts == 1]) + 50


def zoom_view(window, name, x_range, y_range):
    viewport = get_canvas(window, name).viewport
    limits = AxisLimits("x", viewport.x.title, x_range), AxisLimits("y", viewport.y.title, y_range)
    window.store.update_display(axis_limits={name: limits})


def test_the_scatter_and_the_floor_draw_every_row_and_a_slider_or_an_orbit_bins_nothing(
    make_window, paint_until_idle, binned_grids
):
    window = make_window(STATE)
    paint_until_idle(window)
    scatter, density = get_canvas(window, "plane"), get_canvas(window, "density")
    for name, canvas in (("plane", scatter), ("density", density)):
        assert_draws_every_row(canvas, X, Y)
        assert "sample" not in window.view_grid.views[name].caption.text()
    rect = scatter.viewport.plot_rect
    assert get_alpha(find_marks(scatter, "data image")[0]).shape == (rect.height(), rect.width())
    for canvas, position in (
        (scatter, scatter.viewport.project_to_pixels(12, -4)),
        (density, density.viewport.project_to_pixels(np.array([12, -4, 0]))),
    ):
        assert grab_pixels(canvas)[*position[::-1].astype(int)].max() < 140
    binned_grids.clear()
    drag_slider(get_slider_row(window, "x1").slider, 0.6, release=False)
    assert find_marks(scatter, "data image") and find_marks(density, "data image")
    release_mouse(get_slider_row(window, "x1").slider)
    paint_until_idle(window)
    window.store.apply_edit(density.make_camera_edit(replace(density.camera, azimuth=200)), "")
    paint_until_idle(window)
    assert not binned_grids


def test_a_labelled_sample_stands_in_while_a_slider_moves_the_points(
    make_window, paint_until_idle, binned_grids
):
    window = make_window(
        make_state(np.column_stack([X, Z]), Y).with_display(plane_predictors=("x1",), plane_is_line=True)
    )
    paint_until_idle(window)
    canvas, slider = get_canvas(window, "plane"), get_slider_row(window, "x2").slider
    binned_grids.clear()
    drag_slider(slider, 0.55, release=False)
    assert get_label_texts(canvas, "sample")[0] in ("sample of 2,000", "sample")
    assert len(find_marks(canvas, "data")[0].points) == 2_000 and not binned_grids
    release_mouse(slider)
    paint_until_idle(window)
    assert_draws_every_row(canvas, X, Y - window.store.snapshot.guess.coefficients[2] * (Z - Z.mean()))
    assert not find_marks(canvas, "sample")


def test_zooming_rescales_the_image_and_ends_in_points_that_can_be_hovered_and_clicked(
    make_window, paint_until_idle
):
    window = make_window(STATE.with_display(maximized_view="plane"))
    paint_until_idle(window)
    canvas = get_canvas(window, "plane")
    full_width = find_marks(canvas, "data image")[0].image.width()
    zoom_view(window, "plane", (1.0, 1.02), (0.0, 1.0))
    assert find_marks(canvas, "data image")[0].image.width() < full_width / 10
    paint_until_idle(window)
    rows = np.flatnonzero((X >= 1) & (X <= 1.02) & (Y >= 0) & (Y <= 1))
    positions = canvas.viewport.project_to_pixels(X[rows], Y[rows])
    assert not find_marks(canvas, "data image")
    assert find_marks(canvas, "data")[0].points == pytest.approx(positions)
    assert get_label_texts(canvas, "rows outside") == [f"{ROW_COUNT - len(rows):,} rows outside"]
    index = np.flatnonzero(~np.isin(rows, window.store.snapshot.analysis.points.rows))[0]
    hover_mouse(canvas, positions[index])
    assert get_label_texts(canvas, "callout")[0] == f"Row {rows[index] + 1:,}"
    assert find_marks(canvas, "hover bell")[0].pen.color == theme.current.best
    assert find_marks(canvas, "hover")[0].points[0] == pytest.approx(positions[index])
    click_widget(canvas, positions[index])
    assert np.flatnonzero(window.store.state.display.selection.to_mask(ROW_COUNT)).tolist() == [rows[index]]


@pytest.mark.parametrize(("row_count", "x_high"), [(1_500, 1.1), (ROW_COUNT, 1.003)])
def test_each_row_of_a_zoomed_scatter_has_its_residual(row_count, x_high, make_window, paint_until_idle):
    x, y = X[:row_count], Y[:row_count]
    limits = {"plane": (AxisLimits("x", "x1", (1.0, x_high)),)}
    window = make_window(make_state(x, y).with_display(maximized_view="plane", axis_limits=limits))
    paint_until_idle(window)
    canvas = get_canvas(window, "plane")
    segments = np.concatenate(
        [mark.endpoints for role in ("above", "below") for mark in find_marks(canvas, role)]
    )
    is_visible = (x >= 1) & (x <= x_high)
    assert 50 < is_visible.sum() == len(segments)
    assert np.sort(to_data_units(canvas.viewport, segments[:, 1])[1]) == pytest.approx(np.sort(y[is_visible]))


def test_the_sample_replaces_a_partial_image_when_binning_is_cancelled(make_window, paint_until_idle):
    limits = (AxisLimits("x", "x1", (0.5, 1.0)),)
    window = make_window(STATE.with_display(maximized_view="plane", axis_limits={"plane": limits}))
    paint_until_idle(window)
    canvas = get_canvas(window, "plane")
    window.store.update_display(axis_limits={})
    canvas._axes.animation.stop()
    assert find_marks(canvas, "data image") and window.store.jobs.foreground_job
    window.store.cancel_jobs_and_undo_unfitted_edits()
    paint_until_idle(window)
    assert find_marks(canvas, "sample") and not find_marks(canvas, "data image")


def test_a_hidden_plot_releases_its_coordinates(make_window, paint_until_idle, monkeypatch):
    references, compute = [], row_binning.render_density_image_and_isolated_points

    def record_and_compute(points, *arguments):
        references.append(weakref.ref(points))
        return compute(points, *arguments)

    monkeypatch.setattr(row_binning, "render_density_image_and_isolated_points", record_and_compute)
    window = make_window(STATE.with_display(maximized_view="plane"))
    paint_until_idle(window)
    window.store.update_display(maximized_view="residuals")
    gc.collect()
    assert references and not any(reference() for reference in references)
    window.store.update_display(maximized_view="plane")
    assert_draws_every_row(get_canvas(window, "plane"), X, Y)


def test_a_selection_is_drawn_on_all_its_rows(make_window, paint_until_idle):
    window = make_window(STATE.with_display(selection=RowSet.from_mask(X > 1), maximized_view="plane"))
    paint_until_idle(window)
    canvas = get_canvas(window, "plane")
    alpha, viewport = get_alpha(find_marks(canvas, "selection image")[0]), canvas.viewport
    ranges = [[axis.low, axis.high] for axis in (viewport.y, viewport.x)]
    counts = np.histogram2d(Y[X > 1], X[X > 1], alpha.shape, ranges)[0]
    assert counts[alpha < 200].sum() == len(find_marks(canvas, "selection")[0].points)
    window.store.update_display(selection=RowSet.from_mask(np.arange(ROW_COUNT) < CLUSTER_ROW_COUNT))
    paint_until_idle(window)
    expected = viewport.project_to_pixels(X[:CLUSTER_ROW_COUNT], Y[:CLUSTER_ROW_COUNT])
    assert find_marks(canvas, "selection")[0].points == pytest.approx(expected)


def test_the_image_has_the_color_of_each_group_on_a_category_axis(make_window, paint_until_idle):
    codes = (Z > 0).astype(float)
    table = Table("table", (Column("g", codes, ColumnKind.CATEGORY, ("a", "b")), Column("y", Y)))
    state = replace(STATE, source=replace(STATE.source, data=table), model=Model.from_columns("y", ["g"]))
    state = replace(state, overlay=Overlay(excluded=RowSet.from_mask(np.arange(ROW_COUNT) < 999)))
    window = make_window(
        state.with_option(COLOR_COLUMN, COLUMN_PREFIX + "g").with_display(maximized_view="plane")
    )
    paint_until_idle(window)
    canvas = get_canvas(window, "plane")
    image, viewport = find_marks(canvas, "data image")[0].image, canvas.viewport
    for code, color in enumerate(theme.current.level_colors[:2]):
        y_bin = int(viewport.y.value_to_fraction(1.0) * image.height())
        x_bins = np.flatnonzero(get_alpha(find_marks(canvas, "data image")[0])[y_bin] > 128)
        x_bins = x_bins[np.rint(viewport.x.fraction_to_value(x_bins / image.width())) == code]
        assert len(x_bins) > 50  # The rows are jittered.
        actual = image.pixelColor(int(x_bins[len(x_bins) // 2]), y_bin).getRgb()[:3]
        assert actual == pytest.approx(parse_rgb(color), abs=3)
    assert len(find_marks(canvas, "excluded")[0].points) == 999


def test_diagnostic_added_variable_and_series_plots_draw_every_row(make_window, paint_until_idle):
    design = np.column_stack([np.ones(ROW_COUNT), X])
    fitted = design @ np.linalg.lstsq(design, Y)[0]
    leverage = np.square(np.linalg.qr(design).Q).sum(axis=1)
    studentized = (Y - fitted) / np.sqrt(np.square(Y - fitted).sum() / (ROW_COUNT - 2) * (1 - leverage))
    window = make_window(STATE.with_option(PLOT_IN_ROW_ORDER, True))
    for name, role, x, y in (
        ("plane", "data", np.arange(ROW_COUNT) + 1, Y),
        ("residual-plot", "points", fitted, Y - fitted),
        ("observed", "points", fitted, Y),
        ("scale-location", "points", fitted, np.sqrt(np.abs(studentized))),
        ("leverage", "points", leverage, studentized),
        ("added-variable", "data", X - X.mean(), Y - Y.mean()),
    ):
        window.store.update_display(maximized_view=name)
        paint_until_idle(window)
        assert_draws_every_row(get_canvas(window, name), x, y, role)
        assert "sample" not in window.view_grid.views[name].caption.text()
    window.store.update_display(maximized_view="plane")
    zoom_view(window, "plane", (1_000.0, 1_100.0), (-20.0, 40.0))
    paint_until_idle(window)
    canvas, rows = get_canvas(window, "plane"), np.arange(998, 1_101)
    assert find_marks(canvas, "guess")[0].points == pytest.approx(
        canvas.viewport.project_to_pixels(rows + 1, fitted[rows])
    )


def test_an_export_waits_for_an_image_at_its_own_resolution(qapp):
    widths = []
    for size in ((800, 540), (1600, 1080), (6400, 4320)):
        request = ImageExportRequest(STATE, "plane", ImageFormat.SVG, size=size)
        svg = run_export_blocking(request, ImageExporter.render_file_bytes)
        (element,) = ElementTree.fromstring(svg).findall(".//{*}image")
        png = base64.b64decode(element.get("{http://www.w3.org/1999/xlink}href").partition(",")[2])
        widths.append(PIL.Image.open(io.BytesIO(png)).width)
        assert b"sample" not in svg
    assert 650 < widths[0] < 800 and widths[1:] == [2 * widths[0], 4 * widths[0]]


def test_a_thumbnail_waits_for_the_image(qtbot, monkeypatch):
    drawn_roles, pixmaps, build_marks = [], [], row_binning.build_density_image_and_point_marks

    def record_and_build(role, *arguments):
        drawn_roles.append(role)
        return build_marks(role, *arguments)

    monkeypatch.setattr(row_binning, "build_density_image_and_point_marks", record_and_build)
    for _ in iter_thumbnail_render_steps(
        Scene(STATE, views=("plane",)), QSize(160, 90), False, pixmaps.append
    ):
        qtbot.wait(1)
    assert set(drawn_roles) == {"data"} and not pixmaps[0].isNull()
