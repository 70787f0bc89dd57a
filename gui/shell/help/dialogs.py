"""The keyboard shortcuts, log and About dialogs."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication, QTextCursor
from PySide6.QtWidgets import QGridLayout, QLayout, QPlainTextEdit, QWidget

from core.workspace.examples import EXAMPLES
from gui.shell.help import keys, log
from gui.store.action import Action
from gui.style.theme import CAPTION, STRONG, TITLE, FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_scroll_area, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.dialog import Dialog
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

_COLUMN_COUNT = 3
_CREDITS = (
    "Built with Qt for Python (PySide6, under the LGPL), NumPy, SciPy, Polars and pyqtgraph. "
    "The fonts, Inter and STIX Two Math, are under the SIL Open Font License."
)


class _HelpDialog(Dialog):
    """A dialog with a title and `buttons` above a read-only `body`."""

    def __init__(self, window: QWidget, title: str, size: QSize, body: QWidget, *buttons: Button) -> None:
        super().__init__(window, title, size)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.body = body
        body.setAccessibleName(title)
        close_button = Button("Close", tooltip="Back to the window  (Esc)").connect_click(self.reject)
        header = make_hbox(TextLabel(title, FontSpec(17, 600)), STRETCH, *buttons, close_button)
        self.setLayout(make_vbox(header, body, spacing=10, margins=(20, 16, 12, 14)))
        body.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # So that the arrow keys scroll it.
        body.setFocus()


class ShortcutsDialog(_HelpDialog):
    def __init__(self, window: QWidget, actions: Iterable[Action[Any]]) -> None:
        groups = keys.group_shortcuts_by_menu_or_widget(actions)
        total_line_count, placed_line_count = sum(len(lines) + 2 for lines in groups.values()), 0
        columns: list[list[QLayout]] = [[] for _ in range(_COLUMN_COUNT)]
        for title, lines in groups.items():
            columns[_COLUMN_COUNT * (placed_line_count + len(lines) // 2) // total_line_count].append(
                _build_shortcut_grid(title, lines)
            )
            placed_line_count += len(lines) + 2
        page = make_hbox(*(make_vbox(*layouts, STRETCH, spacing=14) for layouts in columns), spacing=20)
        super().__init__(window, "Keyboard shortcuts", QSize(1220, 900), make_scroll_area(page))


class LogDialog(_HelpDialog):
    def __init__(self, window: QWidget) -> None:
        log_text = log.read_log()
        self.log_view = QPlainTextEdit(log_text, readOnly=True, tabChangesFocus=True)
        self.log_view.setPlaceholderText("No error has been logged.")
        self.log_view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        set_tooltip(self.log_view, f"The errors of this run and earlier ones, from {log.get_log_path()}")
        self.copy_button = Button(
            "Copy", tooltip="Copy the whole log, for a bug report", button_style=ButtonStyle.CHIP
        )
        self.copy_button.connect_click(
            lambda: QGuiApplication.clipboard().setText(f"{_format_version()}\n{log_text}")
        )
        set_enabled_with_reason(self.copy_button, bool(log_text), "The log is empty.")
        super().__init__(window, "Log", QSize(900, 560), self.log_view, self.copy_button)
        self.log_view.moveCursor(QTextCursor.MoveOperation.End)


class AboutDialog(_HelpDialog):
    def __init__(self, window: QWidget) -> None:
        sources = (f"{example.title}: {example.credit}" for example in EXAMPLES.values())
        page = make_vbox(
            TextLabel("Linear regression, shown as maximum likelihood.", wrap=True),
            TextLabel(_CREDITS, wrap=True),
            TextLabel("The examples", STRONG),
            *(TextLabel(source, CAPTION, muted=True, wrap=True) for source in sources),
            STRETCH,
            spacing=8,
        )
        super().__init__(window, _format_version(), QSize(620, 520), make_scroll_area(page))


def _format_version() -> str:
    return f"Plumbline {version('plumbline')}"


def _build_shortcut_grid(title: str, lines: list[tuple[str, str]]) -> QLayout:
    grid = QGridLayout()
    grid.setSpacing(3)
    grid.setColumnMinimumWidth(0, 140)
    grid.setColumnStretch(1, 1)
    grid.addWidget(TextLabel(title, TITLE), 0, 0, 1, 2)
    for row_index, (key_label, description) in enumerate(lines, 1):
        grid.addWidget(TextLabel(key_label, STRONG), row_index, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(TextLabel(description, muted=True, wrap=True), row_index, 1)
    return grid
