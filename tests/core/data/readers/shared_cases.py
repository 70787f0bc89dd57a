"""The cases in ../shared/inputs and ../shared/field-inputs, which lie outside the project."""

import csv
import json
import statistics
from datetime import date
from pathlib import Path

import pytest

_SHARED_DIRECTORY = Path(__file__).resolve().parents[5] / "shared"
# These files must be rejected; a note is not sufficient.
_MUST_REJECT = {"undeclared_sentinel.csv", "cached_zero.xlsx", "uncached_values.xlsx", "stray_typo.csv"}


def _load_cases():
    for name in ("inputs", "field-inputs"):
        index_path = _SHARED_DIRECTORY / name / "cases.json"
        for case in json.loads(index_path.read_text(encoding="utf-8")) if index_path.exists() else []:
            yield pytest.param(case | {"path": index_path.parent / case["file"]}, id=f"{name}/{case['file']}")


# With no cases, pytest skips the test.
parametrize_cases = pytest.mark.parametrize("case", list(_load_cases()))


def check_outcome(case, row_count, coefficients, messages):
    """Assert that a result matches `case`.

    `coefficients` is None if the fit was rejected. `messages` holds the errors, questions and notes.
    """
    expected = case["expect"]
    if coefficients is not None and "coefficients" in expected:
        assert row_count == expected["n"]
        assert coefficients == pytest.approx(expected["coefficients"], rel=1e-6, abs=1e-9)
        return
    assert "message_names" in expected, messages
    assert expected["message_names"] in messages
    assert coefficients is None or case["file"] not in _MUST_REJECT
    if coefficients is not None and case["file"] in _PREDICTOR_PARSERS:
        assert coefficients == pytest.approx(_fit_independently(case), rel=1e-6)


def _parse_date(cell):
    return (date.fromisoformat(cell) - date(1970, 1, 1)).days


def _parse_hours(cell):
    return sum(int(field) / 60**index for index, field in enumerate(cell.split(":")))


def _parse_magnitude(cell):
    return float(cell[:-1]) * {"K": 1e3, "M": 1e6}[cell[-1]]


# These cases specify no coefficients, but a note is accepted only with a correct fit.
_PREDICTOR_PARSERS = {
    "compact_dates.csv": _parse_date,
    "durations.csv": _parse_hours,
    "magnitude_suffixes.csv": _parse_magnitude,
}


def _fit_independently(case):
    rows = list(csv.DictReader(case["path"].read_text(encoding="utf-8").splitlines()))
    x = [_PREDICTOR_PARSERS[case["file"]](row[case["predictors"][0]]) for row in rows]
    slope, intercept = statistics.linear_regression(x, [float(row[case["response"]]) for row in rows])
    return [intercept, slope]
