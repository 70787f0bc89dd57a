"""The controls that shape one term."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from core.data.table import ColumnKind
from core.model import editing
from core.model.derived import MAX_LAG, is_numeric_column
from core.model.editing import BasisKind, ColumnTransform
from core.model.expression import ColumnReference, Expression, iter_column_names
from core.model.spec import Model
from core.model.terms import MAX_BASIS_SIZE, MAX_DEGREE, Factor, Spline, Term, Variable
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.panels.term_list import TermList
from gui.widgets.box_layouts import make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label

_SHAPES = list(BasisKind)
_CUSTOM_SCALE_LABEL = "As typed"


class TermEditor(QWidget):
    """Controls for the term whose chip was last clicked."""

    def __init__(self, terms: TermList) -> None:
        super().__init__()
        self._store, self._terms, self.term_index = terms.store, terms, 0
        self._interaction_candidates: list[Term] = []
        self._levels: tuple[str, ...] = ()
        self._transforms: list[ColumnTransform] = []
        self.shape_combo = ComboBox("What is built from this column", self._set_basis_kind)
        self.scale_combo = ComboBox("A transform of the column, taken first", self._set_predictor_transform)
        self.baseline_combo = ComboBox(
            "The level that the others are measured from", self._set_reference_level
        )
        self.interaction_combo = ComboBox(
            "Add the product of this term and another", self._add_interaction_term
        )
        self.degree_slider = self._create_basis_size_slider(
            "Degree", "Powers from 1 to this", 1, 15, MAX_DEGREE
        )
        self.basis_count_slider = self._create_basis_size_slider(
            "Basis functions", "More of them can follow finer curvature", 3, 30, MAX_BASIS_SIZE
        )
        self.lag_slider = self._create_lag_slider()
        combo_boxes = {
            "Shape": self.shape_combo,
            "Transform": self.scale_combo,
            "Baseline": self.baseline_combo,
            "Cross with": self.interaction_combo,
        }
        self._rows = {
            combo_box: create_labeled_row(label, combo_box) for label, combo_box in combo_boxes.items()
        }
        shape_row, scale_row, baseline_row, interaction_row = self._rows.values()
        self.heading = make_caption_label()
        self.setLayout(
            make_vbox(
                self.heading,
                shape_row,
                self.degree_slider,
                self.basis_count_slider,
                scale_row,
                self.lag_slider,
                baseline_row,
                interaction_row,
                spacing=6,
                margins=(0, 2, 0, 6),
            )
        )

    @property
    def selected_term(self) -> Term | None:
        terms = self._terms.model.terms
        return terms[min(self.term_index, len(terms) - 1)] if terms else None

    def sync_controls_with_state(self) -> None:
        snapshot, term = self._store.snapshot, self.selected_term
        self.setVisible(term is not None)
        if term is None:
            return
        self.heading.setText(f"The term “{editing.format_term_label(term)}”")
        variable, is_main_effect = term[0], len(term) == 1
        shape = editing.get_basis_kind(variable, snapshot.table)
        column_name = next(iter_column_names(variable.expression))
        self.shape_combo.set_items_and_current_index(list(_SHAPES), _SHAPES.index(shape))
        stored_column = snapshot.table.get_column(editing.get_source_column_name(variable.expression))
        self._transforms = [
            transform
            for transform in editing.list_column_transforms(stored_column)
            if transform.build_expression(stored_column.name) != self._terms.model.outcome
        ]
        populate_transform_combo(self.scale_combo, self._transforms, variable.expression)
        design = self._terms.design
        levels = design.indicator_bases_by_predictor.get(column_name) if design else None
        if levels:
            self._levels = levels.names
            self.baseline_combo.set_items_and_current_index(list(levels.names), levels.baseline_level_index)
        main_effects = (candidate for candidate in self._terms.model.terms if len(candidate) == 1)
        self._interaction_candidates = [candidate for candidate in main_effects if candidate[0] not in term]
        self.interaction_combo.set_items_and_current_index(
            ["Choose a term", *map(editing.format_term_label, self._interaction_candidates)], 0
        )
        visibility = {
            self._rows[self.shape_combo]: is_main_effect and is_numeric_column(snapshot.table, column_name),
            self.degree_slider: is_main_effect and shape is BasisKind.POLYNOMIAL,
            self.basis_count_slider: is_main_effect and shape in (BasisKind.SPLINE, BasisKind.GAUSSIAN_RBF),
            self._rows[self.scale_combo]: is_main_effect
            and (shape is not BasisKind.CATEGORY or stored_column.kind is ColumnKind.DATE),
            self.lag_slider: is_main_effect and editing.get_lag(variable.expression) is not None,
            self._rows[self.baseline_combo]: is_main_effect and shape is BasisKind.CATEGORY and bool(levels),
            self._rows[self.interaction_combo]: bool(self._interaction_candidates),
        }
        for widget, is_visible in visibility.items():
            widget.setVisible(is_visible)
        self.degree_slider.sync_value_with_state()
        self.basis_count_slider.sync_value_with_state()
        self.lag_slider.sync_value_with_state()

    def _create_lag_slider(self) -> LabeledSlider:
        def get_selected_lag(state: State) -> float:
            return (self.selected_term and editing.get_lag(self.selected_term[0].expression)) or 1

        def with_selected_lag(state: State, lag: float) -> State:
            edit = self._make_selected_variable_edit(partial(editing.with_lag, lag=int(lag)))
            # Passing the lag of another term would merge the two, and the slider would move on to a third.
            if len(edit(self._terms.model).terms) < len(self._terms.model.terms):
                return state
            return self._terms.make_state_edit(edit)(state)

        spec = SliderSpec(
            "Lag", "How many rows earlier, in time order", 1, 12, get_selected_lag, with_selected_lag,
            is_integer=True, input_bounds=(1, MAX_LAG),
        )  # fmt: skip
        return LabeledSlider(self._store, spec)

    def _create_basis_size_slider(
        self, label: str, tooltip: str, low: int, high: int, max_value: int
    ) -> LabeledSlider:
        def get_selected_basis_size(state: State) -> float:
            return editing.get_basis_size(self.selected_term[0]) if self.selected_term else low

        def with_selected_basis_size(state: State, size: float) -> State:
            def resize_variable_basis(variable: Variable) -> Variable:
                return editing.with_basis_size(
                    variable, max(int(size), variable.degree if isinstance(variable, Spline) else 1)
                )

            return self._terms.make_state_edit(self._make_selected_variable_edit(resize_variable_basis))(
                state
            )

        return LabeledSlider(
            self._store,
            SliderSpec(
                label,
                tooltip,
                low,
                high,
                get_selected_basis_size,
                with_selected_basis_size,
                is_integer=True,
                input_bounds=(low, max_value),
            ),
        )

    def _make_selected_variable_edit(
        self, transform: Callable[[Variable], Variable]
    ) -> Callable[[Model], Model]:
        """Return a model edit that applies `transform` to the selected term's first variable."""
        term = self.selected_term
        return lambda model: (
            editing.with_variable_replaced(model, term[0], transform(term[0])) if term else model
        )

    def _set_basis_kind(self, index: int) -> None:
        self._terms.apply_edit(
            self._make_selected_variable_edit(
                lambda variable: editing.with_basis_kind(variable, _SHAPES[index])
            ),
            "Change a shape",
        )

    def _set_predictor_transform(self, index: int) -> None:
        def with_column_transform(variable: Variable) -> Variable:
            return editing.with_column_transform(
                variable, self._transforms[index], self._store.snapshot.table
            )

        if index < len(self._transforms):
            self._terms.apply_edit(
                self._make_selected_variable_edit(with_column_transform), "Transform a predictor"
            )

    def _set_reference_level(self, index: int) -> None:
        def with_reference_level(variable: Variable) -> Variable:
            return Factor(ColumnReference(next(iter_column_names(variable.expression))), self._levels[index])

        self._terms.apply_edit(self._make_selected_variable_edit(with_reference_level), "Change a baseline")

    def _add_interaction_term(self, index: int) -> None:
        if index and (term := self.selected_term):
            other_term = self._interaction_candidates[index - 1]
            self._terms.apply_edit(
                lambda model: editing.with_interaction(model, term, other_term),
                "Add a cross term",
            )


def create_labeled_row(label: str, control: QWidget) -> QWidget:
    label_widget = TextLabel(label)
    label_widget.setFixedWidth(76)
    return wrap_layout_in_widget(make_hbox(label_widget, control))


def populate_transform_combo(
    combo_box: ComboBox, transforms: list[ColumnTransform], expression: Expression
) -> None:
    current = editing.identify_column_transform(expression) or _CUSTOM_SCALE_LABEL
    labels: list[str] = list(dict.fromkeys([*transforms, current]))
    combo_box.set_items_and_current_index(labels, labels.index(current))
