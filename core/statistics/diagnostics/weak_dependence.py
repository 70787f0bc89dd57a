"""Dependence that is weak in the residuals, but would make a slope's interval wrong.

A predictor that follows a season, a grouping or a trend absorbs part of that pattern from the residuals.
Each test here runs only where a slope is exposed in that way, and so can use a higher alpha.
"""

import math
from dataclasses import replace

import numpy as np

from core.data.row_structure import Grouping
from core.data.table import Table
from core.estimators.fit.covariance import iter_q_and_residual_blocks
from core.estimators.fit.intraclass import run_intraclass_test, standardize_and_clip
from core.estimators.fit.result import Fit
from core.model.series_editing import is_evenly_spaced
from core.statistics.diagnostics.autocorrelation import compute_autocorrelations
from core.statistics.diagnostics.coverage import (
    compute_row_weights_in_coefficients,
    list_estimable_indices,
)
from core.statistics.diagnostics.dependence import (
    MIN_DESIGN_EFFECT,
    Dependence,
    GroupEffect,
    RowSequence,
    SeasonalEffect,
    SerialCorrelation,
    iter_seasons,
)
from core.statistics.diagnostics.design_effect import compute_moulton_factor
from core.statistics.diagnostics.violations import MIN_COEFFICIENT_SHIFT, STRICT_ALPHA
from core.util.arrays import Index, Matrix, Vector

# The weight of each row in a slope, with norm 1, by the slope's name.
type _SlopeWeights = dict[str, Vector]

_EXPOSED_ALPHA = 0.1
# Any slope can vary between groups, so this alpha applies to every table that has a grouping.
_VARYING_SLOPE_ALPHA = 0.04
# With fewer groups, a grouping is a missing predictor, and a varying slope is a missing interaction.
_MIN_GROUP_COUNT, _MIN_VARYING_SLOPE_GROUP_COUNT = 5, 10
# The tests of `find_dependence` gain power with the number of rows, so alpha for a drift falls from here.
_SHORT_SERIES_ROW_COUNT = 200
# Of the cosine basis: the number of frequencies used, and the index at which their weight is one half.
_FREQUENCY_COUNT, _HALF_WEIGHT_FREQUENCY = 24, 6
# A slope is a trend if this fraction of the variance of its row weights is at those frequencies.
_MIN_TREND_FRACTION = 0.5
_MAX_DRIFT_ROW_COUNT = 5_000


def find_weak_dependence(
    dependence: Dependence, fit: Fit, residuals: Vector, table: Table, clusters: Grouping | None
) -> Dependence | None:
    """Return `dependence` with one more finding, or None. The errors already allow for `clusters`."""
    indices = list_estimable_indices(fit, range(fit.design.has_intercept, len(fit.terms)))
    if not indices or len(dependence.sampled_rows) < fit.n:
        return None
    columns = compute_row_weights_in_coefficients(fit, dependence.sampled_rows, indices).T
    slopes = {fit.terms[j]: w / np.linalg.norm(w) for j, w in zip(indices, columns, strict=True)}
    sequence, residuals = dependence.sequence, residuals / fit.sigma_mle
    if not sequence.unit_column and (
        season := _find_confounding_season(dependence, fit, residuals, table, slopes)
    ):
        return replace(dependence, season=season)
    if dependence.serial:
        return None
    found = [effect.grouping for effect in dependence.groups]
    groupings = [
        grouping
        for grouping in dependence.groupings
        if grouping.is_nominal
        and grouping not in found
        and not (clusters and grouping.is_nested_in(clusters))
    ]
    clipped, cluster_codes = standardize_and_clip(residuals), clusters.codes if clusters else None
    if effect := (
        _find_exposed_group_effect(clipped, groupings, cluster_codes, slopes)
        or _find_varying_slope(clipped, groupings, cluster_codes, slopes)
    ):
        return replace(dependence, groups=(*dependence.groups, effect))
    if clusters or sequence.unit_column:
        return None
    drift = _find_drift(fit, residuals, sequence, slopes)
    return replace(dependence, serial=drift) if drift else None


def _follows_groups(weights: Vector, codes: Index, clusters: Index | None, slope_count: int) -> bool:
    test = run_intraclass_test(standardize_and_clip(weights), codes, clusters)
    return test.p * slope_count < STRICT_ALPHA


def _find_confounding_season(
    dependence: Dependence, fit: Fit, residuals: Vector, table: Table, slopes: _SlopeWeights
) -> SeasonalEffect | None:
    """Return a season whose addition would move a slope that follows it, by Mundlak's test."""
    from scipy.special import stdtr

    table_rows = fit.design.to_table_row_indices(dependence.sequence.rows)
    candidates = []
    for column, ordered_codes, period in iter_seasons(table, table_rows, dependence.groupings):
        if column is None or not 1 < period <= fit.n / 3:
            continue
        codes = ordered_codes[np.argsort(dependence.sequence.rows)]
        for term, weights in slopes.items():
            if _follows_groups(weights, codes, None, len(slopes)):
                means = (np.bincount(codes, weights) / np.bincount(codes))[codes]
                candidates.append((column, period, term, means))
    if not candidates:
        return None
    projections = _project_onto_model(fit, np.array([means for *_, means in candidates]))
    effects = []
    for (column, period, term, means), projection in zip(candidates, projections, strict=True):
        if (orthogonal_square := float(means @ means - projection @ projection)) < 1e-8:
            continue
        z = abs(float(means @ residuals)) / math.sqrt(orthogonal_square)
        t = z * math.sqrt((fit.df_residual - 1) / max(fit.n - z * z, 1e-12))
        p = 2 * float(stdtr(fit.df_residual - 1, -t)) * len(candidates)
        shift = z * float(slopes[term] @ means) / math.sqrt(orthogonal_square)
        if p < _EXPOSED_ALPHA and shift >= MIN_COEFFICIENT_SHIFT:
            effects.append(SeasonalEffect(period, column, p, term, shift))
    return max(effects, key=lambda effect: effect.shift, default=None)


def _find_exposed_group_effect(
    residuals: Vector, groupings: list[Grouping], clusters: Index | None, slopes: _SlopeWeights
) -> GroupEffect | None:
    """Return a grouping that a slope follows, if the correlation within it inflates that slope's variance."""
    followed = [
        grouping
        for grouping in groupings
        if grouping.group_count >= _MIN_GROUP_COUNT
        and any(_follows_groups(w, grouping.codes, clusters, len(slopes)) for w in slopes.values())
    ]
    effects = []
    for grouping in followed:
        test = run_intraclass_test(residuals, grouping.codes, clusters)
        inflation = max(compute_moulton_factor(w, grouping.codes, test.correlation) for w in slopes.values())
        if (p := test.p * len(followed)) < _EXPOSED_ALPHA and inflation >= MIN_DESIGN_EFFECT:
            effects.append(GroupEffect(grouping, test, p))
    return min(effects, key=lambda effect: effect.p, default=None)


def _find_varying_slope(
    residuals: Vector, groupings: list[Grouping], clusters: Index | None, slopes: _SlopeWeights
) -> GroupEffect | None:
    """Return a grouping within which the scores of a slope correlate."""
    groupings = [grouping for grouping in groupings if grouping.group_count >= _MIN_VARYING_SLOPE_GROUP_COUNT]
    effects = []
    for term, weights in slopes.items() if groupings else ():
        scores = standardize_and_clip(weights * residuals)
        for grouping in groupings:
            test = run_intraclass_test(scores, grouping.codes, clusters)
            p = test.p * len(groupings) * len(slopes)
            if p < _VARYING_SLOPE_ALPHA and test.design_effect >= MIN_DESIGN_EFFECT:
                effects.append(GroupEffect(grouping, test, p, varying_term=term))
    return min(effects, key=lambda effect: effect.p, default=None)


def _find_drift(
    fit: Fit, residuals: Vector, sequence: RowSequence, slopes: _SlopeWeights
) -> SerialCorrelation | None:
    """Return an excess of residual variance at the lowest frequencies, if a slope is a trend in time."""
    from scipy.special import betaincc

    is_series = sequence.time_column or any(map(is_evenly_spaced, fit.design.predictor_columns))
    if not is_series or fit.n > _MAX_DRIFT_ROW_COUNT:
        return None
    frequencies = np.arange(1, min(_FREQUENCY_COUNT, fit.df_residual // 3) + 1)
    cosines = np.cos(np.outer(frequencies, np.argsort(sequence.rows) + 0.5) * np.pi / fit.n)
    basis = cosines * np.sqrt(2 / fit.n / (1 + (frequencies / _HALF_WEIGHT_FREQUENCY) ** 2))[:, np.newaxis]
    fractions = {term: float(np.sum((basis @ weights) ** 2)) for term, weights in slopes.items()}
    if fractions[term := max(fractions, key=fractions.__getitem__)] < _MIN_TREND_FRACTION:
        return None
    projections = _project_onto_model(fit, basis)
    covariance, df = basis @ basis.T - projections @ projections.T, fit.df_residual
    # A beta distribution matches the mean and variance of this ratio under independent noise.
    ratio, mean = float(np.sum((basis @ residuals) ** 2)) / fit.n, float(np.trace(covariance)) / df
    if mean < 1e-8 or ratio < MIN_DESIGN_EFFECT * mean:
        return None
    variance = 2 * (float(np.sum(covariance**2)) / df - mean**2) / (df + 2)
    concentration = mean * (1 - mean) / variance - 1
    p = float(betaincc(mean * concentration, (1 - mean) * concentration, ratio))
    if not p < _EXPOSED_ALPHA * min(1, _SHORT_SERIES_ROW_COUNT / fit.n):
        return None
    correlation = float(compute_autocorrelations(residuals[sequence.rows], 1)[0])
    return SerialCorrelation(sequence, 1, correlation, p, trend_term=term)


def _project_onto_model(fit: Fit, vectors: Matrix) -> Matrix:
    """Return the coordinates in Q of each row of `vectors`."""
    return np.sum([vectors[:, rows] @ q for rows, q, _ in iter_q_and_residual_blocks(fit)], axis=0)
