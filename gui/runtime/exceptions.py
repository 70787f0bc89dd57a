"""Exception handling: a message for the user, and the traceback in the log."""

import logging
import sys
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps

from core.util.errors import InputError, format_internal_error

_log = logging.getLogger("plumbline")
# Without a window there is no log file, and tracebacks would go to the terminal.
_log.addHandler(logging.NullHandler())
# A drawing exception recurs on every frame, so each is logged only once.
_logged_signatures: set[Hashable] = set()
_collected_errors: ContextVar[list[BaseException] | None] = ContextVar("held faults", default=None)


def log_and_describe_exception(error: BaseException) -> str:
    """Return the user's message for `error`. An internal error is also logged with its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if (errors := _collected_errors.get()) is not None:
        errors.append(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Your work is as it was."
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if (signature := (type(error), *frames)) not in _logged_signatures:
        _logged_signatures.add(signature)
        _log.error("Unexpected error", exc_info=error)
    return (
        f"{format_internal_error(error)} Your work is as it was, and the details are under Help, "
        f"Open the log."
    )


def catch_exceptions[**Arguments](handler: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Decorate a `handler` that Qt calls to show, resize or paint a widget, so that it never raises.

    If one raises under a Python call such as `show` or `grab`, PySide crashes on the next widget.
    """

    @wraps(handler)
    def call_handler_catching_exceptions(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            handler(*args, **kwargs)
        except Exception as error:
            if (errors := _collected_errors.get()) is None:
                sys.excepthook(type(error), error, error.__traceback__)
            else:
                errors.append(error)

    return call_handler_catching_exceptions


@contextmanager
def reraise_first_caught_exception_on_exit() -> Iterator[None]:
    """On exit, raise the first exception caught or reported in the block, so no partial image is saved."""
    errors: list[BaseException] = []
    with _collected_errors.set(errors):
        yield
    if errors:
        raise errors[0]
