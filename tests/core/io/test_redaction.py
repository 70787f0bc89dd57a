"""A saved file, an autosave and a shared copy contain only visible data, and give the same fits."""

import io
import zipfile
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data.overlay import Overlay, RowSet
from core.data.readers.options import ReadOptions
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.folds import FoldScheme
from core.estimators.methods.method import Method, MethodKind
from core.io.project.autosave import Autosave, AutosaveMetadata
from core.io.project.document import load_document, save_document
from core.io.project.optional_content import OptionalContent
from core.io.project.sharing import build_shared_copy
from core.model.spec import Model
from core.statistics.comparison.model_scores import compare_models
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.analysis import compute_least_squares, get_edited_table, get_or_compute_analysis
from core.workspace.initial_state import (
    ModelOptions,
    create_empty_point_drawing_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.options import RESIDUAL_PLOT_AXIS, SELECTED_TERM
from core.workspace.state import AxisLimits, DataOrigin, DataSource, Parameters, Scene, State
from core.workspace.talk.bundled import TALKS, get_talk_path

ROW_COUNT = 24
SITES = ("east", "lonely", "north", "west")
# Row 1 is the only one at the site “lonely”.
SITE_CODES = np.array([1.0 if row == 1 else (0, 2, 3)[row % 3] for row in range(ROW_COUNT)])
RESPONSES = 1000.5 + np.arange(ROW_COUNT) ** 2 + np.arange(ROW_COUNT) * 7 % 5


@cache
def build_state():
    """Cached, so that the states of one test share their table."""
    rows = np.arange(float(ROW_COUNT))
    columns = (
        Column("patient", rows, ColumnKind.LABEL, tuple(f"Patient {row:02}" for row in range(ROW_COUNT))),
        Column("record_id", 70_000 + rows, is_identifier=True),
        Column("site", SITE_CODES, ColumnKind.CATEGORY, SITES),
        Column("salary", 50_000.25 + rows * 13 % 29),
        Column("dose", 200.125 + rows),
        Column("y", RESPONSES),
    )
    return State(
        DataSource(Table("trial.csv", columns), DataOrigin.FILE, "trial.csv"),
        Model.from_columns("y", ["dose", "site"]),
    )


def dump_members(members):
    """Return all the text and all the cell values in `members`, without using the product's reader."""
    text, values = "", set()
    for name, content in members.items():
        if name.endswith(".parquet"):
            values.update(value for row in pl.read_parquet(io.BytesIO(content)).rows() for value in row)
        else:
            text += content.decode()
    return text + "\n".join(value for value in values if isinstance(value, str)), values


def dump_file(path):
    with zipfile.ZipFile(path) as archive:
        return dump_members({name: archive.read(name) for name in archive.namelist()})


def list_visible_cells(state):
    table = get_edited_table(state)
    rows = np.flatnonzero(~state.overlay.deleted.to_mask(table.row_count))
    return {
        column.name: [(row, column.format_value(column.values[row])) for row in rows]
        for column in table.columns
    }


def list_comparison(state):
    comparison = compare_models(
        compute_least_squares(state), state.pins, get_edited_table(state), FoldScheme(3), on_shared_rows=True
    )
    return [
        (entry.exclusion_reason, entry.fit.terms, str(entry.fit.coefficients), str(entry.error))
        for entry in comparison.scores
    ]


def pin_model(state):
    return changes.with_pinned_fit(state, compute_least_squares(state))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.plumb"


def test_deleted_rows_and_overwritten_cells_are_not_stored(path):
    state = changes.with_edited_cells(build_state(), 1, {"salary": 123.75, "patient": "Typed then deleted"})
    state = changes.with_edited_cells(
        changes.with_rows_deleted(state, [1]), 2, {"y": 5.0, "patient": "Anonymous"}
    )
    save_document(state, path)
    text, values = dump_file(path)
    assert not {RESPONSES[1], RESPONSES[2], 201.125, 70_001, 123.75} & values and RESPONSES[3] in values
    assert not [word for word in ("Patient 01", "Patient 02", "lonely", "Typed") if word in text]
    assert list_visible_cells(load_document(path)) == list_visible_cells(state)
    assert (
        compute_least_squares(load_document(path)).exact_coefficients
        == compute_least_squares(state).exact_coefficients
    )


@pytest.mark.parametrize(
    "quantity", ["salary", "salary² | others", "β₁  log(salary)", "site: lonely | others"]
)
def test_axis_limits_name_no_dropped_column_or_deleted_level(path, quantity):
    kept = {"plane": (AxisLimits("x", "dose", (201.0, 205.0)), AxisLimits("y", "Residual", None, True))}
    limits = kept | {"added-variable": (AxisLimits("x", quantity, (50_003.5, 50_009.5)),)}
    state = changes.with_rows_deleted(build_state(), [1]).with_display(axis_limits=limits)
    save_document(build_shared_copy(replace(state, scenes=(Scene(state),))).state, path)
    assert not [word for word in ("salary", "lonely", "50003.5") if word in dump_file(path)[0]]
    assert load_document(path).display.axis_limits == kept


def test_a_deleted_drawn_point_is_not_stored(path):
    state = changes.with_appended_rows(
        create_empty_point_drawing_state(), [{"x": x, "y": x + 0.5} for x in (10.0, 20.0, 30.0)]
    )
    save_document(changes.with_rows_deleted(state, [1]), path)
    assert dump_file(path)[1] & {10.5, 20.0, 20.5} == {10.5}


def test_an_autosave_does_not_keep_deleted_rows(tmp_path):
    autosave = Autosave(tmp_path / "draft")
    autosave.write_state(build_state(), AutosaveMetadata())
    autosave.write_state(changes.with_rows_deleted(build_state(), [1]), AutosaveMetadata())
    text, values = dump_members({file.name: file.read_bytes() for file in autosave.directory.iterdir()})
    assert RESPONSES[1] not in values and "Patient 01" not in text and "Patient 02" in text
    autosave.delete_saved_files()
    assert not list(autosave.directory.glob("*.parquet"))
    autosave.write_state(build_state(), AutosaveMetadata())
    assert list_visible_cells(autosave.read_state()) == list_visible_cells(build_state())


def test_reading_messages_do_not_quote_a_deleted_cell(tmp_path, path):
    table_path = tmp_path / "table.csv"
    table_path.write_text("a,b,x,y\n1,1,1,2\nsecret,private,2,3\n3,3,3,7\n4,4,4,8\n5,5,5,9\n")
    reading = read_table_file(table_path, ReadOptions(types=(("a", ColumnKind.NUMBER),)))
    state = create_state_from_table(reading, table_path, ModelOptions("y", ("x",)))
    save_document(state, path)
    assert "secret" in dump_file(path)[0] and "private" in dump_file(path)[0]
    save_document(changes.with_rows_deleted(state, [1]), path)
    assert "secret" not in dump_file(path)[0] and "private" not in dump_file(path)[0]
    with pytest.raises(InputError, match="“b” could not be read"):
        compute_least_squares(replace(load_document(path), model=Model.from_columns("y", ["b"])))


def test_term_names_do_not_name_a_deleted_level(path):
    terms = ("site[lonely]", "dose:site[lonely]", "salary[50013.25]", "site[west]")
    state = replace(
        build_state(), guess=Parameters(dict.fromkeys(terms, Fraction(1)), 1.0), locks=frozenset(terms)
    )
    state = changes.with_rows_deleted(state.with_option(SELECTED_TERM, "site[lonely]"), [1])
    save_document(replace(state, scenes=(Scene(state, sliders=terms),)), path)
    assert "lonely" not in dump_file(path)[0] and "50013" not in dump_file(path)[0]
    assert load_document(path).locks == {"site[west]"} and load_document(path).scenes[0].sliders == (
        "site[west]",
    )


@pytest.mark.parametrize("level", ["east", "west", "typed"])
def test_a_fixed_level_stays_the_same_level(path, level):
    state = changes.with_edited_cells(
        changes.with_edited_cells(build_state(), 1, {"site": "gone"}), 5, {"site": "typed"}
    )
    code = list(get_edited_table(state).get_column("site").levels).index(level)
    save_document(
        changes.with_rows_deleted(state, [1]).with_display(fixed_predictor_values={"site": float(code)}), path
    )
    loaded = load_document(path)
    assert (
        get_edited_table(loaded)
        .get_column("site")
        .format_value(loaded.display.fixed_predictor_values["site"])
        == level
    )


def test_a_scene_keeps_its_rows_and_a_pin_only_its_own_columns(path):
    state = changes.with_rows_deleted(pin_model(build_state()), [1, 2])
    save_document(replace(state, scenes=(Scene(changes.with_rows_deleted(build_state(), [1])),)), path)
    text, values = dump_file(path)
    assert "Patient 02" in text and "Patient 01" not in text
    assert RESPONSES[1] in values and 70_001 not in values
    save_document(replace(load_document(path), pins=()), path)
    assert RESPONSES[1] not in dump_file(path)[1] and "lonely" not in dump_file(path)[0]


def test_sampled_points_and_folds_do_not_change(path):
    rng = np.random.default_rng(0)
    columns = tuple(Column(name, rng.normal(size=30_000)) for name in "xzy")
    state = State(
        DataSource(Table("large", columns), DataOrigin.PASTED, "large"), Model.from_columns("y", ["x", "z"])
    )
    cells = tuple((row, "y", 0.5) for row in range(5000, 0, -2))
    overlay = Overlay(cells, deleted=RowSet.from_mask(rng.random(30_000) < 0.05))
    state = replace(state, overlay=overlay, method=Method(MethodKind.RIDGE))
    save_document(state, path)
    actual, expected = get_or_compute_analysis(load_document(path)), get_or_compute_analysis(state)
    assert np.array_equal(actual.plotted_point_table_rows, expected.plotted_point_table_rows)
    assert np.array_equal(actual.histogram_sample.block, expected.histogram_sample.block)
    assert actual.result.exact_coefficients == expected.result.exact_coefficients


row_indices = st.integers(0, 5)
operations = st.one_of(
    st.tuples(st.sampled_from(["delete", "exclude", "edit", "rename"]), row_indices),
    st.tuples(st.sampled_from(["lonely", "west", "typed", "other"]), row_indices),
    st.tuples(st.sampled_from(["pin", "scene", "add", "revert"]), st.just(0)),
)


def apply_operations(steps):
    state = build_state()
    for index, (operation, row) in enumerate(steps):
        match operation:
            case "delete":
                state = changes.with_rows_deleted(state, [row])
            case "exclude":
                state = changes.with_rows_excluded(state, [row])
            case "edit":
                state = changes.with_edited_cells(state, row, {"y": 9000.5 + index})
            case "rename":
                state = changes.with_edited_cells(state, row, {"patient": f"Renamed {index:02}"})
            case "add":
                state = changes.with_appended_rows(
                    state, [{"dose": 210.0, "y": 9000.5 + index, "site": "added"}]
                )
            case "pin":
                state = pin_model(replace(state, pins=state.pins[-2:]))
            case "scene":
                state = replace(state, scenes=(*state.scenes, Scene(replace(state, scenes=()))))
            case "revert":
                state = replace(state, overlay=Overlay())
            case level:
                state = changes.with_edited_cells(state, row, {"site": level})
    return state


def list_states(state):
    return [state, *(scene.state for scene in state.scenes)]


def assert_only_visible_values_are_stored(path):
    visible = set()
    for state in list_states(load_document(path)):
        visible.update(text for cells in list_visible_cells(state).values() for _, text in cells)
        columns = (column for pin in state.pins for column in pin.fit.design.columns.values())
        visible.update(column.format_value(value) for column in columns for value in column.values)
    stored = {str(value) for value in dump_file(path)[1] if isinstance(value, str) or (value or 0) % 1 > 0}
    assert stored - {"y", "dose", "site", "patient"} <= visible


@settings(max_examples=60, derandomize=True)
@given(st.lists(operations, min_size=3, max_size=12))
def test_any_edits_store_only_visible_values_and_reopen_the_same(tmp_path_factory, steps):
    path, state = tmp_path_factory.getbasetemp() / "edited.plumb", apply_operations(steps)
    save_document(state, path)
    assert_only_visible_values_are_stored(path)
    for actual, expected in zip(list_states(load_document(path)), list_states(state), strict=True):
        assert list_visible_cells(actual) == list_visible_cells(expected)
        assert list_comparison(actual) == list_comparison(expected)


@settings(max_examples=40, derandomize=True)
@given(st.lists(operations, min_size=3, max_size=12), st.sets(st.sampled_from(OptionalContent)))
def test_any_shared_copy_gives_the_same_fits(tmp_path_factory, steps, keep):
    path, state = tmp_path_factory.getbasetemp() / "shared.plumb", apply_operations(steps)
    save_document(build_shared_copy(state, keep).state, path)
    assert_only_visible_values_are_stored(path)
    for actual, expected in zip(list_states(load_document(path)), list_states(state), strict=True):
        assert list_comparison(actual) == list_comparison(expected)


def test_a_shared_copy_keeps_and_lists_what_scenes_and_pins_need():
    state = pin_model(
        replace(changes.with_rows_excluded(build_state(), [4, 5]), model=Model.from_columns("y", ["salary"]))
    )
    scene_state = changes.with_rows_excluded(build_state(), [3, 5]).with_option(
        RESIDUAL_PLOT_AXIS, "column:record_id"
    )
    state = changes.with_rows_deleted(changes.with_rows_excluded(state, [3]), [0])
    copy = build_shared_copy(
        replace(state, model=Model.from_columns("y", ["dose"]), scenes=(Scene(scene_state),))
    )
    assert copy.kept == (
        "trial.csv: row label column “record_id”",
        "trial.csv: columns “site”, “salary”, “dose” and “y”",
        "Pin A: y ~ salary, with the earlier values of 1 row since deleted or changed",
        "trial.csv: 2 excluded rows, which a scene, a pin or the model uses",
        "1 scene, with titles and captions",
    )
    assert copy.dropped == ("trial.csv: row label column “patient”", "trial.csv: 1 excluded row")


@pytest.mark.parametrize("name", TALKS)
def test_a_shared_talk_keeps_every_fit_and_choice(path, name):
    talk = load_document(get_talk_path(name))
    save_document(build_shared_copy(talk).state, path)
    for actual, expected in zip(load_document(path).scenes, talk.scenes, strict=True):
        assert (actual.sliders, actual.state.guess) == (expected.sliders, expected.state.guess)
        assert actual.state.display == expected.state.display and not actual.notes
        assert (
            compute_least_squares(actual.state).exact_coefficients
            == compute_least_squares(expected.state).exact_coefficients
        )
