"""The sidebar: data summary, model, sliders and Fit button, or the generator or model builder."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from core.model.terms import Term
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot, UnfittedSnapshot
from gui.panels.method_panel import MethodPanel
from gui.panels.model_details import ModelDetails
from gui.panels.model_panel import ModelPanel
from gui.panels.overflow import OverflowArea
from gui.panels.parameters import ParameterPanel
from gui.panels.side_bar_handle import HANDLE_WIDTH
from gui.store.layout_edits import with_side_bar_folded
from gui.store.layouts import LAYOUTS, is_experiment_shown
from gui.store.store import Store
from gui.style.theme import CAPTION, FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.inputs import Popover
from gui.widgets.labels import LinkLabel, TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason

if TYPE_CHECKING:
    from gui.panels.builder import ModelBuilder
    from gui.panels.generator import GeneratorPanel
    from gui.panels.measurement_panel import MeasurementPanel

_CHIP_LINE_COUNT, _CHIP_LINE_COUNT_WITHOUT_SLIDERS = 2, 12


class SideBar(QStackedWidget):
    def __init__(self, store: Store, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._store, self._actions = store, actions
        self.title, self.summary = TextLabel(style=FontSpec(17, 600)), LinkLabel()
        self.about_button = Button(
            icon="about", tooltip="About this data", button_style=ButtonStyle.QUIET
        ).connect_click(self._open_data_description_popover)
        self.summary.clicked.connect(self._open_data_description_popover)
        self.truth_switch = Switch(
            "Show the truth", "The θ that made this data  (T)", lambda _: actions["truth"].trigger()
        )
        self.model_panel = ModelPanel(store, _CHIP_LINE_COUNT)
        self.model_details = ModelDetails(store, actions["build"])
        self._has_sliders = True
        self.method_panel = MethodPanel(store)
        self.parameter_panel = ParameterPanel(store)
        self.best_fit_button = Button("Best fit", "shown", button_style=ButtonStyle.QUIET).bind_action(
            actions["best"]
        )
        self.reset_button = Button("Reset", "undo", button_style=ButtonStyle.QUIET).bind_action(
            actions["reset"]
        )
        self.random_button = Button("Random guess", "shuffle", button_style=ButtonStyle.QUIET).bind_action(
            actions["random"]
        )
        self.fit_button = Button("Fit", "play", button_style=ButtonStyle.FILLED).bind_action(actions["fit"])
        self.fit_button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.popover: Popover | None = None
        self.generator_panel: GeneratorPanel | None = None
        self.builder: ModelBuilder | None = None
        self.measurement_panel: MeasurementPanel | None = None
        self.model_panel.builder_requested.connect(self.show_model_builder_page)
        self.sliders_caption = make_caption_label("Your guess")
        self._guess_header = wrap_layout_in_widget(
            make_hbox(self.sliders_caption, STRETCH, self.best_fit_button)
        )
        self._guess_buttons = wrap_layout_in_widget(make_hbox(self.reset_button, self.random_button, STRETCH))
        header = make_hbox(self.title, self.about_button)
        header.setStretch(0, 1)
        layout = make_vbox(
            *(header, self.summary, 4, self.truth_switch, 10, self.model_panel, self.method_panel, 12),
            *(
                self._guess_header,
                self.parameter_panel,
                self.model_details,
                STRETCH,
                self._guess_buttons,
            ),
            spacing=2,
        )
        layout.setStretchFactor(self.parameter_panel, 1000)
        page_layout = make_vbox(OverflowArea(layout), 6, self.fit_button, spacing=2)
        page_layout.setStretch(0, 1)
        self.addWidget(wrap_layout_in_widget(page_layout))
        self.setContentsMargins(20, 8, 20 - HANDLE_WIDTH, 0)
        self.setFixedWidth(280 - HANDLE_WIDTH)
        store.changed.connect(self.sync_current_page_with_state)

    @property
    def is_generator_visible(self) -> bool:
        return self.currentWidget() is self.generator_panel

    @property
    def are_sliders_shown(self) -> bool:
        return self._has_sliders and not (self.currentIndex() or self.isHidden())

    def set_sliders_shown(self, has_sliders: bool) -> None:
        """Show the sliders on the first page, or else the whole model in their place."""
        if has_sliders != self._has_sliders:
            self._has_sliders = has_sliders
            if not has_sliders and self.parameter_panel.isAncestorOf(self.window().focusWidget() or self):
                self.focus_current_page()
            self.sync_current_page_with_state()

    def set_folded(self, is_folded: bool) -> None:
        if is_folded != self.isHidden():
            if is_folded and self.isAncestorOf(self.window().focusWidget() or self.window()):
                self.window().setFocus()
            self.setHidden(is_folded)

    def show_parameter_sliders_page(self) -> None:
        self.setCurrentIndex(0)
        self.sync_current_page_with_state()
        if self.are_sliders_shown:
            self.parameter_panel.focus_first_slope_slider()
        else:
            self.focus_current_page()

    def focus_current_page(self) -> None:
        """Focus a slider if there is one. Qt would choose a text field, which consumes the shortcuts."""
        if not self.are_sliders_shown:
            (self.window() if self.isHidden() else self).setFocus()
        else:
            self.parameter_panel.focus_visible_slider()

    def show_data_generator_page(self) -> None:
        self._unfold()
        if self.generator_panel is None:
            from gui.panels.generator import GeneratorPanel

            self.generator_panel = GeneratorPanel(
                self._store, self._actions["resample"], self._actions["generate"], self._actions["canvas"]
            )
            self.addWidget(self.generator_panel)
        self.setCurrentWidget(self.generator_panel)
        self.sync_current_page_with_state()
        self.generator_panel.sliders["Rows"].slider.setFocus()

    def get_or_create_model_builder(self) -> ModelBuilder:
        """Return the model builder, creating it on the first call."""
        if self.builder is None:
            from gui.panels.builder import ModelBuilder

            self.builder = ModelBuilder(self._store, self.show_parameter_sliders_page)
            self.addWidget(self.builder)
        return self.builder

    def show_model_builder_page(self, term: Term | None = None) -> None:
        self._unfold()
        builder = self.get_or_create_model_builder()
        self.setCurrentWidget(builder)
        builder.select_term_for_editing(term)
        size_slider = (
            builder.term_editor.basis_count_slider
            if builder.term_editor.basis_count_slider.isVisible()
            else builder.term_editor.degree_slider
        )
        (size_slider.slider if size_slider.isVisible() else builder.done_button).setFocus()

    def sync_current_page_with_state(self) -> None:
        snapshot = self._store.snapshot
        if self.builder and self.currentWidget() is self.builder:
            return self.builder.sync_controls_with_state()
        if self.generator_panel and self.is_generator_visible:
            return (
                self.generator_panel.sync_sliders_with_state()
                if self._store.state.generator_parameters
                else self.show_parameter_sliders_page()
            )
        if is_experiment_shown(snapshot.state):
            return self._show_measurement_panel()
        self._switch_to_page(self.widget(0))
        state = snapshot.state
        self.title.setText(state.source.title)
        self.summary.setText(_format_data_origin_and_row_counts(snapshot))
        has_description = bool(_format_data_description(snapshot))
        self.about_button.setVisible(has_description)
        self.summary.setCursor(
            Qt.CursorShape.PointingHandCursor if has_description else Qt.CursorShape.ArrowCursor
        )
        self.truth_switch.setVisible(state.generator_parameters is not None)
        has_truth = isinstance(snapshot, Snapshot) and snapshot.has_known_true_model
        set_enabled_with_reason(self.truth_switch, has_truth, "The generator has no truth for this model.")
        self.truth_switch.setChecked(state.display.truth)
        is_following = isinstance(snapshot, Snapshot) and snapshot.is_following_best_fit
        self.sliders_caption.setText(
            "Parameters" if is_following and state.display.best_fit else "Your guess"
        )
        self.best_fit_button.set_label_and_icon(
            *(("Best fit", "shown") if state.display.best_fit else ("Best fit hidden", "hidden"))
        )
        self.model_panel.setVisible(bool(snapshot.table.columns))
        self.model_panel.term_chips.max_lines = (
            _CHIP_LINE_COUNT if self._has_sliders else _CHIP_LINE_COUNT_WITHOUT_SLIDERS
        )
        self.model_panel.sync_controls_with_state()
        self.model_details.setVisible(not self._has_sliders and bool(snapshot.table.columns))
        self.model_details.sync_controls_with_state()
        self.method_panel.setVisible(
            not self._store.state.method.is_ols or LAYOUTS[state.display.layout].has_methods
        )
        if not self.method_panel.isHidden():
            self.method_panel.sync_controls_with_state()
        for widget in (self._guess_header, self.parameter_panel):
            widget.setVisible(self._has_sliders and isinstance(snapshot, Snapshot))
        self._guess_buttons.setVisible(self._has_sliders)
        # The equation bar shows a guess on every page, and Fit is the way back from it.
        self.fit_button.setVisible(self._has_sliders or state.guess is not None)
        return self.parameter_panel.update_visible_slider_rows()

    def _show_measurement_panel(self) -> None:
        if self.measurement_panel is None:
            from gui.panels.measurement_panel import MeasurementPanel

            self.measurement_panel = MeasurementPanel(self._store, self._actions)
            self.addWidget(self.measurement_panel)
        self._switch_to_page(self.measurement_panel)
        self.measurement_panel.sync_controls_with_state()

    def _switch_to_page(self, page: QWidget | None) -> None:
        if page and page is not self.currentWidget():
            if self.isAncestorOf(self.window().focusWidget() or self.window()):
                self.setFocus()  # Qt would focus a number box of `page`, which consumes the shortcuts.
            self.setCurrentWidget(page)

    def _unfold(self) -> None:
        if self.isHidden():
            self._store.apply_display_edit(lambda state: with_side_bar_folded(state, False))

    def _open_data_description_popover(self) -> None:
        if self.about_button.isHidden():
            return
        if self.popover:
            self.popover.deleteLater()
        self.popover = Popover(
            self, 380, TextLabel(_format_data_description(self._store.snapshot), CAPTION, wrap=True)
        )
        self.popover.open_below_button(self.about_button)


def _format_data_origin_and_row_counts(snapshot: Snapshot | UnfittedSnapshot) -> str:
    state = snapshot.state
    origin = f"{state.source.origin}{', edited' * bool(state.overlay.cells and state.source.data.row_count)}"
    if isinstance(snapshot, UnfittedSnapshot):
        return origin
    counts_by_cause = dict(snapshot.least_squares.design.omitted_counts) | {"deleted": 0}
    excluded_count = counts_by_cause.pop("excluded", 0)
    counts = {"left out": sum(counts_by_cause.values()), "excluded": excluded_count}
    omission_labels = [f"{row_count:,} {reason}" for reason, row_count in counts.items() if row_count]
    # Only three items fit the sidebar's width.
    return "  ·  ".join(
        [origin, format_count_with_noun(snapshot.least_squares.n, "row"), *omission_labels][-3:]
    )


def _format_data_description(snapshot: Snapshot | UnfittedSnapshot) -> str:
    omission_note = snapshot.least_squares.design.omitted_rows_note if isinstance(snapshot, Snapshot) else ""
    return "\n\n".join(filter(None, [snapshot.state.source.description, omission_note]))
