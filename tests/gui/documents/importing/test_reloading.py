"""Reading the same file again."""

from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.workspace import changes, parameter_edits
from core.workspace.initial_state import ModelOptions
from tests.gui.documents.importing.user import CLEAN_CSV
from tests.gui.support import click_widget


def test_reload_keeps_model_guess_locks_and_display(user):
    store = user.window.store
    user.window.files.open_document_or_import_table(
        user.write_file(CLEAN_CSV), choices=ModelOptions("a", ("y",), degree=2)
    )
    user.wait_for_import()
    store.apply_edit(
        lambda state: replace(
            state, guess=parameter_edits.build_guess_with_parameter_value(store.snapshot, "y", 3.0)
        ),
        "Guess",
    )
    store.apply_edit(lambda state: changes.with_parameter_lock(state, store.snapshot, "y", True), "Lock")
    store.update_display(density_curves=False)
    original_state = user.state
    user.write_file(CLEAN_CSV + "11,2,22.4\n")
    user.press_key(Qt.Key.Key_R)
    assert (store.snapshot.least_squares.n, user.message) == (7, "")
    assert replace(user.state, source=original_state.source) == original_state


@pytest.mark.parametrize(("old", "model"), [("b", ("y", ("a",))), ("y", ("z", ("a", "b")))])
def test_reload_says_which_column_is_gone(user, old, model):
    user.import_contents(CLEAN_CSV)
    user.write_file(CLEAN_CSV.replace(old, "z"))
    user.press_key(Qt.Key.Key_R)
    assert user.model == model
    assert f"“{old}”" in user.message and "gone" in user.message.lower()


def test_reload_keeps_clustered_errors_until_their_column_is_gone(user):
    errors = CovarianceOptions(CovarianceKind.CLUSTER, cluster_column="b")
    user.window.files.open_document_or_import_table(
        user.write_file(CLEAN_CSV), choices=ModelOptions("y", ("a",), covariance_options=errors)
    )
    user.wait_for_import()
    user.write_file(CLEAN_CSV + "11,2,22.4\n")
    user.press_key(Qt.Key.Key_R)
    assert (user.state.covariance_options, user.message) == (errors, "")
    user.write_file(CLEAN_CSV.replace("b", "z"))
    user.press_key(Qt.Key.Key_R)
    assert (
        user.state.covariance_options == CovarianceOptions() and "cluster column “b” is gone" in user.message
    )


def test_reload_keeps_the_scale_and_its_locks_until_its_column_is_gone(user):
    rows = "".join(f"{i},{i % 5},{i + (i % 5 + 1) * (-1) ** i}\n" for i in range(30))
    choices, store = ModelOptions("y", ("a",), scale_formula="~ b"), user.window.store
    user.window.files.open_document_or_import_table(user.write_file("a,b,y\n" + rows), choices=choices)
    user.wait_for_import()
    store.apply_edit(
        lambda state: changes.with_parameter_lock(state, store.snapshot, "(Noise):b", True), "Lock"
    )
    original_state = user.state
    user.write_file("a,b,y\n" + rows + "30,2,31\n")
    user.press_key(Qt.Key.Key_R)
    assert store.snapshot.analysis.scale_fit.n == 31
    assert replace(user.state, source=original_state.source) == original_state
    user.write_file("a,z,y\n" + rows)
    user.press_key(Qt.Key.Key_R)
    assert (user.state.model.scale_terms, user.state.locks) == ((), frozenset()) and "“b”" in user.message


def test_reload_and_the_preview_keep_lags_and_differences(user):
    formula = "diff(y) ~ lag(a) + b"
    user.window.files.open_document_or_import_table(
        user.write_file(CLEAN_CSV), choices=ModelOptions(formula=formula)
    )
    user.wait_for_import()
    user.write_file(CLEAN_CSV + "11,2,22.4\n")
    user.press_key(Qt.Key.Key_R)
    assert (user.state.model.formula, user.window.store.snapshot.least_squares.n) == (formula, 6)
    user.window.files.reopen_import_preview()
    user.wait_for_import()
    user.select_column("b", toggle=True)
    user.click_button("Apply")
    assert user.state.model.formula == "diff(y) ~ lag(a)"


def test_reload_of_an_unchanged_file_is_confirmed(user):
    confirmations = []
    user.window.store.confirmation_posted.connect(confirmations.append)
    user.import_contents(CLEAN_CSV)
    assert confirmations == []
    user.press_key(Qt.Key.Key_R)
    assert confirmations == [f"Reloaded {user.state.source.path.name}."]


def get_question(user):
    return user.window.findChild(QMessageBox, "question")


def answer_question(user, reply):
    click_widget(next(button for button in get_question(user).buttons() if button.text() == reply))
    user.wait_for_import()


@pytest.mark.parametrize(
    "contents",
    [
        pytest.param(CLEAN_CSV, id="unchanged"),
        pytest.param(CLEAN_CSV + "11,2,22.4\n", id="appended"),
        pytest.param(CLEAN_CSV.replace("y\n", "y\n0,5,1.2\n"), id="inserted"),
        pytest.param(CLEAN_CSV.replace("2,3,4.1\n", ""), id="removed"),
        pytest.param("\n".join(["a,b,y", *CLEAN_CSV.split()[:0:-1]]), id="reordered"),
        pytest.param(CLEAN_CSV.replace("\n", ",1\n").replace("y,1", "y,c"), id="added column"),
    ],
)
def test_edits_and_exclusions_follow_their_rows_and_stay_unsaved(user, contents):
    store = user.window.store
    user.import_contents(CLEAN_CSV)
    store.apply_edit(
        lambda state: changes.with_edited_cells(changes.with_rows_excluded(state, [0]), 2, {"y": 8.0}), "Edit"
    )
    user.write_file(contents)
    user.press_key(Qt.Key.Key_R)
    columns = store.snapshot.least_squares.design.columns
    rows = [line.split(",") for line in contents.split()[1:]]
    expected = {float(row[0]): float(row[2]) for row in rows if row[0] != "1"} | {4.0: 8.0}
    assert dict(zip(columns["a"].values, columns["y"].values, strict=True)) == expected
    assert (user.message, get_question(user)) == ("", None)
    assert user.window.files.documents.save_controller.unsaved_change_descriptions == [
        "your changes to the rows"
    ]


def test_reload_asks_before_it_drops_an_unsaved_exclusion(user):
    store = user.window.store
    user.import_contents(CLEAN_CSV)
    store.apply_edit(lambda state: changes.with_rows_excluded(state, [0, 1]), "Exclude")
    original_state = user.state
    user.write_file(CLEAN_CSV.replace("1,7,3.5", "1,7,3.6"))
    user.press_key(Qt.Key.Key_R)
    assert "1 exclusion" in get_question(user).text()
    answer_question(user, "Cancel")
    assert user.state is original_state
    user.press_key(Qt.Key.Key_R)
    answer_question(user, "Discard")
    assert store.snapshot.least_squares.design.table_rows.tolist() == [0, 2, 3, 4, 5]
    assert "1 exclusion" in user.message
    user.press_key(Qt.Key.Key_Z)
    assert store.snapshot.least_squares.n == 4


def test_reload_only_reports_a_dropped_exclusion_that_is_saved(user, tmp_path):
    user.import_contents(CLEAN_CSV)
    user.window.store.apply_edit(lambda state: changes.with_rows_excluded(state, [0]), "Exclude")
    user.window.files.documents.save_controller.queue_save_to_path(tmp_path / "work.plumb")
    user.wait_for_import()
    user.write_file(CLEAN_CSV.replace("1,7,3.5\n", ""))
    user.press_key(Qt.Key.Key_R)
    assert get_question(user) is None and "1 exclusion" in user.message


def test_a_lock_on_an_example_is_not_unsaved_work(user):
    user.window.commands["unit sigma"].trigger()
    user.wait_for_import()
    assert user.state.locks and not user.window.files.documents.save_controller.unsaved_change_descriptions


def test_locking_and_unlocking_are_unsaved_work(user, tmp_path):
    store, save_controller = user.window.store, user.window.files.documents.save_controller
    user.import_contents(CLEAN_CSV)
    store.apply_edit(lambda state: changes.with_parameter_lock(state, store.snapshot, "a", True), "Lock")
    assert save_controller.unsaved_change_descriptions == ["the locks"]
    user.window.prompt_to_save_and_quit()
    assert "the locks" in get_question(user).text()
    answer_question(user, "Cancel")
    save_controller.queue_save_to_path(tmp_path / "work.plumb")
    user.wait_for_import()
    store.apply_edit(
        lambda state: replace(
            state, guess=parameter_edits.build_guess_with_parameter_value(store.snapshot, "b", 3.0)
        ),
        "Guess",
    )
    assert not save_controller.unsaved_change_descriptions
    store.apply_edit(lambda state: changes.with_parameter_lock(state, store.snapshot, "a", False), "Unlock")
    assert save_controller.unsaved_change_descriptions == ["the locks"]


def test_a_model_changed_during_a_reload_is_kept(user, read_release):
    read_release.set()
    user.import_contents(CLEAN_CSV)
    read_release.clear()
    user.write_file(CLEAN_CSV + "11,2,22.4\n")
    user.window.files.reload_source_file()
    smaller_model = ModelOptions("y", ("b",)).build_model(user.state.source.data)
    user.window.store.apply_edit(lambda state: replace(state, model=smaller_model), "Remove a")
    read_release.set()
    user.wait_for_import()
    assert (user.window.store.snapshot.least_squares.n, user.model) == (7, ("y", ("b",)))
