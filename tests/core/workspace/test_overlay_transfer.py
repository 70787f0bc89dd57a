"""Row changes follow their rows into a reloaded table, and never move to another row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.overlay import Overlay, RowSet
from core.data.table import Column, ColumnKind, Table
from core.workspace.reloading.overlay_transfer import transfer_edits_to_reloaded_table
from core.workspace.reloading.row_matching import UNMATCHED, match_old_rows_to_new


def make_table(**columns):
    """`name` is a label column and `id` an identifier. Other text is a category."""

    def make_column(name, values):
        if values and isinstance(values[0], str):
            levels = tuple(dict.fromkeys(values))
            codes = np.array([levels.index(value) for value in values], float)
            return Column(name, codes, ColumnKind.LABEL if name == "name" else ColumnKind.CATEGORY, levels)
        return Column(name, np.array(values, float), is_identifier=name == "id")

    return Table("table", tuple(make_column(name, list(values)) for name, values in columns.items()))


def make_rows(*rows):
    return RowSet().with_rows_added_or_removed(rows)


@given(
    st.lists(st.integers(0, 30), min_size=1, unique=True),
    st.lists(st.integers(0, 30), unique=True),
    st.booleans(),
)
def test_distinct_rows_are_found_after_any_insertion_removal_or_reordering(old, new, has_added_column):
    def make_columns(rows):
        return {"x": [row // 3 if row else np.nan for row in rows], "group": ["abc"[row % 3] for row in rows]}

    added = {"z": range(len(new))} if has_added_column else {}
    matches = match_old_rows_to_new(make_table(**make_columns(old)), make_table(**added, **make_columns(new)))
    assert matches.tolist() == [new.index(row) if row in new else UNMATCHED for row in old]


@given(st.lists(st.integers(0, 2), min_size=1), st.lists(st.integers(0, 2), min_size=1))
def test_duplicates_are_matched_one_to_one_with_equal_rows(old, new):
    matches = match_old_rows_to_new(make_table(x=old), make_table(x=new)).tolist()
    targets = [match for match in matches if match != UNMATCHED]
    assert len(targets) == len(set(targets))
    for value, match in zip(old, matches, strict=True):
        assert new[match] == value if match != UNMATCHED else new.count(value) < old.count(value)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param({"x": [1, 1, 2]}, {"x": [1, 1, 2, 1]}, [0, 1, 2], id="appended duplicate"),
        pytest.param({"x": [1, 2, 1]}, {"x": [1, 1, 2, 1]}, [0, 2, 3], id="inserted duplicate"),
        pytest.param({"x": [3, 1, 1, 2]}, {"x": [3, 1, 2]}, [0, -1, -1, 2], id="either duplicate removed"),
        pytest.param(
            {"x": [1, 2, 3, 1, 4]}, {"x": [1, 2, 3, 4]}, [0, 1, 2, -1, 3], id="one duplicate removed"
        ),
        pytest.param(
            {"x": [1, 2, 1]}, {"x": [2, 1, 1], "z": [7, 8, 9]}, [-1, 0, -1], id="duplicates now differ"
        ),
        pytest.param(
            {"id": [1, 2, 3], "x": [5, 6, 7]},
            {"id": [1, 2, 3, 4], "x": [9, 5, 6, 7]},
            [1, 2, 3],
            id="renumbered",
        ),
        pytest.param(
            {"id": [1, 2, 3], "x": [5, 6, 7]},
            {"id": [1, 2, 3, 4], "x": [5, 8, 7, 6]},
            [0, -1, 2],
            id="coincidence",
        ),
        pytest.param(
            {"name": "abcd", "x": [1, 2, 3, 4]},
            {"name": "dcba", "x": [4, 3, 9, 1]},
            [3, 2, 1, 0],
            id="corrected",
        ),
        pytest.param(
            {"name": "abc", "x": [1, 2, 3], "z": [0, 0, 0]},
            {"name": "abcd", "x": [9, 1, 2, 3], "z": [0] * 4},
            [-1] * 3,
            id="reassigned labels",
        ),
        pytest.param({"g": "aab", "x": [1, 2, 3]}, {"g": "aab", "x": [4, 5, 6]}, [-1] * 3, id="other data"),
        pytest.param(
            {"g": "aaa", "x": [1, 2, 3]},
            {"g": "aaaa", "z": [0, 1, 2, 3]},
            [-1] * 3,
            id="constant shared column",
        ),
    ],
)
def test_ambiguous_rows_are_unmatched(old, new, expected):
    assert match_old_rows_to_new(make_table(**old), make_table(**new)).tolist() == expected


def test_every_kind_of_change_is_transferred():
    overlay = Overlay(((0, "x", 10.0), (1, "g", "z"), (3, "x", 40.0)), 1, make_rows(1, 3), make_rows(2))
    old, new = make_table(x=[1, 2, 3], g="abc"), make_table(g="cdab", x=[3, 4, 1, 2])
    expected = Overlay(((2, "x", 10.0), (3, "g", "z"), (4, "x", 40.0)), 1, make_rows(3, 4), make_rows(0))
    assert transfer_edits_to_reloaded_table(overlay, old, new) == (expected, [])


def test_lost_changes_are_counted():
    overlay = Overlay(((0, "x", 10.0), (1, "z", 0.0)), 0, make_rows(0, 1), make_rows(2))
    old, new = make_table(x=[1, 2, 3], z=[4, 5, 6]), make_table(x=[7, 2])
    losses = ["2 cell edits", "1 exclusion", "1 row deletion"]
    assert transfer_edits_to_reloaded_table(overlay, old, new) == (Overlay(excluded=make_rows(1)), losses)


def test_an_edit_that_the_file_now_contains_is_no_loss():
    old, new = make_table(x=[1, 200, 3], y=[4, 5, 6]), make_table(x=[1, 2, 3], y=[4, 5, 6])
    assert transfer_edits_to_reloaded_table(Overlay(((1, "x", 2.0),)), old, new) == (Overlay(), [])


def test_an_edit_does_not_hide_a_new_value_in_the_file():
    old, new = make_table(name="abcd", x=[1, 200, 3, 4]), make_table(name="abcd", x=[1, 2.5, 3, 4])
    assert transfer_edits_to_reloaded_table(Overlay(((1, "x", 2.0),)), old, new) == (
        Overlay(),
        ["1 cell edit"],
    )
