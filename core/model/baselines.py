"""Determines which coefficients depend on a category's baseline level."""

from collections.abc import Hashable

from core.model.basis import IndicatorBasis
from core.model.design import Design
from core.model.expression import format_expression
from core.model.features import Feature


def find_baseline_levels_by_coefficient(design: Design) -> dict[str, dict[str, str]]:
    """Return, for each coefficient of `design`, the baseline of each category that it depends on.

    In y ~ x*g + h, x is the slope at g's baseline, but the coefficients of h do not depend on that.
    """
    direct_baselines: list[dict[str, str]] = [{} for _ in design.features]
    # Keyed by a term's numeric factors, then by its categories. The values are the omitted baselines.
    contrasts: dict[Hashable, dict[frozenset[str], dict[str, str]]] = {}
    for span in design.term_ranges.values():
        members = {member for j in span for member in design.features[j].basis_functions}
        families = {
            format_expression(member.expression): member.family
            for member in members
            if isinstance(member.family, IndicatorBasis)
        }
        present = {
            (format_expression(member.expression), member.index)
            for member in members
            if isinstance(member.family, IndicatorBasis)
        }
        omitted = {
            name: family.names[family.baseline_level_index]
            for name, family in families.items()
            if (name, family.baseline_level_index) not in present
        }
        for j in span if omitted else ():
            direct_baselines[j] = omitted
            contrasts.setdefault(_build_numeric_factors_key(design.features[j]), {})[frozenset(families)] = (
                omitted
            )
    return {
        term: {
            name: baseline
            for categories, omitted in contrasts.get(_build_numeric_factors_key(feature), {}).items()
            if categories.issuperset(direct_baselines[j])
            for name, baseline in omitted.items()
        }
        for j, (term, feature) in enumerate(zip(design.terms, design.features, strict=True))
    }


def _build_numeric_factors_key(feature: Feature) -> Hashable:
    return frozenset(feature.powers), frozenset(
        member for member in feature.basis_functions if not isinstance(member.family, IndicatorBasis)
    )
