"""Which existing files a save or an export may replace."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest

from core.io.export.writer import write_export
from core.io.project import document
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.initial_state import create_example_state, create_state_from_table, read_table_file
from core.workspace.state import Scene
from main import main

TABLE_TEXT = "name,x,y\nAda,1,2\nBo,2,3\nCy,3,7\nDi,4,8\nEd,5,12\n"


@pytest.fixture
def table_path(tmp_path):
    (tmp_path / "trial.csv").write_text(TABLE_TEXT)
    return tmp_path / "trial.csv"


@pytest.fixture
def document_path(tmp_path, table_path):
    state = changes.with_rows_deleted(create_state_from_table(read_table_file(table_path), table_path), [0])
    document.save_document(changes.with_edited_cells(state, 1, {"y": 4.0}), tmp_path / "work.plumb")
    return tmp_path / "work.plumb"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trial.csv", TABLE_TEXT),
        ("renamed.csv", TABLE_TEXT),
        ("extended.csv", TABLE_TEXT + "Flo,6,13\n"),
        ("sorted.csv", "y;x;name\n12;5;Ed\n8;4;Di\n7;3;Cy\n3;2;Bo\n2;1;Ada\n"),
        ("trial.csv", "name,x,y\nGus,71,20\nHal,72,30\nIda,73,70\n"),
    ],
    ids=["unchanged", "renamed", "extended", "sorted", "updated"],
)
def test_export_does_not_replace_the_source_table(tmp_path, document_path, capsys, name, text):
    (tmp_path / name).write_text(text)
    assert main(["export", str(document_path), "-o", str(tmp_path / name)]) == 2
    assert "the table that this work came from" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == text


def test_export_does_not_replace_the_table_of_a_scene_or_the_new_rows(document_path, table_path):
    loaded, cars = document.load_document(document_path), create_example_state("cars")
    for state in (replace(cars, scenes=(Scene(loaded),)), replace(cars, new_rows=loaded.source.data)):
        with pytest.raises(InputError, match="came from"):
            write_export(state, table_path)


@pytest.mark.parametrize("name", ["out.csv", "trial.csv"])
def test_export_replaces_an_earlier_export(tmp_path, document_path, name):
    (tmp_path / "exports").mkdir()
    output_path = tmp_path / "exports" / name
    for content in ("data", "data", "table", "table", "data"):
        write_export(document.load_document(document_path), output_path, content)
        assert ("Left out" in output_path.read_text("utf-8")) == (content == "data")


def test_export_replaces_another_table_with_the_same_header(tmp_path, document_path):
    (tmp_path / "other.csv").write_text("name,x,y\nGus,1,20\nHal,2,30\nIda,3,70\nJo,4,80\n")
    write_export(document.load_document(document_path), tmp_path / "other.csv")
    assert "Gus" not in (tmp_path / "other.csv").read_text("utf-8")


@pytest.mark.parametrize("name", ["out.plumb", "out.csv", "out.tex", "out.py"])
@pytest.mark.parametrize("error_number", [errno.EACCES, errno.EBUSY], ids=["Windows", "network share"])
def test_a_target_that_another_program_has_open_is_reported(tmp_path, monkeypatch, name, error_number):
    target_path, original_replace = tmp_path / name, Path.replace

    def replace_unless_open(source, destination):
        if destination == target_path:
            raise OSError(error_number, os.strerror(error_number), str(source), None, str(destination))
        return original_replace(source, destination)

    target_path.write_text("old")
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    with pytest.raises(InputError, match="another program has it open"):
        (document.save_document if name == "out.plumb" else write_export)(
            create_example_state("cars"), target_path
        )
    assert list(tmp_path.iterdir()) == [target_path] and target_path.read_text() == "old"


def test_a_directory_without_permission_is_not_reported_as_open(tmp_path, monkeypatch):
    def deny_open(path, *_):
        raise OSError(errno.EACCES, "Permission denied", str(path))

    state = create_example_state("cars")
    (tmp_path / "out.plumb").write_text("old")
    monkeypatch.setattr(Path, "open", deny_open)
    with pytest.raises(InputError, match="permission denied"):
        document.save_document(state, tmp_path / "out.plumb")


def test_a_change_during_a_save_is_not_overwritten(document_path):
    revision = document.read_revision_digest(document_path)

    def write_from_other_window(_):
        document.save_document(create_example_state("mtcars"), document_path)

    with pytest.raises(document.FileChangedError):
        document.save_document(create_example_state("cars"), document_path, write_from_other_window, revision)
    assert document.load_document(document_path).model.response_name == "mpg"
