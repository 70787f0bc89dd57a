"""The profiler's grid of panels. Only the visible ones are computed, drawn and given an editor."""

import math
from collections.abc import Hashable, Iterator
from functools import partial

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar

from core.data.table import Column, ColumnKind
from core.plot_data.table.cell_parsing import parse_cell
from core.statistics.prediction.intervals import Predictor
from core.statistics.prediction.profile import (
    PredictionsAlongPredictor,
    compute_predictions_along_predictors,
    compute_response_axis_range,
    compute_x_range_including_fixed_value,
    get_fixed_predictor_values,
    validate_predictor_value_in_domain,
)
from core.util.arrays import Vector
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting.annotations import build_selection_rect_marks
from gui.plotting.limit_editor import NavigationTarget
from gui.plotting.navigator import Navigator
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import CachedLayer, Label, Mark
from gui.rendering.surface import PainterSurface
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import CAPTION, STRONG
from gui.views.predict.slice_panel import FOOTER_HEIGHT, MIN_WIDTH_FOR_TICKS, ProfilerPanel
from gui.views.predict.value_editor import PredictorValueEditor, compute_editor_width_for_column_mean
from gui.widgets import keys
from gui.widgets.focus import build_focus_ring_if_focused
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused

_TOP_MARGIN, _GAP = 24, 8
_MIN_PANEL_WIDTH, _PREFERRED_PANEL_WIDTH, _MAX_PANEL_WIDTH = 68, 170, 1100
_MIN_ROW_HEIGHT = 200
_MAX_EDITOR_WIDTH = 156
# Only this many predictors are measured to choose the panel width.
_MAX_MEASURED_COLUMNS = 40
# The widths that the zoom menu's button and the reset button take from the top line.
_MENU_BUTTON_WIDTH, _RESET_BUTTON_WIDTH = 24, 104


class ProfilerPanelGrid(PainterSurface):
    def __init__(self, store: Store) -> None:
        super().__init__(self.build_marks)
        self._store = store
        self.scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        self.scroll_bar.setAccessibleName("Scroll through the predictors")
        self.scroll_bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.scroll_bar.valueChanged.connect(self._update_layout_and_profiles)
        # The panels as laid out, and under the user's axis limits.
        self._default_panels: list[ProfilerPanel] = []
        self.panels: list[ProfilerPanel] = []
        # The panel that keys zoom and pan.
        self._current_index = 0
        self.is_presentation_mode = False
        self.editors: list[PredictorValueEditor] = []
        self._content: tuple[Snapshot, Predictor, Vector] | None = None
        self._slices: list[PredictionsAlongPredictor] = []
        self._fixed_values: dict[str, float] = {}
        # The inputs for which `panels` were laid out.
        self._layout_key: Hashable = None
        self._layout_predictor: Predictor | None = None
        self._leading_predictors: tuple[str, ...] = ()
        self._dragged_panel: ProfilerPanel | None = None
        self.navigator = Navigator(
            self, store, "profiler", self._select_nearest_panel_for_navigation, self.update
        )
        self.navigator.controls.is_at_top = True
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Prediction profiles")

    def set_prediction_and_update_panels(
        self, snapshot: Snapshot, predictor: Predictor, prediction: Vector
    ) -> None:
        self._content, self._fixed_values = (
            (snapshot, predictor, prediction),
            get_fixed_predictor_values(snapshot),
        )
        self._update_layout_and_profiles()

    def get_predictor_value_editor(self, name: str) -> PredictorValueEditor:
        """Return the editor of the visible predictor `name`."""
        return self.editors[[panel.column.name for panel in self.panels].index(name)]

    def build_marks(self) -> list[Mark]:
        marks: list[Mark] = [
            CachedLayer(
                "backdrop",
                (self._layout_key, self.navigator.editor.limits, theme.current),
                self._build_title_and_axis_marks,
                theme.current.card,
            )
        ]
        if self._content:
            for panel, profile_slice in zip(self.panels, self._slices, strict=True):
                marks += panel.build_profile_and_handle_marks(
                    profile_slice, self._fixed_values[panel.column.name], self._content[2]
                )
        if self.panels:
            marks += build_focus_ring_if_focused(self, self.panels[self._current_index].plot_rect)
        return [*marks, *build_selection_rect_marks(self.navigator.zoom_rect)]

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout_and_profiles()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scroll through the predictors, unless a panel is being dragged."""
        if not self._dragged_panel:
            QApplication.sendEvent(self.scroll_bar, event)
        event.accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Make the previous or next panel current with Page Up or Page Down."""
        if event.key() in keys.PAGE_STEPS and self.panels:
            self._current_index = (self._current_index + keys.PAGE_STEPS[event.key()]) % len(self.panels)
            announce_to_screen_reader_if_focused(self, self.panels[self._current_index].column.name)
            self.update()
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Start dragging the fixed value of the predictor whose panel is pressed."""
        if event.button() == Qt.MouseButton.LeftButton:
            for editor in self.editors:
                editor.line_edit.clearFocus()
            self._dragged_panel = self._find_panel_at(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Update the cursor, and move the predictor's fixed value during a drag."""
        panel = self._dragged_panel or self._find_panel_at(event.position())
        self.setCursor(Qt.CursorShape.SizeHorCursor if panel else Qt.CursorShape.ArrowCursor)
        if self._dragged_panel:
            value = self._dragged_panel.pixel_x_to_predictor_value(event.position().x())
            self._store.apply_gesture_edit(
                partial(_with_fixed_predictor_value, self._dragged_panel.column.name, value),
                "Move a held value",
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged_panel and not event.buttons():
            self._dragged_panel = None
            self._store.end_gesture()
            self._update_layout_and_profiles()

    def _select_nearest_panel_for_navigation(self, position: QPointF | None) -> NavigationTarget | None:
        """Return the panel nearest to `position`, and make it current. None means the current one."""
        if not self.panels:
            return None
        if position is not None:
            offsets = [panel.plot_rect.center() - position for panel in self.panels]
            self._current_index = min(range(len(offsets)), key=lambda i: offsets[i].manhattanLength())
        panel = self._default_panels[self._current_index]
        return NavigationTarget(panel.adjustable_axes, panel.axes_rect)

    def _apply_axis_limits_and_update_buttons(self) -> None:
        navigator = self.navigator
        self.panels = [panel.with_axis_limits(navigator.editor.limits) for panel in self._default_panels]
        self._current_index = min(self._current_index, len(self.panels) - 1)
        navigator.is_host_scrollable = self.scroll_bar.maximum() > 0
        is_zoomed = any(panel.x.is_limited or panel.y.is_limited for panel in self.panels)
        navigator.controls.update_buttons(
            is_zoomed, False, not self.is_presentation_mode, _RESET_BUTTON_WIDTH
        )

    def _find_panel_at(self, point: QPointF) -> ProfilerPanel | None:
        return next(
            (panel for panel in self.panels if panel.plot_rect.adjusted(-4, -6, 4, 18).contains(point)), None
        )

    def _update_layout_and_profiles(self) -> None:
        if self._content is None:
            return
        snapshot, predictor, _ = self._content
        is_comparable = snapshot.gesture_start_snapshot.analysis is snapshot.analysis
        initial_values = (
            get_fixed_predictor_values(snapshot.gesture_start_snapshot)
            if snapshot.gesture_start and is_comparable
            else self._fixed_values
        )
        # The axes are frozen while a hyperparameter is dragged.
        is_tuning = (
            snapshot.gesture_start
            and snapshot.gesture_start.least_squares is snapshot.least_squares
            and not snapshot.analysis.result.is_maximum_likelihood
        )
        layout_predictor = self._layout_predictor = (is_tuning and self._layout_predictor) or predictor
        if (
            leading := snapshot.gesture_start_snapshot.analysis.result.retained_predictors_by_effect
        ) != self._leading_predictors:
            self._leading_predictors, self._layout_key = leading, None
            with QSignalBlocker(self.scroll_bar):
                self.scroll_bar.setValue(0)
        if self._layout_key != (
            layout_predictor,
            tuple(initial_values.values()),
            self.size().toTuple(),
            self.scroll_bar.value(),
        ):
            self._lay_out_panels_and_editors(layout_predictor, initial_values)
            self._layout_key = (
                layout_predictor,
                tuple(initial_values.values()),
                self.size().toTuple(),
                self.scroll_bar.value(),
            )
        self._apply_axis_limits_and_update_buttons()
        x_ranges = {panel.column.name: (panel.x.low, panel.x.high) for panel in self.panels}
        point_count = min(161, max(25, int(self.panels[0].plot_rect.width() / 3)))
        self._slices = compute_predictions_along_predictors(
            predictor, self._fixed_values, x_ranges, point_count
        )
        for panel, editor in zip(self.panels, self.editors, strict=False):
            editor.display_predictor_value(panel.column, panel.levels, self._fixed_values[panel.column.name])
        self.update()

    def _lay_out_panels_and_editors(self, predictor: Predictor, fixed_values: dict[str, float]) -> None:
        design = predictor.design
        all_columns, left = design.predictor_columns, _compute_y_axis_pixel_width(predictor.response_column)
        column_count, row_count = self._compute_grid_shape(predictor, self.width() - left)
        with QSignalBlocker(self.scroll_bar):
            self.scroll_bar.setRange(0, max(0, len(all_columns) - column_count * row_count))
            self.scroll_bar.setPageStep(column_count * row_count)
        self.scroll_bar.setVisible(self.scroll_bar.maximum() > 0)
        if self._leading_predictors and self.scroll_bar.maximum():
            names = dict.fromkeys([*self._leading_predictors, *design.model.predictor_names])
            all_columns = tuple(design.columns[name] for name in names)
        columns = all_columns[self.scroll_bar.value() :][: column_count * row_count]
        x_ranges = {
            column.name: compute_x_range_including_fixed_value(column, fixed_values[column.name])
            for column in columns
        }
        prediction = predictor.to_response_units(predictor.predict_on_fitted_scale(fixed_values, 1))
        bands = [
            profile_slice.predictions
            for profile_slice in compute_predictions_along_predictors(predictor, fixed_values, x_ranges, 25)
        ]
        y = Axis.from_column(
            predictor.response_column,
            *compute_response_axis_range(predictor.response_column, prediction[0], bands),
        )
        width, height = (
            min((self.width() - left) / column_count, _MAX_PANEL_WIDTH),
            (self.height() - _TOP_MARGIN + 12) / row_count,
        )
        self._default_panels = []
        while len(self.editors) < len(columns):
            self.editors.append(
                PredictorValueEditor(
                    self, self._set_fixed_predictor_from_text, self._set_fixed_predictor_level
                )
            )
        for index, editor in enumerate(self.editors):
            editor.setVisible(index < len(columns))
        for index, (column, editor) in enumerate(zip(columns, self.editors, strict=False)):
            row_index, column_index = divmod(index, column_count)
            corner = round(left + column_index * width), round(_TOP_MARGIN + row_index * height)
            plot_rect = QRectF(
                *corner, max(round(width) - _GAP, 20), max(round(height) - FOOTER_HEIGHT - 12, 20)
            )
            self._default_panels.append(
                ProfilerPanel.from_column(
                    column,
                    design.indicator_bases_by_predictor.get(column.name),
                    plot_rect,
                    x_ranges[column.name],
                    y,
                )
            )
            editor_width = int(min(plot_rect.width() + 2, _MAX_EDITOR_WIDTH))
            editor.setGeometry(
                round(plot_rect.center().x() - editor_width / 2),
                round(plot_rect.bottom()) + FOOTER_HEIGHT - 27,
                editor_width,
                26,
            )

    def _compute_grid_shape(self, predictor: Predictor, available_width: int) -> tuple[int, int]:
        """Return (column count, row count). Extra rows are added only to widen the panels."""
        columns = predictor.design.predictor_columns
        name_width = (
            max(
                text.measure_string_width(column.name[:30], STRONG)
                for column in columns[:_MAX_MEASURED_COLUMNS]
            )
            + _GAP
        )
        numeric_columns = (
            column for column in columns[:_MAX_MEASURED_COLUMNS] if column.kind is ColumnKind.NUMBER
        )
        editor_width = (
            min(max(map(compute_editor_width_for_column_mean, numeric_columns), default=0), _MAX_EDITOR_WIDTH)
            + _GAP
            - 2
        )
        has_non_numeric = any(column.kind is not ColumnKind.NUMBER for column in columns)
        min_width = max(_MIN_PANEL_WIDTH, min(name_width, 130), 108 * has_non_numeric, editor_width)
        row_count = max(
            1,
            min(
                self.height() // _MIN_ROW_HEIGHT,
                math.ceil(len(columns) * _PREFERRED_PANEL_WIDTH / max(available_width, 1)),
            ),
        )
        # If scrolling is needed anyway, prefer wider panels.
        if available_width // min_width * row_count < len(columns):
            min_width = max(min_width, MIN_WIDTH_FOR_TICKS + _GAP)
        column_count = max(1, min(math.ceil(len(columns) / row_count), int(available_width // min_width)))
        return column_count, min(row_count, math.ceil(len(columns) / column_count))

    def _build_title_and_axis_marks(self) -> Iterator[Mark]:
        if self._content and self.panels:
            yield Label("y title", 0, 10, self.panels[0].y.typeset_title(self.width() / 2), (0, 0.5))
            if self.scroll_bar.maximum():
                first, total = self.scroll_bar.value(), self.scroll_bar.maximum() + len(self.panels)
                range_text = f"Predictors {first + 1:,} to {first + len(self.panels):,} of {total:,}"
                range_text += ", largest effect first" * bool(self._leading_predictors)
                line = (text.Run(range_text, CAPTION, theme.current.muted),)
                buttons_width = _MENU_BUTTON_WIDTH + _RESET_BUTTON_WIDTH * self.navigator.controls.is_zoomed
                yield Label("in sight", self.width() - _GAP - buttons_width, 10, line, (1, 0.5))
        for panel in self.panels:
            yield from panel.build_axis_and_grid_marks(
                has_y_ticks=panel.plot_rect.left() == self.panels[0].plot_rect.left()
            )

    def _set_fixed_predictor_level(self, column: Column, value: float) -> None:
        self._store.apply_edit(partial(_with_fixed_predictor_value, column.name, value), "")

    def _set_fixed_predictor_from_text(self, column: Column, entered_text: str) -> None:
        def with_parsed_predictor_value(state: State) -> State:
            assert self._content
            value = float(parse_cell(column, entered_text))
            validate_predictor_value_in_domain(
                self._content[1].design, self._fixed_values, column.name, value
            )
            return _with_fixed_predictor_value(column.name, value, state)

        if column.name in self._fixed_values:
            self._store.apply_edit(with_parsed_predictor_value, "")


def _with_fixed_predictor_value(name: str, value: float, state: State) -> State:
    return state.with_display(fixed_predictor_values={**state.display.fixed_predictor_values, name: value})


def _compute_y_axis_pixel_width(response: Column) -> int:
    """Return the y axis width for the data's range, so that panels do not move when the axis changes."""
    ticks = Axis.from_column(response, *response.min_and_max).compute_ticks(200, is_vertical=True)
    return round(max((text.measure_string_width(label, CAPTION) for _, label in ticks), default=0)) + 24
