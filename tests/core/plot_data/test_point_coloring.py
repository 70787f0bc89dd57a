"""The choice of groups and of the points' colours."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.table import Column, ColumnKind, Table
from core.io.project.document import load_document, save_document
from core.model.formula import parse_formula
from core.plot_data.point_coloring import choose_point_coloring
from core.workspace.initial_state import create_example_state
from core.workspace.options import COLOR_COLUMN
from core.workspace.snapshot import build_snapshot
from core.workspace.state import DataOrigin, DataSource, State
from core.workspace.talk.scenes import capture_scene

CROSSED = "body_mass_g ~ flipper_length_mm + sex + species + flipper_length_mm:species"


def color_rows_by(column):
    count = len(column.values)
    table = Table("t", (Column("x", np.arange(float(count))), Column("y", np.sin(np.arange(count))), column))
    state = State(DataSource(table, DataOrigin.FILE, "t"), parse_formula("y ~ x", table))
    snapshot = build_snapshot(state.with_option(COLOR_COLUMN, "column:c"))
    coloring = choose_point_coloring(snapshot, snapshot.scatter_plot_model_slice)
    return coloring, coloring.compute_color_index_per_row(slice(None))


@pytest.mark.parametrize(
    ("formula", "option", "expected_group", "expected_color"),
    [
        (CROSSED, "", "species", "species"),
        (CROSSED, "column:sex", "sex", "sex"),
        (CROSSED, "column:island", "species", "island"),
        (CROSSED, "column:absent", "species", "species"),
        (CROSSED, "none", "", ""),
        ("body_mass_g ~ flipper_length_mm + sex + species", "", "sex", "sex"),
        ("body_mass_g ~ species", "", "", "species"),
        ("body_mass_g ~ flipper_length_mm", "", "", ""),
    ],
)
def test_groups_follow_the_chosen_column_or_the_crossed_category(
    formula, option, expected_group, expected_color
):
    state = create_example_state("penguins").with_option(COLOR_COLUMN, option)
    snapshot = build_snapshot(replace(state, model=parse_formula(formula, state.source.data)))
    for model_slice in (snapshot.scatter_plot_model_slice, snapshot.grouped_density_model_slice):
        assert (model_slice.group_by, snapshot.get_color_column_name(model_slice)) == (
            expected_group,
            expected_color,
        )


def test_the_color_column_is_saved_and_captured_in_a_scene(tmp_path):
    state = create_example_state("penguins").with_option(COLOR_COLUMN, "column:island")
    scene = capture_scene(build_snapshot(state), "Islands", None)
    save_document(
        replace(state.with_option(COLOR_COLUMN, "column:year"), scenes=(scene,)), tmp_path / "t.plumb"
    )
    loaded = load_document(tmp_path / "t.plumb")
    snapshots = build_snapshot(loaded), build_snapshot(loaded.scenes[0].state)
    names = [snapshot.get_color_column_name(snapshot.scatter_plot_model_slice) for snapshot in snapshots]
    assert names == ["year", "island"]


def test_the_seven_most_frequent_of_many_levels_have_colors():
    values = np.append(np.repeat(np.arange(20.0), np.arange(1, 21)), np.nan)
    coloring, codes = color_rows_by(Column("c", values, ColumnKind.CATEGORY, [f"L{i}" for i in range(20)]))
    assert coloring.level_names == tuple(f"L{i}" for i in range(13, 20))
    assert coloring.remainder_name == "Other or missing"
    assert codes.tolist() == np.where(values >= 13, values - 13, 7).tolist()


def test_a_skewed_number_uses_the_whole_ramp_in_order():
    coloring, codes = color_rows_by(Column("c", np.append(np.geomspace(1, 1e4, 201), np.nan)))
    assert (np.diff(codes) >= 0).all() and set(codes[:-1]) == set(range(9)) and codes[-1] == 9
    assert np.bincount(codes).max() < 30
    assert [float(label.replace(",", "")) for label in coloring.format_ramp_labels()] == [1, 100, 1e4]


def test_the_key_of_a_date_shows_dates():
    coloring, _ = color_rows_by(Column("c", np.arange(31.0), ColumnKind.DATE))
    assert coloring.format_ramp_labels() == ["1970-01-01", "1970-01-16", "1970-01-31"]


@pytest.mark.parametrize("value", [np.nan, 3.0])
def test_a_constant_or_empty_column_gives_one_color(value):
    assert len(set(color_rows_by(Column("c", np.full(5, value)))[1])) == 1


@pytest.mark.parametrize(
    ("rare_values", "levels", "expected_labels", "expected_codes"),
    [
        ([1, 1, np.nan], (), ("0", "1", "Missing"), [1, 1, 2]),
        ([5, 10, 10], (), ("0", "5", "10", ""), [4, 8, 8]),
        ([3, 9, 9], tuple("abcdefghij"), ("a", "d", "j", ""), [1, 2, 2]),
    ],
)
def test_values_that_the_plotted_sample_misses_have_their_own_colors(
    rare_values, levels, expected_labels, expected_codes
):
    values = np.zeros(30_000)
    values[15_000:15_003] = rare_values
    kind = ColumnKind.CATEGORY if levels else ColumnKind.NUMBER
    coloring, codes = color_rows_by(Column("c", values, kind, levels))
    labels = coloring.format_ramp_labels() if coloring.is_continuous_color_ramp else coloring.level_names
    assert (*labels, coloring.remainder_name) == expected_labels
    assert codes[15_000:15_003].tolist() == expected_codes and np.count_nonzero(codes) == 3
