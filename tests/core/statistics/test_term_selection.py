"""A model whose terms were selected on its own data has no tests or intervals unless they are requested."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from core.estimators.fit.folds import FoldScheme
from core.io.export.writer import write_export
from core.io.project.document import load_document, save_document
from core.io.project.sharing import build_shared_copy
from core.model.formula import parse_formula
from core.statistics.comparison.model_scores import NoTestReason, compare_models
from core.statistics.comparison.pins import restore_pinned_model
from core.statistics.inference.estimate import compute_reported_covariance
from core.statistics.prediction.intervals import Predictor
from core.statistics.sampling.sampler import create_sampler
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.term_selection import with_post_selection_inference
from tests.core.support import run_cli


def with_formula(state, formula, apply_model=changes.with_model):
    return apply_model(state, build_snapshot(state), parse_formula(formula, state.source.data))


@pytest.fixture(scope="module")
def selected_state():
    state = create_example_state("mtcars", ModelOptions(formula="mpg ~ wt + factor(cyl) + qsec + drat"))
    return with_formula(state, "mpg ~ wt + factor(cyl)", changes.with_model_from_term_selection)


def test_fit_of_the_saved_file_has_tests_only_on_request(selected_state, tmp_path):
    path = tmp_path / "selected.plumb"
    save_document(selected_state, path)
    report, text = run_cli("fit", path, "--json").json_output, run_cli("fit", path).stdout
    assert report["post_selection"] and (report["errors"], report["f_p"]) == (None, None)
    assert {*report["standard_errors"], *report["p"], *report["ci95_lower"]} == {None}
    assert report["term_tests"][0]["p"] is None and "95%" not in text and "selected these terms" in text
    save_document(with_post_selection_inference(selected_state, True), path)
    requested = run_cli("fit", path, "--json").json_output
    plain = run_cli("fit", "--example", "mtcars", "--formula", "mpg ~ wt + factor(cyl)", "--json").json_output
    assert requested["p"] == plain["p"] and report["coefficients"] == plain["coefficients"]
    assert "p-values are too small" in requested["warnings"][0]


def test_exports_predictions_and_samples_have_no_intervals(selected_state, tmp_path):
    def export_text(suffix):
        return write_export(selected_state, tmp_path / f"fit{suffix}").paths[0].read_text(encoding="utf-8")

    rows = list(csv.DictReader(export_text(".csv").splitlines()))
    assert len(rows) == 5 and not any(row[name] for row in rows for name in ("p", "95% from", "F"))
    for suffix in (".md", ".py", ".R"):
        text = export_text(suffix)
        assert "selected these terms" in text and "95%" not in text and "summary(" not in text
    predictor = Predictor(compute_reported_covariance(compute_least_squares(selected_state), selected_state))
    prediction = predictor.predict_on_fitted_scale({"wt": 3.0, "cyl": 6.0}, 1)[0]
    assert np.isfinite(prediction).tolist() == [True, False, False, False, False]
    with pytest.raises(InputError, match="selected these terms"):
        create_sampler(build_snapshot(selected_state))


@pytest.mark.parametrize(
    ("formula", "is_withheld"),
    [
        ("mpg ~ wt", True),
        ("log(mpg) ~ wt + factor(cyl)", True),
        ("mpg ~ wt + factor(cyl) + qsec + hp", True),
        ("mpg ~ drat + qsec + wt + factor(cyl)", False),
        ("hp ~ wt + factor(cyl)", False),
        ("mpg ~ hp", False),
    ],
)
def test_only_an_unrelated_or_fully_restored_model_ends_the_selection(selected_state, formula, is_withheld):
    assert with_formula(selected_state, formula).is_inference_withheld == is_withheld


def test_a_pin_keeps_its_selection(selected_state):
    state = changes.with_pinned_fit(selected_state, compute_least_squares(selected_state))
    state = with_formula(state, "mpg ~ wt + factor(cyl) + qsec + drat")
    comparison = compare_models(compute_least_squares(state), state.pins, state.source.data, FoldScheme())
    assert state.term_selection is None and comparison.scores[1].test is NoTestReason.SELECTION
    assert restore_pinned_model(state, state.pins[0]).is_inference_withheld


def test_a_shared_copy_keeps_the_selection_without_naming_dropped_columns(selected_state, tmp_path):
    state = changes.with_pinned_fit(selected_state, compute_least_squares(selected_state))
    save_document(build_shared_copy(state).state, tmp_path / "copy.plumb")
    copy = load_document(tmp_path / "copy.plumb")
    assert (
        copy.term_selection == copy.pins[0].term_selection == replace(state.term_selection, dropped_terms=())
    )
