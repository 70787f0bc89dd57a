"""Exceptions for invalid input and cancellation."""


class InputError(ValueError):
    """Invalid input. The message names the cause and is displayed verbatim."""


class NoRowsError(InputError):
    """There are no rows to fit. This is the expected state of an empty canvas."""


class RssOutOfRangeError(InputError):
    """The RSS is outside the range that can be plotted, although the fit is valid."""

    def __init__(self) -> None:
        super().__init__("The response is too large or too small for its squares to be drawn.")


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""


def format_internal_error(error: BaseException) -> str:
    """Return the user-facing message for the unexpected exception `error`."""
    return f"Plumbline had an internal error ({type(error).__name__}: {str(error)[:200]})."
