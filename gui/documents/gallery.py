"""The gallery dialog: example data sets with thumbnails of their fits, and the bundled talks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QPainter, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from core.plot_data.thumbnail import compute_example_points_and_curve
from core.util.arrays import Matrix
from core.workspace.examples import EXAMPLES
from core.workspace.talk.bundled import TALKS, get_talk_path
from gui.plotting.pens import make_best_fit_pen
from gui.rendering import text
from gui.rendering.marks import Curve, Mark, Markers, MarkerStyle, Panel
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec, to_qcolor, to_qfont
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.dialog import Dialog
from gui.widgets.labels import TextLabel, make_caption_label

_EXAMPLE_NAMES = list(EXAMPLES)
_MIN_TILE_SIZE = QSize(284, 99)
_GAP, _PADDING, _THUMBNAIL_WIDTH = 8, 9, 84
_HEADING_FONT = FontSpec(13, 600)


class GalleryDialog(Dialog):
    example_selected = Signal(str)
    talk_selected = Signal(Path)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window, "Examples", QSize(1220, 660))
        self.tiles = _ExampleTileList()
        self.credit_label, self.caveat_label = (
            TextLabel("", CAPTION, muted=True, wrap=True),
            TextLabel("", CAPTION, wrap=True),
        )
        self._worker = JobRunner(self)
        self.tiles.currentRowChanged.connect(self._show_example_credit_and_caveat)
        self.tiles.itemEntered.connect(self.tiles.setCurrentItem)
        self.tiles.itemClicked.connect(self.accept)
        self.accepted.connect(lambda: self.example_selected.emit(_EXAMPLE_NAMES[self.tiles.currentRow()]))
        hint = make_caption_label(
            "Each opens with a ready model. Click one, or use the arrow keys and Enter."
        )
        self.cancel_button = Button("Close", tooltip="Keep what is in the window  (Esc)").connect_click(
            self.reject
        )
        details = QWidget()
        details.setLayout(make_vbox(self.credit_label, self.caveat_label, STRETCH, spacing=4))
        details.setFixedHeight(66)
        header = make_hbox(
            TextLabel("Examples", FontSpec(17, 600)), hint, STRETCH, self.cancel_button, spacing=12
        )
        self.talk_row = {
            name: Button(
                title, tooltip="Open a copy of this talk. F5 presents it", button_style=ButtonStyle.CHIP
            )
            for name, title in TALKS.items()
        }
        for name, button in self.talk_row.items():
            button.connect_click(partial(self._close_and_open_talk, name))
        talk_row = make_hbox(
            TextLabel("Ready-made talks", _HEADING_FONT), *self.talk_row.values(), STRETCH, spacing=8
        )
        self.setLayout(make_vbox(header, self.tiles, details, talk_row, spacing=4, margins=(20, 8, 12, 8)))
        self.tiles.setCurrentRow(0)

    @catch_exceptions
    def showEvent(self, event: QShowEvent) -> None:
        """Focus the tiles and start loading their thumbnails."""
        super().showEvent(event)
        self.tiles.setFocus()
        self._load_next_thumbnail()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Cancel the loading of thumbnails."""
        self._worker.cancel_running_and_queued_jobs()

    def _close_and_open_talk(self, name: str) -> None:
        self.reject()  # Accepting would open the current example.
        self.talk_selected.emit(get_talk_path(name))

    def _show_example_credit_and_caveat(self, index: int) -> None:
        example = EXAMPLES[_EXAMPLE_NAMES[index]]
        self.credit_label.setText(f"{example.title}: {example.credit}")
        self.caveat_label.setText(example.caveat)

    def _load_next_thumbnail(self) -> None:
        if name := next((name for name in _EXAMPLE_NAMES if name not in self.tiles.thumbnails), None):
            on_loaded = partial(self._store_thumbnail_and_load_next, name)
            # An unreadable example keeps an empty frame; its error is reported when it is opened.
            self._worker.submit_replacing_queued_job(
                Job(
                    name,
                    "",
                    partial(compute_example_points_and_curve, name),
                    on_loaded,
                    lambda _: on_loaded(None),
                )
            )

    def _store_thumbnail_and_load_next(self, name: str, thumbnail_data: tuple[Matrix, Matrix] | None) -> None:
        self.tiles.thumbnails[name] = thumbnail_data
        self.tiles.viewport().update()
        self._load_next_thumbnail()


class _ExampleTileList(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.thumbnails: dict[str, tuple[Matrix, Matrix] | None] = {}
        self.setAccessibleName("Examples")
        self.setViewMode(self.ViewMode.IconMode)
        self.setMovement(self.Movement.Static)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setMouseTracking(True)
        self.setStyleSheet("QListView { background: transparent; }")
        self.setItemDelegate(_ExampleTileDelegate(self))
        for example in EXAMPLES.values():
            item = QListWidgetItem(example.title, self)
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, example.description)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Resize the tiles so that a whole number of them fills the width."""
        available_width = self.width() - 12  # Reserve the scroll bar's width, to avoid a reflow.
        self.setGridSize(
            QSize(
                available_width // max(1, available_width // _MIN_TILE_SIZE.width()), _MIN_TILE_SIZE.height()
            )
        )
        super().resizeEvent(event)

    def build_thumbnail_marks(self, name: str, frame: QRectF) -> Iterator[Mark]:
        yield Panel("frame", frame, theme.current.window)
        if thumbnail_data := self.thumbnails.get(name):
            inner = frame.adjusted(6, 6, -6, -6)
            points, line = (
                coordinates * (inner.width(), -inner.height()) + (inner.left(), inner.bottom())
                for coordinates in thumbnail_data
            )
            has_many_points = len(points) > 100
            marker_style = (
                MarkerStyle(1.1, theme.current.data, alpha=0.45)
                if has_many_points
                else MarkerStyle(1.7, theme.current.data)
            )
            yield Markers("data", points, marker_style)
            yield Curve("best", line, make_best_fit_pen(1.6))


class _ExampleTileDelegate(QStyledItemDelegate):
    def __init__(self, tiles: _ExampleTileList) -> None:
        super().__init__(tiles)
        self._tiles, self._mark_painter = tiles, MarkPainter()

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return self._tiles.gridSize()

    @catch_exceptions
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        name, colors = _EXAMPLE_NAMES[index.row()], theme.current
        card = QRect(option.rect).adjusted(1, 1, -_GAP, -_GAP)
        inner = QRectF(card).adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING)
        text_rect = inner.adjusted(_THUMBNAIL_WIDTH + _PADDING, 0, 0, _PADDING)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        is_current = index.row() == self._tiles.currentRow()
        painter.setPen(QPen(to_qcolor(colors.text), 1.5) if is_current else Qt.PenStyle.NoPen)
        painter.setBrush(to_qcolor(colors.card))
        painter.drawRoundedRect(card, 12, 12)
        inner.setWidth(_THUMBNAIL_WIDTH)
        self._mark_painter.paint(painter, self._tiles.build_thumbnail_marks(name, inner), card.size())
        title = text.Run(
            text.elide_to_width(EXAMPLES[name].title, _HEADING_FONT, text_rect.width()),
            _HEADING_FONT,
            colors.text,
        )
        text.draw_text_line(painter, text_rect.left(), text_rect.top() + 11, (title,))
        painter.setFont(to_qfont(CAPTION))
        painter.setPen(to_qcolor(colors.muted))
        painter.drawText(text_rect.adjusted(0, 17, 0, 0), Qt.TextFlag.TextWordWrap, EXAMPLES[name].summary)
        painter.restore()
