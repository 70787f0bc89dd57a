"""Terms with a long common prefix must keep different labels."""

import pytest

from core.workspace.initial_state import ModelOptions, create_example_state
from gui.views.effects.coefficient_table import CoefficientTable
from tests.gui.support import get_canvas, get_label_texts

FORMULA = "body_mass_g ~ flipper_length_mm * species + sex"


@pytest.mark.parametrize("layout", ["Effects", "Shrinkage"])
def test_cross_terms_show_their_levels(layout, make_window, wait_until_idle):
    state = create_example_state("penguins", ModelOptions(formula=FORMULA))
    window = make_window(state.with_display(layout=layout))
    wait_until_idle(window)
    labels = (
        get_label_texts(window.findChild(CoefficientTable), "Term")
        if layout == "Effects"
        else get_label_texts(get_canvas(window, "paths"), "term")
    )
    assert len(set(labels)) == len(labels) >= 6
    for level in ("Chin", "Gent"):
        assert any(label.startswith("flip") and level in label for label in labels)
