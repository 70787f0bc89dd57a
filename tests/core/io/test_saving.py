import dataclasses
import errno
import json
import os
import random
import stat
import subprocess
import sys
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data import generator
from core.data.generator import GeneratorParameters, generate_table
from core.data.overlay import Overlay, RowSet
from core.data.readers.options import ReadOptions
from core.data.table import Column, ColumnKind, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import NOISE_FAMILIES, Noise
from core.estimators.fit.ols import refit_with_fixed_coefficients
from core.estimators.fit.result import Fit
from core.estimators.methods.method import Method, MethodKind
from core.io.project import document, packing, parquet_members
from core.io.project.atomic import open_for_atomic_write
from core.io.project.autosave import Autosave, AutosaveMetadata
from core.io.project.document import load_document, save_document
from core.io.project.table_filter import remove_messages_quoting_cells
from core.model.expression import BinaryOperation, ColumnReference, Constant, FunctionCall
from core.model.spec import Model
from core.model.terms import Factor, GaussianRbf, Polynomial, Spline
from core.util.errors import Cancelled, InputError
from core.workspace import changes
from core.workspace.analysis import compute_least_squares, get_edited_table
from core.workspace.initial_state import (
    create_empty_point_drawing_state,
    create_example_state,
    create_state_from_table,
    read_table_file,
)
from core.workspace.snapshot import build_snapshot
from core.workspace.state import (
    Camera,
    Cue,
    DataOrigin,
    DataSource,
    Display,
    Footer,
    Parameters,
    PinnedModel,
    ResidualStyle,
    Scene,
    State,
)
from tests.samples import format_1, format_2

ROOT = Path(__file__).parents[3]
SAMPLE = ROOT / "tests" / "samples" / "format-1.plumb"
# x1 and y, as they were generated when the sample was saved.
FIRST_ROW = [0.10530609131149449, -0.2045658388518784]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="it needs links, modes or resource limits")


def to_comparable(value):
    """Return the full content of `value` in a form that supports ==, independently of the saved format."""
    if isinstance(value, Fit):
        design = value.design
        inputs = (
            design.model,
            design.columns,
            design.table_rows,
            design.omitted_counts,
            value.fixed_coefficients,
        )
        results = value.terms, value.exact_coefficients, value.residual_norm, value.dependent
        return to_comparable((inputs, results, design.build_weighted_xy_block(slice(None))))
    if dataclasses.is_dataclass(value) and not isinstance(value, Sequence):
        return type(value), {f.name: to_comparable(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, np.ndarray):
        return value.shape, (np.where(np.isnan(value), np.nan, value)).tobytes()
    if isinstance(value, Mapping):
        return {key: to_comparable(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [to_comparable(item) for item in value]
    return (isinstance(value, bool), value) if value == value else None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "work.plumb"


def build_table_state(row_count, seed=0):
    x, y = np.random.default_rng(seed).normal(size=(2, row_count))
    table = Table("large", (Column("x", x), Column("y", y)))
    return State(DataSource(table, DataOrigin.PASTED, f"Seed {seed}"), Model.from_columns("y", ["x"]))


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_edited_sample(path, key_path, value):
    """Write the sample to `path` with `value` at `key_path` in its JSON, and return `path`."""
    files = read_members(SAMPLE)
    node = body = json.loads(files["document.json"])
    for key in key_path[:-1]:
        node = node[key]
    node[key_path[-1]] = value
    return write_archive(path, files | {"document.json": json.dumps(body)})


short_texts = st.text(max_size=6)
finite_floats = st.floats(allow_nan=False, allow_infinity=False)
proportions = st.floats(0, 1)
row_sets = st.lists(st.integers(0, 11), max_size=3).map(RowSet().with_rows_added_or_removed)
parameter_sets = st.builds(
    Parameters,
    st.dictionaries(short_texts, st.fractions(), max_size=3),
    st.floats(1e-300, 1e300),
    st.booleans(),
)
expressions = st.recursive(
    st.builds(ColumnReference, st.sampled_from(["x", "y"])),
    lambda inner: (
        st.builds(FunctionCall, st.sampled_from(["log", "-", "abs"]), inner)
        | st.builds(
            BinaryOperation, st.sampled_from("+-*/^"), inner, inner | st.builds(Constant, finite_floats)
        )
    ),
    max_leaves=3,
)
variables = st.one_of(
    st.builds(Polynomial, expressions, st.integers(1, 20)),
    st.builds(Spline, expressions, st.integers(3, 9), st.integers(1, 3)),
    st.builds(GaussianRbf, expressions, st.integers(2, 9)),
    st.builds(Factor, st.just(ColumnReference("x")), st.none() | short_texts),
)


def build_tuple_strategy(elements, max_size=2, min_size=0):
    return st.lists(elements, min_size=min_size, max_size=max_size).map(tuple)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    levels = draw(build_tuple_strategy(short_texts, 4, 1))
    codes = np.where(rng.random(20) < 0.2, np.nan, rng.integers(0, len(levels), 20))
    arbitrary_values = np.resize(draw(st.lists(st.floats(), min_size=1, max_size=4)), 20)
    columns = (
        Column("x", rng.normal(size=20), unit=draw(short_texts)),
        Column("y", np.where(rng.random(20) < 0.1, np.nan, rng.normal(size=20))),
        Column("text", codes, draw(st.sampled_from([ColumnKind.CATEGORY, ColumnKind.LABEL])), levels),
        Column(
            "any",
            arbitrary_values,
            draw(st.sampled_from([ColumnKind.NUMBER, ColumnKind.DATE])),
            (),
            "",
            True,
            draw(short_texts),
        ),
    )
    return Table(draw(short_texts), columns, draw(build_tuple_strategy(short_texts)))


generator_parameter_sets = st.builds(
    GeneratorParameters,
    st.integers(20, 30),
    st.floats(-9, 9),
    st.tuples(st.floats(-9, 9)),
    seed=st.integers(0, 2**70),
    heteroscedasticity=st.sampled_from([0, 0.5]),
)
displays = st.builds(
    Display,
    **dict.fromkeys(
        ("best_fit", "truth", "density_curves", "stems", "plane_is_line", "table", "editing"), st.booleans()
    ),
    residuals=st.sampled_from(ResidualStyle),
    bin_count=st.none() | st.integers(5, 99),
    plane_predictors=build_tuple_strategy(short_texts),
    fixed_predictor_values=st.dictionaries(short_texts, finite_floats, max_size=2),
    slice_fraction=st.none() | proportions,
    cameras=st.dictionaries(
        short_texts, st.builds(Camera, finite_floats, st.floats(0, 90), st.floats(0.5, 2)), max_size=2
    ),
    options=st.dictionaries(
        short_texts, short_texts | finite_floats | st.booleans() | st.integers(0, 99), max_size=3
    ),
    selection=row_sets,
)


@st.composite
def states(draw, data):
    options = ReadOptions(
        draw(st.none() | short_texts),
        types=draw(build_tuple_strategy(st.tuples(short_texts, st.sampled_from(ColumnKind)))),
    )
    source = DataSource(
        data, draw(st.sampled_from(DataOrigin)), draw(short_texts), draw(short_texts), None, options
    )
    cell = st.tuples(st.integers(0, 5), st.just("y"), st.floats(-9, 9) | st.just(np.nan))
    if isinstance(data, Table):
        cell |= st.tuples(st.integers(0, 5), st.just("text"), short_texts)
    overlay = Overlay(
        draw(build_tuple_strategy(cell)), draw(st.integers(0, 2)), draw(row_sets), draw(row_sets)
    )
    basis = draw(
        st.sampled_from(
            [
                Polynomial(ColumnReference("x"), 2),
                Spline(ColumnReference("x"), 4),
                GaussianRbf(ColumnReference("x"), 3),
            ]
        )
    )
    fit = compute_least_squares(State(source, Model(ColumnReference("y"), ((basis,),)), overlay))
    fits = st.sampled_from([fit, refit_with_fixed_coefficients(fit, {fit.terms[1]: Fraction(1, 7)})])
    return State(
        replace(source, initial_guess=draw(st.none() | parameter_sets)),
        draw(
            st.builds(
                Model,
                expressions,
                build_tuple_strategy(build_tuple_strategy(variables, 2, 1)),
                st.booleans(),
                st.none() | expressions,
            )
        ),
        overlay,
        draw(st.none() | parameter_sets),
        draw(st.frozensets(short_texts, max_size=3)),
        draw(st.booleans()),
        draw(
            st.builds(
                CovarianceOptions,
                st.sampled_from(CovarianceKind),
                st.none() | st.integers(0, 9),
                st.just("x"),
            )
        ),
        draw(st.builds(Noise, st.sampled_from(list(NOISE_FAMILIES)), st.floats(1, 99))),
        draw(st.builds(Method, st.sampled_from(MethodKind), st.none() | st.integers(0, 9))),
        draw(build_tuple_strategy(st.builds(PinnedModel, st.sampled_from("ABC"), fits))),
        draw(displays),
        draw(st.none() | tables()),
    )


@st.composite
def talks(draw):
    state_strategy = st.sampled_from([draw(tables()), draw(generator_parameter_sets)]).flatmap(states)
    cues, booleans = build_tuple_strategy(st.sampled_from(Cue)), st.booleans()
    scene = st.builds(
        Scene,
        state_strategy,
        short_texts,
        short_texts,
        short_texts,
        build_tuple_strategy(short_texts),
        build_tuple_strategy(short_texts),
        cues,
        st.sampled_from(Footer),
        booleans,
        booleans,
    )
    return replace(draw(state_strategy), scenes=draw(build_tuple_strategy(scene)))


def resolve_cells(state):
    """Replace the source table by its visible cells, and each edit by its position. Saving omits the rest."""
    table, overlay = get_edited_table(state), state.overlay
    is_visible = ~overlay.deleted.to_mask(table.row_count)
    columns = tuple(
        replace(column, values=column.values[is_visible])
        if column.is_numeric
        else replace(column, values=list(map(column.format_value, column.values[is_visible])), levels=())
        for column in table.columns
    )
    table = replace(table, columns=columns)
    if overlay.cells or overlay.deleted:
        table = remove_messages_quoting_cells(table)
    return replace(
        state,
        source=replace(state.source, data=(state.generator_parameters, table)),
        overlay=replace(overlay, cells=[cell[:2] for cell in overlay.cells]),
        scenes=[replace(scene, state=resolve_cells(scene.state)) for scene in state.scenes],
    )


@given(talks())
def test_any_state_opens_as_it_was_saved_and_saves_to_the_same_bytes(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "any.plumb"
    save_document(state, path)
    loaded, first_bytes = load_document(path), path.read_bytes()
    assert to_comparable(resolve_cells(loaded)) == to_comparable(resolve_cells(state))
    save_document(state, path)
    assert path.read_bytes() == first_bytes


def test_the_format_1_sample_loads_completely():
    loaded, expected = load_document(SAMPLE), format_1.build_state()
    assert [pin.name for pin in loaded.pins] == ["A", "B", "C"]
    for pin, original in zip(loaded.pins, expected.pins, strict=True):
        assert pin.fit.coefficients == pytest.approx(original.fit.coefficients, rel=1e-9, nan_ok=True)
    assert to_comparable(loaded) == to_comparable(expected)


def test_the_format_1_sample_gives_the_expected_fits():
    loaded, dose, yields = load_document(SAMPLE), format_1.DOSE, format_1.YIELD
    linear_fit, curved_fit, constrained_fit = (pin.fit for pin in loaded.pins)
    assert linear_fit.coefficients == pytest.approx(np.polyfit(dose, yields, 1)[::-1], rel=1e-12)
    assert constrained_fit.coefficients == pytest.approx(
        [np.delete(yields - dose / 3, 3).mean(), 1 / 3], rel=1e-12
    )
    assert curved_fit.n == 18 and build_snapshot(loaded).least_squares.n == 18
    assert loaded.guess.coefficients["soil[clay]"] - Fraction(1, 3) == Fraction(1, 3 * 10**40)
    generated = get_edited_table(loaded.scenes[2].state)
    assert [generated.get_column(name).values[0] for name in ("x1", "y")] == pytest.approx(
        FIRST_ROW, rel=1e-12
    )


def test_format_2_is_written_and_round_trips(path):
    save_document(format_2.build_state(), path)
    assert json.loads(read_members(path)["format.json"]) == {"plumbline": 2}
    assert to_comparable(load_document(path)) == to_comparable(format_2.build_state())


def test_every_field_of_a_state_is_in_the_sample(path):
    """A new field fails here until the format stores it and tests/samples/format_2.py sets it."""
    non_default_fields, visited_fields = {(DataSource, "path"), (GeneratorParameters, "saved_sample")}, set()
    # Never stored: they are values of cells, which may be deleted, and the table already reflects them.
    non_default_fields |= {(ReadOptions, "missing"), (ReadOptions, "not_missing")}
    # Set only on the tables that are computed from a state: by its overlay, and by its model's lags.
    non_default_fields |= {(Table, "is_deleted"), (Column, "source_columns")}

    def visit_fields(value):
        if isinstance(value, tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                visit_fields(item)
        elif dataclasses.is_dataclass(value) and not isinstance(value, Fit):
            for field in dataclasses.fields(value):
                field_value, factory = getattr(value, field.name), field.default_factory
                visited_fields.add((type(value), field.name))
                if to_comparable(field_value) != to_comparable(
                    factory() if callable(factory) else field.default
                ):
                    non_default_fields.add((type(value), field.name))
                visit_fields(field_value)

    save_document(format_2.build_state(), path)
    visit_fields(load_document(path))
    assert len(visited_fields) > 90 and visited_fields - non_default_fields == set()


def test_scenes_and_pins_share_one_table_in_the_file_and_after_it(path):
    state = changes.with_rows_excluded(build_table_state(50_000), [3])
    save_document(state, path)
    base_size = path.stat().st_size
    state = changes.with_pinned_fit(state, compute_least_squares(state))
    save_document(replace(state, scenes=(Scene(state),) * 5), path)
    loaded = load_document(path)
    assert path.stat().st_size < 1.01 * base_size
    assert all(scene.state.source.data is loaded.source.data for scene in loaded.scenes)
    assert all(scene.state.pins == loaded.pins for scene in loaded.scenes)


def test_long_tables_edits_and_row_sets_are_chunked(path):
    row_count = 1_100_000
    state, rng = build_table_state(row_count), np.random.default_rng(1)
    labels = Column(
        "id", np.arange(row_count, dtype=float), ColumnKind.LABEL, tuple(map(str, range(row_count)))
    )
    table = replace(state.source.data, columns=(*state.source.data.columns, labels))
    cells = tuple((row, "y", row / 2) for row in range(0, row_count, 10))
    overlay = Overlay(cells, 0, *(RowSet.from_mask(rng.random(row_count) < 0.3) for _ in range(2)))
    save_document(replace(state, source=replace(state.source, data=table), overlay=overlay), path)
    loaded = load_document(path)
    assert replace(loaded.overlay, cells=cells) == overlay and len(read_members(path)["document.json"]) < 5000
    is_visible = ~overlay.deleted.to_mask(row_count)
    actual, expected = get_edited_table(loaded).columns, overlay.apply_edits_to_table(table).columns
    for index in (0, 1):
        assert np.array_equal(
            actual[index].values, np.where(is_visible, expected[index].values, np.nan), equal_nan=True
        )
    actual_labels = actual[2].levels.cells.gather(actual[2].values[is_visible].astype(int))
    assert actual_labels.to_list() == list(map(str, np.flatnonzero(is_visible)))


@pytest.mark.parametrize(
    "state",
    [
        changes.with_appended_rows(create_empty_point_drawing_state(), [{"x": 1.0, "y": 2.0}]),
        replace(
            create_empty_point_drawing_state(), guess=Parameters({"x": Fraction(7**9000, 2**30_000)}, 1.0)
        ),
        replace(
            create_empty_point_drawing_state(),
            source=replace(create_empty_point_drawing_state().source, title="caf\udce9.csv"),
        ),
        create_empty_point_drawing_state().with_display(
            fixed_predictor_values={"x": np.float64(2)}, bin_count=np.int64(9), options={"on": np.True_}
        ),
    ],
    ids=["a drawing", "a long fraction", "a name that is not text", "numpy's scalars"],
)
def test_edge_case_states_round_trip(path, state):
    save_document(state, path)
    loaded = load_document(path)
    assert to_comparable(replace(loaded, display=state.display)) == to_comparable(state)
    assert loaded.display == state.display


def test_the_file_neither_needs_nor_stores_the_source_path(tmp_path, path):
    original = tmp_path / "private directory" / "t.csv"
    original.parent.mkdir()
    original.write_text("x,y\n1,2\n2,3\n3,7\n")
    save_document(create_state_from_table(read_table_file(original), original), path)
    original.unlink()
    assert not any(b"private directory" in content for content in read_members(path).values())
    assert load_document(path).source.path is None and compute_least_squares(
        load_document(path)
    ).coefficients == pytest.approx([-1, 2.5])


def test_generated_rows_stay_the_same_when_numpy_draws_others(path, monkeypatch):
    state = create_example_state("textbook")
    rows = generate_table(state.generator_parameters)
    save_document(state, path)
    assert load_document(path).generator_parameters == state.generator_parameters
    monkeypatch.setattr(generator, "_get_draws", lambda seed, rows: generator._RandomDraws(seed + 1, rows))
    assert to_comparable(generate_table(state.generator_parameters)) != to_comparable(rows)
    save_document(load_document(path), path)
    assert to_comparable(get_edited_table(load_document(path))) == to_comparable(rows)
    assert replace(load_document(path).generator_parameters, saved_sample=None) == state.generator_parameters


@pytest.mark.parametrize(
    ("key_path", "value", "message"),
    [
        (("state", "noise", "kind"), "cauchy", "cauchy.*state.noise.kind"),
        (("state", "colour"), 1, "unknown field `colour`"),
        (("state", "model", "outcome", "apply"), "__import__", "“__import__”, which is not a function"),
        (("state", "model", "outcome"), "harvest", "no column “harvest”"),
        (("state", "guess", "coefficients", "x"), "1e999999999", "guess.coefficients"),
        (("state", "edits", "added"), 0, "outside the table"),
        (("state", "edits", "added"), 10**12, "the limit is"),
        (("state", "source", "table"), 9, "no table 9"),
        (("tables", 0, "rows"), 10**9, "1,000,000,000 rows; the limit is"),
        (("tables", 0, "rows"), 5, "unexpected row count or schema"),
        (("tables", 0, "values"), ["../../x.parquet"], "tables.0..values"),
        (("tables", 0, "values"), ["x.parquet"], "it has no x.parquet"),
    ],
)
def test_an_invalid_json_value_is_reported(path, key_path, value, message):
    with pytest.raises(InputError, match=f"work.plumb.*{message}"):
        load_document(write_edited_sample(path, key_path, value))


def list_key_paths(node, key_path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [
        descendant_path
        for key, child in children
        for descendant_path in ((*key_path, key), *list_key_paths(child, (*key_path, key)))
    ]


@settings(max_examples=300)
@given(st.data())
def test_any_json_edit_loads_or_raises_input_error(tmp_path_factory, data):
    key_path = data.draw(st.sampled_from(list_key_paths(json.loads(read_members(SAMPLE)["document.json"]))))
    value = data.draw(
        st.sampled_from([None, 0, 1, -1, 7, 1e308, 10**30, np.nan, "", "soil", [], {}, True, False])
    )
    try:
        loaded = load_document(
            write_edited_sample(tmp_path_factory.getbasetemp() / "edited.plumb", key_path, value)
        )
    except InputError as error:
        assert "edited.plumb" in str(error)
    else:
        assert isinstance(loaded, State)


def test_generator_parameters_that_would_overflow_are_rejected(path):
    with pytest.raises(InputError, match="too large"):
        load_document(
            write_edited_sample(path, ("scenes", 2, "state", "source", "recipe", "slopes", 0), 1e308)
        )


def test_corrupt_bytes_are_rejected_or_harmless(path):
    sample_bytes, expected, rng = SAMPLE.read_bytes(), to_comparable(load_document(SAMPLE)), random.Random(0)
    for _ in range(150):
        offset = rng.randrange(len(sample_bytes))
        path.write_bytes(
            sample_bytes[:offset]
            + rng.choice([b"", bytes([sample_bytes[offset] ^ 255]) + sample_bytes[offset + 1 :]])
        )
        try:
            assert to_comparable(load_document(path)) == expected
        except InputError as error:
            assert "work.plumb" in str(error)


def test_other_files_are_rejected(path):
    with pytest.raises(InputError, match="no such file"):
        load_document(path)
    with pytest.raises(InputError, match="directory"):
        load_document(path.parent)
    with pytest.raises(InputError, match="newer Plumbline saved it, in format 3"):
        load_document(write_archive(path, {"format.json": '{"plumbline": 3, "more": []}'}))
    with pytest.raises(InputError, match="not saved by Plumbline"):
        load_document(write_archive(path, {"mimetype": "text"}))
    with pytest.raises(InputError, match="not a Parquet file"):
        load_document(
            write_archive(
                path, {n: b"PAR1" if "parquet" in n else c for n, c in read_members(SAMPLE).items()}
            )
        )


def test_an_oversized_archive_is_rejected_before_decompression(path, monkeypatch):
    monkeypatch.setattr(document, "MAX_JSON_BYTES", 100_000)
    with pytest.raises(InputError, match="200,000 bytes; the limit is 100,000"):
        load_document(write_archive(path, read_members(SAMPLE) | {"document.json": " " * 200_000}))
    monkeypatch.setattr(document, "MAX_TOTAL_BYTES", 150_000)
    with pytest.raises(InputError, match="Unpacked, it has"):
        load_document(path)


def test_cancelling_at_any_point_leaves_the_old_file(path):
    save_document(create_example_state("cars"), path)
    original_bytes, state, progress_values = path.read_bytes(), format_1.build_state(), []
    save_document(state, path.with_name("other.plumb"), progress_values.append)
    assert progress_values == sorted(progress_values) and progress_values[-1] == 1
    for call_count in range(len(progress_values)):
        remaining_calls = iter(range(call_count))

        def report_progress(fraction, remaining_calls=remaining_calls):
            if next(remaining_calls, None) is None:
                raise Cancelled

        with pytest.raises(Cancelled):
            save_document(state, path, report_progress)
        assert path.read_bytes() == original_bytes and len(list(path.parent.iterdir())) == 2


SAVE_LOOP_SCRIPT = """
import itertools, sys
from pathlib import Path
from core.io.project.document import load_document, save_document
from core.io.project.autosave import Autosave, AutosaveMetadata
directory = Path(sys.argv[1])
states, draft = [load_document(directory / f"{seed}.plumb") for seed in (0, 1)], Autosave(directory / "draft")
for turn, state in enumerate(itertools.cycle(states)):
    save_document(state, directory / "work.plumb")
    draft.write_state(state, AutosaveMetadata())
    if not turn:
        print(flush=True)
"""


def test_a_kill_at_any_point_leaves_a_complete_file(tmp_path, path):
    states, rng = [build_table_state(200_000, seed) for seed in (0, 1)], random.Random(0)
    for seed, state in enumerate(states):
        save_document(state, tmp_path / f"{seed}.plumb")
    complete_contents = [(tmp_path / f"{seed}.plumb").read_bytes() for seed in (0, 1)]
    for iteration in range(10):
        command = [sys.executable, "-c", SAVE_LOOP_SCRIPT, tmp_path]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            time.sleep(rng.uniform(0, 0.15))
            temporary_paths = set(tmp_path.glob(".*.part"))
            # On odd iterations, wait until a write is in progress.
            while (
                iteration % 2 and process.poll() is None and set(tmp_path.glob(".*.part")) <= temporary_paths
            ):
                time.sleep(0.001)
            process.kill()
        assert path.read_bytes() in complete_contents
        assert to_comparable(Autosave(tmp_path / "draft").read_state()) in map(to_comparable, states)
    assert list(tmp_path.glob(".*.part"))


@requires_posix
def test_a_truncated_write_leaves_the_old_file(tmp_path, path):
    import resource

    save_document(create_example_state("cars"), path)
    original_bytes, original_limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, original_limits[1]))
    try:
        with pytest.raises(InputError, match="could not be written: file too large"):
            save_document(build_table_state(50_000), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert path.read_bytes() == original_bytes and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("owner", "name"), [(os, "fsync"), (zipfile.ZipFile, "writestr"), (Path, "replace")])
def test_a_full_disk_leaves_the_old_file(tmp_path, path, monkeypatch, owner, name):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save_document(create_example_state("cars"), path)
    original_bytes = path.read_bytes()
    monkeypatch.setattr(owner, name, raise_disk_full)
    with pytest.raises(InputError, match="the disk is full"):
        save_document(build_table_state(100), path)
    assert path.read_bytes() == original_bytes and list(tmp_path.iterdir()) == [path]


@requires_posix
def test_an_atomic_write_keeps_the_mode_and_follows_a_link(tmp_path, path):
    path.write_text("old")
    path.chmod(0o640)
    link = tmp_path / "link"
    link.symlink_to(path)
    with open_for_atomic_write(link) as file:
        file.write(b"new")
        assert path.read_text(encoding="utf-8") == "old"
    assert (
        link.is_symlink()
        and path.read_text(encoding="utf-8") == "new"
        and stat.S_IMODE(path.stat().st_mode) == 0o640
    )


@pytest.mark.parametrize(
    ("name", "message"), [(".", "it is a directory"), ("no/such", "directory does not exist")]
)
def test_an_atomic_write_reports_an_invalid_target(tmp_path, name, message):
    with pytest.raises(InputError, match=message), open_for_atomic_write(tmp_path / name):
        pass


def test_an_autosave_packs_only_the_changed_block_and_deletes_unused_members(tmp_path, monkeypatch):
    row_counts, pack = [], parquet_members.write_table_and_build_record
    monkeypatch.setattr(packing, "_BLOCK_CELLS", 2002)
    monkeypatch.setattr(
        parquet_members,
        "write_table_and_build_record",
        lambda table, *arguments: row_counts.append(table.row_count) or pack(table, *arguments),
    )
    autosave, state = Autosave(tmp_path / "draft"), build_table_state(3003)
    for row in (1500, 1501, 1501, 3002):
        state = changes.with_edited_cells(state, row, {"y": float(len(row_counts))})
        autosave.write_state(state, AutosaveMetadata(b"Title"))
    assert sum(row_counts) == 3003 + 2 * 1001 and len(list(autosave.directory.glob("*.parquet"))) == 4
    assert np.flatnonzero(np.isnan(autosave.read_state().source.data.get_column("y").values)).tolist() == [
        1500,
        1501,
        3002,
    ]
    assert (
        to_comparable(resolve_cells(autosave.read_state())) == to_comparable(resolve_cells(state))
        and autosave.metadata.title == b"Title"
    )
