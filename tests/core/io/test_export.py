"""Tables, equations and rows, read back as other programs would read them."""

import csv
import io
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sklearn.linear_model import QuantileRegressor, Ridge

import resources
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import Noise
from core.estimators.methods.method import Method, MethodKind
from core.io.export.formats import ExportContent, ExportFormat
from core.io.export.markup import escape_latex, replace_control_characters
from core.io.export.writer import (
    build_export_preview_text_and_note,
    format_export_for_clipboard,
    write_export,
)
from core.model.spec import Model
from core.util.errors import Cancelled, InputError
from core.workspace.changes import with_edited_cells, with_rows_deleted, with_rows_excluded
from core.workspace.initial_state import (
    ModelOptions,
    create_empty_point_drawing_state,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.state import DataOrigin, DataSource, Parameters, State

CARS = pd.read_csv(resources.RESOURCE_DIRECTORY / "data" / "mtcars.csv")
SPECIAL_NAMES = [
    "=cmd()",
    "<b>x",
    "a_b%",
    '"); quit("',
    "a\nb",
    "c\\",
    "d\\|e",
    "体重",
    "\0@x",
    "[a](b)",
    "$x$",
    "&lt;",
]
GUESS = Parameters({"(Intercept)": Fraction(30), "wt": Fraction(-4)}, 3.0)


def build_cars_state(formula="mpg ~ wt + hp", **options):
    return create_example_state("mtcars", ModelOptions(formula=formula, **options))


def export_frame(state, content=ExportContent.TABLE, use_guess=False):
    return pd.read_csv(io.StringIO(format_export_for_clipboard(state, content, ExportFormat.CSV, use_guess)))


def build_state(model, *columns, title="trial"):
    return State(DataSource(Table(title, columns), DataOrigin.PASTED, title), model)


def test_the_table_matches_statsmodels():
    table = export_frame(
        build_cars_state(covariance_options=CovarianceOptions(CovarianceKind.HC3), weights="qsec")
    )
    fit = smf.wls("mpg ~ wt + hp", CARS, weights=CARS.qsec).fit(cov_type="HC3", use_t=True)
    expected = np.column_stack([fit.params, fit.bse, fit.conf_int(), fit.tvalues, fit.pvalues])
    np.testing.assert_allclose(table.iloc[:, 1:7], expected, 1e-9)
    assert table.columns[2] == "Standard error, HC3"


def test_it_is_the_best_fit_given_the_locks_unless_the_guess_is_asked_for():
    state = replace(build_cars_state("mpg ~ wt"), guess=GUESS)
    assert export_frame(state).Estimate.tolist() == pytest.approx(np.polyfit(CARS.wt, CARS.mpg, 1)[::-1])
    assert export_frame(state, use_guess=True).Guess.tolist() == [30, -4]
    locked = replace(state, locks=frozenset(["wt"]))
    intercept = (CARS.mpg + 4 * CARS.wt).mean()
    assert export_frame(locked).Estimate.tolist() == pytest.approx([intercept, -4])
    assert export_frame(locked).Note[1].startswith("held")
    assert export_frame(locked, ExportContent.DATA)["Fitted mpg (best fit)"].tolist() == pytest.approx(
        intercept - 4 * CARS.wt
    )
    assert export_frame(state, ExportContent.DATA, True)["Fitted mpg (guess)"].tolist() == pytest.approx(
        30 - 4 * CARS.wt
    )
    assert r"&= 30 - 4\,\text{wt}" in format_export_for_clipboard(
        state, ExportContent.EQUATION, ExportFormat.LATEX, True
    )


def test_statistics_that_do_not_apply_are_omitted():
    X = CARS[["wt", "hp"]]
    ridge = build_cars_state(method=Method(MethodKind.RIDGE, 5))
    slopes = Ridge(5).fit(X / X.std(ddof=0), CARS.mpg).coef_ / X.std(ddof=0)
    assert export_frame(ridge).columns.tolist() == ["Term", "Estimate, ridge with λ = 5", "Note"]
    assert export_frame(ridge).iloc[1:, 1].tolist() == pytest.approx(slopes.tolist())
    assert "AIC" not in format_export_for_clipboard(ridge, ExportContent.TABLE, ExportFormat.MARKDOWN, False)
    laplace = build_cars_state(noise=Noise("laplace"), fixed_values=(("hp", -0.05),))
    median_fit = QuantileRegressor(alpha=0).fit(X[["wt"]], CARS.mpg + 0.05 * CARS.hp)
    assert export_frame(laplace).iloc[:, 1].tolist() == pytest.approx(
        [median_fit.intercept_, *median_fit.coef_, -0.05]
    )
    assert "R²" not in format_export_for_clipboard(laplace, ExportContent.TABLE, ExportFormat.MARKDOWN, False)


def test_a_latex_table_has_the_same_numbers_rounded():
    source = format_export_for_clipboard(build_cars_state(), ExportContent.TABLE, ExportFormat.LATEX, False)
    assert r"wt & $-3.878$ & $0.6327$ & $-5.172$ & $-2.584$ & $-6.129$ & $1.1 \times 10^{-6}$ \\" in source
    assert source.isascii()


def test_the_equation_formats_each_kind_of_term():
    text = format_export_for_clipboard(
        build_cars_state("log(mpg) ~ I(1/(wt + 1)) + factor(am):poly(hp, 2, raw = TRUE)"),
        ExportContent.EQUATION,
        ExportFormat.LATEX,
        False,
    )
    assert r"\widehat{\log(\text{mpg})}" in text
    assert r"\frac{1}{\text{wt} + 1}" in text
    assert r"\text{hp}^{2} \cdot [\text{am} = \text{1}]" in text


def test_the_equation_has_enough_digits_for_raw_years():
    year = np.arange(1990.0, 2021)
    y = np.sin(year / 6)
    state = build_state(Model.from_columns("y", ["year"], 4), Column("y", y), Column("year", year))
    text = format_export_for_clipboard(state, ExportContent.EQUATION, ExportFormat.LATEX, False).split(
        r"\widehat"
    )[1]
    matches = re.findall(r"(-?) ?(\d+\.\d+)(?: \\times 10\^\{(-?\d+)\})?", text)
    betas = [Fraction(f"{sign}{digits}e{power or 0}") for sign, digits, power in matches]
    fitted = [float(sum(beta * int(x) ** k for k, beta in enumerate(betas))) for x in year]
    assert fitted == pytest.approx(np.polynomial.Polynomial.fit(year, y, 4)(year), abs=2e-3)


def test_omitted_rows_have_a_reason():
    state = with_edited_cells(
        with_edited_cells(build_cars_state("log(mpg) ~ wt", weights="hp"), 2, {"wt": np.nan}), 3, {"hp": 0.0}
    )
    rows = export_frame(with_rows_deleted(with_rows_excluded(state, [0]), [1]), ExportContent.DATA)
    assert rows.Row.tolist() == [1, *range(3, 33)]
    assert rows["Left out"].fillna("").tolist() == ["excluded", "missing wt", "weight of 0", *[""] * 28]
    fit = smf.wls("np.log(mpg) ~ wt", CARS[4:], weights=CARS.hp[4:]).fit()
    expected = np.vstack([np.full((3, 2), np.nan), np.column_stack([fit.fittedvalues, fit.resid])])
    np.testing.assert_allclose(rows[["Fitted log(mpg) (best fit)", "Residual (best fit)"]], expected, 1e-9)


def test_many_rows_are_written_in_chunks_and_can_be_cancelled(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 60_000))
    state = with_rows_excluded(
        build_state(Model.from_columns("y", ["x"]), Column("x", x), Column("y", y)), [40_000]
    )
    path, progress_values = tmp_path / "rows.csv", []
    write_export(state, path, "data", progress=progress_values.append)
    rows, original_bytes = pd.read_csv(path), path.read_bytes()
    assert (rows.y == y).all()
    assert rows["Left out"].dropna().to_dict() == {40_000: "excluded"}
    line = np.polyfit(np.delete(x, 40_000), np.delete(y, 40_000), 1)
    np.testing.assert_allclose(rows.iloc[:, 3].dropna(), np.delete(np.polyval(line, x), 40_000), atol=1e-12)

    def cancel(fraction):
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        write_export(state, path, "data", progress=cancel)
    assert [file_path.read_bytes() for file_path in tmp_path.iterdir()] == [original_bytes]
    assert build_export_preview_text_and_note(state, ExportContent.DATA, ExportFormat.CSV, False)[
        1
    ].startswith("The first 50 of 60,000 rows.")


def test_export_errors_name_the_cause(tmp_path):
    input_path = tmp_path / "own.csv"
    input_path.write_text("x,y\n1,2\n2,3\n3,5\n")
    (tmp_path / "link.csv").symlink_to(input_path)
    state = create_state_from_table(read_table_file(input_path), input_path)
    for name, content_name, message in (
        ("own.csv", "data", "one of your input files"),
        ("link.csv", None, "one of your input files"),
        ("out.xlsx", None, r"end in \.csv, \.md, \.tex, \.py or \.R"),
        ("out.md", "equation", r"end in \.tex for the equation"),
        ("none/out.md", None, "could not be written"),
        ("none/out.py", None, "could not be written"),
    ):
        with pytest.raises(InputError, match=message):
            write_export(state, tmp_path / name, content_name)
    with pytest.raises(InputError, match="no fit to export"):
        write_export(create_empty_point_drawing_state(), tmp_path / "out.md")
    assert input_path.read_text(encoding="utf-8") == "x,y\n1,2\n2,3\n3,5\n"
    assert len(list(tmp_path.iterdir())) == 2


name_fragments = st.one_of(
    st.sampled_from([*SPECIAL_NAMES, *"=+-@\t\r|`*_~{}%#"]), st.text(st.characters(codec="utf-8"), max_size=3)
)
names = st.lists(name_fragments, min_size=1, max_size=3).map("".join).map(str.strip).filter(bool)


@st.composite
def special_name_states(draw):
    y, x, g = draw(st.lists(names, min_size=3, max_size=3, unique_by=str.casefold))
    levels, rng = tuple(draw(st.lists(names, min_size=2, max_size=2, unique=True))), np.random.default_rng(0)
    columns = [Column(y, rng.normal(size=8) - 9), Column(x, rng.normal(size=8))]
    columns.append(Column(g, np.arange(8) % 2.0, ColumnKind.CATEGORY, levels))
    return build_state(Model.from_columns(y, [x, g]), *columns, title=draw(names))


@given(special_name_states())
def test_a_spreadsheet_finds_no_formula_and_keeps_negative_numbers(state):
    def export_cells(content):
        return list(
            csv.reader(
                io.StringIO(format_export_for_clipboard(state, content, ExportFormat.CSV, False), newline="")
            )
        )

    table, data = export_cells(ExportContent.TABLE), export_cells(ExportContent.DATA)
    assert len(data) == 9
    assert {*map(len, table)} == {12}
    assert {*map(len, data)} == {7}
    for text in (*(row[0] for row in table), *data[0], *(row[3] for row in data)):
        assert not re.match(r'[\s\0"]*[-=+@]', text)
    assert float(table[1][1]) < 0
    assert [float(row[1]) for row in data[1:]] == state.source.data.columns[0].values.tolist()


@given(special_name_states())
def test_markdown_renders_names_as_they_are(state):
    tokens = MarkdownIt("js-default", {"html": True}).parse(
        format_export_for_clipboard(state, ExportContent.TABLE, ExportFormat.MARKDOWN, False)
    )
    inline_tokens = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline_tokens for child in children} <= {"text"}
    texts = ["".join(child.content for child in children) for children in inline_tokens]
    assert replace_control_characters(state.model.predictor_names[0]).strip() in texts
    assert replace_control_characters(state.source.title) in texts[-1]
    assert sum(token.type == "paragraph_open" for token in tokens) == 1


@given(names)
@example(r"\input{x}^^5c%")
def test_escaped_latex_has_only_commands_that_print_a_character(name):
    allowed_pattern = (
        r"\\ensuremath\{(\\[a-zA-Z]+|[-'])\}|\\text[a-z]+\{(\d|\\char34)?\}|\\[#$%&_{}]|\{[][*]?\}"
    )
    assert not re.search(r"[][\\{}$&#^_%~<>|\"\n\r]", re.sub(allowed_pattern, "", escape_latex(name)))


@given(special_name_states())
def test_names_reach_latex_escaped_or_in_comments(state):
    x = escape_latex(state.model.predictor_names[0])
    table = format_export_for_clipboard(state, ExportContent.TABLE, ExportFormat.LATEX, False)
    assert f"    {x} & " in table
    assert rf"\caption{{{escape_latex(state.source.title)}: " in table
    preamble, _, equation = format_export_for_clipboard(
        state, ExportContent.EQUATION, ExportFormat.LATEX, False
    ).partition("\n\\begin{")
    assert all(line.startswith("% ") for line in preamble.splitlines())
    assert rf"\text{{{x}}}" in equation.replace(r"}\penalty100\text{", "")
