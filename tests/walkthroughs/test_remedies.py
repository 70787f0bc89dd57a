"""End-to-end test of lecture steps 14 and 15 in one session, by mouse and keyboard only."""

import numpy as np
import pytest

from core.estimators.methods.method import MethodKind
from gui.panels.method_panel import MethodPanel
from gui.views.remedies.bayes.distributions import POSTERIOR_TITLE
from tests.gui.support import (
    Key,
    click_widget,
    drag_slider,
    enter_text,
    find_marks,
    get_canvas,
    get_column_values,
    get_label_texts,
    get_readout_value,
    get_slider_row,
    press_key,
    release_mouse,
    solve_least_squares,
)


def test_lecture_from_collinearity_to_its_remedies(window, wait_until_idle):
    views = window.view_grid.views

    def open_page(name):
        click_widget(window.view_grid.page_buttons[name])
        wait_until_idle(window)

    def get_slider_slopes():
        return [
            float(get_slider_row(window, term).number_box.text().replace("−", "-")) for term in ("x1", "x2")
        ]

    def measure_plane_spread():
        """Return the planes' vertical range in pixels, at the corner farthest from the line of points."""
        return np.ptp([plane.points[16, 1] for plane in find_marks(planes, "rival plane")])

    def apply_remedy(kind):
        open_page("Collinearity")
        click_widget(views["spectrum"].remedy_buttons[kind])
        wait_until_idle(window)
        assert not window.warning_banner.isVisible()

    # 14. As the correlation rises, the axes stay fixed, the RSS contours elongate and the planes diverge.
    click_widget(window.toolbar.tabs["Remedies"])
    sliders, spectrum = views["trough"].sliders, views["spectrum"]
    click_widget(sliders.generate_button)
    wait_until_idle(window)
    rss_canvas, planes = get_canvas(window, "trough"), get_canvas(window, "wobble")
    axes, initial_spread, initial_contour = (
        (rss_canvas.viewport.axes, planes.viewport.axes),
        measure_plane_spread(),
        find_marks(rss_canvas, "contour")[0].points,
    )
    drag_slider(sliders.correlation_slider.slider, 0.97, release=False)
    assert measure_plane_spread() > 3 * initial_spread
    assert (
        np.ptp(find_marks(rss_canvas, "contour")[0].points, axis=0).max()
        > 2 * np.ptp(initial_contour, axis=0).max()
    )
    release_mouse(sliders.correlation_slider.slider)
    wait_until_idle(window)
    assert (rss_canvas.viewport.axes, planes.viewport.axes) == axes
    r = np.corrcoef(get_column_values(window, "x1", "x2"))[0, 1]
    assert float(spectrum.condition_label.text()) == pytest.approx((1 + r) / (1 - r), abs=0.01)
    assert not sliders.null_space_slider.isEnabled()

    # At correlation 1, XᵀX is singular.
    press_key(window, Key.Key_End)
    wait_until_idle(window)
    x, x_duplicate, y = get_column_values(window, "x1", "x2", "y")
    assert np.array_equal(x, x_duplicate) and (rss_canvas.viewport.axes, planes.viewport.axes) == axes
    assert (spectrum.rank_label.text(), spectrum.condition_label.text()) == ("2 of 3", "∞")
    assert get_label_texts(spectrum.canvas, "value") == ["2.00"] and views[
        "trough"
    ].caption.text().startswith("A trough")

    # Moving along the null space keeps the sum of the slopes and the RSS constant while the plane rotates.
    best, slope_pairs, plane_edges = solve_least_squares(y, x), [], []
    for fraction in (0, 1):
        drag_slider(sliders.null_space_slider.slider, fraction)
        slope_pairs.append(get_slider_slopes())
        plane_edges.append(find_marks(planes, "guess")[0].endpoints)
        assert sum(slope_pairs[-1]) == pytest.approx(best[1], abs=0.002)
        assert get_readout_value(window, "RSS") == pytest.approx(
            np.sum((y - best[0] - best[1] * x) ** 2), abs=0.05
        )
        assert sliders.null_space_slider.slider.marks.handle == pytest.approx(fraction)
    assert (
        slope_pairs[0][1] < -0.4
        and slope_pairs[1][1] > 0.4
        and np.abs(plane_edges[0] - plane_edges[1]).max() > 40
    )

    # 15. Ridge splits the slope equally and makes the minimum unique. Its fit is the posterior mode.
    apply_remedy(MethodKind.RIDGE)
    assert views["paths"].isVisible()
    enter_text(window.findChild(MethodPanel).slider.number_box, "20")
    wait_until_idle(window)
    assert get_slider_slopes() == pytest.approx([best[1] * 40 / (2 * 40 + 20)] * 2, abs=1e-4)
    open_page("Collinearity")
    rss_canvas = views["trough"].canvas
    assert "bowl" in views["trough"].caption.text() and get_label_texts(rss_canvas, "z title") == [
        "RSS + penalty"
    ]
    open_page("Bayes")
    posterior_canvas = views["beliefs"].canvases[POSTERIOR_TITLE]
    assert find_marks(posterior_canvas, "mode")[-1].points == pytest.approx(
        find_marks(posterior_canvas, "ridge")[-1].points
    )

    # The lasso shrinks the sum, a subset keeps one of the two, and PLS needs one component.
    apply_remedy(MethodKind.LASSO)
    assert min(get_slider_slopes()) >= 0 and 0 < sum(get_slider_slopes()) < best[1] + 0.001
    apply_remedy(MethodKind.SUBSET)
    assert sorted(get_slider_slopes()) == pytest.approx([0, best[1]], abs=0.001)
    assert len(find_marks(get_canvas(window, "subset-map"), "kept")[0].corners) == 1
    apply_remedy(MethodKind.PLS)
    assert (
        get_slider_slopes() == pytest.approx([best[1] / 2] * 2, abs=0.001) and views["loadings"].isVisible()
    )
