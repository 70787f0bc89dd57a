"""Labels, markers and guess edits shared by the loss surface, profile and descent views."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF

from core.estimators.fit.location_scale import LocationScaleFit
from core.model.design import INTERCEPT, SCALE_PREFIX, SIGMA
from core.model.parentheses import parenthesize_if_ambiguous
from core.plot_data.landscape.parameterization import CoefficientScale, Parameterization
from core.util.arrays import Matrix, Vector
from core.util.text import format_subscript
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters
from gui.plotting.marker_shapes import DIAMOND
from gui.rendering import text
from gui.rendering.marks import Area, Label, Mark, Markers, MarkerStyle, Panel
from gui.runtime.message import Message
from gui.store.fit_scheduler import has_same_model_and_data_source
from gui.store.store import Edit, Store
from gui.style import notation, theme
from gui.style.theme import FontSpec

BEST_FIT_HIDDEN_MESSAGE = Message(
    "This view would give the best fit away, and that is hidden.", hint="Press H to reveal it."
)
LABEL_FONT = FontSpec(12, 500)
HIT_RADIUS = 14


def make_set_guess_edit_if_same_model(store: Store, origin: Snapshot, guess: Parameters | None) -> Edit:
    """Return an edit that sets `guess` only if the model is still that of `origin`.

    A drag may keep `origin`, from which `guess` was computed, while another model's fit arrives.
    """
    return store.bind_edit_to_snapshot_if_same_model(
        lambda state, _: (
            replace(state, guess=guess) if has_same_model_and_data_source(origin.state, state) else state
        )
    )


def format_parameter_labels(snapshot: Snapshot) -> list[str]:
    """Return the slider label of each term, followed by that of σ."""
    first_index = 0 if snapshot.least_squares.design.has_intercept else 1
    return [
        *(
            _format_coefficient_symbol_and_name(j, term)
            for j, term in enumerate(snapshot.least_squares.terms, first_index)
        ),
        "σ  noise",
    ]


def get_axis_parameter_labels(snapshot: Snapshot) -> dict[str, str]:
    """Return the label of each parameter that can be an axis, by name: β, σ and γ's estimable slopes."""
    labels = dict(zip((*snapshot.least_squares.terms, SIGMA), format_parameter_labels(snapshot), strict=True))
    return labels | {name: _format_scale_slope_name(fit, name) for fit, name in _iter_scale_slopes(snapshot)}


def list_axis_parameter_names(snapshot: Snapshot) -> list[str]:
    return [*snapshot.least_squares.terms, SIGMA, *(name for _, name in _iter_scale_slopes(snapshot))]


def format_parameter_axis_title(parameterization: Parameterization, name: str) -> str:
    analysis = parameterization.analysis
    if name == SIGMA:
        if analysis.scale_fit:
            return "σ  geometric mean"
        return "σ  noise" if analysis.least_squares.design.weights is None else "σ  at weight 1"
    if analysis.scale_fit and name not in parameterization.term_indices:
        return _format_scale_slope_name(analysis.scale_fit, name)
    j, design = parameterization.term_indices[name], parameterization.analysis.least_squares.design
    if name == INTERCEPT and parameterization.is_centered:
        return "height at the mean"
    title = _format_coefficient_symbol_and_name(j + (not design.has_intercept), name)
    if parameterization.scale is CoefficientScale.STANDARDIZED and name != INTERCEPT:
        return f"{title}, standardised"
    return (
        f"{title}, centred"
        if parameterization.is_centered and len(design.conditioned_to_raw_map.sparse_matrix_rows[j]) > 1
        else title
    )


def format_nll_subsampling_note(snapshot: Snapshot) -> str:
    analysis = snapshot.analysis
    row_count = len(analysis.histogram_sample.rows)
    is_sample = not analysis.result.has_quadratic_nll and row_count < analysis.least_squares.n
    return f"From a sample of {row_count:,} of {analysis.least_squares.n:,} rows." if is_sample else ""


def build_guess_drag_handle_marks(snapshot: Snapshot, position: Vector) -> Iterator[Mark]:
    """Yield the handle of the sliders' parameters. At the best fit, it is a ring around the diamond."""
    colors, point = theme.current, position[np.newaxis]
    if snapshot.shows_best_fit_only:
        yield Markers("marker", point, MarkerStyle(8, colors.card, colors.best, 1.6))
        yield Area("marker eye", position + 5.5 * DIAMOND, colors.best)
        return
    yield Markers("halo", point, MarkerStyle(13, colors.guess, alpha=0.22))
    yield Markers("marker", point, MarkerStyle(7, colors.guess, colors.card, 1.2))
    yield Markers("marker eye", point, MarkerStyle(2.6, colors.card))


def build_optimum_diamond_marks(role: str, position: Vector, is_hollow: bool = False) -> Iterator[Mark]:
    yield Area(f"{role} rim", position + 8.5 * DIAMOND, theme.current.card)
    yield Area(role, position + 6.5 * DIAMOND, theme.current.best)
    if is_hollow:
        yield Area(f"{role} eye", position + 4 * DIAMOND, theme.current.card)


class LabelPlacer:
    """Places each label at its first unobstructed candidate position, or omits it."""

    def __init__(self, bounds: QRectF) -> None:
        self._bounds, self._occupied_rects = bounds, list[QRectF]()
        self._curve_points: Matrix = np.empty((0, 2))

    def add_point_obstacle(self, position: Vector, radius: float = 9) -> None:
        self._occupied_rects.append(
            QRectF(position[0] - radius, position[1] - radius, 2 * radius, 2 * radius)
        )

    def add_curve_obstacles(self, *curves: Matrix) -> None:
        self._curve_points = np.vstack([self._curve_points, *curves])

    def _is_rect_unobstructed(self, rect: QRectF) -> bool:
        if not self._bounds.contains(rect) or any(rect.intersects(other) for other in self._occupied_rects):
            return False
        distances = np.abs(self._curve_points - rect.center().toTuple())
        return not (distances < [rect.width() / 2 + 1, rect.height() / 2 + 1]).all(axis=1).any()

    def place_label_at_first_free_position(
        self, role: str, line: text.Line, candidate_positions: Matrix, background_color: str = ""
    ) -> Iterator[Mark]:
        for x, y in candidate_positions.tolist():
            label = Label(role, x, y, line)
            rect = label.bounding_rect.adjusted(-3, -2, 3, 2)
            if self._is_rect_unobstructed(rect):
                self._occupied_rects.append(rect)
                if background_color:
                    yield Panel("backing", rect, background_color, 0.8)
                yield label
                return

    def place_label_near_point(
        self, role: str, label_text: str, color: str, position: Vector, gap: float = 13
    ) -> Iterator[Mark]:
        line = (text.Run(label_text, LABEL_FONT, color),)
        x_offset, y_offset = text.measure_line_width(line) / 2 + gap + 1, gap + 7
        directions = np.array([[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]])
        yield from self.place_label_at_first_free_position(
            role, line, position + directions * [x_offset, y_offset], theme.current.card
        )


def _iter_scale_slopes(snapshot: Snapshot) -> Iterator[tuple[LocationScaleFit, str]]:
    if fit := snapshot.analysis.scale_fit:
        for name, term in zip(fit.scale_parameter_names, fit.scale_terms[1:], strict=True):
            if term not in fit.scale_basis.dependent:
                yield fit, name


def _format_scale_slope_name(fit: LocationScaleFit, name: str) -> str:
    term = parenthesize_if_ambiguous(notation.translate_name_if_model_symbol(name.removeprefix(SCALE_PREFIX)))
    return f"γ{format_subscript(fit.scale_parameter_names.index(name) + 1)}  {term}"


def _format_coefficient_symbol_and_name(index: int, term: str) -> str:
    name = (
        "intercept"
        if term == INTERCEPT
        else parenthesize_if_ambiguous(notation.translate_name_if_model_symbol(term))
    )
    return f"{notation.translate_to_current_notation('β')}{format_subscript(index)}  {name}"
