"""Named arrangements of views. A rect is (left, top, right, bottom), in percent of the view grid."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from core.data.table import Table
from core.data.time_order import find_series_time_column_name
from core.estimators.fit.covariance import CovarianceKind
from core.workspace.options import SHOW_PICTURE_EXPERIMENT
from core.workspace.state import Display, LayoutOverride, State

# Window sizes in logical pixels. Below the first one's height, the window is compact: its views are stacked.
# The second fits 1920 × 1080 at scale 2, less a title bar and a task bar.
MIN_TILED_WINDOW_SIZE, MIN_WINDOW_SIZE = (960, 600), (960, 440)
# For stacked views that draw text inside their plot, which their layout's minimum height leaves out.
MIN_STACKED_HEIGHTS = {"geometry": 380}

type ViewRects = dict[str, tuple[float, float, float, float]]


@dataclass(frozen=True)
class Layout:
    tooltip: str
    view_rects: ViewRects
    # The two views that remain when the table is open.
    views_beside_table: tuple[str, str] = ("plane", "residuals")
    # Layouts that name the same tab are its pages. Otherwise a layout is a tab of its own.
    tab: str = ""
    # Whether the side bar offers methods other than least squares.
    has_methods: bool = False
    # If False, the side bar shows the whole model instead, unless a card shows the guess.
    has_sliders: bool = True
    # Replaces `view_rects` with several predictors, if the scatter plot's card would be too small.
    multiple_regression_view_rects: ViewRects | None = None
    # For a time series, the view that takes the card of each of these.
    time_series_replacements: dict[str, str] = field(default_factory=dict)
    # Further views that belong to this page, although it does not open with them.
    other_views: tuple[str, ...] = ()


def _build_three_view_rects(
    large: str, upper: str, lower: str, split_x: int = 61, split_y: int = 59
) -> ViewRects:
    return {
        large: (0, 0, split_x, 100),
        upper: (split_x, 0, 100, split_y),
        lower: (split_x, split_y, 100, 100),
    }


def _wrap_rects_in_remedies_tab_layout(tooltip: str, view_rects: ViewRects) -> Layout:
    return Layout(tooltip, view_rects, tab="Remedies", has_methods=True)


_LIKELIHOOD_TAB = "Likelihood"
# The two experiments of the Measurements page. They use none of the loaded data.
_LINE_VIEW_RECTS: ViewRects = {
    "measurement-positions": (0, 0, 50, 100),
    "measurement-likelihood": (50, 0, 100, 100),
}
_PICTURE_VIEW_RECTS: ViewRects = {"hidden-picture": (0, 0, 58, 100), "picture-error": (58, 0, 100, 100)}
LAYOUTS = {
    "Overview": Layout(
        "Your guess against the data", _build_three_view_rects("density", "plane", "residuals")
    ),
    "Derivation": Layout(
        "Start here: from the product of densities to the normal equations",
        _build_three_view_rects("derivation", "plane", "density", 60, 46),
        multiple_regression_view_rects=_build_three_view_rects("derivation", "density", "residuals", 58, 63),
        tab=_LIKELIHOOD_TAB,
    ),
    "Landscape": Layout(
        "The negative log-likelihood (NLL) over any two parameters",
        _build_three_view_rects("landscape", "plane", "profile", 55, 50),
        tab=_LIKELIHOOD_TAB,
    ),
    "Descent": Layout(
        "Two ways down: the gradient, and the normal equations",
        _build_three_view_rects("landscape", "descent", "plane", 48, 59),
        multiple_regression_view_rects=_build_three_view_rects("landscape", "descent", "residuals", 48, 59),
        tab=_LIKELIHOOD_TAB,
    ),
    "Geometry": Layout(
        "Least squares as a projection",
        _build_three_view_rects("geometry", "plane", "residuals", 58, 63),
        tab=_LIKELIHOOD_TAB,
    ),
    "Samples": Layout(
        "What an estimate is: the same fit to new samples",
        {
            "samples": (0, 0, 54, 50),
            "estimates": (54, 0, 100, 50),
            "coverage": (0, 50, 54, 100),
            "variance": (54, 50, 100, 100),
        },
        tab=_LIKELIHOOD_TAB,
    ),
    "Measurements": Layout(
        "Choose the measurements: the rows of B in Y = Bx + Z",
        _LINE_VIEW_RECTS,
        tab=_LIKELIHOOD_TAB,
        other_views=tuple(_PICTURE_VIEW_RECTS),
    ),
    "Effects": Layout(
        "What each term does, and how sure that is",
        _build_three_view_rects("coefficients", "added-variable", "correlation", 63, 50),
        ("added-variable", "residuals"),
        has_sliders=False,
    ),
    "Predict": Layout(
        "Predictions, with intervals",
        {"profiler": (0, 0, 100, 61), "predictions": (0, 61, 63, 100), "observed": (63, 61, 100, 100)},
        ("observed", "residuals"),
        has_sliders=False,
    ),
    "Diagnose": Layout(
        "Whether the assumptions hold",
        {
            "checks": (0, 0, 32, 100),
            "residual-plot": (32, 0, 66, 50),
            "qq": (66, 0, 100, 50),
            "scale-location": (32, 50, 66, 100),
            "leverage": (66, 50, 100, 100),
        },
        ("residual-plot", "leverage"),
        time_series_replacements={"scale-location": "autocorrelation"},
        other_views=("line-up",),
        has_sliders=False,
    ),
    "Models": Layout(
        "How much curvature, and which model is better",
        {
            "plane": (0, 0, 37, 62),
            "basis": (37, 0, 67, 62),
            "complexity": (67, 0, 100, 62),
            "comparison": (0, 62, 100, 100),
        },
    ),
    "Collinearity": _wrap_rects_in_remedies_tab_layout(
        "Why XᵀX can have no inverse",
        {"trough": (0, 0, 39, 100), "wobble": (39, 0, 75, 100), "spectrum": (75, 0, 100, 100)},
    ),
    "Shrinkage": _wrap_rects_in_remedies_tab_layout(
        "Ridge and the lasso",
        {"paths": (0, 0, 58, 54), "penalty-error": (0, 54, 58, 100), "constraint": (58, 0, 100, 100)},
    ),
    "Bayes": _wrap_rects_in_remedies_tab_layout(
        "Prior, likelihood and posterior",
        {"beliefs": (0, 0, 100, 48), "posterior-lines": (0, 48, 60, 100), "predictive": (60, 48, 100, 100)},
    ),
    "Subsets": _wrap_rects_in_remedies_tab_layout(
        "Which terms to keep", {"subset-map": (0, 0, 55, 100), "subset-error": (55, 0, 100, 100)}
    ),
    "Components": _wrap_rects_in_remedies_tab_layout(
        "Principal components and partial least squares",
        {"component-error": (0, 0, 40, 100), "loadings": (40, 0, 70, 100), "plane": (70, 0, 100, 100)},
    ),
    "Methods": _wrap_rects_in_remedies_tab_layout(
        "Every method on the same folds", {"methods": (0, 0, 100, 100)}
    ),
}


def get_tab_of_layout(layout: str) -> str:
    return LAYOUTS[layout].tab or layout


def list_layouts_in_tab(tab: str) -> list[str]:
    return [name for name in LAYOUTS if get_tab_of_layout(name) == tab]


TAB_TOOLTIPS = {
    _LIKELIHOOD_TAB: "Why least squares is maximum likelihood",
    "Remedies": "When least squares fails",
}
TABS = tuple(dict.fromkeys(map(get_tab_of_layout, LAYOUTS)))


def compute_tiled_view_rects(views: Sequence[str]) -> ViewRects:
    """Return rects for `views`. Of up to three, the first is the largest; more are split into two rows."""
    if len(views) == 3:
        return _build_three_view_rects(views[0], views[1], views[2], 56, 50)
    if len(views) < 3:
        return dict(
            zip(
                views, [(0, 0, 54, 100), (54, 0, 100, 100)] if views[1:] else [(0, 0, 100, 100)], strict=False
            )
        )
    rows = views[: len(views) // 2], views[len(views) // 2 :]
    return {
        view: (100 * i // len(row), top, 100 * (i + 1) // len(row), top + 50)
        for top, row in zip((0, 50), rows, strict=True)
        for i, view in enumerate(row)
    }


def has_compact_cards(state: State) -> bool:
    """Return whether cards use narrow margins: all but a maximised one and a simple regression's overview."""
    display = state.display
    is_simple_overview = display.layout == "Overview" and len(state.model.predictor_names) < 2
    return not display.maximized_view and (display.table or not is_simple_overview)


def get_view_rects(state: State) -> ViewRects:
    """Return the visible views and their rects, after the user's changes to the layout."""
    display, rects = state.display, _get_default_view_rects(state)
    if override := display.layout_overrides.get(get_current_layout_override_key(state)):
        rects = _apply_layout_override(rects, override)
    if display.maximized_view and (display.maximized_view != "table" or display.table or "table" in rects):
        return {display.maximized_view: (0, 0, 100, 100)}
    return rects


def is_experiment_shown(state: State) -> bool:
    """Return whether every card shows an experiment of the Measurements page, and none the loaded data."""
    return are_experiment_views(get_view_rects(state))


def are_experiment_views(views: Iterable[str]) -> bool:
    return all(view in _LINE_VIEW_RECTS or view in _PICTURE_VIEW_RECTS for view in views)


def is_picture_experiment_shown(state: State) -> bool:
    return next(iter(get_view_rects(state))) in _PICTURE_VIEW_RECTS


def _has_picture_cards(display: Display) -> bool:
    return display.layout == "Measurements" and display.get_option(SHOW_PICTURE_EXPERIMENT)


def get_current_layout_override_key(state: State) -> str:
    """Return the key in `Display.layout_overrides` for the current cards."""
    display = state.display
    return display.layout + ("/table" if display.table else "/picture" * _has_picture_cards(display))


def get_layout_override(state: State, key: str) -> LayoutOverride:
    return state.display.layout_overrides.get(key, LayoutOverride())


def list_divider_positions(rects: ViewRects, is_vertical: bool) -> tuple[float, ...]:
    """Return the increasing positions of the vertical or the horizontal dividers between `rects`."""
    return tuple(sorted({rect[0 if is_vertical else 1] for rect in rects.values()} - {0}))


def _apply_layout_override(rects: ViewRects, override: LayoutOverride) -> ViewRects:
    def map_default_to_moved_divider_positions(
        is_vertical: bool, positions: tuple[float, ...]
    ) -> dict[float, float]:
        edges = list_divider_positions(rects, is_vertical)
        positions = positions if len(positions) == len(edges) else edges
        return {0: 0, 100: 100, **dict(zip(edges, positions, strict=True))}

    x, y = (
        map_default_to_moved_divider_positions(True, override.column_edges),
        map_default_to_moved_divider_positions(False, override.row_edges),
    )
    views = override.views if len(override.views) == len(rects) else rects
    return {
        view: (x[left], y[top], x[right], y[bottom])
        for view, (left, top, right, bottom) in zip(views, rects.values(), strict=True)
    }


def _get_default_view_rects(state: State) -> ViewRects:
    display = state.display
    layout = LAYOUTS[display.layout]
    if display.table:
        return _build_three_view_rects("table", *layout.views_beside_table, split_y=55)
    if _has_picture_cards(display):
        return _PICTURE_VIEW_RECTS
    if display.layout == "Overview":
        is_plane_first = display.editing or (
            len(state.model.predictor_names) > 1 and not display.textbook_style
        )
        first, second = ("plane", "density") if is_plane_first else ("density", "plane")
        if len(state.model.predictor_names) > 1:
            # A 3D box needs a larger side card than a scatter plot does.
            return _build_three_view_rects(first, second, "residuals", 57, 65)
        return _build_three_view_rects(first, second, "residuals")
    if (replacements := layout.time_series_replacements) and _is_time_series(state):
        return {replacements.get(view, view): rect for view, rect in layout.view_rects.items()}
    if layout.multiple_regression_view_rects and len(state.model.predictor_names) > 1:
        return layout.multiple_regression_view_rects
    return layout.view_rects


def _is_time_series(state: State) -> bool:
    data = state.source.data
    return (
        state.model.has_lags_or_differences
        or state.covariance_options.kind is CovarianceKind.NEWEY_WEST
        or (isinstance(data, Table) and bool(find_series_time_column_name(data)))
    )
