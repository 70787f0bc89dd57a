import numpy as np
import pytest

from core.data.table import Column, Table
from core.model.formula import parse_expression
from core.model.weight_notation import format_sigma_factor

COLUMNS = {"x": Column("x", np.array([1.0, 2.0])), "z": Column("z", np.array([-1.0, 2.0]))}


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("1/x^2", "× x"),
        ("(1/x)^2", "× x"),
        ("x^-4", "× x²"),
        ("1/x", "× √x"),
        ("x", "/ √x"),
        ("x^3", "/ x^1.5"),
        ("1/z^2", "× |z|"),
        ("(z^2)^0.5", "/ (z^2)^0.25"),
        ("1/(x + z^2)", "× √(x + z^2)"),
    ],
)
def test_the_factor_is_the_reciprocal_root_of_the_weights(weights, expected):
    expression = parse_expression(weights, Table("data", tuple(COLUMNS.values())))
    assert " ".join(format_sigma_factor(expression, COLUMNS)) == expected
