"""The sidebar page that edits the feature map φ(x) with controls or a formula."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from core.model import editing
from core.model.editing import ColumnTransform
from core.model.expression import iter_column_names
from core.model.spec import Model
from core.model.terms import MAX_DEGREE, Term, Variable
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.panels.formula_box import FormulaBox
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.panels.model_panel import ModelPanel
from gui.panels.scale_button import ScaleButton
from gui.panels.term_editor import TermEditor, create_labeled_row, populate_transform_combo
from gui.panels.term_list import TermList
from gui.panels.weights_control import WeightsControl
from gui.store.commands import apply_model_edit, make_state_edit_from_model_edit
from gui.store.store import Store
from gui.style.theme import FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_scroll_area, make_vbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason

_PREDICTOR_ONLY_TRANSFORMS = (
    ColumnTransform.LAG,
    ColumnTransform.QUARTER,
    ColumnTransform.MONTH,
    ColumnTransform.WEEKDAY,
)


class ModelBuilder(QWidget):
    def __init__(self, store: Store, done_button: Callable[[], object]) -> None:
        super().__init__()
        self._store = store
        self._response_transforms: list[ColumnTransform] = []
        self.formula_box = FormulaBox(store)
        self.model_panel = ModelPanel(store, max_lines=6, has_builder_button=False)
        self.model_panel.builder_requested.connect(self.select_term_for_editing)
        self.term_editor = TermEditor(TermList(store))
        tooltip = "Every predictor that enters by its powers gets those from 1 to this"
        degree_slider = SliderSpec(
            "All terms up to degree", tooltip, 1, 15,
            lambda state: editing.compute_max_total_degree(state.model),
            self._with_full_polynomial_of_degree, is_integer=True, input_bounds=(1, MAX_DEGREE),
        )  # fmt: skip
        self.degree_slider = LabeledSlider(store, degree_slider)
        self.has_interactions = Switch(
            "With cross terms",
            "Products of those powers too, up to that degree",
            self._set_polynomial_interactions,
        )
        self.response_scale_combo = ComboBox(
            "The scale on which the response is fitted", self._set_response_transform
        )
        self.weights_control = WeightsControl(store)
        self.scale_button = ScaleButton(store)
        page = make_vbox(
            self.formula_box, self.model_panel, self.term_editor, make_caption_label("The whole model"),
            self.degree_slider, self.has_interactions,
            create_labeled_row("Response", self.response_scale_combo),
            self.weights_control, self.scale_button, STRETCH,
            spacing=8, margins=(0, 0, 2, 0),
        )  # fmt: skip
        self.done_button = Button(
            "Done", tooltip="Back to your sliders", button_style=ButtonStyle.CHIP
        ).connect_click(done_button)
        self.scroll_area = make_scroll_area(page)
        self.weights_control.formula_box.height_changed.connect(self._scroll_to_weights)
        self.setLayout(
            make_vbox(
                make_hbox(TextLabel("Build the model", FontSpec(17, 600)), STRETCH, self.done_button),
                self.scroll_area,
                spacing=10,
            )
        )

    def select_term_for_editing(self, term: Term | None) -> None:
        terms = self._store.state.model.terms
        self.term_editor.term_index = terms.index(term) if term in terms else 0
        if term in terms and len(term) == 1:
            self._set_scatter_plot_predictor(term[0])
        self.sync_controls_with_state()

    def _set_scatter_plot_predictor(self, variable: Variable) -> None:
        """Make the column of `variable` the scatter plot's first predictor.

        The basis functions and the error by model size are shown for that predictor.
        """
        snapshot, name = self._store.snapshot, next(iter_column_names(variable.expression))
        if (
            isinstance(snapshot, Snapshot)
            and name not in snapshot.least_squares.design.indicator_bases_by_predictor
        ):
            axis_names = [predictor.name for predictor in snapshot.scatter_plot_model_slice.axis_predictors]
            if name != axis_names[0]:
                self._store.update_display(
                    plane_predictors=tuple(dict.fromkeys([name, *axis_names]))[: len(axis_names)]
                )

    def sync_controls_with_state(self) -> None:
        model, table = self._store.state.model, self._store.snapshot.table
        if not set(model.source_column_names) <= {table_column.name for table_column in table.columns}:
            return  # The model refers to a table that is still loading.
        self.formula_box.sync_text_with_model()
        self.term_editor.sync_controls_with_state()
        self.model_panel.sync_controls_with_state(self.term_editor.selected_term)
        base_count = len(editing.list_distinct_polynomial_arguments(model, table))
        set_enabled_with_reason(
            self.degree_slider, base_count > 0, "The model has no numeric predictor to raise to a power."
        )
        self.degree_slider.sync_value_with_state()
        self.has_interactions.setVisible(base_count > 1)
        has_interactions = editing.has_cross_terms_if_full_polynomial(model, table)
        if has_interactions is None:
            self.degree_slider.number_box.set_value_text_unless_editing("mixed")
        if editing.compute_max_total_degree(model) > 1:
            self.has_interactions.setChecked(bool(has_interactions))
        transforms = editing.list_column_transforms(
            table.get_column(editing.get_source_column_name(model.outcome))
        )
        self._response_transforms = [t for t in transforms if t not in _PREDICTOR_ONLY_TRANSFORMS]
        populate_transform_combo(self.response_scale_combo, self._response_transforms, model.outcome)
        self.weights_control.sync_controls_with_state()
        self.scale_button.sync_label_with_state()

    def _scroll_to_weights(self) -> None:
        if self.weights_control.formula_box.editor.hasFocus():
            # Deferred until the layout has made space.
            QTimer.singleShot(0, self, lambda: self.scroll_area.ensureWidgetVisible(self.weights_control))

    def _with_full_polynomial_of_degree(self, state: State, degree: float) -> State:
        table, has_interactions = self._store.snapshot.table, self.has_interactions.isChecked()
        return make_state_edit_from_model_edit(
            self._store,
            lambda model: editing.with_full_polynomial(model, table, int(degree), has_interactions),
        )(state)

    def _set_polynomial_interactions(self, checked: bool) -> None:
        degree = max(editing.compute_max_total_degree(self._store.state.model), 1 + checked)
        self._store.apply_edit(
            lambda state: self._with_full_polynomial_of_degree(state, degree), "Change the cross terms"
        )

    def _set_response_transform(self, index: int) -> None:
        def with_response_transform(model: Model) -> Model:
            name = editing.get_source_column_name(model.outcome)
            return replace(model, outcome=self._response_transforms[index].build_expression(name))

        if index < len(self._response_transforms):
            apply_model_edit(self._store, with_response_transform, "Transform the response")
