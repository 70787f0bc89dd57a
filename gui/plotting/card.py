"""The frame around a view: its title, buttons and caption, or a placeholder message."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QMouseEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLayout, QSlider, QWidget

from core.estimators.fit.fit_result import AFTER_REGULARIZATION
from core.estimators.fit.noise import GAUSSIAN
from core.estimators.methods.method import OLS
from core.estimators.methods.tuning import as_regularized
from core.workspace.analysis import build_analysis_cache_key
from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue
from gui.plotting.canvas import Canvas
from gui.plotting.caption import CardCaption
from gui.plotting.header_controls import HeaderControls
from gui.plotting.legend import Legend
from gui.plotting.title import CardTitle
from gui.plotting.view_registry import VIEWS
from gui.runtime.exceptions import catch_exceptions, log_and_describe_exception
from gui.runtime.message import Message, MessageLike, join_messages, to_message
from gui.store.commands import apply_model_edit, set_fitting_method, toggle_view_maximized
from gui.store.layout_edits import with_view_replaced
from gui.store.layouts import has_compact_cards
from gui.store.store import Store
from gui.style import theme
from gui.widgets.box_layouts import make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.focus import list_tab_stops
from gui.widgets.inputs import Popover
from gui.widgets.keys import ENTER_KEYS
from gui.widgets.labels import MessageLabel

_MIN_WIDE_LAYOUT_WIDTH = 480
_MARGINS, _COMPACT_MARGINS = (18, 11, 12, 8), (14, 4, 8, 3)
_ICON_BUTTON_WIDTH = 28
_OLS_ONLY_MESSAGE = Message(
    f"does not hold {AFTER_REGULARIZATION}.", hint="Click here to fit by least squares."
)
_GAUSSIAN_ONLY_MESSAGE = Message(
    "describes least squares, which assumes Gaussian noise.", hint="Click here to assume it."
)
_CONSTANT_SIGMA_ONLY_MESSAGE = Message(
    "assumes constant σ, and this model has σ(x).", hint="Click here to make σ constant."
)
_BEST_FIT_HIDDEN_MESSAGE = Message(
    "This view shows the best fit, which is hidden.", hint="Press H to reveal it."
)


def _switch_to_gaussian_noise(store: Store) -> None:
    store.apply_edit(lambda state: replace(state, noise=GAUSSIAN), "Change the noise")


def _remove_scale_terms(store: Store) -> None:
    apply_model_edit(store, lambda model: replace(model, scale_terms=()), "Make σ constant")


class Card(QFrame):
    """Base class of views. A hidden card is not redrawn.

    A subclass fills `body` and implements `update_content_from_snapshot`.
    """

    # The view's key in the view registry.
    name: ClassVar[str]
    heading: ClassVar[str]
    # False for a view of the best fit only: a slider does not redraw it, and H hides it.
    depends_on_guess: ClassVar[bool] = False
    shows_best_fit: ClassVar[bool] = True
    # Most least-squares results are invalid under non-Gaussian noise.
    supports_any_noise: ClassVar[bool] = False
    # They are also invalid after shrinkage or selection.
    supports_any_method: ClassVar[bool] = False
    # Whether it holds when σ has terms. A view that supports any noise must.
    supports_scale_terms: ClassVar[bool] = False
    # The grammatical subject of the message for an unsupported noise model or method.
    message_subject: ClassVar[str] = "This view"

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__()
        self.store = store
        self.setObjectName("card")
        self.caption = CardCaption()
        self.title = CardTitle(self.name, self.heading, self._list_truncated_captions)
        self.title.view_selected.connect(self._replace_this_card_with_view)
        self.setAccessibleName(self.heading)
        self.setAccessibleDescription(VIEWS[self.name].description)
        self.maximize_button = Button(
            icon="maximise", tooltip="Maximise this view, or put it back", button_style=ButtonStyle.QUIET
        )
        self.maximize_button.connect_click(lambda: toggle_view_maximized(store, self.name))
        self.options_button = Button(
            icon="options", tooltip="What this view shows", button_style=ButtonStyle.QUIET
        ).connect_click(self._open_options_popover)
        self.options_popover: Popover | None = None
        self._has_option_controls = type(self).create_option_controls is not Card.create_option_controls
        self._header_controls = HeaderControls(self)
        self.message = MessageLabel(theme.CONTROL, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        # Layouts that subclasses fill: beside the title, below the title, and the main content.
        self.buttons, self.subheader, self.body = make_hbox(spacing=2), make_vbox(), make_vbox(spacing=2)
        content_layout = make_vbox(self.subheader, self.caption, self.body, spacing=2)
        content_layout.setStretchFactor(self.body, 1)
        self._content = wrap_layout_in_widget(content_layout)
        self._toolbar = wrap_layout_in_widget(
            make_hbox(self._header_controls.header_layout, self.buttons, self.options_button, spacing=2)
        )
        self.options_button.setVisible(self._has_option_controls)
        header = make_hbox(self.title, self._toolbar, self.maximize_button, spacing=2)
        header.setStretch(0, 1)
        layout = make_vbox(header, self._content, self.message, spacing=2, margins=_MARGINS)
        layout.setStretchFactor(self._content, 1)
        layout.setStretchFactor(self.message, 1)
        # The view grid sets the size, regardless of the contents' size hints.
        layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(layout)
        self._outer_layout, self._is_compact = layout, False
        # The layouts whose spacing is removed in a compact card.
        self._spaced_layouts = [layout, content_layout]
        self.message.hide()
        self.caption.hide()
        self._drawn_key: object = None
        # The message of an exception in a paint or mouse handler, and the model key at that time.
        self._handler_error: tuple[Message, object] | None = None
        # The action that a click on the message triggers.
        self._message_action: Callable[[Store], None] | None = None
        self.is_presentation_mode = False
        # Controls and notes that are hidden in presentation mode and in exported images.
        self.auxiliary_widgets: list[QWidget] = []
        store.changed.connect(self.redraw_if_stale)
        store.results.arrived.connect(self.redraw_if_stale)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        """Update `body` from `snapshot` and return None, or return a message to show instead."""
        raise NotImplementedError

    def update_content_without_fit(self, reason: str) -> MessageLike | None:
        """Return the message to show when there is no fit, or None to show `body`."""
        return reason

    def add_header_control(self, control: QWidget, label: str = "") -> None:
        """Show `control` beside the title if it fits, and otherwise after `label` in the options popover.

        Controls that are added first are the last to leave the header. The view may still hide `control`.
        """
        self._header_controls.add_control(control, label, is_menu_only=False)

    def add_options_popover_control(self, control: QWidget, label: str = "") -> None:
        """Show `control` after `label` in the options popover, at any width."""
        self._header_controls.add_control(control, label, is_menu_only=True)

    def create_option_controls(self) -> list[QWidget | QLayout]:
        """Return further contents of the options popover. It is called when the popover first opens."""
        return []

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        """Update the controls of `create_option_controls` from `snapshot`, while their popover is open."""

    def enter_presentation_mode(self) -> None:
        """Hide the buttons and mouse hints, for a presentation or an exported image."""
        self.is_presentation_mode = True
        self.enable_caption_word_wrap()
        self._set_compact_spacing(False)
        tools = (
            child
            for container in (self._toolbar, self._header_controls.menu_panel)
            for child in container.findChildren(QWidget)
            if isinstance(child, Button | QSlider)
        )
        for widget in (self.title.button, self.maximize_button, *tools, *self.auxiliary_widgets):
            # Use a zero size, because the view would show the widget again if it were only hidden.
            widget.setFixedSize(0, 0)
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for canvas in self.findChildren(Canvas):
            canvas.is_presentation_mode = True
        for widget in self.findChildren(QWidget):
            if widget.focusPolicy() == Qt.FocusPolicy.TabFocus and hasattr(widget, "build_marks"):
                # An exported image would show the focus ring.
                widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            # When scaled, the widget's edge falls within a pixel, which would be left unpainted.
            widget.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent, False)
        self.setStyleSheet("QFrame#card { border-radius: 0; }")

    def enable_caption_word_wrap(self) -> None:
        """Show each caption whole, on a slide or in an image, which has no tooltips."""
        for caption in self.findChildren(CardCaption):
            caption.setWordWrap(True)

    def play_presentation_cue(self, cue: Cue) -> None:
        """Perform a presentation's `cue`, if it applies to this view."""

    def handle_presentation_digit(self, digit: int) -> bool:
        """Return True if this view uses the key `digit`, which would otherwise begin a scene's number."""
        return False

    def skip_animation_to_end(self) -> None:
        """Stop any running animation at its last frame."""

    def show_error_with_retry(self, message: str) -> None:
        """Show `message` until a click, a model change or a layout change, so that it does not flicker."""
        self._handler_error = (
            Message(message, hint="Click here to try again."),
            build_analysis_cache_key(self.store.snapshot.state),
        )
        self._drawn_key = None
        # Deferred, because this may run during a paint. A hidden view would never receive a drag's release.
        QTimer.singleShot(0, self, self.redraw_if_stale)
        QTimer.singleShot(0, self, self.store.end_gesture)

    def focus_largest_focusable_child(self) -> None:
        focusable_widgets = list_tab_stops(self._content) if self._content.isVisible() else []
        largest = max(
            focusable_widgets, key=lambda widget: widget.width() * widget.height(), default=self.title.button
        )
        largest.setFocus(Qt.FocusReason.TabFocusReason)

    @property
    def has_wide_layout(self) -> bool:
        return self.width() >= _MIN_WIDE_LAYOUT_WIDTH

    def set_caption(self, message: MessageLike) -> None:
        if self.is_presentation_mode:
            message = to_message(message).text_without_hint
        self.caption.set_message(message)
        self.caption.setVisible(bool(message))

    def redraw_if_stale(self) -> None:
        snapshot = self.store.snapshot
        if not self.isVisible() or self._store_redraw_key_and_check_unchanged():
            return
        self.maximize_button.set_label_and_icon(
            "", "restore" if snapshot.state.display.maximized_view else "maximise"
        )
        self._set_compact_spacing(not self.is_presentation_mode and has_compact_cards(snapshot.state))
        self._message_action = None
        try:
            if self._handler_error and self._handler_error[1] == build_analysis_cache_key(snapshot.state):
                message: MessageLike | None = self._handler_error[0]
            elif not isinstance(snapshot, Snapshot):
                message = self.update_content_without_fit(snapshot.reason)
            elif not snapshot.analysis.result.has_quadratic_nll and not self.supports_any_noise:
                message = join_messages(self.message_subject, _GAUSSIAN_ONLY_MESSAGE)
                self._message_action = _switch_to_gaussian_noise
            elif not snapshot.analysis.result.is_maximum_likelihood and not self.supports_any_method:
                message = join_messages(self.message_subject, _OLS_ONLY_MESSAGE)
                self._message_action = partial(set_fitting_method, method=OLS)
            elif snapshot.analysis.scale_fit and not (self.supports_scale_terms or self.supports_any_noise):
                message = join_messages(self.message_subject, _CONSTANT_SIGMA_ONLY_MESSAGE)
                self._message_action = _remove_scale_terms
            elif self.shows_best_fit and not self.depends_on_guess and not snapshot.state.display.best_fit:
                message = _BEST_FIT_HIDDEN_MESSAGE
            else:
                message = self.update_content_from_snapshot(snapshot)
                if self.options_popover and self.options_popover.isVisible():
                    self.sync_options_popover(snapshot)
        except Exception as error:  # An exception in one view must not stop the others.
            message = log_and_describe_exception(error)
        if message is not None:
            self.title.setText(self.heading)
        is_unavailable = self._message_action is not None or message is _BEST_FIT_HIDDEN_MESSAGE
        self._toolbar.setVisible(not is_unavailable and (not message or isinstance(snapshot, Snapshot)))
        self._content.setVisible(message is None)
        self.message.setVisible(message is not None)
        self.message.set_message(message or "")
        self.distribute_header_controls()

    def distribute_header_controls(self) -> None:
        """Move the controls that do not fit beside the whole title into the options popover, and back."""
        if self.options_popover and self.options_popover.isVisible():
            return  # A control must not move while it is in use.
        left, _, right, _ = _COMPACT_MARGINS if self._is_compact else _MARGINS
        available_width = self.width() - left - right
        available_width -= self.title.required_width + self.buttons.sizeHint().width()
        self._header_controls.distribute_between_header_and_popover(
            available_width - _ICON_BUTTON_WIDTH * (1 + self._has_option_controls),
            0 if self._has_option_controls else _ICON_BUTTON_WIDTH,
        )
        self.options_button.setVisible(
            self._has_option_controls or self._header_controls.has_controls_in_popover
        )

    @catch_exceptions
    def showEvent(self, event: QShowEvent) -> None:
        self.redraw_if_stale()

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Clear the redraw key and any handler error."""
        self._drawn_key = self._handler_error = None  # A hidden card must not keep a table alive.

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.redraw_if_stale()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Run the action that the placeholder message offers, and let failed tasks retry."""
        self._run_message_click_action()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """On Enter, run the action that the placeholder message offers."""
        if event.key() in ENTER_KEYS:
            self._run_message_click_action()
        else:
            super().keyPressEvent(event)

    def _list_truncated_captions(self) -> list[str]:
        captions = (caption for caption in self.findChildren(CardCaption) if caption.isVisible())
        return [caption.text() for caption in captions if caption.get_displayed_text() != caption.text()]

    def _replace_this_card_with_view(self, name: str) -> None:
        self.store.apply_display_edit(lambda state: with_view_replaced(state, self.name, name))

    def _set_compact_spacing(self, is_compact: bool) -> None:
        if is_compact == self._is_compact:
            return
        self._is_compact = is_compact
        self._outer_layout.setContentsMargins(*(_COMPACT_MARGINS if is_compact else _MARGINS))
        for layout in self._spaced_layouts:
            layout.setSpacing(0 if is_compact else 2)
        for legend in self.findChildren(Legend):
            legend.set_compact_height(is_compact)

    def _open_options_popover(self) -> None:
        if isinstance(snapshot := self.store.snapshot, Snapshot):
            menu_panel = self._header_controls.menu_panel
            if not self.options_popover:
                self.options_popover = Popover(self, 260, menu_panel, *self.create_option_controls())
            menu_panel.setVisible(self._header_controls.has_controls_in_popover)
            self.sync_options_popover(snapshot)
            self.options_popover.setFixedWidth(max(260, min(menu_panel.sizeHint().width() + 30, 460)))
            self.options_popover.open_below_button(self.options_button)

    def _run_message_click_action(self) -> None:
        """Perform the action that the message's hint describes."""
        if self._handler_error:
            self._drawn_key = self._handler_error = None
            self.redraw_if_stale()
        elif self._message_action:
            self._message_action(self.store)
        self.store.results.allow_failed_tasks_to_retry()

    def _store_redraw_key_and_check_unchanged(self) -> bool:
        """Store the key of the view's current inputs, and return whether it equals the previous key."""
        snapshot, previous_key = self.store.snapshot, self._drawn_key
        if self.depends_on_guess or not isinstance(snapshot, Snapshot):
            self._drawn_key = None
            return False
        state = snapshot.state
        dependencies = (
            as_regularized(snapshot.analysis.result),
            snapshot.fixed_sigma,
            snapshot.shows_row_labels,
            not snapshot.analysis.result.is_maximum_likelihood
            and snapshot.gesture_start is None,  # The axes are updated when a drag ends.
            state.covariance_options,
            state.term_selection,
            state.pins,
            state.new_rows,
            state.display,
            self.store.results.version,
            theme.current,
            self.size(),
        )
        self._drawn_key = snapshot.constrained_fit_cache_key, *dependencies
        return self._drawn_key == previous_key
