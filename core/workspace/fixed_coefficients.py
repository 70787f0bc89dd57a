"""Fixing coefficients that are given by name, as on the command line."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from core.data.table import casefold_name
from core.model.design import Design
from core.util.arrays import Progress, ignore_progress
from core.util.errors import InputError
from core.util.text import join_with_conjunction
from core.workspace.analysis import get_or_compute_analysis
from core.workspace.parameter_edits import fit_unlocked_parameters
from core.workspace.snapshot import Snapshot
from core.workspace.state import Parameters, State

# The limit on a fixed value relative to its natural scale, beyond which the RSS is meaningless.
_MAX_SCALE_RATIO = 10**30
# From R's coefficient names to Plumbline's, after removing spaces and folding case.
_NAME_REWRITES = (
    (r"^\((intercept)\)$", r"\1"),
    (r"^i\((.+)\)$", r"\1"),
    (r"^relevel\((.+),ref=[\"'].*[\"']\)", r"\1"),
    (r"^(?:as\.)?factor\((.+?)\)", r"\1"),
    (r"^poly\((.+?),[^()]*\)(\d+)$", r"\1^\2"),
    (r"\^1$", ""),
    (r"^(bs\(.+,)df=(\d+)(?:,degree=\d)?", r"\1\2"),
    (r"[][]", ""),
)


def with_fixed_coefficients(
    state: State, fixed_values: Sequence[tuple[str, float]], progress: Progress = ignore_progress
) -> State:
    """Return `state` with `fixed_values` locked, and the guess at the best fit given them."""
    analysis = get_or_compute_analysis(state, progress)
    design, values = analysis.least_squares.design, {}
    for name, value in fixed_values:
        j = find_coefficient_index_by_name(design, name)
        if design.terms[j] in values:
            raise InputError(f"“{design.terms[j]}” cannot be held twice.")
        natural_scale = Fraction(analysis.response_sd) * abs(design.conditioned_to_raw_map.columns[j][j])
        if abs(value) > _MAX_SCALE_RATIO * max(
            natural_scale, abs(analysis.least_squares.exact_coefficients[j])
        ):
            raise InputError(f"“{name}” cannot be held at {value:g}: that is too far from the data's scale.")
        values[design.terms[j]] = Fraction(repr(value))
    state = replace(
        state, guess=Parameters(values, analysis.mle_sigma_or_placeholder), locks=frozenset(values)
    )
    return replace(state, guess=fit_unlocked_parameters(Snapshot(state, analysis), progress))


def find_coefficient_index_by_name(design: Design, name: str) -> int:
    """Return the term index of `name`, in Plumbline's or R's notation and in any case.

    A stricter match takes precedence over a looser one.
    """
    normalizers: tuple[Callable[[str], str], ...] = (str.strip, casefold_name, _canonicalize_coefficient_name)
    for normalize in normalizers:
        normalized_name = normalize(name)
        matches = [j for j, term in enumerate(design.terms) if normalize(term) == normalized_name]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"“{name}” could be any of "
                f"{join_with_conjunction([f'“{design.terms[j]}”' for j in matches])}."
            )
    terms_by_canonical_name = {_canonicalize_coefficient_name(term): term for term in design.terms}
    nearest = difflib.get_close_matches(
        _canonicalize_coefficient_name(name), terms_by_canonical_name, n=1, cutoff=0.5
    )
    hint = (
        f"Did you mean “{terms_by_canonical_name[nearest[0]]}”?"
        if nearest
        else f"It has {join_with_conjunction(design.terms, 12)}."
    )
    raise InputError(f"The model has no coefficient “{name}” to hold. {hint}")


def _canonicalize_coefficient_name(name: str) -> str:
    factors = re.sub(r"[\s`]", "", casefold_name(name)).split(":")
    for pattern, replacement in _NAME_REWRITES:
        factors = [re.sub(pattern, replacement, factor) for factor in factors]
    return ":".join(sorted(factors))
