"""Waiting at startup for the file given on the command line."""

from collections.abc import Callable

from core.util.errors import InputError
from gui.documents.importing.import_task import ImportResult
from gui.runtime.runner import JobRunner


class StartupLoad:
    """Raises an input error that occurs while start-up waits for the file, and forwards other results."""

    def __init__(
        self, loader: JobRunner, on_loaded: Callable[[ImportResult], None], on_failed: Callable[[str], None]
    ) -> None:
        self._loader, self._on_loaded, self._on_failed = loader, on_loaded, on_failed
        self._is_waiting, self._usage_error = False, ""

    def wait_for_load_and_raise_input_error(self, timeout_seconds: float) -> None:
        self._is_waiting, self._usage_error = True, ""
        try:
            self._loader.wait_and_deliver_result(timeout_seconds)
        finally:
            self._is_waiting = False
        if self._usage_error:
            raise InputError(self._usage_error)

    def forward_result_or_record_error(self, result: ImportResult) -> None:
        if self._is_waiting and result.usage_error:
            self._usage_error = result.usage_error
        else:
            self._on_loaded(result)

    def forward_or_record_failure(self, message: str) -> None:
        if self._is_waiting:
            self._usage_error = message
        else:
            self._on_failed(message)
