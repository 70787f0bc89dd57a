"""The typed options of the views' own controls. Saved files store each `key`, so a key never changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

type OptionValue = str | float | bool

_MAX_COUNT = 1e9


@dataclass(frozen=True)
class Option[Value: OptionValue]:
    """A setting in `Display.options`. A numeric option needs `bounds` (inclusive) or `choices`."""

    key: str
    default: Value
    bounds: tuple[float, float] | None = None
    choices: tuple[Value, ...] = ()
    # A regular expression that a string must match, and a phrase that describes it.
    syntax: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        OPTIONS[self.key] = self

    def read_value(self, values: Mapping[str, OptionValue], default: Value | None = None) -> Value:
        """Return this option's entry in `values`, converted to its type, or else `default` or its own."""
        value = values.get(self.key, self.default if default is None else default)
        return type(self.default)(value)

    def describe_invalid_value(self, value: OptionValue) -> str:
        """Return a phrase that says why `value` is invalid, or "" if it is valid.

        Without `syntax`, a string option accepts any value: a view ignores a name that it does not know.
        """
        if self.choices and value not in self.choices:
            return f"none of {', '.join(map(str, self.choices))}"
        if self.bounds and (isinstance(value, str) or not self.bounds[0] <= value <= self.bounds[1]):
            return f"not a number from {self.bounds[0]:g} to {self.bounds[1]:g}"
        if self.syntax and not re.fullmatch(self.syntax[0], str(value)):
            return f"not {self.syntax[1]}"
        return ""


# Every declared option, by key.
OPTIONS: dict[str, Option[Any]] = {}

# A value that names a column has this prefix, so that no name can collide with a keyword.
COLUMN_PREFIX = "column:"

# The column that colours the points of every plot, or NO_COLOR. "" selects a category of the model.
COLOR_COLUMN = Option("colour by", "")
NO_COLOR = "none"

# The scatter plot. POINTS_ONLY hides every line, so that an audience sees the observations alone.
POINTS_ONLY = Option("points only", False)
SHOW_BANDS = Option("bands", False)
PLOT_IN_ROW_ORDER = Option("in row order", False)
# The name of a column whose values replace the row numbers on that plot's axis.
TIME_COLUMN = Option("series clock", "")

# The density surface. LIFT_FRACTION runs from flat (0) to upright (1), and is unset until the lift is used.
LIFT_FRACTION = Option("lift", 1.0, bounds=(0, 1))
SHOW_SHORTEST_STEM = Option("shortest stem", False)

DERIVATION_LINE_COUNT = Option("derivation lines", 1, bounds=(0, _MAX_COUNT))
CENTER_GEOMETRY = Option("geometry centred", False)

LANDSCAPE_X_PARAMETER = Option("landscape.across", "")
LANDSCAPE_Y_PARAMETER = Option("landscape.up", "")
LANDSCAPE_SCALE = Option("landscape.scale", "")
LANDSCAPE_REFITS = Option("landscape.refit", False)
LANDSCAPE_SHOWS_RSS = Option("landscape.rss", False)
LANDSCAPE_IS_3D = Option("landscape.bowl", False)
# What both the landscape and the profile plot.
LIKELIHOOD_HEIGHT = Option("likelihood.height", "nll", choices=("likelihood", "log-likelihood", "nll"))
PROFILE_PARAMETER = Option("profile.parameter", "")

# Each learning rate is a fraction of the largest stable rate, so that it suits any data.
STANDARDIZE_DESCENT = Option("descent.standardised", False)
RAW_LEARNING_RATE = Option("descent.raw rate", 0.96, bounds=(1e-12, 1e6))
STANDARDIZED_LEARNING_RATE = Option("descent.standardised rate", 0.15, bounds=(1e-12, 1e6))

SAMPLE_COUNT = Option("samples", 0, bounds=(0, _MAX_COUNT))
USE_BOOTSTRAP = Option("bootstrap", False)
# Whether the last sample was drawn on its own.
IS_SINGLE_SAMPLE = Option("sample drawn singly", False)
ESTIMATES_X_TERM = Option("estimates across", "")
ESTIMATES_Y_TERM = Option("estimates up", "")
COVERAGE_TERM = Option("coverage of", "")

MAX_SEED = 10**9
# SIMULATION_NUMBER is the seed of the simulated responses.
SHOW_SIMULATION = Option("simulation.shown", False)
SIMULATION_NUMBER = Option("simulation.number", 0, bounds=(0, MAX_SEED))
LINEUP_DEAL_NUMBER = Option("line-up.deal", 0, bounds=(0, MAX_SEED))
LINEUP_SHOWS_RESIDUALS = Option("line-up.residuals", False)
# The choice (a panel's number, or 0) and the reveal apply only to the line-up with this seed.
LINEUP_ANSWERED_SEED = Option("line-up.answered", -1, bounds=(-1, MAX_SEED))
LINEUP_CHOICE = Option("line-up.choice", 0, bounds=(0, 9))
LINEUP_IS_REVEALED = Option("line-up.revealed", False)

# The Measurements page.
MAX_POSITION_COUNT, MAX_LINE_REPETITIONS, MAX_PICTURE_MEASUREMENTS = 40, 2_000, 512
PICTURE_PENALTY_BOUNDS = 1e-4, 10.0
SHOW_PICTURE_EXPERIMENT = Option("measurements.picture", False)
LINE_POSITIONS = Option(
    "line.positions",
    "-1 -0.6 -0.2 0.2 0.6 1",
    syntax=(
        rf"(-?(0(\.[0-9]{{1,3}})?|1)( |$)){{0,{MAX_POSITION_COUNT}}}",
        f"a list of up to {MAX_POSITION_COUNT} numbers from -1 to 1, with up to 3 decimals",
    ),
)
LINE_SIGMA = Option("line.sigma", 0.6, bounds=(0.1, 1.5))
LINE_REPETITION_COUNT = Option("line.repetitions", 0, bounds=(0, MAX_LINE_REPETITIONS))
PICTURE_MEASUREMENT_COUNT = Option("picture.measurements", 64, bounds=(0, MAX_PICTURE_MEASUREMENTS))
PICTURE_SIGMA = Option("picture.sigma", 0.1, bounds=(0.01, 0.5))
PICTURE_USES_RIDGE = Option("picture.ridge", False)
PICTURE_PENALTY = Option("picture.penalty", 0.015, bounds=PICTURE_PENALTY_BOUNDS)
SHOW_TRUE_PICTURE = Option("picture.truth", False)

# The term that the coefficient table and the added-variable plot both show.
SELECTED_TERM = Option("coefficient", "")
RESIDUAL_PLOT_AXIS = Option("residuals against", "")

# A fold count of 0 means leave-one-out.
FOLD_COUNT = Option("folds", 10, choices=(0, 5, 10))
# While neither of these two is set, the folds are chosen to suit the rows.
CONTIGUOUS_FOLDS = Option("folds.contiguous", False)
FOLD_COLUMN = Option("folds.column", "")
DISPLAYED_FOLD = Option("folds.shown", 0, bounds=(0, _MAX_COUNT))
COMPLEXITY_SCOPE = Option("complexity.varies", 0, choices=(0, 1, 2))
COMPARE_ON_SHARED_ROWS = Option("comparison.shared", False)

COLLINEARITY_TERMS = Option("trough.first", ""), Option("trough.second", "")
CONSTRAINT_TERMS = Option("constraint.across", ""), Option("constraint.up", "")
POSTERIOR_TERMS = Option("belief across", ""), Option("belief up", "")
# The number of rows that the posterior is conditioned on, or −1 for all.
POSTERIOR_ROW_COUNT = Option("rows fed in", -1, bounds=(-1, _MAX_COUNT))
SUBSET_STRATEGY = Option("subsets.strategy", "")
# 0 shows the components, and 1 the slopes.
LOADINGS_MODE = Option("loadings.shown", 0, choices=(0, 1))
COMPARE_ON_HOLDOUT = Option("methods.holds_out", False)
SHOW_RAW_COEFFICIENTS = Option("methods.raw", False)
