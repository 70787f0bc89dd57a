"""The task that reads a table and fits it. It runs on the loader thread, and accesses no widget."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from core.data.readers.options import (
    DEFAULT_READ_OPTIONS,
    Question,
    ReadOptions,
    ReadOptionsError,
    ReadResult,
    get_gui_variant_of_message,
)
from core.data.table import Table
from core.model.response_choice import infer_response_from_column_names, list_response_candidates_if_many
from core.model.spec import Model
from core.util.arrays import Progress
from core.util.errors import InputError
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.initial_state import (
    DEFAULT_MODEL_OPTIONS,
    ModelOptions,
    create_state_from_table,
    read_table_file,
)
from core.workspace.state import State
from gui.documents.importing import reloading
from gui.documents.importing.reasons import describe_unused_columns
from gui.runtime.job import Job

_PASTE_NAME = "Pasted table"
_REVIEW_HINT = "Settle it with “How the file was read…” in the File menu."
# The fraction of the progress bar for reading. Fitting takes the remainder.
_READ_PROGRESS_FRACTION = 0.85


@dataclass(frozen=True, eq=False)
class ImportRequest:
    # A file, or the text of a paste.
    source: Path | str
    options: ReadOptions = DEFAULT_READ_OPTIONS
    choices: ModelOptions = DEFAULT_MODEL_OPTIONS
    # On a reload, the state whose model and edits are transferred.
    previous_state: State | None = None

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def source_name(self) -> str:
        return self.path.name if self.path else _PASTE_NAME


@dataclass(frozen=True, eq=False)
class ImportResult:
    request: ImportRequest
    reading: ReadResult | None = None
    sheets: tuple[str, ...] = ()
    model: Model | None = None
    # Whether the predictors were selected automatically.
    is_default_model: bool = False
    # Many columns could be the response, so there is no model until the user chooses one.
    needs_response: bool = False
    # The fitted state, or None with the reason in `error_message`.
    state: State | None = None
    error_message: str = ""
    # Messages about the model and about the transferred edits.
    messages: tuple[str, ...] = ()
    # Set if the request itself is invalid. The text refers to command-line options.
    usage_error: str = ""
    # The row edits of `request.previous_state` that `state` lacks, such as "2 exclusions".
    lost_edits: str = ""

    @property
    def model_column_names(self) -> set[str]:
        return set(self.model.source_column_names) if self.model else set()

    @property
    def messages_with_unused_columns(self) -> tuple[str, ...]:
        """`messages` plus a note on the columns that a default model omits, for use without a preview."""
        if self.is_default_model and self.reading and self.model:
            return self.messages + describe_unused_columns(self.reading.table, self.model)
        return self.messages

    @property
    def questions_about_model_columns(self) -> list[Question]:
        used_columns = self.model_column_names
        return (
            [question for question in self.reading.questions if question.column in used_columns]
            if self.reading
            else []
        )


def read_and_fit_table(
    request: ImportRequest, progress: Progress, reading: ReadResult | Job | None = None
) -> ImportResult:
    """Read and fit the table of `request`, and return an `ImportResult`.

    Raise only errors that no read option can resolve. `reading`, a finished read or a running read job,
    avoids reading the file again.
    """
    try:
        if not isinstance(reading, ReadResult):
            read = reading.wait_for_result if reading else partial(_read_file_or_pasted_text, request)
            reading = _reword_cli_messages_for_gui(
                read(lambda fraction: progress(_READ_PROGRESS_FRACTION * fraction))
            )
    except ReadOptionsError as error:
        return ImportResult(
            request,
            sheets=error.sheets,
            error_message=get_gui_variant_of_message(error.args[0]),
            usage_error=str(error),
        )
    result = _with_requested_or_default_model(ImportResult(request, reading, reading.sheets), reading.table)
    if result.model is None:
        return result
    state = create_state_from_table(reading, request.path, result.model)
    if request.previous_state:
        state, lost_edits = reloading.transfer_row_edits(
            state, request.previous_state, lambda _: progress(_READ_PROGRESS_FRACTION)
        )
        if lost_edits:
            message = (
                f"Not carried over, because the row or the cell is gone, changed or ambiguous: {lost_edits}. "
                "Undo restores the old table with all your changes."
            )
            result = replace(result, messages=(*result.messages, message), lost_edits=lost_edits)
    try:
        get_or_compute_analysis(
            state,
            lambda fraction: progress(_READ_PROGRESS_FRACTION + (1 - _READ_PROGRESS_FRACTION) * fraction),
        )
    except InputError as error:
        is_data_valid = all(
            column.is_all_finite and not column.parse_error
            for column in reading.table.columns
            if column.name in result.model_column_names
        )
        is_usage_error = is_data_valid and request.choices != DEFAULT_MODEL_OPTIONS
        return replace(
            result, error_message=str(error), usage_error=result.usage_error or str(error) * is_usage_error
        )
    try:
        configured_state = result.request.choices.apply_fit_options_to_state(state, lambda _: progress(1.0))
        get_or_compute_analysis(configured_state, lambda _: progress(1.0))
        return replace(result, state=configured_state)
    except InputError as error:  # An invalid `--hold` does not prevent opening the file.
        errors = request.choices.covariance_options or state.covariance_options
        state = replace(
            state, covariance_options=reloading.adapt_covariance_options_to_table(errors, reading.table)[0]
        )
        return replace(result, state=state, messages=(str(error), *result.messages), usage_error=str(error))


def _read_file_or_pasted_text(request: ImportRequest, progress: Progress) -> ReadResult:
    if isinstance(request.source, Path):
        return read_table_file(request.source, request.options, progress)
    from core.data.readers.read import read_table_from_pasted_text

    return read_table_from_pasted_text(request.source, request.source_name, request.options, progress)


def _reword_cli_messages_for_gui(reading: ReadResult) -> ReadResult:
    """Return `reading` with notes and parse errors that refer to GUI controls, not to CLI options."""
    questions = tuple(
        replace(question, text=get_gui_variant_of_message(question.text)) for question in reading.questions
    )
    question_by_column = {question.column: question.text for question in questions}
    # A question about the header occurs once, but affects every column.
    columns = tuple(
        replace(
            column, parse_error=f"{question_by_column.get(column.name, questions[0].text)} {_REVIEW_HINT}"
        )
        if column.parse_error
        else column
        for column in reading.table.columns
    )
    table = replace(
        reading.table, columns=columns, notes=tuple(map(get_gui_variant_of_message, reading.table.notes))
    )
    return replace(reading, table=table, questions=questions)


def _with_requested_or_default_model(result: ImportResult, table: Table) -> ImportResult:
    """Return `result` with the requested model, else the previous state's, else the default."""
    choices, previous_state = result.request.choices, result.request.previous_state
    try:
        if previous_state:
            model, losses = reloading.adapt_model_to_reloaded_table(previous_state.model, choices, table)
            losses += reloading.adapt_covariance_options_to_table(previous_state.covariance_options, table)[1]
            result = replace(result, model=model, messages=losses)
        if result.model is None:
            is_unspecified = (choices.response, choices.predictors, choices.formula) == (None, None, None)
            candidates = list_response_candidates_if_many(table) if is_unspecified else []
            response = infer_response_from_column_names(candidates) if candidates else choices.response
            if candidates and response is None:
                return replace(result, needs_response=True)
            model = replace(choices, response=response).build_model(table)
            is_default = (choices.predictors, choices.formula) == (None, None)
            result = replace(result, model=model, is_default_model=is_default)
    except InputError as error:
        if choices == DEFAULT_MODEL_OPTIONS:
            return replace(result, error_message=str(error))
        fallback = _with_requested_or_default_model(
            replace(result, request=replace(result.request, choices=DEFAULT_MODEL_OPTIONS)), table
        )
        return replace(fallback, messages=(str(error), *fallback.messages), usage_error=str(error))
    return result
