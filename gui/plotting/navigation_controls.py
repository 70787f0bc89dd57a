"""A plot's zoom menu, its panel for typed limits, and the two buttons in its bottom corners."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QLayout, QLineEdit, QMenu, QWidget

from core.util.errors import InputError
from gui.plotting.axis_limits import AdjustableAxis, format_bounds_as_text_pair
from gui.plotting.limit_editor import LimitEditor, NavigationTarget
from gui.rendering import text
from gui.store.store import Store
from gui.style.notation import translate_name_if_model_symbol
from gui.style.theme import CAPTION, STRONG
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.inputs import Popover
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.menu_helpers import add_menu_action, elide_and_escape_menu_text
from gui.widgets.screen_reader import announce_to_screen_reader_if_focused
from gui.widgets.tooltips import set_tooltip

BUTTON_HEIGHT = 20
_POPOVER_WIDTH = 340
# (labels by decreasing width, icon for when none fits, tooltip)
_RESET_APPEARANCE = ("Reset zoom", "Reset"), "undo", "Show the whole plot again  (double-click, or Home)"
_BULK_APPEARANCE = ("Zoom to the bulk", "Zoom in"), "zoom", "Zoom to the bulk: a few far rows set this range"
_MENU_TOOLTIP = "Zoom, limits and scales. Scroll to zoom, and drag with the right button to pan."


class NavigationControls:
    """The buttons are created when first needed, and are no tab stops: the plot's keys do the same."""

    def __init__(
        self,
        host: QWidget,
        store: Store,
        editor: LimitEditor,
        find_target: Callable[[QPointF | None], NavigationTarget | None],
        arm_rectangle_zoom: Callable[[], None],
    ) -> None:
        self._host, self._store, self._editor = host, store, editor
        self._find_target, self._arm_rectangle_zoom = find_target, arm_rectangle_zoom
        self.menu_button: Button | None = None
        # It resets the zoom or, if there is none, zooms to the bulk.
        self.shortcut_button: Button | None = None
        self.is_zoomed = self._are_buttons_allowed = False
        # Puts the buttons in the top right corner, for a host whose bottom corners are in use.
        self.is_at_top = False

    def update_buttons(self, is_zoomed: bool, offers_bulk: bool, is_allowed: bool, free_width: float) -> None:
        """Show the buttons if `is_allowed`. The right corner has `free_width` pixels for its button."""
        self.is_zoomed, self._are_buttons_allowed = is_zoomed, is_allowed
        if self.menu_button and not is_allowed:
            self.menu_button.hide()
        if is_allowed and (is_zoomed or offers_bulk):
            button = self.shortcut_button = self.shortcut_button or self._create_button(
                Button(button_style=ButtonStyle.CHIP), self._reset_or_zoom_to_bulk
            )
            labels, icon, tooltip = _RESET_APPEARANCE if is_zoomed else _BULK_APPEARANCE
            label = next((s for s in labels if text.measure_string_width(s, STRONG) + 20 <= free_width), "")
            button.set_label_and_icon(label, "" if label else icon)
            button.setAccessibleName(labels[0])
            set_tooltip(button, tooltip)
            button.resize(button.sizeHint())
            right = self._host.width() - (BUTTON_HEIGHT + 4) * self.is_at_top
            button.move(right - button.width(), self._button_top)
            button.show()
        elif self.shortcut_button:
            self.shortcut_button.hide()

    def set_menu_button_shown_on_hover(self, is_hovered: bool) -> None:
        """Show the menu's button only while the pointer is over the plot."""
        if is_hovered and self._are_buttons_allowed:
            button = self.menu_button = self.menu_button or self._create_button(
                Button(icon="zoom", tooltip=_MENU_TOOLTIP, button_style=ButtonStyle.QUIET),
                self._open_menu_at_button,
            )
            left = (self._host.width() - BUTTON_HEIGHT) * self.is_at_top
            button.setGeometry(left, self._button_top, BUTTON_HEIGHT, BUTTON_HEIGHT)
            button.show()
        elif self.menu_button:
            self.menu_button.hide()

    def open_zoom_menu(self, target: NavigationTarget, global_position: QPoint) -> None:
        if not self._are_buttons_allowed:
            return
        menu, editor = QMenu(self._host), self._editor
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if target.plot_rect:
            add_menu_action(menu, "Zoom to a rectangle\tAlt+drag", self._arm_rectangle_zoom)
        for label, find_bounds, reason in (
            ("Zoom to the selection\tZ", target.find_selection_bounds, "No row of this plot is selected."),
            ("Zoom to the bulk", target.find_bulk_bounds, "No rows lie far from the others."),
        ):
            if find_bounds:
                bounds = find_bounds()
                add_menu_action(
                    menu, label, partial(editor.set_valid_axis_bounds, target, bounds), reason * (not bounds)
                )
        if any(not axis.default.levels for axis in target.axes):
            add_menu_action(menu, "Limits…", partial(self._open_limits_popover, target, global_position))
        menu.addSeparator()
        for axis in (axis for axis in target.axes if axis.log_column):
            is_log = axis.build_unzoomed_axis(editor.limits).is_log
            add_menu_action(
                menu,
                elide_and_escape_menu_text(
                    f"Log scale for {translate_name_if_model_symbol(axis.default.title)}"
                ),
                partial(editor.set_log_scale, axis, not is_log),
                "A log scale needs numbers that are all above 0." * (not axis.value_range_if_all_positive),
            )
            menu.actions()[-1].setCheckable(True)
            menu.actions()[-1].setChecked(is_log)
        menu.addSeparator()
        add_menu_action(
            menu, "Reset zoom\tHome", editor.reset_bounds, "It is not zoomed." * (not self.is_zoomed)
        )
        menu.popup(global_position)

    def zoom_to_selection_or_bulk(self, target: NavigationTarget) -> None:
        for find_bounds, name in (
            (target.find_selection_bounds, "selection"),
            (target.find_bulk_bounds, "bulk"),
        ):
            if find_bounds and (bounds := find_bounds()):
                self._editor.set_valid_axis_bounds(target, bounds)
                announce_to_screen_reader_if_focused(self._host, f"Zoomed to the {name}")
                return

    @property
    def _button_top(self) -> int:
        return 0 if self.is_at_top else self._host.height() - BUTTON_HEIGHT

    def _create_button(self, button: Button, on_click: Callable[[], None]) -> Button:
        button.setParent(self._host)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setCursor(Qt.CursorShape.ArrowCursor)
        button.setMaximumHeight(BUTTON_HEIGHT)
        return button.connect_click(on_click)

    def _reset_or_zoom_to_bulk(self) -> None:
        if self.is_zoomed:
            self._editor.reset_bounds()
        elif (target := self._find_target(None)) and target.find_bulk_bounds:
            self._editor.set_valid_axis_bounds(target, target.find_bulk_bounds())

    def _open_menu_at_button(self) -> None:
        if self.menu_button and (target := self._find_target(None)):
            self.open_zoom_menu(target, self.menu_button.mapToGlobal(QPoint(0, BUTTON_HEIGHT)))

    def _open_limits_popover(self, target: NavigationTarget, global_position: QPoint) -> None:
        LimitsPopover(self._host, self._editor, target).open_at_position(global_position)


class LimitsPopover(Popover):
    """Two boxes for each axis. Enter or Tab applies an axis's pair, and a blank box is the default."""

    def __init__(self, host: QWidget, editor: LimitEditor, target: NavigationTarget) -> None:
        boxes, items = dict[str, list[QLineEdit]](), list[QWidget | QLayout]()
        axes = [axis for axis in target.axes if not axis.default.levels]
        for axis in axes:
            title = translate_name_if_model_symbol(axis.default.title)
            low_box, high_box = boxes[axis.name] = [
                QLineEdit(bound_text, maxLength=40, placeholderText="automatic")
                for bound_text in format_bounds_as_text_pair(axis.build_axis_with_user_limits(editor.limits))
            ]
            low_box.setAccessibleName(f"Lower limit of {title}")
            high_box.setAccessibleName(f"Upper limit of {title}")
            items += [
                TextLabel(text.elide_to_width(title, STRONG, _POPOVER_WIDTH - 30), STRONG),
                make_hbox(low_box, make_caption_label("to"), high_box, spacing=8),
            ]
        error_label = TextLabel(style=CAPTION, wrap=True)
        super().__init__(host, _POPOVER_WIDTH, *items, error_label)
        self._editor, self._target, self.boxes, self.error_label = editor, target, boxes, error_label
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        error_label.hide()
        for axis in axes:
            for box in boxes[axis.name]:
                box.setFixedHeight(26)
                box.editingFinished.connect(partial(self._apply_typed_bounds, axis))

    def open_at_position(self, global_position: QPoint) -> None:
        self.fit_height_to_contents()
        window_rect = self.parentWidget().window().geometry()  # type: ignore[union-attr]
        self.move(
            min(global_position.x(), window_rect.right() - self.width() - 8),
            min(global_position.y(), window_rect.bottom() - self.height() - 48),
        )
        self.show()
        next(iter(self.boxes.values()))[0].setFocus(Qt.FocusReason.TabFocusReason)

    def _apply_typed_bounds(self, axis: AdjustableAxis) -> None:
        # The text of an unmodified box is rounded, so its exact value is kept.
        texts, error = [box.text() if box.isModified() else None for box in self.boxes[axis.name]], ""
        if texts == [None, None]:
            return
        try:
            self._editor.set_valid_axis_bounds(
                self._target, {axis.name: axis.parse_bounds(self._editor.limits, texts)}
            )
        except InputError as input_error:
            error = str(input_error)
            announce_to_screen_reader_if_focused(self, error)
        self.error_label.setText(error)
        self.error_label.setVisible(bool(error))
        self.fit_height_to_contents()
