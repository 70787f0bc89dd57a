"""Buttons and switches. Each shows its label as text, never as markup."""

import math
from collections.abc import Callable
from enum import Enum, auto

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QFocusEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QSizePolicy,
)

from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.style import icons, theme
from gui.style.theme import CONTROL, STRONG, FontSpec, to_qcolor
from gui.widgets.tooltips import DISABLED_REASON_PROPERTY, set_enabled_with_reason, set_tooltip

_FOCUS_RESTORE_REASONS = (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason)
_KEYBOARD_FOCUS_REASONS = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)


class ButtonStyle(Enum):
    QUIET = auto()
    PLAIN = auto()
    CHIP = auto()
    DASHED = auto()
    FILLED = auto()
    TAB = auto()


class Button(QAbstractButton):
    def __init__(
        self,
        label: str = "",
        icon: str = "",
        tooltip: str = "",
        button_style: ButtonStyle = ButtonStyle.PLAIN,
        trailing_icon: str = "",
    ) -> None:
        super().__init__()
        self.label, self.icon_name, self.button_style, self.trailing_icon = (
            label,
            icon,
            button_style,
            trailing_icon,
        )
        self._has_keyboard_focus_reason = False
        # Drawn with an outline, to show that the controls below belong to this button.
        self.is_outlined = False
        self.setAccessibleName(label or tooltip)
        set_tooltip(self, tooltip)
        # A click must not take the keyboard focus from a slider.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    def set_label_and_icon(self, label: str, icon: str | None = None) -> None:
        icon = self.icon_name if icon is None else icon
        if (label, icon) != (self.label, self.icon_name):
            self.label, self.icon_name = label, icon
            self.setAccessibleName(label or self.accessibleName())
            self.updateGeometry()
            self.update()

    def connect_click(self, callback: Callable[[], object]) -> Button:
        """Call `callback` on each click, and return self."""
        self.clicked.connect(lambda: callback())
        return self

    def bind_action(self, action: QAction) -> Button:
        """Trigger `action` on click, and track its tooltip, enabled state and checked state. Return self."""

        def sync_with_action() -> None:
            shortcut = action.shortcut().toString(action.shortcut().SequenceFormat.NativeText)
            set_tooltip(self, f"{action.statusTip()}  ({shortcut})" if shortcut else action.statusTip())
            set_enabled_with_reason(self, action.isEnabled(), action.property(DISABLED_REASON_PROPERTY))
            self.setChecked(action.isChecked())

        self.setCheckable(action.isCheckable() and self.button_style is not ButtonStyle.QUIET)
        action.changed.connect(sync_with_action)
        sync_with_action()
        self.setAccessibleName(self.label or action.text())
        return self.connect_click(action.trigger).connect_click(sync_with_action)

    def sizeHint(self) -> QSize:
        height = {ButtonStyle.FILLED: 44, ButtonStyle.PLAIN: 30}.get(self.button_style, 26)
        return QSize(
            math.ceil(self._measure_content_width(self.label)) + 20 if self.label else height, height
        )

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(64, 100))

    @property
    def has_focus_ring(self) -> bool:
        return self.hasFocus() and self._has_keyboard_focus_reason

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Record whether the keyboard gave the focus, which determines the focus ring."""
        if event.reason() not in _FOCUS_RESTORE_REASONS:
            self._has_keyboard_focus_reason = event.reason() in _KEYBOARD_FOCUS_REASONS
        super().focusInEvent(event)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        colors, rect = theme.current, QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        is_hovered = self.isEnabled() and (self.underMouse() or self.isDown())
        radius = rect.height() / 2 if self.button_style in (ButtonStyle.CHIP, ButtonStyle.DASHED) else 8
        color = (
            colors.muted
            if self.button_style in (ButtonStyle.QUIET, ButtonStyle.DASHED, ButtonStyle.TAB)
            and not self.isChecked()
            else colors.text
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.35)
            painter.setPen(QPen(to_qcolor(colors.axis), 1, Qt.PenStyle.DashLine))
            if self.is_outlined or self.has_focus_ring:
                painter.setPen(QPen(to_qcolor(colors.text), 1.5))
            elif self.button_style is not ButtonStyle.DASHED:
                painter.setPen(Qt.PenStyle.NoPen)
            if self.button_style is ButtonStyle.FILLED and not self.isEnabled():
                # The label would be illegible on faded blue.
                painter.setBrush(to_qcolor(colors.axis, 0.6))
            elif self.button_style is ButtonStyle.FILLED:
                painter.setBrush(to_qcolor(colors.best, 0.88 if is_hovered else 1))
                color = colors.card
            elif self.button_style is ButtonStyle.TAB:
                painter.setBrush(to_qcolor(colors.card, 1 if self.isChecked() else 0.5 * is_hovered))
            elif is_hovered or self.isChecked() or self.button_style is ButtonStyle.CHIP:
                painter.setBrush(
                    to_qcolor(colors.axis, 0.35)
                    if is_hovered and self.button_style is ButtonStyle.CHIP
                    else to_qcolor(colors.well)
                )
            painter.drawRoundedRect(rect, radius, radius)
            label = text.elide_to_width(
                self.label, self._font_spec, self.width() - 18 - self._measure_content_width("") - 6
            )
            if self._measure_content_width(self.label) <= self.width() - 16:
                label = text.elide_to_width(self.label, self._font_spec, self.width())
            x, center_y = (self.width() - self._measure_content_width(label)) / 2, self.height() / 2
            if self.icon_name:
                icons.draw_icon(painter, self.icon_name, QRectF(x, center_y - 8, 16, 16), color)
                x += 22
            x = text.draw_text_line(
                painter,
                x,
                round(center_y + 0.36 * self._font_spec.size),
                (text.Run(label, self._font_spec, color),),
            )
            if self.trailing_icon:
                icons.draw_icon(
                    painter, self.trailing_icon, QRectF(x + 3, center_y - 7, 14, 14), colors.muted
                )

    @property
    def _font_spec(self) -> FontSpec:
        return FontSpec(16, 600) if self.button_style is ButtonStyle.FILLED else STRONG

    def _measure_content_width(self, label: str) -> float:
        icon_width = (22 if label else 16) * bool(self.icon_name)
        return (
            icon_width
            + text.measure_string_width(label[:400], self._font_spec)
            + 14 * bool(self.trailing_icon)
        )


class Switch(Button):
    """A label with a toggle at its right."""

    def __init__(self, label: str, tooltip: str, on_toggled: Callable[[bool], object]) -> None:
        super().__init__(label, tooltip=tooltip)
        self.setCheckable(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: on_toggled(self.isChecked()))

    def sizeHint(self) -> QSize:
        return QSize(round(text.measure_string_width(self.label, CONTROL)) + 48, 26)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        colors, center_y = theme.current, self.height() / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.4)
            text.draw_text_line(
                painter, 0, round(center_y + 4.7), (text.Run(self.label, CONTROL, colors.text),)
            )
            painter.setPen(QPen(to_qcolor(colors.best), 2) if self.has_focus_ring else Qt.PenStyle.NoPen)
            painter.setBrush(to_qcolor(colors.text) if self.isChecked() else to_qcolor(colors.axis, 0.6))
            painter.drawRoundedRect(QRectF(self.width() - 33, center_y - 9, 32, 18), 9, 9)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(to_qcolor(colors.card))
            painter.drawEllipse(QPointF(self.width() - (10 if self.isChecked() else 24), center_y), 7, 7)
