"""A scrolling list of parameter sliders, whose rows are created only when they come into view."""

from collections.abc import Callable, Sequence

from gui.panels.parameter_row import ROW_HEIGHT, ParameterRow
from gui.widgets.box_layouts import STRETCH, make_scroll_area, make_vbox

# A parameter's name, its subscript and its label.
type SliderEntry = tuple[str, int, str]
_MIN_CREATED_ROWS = 6


class SliderList:
    def __init__(self, create_row: Callable[[str, int, str, Sequence[str]], ParameterRow]) -> None:
        self._create_row = create_row
        self._entries: list[SliderEntry] = []
        self._sorted_labels: list[str] = []
        self.rows: list[ParameterRow] = []
        self._row_layout = make_vbox(STRETCH, spacing=0)
        self.scroll_area = make_scroll_area(self._row_layout)
        self.scroll_area.setMinimumHeight(ROW_HEIGHT)
        self._page = self._row_layout.parentWidget() or self.scroll_area

    @property
    def has_focus(self) -> bool:
        return self._page.isAncestorOf(self._page.window().focusWidget() or self.scroll_area)

    def replace_entries(self, entries: list[SliderEntry], all_labels: Sequence[str]) -> None:
        """Delete the rows. The new ones are elided so that they differ from the others in `all_labels`."""
        # Hiding a row moves the focus, which re-enters `create_visible_rows`, so both must be empty first.
        old_rows, self.rows, self._entries = self.rows, [], []
        for old_row in old_rows:
            old_row.hide()
            self._row_layout.removeWidget(old_row)
            old_row.deleteLater()
        self._entries, self._sorted_labels = entries, sorted(all_labels)
        self._page.setFixedHeight(ROW_HEIGHT * len(entries))

    def set_visible_row_count_range(self, min_count: int, max_count: int) -> None:
        self.scroll_area.setMinimumHeight(ROW_HEIGHT * min_count)
        self.scroll_area.setMaximumHeight(ROW_HEIGHT * max(min_count, max_count))
        self.scroll_area.verticalScrollBar().setSingleStep(ROW_HEIGHT // 3)

    def create_visible_rows(self, max_height: int) -> list[ParameterRow]:
        """Return the rows that a list of `max_height` shows at its scroll position, creating any missing."""
        start_index = self.scroll_area.verticalScrollBar().value() // ROW_HEIGHT
        stop_index = start_index + max_height // ROW_HEIGHT + 2
        while len(self.rows) < min(len(self._entries), max(stop_index, _MIN_CREATED_ROWS)):
            new_row = self._create_row(*self._entries[len(self.rows)], self._sorted_labels)
            self._row_layout.insertWidget(len(self.rows), new_row)
            self.rows.append(new_row)
        return self.rows[start_index:stop_index]
