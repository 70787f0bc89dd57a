"""The command line as people and scripts use it."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
import statsmodels.api as sm
from matplotlib.image import imread

import main
from core.estimators.fit.noise import Noise
from core.io.project import document
from core.workspace.examples import EXAMPLES
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.state import Scene
from tests.core.support import assert_allclose, fit_exactly, fit_file, run_cli

ROWS = np.array([[1, 7, 2.5], [2, 3, 3.1], [4, 8, 7.9], [5, 1, 6.2], [7, 4, 9.9], [8, 9, 15], [11, 2, 14.4]])


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_text_file(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return write_text_file


@pytest.fixture
def trial_csv(write_file):
    return write_file("dose,age,effect\n" + "".join(f"{dose},{age},{effect}\n" for dose, age, effect in ROWS))


def run_subprocess(*arguments, **extra_environment):
    """Run the CLI with `arguments` in a subprocess that has no display, and return the finished process."""
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {
        name: value for name, value in os.environ.items() if name not in display_variables
    } | extra_environment
    command = [sys.executable, main.__file__, *arguments]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", timeout=120
    )


def test_a_file_alone_fits_its_last_column_on_the_others(trial_csv):
    result = run_cli("fit", trial_csv, "--json")
    assert result.json_output["terms"] == ["(Intercept)", "dose", "age"]
    assert_allclose(result.json_output["coefficients"], fit_exactly(ROWS[:, :2], ROWS[:, 2]).coefficients, 13)
    assert result.stderr == ""


@pytest.mark.parametrize("intercept", [True, False])
def test_terms_run_as_given_with_their_powers_ascending(trial_csv, intercept):
    statistics = fit_file(trial_csv, "DOSE", ["effect", " Age "], 2, intercept).json_output
    exact = fit_exactly(ROWS[:, [2, 1]], ROWS[:, 0], 2, intercept)
    assert statistics["terms"] == ["(Intercept)"] * intercept + ["effect", "effect^2", "age", "age^2"]
    assert_allclose(statistics["coefficients"], exact.coefficients, 13)
    assert_allclose(statistics["standard_errors"], exact.standard_errors, 12)


def test_the_text_report_matches_the_json(trial_csv):
    statistics, lines = (
        run_cli("fit", trial_csv, "--json").json_output,
        run_cli("fit", trial_csv).stdout.splitlines(),
    )
    (row,) = (line.split()[1:] for line in lines if line.startswith("age "))
    columns = ("coefficients", "standard_errors", "t", "p", "ci95_lower", "ci95_upper")
    assert_allclose(row, [statistics[column][2] for column in columns], 2)
    assert "uncentred" in run_cli("fit", trial_csv, "--no-intercept").stdout


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_fits(name):
    statistics = run_cli("fit", "--example", name, "--json").json_output
    assert len(statistics["terms"]) == len(statistics["coefficients"]) == len(statistics["standard_errors"])
    assert statistics["rank"] == min(statistics["n"], len(statistics["terms"]))


def test_boston_gives_the_published_fit():
    statistics = run_cli("fit", "--example", "boston", "--json").json_output
    assert (statistics["n"], statistics["rank"]) == (506, 14)
    assert_allclose(
        [statistics["coefficients"][0], statistics["sigma"], statistics["r_squared"]],
        [36.46, 4.745, 0.7406],
        4,
    )


@pytest.mark.parametrize(
    ("text", "warning", "undefined"),
    [
        ("x,y\n1.5,2\n", "Too few observations", "sigma"),
        ("x,y\n1.5,2\n3,7\n", "Too few observations", "sigma"),
        ("x,y\n0.1,0.3\n0.2,0.6\n0.7,2.1\n", "perfect fit", "log_likelihood"),
        ("x,y\n1.5,2\n3,2\n4,2\n", "“y” is constant", "r_squared"),
        ("x,y\n1.5,2\n1.5,3\n1.5,7\n", "“x” is constant", "f"),
    ],
)
def test_what_is_undefined_is_null_and_explained_on_standard_error(write_file, text, warning, undefined):
    result = run_cli("fit", write_file(text), "--json")
    assert result.json_output[undefined] is None
    assert warning in result.stderr
    assert "nan" not in run_cli("fit", "data.csv").stdout


def test_the_chosen_errors_apply_to_every_statistic(trial_csv):
    options = ("--errors", "newey-west", "--lag", 2)
    statistics = run_cli("fit", trial_csv, "--json", *options).json_output
    model = sm.OLS(ROWS[:, 2], sm.add_constant(ROWS[:, :2]))
    fit = model.fit(cov_type="HAC", cov_kwds={"maxlags": 2}, use_t=True)
    assert (statistics["errors"], statistics["lag"]) == ("newey-west", 2)
    keys = ("standard_errors", "t", "p", "ci95_lower", "ci95_upper")
    assert_allclose([statistics[key] for key in keys], [fit.bse, fit.tvalues, fit.pvalues, *fit.conf_int().T])
    assert_allclose([statistics["f"], statistics["f_p"]], [fit.fvalue, fit.f_pvalue])
    assert "Newey-West (lag 2)" in run_cli("fit", trial_csv, *options).stdout


def test_fixed_coefficients_keep_their_values_and_the_others_are_fitted(trial_csv):
    statistics = run_cli(
        "fit", trial_csv, "--json", "--hold", "Intercept=0.1", "--hold", "AGE=-0.3"
    ).json_output
    free_fit = fit_exactly(ROWS[:, 0], ROWS[:, 2] - 0.1 + 0.3 * ROWS[:, 1], intercept=False)
    assert_allclose(statistics["coefficients"], [0.1, *free_fit.coefficients, -0.3], 13)
    assert_allclose(statistics["standard_errors"], [None, *free_fit.standard_errors, None], 12)
    assert statistics["likelihood_ratio"]["df"] == 2
    assert "on 2 degrees of freedom" in run_cli("fit", trial_csv, "--hold", "dose=1", "age=0").stdout


def test_the_hold_option_accepts_r_term_names():
    formula = "mpg ~ wt*factor(cyl) + poly(hp, 2) + I(qsec^2) + bs(disp, df = 3) + I(drat/wt) + log(carb)"
    term_by_r_name = {
        "(Intercept)": "(Intercept)",
        "factor(cyl)6": "cyl[6]",
        "poly(hp, 2)1": "hp",
        "poly(hp, 2, raw = TRUE)2": "hp^2",
        "I(QSEC^2)": "qsec^2",
        "bs(disp, df = 3)2": "bs(disp, 3)[2]",
        "I(drat / wt)": "drat/wt",
        "log(carb)": "log(carb)",
        "factor(cyl)8:wt": "wt:cyl[8]",
    }
    hold_arguments = [f"{name}={value}" for value, name in enumerate(term_by_r_name)]
    statistics = run_cli(
        "fit", "--example", "mtcars", "--json", "--formula", formula, "--hold", *hold_arguments
    ).json_output
    assert {entry["term"]: entry["value"] for entry in statistics["held"]} == {
        term: value for value, term in enumerate(term_by_r_name.values())
    }


def test_a_category_gets_its_f_test():
    arguments = ("fit", "--example", "mtcars", "--formula", "mpg ~ factor(cyl)")
    statistics = run_cli(*arguments, "--json").json_output
    (test,) = statistics["term_tests"]
    assert (test["term"], test["df"]) == ("factor(cyl)", [2, 29])
    assert_allclose([test["f"], test["p"]], [statistics["f"], statistics["f_p"]])
    assert "F for factor(cyl)" in run_cli(*arguments).stdout


def iter_reference_cases(shared, name, section):
    """Yield each case in `section` of the reference file `name`, with the arguments that fit its model."""
    reference_directory = shared / "reference"
    for case in json.loads((reference_directory / "expected" / f"{name}.json").read_text(encoding="utf-8"))[
        section
    ]:
        predictors = case.get("predictors") or case["terms"][1:]
        model = ("--response", case["response"], "--predictors", *predictors)
        yield case, ("fit", reference_directory / case["file"], "--json", *model)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_penalised_fits_match_r(shared_directory, method):
    for case, arguments in iter_reference_cases(shared_directory, "shrinkage", method):
        for expected in case["fits"]:
            statistics = run_cli(*arguments, "--method", method, "--penalty", expected["penalty"]).json_output
            assert_allclose(statistics["coefficients"], expected["coefficients"], 6)
            assert_allclose(
                [statistics["rss"], statistics["effective_df"]], [expected["rss"], expected["df"]], 8
            )
            assert (statistics["penalty"], statistics["cross_validated"]) == (expected["penalty"], False)


def test_best_subsets_match_r_and_a_dropped_term_is_0(shared_directory):
    for case, arguments in iter_reference_cases(shared_directory, "shrinkage", "subsets"):
        for expected in case["exhaustive"]:
            statistics = run_cli(*arguments, "--method", "subset", "--size", expected["size"]).json_output
            selected_coefficients = dict(
                zip(["(Intercept)", *expected["predictors"]], expected["coefficients"], strict=True)
            )
            assert_allclose(
                statistics["coefficients"],
                [selected_coefficients.get(term, 0) for term in statistics["terms"]],
                8,
            )
            assert_allclose(statistics["log_likelihood"], expected["size"] + 2 - expected["aic"] / 2, 8)


def test_component_fits_match_r(shared_directory):
    for case, arguments in iter_reference_cases(shared_directory, "shrinkage", "components"):
        for expected in case["fits"] if case["scaling"] == "standardised" else ():
            statistics = run_cli(
                *arguments, "--method", case["method"], "--size", expected["components"]
            ).json_output
            assert_allclose(statistics["coefficients"], expected["coefficients"], 6)
            assert_allclose(statistics["rss"], expected["rss"], 8)


@pytest.mark.parametrize("method", ["ridge", "lasso", "subset", "pcr", "pls"])
def test_a_method_reports_its_own_fit_and_no_invalid_statistic(trial_csv, method):
    statistics = run_cli("fit", trial_csv, "--json", "--method", method).json_output
    assert list(statistics) == list(run_cli("fit", trial_csv, "--json").json_output)
    assert (statistics["method"], statistics["cross_validated"]) == (method, True)
    residuals = ROWS[:, 2] - sm.add_constant(ROWS[:, :2]) @ statistics["coefficients"]
    variance = np.mean(residuals**2)
    assert_allclose(
        [statistics[key] for key in ("rss", "sigma_mle", "r_squared", "log_likelihood")],
        [
            7 * variance,
            variance**0.5,
            1 - variance / ROWS[:, 2].var(),
            -3.5 * np.log(2 * np.pi * np.e * variance),
        ],
    )
    assert {
        statistics[key] for key in ("sigma", "adj_r_squared", "f", "f_p", "aic", "bic", "term_tests")
    } == {None}
    assert {value for key in ("standard_errors", "t", "p", "ci95_lower") for value in statistics[key]} == {
        None
    }
    hyperparameter = "size" if statistics["penalty"] is None else "penalty"
    repeated = run_cli(
        "fit", trial_csv, "--json", "--method", method, f"--{hyperparameter}", statistics[hyperparameter]
    ).json_output
    assert repeated == statistics | {"cross_validated": False}
    text = run_cli("fit", trial_csv, "--method", method).stdout
    assert "do not hold" in text
    assert "std. error" not in text


@pytest.mark.parametrize(
    "text", ["a,b,y\n1,2,3\n2,4,1\n3,6,8\n5,10,9\n", "a,b,c,y\n1,2,7,3\n2,5,1,1\n4,3,3,8\n"]
)
def test_least_squares_points_to_the_methods_which_need_no_warning(write_file, text):
    assert "--method" in run_cli("fit", write_file(text), "--formula", "y ~ .").stderr
    result = run_cli("fit", "data.csv", "--json", "--method", "ridge", "--penalty", 1)
    assert (result.stderr, result.json_output["warnings"]) == ("", [])


@pytest.mark.parametrize("noise", ["laplace", "student-t"])
def test_other_noise_matches_r_under_the_same_keys(shared_directory, noise):
    for case, arguments in iter_reference_cases(shared_directory, "noise", noise.replace("-", "_")):
        df = ["--df", case["df"]] if "df" in case else []
        statistics = run_cli(*arguments, "--noise", noise, *df).json_output
        assert_allclose(statistics["coefficients"], case["coefficients"], 8)
        assert_allclose(
            [statistics["sigma_mle"], statistics["log_likelihood"]],
            [case["scale"], case["log_likelihood"]],
            8,
        )
        assert (statistics["noise"], statistics["noise_df"]) == (noise, case.get("df"))
        assert list(statistics) == list(run_cli(*arguments).json_output)
        assert set(statistics["p"]) == {None}


def test_the_window_opens_with_the_layout_and_the_method_asked_for(monkeypatch):
    opened_states = []
    monkeypatch.setattr("gui.app.run_application", lambda state, *_: opened_states.append(state) or 0)
    assert (
        run_cli("--example", "boston", "--layout", "methods", "--method", "PLS", "--size", 3).exit_code == 0
    )
    (state,) = opened_states
    assert (state.display.layout, state.method.kind, state.method.hyperparameter) == ("Methods", "pls", 3)


def test_render_distinguishes_image_size_from_method_size(trial_csv):
    sizes = ("--size", "1", "--size", "900x500")
    process = run_subprocess(
        "render", trial_csv, "--view", "plane", "--method", "pcr", *sizes, "-o", "out.png"
    )
    assert process.returncode == 0, process.stderr
    assert imread("out.png").shape[:2] == (500, 900)


def test_rows_with_missing_values_are_counted(write_file):
    result = run_cli("fit", write_file("x,y\n1.5,2\n,3\n2,NA\n4,5\n7,6\n"), "--json")
    assert result.json_output["n"] == 3
    assert "2 rows left out" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit", "needs a file"),
        ("fit absent.csv", "absent.csv"),
        ("fit empty.csv", "empty.csv"),
        ("fit header.csv", "rows"),
        ("fit data.csv --example boston", "not both"),
        ("fit --example bostn", "Did you mean “boston”?"),
        ("fit data.csv --response efect", "Did you mean “effect”?"),
        ("fit data.csv --predictors dose agee", "Did you mean “age”?"),
        ("fit data.csv --predictors dose dose", "twice"),
        ("fit data.csv --response age --predictors age", "both the response and a predictor"),
        ("fit --example penguins --response species", "“species” holds text"),
        ("fit data.csv --degree 0", "degree"),
        ("fit data.csv --degree 1000000000", "degree"),
        ("fit data.csv --degree two", "two"),
        ("fit data.csv --type dose=colour", "dose=colour"),
        ("fit data.csv --colour", "--colour"),
        ("fit data.csv --errors hc9", "hc9"),
        ("fit data.csv --lag 2", "--errors newey-west"),
        ("fit data.csv --errors newey-west --lag -1", "integer"),
        ("fit data.csv --hold dose", "TERM=VALUE"),
        ("fit data.csv --hold dose=nan", "not a number"),
        ("fit data.csv --hold dose=1e300", "too far"),
        ("fit data.csv --hold dos=1", "Did you mean “dose”?"),
        ("fit data.csv --hold dose=1 DOSE=2", "twice"),
        ("fit data.csv --method magic", "magic"),
        ("fit data.csv --penalty 1", "ridge or lasso, not ols"),
        ("fit data.csv --method pcr --penalty 1", "ridge or lasso, not pcr"),
        ("fit data.csv --size 1", "subset, pcr or pls, not ols"),
        ("fit data.csv --method lasso --size 1", "subset, pcr or pls, not lasso"),
        ("fit data.csv --method ridge --penalty -1", "0 or more"),
        ("fit data.csv --method ridge --penalty nan", "not a number"),
        ("fit data.csv --method pls --size 3", "at most 2"),
        ("fit data.csv --method subset --size 1.5", "integer"),
        ("fit data.csv --method ridge --noise laplace", "--noise laplace"),
        ("fit data.csv --method ridge --errors hc3", "--errors hc3"),
        ("fit data.csv --method ridge --hold dose=1", "--hold"),
        ("fit data.csv --method ridge --no-intercept", "--no-intercept"),
        ("fit data.csv --method ridge --formula effect~dose-1", "need an intercept"),
        ("--example cars --method pls --size 9", "at most"),
        ("fit data.csv --df 3", "--noise student-t"),
        ("fit data.csv --noise student-t --df 0", "degrees of freedom"),
        ("fit data.csv --noise laplace --errors hc3", "--noise laplace"),
        ("fit data.csv --layout methods", "--layout"),
        ("render data.csv --view window --layout nowhere -o out.png", "Nowhere"),
        ("render data.csv --view plane --size 900 -o out.png", "1280x720"),
        ("render data.csv --view plane", "--output"),
        ("render data.csv --view plane --size 5x5 -o out.png", "5x5"),
        ("render data.csv --view plane -o out.jpg", ".png"),
    ],
)
def test_bad_input_exits_2_with_one_message_that_names_the_cause(trial_csv, write_file, arguments, cause):
    write_file("", "empty.csv")
    write_file("x,y\n", "header.csv")
    result = run_cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert cause in message


def test_fit_imports_no_qt_and_supports_an_ascii_locale(write_file):
    path = write_file("größe,温度\n1.5,2\n3,7\n4,8\n")
    process = run_subprocess("fit", path, PYTHONPROFILEIMPORTTIME="1", PYTHONIOENCODING="ascii")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "numpy" in imported
    assert not imported & {"gui", "PySide6", "shiboken6", "pyqtgraph", "OpenGL"}


@pytest.mark.parametrize("view", ["density", "plane", "residuals", "coefficients", "window"])
def test_render_needs_no_display(trial_csv, view):
    process = run_subprocess("render", trial_csv, "--view", view, "--size", "900x500", "-o", "out.png")
    assert process.returncode == 0, process.stderr
    pixels = imread("out.png")[..., :3]
    assert pixels.shape == (500, 900, 3)
    # Muted text is a bluish grey with a channel range of 0.1, which must not count as colour.
    assert np.mean(np.ptp(pixels, axis=2) > 0.2) > 0.001, "nothing is drawn in colour"


def test_render_prints_nothing_on_success(trial_csv):
    process = run_subprocess("render", trial_csv, "--view", "plane", "-o", "out.png")
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("view", "output", "cause"),
    [("cube", "out.png", "density"), ("plane", "absent/out.png", "could not be written")],
)
def test_render_reports_the_cause_of_a_failure(trial_csv, view, output, cause):
    process = run_subprocess("render", trial_csv, "--view", view, "-o", output)
    assert process.returncode == 2
    assert cause in process.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_window_points_to_fit_and_render():
    process = run_subprocess()
    assert process.returncode == 2
    (message,) = process.stderr.splitlines()
    assert all(fragment in message for fragment in ("no display", "plumbline fit", "plumbline render"))


@pytest.fixture
def saved_document(tmp_path, monkeypatch):
    """The name of a saved document: mpg ~ wt + hp under Laplace noise, with two scenes."""
    monkeypatch.chdir(tmp_path)
    state = create_example_state("mtcars", ModelOptions(noise=Noise("laplace")))
    scenes = Scene(create_example_state("textbook"), "A line", views=("plane",)), Scene(state, "A plane")
    document.save_document(replace(state, scenes=scenes), tmp_path / "talk.plumb")
    return "talk.plumb"


def test_fit_reads_saved_work(saved_document):
    direct = run_cli("fit", "--example", "mtcars", "--noise", "laplace", "--json")
    assert run_cli("fit", saved_document, "--json").json_output == direct.json_output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit talk.plumb --noise gaussian", "--noise"),
        ("fit talk.plumb --hold wt=0 --no-intercept", "--no-intercept and --hold"),
        ("talk.plumb --response hp", "--response"),
        ("render talk.plumb --sheet a -o out.png", "--sheet"),
        ("render talk.plumb --scene 3 -o out.png", "has 2 scenes"),
        ("render talk.plumb --scene 0 -o out.png", "no scene 0"),
        ("render talk.plumb --scene 1 --layout effects -o out.png", "--layout"),
        ("render talk.plumb --view talk -o out.svg", "only be a PDF"),
        ("render talk.plumb --animate fit -o out.png", ".gif"),
        ("render talk.plumb --size 4000x4000 -o out.gif", "1920"),
        ("render --example mtcars --view talk -o out.pdf", "no scenes"),
        ("render --example mtcars --scene 1 -o out.png", ".plumb"),
        ("--example mtcars --present", ".plumb"),
        ("fit absent.plumb", "absent.plumb"),
    ],
)
def test_options_that_conflict_with_a_document_are_rejected(saved_document, tmp_path, arguments, cause):
    result = run_cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not list(tmp_path.glob("out.*"))


def test_the_window_is_told_to_present(saved_document, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "gui.app.run_application", lambda start, *arguments: calls.append((start[0].name, *arguments)) or 0
    )
    assert run_cli(saved_document, "--present", "--theme", "dark").exit_code == 0
    assert calls == [(saved_document, None, "dark", True)]


def test_render_draws_a_scene_a_view_of_one_and_the_talk(saved_document, tmp_path):
    for arguments in (
        "--scene 1 -o scene.svg",
        "--scene 1 --view density -o view.SVG",
        "--view talk -o all.pdf",
    ):
        process = run_subprocess("render", saved_document, *arguments.split())
        assert (process.returncode, process.stderr) == (0, "")
    scene, view = ((tmp_path / name).read_text(encoding="utf-8") for name in ("scene.svg", "view.SVG"))
    assert "A line" in scene and "Conditional density" not in scene
    assert "Conditional density" in view and "mpg" not in view
    assert len(pypdfium2.PdfDocument((tmp_path / "all.pdf").read_bytes())) == 2


def test_export_writes_the_table_and_a_script_with_its_data(tmp_path, capsys):
    from main import main

    assert main(["export", "--example", "mtcars", "-o", str(tmp_path / "fit.csv")]) == 0
    lines = (tmp_path / "fit.csv").read_text("utf-8-sig").splitlines()
    assert float(lines[2].split(",")[1]) == pytest.approx(-3.87783074)
    assert main(["export", "--example", "mtcars", "-o", str(tmp_path / "fit.py")]) == 0
    assert "The script's data is in" in capsys.readouterr().err
    assert main(["export", "--example", "mtcars", "-o", str(tmp_path / "fit.doc")]) == 2


def test_an_internal_error_prints_one_line_and_no_traceback(monkeypatch, capsys):
    monkeypatch.setattr(main, "create_example_state", lambda *_: 1 / 0)
    assert main.main(["fit", "--example", "cars"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "ZeroDivisionError" in line


@pytest.mark.parametrize("command", [["fit"], ["export", "-o", "table.csv"], ["export", "-o", "copy.plumb"]])
def test_fit_and_export_import_nothing_from_gui(command, tmp_path):
    project = Path(__file__).parents[1]
    arguments = [*command, str(project / "tests" / "samples" / "format-1.plumb")]
    code = "import sys, main; sys.exit(main.main(sys.argv[1:]) or 'gui' in sys.modules)"
    environment = {**os.environ, "PYTHONPATH": str(project)}
    result = subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, env=environment)
    assert result.returncode == 0
