"""Export to a file, to clipboard text, or to a preview."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from core.io.delimited_text import MAX_CLIPBOARD_CELLS
from core.io.export import equation, rows
from core.io.export.files import prepend_bom, reject_input_overwrite, write_text_atomically
from core.io.export.formats import (
    ExportContent,
    ExportFormat,
    build_default_filename,
    infer_export_format,
    sanitize_filename,
)
from core.io.export.scripts import python, r
from core.io.export.scripts.dataset import ScriptDataset
from core.io.export.source_table import reject_source_overwrite
from core.io.export.subject import ExportSubject
from core.io.export.table import CoefficientTable
from core.io.project import document
from core.io.project.optional_content import OptionalContent
from core.io.project.sharing import build_shared_copy
from core.util.arrays import Progress, build_step_progress_callback, ignore_progress
from core.util.errors import InputError
from core.util.text import format_count_with_noun
from core.workspace.snapshot import build_snapshot
from core.workspace.state import State

_PREVIEW_ROWS, _PREVIEW_LINES, _PREVIEW_WIDTH = 50, 400, 2_000
_RENAME_ADVICE = "Export under another name."


@dataclass(frozen=True)
class ExportResult:
    # The requested file, followed by a script's data file.
    paths: tuple[Path, ...]
    # A message about omitted content or limited precision.
    note: str = ""


def write_export(
    state: State,
    path: Path,
    content_name: str | None = None,
    use_guess: bool = False,
    progress: Progress = ignore_progress,
    input_paths: Collection[Path] = (),
) -> ExportResult:
    """Export `state` in the format that the extension of `path` selects.

    Raise InputError rather than overwrite a source table of `state` or one of `input_paths`.
    """
    content, file_format = infer_export_format(path, content_name)
    try:
        _reject_overwriting_input_files(path, state, input_paths)
        reject_source_overwrite(path, state, _RENAME_ADVICE, progress)
        subject = ExportSubject.from_state(state, use_guess, build_step_progress_callback(progress, 0, 10))
        if content is ExportContent.SCRIPT:
            return _write_script_and_data_file(subject, path, file_format, progress)
        chunks = _build_export_text_chunks(subject, content, file_format, progress)
        write_text_atomically(path, prepend_bom(chunks) if file_format is ExportFormat.CSV else chunks)
    except OSError as error:
        raise InputError(f"{path} could not be written: {str(error.strerror or error).lower()}.") from None
    return ExportResult(
        (path,), rows.describe_unreadable_columns(subject) if content is ExportContent.DATA else ""
    )


def write_shared_copy(
    state: State,
    path: Path,
    keep: Collection[OptionalContent] = (),
    progress: Progress = ignore_progress,
    input_paths: Collection[Path] = (),
) -> ExportResult:
    """Save a copy with only the optional content in `keep`. The result's note lists what it contains."""
    if not document.has_plumb_extension(path):
        raise InputError(f"The name of a copy must end in {document.SUFFIX}, and “{path.name}” does not.")
    with contextlib.suppress(OSError):  # Saving reports a path that cannot be accessed.
        _reject_overwriting_input_files(path, state, input_paths)
    # A document whose model has no fit could not be reopened.
    build_snapshot(state, None, build_step_progress_callback(progress, 0, 3))
    copy = build_shared_copy(state, keep, build_step_progress_callback(progress, 1, 3))
    document.save_document(copy.state, path, build_step_progress_callback(progress, 2, 3))
    return ExportResult((path,), copy.kept_and_dropped_summary)


def _reject_overwriting_input_files(path: Path, state: State, input_paths: Collection[Path]) -> None:
    source_paths = (
        document_state.source.path for document_state in (state, *(scene.state for scene in state.scenes))
    )
    reject_input_overwrite(path, (*source_paths, *input_paths), _RENAME_ADVICE)


def format_export_for_clipboard(
    state: State,
    content: ExportContent,
    file_format: ExportFormat,
    use_guess: bool,
    progress: Progress = ignore_progress,
) -> str:
    """Return the export as clipboard text. Raise InputError if the data has too many cells."""
    subject = ExportSubject.from_state(state, use_guess, build_step_progress_callback(progress, 0, 10))
    table = subject.snapshot.table
    if content is ExportContent.DATA and table.row_count * (len(table.columns) + 4) > MAX_CLIPBOARD_CELLS:
        raise InputError(f"{table.row_count:,} rows are too many for the clipboard. Save them instead.")
    return "".join(_build_export_text_chunks(subject, content, file_format, progress))


def build_export_preview_text_and_note(
    state: State,
    content: ExportContent,
    file_format: ExportFormat,
    use_guess: bool,
    progress: Progress = ignore_progress,
) -> tuple[str, str]:
    """Return the truncated text of the export, and a note about it."""
    subject = ExportSubject.from_state(state, use_guess, progress)
    if content is ExportContent.DATA:
        all_rows = rows.find_undeleted_row_indices(subject)
        text = "".join(rows.iter_fitted_csv(subject, all_rows[:_PREVIEW_ROWS]))
        prefix = f"The first {_PREVIEW_ROWS} of " * (len(all_rows) > _PREVIEW_ROWS)
        remark = (
            f"{prefix}{format_count_with_noun(len(all_rows), 'row')}. "
            f"{subject.design.omitted_rows_note} {rows.describe_unreadable_columns(subject)}"
        )
    else:
        text = "".join(_build_export_text_chunks(subject, content, file_format, progress))
        remark = "Save writes the rows that it reads into a new file beside it." * (
            content is ExportContent.SCRIPT
        )
    lines = [line[:_PREVIEW_WIDTH] + "…" * (len(line) > _PREVIEW_WIDTH) for line in text.split("\n")]
    return "\n".join(lines[:_PREVIEW_LINES] + ["…"] * (len(lines) > _PREVIEW_LINES)), " ".join(remark.split())


def _build_export_text_chunks(
    subject: ExportSubject, content: ExportContent, file_format: ExportFormat, progress: Progress
) -> Iterable[str]:
    if content is ExportContent.DATA:
        return rows.iter_fitted_csv(subject, rows.find_undeleted_row_indices(subject), progress)
    if content is ExportContent.EQUATION:
        return [equation.format_equation_latex(subject)]
    if content is ExportContent.SCRIPT:
        data_path = next(
            _iter_candidate_data_file_paths(
                Path(build_default_filename(subject.state.source.title, content, file_format))
            )
        )
        return [_generate_r_or_python_script(subject, file_format, data_path, progress)[0]]
    table = CoefficientTable.from_subject(subject, progress)
    return [
        {
            ExportFormat.CSV: table.to_csv,
            ExportFormat.MARKDOWN: table.to_markdown,
            ExportFormat.LATEX: table.to_latex,
        }[file_format]()
    ]


def _generate_r_or_python_script(
    subject: ExportSubject, file_format: ExportFormat, data_path: Path, progress: Progress
) -> tuple[str, str]:
    generate = (
        r.generate_script_and_warning if file_format is ExportFormat.R else python.generate_script_and_warning
    )
    return generate(subject, data_path.name, progress)


def _write_script_and_data_file(
    subject: ExportSubject, path: Path, file_format: ExportFormat, progress: Progress
) -> ExportResult:
    """Write the script to `path`, and its data to an unused name unless an identical file exists."""
    dataset = ScriptDataset(subject.design, file_format is ExportFormat.R, subject.newey_west_permutation)
    for data_path in _iter_candidate_data_file_paths(path):
        try:
            data_path.touch(exist_ok=False)
        except FileExistsError:
            if is_new := not _has_identical_file_content(data_path, prepend_bom(dataset.iter_csv(progress))):
                continue
        else:
            is_new = True
        break
    with contextlib.ExitStack() as rollback:
        if is_new:
            rollback.callback(data_path.unlink)
        text, note = _generate_r_or_python_script(
            subject, file_format, data_path, build_step_progress_callback(progress, 1, 10)
        )
        if is_new:
            write_text_atomically(data_path, prepend_bom(dataset.iter_csv(progress)))
        write_text_atomically(path, [text])
        rollback.pop_all()
    return ExportResult((path, data_path), note)


def _iter_candidate_data_file_paths(script_path: Path) -> Iterator[Path]:
    for number in itertools.count(1):
        yield script_path.with_name(
            f"{sanitize_filename(script_path.stem)}-data{f'-{number}' * (number > 1)}.csv"
        )


def _has_identical_file_content(path: Path, chunks: Iterable[str]) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return all(
                    file.read(len(chunk)) == chunk for chunk in map(str.encode, chunks)
                ) and not file.read(1)
    return False
