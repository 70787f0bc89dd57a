"""Check boxes for item views. The style's own have no visible frame on a dark card."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.style.theme import to_qcolor

type _Index = QModelIndex | QPersistentModelIndex

# Stops the style from drawing a check box, but reserves the space for one.
_STYLE_SHEET = "QAbstractItemView::indicator { border: 1px solid transparent; width: 12px; height: 12px; }"
_CHECK_MARK_POINTS = (QPointF(3.5, 7.5), QPointF(6, 10), QPointF(10.5, 4.5))


class CheckBoxDelegate(QStyledItemDelegate):
    """Draws the check boxes of the first column. An item without one is aligned with the others."""

    def __init__(self, view: QAbstractItemView) -> None:
        super().__init__(view)
        self._view = view
        view.setStyleSheet(view.styleSheet() + _STYLE_SHEET)
        view.setItemDelegateForColumn(0, self)

    def initStyleOption(self, option: QStyleOptionViewItem, index: _Index) -> None:
        """Reserve the space of a check box for every item."""
        super().initStyleOption(option, index)
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasCheckIndicator

    @catch_exceptions
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        super().paint(painter, option, index)
        if (state := index.data(Qt.ItemDataRole.CheckStateRole)) is not None:
            item_option = QStyleOptionViewItem(option)
            self.initStyleOption(item_option, index)
            element = QStyle.SubElement.SE_ItemViewItemCheckIndicator
            box = self._view.style().subElementRect(element, item_option, self._view)
            _draw_check_box(painter, box, Qt.CheckState(state) is Qt.CheckState.Checked)


def _draw_check_box(painter: QPainter, box: QRect, is_checked: bool) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(box.topLeft())
    painter.setPen(to_qcolor(theme.current.axis))
    painter.setBrush(to_qcolor(theme.current.card))
    painter.drawRoundedRect(QRectF(0.5, 0.5, box.width() - 1, box.height() - 1), 2, 2)
    if is_checked:
        painter.setPen(QPen(to_qcolor(theme.current.text), 1.7))
        painter.drawPolyline(_CHECK_MARK_POINTS)
    painter.restore()
