"""Data-generating processes. In each, the true coefficient of x is `TRUE_SLOPE`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadResult
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.workspace.initial_state import ModelOptions, create_state_from_table

TRUE_SLOPE = 0.5
CORRECT, DEVELOPMENT, HELD_OUT = "Correct models", "Used to set the thresholds", "Held out"


@dataclass(frozen=True)
class Scenario:
    name: str
    category: str
    # Returns x, the noise, and the table's other columns. y is TRUE_SLOPE · x plus that noise.
    generate: Callable
    formula: str = "y ~ x"
    errors: CovarianceKind = CovarianceKind.CLASSICAL

    def create_state(self, rng, row_count):
        x, noise, *other_columns = self.generate(rng, row_count)
        columns = (*other_columns, Column("x", x), Column("y", TRUE_SLOPE * x + noise))
        options = ModelOptions(formula=self.formula, covariance_options=CovarianceOptions(self.errors))
        return create_state_from_table(
            ReadResult(Table("data", columns), DEFAULT_READ_OPTIONS), None, options
        )


def make_category(name, codes):
    return Column(name, codes.astype(float), ColumnKind.CATEGORY, [f"g{i}" for i in range(codes.max() + 1)])


def make_monthly_dates(row_count):
    days = (np.datetime64("1850-01") + np.arange(row_count).astype("timedelta64[M]")).astype("datetime64[D]")
    return Column("date", days.astype(float), ColumnKind.DATE)


def draw_ar1(rng, row_count, correlation):
    return lfilter([1], [1, -correlation], rng.normal(size=row_count + 100))[100:]


def generate_normal_x(rng, n):
    return rng.normal(size=n), rng.normal(size=n)


def generate_lognormal_x(rng, n):
    return rng.lognormal(size=n), rng.normal(size=n)


def generate_five_predictors(rng, n):
    x, *others = rng.normal(size=(5, n)) + 0.7 * rng.normal(size=n)
    return x, sum(others) + rng.normal(size=n), *(Column(f"z{j}", z) for j, z in enumerate(others, 1))


def generate_unrelated_columns(rng, n):
    category = make_category("site", rng.integers(10, size=n))
    return rng.uniform(size=n), rng.normal(size=n), make_monthly_dates(n), category


def make_ar1_generator(correlation):
    return lambda rng, n: (draw_ar1(rng, n, correlation), draw_ar1(rng, n, correlation))


def generate_shuffled_groups(rng, n):
    groups = rng.permutation(n) // 10
    x, effects = rng.normal(size=(2, groups.max() + 1))[:, groups]
    return x, effects + rng.normal(size=n), make_category("group", groups)


def generate_growth_curves(rng, n):
    """Return subjects measured 10 times, with their own intercepts and slopes, and a treatment x."""
    subjects, time = np.divmod(np.arange(n), 10)
    intercepts, slopes = rng.normal(size=(2, subjects.max() + 1))[:, subjects]
    noise = time * (1 + 0.2 * slopes) + 0.5 * intercepts + 0.5 * rng.normal(size=n)
    return subjects % 2.0, noise, make_category("subject", subjects), Column("time", time.astype(float))


def generate_seasonal_series(rng, n):
    month_effects = rng.normal(size=(2, 12))[:, np.arange(n) % 12]
    x, noise = month_effects + rng.normal(size=(2, n))
    return x, noise, make_monthly_dates(n)


def generate_masked_outliers(rng, n):
    x, noise = rng.normal(size=(2, n))
    rows = rng.choice(n, n // 20, replace=False)
    x[rows], noise[rows] = 6 + 0.2 * x[rows], 0.3 * noise[rows] - 8
    return x, noise


def generate_growing_noise(rng, n):
    x = rng.uniform(0, 10, n)
    return x, x * rng.normal(size=n)


def generate_slightly_growing_noise(rng, n):
    x = rng.uniform(size=n)
    return x, (1 + 0.3 * x) * rng.normal(size=n)


def generate_growing_noise_with_lognormal_x(rng, n):
    x = rng.lognormal(size=n)
    return x, x * rng.normal(size=n)


def generate_curved_confounder(rng, n):
    z = rng.normal(size=n)
    return 0.5 * z**2 + rng.normal(size=n), 2 / n**0.5 * z**2 + rng.normal(size=n), Column("z", z)


def generate_uncurved_confounder(rng, n):
    x, _, z = generate_curved_confounder(rng, n)
    return x, rng.normal(size=n), z


def generate_rounded_response_with_category(rng, n):
    x, levels = rng.integers(20, size=n).astype(float), rng.choice(3, n, p=[0.6, 0.3, 0.1])
    return x, np.round(x / 2 + levels + 3 * rng.normal(size=n)) - x / 2, make_category("kind", levels)


def generate_noisy_minority(rng, n):
    x = (rng.permutation(n) < n // 10).astype(float)
    return x, (1 + x) * rng.normal(size=n)


def generate_omitted_interaction(rng, n):
    x, z, noise = rng.normal(size=(3, n))
    return x, x * z + noise, Column("z", z)


def generate_skewed_noise(rng, n):
    return rng.lognormal(size=n), rng.exponential(size=n) - 1


def generate_shared_volatility(rng, n):
    x, noise = np.exp(0.2 * draw_ar1(rng, n, 0.9)) * rng.normal(size=(2, n))
    return x, noise, make_monthly_dates(n)


def generate_counts(rng, n):
    x = rng.exponential(4, n)
    return x, rng.poisson(TRUE_SLOPE * x) - TRUE_SLOPE * x


def generate_misplaced_decimal_points(rng, n):
    """Return an x that was recorded 10 times too large in 3% of the rows."""
    x = rng.normal(5, 1, n)
    recorded = np.where(rng.permutation(n) < 0.03 * n, 10 * x, x)
    return recorded, TRUE_SLOPE * (x - recorded) + 0.5 * rng.normal(size=n)


def generate_triplicated_rows(rng, n):
    return tuple(rng.normal(size=(2, n))[:, rng.permutation(n) // 3])


def generate_random_slopes(rng, n):
    sizes = rng.lognormal(0, 0.5, n // 8)
    schools, x = rng.choice(len(sizes), n, p=sizes / sizes.sum()), rng.normal(size=n)
    intercepts, slopes = 0.5 * rng.normal(size=(2, len(sizes)))[:, schools]
    return x, intercepts + slopes * x + rng.normal(size=n), Column("school", schools.astype(float))


def generate_trend_with_hidden_drift(rng, n):
    return np.arange(n) / n, 0.15 * draw_ar1(rng, n, 0.95) + rng.normal(size=n)


def generate_trend_with_white_noise(rng, n):
    return np.arange(n) / n, rng.normal(size=n), make_monthly_dates(n)


def generate_crossed_panel(rng, n):
    firms, years = np.divmod(np.arange(n), 10)
    effects = rng.normal(size=(2, firms.max() + 1))[:, firms] + rng.normal(size=(2, 10))[:, years]
    x, noise = 0.7 * effects + rng.normal(size=(2, n))
    return x, noise, make_category("firm", firms), Column("year", 2010.0 + years)


def generate_nested_classes(rng, n):
    classes = np.arange(n) // 5
    schools = classes // 4
    effects = rng.normal(size=(2, n))[:, classes] + rng.normal(size=(2, n))[:, schools]
    x, noise = 0.6 * effects + rng.normal(size=(2, n))
    return x, noise, make_category("school", schools), make_category("class", classes)


def generate_weekly_cycle(rng, n):
    days = 19_000 + np.arange(n)
    x, noise = np.isin(days % 7, (2, 3)) * np.array([[1.5], [1.0]]) + rng.normal(size=(2, n))
    return x, noise, Column("date", days.astype(float), ColumnKind.DATE)


def generate_moving_averages(rng, n):
    return tuple(lfilter(np.ones(4) / 2, [1], rng.normal(size=(2, n + 3)))[:, 3:])


def generate_interrupted_series(rng, n):
    """Return a policy x that starts after 60% of a monthly series, whose noise is AR(1) at 0.4."""
    return (np.arange(n) >= 0.6 * n).astype(float), draw_ar1(rng, n, 0.4), make_monthly_dates(n)


def generate_cluster_randomized_trial(rng, n):
    """Return a treatment x of every other one of 24 unequal clinics, with an ICC of 0.1."""
    sizes = rng.lognormal(0, 0.5, 24)
    clinics = rng.choice(24, n, p=sizes / sizes.sum())
    noise = rng.normal(size=24)[clinics] / 3 + rng.normal(size=n)
    return clinics % 2.0, noise, make_category("clinic", clinics)


def generate_means_of_unequal_samples(rng, n):
    """Return regional means of x and y, both of which vary more where the sample is small."""
    sizes = np.ceil(rng.lognormal(3, 0.8, n))
    x, noise = 0.15 * rng.normal(size=(2, n)) + rng.normal(size=(2, n)) / np.sqrt(sizes)
    return x, noise, Column("respondents", sizes)


HC1, HC3, NEWEY_WEST = CovarianceKind.HC1, CovarianceKind.HC3, CovarianceKind.NEWEY_WEST
SCENARIOS = [
    Scenario("Normal x", CORRECT, generate_normal_x),
    Scenario("Lognormal x", CORRECT, generate_lognormal_x),
    Scenario("Five predictors", CORRECT, generate_five_predictors, "y ~ x + z1 + z2 + z3 + z4"),
    Scenario("An unrelated date and category", CORRECT, generate_unrelated_columns),
    Scenario("x follows z², y does not", CORRECT, generate_uncurved_confounder, "y ~ x + z"),
    Scenario("A rounded y and a category", CORRECT, generate_rounded_response_with_category, "y ~ x + kind"),
    Scenario("A trend in time with white noise", CORRECT, generate_trend_with_white_noise),
    Scenario("Random walks, Newey–West", DEVELOPMENT, make_ar1_generator(1), errors=NEWEY_WEST),
    Scenario("AR(1) at 0.9, Newey–West", DEVELOPMENT, make_ar1_generator(0.9), errors=NEWEY_WEST),
    Scenario("Growth curves of subjects", DEVELOPMENT, generate_growth_curves, "y ~ x + time"),
    Scenario("Shuffled groups of 10", DEVELOPMENT, generate_shuffled_groups),
    Scenario("Monthly seasons", DEVELOPMENT, generate_seasonal_series),
    Scenario("5% masked outliers", DEVELOPMENT, generate_masked_outliers),
    Scenario("Noise that grows by 30%", DEVELOPMENT, generate_slightly_growing_noise),
    Scenario("Noise ∝ x, HC3", DEVELOPMENT, generate_growing_noise, errors=HC3),
    Scenario("Noise ∝ lognormal x, HC1", DEVELOPMENT, generate_growing_noise_with_lognormal_x, errors=HC1),
    Scenario("Slight curvature in a confounder", DEVELOPMENT, generate_curved_confounder, "y ~ x + z"),
    Scenario("A 10% minority with twice the noise", DEVELOPMENT, generate_noisy_minority),
    Scenario("Volatility shared by x and y", DEVELOPMENT, generate_shared_volatility),
    Scenario("Random slopes in unequal schools", DEVELOPMENT, generate_random_slopes),
    Scenario("A trend with hidden drift", DEVELOPMENT, generate_trend_with_hidden_drift),
    Scenario("Crossed firm and year effects", DEVELOPMENT, generate_crossed_panel),
    Scenario("Misplaced decimal points in x", DEVELOPMENT, generate_misplaced_decimal_points),
    Scenario("Classes nested in schools", DEVELOPMENT, generate_nested_classes),
    Scenario("A weekly cycle in daily data", DEVELOPMENT, generate_weekly_cycle),
    Scenario("A policy change in a monthly series", DEVELOPMENT, generate_interrupted_series),
    Scenario("An omitted interaction", DEVELOPMENT, generate_omitted_interaction, "y ~ x + z"),
    Scenario("Skewed noise, lognormal x", HELD_OUT, generate_skewed_noise),
    Scenario("Poisson counts", HELD_OUT, generate_counts),
    Scenario("Each row three times", HELD_OUT, generate_triplicated_rows),
    Scenario("Moving averages of 4 rows", HELD_OUT, generate_moving_averages),
    Scenario("A trial randomised by clinic", HELD_OUT, generate_cluster_randomized_trial),
    Scenario("Means of unequal samples", HELD_OUT, generate_means_of_unequal_samples),
]
