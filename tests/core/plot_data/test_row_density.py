"""Binning against numpy.histogram2d, and the image and points that are drawn from the bins."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.readers.read import ReadResult
from core.data.table import Column, Table
from core.model.spec import Model
from core.plot_data.binning import BinAxis, BinGrid, RowPoints, count_rows_per_bin, find_rows_in_grid
from core.plot_data.row_density import MAX_POINT_COUNT, render_density_image_and_isolated_points
from core.plot_data.row_sources import create_adjusted_response_point_source
from core.util.arrays import ignore_progress
from core.util.errors import Cancelled
from core.workspace.initial_state import create_state_from_table
from core.workspace.outlying_rows import find_tail_indices
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Parameters

BLACK, RED, BLUE = (0, 0, 0), (255, 0, 0), (0, 0, 255)
UNIT_GRID = BinGrid(BinAxis(0, 1, 100), BinAxis(0, 1, 80))


def create_state(**columns):
    table = Table("rows", tuple(Column(name, values) for name, values in columns.items()))
    return create_state_from_table(
        ReadResult(table), None, Model.from_columns("y", [name for name in columns if name != "y"])
    )


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 60), st.booleans(), st.sampled_from([0, 1e6]))
def test_counts_equal_histogram2d(seed, width, height, is_log, offset):
    rng = np.random.default_rng(seed)
    x, y = rng.lognormal(size=3_000) - 0.1, offset + rng.normal(size=3_000)
    x[:7], y[:7] = (
        [np.nan, np.inf, -np.inf, 1, 1, 0.3, 4],
        offset + np.array([0, -np.inf, 0, np.nan, np.inf, -1, 1.5]),
    )
    grid = BinGrid(BinAxis(0.3, 4, width, is_log), BinAxis(offset - 1, offset + 1.5, height))
    x_edges = (np.geomspace if is_log else np.linspace)(0.3, 4, width + 1)
    expected = np.histogram2d(y, x, [np.linspace(offset - 1, offset + 1.5, height + 1), x_edges])[0]
    binned = count_rows_per_bin(RowPoints(x, y), grid)
    assert np.array_equal(binned.counts[0], expected)
    assert np.array_equal(binned.representative_rows >= 0, expected > 0)
    is_inside = (x >= 0.3) & (x <= 4) & (y >= offset - 1) & (y <= offset + 1.5)
    assert np.array_equal(find_rows_in_grid(RowPoints(x, y), grid), np.flatnonzero(is_inside))


def test_groups_are_counted_apart_across_blocks():
    rng = np.random.default_rng(0)
    (x, y), codes = rng.uniform(-0.2, 1.2, (2, 150_000)), rng.integers(3, size=150_000, dtype=np.uint8)
    binned = count_rows_per_bin(RowPoints(x, y, codes, 3), UNIT_GRID)
    for code, counts in enumerate(binned.counts):
        assert np.array_equal(
            counts, np.histogram2d(y[codes == code], x[codes == code], (80, 100), [[0, 1]] * 2)[0]
        )
    rows = binned.representative_rows[40, 30]
    assert 0.3 <= x[rows] < 0.31 and 0.5 <= y[rows] < 0.5125


def test_binning_can_be_cancelled():
    def cancel_after_first_block(fraction):
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        count_rows_per_bin(
            RowPoints(np.zeros(200_000), np.zeros(200_000)), UNIT_GRID, cancel_after_first_block
        )


def test_a_cluster_of_800_in_a_million_skewed_rows_is_darker_and_larger_than_one_row():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=1_000_000)
    y = x + rng.normal(size=len(x))
    x[:801], y[:801] = [*rng.normal(30, 0.02, 800), 90], [*rng.normal(100, 0.02, 800), 20]
    density = render_density_image_and_isolated_points(
        RowPoints(x, y), BinGrid(BinAxis(0, 150, 600), BinAxis(-10, 150, 320)), [BLACK]
    )
    cluster_alpha = density.rgba[210:230, 110:130, 3]
    assert cluster_alpha.max() > 2 / 3 * 255 and (cluster_alpha > 64).sum() > 30
    assert (90, 20) in zip(density.points.x, density.points.y, strict=True)
    assert not density.rgba[55:65, 355:365, 3].any()
    assert 0 < len(density.points.x) <= MAX_POINT_COUNT


def test_opacity_increases_over_four_decades_of_density():
    x = np.repeat([0.105, 0.305, 0.505, 0.705, 0.905], [2, 20, 200, 2_000, 20_000])
    density = render_density_image_and_isolated_points(
        RowPoints(x, np.full(len(x), 0.505)), UNIT_GRID, [BLACK]
    )
    assert (np.diff(density.rgba[40, 10::20, 3].astype(int)) > 15).all()


def test_few_visible_rows_are_all_points_even_if_they_coincide():
    x = np.append(np.full(50_000, 2.0), [0.5, 0.5, 0.7])
    density = render_density_image_and_isolated_points(RowPoints(x, x), UNIT_GRID, [BLACK])
    assert density.rgba is None and density.points.x.tolist() == [0.5, 0.5, 0.7]


def test_colors_blend_by_the_count_of_each_group():
    x, codes = (
        np.repeat([0.205, 0.805, 0.805], [3_000, 1_000, 3_000]),
        np.repeat([0, 0, 1], [3_000, 1_000, 3_000]),
    )
    rgba = render_density_image_and_isolated_points(
        RowPoints(x, np.full(len(x), 0.505), codes, 2), UNIT_GRID, [RED, BLUE]
    ).rgba
    assert rgba[40, 20, :3].tolist() == [255, 0, 0] and rgba[40, 80, :3].tolist() == [64, 0, 191]


def test_the_source_depends_on_the_guess_only_if_points_are_adjusted():
    x, z, y = np.random.default_rng(0).normal(size=(3, 70_000))
    guess = Parameters({"x": 2, "z": 3}, 1.0)
    for columns, expected_y in (({"x": x}, y), ({"x": x, "z": z}, y - 3 * (z - z.mean()))):
        state = create_state(**columns, y=y).with_display(density_predictor="x")
        snapshots = build_snapshot(state), build_snapshot(replace(state, guess=guess))
        best, guessed = (
            create_adjusted_response_point_source(item, item.ungrouped_density_model_slice, False)
            for item in snapshots
        )
        assert (best.key == guessed.key) == (len(columns) == 1)
        assert guessed.compute_points(ignore_progress).y == pytest.approx(expected_y, abs=1e-9)


@given(st.integers(0, 999), st.sampled_from([30, 500, 70_000]), st.integers(1, 20))
def test_tail_indices_are_the_order_statistics(seed, size, count):
    values = np.random.default_rng(seed).standard_cauchy(size)
    order = np.argsort(values)
    assert set(find_tail_indices(values, count)) == {*order[:count], *order[-count:]}


def test_the_plotted_sample_includes_rows_that_are_outlying_in_x_y_or_residual():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 100_000))
    x[:5] = 6 + np.arange(5)
    z[:5], z[5:10], x[10:40], z[10:40] = -x[:5], 3.9, 0, 0
    x[5:10] = 3.9
    y = x + z + rng.normal(0, 0.1, len(x))
    y[10:40] = 2  # Ordinary in every column, and 20 σ from the plane.
    rows = build_snapshot(create_state(x=x, z=z, y=y)).analysis.points.rows
    assert set(range(40)) <= set(rows) and len(set(rows)) == len(rows) == 2_000
