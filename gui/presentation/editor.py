"""The dialog that edits a scene's text, views, sliders and cues, with a preview."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QMenu,
    QPlainTextEdit,
    QWidget,
)

from core.workspace.analysis import is_analysis_within_frame_budget
from core.workspace.snapshot import Snapshot, build_snapshot
from core.workspace.state import Cue, Footer, Scene
from core.workspace.talk.scenes import (
    MAX_SCENE_SLIDERS,
    MAX_SCENE_VIEWS,
    can_inherit_from_previous_scene,
    with_cues,
)
from gui.panels.overflow import OverflowArea
from gui.plotting.view_registry import VIEWS
from gui.presentation import sliders
from gui.presentation.cues import CUE_LABELS, REQUIRED_VIEWS
from gui.presentation.slide import get_scene_view_rects
from gui.presentation.thumbnails import ThumbnailCache
from gui.store.layouts import LAYOUTS
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.menu_helpers import elide_and_escape_menu_text, open_menu_below
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

_PREVIEW_SIZE = QSize(384, 216)
_FOOTER_LABELS = {
    Footer.NONE: "None",
    Footer.MODEL: "The model",
    Footer.RSS: "The RSS",
    Footer.NLL: "The NLL",
}
_MAX_CUES, _MAX_MENU_ITEMS = 40, 200


class OrderedListEditor(QWidget):
    """A reorderable list of up to `max_count` items, with a menu that adds items."""

    changed = Signal()

    def __init__(
        self,
        name: str,
        tooltip: str,
        get_label: Callable[[str], str],
        populate_menu: Callable[[QMenu], None],
        max_count: int,
    ) -> None:
        super().__init__()
        self._get_label, self._populate_menu, self._max_count = get_label, populate_menu, max_count
        self.list_widget = QListWidget()
        self.list_widget.setAccessibleName(name)
        self.list_widget.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.list_widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_widget.setFixedHeight(26 * MAX_SCENE_SLIDERS + 4)
        set_tooltip(self.list_widget, f"{tooltip} Drag, or press Ctrl+↑ and Ctrl+↓, to change the order.")
        self.add_button = Button(
            icon="add",
            tooltip=f"Add to the {name.lower()}, up to {max_count}",
            button_style=ButtonStyle.QUIET,
        )
        self.remove_button = Button(
            icon="delete", tooltip="Take out the chosen one, or the last", button_style=ButtonStyle.QUIET
        )
        self.menu = QMenu(self)
        self.setLayout(
            make_vbox(
                make_hbox(make_caption_label(name), STRETCH, self.add_button, self.remove_button, spacing=0),
                self.list_widget,
                spacing=2,
            )
        )
        self.add_button.connect_click(self._open_add_item_menu)
        self.remove_button.connect_click(self._remove_current_item)
        self.list_widget.model().rowsMoved.connect(self.changed)
        for keys, offset in (("Ctrl+Up", -1), ("Ctrl+Down", 1)):
            shortcut = QShortcut(QKeySequence(keys), self.list_widget)
            shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(partial(self._move_current_item, offset))

    @property
    def item_names(self) -> tuple[str, ...]:
        return tuple(
            self.list_widget.item(i).data(Qt.ItemDataRole.UserRole) for i in range(self.list_widget.count())
        )

    def add_items(self, *names: str) -> None:
        for name in names:
            self.list_widget.addItem(self._get_label(name))
            self.list_widget.item(self.list_widget.count() - 1).setData(Qt.ItemDataRole.UserRole, str(name))
        self._update_buttons_and_emit_changed()

    def _open_add_item_menu(self) -> None:
        self.menu.clear()
        self._populate_menu(self.menu)
        open_menu_below(self.menu, self.add_button)

    def _move_current_item(self, offset: int) -> None:
        index = self.list_widget.currentRow()
        if index >= 0 and 0 <= index + offset < self.list_widget.count():
            # `moveRow` takes the index to insert before, counted before the item is removed.
            self.list_widget.model().moveRow(
                QModelIndex(), index, QModelIndex(), index + offset + (offset > 0)
            )

    def _remove_current_item(self) -> None:
        self.list_widget.takeItem(self.list_widget.currentRow() % self.list_widget.count())
        self._update_buttons_and_emit_changed()

    def _update_buttons_and_emit_changed(self) -> None:
        set_enabled_with_reason(
            self.add_button, self.list_widget.count() < self._max_count, "A scene holds no more."
        )
        set_enabled_with_reason(self.remove_button, self.list_widget.count() > 0, "The list is empty.")
        self.changed.emit()


class SceneEditor(QDialog):
    def __init__(
        self, parent: QWidget, store: Store, scene: Scene, index: int, on_accept: Callable[[Scene], None]
    ) -> None:
        super().__init__(parent)
        self._scene = self._previewed_scene = scene
        self.setWindowTitle(f"Scene {index + 1}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.title_edit, self.caption_edit = QLineEdit(scene.title), QLineEdit(scene.caption)
        self.notes_edit = QPlainTextEdit(
            scene.notes, placeholderText="Only you see these", tabChangesFocus=True
        )
        set_tooltip(self.title_edit, "The heading that the audience sees")
        set_tooltip(self.caption_edit, "A sentence under the heading")
        set_tooltip(self.notes_edit, "What to say. Only you see these")
        self.footer_combo = ComboBox(
            "The live equation under the views", lambda _: self._update_warning_and_preview()
        )
        self.footer_combo.set_items_and_current_index(
            list(_FOOTER_LABELS.values()), list(_FOOTER_LABELS).index(scene.footer)
        )
        tooltip = "Take the live data, model and guess from the scene before, in place of this scene's own"
        self.inherit_switch = Switch("Carry on with the live data and guess", tooltip, lambda _: None)
        self.inherit_switch.setChecked(scene.inherits_state)
        if not can_inherit_from_previous_scene(scene, store.state.scenes[index - 1] if index else None):
            set_enabled_with_reason(
                self.inherit_switch, False, "Only after a scene with the same data and model."
            )
        self.rotate_switch = Switch(
            "Turn the 3D views slowly", "O starts and stops it in the talk", lambda _: None
        )
        self.rotate_switch.setChecked(scene.auto_rotates)
        self.view_list = OrderedListEditor(
            "Views",
            "The first is the largest.",
            _get_view_heading,
            self._populate_add_view_menu,
            MAX_SCENE_VIEWS,
        )
        self.slider_list = OrderedListEditor(
            "Sliders",
            "Up and Down move one.",
            self._get_slider_label,
            self._populate_add_slider_menu,
            MAX_SCENE_SLIDERS,
        )
        self.cue_list = OrderedListEditor(
            "Steps",
            "Next plays these first.",
            lambda cue: CUE_LABELS[Cue(cue)],
            self._populate_add_cue_menu,
            _MAX_CUES,
        )
        self.preview, self.warning_label = QLabel(), TextLabel(style=CAPTION, wrap=True)
        self.preview.setFixedSize(_PREVIEW_SIZE)
        self.preview.setAccessibleName("How the scene will look")
        self._thumbnails = ThumbnailCache(self, store, _PREVIEW_SIZE * 2)
        self._thumbnails.thumbnail_ready.connect(self._show_preview_thumbnail)
        self.view_list.add_items(*get_scene_view_rects(scene))
        self.slider_list.add_items(*scene.sliders)
        self.cue_list.add_items(*scene.cues)
        self._build_layout()
        self.resize(self.sizeHint().boundedTo(parent.window().size() - QSize(40, 0)))
        for signal in (self.title_edit.textChanged, self.caption_edit.textChanged):
            signal.connect(self._update_warning_and_preview)
        for list_editor in (self.view_list, self.slider_list, self.cue_list):
            list_editor.changed.connect(self._update_warning_and_preview)
        self.accepted.connect(lambda: on_accept(self.edited_scene))
        self.finished.connect(self._thumbnails.cancel_pending_thumbnails)
        self.title_edit.selectAll()
        self._update_warning_and_preview()

    @property
    def edited_scene(self) -> Scene:
        # If the views are the layout's own, store none, so that the layout's arrangement is used.
        is_layout = self.view_list.item_names == tuple(get_scene_view_rects(replace(self._scene, views=())))
        return replace(
            with_cues(self._scene, tuple(map(Cue, self.cue_list.item_names))),
            title=self.title_edit.text().strip(),
            caption=self.caption_edit.text().strip(),
            notes=self.notes_edit.toPlainText(),
            views=() if is_layout and not self._scene.views else self.view_list.item_names,
            sliders=self.slider_list.item_names,
            footer=list(_FOOTER_LABELS)[self.footer_combo.currentIndex()],
            inherits_state=self.inherit_switch.isChecked(),
            auto_rotates=self.rotate_switch.isChecked(),
        )

    def _build_layout(self) -> None:
        form = QFormLayout()
        fields = {
            "Title": self.title_edit,
            "Caption": self.caption_edit,
            "Notes": self.notes_edit,
            "Equation": self.footer_combo,
        }
        for label, field in fields.items():
            field.setAccessibleName(label)
            form.addRow(label, field)
        self.notes_edit.setStyleSheet("min-height: 96px; min-width: 360px;")
        self.notes_edit.setMaximumHeight(110)
        self.caption_edit.setCursorPosition(0)
        form.addRow(self.inherit_switch)
        form.addRow(self.rotate_switch)
        standard_buttons = QDialogButtonBox.StandardButton
        self.button_box = QDialogButtonBox(standard_buttons.Ok | standard_buttons.Cancel)
        for button in self.button_box.buttons():
            is_ok = self.button_box.buttonRole(button) == QDialogButtonBox.ButtonRole.AcceptRole
            button.setAccessibleName(button.text().replace("&", ""))
            set_tooltip(button, "Keep these changes" if is_ok else "Leave the scene as it was")
        self.button_box.accepted.connect(self.accept)
        self.button_box.rejected.connect(self.reject)
        top, lists = (
            make_hbox(form, self.preview, spacing=20),
            make_hbox(self.view_list, self.slider_list, self.cue_list, spacing=14),
        )
        bottom = make_hbox(self.warning_label, self.button_box)
        bottom.setStretch(0, 1)
        self.setLayout(
            make_vbox(
                OverflowArea(make_vbox(top, lists, spacing=14)), bottom, spacing=14, margins=(20, 18, 20, 16)
            )
        )

    def _update_warning_and_preview(self) -> None:
        scene = self._previewed_scene = self.edited_scene
        missing_views = [
            (cue, REQUIRED_VIEWS[cue])
            for cue in scene.cues
            if cue in REQUIRED_VIEWS and REQUIRED_VIEWS[cue] not in get_scene_view_rects(scene)
        ]
        warnings = [
            f"“{CUE_LABELS[cue]}” needs the view “{_get_view_heading(view)}”." for cue, view in missing_views
        ]
        warnings += ["There is no slider to sweep."] * (Cue.SWEEP in scene.cues and not scene.sliders)
        warnings += ["Only generated data can be resampled."] * (
            Cue.RESAMPLE in scene.cues and not scene.state.generator_parameters
        )
        self.warning_label.setText(warnings[0] if warnings else "")
        self._thumbnails.request_thumbnails((scene,))

    def _show_preview_thumbnail(self) -> None:
        if pixmap := self._thumbnails.get_cached_thumbnail(self._previewed_scene):
            pixmap.setDevicePixelRatio(2)
            self.preview.setPixmap(pixmap)

    @property
    def _available_slider_labels(self) -> Mapping[str, str]:
        """Slider labels by name. Empty until the scene's fit is ready, which the preview job ensures."""
        snapshot = (
            build_snapshot(self._scene.state) if is_analysis_within_frame_budget(self._scene.state) else None
        )
        return sliders.build_available_slider_labels(snapshot) if isinstance(snapshot, Snapshot) else {}

    def _get_slider_label(self, name: str) -> str:
        return self._available_slider_labels.get(name, name.removeprefix("@"))

    def _populate_add_view_menu(self, menu: QMenu) -> None:
        remaining_views = [name for name in VIEWS if name not in self.view_list.item_names]
        for title, layout in LAYOUTS.items():
            layout_views = (
                *layout.view_rects,
                *layout.time_series_replacements.values(),
                *layout.other_views,
            )
            if names := [name for name in layout_views if name in remaining_views]:
                group = menu.addMenu(title)
                for name in names:
                    remaining_views.remove(name)
                    group.addAction(_get_view_heading(name), partial(self.view_list.add_items, name))

    def _populate_add_slider_menu(self, menu: QMenu) -> None:
        candidates = [
            item
            for item in self._available_slider_labels.items()
            if item[0] not in self.slider_list.item_names
        ]
        tail_start = len(candidates) - 15
        for name, label in candidates[:_MAX_MENU_ITEMS] + candidates[max(tail_start, _MAX_MENU_ITEMS) :]:
            menu.addAction(elide_and_escape_menu_text(label), partial(self.slider_list.add_items, name))

    def _populate_add_cue_menu(self, menu: QMenu) -> None:
        for cue, label in CUE_LABELS.items():
            menu.addAction(label, partial(self.cue_list.add_items, cue))


def _get_view_heading(view: str) -> str:
    return VIEWS[view].import_view_class().heading
