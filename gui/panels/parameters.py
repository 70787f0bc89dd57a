"""The sliders for β, σ and γ."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from core.model.design import INTERCEPT, SIGMA
from core.workspace.snapshot import Snapshot
from gui.panels.noise_panel import NoisePanel
from gui.panels.parameter_row import ROW_HEIGHT, ParameterRow
from gui.panels.scale_button import ScaleButton
from gui.panels.slider_list import SliderEntry, SliderList
from gui.panels.term_labels import build_scale_term_labels, build_term_labels
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Store
from gui.widgets.box_layouts import STRETCH, make_vbox
from gui.widgets.buttons import Button
from gui.widgets.tooltips import set_tooltip

_SEARCH_THRESHOLD = 16
_SPACING, _SCALE_BUTTON_HEIGHT = 3, 22


class ParameterPanel(QWidget):
    """A scrolling list of β sliders, the σ slider and, if σ has terms, a scrolling list of γ sliders."""

    # Emitted with the term whose slider has the keyboard focus.
    activated = Signal(str)

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._list_key: tuple[tuple[str, ...], list[int], str] = ((), [], "")
        self._scale_names: tuple[str, ...] = ()
        # Term indices in display order, and the inputs that the order was computed from.
        self._order: list[int] = []
        self._order_key: tuple[object, ...] = ((),)
        self._active_term = ""
        self._min_row_count = 1
        self._is_tab_order_stale = False
        self._mean_list, self._scale_list = (SliderList(self._create_slider_row) for _ in range(2))
        for slider_list in (self._mean_list, self._scale_list):
            slider_list.scroll_area.verticalScrollBar().valueChanged.connect(self.update_visible_slider_rows)
        self.sigma_row = self._create_slider_row(SIGMA, 0, "noise")
        self.noise_button = Button(
            "noise", tooltip="Choose the noise and the notation, or fix σ = 1", trailing_icon="down"
        )
        self.noise_button.setFixedHeight(26)
        self.noise_button.connect_click(self._open_noise_panel)
        self.noise_panel: NoisePanel | None = None
        self.sigma_row.header.setStretch(0, 0)
        self.sigma_row.header.insertWidget(1, self.noise_button)
        self.sigma_row.header.insertStretch(2, 1)
        self.search_box = QLineEdit(placeholderText="Find a term", clearButtonEnabled=True)
        self.search_box.setAccessibleName("Find a term")
        set_tooltip(self.search_box, "Show only the sliders whose names hold this")
        self.search_box.textChanged.connect(self.update_visible_slider_rows)
        self.search_box.hide()
        self.scale_button = ScaleButton(store)
        self.scale_button.setFixedHeight(_SCALE_BUTTON_HEIGHT)
        layout = make_vbox(
            *(self.search_box, self._mean_list.scroll_area, self.sigma_row),
            *(self.scale_button, self._scale_list.scroll_area, STRETCH),
            spacing=_SPACING,
        )
        for slider_list in (self._mean_list, self._scale_list):
            layout.setStretchFactor(slider_list.scroll_area, 1000)
        self.setLayout(layout)
        self._scale_list.scroll_area.hide()

    @property
    def rows(self) -> list[ParameterRow]:
        """The rows of β that have been created."""
        return self._mean_list.rows

    @property
    def scale_rows(self) -> list[ParameterRow]:
        """The rows of γ that have been created."""
        return self._scale_list.rows

    def set_min_visible_slider_count(self, row_count: int) -> None:
        """Keep the list at least `row_count` sliders tall, if it has that many."""
        if row_count != self._min_row_count:
            self._min_row_count = row_count
            self.update_visible_slider_rows()

    def update_visible_slider_rows(self) -> None:
        snapshot = self._store.snapshot
        if not isinstance(snapshot, Snapshot):
            return
        self._update_slider_order(snapshot)
        if (
            list_key := (snapshot.least_squares.terms, self._order, self.search_box.text())
        ) != self._list_key:
            self._list_key = list_key
            self._reset_mean_sliders(snapshot)
        if (scale_names := tuple(snapshot.guess.scale_slopes)) != self._scale_names:
            self._scale_names = scale_names
            self._reset_scale_sliders(snapshot)
        self._divide_height_between_lists(max(len(snapshot.least_squares.terms), 1))
        mean_rows, scale_rows = (
            slider_list.create_visible_rows(self.height())
            for slider_list in (self._mean_list, self._scale_list)
        )
        if self._is_tab_order_stale:
            self._update_tab_order()
        self.scale_button.sync_label_with_state()
        self.noise_button.set_label_and_icon(
            "noise"
            if snapshot.analysis.noise_distribution.is_gaussian
            else snapshot.analysis.noise_distribution.title
        )
        for parameter_row in (*mean_rows, self.sigma_row, *scale_rows):
            parameter_row.sync_controls_with_snapshot(snapshot, parameter_row.name == self._active_term)

    def focus_first_slope_slider(self) -> None:
        self._mean_list.scroll_area.verticalScrollBar().setValue(0)
        slope_rows = (parameter_row for parameter_row in self.rows if parameter_row.name != INTERCEPT)
        next(slope_rows, self.rows[0] if self.rows else self.sigma_row).slider.setFocus()

    def focus_visible_slider(self) -> None:
        """Focus the last active slider if it is visible, or else the first visible one."""
        visible_rows = [
            parameter_row
            for parameter_row in (*self.rows, self.sigma_row, *self.scale_rows)
            if not parameter_row.visibleRegion().isEmpty()
        ] or [self.sigma_row]
        next(
            (parameter_row for parameter_row in visible_rows if parameter_row.name == self._active_term),
            visible_rows[0],
        ).slider.setFocus()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_visible_slider_rows()

    def _open_noise_panel(self) -> None:
        self.noise_panel = self.noise_panel or NoisePanel(self._store, self)
        self.noise_panel.sync_controls_with_state()
        self.noise_panel.open_below_button(self.noise_button)

    def _update_slider_order(self, snapshot: Snapshot) -> None:
        """Recompute the slider order. During a gesture, do so only if the terms have changed."""
        terms = snapshot.least_squares.terms
        if self._store.is_in_gesture and terms == self._order_key[0]:
            return
        plotted = tuple(column.name for column in snapshot.scatter_plot_model_slice.axis_predictors)
        if (order_key := (terms, plotted, snapshot.analysis.result.dropped_terms)) != self._order_key:
            self._order_key, self._order = order_key, _compute_slider_order(snapshot, plotted)

    def _divide_height_between_lists(self, term_count: int) -> None:
        """Show whole rows only, or the σ slider would appear to belong to a clipped row."""
        scale_count = len(self._scale_names)
        fixed_height = ROW_HEIGHT + _SCALE_BUTTON_HEIGHT + _SPACING * (3 + bool(scale_count))
        if not self.search_box.isHidden():
            fixed_height += self.search_box.height() + _SPACING
        row_count = (self.height() - fixed_height) // ROW_HEIGHT
        scale_row_count = min(scale_count, max(1, row_count // 2, row_count - term_count))
        self._scale_list.set_visible_row_count_range(1, scale_row_count)
        self._mean_list.set_visible_row_count_range(
            min(term_count, self._min_row_count), min(term_count, row_count - scale_row_count)
        )

    def _reset_mean_sliders(self, snapshot: Snapshot) -> None:
        had_focus, labels = self._mean_list.has_focus, build_term_labels(snapshot)
        query = self.search_box.text().strip().casefold() * (len(labels) > _SEARCH_THRESHOLD)
        numbered = list(enumerate(labels.items(), not snapshot.least_squares.design.has_intercept))
        ordered = (numbered[index] for index in self._order)
        entries = [(term, j, label) for j, (term, label) in ordered if query in f"{term} {label}".casefold()]
        self._replace_sliders(self._mean_list, entries, list(labels.values()))
        self.search_box.setVisible(len(labels) > _SEARCH_THRESHOLD)
        if had_focus:
            self.update_visible_slider_rows()
            self.focus_first_slope_slider()

    def _reset_scale_sliders(self, snapshot: Snapshot) -> None:
        had_focus, labels = self._scale_list.has_focus, build_scale_term_labels(snapshot)
        entries = [(name, j, label) for j, (name, label) in enumerate(labels.items(), 1)]
        self._replace_sliders(self._scale_list, entries, list(labels.values()))
        self._scale_list.scroll_area.setVisible(bool(labels))
        if had_focus:
            self.sigma_row.slider.setFocus()

    def _replace_sliders(
        self, slider_list: SliderList, entries: list[SliderEntry], labels: list[str]
    ) -> None:
        # A deleted slider never emits its release signal.
        if any(old_row.slider.is_dragging for old_row in slider_list.rows):
            QTimer.singleShot(0, self, self._store.end_gesture)
        slider_list.replace_entries(entries, labels)

    def _create_slider_row(
        self, name: str, index: int, label: str, sorted_labels: Sequence[str] = ()
    ) -> ParameterRow:
        new_row = ParameterRow(self._store, name, index, label, name != SIGMA, sorted_labels)
        new_row.slider.focused.connect(lambda: self._set_focused_term(name))
        self._is_tab_order_stale = True
        return new_row

    def _update_tab_order(self) -> None:
        widgets: list[QWidget] = [self._mean_list.scroll_area]
        for row in (*self.rows, self.sigma_row, *self.scale_rows):
            widgets += [row.number_box, row.lock_button, row.slider]
            widgets += [self.scale_button] * (row is self.sigma_row)
        for previous_widget, widget in pairwise(widgets):
            QWidget.setTabOrder(previous_widget, widget)
        self._is_tab_order_stale = False

    def _set_focused_term(self, name: str) -> None:
        self._active_term = name
        self.activated.emit(name)
        self.update_visible_slider_rows()


def _compute_slider_order(snapshot: Snapshot, plotted: tuple[str, ...]) -> list[int]:
    """Return the term indices in display order: intercept, `plotted` predictors, the others, dropped
    terms.

    The plotted predictors are moved up only if there are more than two predictors.
    """
    design, dropped = snapshot.least_squares.design, snapshot.analysis.result.dropped_terms
    plotted_indices = [
        j for name in plotted for j in sorted(design.coefficient_indices_by_predictor.get(name, ()))
    ]
    leading_indices = [*range(design.has_intercept), *plotted_indices * (len(design.predictor_columns) > 2)]
    order = dict.fromkeys([*leading_indices, *range(len(design.terms))])
    return sorted(order, key=lambda j: design.terms[j] in dropped)
