"""The comparison of all methods. Clicking a method applies it."""

import math
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar, QSizePolicy

from core.estimators.methods.estimator_comparison import EstimatorScore, compare_estimators
from core.estimators.methods.method import Method
from core.model.parentheses import parenthesize_if_ambiguous
from core.util.text import format_number
from core.workspace.options import COMPARE_ON_HOLDOUT, SHOW_RAW_COEFFICIENTS
from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.plotting.fold_selector import FoldSelectorMixin
from gui.rendering.marks import Mark
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike, join_messages
from gui.runtime.results import Ready
from gui.store.commands import set_fitting_method
from gui.store.store import Store
from gui.style import notation
from gui.views.remedies.methods.columns import ROW_HEIGHT, MethodColumnLayout, format_hyperparameter
from gui.widgets import keys
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import MessageLabel
from gui.widgets.tooltip_regions import TooltipRegionWidget

_SCROLL_BAR_WIDTH = 12


class MethodComparisonTable(TooltipRegionWidget):
    """Fixed error bars above a scrollable table of coefficients."""

    def __init__(self, store: Store) -> None:
        super().__init__("The methods compared")
        self._store, self._painter = store, MarkPainter()
        self._hovered: EstimatorScore | None = None
        self.column_layout: MethodColumnLayout | None = None
        self.scroll_bar = QScrollBar(Qt.Orientation.Vertical, self)
        self.scroll_bar.setAccessibleName("Scroll through the terms")
        self.scroll_bar.setSingleStep(ROW_HEIGHT)
        self.scroll_bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.scroll_bar.valueChanged.connect(lambda _: self.update())
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def set_column_layout_and_update_scroll_bar(self, column_layout: MethodColumnLayout) -> None:
        self.column_layout = replace(
            column_layout, width=max(self.width() - _SCROLL_BAR_WIDTH, 200), height=self.height()
        )
        top = round(self.column_layout.coefficient_table_top_y)
        visible_height = max(self.height() - top, 0)
        self.scroll_bar.setGeometry(self.width() - _SCROLL_BAR_WIDTH, top, _SCROLL_BAR_WIDTH, visible_height)
        self.scroll_bar.setRange(
            0, max(ROW_HEIGHT * len(column_layout.term_indices_in_row_order) - visible_height, 0)
        )
        self.scroll_bar.setPageStep(visible_height)
        self.scroll_bar.setVisible(self.scroll_bar.maximum() > 0)
        self.update()

    def build_marks(self) -> list[Mark]:
        table = (
            self.column_layout.build_marks(self.scroll_bar.value(), self._hovered)
            if self.column_layout
            else ()
        )
        return [*table, *self.build_focus_highlight_and_ring()]

    def get_tooltip_regions(self) -> list[tuple[QRect, str]]:
        if (column_layout := self.column_layout) is None:
            return []
        return [
            (column_layout.get_column_rect(i).toRect(), _format_method_score_tooltip(entry))
            for i, entry in enumerate(column_layout.comparison.scores)
        ]

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._painter.paint(painter, self.build_marks(), self.size())

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.column_layout:
            self.set_column_layout_and_update_scroll_bar(self.column_layout)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.scroll_bar.event(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered_method(self._find_method_score_at_x(event.position().x()))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_method(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Fit by the method whose column is clicked."""
        if event.button() == Qt.MouseButton.LeftButton:
            self._set_fit_method(self._find_method_score_at_x(event.position().x()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Fit by the focused column's method on Enter."""
        if event.key() in keys.ENTER_KEYS and self.column_layout and self.focused_region_index is not None:
            self._set_fit_method(
                self._find_method_score_at_x(
                    self.column_layout.get_column_center_x(self.focused_region_index)
                )
            )
        else:
            super().keyPressEvent(event)

    def _set_fit_method(self, entry: EstimatorScore | None) -> None:
        if entry and entry.method:
            set_fitting_method(self._store, Method(entry.method.kind))

    def _find_method_score_at_x(self, x: float) -> EstimatorScore | None:
        return self.column_layout.find_method_score_at_x(x) if self.column_layout else None

    def _set_hovered_method(self, entry: EstimatorScore | None) -> None:
        if entry is not self._hovered:
            self._hovered, shapes = entry, Qt.CursorShape
            self.setCursor(shapes.PointingHandCursor if entry and entry.method else shapes.ArrowCursor)
            self.update()


class MethodsView(FoldSelectorMixin, Card):
    name = "methods"
    heading = "Compare methods"
    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.validation_combo = ComboBox(
            "Which observations are held out", lambda i: store.set_display_option(COMPARE_ON_HOLDOUT, bool(i))
        )
        self.scale_combo = ComboBox(
            "How the coefficients are shown",
            lambda i: store.set_display_option(SHOW_RAW_COEFFICIENTS, bool(i)),
        )
        for combo in (self.validation_combo, self.scale_combo):
            combo.setMinimumContentsLength(13)
            self.buttons.addWidget(combo)
            self.buttons.addSpacing(4)
        self.notes_label, self.table = MessageLabel(wrap=True), MethodComparisonTable(store)
        self.body.addWidget(self.notes_label)
        self.body.addWidget(self.table, 1)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        state, design = snapshot.state, snapshot.least_squares.design
        uses_holdout, is_raw = map(state.display.get_option, (COMPARE_ON_HOLDOUT, SHOW_RAW_COEFFICIENTS))
        self.validation_combo.set_items_and_current_index(["Nested folds", "The last fifth"], uses_holdout)
        self.scale_combo.set_items_and_current_index(["Standardised", "Raw"], is_raw)
        folds = snapshot.analysis.get_fold_scheme(snapshot.state)
        compare_methods = partial(compare_estimators, snapshot.least_squares, folds, uses_holdout)
        result = self.store.results.get_or_start_computing(
            "Comparing methods", snapshot, (folds, uses_holdout), compare_methods, math.inf
        )
        if not isinstance(result, Ready):
            return result
        comparison = result.value
        advice = (
            "Locks are ignored."
            if snapshot.fixed_coefficients
            else Message(hint="Click a method to adopt it.")
        )
        source_note = "Settings and coefficients are from all rows."
        self.notes_label.set_message(join_messages(*comparison.notes, source_note, advice))
        measure_lines = (
            "RMSE of" if design.weights is None else "Weighted RMSE of",
            parenthesize_if_ambiguous(notation.translate_name_if_model_symbol(design.response.name)),
            "± 1 standard error",
        )
        self.table.set_column_layout_and_update_scroll_bar(
            MethodColumnLayout(comparison, measure_lines, state.method, is_raw, 0, 0)
        )
        return None


def _format_method_score_tooltip(entry: EstimatorScore) -> str:
    score = (
        entry.failure_reason
        or f"RMSE {format_number(entry.rmse, 4)} ± {format_number(entry.standard_error, 2)}"
    )
    return "\n".join(filter(None, [entry.estimator_name, format_hyperparameter(entry), score]))
