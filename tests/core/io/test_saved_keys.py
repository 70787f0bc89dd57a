"""Every key, tag and enum value of the saved format. Users' files hold them, so none may change."""

import importlib.util
import io
import json
import pkgutil
import zipfile
from types import CodeType

import msgspec
import polars as pl
import pytest
from msgspec import inspect

from core.estimators.fit.noise import NOISE_FAMILIES
from core.estimators.methods.method import ESTIMATORS
from core.io import project
from core.io.project import autosave, document, records
from tests.samples import format_2

# The keys of each JSON object, by the path at which it first occurs. A tagged object has its tag in <>.
EXPECTED_KEYS = {
    "": "state scenes tables fits",
    "state": "source model edits guess locks pivot errors noise method pins display new_rows term_selection",
    "state.source": "table recipe origin title about reading first_guess",
    "state.source.recipe": (
        "rows intercept slopes sigma seed curvature fan tails skew outliers autocorrelation correlation "
        "irrelevant"
    ),
    "state.source.reading": "sheet header_row separator decimal encoding date_order types",
    "state.source.first_guess": "coefficients sigma follows",
    "state.model": "outcome terms intercept weights removed scale_terms",
    "state.model.outcome": "apply to",
    "state.model.terms<basis=powers>": "of degree",
    "state.model.terms<basis=spline>": "of size degree",
    "state.model.terms<basis=bumps>": "of size",
    "state.model.terms<basis=levels>": "of reference",
    "state.edits": "cells added excluded deleted",
    "state.errors": "kind lag cluster",
    "state.pins.term_selection": "dropped_terms shows_inference",
    "state.noise": "kind df",
    "state.method": "kind setting",
    "state.pins": "name fit term_selection",
    "state.display": (
        "best_fit truth residuals bells stems bins plane_along plane_is_line density_along held slice_at "
        "textbook_style cameras limits measurement layout layouts maximised options table selection editing"
    ),
    "state.display.cameras": "azimuth elevation zoom",
    "state.display.layouts": "views columns rows side_bar_folded",
    "state.display.limits": "axis quantity range log",
    "scenes": "title caption notes views sliders cues footer inherits turns state",
    "tables": "name notes rows columns values levels",
    "tables.columns": "name kind levels unit is_identifier fault is_hidden missing_codes",
    "fits": "model table is_cut rows left_out knots held",
}
EXPECTED_ENUM_VALUES = {
    "state.source.origin": "Generated Example File Pasted Drawn",
    "state.source.reading.types": "number date category label",
    "state.errors.kind": "classical hc1 hc3 newey-west cluster",
    "state.noise.kind": "gaussian laplace student-t",
    "state.method.kind": "ols ridge lasso subset pcr pls",
    "state.display.residuals": "segments squares hidden",
    "scenes.cues": "guess residuals squares reveal fit sweep resample lift line descend jump sample samples "
    "simulate identify measure height",
    "scenes.footer": "none model rss nll",
}


def collect_schema():
    """Return the keys of each struct and the values of each enum that a document can contain."""
    keys, enum_values, visited = {}, {}, set()

    def visit(node, path):
        if isinstance(node, inspect.StructType | inspect.EnumType):
            if node.cls in visited:
                return
            visited.add(node.cls)
        match node:
            case inspect.StructType():
                path += f"<{node.tag_field}={node.tag}>" if node.tag else ""
                keys[path] = {field.encode_name for field in node.fields}
                for field in node.fields:
                    visit(field.type, f"{path}.{field.encode_name}".lstrip("."))
            case inspect.EnumType():
                enum_values[path] = {member.value for member in node.cls}
            case inspect.UnionType(types=children) | inspect.TupleType(item_types=children):
                for child in children:
                    visit(child, path)
            case inspect.CollectionType(item_type=child) | inspect.DictType(value_type=child):
                visit(child, path)

    visit(inspect.type_info(records.Document), "")
    return keys, enum_values


def split_values(mapping):
    return {path: set(names.split()) for path, names in mapping.items()}


def test_stored_keys_and_tags_match_the_list():
    assert collect_schema()[0] == split_values(EXPECTED_KEYS)


def test_stored_enum_values_match_the_list():
    registry_keys = {"state.noise.kind": set(NOISE_FAMILIES), "state.method.kind": set(ESTIMATORS)}
    assert collect_schema()[1] | registry_keys == split_values(EXPECTED_ENUM_VALUES)


def test_archive_members_and_parquet_columns_match_the_list(tmp_path):
    document.save_document(format_2.build_state(), tmp_path / "work.plumb")
    with zipfile.ZipFile(tmp_path / "work.plumb") as archive:
        member_names = {name for name in archive.namelist() if name.endswith(".parquet")}
        schemas = {tuple(pl.read_parquet_schema(io.BytesIO(archive.read(name)))) for name in member_names}
        assert set(archive.namelist()) - member_names == {"format.json", "document.json"}
        assert list(json.loads(archive.read("format.json"))) == ["plumbline"]
    named_schemas = {schema for schema in schemas if schema != tuple(map(str, range(len(schema))))}
    assert named_schemas == {("level",), ("member",), ("row", "column", "number", "text")}


def test_autosave_metadata_keys_match_the_list():
    assert set(msgspec.to_builtins(autosave.AutosaveMetadata())) == {"title", "path", "revision"}


@pytest.mark.parametrize("module_name", [module.name for module in pkgutil.iter_modules(project.__path__)])
def test_no_stored_key_derives_from_an_identifier(module_name, monkeypatch):
    """Execute a copy of the module in which each explicit key has a prefix. A derived key has none."""
    create_field = msgspec.field

    def create_prefixed_field(*, name=None, **options):
        return create_field(name=name and f"explicit:{name}", **options)

    spec = importlib.util.find_spec(f"{project.__name__}.{module_name}")
    module = importlib.import_module(spec.name)
    namespace = {"__name__": module.__name__}
    code = spec.loader.get_code(spec.name)
    monkeypatch.setattr(msgspec, "field", create_prefixed_field)
    exec(code, namespace)
    for value in namespace.values():
        if isinstance(value, msgspec.StructMeta) and value.__module__ == spec.name:
            assert [key for key in value.__struct_encode_fields__ if not key.startswith("explicit:")] == []
    assert not collect_referenced_names(code) & {"asdict", "getattr", "__struct_fields__"}


def collect_referenced_names(code):
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(collect_referenced_names, nested))
