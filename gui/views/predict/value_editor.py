"""The input field or combo box below a profiler panel, which sets the predictor's value."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from core.data.table import Column, ColumnKind
from core.model.basis import IndicatorBasis
from core.util.text import format_without_trailing_zeros
from gui.rendering import text
from gui.style.theme import FontSpec
from gui.widgets.box_layouts import make_hbox
from gui.widgets.inputs import ComboBox
from gui.widgets.number_box import NumberBox
from gui.widgets.tooltips import set_tooltip

_NUMBER_FONT = FontSpec(13, 500, is_tabular=True)


class PredictorValueEditor(QWidget):
    """Edits one predictor's value. It is reused for whichever predictor scrolls to its position."""

    def __init__(
        self,
        parent: QWidget,
        on_text_entered: Callable[[Column, str], None],
        on_level_selected: Callable[[Column, float], None],
    ) -> None:
        super().__init__(parent)
        self.column: Column | None = None
        self._levels: IndicatorBasis | None = None
        self._on_text_entered, self._on_level_selected = on_text_entered, on_level_selected
        self.line_edit, self.combo = (
            _TextField(self._forward_entered_text),
            ComboBox("", self._forward_selected_level),
        )
        self.combo.setMinimumWidth(40)
        self.setLayout(make_hbox(self.line_edit, self.combo))

    def display_predictor_value(self, column: Column, levels: IndicatorBasis | None, value: float) -> None:
        if column is not self.column:
            self.line_edit.clearFocus()  # Uncommitted text belongs to the previous predictor.
            for widget in (self.line_edit, self.combo):
                widget.setAccessibleName(column.name)
                set_tooltip(widget, f"The value of {column.name} to predict at")
        self.column, self._levels = column, levels
        self.line_edit.setVisible(levels is None)
        self.combo.setVisible(levels is not None)
        if levels:
            self.combo.set_items_and_current_index(
                list(levels.names), int(levels.find_nearest_level_indices(value))
            )
        else:
            self.line_edit.setFixedWidth(self.width())
            self.line_edit.set_value_text_unless_editing(self._format_value_to_fit_width(column, value))
            if not self.line_edit.hasFocus():
                self.line_edit.setCursorPosition(0)  # A number that is too long shows its leading digits.

    def _format_value_to_fit_width(self, column: Column, value: float) -> str:
        """Format `value` with as many significant digits as fit the editor's width."""
        if column.kind is ColumnKind.DATE:
            span = column.min_and_max[1] - column.min_and_max[0]
            return column.format_value(round(value) if value == column.mean and span > 10 else value)
        max_digits = _count_significant_digits_for_mean(column) if value == column.mean else 15
        candidates = [format_without_trailing_zeros(value, digits) for digits in range(max_digits, 2, -1)]
        return next(
            (
                candidate
                for candidate in candidates
                if _compute_field_width_for_text(candidate) <= self.width()
            ),
            candidates[-1],
        )

    def _forward_entered_text(self, entered_text: str) -> None:
        if self.column:
            self._on_text_entered(self.column, entered_text)

    def _forward_selected_level(self, index: int) -> None:
        if self.column and self._levels:
            self._on_level_selected(self.column, float(self._levels.values[index]))


def compute_editor_width_for_column_mean(column: Column) -> float:
    """Return the width needed to show the mean of `column`, allowing one digit fewer."""
    return _compute_field_width_for_text(
        format_without_trailing_zeros(column.mean, max(3, _count_significant_digits_for_mean(column) - 1))
    )


def _compute_field_width_for_text(value_text: str) -> float:
    return text.measure_string_width(value_text, _NUMBER_FONT) + 18


def _count_significant_digits_for_mean(column: Column) -> int:
    """Return the significant digits that resolve the mean to a thousandth of the column's range."""
    mean, span = column.mean, column.min_and_max[1] - column.min_and_max[0]
    return next(
        (digits for digits in range(3, 15) if abs(float(f"{mean:.{digits}g}") - mean) <= span / 2e3), 15
    )


class _TextField(NumberBox):
    """Passes the unparsed text to its callback, since it may be a date."""

    def __init__(self, on_text_entered: Callable[[str], None]) -> None:
        super().__init__("")
        self._on_text_entered = on_text_entered
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)

    def _parse_and_emit_entered_value(self) -> None:
        """Pass the entered text, unparsed, to the callback, and restore the displayed value."""
        entered_text, is_modified = self.text().strip(), self.isModified()
        self.setText(self._value_text)
        if is_modified and entered_text:
            self._on_text_entered(entered_text)
