"""Tooltips, including the reason why a widget is disabled."""

import html

from PySide6.QtWidgets import (
    QWidget,
)

# The Qt property of a widget or action that holds the reason why it is disabled.
DISABLED_REASON_PROPERTY = "why not"
_TOOLTIP_PROPERTY = "tip"


def format_tooltip_as_html(text: str) -> str:
    """Return `text` as escaped rich text, because Qt would otherwise guess whether it is markup."""
    style = "pre-wrap" if len(text) > 70 else "pre"
    return f"<p style='white-space:{style}'>{html.escape(text)}</p>" if text else ""


def set_tooltip(widget: QWidget, tooltip: str) -> None:
    """Set the plain-text `tooltip` of `widget`, followed by its disabled reason, if any."""
    widget.setProperty(_TOOLTIP_PROPERTY, tooltip)
    widget.setToolTip(format_tooltip_as_html("\n".join(filter(None, [tooltip, get_disabled_reason(widget)]))))


def set_enabled_with_reason(widget: QWidget, is_enabled: bool, disabled_reason: str) -> None:
    """Enable or disable `widget`. While disabled, its and its children's tooltips end with the reason."""
    widget.setEnabled(is_enabled)
    reason = "" if is_enabled else disabled_reason
    if reason != (widget.property(DISABLED_REASON_PROPERTY) or ""):
        widget.setProperty(DISABLED_REASON_PROPERTY, reason)
        for target in (widget, *widget.findChildren(QWidget)):
            if target is widget or target.property(_TOOLTIP_PROPERTY):
                set_tooltip(target, target.property(_TOOLTIP_PROPERTY) or "")


def get_disabled_reason(widget: QWidget | None) -> str:
    """Return why `widget` or its nearest ancestor with a reason is disabled, or ""."""
    if widget is None or widget.isEnabled():
        return ""
    return widget.property(DISABLED_REASON_PROPERTY) or get_disabled_reason(widget.parentWidget())
