"""Tests of `fit --checks`."""

import pytest

from core.io.project.document import save_document
from core.workspace.initial_state import create_example_state
from tests.core.support import run_cli

ALL_NAMES = ["linearity", "constant-variance", "normality", "independence", "influence", "collinearity"]


def get_verdicts(*arguments):
    checks = run_cli("fit", *arguments, "--checks", "--json").json_output["checks"]
    assert all(list(check) == ["name", "verdict", "message"] and check["message"] for check in checks)
    return {check["name"]: check["verdict"] for check in checks}


def test_json_gains_only_the_checks_key():
    plain, checked = (
        run_cli("fit", "--example", "mtcars", "--json", *flag).json_output for flag in ([], ["--checks"])
    )
    assert [check["name"] for check in checked.pop("checks")] == ALL_NAMES
    assert checked == plain


def test_verdicts_follow_the_chosen_errors():
    assert get_verdicts("--example", "engel")["constant-variance"] == "fail"
    assert get_verdicts("--example", "engel", "--errors", "hc3")["constant-variance"] == "pass"
    assert get_verdicts("--example", "anscombe1")["constant-variance"] == "uncertain"


def test_text_gives_each_verdict_with_its_remedies():
    lines = run_cli("fit", "--example", "anscombe2", "--checks").stdout.splitlines()
    line = lines[lines.index("Assumption checks") + 1]
    assert line.split()[:2] == ["linearity", "fail"] and line.endswith("Try: Add x2².")


def test_saved_work_is_checked(tmp_path):
    save_document(create_example_state("engel"), tmp_path / "work.plumb")
    assert get_verdicts(tmp_path / "work.plumb") == get_verdicts("--example", "engel")


def test_a_binary_response_fails_normality():
    assert get_verdicts("--example", "mtcars", "--formula", "am ~ wt")["normality"] == "fail"


@pytest.mark.parametrize(
    ("option", "omitted"), [(("--method", "ridge"), "collinearity"), (("--noise", "laplace"), "normality")]
)
def test_other_fits_report_the_checks_of_least_squares(option, omitted):
    result = run_cli("fit", "--example", "mtcars", *option, "--checks", "--json")
    assert [check["name"] for check in result.json_output["checks"]] == [n for n in ALL_NAMES if n != omitted]
    assert "least-squares fit of the same model" in result.json_output["warnings"][-1] in result.stderr


def test_reference_masked_outliers_are_named(shared_directory):
    path = shared_directory / "reference/diagnostics/masked_outliers.csv"
    output = run_cli("fit", path, "--checks").stdout
    assert "Rows 19, 56, 58, 65 and 93" in output and "Add x²" not in output
