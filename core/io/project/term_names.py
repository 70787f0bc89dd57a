"""Filtering of term and column names that a state stores outside its model, and that may be stale."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from core.data.table import Table
from core.model.expression import quote_column_name
from core.util.text import MINUS
from core.workspace.axis_limits import filter_axis_limits
from core.workspace.state import Scene, State

# Such as lag(region, 2)[, whose levels are those of region.
_LAGGED_CATEGORY = re.compile(r"lag\(([^:]*?)(?:, \d+)?\)\[")
# In an axis title such as x², the exponent would count as part of the name.
_EXPONENT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")


def remove_disallowed_names_from_scene(scene: Scene, is_allowed: Callable[[str], bool]) -> Scene:
    """Remove each coefficient, lock, slider, axis limit and display choice whose name is not allowed."""
    state, display, guess = scene.state, scene.state.display, scene.state.guess
    if guess:
        coefficients = {term: value for term, value in guess.coefficients.items() if is_allowed(term)}
        guess = replace(guess, coefficients=coefficients)
    state = replace(state, guess=guess, locks=frozenset(filter(is_allowed, state.locks))).with_display(
        plane_predictors=tuple(filter(is_allowed, display.plane_predictors)),
        density_predictor=display.density_predictor if is_allowed(display.density_predictor) else "",
        fixed_predictor_values={
            name: value for name, value in display.fixed_predictor_values.items() if is_allowed(name)
        },
        options={
            key: value
            for key, value in display.options.items()
            if not isinstance(value, str) or is_allowed(value)
        },
    )
    state = filter_axis_limits(
        state, lambda quantity: is_allowed(quantity) and is_allowed(_EXPONENT.sub("", quantity))
    )
    return replace(scene, state=state, sliders=tuple(filter(is_allowed, scene.sliders)))


def remove_axis_limits_naming_columns(state: State, names: Collection[str]) -> State:
    """Remove the limits of each axis whose title contains one of the column `names` as a whole word."""
    return filter_axis_limits(
        state,
        lambda quantity: not any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", quantity) for name in names),
    )


def has_only_known_levels(term: str, table: Table, list_levels: Callable[[str], Collection[str]]) -> bool:
    """Whether each `column[level]` factor of `term` has a level that is in `list_levels(column)`."""
    if "[" not in term or any(column.name == term for column in table.columns):
        return True
    term = _LAGGED_CATEGORY.sub(r"\1[", term)
    for column in table.columns:
        for remainder in f":{term}".split(f":{quote_column_name(column.name)}[")[1:]:
            # A level may itself contain a closing bracket.
            candidates = {remainder[: match.start()] for match in re.finditer(r"\]", remainder)}
            if candidates.isdisjoint(level.replace(MINUS, "-") for level in list_levels(column.name)):
                return False
    return True
