"""The assumption checks, each with a summary sentence and remedy buttons."""

from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from core.statistics.diagnostics.checks.check import TEST_NAMES, AssumptionCheck
from core.statistics.diagnostics.violations import Verdict
from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.plotting.check_request import request_assumption_checks
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.runtime.results import Pending, Ready
from gui.store.layout_edits import with_view_replaced
from gui.store.layouts import get_view_rects
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import CAPTION, FontSpec, to_qcolor, to_qfont
from gui.widgets.box_layouts import STRETCH, make_hbox, make_scroll_area, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_tooltip

_VERDICT_SYMBOLS = {Verdict.HOLDS: "✓", Verdict.HANDLED: "✓", Verdict.INCONCLUSIVE: "?", Verdict.FAILS: "!"}
_MAX_REMEDIES = 3
_ACF_VIEW, _REPLACED_VIEW = "autocorrelation", "scale-location"
# Below this view height, the statistics appear only in the tooltips.
_MIN_STATISTICS_HEIGHT = 760


class VerdictIcon(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.verdict = Verdict.INCONCLUSIVE
        self.setFixedSize(18, 18)

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        palette, is_failure = theme.current, self.verdict is Verdict.FAILS
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(
                to_qcolor(palette.text) if self.verdict is Verdict.INCONCLUSIVE else Qt.PenStyle.NoPen
            )
            painter.setBrush(to_qcolor(palette.above if is_failure else palette.well))
            painter.drawEllipse(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5))
            painter.setPen(to_qcolor(palette.card if is_failure else palette.text))
            painter.setFont(to_qfont(FontSpec(12, 600)))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, _VERDICT_SYMBOLS[self.verdict])


class CheckRow(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self.check: AssumptionCheck | None = None
        self.icon, self.heading = VerdictIcon(), TextLabel(style=FontSpec(13, 600))
        self.test_label = TextLabel("", FontSpec(11), muted=True)
        self.test_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        heading_row = make_hbox(self.heading, spacing=6)
        heading_row.addWidget(self.test_label, 1)
        self.summary_label, self.statistics_label = (
            TextLabel(style=CAPTION, wrap=True),
            TextLabel("", FontSpec(11), muted=True, wrap=True),
        )
        self.buttons = [
            Button(button_style=ButtonStyle.CHIP).connect_click(partial(self._apply_remedy, i))
            for i in range(_MAX_REMEDIES)
        ]
        self._remedy_layout = make_hbox(
            make_hbox(self.buttons[0], STRETCH),
            make_hbox(*self.buttons[1:], STRETCH, spacing=4),
            spacing=4,
            margins=(0, 2, 0, 0),
        )
        self._remedy_layout.setStretch(1, 1)
        self._remedy_bar = wrap_layout_in_widget(self._remedy_layout)
        self.acf_button = Button("Show the ACF", button_style=ButtonStyle.DASHED).connect_click(
            self._show_acf
        )
        self._acf_bar = wrap_layout_in_widget(make_hbox(self.acf_button, STRETCH, margins=(0, 2, 0, 0)))
        text_column = make_vbox(
            heading_row,
            self.summary_label,
            self.statistics_label,
            self._remedy_bar,
            self._acf_bar,
            spacing=1,
            margins=(0, 1, 0, 0),
        )
        self.setLayout(make_hbox(make_vbox(self.icon, STRETCH), text_column, spacing=8))

    def display_check(self, check: AssumptionCheck, show_statistics: bool) -> None:
        self.check, self.icon.verdict = check, check.verdict
        self.icon.setAccessibleName(check.verdict)
        self.icon.update()
        set_tooltip(self, f"{check.verdict}. {check.statistics_text}".strip())
        self.heading.setText(check.assumption)
        self.test_label.setText(TEST_NAMES[check.assumption])
        self.summary_label.setText(check.message)
        self.statistics_label.setText(check.statistics_text)
        self.statistics_label.setVisible(show_statistics and bool(check.statistics_text))
        self._remedy_bar.setVisible(bool(check.remedies))
        views = get_view_rects(self._store.snapshot.state)
        self._acf_bar.setVisible(
            check.is_visible_in_acf and _ACF_VIEW not in views and _REPLACED_VIEW in views
        )
        for i, button in enumerate(self.buttons):
            button.setVisible(i < len(check.remedies))
        for button, remedy in zip(self.buttons, check.remedies, strict=False):
            button.set_label_and_icon(remedy.label)
            set_tooltip(button, remedy.label)
        self._wrap_remedies_to_width()

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._wrap_remedies_to_width()

    def _wrap_remedies_to_width(self) -> None:
        """Give the first remedy a line of its own if the buttons would otherwise be elided."""
        widths = [button.sizeHint().width() + 4 for button in self.buttons if not button.isHidden()]
        is_wrapped = len(widths) > 1 and sum(widths) > self.width() - self.icon.width() - 8
        directions = self._remedy_layout.Direction
        self._remedy_layout.setDirection(directions.TopToBottom if is_wrapped else directions.LeftToRight)

    def _show_acf(self) -> None:
        self._store.apply_display_edit(lambda state: with_view_replaced(state, _REPLACED_VIEW, _ACF_VIEW))

    def _apply_remedy(self, remedy_index: int) -> None:
        if self.check:
            remedy, snapshot = self.check.remedies[remedy_index], self._store.snapshot
            self._store.apply_edit(lambda state: remedy.edit(state, snapshot), remedy.label)


class ChecksView(Card):
    name = "checks"
    heading = "Assumptions"
    supports_scale_terms = True
    message_subject = "The theory behind these tests"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.check_rows = [CheckRow(store) for _ in TEST_NAMES]
        self._list_layout = make_vbox(*self.check_rows, STRETCH, margins=(0, 6, 0, 0))
        self.scroll_area = make_scroll_area(self._list_layout)
        self.body.addWidget(self.scroll_area)
        self._source_title: object = None

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        checks_result = request_assumption_checks(self.store, snapshot)
        if not isinstance(checks_result, Ready):
            # On small data the result arrives almost immediately, so clearing the card would flicker.
            is_briefly_pending = isinstance(
                checks_result, Pending
            ) and snapshot.analysis.is_within_frame_budget(1)
            return (
                None
                if is_briefly_pending and self._source_title == snapshot.state.source.title
                else checks_result
            )
        checks = checks_result.value
        self._source_title = snapshot.state.source.title
        is_tall = self.height() >= _MIN_STATISTICS_HEIGHT
        self._list_layout.setSpacing(22 if is_tall else 10)
        for check_row, check in zip(self.check_rows, checks, strict=False):
            check_row.display_check(check, is_tall or self.has_wide_layout)
        for i, check_row in enumerate(self.check_rows):
            check_row.setVisible(i < len(checks))
        return None
