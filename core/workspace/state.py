"""All of the user's choices, as one immutable value from which everything else is derived."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Any, TypedDict, Unpack

from core.data.generator import GeneratorParameters
from core.data.overlay import Overlay, RowSet
from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from core.data.table import Table
from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.noise import GAUSSIAN, Noise
from core.estimators.fit.result import Fit
from core.estimators.methods.method import OLS, Method
from core.model.spec import Model
from core.workspace.options import Option, OptionValue


@dataclass(frozen=True)
class Parameters:
    """The parameters θ: σ, and exact raw coefficients by term. A missing term is 0.

    If σ varies with x, `coefficients` also has γ's slopes, under keys that start with `SCALE_PREFIX`, and
    `sigma` is the geometric mean of σ(x) over the rows, which determines γ's intercept.
    """

    coefficients: Mapping[str, Fraction]
    sigma: float
    # Set by a fit with locks: it remains the best fit given those locks when the data changes.
    follows_best_fit: bool = False


@dataclass(frozen=True)
class PinnedModel:
    """A fit that is retained for comparison. Its design records its model and its rows."""

    name: str
    fit: Fit
    term_selection: TermSelection | None = None


@dataclass(frozen=True)
class TermSelection:
    """A record that the model's terms were selected on its own data, which biases tests and intervals."""

    # The terms that the selection removed, as formula text. Restoring them all ends the selection.
    dropped_terms: tuple[str, ...] = ()
    # Whether the user asked for the tests and intervals anyway.
    shows_inference: bool = False


def should_withhold_inference(selection: TermSelection | None) -> bool:
    return selection is not None and not selection.shows_inference


class DataOrigin(StrEnum):
    GENERATED = "Generated"
    EXAMPLE = "Example"
    FILE = "File"
    PASTED = "Pasted"
    DRAWN = "Drawn"


@dataclass(frozen=True)
class DataSource:
    data: Table | GeneratorParameters
    origin: DataOrigin
    title: str
    # A description of the data and its attribution.
    description: str = ""
    path: Path | None = None
    options: ReadOptions = DEFAULT_READ_OPTIONS
    # The target of Reset. With None, Reset uses the intercept-only model at the mean.
    initial_guess: Parameters | None = None


@dataclass(frozen=True)
class Camera:
    """Angles are in degrees. The azimuth is the viewing direction, from +x towards +y."""

    azimuth: float
    elevation: float
    zoom: float = 1.0


@dataclass(frozen=True)
class AxisLimits:
    """The user's range and scale for one axis of a plot. They apply only while it shows `quantity`."""

    # "x", "y" or "z".
    axis: str
    quantity: str
    # (low, high) in data units. None: the plot chooses the range.
    bounds: tuple[float, float] | None = None
    is_log: bool = False


@dataclass(frozen=True)
class LayoutOverride:
    """The user's changes to one layout. A tuple applies only if it has the length of the layout's own."""

    # The view in each card.
    views: tuple[str, ...] = ()
    # The increasing positions of the vertical and the horizontal dividers, in percent of the view grid.
    column_edges: tuple[float, ...] = ()
    row_edges: tuple[float, ...] = ()
    is_side_bar_folded: bool = False


class ResidualStyle(StrEnum):
    SEGMENTS = "segments"
    SQUARES = "squares"
    HIDDEN = "hidden"


@dataclass(frozen=True)
class Display:
    """The display settings. Changing them creates no undo step."""

    best_fit: bool = True
    truth: bool = False
    residuals: ResidualStyle = ResidualStyle.SEGMENTS
    density_curves: bool = True
    stems: bool = True
    # None selects a default for the number of rows.
    bin_count: int | None = None
    # The predictors on each view's horizontal axes. Names that are not in the model are ignored.
    plane_predictors: tuple[str, ...] = ()
    plane_is_line: bool = False
    density_predictor: str = ""
    # The values of the other predictors, where they differ from the means.
    fixed_predictor_values: Mapping[str, float] = field(default_factory=dict)
    # The position of the density slice, from 0 to 1 along its predictor.
    slice_fraction: float | None = None
    textbook_style: bool = False
    cameras: Mapping[str, Camera] = field(default_factory=dict)
    # By view name, with a suffix such as "/2" for a view's further plots.
    axis_limits: Mapping[str, tuple[AxisLimits, ...]] = field(default_factory=dict)
    # Y = Bx + Z, in place of y = βᵀx + ε.
    measurement: bool = False
    layout: str = "Overview"
    maximized_view: str = ""
    # By layout name, with the suffix "/table" for the cards while the table is open.
    layout_overrides: Mapping[str, LayoutOverride] = field(default_factory=dict)
    # The values of the views' own controls, by `Option.key`. Read them with `get_option`.
    options: Mapping[str, OptionValue] = field(default_factory=dict)
    table: bool = False
    # The table rows that are highlighted in every view.
    selection: RowSet = field(default_factory=RowSet)
    # The mouse edits points in the scatter plot.
    editing: bool = False

    def get_option[Value: OptionValue](self, option: Option[Value], default: Value | None = None) -> Value:
        """Return the value of `option`. Pass `default` where it depends on the data or the model."""
        return option.read_value(self.options, default)

    def has_option(self, option: Option[Any]) -> bool:
        return option.key in self.options


class DisplayChanges(TypedDict, total=False):
    """The fields of `Display`, as keyword arguments that mypy can check."""

    best_fit: bool
    truth: bool
    residuals: ResidualStyle
    density_curves: bool
    stems: bool
    bin_count: int | None
    plane_predictors: tuple[str, ...]
    plane_is_line: bool
    density_predictor: str
    fixed_predictor_values: Mapping[str, float]
    slice_fraction: float | None
    textbook_style: bool
    cameras: Mapping[str, Camera]
    axis_limits: Mapping[str, tuple[AxisLimits, ...]]
    measurement: bool
    layout: str
    maximized_view: str
    layout_overrides: Mapping[str, LayoutOverride]
    options: Mapping[str, OptionValue]
    table: bool
    selection: RowSet
    editing: bool


class Cue(StrEnum):
    """An action that Next plays within a scene before it advances to the next scene."""

    GUESS = "guess"
    RESIDUALS = "residuals"
    SQUARES = "squares"
    REVEAL = "reveal"
    FIT = "fit"
    SWEEP = "sweep"
    RESAMPLE = "resample"
    LIFT = "lift"
    LINE = "line"
    HEIGHT = "height"
    DESCEND = "descend"
    JUMP = "jump"
    SAMPLE = "sample"
    SAMPLES = "samples"
    SIMULATE = "simulate"
    IDENTIFY = "identify"
    MEASURE = "measure"


class Footer(StrEnum):
    """The live equation under a scene's views."""

    NONE = "none"
    MODEL = "model"
    RSS = "rss"
    NLL = "nll"


@dataclass(frozen=True)
class Scene:
    """One slide of a talk. Its `state` has no scenes of its own."""

    state: State
    title: str = ""
    caption: str = ""
    notes: str = ""
    # The first is the largest. If empty, the views of the state's layout are used.
    views: tuple[str, ...] = ()
    sliders: tuple[str, ...] = ()
    cues: tuple[Cue, ...] = ()
    footer: Footer = Footer.NONE
    # It uses the live data, model and guess of the previous scene instead of its own.
    inherits_state: bool = False
    # Its 3D views rotate slowly.
    auto_rotates: bool = False


@dataclass(frozen=True)
class State:
    source: DataSource
    model: Model
    overlay: Overlay = field(default_factory=Overlay)
    # None: the sliders follow the best fit.
    guess: Parameters | None = None
    locks: frozenset[str] = frozenset()
    pivot: bool = True
    covariance_options: CovarianceOptions = field(default_factory=CovarianceOptions)
    noise: Noise = GAUSSIAN
    method: Method = OLS
    pins: tuple[PinnedModel, ...] = ()
    display: Display = field(default_factory=Display)
    # Rows that are only predicted and are not used in the fit.
    new_rows: Table | None = None
    # The talk. It persists when other data is opened, because each scene has its own data.
    scenes: tuple[Scene, ...] = ()
    term_selection: TermSelection | None = None

    @property
    def required_column_names(self) -> tuple[str, ...]:
        """The names of the columns in which a row needs a value: the model's, and the cluster column."""
        cluster_names = filter(None, [self.covariance_options.cluster_column])
        return tuple(dict.fromkeys([*self.model.required_column_names, *cluster_names]))

    @property
    def is_inference_withheld(self) -> bool:
        """Whether standard errors, tests and intervals are omitted because the terms were selected."""
        return should_withhold_inference(self.term_selection)

    @property
    def generator_parameters(self) -> GeneratorParameters | None:
        """The generator's parameters, or None if the data is not generated."""
        return self.source.data if isinstance(self.source.data, GeneratorParameters) else None

    def with_display(self, **changes: Unpack[DisplayChanges]) -> State:
        return replace(self, display=replace(self.display, **changes))

    def with_option[Value: OptionValue](self, option: Option[Value], value: Value) -> State:
        return self.with_display(options={**self.display.options, option.key: value})

    def without_option(self, option: Option[Any]) -> State:
        return self.with_display(options={k: v for k, v in self.display.options.items() if k != option.key})
