"""Helpers that build horizontal and vertical box layouts."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

STRETCH = -1


def make_hbox(
    *items: QWidget | QLayout | int, spacing: int = 6, margins: tuple[int, ...] = (0, 0, 0, 0)
) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing, margins)


def make_vbox(
    *items: QWidget | QLayout | int, spacing: int = 6, margins: tuple[int, ...] = (0, 0, 0, 0)
) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing, margins)


def make_scroll_area(layout: QLayout) -> QScrollArea:
    """Return a vertical-only scroll area around `layout`, which does not take the keyboard focus itself."""
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(wrap_layout_in_widget(layout))
    return area


def wrap_layout_in_widget(layout: QLayout) -> QWidget:
    """Return a widget with `layout`, so that its contents can be shown and hidden together."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _populate_layout(
    layout: QBoxLayout, items: tuple[QWidget | QLayout | int, ...], spacing: int, margins: tuple[int, ...]
) -> QBoxLayout:
    """Add `items` to `layout` and return it. An int is a spacing in pixels, or `STRETCH`."""
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        elif item == STRETCH:
            layout.addStretch(1)
        else:
            layout.addSpacing(item)
    return layout
