"""The model equation, typeset to fit the available width."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, takewhile
from weakref import WeakKeyDictionary

import numpy as np

from core.estimators.methods.tuning import as_regularized
from core.model.design import INTERCEPT
from core.model.weight_notation import format_sigma_factor
from core.util.arrays import Mask
from core.util.text import MINUS, format_number, format_superscript
from core.workspace.snapshot import Snapshot
from gui.rendering import text
from gui.rendering.text import Line, Run
from gui.style import theme
from gui.style.theme import FontSpec

_FONT_SIZES = (23, 21, 19, 17)
_MAX_TERMS = 12
# The (line count, font size) of a wrapped equation, in order of preference.
_WRAPPED_LAYOUTS = ((1, 23), (1, 21), (1, 19), (2, 17), (2, 15), (3, 15), (3, 14), (3, 13))
_MAX_WRAPPED_TERMS = 30
_TWO_LINE_FONT_SIZE = 17
# Every frame of a gesture measures the same candidate layouts, on the snapshot at its start.
_candidate_widths: WeakKeyDictionary[Snapshot, dict[Hashable, float]] = WeakKeyDictionary()


def typeset_wrapped_equation(snapshot: Snapshot, available_width: float, prefix: Line) -> list[Line]:
    """Return the whole equation on up to three lines of `available_width`, or [] if it does not fit.

    With three lines there is no space for a caption above them, so the first begins with `prefix`.
    """
    layout = _choose_line_count_and_font_size(snapshot.gesture_start_snapshot, available_width, prefix)
    return _wrap_equation(snapshot, available_width, prefix, *layout) if layout else []


def _choose_line_count_and_font_size(
    snapshot: Snapshot, available_width: float, prefix: Line
) -> tuple[int, int] | None:
    # The margin leaves space for digits that a gesture adds.
    return next(
        (
            layout
            for layout in _WRAPPED_LAYOUTS
            if _wrap_equation(snapshot, available_width - 16, prefix, *layout)
        ),
        None,
    )


def _wrap_equation(
    snapshot: Snapshot, available_width: float, prefix: Line, line_count: int, size: int
) -> list[Line]:
    """Return the equation broken between its terms, or [] if it needs more than `line_count` lines."""
    term_indices = _list_displayed_term_indices(snapshot, 0)
    if len(term_indices) > _MAX_WRAPPED_TERMS:
        return []
    lines = [prefix if line_count == 3 else ()]
    width = text.measure_line_width(lines[0])
    show_noise, label_width = not snapshot.is_sigma_undefined, available_width / 2
    mean_parts = _iter_mean_parts(snapshot, term_indices, size, show_noise, available_width, label_width)
    noise_parts = _iter_noise_parts(snapshot, None, size, label_width) if show_noise else ()
    # The terms of log σ start a line, or they would read as more terms of the mean.
    is_noise_on_new_line = line_count > 1 and bool(snapshot.guess.scale_slopes)
    for parts, is_line_start in ((mean_parts, False), (noise_parts, is_noise_on_new_line)):
        for index, part in enumerate(parts):
            part_width = text.measure_line_width(part)
            if width + part_width > available_width or (is_line_start and not index):
                if len(lines) == line_count or part_width > available_width:
                    return []
                lines, width = [*lines, ()], 0
            lines[-1] += part
            width += part_width
    return lines + [()] * (line_count - len(lines))


def typeset_one_line_equation_to_fit(
    snapshot: Snapshot, active_term: str, available_width: float, scale: float = 1.0
) -> list[Line]:
    """Return the equation on one line of `available_width`, or on two if σ varies and needs its own."""
    start = snapshot.gesture_start_snapshot
    if not start.guess.noise_scale.varying_column_names or snapshot.is_sigma_undefined:
        return [_typeset_single_line(snapshot, active_term, available_width, scale, _FONT_SIZES)]
    for size in (round(scale * font_size) for font_size in _FONT_SIZES[:-1]):
        if _wrap_equation(start, available_width - 2 * size, (), 1, size):
            term_indices = _list_displayed_term_indices(snapshot, 0)
            parts = _iter_equation_parts(
                snapshot, term_indices, size, True, available_width, available_width / 2
            )
            return [tuple(chain.from_iterable(parts))]
    return [
        _typeset_single_line(snapshot, active_term, available_width, scale, (_TWO_LINE_FONT_SIZE,)),
        _typeset_noise_line(snapshot, active_term, available_width, round(scale * _TWO_LINE_FONT_SIZE)),
    ]


def _typeset_noise_line(snapshot: Snapshot, active_term: str, available_width: float, size: int) -> Line:
    """Return the noise distribution and σ(x). Terms that do not fit are omitted, but not `active_term`."""
    names, label_width = list(snapshot.guess.scale_slopes), 7 * size
    active_indices = [names.index(active_term) + 1] if active_term in names else []
    indices = list(dict.fromkeys([*active_indices, *range(1, min(len(names), _MAX_TERMS) + 1)]))
    start = snapshot.gesture_start_snapshot
    # The margin leaves space for the ellipses, and for digits that a gesture adds.
    free_width = available_width - 4 * size
    free_width -= sum(map(text.measure_line_width, _iter_noise_parts(start, [], size, label_width)))
    term_widths = (text.measure_line_width(_typeset_scale_term(start, j, size, label_width)) for j in indices)
    count = sum(1 for _ in takewhile(lambda width: width <= free_width, accumulate(term_widths)))
    parts = _iter_noise_parts(snapshot, sorted(indices[: max(count, 1)]), size, label_width)
    return tuple(chain.from_iterable(parts))


def _typeset_single_line(
    snapshot: Snapshot, active_term: str, available_width: float, scale: float, font_sizes: Sequence[int]
) -> Line:
    """Return the equation in the largest font that fits `available_width`.

    If it is too wide, the noise distribution is omitted first and then terms, but not `active_term`.
    """
    position = snapshot.slider_mapping.term_indices.get(active_term, 0)
    term_indices = _list_displayed_term_indices(snapshot, position)
    term_count, active_index = (
        len(term_indices),
        term_indices.index(position) if position in term_indices else 0,
    )
    full_layouts = [(size, term_count, True) for size in font_sizes[:-1]] + [
        (size, term_count, False) for size in font_sizes
    ]
    full_layouts = [
        layout
        for layout in full_layouts
        if term_count <= _MAX_TERMS and not (layout[2] and snapshot.is_sigma_undefined)
    ]
    truncated_layouts = [
        (font_sizes[-1], count, False) for count in range(min(term_count, _MAX_TERMS), 0, -1)
    ]

    def typeset_candidate_layout(source: Snapshot, font_size: int, count: int, show_noise: bool) -> Line:
        visible_indices = [term_indices[i] for i in sorted({*range(count - 1), max(active_index, count - 1)})]
        size = round(font_size * scale)
        return tuple(
            chain.from_iterable(
                _iter_equation_parts(source, visible_indices, size, show_noise, available_width, 5.7 * size)
            )
        )

    def is_within_width(layout: tuple[int, int, bool]) -> bool:
        start_snapshot = snapshot.gesture_start_snapshot
        widths = _candidate_widths.setdefault(start_snapshot, {})
        key = (layout, position, term_count, available_width, scale, theme.current)
        if key not in widths:
            widths[key] = text.measure_line_width(typeset_candidate_layout(start_snapshot, *layout))
        return widths[key] + 0.8 * round(layout[0] * scale) <= available_width

    if full_layouts and is_within_width(full_layouts[-1]):
        return typeset_candidate_layout(snapshot, *next(filter(is_within_width, full_layouts)))
    return typeset_candidate_layout(
        snapshot,
        *truncated_layouts[
            bisect_left(truncated_layouts, True, hi=len(truncated_layouts) - 1, key=is_within_width)
        ],
    )


def _list_displayed_term_indices(snapshot: Snapshot, active_index: int) -> Sequence[int]:
    """Return the term indices, omitting dropped terms that were 0 before the gesture unless it edits them."""
    start_snapshot = snapshot.gesture_start_snapshot
    if not start_snapshot.analysis.result.dropped_terms:
        return range(len(snapshot.least_squares.terms))
    is_listed = _compute_retained_term_mask(start_snapshot)
    is_listed[active_index] |= start_snapshot.analysis is snapshot.analysis and bool(
        snapshot.guess.coefficients[active_index]
    )
    return list(map(int, np.flatnonzero(is_listed)))


def _compute_retained_term_mask(snapshot: Snapshot) -> Mask:
    """Return a mask of the terms, false where a slope is 0 in both the regularised fit and the guess."""
    regularized_fit, is_present = (
        as_regularized(snapshot.analysis.result),
        np.ones(len(snapshot.least_squares.terms), dtype=bool),
    )
    if regularized_fit:
        is_present[1:] = (regularized_fit.slopes != 0) | (snapshot.guess.coefficients[1:] != 0)
    return is_present


def _iter_equation_parts(
    snapshot: Snapshot,
    visible_indices: Sequence[int],
    size: int,
    show_noise: bool,
    available_width: float,
    max_label_width: float,
) -> Iterator[Line]:
    """Yield the equation in parts, between which a line may break."""
    yield from _iter_mean_parts(snapshot, visible_indices, size, show_noise, available_width, max_label_width)
    if show_noise:
        yield from _iter_noise_parts(snapshot, None, size, max_label_width)


def _iter_mean_parts(
    snapshot: Snapshot,
    visible_indices: Sequence[int],
    size: int,
    show_noise: bool,
    available_width: float,
    max_label_width: float,
) -> Iterator[Line]:
    design, guess, color = snapshot.least_squares.design, snapshot.guess, theme.current.text
    name_font, is_present = FontSpec(round(0.82 * size)), _compute_retained_term_mask(snapshot)
    yield (
        *text.typeset_column_name(
            design.response.name, name_font, color, max(5.2 * size, available_width / 4)
        ),
        *typeset_upright_math(" = ", size),
    )
    for previous, j in zip([-1, *visible_indices], visible_indices, strict=False):
        value, term = guess.coefficients[j], design.terms[j]
        if is_present[previous + 1 : j].any():
            yield typeset_upright_math(" + ⋯" if previous >= 0 else "⋯", size)
        if j and not value and term in snapshot.analysis.result.aliased_terms:
            continue
        label = "" if term == INTERCEPT else design.features[j].label
        yield _typeset_term(snapshot, value, label, size, max_label_width, is_first=not j)
    yield (
        *typeset_upright_math(" + ⋯ + " if is_present[visible_indices[-1] + 1 :].any() else " + ", size),
        text.typeset_math_run("ε,   " if show_noise else "ε", size, color),
    )


def _iter_noise_parts(
    snapshot: Snapshot, scale_indices: Sequence[int] | None, size: int, max_label_width: float
) -> Iterator[Line]:
    """Yield the noise distribution and any σ(x), with the slopes `scale_indices` of γ, or with all."""
    guess, design, color = snapshot.guess, snapshot.least_squares.design, theme.current.text
    notation = snapshot.analysis.noise_distribution.distribution_notation
    prefix, suffix = notation.replace("N(", "𝒩(").split("σ")
    head = text.typeset_math_run("ε ∼ ", size, color), *typeset_upright_math(prefix, size)
    sigma, symbol = _typeset_number(snapshot, guess.sigma, size), text.typeset_math_run("σ", size, color)
    weights, scale = design.model.weights, guess.varying_scale
    if not (weights or scale):
        yield *head, *sigma, *typeset_upright_math(suffix, size)
        return
    if weights and scale:
        suffix = suffix.replace(")", "/𝑤)")
    yield *head, symbol, *typeset_upright_math(f"{suffix},   ", size)
    if scale:
        scale_indices = range(1, len(guess.scale_slopes) + 1) if scale_indices is None else scale_indices
        intercept = _typeset_number(snapshot, scale.coefficients[0], size)
        yield *typeset_upright_math("log ", size), symbol, *typeset_upright_math(" = ", size), *intercept
        ellipsis = typeset_upright_math(" + ⋯", size)
        for previous, j in pairwise([0, *scale_indices]):
            yield ellipsis * (j > previous + 1) + _typeset_scale_term(snapshot, j, size, max_label_width)
        yield ellipsis * (max(scale_indices, default=0) < len(guess.scale_slopes))
    elif weights:
        operator, factor = format_sigma_factor(weights, design.columns)
        yield (
            *(symbol, *typeset_upright_math(" = ", size), *sigma),
            *typeset_upright_math(f" {operator} ", size),
            *text.typeset_column_name(factor, FontSpec(round(0.82 * size)), color, 2 * max_label_width),
        )


def _typeset_scale_term(snapshot: Snapshot, index: int, size: int, max_label_width: float) -> Line:
    if not (scale := snapshot.guess.varying_scale):
        return ()
    label = scale.scale_design.features[index].label
    return _typeset_term(snapshot, scale.coefficients[index], label, size, max_label_width)


def _typeset_term(
    snapshot: Snapshot, value: float, label: str, size: int, max_label_width: float, is_first: bool = False
) -> Line:
    """Return `value` times `label`. Unless `is_first`, its sign is written as an operator."""
    part = () if is_first else typeset_upright_math(f" {MINUS if value < 0 else '+'} ", size)
    part += _typeset_number(snapshot, value if is_first else abs(value), size)
    if label:
        part += typeset_upright_math("\u2005", size)
        part += text.typeset_term_label(
            label, FontSpec(round(0.82 * size)), theme.current.text, max_label_width
        )
    return part


def _typeset_number(snapshot: Snapshot, value: float, size: int) -> Line:
    color = theme.current.best if snapshot.shows_best_fit_only else theme.current.guess
    number_text = re.sub(
        r"e(.+)",
        lambda match: f"×10{format_superscript(int(match[1].replace(MINUS, '-')))}",
        format_number(value),
    )
    return (Run(number_text, FontSpec(size, is_math=True), color),)


def typeset_upright_math(content: str, size: int) -> Line:
    return (Run(content, FontSpec(size, is_math=True), theme.current.text),)
