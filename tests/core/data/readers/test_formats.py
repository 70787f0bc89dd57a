"""Compressed files, SPSS, Stata and SAS files, unsupported formats and the encoding note."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing, suppress
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from core.data.readers import compression, limits, statistical
from core.data.readers.formats import Format
from core.data.readers.options import ReadOptions
from core.data.readers.read import read_table
from core.data.table import ColumnKind
from core.util.errors import Cancelled, InputError
from main import main

CSV = b"depth,speed\n1.5,20\n2.5,31\n4,47\n"


def create_zip(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return output.getvalue()


def capture_bytes(write):
    output = io.BytesIO()
    write(output)
    return output.getvalue()


def write_tar(output):
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"), io.BytesIO())


def create_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (x)")
        return connection.serialize()


def read_bytes(tmp_path, contents, **arguments):
    (tmp_path / "input").write_bytes(contents)
    return read_table(tmp_path / "input", **arguments)


def get_texts(column):
    return [column.format_value(value) for value in column.values]


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, lambda data: create_zip({"a/t.csv": data})]
parametrize_compressors = pytest.mark.parametrize("compress", COMPRESSORS, ids=["gzip", "bzip2", "xz", "zip"])


@parametrize_compressors
@pytest.mark.parametrize("inner_format", ["csv", "xlsx", "parquet", "stata"])
def test_compressed_table_equals_uncompressed(tmp_path, compress, inner_format):
    frame = pd.read_csv(io.BytesIO(CSV))
    write = {
        "csv": lambda output: output.write(CSV),
        "xlsx": lambda output: frame.to_excel(output, index=False),
        "parquet": pl.read_csv(CSV).write_parquet,
        "stata": lambda output: frame.to_stata(output, write_index=False),
    }[inner_format]
    result = read_bytes(tmp_path, compress(capture_bytes(write)))
    assert [column.values.tolist() for column in result.table.columns] == [[1.5, 2.5, 4], [20, 31, 47]]
    assert result.has_no_import_issues


@parametrize_compressors
def test_unpacked_size_is_limited(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 5_000)
    with pytest.raises(InputError, match="when unpacked; the limit is 5,000"):
        read_bytes(tmp_path, compress(CSV * 1_000))


@parametrize_compressors
def test_truncated_archive_is_reported(tmp_path, compress):
    with pytest.raises(InputError, match="damaged"):
        read_bytes(tmp_path, compress(CSV)[:-12])


def cancel_after(call_count):
    calls = iter(range(call_count))

    def report_progress(_):
        if next(calls, None) is None:
            raise Cancelled

    return report_progress


def test_decompression_can_be_cancelled(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "CHUNK_BYTES", 100)
    with pytest.raises(Cancelled):
        # Without cancellation, this would reach the truncation and report it.
        read_bytes(tmp_path, gzip.compress(CSV * 1_000)[:-12], progress=cancel_after(3))


def test_zip_documentation_and_system_files_are_skipped(tmp_path):
    members = {"README.txt": "Hello", "t.csv": CSV, "__MACOSX/._t.csv": "\0", "plot.png": "", ".DS_Store": ""}
    table = read_bytes(tmp_path, create_zip(members)).table
    assert (table.row_count, table.notes) == (3, ("Read “t.csv”, the only table among 3 files.",))


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (create_zip({"a.csv": CSV, "b.csv": CSV}), "2 tables: a.csv and b.csv"),
        (create_zip({}), "no table"),
        (gzip.compress(lzma.compress(CSV)), "xz file"),
        (create_zip({"word/document.xml": "", "[Content_Types].xml": ""}), "Word"),
        (create_zip({"Index/Document.iwa": ""}), "Numbers"),
        (capture_bytes(write_tar), "tar archive"),
        (capture_bytes(pl.read_csv(CSV).write_ipc), "Feather"),
        (capture_bytes(pl.read_csv(CSV).write_avro), "Avro"),
        (capture_bytes(lambda output: np.save(output, [1])), "NumPy"),
        (capture_bytes(lambda output: np.savez(output, x=[1])), "NumPy"),
        (pickle.dumps({"x": [1, 2]}), "pickle"),
        (create_database(), "SQLite"),
        (gzip.compress(b"X\n\0\0\0\3\0\4\4\1"), "R data"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x28\xb5\x2f\xfd\0", "Zstandard"),
        (b"%PDF-1.7\n\0", "is a PDF"),
        ("<html><table>".encode("utf-16"), "is an HTML page"),
        (b"[[1, 2],\n[3, 4]]", "is a JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_input_is_named(tmp_path, contents, expected):
    with pytest.raises(InputError, match=expected):
        read_bytes(tmp_path, contents)


@pytest.mark.parametrize("name", ["BZh1", "PAR1", "ORC", "CDF", "MATLAB", "PK", "$FL2", "X"])
def test_column_name_is_not_a_signature(tmp_path, name):
    assert read_bytes(tmp_path, f"{name},y\n1,2\n3,5\n".encode()).table.columns[0].name == name


def test_note_names_an_assumed_encoding(tmp_path):
    text = "größe,y\n1,2\n3,5\n"
    result = read_bytes(tmp_path, text.encode("cp1252"))
    assert "encoding windows-1252" in result.table.notes[0]
    assert not result.has_no_import_issues
    assert read_bytes(
        tmp_path, text.encode("cp1252"), options=ReadOptions(encoding="cp1252")
    ).has_no_import_issues
    assert all(
        read_bytes(tmp_path, text.encode(encoding)).has_no_import_issues
        for encoding in ("utf-8", "utf-16", "utf-32")
    )


def test_unknown_column_error_follows_the_encoding_note(tmp_path, capsys):
    (tmp_path / "t.csv").write_bytes("ύψος,βάρος\n1,2\n3,5\n4,9\n".encode("cp1253"))
    assert main(["fit", str(tmp_path / "t.csv"), "--response", "βάρος"]) == 2
    note, error = capsys.readouterr().err.splitlines()
    assert "--encoding" in note
    assert "no column “βάρος”" in error


WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "dta 114": lambda frame, path: pyreadstat.write_dta(frame, path, version=10),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
    "xpt 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_statistical_file_values(tmp_path, writer):
    days = [date(1970, 1, 3), date(1970, 2, 1), date(1969, 12, 31), date(1970, 1, 1)]
    frame = pd.DataFrame({"DOSE": [np.nan, 1.125, 2.5, 3], "ARM": ["b", "a", "", "b"], "DAY": days})
    WRITERS[writer](frame, tmp_path / "trial")
    result = read_table(tmp_path / "trial")
    dose, arm, day = result.table.columns
    assert_array_equal(dose.values, [np.nan, 1.125, 2.5, 3])
    assert get_texts(arm) == ["b", "a", "", "b"]
    assert (day.kind, day.values.tolist()) == (ColumnKind.DATE, [2, 31, -1, 0])
    assert result.has_no_import_issues


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels(tmp_path, write):
    frame = pd.DataFrame({"party": [3, 1, 2, 4], "kids": [1, 2, 1, 2], "age": [30, 97, 52, 90]})
    labels = {
        "party": {1: "Red", 2: "Other", 3: "Blue", 4: "Other", 5: "Unused"},
        "kids": {1: "0", 2: "3"},
        "age": {90: "90 or older", 97: "Refused"},
    }
    write(frame, tmp_path / "poll", variable_value_labels=labels)
    table = read_table(tmp_path / "poll").table
    party, kids, age = table.columns
    assert (party.kind, get_texts(party)) == (ColumnKind.CATEGORY, ["Blue", "Red", "Other (2)", "Other (4)"])
    assert (kids.kind, kids.levels) == (ColumnKind.CATEGORY, ("0", "3"))
    assert_array_equal(age.values, [30, np.nan, 52, 90])
    assert all(
        text in " ".join(table.notes) for text in ("97 is “Refused”", "90 is “90 or older”", "“party”")
    )
    codes = read_table(
        tmp_path / "poll", ReadOptions(types=(("Party", ColumnKind.NUMBER),))
    ).table.get_column("party")
    assert (codes.kind, codes.values.tolist()) == (ColumnKind.NUMBER, [3, 1, 2, 4])


def test_spss_declared_missing_values(tmp_path):
    frame = pd.DataFrame({"pay": [12.5, -8, 30, 777, -2], "sex": [1, 2, 9, 1, 2], "area": [*"nsxns"]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "poll",
        missing_ranges={"pay": [{"lo": -9, "hi": -1}, 777], "sex": [9], "area": ["x"]},
        variable_value_labels={"sex": {1: "male", 2: "female", 9: "withheld"}},
    )
    table = read_table(tmp_path / "poll").table
    assert_array_equal(table.get_column("pay").values, [12.5, np.nan, 30, np.nan, np.nan])
    assert table.get_column("sex").levels == ("female", "male")
    assert get_texts(table.get_column("area")) == ["n", "s", "", "n", "s"]
    assert "“pay”" in table.notes[0]


def test_stata_extended_missing_values(tmp_path):
    frame = pd.DataFrame({"pay": [12.5, "a", 30.0]})
    pyreadstat.write_dta(frame, tmp_path / "poll", missing_user_values={"pay": ["a"]})
    assert_array_equal(read_table(tmp_path / "poll").table.get_column("pay").values, [12.5, np.nan, 30])


def test_sas_labels_come_from_the_catalog(tmp_path, monkeypatch):
    path = tmp_path / "trial.sas7bdat"
    pyreadstat.write_sas7bdat(pd.DataFrame({"arm": [2.0, 1, 2]}), path, variable_format={"arm": "ARMF"})
    (tmp_path / "formats.sas7bcat").write_bytes(b"truncated")
    assert "formats.sas7bcat, which is damaged" in read_table(path).table.notes[0]
    # pyreadstat cannot write a catalog.
    metadata = SimpleNamespace(value_labels={"ARMF": {1.0: "placebo", 2.0: "drug"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, metadata))
    assert get_texts(read_table(path).table.get_column("arm")) == ["drug", "placebo", "drug"]


def test_statistical_file_is_limited_and_can_be_cancelled(tmp_path, monkeypatch):
    path = tmp_path / "large.sav"
    pyreadstat.write_sav(pd.DataFrame({"x": np.arange(100_000) / 7}), path)
    offsets = []

    def record_offset(file, **arguments):
        try:
            return pyreadstat.read_sav(file, **arguments)
        finally:
            offsets.append(file.tell())

    monkeypatch.setitem(statistical._READERS, Format.SPSS, record_offset)
    with pytest.raises(Cancelled):
        read_table(path, progress=cancel_after(2))
    assert max(offsets) < path.stat().st_size / 2
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="100,000 rows; the limit is 10"):
        read_table(path)


@pytest.mark.parametrize("writer", ["sav", "dta", "sas7bdat", "xpt"])
def test_damaged_statistical_file_gives_a_table_or_a_message(tmp_path, writer):
    WRITERS[writer](pd.DataFrame({"x": [1.5, 3, 4], "g": ["a", "b", "a"]}), tmp_path / "whole")
    contents = (tmp_path / "whole").read_bytes()
    with pytest.raises(InputError, match="damaged"):
        read_bytes(tmp_path, contents[:150])
    random = np.random.default_rng(0)
    for _ in range(25):
        damaged = np.frombuffer(contents, np.uint8).copy()
        damaged[random.integers(32, min(len(damaged), 2_000), 3)] = random.integers(0, 256, 3)
        with suppress(InputError):
            assert read_bytes(tmp_path, damaged.tobytes()).table.row_count > 0


def test_reading_text_imports_no_library_of_another_format(tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV)
    script = (
        "import sys, main, gui.documents.files; main.main(['fit', sys.argv[1]]);"
        "print(sorted({'pyreadstat', 'python_calamine', 'xlrd', 'bs4'} & set(sys.modules)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "t.csv"], capture_output=True, check=True
    )
    assert result.stdout.splitlines()[-1] == b"[]"
