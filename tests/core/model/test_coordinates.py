"""The map between γ and β caches its last inputs, which must not affect its results."""

from fractions import Fraction

from core.workspace.snapshot import build_snapshot
from tests.core.support import generate_data, make_state


def test_incremental_updates_match_the_full_matrix_product():
    fit = build_snapshot(make_state(*generate_data(), degree=3)).least_squares
    coefficient_map, conditioned = (
        fit.design.conditioned_to_raw_map,
        list(fit.solution.conditioned_coefficients),
    )
    for j in (4, 0, 9, 4):
        conditioned[j] += Fraction(j + 1, 7)
        expected = [
            sum(weight * conditioned[i] for i, weight in row.items())
            for row in coefficient_map.sparse_matrix_rows
        ]
        expected[0] += coefficient_map.offset
        raw = coefficient_map.to_raw_coefficients(conditioned)
        assert raw == expected
        round_tripped = coefficient_map.to_conditioned_coefficients(raw)
        assert round_tripped == conditioned
        conditioned = round_tripped
