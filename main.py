"""Plumbline's entry point: parse the arguments, then open the window or run a headless command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from core.data.readers.options import ReadOptions
from core.io.arguments import (
    COMMANDS,
    build_model_options,
    build_parser,
    build_read_options,
    reject_options_invalid_for_project_file,
)
from core.io.report.notes import (
    describe_date_units_and_lag_order,
    format_method_hint_if_fit_degenerate,
    list_import_notes,
)
from core.util.errors import InputError, format_internal_error
from core.workspace.analysis import compute_least_squares, get_or_compute_analysis
from core.workspace.examples import TEXTBOOK
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.state import State

# These import nothing from `gui`.
_HEADLESS_COMMANDS = ("fit", "export")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    command = arguments.pop(0) if arguments and arguments[0] in COMMANDS else ""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale may not encode a column name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser = _build_parser(command)
        options = parser.parse_args(arguments)
        if options.file and options.example:
            raise InputError("Give a file or --example, not both.")
        if command and not (options.file or options.example):
            raise InputError(f"“{command}” needs a file, or --example NAME.")
        if _is_input_a_project_file(options):
            reject_options_invalid_for_project_file(parser, arguments)
        elif getattr(options, "present", False) or getattr(options, "scene", None) is not None:
            raise InputError(
                f"{'--scene' if command else '--present'} needs a .plumb file that holds a talk."
            )
        return {
            "fit": _run_fit_command,
            "render": _run_render_command,
            "export": _run_export_command,
            "": _run_gui,
        }[command](options)
    except InputError as error:
        _print_to_stderr(str(error))
    except ImportError as error:
        _print_to_stderr(
            f"A library could not be loaded: {error}. On Debian or Ubuntu, scripts/run installs it."
        )
    except MemoryError:
        _print_to_stderr("There is not enough memory for this.")
    except KeyboardInterrupt:
        return 130
    # As after `| head`. Redirect stdout, or flushing it at exit would raise again.
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _print_to_stderr(
            f"{format_internal_error(error)} To see where, set PYTHONDEVMODE=1 and run it again."
        )
        return 1
    return 2


def _build_parser(command: str) -> argparse.ArgumentParser:
    if command in _HEADLESS_COMMANDS:
        return build_parser(command, (), ())
    from gui.plotting.view_registry import VIEWS
    from gui.store.layouts import LAYOUTS

    return build_parser(command, list(LAYOUTS), list(VIEWS))


def _run_fit_command(options: argparse.Namespace) -> int:
    from core.io.report.fit_statistics import format_json_report
    from core.io.report.source import compute_inference_summary_or_fit
    from core.io.report.text import format_text_report
    from core.statistics.inference.summary import get_least_squares_fit

    state = _load_state_from_arguments(options)
    source = compute_inference_summary_or_fit(state)
    text = format_json_report(source) if options.json else format_text_report(source, state.source.title)
    fit, warnings = get_least_squares_fit(source), source.warnings
    if options.checks:
        from core.io.report.checks import CheckReport

        report = CheckReport.from_state(state, source)
        text = (
            report.format_statistics_and_checks_as_json(source)
            if options.json
            else f"{text}\n\n{report.format_text()}"
        )
        warnings = (*warnings, report.warning)
    _print_import_notes_and_warnings(
        options,
        state,
        fit.design.omitted_rows_note,
        *warnings,
        format_method_hint_if_fit_degenerate(state, fit),
    )
    print(text, flush=True)
    return 0


def _run_render_command(options: argparse.Namespace) -> int:
    from core.workspace.snapshot import Snapshot
    from gui.documents.saving.validation import validate_layout_and_view_names
    from gui.render import build_export_request, render_to_file

    def load_and_validate_state() -> State:
        state = _load_state_from_arguments(options)
        return (
            validate_layout_and_view_names(state, options.file.name)
            if _is_input_a_project_file(options)
            else state
        )

    request = build_export_request(options, load_and_validate_state)
    state = request.state
    # It may hold a talk and no fit, and its warnings were shown before saving.
    if _is_input_a_project_file(options):
        render_to_file(request, options.output)
        return 0
    fit = Snapshot(state, get_or_compute_analysis(state)).get_least_squares_fit_given_locks()
    render_to_file(request, options.output)
    warnings = (
        (*fit.warnings, format_method_hint_if_fit_degenerate(state, fit)) if state.method.is_ols else ()
    )
    _print_import_notes_and_warnings(options, state, fit.design.omitted_rows_note, *warnings)
    return 0


def _run_export_command(options: argparse.Namespace) -> int:
    from core.io.export.writer import write_export
    from core.io.project.document import has_plumb_extension

    if has_plumb_extension(options.output):
        return _export_shareable_project_copy(options)
    if options.keep:
        raise InputError(f"--keep is for a .plumb copy, and the output is {options.output.name}.")
    state = _load_state_from_arguments(options)
    result = write_export(
        state, options.output, options.what, options.guess, input_paths=[options.file] * bool(options.file)
    )
    data_notes = (f"The script's data is in {path}." for path in result.paths[1:])
    _print_import_notes_and_warnings(
        options, state, compute_least_squares(state).design.omitted_rows_note, result.note, *data_notes
    )
    return 0


def _export_shareable_project_copy(options: argparse.Namespace) -> int:
    from core.io.export.writer import write_shared_copy
    from core.io.project.optional_content import OptionalContent

    if options.what or options.guess:
        raise InputError("--what and --guess do not apply to a .plumb copy, which holds the whole work.")
    state, keep = _load_state_from_arguments(options), set(map(OptionalContent, options.keep or ()))
    result = write_shared_copy(state, options.output, keep, input_paths=[options.file] * bool(options.file))
    _print_import_notes_and_warnings(options, state)
    print(result.note, flush=True)
    return 0


def _run_gui(options: argparse.Namespace) -> int:
    from gui.runtime.job import Job, start_job_without_runner

    start: State | tuple[Path, ReadOptions, ModelOptions, Job | None]
    if _is_input_a_project_file(options):
        start = options.file, ReadOptions(), ModelOptions(layout=options.layout), None
    elif options.file:
        read_options = build_read_options(options)
        start = (
            options.file,
            read_options,
            build_model_options(options),
            start_job_without_runner(partial(read_table_file, options.file, read_options)),
        )
    else:
        start = create_example_state(options.example or TEXTBOOK, build_model_options(options))
    # Imported after the read starts, so that the two overlap.
    from gui.runtime.tuning import disable_gc_and_pyside_import_hook

    disable_gc_and_pyside_import_hook()
    from gui.app import run_application

    return run_application(start, options.renderer, options.theme, options.present)


def _is_input_a_project_file(options: argparse.Namespace) -> bool:
    if not options.file:
        return False
    from core.io.project.document import has_plumb_extension

    return has_plumb_extension(options.file)


def _load_state_from_arguments(options: argparse.Namespace) -> State:
    if _is_input_a_project_file(options):
        from core.io.project.document import load_document
        from core.io.project.validation import validate_scenes_and_view_options

        return validate_scenes_and_view_options(load_document(options.file), options.file.name)
    if options.example:
        return create_example_state(options.example, build_model_options(options))
    reading = read_table_file(options.file, build_read_options(options))
    try:
        return create_state_from_table(reading, options.file, build_model_options(options))
    except InputError:
        # The assumed encoding, sheet or header may be why a column was not found.
        for note in reading.table.notes:
            _print_to_stderr(note)
        raise


def _print_import_notes_and_warnings(options: argparse.Namespace, state: State, *warnings: str) -> None:
    if options.file and not _is_input_a_project_file(options):
        warnings = (*list_import_notes(state, options.predictors is options.formula is None), *warnings)
    for warning in filter(None, (*warnings, describe_date_units_and_lag_order(state))):
        _print_to_stderr(warning)


def _print_to_stderr(message: str) -> None:
    print(f"plumbline: {message}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
