"""The saved format, field by field, as docs/saved-format.md describes it.

The stored keys are the string literals in `field(name=…)`, so any identifier here can be renamed.
A new field needs a default, so that older files still open, and an entry in tests/core/io/test_saved_keys.py.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from core.data.table import ColumnKind
from core.estimators.fit.covariance import CovarianceKind
from core.estimators.fit.noise import NOISE_FAMILIES
from core.estimators.methods.method import ESTIMATORS
from core.model.terms import MAX_BASIS_SIZE, MAX_DEGREE
from core.workspace.state import Cue, DataOrigin, Footer, ResidualStyle

_MAX_FLOAT = 1.7976931348623157e308
type Count = Annotated[int, Meta(ge=0)]
type Finite = Annotated[float, Meta(ge=-_MAX_FLOAT, le=_MAX_FLOAT)]
type Positive = Annotated[float, Meta(gt=0, le=_MAX_FLOAT)]
type Proportion = Annotated[float, Meta(ge=0, le=1)]
type SignedProportion = Annotated[float, Meta(ge=-1, le=1)]
type EdgePercent = Annotated[float, Meta(ge=5, le=95)]
type Degree = Annotated[int, Meta(ge=1, le=MAX_DEGREE)]
type BasisSize = Annotated[int, Meta(ge=1, le=MAX_BASIS_SIZE)]
type FractionText = Annotated[str, Meta(pattern=r"^-?[0-9]+(/[1-9][0-9]*)?$", max_length=200_000)]
# The name of a Parquet member of the archive, and the names of the chunks of one table.
type MemberName = Annotated[str, Meta(pattern=r"^[\w-]+\.parquet$")]
type MemberNames = tuple[MemberName, ...]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Column(Record, frozen=True):
    name: str = field(name="name")
    kind: ColumnKind = field(name="kind")
    level_count: Count = field(name="levels")
    unit: str = field(name="unit")
    is_identifier: bool = field(name="is_identifier")
    parse_error: str = field(name="fault")
    is_hidden: bool = field(name="is_hidden", default=False)
    missing_codes: tuple[float, ...] = field(name="missing_codes", default=())


class Table(Record, frozen=True):
    name: str = field(name="name")
    notes: tuple[str, ...] = field(name="notes")
    row_count: Count = field(name="rows")
    columns: tuple[Column, ...] = field(name="columns")
    values: MemberNames = field(name="values")
    levels: MemberNames = field(name="levels")


class GeneratorParameters(Record, frozen=True):
    row_count: Count = field(name="rows")
    intercept: Finite = field(name="intercept")
    slopes: tuple[Finite, ...] = field(name="slopes")
    sigma: Finite = field(name="sigma")
    seed: Count = field(name="seed")
    curvature: Finite = field(name="curvature")
    heteroscedasticity: Proportion = field(name="fan")
    tail_weight: Proportion = field(name="tails")
    skew: SignedProportion = field(name="skew")
    outlier_fraction: Proportion = field(name="outliers")
    autocorrelation: SignedProportion = field(name="autocorrelation")
    correlation: SignedProportion = field(name="correlation")
    irrelevant_count: Annotated[int, Meta(ge=0, le=100_000)] = field(name="irrelevant")


class ReadOptions(Record, frozen=True):
    sheet: str | None = field(name="sheet")
    header_row: int | None = field(name="header_row")
    separator: str | None = field(name="separator")
    decimal: str | None = field(name="decimal")
    encoding: str | None = field(name="encoding")
    date_order: str | None = field(name="date_order")
    types: tuple[tuple[str, ColumnKind], ...] = field(name="types")


class Parameters(Record, frozen=True):
    coefficients: dict[str, FractionText] = field(name="coefficients")
    sigma: Positive = field(name="sigma")
    follows_fit: bool = field(name="follows")


class Source(Record, frozen=True):
    table_index: Count = field(name="table")
    generator_parameters: GeneratorParameters | None = field(name="recipe")
    origin: DataOrigin = field(name="origin")
    title: str = field(name="title")
    description: str = field(name="about")
    read_options: ReadOptions = field(name="reading")
    initial_guess: Parameters | None = field(name="first_guess")


class FunctionCall(Record, frozen=True):
    function: str = field(name="apply")
    arguments: tuple[Expression, ...] = field(name="to")


# A column name, a constant, or a function or operator with its arguments.
type Expression = str | float | FunctionCall


class Powers(Record, frozen=True, tag_field="basis", tag="powers"):
    argument: Expression = field(name="of")
    degree: Degree = field(name="degree")


class Spline(Record, frozen=True, tag_field="basis", tag="spline"):
    argument: Expression = field(name="of")
    size: BasisSize = field(name="size")
    degree: Degree = field(name="degree")


class GaussianRbfBasis(Record, frozen=True, tag_field="basis", tag="bumps"):
    argument: Expression = field(name="of")
    size: BasisSize = field(name="size")


class Levels(Record, frozen=True, tag_field="basis", tag="levels"):
    argument: Expression = field(name="of")
    reference: str | None = field(name="reference")


type Variable = Powers | Spline | GaussianRbfBasis | Levels
type Term = Annotated[tuple[Variable, ...], Meta(min_length=1)]


class Model(Record, frozen=True):
    outcome: Expression = field(name="outcome")
    terms: tuple[Term, ...] = field(name="terms")
    intercept: bool = field(name="intercept")
    weights: Expression | None = field(name="weights")
    removed: tuple[str, ...] = field(name="removed")
    scale_terms: tuple[Term, ...] = field(name="scale_terms", default=())


class Edits(Record, frozen=True):
    cells: MemberNames = field(name="cells")
    added_row_count: Count = field(name="added")
    excluded: MemberNames = field(name="excluded")
    deleted: MemberNames = field(name="deleted")


class Errors(Record, frozen=True):
    kind: CovarianceKind = field(name="kind")
    lag: Count | None = field(name="lag")
    cluster_column: str | None = field(name="cluster", default=None)

    def __post_init__(self) -> None:
        if self.kind is CovarianceKind.CLUSTER and self.cluster_column is None:
            raise ValueError("clustered errors need a column in state.errors.cluster")


class TermSelection(Record, frozen=True):
    dropped_terms: tuple[str, ...] = field(name="dropped_terms")
    shows_inference: bool = field(name="shows_inference")


class Noise(Record, frozen=True):
    kind: str = field(name="kind")
    df: Finite = field(name="df")

    def __post_init__(self) -> None:
        if self.kind not in NOISE_FAMILIES:
            raise ValueError(f"{self.kind!r} is not a known value of state.noise.kind")


class Method(Record, frozen=True):
    kind: str = field(name="kind")
    hyperparameter: Finite | None = field(name="setting")

    def __post_init__(self) -> None:
        if self.kind not in ESTIMATORS:
            raise ValueError(f"{self.kind!r} is not a known value of state.method.kind")


class Fit(Record, frozen=True):
    model: Model = field(name="model")
    table_index: Count = field(name="table")
    # Whether the table holds only the rows that the fit used.
    is_row_subset: bool = field(name="is_cut")
    rows: MemberNames = field(name="rows")
    omitted_row_counts: tuple[tuple[str, Count], ...] = field(name="left_out")
    knots: tuple[tuple[Finite, ...], ...] = field(name="knots")
    fixed_coefficients: dict[str, FractionText] = field(name="held")


class Pin(Record, frozen=True):
    name: Annotated[str, Meta(min_length=1)] = field(name="name")
    fit_index: Count = field(name="fit")
    term_selection: TermSelection | None = field(name="term_selection", default=None)


class Camera(Record, frozen=True):
    azimuth: Finite = field(name="azimuth")
    elevation: Annotated[float, Meta(ge=-90, le=90)] = field(name="elevation")
    zoom: Annotated[float, Meta(ge=0.01, le=100)] = field(name="zoom")


class AxisLimits(Record, frozen=True):
    axis: Annotated[str, Meta(pattern=r"^[xyz]$")] = field(name="axis")
    quantity: str = field(name="quantity")
    bounds: tuple[Finite, Finite] | None = field(name="range")
    is_log: bool = field(name="log")

    def __post_init__(self) -> None:
        if self.bounds and not self.bounds[0] < self.bounds[1]:
            raise ValueError(f"the range {list(self.bounds)} in state.display.limits is not increasing")


class LayoutOverride(Record, frozen=True):
    views: tuple[str, ...] = field(name="views")
    column_edges: tuple[EdgePercent, ...] = field(name="columns")
    row_edges: tuple[EdgePercent, ...] = field(name="rows")
    is_side_bar_folded: bool = field(name="side_bar_folded")

    def __post_init__(self) -> None:
        if len(set(self.views)) < len(self.views):
            raise ValueError("an entry of state.display.layouts has a view twice")
        for edges in (self.column_edges, self.row_edges):
            if list(edges) != sorted(set(edges)):
                raise ValueError(f"the dividers {list(edges)} in state.display.layouts are not increasing")


class Display(Record, frozen=True):
    best_fit: bool = field(name="best_fit")
    truth: bool = field(name="truth")
    residuals: ResidualStyle = field(name="residuals")
    density_curves: bool = field(name="bells")
    stems: bool = field(name="stems")
    bin_count: Annotated[int, Meta(ge=1, le=10_000)] | None = field(name="bins")
    plane_predictors: tuple[str, ...] = field(name="plane_along")
    plane_is_line: bool = field(name="plane_is_line")
    density_predictor: str = field(name="density_along")
    fixed_predictor_values: dict[str, Finite] = field(name="held")
    slice_position: Finite | None = field(name="slice_at")
    textbook_style: bool = field(name="textbook_style")
    cameras: dict[str, Camera] = field(name="cameras")
    measurement: bool = field(name="measurement")
    layout: str = field(name="layout")
    maximized_view: str = field(name="maximised")
    options: dict[str, str | bool | int | Finite] = field(name="options")
    table: bool = field(name="table")
    selection: MemberNames = field(name="selection")
    editing: bool = field(name="editing")
    axis_limits: dict[str, tuple[AxisLimits, ...]] = field(name="limits", default_factory=dict)
    layout_overrides: dict[str, LayoutOverride] = field(name="layouts", default_factory=dict)


class State(Record, frozen=True):
    source: Source = field(name="source")
    model: Model = field(name="model")
    edits: Edits = field(name="edits")
    guess: Parameters | None = field(name="guess")
    locks: tuple[str, ...] = field(name="locks")
    pivot: bool = field(name="pivot")
    errors: Errors = field(name="errors")
    noise: Noise = field(name="noise")
    method: Method = field(name="method")
    pins: tuple[Pin, ...] = field(name="pins")
    display: Display = field(name="display")
    new_rows: Count | None = field(name="new_rows", default=None)
    term_selection: TermSelection | None = field(name="term_selection", default=None)


class Scene(Record, frozen=True):
    title: str = field(name="title")
    caption: str = field(name="caption")
    notes: str = field(name="notes")
    views: tuple[str, ...] = field(name="views")
    sliders: tuple[str, ...] = field(name="sliders")
    cues: tuple[Cue, ...] = field(name="cues")
    footer: Footer = field(name="footer")
    inherits: bool = field(name="inherits")
    rotates: bool = field(name="turns")
    state: State = field(name="state")


class Document(Record, frozen=True):
    state: State = field(name="state")
    scenes: tuple[Scene, ...] = field(name="scenes")
    tables: tuple[Table, ...] = field(name="tables")
    fits: tuple[Fit, ...] = field(name="fits")


class CorruptDocumentError(ValueError):
    """A document's contents are inconsistent. The message is a clause that describes how."""
