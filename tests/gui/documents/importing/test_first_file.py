"""The file given on the command line."""

import pytest
from PySide6.QtCore import Qt

from core.data.readers.options import DEFAULT_READ_OPTIONS
from core.util.errors import InputError
from core.workspace.initial_state import DEFAULT_MODEL_OPTIONS, ModelOptions
from core.workspace.state import DataOrigin
from tests.gui.documents.importing.user import CLEAN_CSV, STRAY_TEXT_CSV


@pytest.mark.parametrize("seconds", [0, 60])
def test_the_first_file_is_the_start_of_history(startup_user, seconds):
    startup_user.window.files.open_command_line_file(
        startup_user.write_file(CLEAN_CSV), DEFAULT_READ_OPTIONS, DEFAULT_MODEL_OPTIONS, seconds
    )
    startup_user.wait_for_import()
    assert (startup_user.model, startup_user.window.store.history.undo_stack) == (("y", ("a", "b")), ())


@pytest.mark.parametrize(
    ("contents", "choices", "message"),
    [
        (b"\0\1\2", DEFAULT_MODEL_OPTIONS, "--encoding"),
        ("<html>", DEFAULT_MODEL_OPTIONS, "HTML"),
        (STRAY_TEXT_CSV, ModelOptions("yy"), "Did you mean “y”"),
        (CLEAN_CSV, ModelOptions("y", ("y",)), "both the response and a predictor"),
    ],
)
def test_an_early_input_error_is_raised_for_the_command_line(startup_user, contents, choices, message):
    with pytest.raises(InputError, match=message):
        startup_user.window.files.open_command_line_file(
            startup_user.write_file(contents), DEFAULT_READ_OPTIONS, choices, 60
        )


@pytest.mark.parametrize("ending", ["failure", "cancel", "rejection"])
def test_the_textbook_example_replaces_a_first_file_that_does_not_load(startup_user, read_release, ending):
    path = startup_user.write_file("<html>" if ending == "failure" else STRAY_TEXT_CSV)
    startup_user.window.files.open_command_line_file(path, DEFAULT_READ_OPTIONS, DEFAULT_MODEL_OPTIONS, 0)
    if ending == "cancel":
        startup_user.press_key(Qt.Key.Key_Escape, Qt.KeyboardModifier.NoModifier)
    read_release.set()
    startup_user.wait_for_import()
    if ending == "rejection":
        startup_user.click_button("Cancel")
    assert (startup_user.state.source.origin, startup_user.window.store.history.undo_stack) == (
        DataOrigin.GENERATED,
        (),
    )
    assert ("HTML" in startup_user.message) == (ending == "failure")
