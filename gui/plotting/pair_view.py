"""A card that contains two plots."""

from typing import Any

from PySide6.QtGui import QHideEvent

from core.workspace.snapshot import Snapshot
from gui.plotting.canvas import Canvas
from gui.plotting.legend import Legend
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.runtime.exceptions import catch_exceptions
from gui.runtime.message import MessageLike
from gui.store.store import Store


class TwoPlotView(View):
    """A view with a second plot below the first. `build_plot` also sets `second_plot`."""

    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store, use_gl)
        self.second_plot: Plot[Any] | str | None = None
        self.second_canvas, self.second_legend = Canvas(store, self.name, False, key_suffix="/2"), Legend()
        self.body.setStretch(0, 4)
        self.body.addWidget(self.second_canvas, 3)
        self.body.addWidget(self.second_legend)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        self.second_plot = None
        message = super().update_content_from_snapshot(snapshot)
        self._show_second_plot_and_legend(snapshot)
        return message

    @catch_exceptions
    def hideEvent(self, event: QHideEvent) -> None:
        """Also release the second plot."""
        super().hideEvent(event)
        self.second_canvas.show_plot_or_message("")

    def _show_second_plot_and_legend(self, snapshot: Snapshot) -> None:
        self.second_canvas.setVisible(self.second_plot is not None)
        self.second_canvas.show_plot_or_message(self.second_plot or "")
        self.second_legend.set_entries(
            self.second_plot.build_legend(snapshot) if isinstance(self.second_plot, Plot) else []
        )
