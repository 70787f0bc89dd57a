"""`plumbline export` with saved work."""

import json
from dataclasses import replace

import numpy as np
import pytest

from core.data.table import Column, Table
from core.io.project.document import save_document
from core.workspace import changes
from core.workspace.initial_state import create_example_state
from core.workspace.options import SELECTED_TERM
from core.workspace.state import Scene
from main import main
from tests.core.io.test_redaction import RESPONSES, build_state, dump_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.plumb"


@pytest.mark.parametrize("keep", [None, "columns", "labels", "excluded", "notes"])
def test_export_shares_only_the_content_that_was_asked_for(tmp_path, path, capsys, keep):
    state = changes.with_rows_excluded(changes.with_edited_cells(build_state(), 3, {"salary": 777.75}), [1])
    state = replace(
        state, new_rows=Table("new.csv", (Column("dose", np.ones(1)), Column("salary", np.full(1, 888.75))))
    )
    state = state.with_option(SELECTED_TERM, "log(salary)").with_display(plane_predictors=("salary", "dose"))
    save_document(replace(state, scenes=(Scene(state, "Title", notes="Pause here"),)), path)
    copy_path = tmp_path / "copy.plumb"
    assert main(["export", str(path), "-o", str(copy_path), *(["--keep", keep] if keep else [])]) == 0
    kept_text = capsys.readouterr().out.split("Left out:")[0]
    text, values = dump_file(copy_path)
    presence_flags = {
        "columns": ["salary" in text, 777.75 in values, 888.75 in values, "salary" in kept_text],
        "labels": ["Patient" in text, 70_002 in values, "“patient” and “record_id”" in kept_text],
        "excluded": [RESPONSES[1] in values, "lonely" in text, "1 excluded row" in kept_text],
        "notes": ["Pause here" in text, "notes" in kept_text],
    }
    assert {content: set(flags) for content, flags in presence_flags.items()} == {
        c: {c == keep} for c in presence_flags
    }
    reports = []
    for file_path in (path, copy_path):
        assert main(["fit", str(file_path), "--json"]) == 0
        reports.append(json.loads(capsys.readouterr().out.replace("deleted", "excluded")))
    assert reports[0] == reports[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "work.plumb"], "one of your input files"),
        (["-o", "copy.plumb", "--what", "data"], "do not apply"),
        (["-o", "out.csv", "--keep", "notes"], "--keep is for a .plumb copy"),
    ],
)
def test_export_refuses_conflicting_arguments(tmp_path, path, monkeypatch, capsys, arguments, message):
    save_document(build_state(), path)
    original_bytes = path.read_bytes()
    monkeypatch.chdir(tmp_path)
    assert main(["export", "work.plumb", *arguments]) == 2 and message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == original_bytes


def test_export_of_saved_work_accepts_what_and_guess(tmp_path):
    save_document(create_example_state("textbook"), tmp_path / "work.plumb")
    output_path = tmp_path / "out.csv"
    assert (
        main(["export", str(tmp_path / "work.plumb"), "--what", "data", "--guess", "-o", str(output_path)])
        == 0
    )
    _, x, _, fitted, *_ = output_path.read_text("utf-8").splitlines()[1].split(",")
    assert float(fitted) == pytest.approx(-2 + float(x) / 4)
