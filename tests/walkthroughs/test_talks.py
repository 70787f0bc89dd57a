"""End-to-end tests of the bundled talks, driven by the keys of a presentation remote."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from core.estimators.fit.covariance import CovarianceKind
from core.io.project.document import load_document
from core.workspace.state import Cue
from core.workspace.talk.bundled import TALKS, get_talk_path
from gui.plotting.view import View
from gui.presentation.offscreen_slide import create_offscreen_slide_after_cues
from tests.gui.presentation_support import click_keys, drag_in_presenter, map_to_presenter, start_presenter
from tests.gui.support import Key, find_marks, get_label_texts, to_data_units


def start_talk(make_window, wait_until_idle, name):
    """Open the bundled talk `name` in a new window, start presenting and return the presenter."""
    window = make_window()
    window.commands[f"talk {name}"].trigger()
    wait_until_idle(window)
    return start_presenter(window)


def get_canvas(presenter, view_name):
    return presenter.view_grid.views[view_name].canvas


@pytest.mark.parametrize("name", TALKS)
def test_every_scene_and_step_draws_forwards_and_back(make_window, wait_until_idle, caplog, name):
    presenter = start_talk(make_window, wait_until_idle, name)
    scenes, failures = presenter.talk.scenes, []
    presenter.store.failed.connect(failures.append)
    positions = [
        (index, cue_count) for index, scene in enumerate(scenes) for cue_count in range(len(scene.cues) + 1)
    ]
    for key, sequence in ((Key.Key_PageDown, positions), (Key.Key_PageUp, positions[::-1])):
        for position in sequence:
            assert (presenter.talk.index, presenter.talk.played_cue_count) == position
            if key == Key.Key_PageDown:
                assert presenter.rotation.is_running == presenter.talk.current_scene.auto_rotates
                presenter.rotation.set_running(False)
                presenter.cue_player.finish_animations()
                wait_until_idle(presenter)
                scene = presenter.talk.current_scene
                assert get_label_texts(presenter.slide.heading, "title") == [scene.title]
                assert " ".join(get_label_texts(presenter.slide.heading, "caption")) == scene.caption
                assert tuple(presenter.slide.slider_panel.rows) == scene.sliders
                for view in presenter.view_grid.visible_views:
                    assert not view.message.isVisible(), view.message.text()
                    assert not isinstance(view, View) or view.canvas.plot or scene.cues, view.canvas.message
                for label in presenter.slide.findChildren(QLabel):
                    assert not (label.isVisible() and "Try Standardised" in label.text())
                presenter.grab()
            click_keys(presenter, key)
    presenter.close()
    assert not failures and not caplog.records


def test_the_first_talk_takes_the_audience_guess_to_the_best_fit(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "1-least-squares")
    store = presenter.store
    x, y = (store.snapshot.table.get_column(name).values for name in "xy")
    assert find_marks(get_canvas(presenter, "plane"), "data") and not find_marks(
        get_canvas(presenter, "plane"), "guess"
    )
    click_keys(presenter, Key.Key_PageDown, *[Key.Key_Up] * 5)
    guessed = store.snapshot.guess.coefficients
    assert find_marks(get_canvas(presenter, "plane"), "guess") and not find_marks(
        get_canvas(presenter, "plane"), "best"
    )
    click_keys(presenter, *[Key.Key_PageDown] * 3)
    assert find_marks(get_canvas(presenter, "plane"), "above squares")
    assert get_label_texts(presenter.slide.equation, "result") == [
        f"{np.sum((y - guessed[0] - guessed[1] * x) ** 2):.1f}"
    ]
    while presenter.talk.next_cue is not Cue.DESCEND:
        click_keys(presenter, Key.Key_PageDown)
    assert store.snapshot.guess.coefficients.tolist() == guessed.tolist()
    click_keys(presenter, *[Key.Key_PageDown] * 2)
    wait_until_idle(presenter)
    assert store.snapshot.guess.coefficients == pytest.approx(np.polyfit(x, y, 1)[::-1])
    assert find_marks(get_canvas(presenter, "landscape"), "path") and find_marks(
        get_canvas(presenter, "landscape"), "leap"
    )
    assert find_marks(get_canvas(presenter, "descent"), "loss") and find_marks(
        get_canvas(presenter, "descent"), "leap"
    )
    click_keys(presenter, Key.Key_End, *[Key.Key_PageDown] * 2)
    presenter.cue_player.finish_animations()
    wait_until_idle(presenter)
    assert store.snapshot.guess.coefficients == pytest.approx(np.polyfit(x, y, 1)[::-1])
    assert store.snapshot.guess.sigma == pytest.approx(np.std(y - np.polyval(np.polyfit(x, y, 1), x)))
    presenter.close()


def is_line_fully_visible(view, line_number):
    """Return whether line `line_number` is the last one revealed and lies fully within the viewport."""
    page = view.page
    block, top = page._content[0].blocks[line_number - 1], page.scroll_bar.value()
    return view.revealed_count == line_number and top <= block.top + 1 and block.bottom <= top + page.height()


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768), (632, 355)])
def test_a_derivation_shows_its_own_line_however_it_is_reached(make_window, wait_until_idle, size):
    presenter = start_talk(make_window, wait_until_idle, "1-least-squares")
    presenter.setFixedSize(*size)
    for scene, line in ((8, 3), (11, 6), (8, 3), (9, 4), (8, 3), (10, None), (9, 4), (7, 1), (8, 3)):
        presenter.go_to_scene(scene - 1)
        wait_until_idle(presenter)
        presenter.cue_player.finish_animations()
        assert line is None or is_line_fully_visible(presenter.view_grid.views["derivation"], line), scene
    presenter.close()


@pytest.mark.parametrize(("scene", "line"), [(8, 3), (9, 4), (11, 6)])
def test_an_exported_derivation_scene_shows_its_own_line(qtbot, scene, line):
    slide = create_offscreen_slide_after_cues(
        (replace(load_document(get_talk_path("1-least-squares")).scenes[scene - 1], cues=()),), 0
    )
    slide.grab()
    assert is_line_fully_visible(slide.view_grid.views["derivation"], line)
    slide.close()


def test_the_overfitting_scene_shows_held_out_residuals(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "2-estimates")
    click_keys(presenter, Key.Key_End)
    presenter.transition.skip_to_end()
    wait_until_idle(presenter)
    plane = get_canvas(presenter, "plane")
    x, y = (presenter.store.snapshot.table.get_column(name).values for name in "xy")
    segment_x, segment_y = to_data_units(plane.viewport, find_marks(plane, "fold misses")[0].endpoints)
    is_training = ~np.isclose(x[:, np.newaxis], segment_x[:, 1]).any(axis=1)
    assert is_training.sum() == 27
    assert segment_y[:, 0] == pytest.approx(
        np.polynomial.Polynomial.fit(x[is_training], y[is_training], 12)(segment_x[:, 0])
    )
    assert get_label_texts(get_canvas(presenter, "complexity"), "present error")[0].endswith(" at 12")
    presenter.close()


def test_the_signal_talk_plots_seconds_on_the_x_axis(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "signal")
    plane = get_canvas(presenter, "plane")
    seconds, _ = to_data_units(plane.viewport, find_marks(plane, "data")[0].points)
    assert np.sort(seconds) == pytest.approx(2.0 * np.arange(128), abs=1e-9)
    presenter.close()


@pytest.mark.parametrize("name", TALKS)
def test_a_scene_with_a_reveal_cue_starts_with_the_best_fit_hidden(name):
    for scene in load_document(get_talk_path(name)).scenes:
        assert not (Cue.REVEAL in scene.cues and scene.state.display.best_fit)
        assert (scene.state.covariance_options.kind is CovarianceKind.NEWEY_WEST) == (
            name in ("signal", "beta")
        )


def test_the_stocks_captions_match_statsmodels():
    import statsmodels.api as sm

    for scene in (load_document(get_talk_path("beta")).scenes[index] for index in (1, 4)):
        table = scene.state.source.data
        is_included = ~scene.state.overlay.excluded.to_mask(table.row_count)
        x, y = (table.get_column(name).values[is_included] for name in ("market", "food"))
        lag = int(4 * (len(y) / 100) ** (2 / 9))
        fit = sm.OLS(y, sm.add_constant(x)).fit(cov_type="HAC", cov_kwds={"maxlags": lag}, use_t=True)
        assert f"{fit.params[1]:.2f}" in scene.title
        assert "{:.2f} to {:.2f}".format(*fit.conf_int()[1]) in scene.caption


def test_the_talk_files_match_the_output_of_their_script():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "talks.py"))
    for name, build_talk in script["SCENE_BUILDERS"].items():
        generated, bundled = (
            [(scene.title, scene.caption, scene.notes, scene.views, scene.cues) for scene in scenes]
            for scenes in (build_talk(), load_document(get_talk_path(name)).scenes)
        )
        assert generated == bundled


def test_the_outlier_has_space_to_be_dragged_and_shifts_the_line(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "2-estimates")
    presenter.go_to_scene(4)
    presenter.transition.skip_to_end()
    wait_until_idle(presenter)
    plane = get_canvas(presenter, "plane")
    plot_rect, point = (
        plane.viewport.plot_rect,
        max(find_marks(plane, "data")[0].points, key=lambda position: position[0]),
    )

    def get_line_end_y():
        return find_marks(plane, "guess")[0].points[-1, 1]

    before = get_line_end_y()
    assert plot_rect.bottom() - point[1] > plot_rect.height() / 2
    drag_in_presenter(presenter, plane, point, np.array([point[0], plot_rect.bottom() - 20]))
    assert get_line_end_y() - before > plot_rect.height() / 10
    presenter.close()


def go_to_scene(presenter, wait_until_idle, scene_number):
    """Go to the 1-based `scene_number`, finish the transition and wait until `presenter` is idle."""
    presenter.go_to_scene(scene_number - 1)
    presenter.transition.skip_to_end()
    wait_until_idle(presenter)


def test_descent_still_takes_steps_after_fitting_in_the_derivation_scene(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "1-least-squares")
    go_to_scene(presenter, wait_until_idle, 11)
    click_keys(presenter, Key.Key_PageDown, Key.Key_F)
    presenter.cue_player.finish_animations()
    assert presenter.store.state.guess is None
    go_to_scene(presenter, wait_until_idle, 12)
    click_keys(presenter, Key.Key_PageDown, Key.Key_PageDown)
    wait_until_idle(presenter)
    nlls = find_marks(get_canvas(presenter, "descent"), "loss")[0].points
    assert len(nlls) > 10
    presenter.close()


def test_the_minimum_of_the_loss_surface_is_drawn_lowest(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "1-least-squares")
    go_to_scene(presenter, wait_until_idle, 10)
    surface_canvas, best = (
        get_canvas(presenter, "landscape"),
        presenter.store.snapshot.best_fit_evaluation.parameters,
    )

    def measure_marker_y(guess):
        presenter.store.apply_edit(lambda state: replace(state, guess=replace(guess, sigma=saved.sigma)), "")
        wait_until_idle(presenter)
        return find_marks(surface_canvas, "plumb line")[0].endpoints[0, 0, 1]

    saved = presenter.store.state.guess
    opposite = {term: 2 * value - saved.coefficients[term] for term, value in best.coefficients.items()}
    assert (
        max(measure_marker_y(saved), measure_marker_y(replace(saved, coefficients=opposite)))
        < measure_marker_y(best) - 10
    )
    presenter.close()


def test_the_prior_scene_uses_the_data_of_the_collinearity_scene():
    collinearity_scene, prior_scene = load_document(get_talk_path("3-many-predictors")).scenes[5:7]
    assert collinearity_scene.state.source == prior_scene.state.source


def test_the_vectors_of_the_signal_talk_are_visibly_distinct(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "signal")
    go_to_scene(presenter, wait_until_idle, 3)
    go_to_scene(presenter, wait_until_idle, 4)
    roles = ("y", "guess", "residual", "best", "column")
    arrows = [mark.points for role in roles for mark in find_marks(get_canvas(presenter, "geometry"), role)]
    directions = np.array([complex(*(end - start)) for start, end in arrows])
    assert np.abs(directions).min() > 30
    assert np.diff(np.sort(np.angle(directions, deg=True))).min() > 10
    presenter.close()


def test_the_legend_lists_no_guess_until_the_line_is_moved(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "2-estimates")
    go_to_scene(presenter, wait_until_idle, 2)
    legend = presenter.view_grid.views["plane"].legend
    assert get_label_texts(legend, "key") == ["Best fit", "Truth", "Pivot"]
    click_keys(presenter, Key.Key_R)
    presenter.cue_player.finish_animations()
    wait_until_idle(presenter)
    assert get_label_texts(legend, "key") == ["Your guess", "Best fit", "Truth", "Pivot"]
    presenter.close()


def test_a_hovered_density_curve_extends_away_from_the_plot_edge(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "2-estimates")
    go_to_scene(presenter, wait_until_idle, 5)
    plane = get_canvas(presenter, "plane")
    points = sorted(find_marks(plane, "data")[0].points, key=lambda position: position[0])
    for point, side in ((points[0], 1), (points[-1], -1)):
        QTest.mouseMove(presenter.windowHandle(), map_to_presenter(presenter, plane, point))
        curve_x = find_marks(plane, "hover bell")[0].points[:, 0]
        assert (side * (curve_x - point[0]) > 0).all() and curve_x.max() < plane.viewport.plot_rect.right()
    presenter.close()


def test_slopes_keep_their_symbols_and_colors_from_scene_to_scene(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "3-many-predictors")

    def get_term_colors(scene_number):
        go_to_scene(presenter, wait_until_idle, scene_number)
        paths = get_canvas(presenter, "paths")
        return dict(
            zip(
                get_label_texts(paths, "term"),
                (mark.pen.color for mark in find_marks(paths, "leader")),
                strict=True,
            )
        )

    go_to_scene(presenter, wait_until_idle, 7)
    frame = presenter.view_grid.views["beliefs"].canvases["Prior"].viewport
    assert (frame.x.title, frame.y.title, frame.y.unit) == ("β₁", "β₂", "per sd of x2")
    assert len(ridge_colors := get_term_colors(8)) == 10 and get_term_colors(9) == ridge_colors
    presenter.close()


def test_the_pivot_has_a_legend_entry_and_a_tooltip(make_window, wait_until_idle):
    presenter = start_talk(make_window, wait_until_idle, "1-least-squares")
    click_keys(presenter, Key.Key_PageDown)
    view = presenter.view_grid.views["plane"]
    assert "Pivot" in get_label_texts(view.legend, "key")
    center = find_marks(view.canvas, "pivot")[0].points.mean(axis=0)
    for position, has_tooltip in ((center, True), (center + 40, False)):
        QTest.mouseMove(presenter.windowHandle(), map_to_presenter(presenter, view.canvas, position))
        assert ("mean of x" in view.canvas.toolTip()) == has_tooltip
    presenter.close()
