"""The scrollable widget that paints the derivation and tracks the hovered symbol."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QEasingCurve, QEvent, QPointF, QPropertyAnimation, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QHideEvent, QKeyEvent, QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar

from core.plot_data.derivation import DerivationValues
from gui.plotting.highlight import Highlighter, HighlightTarget
from gui.rendering.marks import CachedLayer, Mark, Panel
from gui.rendering.surface import PainterSurface
from gui.runtime.exceptions import catch_exceptions
from gui.style import theme
from gui.views.likelihood.derivation.boxes import iter_box_marks, iter_highlight_target_rects
from gui.views.likelihood.derivation.derivation_layout import DerivationLayout, StepBlock
from gui.widgets import keys
from gui.widgets.focus import build_focus_ring_if_focused

_SCROLL_ACTIONS: dict[int, QScrollBar.SliderAction] = {
    Qt.Key.Key_Up: QScrollBar.SliderAction.SliderSingleStepSub,
    Qt.Key.Key_Down: QScrollBar.SliderAction.SliderSingleStepAdd,
}


class DerivationPage(PainterSurface):
    resized = Signal()
    # Emitted with the number of the unrevealed line that was clicked.
    line_clicked = Signal(int)
    # Emitted when the keyboard highlights another symbol.
    highlight_stepped = Signal()

    def __init__(self, highlight: Highlighter) -> None:
        super().__init__(lambda: [*self.build_marks(), *build_focus_ring_if_focused(self)])
        self._highlight = highlight
        self._content: tuple[DerivationLayout, DerivationValues] | None = None
        self._revealed_count = self._height = 0
        self.scroll_bar = QScrollBar()
        self.scroll_bar.setSingleStep(24)
        policy = self.scroll_bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.scroll_bar.setSizePolicy(policy)
        self.scroll_bar.valueChanged.connect(self._clear_highlight_and_repaint)
        self._scroll_animation = QPropertyAnimation(self.scroll_bar, b"value", self)
        self._scroll_animation.setDuration(260)
        self._scroll_animation.setEasingCurve(QEasingCurve.Type.OutCubic)
        self.scroll_bar.actionTriggered.connect(self._scroll_animation.stop)
        highlight.changed.connect(self.update)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("The derivation")

    def set_layout_and_update_scroll(
        self,
        layout: DerivationLayout,
        values: DerivationValues,
        revealed_count: int,
        is_presenter_driven: bool,
    ) -> None:
        """Show the first `revealed_count` blocks of `layout` with `values`.

        With `is_presenter_driven`, nobody can scroll, so the last revealed line is always kept in view.
        """
        previous_content, self._content = self._content, (layout, values)
        is_step, self._revealed_count = (
            previous_content is not None and revealed_count != self._revealed_count,
            revealed_count,
        )
        # Preserve the top line's screen position when the lines above it change height.
        scroll_offset = self.scroll_bar.value()
        was_in_view = False
        if previous_content and previous_content[0] is not layout:
            was_in_view = not is_step and self._is_block_fully_visible(
                previous_content[0].blocks[revealed_count - 1]
            )
            pairs = list(zip(previous_content[0].blocks, layout.blocks, strict=False))
            old_block, new_block = next((pair for pair in pairs if pair[0].bottom > scroll_offset), pairs[-1])
            scroll_offset = round(
                new_block.top
                + (scroll_offset - old_block.top)
                * (new_block.bottom - new_block.top)
                / (old_block.bottom - old_block.top)
            )
        self.scroll_bar.setRange(
            0,
            layout.snap_scroll_offset_to_break(
                layout.compute_content_height(revealed_count) - self.height(), revealed_count
            ),
        )
        self.scroll_bar.setPageStep(self.height())
        self.scroll_bar.setVisible(self.scroll_bar.maximum() > 0)
        self.scroll_bar.setValue(scroll_offset)
        last_block = layout.blocks[revealed_count - 1]
        is_new_layout = (
            previous_content is None or previous_content[0] is not layout or self._height != self.height()
        )
        self._height = self.height()
        if is_presenter_driven and (is_step or is_new_layout):
            self._scroll_to_block(layout, last_block, 0)
            if not is_step:
                self.finish_scroll_animation()
        elif is_step or (was_in_view and not self._is_block_fully_visible(last_block)):
            self._scroll_to_block(layout, last_block, self.scroll_bar.value())
        self.update()

    def scroll_to_last_revealed_line(self) -> None:
        if self._content:
            layout = self._content[0]
            self._scroll_to_block(layout, layout.blocks[self._revealed_count - 1], self.scroll_bar.value())

    def finish_scroll_animation(self) -> None:
        """Jump to the end of the scroll animation, if it is running."""
        if self._scroll_animation.state() == self._scroll_animation.State.Running:
            self._scroll_animation.setCurrentTime(self._scroll_animation.duration())

    def build_marks(self) -> list[Mark]:
        palette, scroll_offset = theme.current, self.scroll_bar.value()
        if self._content is None:
            return [CachedLayer("page", palette, list, palette.card)]
        layout, values = self._content
        marks: list[Mark] = [
            CachedLayer(
                "page",
                (layout, scroll_offset, self._revealed_count),
                partial(self._build_static_marks, layout),
                palette.card,
            )
        ]
        for block in self._get_visible_blocks(layout):
            for row in block.rows:
                for box, x in row.iter_dynamic_boxes_with_x(values):
                    marks += iter_box_marks(box, block.mark_role, x, row.baseline - scroll_offset, row.em)
        if highlighted := self._highlight.target:
            rects = (
                rect.adjusted(-2, -1, 2, 1)
                for subject, rect in self.iter_visible_symbol_rects()
                if subject is highlighted
            )
            marks += [
                Panel("glow", rect, palette.selection, 0.18 if palette.is_dark else 0.3) for rect in rects
            ]
        return marks

    def iter_visible_symbol_rects(self) -> Iterator[tuple[HighlightTarget, QRectF]]:
        """Yield (subject, pixel rectangle) for each symbol in the visible blocks."""
        if self._content:
            layout, values = self._content
            for row in (row for block in self._get_visible_blocks(layout) for row in block.rows):
                for box, x in (*row.iter_static_boxes_with_x(), *row.iter_dynamic_boxes_with_x(values)):
                    yield from iter_highlight_target_rects(
                        box, x, row.baseline - self.scroll_bar.value(), row.em
                    )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Highlight the symbol under the pointer, and show a hand cursor over an unrevealed line."""
        position = event.position()
        hits = [
            (subject, rect)
            for subject, rect in self.iter_visible_symbol_rects()
            if rect.adjusted(-3, -3, 3, 3).contains(position)
        ]
        hits.sort(key=lambda hit: not hit[1].contains(position))
        self._highlight.set_highlighted_quantity(hits[0][0] if hits else None)
        is_link = self._find_unrevealed_line_number_at(position) is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Emit `line_clicked` for a left click on an unrevealed line."""
        if event.button() == Qt.MouseButton.LeftButton and (
            number := self._find_unrevealed_line_number_at(event.position())
        ):
            self.line_clicked.emit(number)

    def wheelEvent(self, event: QWheelEvent) -> None:
        QApplication.sendEvent(self.scroll_bar, event)

    def event(self, event: QEvent) -> bool:
        """Clear the symbol highlight on Escape."""
        is_escape = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Escape
        if is_escape and self._highlight.target:
            # Accepting the ShortcutOverride stops Esc from triggering the window's shortcut.
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self._highlight.set_highlighted_quantity(None)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Step through the symbols with Shift+Left or Right, and scroll with Up or Down."""
        # Page Down does not scroll: a presentation remote sends it to reveal a line.
        if keys.has_shift_modifier(event) and (step := keys.ARROW_DIRECTIONS.get(event.key(), (0, 0))[0]):
            self._highlight_next_or_previous_symbol(step)
        elif event.key() in _SCROLL_ACTIONS:
            self.scroll_bar.triggerAction(_SCROLL_ACTIONS[event.key()])
        else:
            event.ignore()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Clear the symbol highlight."""
        super().focusOutEvent(event)
        self._highlight.set_highlighted_quantity(None)

    def leaveEvent(self, event: QEvent) -> None:
        """Clear the symbol highlight."""
        self._highlight.set_highlighted_quantity(None)

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Release the content and clear the symbol highlight."""
        self._content = None
        self._highlight.set_highlighted_quantity(None)

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Emit `resized`."""
        self.resized.emit()

    def _highlight_next_or_previous_symbol(self, step: int) -> None:
        """Highlight the next visible subject in reading order, or the previous one if `step` is −1.

        Each subject is visited once, since all of its symbols are highlighted together.
        """
        self.finish_scroll_animation()  # Scrolling would clear the highlight.
        visible_subjects = (
            subject
            for subject, rect in self.iter_visible_symbol_rects()
            if rect.intersects(QRectF(self.rect()))
        )
        subjects = list(dict.fromkeys(visible_subjects))[::step]
        self._highlight.set_highlighted_quantity(
            keys.get_next_item_cyclically(subjects, self._highlight.target)
        )
        self.highlight_stepped.emit()

    def _clear_highlight_and_repaint(self) -> None:
        self._highlight.set_highlighted_quantity(None)
        self.update()

    def _scroll_to_block(self, layout: DerivationLayout, block: StepBlock, scroll_offset: int) -> None:
        """Animate to the offset nearest `scroll_offset` at which `block` is visible."""
        self._scroll_animation.stop()
        min_offset = layout.snap_scroll_offset_to_break(
            block.bottom + layout.title_height - self.height(), block.number
        )
        # Showing the previous line takes priority over showing the next title.
        if (previous := layout.blocks[max(block.number - 2, 0)]).top + self.height() >= block.bottom:
            min_offset = min(min_offset, round(previous.top))
        target_offset = min(block.top, max(scroll_offset, min_offset))
        self._scroll_animation.setStartValue(self.scroll_bar.value())
        self._scroll_animation.setEndValue(min(round(target_offset), self.scroll_bar.maximum()))
        self._scroll_animation.start()

    def _is_block_fully_visible(self, block: StepBlock) -> bool:
        """Return whether all of `block` is visible once any scroll animation ends."""
        top = (
            self._scroll_animation.endValue()
            if self._scroll_animation.state() == self._scroll_animation.State.Running
            else self.scroll_bar.value()
        )
        return bool(top <= block.top and block.bottom <= top + self.height())

    def _get_visible_blocks(self, layout: DerivationLayout) -> list[StepBlock]:
        top = self.scroll_bar.value()
        return [
            block
            for block in layout.blocks[: self._revealed_count]
            if block.bottom > top and block.top < top + self.height()
        ]

    def _build_static_marks(self, layout: DerivationLayout) -> Iterator[Mark]:
        for block in self._get_visible_blocks(layout):
            yield from layout.build_static_marks_for_block(
                block, self.scroll_bar.value(), block.number == self._revealed_count
            )
        for block, rect in layout.iter_unrevealed_title_rects(self._revealed_count):
            if rect.bottom() <= self.scroll_bar.value() + self.height():
                yield from layout.build_step_number_and_title_marks(
                    block, rect.top() - self.scroll_bar.value(), theme.current.muted
                )

    def _find_unrevealed_line_number_at(self, position: QPointF) -> int | None:
        unrevealed = (
            self._content[0].iter_unrevealed_title_rects(self._revealed_count) if self._content else ()
        )
        position = position + QPointF(0, self.scroll_bar.value())
        return next((block.number for block, rect in unrevealed if rect.contains(position)), None)
