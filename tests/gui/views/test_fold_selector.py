"""The choice of cross-validation folds in the window."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from tests.core.dependent_data import generate_groups, make_table_state


@pytest.mark.parametrize(("layout", "view_name"), [("Models", "complexity"), ("Shrinkage", "penalty-error")])
def test_a_view_names_its_folds_and_lets_the_user_change_them(
    make_window, wait_until_idle, qtbot, layout, view_name
):
    state = make_table_state("y ~ poly(x, 2)", **generate_groups(np.random.default_rng(0)))
    window = make_window(state.with_display(layout=layout))
    wait_until_idle(window)
    view = window.view_grid.views[view_name]
    assert "10 folds by pen" in view.caption.text()
    qtbot.mouseClick(view.options_button, Qt.MouseButton.LeftButton)
    combo = view.fold_assignment_combo
    for choice, expected in (("Random", "10 random folds"), ("By pen", "10 folds by pen")):
        combo.activated.emit(combo.findText(choice))
        wait_until_idle(window)
        assert expected in view.caption.text() and combo.currentText() == choice
    view.options_popover.hide()
