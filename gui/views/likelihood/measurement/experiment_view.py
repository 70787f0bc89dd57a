"""The base class of the views that show an experiment instead of the loaded data."""

from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.plotting.diagram import DiagramView
from gui.plotting.legend import LegendEntry
from gui.rendering.marks import MarkerStyle
from gui.runtime.message import MessageLike
from gui.style import theme


class ExperimentView(DiagramView):
    """It reads the display options alone, so it works with any data or with none."""

    shows_best_fit = False

    def build_caption(self) -> MessageLike:
        raise NotImplementedError

    def build_legend(self) -> list[LegendEntry]:
        return []

    @property
    def state(self) -> State:
        return self.store.state

    def update_content_from_snapshot(self, snapshot: Snapshot) -> None:
        self._update_text_and_canvas()

    def update_content_without_fit(self, reason: str) -> None:
        self._update_text_and_canvas()

    def _update_text_and_canvas(self) -> None:
        self.set_caption(self.build_caption())
        self.legend.set_entries(self.build_legend())
        self.canvas.update()


def make_handle_style(radius: float) -> MarkerStyle:
    return MarkerStyle(radius, theme.current.card, theme.current.guess, 2)
