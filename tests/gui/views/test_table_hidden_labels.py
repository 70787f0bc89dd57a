"""While row labels are hidden, as in a talk, the table's editor and tooltips do not reveal them."""

import pytest

from core.workspace.initial_state import ModelOptions, create_example_state

FIRST_LABEL = "Mazda RX4"


@pytest.mark.parametrize("shows_row_labels", [False, True])
def test_the_editor_and_tooltip_show_a_label_only_if_labels_are_shown(
    make_window, wait_until_idle, shows_row_labels
):
    window = make_window(create_example_state("mtcars", ModelOptions()).with_display(table=True))
    window.store.set_row_labels_shown(shows_row_labels)
    window.store.sync_notation_and_emit_changed()
    wait_until_idle(window)
    grid = window.view_grid.views["table"].grid
    label_cell = grid.get_cell_rect(0, window.store.snapshot.table.columns[0].name)
    assert grid._format_header_or_cell_tooltip(label_cell.center()) == (
        FIRST_LABEL if shows_row_labels else ""
    )
    grid.cursor_column_index = 0
    grid.begin_editing_current_cell()
    assert grid.editor.isVisible() == shows_row_labels
    assert grid.editor.text() == (FIRST_LABEL if shows_row_labels else "")
