"""The entries of the coefficient table: one per coefficient, and a header for each multi-column term."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace

from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import Fit
from core.model.basis import IndicatorBasis
from core.model.editing import format_term_label
from core.model.terms import Term
from core.statistics.inference.hypotheses import FTest
from core.statistics.inference.scale_inference import ScaleInference
from core.statistics.inference.summary import EffectsSummary
from core.util.arrays import Vector

SCALE_LABEL = "log σ(x)"


@dataclass(frozen=True)
class CoefficientEntry:
    """One row of the coefficient table. A statistic that does not apply is NaN."""

    label: str
    # None for the intercept.
    term: Term | None
    # None for the header of a multi-column term, and for the entries of log σ(x).
    column_index: int | None = None
    is_nested: bool = False
    is_fixed: bool = False
    is_aliased: bool = False
    # Whether regularisation or selection set the coefficient to 0.
    is_dropped: bool = False
    estimate: float = math.nan
    standard_error: float = math.nan
    # The confidence interval or, for a fixed coefficient, the likelihood-ratio interval.
    low: float = math.nan
    high: float = math.nan
    t: float = math.nan
    p: float = math.nan
    standardizing_factor: float = math.nan
    vif: float = math.nan
    test: FTest | None = None
    # The level's name, for a categorical predictor.
    level: str = ""
    # The reference level, or "" if every level has a coefficient.
    baseline: str = ""
    # Whether it is the header of log σ(x) or an entry of γ, and that entry's index.
    is_scale: bool = False
    scale_index: int | None = None

    @property
    def is_header(self) -> bool:
        return self.column_index is None and self.scale_index is None

    @property
    def qualified_label(self) -> str:
        """The label, distinct from the mean's even if both have the term."""
        return self.label if self.scale_index is None else f"{SCALE_LABEL}: {self.label}"

    @property
    def label_with_baseline_level(self) -> str:
        """The label, without the category's name if the entry is nested under its term's header."""
        name = self.level if self.is_nested and self.level else self.label
        return f"{name} vs {self.baseline}" if self.baseline else name

    @property
    def standardized_estimate(self) -> float:
        return self.estimate * self.standardizing_factor


def build_coefficient_table_entries(effects: EffectsSummary) -> list[CoefficientEntry]:
    summary, design = effects.summary, effects.summary.fit.design
    entries = [_build_entry_with_statistics(effects, None, 0, False)] if design.has_intercept else []
    for term, indices in design.term_ranges.items():
        if is_nested := len(indices) > 1 or term in summary.term_tests:
            test = summary.term_tests[term].test if term in summary.term_tests else None
            p, vif = test.p_value if test else math.nan, effects.vifs.get(term, math.nan)
            entries.append(CoefficientEntry(format_term_label(term), term, p=p, vif=vif, test=test))
        entries += [_build_entry_with_statistics(effects, term, j, is_nested) for j in indices]
    return entries + (_build_scale_entries(summary.scale) if summary.scale else [])


def _build_scale_entries(scale: ScaleInference) -> list[CoefficientEntry]:
    """Return the header of log σ(x), with the p-value against constant σ, and an entry for each of γ."""
    basis, test = scale.fit.scale_basis, scale.constant_sigma_test
    header = CoefficientEntry(SCALE_LABEL, None, p=test.p_value if test else math.nan, is_scale=True)
    return [header] + [
        replace(
            _build_entry_without_statistics(basis, None, j, True),
            column_index=None,
            is_scale=True,
            scale_index=j,
            estimate=float(scale.fit.scale_coefficients[j]),
            standard_error=float(scale.standard_errors[j]),
            low=float(scale.intervals[j, 0]),
            high=float(scale.intervals[j, 1]),
            t=float(scale.t[j]),
            p=float(scale.p[j]),
        )
        for j in range(len(basis.terms))
    ]


def build_point_estimate_entries(
    estimate: FitResult, standardizing_factors: Vector, trailing_terms: Container[str] = ()
) -> list[CoefficientEntry]:
    """Return entries without standard errors or tests.

    A term whose coefficients are all in `trailing_terms` is sorted to the end.
    """
    fit, is_regularized = estimate.least_squares, not estimate.is_maximum_likelihood

    def build_point_estimate_entry(term: Term | None, j: int, is_nested: bool) -> CoefficientEntry:
        entry, value = (
            _build_entry_without_statistics(fit, term, j, is_nested),
            float(estimate.coefficients[j]),
        )
        return replace(
            entry,
            is_aliased=entry.is_aliased and not is_regularized,
            is_dropped=is_regularized and term is not None and not value,
            estimate=value,
            standardizing_factor=float(standardizing_factors[j]),
        )

    entries, groups = (
        [build_point_estimate_entry(None, 0, False)] if fit.design.has_intercept else [],
        fit.design.term_ranges,
    )
    for term in sorted(groups, key=lambda term: all(fit.terms[j] in trailing_terms for j in groups[term])):
        if is_nested := len(groups[term]) > 1:
            entries.append(CoefficientEntry(format_term_label(term), term))
        entries += [build_point_estimate_entry(term, j, is_nested) for j in groups[term]]
    return entries


def _build_entry_without_statistics(fit: Fit, term: Term | None, j: int, is_nested: bool) -> CoefficientEntry:
    feature, level, baseline = fit.design.features[j], "", ""
    if (
        term
        and len(term) == 1
        and feature.basis_functions
        and isinstance(feature.basis_functions[0].family, IndicatorBasis)
    ):
        levels = feature.basis_functions[0].family
        level = levels.names[feature.basis_functions[0].index]
        baseline = levels.names[levels.baseline_level_index] * (
            len(fit.design.term_ranges[term]) < len(levels.names)
        )
    name = fit.terms[j]
    is_fixed, is_aliased = name in fit.fixed_coefficients, name in fit.dependent
    return CoefficientEntry(
        feature.label, term, j, is_nested, is_fixed, is_aliased, level=level, baseline=baseline
    )


def _build_entry_with_statistics(
    effects: EffectsSummary, term: Term | None, j: int, is_nested: bool
) -> CoefficientEntry:
    summary, fit = effects.summary, effects.summary.fit
    entry = _build_entry_without_statistics(fit, term, j, is_nested)
    low, high = (summary.likelihood_intervals if entry.is_fixed else summary.intervals)[j].tolist()
    return replace(
        entry,
        estimate=float(fit.coefficients[j]),
        standard_error=float(summary.covariance.standard_errors[j]),
        low=low,
        high=high,
        t=float(summary.t[j]),
        p=float(summary.p[j]),
        standardizing_factor=float(effects.standardizing_factors[j]),
        vif=math.nan if is_nested or term is None else effects.vifs.get(term, math.nan),
    )
