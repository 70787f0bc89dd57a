"""Exported pictures and talks name rows by label only on request."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from core.data.overlay import RowSet
from core.data.table import ColumnKind, Table
from core.io.project.document import save_document
from core.workspace import changes
from core.workspace.initial_state import ModelOptions, create_example_state
from core.workspace.state import Scene
from gui.export.pictures.dialog import ImageExportDialog
from gui.export.pictures.export_request import LAYOUT, SCENE, WINDOW, ImageExportRequest
from gui.export.pictures.image_exporter import ImageExporter
from gui.plotting import annotations
from gui.plotting.view_registry import VIEWS
from gui.render import run_export_blocking
from main import main
from tests.gui.support import get_canvas, get_label_texts, grab_pixels

# The row of mtcars with the largest Cook's distance.
LABEL, NUMBER = "Chrysler Imperial", "Row 17"


def make_state(is_relabeled=False):
    """Return mtcars with rows to predict and a scene. `is_relabeled` changes only the labels."""
    state = create_example_state("mtcars", ModelOptions(formula="mpg ~ wt + hp", layout="Diagnose"))
    table = state.source.data
    name, wt, hp = (table.columns[0], table.get_column("wt"), table.get_column("hp"))
    assert name.kind is ColumnKind.LABEL
    if is_relabeled:
        name = replace(name, levels=tuple(level[::-1] for level in name.levels))
    table = replace(table, columns=(name, *table.columns[1:]))
    state = replace(state, source=replace(state.source, data=table), new_rows=Table("new", (name, wt, hp)))
    state = changes.with_edited_cells(state, 16, {"mpg": 60.0}).with_display(
        selection=RowSet().with_rows_added_or_removed([16])
    )
    return replace(state, scenes=(Scene(state, views=("leverage", "checks")),))


def is_label_drawn(subject, **options):
    """Return whether the picture of `subject` depends on the labels."""

    def render_pixels(is_relabeled):
        request = ImageExportRequest(make_state(is_relabeled), subject, **options)
        return grab_pixels(run_export_blocking(request, ImageExporter.render_image))

    # A drawn label differs in every pair of pictures, so a difference counts only if it repeats.
    return all(not np.array_equal(render_pixels(False), render_pixels(True)) for _ in range(2))


@pytest.mark.parametrize("view", [*VIEWS, LAYOUT, WINDOW])
def test_no_picture_depends_on_the_labels_by_default(qapp, view):
    assert not is_label_drawn(view)


@pytest.mark.parametrize("view", ["leverage", "checks", "table", "predictions", WINDOW])
def test_a_picture_has_labels_on_request(qapp, view):
    assert is_label_drawn(view, shows_row_labels=True)


@pytest.mark.parametrize("is_requested", [False, True])
def test_a_scene_has_labels_only_on_request(qapp, is_requested):
    assert is_label_drawn(SCENE, scene_index=0, shows_row_labels=is_requested) == is_requested


def test_render_has_an_option_for_labels(qapp, tmp_path):
    save_document(make_state(), tmp_path / "work.plumb")
    output = tmp_path / "leverage.svg"
    arguments = ["render", str(tmp_path / "work.plumb"), "--view", "leverage", "-o", str(output)]
    assert main(arguments) == 0
    assert NUMBER in output.read_text() and LABEL not in output.read_text()
    assert main([*arguments, "--row-labels"]) == 0
    assert LABEL in output.read_text()


def test_the_menu_switch_covers_the_dialog_and_copies_until_other_data_opens(make_window, wait_until_idle):
    window = make_window(make_state().with_display(maximized_view="leverage"))
    wait_until_idle(window)
    switch, copies = window.commands["row labels"], []
    for is_requested in (False, True):
        assert switch.isChecked() == is_requested
        window.commands["copy picture"].trigger()
        wait_until_idle(window)
        copies.append(grab_pixels(QApplication.clipboard().image()))
        window.commands["export picture"].trigger()
        dialog = window.findChild(ImageExportDialog)
        assert dialog.export_request.shows_row_labels == is_requested
        dialog.reject()
        assert LABEL in get_label_texts(get_canvas(window, "leverage"), "name")
        switch.trigger()
    assert not np.array_equal(*copies)
    switch.trigger()
    window.files.opened.emit()
    assert not switch.isChecked()


@pytest.mark.parametrize(("is_requested", "expected"), [(False, NUMBER), (True, LABEL)])
def test_a_talk_has_labels_only_on_request(make_window, wait_until_idle, qtbot, is_requested, expected):
    window = make_window(make_state())
    wait_until_idle(window)
    if is_requested:
        window.commands["row labels"].trigger()
    window.talk_controller.start_rehearsal()
    presenter = window.talk_controller.presenter
    leverage, checks = get_canvas(presenter, "leverage"), presenter.view_grid.views["checks"]
    qtbot.waitUntil(lambda: all(line.check for line in checks.check_rows[:5]), timeout=30_000)
    assert expected in get_label_texts(leverage, "name")
    assert (
        annotations.format_point_description_lines(presenter.store.snapshot, leverage.plot, 16)[0] == expected
    )
    assert any(expected in line.summary_label.text() for line in checks.check_rows)
    presenter.close()
