"""Column names in formulas and options."""

import unicodedata

import pytest

from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table_from_pasted_text
from core.data.table import ColumnKind
from core.statistics.prediction.new_rows import match_columns_to_predictors
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_state_from_table

TABLE = (
    "größe,région,प्रति,y\n1,Genève,4,3\n2,Bâle,1,6\n4,Genève,7,8\n5,Bâle,2,12\n7,Bâle,3,14\n8,Genève,3,18\n"
)


@pytest.mark.parametrize(("file_form", "typed_form"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_names_match_in_any_unicode_form(file_form, typed_form):
    def to_typed_form(text):
        return unicodedata.normalize(typed_form, text)

    options = ReadOptions(
        types=((to_typed_form("région"), ColumnKind.CATEGORY),), missing=(to_typed_form("größe=8"),)
    )
    result = read_table_from_pasted_text(unicodedata.normalize(file_form, TABLE), "paste", options)
    assert result.table.columns[0].name == unicodedata.normalize("NFC", "größe")
    formula = to_typed_form('y ~ größe + प्रति + relevel(région, ref = "Genève")')
    fit = compute_least_squares(
        create_state_from_table(
            result, None, ModelOptions(formula=formula, fixed_values=((to_typed_form("größe"), 2),))
        )
    )
    assert (fit.n, list(fit.terms[1:])) == (5, ["größe", "प्रति", "région[Bâle]"])
    new_rows = read_table_from_pasted_text(to_typed_form("größe,région,प्रति\n3,Bâle,2\n"), "paste").table
    assert match_columns_to_predictors(new_rows, fit.design).values["größe"].tolist() == [3]


def test_compatible_names_match_unless_another_matches_exactly():
    table = read_table_from_pasted_text("area m²,x²,x2\n1,2,3\n4,5,7\n", "paste").table
    assert [table.get_column(name).name for name in ("area m2", "x²", "x2")] == ["area m²", "x²", "x2"]


@pytest.mark.parametrize(("formula", "expected"), [("y ~ .", ("x",)), ("y ~ . + V1", ("x", "V1"))])
def test_a_dot_leaves_out_the_row_numbers(formula, expected):
    result = read_table_from_pasted_text('"","x","y"\n"1",4,2\n"2",7,9\n"3",8,16\n"4",12,20\n', "paste")
    assert ModelOptions(formula=formula).build_model(result.table).predictor_names == expected
