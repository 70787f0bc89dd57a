"""Every renderer must draw an image mark at the same position, in the plane and in perspective."""

import numpy as np
import pytest
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QTransform

from gui.rendering.images import convert_rgba_to_qimage
from gui.rendering.marks import CachedLayer, Image
from gui.rendering.painter import MarkPainter
from gui.rendering.pdf import render_pdf
from gui.rendering.raster import rasterize_drawing
from gui.rendering.recording import Drawing, GraphicsState
from gui.rendering.svg import render_svg
from tests.gui.export.test_pictures import rasterize_pdf, rasterize_svg
from tests.gui.rendering.test_renderers import require_gl  # noqa: F401
from tests.gui.support import grab_pixels

SIZE = QSize(200, 120)
RECTANGLE = np.array([[20.0, 100], [180, 100], [180, 20], [20, 20]])
TRAPEZOID = np.array([[10.0, 110], [190, 110], [130, 10], [70, 10]])
# Indexed [half of the rows, half of the columns].
QUADRANT_RGBA = np.array([[[255, 0, 0, 255], [0, 0, 255, 255]], [[0, 0, 0, 128], [0, 0, 0, 0]]], np.uint8)


def render_with_gl(mark, request):
    request.getfixturevalue("require_gl")
    from gui.rendering.gl import get_shared_gl_renderer

    background = CachedLayer("backdrop", None, list, "#FFFFFF")
    return grab_pixels(get_shared_gl_renderer().render_image([background, mark], MarkPainter(), SIZE, 1))


@pytest.mark.parametrize("renderer", ["painter", "gl", "svg", "pdf"])
# The centre of the image lies where the diagonals cross.
@pytest.mark.parametrize(("corners", "center_y"), [(RECTANGLE, 60), (TRAPEZOID, 35)])
def test_the_quadrants_meet_at_the_projected_center(qapp, request, renderer, corners, center_y):
    mark = Image("image", convert_rgba_to_qimage(QUADRANT_RGBA.repeat(50, 0).repeat(50, 1)), corners)
    drawing = Drawing(SIZE, "#FFFFFF", [(GraphicsState(QTransform(), QRectF(0, 0, 200, 120), 1.0), [mark])])
    pixels = {
        "painter": lambda: grab_pixels(rasterize_drawing(drawing)),
        "gl": lambda: render_with_gl(mark, request),
        "svg": lambda: rasterize_svg(render_svg(drawing), SIZE),
        "pdf": lambda: rasterize_pdf(render_pdf([drawing]))[0],
    }[renderer]()
    expected = [[[255, 0, 0], [0, 0, 255]], [[127, 127, 127], [255, 255, 255]]]
    np.testing.assert_allclose(pixels[np.ix_([center_y + 3, center_y - 3], [96, 104])], expected, atol=3)
    assert (pixels[115] == 255).all() and (pixels[30, 15] == 255).all()
