"""The coefficient table: in full as CSV, and its main columns as Markdown and LaTeX."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import batched
from string import ascii_lowercase

from core.estimators.fit.fit_result import explain_missing_inference
from core.io.coefficient_rows import (
    WHOLE_TERM_NOTE,
    Cell,
    build_header_and_coefficient_rows,
    collect_fit_statistics,
    format_delimited,
)
from core.io.export.markup import build_unicode_latex_engine_note, escape_latex, escape_markdown
from core.io.export.subject import ExportSubject
from core.io.report.fit_statistics import build_json_report_dict, compute_rss_if_representable
from core.model.design import SCALE_PREFIX
from core.statistics.inference.entries import SCALE_LABEL, build_coefficient_table_entries
from core.statistics.inference.estimate import compute_reported_covariance
from core.statistics.inference.summary import EffectsSummary
from core.util.arrays import Progress, build_step_progress_callback, ignore_progress
from core.util.text import MINUS, format_number

# Labels of the statistics of `core.io.report` that are exported where they are defined.
_STATISTIC_LABELS = {
    "n": "n",
    "effective_df": "Effective df",
    "sigma_mle": "σ",
    "rss": "RSS",
    "r_squared": "R²",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
_MIN_P_VALUE = 1e-300
# With a caption, this many rows fit on an A4 or letter page at 12 pt.
_MAX_LATEX_ROWS = 30
# LaTeX fails when too many floats are pending.
_MAX_PENDING_FLOATS = 15
_LIMIT_HEIGHT = r"  \resizebox*{!}{\ifdim\totalheight>0.8\textheight0.8\textheight\else\totalheight\fi}{%"
_CONTINUED_CAPTION = r"  \par\medskip\tablename~\thetable, continued."


@dataclass(frozen=True)
class CoefficientTable:
    # The header row comes first. Terms are in the first column, and notes in the last.
    rows: list[list[Cell]]
    heading: str
    statistics: dict[str, float | None]
    notes: list[str]
    # The indices of the numeric columns that Markdown and LaTeX include.
    printed_columns: tuple[int, ...] = (1,)

    @classmethod
    def from_subject(cls, subject: ExportSubject, progress: Progress = ignore_progress) -> CoefficientTable:
        if subject.is_guess or not subject.result.supports_inference:
            return _build_estimates_only_table(subject)
        coefficient_covariance = compute_reported_covariance(
            subject.least_squares_fit_given_locks,
            subject.state,
            build_step_progress_callback(progress, 0, 2),
        )
        effects = EffectsSummary.from_covariance(
            subject.snapshot.least_squares,
            coefficient_covariance,
            build_step_progress_callback(progress, 1, 2),
        )
        summary = effects.summary
        notes = [
            f"Standard errors: {summary.standard_error_kind_name}.",
            *subject.data_preparation_notes,
            *summary.warnings,
        ]
        notes += ["The lock on σ changes no coefficient, and these figures ignore it."] * bool(
            subject.fixed_sigma
        )
        rows = build_header_and_coefficient_rows(summary, build_coefficient_table_entries(effects))
        printed_columns = (1,) if coefficient_covariance.is_withheld else (1, 2, 3, 4, 5, 6)
        return cls(rows, subject.heading, collect_fit_statistics(summary), notes, printed_columns)

    def to_csv(self) -> str:
        return format_delimited(self.rows, ",")

    def to_markdown(self) -> str:
        rows, caption = self._format_cells_and_caption(escape_markdown, str)
        term_width, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
        rows.insert(1, ["-" * term_width, *("-" * (width - 1) + ":" for width in widths)])
        lines = (
            f"| {' | '.join([row[0].ljust(term_width), *map(str.rjust, row[1:], widths, strict=True)])} |"
            for row in rows
        )
        # The prefix prevents a title that starts with “1.” or “-” from being parsed as a list.
        return "\n".join([*lines, "", f"Table: {caption}", ""])

    def to_latex(self) -> str:
        """Return one float per page of rows. Unlike longtable, floats can shrink and suit two columns."""
        rows, caption = self._format_cells_and_caption(escape_latex, _format_number_as_latex_math)
        header, *body = (rf"    {' & '.join(row)} \\" for row in rows)
        page_count = math.ceil(len(body) / _MAX_LATEX_ROWS)
        lines = ["% Needs the graphicx package, to shrink a table that is wider than the text."]
        for index, page in enumerate(batched(body, math.ceil(len(body) / page_count), strict=False)):
            tabular = [
                r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"  \begin{{tabular}}{{l{'r' * len(self.printed_columns)}}}",
                *(r"    \hline", header, r"    \hline", *page, r"    \hline"),
                r"  \end{tabular}}",
            ]
            if page_count > 1:
                tabular = [_LIMIT_HEIGHT, *tabular[:-1], tabular[-1] + "}"]
            lines += [r"\clearpage"] * (index > 0 and index % _MAX_PENDING_FLOATS == 0)
            lines += [r"\begin{table}" + "[p]" * (page_count > 1), r"  \centering", *tabular]
            lines += [_CONTINUED_CAPTION if index else rf"  \caption{{{caption}}}", r"\end{table}"]
        return "\n".join([*build_unicode_latex_engine_note("".join(lines)), *lines, ""])

    def _format_cells_and_caption(
        self, escape_text: Callable[[str], str], format_math: Callable[[str], str]
    ) -> tuple[list[list[str]], str]:
        """Return the formatted cells and the caption. Row notes become lettered footnotes in the caption."""
        titles, *rows = self.rows
        names = [str(titles[j]).partition(",")[0] for j in self.printed_columns]
        cells, footnote_markers = [[escape_text(name) for name in ("Term", *names)]], dict[str, str]()
        for row in rows:
            numbers = [
                _format_numeric_cell(row[j], name, format_math)
                for j, name in zip(self.printed_columns, names, strict=True)
            ]
            label = str(row[0])
            if note := str(row[-1] or "").removeprefix(WHOLE_TERM_NOTE).removeprefix("; "):
                label += (
                    f" {footnote_markers.setdefault(note, f'({ascii_lowercase[len(footnote_markers)]})')}"
                )
            cells.append([escape_text(label), *numbers])
        statistics = {
            name: _format_numeric_cell(value, name, format_math) for name, value in self.statistics.items()
        }
        statistics_text = "; ".join(
            f"{escape_text(name)} {'= ' * ('<' not in value)}{value}"
            for name, value in statistics.items()
            if value
        )
        notes = [
            *self.notes,
            *(f"{marker} {note[0].upper()}{note[1:]}." for note, marker in footnote_markers.items()),
        ]
        return cells, " ".join([escape_text(self.heading), f"{statistics_text}.", *map(escape_text, notes)])


def _build_estimates_only_table(subject: ExportSubject) -> CoefficientTable:
    fit, guess, notes = (
        subject.least_squares_fit_given_locks,
        subject.snapshot.guess,
        subject.data_preparation_notes,
    )
    statistics: dict[str, float | None]
    if subject.is_guess:
        rss = None if subject.scale_fit else compute_rss_if_representable(guess.residual_norm)
        statistics = {"n": fit.n, "sigma_mle": guess.sigma, "rss": rss, "log_likelihood": -guess.nll}
        statistics |= (
            {"r_squared": guess.r_squared}
            if guess.r_squared and guess.analysis.result.has_quadratic_nll
            else {}
        )
        notes += [
            f"Noise: {subject.state.noise.distribution.display_name}.",
            "A guess has no standard errors or tests.",
        ]
    else:
        estimate = subject.result
        statistics = build_json_report_dict(estimate) | (
            {"effective_df": None} if estimate.is_maximum_likelihood else {}
        )
        notes += [explain_missing_inference(estimate, "Standard errors and tests"), *estimate.warnings]
        notes += ["σ is held."] * (estimate.is_maximum_likelihood and subject.fixed_sigma is not None)
    rows: list[list[Cell]] = [
        ["Term", "Guess" if subject.is_guess else f"Estimate, {subject.method_description}", "Note"]
    ]
    remarks = dict.fromkeys(subject.aliased_terms, "left out") | dict.fromkeys(
        subject.snapshot.fixed_coefficients | subject.snapshot.fixed_scale_slopes, "held"
    )
    for feature, term, value in zip(fit.design.features, fit.terms, subject.coefficients, strict=True):
        rows.append([feature.label, float(value), remarks.get(term)])
    if scale := subject.varying_scale:
        design = scale.scale_design
        for feature, term, value in zip(design.features, design.terms, scale.coefficients, strict=True):
            rows.append([f"{SCALE_LABEL}: {feature.label}", float(value), remarks.get(SCALE_PREFIX + term)])
        notes.append("σ is the geometric mean of σ(x).")
    return CoefficientTable(
        rows, subject.heading, {name: statistics.get(key) for key, name in _STATISTIC_LABELS.items()}, notes
    )


def _format_numeric_cell(value: Cell, name: str, format_math: Callable[[str], str]) -> str:
    if isinstance(value, str) or value is None or math.isnan(value):
        return ""
    if name.split()[-1] == "p":
        return format_math(
            f"< {_MIN_P_VALUE:g}" if value < _MIN_P_VALUE else _to_ascii_minus(format_number(value, 2))
        )
    return format_math(
        str(value) if isinstance(value, int) else _to_ascii_minus(format_number(value, 4)) if value else "0"
    )


def _to_ascii_minus(text: str) -> str:
    """Return `text` with hyphens for Unicode minus signs, which other programs cannot parse."""
    return text.replace(MINUS, "-")


def _format_number_as_latex_math(text: str) -> str:
    mantissa, _, exponent = text.replace("∞", r"\infty").partition("e")
    return rf"${mantissa} \times 10^{{{exponent}}}$" if exponent else f"${mantissa}$"
