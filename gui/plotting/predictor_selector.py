"""Controls that select a view's axis predictors and the fixed values of the other predictors."""

from collections.abc import Callable

from PySide6.QtWidgets import QLayout, QWidget

from core.data.table import Column, ColumnKind
from core.util.text import format_number
from core.workspace.model_slice import ModelSlice, can_extrapolate
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.widgets.box_layouts import make_hbox, make_scroll_area, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import ComboBox, Popover
from gui.widgets.labels import TextLabel

_NO_PREDICTOR_LABEL = "None"
_MAX_FIXED_VALUE_CONTROLS = 60


class PredictorSelector(QWidget):
    """One combo box per predictor axis, visible only when the model has several predictors."""

    def __init__(
        self,
        store: Store,
        axis_count: int,
        on_selected: Callable[[list[str]], None],
    ) -> None:
        super().__init__()
        self._store, self._on_selected = store, on_selected
        self._predictor_names: list[str] = []
        self._model_slice: ModelSlice | None = None
        self.combo_boxes = [
            ComboBox("A predictor to look along", lambda _: self._pass_selected_predictors_to_callback())
            for _ in range(axis_count)
        ]
        for combo_box in self.combo_boxes:
            combo_box.setMinimumContentsLength(5)  # A card's header widens it if there is space.
        self.fixed_values_button = Button(
            "Others",
            tooltip="Set where the other predictors are held",
            button_style=ButtonStyle.QUIET,
            trailing_icon="down",
        )
        self.fixed_values_button.connect_click(self._open_fixed_values_popover)
        self.popover: Popover | None = None
        self.sliders: list[LabeledSlider] = []
        self.setLayout(make_hbox(*self.combo_boxes, self.fixed_values_button, spacing=4))

    def sync_controls_with_slice(
        self, snapshot: Snapshot, model_slice: ModelSlice, is_presentation_mode: bool = False
    ) -> None:
        self._predictor_names, self._model_slice = (
            list(snapshot.least_squares.design.model.predictor_names),
            model_slice,
        )
        self.setVisible(
            len(self._predictor_names) > (len(model_slice.axis_predictors) if is_presentation_mode else 1)
        )
        if len(self._predictor_names) > 1:
            selected_indices = [
                self._predictor_names.index(predictor.name) for predictor in model_slice.axis_predictors
            ]
            for i, combo_box in enumerate(self.combo_boxes):
                combo_box.set_items_and_current_index(
                    self._predictor_names + [_NO_PREDICTOR_LABEL] * i,
                    selected_indices[i] if i < len(selected_indices) else len(self._predictor_names),
                )
            self.fixed_values_button.setVisible(bool(model_slice.fixed_predictor_values))
        if self.popover and self.popover.isVisible():
            for slider in self.sliders:
                slider.sync_value_with_state()

    def _pass_selected_predictors_to_callback(self) -> None:
        assert self._model_slice
        selected_names = [
            self._predictor_names[i]
            for combo_box in self.combo_boxes
            if (i := combo_box.currentIndex()) < len(self._predictor_names)
        ]
        previous_names = [predictor.name for predictor in self._model_slice.axis_predictors]
        # Selecting the predictor of the other axis swaps the two axes.
        self._on_selected(
            previous_names[::-1] if len(set(selected_names)) < len(selected_names) else selected_names
        )

    def _open_fixed_values_popover(self) -> None:
        snapshot = self._store.snapshot
        if not isinstance(snapshot, Snapshot) or self._model_slice is None:
            return
        if self.popover:
            self.popover.deleteLater()
        self.sliders = []
        columns = [
            predictor
            for predictor in snapshot.least_squares.design.predictor_columns
            if predictor.name in self._model_slice.fixed_predictor_values
        ]
        page = make_vbox(
            *(
                self._create_fixed_value_control(snapshot, predictor)
                for predictor in columns[:_MAX_FIXED_VALUE_CONTROLS]
            ),
            margins=(0, 0, 6, 0),
        )
        scroll_area = make_scroll_area(page)
        scroll_area.setFixedHeight(min(page.sizeHint().height(), 330))
        reset_button = Button(
            "Back to the means", "undo", "Hold each at its mean or baseline", ButtonStyle.QUIET
        ).connect_click(self._reset_fixed_predictor_values)
        description = (
            "The other predictors are held here, and each point is moved to where your model would put it."
        )
        if len(columns) > _MAX_FIXED_VALUE_CONTROLS:
            description += f" Those after the first {_MAX_FIXED_VALUE_CONTROLS} stay at their means."
        self.popover = Popover(
            self, 270, TextLabel(description, CAPTION, muted=True, wrap=True), scroll_area, reset_button
        )
        self.popover.open_below_button(self.fixed_values_button)

    def _reset_fixed_predictor_values(self) -> None:
        self._store.update_display(fixed_predictor_values={})
        if self.popover:
            self.popover.close()

    def _create_fixed_value_control(self, snapshot: Snapshot, predictor: Column) -> QWidget | QLayout:
        def with_fixed_predictor_value(state: State, value: float) -> State:
            return state.with_display(
                fixed_predictor_values={**state.display.fixed_predictor_values, predictor.name: value}
            )

        design = snapshot.least_squares.design
        if levels := design.indicator_bases_by_predictor.get(predictor.name):
            combo_box = ComboBox(
                predictor.name,
                lambda i: self._store.apply_edit(
                    lambda state: with_fixed_predictor_value(state, float(levels.values[i])), ""
                ),
            )
            combo_box.set_items_and_current_index(
                list(levels.names),
                int(levels.find_nearest_level_indices(snapshot.get_fixed_predictor_value(predictor))),
            )
            return make_hbox(TextLabel(predictor.name), combo_box)
        low, high = predictor.min_and_max
        extrapolation_margin = 100 * (high - low) * can_extrapolate(design, predictor.name)
        slider_spec = SliderSpec(
            predictor.name,
            f"The value at which {predictor.name} is held",
            low,
            high,
            lambda state: state.display.fixed_predictor_values.get(predictor.name, predictor.mean),
            with_fixed_predictor_value,
            input_bounds=(low - extrapolation_margin, high + extrapolation_margin),
        )
        slider = LabeledSlider(
            self._store,
            slider_spec,
            (lambda day: predictor.format_value(round(day)))
            if predictor.kind is ColumnKind.DATE
            else format_number,
        )
        slider.sync_value_with_state()
        self.sliders.append(slider)
        return slider
