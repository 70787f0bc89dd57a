"""The labels of the coefficients' sliders."""

from bisect import bisect_left
from collections.abc import Sequence

from core.data.table import ColumnKind
from core.model.basis import IndicatorBasis
from core.model.design import INTERCEPT, Design
from core.model.expression import format_expression, iter_column_names
from core.model.features import Feature
from core.util.elision import elide_around_indices, find_distinguishing_indices
from core.workspace.snapshot import Snapshot
from gui.rendering import text
from gui.style.theme import FontSpec

SMALL_LABEL_FONT = FontSpec(11)
_PRODUCT_SIGN = " × "


def build_term_labels(snapshot: Snapshot) -> dict[str, str]:
    """Return the slider label of each term of the fit, keyed by term."""
    labels = _build_labels_by_term(snapshot.least_squares.design)
    if list(labels) == [INTERCEPT, "x"]:
        labels["x"] = "slope"
    return labels


def build_scale_term_labels(snapshot: Snapshot) -> dict[str, str]:
    """Return the slider label of each slope of γ, keyed by parameter name. Empty if σ has no terms."""
    if not (fit := snapshot.analysis.scale_fit):
        return {}
    _, *labels = _build_labels_by_term(fit.scale_basis.design).values()
    return dict(zip(fit.scale_parameter_names, labels, strict=True))


def _build_labels_by_term(design: Design) -> dict[str, str]:
    labels = dict(zip(design.terms, map(_format_label_with_levels_first, design.features), strict=True))
    for predictor in design.predictor_columns:
        if predictor.kind is ColumnKind.DATE and predictor.name in labels:
            labels[predictor.name] += ", per day"
    return labels


def wrap_term_label(label: str, sorted_labels: Sequence[str], max_width: float) -> list[str]:
    """Return `label` as up to two lines of `max_width` in `SMALL_LABEL_FONT`.

    If it is too long, elide it around the parts that distinguish it from `sorted_labels`.
    """
    label = " ".join(label.splitlines())

    def can_fit_on_two_lines(candidate: str) -> bool:
        return _is_within_width(_split_into_two_lines(candidate, max_width)[1], max_width)

    elided = elide_around_indices(label, [], can_fit_on_two_lines)
    indices = find_distinguishing_indices(label, sorted_labels)
    if elided != label and indices and indices[-1] >= len(elided) - 1:
        elided = elide_around_indices(label, indices, can_fit_on_two_lines)
    return list(filter(None, _split_into_two_lines(elided, max_width)))


def _is_within_width(line: str, max_width: float) -> bool:
    return text.measure_string_width(line, SMALL_LABEL_FONT) <= max_width


def _split_into_two_lines(label: str, max_width: float) -> tuple[str, str]:
    """Split `label` after a word if the rest fits or the first line is half full, or else mid-word."""
    max_length = bisect_left(
        range(1, len(label) + 1), True, key=lambda length: not _is_within_width(label[:length], max_width)
    )
    if max_length == len(label):
        return label, ""
    word_end = max(label.rfind(" ", 0, max_length + 1), label.rfind("_", 0, max_length)) + 1
    is_good_break = 2 * word_end >= max_length or _is_within_width(label[word_end:], max_width)
    length = word_end if word_end and is_good_break else max_length
    return label[:length].rstrip(), label[length:].lstrip()


def _format_label_with_levels_first(feature: Feature) -> str:
    """Return "Gentoo × length (species)" for "length × species[Gentoo]", since the end is elided first."""
    other_factors = feature.label.split(_PRODUCT_SIGN)
    levels, category_names = [], []
    for function in feature.basis_functions:
        if isinstance(function.family, IndicatorBasis):
            level = function.family.names[function.index]
            if (factor := f"{format_expression(function.expression)}[{level}]") in other_factors:
                other_factors.remove(factor)
                levels.append(level)
                category_names.append(next(iter_column_names(function.expression)))
    if not levels:
        return feature.label
    return f"{_PRODUCT_SIGN.join([*levels, *other_factors])} ({', '.join(category_names)})"
