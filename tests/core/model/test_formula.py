"""The formula language, against patsy, explicit matrices and figures measured in R."""

import mpmath
import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import core
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.ols import fit_design
from core.model import editing
from core.model.collation import argsort_levels
from core.model.derived import CALENDAR_LEVELS, SHIFT_FUNCTIONS, build_derived_column_reference
from core.model.expression import (
    FUNCTIONS,
    BinaryOperation,
    ColumnReference,
    Constant,
    FunctionCall,
    format_expression,
    iter_column_names,
)
from core.model.formula import parse_expression, parse_formula
from core.model.rows import build_design_from_usable_rows
from core.model.spec import Model
from core.model.terms import Factor, GaussianRbf, Polynomial, Spline
from core.model.tokens import FormulaError
from core.workspace.initial_state import ModelOptions
from tests.core.support import assert_allclose, assert_same_fit, fit_exactly, generate_data, run_cli, seeds

ROW_COUNT = 60
rng = np.random.default_rng(0)
x, z, y = rng.uniform(1, 5, ROW_COUNT), rng.normal(size=ROW_COUNT), rng.gamma(9, size=ROW_COUNT)
a, b = np.arange(ROW_COUNT) % 3.0, rng.integers(0, 2, ROW_COUNT) * 1.0
gaps = np.where(np.arange(ROW_COUNT) % 7, rng.normal(size=ROW_COUNT), np.nan)
one, (a0, a1, a2), (b0, b1) = np.ones(ROW_COUNT), np.equal.outer([0, 1, 2], a), np.equal.outer([0, 1], b)


def build_table(**columns):
    return Table("table", tuple(Column(name, np.array(values, float)) for name, values in columns.items()))


TABLE = Table(
    "table",
    (
        *build_table(y=y, x=x, z=z, gaps=gaps).columns,
        Column("a", a, ColumnKind.CATEGORY, ("p", "q", "r")),
        Column("b", b, ColumnKind.CATEGORY, ("false", "true")),
    ),
)


def fit_formula(formula, table=TABLE, weights=None):
    return fit_design(
        build_design_from_usable_rows(
            table, ModelOptions(formula=formula, weights=weights).build_model(table)
        )
    )


def capture_formula_error(formula, table=TABLE):
    with pytest.raises(FormulaError) as caught:
        parse_formula(formula, table)
    return caught.value


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("1", [one]),
        ("x*z", [one, x, z, x * z]),
        ("z:x + x", [one, x, x * z]),
        ("x^2", [one, x]),
        ("(x + z + b)^2 - x:z", [one, x, z, b1, x * b1, z * b1]),
        ("0 + x", [x]),
        ("x - 1", [x]),
        ("x + 0", [x]),
        ("x + -1", [x]),
        ("x - 1 - 0", [one, x]),
        ("0 + x - (z - 1)", [one, x]),
        (". - gaps - a", [one, x, z, b1]),
        ("a*b", [one, a1, a2, b1, a1 * b1, a2 * b1]),
        ("a + b - 1", [a0, a1, a2, b1]),
        ("a/x", [one, a1, a2, a0 * x, a1 * x, a2 * x]),
        ("a + a:b", [one, a1, a2, a0 * b1, a1 * b1, a2 * b1]),
        ("x + x:b - 1", [x, x * b0, x * b1]),
        ("z:b + x:a + x - 1", [x, z * b0, z * b1, x * a1, x * a2]),
        ('relevel(a, ref = "r")', [one, a0, a1]),
        ('relevel(factor(a), "r") - 1', [a2, a0, a1]),
        ('relevel(as.factor(b), ref = "TRUE")', [one, b0]),
        ("poly(x, 3)", [one, x, x**2, x**3]),
        ("poly(x, 2) + b - 1", [x, x**2, b0, b1]),
        ("poly(x, 2, raw = TRUE):z", [one, x * z, x**2 * z]),
        ("poly(x, degree = 2)*z", [one, x, x**2, z, x * z, x**2 * z]),
        ("I(-x^2) + I(x^-1) + I(2^-z^2)", [one, -(x**2), 1 / x, 2 ** -(z**2)]),
        ("I(z/x*2) + I(z - x - 1)", [one, z / x * 2, z - x - 1]),
        ("log(x, 2) + sqrt(`x`):exp('z')", [one, np.log2(x), np.sqrt(x) * np.exp(z)]),
        ("log(x, base = 3) + sin(pi*x)", [one, np.log(x) / np.log(3), np.sin(np.pi * x)]),
    ],
)
def test_a_formula_makes_these_columns_in_this_order(terms, columns):
    rows = ~np.isnan(gaps) if "gaps" in terms else slice(None)
    fit, X = fit_formula(f"y ~ {terms}"), np.column_stack(columns).astype(float)[rows]
    kept = [j for j in range(X.shape[1]) if np.linalg.matrix_rank(X[:, : j + 1]) > j]
    expected = sm.OLS(y[rows], X[:, kept]).fit()
    assert (len(fit.terms), fit.rank) == (len(columns), len(kept))
    assert_allclose(fit.coefficients[kept], expected.params)
    assert_allclose([fit.rss, fit.log_likelihood], [expected.ssr, expected.llf])


term_expressions = st.recursive(
    st.sampled_from(["x", "z", "u", "v"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+*:"), inner),
    max_leaves=6,
)


@given(term_expressions, term_expressions)
def test_terms_multiply_out_as_in_patsy(added, removed):
    formula = f"y ~ {added} - {removed}"
    model = parse_formula(formula, build_table(y=y, x=x, z=z, u=x, v=z))
    patsy_terms = patsy.ModelDesc.from_formula(formula).rhs_termlist[1:]
    assert {frozenset(v.expression.column for v in term) for term in model.terms} == {
        frozenset(factor.code for factor in term.factors) for term in patsy_terms
    }


# Measured with lm in R 4.6.1: rows, rank, RSS and the last coefficient.
@pytest.mark.parametrize(
    ("example", "formula", "expected"),
    [
        (
            "mtcars",
            "mpg ~ wt*hp + poly(disp, 2) + log(qsec) + factor(cyl)",
            [32, 9, 119.552511013, 0.0193298936377],
        ),
        ("mtcars", "log(mpg) ~ .", [32, 11, 0.303617342324, -0.0201174021022]),
        ("mtcars", "mpg ~ bs(hp, df = 6)", [32, 7, 261.821037063, -14.3683519885]),
        ("mtcars", "mpg ~ bs(carb, df = 5, degree = 1)", [32, 5, 640.021848739, -8.65462184874]),
        ("mtcars", "mpg ~ bs(cyl, df = 3, degree = 1) + wt", [32, 4, 183.058647668, -3.20561325619]),
        ("penguins", "body_mass_g ~ . - sex", [333, 9, 31618802.663, -56.6569596378]),
        (
            "penguins",
            "body_mass_g ~ sex + bs(bill_length_mm, df = 6)",
            [333, 8, 113044215.238, 2387.15392009],
        ),
        ("penguins", "body_mass_g ~ species/sex - 1", [333, 6, 31302628.2847, 805.094686263]),
    ],
)
def test_results_match_r(example, formula, expected):
    fit = run_cli("fit", "--example", example, "--json", "--formula", formula).json_output
    assert_allclose([fit["n"], fit["rank"], fit["rss"], fit["coefficients"][-1]], expected, 9)


def test_levels_are_in_the_order_of_an_english_locale():
    # As R 4.6.1 sorts them.
    expected = ["_x", "<5", ">5", "10", "9", "a", "A", "a b", "a-c", "ab", "e", "é", "f", "ob", "Øl", "Z"]
    names = sorted(expected)
    assert [names[i] for i in argsort_levels(names)] == expected
    assert argsort_levels(["10", "9", "-1"]) == [2, 1, 0]


def test_the_baseline_is_the_first_level_in_that_order():
    table = Table("table", (Column("y", y), Column("g", a, ColumnKind.CATEGORY, ("Zoo", "ant", "Éclair"))))
    fit = fit_formula("y ~ g", table)
    assert fit.terms[1:] == ("g[Éclair]", "g[Zoo]")
    assert_allclose(
        fit.coefficients, [y[a1].mean(), y[a2].mean() - y[a1].mean(), y[a0].mean() - y[a1].mean()]
    )


def test_names_say_what_is_multiplied_and_raised():
    assert fit_formula("y ~ I((-x)^2) + I(x + 1):z").terms[1:] == ("(-x)^2", "(x + 1):z")


def test_a_dot_leaves_out_what_the_response_is_made_from():
    assert parse_formula("log(y/x) ~ .", TABLE).predictor_names == ("z", "gaps", "a", "b")


def test_a_removed_column_with_gaps_stays_in_the_formula_and_is_reported():
    assert parse_formula("y ~ . - gaps - a", TABLE).formula == "y ~ x + z + b - gaps"
    assert fit_formula("y ~ x - gaps").design.omitted_rows_note == "9 rows left out: 9 with no gaps."


@pytest.mark.parametrize(
    ("formula", "excerpt", "reason"),
    [
        ("y ~ x + zz", "zz", "Did you mean “z”"),
        ("y ~ x z", "z", "joined by +"),
        ("y ~ (x + z", "", "“)” is expected"),
        ("~ x", "~", "response goes before"),
        ("y ~ x + `z", "`", "never closed"),
        ("y ~ 2*x", "2", "inside I()"),
        ("y ~ 1*x", "*", "a term on each side"),
        ("y ~ x + y", "y", "the response"),
        ("y ~ x:I(x)", "I", "two ways"),
        ("y ~ poly(x, 2.5)", "2.5", "integer"),
        ("y ~ poly(x, 2) - 1", "poly", "Without an intercept"),
        ("y ~ poly(x, 2) + poly(x, 2):a", "poly", "Without a in"),
        ("y ~ z:x + z:a + z:a:poly(y, 2)", "poly", "Without z in"),
        ("y ~ bs(x, knots = c(2, 3))", "knots", "give df"),
        ('y ~ relevel(a, ref = "s")', '"s"', "It has p, q and r"),
        ("y ~ scale(x)", "scale", "not supported"),
        ("y ~ x + offset(z)", "offset", "Subtract it"),
        ("y ~ I(x > 2)", ">", "Comparisons"),
        ("y ~ a %in% b", "%", "write a/b"),
        ("y ~ I(x*1e999)", "1e999", "too large"),
        ("y ~ system('ls')", "system", "is not one of"),
    ],
)
def test_an_error_gives_its_position(formula, excerpt, reason):
    error = capture_formula_error(formula)
    assert formula[error.start : error.end] == excerpt
    assert reason in error.reason
    assert str(error).splitlines()[-1].index("^") == error.start + 2


def test_rows_outside_a_domain_are_counted():
    with pytest.raises(core.InputError, match=f"log.z. has no finite value in {(z <= 0).sum()} rows"):
        fit_formula("y ~ log(z)")


WIDE_TABLE = build_table(y=y, **{f"x{j}": x for j in range(5_000)})


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ("(.)^20", "more than 10,000 terms"),
        (". + " * 1_000 + ".", "too many steps"),
        ("(" * 5_000, "nested"),
        ("I(" + "-" * 5_000, "nested"),
        ("I(" + "x1 + " * 5_000, "100 operands"),
        (":".join(f"x{j}" for j in range(50)), "40 variables"),
        ("q" * 190_000, "qqq…”"),
    ],
    ids=lambda text: text[:12],
)
def test_oversized_formulas_are_rejected(terms, reason):
    assert reason in capture_formula_error(f"y ~ {terms}", WIDE_TABLE).reason


def test_a_dot_on_thousands_of_columns():
    model = parse_formula("y ~ .", WIDE_TABLE)
    assert len(model.terms) == 5_000
    assert parse_formula(model.formula, WIDE_TABLE) == model


TOKENS = 'x z a b gaps y . + - * / : ^ ( ) ( ) , = ~ 0 1 2 I( log( poly( bs( bumps( factor( relevel( df "q" `'
TOKENS += " lag( diff( month( year( k"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(TOKENS.split()) | st.text(max_size=2), max_size=8))
def test_any_text_gives_a_model_or_an_input_error(tokens):
    try:
        model = parse_formula("y ~ " + " ".join(tokens), TABLE)
        assert fit_design(build_design_from_usable_rows(TABLE, model)).n <= ROW_COUNT
    except core.InputError as error:
        assert str(error)


special_names = st.sampled_from(
    [
        "=cmd()",
        "<b>x",
        "a b",
        "`",
        "\\",
        '"',
        "a\nb",
        ".",
        "1",
        "-",
        "~",
        "pi",
        "I",
        "lag",
        "month",
        "poly",
        "x²",
        "“q”",
        "−",
    ]
)
texts = special_names | st.text(min_size=1, max_size=5).filter(lambda name: name == name.strip())


@st.composite
def draw_table_and_model(draw):
    names = draw(st.lists(texts, min_size=3, max_size=5, unique_by=str.casefold))
    levels = tuple(draw(st.lists(texts, min_size=3, max_size=3, unique=True)))
    response, category, *numbers = names
    columns = (
        Column(category, a, ColumnKind.CATEGORY, levels),
        *(Column(n, x) for n in (response, *numbers)),
    )
    columns += (Column("the date", np.arange(ROW_COUNT) * 40.0, ColumnKind.DATE),)
    dates = {f: build_derived_column_reference(f, ColumnReference("the date")) for f in CALENDAR_LEVELS}

    def build_shift(function, argument, lag):
        return (
            build_derived_column_reference(function, argument, lag)
            if any(iter_column_names(argument))
            else argument
        )

    values = st.recursive(
        st.sampled_from([*map(ColumnReference, numbers), dates["year"]])
        | st.floats(0, 1e300).map(abs).map(Constant),
        lambda inner: (
            st.builds(FunctionCall, st.sampled_from(list(FUNCTIONS)), inner)
            | st.builds(BinaryOperation, st.sampled_from("+-*/^"), inner, inner)
            | st.builds(build_shift, st.sampled_from(SHIFT_FUNCTIONS), inner, st.integers(1, 3))
        ),
        max_leaves=5,
    ).map(lambda value: value if any(iter_column_names(value)) else ColumnReference(numbers[0]))
    variables = st.one_of(
        st.builds(Polynomial, values, st.integers(1, 3)),
        st.builds(Spline, values, st.integers(5, 9), st.integers(1, 5)),
        st.builds(GaussianRbf, values, st.integers(2, 9)),
        st.builds(Factor, st.just(ColumnReference(category)), st.sampled_from([None, *levels])),
        st.builds(Factor, st.sampled_from(list(dates.values()))),
    )
    pool = st.sampled_from(draw(st.lists(variables, min_size=1, max_size=4)))
    terms = draw(st.lists(st.lists(pool, min_size=1, max_size=3, unique=True).map(tuple), max_size=5))
    outcome = draw(st.sampled_from(editing.list_column_transforms(columns[1]))).build_expression(response)
    return Table("table", columns), editing.with_terms(Model(outcome, (), draw(st.booleans())), terms)


@settings(max_examples=150)
@given(draw_table_and_model())
def test_a_model_round_trips_through_its_formula(table_and_model):
    table, model = table_and_model
    assert parse_formula(model.formula, table) == model
    assert parse_expression(format_expression(model.outcome, quote=True), table) == model.outcome


@pytest.mark.parametrize(("start", "step"), [(1950, 1), (1.7e9, 3_600)], ids=["years", "seconds"])
@pytest.mark.parametrize(
    ("terms", "powers"),
    [
        ("s*t", [(1, 0), (0, 1), (1, 1)]),
        ("s + I(s^2) + I(s^3) + t + s:t", [(1, 0), (2, 0), (3, 0), (0, 1), (1, 1)]),
        ("poly(s, 2)*poly(t, 2)", [(1, 0), (2, 0), (0, 1), (0, 2), (1, 1), (2, 1), (1, 2), (2, 2)]),
    ],
)
def test_products_of_raw_times_keep_their_precision(start, step, terms, powers):
    s, t = start + step * np.arange(ROW_COUNT), start + step * (np.arange(ROW_COUNT) * 17 % 41)
    with mpmath.workdps(400):
        X = mpmath.matrix(
            [[int(u) ** i * int(v) ** j for i, j in [(0, 0), *powers]] for u, v in zip(s, t, strict=True)]
        )
        inverse, response = (X.T * X) ** -1, mpmath.matrix(y.tolist())
        beta = inverse * (X.T * response)
        sigma = mpmath.norm(response - X * beta) / mpmath.sqrt(ROW_COUNT - X.cols)
        errors = [float(sigma * mpmath.sqrt(inverse[j, j])) for j in range(X.cols)]
    fit = fit_formula(f"y ~ {terms}", build_table(y=y, s=s, t=t))
    assert_allclose(fit.coefficients, [*map(float, beta)], 12)
    assert_allclose(fit.standard_errors, errors, 11)


@settings(max_examples=20)
@given(seeds, st.sampled_from([0, 1.7e9]), st.sampled_from([1, 8]))
def test_weighted_fits_are_exact(seed, offset, max_exponent):
    X, y = generate_data(seed, predictor_count=2)
    X, sqrt_weights = (
        X + offset,
        2.0 ** np.random.default_rng(seed).integers(-max_exponent, max_exponent, len(y)),
    )
    exact = fit_exactly(
        np.column_stack([sqrt_weights, X * sqrt_weights[:, np.newaxis]]), y * sqrt_weights, intercept=False
    )
    assert_same_fit(
        fit_formula("y ~ u + v", build_table(y=y, u=X[:, 0], v=X[:, 1], w=sqrt_weights**2), "w"), exact, 10
    )


def test_rows_of_weight_zero_do_not_count():
    data = pd.DataFrame({"y": y, "x": x, "w": a})
    fit, used = fit_formula("y ~ x", build_table(**data), "w"), data[data.w > 0]
    expected = sm.WLS(used.y, sm.add_constant(used.x), used.w).fit()
    assert_allclose(
        [fit.n, *fit.standard_errors, fit.log_likelihood, fit.r_squared, fit.f],
        [expected.nobs, *expected.bse, expected.llf, expected.rsquared, expected.fvalue],
    )


@pytest.mark.parametrize("row_count", [10, 500])
def test_an_extreme_row_does_not_make_two_columns_collinear(row_count):
    X, y = generate_data(row_count=row_count, predictor_count=2)
    X[3] = 1e12
    fit, exact = core.ols(X, y), fit_exactly(X, y)
    assert_allclose(fit.coefficients, exact.coefficients, 12)
    assert_allclose(fit.standard_errors, exact.standard_errors, 4)


@pytest.mark.parametrize("extreme_value", [1e9, 1e12])
@pytest.mark.parametrize("row_count", [30, 5_000])
def test_an_extreme_row_hides_no_linear_dependence(row_count, extreme_value):
    X, y = generate_data(row_count=row_count, predictor_count=2)
    X = np.rint(100 * X)
    X[3] = extreme_value
    assert core.ols(np.column_stack([X, X[:, 0] - X[:, 1]]), y).dependent == {"x3": ("x1", "x2")}
    assert core.ols(np.column_stack([X, 3 * X[:, 0]]), y).dependent == {"x3": ("x1",)}


@pytest.mark.parametrize(("unit", "word"), [(1e170, "large"), (1e-170, "small")])
def test_an_rss_beyond_float64_is_warned_of(unit, word):
    fit = core.ols(x, y * unit)
    assert f"“y” is so {word}" in fit.warnings[0]
    assert_allclose(fit.sigma / unit, core.ols(x, y).sigma)


@pytest.mark.parametrize("degree", [1.5, 2.0, "2", None])
def test_a_degree_must_be_an_integer(degree):
    with pytest.raises(core.InputError, match="integer"):
        core.ols(x, y, degree=degree)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [2.0**500, 2.0**-500])
def test_extreme_weights_on_an_extreme_response_change_only_the_units(scale):
    fit = fit_formula("y ~ x", build_table(y=y * scale, x=x, w=x * scale), "w")
    expected = sm.WLS(y, sm.add_constant(x), x).fit()
    assert_allclose(fit.coefficients / scale, expected.params)
    assert_allclose(fit.standard_errors / scale, expected.bse)


def test_coefficients_beyond_float64_are_rejected():
    with pytest.raises(core.InputError, match="orders of magnitude"):
        fit_formula("y ~ bs(x, df = 5)", build_table(y=y * 1e150, x=np.append(x[1:] * 1e-150, 7)))


def test_a_reference_level_may_contain_a_minus_sign():
    group = Column("g", np.array([0.0, 1, 0, 1]), ColumnKind.CATEGORY, ("+", "−"))
    table = Table("t", (group, Column("y", np.array([1.0, 2, 3, 5]))))
    assert parse_formula('y ~ relevel(g, ref = "−")', table).terms == ((Factor(ColumnReference("g"), "−"),),)
