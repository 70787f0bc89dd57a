"""Tests that a cell is parsed the same way in new rows as in the fitted table."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text
from core.data.table import ColumnKind
from core.io.project.document import load_document, save_document
from core.statistics.prediction.new_rows import match_columns_to_predictors, read_new_rows
from core.workspace import changes
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_state_from_table
from tests.core.data.readers.support import count_days, read_cells

DATES = [20191230, 20191231, 20200101, 20200102]


def parse_new_values(fitted_cells, text, kind=None):
    reading = read_cells(fitted_cells, ReadOptions(types=(("x", kind),) if kind else ()))
    design = compute_least_squares(create_state_from_table(reading, None, ModelOptions("y", ("x",)))).design
    table = read_new_rows(text, design)
    return match_columns_to_predictors(table, design).values["x"].tolist(), table.notes


@pytest.mark.parametrize(
    ("fitted_cells", "kind", "text", "expected"),
    [
        (DATES, None, "x\n20200105", [count_days(2020, 1, 5)]),
        (DATES, None, "20200105", [count_days(2020, 1, 5)]),
        (DATES, ColumnKind.NUMBER, "x\n" + "\n".join(map(str, DATES)), DATES),
        (["23.04.38", "23.04.67", "23.04.96"], None, "x\n23.04.50", [count_days(1950, 4, 23)]),
        (["640K", "1.1M", "2.5M"], None, "x\n1.5M\n2M", [1.5e6, 2e6]),
        (["1.5M", "2.5M", "4M"], None, "x\n500K\n2M", [0.5, 2]),
        (["1.5M", "2.5M", "4M"], None, "x\n500K\n750K", [0.5, 0.75]),
        (["1.5M", "2.5M", "4M"], None, "x\n3\n5", [3, 5]),
        ([280, 295, 301], None, "x\n310K\n290K", [310, 290]),
        (["1:2", "1:3", "1:4", "1:5"] * 2, ColumnKind.CATEGORY, "x\n1:5\n1:4\n1:3\n1:2", [3, 2, 1, 0]),
    ],
)
def test_new_rows_follow_the_fitted_notation(fitted_cells, kind, text, expected):
    assert parse_new_values(fitted_cells, text, kind)[0] == expected


def test_a_suspected_code_in_new_rows_is_used_with_a_note():
    values, notes = parse_new_values([1, 2, 4, 5], "x\n1\n2\n3\n99")
    assert values == [1, 2, 3, 99]
    assert "99 may stand for missing" in notes[-1]


@pytest.mark.parametrize("is_reopened", [False, True])
@pytest.mark.parametrize(("preamble", "missing"), [("# 99 = missing\n", ()), ("", ("99",)), ("", ("x=99",))])
def test_a_code_of_the_fitted_column_is_missing_in_new_rows(preamble, missing, is_reopened, tmp_path):
    reading = read_table_from_pasted_text(
        preamble + "x,y\n1,2\n2,5\n99,1\n4,7\n5,9\n", "data", ReadOptions(missing=missing)
    )
    state = create_state_from_table(reading, None, ModelOptions("y", ("x",)))
    if is_reopened:
        save_document(state, tmp_path / "work.plumb")
        state = load_document(tmp_path / "work.plumb")
    design = compute_least_squares(state).design
    table = read_new_rows("x\n1\n2\n3\n99", design)
    assert_equal(match_columns_to_predictors(table, design).values["x"], [1, 2, 3, np.nan])
    assert table.notes == ("In “x”, 99 was read as missing, as in the fitted data.",)


def test_an_ambiguous_column_outside_the_model_is_kept_as_text():
    design = compute_least_squares(
        create_state_from_table(read_cells([1, 2, 4, 5]), None, ModelOptions("y", ("x",)))
    ).design
    column = read_new_rows("when,x\n01/02/2024,1\n03/04/2024,2\n", design).get_column("when")
    assert not column.parse_error
    assert [column.format_value(value) for value in column.values] == ["01/02/2024", "03/04/2024"]


def test_a_saved_file_omits_the_code_of_a_deleted_row(tmp_path):
    reading = read_cells([1, 2, 50013, 4, 5], ReadOptions(missing=("50013",)))
    state = changes.with_rows_deleted(create_state_from_table(reading, None, ModelOptions("y", ("x",))), [2])
    save_document(state, tmp_path / "work.plumb")
    assert load_document(tmp_path / "work.plumb").source.data.get_column("x").missing_codes == ()
