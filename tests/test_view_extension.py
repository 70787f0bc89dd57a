"""A view that is one class and one `ViewSpec` is rendered, shown in the window and saved."""

import pytest

from core.io.project.document import load_document, save_document
from core.workspace.initial_state import ModelOptions, create_example_state
from gui.plotting.plot import PlotWithoutRows
from gui.plotting.view import View
from gui.plotting.view_registry import VIEWS, ViewSpec
from gui.rendering.axis import Axis
from gui.rendering.marks import Label
from gui.rendering.text import Run
from gui.style import theme
from gui.style.theme import FontSpec
from main import main
from tests.gui.support import get_canvas, get_label_texts

EXPECTED_TEXT = "Row count: 32"


class RowCountPlot(PlotWithoutRows):
    def build_axes(self, snapshot):
        return Axis("x", 0, 1), Axis("y", 0, 1)

    def build_marks(self, snapshot, viewport):
        line = (Run(f"Row count: {snapshot.table.row_count}", FontSpec(12), theme.current.text),)
        yield Label("row count", viewport.width / 2, viewport.height / 2, line)


class RowCountView(View):
    name = "row-count"
    heading = "Number of rows"

    def build_plot(self, snapshot):
        return RowCountPlot()


@pytest.fixture(autouse=True)
def register_view(monkeypatch):
    spec = ViewSpec(RowCountView.name, f"{__name__}:RowCountView", RowCountView.heading, "Counts the rows.")
    monkeypatch.setitem(VIEWS, spec.name, spec)


def test_a_registered_view_is_rendered_from_the_command_line(qapp, tmp_path):
    output_path = tmp_path / "view.svg"
    assert main(["render", "--example", "mtcars", "--view", "row-count", "-o", str(output_path)]) == 0
    assert EXPECTED_TEXT in output_path.read_text(encoding="utf-8")


def test_a_registered_view_is_saved_and_shown_in_the_window(make_window, wait_until_idle, tmp_path):
    save_document(
        create_example_state("mtcars", ModelOptions()).with_display(maximized_view="row-count"),
        path := tmp_path / "work.plumb",
    )
    window = make_window(load_document(path))
    wait_until_idle(window)
    assert get_label_texts(get_canvas(window, "row-count"), "row count") == [EXPECTED_TEXT]
