"""Ticks from pyqtgraph's axis items, and the clipping of marks to a zoomed plot."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from PySide6.QtCore import QRectF

from core.data.table import ColumnKind
from gui.rendering.axis import Axis
from gui.rendering.limit_clipping import clip_marks_to_rect
from gui.rendering.marks import Area, Curve, Pen, Segments, flatten_marks

pytestmark = pytest.mark.usefixtures("qapp")
quick = settings(max_examples=60, derandomize=True, deadline=None)
RECT = QRectF(0, 0, 100, 100)


def parse_label(label):
    return float(label.replace("−", "-").replace("\u202f", ""))


@pytest.mark.parametrize("has_small_title", [False, True])
def test_title_states_the_offset_of_the_tick_labels(has_small_title):
    axis = Axis("NLL", 4_185_659.2, 4_185_660.4, has_small_title=has_small_title)
    offset = float("".join(run.text for run in axis.typeset_title()).removeprefix("NLL − "))
    assert all(parse_label(label) + offset == value for value, label in axis.compute_ticks(200, True))


@quick
@given(st.floats(-100, 100), st.floats(0.1, 100), st.integers(-20, 20), st.integers(150, 1500), st.booleans())
def test_linear_labels_equal_their_positions(start, span, exponent, length, is_vertical):
    low, high = start * 10.0**exponent, (start + span) * 10.0**exponent
    values, labels = zip(*Axis("x", low, high).compute_ticks(length, is_vertical), strict=True)
    assert 2 <= len(values) <= 10
    assert np.allclose([parse_label(label) for label in labels], values, rtol=1e-9, atol=0)
    assert low - 1e-5 * (high - low) <= values[0] and values[-1] <= high + 1e-5 * (high - low)


@quick
@given(st.floats(-30, 30), st.floats(0.002, 40), st.integers(200, 1500), st.booleans())
def test_log_labels_equal_their_positions(start, span, length, is_vertical):
    ticks = Axis("x", 10**start, 10 ** (start + span), is_log=True).compute_ticks(length, is_vertical)
    values, labels = zip(*ticks, strict=True)
    assert len(values) >= 2
    assert np.allclose([parse_label(label) for label in labels], values, rtol=1e-9, atol=0)


@quick
@given(st.floats(-40_000, 40_000), st.floats(-3.5, 4.5), st.integers(300, 1500))
def test_date_labels_equal_their_positions(start, span_exponent, length):
    ticks = Axis("t", start, start + 10**span_exponent, kind=ColumnKind.DATE).compute_ticks(length)
    assert len({label for _, label in ticks}) == len(ticks) >= 1
    for day, label in ticks:
        expected = (datetime(1970, 1, 1) + timedelta(seconds=round(day * 86_400))).isoformat(" ")
        padding = "" if ":" in label else "0000-01-01 00:00:00"[len(label) :]
        assert label + padding in expected


@quick
@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6)), min_size=3, max_size=7))
def test_clipped_area_covers_the_same_part_of_the_plot(corners):
    (area,) = flatten_marks(clip_marks_to_rect([Area("band", np.array(corners), "#000000")], RECT))
    probes = np.random.default_rng(0).uniform(0, 100, (50, 2))
    covered = Path(area.points).contains_points(probes) if len(area.points) else np.zeros(50, bool)
    assert np.array_equal(covered, Path(corners).contains_points(probes))
    assert (np.abs(area.points) < 400).all()


def test_clipped_lines_keep_their_slope():
    ends = np.array([[-1e6, 10 - 3e6], [1e6, 10 + 3e6]])
    lines = [
        Curve("line", ends, Pen("#000000")),
        Segments("line", np.array([ends, ends + np.array([1e4, 0])]), Pen("")),
    ]
    curve, segments = flatten_marks(clip_marks_to_rect(lines, RECT))
    for x, y in (curve.points.T, *segments.endpoints.swapaxes(1, 2)):
        assert np.allclose(y, 10 + 3 * x) and (y.min(), y.max()) == pytest.approx((-200, 300))
    assert len(segments.endpoints) == 1
