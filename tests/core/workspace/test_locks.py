"""The baseline level of a locked coefficient never changes."""

from dataclasses import replace

import numpy as np
import pytest

from core.data.overlay import RowSet
from core.model.baselines import find_baseline_levels_by_coefficient
from core.model.formula import parse_formula
from core.plot_data.table.conditions import with_rows_excluded_or_included
from core.util.errors import InputError
from core.workspace import changes
from core.workspace.analysis import compute_least_squares, get_edited_table
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.snapshot import build_snapshot
from core.workspace.talk.playback import inherit_live_data_model_and_guess

FORMULA = "mpg ~ wt + factor(cyl)"


def make_locked_state(term, formula=FORMULA):
    return create_example_state("mtcars", ModelOptions(formula=formula, fixed_values=((term, -7),)))


def find_rows(cylinders):
    return np.flatnonzero(
        get_edited_table(create_example_state("mtcars")).get_column("cyl").values == cylinders
    )


@pytest.mark.parametrize(
    "terms",
    [
        "wt + C + factor(am)",
        "wt*C + hp",
        "C*factor(am) + wt",
        "C + factor(am) - 1",
        "factor(am) + C - 1",
        "C + C:wt",
        "factor(am)/C",
        "wt + hp + wt:C",
    ],
)
def test_exactly_the_coefficients_that_change_with_the_baseline_depend_on_it(terms):
    default, releveled = (
        compute_least_squares(
            create_example_state("mtcars", ModelOptions(formula=f"mpg ~ {terms.replace('C', category)}"))
        )
        for category in ("factor(cyl)", 'relevel(factor(cyl), ref = "6")')
    )
    values = dict(zip(releveled.terms, releveled.coefficients, strict=True))
    changed = {
        term
        for term, value in zip(default.terms, default.coefficients, strict=True)
        if values.get(term) != pytest.approx(value)
    }
    assert {
        term
        for term, baselines in find_baseline_levels_by_coefficient(default.design).items()
        if "cyl" in baselines
    } == changed


@pytest.mark.parametrize("term", ["cyl[6]", "cyl[8]", "(Intercept)"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda state: changes.with_rows_excluded(state, find_rows(4)),
        lambda state: changes.with_rows_excluded(state, range(32)),
        lambda state: changes.with_rows_deleted(state, find_rows(4)),
        lambda state: with_rows_excluded_or_included(
            state, RowSet().with_rows_added_or_removed(find_rows(4)), True
        ),
        lambda state: changes.with_edited_cells(state, 0, {"cyl": 3.0}),
        lambda state: changes.with_appended_rows(state, [{"mpg": 40.0, "wt": 1.0, "cyl": 2.0}]),
    ],
)
def test_an_edit_that_moves_the_baseline_of_a_lock_is_refused(term, edit):
    with pytest.raises(InputError, match=r"baseline of “cyl”.*Unlock it"):
        edit(make_locked_state(term))
    edit(make_locked_state("wt"))


def test_edits_that_leave_the_baseline_keep_the_lock():
    for rows in (find_rows(4)[1:], find_rows(6)):
        assert build_snapshot(
            changes.with_rows_excluded(make_locked_state("cyl[8]"), rows)
        ).fixed_coefficients == {"cyl[8]": -7}
    means = make_locked_state("cyl[8]", "mpg ~ factor(cyl) - 1")
    assert build_snapshot(changes.with_rows_excluded(means, find_rows(4))).fixed_coefficients == {
        "cyl[8]": -7
    }


def test_a_lock_whose_level_has_no_rows_is_guarded_too():
    with pytest.raises(InputError, match="baseline"):
        changes.with_rows_excluded(
            changes.with_rows_excluded(make_locked_state("cyl[8]"), find_rows(8)), find_rows(4)
        )


def test_restoring_an_earlier_level_is_refused():
    state = changes.with_rows_excluded(
        create_example_state("mtcars", ModelOptions(formula=FORMULA)), find_rows(4)
    )
    with pytest.raises(InputError, match="baseline"):
        changes.with_excluded_rows_restored(
            changes.with_parameter_lock(state, build_snapshot(state), "cyl[8]", True)
        )


@pytest.mark.parametrize(("change", "expected_locks"), [("- 1", set()), ("+ hp", {"cyl[8]"})])
def test_a_model_in_which_the_lock_means_something_else_drops_it(change, expected_locks):
    state = make_locked_state("cyl[8]")
    model = parse_formula(f"{FORMULA} {change}", get_edited_table(state))
    assert changes.with_model(state, build_snapshot(state), model).locks == expected_locks


def test_a_scene_drops_its_lock_on_live_data_with_another_baseline():
    scene_state = make_locked_state("cyl[8]")
    live = replace(scene_state, guess=None, locks=frozenset())
    assert inherit_live_data_model_and_guess(
        changes.with_rows_excluded(live, find_rows(6)), scene_state
    ).locks == {"cyl[8]"}
    assert not inherit_live_data_model_and_guess(
        changes.with_rows_excluded(live, find_rows(4)), scene_state
    ).locks
