"""Reporting of an exception inside the view that raised it, so that the other views keep working."""

import traceback

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.plotting.view_registry import VIEWS
from gui.runtime.exceptions import log_and_describe_exception
from gui.store.store import Store


def create_view_or_error_card(name: str, store: Store, use_gl: bool) -> Card:
    """Return the view `name`, or a card with the error message if its import or construction fails."""
    try:
        return VIEWS[name].import_view_class()(store, use_gl)
    except Exception as error:
        message = log_and_describe_exception(error)

    class ErrorCard(Card):
        depends_on_guess = supports_any_noise = supports_any_method = True

        def update_content_from_snapshot(self, snapshot: Snapshot) -> str:
            return message

        def update_content_without_fit(self, reason: str) -> str:
            return message

    ErrorCard.name, ErrorCard.heading = name, VIEWS[name].title
    return ErrorCard(store)


def show_event_handler_error(store: Store, error: BaseException) -> None:
    """Show an `error` from a paint, mouse or key handler in the card that its traceback identifies.

    Without such a card, emit `store.failed`.
    """
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    if cards := [card for owner in owners if (card := _find_enclosing_card(owner))]:
        cards[-1].show_error_with_retry(log_and_describe_exception(error))
    else:
        store.failed.emit(log_and_describe_exception(error))


def _find_enclosing_card(widget: object) -> Card | None:
    while isinstance(widget, QWidget) and isValid(widget):
        if isinstance(widget, Card):
            return widget if widget.isVisible() else None
        widget = widget.parentWidget()
    return None
