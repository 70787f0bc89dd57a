"""The coefficient table view: estimates, their uncertainty and the fit summary."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QFrame

from core.estimators.fit.fit_result import FitResult
from core.estimators.fit.result import Fit, find_aliased_terms_to_remove
from core.model.terms import Term
from core.statistics.inference import columns, summary_text
from core.statistics.inference.entries import (
    CoefficientEntry,
    build_coefficient_table_entries,
    build_point_estimate_entries,
)
from core.statistics.inference.estimate import build_covariance_cache_key
from core.statistics.inference.summary import EffectsSummary, InferenceSummary, get_least_squares_fit
from core.util.arrays import Progress, Vector
from core.util.text import join_with_conjunction
from core.workspace.options import SELECTED_TERM
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from core.workspace.term_selection import with_post_selection_inference
from gui.plotting.card import Card
from gui.plotting.shared_requests import request_best_fit_given_locks, request_coefficient_covariance
from gui.runtime.job import Job
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Ready, Result
from gui.store.commands import format_term_removal_label, remove_terms
from gui.store.store import Store
from gui.style.theme import CAPTION, FontSpec
from gui.views.effects.coefficient_table import CoefficientTable
from gui.views.effects.covariance_controls import CovarianceControls
from gui.views.effects.term_selection import get_selected_coefficient_index
from gui.widgets.box_layouts import STRETCH, make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip


class CoefficientsView(Card):
    name = "coefficients"
    heading = "Coefficients"
    supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        # At most one is set: `summary` for least squares, `estimate` for any other fit.
        self.summary: InferenceSummary | None = None
        self.estimate: FitResult | None = None
        self._removable_terms: list[Term] = []
        self._is_term_row_selected = False
        self.covariance_controls = CovarianceControls(store)
        self.copy_button = Button(
            "Copy",
            tooltip="Copy the table with every digit, for a spreadsheet or a document",
            button_style=ButtonStyle.QUIET,
        )
        self.copy_button.connect_click(self.copy_table_to_clipboard)
        QShortcut(QKeySequence(QKeySequence.StandardKey.Copy), self).activated.connect(
            self.copy_table_to_clipboard
        )
        self.buttons.addLayout(make_hbox(self.covariance_controls, 4, self.copy_button, STRETCH, spacing=2))

        self.warning_label = TextLabel(style=CAPTION, wrap=True)
        self.remove_button = Button(button_style=ButtonStyle.CHIP).connect_click(self._remove_aliased_terms)
        self.remove_button.setMaximumWidth(220)
        self.inference_button = Button(
            tooltip="Standard errors, tests and intervals that ignore the selection, here and in exports",
            button_style=ButtonStyle.CHIP,
        ).connect_click(self._toggle_post_selection_inference)
        self.notice, notice_layout = (
            QFrame(),
            make_hbox(
                self.warning_label,
                self.remove_button,
                self.inference_button,
                spacing=10,
                margins=(10, 6, 8, 6),
            ),
        )
        notice_layout.setStretch(0, 1)
        self.notice.setObjectName("notice")
        self.notice.setLayout(notice_layout)

        self.table = CoefficientTable()
        self.table.row_selected.connect(self._select_coefficient_in_row)
        self.table.hovered.connect(self._explain_hovered_or_current_row)
        self.table.resized.connect(self._update_caption)
        self.explanation_label = TextLabel(wrap=True)
        # Three lines; a fixed height stops the table from moving.
        self.explanation_label.setFixedHeight(60)
        self.constraint_label = TextLabel(style=FontSpec(12, 600), wrap=True)
        self.statistics_label = TextLabel(style=CAPTION, muted=True, wrap=True)
        for widget in (
            self.notice,
            self.table,
            self.explanation_label,
            self.constraint_label,
            self.statistics_label,
        ):
            self.body.addWidget(widget, int(widget is self.table))
        self.body.insertStretch(self.body.indexOf(self.constraint_label))
        self.body.setContentsMargins(0, 4, 0, 4)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        supports_inference, selection = (
            snapshot.analysis.result.supports_inference,
            snapshot.state.term_selection,
        )
        has_errors = supports_inference and not snapshot.state.is_inference_withheld
        self.covariance_controls.setVisible(has_errors)
        self.covariance_controls.sync_controls_with_snapshot(snapshot)
        self.inference_button.setVisible(supports_inference and selection is not None)
        self.inference_button.set_label_and_icon("Hide them" if has_errors else "Show anyway")
        result = (
            self._request_inference_summary_and_entries(snapshot)
            if supports_inference
            else self._request_fit_and_point_estimate_entries(snapshot)
        )
        self.summary = self.estimate = None
        set_enabled_with_reason(self.copy_button, isinstance(result, Ready), "There is no table to copy yet.")
        if not isinstance(result, Ready):
            self.table.set_entries_and_update_layout((), str(result))
            for widget in (self.explanation_label, self.constraint_label, self.statistics_label):
                widget.clear()
            self.notice.hide()
            return None
        source, entries = result.value
        is_tuning = bool(snapshot.gesture_start and not snapshot.analysis.result.is_maximum_likelihood)
        self.table.set_entries_and_update_layout(entries, has_errors=has_errors, freeze_layout=is_tuning)
        if isinstance(source, InferenceSummary):
            self.summary = source
            self._update_aliasing_and_caveat_notice(
                source.fit, " ".join(source.covariance.caveats), source.warnings
            )
            self.constraint_label.setText(summary_text.describe_likelihood_ratio_tests(source))
            self.statistics_label.setText("\n".join(summary_text.format_goodness_of_fit_lines(source)))
        else:
            self.estimate = source
            if not source.is_maximum_likelihood:  # Such a fit drops no aliased terms.
                self.notice.hide()
            else:
                self._update_aliasing_and_caveat_notice(
                    source.least_squares, "", source.least_squares.warnings
                )
            self.statistics_label.setText("\n".join(summary_text.format_fit_lines_without_inference(source)))
        self.constraint_label.setVisible(bool(self.summary and self.constraint_label.text()))
        self._select_row_of_coefficient(get_selected_coefficient_index(snapshot))
        self._explain_hovered_or_current_row()
        self._update_caption()
        return None

    def copy_table_to_clipboard(self) -> None:
        if (source := self.summary or self.estimate) is None or not self.table.isVisible():
            return
        format_table = partial(
            _format_table_as_text_and_html, source, self.table.entries, self.store.snapshot.state
        )
        self.store.jobs.task_runner.submit_replacing_queued_job(
            Job(source, "Copying", format_table, self._set_clipboard_and_show_copied, self.store.failed.emit)
        )

    def _set_clipboard_and_show_copied(self, text_and_html: tuple[str, str]) -> None:
        data = QMimeData()
        data.setText(text_and_html[0])
        data.setHtml(text_and_html[1])
        QApplication.clipboard().setMimeData(data)
        self.copy_button.set_label_and_icon("Copied")
        QTimer.singleShot(1500, self, lambda: self.copy_button.set_label_and_icon("Copy"))

    def _request_inference_summary_and_entries(
        self, snapshot: Snapshot
    ) -> Result[tuple[InferenceSummary, list[CoefficientEntry]]]:
        if not isinstance(result := request_coefficient_covariance(self.store, snapshot), Ready):
            return result
        covariance = result.value

        def compute_summary_and_entries(
            progress: Progress,
        ) -> tuple[InferenceSummary, list[CoefficientEntry]]:
            effects = EffectsSummary.from_covariance(snapshot.least_squares, covariance, progress)
            return effects.summary, build_coefficient_table_entries(effects)

        return self.store.results.get_or_start_computing(
            "Coefficients", snapshot, build_covariance_cache_key(snapshot), compute_summary_and_entries
        )

    def _request_fit_and_point_estimate_entries(
        self, snapshot: Snapshot
    ) -> Result[tuple[FitResult, list[CoefficientEntry]]]:
        if not isinstance(estimate_result := request_best_fit_given_locks(self.store, snapshot), Ready):
            return estimate_result
        estimate = estimate_result.value
        scales_result = self.store.results.get_or_start_computing(
            "Coefficients", snapshot, (), partial(_compute_standardization_factors, snapshot.least_squares)
        )
        if not isinstance(scales_result, Ready):
            return scales_result
        scales = scales_result.value
        return Ready(
            (
                estimate,
                build_point_estimate_entries(
                    estimate, scales, snapshot.gesture_start_snapshot.analysis.result.dropped_terms
                ),
            )
        )

    def _select_row_of_coefficient(self, column_index: int) -> None:
        """Select the row of `column_index`, unless its term's header, directly above, is selected."""
        entries = self.table.entries
        row_index = next(i for i, entry in enumerate(entries) if entry.column_index == column_index)
        if not (
            self.table.current_index == row_index - 1
            and entries[row_index - 1].column_index is None
            and self._is_term_row_selected
        ):
            self.table.set_current_row_and_scroll_to_it(row_index)

    def _select_coefficient_in_row(self, row_index: int) -> None:
        entries = self.table.entries
        self._is_term_row_selected = entries[row_index].is_header
        column_index = entries[row_index + self._is_term_row_selected].column_index
        self.table.set_current_row_and_scroll_to_it(row_index)
        if (source := self.summary or self.estimate) and column_index is not None:
            self.store.set_display_option(SELECTED_TERM, get_least_squares_fit(source).terms[column_index])
        self._explain_hovered_or_current_row()
        announce_to_screen_reader_if_focused(self.table, self.explanation_label.text())

    def _update_caption(self) -> None:
        scale = "standardised" if self.table.shared_bar_axis_limit else "each on its own scale"
        hint = (
            f"Maximise to see {join_with_conjunction(hidden_columns)}."
            if (hidden_columns := self.table.hidden_column_titles)
            else ""
        )
        if self.estimate:
            heading, bar_note = f"Fitted {self.estimate.fitting_method_phrase}.", f" Marks are {scale}."
        elif self.summary and self.summary.covariance.is_withheld:
            heading, bar_note = "The best fit.", f" Marks are {scale}."
        else:
            heading, bar_note = "The best fit.", f" Bars are 95% intervals, {scale}."
        self.set_caption(Message(heading + bar_note * self.table.is_bar_column_visible, hint))

    def _explain_hovered_or_current_row(self) -> None:
        row_index = self.table.current_index if self.table.hovered_index is None else self.table.hovered_index
        if self.summary:
            self.explanation_label.setText(
                summary_text.describe_coefficient_entry(self.summary, self.table.entries[row_index])
            )
        elif self.estimate:
            self.explanation_label.setText(
                summary_text.interpret_entry_without_inference(self.estimate, self.table.entries[row_index])
            )
        set_tooltip(self.explanation_label, self.explanation_label.text())

    def _update_aliasing_and_caveat_notice(self, fit: Fit, problem: str, details: tuple[str, ...]) -> None:
        message = f"{summary_text.describe_aliased_terms(fit)} {problem}".strip()
        self.notice.setVisible(bool(message))
        self.warning_label.setText(message)
        set_tooltip(self.warning_label, " ".join(details))
        self._removable_terms = terms = find_aliased_terms_to_remove(fit)
        self.remove_button.setVisible(bool(terms))
        self.remove_button.set_label_and_icon(format_term_removal_label(terms))

    def _remove_aliased_terms(self) -> None:
        remove_terms(self.store, self._removable_terms)

    def _toggle_post_selection_inference(self) -> None:
        is_shown = self.store.state.is_inference_withheld
        self.store.apply_edit(
            partial(with_post_selection_inference, is_shown=is_shown),
            f"{'Show' if is_shown else 'Hide'} the tests and intervals",
        )


def _compute_standardization_factors(fit: Fit, progress: Progress) -> Vector:
    return columns.compute_standardizing_factors(fit, columns.compute_raw_r_factor(fit, progress))


def _format_table_as_text_and_html(
    source: InferenceSummary | FitResult,
    entries: Sequence[CoefficientEntry],
    state: State,
    progress: Progress,
) -> tuple[str, str]:
    """Return the table as (plain text, HTML)."""
    # Imported lazily because they import polars, which only copying needs.
    from core.io.coefficient_rows import format_summary_as_tsv_and_html, format_table_as_tsv_and_html
    from core.io.export.subject import ExportSubject
    from core.io.export.table import CoefficientTable

    if isinstance(source, InferenceSummary):
        return format_summary_as_tsv_and_html(source, entries)
    grid = CoefficientTable.from_subject(ExportSubject.from_state(state, progress=progress), progress)
    return format_table_as_tsv_and_html(
        grid.rows, {name: value for name, value in grid.statistics.items() if value is not None}
    )
