"""Lays out the model comparison table as marks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QRectF

from core.model.design import SCALE_PREFIX
from core.model.expression import format_expression
from core.statistics.comparison.model_scores import ComparisonTable, ModelScore
from core.statistics.comparison.nesting import NestedTest
from core.statistics.comparison.pins import format_term_difference
from core.util.text import format_number, join_with_conjunction
from gui.rendering import text
from gui.rendering.marks import Label, Mark, Panel, Pen, Segments
from gui.style import theme
from gui.style.theme import CAPTION, CONTROL, FontSpec

HEADER_HEIGHT, ROW_HEIGHT = 24, 26
_NAME_WIDTH, _GAP, _MIN_FORMULA_WIDTH = 40, 16, 130
_NUMBER_FONT, _BOLD_FONT = FontSpec(13, is_tabular=True), FontSpec(13, 600, is_tabular=True)
_CRITERIA = {"Log-lik.": "log_likelihood", "AIC": "aic", "BIC": "bic", "CV error": "error"}
_TEST_COLUMNS = ("df", "F (p)", "LR χ² (p)")
# Columns are hidden in this order when the card is too narrow.
_COLUMN_HIDE_ORDER = ("LR χ² (p)", "Param.", "Log-lik.", "df", "BIC", "Rows", "F (p)")


@dataclass(frozen=True)
class _StatisticColumn:
    cells: dict[str, str]
    best_models: set[str]
    width: float


def format_formula_with_weights_and_locks(score: ModelScore) -> str:
    fit, model = score.fit, score.fit.design.model
    locks = join_with_conjunction(
        [
            f"{term.replace(SCALE_PREFIX, 'σ: ')} = {format_number(float(value))}"
            for term, value in fit.fixed_parameters.items()
        ],
        3,
    )
    weights = f", weights {format_expression(model.weights)}" if model.weights else ""
    scale = f", log σ {model.scale_formula}" * bool(model.scale_terms)
    return model.formula + scale + weights + (f", with {locks} locked" if locks else "")


def format_missing_statistics_reason(score: ModelScore) -> str:
    """Return the text shown in place of the statistics that `score` lacks."""
    if score.exclusion_reason:
        return f"Not compared: {score.exclusion_reason}."
    return score.test if isinstance(score.test, str) else ""


def build_table_marks(comparison: ComparisonTable, width: float) -> Iterator[Mark]:
    palette, columns = theme.current, _build_statistic_columns(comparison)
    # Without F, the likelihood ratio is the only test, so it is hidden last.
    for hidden_title in (
        _COLUMN_HIDE_ORDER if "F (p)" in columns else (*_COLUMN_HIDE_ORDER[1:], _COLUMN_HIDE_ORDER[0])
    ):
        if width - _NAME_WIDTH - sum(column.width for column in columns.values()) < _MIN_FORMULA_WIDTH:
            columns.pop(hidden_title, None)
    max_formula_width = max(
        text.measure_string_width(format_formula_with_weights_and_locks(score)[:400], CONTROL)
        for score in comparison.scores
    )
    # In a wide card, spread the columns so that no large gap follows the formulas.
    free_width = (
        width - _NAME_WIDTH - max_formula_width - 2 * _GAP - sum(column.width for column in columns.values())
    )
    columns = {
        title: replace(c, width=c.width + max(free_width, 0) / len(columns)) for title, c in columns.items()
    }
    edges = width - np.cumsum([0, *(column.width for column in reversed(columns.values()))])[::-1]
    lefts = dict(zip(columns, edges, strict=False))
    yield Label(
        "heading", _NAME_WIDTH, HEADER_HEIGHT - 10, (text.Run("Model", CAPTION, palette.muted),), (0, 0.5)
    )
    for title, right in zip(columns, edges[1:], strict=True):
        yield Label(
            "heading", right - 6, HEADER_HEIGHT - 10, (text.Run(title, CAPTION, palette.muted),), (1, 0.5)
        )
    for row_index, score in enumerate(comparison.scores):
        top = HEADER_HEIGHT + row_index * ROW_HEIGHT
        center_y = top + ROW_HEIGHT / 2
        yield Segments("rule", np.array([[[0, top + 0.5], [width, top + 0.5]]]), Pen(palette.grid))
        color = palette.muted if row_index else palette.best
        yield Label("name", 0, center_y, (text.Run(score.name, _BOLD_FONT, color),), (0, 0.5))
        formula = _elide_formula_or_term_difference(score, comparison.scores[0], edges[0] - _NAME_WIDTH)
        yield Label(
            f"{score.name} formula",
            _NAME_WIDTH,
            center_y,
            (text.Run(formula, CONTROL, palette.text),),
            (0, 0.5),
        )
        for (title, column), right in zip(columns.items(), edges[1:], strict=True):
            if score.name in column.cells:
                is_best = score.name in column.best_models
                run = text.Run(
                    column.cells[score.name], _BOLD_FONT if is_best else _NUMBER_FONT, palette.text
                )
                label = Label(f"{score.name} {title}", right - 6, center_y, (run,), (1, 0.5))
                if is_best:
                    yield Panel(
                        f"best {title}", QRectF(label.bounding_rect).adjusted(-6, -4, 6, 4), palette.well
                    )
                yield label
        empty_lefts = [lefts[title] for title, column in columns.items() if score.name not in column.cells]
        if format_missing_statistics_reason(score) and empty_lefts:
            run = text.Run(
                text.elide_to_width(
                    format_missing_statistics_reason(score), CAPTION, width - empty_lefts[0] - _GAP
                ),
                CAPTION,
                palette.muted,
            )
            yield Label(f"{score.name} remark", width - 6, center_y, (run,), (1, 0.5))


def _elide_formula_or_term_difference(score: ModelScore, current: ModelScore, available_width: float) -> str:
    """Return the formula elided to `available_width`.

    Long formulas would elide to the same prefix, so a pinned model shows its difference from `current`.
    """
    formula = format_formula_with_weights_and_locks(score)
    if score is not current and text.elide_to_width(formula, CONTROL, available_width) != formula:
        formula = format_term_difference(score.fit, current.fit) or formula
    return text.elide_to_width(formula, CONTROL, available_width)


def _build_statistic_columns(comparison: ComparisonTable) -> dict[str, _StatisticColumn]:
    scores = comparison.scores
    compared = [score for score in scores if not score.exclusion_reason]
    tests = {score.name: score.test for score in compared if isinstance(score.test, NestedTest)}
    cells = {
        "Rows": {score.name: f"{score.fit.n:,}" for score in scores},
        "Param.": {score.name: f"{score.parameter_count:,}" for score in scores},
    }
    for title, attribute in _CRITERIA.items():
        cells[title] = {
            score.name: _format_criterion_value(getattr(score, attribute), attribute) for score in compared
        }
    if len(scores) > 1:
        cells["df"] = {name: f"{test.df:,}" for name, test in tests.items()}
    # A model with σ(x) has no F test.
    if len(scores) > 1 and not any(np.isnan(test.f) for test in tests.values()):
        cells["F (p)"] = {
            name: _format_statistic_with_p_value(test.f, test.f_p) for name, test in tests.items()
        }
    if len(scores) > 1 and not any(np.isnan(test.lr_statistic) for test in tests.values()):
        cells["LR χ² (p)"] = {
            name: _format_statistic_with_p_value(test.lr_statistic, test.lr_p) for name, test in tests.items()
        }
    columns = {}
    for title, column in cells.items():
        # The test columns must fit a remark, shown where there is no test.
        min_width = max(text.measure_string_width(title, CAPTION), 66 * (title in _TEST_COLUMNS[1:]))
        max_width = max(
            [min_width, *(text.measure_string_width(cell, _BOLD_FONT) for cell in column.values())]
        )
        best_models = comparison.find_best_model_names(_CRITERIA[title]) if title in _CRITERIA else set()
        columns[title] = _StatisticColumn(column, best_models, max_width + _GAP)
    return columns


def _format_criterion_value(value: float, attribute: str) -> str:
    """Format `value`. Likelihood criteria keep two decimals at any magnitude, since differences matter."""
    if attribute == "error" or not np.isfinite(value):
        return format_number(value, 4)
    return f"{value:.2f}".replace("-", "−")


def _format_statistic_with_p_value(statistic: float, p: float) -> str:
    return f"{format_number(statistic)} ({'<0.001' if p < 0.001 else f'{p:.3f}'})"
