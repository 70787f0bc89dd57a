"""The eigenvalues, rank and condition number of XᵀX, with a button for each remedy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from core.estimators.fit.result import find_aliased_terms_to_remove
from core.estimators.methods.method import Method, MethodKind
from core.statistics.collinearity.spectrum import MIN_RELATIVE_EIGENVALUE, Spectrum
from core.util.text import format_number
from core.workspace.snapshot import Snapshot
from gui.plotting.caption import CardCaption
from gui.plotting.plot import Plot, PlotWithoutRows
from gui.plotting.view import View
from gui.rendering.axis import Axis, ExponentAxis, typeset_tick_label
from gui.rendering.marks import Label, Mark, Markers, MarkerStyle, Pen, Segments, stack_segment_endpoints
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.commands import (
    format_term_removal_label,
    remove_aliased_terms,
    set_fitting_method,
    switch_to_layout,
)
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import STRONG
from gui.views.remedies.collinearity.analysis_requests import request_collinearity_analysis
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import Popover
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

# The (button label, layout name) of each method.
_REMEDIES = {
    MethodKind.RIDGE: ("Ridge", "Shrinkage"),
    MethodKind.LASSO: ("Lasso", "Shrinkage"),
    MethodKind.SUBSET: ("Subset", "Subsets"),
    MethodKind.PCR: ("PCR", "Components"),
    MethodKind.PLS: ("PLS", "Components"),
}
# The fraction of the y axis between 0 and the smallest power of ten.
_ZERO_GAP_FRACTION = 0.14
_MAX_STEMS, _MAX_LABELS = 40, 4


@dataclass(frozen=True)
class _EigenvalueAxis(ExponentAxis):
    """An axis with no ticks below `min_exponent`, except one for 0 at `zero_exponent`."""

    min_exponent: float = 0.0
    zero_exponent: float = 0.0

    def compute_ticks(self, pixel_length: float, is_vertical: bool = False) -> list[tuple[float, str]]:
        ticks = [
            tick for tick in super().compute_ticks(pixel_length, is_vertical) if tick[0] >= self.min_exponent
        ]
        return [(self.zero_exponent, "0")] * (self.low <= self.zero_exponent <= self.high) + ticks


class _IndexAxis(Axis):
    def compute_ticks(self, pixel_length: float, is_vertical: bool = False) -> list[tuple[float, str]]:
        """Return (value, label) ticks at the eigenvalues' indices, from 1."""
        if self.high - self.low < 7:
            return [(i, str(i)) for i in range(max(1, math.ceil(self.low)), math.ceil(self.high))]
        return [tick for tick in super().compute_ticks(pixel_length) if tick[0] >= 1]


@dataclass(frozen=True)
class SpectrumPlot(PlotWithoutRows[Viewport2D]):
    spectrum: Spectrum
    # The smallest exponent on the axis.
    min_exponent: int

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        eigenvalue_count = len(self.spectrum.eigenvalues)
        high, margin = (
            math.log10(eigenvalue_count) + 0.12 * -self.min_exponent,
            max(0.5, eigenvalue_count / 40),
        )
        low = self.min_exponent - (high - self.min_exponent) * _ZERO_GAP_FRACTION / (1 - _ZERO_GAP_FRACTION)
        return _IndexAxis("Order", 1 - margin, eigenvalue_count + margin), _EigenvalueAxis(
            "Eigenvalue", low, high, min_exponent=self.min_exponent, zero_exponent=low
        )

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        values, palette = self.spectrum.eigenvalues, theme.current
        indices, rank = np.arange(1, len(values) + 1), np.count_nonzero(values)
        default_y = self.build_axes(snapshot)[1]
        exponents = np.maximum(np.log10(values[:rank]), default_y.fraction_to_value(_ZERO_GAP_FRACTION / 2))
        tops, bases = (
            viewport.project_to_pixels(indices[:rank], exponents),
            viewport.project_to_pixels(indices, default_y.low),
        )
        is_sparse = len(values) <= _MAX_STEMS
        if is_sparse:
            yield Segments("stems", stack_segment_endpoints(bases[:rank], tops), Pen(palette.axis, 1.6))
        yield Markers("eigenvalues", tops, MarkerStyle(3.4 if is_sparse else 1.6, palette.text))
        zeros = bases[rank :: len(values) // 400 + 1]
        yield Markers(
            "zeros",
            zeros,
            MarkerStyle(2.8, palette.card, palette.above, 1.8)
            if is_sparse
            else MarkerStyle(2, palette.above),
        )
        if len(values) <= _MAX_LABELS:
            for value, (x, y) in zip(values[:rank], tops, strict=True):
                if value >= MIN_RELATIVE_EIGENVALUE * values[0]:
                    yield Label("value", x, y - 7, typeset_tick_label(format_number(value)), (0.5, 1))
        if len(zeros):
            zero_text = "0" if len(values) - rank == 1 else f"{len(values) - rank:,} are 0"
            label = Label("zero count", 0, 0, typeset_tick_label(zero_text))
            x = min(zeros[:, 0].mean(), viewport.width - label.bounding_rect.width() / 2)
            yield Label(label.role, x, zeros[0, 1] - 8, label.line, (0.5, 1))


class SpectrumView(View):
    name = "spectrum"
    heading = "Eigenvalues of XᵀX"
    shows_best_fit = False
    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.scaling_label = CardCaption()
        self.subheader.addWidget(self.scaling_label)
        self.rank_label, self.condition_label = TextLabel("", STRONG), TextLabel("", STRONG)
        rank_row = wrap_layout_in_widget(make_hbox(make_caption_label("Rank of X"), STRETCH, self.rank_label))
        condition_row = wrap_layout_in_widget(
            make_hbox(make_caption_label("Condition number"), STRETCH, self.condition_label)
        )
        set_tooltip(rank_row, "How many of the columns of X are independent. The intercept counts as one")
        set_tooltip(
            condition_row, "Of this XᵀX: its largest eigenvalue over its smallest. That of X is its root"
        )
        self.remedy_buttons = {
            kind: Button(
                label,
                tooltip=f"Fit by {Method(kind).estimator_name.lower()}, and open its page",
                button_style=ButtonStyle.CHIP,
            ).connect_click(partial(self._set_method_and_open_its_page, kind))
            for kind, (label, _) in _REMEDIES.items()
        }
        self.drop_button = Button("Drop", button_style=ButtonStyle.CHIP).connect_click(
            partial(remove_aliased_terms, store)
        )
        *first_buttons, pcr, pls = self.remedy_buttons.values()
        self.remedies_popover = Popover(
            self,
            230,
            make_hbox(*first_buttons, STRETCH, spacing=4),
            make_hbox(pcr, pls, self.drop_button, STRETCH, spacing=4),
        )
        for button in (*self.remedy_buttons.values(), self.drop_button):
            button.connect_click(self.remedies_popover.close)
        self.remedies_button = Button(
            "Remedies",
            tooltip="Fit by another method, or drop a term",
            button_style=ButtonStyle.CHIP,
            trailing_icon="down",
        ).connect_click(lambda: self.remedies_popover.open_below_button(self.remedies_button))
        self.auxiliary_widgets.append(self.remedies_button)
        self._footer = wrap_layout_in_widget(
            make_vbox(rank_row, condition_row, 2, self.remedies_button, spacing=0, margins=(0, 0, 6, 5))
        )
        self.body.addWidget(self._footer)

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the eigenvalue plot or a message, and update the condition number's label."""
        if not isinstance(result := request_collinearity_analysis(self.store, snapshot), Ready):
            self.condition_label.setText("")
            return result
        collinearity = result.value
        spectrum, previous_plot = collinearity.spectrum, self.canvas.plot
        is_resolved = spectrum.gram_matrix_condition_number * MIN_RELATIVE_EIGENVALUE < 1
        bound_text = (
            "∞"
            if snapshot.least_squares.dependent
            else f"over {format_number(1 / MIN_RELATIVE_EIGENVALUE, 1)}"
        )
        self.condition_label.setText(
            format_number(spectrum.gram_matrix_condition_number) if is_resolved else bound_text
        )
        if snapshot.gesture_start and isinstance(previous_plot, SpectrumPlot):
            return SpectrumPlot(spectrum, previous_plot.min_exponent)
        smallest = max(
            spectrum.eigenvalues[spectrum.eigenvalues > 0].min(initial=1.0), MIN_RELATIVE_EIGENVALUE
        )
        return SpectrumPlot(spectrum, 3 * min(math.floor(math.log10(smallest) / 3), -1))

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the scaling note, the rank's label and the Drop button."""
        fit = snapshot.least_squares
        self.scaling_label.set_message(
            "Of the correlation matrix. Its columns are centred and scaled to length 1."
            if fit.design.has_intercept
            else "Columns scaled to length 1. With no intercept, not centred."
        )
        self.rank_label.setText(f"{fit.rank:,} of {len(fit.terms):,}")
        terms = find_aliased_terms_to_remove(fit)
        reason = "No term can be taken out without changing the fit."
        set_enabled_with_reason(
            self.drop_button,
            bool(terms),
            reason if fit.df_residual else "There are too few observations to tell which.",
        )
        set_tooltip(
            self.drop_button,
            format_term_removal_label(terms) if terms else "Remove a term that adds nothing to the others",
        )

    def _set_method_and_open_its_page(self, kind: MethodKind) -> None:
        set_fitting_method(self.store, Method(kind))
        if self.store.state.method.kind == kind:
            switch_to_layout(self.store, _REMEDIES[kind][1])
