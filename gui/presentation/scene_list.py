"""The list of scene thumbnails below the views."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QHideEvent, QKeySequence, QPainter, QPen, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QGridLayout,
    QListWidget,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from core.workspace.state import Scene
from core.workspace.talk import scenes
from gui.documents.saving.prompt import CANCEL, ButtonRole, PromptButton, show_prompt
from gui.presentation.editor import SceneEditor
from gui.presentation.scene_tracker import SceneTracker
from gui.presentation.thumbnails import ThumbnailCache
from gui.rendering import text
from gui.runtime.exceptions import catch_exceptions
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import FontSpec, to_qcolor
from gui.widgets.box_layouts import make_hbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.tooltips import DISABLED_REASON_PROPERTY, set_tooltip

_THUMBNAIL_SIZE, _CELL_SIZE = QSize(112, 63), QSize(124, 84)
# In a short window, titles go beside the thumbnails and the buttons in one row, to leave height for the
# views.
_COMPACT_THUMBNAIL_SIZE, _COMPACT_CELL_SIZE, _COMPACT_HEIGHT_THRESHOLD = QSize(53, 30), QSize(138, 34), 800


class SceneListPanel(QFrame):
    def __init__(
        self,
        store: Store,
        actions: Mapping[str, QAction],
        confirm_discard: Callable[[Callable[[], None]], None],
    ) -> None:
        """`confirm_discard` prompts, before it runs its callback, if edits that are in no scene would be
        lost.
        """
        super().__init__()
        self._store, self._confirm_discard = store, confirm_discard
        self.listed_scenes: tuple[Scene, ...] = ()
        self._tracker, self._displayed_indices = SceneTracker(store), list[int]()
        self._was_dark = theme.current.is_dark
        self.editor: SceneEditor | None = None
        self.thumbnails = ThumbnailCache(self, store, _THUMBNAIL_SIZE * 2)
        self.list_widget = QListWidget()
        self.list_widget.setAccessibleName("Scenes")
        self.list_widget.setFlow(QListWidget.Flow.LeftToRight)
        self.list_widget.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.list_widget.setHorizontalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list_widget.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list_widget.setItemDelegate(_ThumbnailDelegate(self))
        set_tooltip(
            self.list_widget, "Click a scene to go to it, double-click to edit it, and drag it to move it."
        )
        self._commands = {
            "Go to it": self._create_list_action_with_shortcut(
                "Go to it", "Return", self._go_to_selected_scene
            ),
            "Edit": self._create_list_action_with_shortcut(
                "Edit its text, views and steps…", "F2", self._open_selected_scene_editor
            ),
            "Update": self._create_list_action_with_shortcut(
                "Update it from the screen", "Ctrl+U", self._overwrite_selected_scene
            ),
            "Earlier": self._create_list_action_with_shortcut(
                "Move it earlier", "Ctrl+Left", lambda: self._move_scene(self.selected_index, -1)
            ),
            "Later": self._create_list_action_with_shortcut(
                "Move it later", "Ctrl+Right", lambda: self._move_scene(self.selected_index, 1)
            ),
            "Delete": self._create_list_action_with_shortcut("Delete it", "Del", self._delete_selected_scene),
        }
        icons = {"Edit": "pencil", "Update": "update", "Delete": "delete"}
        self.buttons = {
            "Capture": Button("Capture", "add", button_style=ButtonStyle.QUIET).bind_action(
                actions["capture"]
            ),
            **{
                name: Button(name, icon, button_style=ButtonStyle.QUIET).bind_action(self._commands[name])
                for name, icon in icons.items()
            },
            "Present": Button("Present", "present", button_style=ButtonStyle.CHIP).bind_action(
                actions["present"]
            ),
        }
        self._grid, self.is_compact = QGridLayout(), False
        self._grid.setSpacing(2)
        self.setObjectName("card")
        self.setLayout(make_hbox(self.list_widget, self._grid, margins=(8, 4, 10, 0)))
        self._apply_compact_or_full_layout()
        self.list_widget.clicked.connect(self._go_to_selected_scene)
        self.list_widget.doubleClicked.connect(self._open_selected_scene_editor)
        self.list_widget.currentRowChanged.connect(self._enable_actions_for_selection)
        self.list_widget.customContextMenuRequested.connect(self._show_context_menu)
        # Queued, because the list is still processing the drop.
        self.list_widget.model().rowsMoved.connect(
            self._move_dragged_scene, Qt.ConnectionType.QueuedConnection
        )
        self.thumbnails.thumbnail_ready.connect(self.list_widget.viewport().update)
        store.changed.connect(self._sync_list_with_scenes)
        self._sync_list_with_scenes()

    @property
    def selected_index(self) -> int:
        """The index of the selected scene, or −1 if there is none."""
        return self.list_widget.currentRow()

    def select_scene(self, index: int) -> None:
        self.list_widget.setCurrentRow(min(index, len(self.listed_scenes) - 1))

    def load_scene_into_window(self, index: int) -> None:
        self._store.apply_edit(
            partial(scenes.get_scene_state_with_all_scenes, index=index), f"Go to scene {index + 1}"
        )
        self.mark_scene_as_displayed(index)

    def mark_scene_as_displayed(self, index: int) -> None:
        """Record and highlight the scene at `index` as the one that the window displays."""
        self._tracker.record_displayed_scene(index)
        self.select_scene(index)
        self._select_displayed_scene()

    def set_compact_mode_for_height(self, height: int) -> None:
        if self.is_compact != (height < _COMPACT_HEIGHT_THRESHOLD):
            self.is_compact = not self.is_compact
            self._apply_compact_or_full_layout()

    @catch_exceptions
    def showEvent(self, event: QShowEvent) -> None:
        """Request the scenes' thumbnails."""
        self.thumbnails.request_thumbnails(self.listed_scenes)

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Cancel the pending thumbnails."""
        self.thumbnails.cancel_pending_thumbnails()

    def _apply_compact_or_full_layout(self) -> None:
        for index, (name, button) in enumerate(self.buttons.items()):
            self._grid.removeWidget(button)
            self._grid.addWidget(button, *divmod(index, len(self.buttons) if self.is_compact else 2))
            button.set_label_and_icon("" if self.is_compact and name in self._commands else name)
        self._grid.setContentsMargins(0, 0, 0, 4 * self.is_compact)
        self.setFixedHeight((_COMPACT_CELL_SIZE if self.is_compact else _CELL_SIZE).height() + 14)
        self.list_widget.doItemsLayout()

    def _sync_list_with_scenes(self) -> None:
        talk = self._store.state.scenes
        if talk is self.listed_scenes and theme.current.is_dark == self._was_dark:
            if (
                not self._store.is_in_gesture
                and self._tracker.find_displayed_scene_indices() != self._displayed_indices
            ):
                self._select_displayed_scene()
            return
        selected_index, scroll_position = self.selected_index, self.list_widget.horizontalScrollBar().value()
        self.listed_scenes, self._was_dark = talk, theme.current.is_dark
        self.list_widget.clear()
        self.list_widget.addItems([f"{number}  {scene.title}" for number, scene in enumerate(talk, 1)])
        self.list_widget.doItemsLayout()
        self.list_widget.horizontalScrollBar().setValue(scroll_position)
        self.select_scene(selected_index)
        self._select_displayed_scene()
        self._enable_actions_for_selection()
        if self.isVisible():
            self.thumbnails.request_thumbnails(talk)

    def _select_displayed_scene(self) -> None:
        self._displayed_indices = self._tracker.find_displayed_scene_indices()
        if self.selected_index not in self._displayed_indices:
            self.select_scene(next(iter(self._displayed_indices), -1))

    def _create_list_action_with_shortcut(
        self, label: str, keys: str, callback: Callable[[], object]
    ) -> QAction:
        action = QAction(label, self.list_widget)
        action.setShortcut(QKeySequence(keys))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setStatusTip(label)
        action.setProperty(DISABLED_REASON_PROPERTY, "Choose a scene first.")
        action.triggered.connect(lambda: callback())
        self.list_widget.addAction(action)
        return action

    def _enable_actions_for_selection(self) -> None:
        for action in self._commands.values():
            action.setEnabled(self.selected_index >= 0)

    def _show_context_menu(self, position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(list(self._commands.values()))
        menu.popup(self.list_widget.viewport().mapToGlobal(position))

    def _go_to_selected_scene(self) -> None:
        self._confirm_discard(partial(self.load_scene_into_window, self.selected_index))
        self._select_displayed_scene()  # The prompt may still be open, and the user may cancel it.

    def _overwrite_selected_scene(self) -> None:
        """Overwrite the selected scene with the window's content, prompting if that came from elsewhere.

        The arrow keys and a right click select a scene without loading it.
        """
        index = self.selected_index

        def overwrite_scene() -> None:
            self._store.apply_edit(
                partial(scenes.recapture_scene_from_state, index=index), f"Update scene {index + 1}"
            )
            self.mark_scene_as_displayed(index)

        if index in self._tracker.find_displayed_scene_indices():
            overwrite_scene()
        else:
            details = "What is on the screen did not come from that scene. Its text and steps would stay."
            reply = PromptButton(
                "Replace",
                "Put what is on the screen in the scene",
                ButtonRole.DestructiveRole,
                overwrite_scene,
            )
            show_prompt(
                self.window(),
                f"Replace scene {index + 1} with what is on the screen?",
                details,
                CANCEL,
                reply,
            )

    def _delete_selected_scene(self) -> None:
        index = self.selected_index
        self._store.apply_edit(
            lambda state: scenes.splice_scenes(state, index, index + 1), f"Delete scene {index + 1}"
        )

    def _move_scene(self, index: int, offset: int) -> None:
        if 0 <= (target_index := index + offset) < len(self.listed_scenes):
            self._store.apply_edit(
                partial(scenes.move_scene, index=index, target_index=target_index), f"Move scene {index + 1}"
            )
            self.select_scene(target_index)

    def _move_dragged_scene(
        self, _: QModelIndex, index: int, __: int, ___: QModelIndex, destination_index: int
    ) -> None:
        self._move_scene(index, destination_index - index - (destination_index > index))

    def _open_selected_scene_editor(self) -> None:
        index = self.selected_index

        def apply_edited_scene(scene: Scene) -> None:
            is_on_screen = index in self._tracker.find_displayed_scene_indices()
            self._store.apply_edit(
                lambda state: scenes.splice_scenes(state, index, index + 1, scene), f"Edit scene {index + 1}"
            )
            if is_on_screen:
                self.mark_scene_as_displayed(index)

        self.editor = SceneEditor(
            self.window(), self._store, self.listed_scenes[index], index, apply_edited_scene
        )
        self.editor.open()


class _ThumbnailDelegate(QStyledItemDelegate):
    def __init__(self, panel: SceneListPanel) -> None:
        super().__init__(panel)
        self._panel = panel

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return _COMPACT_CELL_SIZE if self._panel.is_compact else _CELL_SIZE

    @catch_exceptions
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        current_theme, is_selected = theme.current, bool(option.state & QStyle.StateFlag.State_Selected)
        frame = QRectF(
            option.rect.topLeft() + QPoint(6, 2),
            _COMPACT_THUMBNAIL_SIZE if self._panel.is_compact else _THUMBNAIL_SIZE,
        )
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if pixmap := self._panel.thumbnails.get_cached_thumbnail(self._panel.listed_scenes[index.row()]):
            painter.drawPixmap(frame, pixmap, QRectF(pixmap.rect()))
        painter.setPen(
            QPen(to_qcolor(current_theme.text), 2)
            if is_selected
            else QPen(to_qcolor(current_theme.axis, 0.6), 1)
        )
        painter.drawRoundedRect(frame, 4, 4)
        font_spec = FontSpec(11, 600 if is_selected else 400)
        if self._panel.is_compact:
            left = frame.right() + 6
            available_width = option.rect.right() - left
            lines = zip(
                _wrap_title_to_two_lines(index.data(), font_spec, available_width),
                (frame.top() + 12, frame.top() + 26),
                strict=True,
            )
        else:
            left, available_width = frame.left(), frame.width()
            lines = zip([index.data()], [frame.bottom() + 15], strict=True)
        for line, baseline in lines:
            text.draw_text_line(
                painter,
                left,
                baseline,
                (
                    text.Run(
                        text.elide_to_width(line, font_spec, available_width), font_spec, current_theme.text
                    ),
                ),
            )
        painter.restore()


def _wrap_title_to_two_lines(title: str, font_spec: FontSpec, available_width: float) -> tuple[str, str]:
    """Split `title` into the words that fit `available_width` and the remainder."""
    words = title.split()[:20]
    word_count = sum(
        text.measure_string_width(" ".join(words[: index + 1]), font_spec) <= available_width
        for index in range(len(words))
    )
    return " ".join(words[:word_count]), " ".join(words[word_count:])
