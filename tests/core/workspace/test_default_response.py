"""The choice of the response column when the user specifies none."""

import numpy as np
import pytest

from core.data.table import Column, Table
from core.model.spec import build_model_with_defaults

MASS = Column("mass", np.linspace(3, 5, 12))


@pytest.mark.parametrize(
    ("name", "values", "response"),
    [
        ("season", [2007, 2008, 2009] * 4, "mass"),
        ("season", [2007, np.nan, 2008] * 4, "mass"),
        ("Year", range(1952, 2012, 5), "mass"),
        ("t", range(12), "mass"),
        ("t", range(1, 13), "mass"),
        ("price", range(1900, 2020, 10), "price"),
        ("year", [1.5, 2, 7] * 4, "year"),
        ("rank", [2, 1, *range(3, 13)], "rank"),
    ],
)
def test_year_columns_and_row_counters_are_skipped(name, values, response):
    table = Table("table", (MASS, Column(name, np.array(values, float))))
    assert build_model_with_defaults(table).response_name == response
    assert build_model_with_defaults(table, name).response_name == name


def test_years_are_the_response_where_nothing_else_can_be():
    table = Table("table", (MASS, Column("year", np.arange(2000.0, 2012))))
    assert build_model_with_defaults(table, predictors=["mass"]).response_name == "year"
