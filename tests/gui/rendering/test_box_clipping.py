"""Clipping to the box of a 3D plot."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import trapezoid

from gui.rendering.box_clipping import clip_polyline_to_unit_z_range, clip_quads_to_unit_z_range

HEIGHTS = st.floats(-3, 3).map(lambda value: round(value, 2))


@given(HEIGHTS, HEIGHTS, HEIGHTS.filter(bool))
def test_a_clipped_plane_covers_the_floor_where_it_is_in_the_box(intercept, x_slope, y_slope):
    floor = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    quads, _, _ = clip_quads_to_unit_z_range(
        np.column_stack([floor, intercept + floor @ [x_slope, y_slope]])[None]
    )
    assert quads[..., 2] == pytest.approx(
        np.clip(intercept + quads[..., :2] @ [x_slope, y_slope], 0, 1), abs=1e-9
    )
    first, second = quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]
    area = np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]).sum() / 2
    x = np.linspace(0, 1, 4001)
    low, high = (np.clip((z - intercept - x_slope * x) / y_slope, 0, 1) for z in (0, 1))
    assert area == pytest.approx(trapezoid(np.abs(high - low), x), abs=1e-3)


def test_a_polyline_is_split_where_it_leaves_the_box_or_is_undefined():
    points = np.column_stack([np.arange(6.0), np.zeros(6), [0.5, 1.5, 0.5, 0.25, np.nan, 0.5]])
    parts = [part[:, ::2].tolist() for part in clip_polyline_to_unit_z_range(points)]
    assert parts == [[[0, 0.5], [0.5, 1]], [[1.5, 1], [2, 0.5], [3, 0.25]]]
