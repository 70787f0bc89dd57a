"""Compares the current model with the pinned ones."""

import math
from functools import partial

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent

from core.estimators.fit.covariance import MIN_RELIABLE_CLUSTER_COUNT, POST_SELECTION_CAVEAT, CovarianceKind
from core.estimators.fit.folds import FoldScheme
from core.statistics.comparison.folds import get_selected_fold_scheme
from core.statistics.comparison.model_scores import ComparisonTable, ModelScore, compare_models
from core.statistics.comparison.nesting import NestedTest
from core.statistics.comparison.pins import remove_pin, restore_pinned_model
from core.statistics.comparison.scale_comparison import MAX_LEAVE_ONE_OUT_ROWS
from core.statistics.inference.estimate import build_covariance_cache_key
from core.util.arrays import Progress
from core.util.text import format_number
from core.workspace.options import COMPARE_ON_SHARED_ROWS
from core.workspace.snapshot import Snapshot
from core.workspace.state import PinnedModel
from gui.plotting.card import Card
from gui.rendering.marks import Mark
from gui.rendering.painter import MarkPainter
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Pending, Ready
from gui.store.commands import pin_current_fit_for_comparison
from gui.store.store import Store
from gui.views.models.comparison_table import (
    HEADER_HEIGHT,
    ROW_HEIGHT,
    build_table_marks,
    format_formula_with_weights_and_locks,
    format_missing_statistics_reason,
)
from gui.widgets.box_layouts import STRETCH, make_scroll_area, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import MessageLabel
from gui.widgets.tooltip_regions import TooltipRegionWidget
from gui.widgets.tooltips import set_enabled_with_reason


class ComparisonTableWidget(TooltipRegionWidget):
    """The table of models, with two buttons at the end of each pinned model's row."""

    def __init__(self, store: Store) -> None:
        super().__init__("The models compared")
        self._store, self._painter = store, MarkPainter()
        self._pins: tuple[PinnedModel, ...] = ()
        self.comparison: ComparisonTable | None = None
        # The (restore, remove) buttons, by pin name.
        self.buttons: dict[str, tuple[Button, Button]] = {}

    def set_comparison_and_update_pin_buttons(
        self, comparison: ComparisonTable, pins: tuple[PinnedModel, ...]
    ) -> None:
        if pins != self._pins:
            for pair in self.buttons.values():
                for button in pair:
                    button.hide()
                    button.deleteLater()
            self._pins, self.buttons = (
                pins,
                {pin.name: self._create_restore_and_remove_buttons(pin) for pin in pins},
            )
            self._position_pin_buttons()
        self.comparison = comparison
        self.setFixedHeight(HEADER_HEIGHT + ROW_HEIGHT * len(comparison.scores))
        self.update()

    def build_marks(self) -> list[Mark]:
        width = self.width() - 2 * ROW_HEIGHT * bool(self._pins) - 4
        return (
            [*build_table_marks(self.comparison, width), *self.build_focus_highlight_and_ring()]
            if self.comparison
            else []
        )

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.35)
            self._painter.paint(painter, self.build_marks(), self.size())

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Reposition the buttons of the pinned models."""
        self._position_pin_buttons()

    def get_tooltip_regions(self) -> list[tuple[QRect, str]]:
        scores, width = self.comparison.scores if self.comparison else (), self.width()
        row_regions = [
            (QRect(0, HEADER_HEIGHT + i * ROW_HEIGHT, width, ROW_HEIGHT), _format_row_tooltip(score))
            for i, score in enumerate(scores)
        ]
        return [*row_regions, (QRect(0, 0, width, HEADER_HEIGHT), _HEADER_TOOLTIP)]

    def _create_restore_and_remove_buttons(self, pin: PinnedModel) -> tuple[Button, Button]:
        restore_button = Button(
            icon="undo", tooltip=f"Go back to model {pin.name}", button_style=ButtonStyle.QUIET
        )
        remove_button = Button(
            icon="close", tooltip=f"Take pin {pin.name} away", button_style=ButtonStyle.QUIET
        )
        restore_button.connect_click(
            lambda: self._store.apply_edit(partial(restore_pinned_model, pin=pin), f"Go back to {pin.name}")
        )
        remove_button.connect_click(
            lambda: self._store.apply_edit(partial(remove_pin, name=pin.name), "Remove a pin")
        )
        for button in (restore_button, remove_button):
            button.setParent(self)
            button.show()
        return restore_button, remove_button

    def _position_pin_buttons(self) -> None:
        for row_index, pair in enumerate(self.buttons.values(), 1):
            for button_index, button in enumerate(pair):
                button.setGeometry(
                    self.width() - (2 - button_index) * ROW_HEIGHT,
                    HEADER_HEIGHT + row_index * ROW_HEIGHT,
                    ROW_HEIGHT,
                    ROW_HEIGHT,
                )


class ComparisonView(Card):
    name = "comparison"
    heading = "Compare models"
    supports_scale_terms = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.shared_rows_button = Button(
            "Refit on shared rows",
            tooltip="Compare the models on the rows that all of them use. Only this table changes",
            button_style=ButtonStyle.CHIP,
        )
        self.shared_rows_button.connect_click(
            lambda: store.set_display_option(COMPARE_ON_SHARED_ROWS, not self._is_comparing_on_shared_rows)
        )
        self.pin_button = Button(
            "Pin", "add", "Keep this fit, to compare others with  (Ctrl+P)", ButtonStyle.CHIP
        )
        self.pin_button.connect_click(lambda: pin_current_fit_for_comparison(store))
        self.buttons.addWidget(self.shared_rows_button)
        self.buttons.addSpacing(4)
        self.buttons.addWidget(self.pin_button)
        self.shared_rows_button.hide()
        self.table, self.hint_label = ComparisonTableWidget(store), MessageLabel()
        self.hint_label.set_message(Message(hint="Pin this model, then change it to compare the two."))
        self.body.addWidget(make_scroll_area(make_vbox(self.table, self.hint_label, STRETCH)))

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        pins, folds, is_shared = (
            snapshot.state.pins,
            get_selected_fold_scheme(snapshot),
            self._is_comparing_on_shared_rows,
        )

        def compute_comparison(progress: Progress) -> ComparisonTable:
            return compare_models(
                snapshot.get_least_squares_fit_given_locks(progress),
                pins,
                snapshot.table,
                folds,
                is_shared,
                progress,
                snapshot.state.covariance_options,
                snapshot.state.is_inference_withheld,
            )

        key = build_covariance_cache_key(snapshot), pins, folds, is_shared
        is_small = all(pin.fit.n <= snapshot.least_squares.n and len(pin.fit.terms) <= 40 for pin in pins)
        has_scale = snapshot.analysis.scale_fit or any(pin.fit.design.scale_design for pin in pins)
        pass_count = 4 * (1 + len(pins)) if is_small and not has_scale else math.inf
        result = self.store.results.get_or_start_computing(
            "Comparing", snapshot, key, compute_comparison, pass_count
        )
        set_enabled_with_reason(self.table, isinstance(result, Ready), "The models are being compared.")
        if isinstance(result, Pending) and self.table.comparison:
            # Keep the previous table, dimmed, so that a short wait does not flicker.
            self.set_caption(result)
            return None
        if not isinstance(result, Ready):
            return result
        comparison = result.value
        self.table.set_comparison_and_update_pin_buttons(comparison, pins)
        self.hint_label.setVisible(not pins)
        self.shared_rows_button.setVisible(comparison.has_different_rows)
        self.shared_rows_button.set_label_and_icon(
            "Back to their own rows" if is_shared else "Refit on shared rows"
        )
        self.set_caption(_build_caption(snapshot, comparison, folds, is_shared))
        return None

    @property
    def _is_comparing_on_shared_rows(self) -> bool:
        return self.store.snapshot.state.display.get_option(COMPARE_ON_SHARED_ROWS)


_HEADER_TOOLTIP = (
    "Parameters include σ, or all of γ. The best in each column is shaded: the highest log-likelihood, and "
    "the lowest AIC, BIC and cross-validated error. F and likelihood-ratio tests are against the present "
    "model, and a small p favours the larger of the two."
)


def _build_caption(
    snapshot: Snapshot, comparison: ComparisonTable, folds: FoldScheme, is_shared: bool
) -> Message:
    compared = [score for score in comparison.scores if not score.exclusion_reason]
    design, notes = compared[0].fit.design, []
    if is_shared and comparison.has_different_rows:
        notes.append(f"Refitted on the {design.row_count:,} rows they share.")
    if any(
        score.fit.design.response_transform and score.fit.design.response_transform.steps
        for score in compared
    ):
        notes.append(f"Log-lik. and errors are of {design.model.response_name}, so models compare.")
        if (fitted_response := snapshot.least_squares.design.response.name) != design.model.response_name:
            notes.append(f"The NLL above is of {fitted_response}: it differs by the Jacobian.")
    notes.append(f"CV error is the {'weighted ' * comparison.is_weighted}RMSE, by {folds.display_name}.")
    if any(isinstance(score.test, NestedTest) for score in compared):
        state, errors = snapshot.state, snapshot.state.covariance_options
        errors_clause = f", with {errors.format_estimator_name(design.row_count)} errors"
        notes.append(f"Tests are against Now{errors_clause * (errors.kind is not CovarianceKind.CLASSICAL)}.")
        test_df = min(score.test.df_residual for score in compared if isinstance(score.test, NestedTest))
        if errors.kind is CovarianceKind.CLUSTER and test_df + 1 < MIN_RELIABLE_CLUSTER_COUNT:
            notes.append(f"With only {test_df + 1} clusters, p-values tend to be too small.")
        selections = [state.term_selection, *(pin.term_selection for pin in state.pins)]
        if any(selection and selection.shows_inference for selection in selections):
            notes.append(POST_SELECTION_CAVEAT)
    has_missing_score = any(math.isnan(score.aic) or math.isnan(score.error) for score in compared)
    return Message(" ".join(notes), hint="Point at a dash for its reason." if has_missing_score else "")


def _format_row_tooltip(score: ModelScore) -> str:
    lines = [format_formula_with_weights_and_locks(score)[:600], format_missing_statistics_reason(score)]
    if isinstance(test := score.test, NestedTest):
        if not math.isnan(test.f):
            lines.append(
                f"F({test.df:,}, {test.df_residual:,}) = {format_number(test.f)}, "
                f"p = {format_number(test.f_p)}"
            )
        if not math.isnan(test.lr_statistic):
            lines.append(
                f"χ²({test.df:,}) = {format_number(test.lr_statistic)}, p = {format_number(test.lr_p)}"
            )
    if not score.exclusion_reason and math.isnan(score.aic):
        cause = (
            "The fit is perfect"
            if score.fit.is_perfect
            else "The transform's derivative is 0 or infinite at some observation"
        )
        lines.append(f"{cause}, so the likelihood has no finite value.")
    if not score.exclusion_reason and math.isnan(score.error):
        lines.append(
            f"With σ(x), a CV error needs a bounded likelihood in every fold, and leave-one-out needs "
            f"at most {MAX_LEAVE_ONE_OUT_ROWS} rows."
            if score.fit.design.scale_design
            else "Some held-out observation cannot be predicted from the others, so there is no CV error."
        )
    return "\n".join(filter(None, lines))
