"""The map of which terms are selected at each subset size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from core.estimators.methods.method import MethodKind
from core.estimators.methods.size_curves import SubsetCurves
from core.estimators.methods.standardized_problem import StandardizedProblem
from core.estimators.methods.subset import SubsetStrategy
from core.model.editing import format_term_label
from core.util.arrays import Index, Mask, Matrix
from core.workspace import changes
from core.workspace.options import SUBSET_STRATEGY
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting.plot import Plot
from gui.plotting.term_axis import TermAxis
from gui.plotting.view import View
from gui.rendering.axis import Axis
from gui.rendering.marks import (
    CachedLayer,
    Mark,
    Pen,
    Segments,
    build_quad_edges,
    build_rectangle_corners,
    build_single_color_mesh,
)
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import theme
from gui.views.remedies.subsets.search_requests import request_subset_search
from gui.views.remedies.subsets.sizes import (
    SIZE_INCREMENT,
    ModelSizePlot,
    build_model_size_axis,
    get_fitted_term_or_component_count,
    round_up_plotted_size_count,
)
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import MessageLabel
from gui.widgets.tooltips import set_enabled_with_reason

_STRATEGY_DESCRIPTIONS = {
    SubsetStrategy.BEST: "The least RSS of all subsets of each size.",
    SubsetStrategy.STEPWISE: "Too many to try all: the better of forward and backward at each size.",
    SubsetStrategy.FORWARD: "Forward: each step adds the term that helps most.",
    SubsetStrategy.BACKWARD: "Backward: each step drops the term that is missed least.",
}
_SELECTION_BIAS_WARNING = "They will have no p-values: the same data selected them."


@dataclass(frozen=True)
class SubsetMapPlot(ModelSizePlot):
    selection: SubsetCurves
    size_count: int

    @cached_property
    def plotted_term_indices(self) -> Index:
        """The plotted terms from bottom to top. The terms that enter first are at the top."""
        members = self.selection.subsets.members[: self.size_count]
        visible_indices = np.flatnonzero(members.any(axis=0) | (members.shape[1] <= SIZE_INCREMENT))
        entry_sizes = np.where(members.any(axis=0), members.argmax(axis=0), self.size_count)
        return visible_indices[np.argsort(entry_sizes[visible_indices], kind="stable")][::-1]

    @cached_property
    def term_inclusion_mask_by_size(self) -> Mask:
        return self.selection.subsets.members[: self.size_count, self.plotted_term_indices]

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        terms = list(snapshot.least_squares.design.term_ranges)
        names = tuple(format_term_label(terms[i]) for i in self.plotted_term_indices)
        title = "Term" if len(names) == len(terms) else f"{len(names):,} of {len(terms):,} terms"
        return build_model_size_axis("Terms", self.size_count), TermAxis(
            title, -0.5, len(names) - 0.5, levels=names
        )

    def build_caption(self, snapshot: Snapshot) -> str:
        selection = self.selection
        if not selection.is_default_strategy:
            return (
                f"{_STRATEGY_DESCRIPTIONS[selection.subsets.strategy]} The fit uses "
                f"{selection.strategies[0].lower()}."
            )
        truncation_note = f" Sizes go on to {len(selection.training_rmse) - 1:,}." * (
            self.size_count < len(selection.training_rmse)
        )
        return _STRATEGY_DESCRIPTIONS[selection.subsets.strategy] + truncation_note

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette = theme.current
        yield CachedLayer(
            "map",
            (self, viewport),
            lambda: [
                build_single_color_mesh(
                    "in",
                    _compute_included_cell_rects(viewport, self.term_inclusion_mask_by_size),
                    palette.axis,
                    0.6,
                )
            ],
        )
        size = get_fitted_term_or_component_count(snapshot, MethodKind.SUBSET)
        if size is not None and size < self.size_count:
            if self.term_inclusion_mask_by_size[size].any():
                color = palette.best if self.selection.is_default_strategy else palette.text
                yield build_single_color_mesh(
                    "kept",
                    _compute_included_cell_rects(
                        viewport, self.term_inclusion_mask_by_size[size : size + 1], size
                    ),
                    color,
                    1,
                )
            bounds = viewport.project_to_pixels(
                np.array([size - 0.5, size + 0.5]), np.array([viewport.y.low, viewport.y.high])
            )
            yield Segments(
                "present",
                build_quad_edges(build_rectangle_corners(bounds[:1], bounds[1:])),
                Pen(palette.guess, 1.5),
            )


def _compute_included_cell_rects(viewport: Viewport2D, membership: Mask, first_size: int = 0) -> Matrix:
    if (
        min(
            viewport.plot_rect.width() / len(viewport.x.levels),
            viewport.plot_rect.height() / membership.shape[1],
        )
        < 7
    ):
        # The cells are too small to distinguish, so consecutive sizes merge into one bar.
        rows, edges = np.nonzero(np.diff(membership.T, prepend=False, append=False))
        rows, bounds = rows[::2], edges + first_size - 0.5
        return build_rectangle_corners(
            viewport.project_to_pixels(bounds[::2], rows + 0.5),
            viewport.project_to_pixels(bounds[1::2], rows - 0.5),
        )
    sizes, rows = np.nonzero(membership)
    corner, opposite = (
        viewport.project_to_pixels(first_size + sizes + step, rows - step) for step in (-0.5, 0.5)
    )
    return build_rectangle_corners(np.rint(corner) + 1, np.rint(opposite) - 1)


class SubsetMapView(View):
    name = "subset-map"
    heading = "Which terms are in"
    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self._selection: SubsetCurves | None = None
        self.strategy_combo = ComboBox("How subsets are searched for", self._set_displayed_search_strategy)
        self.strategy_combo.setMinimumContentsLength(15)
        self.add_header_control(self.strategy_combo, "Search")
        self.keep_button = Button(
            "Keep these terms",
            button_style=ButtonStyle.CHIP,
            tooltip="Take the other terms out of the model, and fit by least squares",
        )
        self.advice_label = MessageLabel(wrap=True)
        footer = make_hbox(
            self.keep_button.connect_click(
                partial(
                    store.apply_edit,
                    store.bind_edit_to_snapshot_if_same_model(self._with_fitted_subset_as_model),
                    "Keep a subset",
                )
            ),
            self.advice_label,
            spacing=10,
        )
        footer.setStretch(1, 1)
        self.footer.addLayout(footer)
        self.auxiliary_widgets += [self.keep_button, self.advice_label]

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        self._selection = None
        if not isinstance(result := request_subset_search(self.store, snapshot), Ready):
            return result
        self._selection = selection = result.value
        return SubsetMapPlot(
            selection,
            round_up_plotted_size_count(
                get_fitted_term_or_component_count(snapshot, MethodKind.SUBSET) or 0,
                len(selection.training_rmse),
            ),
        )

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        selection = self._selection
        self.strategy_combo.setVisible(selection is not None and len(selection.strategies) > 1)
        self.keep_button.setVisible(selection is not None)
        self.advice_label.setVisible(selection is not None)
        if selection:
            self.strategy_combo.set_items_and_current_index(
                list(map(str, selection.strategies)), selection.strategies.index(selection.subsets.strategy)
            )
        disabled_reason = self._get_keep_button_disabled_reason(snapshot)
        set_enabled_with_reason(self.keep_button, not disabled_reason, str(disabled_reason))
        self.advice_label.set_message(disabled_reason or _SELECTION_BIAS_WARNING)

    def _get_keep_button_disabled_reason(self, snapshot: Snapshot) -> MessageLike:
        """Return why the subset cannot become the model, or an empty string if it can."""
        if self._selection is None or (size := self._get_fitted_subset_size(snapshot)) is None:
            return Message(hint="Click a column to fit that many terms.")
        if recoded := self._selection.subsets.find_terms_with_changed_coding(
            StandardizedProblem.from_fit(snapshot.least_squares), size
        ):
            return (
                f"Without its lower terms, "
                f"{format_term_label(recoded[0])} would get more columns and another fit."
            )
        return ""

    def _get_fitted_subset_size(self, snapshot: Snapshot) -> int | None:
        size = get_fitted_term_or_component_count(snapshot, MethodKind.SUBSET)
        return (
            size
            if self._selection and size is not None and size < len(self._selection.training_rmse)
            else None
        )

    def _set_displayed_search_strategy(self, index: int) -> None:
        if self._selection:
            self.store.set_display_option(
                SUBSET_STRATEGY, str(self._selection.strategies[index]) if index else ""
            )

    def _with_fitted_subset_as_model(self, state: State, snapshot: Snapshot) -> State:
        if (
            self._selection is None
            or (size := self._get_fitted_subset_size(snapshot)) is None
            or self._get_keep_button_disabled_reason(snapshot)
        ):
            return state
        model = self._selection.subsets.build_model_of_size(
            StandardizedProblem.from_fit(snapshot.least_squares), size
        )
        return changes.with_model_from_term_selection(state, snapshot, model)
