"""The card of a view that consists of one plot."""

from functools import partial
from typing import Any, ClassVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QMenu, QSizePolicy

from core.workspace.snapshot import Snapshot
from gui.plotting.canvas import Canvas
from gui.plotting.card import Card
from gui.plotting.legend import Legend
from gui.plotting.plot import Plot, Plot3D
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.store.store import Store
from gui.widgets.box_layouts import make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.menu_helpers import open_menu_below


class View(Card):
    """A card that contains one plot. A subclass implements `build_plot` and adds its own controls."""

    is_3d: ClassVar[bool] = False
    is_editable: ClassVar[bool] = False

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.canvas = Canvas(store, self.name, use_gl and self.is_3d, self.is_editable)
        self.legend, self.footer = Legend(), make_vbox()
        self.body.addLayout(plot_layout := make_vbox(self.canvas, self.footer, self.legend, spacing=2))
        self._spaced_layouts.append(plot_layout)
        self.canvas.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.camera_button = Button(
            icon="camera", tooltip="Look from another side, or reset the view", button_style=ButtonStyle.QUIET
        )
        self.buttons.addWidget(self.camera_button.connect_click(self._open_camera_menu))
        self.camera_button.hide()
        # Whether the caption is `Plot.hint`, which an exported image omits.
        self.is_showing_plot_hint = False

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | MessageLike:
        """Return the plot for `snapshot`, or a message to show instead."""
        raise NotImplementedError

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the subclass's own controls from `snapshot`."""

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        plot = self.build_plot(snapshot)
        self.sync_controls_with_snapshot(snapshot)
        if not isinstance(plot, Plot):
            self.title.setText(self.heading)
            self._show_canvas_message(str(plot))
            return None
        self.canvas.show_plot_or_message(plot)
        self.camera_button.setVisible(isinstance(plot, Plot3D))
        self.title.setText(plot.title or self.heading)
        overlay_entries = self.canvas.overlay.build_legend(snapshot, plot) if self.canvas.overlay else []
        self.legend.set_entries(overlay_entries + plot.build_legend(snapshot))
        caption = plot.build_caption(snapshot)
        self.is_showing_plot_hint = not caption and self.has_wide_layout and not self.is_presentation_mode
        self.set_caption(plot.hint if self.is_showing_plot_hint else caption)
        return None

    def update_content_without_fit(self, reason: str) -> str | None:
        """Return `reason`, or show an empty canvas and return None while points can be drawn."""
        self.title.setText(self.heading)
        if not (self.is_editable and self.store.snapshot.state.display.editing):
            return reason
        self._show_canvas_message("Click to add a point, or drag to paint a cloud.")
        # Reserve space for the caption and the legend, so that the first point does not shift the layout.
        self.set_caption(" ")
        self.legend.show()
        return None

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Also release the canvas's plot."""
        super().hideEvent(event)
        self.canvas.show_plot_or_message("")

    def _show_canvas_message(self, message: str) -> None:
        """Show `message` on the canvas, so that the controls remain available."""
        self.canvas.show_plot_or_message(message)
        self.camera_button.hide()
        self.legend.set_entries([])
        self.set_caption("")

    def _open_camera_menu(self) -> None:
        if isinstance(plot := self.canvas.plot, Plot3D):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for label, camera in {"Reset the view": None, **plot.camera_presets}.items():
                menu.addAction(
                    label, partial(self.store.apply_edit, self.canvas.make_camera_edit(camera), "")
                )
            open_menu_below(menu, self.camera_button)
