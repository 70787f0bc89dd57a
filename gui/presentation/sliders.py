"""A scene's sliders. Parameters are identified by term, and other controls by a name that starts with @."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from core.model import editing
from core.model.design import INTERCEPT, SIGMA
from core.statistics.collinearity.null_space import NullSpaceLine, build_parameters_on_null_line
from core.workspace.snapshot import Snapshot
from core.workspace.state import Scene, State
from gui.panels import generator
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.panels.measurement_panel import EXPERIMENT_SLIDER_SPECS, get_experiment_slider_specs
from gui.panels.method_panel import HyperparameterSlider
from gui.panels.parameter_row import ParameterRow
from gui.panels.term_labels import build_scale_term_labels, build_term_labels
from gui.presentation.scores import ScorePanel
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.store.commands import make_state_edit_from_model_edit
from gui.store.layouts import is_experiment_shown
from gui.store.store import Store
from gui.style.theme import CONTROL, FontSpec, to_qfont
from gui.widgets.box_layouts import STRETCH, make_vbox
from gui.widgets.slider import Slider

type SliderRow = ParameterRow | LabeledSlider
_NUMBER_BOX_STYLE_SHEET = "QLineEdit { padding: 0; } QLineEdit:!focus { border-color: transparent; }"


def build_available_slider_labels(snapshot: Snapshot) -> dict[str, str]:
    """Return the label of each slider that a scene of `snapshot` can use, keyed by slider name."""
    state = snapshot.state
    labels = {**build_term_labels(snapshot), SIGMA: "σ, the noise"}
    labels |= {name: f"{label}, in log σ" for name, label in build_scale_term_labels(snapshot).items()}
    if editing.has_cross_terms_if_full_polynomial(state.model, snapshot.table) is not None:
        labels["@degree"] = "Degree"
    if not state.method.is_ols:
        labels["@method"] = state.method.hyperparameter_name
    labels["@walk"] = "Along the equally good fits"
    labels["@slice"] = "Where the density is sliced"
    if state.generator_parameters:
        labels |= {f"@{name}": spec.label for name, spec in generator.GENERATOR_SLIDER_SPECS.items()}
    if is_experiment_shown(state):
        labels |= {f"@{name}": spec.label for name, spec in get_experiment_slider_specs(state).items()}
    return labels


class SceneSliderPanel(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._scene, self._has_score = Scene(store.state), True
        self._rows_key: object = None
        self.rows: dict[str, SliderRow] = {}
        self._active_name, self._labels = "", list[str]()
        self.score_panel = ScorePanel()
        self._row_layout = make_vbox(spacing=4)
        self._outer_layout = make_vbox(STRETCH, self._row_layout, self.score_panel, STRETCH)
        self.setLayout(self._outer_layout)
        self._outer_layout.setSizeConstraint(QBoxLayout.SizeConstraint.SetNoConstraint)
        self._is_horizontal = False
        self.setStyleSheet(_NUMBER_BOX_STYLE_SHEET)
        store.changed.connect(self.update_sliders_and_scores)

    @property
    def active_slider(self) -> Slider | None:
        """The slider that the Up and Down keys move."""
        return self.rows[self._active_name].slider if self._active_name in self.rows else None

    def set_scene(self, scene: Scene, has_score: bool) -> None:
        self._scene, self._has_score, self._rows_key = scene, has_score, None
        self.update_sliders_and_scores()

    def sizeHint(self) -> QSize:
        """Return a width that fits the longest label, clamped to 184–228 pixels."""
        max_label_width = max(
            (text.measure_string_width(label, CONTROL) for label in self._labels), default=0
        )
        return QSize(round(min(max(max_label_width + 128, 184), 228)), 0)

    def set_horizontal(self, is_horizontal: bool) -> None:
        """Arrange the sliders in a row if `is_horizontal`, or else in a column."""
        self._is_horizontal = is_horizontal
        for layout in (self._outer_layout, self._row_layout):
            layout.setDirection(
                layout.Direction.LeftToRight if is_horizontal else layout.Direction.TopToBottom
            )
            layout.setSpacing(20 if is_horizontal else 4)
        self._resize_slider_rows()

    def cycle_active_slider(self, offset: int) -> None:
        if names := list(self.rows):
            self._set_active_slider(names[(names.index(self._active_name) + offset) % len(names)])

    def update_sliders_and_scores(self) -> None:
        snapshot = self._store.snapshot
        if not isinstance(snapshot, Snapshot):
            return
        rows_key = (
            snapshot.least_squares.terms,
            tuple(snapshot.guess.scale_slopes),
            snapshot.state.method.kind,
            snapshot.state.generator_parameters is None,
        )
        if rows_key != self._rows_key:
            self._rows_key = rows_key
            self._rebuild_slider_rows(snapshot)
        for row in self.rows.values():
            if isinstance(row, ParameterRow):
                row.sync_controls_with_snapshot(snapshot, is_active=False)
            else:
                row.sync_value_with_state()
        has_parameters = any(isinstance(row, ParameterRow) for row in self.rows.values())
        self.score_panel.setVisible(has_parameters and self._has_score)
        self.score_panel.show_guess_and_best_fit_scores(
            snapshot, self._scene, has_parameters and self._has_score
        )

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._resize_slider_rows()

    def _rebuild_slider_rows(self, snapshot: Snapshot) -> None:
        labels = build_available_slider_labels(snapshot) if self._scene.sliders else {}
        # The snapshot may still be that of the previous scene, which shows other views.
        labels |= {f"@{name}": spec.label for name, spec in EXPERIMENT_SLIDER_SPECS.items()}
        names = [name for name in self._scene.sliders if name in labels]
        parameter_labels = build_term_labels(snapshot) | build_scale_term_labels(snapshot) if names else {}
        self._labels = [parameter_labels[name] for name in names if name in parameter_labels]
        # Reuse these rows, because dragging one of them may be what changed the terms.
        reused_rows = {
            name: row
            for name, row in self.rows.items()
            if name in names and name[0] == "@" and name != "@method"
        }
        for name, old_row in self.rows.items():
            self._row_layout.removeWidget(old_row)
            if name not in reused_rows:
                old_row.hide()
                old_row.deleteLater()
        self.rows = {}
        for name in names:
            new_row = self.rows[name] = reused_rows.get(name) or self._create_slider_row(
                snapshot, name, labels[name]
            )
            self._row_layout.addWidget(new_row)
            new_row.show()
        self._resize_slider_rows()
        self._set_active_slider(
            self._active_name
            if self._active_name in names
            else next(iter(self._list_slider_names_intercept_last()), "")
        )

    def _list_slider_names_intercept_last(self) -> list[str]:
        """Return the slider names with a leading intercept moved last, since it is rarely a scene's
        subject.
        """
        first_row = next(iter(self.rows.values()), None)
        names = list(self.rows)
        return (
            names[1:] + names[:1]
            if isinstance(first_row, ParameterRow) and first_row.name == INTERCEPT
            else names
        )

    def _create_slider_row(self, snapshot: Snapshot, name: str, label: str) -> SliderRow:
        new_row: SliderRow
        if name == SIGMA:
            new_row = ParameterRow(self._store, name, 0, "noise")
        elif name in snapshot.slider_mapping.term_indices:
            index = snapshot.slider_mapping.term_indices[name] + (
                not snapshot.least_squares.design.has_intercept
            )
            new_row = ParameterRow(self._store, name, index, label)
        elif name in (scale_labels := build_scale_term_labels(snapshot)):
            new_row = ParameterRow(self._store, name, list(scale_labels).index(name) + 1, scale_labels[name])
        elif name == "@method":
            new_row = HyperparameterSlider(self._store)
        else:
            new_row = LabeledSlider(
                self._store,
                _build_non_parameter_slider_spec(self._store, name),
                _format_percent if name == "@slice" else None,
            )
        if isinstance(new_row, ParameterRow):
            new_row.lock_button.hide()
        new_row.number_box.setFont(to_qfont(FontSpec(17, 600, is_tabular=True)))
        new_row.number_box.setFixedWidth(94)
        new_row.slider.sliderPressed.connect(partial(self._set_active_slider, name))
        return new_row

    def _set_active_slider(self, name: str) -> None:
        self._active_name = name
        for row_name, row in self.rows.items():
            row.slider.is_active = row_name == name
            row.slider.update()

    def _resize_slider_rows(self) -> None:
        height = (self.height() - self.score_panel.height() - 4) // max(len(self.rows), 1) - 4
        width = min(self.width() // (len(self.rows) + 1) - 20, 260) if self._is_horizontal else self.width()
        for row in self.rows.values():
            max_height = 64 if isinstance(row, ParameterRow) else 52
            row.setFixedSize(
                max(width, 0), min(max_height, self.height() if self._is_horizontal else max(height, 48))
            )


def _format_percent(fraction: float) -> str:
    return f"{fraction:.0%}"


def _build_non_parameter_slider_spec(store: Store, name: str) -> SliderSpec:
    def with_polynomial_degree(state: State, degree: float) -> State:
        table = store.snapshot.table
        has_interactions = editing.has_cross_terms(state.model, table)
        return make_state_edit_from_model_edit(
            store, lambda model: editing.with_full_polynomial(model, table, int(degree), has_interactions)
        )(state)

    if name == "@degree":
        tooltip = "The highest power in the model"
        return SliderSpec(
            "Degree",
            tooltip,
            1,
            15,
            lambda state: editing.compute_max_total_degree(state.model),
            with_polynomial_degree,
            is_integer=True,
        )

    def compute_guess_null_space_position(state: State) -> float:
        snapshot = store.up_to_date_snapshot
        null_space_line = NullSpaceLine.from_snapshot(snapshot) if snapshot else None
        return (
            min(max(null_space_line.compute_fraction_along_line(snapshot.guess), 0), 1)
            if snapshot and null_space_line
            else 0.5
        )

    def with_guess_moved_along_null_space(state: State, fraction: float) -> State:
        return store.bind_edit_to_snapshot_if_same_model(
            lambda state, snapshot: replace(state, guess=build_parameters_on_null_line(snapshot, fraction))
        )(state)

    if name == "@walk":
        return SliderSpec(
            "Walk",
            "Through fits that all have the least RSS",
            0,
            1,
            compute_guess_null_space_position,
            with_guess_moved_along_null_space,
        )
    if name == "@slice":
        tooltip = "Where the density is sliced, from one end to the other"
        return SliderSpec(
            "Slice",
            tooltip,
            0,
            1,
            lambda state: state.display.slice_fraction or 0,
            lambda state, fraction: state.with_display(slice_fraction=fraction),
        )
    spec = (generator.GENERATOR_SLIDER_SPECS | EXPERIMENT_SLIDER_SPECS)[name[1:]]
    return replace(spec, label="Correlation") if name == "@correlation" else spec
