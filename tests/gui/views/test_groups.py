"""Groups, colours, depth cues and the single model at the best fit, as they are drawn."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPolygonF
from scipy.spatial import ConvexHull

from core.model.formula import parse_formula
from core.workspace.initial_state import create_example_state
from core.workspace.options import COLOR_COLUMN, LANDSCAPE_IS_3D, SHOW_BANDS
from core.workspace.state import Camera, ResidualStyle
from gui.plotting.view_registry import VIEWS
from gui.rendering.marks import flatten_marks, parse_rgb
from gui.store.store import Store
from gui.style import theme
from tests.gui.support import (
    click_widget,
    drag_slider,
    find_marks,
    get_canvas,
    get_label_texts,
    get_slider_row,
    select_item,
    solve_least_squares,
    to_data_units,
)

SPECIES = ("Adelie", "Chinstrap", "Gentoo")
CROSSED = "body_mass_g ~ flipper_length_mm + sex + species + flipper_length_mm:species"
# Machado, Oliveira and Fernandes (2009), on linear RGB: typical, protan, deutan and tritan vision.
VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
        [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
        [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
    ]
)


def make_state(example, formula):
    state = create_example_state(example)
    return replace(state, model=parse_formula(formula, state.source.data), guess=None)


def get_values(state, *names):
    return [state.source.data.get_column(name).values for name in names]


@pytest.fixture
def open_view(qapp, qtbot):
    stores = []

    def create_view(name, state):
        stores.append(Store(state))
        view = VIEWS[name].import_view_class()(stores[-1], False)
        qtbot.addWidget(view)
        view.resize(700, 520)
        view.show()
        qtbot.waitUntil(lambda: view.canvas.plot is not None and not stores[-1].jobs.is_busy)
        return view

    yield create_view
    for store in stores:
        store.stop_timer_and_jobs()


def test_there_is_no_guess_until_a_slider_moves(make_window):
    window = make_window("boston")
    bar, plane = window.equation_bar, window.view_grid.views["plane"]
    equation = "".join(get_label_texts(bar, "equation"))
    assert all(name in equation for name in window.store.state.model.predictor_names) and "⋯" not in equation
    assert get_label_texts(bar, "n") == ["506"] and get_label_texts(bar, "RSS best") == ["RSS"]
    assert [entry.label for entry in plane.legend.entries if entry.role] == ["Best fit"]
    assert not any(find_marks(get_canvas(window, name), "best") for name in ("plane", "residuals"))
    assert find_marks(plane.canvas, "guess")[0].pen.color == theme.current.best

    drag_slider(get_slider_row(window, "lstat").slider, 0.6)
    assert [entry.label for entry in plane.legend.entries if entry.role] == ["Your guess", "Best fit"]
    assert find_marks(plane.canvas, "best") and find_marks(bar, "NLL above best fit")
    assert find_marks(plane.canvas, "guess")[0].pen.color == theme.current.guess


def test_each_species_has_its_own_slope_color_marker_and_band(open_view):
    state = make_state("penguins", CROSSED).with_option(SHOW_BANDS, True)
    canvas = open_view("plane", state).canvas
    table = np.column_stack(get_values(state, "body_mass_g", "flipper_length_mm", "sex", "species"))
    y, x, sex, species = table[np.isfinite(table).all(axis=1)].T
    is_species = [species == level for level in range(3)]
    expected_slopes = solve_least_squares(y, sex, *is_species[1:], *(x * mask for mask in is_species))[-3:]
    lines, points = find_marks(canvas, "guess"), find_marks(canvas, "data")
    slopes = [np.polyfit(*to_data_units(canvas.viewport, line.points), 1)[0] for line in lines]
    assert slopes == pytest.approx(expected_slopes)
    assert [len(mark.points) for mark in points] == [mask.sum() for mask in is_species]
    assert len({mark.style.corners for mark in points}) == 3
    for colors in (
        [line.pen.color for line in lines],
        [mark.style.fill for mark in points],
        [band.color for band in find_marks(canvas, "confidence band")],
        [line.pen.color for line in find_marks(open_view("density", state).canvas, "guess")[::-1]],
    ):
        assert sorted(colors) == sorted(theme.current.level_colors[:3])
    assert sorted(get_label_texts(canvas, "level")) == list(SPECIES)


def test_a_category_on_an_axis_gives_distributions_side_by_side(open_view):
    state = make_state("penguins", "body_mass_g ~ species")
    y, species = get_values(state, "body_mass_g", "species")
    canvas = open_view("plane", state).canvas
    for level, (bar, points) in enumerate(
        zip(find_marks(canvas, "guess"), find_marks(canvas, "data"), strict=True)
    ):
        x, heights = to_data_units(canvas.viewport, bar.endpoints[0])
        assert heights == pytest.approx(np.nanmean(y[species == level])) and x.mean() == pytest.approx(level)
        point_x = to_data_units(canvas.viewport, points.points)[0]
        assert x[0] < point_x.min() < point_x.max() < level
    density = open_view("density", state).canvas
    assert len(find_marks(canvas, "bell")) == 6 and len(find_marks(density, "end bell")) == 3
    assert not find_marks(density, "mesh")


@pytest.mark.parametrize(
    ("name", "role"), [("plane", "data"), ("density", "data"), ("residual-plot", "points")]
)
def test_points_are_colored_by_a_column_outside_the_model(open_view, name, role):
    state = make_state("penguins", "body_mass_g ~ flipper_length_mm")
    y, island = get_values(state, "body_mass_g", "island")
    view = open_view(name, state)
    click_widget(view.options_button)
    select_item(view.color_selector.combo_box, "island")
    view.options_popover.close()
    view.redraw_if_stale()
    assert view.store.state.display.get_option(COLOR_COLUMN) == "column:island"
    counts = [len(mark.points) for mark in find_marks(view.canvas, role)]
    assert counts == np.bincount(island[np.isfinite(y)].astype(int)).tolist()
    assert [entry.label for entry in view.legend.entries[:3]] == list(
        state.source.data.get_column("island").levels
    )


def test_data_lies_flat_beneath_the_density(open_view):
    canvas = open_view("density", create_example_state("engel")).canvas
    roles = [mark.role for mark in flatten_marks(canvas.build_marks())]
    assert roles.index("data") < roles.index("ridge")
    expected_ratio = np.sin(np.radians(canvas.camera.elevation))
    assert find_marks(canvas, "data")[0].style.aspect_ratio == pytest.approx(expected_ratio, abs=0.05)


def test_a_curved_sheet_is_shaded_and_neither_it_nor_a_title_crosses_the_box(open_view):
    view = open_view("plane", make_state("boston", "medv ~ lstat*rm + poly(lstat, 5)"))
    for azimuth in (30, 119, 240):
        view.store.update_display(cameras={"plane": Camera(azimuth, 16)})
        corners = view.canvas.viewport.project_unit_cube_to_pixels(
            np.array(list(product((0.0, 1), repeat=3)))
        )
        hull, (sheet,) = ConvexHull(corners), find_marks(view.canvas, "guess plane")
        assert (sheet.corners @ hull.equations[:, :2].T + hull.equations[:, 2]).max() < 1e-6
        assert len(np.unique(sheet.rgba, axis=0)) > 10
        outline = QPolygonF([QPointF(*corner) for corner in corners[hull.vertices]])
        for axis in "xyz":
            assert not outline.intersects(
                QPolygonF(find_marks(view.canvas, f"{axis} title")[0].bounding_rect)
            )


def test_residual_squares_are_whole_and_square(open_view):
    canvas = open_view(
        "plane", create_example_state("engel").with_display(residuals=ResidualStyle.SQUARES)
    ).canvas
    squares = np.vstack([find_marks(canvas, f"{side} squares")[0].corners for side in ("above", "below")])
    widths, heights = np.ptp(squares, axis=1).T
    assert widths == pytest.approx(heights)
    assert all(canvas.viewport.plot_rect.contains(*corner) for corner in squares.reshape(-1, 2).tolist())


def test_the_bowl_has_a_level_rim_above_the_guess(open_view):
    canvas = open_view(
        "landscape", create_example_state("textbook").with_option(LANDSCAPE_IS_3D, True)
    ).canvas
    field, top = canvas.plot.scene.height_field, canvas.viewport.z.high
    rim = field.bounds.from_unit_square(
        field.compute_points_along_rays(field.find_ray_fractions_at_level(top))
    )
    assert field.surface.compute_nll_or_rss(rim) == pytest.approx(top, rel=1e-3)
    assert top >= canvas.plot.scene.snapshot.guess.nll
    assert np.ptp(find_marks(canvas, "bowl")[0].rgba[:, 0]) > 100


@pytest.mark.parametrize("colors", [theme.LIGHT, theme.DARK])
def test_group_colors_differ_from_each_other_and_the_guess_with_any_color_vision(colors):
    rgb = np.array([parse_rgb(color) for color in (colors.guess, *colors.level_colors)]) / 255
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])
    xyz = np.clip(linear @ VISION_MATRICES.swapaxes(1, 2), 0, 1) @ to_xyz.T
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    lab = f @ np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]])
    distances = np.linalg.norm(lab[:, :, None] - lab[:, None], axis=-1).min(axis=0) + 999 * np.eye(9)
    assert distances[:4, :4].min() > 20 and distances.min() > 15, distances.round()
