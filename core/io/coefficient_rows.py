"""The coefficient table as delimited text and HTML. It needs polars, so it is imported lazily."""

import csv
import html
import io
import math
from collections.abc import Sequence

import polars as pl

from core.io.delimited_text import escape_spreadsheet_formulas
from core.statistics.inference.entries import CoefficientEntry
from core.statistics.inference.summary import InferenceSummary

type Cell = str | float | None
WHOLE_TERM_NOTE = "whole term; generalised VIF"
# Prevents a name such as 1-2 from being parsed as a date, in spreadsheets that support this style.
_TEXT_CELL_STYLE = """ style='mso-number-format:"\\@"'"""


def format_summary_as_tsv_and_html(
    summary: InferenceSummary, entries: Sequence[CoefficientEntry]
) -> tuple[str, str]:
    """Return `entries` as tab-separated text and as an HTML table, at full precision."""
    return format_table_as_tsv_and_html(
        build_header_and_coefficient_rows(summary, entries), collect_fit_statistics(summary)
    )


def format_table_as_tsv_and_html(
    rows: list[list[Cell]], statistics: dict[str, float | None]
) -> tuple[str, str]:
    """Return `rows`, with `statistics` below them, as tab-separated text and as an HTML table."""
    rows = [*rows, [], *([name, value] for name, value in statistics.items())]
    rows = [[*row, *[None] * (len(rows[0]) - len(row))] for row in rows]
    lines: list[str] = []
    for row, texts in zip(rows, _format_cells_as_escaped_text(rows), strict=True):
        tag = "td" if lines else "th"
        cells = (
            f"<{tag}{_TEXT_CELL_STYLE * isinstance(cell, str)}>{html.escape(text)}</{tag}>"
            for cell, text in zip(row, texts, strict=True)
        )
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return format_delimited(rows, "\t"), "\n".join(['<meta charset="utf-8"><table>', *lines, "</table>"])


def build_header_and_coefficient_rows(
    summary: InferenceSummary, entries: Sequence[CoefficientEntry]
) -> list[list[Cell]]:
    """Return a header row followed by one row for each of `entries`."""
    return [_build_header_row(summary), *(_build_coefficient_row(entry, summary) for entry in entries)]


def format_delimited(rows: Sequence[Sequence[Cell]], separator: str) -> str:
    """Return `rows` as delimited text, with formulas escaped and numbers at full precision."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(
        _format_cells_as_escaped_text(rows)
    )
    return buffer.getvalue()


def _format_cells_as_escaped_text(rows: Sequence[Sequence[Cell]]) -> list[list[str]]:
    escaped_texts = iter(
        escape_spreadsheet_formulas(
            pl.Series([cell for row in rows for cell in row if isinstance(cell, str)])
        )
    )
    return [
        [next(escaped_texts) if isinstance(cell, str) else _format_full_precision(cell) for cell in row]
        for row in rows
    ]


def _build_header_row(summary: InferenceSummary) -> list[Cell]:
    # A CSV file has no caption for this caveat.
    covariance = summary.covariance
    caveat = f", few clusters: {covariance.cluster_count}" * covariance.has_few_clusters
    return [
        *(
            "Term",
            "Estimate",
            f"Standard error, {summary.standard_error_kind_name}{caveat}",
            "95% from",
            "95% to",
            "t",
            "p",
        ),
        *("Standardised", "VIF", "F", "df", "Note"),
    ]


def _build_coefficient_row(entry: CoefficientEntry, summary: InferenceSummary) -> list[Cell]:
    joint_test = summary.term_tests.get(entry.term) if entry.term and entry.column_index is None else None
    notes = {
        "held"
        + "; likelihood-ratio interval"
        * (not (summary.covariance.is_withheld or summary.scale)): entry.is_fixed,
        "left out": entry.is_aliased,
        summary.covariance.single_cluster_explanation_text: entry.column_index is not None
        and summary.covariance.single_cluster_coefficient_mask[entry.column_index],
        WHOLE_TERM_NOTE: entry.is_header and not entry.is_scale,
        "likelihood-ratio test against constant σ": entry.is_header
        and entry.is_scale
        and not math.isnan(entry.p),
        "tested without its cross terms": joint_test and joint_test.test and joint_test.containing_terms,
        "selected on the same data": summary.covariance.is_post_selection
        and entry.term
        and not entry.is_nested,
    }
    return [
        *(
            entry.qualified_label,
            entry.estimate,
            entry.standard_error,
            entry.low,
            entry.high,
            entry.t,
            entry.p,
        ),
        *(entry.standardized_estimate, entry.vif),
        *((entry.test.f, entry.test.df[0]) if entry.test else (None, None)),
        "; ".join(note for note, applies in notes.items() if applies) or None,
    ]


def collect_fit_statistics(summary: InferenceSummary) -> dict[str, float | None]:
    """Return the whole-model statistics of `summary`, keyed by label."""
    fit = summary.fit
    statistics = {
        "n": fit.n,
        "Residual df": fit.df_residual,
        "s": fit.sigma,
        "R²" if fit.design.has_intercept else "R², uncentred": fit.r_squared,
        "Adjusted R²": fit.adj_r_squared,
        "Log-likelihood": fit.log_likelihood,
        "AIC": fit.aic,
        "BIC": fit.bic,
    }
    if summary.scale:
        statistics = {name: value for name, value in statistics.items() if name != "s" and "R²" not in name}
        statistics["Geometric mean of σ(x)"] = fit.sigma_mle
        if scale_test := summary.scale.constant_sigma_test:
            statistics |= {"Constant σ χ²": scale_test.chi_squared, "Constant σ df": scale_test.df}
    if cluster_count := summary.covariance.cluster_count:
        statistics |= {"Clusters": cluster_count, "Test df": summary.covariance.test_degrees_of_freedom}
    if test := summary.overall_test:
        statistics |= {"F": test.f, "F df": test.df[0], "F p": test.p_value}
    if ratio := summary.likelihood_ratio:
        statistics |= {"Likelihood ratio χ²": ratio.chi_squared, "χ² df": ratio.df, "χ² p": ratio.p_value}
    return statistics


def _format_full_precision(value: float | None) -> str:
    return str(value) if value is not None and math.isfinite(value) else ""
